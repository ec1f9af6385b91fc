"""Measures cost, scale and how often a cause is right, and exits 1 if a figure misses what it must reach."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import budget, clusters, field, real_heat, simulated
from harness.product import BINARY, Product

PARTS = {
    "heat": real_heat.measure,
    "explain": real_heat.explain,
    "budget": budget.measure,
    "field": field.measure,
    "scale": simulated.scale,
    "tenfold": simulated.tenfold,
    "clusters": clusters.measure,
}

parser = argparse.ArgumentParser(prog="tests/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all of them if none is given")
parser.add_argument("--size", type=float, default=1, help="a share of the usual numbers of stacks, for a quick trial")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"no part is named {unknown.pop()}; choose from {', '.join(PARTS)}")
if not 0 < options.size <= 1:
    parser.error("--size must be above 0, and 1 at most")

load, rows = os.getloadavg()[0], []
for part in options.parts or PARTS:
    with tempfile.TemporaryDirectory(prefix="heat-watchdog-bench-") as folder, Product(folder) as product:
        for row in PARTS[part](product, options.size):
            print(f"{row.measure}: {row.shown}", file=sys.stderr)
            rows.append(row)

model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"{BINARY} on {os.cpu_count()} cores{f' of {model[1]}' if model else ''}; load {load:.1f} at the start\n")
table = [("Measure", "Must", "Aim", "Measured", "Result"), *(row.cells() for row in rows)]
widths = [max(map(len, column)) for column in zip(*table, strict=True)]
table.insert(1, ["-" * width for width in widths])
for cells in table:
    print("| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |")
sys.exit(any(row.missed for row in rows))
