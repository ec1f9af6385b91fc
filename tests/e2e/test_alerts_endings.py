"""What on-call and the history are told when an action ends, whether or not a daemon saw it run."""

import re
from datetime import UTC, datetime
from signal import SIGKILL

import pytest

from harness.monitoring import Site
from harness.product import eventually
from harness.sim import HOUR, MINUTE, faults, shapes
from harness.sim_fixtures import QUICK, stalled_stack

SETTINGS = {"poll": QUICK | {"interval": "300ms"}, "stacks": {"important": {"tags": ["vip"]}}}
STALLED, URGENT, FAILED = "HeatStackStalled warning", "HeatStackAtRisk critical", "HeatStackFailed warning"
ONE = shapes.deployments("deploy")


@pytest.mark.needs("monitoring")
def test_a_new_daemon_begins_no_page_for_a_failure_and_resolves_none(product, sim, receiver):
    def important(name, age):
        return sim.stack(name, ONE, project=name, age=age * MINUTE, tags=["vip"])

    old = [important(f"old-{n}", 77).time_out(ago=17 * MINUTE) for n in range(3)]
    site = Site(product, receiver, [sim.env()], SETTINGS)
    [daemon] = site.daemons
    for stack in old:
        site.wait_told("tickets: firing HeatStackFailed", stack_id=stack.id)
    site.settle()
    site.assert_story(severity="critical")

    doomed = important("doomed", 55)
    site.wait_told("pager: firing HeatStackAtRisk", stack_id=doomed.id)
    daemon.stop(SIGKILL)
    sim.advance(doomed.deadline - sim.now())
    doomed.time_out()
    daemon.start()
    site.wait_active(STALLED, URGENT, FAILED, stack_id=doomed.id)
    site.settle()
    for path in site.paths:
        assert not [line for line in path.story(stack_id=doomed.id) if "resolved" in line]
    sim.advance(31 * MINUTE)
    site.wait_told("pager: resolved HeatStackAtRisk", stack_id=doomed.id)


def test_the_history_and_the_counter_follow_each_action_to_its_end(sim, watch_sim, product, tmp_path):
    def history(*args):
        return product.run("history", "--state-dir", tmp_path, *args, expect=0)

    def outcomes():
        incidents = history("--format", "json").json()["incidents"]
        return {"{name} {action}".format(**it["report"]["stack"]): it["outcome"] for it in incidents}

    finished, deleted, _ = (stalled_stack(sim, name, ONE) for name in ("finished", "deleted", "waiting"))
    undone = sim.stack("undone", shapes.slow(), age=21 * MINUTE).fail(ago=20 * MINUTE, rollback=True)
    daemon = watch_sim("--state-dir", tmp_path)
    eventually(lambda: sorted(outcomes().values()) == ["failed", *["open"] * 4], "five incidents")
    deleted.delete()
    undone.finish()
    finished.finish()
    ends = {"finished CREATE": "completed", "deleted CREATE": "superseded", "waiting CREATE": "open"}
    ends |= {"undone CREATE": "failed", "undone ROLLBACK": "completed"}
    eventually(lambda: outcomes() == ends, "each ending")
    assert daemon.metric("outcomes_total", outcome="completed") == 1

    sim.advance(10 * MINUTE)
    eventually(lambda: "no signal for 5" in history("--stack", "waiting").stdout, "the wait to pass 50 min")
    assert "no signal for 5" in daemon.get("/incidents").text


def test_the_record_of_sixty_stuck_workers_says_sixty_though_they_clear_by_turns(sim, watch_sim, product, tmp_path):
    stack = sim.stack("big", shapes.magnum(workers=60), age=2 * HOUR, timeout=600)
    with sim.world.lock:
        while len(stack.waiting()) < 60:
            stack.signal(ago=40 * MINUTE)
    daemon = watch_sim("--state-dir", tmp_path)
    history = ("history", "--state-dir", tmp_path)
    others = f"(and {len(stack.waiting()) - 1} more)"
    eventually(lambda: others in " ".join(product.run(*history).stdout.split()), "the record")
    stack.signal("kube_minions/1?/*")
    eventually(lambda: "50 of 60" in daemon.get(f"/stacks/{stack.id}").text, "ten workers to have answered")
    stack.finish()
    [ended] = eventually(
        lambda: product.run(*history, "--outcome", "completed", "--format", "json").json()["incidents"]
    )
    noticed = int(datetime.fromisoformat(ended["noticed_at"]).timestamp())
    record = daemon.get(f"/stacks/{stack.id}?noticed={noticed}").text
    assert "From the record" in record
    assert re.findall(r"\d+ of 60", record) == ["60 of 60"]
    assert "heat_lost_work" not in [cause["id"] for cause in ended["report"]["causes"]]


@pytest.mark.needs("monitoring")
def test_an_engine_that_loses_stacks_of_several_projects_pages_once(product, sim, receiver):
    def restarted(body):
        for row in body["services"]:
            row["created_at"] = datetime.fromtimestamp(restart, UTC).strftime("%Y-%m-%dT%H:%M:%S.000000")

    stacks = [sim.stack(f"lost-{n}", ONE, project=f"lost-{n}", age=10 * MINUTE) for n in range(3)]
    restart = sim.now() - 5 * MINUTE
    with sim.heat.fault(faults.rewrite(restarted), calls="services"):
        site = Site(product, receiver, [sim.env()] * 2, SETTINGS)
        for stack in stacks:
            site.wait_told("tickets: firing HeatStackStalled", stack_id=stack.id)
        site.settle()
        site.assert_story("pager: firing HeatEngineLostStacks", severity="critical")
        [alert] = site.direct.active(severity="critical")
        assert alert["annotations"]["summary"] == "RegionOne: a heat-engine died and left 3 stacks in progress"
        for stack in stacks:
            stack.delete()
        site.wait_told("pager: resolved HeatEngineLostStacks", severity="critical")
