"""What on-call and the history are told when an action ends, whether or not a daemon saw it run."""

from signal import SIGKILL

import pytest

from harness.monitoring import Site
from harness.product import eventually
from harness.sim import MINUTE, shapes
from harness.sim_fixtures import QUICK, stalled_stack

SETTINGS = {"poll": QUICK | {"interval": "300ms"}, "stacks": {"important": {"tags": ["vip"]}}}
STALLED, URGENT, FAILED = "HeatStackStalled warning", "HeatStackAtRisk critical", "HeatStackFailed warning"
ONE = shapes.deployments("deploy")


@pytest.mark.needs("monitoring")
def test_a_new_daemon_begins_no_page_for_a_failure_and_resolves_none(product, sim, receiver):
    def important(name, age):
        return sim.stack(name, ONE, project=name, age=age * MINUTE, tags=["vip"])

    old = [important(f"old-{n}", 77).time_out(ago=17 * MINUTE) for n in range(3)]
    site = Site(product, receiver, [sim.env()], SETTINGS)
    [daemon] = site.daemons
    for stack in old:
        site.wait_told("tickets: firing HeatStackFailed", stack_id=stack.id)
    site.settle()
    site.assert_story(severity="critical")

    doomed = important("doomed", 55)
    site.wait_told("pager: firing HeatStackAtRisk", stack_id=doomed.id)
    daemon.stop(SIGKILL)
    sim.advance(doomed.deadline - sim.now())
    doomed.time_out()
    daemon.start()
    site.wait_active(STALLED, URGENT, FAILED, stack_id=doomed.id)
    site.settle()
    for path in site.paths:
        assert not [line for line in path.story(stack_id=doomed.id) if "resolved" in line]
    sim.advance(31 * MINUTE)
    site.wait_told("pager: resolved HeatStackAtRisk", stack_id=doomed.id)


def test_the_history_and_the_counter_follow_each_action_to_its_end(sim, watch_sim, product, tmp_path):
    def history(*args):
        return product.run("history", "--state-dir", tmp_path, *args, expect=0)

    def outcomes():
        incidents = history("--format", "json").json()["incidents"]
        return {incident["report"]["stack"]["name"]: incident["outcome"] for incident in incidents}

    finished, deleted, _ = (stalled_stack(sim, name, ONE) for name in ("finished", "deleted", "waiting"))
    undone = sim.stack("undone", shapes.slow(), age=21 * MINUTE).fail(ago=20 * MINUTE, rollback=True)
    daemon = watch_sim("--state-dir", tmp_path)
    eventually(lambda: list(outcomes().values()) == ["open"] * 4, "four incidents")
    deleted.delete()
    undone.finish()
    finished.finish()
    ends = {"finished": "completed", "deleted": "superseded", "undone": "completed", "waiting": "open"}
    eventually(lambda: outcomes() == ends, "each ending")
    assert daemon.metric("outcomes_total", outcome="completed") == 1

    sim.advance(10 * MINUTE)
    eventually(lambda: "no signal for 5" in history("--stack", "waiting").stdout, "the wait to pass 50 min")
    assert "no signal for 5" in daemon.get("/incidents").text
