"""Stacks that end while they cannot be read or the daemon is down, and restarts that lose evidence."""

import pytest

from harness.product import eventually
from harness.sim import DAY, MINUTE, faults, shapes
from harness.sim_fixtures import LEAF, paths, stalled_stack

ENDINGS = {
    "completed": lambda stack: stack.finish(),
    "failed": lambda stack: stack.fail(),
    "timed_out": lambda stack: stack.time_out(),
}


def outcomes(product, state):
    incidents = product.run("history", "--state-dir", state, "--format", "json", expect=0).json()["incidents"]
    return {incident["report"]["stack"]["name"]: incident["outcome"] for incident in incidents}


def is_held_in_doubt(daemon, stack):
    return bool(daemon.series("alert_unsure", stack_id=stack.id))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_stack_that_cannot_be_read_ends_as_its_row_says(sim, watch_sim, ending):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    sim.heat.fault(faults.status(500), calls=["stack", "resources", "events"], stack=stack)
    eventually(lambda: daemon.metric("stacks_unreadable") == 1)
    ENDINGS[ending](stack)
    report = daemon.wait_verdict(stack.id, ending)
    assert paths(report) == ([] if ending == "completed" else [LEAF])
    assert report["unchecked"][0].startswith("its resources at the end (")
    eventually(lambda: daemon.metric("stacks_unreadable") == 0 and not is_held_in_doubt(daemon, stack))
    sim.advance(31 * MINUTE)
    eventually(lambda: daemon.report(stack.id) is None)


def test_a_stack_that_was_never_readable_is_dropped_once_it_is_deleted(sim, watch_sim):
    stack = stalled_stack(sim)
    sim.heat.fault(faults.cut_json, calls="stack", stack=stack)
    daemon = watch_sim()
    eventually(lambda: daemon.metric("stacks_unreadable") == 1)
    stack.delete()
    assert daemon.wait_verdict(stack.id, "completed")["stack"]["action"] == "DELETE"
    sim.advance(31 * MINUTE)
    eventually(lambda: daemon.report(stack.id) is None and daemon.metric("stacks_unreadable") == 0)


def test_heat_is_asked_how_each_open_incident_ended_while_the_daemon_was_down(sim, watch_sim, product, tmp_path):
    stacks = {name: stalled_stack(sim, name) for name in [*ENDINGS, "gone", "open"]}
    daemon = watch_sim(state={"dir": str(tmp_path)})
    eventually(lambda: outcomes(product, tmp_path) == dict.fromkeys(stacks, "open"))
    daemon.stop()
    for name, end in ENDINGS.items():
        end(stacks[name])
    with sim.world.lock:
        del sim.world.stacks[stacks["gone"].delete().id]
    sim.advance(DAY // 12)
    daemon.start()
    eventually(lambda: outcomes(product, tmp_path) == {name: name for name in stacks})


def test_a_restart_while_nova_is_down_does_not_vouch_for_a_stack_whose_server_is_off(sim, watch_sim):
    stack = sim.stack("off", shapes.deployments(), age=5 * MINUTE)
    sim.nova.overrides[stack.resource("server").physical_id] = {"status": "SHUTOFF"}
    daemon = watch_sim(evidence={"interval": "1s"})
    daemon.wait_verdict(stack.id, "stalled")
    daemon.stop()
    with sim.nova.fault(faults.status(503)):
        daemon.start()
        daemon.wait_verdict(stack.id, "progressing")
        daemon.wait_polls(4, result="ok")
        assert is_held_in_doubt(daemon, stack)
    daemon.wait_verdict(stack.id, "stalled")
    eventually(lambda: not is_held_in_doubt(daemon, stack))


def test_a_restart_after_heat_has_purged_the_start_of_a_wait_does_not_vouch_for_the_stack(sim, watch_sim):
    stack = sim.stack("chatty", shapes.slow(), age=20 * MINUTE)
    with sim.world.lock:
        for _ in range(1000):
            stack.resource("volume").record("SIGNAL_IN_PROGRESS", "Signal: ping", sim.now() - 5 * MINUTE)
        del stack.events[:-1000]
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "progressing")
    daemon.wait_polls(4, result="ok")
    assert is_held_in_doubt(daemon, stack)
    stack.finish()
    eventually(lambda: not is_held_in_doubt(daemon, stack))


def test_explain_does_not_call_a_stack_gone_that_the_credential_cannot_see(sim, watch_sim, product, tmp_path):
    stalled_stack(sim)
    daemon = watch_sim(state={"dir": str(tmp_path)})
    eventually(lambda: outcomes(product, tmp_path))
    daemon.stop()
    sim.keystone.set_roles("member")
    result = product.run("explain", "stuck", "--state-dir", tmp_path, env=sim.env(), expect=3)
    assert "gone" not in result.output and "admin" in result.stderr
