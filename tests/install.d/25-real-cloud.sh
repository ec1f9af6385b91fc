#!/usr/bin/env bash
# OpenStack 2026.2 and RabbitMQ for tests/lab/real, and with TESTS_FULL=1 Heat 16. Nothing here starts a service.
set -euo pipefail
# shellcheck source=tests/install.d/pinned
. "$(dirname "$0")/pinned"

"$(dirname "$0")/apt-install" mariadb-client-core mariadb-server-core

# RabbitMQ 4.3 refuses oslo.messaging's default queues.
pinned conda real-rabbitmq rabbitmq-server=4.2.5
pinned heat_venv real-openstack "$cache/tools/bin/python" --exclude-newer 2026-12-25 keystone==30.0.0 \
  openstack-heat==27.0.1 nova==34.0.0 neutron==29.0.0 glance==33.0.0 openstack-placement==16.0.0 pymysql pyuwsgi
if [ "${TESTS_FULL:-0}" = 1 ]; then
  pinned conda real-python39 python=3.9
  # With tenacity 7, every UPDATE fails.
  pinned heat_venv real-heat16 "$cache/real-python39/bin/python" --exclude-newer 2021-05-20 openstack-heat==16.0.0 \
    tenacity==6.3.1 pymysql setuptools
fi
