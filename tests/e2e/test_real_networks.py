"""The rules that read Neutron, against a real one: as an admin with the documented credential, and as a member."""

import pytest

from cloud import SILENT_HANG
from harness.real_cloud import assert_causes, assert_no_cause, hung_cluster, waiting_stack
from harness.reports import the_blocker
from magnum_cluster import MASTER_DEPLOYMENT
from resources import one_deployment, ref, resource, server
from test_causes_callback import BY_ADDRESS, BY_NAME, PUBLIC_RESOLVER


@pytest.fixture
def explain(real_cloud_explain):
    return real_cloud_explain


@pytest.fixture
def tenant(real_cloud_tenant):
    return real_cloud_tenant


def change(user, made, kind, **fields):
    user.neutron("PUT", f"/{kind}s/{made[kind]}", {kind: fields})


def assert_only_admin_finds(reports, cause_id, saying, hidden):
    """The member has no cause, and is told what it cannot see."""
    assert_causes({"admin": reports["admin"]}, cause_id, saying=saying)
    assert_causes({"member": reports["member"]})
    assert hidden in str(reports["member"]["unchecked"])


def test_the_reference_case(explain, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(SILENT_HANG)
    stack = hung_cluster(tenant)
    reports, subnet = explain(stack), stack.physical_id("network/private_subnet")
    from_neutron = [f"subnet {subnet} hands out 8.8.8.8", f"subnet {subnet} is 10.0.0.0/24"]
    assert_causes(reports, "callback_unresolvable", "callback_inside_guest_subnet", saying=from_neutron)
    for report in reports.values():
        assert the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")["server"]["status"] == "ACTIVE"


def test_callback_unresolvable(explain, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(BY_NAME)
    made = tenant.network(**PUBLIC_RESOLVER)
    stack = waiting_stack(tenant, made)
    assert_causes(explain(stack), "callback_unresolvable", saying=["controller", "8.8.8.8", made["subnet"]])
    # With no resolver named, the subnet hands out Neutron's own.
    for resolvers in (["8.8.8.8", "10.20.0.53"], []):
        change(tenant, made, "subnet", dns_nameservers=resolvers)
        assert_no_cause(explain(stack))


def test_callback_inside_guest_subnet(explain, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(BY_ADDRESS)
    made = tenant.network("10.0.0.0/24", allocation_pools=[{"start": "10.0.0.100", "end": "10.0.0.200"}])
    stack = waiting_stack(tenant, made)
    # Neither a route that is no more specific, nor the address on another network, clears it.
    change(tenant, made, "subnet", host_routes=[{"destination": "10.0.0.0/8", "nexthop": "10.0.0.1"}])
    holder = {"fixed_ips": [{"ip_address": "10.0.0.10"}]}
    tenant.add("port", network_id=tenant.network("10.0.0.0/24", router=False)["network"], **holder)
    assert_causes(explain(stack), "callback_inside_guest_subnet", saying=["10.0.0.10", made["subnet"]])

    change(tenant, made, "subnet", host_routes=[{"destination": "10.0.0.10/32", "nexthop": "10.0.0.1"}])
    assert_no_cause(explain(stack))

    change(tenant, made, "subnet", host_routes=[])
    tenant.add("port", network_id=made["network"], **holder)
    assert_no_cause(explain(stack))


def test_no_route_out_through_a_router_without_a_gateway(explain, tenant):
    made = tenant.network(gateway=False)
    stack = waiting_stack(tenant, made)
    assert_causes(explain(stack), "no_route_out", saying=["no external gateway", made["router"]])
    change(tenant, made, "router", routes=[{"destination": "0.0.0.0/0", "nexthop": "192.168.7.254"}])
    assert_no_cause(explain(stack))


def test_no_route_out_without_a_router(explain, tenant):
    made = tenant.network(router=False)
    stack = waiting_stack(tenant, made)
    reports = explain(stack)
    assert_only_admin_finds(reports, "no_route_out", ["no router", made["network"]], "provider network")
    # A tenant's own appliance.
    tenant.add("port", network_id=made["network"], fixed_ips=[{"ip_address": "192.168.7.1"}])
    assert_no_cause(explain(stack))


def test_no_route_out_without_a_gateway(explain, tenant):
    made = tenant.network(router=False, gateway_ip=None)
    stack = waiting_stack(tenant, made)
    assert_only_admin_finds(explain(stack), "no_route_out", ["it has no gateway", made["subnet"]], "provider network")
    change(tenant, made, "subnet", host_routes=[{"destination": "0.0.0.0/0", "nexthop": "192.168.7.254"}])
    assert_no_cause(explain(stack))


def test_one_way_out_of_two_networks_is_enough(explain, tenant):
    networks = tenant.network("192.168.1.0/24", router=False), tenant.network("192.168.2.0/24")
    assert_no_cause(explain(waiting_stack(tenant, networks=[{"network": made["network"]} for made in networks])))


def test_an_external_network_needs_no_router_and_may_hold_the_address(
    explain, real_cloud, tenant, real_cloud_hand_guests
):
    real_cloud_hand_guests(BY_ADDRESS)
    made = tenant.network("10.0.0.0/24", router=False, allocation_pools=[{"start": "10.0.0.100", "end": "10.0.0.200"}])
    # In this order, since Nova does not let a member boot on an external network.
    stack = waiting_stack(tenant, made)
    change(real_cloud.admin, made, "network", **{"router:external": True})
    assert_no_cause(explain(stack))


def test_a_provider_network_needs_no_router(explain, real_cloud, tenant):
    vlan = {"provider:network_type": "vlan", "provider:physical_network": "physnet"}
    network = real_cloud.admin.add("network", project_id=tenant.project_id, **vlan)
    tenant.add("subnet", network_id=network, cidr="172.20.0.0/24", ip_version=4)
    assert_no_cause(explain(waiting_stack(tenant, {"network": network})))


def test_a_network_that_the_stack_made_is_not_a_providers(explain, tenant):
    network = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="192.168.7.0/24"),
    }
    stack = tenant.create(network | one_deployment(server(networks=[{"subnet": ref("subnet")}])))
    stack.wait_deployment("deploy")
    assert_causes(explain(stack), "no_route_out", saying=["no router"])


def test_a_network_that_another_project_shares(explain, real_cloud, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(BY_ADDRESS)
    other = real_cloud.user()
    made = other.network("10.0.0.0/24", allocation_pools=[{"start": "10.0.0.100", "end": "10.0.0.200"}])
    other.share(made["network"], tenant)
    stack = waiting_stack(tenant, made)
    assert_only_admin_finds(explain(stack), "callback_inside_guest_subnet", ["no port on it"], "holds 10.0.0.10")
    other.add("port", network_id=made["network"], fixed_ips=[{"ip_address": "10.0.0.10"}])
    assert_no_cause(explain(stack))
    change(other, made, "router", external_gateway_info={})
    assert_only_admin_finds(explain(stack), "no_route_out", [made["router"]], "another project")


def test_a_router_without_a_gateway_leads_to_its_other_subnets(explain, tenant, real_cloud_hand_guests):
    real_cloud_hand_guests(BY_ADDRESS | {"keystone": "http://10.0.0.10:5000"})
    made = tenant.network(gateway=False)
    stack = waiting_stack(tenant, made)

    def attach(cidr):
        interface = {"subnet_id": tenant.network(cidr, router=False)["subnet"]}
        tenant.neutron("PUT", f"/routers/{made['router']}/add_router_interface", interface)

    attach("10.0.1.0/24")
    assert_causes(explain(stack), "no_route_out")
    attach("10.0.0.0/24")
    assert_no_cause(explain(stack))
