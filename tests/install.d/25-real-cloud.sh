#!/usr/bin/env bash
# OpenStack 2026.2 and RabbitMQ for tests/lab/real, and with TESTS_FULL=1 Heat 16. Nothing here starts a service.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests
uv=$cache/tools/bin/uv

"$(dirname "$0")/apt-install" mariadb-client-core mariadb-server-core

# pinned HOW NAME PINS...: makes the folder NAME anew, unless it was made with the same pins.
pinned() {
  local how=$1 folder=$cache/$2; shift 2
  [ "$(cat "$folder/pins" 2> /dev/null)" = "$*" ] && return
  rm -rf "$folder"
  "$how" "$folder" "$@"
  echo "$*" > "$folder/pins"
}
conda() {
  if ! command -v micromamba > /dev/null; then
    echo "micromamba is not on PATH. Install it: the tests get RabbitMQ from conda-forge with it." >&2
    return 1
  fi
  micromamba create -q -y --override-channels -c conda-forge -p "$@"
}
# The date among the pins fixes the version of every dependency.
venv() {
  "$uv" venv -q --python "$2" "$1"
  "$uv" pip install -q --compile-bytecode --python "$1/bin/python" "${@:3}"
  # Only Magnum's Heat templates are used.
  "$uv" pip install -q --python "$1/bin/python" --no-deps magnum==18.0.1
}

# RabbitMQ 4.3 refuses oslo.messaging's default queues.
pinned conda real-rabbitmq rabbitmq-server=4.2.5
pinned venv real-openstack "$cache/tools/bin/python" --exclude-newer 2026-12-25 keystone==30.0.0 openstack-heat==27.0.1 \
  nova==34.0.0 neutron==29.0.0 glance==33.0.0 openstack-placement==16.0.0 pymysql pyuwsgi
if [ "${TESTS_FULL:-0}" = 1 ]; then
  pinned conda real-python39 python=3.9
  # With tenacity 7, every UPDATE fails.
  pinned venv real-heat16 "$cache/real-python39/bin/python" --exclude-newer 2021-05-20 openstack-heat==16.0.0 \
    tenacity==6.3.1 pymysql setuptools
fi
