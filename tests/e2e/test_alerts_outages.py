"""Restarts and outages resolve nothing, and a blind daemon keeps nothing firing. On both paths."""

from signal import SIGHUP, SIGKILL

import pytest

from harness.monitoring import Site
from harness.product import eventually
from harness.sim import MINUTE, faults, shapes
from harness.sim_fixtures import QUICK, stalled_stack, wait_blind, wait_seeing

pytestmark = pytest.mark.needs("monitoring")

SETTINGS = {"poll": QUICK | {"interval": "300ms"}}
FIRING, RESOLVED = "tickets: firing HeatStackStalled", "tickets: resolved HeatStackStalled"
BLIND = {"alertname": "HeatWatchdogBlind"}


def test_a_restart_of_the_only_daemon_neither_resolves_nor_pages_again(product, sim, receiver):
    stuck, recovering = stalled_stack(sim), stalled_stack(sim, "recovering")
    failed = sim.stack("failed", shapes.slow(), age=65 * MINUTE).time_out(ago=5 * MINUTE, rollback=True).finish()
    site = Site(product, receiver, [sim.env()], SETTINGS)
    [daemon] = site.daemons
    for stack in (stuck, recovering):
        site.wait_told(FIRING, stack_id=stack.id)
    site.wait_told("tickets: firing HeatStackFailed", stack_id=failed.id)
    site.settle()
    before = [path.story(stack_id=failed.id) for path in site.paths]

    daemon.stop(SIGKILL)
    site.rules.wait_active("HeatWatchdogDown warning", "HeatWatchdogDown critical", alertname="HeatWatchdogDown")
    recovering.finish()
    # It lists the stacks, but has read none of them yet.
    with sim.heat.fault(faults.held, calls="resources"):
        daemon.start()
        site.settle()
        site.assert_story(FIRING, stack_id=stuck.id)
    site.wait_told(RESOLVED, stack_id=recovering.id)
    site.settle()
    site.assert_story(FIRING, stack_id=stuck.id)
    assert [path.story(stack_id=failed.id) for path in site.paths] == before
    site.rules.wait_active(alertname="HeatWatchdogDown")


@pytest.mark.parametrize("reason", ["api", pytest.param("login", marks=pytest.mark.full)])
def test_losing_the_cloud_raises_blind_and_resolves_nothing(product, sim, receiver, reason):
    stack = stalled_stack(sim)
    site = Site(product, receiver, [sim.env()], SETTINGS)
    [daemon] = site.daemons
    site.wait_told(FIRING, stack_id=stack.id)
    with (sim.heat if reason == "api" else sim.keystone).stopped():
        sim.keystone.revoke()
        daemon.restart()
        site.rules.wait_told("pager: firing HeatWatchdogBlind", **BLIND)
        [own] = site.direct.wait_active("HeatWatchdogBlind warning", **BLIND)
        assert own["labels"]["instance"].endswith(f":{daemon.port}")
        assert own["annotations"]["reason"] == reason
        [renewed] = site.direct.active(stack_id=stack.id)
        eventually(lambda: site.direct.active(stack_id=stack.id)[0]["endsAt"] > renewed["endsAt"], "a renewal")
        site.settle()
        site.assert_story(FIRING, stack_id=stack.id)
    site.direct.wait_told("tickets: resolved HeatWatchdogBlind", **BLIND)
    site.settle()
    site.assert_story(FIRING, stack_id=stack.id)
    stack.signal()
    site.wait_told(RESOLVED, stack_id=stack.id)


def test_one_blind_daemon_among_three_does_not_keep_a_recovered_stack_firing(product, sim, receiver):
    stack = stalled_stack(sim)
    site = Site(product, receiver, [sim.env()] * 3, SETTINGS)
    blind = site.daemons[0]
    for daemon in site.daemons:
        daemon.wait_verdict(stack.id, "stalled")
    site.wait_told(FIRING, stack_id=stack.id)
    site.settle()
    blind.write_settings(site.settings | {"cloud": {"endpoints": {"orchestration": receiver.url}}})
    blind.signal(SIGHUP)
    wait_blind(blind, "api")
    site.wait_told("tickets: firing HeatWatchdogBlind", **BLIND)

    stack.signal()
    site.wait_told(RESOLVED, stack_id=stack.id)
    assert blind.report(stack.id)["verdict"] == "stalled"
    site.wait_active("HeatWatchdogBlind warning", **BLIND)
    blind.write_settings(site.settings)
    blind.signal(SIGHUP)
    wait_seeing(blind)
    site.settle()
    site.assert_story(FIRING, RESOLVED, stack_id=stack.id)
