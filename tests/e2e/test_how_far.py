"""How far a guest got, who is to signal, and why a stack failed: on the real Heat, each with its near misses."""

import json
import time
from urllib.parse import urlencode, urlsplit

from harness.lab import only
from harness.product import eventually
from harness.reports import IMPATIENT, cause_ids, the_blocker, the_cause, words
from harness.sim import MINUTE, shapes
from magnum_cluster import MASTER_DEPLOYMENT
from resources import config, one_deployment, one_wait_condition, ref, resource, server

CURL = {"get_attr": ["handle", "curl_cli"]}


def passed(report):
    return [it["id"] for it in report["blockers"][0]["checkpoints"] if it["state"] == "passed"]


def test_a_guest_that_completed_its_wait_condition_has_reached_heat(explain, tenant):
    parts = resource("MultipartMime", parts=[{"config": ref("notify")}])
    first = one_wait_condition(count=1) | {"notify": config(group="ungrouped", config=CURL), "parts": parts}
    stack = tenant.create(first | one_deployment(server(user_data=ref("parts")), after="ready"))
    server_id = stack.physical_id("server")
    stack.wait_event("ready", "state changed")
    report = explain(stack, verdict=IMPATIENT)
    assert the_blocker(report, "ready", "wait_condition")["server"]["id"] == server_id
    assert passed(report) == ["server_running", "booted"]
    stack.notify("handle")
    stack.wait_deployment("deploy")
    assert passed(explain(stack)) == ["server_running", "booted", "on_network", "reached_heat"]


def test_the_members_of_a_group_share_a_handle(explain, lab, tenant):
    member = server(name="node-%index%", user_data_format="RAW", user_data=CURL)
    stack = tenant.create(
        one_wait_condition(count=2) | {"nodes": resource("ResourceGroup", count=2, resource_def=member)}
    )
    done, silent = (stack.physical_id(f"nodes/{index}") for index in range(2))
    stack.wait_resource("nodes", "COMPLETE")
    stack.notify("handle", status="SUCCESS", id="node-0", data="canary-data")
    stack.wait_event("handle", "Signal")
    lab.change("server", done, status="SHUTOFF")
    report = explain(stack)
    assert {it["id"]: it["signalled"] for it in report["blockers"][0]["senders"]} == {done: True, silent: False}
    assert "server_not_running" not in cause_ids(report) and "canary" not in json.dumps(report)
    lab.change("server", silent, status="SHUTOFF")
    assert silent in the_cause(explain(stack), "server_not_running")["next"]


def test_guest_still_downloading(explain, lab, tenant):
    stack = tenant.create(one_deployment())
    server_id = stack.wait_deployment("deploy")["record"]["server_id"]
    lab.change("server", server_id, traffic={"rx_octets": 200 << 20, "rx_per_second": 1 << 20})
    assert "KiB/s" in the_cause(explain(stack), "guest_still_downloading")["summary"]
    lab.change("server", server_id, traffic={"rx_octets": 200 << 20})
    report = explain(stack)
    assert "guest_still_downloading" not in cause_ids(report) and passed(report)[-1] == "on_network"
    lab.refuse(f"{server_id}/diagnostics", 403)
    report = explain(stack)
    assert passed(report) == ["server_running"] and "the guest's traffic" in str(report["unchecked"])


def test_the_log_of_heat_api_cfn_shows_polls_and_refused_signals(explain, tenant, tmp_path):
    guest = server(software_config_transport="POLL_SERVER_CFN")
    stack = tenant.create(one_deployment(guest, signal_transport="CFN_SIGNAL"))
    signal = urlsplit(stack.deployment_inputs(stack.wait_deployment("deploy"))["signal_id"])
    key = stack.metadata("server")["os-collect-config"]["cfn"]["access_key_id"]

    def poll(key):
        query = {"Action": "DescribeStackResource", "StackName": stack.name, "LogicalResourceId": "server"}
        return "GET /v1/?" + urlencode(query | {"AWSAccessKeyId": key, "Signature": "canary"})

    def causes(*requests):
        def line(ago, request, status):
            when = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(time.time() - ago))
            return f'192.0.2.7 - - [{when}] "{request} HTTP/1.1" {status} 512\n'

        lines = [line(3600, "GET /v1/p/stacks", 200), *(line(0, *request) for request in requests)]
        (tmp_path / "log").write_text("".join(lines))
        report = explain(stack, evidence={"access_logs": [tmp_path / "log"], "access_logs_complete": True})
        assert "canary" not in json.dumps(report) and key not in json.dumps(report)
        polled = report["blockers"][0]["checkpoints"][-1]["state"]
        return polled, cause_ids(report) - {"callback_loopback"}

    # A log of heat-api alone says nothing of heat-api-cfn.
    assert causes() == ("unknown", set())
    # Another project's stack may have the same name.
    assert causes((poll("another"), 200)) == ("failed", set())
    assert causes((poll(key), 200)) == ("passed", {"script_running"})
    assert causes((poll(key), 200), (f"POST {signal.path}?{signal.query}", 403)) == ("passed", {"signal_refused"})


def test_script_failed_and_what_it_printed(explain, product, lab, tenant):
    stack = tenant.create(one_deployment())
    stack.signal("deploy", 7, deploy_stderr="+ export OS_PASSWORD=canary\nno route to the mirror\n")
    stack.wait_status("CREATE_FAILED")
    report = explain(stack)
    cause = the_cause(report, "script_failed")
    assert "config" in cause["summary"] and "status 7" in cause["summary"] and cause["fix"]
    assert cause["next"] == f"openstack stack failures list --long {stack.id}"
    assert "mirror" not in json.dumps(report) and "evidence.script_output is off" in str(report["unchecked"])

    shown, recording = {"evidence": {"script_output": True}}, product.folder / "recording.json"
    printed = product.run("explain", stack.id, "--save", recording, env=lab.env, settings=shown, expect=0)
    assert "| no route to the mirror" in printed.stdout and "canary" not in printed.output
    assert explain(stack, **shown)["script_output"][0]["stderr"][-1] == "no route to the mirror"
    daemon = product.daemon(env=lab.env, settings=only(tenant, **shown))
    daemon.wait_verdict(stack.id, "failed")
    assert "mirror" not in recording.read_text() + json.dumps(daemon.reports()) + daemon.log


def test_a_missing_image_and_a_server_that_no_host_takes(explain, lab, tenant):
    late = server(image={"get_attr": ["name", "value"]})
    missing = tenant.create({"name": resource("RandomString"), "server": late})
    unplaced = tenant.create({"server": server(status="BUILD")})
    server_id = unplaced.physical_id("server", "IN_PROGRESS")
    assert "no_valid_host" not in cause_ids(explain(unplaced))
    lab.change("server", server_id, status="ERROR", fault="No valid host was found.")
    # Heat tries again, and the class holds for the error that it keeps meeting.
    eventually(lambda: "no_valid_host" in cause_ids(explain(unplaced)), "Heat to see the error")
    missing.wait_status("CREATE_FAILED")
    assert cause_ids(explain(missing)) == {"image_missing"}


def test_earlier_action_running(explain, tenant):
    def held(value):
        return {"held": resource("TestResource", value=value, action_wait_secs={"create": 3000})}

    stack = tenant.create(held("a"))
    began = stack.wait_event("held", "state changed")["event_time"]
    assert "earlier_action_running" not in cause_ids(explain(stack))
    eventually(lambda: time.strftime("%FT%TZ", time.gmtime(time.time() - 3)) > began, "the clock to move on")
    stack.update(held("b"))
    stack.wait_event(stack.name, "UPDATE started")
    assert the_cause(explain(stack), "earlier_action_running")["blockers"] == ["held"]


def test_server_locked(explain, lab, tenant):
    attach = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=lab.volume())
    stack = tenant.create({"server": server(), "attach": attach}).wait_status("CREATE_COMPLETE")
    server_id = stack.physical_id("server")
    lab.change("server", server_id, locked=True)
    try:
        stack.delete()
        stack.wait_event("attach", "state changed", count=3)
        assert server_id in words(the_cause(explain(stack), "server_locked"))
        lab.change("server", server_id, status="ERROR", locked=False)
        assert cause_ids(explain(stack)) == {"server_not_running"}
    finally:
        lab.change("server", server_id, status="ACTIVE", locked=False)


def test_magnum_misconfigured(explain, tenant):
    stack = tenant.magnum(kube_tag="v1.26.8-rancher1")
    stack.wait_deployment(MASTER_DEPLOYMENT)
    assert "host-docker" in words(the_cause(explain(stack), "magnum_misconfigured"))


def test_the_guests_of_several_projects_fall_silent(sim, product, watch_sim):
    def causes(stack):
        return cause_ids(product.run("explain", stack.id, "--format", "json", env=sim.env(), expect=0).json())

    for project in ("a", "b"):
        first = sim.stack(project, shapes.deployments(), project=project, age=20 * MINUTE)
    assert "no_guest_gets_through" not in causes(first)
    sim.stack("c", shapes.deployments(), project="c", age=20 * MINUTE)
    assert "no_guest_gets_through" in causes(first)
    listed = product.run("status", "--format", "json", env=sim.env(), expect=1).json()["stacks"]
    assert all("no_guest_gets_through" in cause_ids(report) for report in listed)

    daemon = watch_sim(evidence={"interval": "1s"})

    def report():
        return next((it for it in daemon.reports() if it["stack"]["id"] == first.id), {"causes": [], "blockers": []})

    eventually(lambda: "no_guest_gets_through" in cause_ids(report()), "the daemon to put them together")
    lucky = sim.stack("d", shapes.deployments(), project="d", age=2 * MINUTE)
    daemon.wait_verdict(lucky.id, "progressing")
    eventually(lambda: any(it["stack"]["id"] == lucky.id and it["blockers"][0]["server"] for it in daemon.reports()))
    lucky.signal("*")
    eventually(lambda: report()["blockers"][0]["others_answered_at"], "its answer to show")
    assert "no_guest_gets_through" not in cause_ids(report()) | causes(first)
