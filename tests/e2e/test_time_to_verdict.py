"""Verdicts come first, and from few requests. These count requests and polls; speed is tests/bench's matter."""

from harness.product import eventually
from harness.sim import HOUR, MINUTE, faults, shapes
from harness.sim_fixtures import LEAF, assert_still_stalled, paths, stalled_stack


def old_failures(sim, count):
    stacks = sim.crowd(count, shapes.deployments(), name="old", age=10 * HOUR)
    return [stack.fail(ago=9 * HOUR) for stack in stacks]


def large_cluster(sim, workers, age):
    cluster = sim.stack("big", shapes.magnum(workers=workers), age=age, timeout=600)
    return cluster.signal("*master_config*", ago=age - 1).signal("kube_cluster_deploy")


def requests_by_poll(sim, since):
    polls = [0]
    for request in sim.calls(service="heat", since=since):
        if request.call == "stacks" and request.value("status") == "IN_PROGRESS":
            polls.append(0)
        polls[-1] += 1
    return polls


def test_a_crowd_gets_its_verdicts_from_few_requests_and_its_causes_afterwards(sim, watch_sim):
    shape = shapes.magnum(parameters=shapes.SILENT_HANG)
    stacks = sim.crowd(200, shape, age=40 * MINUTE, timeout=600)
    daemon = watch_sim(poll={"interval": "1h"})
    eventually(lambda: all(report["causes"] for report in daemon.reports()) and daemon.health()["polls"])
    requests = [request for request in sim.calls(service="heat") if request.stack]
    last_first_walk = max(next(n for n, r in enumerate(requests) if r.stack is stack) for stack in stacks)
    assert last_first_walk <= 5 * len(stacks)
    assert [(report["verdict"], paths(report)) for report in daemon.reports()] == [("stalled", [LEAF])] * 200


def test_old_failures_that_hang_hold_back_no_verdict(sim, watch_sim):
    old = old_failures(sim, 20)

    def only_the_old(request, normal, cleared):
        if request.stack in old:
            cleared.wait()
        return normal()

    with sim.heat.fault(only_the_old):
        daemon = watch_sim()
        eventually(lambda: any(request.stack in old for request in sim.calls("events")))
        daemon.wait_verdict(stalled_stack(sim).id, "stalled")
    eventually(lambda: daemon.health()["has_caught_up"])

    since = len(sim.requests)
    sim.heat.fault(faults.status(503), calls="stacks", times=1)
    eventually(lambda: daemon.metric("polls_total", result="failed"))
    eventually(lambda: daemon.health()["has_caught_up"])
    daemon.wait_polls(2)
    assert [request for request in sim.calls(since=since) if request.stack in old] == []


def test_one_ended_stack_that_cannot_be_read_holds_back_only_itself(sim, watch_sim):
    bad = sim.stack("bad", shapes.deployments(), age=HOUR).finish(ago=50 * MINUTE).update(ago=MINUTE)
    timed_out = sim.stack("late", age=62 * MINUTE).time_out(ago=2 * MINUTE)
    sim.heat.fault(faults.status(500), calls="events", stack=bad)
    daemon = watch_sim()
    daemon.wait_verdict(timed_out.id, "timed_out")
    eventually(lambda: daemon.metric("alert_sight", subject="stack") == 1)
    assert [labels["stack_id"] for labels, _ in daemon.series("alert_unsure")] == [bad.id]
    assert daemon.metric("errors_total", step="stack") and f"cannot read bad ({bad.id})" in daemon.log
    daemon.wait_polls(30)
    assert len(sim.calls("events", bad)) <= 12


def test_a_timeline_that_cannot_be_read_backs_off_and_is_counted(sim, watch_sim):
    stack = stalled_stack(sim)
    broken = stack.resource("network").nested.id

    def only_that_part(request, normal, cleared):
        return faults.status(500)() if broken in request.path else normal()

    sim.heat.fault(only_that_part, calls="events")
    daemon = watch_sim()
    eventually(lambda: daemon.metric("errors_total", step="timeline"))
    assert "cannot read the timeline of stuck" in daemon.log
    daemon.wait_polls(40)
    assert sum(broken in request.path for request in sim.calls("events")) <= 12
    assert_still_stalled(daemon, stack)
    assert (daemon.metric("stacks_unreadable"), daemon.series("alert_unsure")) == (0, [])


def test_a_busy_large_group_costs_a_bounded_number_of_requests_in_each_poll(sim, watch_sim):
    cluster = large_cluster(sim, 80, 2 * MINUTE)
    daemon = watch_sim()
    assert len(daemon.wait_verdict(cluster.id, "progressing")["blockers"]) == 80
    for worker in cluster.waiting("*node_config*")[:6]:
        cluster.signal(worker.path, ago=2)
        eventually(lambda worker=worker: worker.path not in paths(daemon.report(cluster.id)))
    assert max(requests_by_poll(sim, 0)) <= 60


def test_the_one_member_that_is_left_behind_in_a_large_group_is_found_at_the_first_read(sim, watch_sim):
    node = shapes.deployments("first", "second")
    group = shapes.Shape(*(shapes.nest(str(number), "node.yaml", node) for number in range(60)))
    shape = shapes.Shape(shapes.nest("nodes", "OS::Heat::ResourceGroup", group))
    stack = stalled_stack(sim, shape=shape)
    for number in set(range(60)) - {47}:
        stack.signal(f"nodes/{number}/first", ago=MINUTE)
    report = watch_sim(poll={"interval": "1h"}).wait_verdict(stack.id, "stalled")
    assert (paths(report)[0], len(paths(report))) == ("nodes/47/first", 60)
    assert sum(blocker["stalls_at"] <= report["observed_at"] for blocker in report["blockers"]) == 1


def test_every_member_of_a_quiet_large_group_is_timed_in_the_end(sim, watch_sim):
    cluster = large_cluster(sim, 40, 40 * MINUTE)
    daemon = watch_sim()
    daemon.wait_verdict(cluster.id, "stalled")
    eventually(lambda: len({blocker["since"] for blocker in daemon.report(cluster.id)["blockers"]}) == 1)
    eventually(lambda: daemon.series("alert_unsure") == [])


def test_a_project_whose_stacks_hang_heat_leaves_room_for_the_others(sim, watch_sim):
    hogs = sim.crowd(8, shapes.slow(), project="hog")

    def only_the_hogs(request, normal, cleared):
        if request.stack in hogs:
            cleared.wait()
        return normal()

    sim.heat.fault(only_the_hogs, calls="resources")
    daemon = watch_sim(poll={"max_lag": "2s"})
    daemon.wait_polls(1)
    daemon.wait_verdict(stalled_stack(sim).id, "stalled")
    eventually(lambda: daemon.health()["lag_seconds"] > 2 and "behind: some verdicts are" in daemon.log)
