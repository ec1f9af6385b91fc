"""Past incidents and usual times: on the real Heat, and at other speeds on the simulated one."""

import time
import tomllib

from harness.lab import only
from harness.product import eventually
from harness.sim import MINUTE, shapes
from harness.sim_fixtures import LEAF
from resources import one_deployment, one_wait_condition


def incidents(product, state, *filters):
    return product.run("history", "--state-dir", state, "--format", "json", *filters, expect=0).json()["incidents"]


def suggested(product, state):
    return tomllib.loads(product.run("allowances", "--state-dir", state, expect=0).stdout).get("allowance", [])


def test_completed_stacks_teach_the_usual_time(lab, tenant, product, tmp_path):
    settings = only(tenant, poll={"interval": "500ms"}, state={"dir": str(tmp_path)})
    daemon = product.daemon(env=lab.env, settings=settings)
    *teachers, pupil = [tenant.create(one_deployment()) for _ in range(4)]
    for stack in [*teachers, pupil]:
        stack.wait_deployment("deploy")
        daemon.wait_verdict(stack.id, "progressing")
    time.sleep(2)

    def usual():
        return [blocker["usual_seconds"] for blocker in daemon.report(pupil.id)["blockers"]]

    def samples():
        flags = ("--state-dir", tmp_path, "--format", "json")
        learned = product.run("allowances", *flags, settings={"history": {"min_samples": 1}}, expect=0).json()
        return sum(step["samples"] for step in learned["allowances"] if step["path"] == "deploy")

    def observed_at():
        return daemon.report(pupil.id)["observed_at"]

    for count, stack in enumerate(teachers, 1):
        stack.signal("deploy")
        eventually(lambda count=count: samples() == count, f"{count} samples to be stored")
        if count < 3:
            # The report must have been made since the sample was learned. The first new one may be older than that.
            for _ in range(2):
                before = observed_at()
                eventually(lambda before=before: observed_at() > before, "a new report")
            assert usual() == [None]
    waits = []
    for stack in teachers:
        times = [e["event_time"] for e in stack.events() if e["resource_name"] == "deploy"]
        began, ended = (time.mktime(time.strptime(times[n], "%Y-%m-%dT%H:%M:%SZ")) for n in (0, -1))
        waits.append(ended - began)
    eventually(lambda: usual() == [sorted(waits)[1]], "the median of Heat's own times")
    eventually(lambda: [rule["path"] for rule in suggested(product, tmp_path)] == ["deploy"], "a suggestion")
    assert "(usually " in product.run("explain", pupil.name, env=lab.env, settings=settings, expect=0).stdout


def test_a_deleted_stack_is_still_explained_after_a_restart(lab, tenant, product, tmp_path):
    settings = only(tenant, poll={"interval": "500ms"}, state={"dir": str(tmp_path)})
    daemon = product.daemon(env=lab.env, settings=settings)
    daemon.wait_polls(1, result="ok")
    stack = tenant.create(one_wait_condition(timeout=20))
    stack.wait_status("CREATE_FAILED")
    daemon.wait_verdict(stack.id, "timed_out")
    eventually(lambda: incidents(product, tmp_path, "--outcome", "timed_out"), "the incident to be saved")
    stack.delete()
    eventually(lambda: not tenant.heat("GET", "/stacks")["stacks"], "the stack to be gone")
    daemon.restart()
    daemon.wait_polls(2, result="ok")

    for given in (stack.name, stack.id):
        result = product.run("explain", given, "--format", "json", env=lab.env, settings=settings, expect=0)
        assert (result.json()["verdict"], result.json()["blockers"][0]["path"]) == ("timed_out", "ready")
        assert "gone from Heat" in result.stderr
    daemon.stop()
    assert [incident["report"]["stack"]["id"] for incident in incidents(product, tmp_path)] == [stack.id]


def test_history_tells_each_ending_and_filters(sim, watch_sim, product, tmp_path):
    doomed = sim.stack("prod-doomed", shapes.magnum(parameters=shapes.SILENT_HANG), age=20 * MINUTE, project="acme")
    saved, stuck = (sim.stack(name, age=20 * MINUTE) for name in ("prod-saved", "test-stuck"))
    sim.stack("healthy", shapes.hook(), timeout=600)
    watch_sim("--state-dir", tmp_path)
    eventually(lambda: len(incidents(product, tmp_path)) == 3, "three incidents")
    saved.finish()
    # The history skips snapshots while it rests, and after the jump no snapshot holds the completed stack.
    eventually(lambda: incidents(product, tmp_path, "--outcome", "completed"), "the completion")
    sim.advance(40 * MINUTE)
    doomed.time_out(rollback=True).finish()
    eventually(lambda: incidents(product, tmp_path, "--outcome", "timed_out"), "the timeout")

    def names(*filters):
        return sorted(incident["report"]["stack"]["name"] for incident in incidents(product, tmp_path, *filters))

    assert names("--stack", "prod-*") == [doomed.name, saved.name]
    assert names("--project", "acme") == names("--cause", "callback_unresolvable") == [doomed.name]
    assert (names("--outcome", "completed"), names("--outcome", "open")) == ([saved.name], [stuck.name])
    assert len(names("--limit", "1")) == 1
    [incident] = incidents(product, tmp_path, "--stack", doomed.id)
    assert incident["warning_seconds"] >= 39 * MINUTE
    text = product.run("history", "--state-dir", tmp_path, "--stack", doomed.id, expect=0).stdout
    assert "CREATE timed out, after 4" in text and LEAF in text


def test_one_cluster_teaches_the_next_and_the_suggestion_loads(sim, watch_sim, product, tmp_path):
    teachers = [sim.stack(f"old-{n}", shapes.magnum(workers=n), age=4 * MINUTE) for n in (1, 2, 5)]
    daemon = watch_sim("--state-dir", tmp_path)
    for stack in teachers:
        daemon.wait_verdict(stack.id, "progressing")
        stack.finish()
    eventually(lambda: suggested(product, tmp_path), "suggestions")
    hurried = sim.stack("new", shapes.magnum(workers=3), timeout=3, age=5)
    eventually(lambda: "timeout_too_short" in str(daemon.report(hurried.id)), "the warning")

    drop_in = tmp_path / "learned.toml"
    drop_in.write_text(product.run("allowances", "--state-dir", tmp_path, expect=0).stdout)
    waiting = sim.stack("long", timeout=600, age=25 * MINUTE)
    explain = ("explain", waiting.id, "--format", "json", "--state-dir", tmp_path)
    assert product.run(*explain, env=sim.env(), expect=0).json()["verdict"] == "progressing"
    assert product.run(*explain, "--config", drop_in, env=sim.env(), expect=0).json()["verdict"] == "stalled"


def test_history_refuses_what_it_cannot_read(product, tmp_path):
    assert "--state-dir" in product.run("history", "--state-dir", tmp_path / "absent", expect=3).stderr
    assert product.run("history", "--state-dir", tmp_path, expect=0).stdout == "No incidents.\n"
    (tmp_path / "incidents.json").write_text('{"version": 99}')
    assert "upgrade" in product.run("history", "--state-dir", tmp_path, expect=3).stderr
