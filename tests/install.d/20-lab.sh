#!/usr/bin/env bash
# MariaDB, and Keystone and Heat in two releases, for tests/lab.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests
uv=$cache/tools/bin/uv

# MariaDB's "core" packages hold the programs, and start no service.
"$(dirname "$0")/apt-install" mariadb-client-core mariadb-server-core

# The date fixes the version of every dependency.
install() {
  local venv=$cache/lab-$1; shift
  [ "$(cat "$venv/pins" 2> /dev/null)" = "$*" ] && return
  rm -rf "$venv"
  "$uv" venv -q --python "$cache/tools/bin/python" "$venv"
  "$uv" pip install -q --compile-bytecode --python "$venv/bin/python" "$@"
  # Only Magnum's Heat templates are used.
  "$uv" pip install -q --python "$venv/bin/python" --no-deps magnum==18.0.1
  echo "$*" > "$venv/pins"
}

install old --exclude-newer 2024-07-04 openstack-heat==22.0.0 keystone==25.0.0 pymysql
install new --exclude-newer 2026-12-25 openstack-heat==27.0.1 keystone==30.0.0 pymysql
