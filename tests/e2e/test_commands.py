"""The commands as an operator types them: exit statuses, finding a stack, filters, recordings, the terminal."""

import json
import os
import pty
import subprocess

import pytest

from cloud import unique
from harness.lab import only
from harness.product import PATIENCE, eventually
from harness.reports import IMPATIENT, cause_ids, the_blocker
from harness.sim import shapes
from harness.sim_fixtures import QUICK
from magnum_cluster import MASTER_DEPLOYMENT
from resources import delay, one_wait_condition


@pytest.fixture(scope="module")
def stacks(lab, module_tenant):
    """`waiting` and `twin` have the same name, in two projects. `sleeping` is meant to wait, so it never stalls."""
    with lab.user() as other:
        name = unique("web")
        made = {
            "waiting": module_tenant.create(one_wait_condition(), name, tags=["production", "web"]),
            "sleeping": module_tenant.create({"ready": delay()}, unique("batch")),
            "twin": other.create(one_wait_condition(), name),
        }
        for stack in made.values():
            stack.wait_event("ready", "state changed")
        yield made


def listed(result):
    return [report["stack"]["id"] for report in result.json()["stacks"]]


def test_status_exits_as_a_nagios_plugin_and_lists_the_worst_first(product, lab, stacks):
    def status(**verdict):
        settings = only(stacks["waiting"].owner, verdict=verdict)
        return product.run("status", "--format", "json", env=lab.env, settings=settings)

    def verdicts(result):
        return result.status, [(report["stack"]["id"], report["verdict"]) for report in result.json()["stacks"]]

    waiting, sleeping = stacks["waiting"].id, stacks["sleeping"].id
    assert status().status == 0
    eventually(lambda: verdicts(status(**IMPATIENT)) == (1, [(waiting, "stalled"), (sleeping, "progressing")]))
    at_once = IMPATIENT | {"at_risk_share": 0.999}
    eventually(lambda: verdicts(status(**at_once)) == (2, [(waiting, "at_risk"), (sleeping, "progressing")]))


def test_status_as_text_names_each_stack_and_its_blocker(product, lab, stacks):
    text = product.run("status", env=lab.env, settings=only(stacks["waiting"].owner), expect=0).stdout
    assert stacks["waiting"].name in text and stacks["sleeping"].name in text and "ready" in text
    assert max(map(len, text.splitlines())) <= 80


def test_status_with_nothing_running_says_so(product, lab, tenant):
    assert product.run("status", env=lab.env, settings=only(tenant), expect=0).stdout.strip()
    result = product.run("status", "--format", "json", env=lab.env, settings=only(tenant), expect=0)
    assert (result.json()["schema"], result.json()["stacks"]) == (1, [])


def test_filters_by_project_name_and_tag(product, lab, stacks):
    waiting, twin = stacks["waiting"], stacks["twin"]
    both = {"projects": [waiting.owner.project_id, twin.owner.project_name]}

    def chosen(include, **exclude):
        settings = {"stacks": {"include": include, "exclude": exclude}}
        ids = listed(product.run("status", "--format", "json", env=lab.env, settings=settings, expect=0))
        return {key for key, stack in stacks.items() if stack.id in ids}

    assert chosen(both) == {"waiting", "sleeping", "twin"}
    assert chosen({"names": [waiting.name[:-1] + "*"]}) == {"waiting", "twin"}
    assert chosen({"tags": ["production"]}) == {"waiting"}
    assert chosen(both, projects=[twin.owner.project_id]) == {"waiting", "sleeping"}
    assert chosen(both, names=["batch-*"]) == {"waiting", "twin"}
    assert chosen(both, tags=["web"]) == {"sleeping", "twin"}


def test_an_allowance_applies_only_to_what_it_matches(explain, stacks):
    rule = {"kind": "wait_condition", "path": "rea*", "tag": "production", "wait": "1s"}
    eventually(lambda: explain(stacks["waiting"], allowance=[rule])["verdict"] == "stalled", "the stall")
    assert explain(stacks["waiting"], allowance=[rule | {"kind": "volume"}])["verdict"] == "progressing"
    assert explain(stacks["twin"], allowance=[rule])["verdict"] == "progressing"


def test_an_ambiguous_name_lists_the_candidates(product, lab, stacks):
    result = product.run("explain", stacks["waiting"].name, env=lab.env, expect=3)
    assert stacks["waiting"].id in result.stderr and stacks["twin"].id in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("wanted", ["no-such-stack", "a/b?c=d", "naïve 100%"])
def test_an_unknown_stack_is_named(product, lab, wanted):
    assert wanted in product.run("explain", wanted, env=lab.env, expect=3).stderr


def test_a_recording_of_a_later_version_or_cut_short_is_refused(product, lab, stacks):
    file = product.folder / "saved.json"
    product.run("explain", stacks["waiting"].id, "--save", file, env=lab.env, expect=0)
    saved = file.read_text()
    assert "0 of 3" in product.run("explain", "--from", file, expect=0).stdout
    file.write_text(json.dumps(json.loads(saved) | {"version": 99}))
    assert "99" in product.run("explain", "--from", file, expect=3).stderr
    file.write_text(saved[: len(saved) // 2])
    assert "saved.json" in product.run("explain", "--from", file, expect=3).stderr


@pytest.mark.parametrize("args", [[], ["frobnicate"], ["explain"], ["status", "--format", "xml"]])
def test_a_usage_error_exits_3(product, args):
    result = product.run(*args, expect=3)
    assert result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"poll": {"intervall": "30s"}}, ["intervall", "interval"]),
        ({"poll": {"interval": "soon"}}, ["interval", "soon"]),
    ],
)
def test_a_bad_setting_is_refused_with_its_file_and_key(product, lab, settings, named):
    file = product.write_settings(settings)
    error = product.run("status", "--config", file, env=lab.env, expect=3).stderr
    assert all(word in error for word in [file.name, *named]), error


def test_the_demo_is_the_reference_case(product):
    report = product.run("demo", "--format", "json", expect=0).json()
    the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")
    assert report["verdict"] == "stalled"
    assert cause_ids(report) == {"callback_unresolvable", "callback_inside_guest_subnet"}


def on_a_terminal(product, *args, env=None):
    ours, theirs = pty.openpty()
    environment = product.environment({"TERM": "xterm"} | (env or {}))
    process = product.start(product.command(*args), env=environment, stdout=theirs, stderr=subprocess.DEVNULL)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        try:
            while chunk := terminal.read(4096):
                shown += chunk
        except OSError:
            # Linux's way of saying that the other end has closed.
            pass
    assert process.wait(PATIENCE) == 0
    return shown.decode()


def test_colour_only_on_a_terminal_and_never_with_no_color(product):
    assert "\x1b[" in on_a_terminal(product, "demo")
    plain = on_a_terminal(product, "demo", env={"NO_COLOR": "1"})
    assert "master_config_deployment" in plain and "\x1b" not in plain
    assert "\x1b" not in on_a_terminal(product, "demo", "--format", "json")
    assert "\x1b" not in product.run("demo", env={"TERM": "xterm"}, expect=0).output


@pytest.mark.full
def test_a_search_for_a_cluster_that_is_cut_short_says_so(sim, product):
    sim.finished(2001, shapes.slow())
    absent = "00000000-0000-0000-0000-000000000000"
    refusal = product.run("explain", absent, env=sim.env(), settings={"poll": QUICK}, expect=3).stderr
    assert "searched only 2000 stacks" in refusal and f"-c stack_id {absent}" in refusal
    assert len(sim.calls("stack")) == 2000
