"""A daemon that Heat is too slow for says so, on both paths."""

import pytest

from harness.monitoring import Site
from harness.sim import faults, shapes
from harness.sim_fixtures import QUICK, stalled_stack

pytestmark = pytest.mark.needs("monitoring")

BEHIND = {"alertname": "HeatWatchdogBehind"}


def test_late_verdicts_raise_behind_until_they_come(product, sim, receiver):
    poll = QUICK | {"interval": "300ms", "max_lag": "3s", "concurrency": 2}
    with sim.heat.fault(faults.slow(3), calls=["resources", "events"]):
        stacks = [stalled_stack(sim, f"late-{n}", shapes.deployments(), project=f"late-{n}") for n in range(60)]
        site = Site(product, receiver, [sim.env()], {"poll": poll})
        site.rules.wait_told("pager: firing HeatWatchdogBehind", **BEHIND)
        by_rules = site.rules.wait_active("HeatWatchdogBehind warning", "HeatWatchdogBehind critical", **BEHIND)
        muted = [alert["labels"]["severity"] for alert in by_rules if alert["status"]["inhibitedBy"]]
        assert muted == ["warning"]
        for alert in by_rules + site.direct.wait_active("HeatWatchdogBehind warning", **BEHIND):
            said = alert["annotations"]
            assert (alert["labels"]["region"], said["reason"]) == ("RegionOne", "late")
            assert said["summary"].startswith("RegionOne: ")
            assert said["description"].endswith("heat-watchdog check --os-region-name RegionOne")
    for stack in stacks:
        site.wait_told("tickets: firing HeatStackStalled", stack_id=stack.id)
    site.direct.wait_told("tickets: resolved HeatWatchdogBehind", **BEHIND)
