"""The daemon on the real Heat: its routes, its metrics, its log and its end."""

import signal
import subprocess

import pytest

from harness.lab import only
from harness.monitoring import TOOLS
from harness.product import eventually
from harness.reports import IMPATIENT, seconds, the_blocker
from resources import delay, one_deployment, one_wait_condition


@pytest.fixture(scope="module")
def stack(module_tenant):
    stack = module_tenant.create(one_deployment())
    stack.wait_deployment("deploy")
    return stack


@pytest.fixture(scope="module")
def daemon(module_product, lab, stack):
    daemon = module_product.daemon(env=lab.env, settings=only(stack.owner, verdict=IMPATIENT))
    daemon.wait_verdict(stack.id, "stalled")
    return daemon


def test_it_needs_no_settings_file(product, lab, stack):
    daemon = product.daemon("--poll-interval", "5s", env=lab.env)
    the_blocker(daemon.wait_verdict(stack.id, "progressing"), "deploy", "software_deployment")


def test_the_routes(daemon, explain, stack):
    eventually(lambda: daemon.get("/-/ready").status == 200, "readiness")
    assert daemon.get("/-/healthy").status == 200
    eventually(lambda: daemon.health().items() >= {"schema": 1, "ready": True, "blind": None}.items(), "health")
    assert daemon.get("/api/v1/stacks").json()["schema"] == 1
    assert [report["stack"]["id"] for report in daemon.reports()] == [stack.id]
    assert daemon.report(stack.id)["blockers"][0]["since"] == explain(stack)["blockers"][0]["since"]
    assert daemon.get("/api/v1/stacks/no-such-stack").status == 404
    assert daemon.get("/api/v1/stacks", method="POST").status == 405


def test_the_stacks_series(daemon, stack):
    report = daemon.report(stack.id)
    labels = {
        "region": "RegionOne",
        "project_id": stack.owner.project_id,
        "stack_id": stack.id,
        "stack_name": stack.name,
        "action": "CREATE",
    }
    blocker = labels | {"path": "deploy", "kind": "software_deployment"}
    for name, expected in {
        "stack_verdict": (labels | {"verdict": "stalled"}, 1),
        "stack_deadline_timestamp_seconds": (labels, seconds(report["stack"]["deadline"])),
        "blocker_since_timestamp_seconds": (blocker, seconds(report["blockers"][0]["since"])),
    }.items():
        eventually(lambda name=name, expected=expected: expected in daemon.series(name), name)
    eventually(lambda: daemon.metric("stack_cause", cause="callback_loopback", stack_id=stack.id) == 1, "the cause")
    eventually(lambda: daemon.metric("all_projects_visible") == 1, "all projects")
    eventually(lambda: (daemon.metric("engines_up") or 0) >= 1, "an engine")
    started = seconds(report["stack"]["started_at"])
    eventually(lambda: (daemon.metric("last_poll_success_timestamp_seconds") or 0) >= started, "a good poll")


@pytest.mark.needs("monitoring")
def test_promtool_accepts_the_scrape(daemon):
    scrape = daemon.get("/metrics").text
    assert "heat_watchdog_stack_verdict{" in scrape
    checked = subprocess.run([TOOLS / "promtool", "check", "metrics"], input=scrape, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_request_never_calls_the_cloud(product, lab, stack):
    operator = lab.user(role="admin")

    def calls():
        return sum(operator.project_id in request["target"] for request in lab.requests())

    daemon = product.daemon("--poll-interval", "1h", env=operator.env, settings=only(stack.owner))
    eventually(lambda: daemon.metric("polls_total", result="ok") and daemon.report(stack.id), "the first poll")
    before, rounds = calls(), 30
    paths = ["/metrics", "/-/ready", "/api/v1/stacks", f"/api/v1/stacks/{stack.id}", "/api/v1/stacks/other", "/"]
    for path in paths * rounds:
        daemon.get(path)
    # The first poll may still have a few calls to make; a route that called would add one in every round.
    assert 0 < before <= calls() < before + rounds


def test_one_log_line_for_each_change_and_none_while_nothing_changes(product, lab, tenant):
    stack = tenant.create(one_wait_condition(count=1) | {"afterwards": delay(after="ready")})
    stack.wait_event("ready", "state changed")
    daemon = product.daemon(env=lab.env, settings=only(tenant, verdict=IMPATIENT))

    def lines(*texts):
        return [line for line in daemon.log.splitlines() if all(text in line for text in (stack.name, *texts))]

    eventually(lambda: lines("stalled", "ready"), "the line for the stall")
    daemon.wait_polls(5)
    assert len(lines("stalled")) == 1
    stack.notify("handle")
    eventually(lambda: lines("progressing", "afterwards"), "the line for the new blocker")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_and_a_restart_changes_nothing(product, lab, stack, number):
    daemon = product.daemon(env=lab.env, settings=only(stack.owner, verdict=IMPATIENT))
    before = daemon.wait_verdict(stack.id, "stalled")
    assert daemon.stop(number) == 0
    after = daemon.start().wait_verdict(stack.id, "stalled")
    assert (after["stack"], after["blockers"][0]["since"]) == (before["stack"], before["blockers"][0]["since"])


def test_a_port_in_use_is_named(product, lab, daemon):
    address = f"127.0.0.1:{daemon.port}"
    assert address in product.run("run", "--listen", address, env=lab.env, expect=1).stderr


def test_the_demo_serves_the_same_routes(product):
    daemon = product.daemon(command=("demo", "--serve"))
    eventually(lambda: "stalled" in [report["verdict"] for report in daemon.reports()], "the demo's stack")
    eventually(lambda: daemon.metric("stack_cause", cause="callback_unresolvable"), "the demo's cause")
    assert daemon.stop() == 0
