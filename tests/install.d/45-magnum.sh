#!/usr/bin/env bash
# Magnum 22, the last release with the Heat driver, with both Cluster API drivers and helm, for tests/lab/magnum.
set -euo pipefail
# shellcheck source=tests/install.d/pinned
. "$(dirname "$0")/pinned"

pinned conda magnum-helm kubernetes-helm=3
# magnum-cluster-api's wheel holds its Rust extension. It imports the last three packages, and does not declare them.
pinned venv magnum-22 "$cache/tools/bin/python" --exclude-newer 2026-12-25 --only-binary magnum-cluster-api \
  magnum==22.0.0 magnum-capi-helm==1.4.0 magnum-cluster-api==0.38.2 pymysql "setuptools<81" \
  python-novaclient python-heatclient
