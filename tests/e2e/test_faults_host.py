"""The daemon's own machine fails it: a wrong clock, and closed outputs."""

import os
import time
from datetime import datetime

import pytest

from harness.product import PATIENCE, eventually, free_port, request
from harness.sim import DAY, HOUR, MINUTE
from harness.sim_fixtures import QUICK, assert_still_stalled, logged_verdicts, stalled_stack


@pytest.mark.parametrize("skew", [-2 * DAY, 2 * DAY], ids=["behind", "ahead"])
def test_a_skewed_clock_changes_no_verdict(sim, watch_sim, skew):
    sim.advance(skew)
    healthy, stack, daemon = sim.stack("healthy", timeout=600), stalled_stack(sim), watch_sim()
    daemon.wait_verdict(healthy.id, "progressing")
    daemon.wait_verdict(stack.id, "stalled")
    eventually(lambda: abs(abs(daemon.metric("clock_skew_seconds")) - 2 * DAY) < 10 * MINUTE)
    daemon.wait_polls(5, result="ok")
    assert_still_stalled(daemon, stack)
    assert set(logged_verdicts(daemon, healthy)) <= {"progressing"}
    # A token's end is judged by the cloud's clock too.
    assert len(sim.calls("login")) == 1


def test_a_clock_that_jumps_back_shows_no_recovery(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    sim.advance(-2 * HOUR)
    daemon.wait_polls(10, result="ok")
    assert_still_stalled(daemon, stack)
    sim.advance(2 * HOUR)
    stack.signal()
    daemon.wait_verdict(stack.id, "progressing")


def test_a_clock_that_jumps_forward_and_returns(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    sim.advance(12 * HOUR)
    daemon.wait_verdict(stack.id, "overdue")
    sim.advance(-12 * HOUR)
    healthy = sim.stack("healthy", timeout=600)
    daemon.wait_verdict(healthy.id, "progressing")
    daemon.wait_verdict(stack.id, "stalled")
    assert "progressing" not in logged_verdicts(daemon, stack)


@pytest.mark.parametrize("date", [None, "the day before yesterday"], ids=["absent", "nonsense"])
def test_without_a_date_header_the_local_clock_serves(sim, watch_sim, date):
    def effect(request, normal, cleared):
        reply = normal()
        reply.headers = reply.headers | {"Date": date}
        return reply

    for service in (sim.keystone, sim.heat, sim.nova):
        service.fault(effect)
    stack, daemon = stalled_stack(sim), watch_sim()
    observed = datetime.fromisoformat(daemon.wait_verdict(stack.id, "stalled")["observed_at"])
    assert abs(observed.timestamp() - time.time()) < 10 * MINUTE


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("how", ["broken-pipe", "closed"])
def test_the_daemon_needs_no_standard_output_or_error(sim, product, broken_pipe, how):
    stack, address = stalled_stack(sim), f"127.0.0.1:{free_port()}"
    command = product.command("run", "--listen", address, settings={"poll": QUICK})
    if how == "closed":
        command = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *command]
    process = product.start(command, env=product.environment(sim.env()), stdout=broken_pipe, stderr=broken_pipe)

    def verdict():
        return request(f"http://{address}/api/v1/stacks/{stack.id}").json().get("verdict")

    eventually(lambda: verdict() == "stalled")
    stack.signal()
    eventually(lambda: verdict() == "progressing")
    process.terminate()
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize(("args", "status"), [(["status"], 1), (["explain", "stuck", "--format", "json"], 0)])
def test_a_command_whose_reader_has_left_keeps_its_exit_status(sim, product, broken_pipe, args, status):
    stalled_stack(sim)
    process = product.start(product.command(*args), env=product.environment(sim.env()), stdout=broken_pipe)
    assert process.wait(PATIENCE) == status
    assert process.log.read_text() == ""


def test_a_command_that_cannot_write_its_result_says_so(sim, product):
    stalled_stack(sim)
    with open("/dev/full", "wb") as full:
        process = product.start(product.command("explain", "stuck"), env=product.environment(sim.env()), stdout=full)
    assert process.wait(PATIENCE) == 3
    assert "No space left" in process.log.read_text()
