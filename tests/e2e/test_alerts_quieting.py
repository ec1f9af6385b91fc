"""Silences as the manual gives them, and stacks that the settings newly exclude."""

import re
import shlex
import signal
import subprocess

import pytest

from harness.monitoring import POSTING, TOOLS, Alertmanager, Site
from harness.product import ROOT, eventually
from harness.sim import MINUTE, project_id
from harness.sim_fixtures import QUICK, stalled_stack

pytestmark = pytest.mark.needs("monitoring")

STALLED = "HeatStackStalled warning"
EXCLUDED = "excluded by the settings and no longer watched, so it may still be in trouble"


def test_the_manuals_silences_mute_what_they_say(sim, watch_sim, product, receiver):
    peer = Alertmanager(product, receiver)
    noisy, other = (stalled_stack(sim, name, project=name) for name in ("noisy", "other"))
    watch_sim("--alertmanager", peer.url, alerts=POSTING)
    peer.wait_active(STALLED, STALLED)
    manual = (ROOT / "docs/alerts.md").read_text().replace("\\\n", "")
    project, region, daemons, query, expire = re.findall(r"^amtool .*", manual, re.MULTILINE)

    def amtool(line):
        words = [TOOLS / "amtool", f"--alertmanager.url={peer.url}", *shlex.split(line)[1:]]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()

    def muted():
        return {alert["labels"]["stack_id"] for alert in peer.active() if alert["status"]["silencedBy"]}

    silence = amtool(project.replace("PROJECT_ID", project_id("noisy")))
    windows = [amtool(region), amtool(daemons)]
    eventually(lambda: muted() == {noisy.id})
    assert all(each in amtool(query) for each in [silence, *windows])
    amtool(expire.replace("SILENCE_ID", silence))
    eventually(lambda: muted() == set())
    amtool(re.sub(r"--start \S+ --end \S+", "", region))
    eventually(lambda: muted() == {noisy.id, other.id})


def test_a_stack_that_is_excluded_does_not_read_as_recovered(sim, product, receiver, tmp_path):
    stacks = [stalled_stack(sim, name) for name in ("by-reload", "by-restart")]
    site = Site(product, receiver, [sim.env()], {"poll": QUICK, "state": {"dir": str(tmp_path / "state")}})
    [daemon] = site.daemons

    def outcomes():
        shown = product.run("history", "--state-dir", tmp_path / "state", "--format", "json", expect=0).json()
        return [incident["outcome"] for incident in shown["incidents"]]

    for stack in stacks:
        site.wait_told("tickets: firing HeatStackStalled", stack_id=stack.id)
    eventually(lambda: outcomes() == ["open"] * 2)
    for pattern, apply in [("by-reload", lambda: daemon.signal(signal.SIGHUP)), ("by-*", daemon.restart)]:
        daemon.write_settings(site.settings | {"stacks": {"exclude": {"names": [pattern]}}})
        apply()
        stack = stacks.pop(0)
        reworded = f'heat_watchdog:alert{{stack_id="{stack.id}", verdict="excluded"}}'
        eventually(lambda reworded=reworded: site.prometheus.query(reworded), "the rules to hear of it")
        site.direct.wait_told("tickets: resolved HeatStackStalled", stack_id=stack.id)
        site.prometheus.wait_evaluations(1)
        sim.advance(3 * MINUTE)
        site.wait_told("tickets: resolved HeatStackStalled", stack_id=stack.id)
        for path in site.paths:
            [last] = path.notifications(stack_id=stack.id)[-1]["alerts"]
            assert last["annotations"]["summary"] == f"RegionOne: {stack.name} (project demo): {EXCLUDED}"
        assert f"{stack.name} ({stack.id}) is no longer watched" in daemon.log
    eventually(lambda: outcomes() == ["excluded"] * 2)
