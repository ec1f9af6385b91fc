"""What on-call is told of each kind of incident, by three daemons, on both paths."""

import json
import re

import pytest

from harness.monitoring import ETC, PAGE, Prometheus, Site, names
from harness.product import eventually
from harness.sim import DAY, HOUR, MINUTE, project_id, shapes
from harness.sim_fixtures import QUICK, stalled_stack

pytestmark = pytest.mark.needs("monitoring")

STALLED, AT_RISK, FAILED = "HeatStackStalled warning", "HeatStackAtRisk warning", "HeatStackFailed warning"
ONE = shapes.deployments("deploy")


@pytest.fixture(scope="module")
def site(module_product, module_sim, receiver):
    module_sim.crowd(200, ONE, name="forgotten", age=90 * DAY, projects=5)
    settings = {"poll": QUICK | {"interval": "500ms"}, "stacks": {"important": {"tags": ["vip"]}}}
    return Site(module_product, receiver, [module_sim.env()] * 3, settings)


@pytest.fixture
def sim(module_sim, site):
    return module_sim


def without_times(text):
    return re.sub(r"\d+ ?(days|min|[dhms])\b( \d+ ?(min|[hms])\b)*", "TIME", text)


def wait_agreed(site, *expected, **labels):
    """Prometheus sends changed annotations only at its next resend."""

    def told(alerts):
        kept = ("summary", "blocker", "cause", "time_left", "page_url", "runbook_url")
        return sorted(
            (sorted(alert["labels"].items()), [without_times(alert["annotations"].get(name, "")) for name in kept])
            for alert in alerts
        )

    def agree():
        by_rules, direct = site.wait_active(*expected, **labels)
        assert told(by_rules) == told(direct)
        return by_rules, direct

    return eventually(agree, "both paths to agree")


def test_a_first_start_among_long_stuck_stacks_gives_one_info_alert(site):
    for daemon in site.daemons:
        eventually(lambda daemon=daemon: daemon.metric("stacks", verdict="abandoned") == 200, "200 abandoned stacks")
    about_stacks = {"region": "RegionOne"}
    site.wait_told("tickets: firing HeatStacksAbandoned", **about_stacks)
    site.settle()
    site.assert_story("tickets: firing HeatStacksAbandoned", **about_stacks)
    [alert] = site.direct.wait_active("HeatStacksAbandoned info", **about_stacks)
    assert alert["annotations"]["summary"].startswith("RegionOne: 200 stacks abandoned")


def test_forty_stuck_workers_give_one_alert_and_their_signals_resolve_it(site, sim):
    quiet = [sim.stack("young"), sim.stack("hooked", shapes.hook(), age=20 * MINUTE)]
    quiet += [sim.stack("delayed", shapes.delay(3000), age=20 * MINUTE), sim.stack("quick", ONE, age=MINUTE).fail()]
    stack = sim.stack("big", shapes.magnum(workers=40), age=2 * HOUR, timeout=600)
    with sim.world.lock:
        while len(stack.waiting()) < 40:
            stack.signal(ago=40 * MINUTE)
    by_rules, direct = wait_agreed(site, STALLED, stack_id=stack.id)
    for [alert] in (by_rules, direct):
        assert alert["labels"] == {
            "alertname": "HeatStackStalled",
            "severity": "warning",
            "region": "RegionOne",
            "project_id": project_id("demo"),
            "stack_id": stack.id,
            "stack_name": "big",
            "action": "CREATE",
        }
        said = alert["annotations"]
        assert said["blocker"] in [leaf.path for leaf in stack.waiting()]
        assert without_times(said["summary"]) == (
            f"RegionOne: big (project demo): CREATE stalled, waiting TIME for {said['blocker']}, times out in TIME"
        )
        assert said["description"].startswith("On server big-")
        assert said["description"].endswith(f"Run: heat-watchdog explain {stack.id} --os-region-name RegionOne")
        assert said["page_url"] == f"{PAGE}/stacks/{stack.id}"
    site.wait_told("tickets: firing HeatStackStalled", stack_id=stack.id)
    for daemon in site.daemons:
        daemon.wait_verdict(stack.id, "stalled")
    site.settle()
    stack.signal()
    site.wait_told("tickets: resolved HeatStackStalled", stack_id=stack.id)
    site.settle()
    site.assert_story("tickets: firing HeatStackStalled", "tickets: resolved HeatStackStalled", stack_id=stack.id)
    for other in quiet:
        site.assert_story(stack_id=other.id)


def test_getting_worse_never_reads_as_resolved(site, sim):
    stacks = [sim.stack(name, shapes.slow(), age=20 * MINUTE) for name in ("kept", "undone", "gone")]
    kept, rolled_back, deleted = stacks
    for stack in stacks:
        site.wait_told("tickets: firing HeatStackStalled", stack_id=stack.id)
    sim.advance(21 * MINUTE)
    for stack in stacks:
        site.wait_told("tickets: firing HeatStackAtRisk", stack_id=stack.id)
    with sim.world.lock:
        sim.advance(deleted.deadline - sim.now())
        kept.time_out()
        rolled_back.time_out(rollback=True)
        deleted.time_out().delete()
    for stack in stacks:
        site.wait_told("tickets: firing HeatStackFailed", stack_id=stack.id)
    rolled_back.finish()
    for daemon in site.daemons:
        daemon.wait_verdict(kept.id, "timed_out")
        daemon.wait_verdict(rolled_back.id, "timed_out")
        daemon.wait_verdict(deleted.id, "timed_out", "completed")
    site.settle()
    for stack in stacks:
        _, direct = wait_agreed(site, STALLED, AT_RISK, FAILED, stack_id=stack.id, action="CREATE")
        assert {without_times(alert["annotations"]["summary"]) for alert in direct} == {
            f"RegionOne: {stack.name} (project demo): CREATE timed out after waiting TIME for volume"
        }
        for path in site.paths:
            assert not [line for line in path.story(stack_id=stack.id) if "resolved" in line or "pager" in line]
    sim.advance(31 * MINUTE)
    for stack in stacks:
        site.wait_active(stack_id=stack.id)


def test_only_an_important_stack_wakes_anyone(site, sim):
    important = sim.stack("important", ONE, age=420 * MINUTE, timeout=600, tags=["vip"])
    ordinary = sim.stack("ordinary", ONE, age=420 * MINUTE, timeout=600)
    assumed = sim.stack("assumed", ONE, age=2 * HOUR, timeout=None, tags=["vip"])
    overdue = sim.stack("overdue", ONE, age=2 * HOUR)
    lost = sim.stack("lost", ONE, age=2 * HOUR, tags=["vip"])
    for stack, *alerts in [
        (important, STALLED, "HeatStackAtRisk critical"),
        (ordinary, STALLED, AT_RISK),
        (assumed, STALLED, AT_RISK, "HeatStackOverdue warning"),
        (overdue, STALLED, AT_RISK, "HeatStackOverdue warning"),
        (lost, STALLED, "HeatStackAtRisk critical", "HeatStackOverdue critical"),
    ]:
        wait_agreed(site, *alerts, stack_id=stack.id)
    site.wait_told("pager: firing HeatStackAtRisk", stack_id=important.id)
    site.wait_told("pager: firing HeatStackOverdue", stack_id=lost.id)
    site.wait_told("tickets: firing HeatStackAtRisk", stack_id=ordinary.id)
    site.wait_told("tickets: firing HeatStackOverdue", stack_id=overdue.id)
    for path in site.paths:
        assert not [line for line in path.story(stack_id=overdue.id) if "pager" in line]
        unmuted = [alert for alert in path.active(stack_id=lost.id) if not alert["status"]["inhibitedBy"]]
        assert names(unmuted) == ["HeatStackOverdue critical"]
        assert path.notifications(stack_id=lost.id, alertname="HeatStackOverdue")[0]["groupLabels"] == {
            "alertname": "HeatStackOverdue",
            "region": "RegionOne",
        }


def test_stalls_in_three_projects_page_once_and_name_what_they_share(site, sim):
    shape = shapes.magnum(parameters=shapes.SILENT_HANG)
    widely = {"alertname": "HeatStacksStalledWidely"}
    site.assert_story(**widely)
    stacks = [stalled_stack(sim, f"wide-{n}", shape, project=f"wide-{n}") for n in range(3)]

    def name_the_cause():
        found = site.wait_active("HeatStacksStalledWidely critical", **widely)
        for [alert] in found:
            cause = alert["annotations"].get("cause")
            assert alert["annotations"]["summary"].endswith(f"together, most with {cause}, most on compute-0")
            for stack in stacks:
                assert cause in [each["id"] for each in site.daemons[0].wait_verdict(stack.id, "stalled")["causes"]]
        return True

    eventually(name_the_cause)
    site.wait_told("pager: firing HeatStacksStalledWidely", **widely)
    for stack in stacks:
        stack.finish()
    site.wait_told("pager: resolved HeatStacksStalledWidely", **widely)


def test_quick_failures_are_told_if_the_stack_is_important_or_several_projects_share_the_cause(site, sim):
    widely = {"alertname": "HeatStacksFailingWidely"}
    for daemon in site.daemons:
        eventually(lambda daemon=daemon: daemon.health()["has_caught_up"])
    with sim.world.lock:
        tags = {"vip-0": ["vip"], "plain-1": [], "plain-2": []}
        stacks = [sim.stack(name, ONE, project=name, tags=given) for name, given in tags.items()]
        important, *others = [stack.fail(reason="No valid host was found.").delete() for stack in stacks]
    for [alert] in wait_agreed(site, FAILED, stack_id=important.id, action="CREATE"):
        assert alert["annotations"]["cause"] == "no_valid_host"
    for [alert] in wait_agreed(site, "HeatStacksFailingWidely warning", **widely):
        assert alert["annotations"]["summary"] == "RegionOne: stacks of 3 projects have failed with no_valid_host"
    site.wait_told("tickets: firing HeatStacksFailingWidely", **widely)
    for stack in others:
        site.wait_active(stack_id=stack.id)
    sim.advance(61 * MINUTE)
    site.wait_told("tickets: resolved HeatStacksFailingWidely", **widely)


def test_a_tenants_text_cannot_add_markup_or_mentions(site, sim):
    name = '<!channel> @here `x` *b* _i_ ~s~ [a](http://example.com) &amp; {{ 1 }} \\"\n# www.example.com'
    stack = stalled_stack(sim, "marked-up", shapes.deployments(name))
    wait_agreed(site, STALLED, stack_id=stack.id)
    for path in site.paths:
        [message] = eventually(lambda path=path: path.chat("marked-up"), "the chat message")
        assert "?channel? ?here ?x? ?b? ?i? ?s? ?a?(http:?example.com)" in message["title"]
        assert not re.search(r"[<>@`*~\[\]&#\\\n]|://|www\.", message["title"])
        assert message["text"].count("`") == 2
        assert f"Details: {PAGE}/stacks/{stack.id}\nRunbook: file:///" in message["text"]


def test_each_query_of_the_dashboard_finds_something(site, sim, module_product):
    stalled_stack(sim, "shown", shapes.magnum(parameters=shapes.SILENT_HANG))
    finishing = sim.stack("finishing", ONE, age=MINUTE)
    site.daemons[0].wait_verdict(finishing.id, "progressing")
    finishing.finish()
    # The demo has load-balancer findings.
    demo = module_product.daemon(command=("demo", "--serve"))
    prometheus = Prometheus(module_product, [site.daemons[0], demo], site.rules)
    dashboard = json.loads((ETC / "grafana/heat-watchdog.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    # test_alerts_posting.py runs those on clusters and templates.
    queries = [query for query in queries if not re.search("heat_watchdog_(cluster|magnum|template)", query)]
    assert len(queries) > 15
    for query in queries:
        query = query.replace("$region", ".*").replace("$__rate_interval", "5m").replace("$__range", "1h")
        eventually(lambda query=query: prometheus.query(query), query)
