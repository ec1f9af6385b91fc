#!/usr/bin/env bash
# What building the product and making a Python environment need.
set -euo pipefail
"$(dirname "$0")/apt-install" build-essential ca-certificates curl git libssl-dev openssl pkg-config python3-venv
