"""heat-api answers, and nothing answers heat-api."""

import pytest

from harness.product import eventually
from harness.sim import faults
from harness.sim_fixtures import assert_still_stalled, stalled_stack, wait_blind, wait_seeing


def without_engine(effect):
    """heat-api refuses a bad limit by itself. Every other call needs an engine."""
    return lambda request, *rest: (faults.status(400) if request.value("limit") == "-1" else effect)(request, *rest)


@pytest.mark.parametrize("command", [["status"], ["check"], ["explain", "web"]], ids=lambda words: words[0])
def test_each_command_names_the_engine_and_the_broker(sim, product, command):
    sim.heat.fault(without_engine(faults.no_engine))
    said = " ".join(product.run(*command, env=sim.env(), expect=3).output.split())
    assert "no heat-engine answers" in said and "broker" in said


def test_with_the_broker_down_one_request_is_left_with_heat_api(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim(poll={"request_timeout": "3s"})
    daemon.wait_verdict(stack.id, "stalled")
    with sim.heat.fault(without_engine(faults.held)) as fault:
        assert "broker" in wait_blind(daemon, "no_engine")
        sent = fault.hits
        daemon.wait_polls(10, result="failed")
        assert fault.hits == sent
        assert_still_stalled(daemon, stack)
    wait_seeing(daemon)


def test_a_stack_that_is_too_much_for_the_engine_blinds_nobody(sim, watch_sim):
    slow, other = stalled_stack(sim, "slow"), stalled_stack(sim, "other")
    fault = sim.heat.fault(faults.no_engine, stack=slow)
    daemon = watch_sim()
    daemon.wait_verdict(other.id, "stalled")
    eventually(lambda: fault.hits and daemon.metric("api_requests_total", call="engine_check", result="ok"))
    daemon.wait_polls(3, result="ok")
    assert not daemon.metric("polls_total", result="failed") and "no heat-engine" not in daemon.log
