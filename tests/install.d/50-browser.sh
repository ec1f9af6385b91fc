#!/usr/bin/env bash
# Debian's Chromium, for Playwright to drive. Playwright's own browsers are never downloaded.
set -euo pipefail
"$(dirname "$0")/apt-install" chromium fonts-dejavu-core fonts-inter
