"""What the daemon asks of Heat, and in which order. These count requests and polls; speed is tests/bench's matter."""

import itertools
import random
import signal
import threading
import time

import pytest

from harness.product import eventually
from harness.sim import DAY, MINUTE, Sim, faults, shapes
from harness.sim_fixtures import QUICK, logged_verdicts, stalled_stack, wait_blockers, wait_seeing

# The wait moves from "a" to "b" with no sign of it in the list of stacks, or in the root's events.
STEPS = shapes.Shape(shapes.nest("inner", "inner.yaml", shapes.deployments(*"abcdefgh")))
# While Heat answers for the list of stacks, no other request is then under way. So a change made at that moment cannot
# fall between the daemon's reading of a stack and its judging of it.
ONE_AT_A_TIME = {"poll": {"concurrency": 1}, "evidence": {"interval": "1d"}}


def during_polls(sim, daemon, count):
    """The requests of at least `count` polls, and the most polls that they can belong to."""
    first, since = daemon.metric("polls_total"), len(sim.requests)
    daemon.wait_polls(count)
    requests = sim.calls(since=since)
    return requests, daemon.metric("polls_total") - first + 1


def wait_all(daemon, count, verdict):
    eventually(lambda: daemon.metric("stacks", verdict=verdict) == count, f"{count} stacks to be {verdict}")


def begins_poll(request):
    return request.call == "stacks" and request.value("status") == "IN_PROGRESS" and "marker" not in request.query


def first_walks(sim):
    return list(dict.fromkeys(request.stack for request in sim.calls("resources")))


def test_an_idle_cloud_costs_about_one_request_a_poll(sim, watch_sim):
    sim.finished(200)
    daemon = watch_sim()
    daemon.wait_polls(3, result="ok")
    requests, polls = during_polls(sim, daemon, 30)
    assert 30 <= len(requests) <= 1.5 * polls


def test_a_scrape_calls_no_cloud(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim(poll={"interval": "1h"})
    eventually(lambda: daemon.metric("polls_total", result="ok"))
    since = len(sim.requests)
    for path in ("/metrics", "/-/ready", "/api/v1/stacks", f"/api/v1/stacks/{stack.id}"):
        assert daemon.get(path).status == 200
    assert sim.calls(since=since) == []


def test_a_tree_is_walked_only_when_it_changed(sim, watch_sim):
    moving, *quiet = [stalled_stack(sim, f"stack-{n}") for n in range(6)]
    daemon = watch_sim()
    wait_all(daemon, 6, "stalled")
    # The events of the finished parts are read once, when there is time to spare.
    eventually(lambda: all(r.value("limit") == "1" for r in during_polls(sim, daemon, 4)[0] if r.call == "events"))
    requests, polls = during_polls(sim, daemon, 20)
    assert {request.call for request in requests if request.service == "heat"} <= {"stacks", "events", "services"}
    assert sum(request.call == "events" for request in requests) <= 6 * polls

    moving.signal(ago=MINUTE)
    wait_blockers(daemon, moving, "kube_cluster_deploy", "kube_minions/0/node_config_deployment")
    daemon.wait_polls(10)
    assert [len(sim.calls("resources", stack)) for stack in quiet] == [1] * 5
    assert len(sim.calls("resources", moving)) <= 3
    assert len(sim.calls("stack", moving)) == 1
    assert sim.calls("unknown") == []


def test_progress_shows_within_four_polls(sim, watch_sim):
    stack, daemon = stalled_stack(sim, shape=STEPS), watch_sim(**ONE_AT_A_TIME)
    wait_blockers(daemon, stack, "inner/a")
    # Each round lets the stack go quiet for a different time, and so meets another phase of the schedule.
    for quiet, step in zip(range(6, 10), "bcde", strict=True):
        daemon.wait_polls(quiet)
        polls = itertools.count(1)

        def four_polls(request, normal, cleared, polls=polls):
            if begins_poll(request):
                if (number := next(polls)) == 1:
                    stack.signal(ago=35 * MINUTE)
                elif number > 4:
                    cleared.wait()
            return normal()

        with sim.heat.fault(four_polls, calls="stacks"):
            wait_blockers(daemon, stack, f"inner/{step}")


def test_a_stack_is_read_afresh_before_its_verdict_gets_worse(sim, watch_sim):
    stuck, *moving = sim.crowd(9, STEPS, age=MINUTE, timeout=600)
    daemon = watch_sim(**ONE_AT_A_TIME)
    wait_all(daemon, 9, "progressing")
    daemon.wait_polls(10)
    done = threading.Event()

    def time_passes(request, normal, cleared):
        if begins_poll(request) and not done.is_set():
            done.set()
            with sim.world.lock:
                sim.advance(35 * MINUTE)
                for stack in moving:
                    stack.signal()
        return normal()

    sim.heat.fault(time_passes, calls="stacks")
    daemon.wait_verdict(stuck.id, "stalled")
    for stack in moving:
        wait_blockers(daemon, stack, "inner/b")
    eventually(lambda: logged_verdicts(daemon, stuck)[-1] == "stalled")
    assert [stack for stack in moving if "stalled" in logged_verdicts(daemon, stack)] == []


def test_a_verdict_does_not_get_worse_while_the_stack_cannot_be_read(sim, watch_sim):
    stack, daemon = sim.stack("quiet", STEPS, age=MINUTE, timeout=600), watch_sim()
    daemon.wait_verdict(stack.id, "progressing")
    with sim.heat.fault(faults.status(500), calls=["events", "resources"]):
        eventually(lambda: daemon.metric("stacks_unreadable") == 1)
        sim.advance(35 * MINUTE)
        daemon.wait_polls(8)
        assert daemon.report(stack.id)["verdict"] == "progressing"
    daemon.wait_verdict(stack.id, "stalled")


def test_abandoned_stacks_cost_next_to_nothing(sim, watch_sim):
    stacks, daemon = sim.crowd(30, age=90 * DAY), watch_sim()
    wait_all(daemon, 30, "abandoned")
    daemon.wait_polls(3)
    requests, polls = during_polls(sim, daemon, 30)
    assert len(requests) <= 2 * polls
    assert daemon.series("stack_verdict") == []
    # Somebody comes back to one.
    stacks[0].delete(hang="*/kube-master")
    wait_blockers(daemon, stacks[0], "kube_masters/0/kube-master")


def test_the_rate_is_limited(sim, watch_sim):
    sim.crowd(40)
    began = time.monotonic()
    watch_sim(poll={"requests_per_second": 10})
    eventually(lambda: len(sim.calls(service="heat")) >= 50)
    # A busy machine can only delay a request. Up to a second's worth may come at once.
    for sent, request in enumerate(sim.calls(service="heat"), 1):
        assert sent <= 10 * (request.at - began) + 10 + 1


@pytest.mark.parametrize("limit", [1, 3])
def test_concurrency_is_limited(sim, watch_sim, limit):
    sim.crowd(12, shapes.slow())
    with sim.heat.fault(faults.held, calls=["stack", "resources", "events"]) as fault:
        daemon = watch_sim(poll={"concurrency": limit})
        eventually(lambda: fault.hits >= limit)
        sim.heat.fault(faults.slow(0.02))
    wait_all(daemon, 12, "progressing")
    assert sim.heat.most_in_flight == limit


@pytest.fixture
def full_rate(watch_sim):
    """Counts the requests that a second daemon, at 20 a second on a healthy cloud, made between two moments.

    It is the measure in place of a clock: a busy machine slows both daemons, and a throttle slows only one.
    """
    with Sim() as healthy:
        healthy.crowd(100, shapes.slow())
        watch_sim(env=healthy.env(), poll={"requests_per_second": 20, "concurrency": 4})
        eventually(lambda: len(healthy.calls(service="heat")) > 30, "its first burst to end")
        yield lambda start, end: sum(start <= request.at <= end for request in healthy.calls(service="heat"))


def test_slow_replies_slow_the_daemon_down(sim, watch_sim, full_rate):
    sim.crowd(12, shapes.slow())
    with sim.heat.fault(faults.held, calls=["stack", "resources", "events"]) as fault:
        daemon = watch_sim(poll={"requests_per_second": 20, "concurrency": 4})
        eventually(lambda: fault.hits == 4)
        # A reply counts as slow after two seconds.
        time.sleep(2.5)
        since = len(sim.requests)
    wait_all(daemon, 12, "progressing")
    following = sim.calls(service="heat", since=since)
    assert full_rate(following[0].at, following[10].at) > 2 * 10


def test_errors_slow_the_daemon_down(sim, watch_sim, full_rate):
    sim.crowd(100, shapes.slow())
    sim.heat.fault(faults.status(500), calls=["stack", "resources", "events"])
    watch_sim(poll={"requests_per_second": 20, "concurrency": 1})
    failed = eventually(lambda: (found := [r for r in sim.calls() if r.faulty])[10:] and found)
    # Each of the first errors halves the rate again.
    start, end = failed[5].at, failed[10].at
    assert full_rate(start, end) > 3 * sum(start < request.at <= end for request in sim.calls(service="heat"))


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(sim, watch_sim, status):
    stack, daemon = stalled_stack(sim), watch_sim(poll={"concurrency": 1})
    daemon.wait_verdict(stack.id, "stalled")
    sim.heat.fault(faults.status(status, Retry_After=3), times=1)

    def refused_and_next():
        return next(((a, b) for a, b in itertools.pairwise(sim.calls(service="heat")) if a.faulty), None)

    refused, following = eventually(refused_and_next)
    assert following.at - refused.at >= 3
    wait_seeing(daemon)


def test_the_nearest_deadline_still_ahead_is_served_first(sim, watch_sim):
    ages = [*range(5, 55, 5), 90, 120]
    random.Random(1).shuffle(ages)
    stacks = [sim.stack(f"stack-{age}", shapes.slow(), age=age * MINUTE) for age in ages]
    watch_sim(poll={"concurrency": 1, "requests_per_second": 40})
    eventually(lambda: len(first_walks(sim)) == len(stacks))
    ahead = sorted((stack for stack in stacks if stack.deadline > sim.now()), key=lambda stack: stack.deadline)
    assert first_walks(sim)[: len(ahead)] == ahead


def test_a_known_timeout_sets_the_order(sim, watch_sim):
    hours = list(range(2, 10))
    random.Random(1).shuffle(hours)
    stacks = [sim.stack(f"stack-{n}", shapes.deployments("a", "b"), age=MINUTE, timeout=60 * n) for n in hours]
    daemon = watch_sim(poll={"concurrency": 1})
    wait_all(daemon, len(stacks), "progressing")
    daemon.wait_polls(2)
    with sim.heat.fault(faults.held, calls="stacks") as fault:
        eventually(lambda: fault.hits)
        for stack in stacks:
            stack.finish().update(hang="b")
        sim.requests.clear()
    eventually(lambda: len(first_walks(sim)) == len(stacks))
    assert first_walks(sim) == sorted(stacks, key=lambda stack: stack.deadline)


def test_no_project_starves_the_others(sim, watch_sim):
    sim.crowd(100, shapes.slow(), project="hog", age=50 * MINUTE)
    others = sim.crowd(3, shapes.slow(), name="modest", projects=3)
    watch_sim(poll={"concurrency": 1, "requests_per_second": 40})
    eventually(lambda: set(others) <= set(first_walks(sim)))
    assert set(others) <= set(first_walks(sim)[:8])


@pytest.mark.full
def test_stacks_that_always_change_do_not_starve_one_with_a_later_deadline(sim, watch_sim):
    late, daemon = stalled_stack(sim, "late", STEPS), watch_sim(poll={"concurrency": 1, "requests_per_second": 10})
    daemon.wait_verdict(late.id, "stalled")
    busy = sim.crowd(30, shapes.slow())

    def stir():
        for stack in busy:
            stack.resource("volume").set("CREATE", "IN_PROGRESS", sim.now())

    sim.heat.fault(faults.before(stir), calls="stacks")
    eventually(lambda: daemon.metric("lag_seconds"))
    late.signal()
    daemon.wait_verdict(late.id, "progressing", timeout=600)


def test_lag_is_exported(sim, watch_sim):
    sim.crowd(100, shapes.slow(), age=MINUTE)
    daemon = watch_sim(poll={"requests_per_second": 5})
    eventually(lambda: (daemon.metric("lag_seconds") or 0) >= 2 and daemon.metric("stacks", verdict="unknown"))
    wait_seeing(daemon)
    daemon.write_settings({"poll": QUICK})
    daemon.signal(signal.SIGHUP)
    wait_all(daemon, 100, "progressing")
    eventually(lambda: daemon.metric("lag_seconds") == 0)


def test_the_limit_on_series_never_drops_an_alerting_stack(sim, watch_sim):
    healthy = sim.crowd(10, shapes.slow(), timeout=300)
    stalled = [stalled_stack(sim, f"stuck-{n}", shapes.slow()) for n in range(5)]
    daemon = watch_sim(metrics={"max_stacks": 3})

    def with_series():
        return {labels["stack_id"] for labels, _ in daemon.series("stack_verdict")}

    wait_all(daemon, 5, "stalled")
    eventually(lambda: with_series() == {stack.id for stack in stalled})
    eventually(lambda: daemon.metric("stacks_without_series") == 10)
    for stack in stalled:
        stack.finish()
    eventually(lambda: len(ids := with_series()) == 3 and ids < {stack.id for stack in healthy})
    eventually(lambda: daemon.metric("stacks_without_series") == 7)


def test_the_blockers_of_one_stack_are_limited(sim, watch_sim):
    stack = stalled_stack(sim, shape=shapes.wide(400))
    daemon = watch_sim(metrics={"blockers_per_stack": 2})
    assert len(daemon.wait_verdict(stack.id, "stalled")["blockers"]) == 40
    eventually(lambda: len(daemon.series("blocker_since_timestamp_seconds", stack_id=stack.id)) == 2)
