"""A cloud with several regions, and the unit that runs a daemon for each."""

import json
import shlex
from signal import SIGHUP

import pytest

from harness.product import ROOT, eventually
from harness.sim import faults
from harness.sim_fixtures import QUICK, stalled_stack, wait_seeing


@pytest.fixture
def regions(sim):
    """The catalog's regions, in order. Only in RegionOne does Heat's address lead anywhere."""
    names = ["RegionOne", "RegionTwo"]

    def in_region(endpoint, name):
        url = endpoint["url"] if name == "RegionOne" else f"{sim.heat.url}/{name}"
        return endpoint | {"region": name, "region_id": name, "url": url}

    def spread(body):
        for service in body["token"]["catalog"]:
            service["endpoints"] = [in_region(endpoint, name) for name in names for endpoint in service["endpoints"]]

    sim.keystone.fault(faults.rewrite(spread), calls="login")
    return names


def no_region(sim):
    return sim.env() | {"OS_REGION_NAME": None}


def line(result, name):
    [found] = [line for line in result.json()["checks"] if line["name"] == name]
    return found


def test_check_and_status_name_the_region_that_is_left_out(sim, product, regions):
    unset = line(product.run("check", "--format", "json", env=no_region(sim), expect=0), "regions")
    assert unset["result"] == "warning" and "also in RegionTwo" in unset["detail"]
    chosen = line(product.run("check", "--format", "json", env=sim.env(), expect=0), "regions")
    assert chosen["result"] == "ok" and "also in RegionTwo" in chosen["detail"]
    assert "RegionTwo" in product.run("status", env=no_region(sim), expect=0).stderr
    assert "RegionTwo" not in product.run("status", env=sim.env(), expect=0).stderr


def test_the_flag_wins_over_the_variable_the_settings_and_clouds_yaml(sim, product, regions):
    stalled_stack(sim)
    auth = {key[3:].lower(): value for key, value in sim.env().items() if key != "OS_REGION_NAME"}
    (product.folder / "clouds.json").write_text(json.dumps({"clouds": {"c": {"auth": auth, "region_name": "X"}}}))
    env = sim.env() | {"OS_REGION_NAME": "RegionTwo"}
    for cloud in ({}, {"region_name": "RegionTwo"}, auth, {"name": "c"}, auth | {"name": "c"}):
        product.run("status", "--os-region-name", "RegionOne", env=env, settings={"cloud": cloud}, expect=1)
    assert "RegionOne, RegionTwo" in product.run("status", "--os-region-name", "Atlantis", env=env, expect=3).stderr


def test_a_new_token_does_not_switch_the_region(sim, watch_sim, regions):
    stack, daemon = stalled_stack(sim), watch_sim(env=no_region(sim))
    daemon.wait_verdict(stack.id, "stalled")
    regions.reverse()
    sim.keystone.revoke()
    eventually(lambda: len(sim.calls("login")) == 2)
    daemon.wait_polls(2, result="ok")
    assert not sim.calls("unknown", service="heat")
    assert daemon.log.count("also in RegionTwo") == 1


def unit(name):
    lines = (ROOT / "systemd" / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def test_the_template_unit_differs_only_in_what_names_the_region():
    pairs = zip(unit("heat-watchdog.service"), unit("heat-watchdog@.service"), strict=True)
    different = [(main, template) for main, template in pairs if main != template]
    assert [main.partition("=")[0] for main, _ in different] == ["Description", "ExecStart", "StateDirectory"]
    assert all(template.startswith(main) and "%i" in template for main, template in different)


def test_the_template_units_command_keeps_each_region_apart(sim, product, regions):
    [command] = [line for line in unit("heat-watchdog@.service") if line.startswith("ExecStart=")]
    for written, ours in [("%i", "RegionOne"), ("%S", product.folder), ("/etc/heat-watchdog", product.folder)]:
        command = command.replace(written, str(ours))
    state = product.folder / "heat-watchdog/RegionOne"
    state.mkdir(parents=True)
    product.write_settings({"poll": QUICK}, product.folder / "RegionOne.toml")
    regions.reverse()
    stack = stalled_stack(sim)
    daemon = product.daemon(*shlex.split(command)[2:], env=no_region(sim))
    daemon.wait_verdict(stack.id, "stalled")
    daemon.stop()
    assert stack.id in (state / "incidents.json").read_text()


def test_a_reload_does_not_switch_the_region(sim, watch_sim, regions):
    daemon = watch_sim(env=no_region(sim))
    wait_seeing(daemon)
    regions.reverse()
    daemon.signal(SIGHUP)
    eventually(lambda: len(sim.calls("login")) == 2)
    daemon.wait_polls(2, result="ok")
    daemon.write_settings({"poll": QUICK, "cloud": {"region_name": "RegionTwo"}})
    daemon.signal(SIGHUP)
    eventually(lambda: "changes only at a restart" in daemon.log, "the refusal")
    daemon.wait_polls(2, result="ok")
    assert not sim.calls("unknown", service="heat")


def test_a_reload_mends_a_region_that_was_never_found(sim, watch_sim, regions):
    daemon = watch_sim(cloud={"region_name": "RegionOen"})
    eventually(lambda: "RegionOen" in daemon.log)
    daemon.write_settings({"poll": QUICK, "cloud": {"region_name": "RegionOne"}})
    daemon.signal(SIGHUP)
    wait_seeing(daemon)
