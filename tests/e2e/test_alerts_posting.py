"""Posting to Alertmanager: peers that fail, TLS and logins, `check`, and the shipped files."""

import base64
import json
import os
import re
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.monitoring import ETC, POSTING, TOOLS, Alertmanager, wait_rounds
from harness.packaging import certificate
from harness.product import ROOT, eventually, free_port
from harness.sim import faults
from harness.sim_fixtures import stalled_stack

STALLED = "HeatStackStalled warning"
# The example of Prometheus's documentation of web.config.file, and its bcrypt hash.
PASSWORD, HASH = "test", "$2b$12$hNf2lSsxfm0.i4a.1kVpSOVyBCfIB51VRjgBUyv6kdnyTlgWj81Ay"


@pytest.mark.needs("monitoring")
def test_a_dead_and_a_silent_peer_delay_nothing_and_a_returning_one_catches_up(product, sim, watch_sim, receiver):
    good, dead = Alertmanager(product, receiver), Alertmanager(product, receiver)
    dead.stop()
    with socket.create_server(("127.0.0.1", free_port())) as silent:
        peers = [f"http://127.0.0.1:{silent.getsockname()[1]}", dead.url, good.url]
        daemon = watch_sim(alerts=POSTING | {"alertmanagers": peers, "request_timeout": "1h", "labels": {"dc": "a"}})
        stack = stalled_stack(sim)
        good.wait_active(STALLED, stack_id=stack.id, dc="a")
        wait_rounds([daemon], dead, 2, "failed")
        daemon.wait_polls(2)
        assert daemon.log.count(f"cannot reach Alertmanager at {dead.url}") == 1
        dead.start()
        dead.wait_active(STALLED, stack_id=stack.id)
        # Alertmanager forgets its alerts when it restarts.
        good.stop()
        good.start()
        good.wait_active(STALLED, stack_id=stack.id)
        stack.signal()
        for peer in (good, dead):
            peer.wait_active(stack_id=stack.id)


@pytest.mark.needs("monitoring")
def test_unreadable_stacks_are_told_of_only_if_several_projects_have_them(product, sim, watch_sim, receiver):
    peer, blind = Alertmanager(product, receiver), {"alertname": "HeatWatchdogBlind"}
    stacks = [stalled_stack(sim, f"own-{n}") for n in range(3)]
    with sim.heat.fault(faults.status(500), calls="resources"):
        daemon = watch_sim("--alertmanager", peer.url, alerts=POSTING)
        eventually(lambda: daemon.metric("stacks_unreadable") == 3, "one project's stacks to be unreadable")
        # Longer than the five times `blind_after` that the daemon waits.
        wait_rounds([daemon], peer, 7)
        assert (peer.active(**blind), daemon.metric("stacks_unreadable_widely")) == ([], 0)
        stacks += [stalled_stack(sim, project, project=project) for project in ("second", "third")]
        [alert] = peer.wait_active("HeatWatchdogBlind warning", **blind)
        assert (alert["annotations"]["reason"], daemon.metric("stacks_unreadable_widely")) == ("stacks", 1)
    peer.wait_active(**blind)
    for stack in stacks:
        peer.wait_active(STALLED, stack_id=stack.id)


@pytest.mark.needs("monitoring")
def test_tls_and_a_password_with_the_test_alert(product, sim, receiver, tmp_path):
    (cert, key), password = certificate(tmp_path, "peer"), tmp_path / "password"
    web = {"tls_server_config": {"cert_file": cert, "key_file": key}, "basic_auth_users": {"dog": HASH}}
    login = {"Authorization": "Basic " + base64.b64encode(f"dog:{PASSWORD}".encode()).decode()}
    peer = Alertmanager(product, receiver, web, ssl.create_default_context(cafile=cert), login)

    def check(expect, *flags, **alerts):
        settings = {"alerts": {"username": "dog", "password_file": password, "request_timeout": "2m"} | alerts}
        flags = ("--alertmanager", peer.url, *flags)
        return " ".join(product.run("check", *flags, env=sim.env(), settings=settings, expect=expect).output.split())

    password.write_text("canary-wrong\n")
    assert "check alerts.cacert" in check(3)
    refusal = check(3, cacert=cert)
    assert "401 Unauthorized; check alerts.username" in refusal and "canary" not in refusal
    password.write_text(f"{PASSWORD}\r\n")
    assert f"at {peer.url}" in check(0, cacert=cert)
    assert peer.active() == []
    assert "sent HeatWatchdogTest" in check(0, "--send-test-alert", cacert=cert)
    peer.wait_told("pager: firing HeatWatchdogTest")


@pytest.mark.needs("monitoring")
def test_a_peer_that_demands_a_client_certificate(product, sim, watch_sim, receiver, tmp_path):
    (cert, key), (our_cert, our_key) = certificate(tmp_path, "peer"), certificate(tmp_path, "dog")
    demand = {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": our_cert}
    context = ssl.create_default_context(cafile=cert)
    context.load_cert_chain(our_cert, our_key)
    peer = Alertmanager(
        product, receiver, {"tls_server_config": {"cert_file": cert, "key_file": key} | demand}, context
    )
    alerts = POSTING | {"alertmanagers": [peer.url], "cacert": cert}
    refusal = product.run("check", env=sim.env(), settings={"alerts": alerts}, expect=3)
    assert f"Alertmanager at {peer.url}" in " ".join(refusal.output.split())
    stack = stalled_stack(sim)
    watch_sim(alerts=alerts | {"cert": our_cert, "key": our_key})
    peer.wait_active(STALLED, stack_id=stack.id)


def test_a_bearer_token_goes_with_each_request(sim, watch_sim, receiver, tmp_path):
    """Alertmanager leaves bearer tokens to a proxy in front of it, so the receiver stands in for that."""
    (tmp_path / "token").write_text("canary-token\n")
    stack = stalled_stack(sim)
    watch_sim("--alertmanager", f"{receiver.url}/proxy/", alerts=POSTING | {"bearer_token_file": tmp_path / "token"})
    [alert], *_ = eventually(lambda: receiver.bodies("/proxy/api/v2/alerts"), "a post")
    assert alert["labels"]["stack_id"] == stack.id
    logins = {headers["Authorization"] for path, headers, _ in list(receiver.received) if path.startswith("/proxy/")}
    assert logins == {"Bearer canary-token"}


@pytest.mark.parametrize(
    ("alerts", "mend"),
    [
        ({}, "give --alertmanager URL"),
        ({"username": "dog"}, "set both alerts.username and alerts.password_file"),
        ({"lifetime": "2m"}, "at least 4 times alerts.resend_interval"),
        ({"labels": {"severity": "page"}}, "use another name"),
        ({"labels": {"data-centre": "a"}}, "is not a label name"),
        ({"alertmanagers": ["http://dog:canary@127.0.0.1:9093"]}, "holds credentials"),
    ],
)
def test_bad_settings_are_refused_with_the_mend(product, sim, alerts, mend):
    result = product.run("check", "--send-test-alert", env=sim.env(), settings={"alerts": alerts}, expect=3)
    assert mend in " ".join(result.output.split()) and "canary" not in result.output


@pytest.mark.parametrize(
    "command",
    [
        "amtool check-config etc/alertmanager/alertmanager.yml",
        "promtool check config etc/prometheus/scrape.yml",
        "promtool test rules tests/rules/alerts.yml tests/rules/health.yml",
    ],
)
@pytest.mark.needs("monitoring")
def test_the_shipped_files_pass_their_tools(command):
    tool, *args = command.split()
    done = subprocess.run([TOOLS / tool, *args], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_runbook_and_a_case():
    groups = [
        group for file in ETC.glob("prometheus/*.rules.yml") for group in yaml.safe_load(file.read_text())["groups"]
    ]
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    assert {file.stem for file in ROOT.glob("docs/runbooks/*.md")} == alerts | {"HeatWatchdogTest"}
    cases = "".join(file.read_text() for file in ROOT.glob("tests/rules/*.yml"))
    assert {alert for alert in alerts if f"alertname: {alert}\n" not in cases} == set()


def test_a_runbooks_links_hold_where_the_alerts_say_that_it_is():
    """The package lays the manual out as in the source. A browser resolves `..` without following symbolic links."""
    files = [*ETC.glob("prometheus/*.rules.yml"), ROOT / "tests/golden/alerts.json"]
    [folder] = {
        found for file in files for found in re.findall(r"file:///usr/share/doc/heat-watchdog/(\S*)/", file.read_text())
    }
    pages = "".join(page.read_text() for page in (ROOT / folder).glob("*.md"))
    links = re.findall(r"\]\(([^)#]+)", pages)
    assert links and [link for link in links if not Path(os.path.normpath(ROOT / folder / link)).exists()] == []


@pytest.mark.needs("monitoring")
def test_the_dashboards_totals_add_up_regions_and_count_each_stack_once(tmp_path):
    series = []
    for instance, region, count in [("a", "east", 2), ("b", "east", 1), ("c", "west", 5), ("d", "west", 5)]:
        own = f'job="heat-watchdog",instance="{instance}"'
        named = [f'alert_sight{{{own},region="{region}",subject="{subject}"}}' for subject in ("stack", "cloud")]
        series += [(name, 1) for name in named]
        series += [(f'stacks{{{own},verdict="{it}"}}', count) for it in ("stalled", "at_risk", "overdue", "abandoned")]
        series += [(f'alert{{{own},region="{region}",alert="HeatEngineLostStacks"}}', count)]
    panels = json.loads((ETC / "grafana/heat-watchdog.json").read_text())["panels"]
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in panels}
    checks = [
        {"expr": queries[title].replace("$region", region), "exp_samples": [{"value": total}]}
        for title in ("Stalled", "At risk", "Overdue", "Abandoned", "Lost by an engine")
        for region, total in [(".*", 7), ("east", 2)]
    ]
    inputs = [{"series": f"heat_watchdog_{name}", "values": str(value)} for name, value in series]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "cases.yml").write_text(yaml.safe_dump({"tests": [case]}))
    done = subprocess.run([TOOLS / "promtool", "test", "rules", tmp_path / "cases.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.needs("monitoring")
def test_each_query_of_the_dashboard_on_clusters_finds_something_in_the_golden_scrape(tmp_path):
    lines = (ROOT / "tests/golden/scrape.txt").read_text().splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if re.match("heat_watchdog_(cluster|magnum|templ|alert_s)", line)]
    panels = json.loads((ETC / "grafana/heat-watchdog.json").read_text())["panels"]
    queries = [target["expr"].replace("$region", ".*") for panel in panels for target in panel["targets"]]
    queries = [query for query in queries if re.search("heat_watchdog_(cluster|magnum|template)", query)]
    assert len(queries) > 5
    checks = [{"expr": f"count({query}) > bool 0", "exp_samples": [{"value": 1}]} for query in queries]
    inputs = [{"series": series, "values": value} for series, value in samples]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "cases.yml").write_text(yaml.safe_dump({"tests": [case]}))
    done = subprocess.run([TOOLS / "promtool", "test", "rules", tmp_path / "cases.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.needs("monitoring")
def test_one_cluster_is_one_incident_under_the_shipped_inhibitions(product, receiver):
    peer = Alertmanager(product, receiver)
    golden = json.loads((ROOT / "tests/golden/alerts.json").read_text())
    [stalled] = [alert["labels"] for alert in golden if alert["labels"]["alertname"] == "ClusterStalled"]
    stuck = {"alertname": "ClusterMachineStuck", "namespace": "magnum-1"}
    stuck |= {name: stalled[name] for name in ("severity", "region", "cluster")}
    # With no Magnum, the name is unique only in its namespace.
    plain = {name: value for name, value in stalled.items() if name != "project_id"}
    plain |= {"cluster_id": "uid", "namespace": "ours", "cluster": "plain"}
    ours, theirs = (stuck | {"namespace": namespace, "cluster": "plain"} for namespace in ("ours", "theirs"))
    overdue, elsewhere = stalled | {"alertname": "ClusterOverdue", "severity": "critical"}, stuck | {"cluster": "other"}
    for labels in (overdue, stalled, stuck, elsewhere, plain, ours, theirs):
        words = [f"{name}={value}" for name, value in labels.items()]
        subprocess.run([TOOLS / "amtool", f"--alertmanager.url={peer.url}", "alert", "add", *words], check=True)
    peer.wait_told("pager: firing ClusterOverdue")
    peer.wait_told("tickets: firing ClusterMachineStuck", cluster="other")
    muted = [alert["labels"] for alert in peer.active() if alert["status"]["inhibitedBy"]]
    assert len(muted) == 3 and all(labels in muted for labels in (stalled, stuck, ours))
