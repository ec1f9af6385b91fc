"""Stacks change under a walk, and Heat answers 200 with something odd."""

import pytest

from harness.product import eventually
from harness.sim import faults, shapes
from harness.sim_fixtures import (
    LEAF,
    assert_still_stalled,
    logged_verdicts,
    paths,
    stalled_stack,
    wait_blind,
    wait_blockers,
    wait_seeing,
)

WALK = ["stack", "resources", "events"]


@pytest.mark.parametrize("call", WALK)
def test_a_stack_is_deleted_during_its_walk(sim, watch_sim, call):
    doomed, other = stalled_stack(sim, "doomed"), stalled_stack(sim)
    fault = sim.heat.fault(faults.before(doomed.delete), calls=call, stack=doomed, times=1)
    daemon = watch_sim()
    eventually(lambda: fault.hits)
    daemon.wait_verdict(other.id, "stalled")
    eventually(lambda: (daemon.report(doomed.id) or {"verdict": "completed"})["verdict"] == "completed")
    eventually(
        lambda: daemon.metric("stacks_unreadable") == 0 and not daemon.series("stack_verdict", stack_id=doomed.id)
    )
    wait_seeing(daemon)


def test_a_stalled_stack_is_purged(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    with sim.world.lock:
        stack.delete()
        del sim.world.stacks[stack.id]
    eventually(lambda: not daemon.series("stack_verdict", stack_id=stack.id, verdict="stalled"))
    wait_seeing(daemon)


@pytest.mark.parametrize("call", WALK)
def test_a_stack_is_updated_during_its_walk(sim, watch_sim, call):
    stack = stalled_stack(sim)
    sim.heat.fault(faults.before(lambda: stack.finish().update(hang="kube_cluster_deploy")), calls=call, times=1)
    daemon = watch_sim()

    def updating():
        report = daemon.report(stack.id)
        return report and (report["stack"]["action"], report["verdict"], paths(report))

    eventually(lambda: updating() == ("UPDATE", "progressing", ["kube_cluster_deploy"]), "the update's report")


def test_a_stack_missing_from_one_list_has_not_recovered(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")

    def leave_out(request, normal, cleared):
        effect = faults.rewrite(lambda body: body["stacks"].clear())
        return normal() if "id" in request.query else effect(request, normal, cleared)

    with sim.heat.fault(leave_out, calls="stacks"):
        daemon.wait_polls(5)
        assert_still_stalled(daemon, stack)
    daemon.wait_polls(5)
    assert_still_stalled(daemon, stack)


@pytest.mark.parametrize("effect", [faults.status(500), faults.status(403), faults.cut_json], ids=["500", "403", "cut"])
def test_one_unreadable_stack_among_good_ones(sim, product, watch_sim, effect):
    bad, good = stalled_stack(sim, "bad"), [stalled_stack(sim, f"good-{n}") for n in range(3)]
    with sim.heat.fault(effect, calls=WALK, stack=bad):
        daemon = watch_sim()
        for stack in good:
            daemon.wait_verdict(stack.id, "stalled")
        daemon.wait_verdict(bad.id, "unknown")
        eventually(lambda: daemon.metric("stacks_unreadable") == 1 and daemon.report(bad.id)["unchecked"])
        wait_seeing(daemon)
        good[0].signal()
        daemon.wait_verdict(good[0].id, "progressing")
    daemon.wait_verdict(bad.id, "stalled")
    eventually(lambda: daemon.metric("stacks_unreadable") == 0)


def test_status_cannot_tell_while_a_stack_is_unreadable(sim, product):
    sim.stack("healthy")
    with sim.heat.fault(faults.status(500), calls=WALK, stack=stalled_stack(sim, "bad")):
        reports = product.run("status", "--format", "json", env=sim.env(), expect=3).json()["stacks"]
    assert {r["stack"]["name"]: r["verdict"] for r in reports} == {"bad": "unknown", "healthy": "progressing"}


def test_pages_of_stacks_that_repeat(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    page = int(sim.calls("stacks")[0].value("limit"))
    with sim.heat.fault(faults.ignore_marker, calls="stacks"):
        # Newer and older, so that the stalled stack is on no first page, whichever way they are sorted.
        with sim.world.lock:
            others = sim.crowd(page, shapes.slow(), name="a") + sim.crowd(page, shapes.slow(), name="z", age=10**7)
        wait_blind(daemon, "api")
        assert_still_stalled(daemon, stack)
        for other in others:
            other.finish()
        wait_seeing(daemon)
    assert_still_stalled(daemon, stack)


def test_every_page_of_stacks_is_read(sim, watch_sim):
    daemon = watch_sim()
    daemon.wait_polls(1, result="ok")
    count = 2 * int(sim.calls("stacks")[0].value("limit")) + 1
    sim.crowd(count, shapes.slow(), age=10**7)
    eventually(lambda: daemon.metric("stacks") == count, "every stack to be listed")


def test_pages_of_events_that_repeat(sim, watch_sim):
    stack = stalled_stack(sim)
    for _ in range(900):
        stack.resource("kube_masters/0/kube-master").record("SIGNAL_COMPLETE", "Signal: noted", stack.created)
    sim.heat.fault(faults.ignore_marker, calls="events")
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    assert_still_stalled(daemon, stack)


def test_unknown_fields_are_ignored(sim, watch_sim):
    def add_fields(value):
        if isinstance(value, dict) and ("id" in value or "links" in value):
            value["from_a_later_release"] = {"a": [1, None]}
            value.get("links", []) and isinstance(value["links"], list) and value["links"].append(link)
        for inner in value if isinstance(value, list) else value.values() if isinstance(value, dict) else ():
            add_fields(inner)

    link = {"rel": "later", "href": "urn:later"}
    for service in (sim.keystone, sim.heat, sim.nova):
        service.fault(faults.rewrite(add_fields))
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    assert_still_stalled(daemon, stack)


def test_unknown_actions_and_statuses(sim, watch_sim):
    stack, novel = stalled_stack(sim), stalled_stack(sim, "novel")
    stack.resource("secgroup_kube_master").set("CREATE", "PONDERING", stack.created)
    stack.resource("secgroup_kube_minion").set("MIGRATE", "COMPLETE", stack.created)
    for part in (novel, *novel.walk(), *(r.nested for r in novel.walk() if r.nested)):
        part.action = "MIGRATE" if part.status == "IN_PROGRESS" else part.action
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    assert_still_stalled(daemon, stack)
    assert paths(daemon.wait_verdict(novel.id, "stalled")) == [LEAF]


def test_a_stalled_stack_that_gets_an_unknown_status_has_not_recovered(sim, watch_sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    with sim.world.lock:
        stack.status = "PONDERING"
        sim.world.changed(stack)
    daemon.wait_polls(5)
    assert daemon.report(stack.id)["verdict"] in ("stalled", "unknown")
    assert logged_verdicts(daemon, stack) == ["stalled"]


@pytest.mark.parametrize("target", ["the root", "its own stack"])
def test_a_cycle_in_the_nested_links(sim, watch_sim, target):
    stack = stalled_stack(sim)

    def add_cycle(body):
        rows = {row["resource_name"]: row for row in body["resources"]}
        if row := rows.get("agent_config"):
            [link] = [
                link
                for link in rows["network" if target == "the root" else "agent_config"]["links"]
                if link["rel"] == "stack"
            ]
            row["links"].append({"rel": "nested", "href": link["href"]})
            row["physical_resource_id"] = link["href"].rpartition("/")[2]

    sim.heat.fault(faults.rewrite(add_cycle), calls="resources")
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    wait_blockers(daemon, stack, LEAF)


def test_a_cycle_in_the_parents_and_in_required_by(sim, watch_sim):
    stack = stalled_stack(sim)
    group, member = stack.resource("kube_masters").nested, stack.resource("kube_masters/0").nested

    def add_cycles(body):
        for row in body.get("stacks", []):
            row["parent"] = member.id if row["id"] == group.id else row["parent"]
        for row in body.get("resources", []):
            row["required_by"] += ["kube_masters", row["resource_name"]]

    sim.heat.fault(faults.rewrite(add_cycles))
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    wait_blockers(daemon, stack, LEAF)
    stack.signal()
    daemon.wait_verdict(stack.id, "progressing")
