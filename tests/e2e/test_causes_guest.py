"""Causes in the server, the guest, its agent and other services, each with its near misses."""

import pytest

from harness.product import eventually
from harness.reports import IMPATIENT, cause_ids, the_cause, words
from resources import config as software_config
from resources import delay, deployment, one_deployment, one_wait_condition, ref, resource, server
from stack import template

CONSOLE = {"console": True}
BOOT = "[    0.000000] Linux version 6.5.6-300.fc39.x86_64\n[    0.000000] Command line: root=UUID=1 console=ttyS0\n"
LOGIN = "[  \x1b[0;32mOK\x1b[0m  ] Reached target Multi-User System.\nguest login: \n"
FAILURES = {
    "guest_boot_failed": "[    2.1] Kernel panic - not syncing: VFS: Unable to mount root fs on canary-disk\n",
    "guest_network_failed": "url_helper.py[WARNING]: Giving up on md from ['canary-metadata'] after 120 seconds\n",
    "guest_script_failed": "util.py[WARNING]: Failed running /var/lib/cloud/instance/scripts/canary-script [1]\n",
}


@pytest.fixture(scope="module")
def waiting(module_tenant):
    stack = module_tenant.create(one_deployment())
    stack.wait_deployment("deploy")
    return stack


@pytest.fixture
def nova(lab, waiting):
    """Changes the waiting stack's server, for one test."""
    server_id = waiting.physical_id("server")

    def change(**changes):
        lab.change("server", server_id, **changes)

    change.server_id = server_id
    yield change
    change(status="ACTIVE", console="")
    lab.refuse(server_id, None)


def test_server_not_running(explain, waiting, nova):
    hasty = {"dead_guest_allowance": "1s"}
    nova(status="SHUTOFF", action="stop")
    cause = the_cause(explain(waiting), "server_not_running")
    assert cause["confidence"] == "observed" and nova.server_id in cause["next"]
    eventually(lambda: explain(waiting, verdict=hasty)["verdict"] == "stalled", "the shorter allowance")
    nova(status="ERROR", fault="No valid host was found.")
    assert "No valid host" in words(the_cause(explain(waiting), "server_not_running"))
    for near_miss in ({"status": "SHUTOFF", "task_state": "powering-on"}, {"status": "HARD_REBOOT"}):
        nova(**near_miss)
        report = explain(waiting, verdict=hasty)
        assert "server_not_running" not in cause_ids(report) and report["verdict"] == "progressing"


@pytest.mark.parametrize("status", [403, 500])
def test_a_nova_that_refuses_leaves_the_server_unchecked(explain, lab, waiting, nova, status):
    nova(status="SHUTOFF")
    lab.refuse(nova.server_id, status)
    report = explain(waiting)
    assert "server_not_running" not in cause_ids(report)
    assert report["blockers"][0]["server"]["id"] == nova.server_id
    assert any("server" in reason.lower() or "nova" in reason.lower() for reason in report["unchecked"])


@pytest.mark.parametrize("cause_id", FAILURES)
def test_a_console_signature_counts_only_in_the_latest_boot(explain, waiting, nova, cause_id):
    nova(console=BOOT + FAILURES[cause_id])
    report = explain(waiting, evidence=CONSOLE)
    assert cause_ids(report) & FAILURES.keys() == {cause_id}
    assert "canary" not in words(the_cause(report, cause_id))
    nova(console=BOOT + FAILURES[cause_id] + BOOT + LOGIN)
    assert not cause_ids(explain(waiting, evidence=CONSOLE)) & FAILURES.keys()


def test_the_console_is_not_read_unless_asked_for(explain, lab, tenant):
    stack = tenant.create(one_deployment())
    server_id = stack.wait_deployment("deploy")["record"]["server_id"]
    lab.change("server", server_id, console=BOOT + FAILURES["guest_boot_failed"])
    report = explain(stack)
    assert "guest_boot_failed" not in cause_ids(report)
    assert any("console" in reason for reason in report["unchecked"])
    assert [r for r in lab.requests() if r["target"].endswith(f"{server_id}/action")] == []


def test_an_operators_own_signature(explain, waiting, nova):
    nova(console=BOOT + "site-agent: licence server is gone\n")
    assert "guest_script_failed" not in cause_ids(explain(waiting, evidence=CONSOLE))
    signature = [{"cause": "guest_script_failed", "phrase": "licence server is gone"}]
    report = explain(waiting, evidence=CONSOLE | {"signature": signature})
    assert "licence server is gone" in words(the_cause(report, "guest_script_failed"))


def test_a_recording_keeps_the_evidence(product, lab, waiting, nova):
    nova(console=BOOT + FAILURES["guest_boot_failed"])
    file = product.folder / "recording.json"
    args = ["explain", waiting.id, "--format", "json", "--save", file]
    live = product.run(*args, env=lab.env, settings={"evidence": CONSOLE}, expect=0).json()
    assert {"callback_loopback", "guest_boot_failed"} <= cause_ids(live)
    assert product.run("explain", "--from", file, "--format", "json", expect=0).json()["causes"] == live["causes"]


def test_agent_not_configured(explain, tenant):
    # Heat itself refuses this mistake within one template, but not across two.
    step = {"config": software_config(), "deploy": deployment(server={"get_param": "server"})}
    files = {"step.yaml": template(step, parameters={"server": {"type": "string"}})}
    case, near_miss = (
        tenant.create(
            {"server": server(user_data_format=f), "step": resource("step.yaml", server=ref("server"))}, files=files
        )
        for f in ("RAW", "SOFTWARE_CONFIG")
    )
    case.wait_deployment("step/deploy")
    near_miss.wait_deployment("step/deploy")
    assert "SOFTWARE_CONFIG" in words(the_cause(explain(case), "agent_not_configured"))
    assert "agent_not_configured" not in cause_ids(explain(near_miss))


@pytest.mark.parametrize("log", ["heat.log", "heat-access.log"])
def test_agent_never_called(explain, lab, tenant, log):
    stack = tenant.create(one_deployment())
    stack.wait_deployment("deploy")
    partial = {"access_logs": [lab.folder / log]}
    complete = {"evidence": partial | {"access_logs_complete": True}}
    the_cause(explain(stack, **complete), "agent_never_called")
    # An absent line proves nothing unless the logs cover every API node.
    assert "agent_never_called" not in cause_ids(explain(stack, evidence=partial))
    stack.poll("server")
    eventually(lambda: "agent_never_called" not in cause_ids(explain(stack, **complete)), "the agent's call to count")


def test_a_log_that_cannot_be_read_is_unchecked(explain, waiting, tmp_path):
    evidence = {"access_logs": [tmp_path / "absent.log"], "access_logs_complete": True}
    report = explain(waiting, evidence=evidence, verdict=IMPATIENT)
    assert "agent_never_called" not in cause_ids(report)
    assert any("absent.log" in reason for reason in report["unchecked"])


def test_script_running(explain, tenant):
    stack = tenant.create(one_deployment() | {"second": deployment(after="deploy")})
    stack.wait_deployment("deploy")
    assert "script_running" not in cause_ids(explain(stack))
    stack.signal("deploy")
    stack.wait_deployment("second")
    assert the_cause(explain(stack), "script_running")["blockers"] == ["second"]


def test_queued_behind(explain, lab, tenant):
    stack = tenant.create(one_deployment() | {"other": deployment()})
    stack.wait_deployment("deploy")
    stack.wait_deployment("other")
    logs = {"access_logs": [lab.folder / "heat-access.log"]}
    # Without a sign of life, the agent may be in neither.
    assert "queued_behind" not in cause_ids(explain(stack, evidence=logs))
    stack.poll("server")
    eventually(lambda: "queued_behind" in cause_ids(explain(stack, evidence=logs)), "the poll to be logged")
    stack.signal("deploy")
    stack.wait_resource("deploy", "COMPLETE")
    assert "queued_behind" not in cause_ids(explain(stack, evidence=logs))


def test_signals_partial(explain, tenant):
    stack = tenant.create(one_wait_condition(count=3))
    stack.wait_event("ready", "state changed")
    assert "signals_partial" not in cause_ids(explain(stack))
    stack.notify("handle")
    stack.wait_event("handle", "Signal")
    assert "1 of 3" in words(the_cause(explain(stack), "signals_partial"))


def test_hook_waiting(explain, tenant):
    stack = tenant.create(
        {"held": delay()}, environment={"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    )
    stack.wait_event("held", "paused until Hook")
    cause = the_cause(explain(stack), "hook_waiting")
    assert cause["confidence"] == "observed" and "pre-create" in words(cause)
    stack.clear_hook("held", "pre-create")
    stack.wait_event("held", "state changed")
    assert "hook_waiting" not in cause_ids(explain(stack))


@pytest.mark.parametrize("state", ["BUILD", "creating", "PENDING_CREATE"])
def test_service_slow(explain, lab, tenant, state):
    slow = {
        "BUILD": server(status="BUILD"),
        "creating": resource("OS::Cinder::Volume", size=1),
        "PENDING_CREATE": resource("OS::Octavia::LoadBalancer", vip_subnet=lab.network()["subnet"]),
    }
    stack = tenant.create({"slow": slow[state]})
    object_id = stack.physical_id("slow", "IN_PROGRESS")
    cause = the_cause(explain(stack), "service_slow")
    assert state in cause["summary"] and object_id in cause["next"]
    # Heat's waiting is not enough: the other service must say so itself.
    lab.refuse(object_id, 403)
    report = explain(stack)
    assert "service_slow" not in cause_ids(report) and report["unchecked"]


def test_timeout_too_short(explain, tenant):
    # Heat checks each delay against the timeout, but not their sum.
    case, near_miss = (
        tenant.create({"first": delay(3), "second": delay(seconds, after="first")}, timeout=30)
        for seconds in (1799, 1200)
    )
    case.wait_event("second", "state changed")
    near_miss.wait_event("second", "state changed")
    the_cause(explain(case), "timeout_too_short")
    assert "timeout_too_short" not in cause_ids(explain(near_miss))
