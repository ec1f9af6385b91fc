"""The commands of docs/install.md, as written, against a real Keystone, Heat, Alertmanager and systemd."""

import json
import re
import shlex
import tomllib
from dataclasses import dataclass

import pytest

from cloud import Refused, call, unique
from harness.lab import shared_lab
from harness.packaging import AS_ROOT, Controller, boot, code_blocks, run
from harness.product import CACHE, ROOT, eventually, free_port, request
from magnum_cluster import MASTER_DEPLOYMENT
from resources import one_deployment, one_wait_condition, server

pytestmark = pytest.mark.needs("lab", "monitoring")

STEPS = ["Make a credential", "Configure", "Start, and send a test alert"]
RULES = json.loads((ROOT / "etc/keystone/access-rules.json").read_text())


@dataclass
class Site:
    lab: object
    tenant: object
    controller: Controller
    alertmanager: str
    daemon: str


def start_alertmanager(controller):
    address, files = (
        f"127.0.0.1:{free_port()}",
        ["usr/bin/prometheus-alertmanager", "usr/share/prometheus/alertmanager"],
    )
    run(*AS_ROOT, "cp", "-r", "--parents", *files, controller.root, cwd=CACHE / "monitoring")
    controller.write("/etc/alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    flags = ["--config.file=/etc/alertmanager.yml", "--storage.path=/tmp", "--cluster.listen-address="]
    controller.run("systemd-run", "prometheus-alertmanager", *flags, f"--web.listen-address={address}")
    eventually(lambda: request(f"http://{address}/-/ready").status == 200, "Alertmanager")
    return f"http://{address}"


def follow_the_page(site, folder):
    """`openstack` runs on this machine, and whatever follows `sudo` on the controller."""
    script = "".join(block for step in STEPS for block in code_blocks("install.md", step))
    for written, ours in [
        ("name=heat-watchdog", f"name={unique('heat-watchdog')}"),
        ("/usr/share/heat-watchdog/", f"{site.controller.root}/usr/share/heat-watchdog/"),
        ("http://alertmanager.example.com:9093", site.alertmanager),
    ]:
        assert written in script
        script = script.replace(written, ours)
    sudo = f'sudo() {{ {shlex.join(site.controller.enter)} sudo "$@"; }}\n'
    openrc = f". {site.lab.folder}/openrc\n"
    run("bash", "-ec", openrc + sudo + script, env={"PATH": "/usr/bin:/bin", "HOME": str(folder)}, cwd=folder)


@pytest.fixture(scope="module", params=["new", pytest.param("old", marks=pytest.mark.full)])
def site(request, rpm_file, tmp_path_factory):
    lab, folder, port = shared_lab(request.param), tmp_path_factory.mktemp("site"), free_port()
    with lab.user() as tenant, boot(private_network=False) as controller:
        site = Site(lab, tenant, controller, start_alertmanager(controller), f"http://127.0.0.1:{port}")
        controller.rpm("-i", rpm_file)
        # The port and the lab are shared with other tests.
        ours = f"web.listen = '127.0.0.1:{port}'\nstacks.include.projects = ['{tenant.project_id}']\n"
        controller.write("/etc/heat-watchdog/conf.d/test.toml", ours + "poll.interval = '2s'\n")
        follow_the_page(site, folder)
        yield site


def alerts(site):
    return [alert["labels"] for alert in request(f"{site.alertmanager}/api/v2/alerts").json()]


def explain(site, stack):
    return site.controller.run("sudo", "heat-watchdog", "explain", stack.id, "--format", "json").json()


def test_the_page_leads_to_a_test_alert_and_a_ready_service(site):
    eventually(lambda: "HeatWatchdogTest" in [labels["alertname"] for labels in alerts(site)], "the test alert")
    eventually(lambda: request(f"{site.daemon}/-/ready").status == 200, "the service to be ready")
    assert site.controller.unit("UnitFileState") == "enabled"
    checks = site.controller.run("sudo", "heat-watchdog", "check", "--format", "json").json()["checks"]
    results = {check["name"]: check["result"] for check in checks}
    assert [results[name] for name in ("heat", "projects", "engines", "project names")] == ["ok"] * 4, checks


def test_the_credential_sees_as_much_as_an_admin(site, product):
    stack = site.tenant.create(one_deployment(server(site.lab.network())) | one_wait_condition())
    stack.wait_deployment("deploy")
    stack.wait_resource("ready")

    def gist(report):
        causes = [cause["id"] for cause in report["causes"]]
        return sorted(blocker["path"] for blocker in report["blockers"]), causes, report["unchecked"]

    def agrees():
        as_admin = product.run("explain", stack.id, "--format", "json", env=site.lab.env, expect=0).json()
        assert gist(explain(site, stack)) == gist(as_admin)
        return gist(as_admin)[0] == ["deploy", "ready"]

    eventually(agrees, "the two reports to agree")


def test_the_rules_cover_every_request_of_the_product(site):
    """The lab's stand-in enforces no rules, so what any test has had the product ask is compared with them."""
    services = {"heat": "orchestration", "keystone": "identity", "volume": "volumev3"}

    def is_allowed(service, path):
        patterns = [rule["path"] for rule in RULES if rule["service"] == services.get(service, service)]
        return any(
            re.fullmatch(".*".join(p.replace("*", "[^/]+") for p in rule.split("**")), path) for rule in patterns
        )

    asked = set()
    for made in site.lab.requests():
        path = made["target"].split("?")[0]
        # A probe asks for an endpoint's root, with no token.
        if made["method"] == "GET" and path.rstrip("/").count("/") > 2:
            asked.add((path.split("/")[1] if made["service"] == "standin" else made["service"], path))
    assert {service for service, _ in asked} >= {"heat", "keystone", "compute", "network"}
    assert [place for place in asked if not is_allowed(*place)] == []


def test_the_credential_can_change_nothing(site):
    cloud = tomllib.loads(site.controller.sh("cat /etc/heat-watchdog/conf.d/site.toml"))["cloud"]
    given = {"id": cloud["application_credential_id"], "secret": site.controller.sh("cat /etc/heat-watchdog/secret")}
    identity = {"methods": ["application_credential"], "application_credential": given}
    reply, headers = call("POST", f"{site.lab.keystone_url}/auth/tokens", {"auth": {"identity": identity}})
    token = {"X-Auth-Token": headers["X-Subject-Token"]}
    stack = site.tenant.create(one_wait_condition())
    url = f"{site.lab.heat_url}/v1/{reply['token']['project']['id']}/stacks/{stack.name}/{stack.id}"
    assert call("GET", url, None, token)[0]["stack"]["id"] == stack.id
    for method, target, body in [
        ("DELETE", url, None),
        ("POST", f"{url}/resources/handle/signal", {}),
        ("GET", f"{url}/files", None),
        ("PATCH", f"{site.lab.keystone_url}/projects/{site.tenant.project_id}", {"project": {"description": "x"}}),
    ]:
        with pytest.raises(Refused) as refusal:
            call(method, target, body, token)
        assert refusal.value.status == 401


@pytest.mark.full
def test_a_stalled_magnum_cluster_pages(site):
    hurry = "[verdict]\nallowance_max = '1s'\nat_risk_share = 0.999\n"
    site.controller.write("/etc/heat-watchdog/conf.d/hurry.toml", hurry)
    site.controller.systemctl("reload")
    stack = site.tenant.magnum()
    stack.wait_deployment(MASTER_DEPLOYMENT)
    wanted = {"alertname": "HeatStackAtRisk", "severity": "critical", "stack_id": stack.id}
    eventually(lambda: any(wanted.items() <= labels.items() for labels in alerts(site)), "the critical alert")
