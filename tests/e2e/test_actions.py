"""Actions other than a create, and stacks that have ended badly, on both releases of Heat."""

import pytest

from harness.reports import seconds, the_blocker
from resources import config, delay, one_deployment, one_wait_condition, resource


@pytest.fixture
def owner(each_lab):
    with each_lab.user() as owner:
        yield owner


def assert_runs(report, stack, action, minutes=60):
    """Heat counts each action's time from that action's own start."""
    started = seconds(stack.show()["updated_time"])
    assert (report["stack"]["action"], report["stack"]["status"]) == (action, "IN_PROGRESS")
    assert seconds(report["stack"]["started_at"]) == started
    assert seconds(report["stack"]["deadline"]) == started + 60 * minutes
    assert seconds(report["blockers"][0]["since"]) >= started


def test_an_update_and_then_a_delete(explain, owner):
    resources = one_deployment(actions=["UPDATE", "DELETE"])
    stack = owner.create(resources).wait_status("CREATE_COMPLETE")
    server_id = stack.physical_id("server")

    stack.update(resources | {"config": config(config="changed")}, timeout=30)
    stack.wait_deployment("deploy")
    report = explain(stack)
    assert the_blocker(report, "deploy", "software_deployment")["server"]["id"] == server_id
    assert_runs(report, stack, "UPDATE", minutes=30)
    stack.signal("deploy")
    stack.wait_status("UPDATE_COMPLETE")

    stack.delete()
    stack.wait_deployment("deploy")
    report = explain(stack)
    blocker = the_blocker(report, "deploy", "software_deployment")
    assert blocker["server"]["id"] == server_id
    assert_runs(report, stack, "DELETE", minutes=30)
    stack.signal("deploy")
    stack.wait_status("DELETE_COMPLETE")
    assert explain(stack)["verdict"] == "completed"


def test_a_suspend(explain, owner):
    stack = owner.create({"pause": delay(actions=["SUSPEND"], seconds=600)}).wait_status("CREATE_COMPLETE")
    stack.act("suspend")
    stack.wait_resource("pause", "SUSPEND_IN_PROGRESS")
    report = explain(stack)
    the_blocker(report, "pause", "delay")
    assert report["stack"]["action"] == "SUSPEND"


def test_a_rollback(explain, owner):
    resources = one_deployment(actions=["CREATE", "DELETE"])
    stack = owner.create(resources | {"bad": resource("TestResource", "deploy", fail=True)}, rollback=True)
    stack.signal("deploy")
    stack.wait_resource("deploy", "DELETE_IN_PROGRESS")
    stack.wait_deployment("deploy")
    report = explain(stack)
    the_blocker(report, "deploy", "software_deployment")
    assert_runs(report, stack, "ROLLBACK")
    stack.signal("deploy")
    assert explain(stack.wait_status("ROLLBACK_COMPLETE"))["verdict"] == "failed"


def test_a_failed_script_is_named_afterwards(explain, owner):
    stack = owner.create({"node": resource("node.yaml")}, files={"node.yaml": one_deployment()})
    stack.signal("node/deploy", exit_status=1)
    report = explain(stack.wait_status("CREATE_FAILED"))
    assert report["verdict"] == "failed"
    the_blocker(report, "node/deploy", "software_deployment")


def test_a_wait_conditions_own_timeout_is_a_timeout(explain, owner):
    report = explain(owner.create(one_wait_condition(count=2, timeout=1)).wait_status("CREATE_FAILED"))
    assert report["verdict"] == "timed_out"
    assert the_blocker(report, "ready", "wait_condition")["signals"] == {"received": 0, "expected": 2}
