"""Asking the product about a stack on the lab, and reading its answer."""

from datetime import datetime

import pytest

# With these settings, any wait of over a second is a stall.
IMPATIENT = {"allowance_max": "1s"}


@pytest.fixture
def explain(product):
    """explain(stack, section={…}) gives the report that an admin of another project gets."""

    def run(stack, **settings):
        env = stack.owner.cloud.env
        return product.run("explain", stack.id, "--format", "json", env=env, settings=settings, expect=0).json()

    return run


def paths(report):
    return sorted(blocker["path"] for blocker in report["blockers"])


def the_blocker(report, path, kind):
    assert [(blocker["path"], blocker["kind"]) for blocker in report["blockers"]] == [(path, kind)], report
    return report["blockers"][0]


def cause_ids(report):
    return {cause["id"] for cause in report["causes"]}


def the_cause(report, cause_id):
    """That cause, which must come with its evidence and a next step."""
    assert cause_id in cause_ids(report), (report["causes"], report["unchecked"])
    cause = next(cause for cause in report["causes"] if cause["id"] == cause_id)
    assert cause["summary"] and cause["evidence"] and cause["next"], cause
    assert set(cause["blockers"]) <= set(paths(report)), cause
    return cause


def words(cause):
    return " ".join([cause["summary"], *cause["evidence"], cause["next"]])


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()
