"""Failures with no stall before them, those that begin and end between two polls too."""

import contextlib
import itertools
import signal

import pytest

from harness.lab import only, shared_lab
from harness.product import eventually
from harness.sim import MINUTE, shapes
from resources import one_wait_condition, resource, server

ONE = shapes.deployments("deploy")
NO_HOST = 'ResourceInError: resources.deploy: Went to status ERROR due to "Message: No valid host was found."'


def history(product, state, *flags):
    return product.run("history", "--state-dir", state, "--format", "json", *flags, expect=0).json()


def failures(product, state):
    reports = [incident["report"] for incident in history(product, state, "--outcome", "failed")["incidents"]]
    return sorted(
        (it["stack"]["name"], it["stack"]["action"], [cause["id"] for cause in it["causes"]]) for it in reports
    )


def wait_failures(product, state, expected):
    def check():
        assert failures(product, state) == expected
        return True

    eventually(check, "the failures")


def wait_caught_up(daemon):
    eventually(lambda: daemon.health()["has_caught_up"], "the lists of a start, which would find any failure")


@contextlib.contextmanager
def between_two_polls(daemon):
    wait_caught_up(daemon)
    daemon.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.signal(signal.SIGCONT)


@pytest.mark.needs("lab")
@pytest.mark.parametrize("release", ["new", pytest.param("old", marks=pytest.mark.full)])
def test_failures_between_two_polls_of_the_real_heat(release, product, tmp_path):
    lab = shared_lab(release)
    # Heat checks a literal image before it makes the stack, so this one comes from another resource.
    image = resource("Value", value="no-such-image")
    no_image = {"image": image, "server": server(image={"get_attr": ["image", "value"]})}
    with lab.user() as tenant:
        updated = tenant.create({"step": resource("TestResource")}, name="updated").wait_status("CREATE_COMPLETE")
        poll = {"interval": "500ms", "request_timeout": "20m"}
        daemon = product.daemon(env=lab.env, settings=only(tenant, poll=poll, state={"dir": str(tmp_path)}))
        with between_two_polls(daemon):
            kept, deleted = (tenant.create(no_image, name=name) for name in ("kept", "deleted"))
            undone = tenant.create(no_image, name="undone", rollback=True)
            fine = tenant.create({"step": resource("TestResource")}, name="fine")
            called_off = tenant.create(one_wait_condition(), name="called-off")
            updated.update({"step": resource("TestResource", fail=True, value="new")}, rollback=True)
            called_off.wait_resource("ready")
            for stack in (called_off, deleted.wait_status("CREATE_FAILED"), fine.wait_status("CREATE_COMPLETE")):
                stack.delete()
                stack.wait_status("DELETE_COMPLETE")
            kept.wait_status("CREATE_FAILED")
            undone.wait_status("ROLLBACK_COMPLETE")
            updated.wait_status("ROLLBACK_COMPLETE")
        expected = [(name, "CREATE", ["image_missing"]) for name in ("deleted", "kept", "undone")]
        wait_failures(product, tmp_path, [*expected, ("updated", "UPDATE", [])])
        daemon.wait_polls(14)
        assert len(history(product, tmp_path)["incidents"]) == 4
        assert daemon.metric("polls_total", result="failed") == 0, "the lists after an outage have found them"
        assert daemon.series("alert") == []

    text = product.run("history", "--state-dir", tmp_path, expect=0).stdout
    totals = product.run("history", "--state-dir", tmp_path, "--summary", expect=0).stdout
    assert text.count("CREATE failed after") == 3 and "no-such-image" in text
    assert "  3  image_missing, in 1 project\n" in totals and "4 of 4 failures came quickly" in totals
    summary = history(product, tmp_path, "--summary", "--cause", "image_missing")["summary"]
    assert summary["outcomes"] == [{"outcome": "failed", "incidents": 3}]
    assert [(it["project_id"], it["failures"]) for it in summary["projects"]] == [(tenant.project_id, 3)]


def test_a_noisy_project_neither_hides_nor_pushes_out_the_failure_of_another(sim, watch_sim, product, tmp_path):
    daemon = watch_sim("--state-dir", tmp_path, history={"max_incidents": 10})
    wait_caught_up(daemon)
    with sim.world.lock:
        sim.stack("modest", ONE, project="calm", age=5).fail(reason=NO_HOST, ago=4).delete(ago=3)
        noise = sim.crowd(40, ONE, project="noisy")
        for stack in noise:
            stack.fail().delete()
    eventually(lambda: len(daemon.reports()) == 41, "every failure to be read")

    def check():
        projects = history(product, tmp_path, "--summary")["summary"]["projects"]
        assert [(it["project"], it["incidents"]) for it in projects] == [("noisy", 9), ("calm", 1)]
        return True

    eventually(check)
    assert ("modest", "CREATE", ["no_valid_host"]) in failures(product, tmp_path)


def test_a_group_that_fails_to_scale_between_two_polls(sim, watch_sim, product, tmp_path):
    root = sim.stack("shop", shapes.Shape(shapes.nest("group", "g.yaml", ONE)), age=300 * MINUTE, timeout=600)
    root.finish(ago=290 * MINUTE)
    wait_caught_up(watch_sim("--state-dir", tmp_path))
    with sim.world.lock:
        root.act_alone("group", "group/deploy").fail(reason=NO_HOST)
    wait_failures(product, tmp_path, [("shop/group", "UPDATE", ["no_valid_host"])])


def test_no_idle_poll_makes_more_than_two_requests_and_a_quick_success_costs_one(sim, watch_sim):
    sim.finished(200)
    daemon = watch_sim()
    wait_caught_up(daemon)
    since = len(sim.requests)
    daemon.wait_polls(26)
    requests = sim.calls(since=since)
    starts = [place for place, request in enumerate(requests) if request.value("status") == "IN_PROGRESS"]
    assert {following - start for start, following in itertools.pairwise(starts)} == {1, 2}
    with sim.world.lock:
        made, gone = sim.stack("made", ONE).finish(), sim.stack("gone", ONE).finish().delete()
    eventually(lambda: sim.calls(stack=gone))
    daemon.wait_polls(14)
    assert (len(sim.calls(stack=made)), len(sim.calls(stack=gone)), daemon.reports()) == (0, 1, [])
