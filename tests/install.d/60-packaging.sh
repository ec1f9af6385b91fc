#!/usr/bin/env bash
# What the tests of the RPM need: rpm's tools, a root file system to boot, EL9's glibc, and cargo-deny.
set -euo pipefail
home=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/packaging
mkdir -p "$home"
exec 9> "$home/lock"
flock 9
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)

"$(dirname "$0")/apt-install" binutils cpio debootstrap procps rpm rpmlint systemd-container util-linux

# once NAME INSTALLER PACKAGE...: a folder counts as installed only if it was finished, with these very packages.
once() {
  local name=$1 installer=$2
  shift 2
  [ "$(cat "$home/$name.installed" 2> /dev/null)" = "$*" ] && return
  echo "installing $*"
  "${as_root[@]}" rm -rf --one-file-system "${home:?}/$name"
  "$installer" "$home/$name" "$@"
  echo "$*" > "$home/$name.installed"
}

from_conda_forge() {
  if ! command -v micromamba > /dev/null; then
    echo "micromamba is not on PATH. Install it: the tests get glibc 2.34 and cargo-deny from conda-forge with it." >&2
    return 1
  fi
  micromamba create --yes --quiet --channel conda-forge --prefix "$@"
}

# Debian 12 has systemd 252 and OpenSSL 3.0, as EL9 does.
from_debian() {
  local root=$1 IFS=,
  shift
  "${as_root[@]}" debootstrap --variant=minbase --include="$*" bookworm "$root" > "$root.log" 2>&1 ||
    { tail -n 20 "$root.log" >&2; return 1; }
  "${as_root[@]}" find "$root/var/cache/apt" "$root/usr/share/locale" -type f -delete
}

once el9 from_conda_forge sysroot_linux-64=2.34 libgcc
once deny from_conda_forge cargo-deny=0.19
once root from_debian systemd dbus libssl3 ca-certificates rpm curl sudo acl
