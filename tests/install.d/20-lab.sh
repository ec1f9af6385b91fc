#!/usr/bin/env bash
# MariaDB, and Keystone and Heat in two releases, for tests/lab.
set -euo pipefail
# shellcheck source=tests/install.d/pinned
. "$(dirname "$0")/pinned"

# MariaDB's "core" packages hold the programs, and start no service.
"$(dirname "$0")/apt-install" mariadb-client-core mariadb-server-core

python=$cache/tools/bin/python
pinned heat_venv lab-old "$python" --exclude-newer 2024-07-04 openstack-heat==22.0.0 keystone==25.0.0 pymysql
pinned heat_venv lab-new "$python" --exclude-newer 2026-12-25 openstack-heat==27.0.1 keystone==30.0.0 pymysql
