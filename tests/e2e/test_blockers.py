"""Each kind of blocker, on both releases of Heat. The stacks are begun together, and no test changes another's."""

import json

import pytest

from harness.product import eventually
from harness.reports import IMPATIENT, paths, seconds, the_blocker
from resources import config, delay, deployment, one_deployment, one_wait_condition, ref, resource, server
from stack import template

ODD_NAMES = ["two words", 'a "quoted" it\'s', "100%25 sure?", "naïve 服务器"]
HOOKED = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
ALIASES = {
    "resource_registry": {
        "Site::Step": "Site::Middle",
        "Site::Middle": "OS::Heat::SoftwareDeployment",
        "Vendor::*": "OS::Heat::*",
        "resources": {"nap": {"OS::Heat::None": "OS::Heat::Delay"}},
    }
}


def begin_stacks(owner):
    subnet = owner.cloud.network()["subnet"]
    elsewhere = resource("DeployedServer", name="bare-metal-7")
    group = resource("SoftwareDeploymentGroup", config=ref("config"), servers={"a": ref("a"), "b": ref("b")})
    aws = resource("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout="1200", Count="2")
    late = {"first": delay(4), "second": delay(after="first"), "third": resource("None", after="second")}
    aliased = one_deployment(kind="Site::Step") | {
        "handle": resource("Vendor::WaitConditionHandle"),
        "gate": resource("Vendor::WaitCondition", handle=ref("handle"), timeout=1800),
        "nap": resource("None", min_wait=3000),
    }
    deep = {"a.yaml": {"middle": resource("b.yaml")}, "b.yaml": {"inner": resource("c.yaml")}}
    return {
        "group": owner.create({"a": server(name="node-a"), "b": elsewhere, "config": config(), "step": group}),
        "native": owner.create(one_wait_condition(count=3, timeout=900)),
        "aws": owner.create({"handle": resource("AWS::CloudFormation::WaitConditionHandle"), "ready": aws}),
        "hook": owner.create({"held": resource("RandomString"), "next": resource("None", "held")}, environment=HOOKED),
        "late": owner.create(late, timeout=None, tags=["hidden"]),
        "slow": owner.create(
            {
                "guest": server(status="BUILD"),
                "disk": resource("OS::Cinder::Volume", size=1),
                "front": resource("OS::Octavia::LoadBalancer", vip_subnet=subnet),
                "else": resource("TestResource", action_wait_secs={"create": 3000}),
            }
        ),
        "remote": owner.create({"far": resource("Stack", template=json.dumps(template({"pause": delay()})))}),
        "aliased": owner.create(aliased, environment=ALIASES),
        "deep": owner.create({"outer": resource("a.yaml")}, files=deep | {"c.yaml": {"pause": delay()}}),
        "odd": owner.create({"server": server(), "config": config()} | {name: deployment() for name in ODD_NAMES}),
    }


@pytest.fixture(scope="module")
def stacks(each_lab):
    with each_lab.user() as owner:
        yield begin_stacks(owner)


def kinds(report):
    return {blocker["path"]: blocker["kind"] for blocker in report["blockers"]}


def test_a_group_names_each_deployment_and_its_server(explain, stacks):
    stack = stacks["group"]
    stack.wait_deployment("step/a")
    stack.wait_deployment("step/b")
    report = explain(stack)
    assert kinds(report) == {"step/a": "software_deployment", "step/b": "software_deployment"}
    servers = {blocker["path"]: blocker["server"] for blocker in report["blockers"]}
    assert servers["step/a"].items() >= {"id": stack.physical_id("a"), "name": "node-a"}.items()
    # Not one of Nova's.
    assert servers["step/b"]["id"] == stack.physical_id("b")
    stack.signal("step/a")
    stack.wait_resource("step/a", "COMPLETE")
    assert paths(explain(stack)) == ["step/b"]


def test_a_wait_condition_counts_its_signals_and_has_its_own_deadline(explain, stacks):
    stack = stacks["native"]
    stack.wait_event("ready", "state changed")
    blocker = the_blocker(explain(stack), "ready", "wait_condition")
    assert blocker["signals"] == {"received": 0, "expected": 3}
    assert seconds(blocker["deadline"]) == seconds(blocker["since"]) + 900
    # A signal that repeats an id replaces the earlier one.
    for count in (1, 2):
        stack.notify("handle", status="SUCCESS", id="node-1")
        stack.wait_event("handle", "Signal", count)
    assert the_blocker(explain(stack), "ready", "wait_condition")["signals"] == {"received": 1, "expected": 3}


def test_an_aws_wait_condition(explain, stacks):
    stack = stacks["aws"]
    stack.wait_event("ready", "state changed")
    stack.notify("handle", Status="SUCCESS", Reason="up", UniqueId="1", Data="")
    stack.wait_event("handle", "Signal")
    blocker = the_blocker(explain(stack), "ready", "wait_condition")
    assert blocker["signals"] == {"received": 1, "expected": 2}
    assert seconds(blocker["deadline"]) == seconds(blocker["since"]) + 1200


def test_a_hook_blocks_though_nothing_is_in_progress_and_never_stalls(explain, stacks):
    stack = stacks["hook"]
    paused = stack.wait_event("held", "paused until Hook")
    report = eventually(
        lambda: (
            seconds((report := explain(stack, verdict=IMPATIENT))["observed_at"]) > seconds(paused["event_time"]) + 2
            and report
        )
    )
    blocker = the_blocker(report, "held", "hook")
    assert (report["verdict"], blocker["holds_up"]) == ("progressing", ["next"])
    assert seconds(blocker["since"]) == seconds(paused["event_time"])


def test_a_wait_begins_with_its_event_and_not_with_its_row(explain, stacks):
    stack = stacks["late"]
    began = stack.wait_event("second", "state changed")["event_time"]
    blocker = the_blocker(explain(stack), "second", "delay")
    assert seconds(blocker["since"]) == seconds(began) >= seconds(stack.resources()["second"]["updated_time"]) + 3
    assert blocker["holds_up"] == ["third"]


def test_a_stack_with_no_timeout_gets_an_assumed_one(product, explain, stacks):
    stack = stacks["late"]
    for settings, expected in [({}, 3600), ({"default_timeout": "2h"}, 7200)]:
        times = explain(stack, stacks=settings)["stack"]
        assert seconds(times["deadline"]) - seconds(times["started_at"]) == expected
    assert "assumed" in product.run("explain", stack.id, env=stack.owner.cloud.env, expect=0).stdout


def test_a_hidden_stack_is_listed(product, stacks):
    stack = stacks["late"]
    assert stack.owner.heat("GET", f"/stacks?id={stack.id}")["stacks"] == []
    settings = {"stacks": {"include": {"names": [stack.name]}}}
    result = product.run("status", "--format", "json", env=stack.owner.cloud.env, settings=settings, expect=0)
    assert [report["stack"]["id"] for report in result.json()["stacks"]] == [stack.id]


def test_resources_that_are_simply_slow(explain, stacks):
    expected = {"guest": "server", "disk": "volume", "front": "load_balancer", "else": "other"}
    for path in expected:
        stacks["slow"].wait_event(path, "state changed")
    assert kinds(explain(stacks["slow"])) == expected


def test_a_remote_stack(explain, stacks):
    stacks["remote"].wait_resource("far", with_id=True)
    the_blocker(explain(stacks["remote"]), "far", "remote_stack")


def test_aliases_are_classified_by_what_they_are_and_shown_as_written(explain, stacks):
    stack = stacks["aliased"]
    stack.wait_deployment("deploy")
    stack.wait_event("gate", "state changed")
    stack.wait_event("nap", "state changed")
    assert {(b["path"], b["kind"], b["type"]) for b in explain(stack)["blockers"]} == {
        ("deploy", "software_deployment", "Site::Step"),
        ("gate", "wait_condition", "Vendor::WaitCondition"),
        ("nap", "delay", "OS::Heat::None"),
    }


def test_only_the_deepest_resource_is_a_blocker(explain, stacks):
    stacks["deep"].wait_resource("outer/middle/inner/pause")
    the_blocker(explain(stacks["deep"]), "outer/middle/inner/pause", "delay")


def test_names_are_whatever_the_tenant_typed(explain, stacks):
    stack = stacks["odd"]
    for name in ODD_NAMES:
        stack.wait_deployment(name)
    report = explain(stack)
    assert kinds(report) == dict.fromkeys(ODD_NAMES, "software_deployment")
    assert {blocker["server"]["id"] for blocker in report["blockers"]} == {stack.physical_id("server")}
