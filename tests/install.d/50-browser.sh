#!/usr/bin/env bash
# Debian's Chromium, and Playwright to drive it. Playwright's own browsers are never downloaded.
set -euo pipefail
tools=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/tools

missing=()
for package in chromium fonts-dejavu-core fonts-inter; do
  [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
fi

"$tools/bin/pip" install -q --disable-pip-version-check playwright==1.66.1
