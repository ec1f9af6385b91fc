#!/usr/bin/env bash
# What the tests of the guest's script need: its shells, its linter, and network namespaces.
set -euo pipefail
"$(dirname "$0")/apt-install" busybox dash iproute2 shellcheck
