#!/usr/bin/env bash
# Prometheus and Alertmanager, unpacked from Debian's packages. Installing them would start services on every address.
set -euo pipefail
folder=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/monitoring
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)

if [ ! -e "$folder/complete" ]; then
  rm -rf "$folder"
  mkdir -p "$folder"
  cd "$folder"
  apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
  download=("${apt[@]}" -o APT::Sandbox::User="$(id -un)" download prometheus prometheus-alertmanager)
  "${download[@]}" || { "${as_root[@]}" "${apt[@]}" update && "${download[@]}"; }
  for package in *.deb; do dpkg-deb -x "$package" .; done
  rm ./*.deb
  touch complete
fi

# Debian's Alertmanager reads its default templates from this fixed path.
templates=/usr/share/prometheus/alertmanager
[ -e $templates/default.tmpl ] || "${as_root[@]}" install -Dm 0644 -t $templates "$folder$templates"/*.tmpl
