#!/usr/bin/env bash
# A Python environment with the test tools. It needs no root.
set -euo pipefail
tools=${XDG_CACHE_HOME:-$HOME/.cache}/heat-watchdog-tests/tools

# Playwright is here, and not with the browser, since pytest imports every test file to find out what each needs.
pins=(mypy==2.5.0 playwright==1.66.1 pytest==9.2.0 pytest-timeout==2.4.0 pytest-xdist==3.9.0 pyyaml==6.0.5 ruff==0.17.8
  tomli-w==1.2.0 types-PyYAML==6.0.12.20261223 uv==0.13.15)
if [ "$(cat "$tools/pins" 2> /dev/null)" != "${pins[*]}" ]; then
  [ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
  "$tools/bin/pip" install -q --disable-pip-version-check "${pins[@]}"
  echo "${pins[*]}" > "$tools/pins"
fi
