"""The page in Chromium, over a real Heat and a real Octavia."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from harness.balancers import NO_GRACE, Cluster, Octavia
from harness.browser import names
from harness.lab import only, private_lab
from resources import one_deployment, ref, resource

POLL = {"interval": "1s", "request_timeout": "5m"}


def test_a_stall_is_followed_to_its_completion_and_its_deletion(product, lab, tenant, visit):
    stack = tenant.create(one_deployment(actions=["CREATE", "DELETE"]), timeout=60)
    stack.wait_deployment("deploy")
    settings = only(tenant, poll=POLL, allowance=[{"path": "deploy", "wait": "3s"}])
    daemon = product.daemon(env=lab.env, settings=settings)
    page = visit(daemon.url)
    expect(page.locator(".verdict")).to_have_text("stalled")
    names(page).click()
    headline = page.locator("#headline")
    expect(page.locator("#waits")).to_contain_text("Waits for deploy: no signal for")
    expect(page.locator("#timeline .blocks .name")).to_have_text("deploy")

    stack.signal("deploy")
    expect(headline).to_contain_text("CREATE completed after")
    expect(page.locator("#progress")).to_have_text("3 of 3 resources complete")
    expect(page.locator("#past .verdict")).to_have_text("completed")

    stack.delete()
    expect(headline).to_contain_text("DELETE stalled")
    expect(page.locator("#timeline h2")).to_have_text("Timeline of the DELETE")
    stack.signal("deploy")
    expect(headline).to_contain_text("DELETE completed after")
    expect(page.locator("#past .verdict")).to_have_text(["completed", "completed"])
    page.locator("#past tr", has=page.locator(".name", has_text="CREATE")).locator(".open").click()
    expect(headline).to_have_text(re.compile(r"CREATE completed after .* \(\d{4}-\d\d-\d\d "))


@pytest.fixture(scope="module")
def octavia(balancer_servers):
    with private_lab() as cloud:
        yield Octavia(balancer_servers, cloud)


@pytest.fixture
def owner(octavia):
    with octavia.cloud.user() as user:
        yield user


@pytest.mark.full
@pytest.mark.needs("lab")
def test_a_member_that_is_deleted_behind_heats_back_comes_and_goes(product, octavia, owner, visit):
    tcp = {"protocol": "TCP"}
    template = {
        "lb": resource("OS::Octavia::LoadBalancer", name="shop", vip_subnet=octavia.cloud.network()["subnet"]),
        "listener": resource("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol_port=80, **tcp),
        "pool": resource("OS::Octavia::Pool", name="web", listener=ref("listener"), lb_algorithm="ROUND_ROBIN", **tcp),
        "web1": resource("OS::Octavia::PoolMember", pool=ref("pool"), address="192.168.7.1", protocol_port=8080),
    }
    stack = owner.create(template).wait_status("CREATE_COMPLETE")
    pool, member = stack.physical_id("pool"), stack.physical_id("web1")
    settings = only(owner, poll=POLL, balancers={"heat": True, "interval": "1s"})
    page = visit(product.daemon(env=octavia.cloud.env | NO_GRACE, settings=settings).url + "/balancers")
    expect(page.locator(".empty h2")).to_have_text("No findings")

    octavia.call("DELETE", f"pools/{pool}/members/{member}")
    expect(page.locator(".finding")).to_contain_text("web1 is not in pool web of shop")
    expect(page.locator(".command code")).to_have_text(f"openstack loadbalancer member list {pool}")
    octavia.add_member(pool, "192.168.7.1", 8080)
    expect(page.locator(".empty h2")).to_have_text("No findings")


@pytest.mark.full
@pytest.mark.needs("lab")
def test_a_finding_with_no_cause_gives_a_command_with_the_pools_id(product, kube, octavia, visit):
    balancer, pools = octavia.balancer("kubeapi", 6443)
    spec = {"controlPlaneEndpoint": {"host": "10.0.0.5", "port": 6443}, "apiServerLoadBalancer": {}}
    status = {"ready": True, "apiServerLoadBalancer": {"id": balancer, "name": "kubeapi"}}
    Cluster(kube.serve("v1beta1"), "OpenStack", "demo", spec, status).machine("cp-0", str(uuid.uuid4()), "10.0.0.10")
    settings = {"poll": POLL, "balancers": {"kubeconfig": kube.kubeconfig, "interval": "1s"}}
    page = visit(product.daemon(env=octavia.cloud.env | NO_GRACE, settings=settings).url)
    page.get_by_role("link", name="See the load balancers").click()
    expect(page.locator(".finding")).to_contain_text("cp-0 is not in pool kubeapi-6443")
    expect(page.locator(".cause")).to_have_count(0)
    expect(page.locator(".command code")).to_have_text(f"openstack loadbalancer member list {pools[6443]}")
