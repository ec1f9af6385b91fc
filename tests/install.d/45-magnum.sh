#!/usr/bin/env bash
# Magnum 22, the last release with the Heat driver, with both Cluster API drivers and helm, for tests/lab/magnum.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests
uv=$cache/tools/bin/uv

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
    echo "micromamba is not on PATH. Install it: the tests get helm from conda-forge with it." >&2
    return 1
  fi
  micromamba create -q -y --override-channels -c conda-forge -p "$@"
}
# The date among the pins fixes the version of every dependency.
venv() {
  "$uv" venv -q --python "$cache/tools/bin/python" "$1"
  "$uv" pip install -q --python "$1/bin/python" "${@:2}"
}

pinned conda magnum-helm kubernetes-helm=3
# magnum-cluster-api's wheel holds its Rust extension. It imports the last three packages, and does not declare them.
pinned venv magnum-22 --exclude-newer 2026-12-25 --only-binary magnum-cluster-api magnum==22.0.0 \
  magnum-capi-helm==1.4.0 magnum-cluster-api==0.38.2 pymysql "setuptools<81" python-novaclient python-heatclient
