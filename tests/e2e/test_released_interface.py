"""What each release offered still works, and what it stored still opens. A later release may only add."""

import contextlib
import json
import shutil
import socket

import pytest
import yaml

from harness.interface import Canned, lacking, read_stored, scene_for
from harness.product import ROOT, eventually
from harness.sim import DAY, MINUTE, shapes
from harness.sim_fixtures import stalled_stack

RELEASES = sorted(ROOT.glob("tests/fixtures/release-*"))
assert RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def pinned(release):
    return yaml.safe_load((release / "interface.yaml").read_text()) | yaml.safe_load(
        (release / "outputs.yaml").read_text()
    )


@pytest.fixture(scope="module")
def scene(module_product):
    with scene_for(module_product) as scene:
        yield scene


def assert_kept(pinned, found):
    lines = lacking(pinned, found)
    assert pinned and not lines, "\n".join(lines)
    return True


def test_the_comparison_allows_additions_and_nothing_else():
    pinned = {"a": {"b": "string", "c": None}, "d": [{"e": 1}]}
    assert lacking(pinned, {"a": {"b": "string", "c": 2, "new": 3}, "d": [{"e": 0}, {"e": 1, "new": 4}]}) == []
    assert lacking(pinned, {"a": {"b": "number"}, "d": []}) == [
        "/a/c is gone",
        "/a/b was 'string', and is 'number'",
        "/d lacks {'e': 1}",
    ]


def test_commands_and_flags(pinned, product):
    def is_taken(line):
        # The arguments before --help are checked, and then nothing is run.
        return product.run(*line.split(), "--help").status == 0

    lines = [f"{command} {use}" for command, uses in pinned["commands"].items() for use in uses]
    for flag in pinned["global_flags"]:
        lines += [line for command in pinned["commands"] for line in (f"{command} {flag}", f"{flag} {command}")]
    assert [line for line in lines if not is_taken(line)] == []
    wrong = ["nothing", "run --nothing", "demo nothing", "status --format nothing", "history --cause nothing"]
    assert [line for line in wrong if is_taken(line)] == []


def test_settings(pinned, product):
    for settings in pinned["settings"]:
        product.run("demo", settings=settings, expect=0)
    product.run("demo", settings={"poll": {"nothing": 1}}, expect=3)
    assert product.run("demo", "--format", "json").json()["verdict"] == "stalled"
    variable = {"HEAT_WATCHDOG_VERDICT__AT_RISK_SHARE": "9/10"}
    assert product.run("demo", "--format", "json", env=variable).json()["verdict"] == "at_risk"


def test_exit_statuses(pinned, sim, product, tmp_path):
    found, absent, wrong_login = {}, tmp_path / "absent", {"OS_PASSWORD": "canary-wrong"}

    def case(name, *args, env=None, settings=None):
        found[name] = product.run(*args, env=sim.env() | (env or {}), settings=settings).status

    case("help", "--help")
    case("version", "--version")
    case("a usage error", "--nothing")
    case("demo", "demo")
    case("demo balancers", "demo", "balancers")
    for command in ("status", "check"):
        case(f"{command}, when all is fine", command)
        case(f"{command}, when it cannot log in", command, env=wrong_login)
    for command in ("history", "allowances"):
        case(command, command, "--state-dir", tmp_path)
        case(f"{command}, with no such directory", command, "--state-dir", absent)
    for name, age in {
        "only an abandoned stack": 2 * DAY,
        "a stalled stack": 20 * MINUTE,
        "a stack at risk": 45 * MINUTE,
        "an overdue stack": 70 * MINUTE,
    }.items():
        stack = sim.stack("stack", shapes.deployments(), age=age)
        case(f"status, with {name}", "status")
        stack.delete()
    case("explain, of a stalled stack", "explain", stalled_stack(sim).id)
    case("explain, of no such stack", "explain", "nothing")
    with contextlib.closing(Canned(sim)) as canned:
        sweep = ("balancers", "--kubeconfig", canned.kubeconfig(tmp_path))
        case("balancers, when all is fine", *sweep)
        canned.add_troubled_clusters()
        case("balancers, with a finding", *sweep)
        with canned.stopped():
            case("balancers, when it cannot read a source", *sweep)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = ("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
        case("run, when it cannot listen", "run", *listen)
        case("run, with bad settings", "run", *listen, settings={"poll": {"nothing": 1}})
    daemon = product.daemon(env=sim.env())
    daemon.wait_polls()
    found["run, on SIGTERM"] = daemon.stop()
    assert_kept(pinned["exit_statuses"], found)


def test_routes(pinned, scene):
    replies = {route: scene.daemon.get(route.replace("ID", scene.stacks["hang"].id)) for route in pinned["routes"]}
    found = {route: f"{reply.status} {reply.headers.get_content_type()}" for route, reply in replies.items()}
    assert_kept(pinned["routes"], found)


def test_json_fields(pinned, scene):
    assert_kept(pinned["json"], scene.json_fields())


def test_series(pinned, scene):
    assert_kept(pinned["series"], scene.series())


def test_posted_alerts(pinned, scene):
    assert_kept(pinned["posted_alerts"], scene.posted_alerts())


def test_the_rules_have_every_alert(pinned):
    files = [yaml.safe_load(file.read_text()) for file in ROOT.glob("etc/prometheus/*.rules.yml")]
    names = [rule.get("alert") for file in files for group in file["groups"] for rule in group["rules"]]
    assert_kept([kind.split()[0] for kind in pinned["rule_alerts"]], names)


@pytest.mark.needs("monitoring")
def test_the_labels_that_prometheus_gives_each_alert(pinned, scene):
    alerts = scene.start_rules()
    eventually(lambda: assert_kept(pinned["rule_alerts"], alerts()), "every alert")


def test_recordings_surveys_and_usual_times_say_the_same(pinned, release, product):
    assert_kept(pinned["stored"], read_stored(product, release))


def test_history_gives_every_stored_value(release, product):
    stored = json.loads((release / "state/incidents.json").read_text())["incidents"]
    shown = product.run("history", "--state-dir", release / "state", "--format", "json", expect=0).json()["incidents"]
    assert len(shown) == len(stored)
    assert_kept(stored, shown)


def test_a_daemon_that_adds_to_the_state_loses_none_of_it(pinned, release, sim, watch_sim, product, tmp_path):
    state = shutil.copytree(release / "state", tmp_path / "state")
    stored = json.loads((state / "incidents.json").read_text())["incidents"]

    def read(command):
        return product.run(command, "--state-dir", state, "--format", "json", expect=0).json()

    stacks = [stalled_stack(sim, f"new-{n}", shapes.deployments("new_step")) for n in range(3)]
    daemon = watch_sim("--state-dir", state, history={"max_age": "3650d"})
    for stack in stacks:
        daemon.wait_verdict(stack.id, "stalled")
        stack.finish()
    eventually(lambda: "new_step" in str(read("allowances")) and "new-0" in str(read("history")), "both to be saved")
    assert daemon.stop() == 0
    assert_kept(pinned["stored"]["state"], read("allowances"))
    # What was still open is not in this cloud, so the daemon closes it.
    closed = [old if old["ended_at"] else old | {"outcome": None} for old in stored]
    assert_kept(closed, read("history")["incidents"])
