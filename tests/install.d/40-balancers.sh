#!/bin/bash
# Installs the servers that the load-balancer tests start: kube-apiserver with etcd, Octavia's API, and moto for AWS.
set -euo pipefail

home=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/balancers
mkdir -p "$home"
exec 9>"$home/lock"
flock 9

# once NAME INSTALLER PACKAGE...: a folder counts as installed only if it was finished, with these very packages.
once() {
  local name=$1 installer=$2
  shift 2
  [ "$(cat "$home/$name/.installed" 2>/dev/null)" = "$*" ] && return
  echo "installing $*"
  rm -rf "${home:?}/$name"
  "$installer" "$home/$name" "$@"
  echo "$*" >"$home/$name/.installed"
}

from_conda_forge() {
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH. Install it: the tests get kube-apiserver and etcd from conda-forge with it." >&2
    return 1
  fi
  micromamba create --yes --quiet --channel conda-forge --prefix "$@"
}

from_pypi() {
  local venv=$1
  shift
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
}

once kubernetes from_conda_forge 'kubernetes-server=1.34' etcd
once octavia from_pypi 'octavia==19.0.0'
# moto's own "server" extra brings the dependencies of every AWS service that it knows.
once moto from_pypi 'moto[ec2]==5.2.7' flask flask-cors
