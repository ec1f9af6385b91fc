"""How often `explain` says why, on public reports of hung stacks. The labels in cases/ are model-labelled."""

import contextlib
import os
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.field.replay import Replay
from benchmarks.figures import Row
from cloud import Cloud

CASES = sorted(file.parent for file in Path(__file__).parent.glob("cases/*/case.yaml"))


def reports(product, replay):
    """With default settings, and with all the evidence on."""
    endpoints = replay.lab.keystone("GET", "/endpoints")["endpoints"]
    may_probe = all(urlsplit(endpoint["url"]).hostname == "127.0.0.1" for endpoint in endpoints)
    logs = {"access_logs": [replay.access_log()], "access_logs_complete": True}
    for mode, evidence in [("default", {}), ("all", {"console": True, "probe": may_probe} | logs)]:
        settings, env = {"cloud": replay.cloud_settings, "evidence": evidence}, replay.lab.env | {"TZ": "UTC"}
        yield (
            mode,
            product.run("explain", replay.stack.id, "--format=json", env=env, settings=settings, expect=0).json(),
        )


def marks(case, report, mode):
    right, family = set(case["right"]), set(case["family"])
    if mode == "default":
        family.update(case.get("family_without_logs", []))
    # Where the lab's own address stands in for the cloud's, that cause is the lab's doing.
    said = {cause["id"] for cause in report["causes"]} - ({"callback_loopback"} if case.get("lab_loopback") else set())
    passed = {it["id"] for blocker in report["blockers"] for it in blocker["checkpoints"] if it["state"] == "passed"}
    is_right = bool(said & right) or (case.get("silence_is_right") and not said)
    is_narrowed = "passed" in case and passed >= set(case["passed"])
    found = {
        "right": is_right,
        "near": is_right or (said <= family and (said or is_narrowed)),
        "false": said - right - family - set(case.get("also_true", [])),
        "dead end": not report["causes"] and not report["next"],
        "wrong blocker": sorted(blocker["path"] for blocker in report["blockers"]) != sorted(case["blockers"]),
    }
    return {mark for mark, holds in found.items() if holds}


def measure(product, size):
    lab = Cloud.up("new", product.folder / "lab", os.environ | {"LAB_OWNER": str(os.getpid())})
    folders, of_reports, of_cases = CASES[:: round(1 / size)], Counter(), Counter()
    try:
        for folder in folders:
            with contextlib.ExitStack() as undo:
                replay = Replay(lab, folder, product.folder, undo)
                replay.set_up()
                found = {mode: marks(replay.case, report, mode) for mode, report in reports(product, replay)}
            print(f"  {folder.name}:", *(f"{mode} {sorted(got)}" for mode, got in found.items()), file=sys.stderr)
            of_cases.update(set().union(*found.values()))
            # A case counts once for each public report that it stands for.
            for _ in range(replay.case["reports"]):
                of_reports.update(["total", *((mode, mark) for mode, got in found.items() for mark in got)])
    finally:
        lab.control("down")
    for measure, key, must, aim in [
        ("Default settings: the right cause, or the right area", ("default", "near"), 50, 60),
        ("All evidence on: the right cause", ("all", "right"), 65, 80),
        ("All evidence on: the right cause, or the right area", ("all", "near"), 85, 95),
    ]:
        detail = f"{of_reports[key]} of {of_reports['total']} reports"
        yield Row(measure, 100 * of_reports[key] / of_reports["total"], "%", must, aim, detail, is_score=True)
    for mark, what in [("false", "a false cause"), ("dead end", "no next step"), ("wrong blocker", "a wrong blocker")]:
        yield Row(f"Cases with {what}", of_cases[mark], "", 0, detail=f"of {len(folders)}")
