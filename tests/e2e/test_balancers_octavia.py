"""Membership of a real Octavia's pools, for stacks that a real Heat made and for Cluster API machines."""

import json
import uuid
from types import SimpleNamespace

import pytest

import magnum_cluster
from harness.balancers import MASTER, NO_GRACE, Cluster, Octavia, cause_ids, condition, places
from harness.lab import only, private_lab
from harness.product import eventually, free_port
from resources import ref, resource, server

pytestmark = pytest.mark.needs("lab")

BALANCER = "k8s-clusterapi-cluster-team-demo-kubeapi"
OPTIONAL = "Magnum::Optional::Neutron::LBaaS::"


@pytest.fixture(scope="module")
def octavia(balancer_servers):
    with private_lab() as cloud:
        yield Octavia(balancer_servers, cloud)


@pytest.fixture
def owner(octavia):
    with octavia.cloud.user() as user:
        yield user


@pytest.fixture(scope="module", params=["v1beta1", "v1beta2"])
def version(request):
    return request.param


@pytest.fixture
def sweep(product, octavia):
    def run(expect, *flags, env=None, settings=None):
        env = octavia.cloud.env | NO_GRACE | {"HEAT_WATCHDOG_POLL__REQUEST_TIMEOUT": "2m"} | (env or {})
        result = product.run("balancers", "--format", "json", *flags, env=env, settings=settings, expect=expect)
        assert "canary" not in result.output
        return result.json()

    return run


def openstack_cluster(kube, balancer_id, declared=None, **spec):
    declared, status = declared or {}, {"id": balancer_id, "name": BALANCER}
    spec["controlPlaneEndpoint"] = {"host": "10.0.0.5", "port": 6443}
    if kube.version == "v1beta1":
        spec["apiServerLoadBalancer"] = declared
        status = {"ready": True, "apiServerLoadBalancer": status}
    else:
        spec["apiServer"] = {"managedLoadBalancer": declared}
        status = {"initialization": {"provisioned": True}, "apiServerManagedLoadBalancer": status}
    return Cluster(kube, "OpenStack", "demo", spec, status)


def web_tier(network, member_type="OS::Octavia::PoolMember"):
    return {
        "lb": resource("OS::Octavia::LoadBalancer", name="shop", vip_subnet=network["subnet"]),
        "listener": resource("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="TCP", protocol_port=80),
        "pool": resource(
            "OS::Octavia::Pool", name="web", listener=ref("listener"), protocol="TCP", lb_algorithm="ROUND_ROBIN"
        ),
    } | {f"web{n}": member(ref("pool"), f"192.168.7.{n}", member_type) for n in (1, 2)}


def member(pool, address, kind="OS::Octavia::PoolMember"):
    return resource(kind, pool=pool, address=address, protocol_port=8080)


@pytest.fixture
def shop(octavia, owner):
    """A finished stack with two members, whose type is an alias."""
    template = web_tier(octavia.cloud.network(), "Shop::Member")
    aliases = {"resource_registry": {"Shop::Member": "OS::Octavia::PoolMember"}}
    stack = owner.create(template, environment=aliases).wait_status("CREATE_COMPLETE")
    ids = {path: row["physical_resource_id"] for path, row in stack.resources().items()}
    return SimpleNamespace(stack=stack, template=template, aliases=aliases, **ids)


def test_the_fourth_master_is_reported_until_it_is_registered(kube, octavia, sweep, version):
    balancer, pools = octavia.balancer(BALANCER, 6443, 9345)
    cluster = openstack_cluster(kube.serve(version), balancer, {"additionalPorts": [9345]})

    def register(number):
        for port, pool in pools.items():
            octavia.add_member(pool, f"10.0.0.1{number}", port, f"{BALANCER}-{port}-cp-{number}")

    for number in range(3):
        cluster.machine(f"cp-{number}", str(uuid.uuid4()), f"10.0.0.1{number}")
        register(number)
    cluster.machine("cp-3", str(uuid.uuid4()), "10.0.0.13", [MASTER])
    cluster.machine("worker", str(uuid.uuid4()), "10.0.0.20", [])

    result = sweep(2, "--kubeconfig", kube.kubeconfig)
    assert places(result) == [("member_missing", "cp-3", BALANCER, f"{BALANCER}-{port}") for port in pools]
    assert [cause_ids(finding) for finding in result["findings"]] == [["control_plane_label_missing"]] * 2
    assert (result["unchecked"], result["sources"]) == ([], {"kubernetes": True, "octavia": True})
    register(3)
    assert sweep(0, "--kubeconfig", kube.kubeconfig)["checked"] == {"clusters": 1, "machines": 5, "pools": 2}


def test_health_a_stale_address_and_what_is_disabled(kube, octavia, sweep):
    balancer, pools = octavia.balancer(BALANCER, 6443)
    pool, name = pools[6443], f"{BALANCER}-6443"
    cluster = openstack_cluster(kube.serve("v1beta2"), balancer, {"additionalPorts": [22]})
    members = {}
    for number, machine in enumerate(["failing", "unmonitored", "disabled", "stopped", "moved"]):
        address = "10.0.0.99" if machine == "moved" else f"10.0.0.1{number}"
        cluster.machine(machine, str(uuid.uuid4()), address, state="SHUTOFF" if machine == "stopped" else None)
        members[machine] = octavia.add_member(pool, f"10.0.0.1{number}", 6443, f"{name}-{machine}")
    octavia.call("PUT", f"pools/{pool}/members/{members['disabled']}", {"member": {"admin_state_up": False}})
    for machine, member_id in members.items():
        octavia.report("member", member_id, operating_status="NO_MONITOR" if machine == "unmonitored" else "ERROR")
    octavia.report("loadbalancer", balancer, provisioning_status="ERROR")

    result = sweep(2, "--kubeconfig", kube.kubeconfig)
    assert {(f["id"], f["machine"], f["pool"]): (cause_ids(f), f["no_healthy_member"]) for f in result["findings"]} == {
        ("balancer_missing", None, f"{BALANCER}-22"): ([], True),
        ("member_missing", "moved", name): (["address_changed", "balancer_not_active"], False),
        ("member_stale", "moved", name): (["address_changed"], False),
        ("member_unhealthy", "failing", name): (["health_check_failing"], False),
    }
    octavia.report("member", members["unmonitored"], operating_status="ERROR")
    assert all(finding["no_healthy_member"] for finding in sweep(2, "--kubeconfig", kube.kubeconfig)["findings"])

    octavia.report("loadbalancer", balancer, provisioning_status="ACTIVE")
    octavia.call("PUT", f"loadbalancers/{balancer}", {"loadbalancer": {"admin_state_up": False}})
    assert sweep(0, "--kubeconfig", kube.kubeconfig)["findings"] == []


def test_the_providers_error_is_quoted_and_nova_says_which_machine_is_stopped(kube, octavia, owner, sweep, version):
    guest = owner.create({"server": server()}).physical_id("server")
    cluster = openstack_cluster(kube.serve(version), octavia.balancer(BALANCER, 6443)[0])
    cluster.machine("cp", guest, "10.0.0.11")
    name = {"v1beta1": "APIServerIngressReadyCondition", "v1beta2": "APIServerIngressReady"}[version]
    refused = condition(name, reason="LoadBalancerMemberError", message="Quota has been met")
    # The provider has not written instanceState since v0.11.
    cluster.patch("OpenStackMachine", "cp", status={"instanceState": None, "conditions": [refused]})

    [finding] = sweep(2, "--kubeconfig", kube.kubeconfig)["findings"]
    assert cause_ids(finding) == ["registration_failed"] and "Quota has been met" in str(finding["causes"])
    octavia.cloud.change("server", guest, status="SHUTOFF")
    assert sweep(0, "--kubeconfig", kube.kubeconfig)["findings"] == []


def test_a_balancer_is_missing_only_if_its_cluster_is_in_this_cloud(kube, octavia, owner, sweep):
    guest = owner.create({"server": server()}).physical_id("server")
    cluster = openstack_cluster(kube.serve("v1beta2"), str(uuid.uuid4()))
    flags = ["--kubeconfig", kube.kubeconfig]

    cluster.machine("abroad", str(uuid.uuid4()), "10.0.0.10")
    assert "another cloud" in sweep(0, *flags)["unchecked"][0]
    cluster.machine("here", guest, "10.0.0.11")
    assert places(sweep(2, *flags)) == [("balancer_missing", "", BALANCER, "")]

    wrong_path = {"cloud": {"endpoints": {"load_balancer": f"{octavia.url}/wrong"}}}
    assert sweep(3, *flags, settings=wrong_path)["findings"] == []
    no_login = dict.fromkeys(octavia.cloud.env)
    assert "no OpenStack credentials" in sweep(3, *flags, env=no_login)["unchecked"][0]

    cluster.patch("OpenStackCluster", "demo", spec={"identityRef": {"name": "cloud", "region": "RegionTwo"}})
    assert "region RegionTwo" in sweep(0, *flags)["unchecked"][0]
    cluster.patch("OpenStackCluster", "demo", spec={"apiServer": {"managedLoadBalancer": {"enabled": False}}})
    assert sweep(0, *flags)["unchecked"] == []


def test_another_projects_balancer_is_unchecked_for_a_reader(kube, octavia, sweep):
    balancer, _ = octavia.balancer(BALANCER, 6443)
    openstack_cluster(kube.serve("v1beta2"), balancer).machine("cp-0", str(uuid.uuid4()), "10.0.0.10")
    result = sweep(3, "--kubeconfig", kube.kubeconfig, env=octavia.cloud.user(role="reader").env)
    assert result["findings"] == [] and "403" in result["unchecked"][0]


def test_a_member_deleted_behind_heats_back(octavia, owner, shop, sweep):
    assert sweep(0, settings=only(owner))["checked"] == {"clusters": 1, "machines": 2, "pools": 1}
    octavia.call("DELETE", f"pools/{shop.pool}/members/{shop.web2}")
    octavia.add_member(shop.pool, "192.168.7.50", 8080)

    result = sweep(2, settings=only(owner))
    assert places(result) == [("member_missing", "web2", "shop", "web")]
    [finding] = result["findings"]
    assert (finding["cluster"], finding["namespace"]) == (shop.stack.name, owner.project_id)
    assert (finding["stack_id"], cause_ids(finding)) == (shop.stack.id, ["deleted_outside_heat"])
    assert sweep(0, settings=only(owner), env={"HEAT_WATCHDOG_BALANCERS__GRACE": "1h"})["findings"] == []

    shop.stack.act("check")
    # Heat's own check does not notice.
    shop.stack.wait_status("CHECK_COMPLETE")
    assert places(sweep(2, settings=only(owner))) == [("member_missing", "web2", "shop", "web")]

    octavia.add_member(shop.pool, "192.168.7.2", 8080)
    assert sweep(0, settings=only(owner))["findings"] == []
    octavia.call("DELETE", f"pools/{shop.pool}")
    assert places(sweep(2, settings=only(owner))) == [("balancer_missing", "", "shop", "pool")]
    octavia.call("DELETE", f"loadbalancers/{shop.lb}?cascade=true")
    assert places(sweep(2, settings=only(owner))) == [("balancer_missing", "", "lb", "")]


def test_a_stack_that_cannot_be_seen_or_compared_is_unchecked(octavia, owner, shop, sweep):
    octavia.call("DELETE", f"pools/{shop.pool}/members/{shop.web2}")
    away = only(owner, cloud={"endpoints": {"load_balancer": f"http://127.0.0.1:{free_port()}"}})
    result = sweep(3, settings=away)
    assert (result["findings"], result["sources"]) == ([], {"heat": True, "octavia": False})
    assert "sees only its own project" in sweep(3, env=octavia.cloud.user(role="reader").env)["unchecked"][0]
    own = sweep(2, env=owner.env, settings={"cloud": {"single_project": True}})
    assert (places(own), own["unchecked"]) == ([("member_missing", "web2", "shop", "web")], [])


def test_a_member_of_a_pool_outside_its_stack_and_one_aliased_to_nothing(octavia, owner, sweep):
    _, pools = octavia.balancer("shared", 80)
    nested = {"joined": member(pools[80], "192.168.7.1"), "left_out": member(pools[80], "192.168.7.2", "Maybe::Member")}
    aliases = {"resource_registry": {"Maybe::Member": "OS::Heat::None"}}
    with octavia.cloud.log_in("admin") as admin:
        stack = admin.create({"node": resource("node.yaml")}, files={"node.yaml": nested}, environment=aliases)
        stack.wait_status("CREATE_COMPLETE")
        settings = {"stacks": {"include": {"names": [stack.name]}}}
        assert sweep(0, settings=settings)["checked"] == {"clusters": 1, "machines": 1, "pools": 1}
        octavia.call("DELETE", f"pools/{pools[80]}/members/{stack.physical_id('node/joined')}")
        assert places(sweep(2, settings=settings)) == [("member_missing", "node/joined", "shared", "shared-80")]


def test_the_daemon_walks_a_stack_once_for_each_update(octavia, owner, shop, product):
    def walks():
        return sum(f"{shop.stack.id}/resources?" in request["target"] for request in octavia.cloud.requests())

    def wait_sweeps(count):
        target = (daemon.metric("balancer_sweeps_total") or 0) + count
        eventually(lambda: (daemon.metric("balancer_sweeps_total") or 0) >= target, "more sweeps")

    def found():
        return places(daemon.get("/api/v1/balancers").json())

    # Heat is polled only once, and then has no reason to look at a finished stack. So every walk is a sweep's.
    settings = only(owner, balancers={"heat": True, "interval": "500ms", "grace": "0s"}, poll={"interval": "1h"})
    daemon = product.daemon(env=octavia.cloud.env, settings=settings)
    eventually(lambda: daemon.metric("balancer_checked", kind="pools") == 1, "the pool to be checked")
    eventually(lambda: daemon.metric("polls_total", result="ok"), "the one poll")
    octavia.call("DELETE", f"pools/{shop.pool}/members/{shop.web2}")
    eventually(lambda: found() == [("member_missing", "web2", "shop", "web")], "the finding")
    wait_sweeps(2)
    assert walks() == 1

    del shop.template["web2"]
    shop.stack.update(shop.template, environment=shop.aliases)
    shop.stack.wait_status("UPDATE_COMPLETE")
    eventually(lambda: found() == [], "the finding to go with its resource")


def magnum_with_balancers(octavia, owner, without=None):
    """Magnum's own templates, with master_lb_enabled. The guests' deployments are left out, so that it finishes."""
    options = octavia.cloud.cluster(True, {"number_of_masters": 2, "number_of_minions": 0})
    registry = options["environment"]["resource_registry"]
    for kind in ("LoadBalancer", "Listener", "Pool", "HealthMonitor", "PoolMember"):
        registry[OPTIONAL + kind] = f"OS::Octavia::{kind}"
    registry["OS::Heat::SoftwareDeployment"] = "OS::Heat::None"
    options["parameters"] |= {"octavia_provider": "noop_driver"}
    if without:
        path = f"{magnum_cluster.PREFIX}k8s_fedora_coreos_v1/templates/kubemaster.yaml"
        master = json.loads(options["files"][path])
        del master["resources"][without]
        options["files"] = options["files"] | {path: json.dumps(master)}
    return owner.create(**options).wait_status("CREATE_COMPLETE"), options["parameters"]["cluster_uuid"]


def test_each_master_of_a_magnum_cluster_belongs_in_both_pools(octavia, owner, sweep):
    stack, cluster_uuid = magnum_with_balancers(octavia, owner, without="etcd_pool_member")
    ids = {path: row["physical_resource_id"] for path, row in stack.resources().items()}
    api, etcd = ids["api_lb/pool"], ids["etcd_lb/pool"]
    addresses = [
        octavia.call("GET", f"pools/{api}/members/{ids[f'kube_masters/{n}/api_pool_member']}")["member"]["address"]
        for n in (0, 1)
    ]

    def found(expect):
        findings = sweep(expect, settings=only(owner))["findings"]
        assert all(finding["magnum_cluster"] == cluster_uuid for finding in findings)
        pool = lambda finding: "etcd" if "etcd_lb" in finding["pool"] else "api"  # noqa: E731
        return sorted((f["id"], (f["machine"] or "").removeprefix(stack.name), pool(f), cause_ids(f)) for f in findings)

    octavia.add_member(etcd, addresses[0], 2379)
    assert found(2) == [("member_missing", "-master-1", "etcd", ["member_not_declared"])]
    octavia.add_member(etcd, addresses[1], 2379)
    assert found(0) == []

    octavia.call("DELETE", f"pools/{api}/members/{ids['kube_masters/0/api_pool_member']}")
    octavia.report("member", ids["kube_masters/1/api_pool_member"], operating_status="ERROR")
    octavia.add_member(etcd, "10.0.0.77", 2379)
    assert found(2) == [
        ("member_missing", "-master-0", "api", ["deleted_outside_heat"]),
        ("member_stale", "", "etcd", []),
        ("member_unhealthy", "-master-1", "api", ["health_check_failing"]),
    ]
    octavia.cloud.change("server", ids["kube_masters/1/kube-master"], status="SHUTOFF")
    assert [finding[0] for finding in found(2)] == ["member_missing", "member_stale"]


@pytest.mark.full
def test_a_magnum_cluster_without_a_balancer_raises_nothing(octavia, owner, sweep):
    options = octavia.cloud.cluster(False, {"number_of_minions": 0})
    options["environment"]["resource_registry"]["OS::Heat::SoftwareDeployment"] = "OS::Heat::None"
    owner.create(**options).wait_status("CREATE_COMPLETE")
    result = sweep(0, settings=only(owner))
    assert (result["unchecked"], result["checked"]["clusters"]) == ([], 0)
