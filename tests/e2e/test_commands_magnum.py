"""`preflight` and `wait` against a real Magnum."""

import contextlib
import json

import pytest

from cloud import SILENT_HANG, WELL_NAMED
from harness.magnum import boot_servers
from harness.product import ROOT
from harness.waiting import Waiting
from magnum_cluster import MASTER_DEPLOYMENT
from stack import Stack

pytestmark = pytest.mark.full

BOTH = ["callback_unresolvable", "callback_inside_guest_subnet"]
RULES = json.loads((ROOT / "etc/keystone/access-rules.json").read_text())
SECRET = {"grafana_admin_passwd": "canary-label"}


@pytest.fixture(scope="module")
def templates(magnum):
    def public(name, driver="heat", **fields):
        usual = {"name": name, "public": True, "dns_nameserver": "8.8.8.8", "labels": SECRET}
        return magnum.template(driver, **usual | fields)

    closed = magnum.cloud.network("192.168.9.0/24", gateway=False, name="closed", dns_nameservers=["10.0.0.2"])
    made = [
        public("stock"),
        public("mended", dns_nameserver="10.0.0.2", labels=SECRET | {"fixed_subnet_cidr": "10.9.0.0/24"}),
        public("helm", "helm", labels={"kube_tag": "v1.33.2"}),
        public("vexxhost", "vexxhost", dns_nameserver="10.0.0.2", labels={"kube_tag": "v1.33.2"}),
        public("private", public=False, http_proxy="http://me:canary@proxy", labels={"kube_tag": "v1.26.8-rancher1"}),
        public("placed", public=False, fixed_network=closed["network"], fixed_subnet="closed"),
    ]
    return {template["name"]: template for template in made}


@contextlib.contextmanager
def handing(magnum, addresses, own_address):
    """Magnum itself calls the public endpoints to make a template, so they are changed only for the reads."""
    magnum.cloud.hand_guests(**addresses)
    magnum.cloud.set_endpoint("container-infra", "public", f"{own_address}/v1")
    try:
        yield
    finally:
        magnum.cloud.hand_guests()
        magnum.cloud.set_endpoint("container-infra", "public", magnum.url)


def findings(product, env, *flags, expect):
    result = product.run("preflight", *flags, "--format", "json", env=env, expect=expect)
    assert "canary" not in result.output
    return {target["name"]: [found["id"] for found in target["findings"]] for target in result.json()["targets"]}


def test_on_the_reference_cloud_each_template_has_its_own_faults(product, magnum, templates):
    with handing(magnum, SILENT_HANG, "http://10.0.0.10:9511"):
        env = magnum.cloud.user(role="admin").application_credential(access_rules=RULES)["env"]
        assert findings(product, env, expect=1) == {"stock": BOTH, "mended": [], "helm": BOTH[:1], "vexxhost": []}
        assert findings(product, env, "--template", templates["stock"]["uuid"], expect=1) == {"stock": BOTH}
        assert findings(product, env, "--template", "private", expect=1) == {"private": ["magnum_misconfigured"]}
        assert findings(product, env, "--template", "placed", expect=1) == {"placed": ["no_route_out"]}


def test_on_a_sound_cloud_no_public_template_has_any(product, magnum, templates):
    with handing(magnum, WELL_NAMED, "https://magnum.cloud.example.com"):
        found = findings(product, magnum.cloud.env, expect=0)
    assert found == {"stock": [], "mended": [], "helm": [], "vexxhost": []}


def test_a_member_is_shown_the_public_templates_and_no_others(product, magnum, templates):
    env = magnum.cloud.user().env
    assert findings(product, env, "--template", "stock", expect=1) == {"stock": ["callback_loopback"]}
    for given in ("private", templates["private"]["uuid"]):
        assert "found no cluster template" in product.run("preflight", "--template", given, env=env, expect=3).stderr


def test_a_member_waits_for_a_heat_built_cluster_until_magnum_has_followed(product, magnum):
    owner = magnum.cloud.user()
    record = magnum.create("heat", owner)
    [row] = owner.heat("GET", f"/stacks?id={record.stack_id}")["stacks"]
    stack = Stack(owner, row["stack_name"], record.stack_id)
    stack.wait_deployment(MASTER_DEPLOYMENT)
    waiting = Waiting(product, owner.env, record.name, "--poll-interval", "2s").says(MASTER_DEPLOYMENT)
    with magnum.asleep():
        for path in (MASTER_DEPLOYMENT, "kube_cluster_deploy", "kube_minions/0/node_config_deployment"):
            stack.signal(path)
        stack.wait_status("CREATE_COMPLETE")
        waiting.says("Magnum to notice")
        assert waiting.process.poll() is None
    assert "CREATE completed" in waiting.ends(0) and record.show()["status"] == "CREATE_COMPLETE"
    record.delete()
    waiting = Waiting(product, owner.env, record.id, "--poll-interval", "2s")
    assert "DELETE completed" in waiting.ends(0)
    assert record.show().get("status") in (None, "DELETE_COMPLETE")


def test_a_member_waits_for_a_cluster_api_cluster_with_no_kubeconfig(product, magnum):
    owner = magnum.cloud.user()
    record = magnum.create("helm", owner)
    waiting = Waiting(product, owner.env, record.name, "--poll-interval", "1s").says("CREATE progressing")
    boot_servers(magnum.cloud, magnum.kube.write(record.cluster().begin(0).finish(0)), owner.project_id)
    assert "CREATE completed" in waiting.ends(0) and record.show()["status"] == "CREATE_COMPLETE"
