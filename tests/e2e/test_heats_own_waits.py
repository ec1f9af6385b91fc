"""What Heat itself does to a wait: it retries, pauses between batches, rolls back, and loses engines."""

import subprocess

import pytest

from harness.lab import only, private_lab
from harness.product import eventually
from harness.real_cloud import documented_credential
from harness.reports import IMPATIENT, cause_ids, seconds, the_blocker, the_cause
from resources import one_deployment, resource, server
from stack import template

pytestmark = pytest.mark.needs("lab")


def first_event(stack, name):
    return next(seconds(event["event_time"]) for event in stack.events() if event["resource_name"] == name)


def test_a_rollback_that_stalls_and_fails_is_the_incident(explain, tenant):
    resources = one_deployment(actions=["DELETE"]) | {"bad": resource("TestResource", "deploy", fail=True)}
    stack = tenant.create(resources, rollback=True)
    stack.wait_resource("deploy", "DELETE_IN_PROGRESS")
    impatient = {"allowance": [{"path": "deploy", "wait": "1s"}]}
    stalled = eventually(lambda: (found := explain(stack, **impatient))["verdict"] == "stalled" and found, "a stall")
    stack.signal("deploy", exit_status=1)
    stack.wait_event(stack.name, "non-zero status code")

    report = explain(stack, **impatient)
    setback = report["setback"]
    assert (report["verdict"], setback["action"], setback["blocker"]["path"]) == ("failed", "ROLLBACK", "deploy")
    assert setback["reached"]["stalled_at"] == stalled["outlook"]["stalled_at"]
    assert report["earlier_setback"]["action"] == "CREATE"


def test_retries_are_one_wait_to_a_daemon_and_to_a_fresh_look(product, lab, tenant, explain):
    daemon = product.daemon("--poll-interval", "1s", env=lab.env, settings=only(tenant))
    stack = tenant.create({"vm": server(status="ERROR")})

    def retried(report):
        return next((each for each in report["blockers"] if (each["attempts"] or 0) >= 3), None) if report else None

    for look in (lambda: daemon.report(stack.id), lambda: explain(stack)):
        blocker = eventually(lambda look=look: retried(look()), "a third attempt", timeout=600)
        assert seconds(blocker["since"]) == first_event(stack, "vm")
        assert "Went to status ERROR" in blocker["last_error"]
    for text in (product.run("explain", stack.id, env=lab.env).stdout, daemon.get(f"/stacks/{stack.id}").text):
        assert " attempts" in text and "ResourceInError" in text


@pytest.mark.full
def test_a_server_that_fails_every_try_is_reported_with_them_all(product, lab, explain, tenant):
    stack = tenant.create({"node": resource("node.yaml")}, files={"node.yaml": {"vm": server(status="ERROR")}})
    blocker = the_blocker(explain(stack.wait_status("CREATE_FAILED")), "node/vm", "server")
    # Heat waits 2, 4, 8, 16 and 32 s between them.
    assert blocker["attempts"] == 6 and seconds(blocker["failed_at"]) - seconds(blocker["since"]) >= 62
    assert "Server, failed after" in product.run("explain", stack.id, env=lab.env).stdout


def pausing(explain, stack, path="group"):
    def look():
        report = explain(stack, verdict=IMPATIENT)
        return [each["kind"] for each in report["blockers"]] == ["delay"] and report

    report = eventually(look, "the pause", timeout=300)
    assert (report["verdict"], report["causes"], report["unchecked"]) == ("progressing", [], [])
    return the_blocker(report, path, "delay")


def batches(pause_time):
    group = resource("ResourceGroup", count=2, resource_def={"type": "OS::Heat::RandomString"})
    return {"group": group | {"update_policy": {"batch_create": {"max_batch_size": 1, "pause_time": pause_time}}}}


def test_a_pause_in_a_nested_template_is_read_from_its_parameter(product, lab, explain, tenant):
    inner = template(batches({"get_param": "pause"}), parameters={"pause": {"type": "number"}})
    stack = tenant.create({"tier": resource("tier.yaml", pause=1800)}, files={"tier.yaml": inner})
    blocker = pausing(explain, stack, "tier/group")
    assert blocker["pause_seconds"] == 1800
    assert seconds(blocker["stalls_at"]) == seconds(blocker["since"]) + 1860
    restricted = product.run("explain", stack.id, "--format", "json", env=documented_credential(lab), expect=0)
    assert restricted.json()["blockers"][0]["pause_seconds"] == 1800
    # The group's own stack rests during the pause, so it is never an operation of its own then.
    [row] = tenant.heat(
        "GET", f"/stacks?show_nested=true&id={stack.resources()['tier/group']['physical_resource_id']}"
    )["stacks"]
    assert row["stack_status"].endswith("COMPLETE")


@pytest.mark.full
@pytest.mark.parametrize("kind", ["ResourceGroup", "AutoScalingGroup"])
def test_a_rolling_update_is_meant_to_pause(explain, tenant, kind):
    def group(length):
        member = {"type": "OS::Heat::RandomString", "properties": {"length": length}}
        policy = {"max_batch_size": 1, "pause_time": 900}
        if kind == "ResourceGroup":
            return resource(kind, count=2, resource_def=member) | {"update_policy": {"rolling_update": policy}}
        return resource(kind, min_size=2, max_size=2, resource=member, rolling_updates=policy)

    stack = tenant.create({"group": group(8)}).wait_status("CREATE_COMPLETE")
    stack.update({"group": group(9)})
    assert pausing(explain, stack)["pause_seconds"] == 900


def test_a_hidden_pause_is_not_blamed_on_heat(explain, tenant):
    hidden = {"pause": {"type": "number", "hidden": True, "default": 1800}}
    stack = tenant.create(template(batches({"get_param": "pause"}), parameters=hidden))
    stack.wait_resource("group/0", "CREATE_COMPLETE")
    report = eventually(
        lambda: (found := explain(stack, verdict=IMPATIENT))["verdict"] == "stalled" and found, "a stall"
    )
    assert report["idle_since"] and (report["blockers"], report["causes"]) == ([], [])
    assert any("pause_time could not be read" in gap for gap in report["unchecked"])


@pytest.mark.full
def test_a_dead_engine_stalls_its_stacks_long_before_their_deadline(product, explain):
    with private_lab(heat_conf="periodic_interval = 10") as lab:

        def sql(statement):
            client = ["mariadb", "--no-defaults", "-S", lab.folder / "db.sock", "-u", "root", "heat", "-e"]
            subprocess.run([*client, statement], check=True)

        def said(stack):
            report = explain(stack)
            return report["verdict"], report["engine_lost"], "heat_lost_work" in cause_ids(report)

        user = lab.user()
        silent, signalled = user.create(one_deployment()), user.create(one_deployment())
        for stack in (silent, signalled):
            stack.wait_deployment("deploy")
        daemon = product.daemon("--poll-interval", "1s", env=lab.env)
        daemon.wait_verdict(silent.id, "progressing")
        daemon.wait_polls(6)
        # The lab has one engine. This row stands for another controller's, which lives on.
        sql(
            "insert into service (id, engine_id, host, hostname, `binary`, topic, report_interval, created_at)"
            " values ('other', 'other', 'other', 'other', 'heat-engine', 'engine', 86400,"
            " utc_timestamp() - interval 1 hour)"
        )
        lab.control("kill-heat")
        lab.control("start-heat")
        assert said(silent) == said(signalled) == ("progressing", False, False)
        # A start wipes the row of an engine that has been dead for three intervals, as it is on a busy machine.
        sql("update service set deleted_at = null")

        signalled.signal("deploy")
        eventually(lambda: said(signalled) == ("stalled", True, True), "the unnoticed signal", timeout=300)
        assert said(silent) == ("progressing", False, False)

        sql("delete from service where id = 'other'")
        later = user.create(one_deployment())
        later.wait_deployment("deploy")
        assert (said(silent), said(later)) == (("stalled", True, True), ("progressing", False, False))
        report = daemon.wait_verdict(silent.id, "stalled", timeout=300)
        assert report["engine_lost"] and "neither finish nor time out" in the_cause(report, "heat_lost_work")["summary"]
