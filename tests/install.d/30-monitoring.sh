#!/usr/bin/env bash
# Prometheus and Alertmanager, unpacked from Debian's packages. Installing them would start services on every address.
set -euo pipefail
folder=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/monitoring
[ ! -e "$folder/complete" ] || exit 0

rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"
apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
download=("${apt[@]}" -o APT::Sandbox::User="$(id -un)" download prometheus prometheus-alertmanager)
if ! "${download[@]}"; then
  [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${download[@]}"
fi
for package in *.deb; do dpkg-deb -x "$package" .; done
rm ./*.deb
touch complete
