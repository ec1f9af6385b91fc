"""`preflight`, `check`'s line about guests, and the daemon's check of Magnum's public templates.

The public endpoints here are only read from the catalog. The product is told to use the internal ones.
"""

import uuid

import pytest

from harness.product import eventually
from harness.sim import faults
from harness.sim.server import Reply, Service
from harness.sim_fixtures import stalled_stack

REFERENCE = {
    "identity": "http://controller:5000/v3",
    "orchestration": "http://10.0.0.10:8004/v1",
    "container-infra": "http://10.0.0.10:9511/v1",
}
SOUND = {kind: f"https://{kind}.cloud.example.com" for kind in REFERENCE}
BOTH = ["callback_unresolvable", "callback_inside_guest_subnet"]


class Templates(Service):
    """As much of Magnum as serves its templates. test_commands_magnum.py asks the real one."""

    name = "magnum"
    routes = [("GET", "/v1/clustertemplates", "templates")]

    def __init__(self, sim):
        super().__init__(sim.world, sim.requests)
        self.rows = []
        sim.keystone.endpoints["container-infra"] = f"{self.url}/v1"

    def subject(self, request, parts):
        return None

    def add(self, name, labels=None, **fields):
        row = {"uuid": str(uuid.uuid4()), "name": name, "public": True, "cluster_distro": "fedora-coreos"}
        self.rows.append(row | {"labels": {"grafana_admin_passwd": "canary-label"} | (labels or {})} | fields)
        return self.rows[-1]

    def templates(self, request):
        ids, limit = [row["uuid"] for row in self.rows], int(request.value("limit"))
        start = ids.index(request.value("marker")) + 1 if request.value("marker") else 0
        page = self.rows[start : start + limit]
        return Reply(200, {"clustertemplates": page} | ({"next": "unused"} if len(page) == limit else {}))


@pytest.fixture
def templates(sim):
    service = Templates(sim)
    yield service
    service.close()


def hand_guests(sim, urls):
    """Returns the variables that log in."""

    def change(body):
        for service in body["token"]["catalog"]:
            for endpoint in service["endpoints"]:
                if endpoint["interface"] == "public":
                    endpoint["url"] = urls.get(service["type"], endpoint["url"])

    sim.keystone.fault(faults.rewrite(change), calls="login")
    # If the product did call a public endpoint, the request would end at the simulated Keystone.
    proxies = {"http_proxy": sim.keystone.url, "https_proxy": sim.keystone.url, "no_proxy": "127.0.0.1"}
    return sim.env() | {"OS_INTERFACE": "internal"} | proxies


def findings(product, env, *flags, expect):
    result = product.run("preflight", *flags, "--format", "json", env=env, expect=expect)
    assert "canary" not in result.output
    return {target["name"]: [found["id"] for found in target["findings"]] for target in result.json()["targets"]}


def about_guests(product, env):
    checks = product.run("check", "--format", "json", env=env, expect=0).json()["checks"]
    return [f"{line['result']}: {line['detail']}" for line in checks if line["name"] == "guests"]


def test_the_reference_cloud_has_both_faults_each_with_its_fix(product, sim):
    env = hand_guests(sim, REFERENCE)
    text = product.run("preflight", "--resolver", "8.8.8.8", "--cidr", "10.0.0.7/24", env=env, expect=1).stdout
    assert all(cause in text for cause in BOTH) and text.count("fix: ") == 2
    assert max(map(len, text.splitlines())) <= 80
    assert [*findings(product, env, "--resolver", "8.8.8.8,1.1.1.1", expect=1).values()] == [BOTH[:1]]
    assert [*findings(product, env, "--resolver", "10.0.0.2", "--cidr", "10.1.0.0/24", expect=0).values()] == [[]]
    unasked = product.run("preflight", env=env, expect=1)
    assert "no Magnum" in unasked.stderr and all(cause in unasked.stdout for cause in BOTH)
    unresolvable, inside = about_guests(product, env)
    assert unresolvable.startswith("warning") and "controller" in unresolvable and "10.0.0.0/24" in inside


def test_a_sound_cloud_has_none_and_a_loopback_one_is_no_use_to_any_guest(product, sim, templates):
    [warning] = about_guests(product, sim.env())
    assert warning.startswith("warning") and "which no guest could use" in warning
    env = hand_guests(sim, SOUND)
    templates.add("k8s", dns_nameserver="8.8.8.8")
    assert findings(product, env, expect=0) == {"k8s": []}
    assert [line[:2] for line in about_guests(product, env)] == ["ok"]


def test_every_public_template_is_judged_by_its_own_driver_and_labels(product, sim, templates):
    env = hand_guests(sim, REFERENCE)
    mended = {"dns_nameserver": "10.0.0.2", "labels": {"fixed_subnet_cidr": "10.9.0.0/24"}}
    for number in range(120):
        templates.add(f"private-{number}", public=False)
    templates.add("retired", hidden=True)
    templates.add("stock")
    templates.add("mended", **mended)
    templates.add("too new", dns_nameserver="10.0.0.2", labels=mended["labels"] | {"kube_tag": "v1.26.8-rancher1"})
    templates.add("capi", dns_nameserver="10.0.0.2", cluster_distro="ubuntu", labels={"kube_tag": "v1.31.1"})
    expected = {"stock": BOTH, "mended": [], "too new": ["magnum_misconfigured"], "capi": []}
    assert findings(product, env, expect=1) == expected
    assert findings(product, env, "--template", "private-7", expect=1) == {"private-7": BOTH}
    assert 'did you mean "stock"' in product.run("preflight", "--template", "stokc", env=env, expect=3).stderr
    twin = templates.add("stock")
    assert twin["uuid"] in product.run("preflight", "--template", "stock", env=env, expect=3).stderr


def test_what_cannot_be_read_is_not_a_yes(product, sim, templates):
    env = hand_guests(sim, SOUND)
    templates.add("\x1b[2Jplaced", fixed_network="net", fixed_subnet="sub")
    text = product.run("preflight", env=env, expect=3).stdout
    assert "cannot tell" in text and "its fixed_subnet" in text and "\x1b" not in text
    with templates.fault(faults.status(403)):
        assert "403" in product.run("preflight", env=env, expect=3).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--cidr", "10.0.0.0"], "such as 10.0.0.0/24"),
        (["--resolver", "dns.google"], "such as 8.8.8.8"),
        (["--subnet", "a", "--template", "b"], "cannot be used with"),
    ],
)
def test_a_bad_flag_says_what_to_write(product, flags, said):
    assert said in product.run("preflight", *flags, expect=3).stderr


def test_the_daemon_checks_the_templates_and_a_refusal_is_no_recovery_and_no_fault(sim, templates, watch_sim):
    stock, stack = templates.add("stock"), stalled_stack(sim)
    daemon = watch_sim(env=hand_guests(sim, REFERENCE))
    eventually(lambda: daemon.log.count(f"cluster template stock ({stock['uuid']})") == 2, "both findings")
    with templates.fault(faults.status(403)):
        eventually(lambda: "not checked: Magnum's templates" in daemon.log, "the refusal")
        daemon.wait_verdict(stack.id, "stalled")
        assert daemon.get("/-/ready").status == 200 and "no longer so" not in daemon.log
        stock["dns_nameserver"] = "10.0.0.2"
    eventually(lambda: "no longer so" in daemon.log, "the mended resolver")
    assert daemon.log.count("no longer so") == 1 and daemon.metric("polls_total", result="failed") in (0, None)


def test_a_subnet_is_found_by_its_name_or_id(product, lab):
    """The shared lab hands out loopback, which hides every other fault. test_commands_magnum.py has those."""
    made = lab.network("192.168.77.0/24", name=(name := f"subnet-{uuid.uuid4()}"))
    for given in (name, made["subnet"]):
        assert findings(product, lab.env, "--subnet", given, expect=1) == {"192.168.77.0/24": ["callback_loopback"]}
    for given in ("no-such-subnet", str(uuid.uuid4())):
        assert "found no subnet" in product.run("preflight", "--subnet", given, env=lab.env, expect=3).stderr
