"""Heat's API fails in every way that a service or a proxy can."""

import signal

import pytest

from harness.product import eventually
from harness.sim import Sim, faults
from harness.sim_fixtures import (
    assert_outlives,
    assert_still_stalled,
    stalled_stack,
    wait_blind,
    wait_blockers,
    wait_seeing,
)

BAD_REPLIES = {
    "429": faults.status(429),
    "500": faults.status(500),
    "503": faults.status(503),
    "404": faults.status(404),
    "html-200": faults.html(),
    "html-502": faults.html(502),
    "dropped": faults.drop,
    "cut-json": faults.cut_json,
    "cut-connection": faults.cut_connection,
    "no-list-in-it": faults.rewrite(dict.clear),
}


def test_refused_connections(sim, watch_sim):
    # The first error may be that of a request which was cut off, so only the next test can expect "refused".
    assert "cannot reach Heat" in assert_outlives(sim, watch_sim(), sim.heat.stopped, "api")


def test_down_at_start(sim, watch_sim):
    stack = stalled_stack(sim)
    with sim.heat.stopped():
        daemon = watch_sim()
        assert "Connection refused" in wait_blind(daemon, "api")
    daemon.wait_verdict(stack.id, "stalled")
    wait_seeing(daemon)


@pytest.mark.parametrize("kind", BAD_REPLIES)
def test_bad_replies(sim, watch_sim, kind):
    assert_outlives(sim, watch_sim(), lambda: sim.heat.fault(BAD_REPLIES[kind]), "api")


@pytest.mark.parametrize("effect", [faults.hang, faults.drip], ids=["hanging", "dripping"])
def test_replies_that_never_end(sim, watch_sim, effect):
    assert_outlives(sim, watch_sim(poll={"request_timeout": "2s"}), lambda: sim.heat.fault(effect), "api")


def test_a_heat_api_with_no_thread_left_is_not_blamed_alone(sim, product):
    with sim.heat.fault(faults.hang):
        said = product.run("status", env=sim.env(), settings={"poll": {"request_timeout": "2s"}}, expect=3).stderr
    assert "did not answer in time; check heat-api, and also heat-engine, the message broker" in said


def test_an_endless_body_is_cut_by_its_size(sim, watch_sim):
    daemon = watch_sim()
    assert_outlives(sim, daemon, lambda: sim.heat.fault(faults.endless), "api")


def test_a_redirect_to_another_origin_is_not_followed(sim, watch_sim):
    with Sim() as elsewhere:
        detail = assert_outlives(sim, watch_sim(), lambda: sim.heat.fault(faults.redirect(elsewhere.heat.url)), "api")
        assert elsewhere.requests == []
    assert "307" in detail


def test_links_to_another_origin_are_not_followed(sim, watch_sim):
    with Sim() as elsewhere:
        sim.heat.views.url = elsewhere.heat.url
        stack = stalled_stack(sim)
        daemon = watch_sim()
        daemon.wait_verdict(stack.id, "stalled")
        assert_still_stalled(daemon, stack)
        assert elsewhere.requests == []


@pytest.mark.parametrize("kind", ["500", "404", "html-200", "cut-json", "no-list-in-it"])
@pytest.mark.parametrize("call", ["resources", "events"])
def test_a_failed_look_keeps_the_last_report(sim, watch_sim, call, kind):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    with sim.heat.fault(BAD_REPLIES[kind], calls=call) as fault:
        # Something happens in the tree, so it must be read again; but the same leaf waits.
        stack.resource("kube_masters/0/kube-master").record("SIGNAL_COMPLETE", "Signal: noted", sim.now())
        eventually(lambda: fault.hits >= 2, "two tries")
        eventually(lambda: daemon.metric("stacks_unreadable") == 1)
        assert_still_stalled(daemon, stack)
    eventually(lambda: daemon.metric("stacks_unreadable") == 0)
    assert_still_stalled(daemon, stack)


def test_no_engine_is_up(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    # Rows of dead engines linger, and mean nothing while one is up.
    sim.heat.engines = ["down", "up", "up"]
    eventually(lambda: daemon.metric("engines_up") == 2)
    wait_seeing(daemon)

    with sim.heat.fault(faults.no_engine):
        wait_blind(daemon, "no_engine")
        assert_still_stalled(daemon, stack)
    wait_seeing(daemon)

    sim.heat.engines = ["down"]
    wait_blind(daemon, "no_engine")
    sim.heat.engines = ["down", "up"]
    wait_seeing(daemon)


def test_no_engine_is_told_from_a_hang(sim, watch_sim):
    """Heat says so only after its RPC timeout, which is longer than ours."""

    def after_the_rpc_timeout(request, normal, cleared):
        return None if cleared.wait(4) else faults.no_engine(request)

    daemon = watch_sim(poll={"request_timeout": "2s"})
    with sim.heat.fault(after_the_rpc_timeout):
        wait_blind(daemon, "no_engine")
    wait_seeing(daemon)


def test_without_nova_the_blocker_is_still_named(sim, watch_sim):
    stack = stalled_stack(sim)
    with sim.nova.stopped():
        daemon = watch_sim(evidence={"interval": "1s"})
        report = daemon.wait_verdict(stack.id, "stalled")
        eventually(lambda: any("Nova" in line for line in daemon.report(stack.id)["unchecked"]), "what is unchecked")
        wait_seeing(daemon)
    wait_blockers(daemon, stack, report["blockers"][0]["path"])
    eventually(lambda: "ACTIVE" in str(daemon.report(stack.id)["blockers"][0]["server"]), "the server's state")


def test_a_cloud_with_no_heat_is_no_fault_if_clusters_are_watched_and_heat_was_never_seen(sim, watch_sim):
    clusters = {"enabled": True}
    used_to_heat = watch_sim(clusters=clusters)
    wait_seeing(used_to_heat)
    del sim.keystone.endpoints["orchestration"]
    daemon = watch_sim(clusters=clusters)
    daemon.wait_polls(3, result="ok")
    assert [daemon.health()[key] for key in ("watches_heat", "ready", "blind")] == [False, True, None]
    assert daemon.log.count("the catalog has no Heat") == 1
    used_to_heat.signal(signal.SIGHUP)
    mistyped = watch_sim(clusters=clusters, env=sim.env() | {"OS_REGION_NAME": "RegionOen"})
    for blind in (used_to_heat, mistyped, watch_sim()):
        assert "the catalog has no" in wait_blind(blind, "api")
