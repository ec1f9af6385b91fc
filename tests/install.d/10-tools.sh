#!/usr/bin/env bash
# What building and testing need: Debian packages, and a Python environment with the test tools.
set -euo pipefail
tools=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/tools

missing=()
# MariaDB's "core" packages hold the programs, and start no service.
for package in build-essential ca-certificates curl git libssl-dev mariadb-client-core mariadb-server-core openssl \
  pkg-config python3-venv shellcheck; do
  [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
fi

pins=(mypy==2.5.0 pytest==9.2.0 pytest-timeout==2.4.0 pytest-xdist==3.9.0 pyyaml==6.0.5 ruff==0.17.8 tomli-w==1.2.0
  types-PyYAML==6.0.12.20261223 uv==0.13.15)
if [ "$(cat "$tools/pins" 2> /dev/null)" != "${pins[*]}" ]; then
  [ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
  "$tools/bin/pip" install -q --disable-pip-version-check "${pins[@]}"
  echo "${pins[*]}" > "$tools/pins"
fi
