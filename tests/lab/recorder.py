"""Writes down each request that the product makes to a lab, in requests.jsonl, for the audit at the end of a run."""

import json
from pathlib import Path

AGENT = "heat-watchdog/"


def record(folder, service, method, target, body=None):
    """`body` is a request's JSON, of which only the outermost keys are kept."""
    line = json.dumps({"service": service, "method": method, "target": target, "body": sorted(body or {})})
    with (Path(folder) / "requests.jsonl").open("a") as requests:
        requests.write(line + "\n")
