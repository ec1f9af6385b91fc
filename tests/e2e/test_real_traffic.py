"""guest_traffic_blocked against a real Neutron: as an admin with the documented credential, and as a member."""

import pytest

from harness.real_cloud import ACCESS_RULES, assert_causes, assert_no_cause, documented_credential, waiting_stack
from harness.reports import cause_ids

BLOCKED = "guest_traffic_blocked"
NEW_SINCE_FIRST_RELEASE = ("os-services", "security-groups", "floatingips", "bgpvpns", "/diagnostics")


@pytest.fixture
def explain(real_cloud_explain):
    return real_cloud_explain


@pytest.fixture(scope="module")
def owner(real_cloud):
    with real_cloud.user() as user:
        yield user


@pytest.fixture(scope="module")
def made(owner):
    return owner.network()


@pytest.fixture(scope="module")
def stack(owner, made):
    return waiting_stack(owner, made)


@pytest.fixture(scope="module")
def port(owner, stack):
    [port] = owner.neutron("GET", f"/ports?device_id={stack.physical_id('server')}")["ports"]
    return port


@pytest.fixture
def change(real_cloud):
    """change(kind, id, field=…), for one test."""
    undo = []

    def put(kind, object_id, **fields):
        path = f"/{kind}s/{object_id}"
        before = real_cloud.admin.neutron("GET", path)[kind]
        undo.append((path, {kind: {key: before[key] for key in fields}}))
        real_cloud.admin.neutron("PUT", path, {kind: fields})

    yield put
    for path, body in reversed(undo):
        real_cloud.admin.neutron("PUT", path, body)


def test_a_disabled_port(explain, stack, port, change):
    assert_no_cause(explain(stack))
    change("port", port["id"], admin_state_up=False)
    assert_causes(explain(stack), BLOCKED, saying=["its port is disabled", port["id"]])


def test_a_disabled_router(explain, stack, made, change):
    change("router", made["router"], admin_state_up=False)
    assert_causes(explain(stack), BLOCKED, saying=["its router is disabled", made["router"]])
    change("subnet", made["subnet"], host_routes=[{"destination": "0.0.0.0/0", "nexthop": "192.168.7.254"}])
    assert_no_cause(explain(stack))


def test_snat_off(explain, owner, stack, made, port, change):
    outside = owner.neutron("GET", f"/routers/{made['router']}")["router"]["external_gateway_info"]["network_id"]
    change("router", made["router"], external_gateway_info={"network_id": outside, "enable_snat": False})
    assert_causes(explain(stack), BLOCKED, saying=["SNAT off", made["router"]])
    floating = owner.add("floatingip", floating_network_id=outside, port_id=port["id"])
    try:
        assert_no_cause(explain(stack))
    finally:
        owner.neutron("DELETE", f"/floatingips/{floating}")


def test_no_egress_rule(explain, owner, stack, port, change):
    group = owner.add("security_group", name="strict")
    query = f"security_group_id={group}&ethertype=IPv4"
    [all_out] = owner.neutron("GET", f"/security-group-rules?{query}")["security_group_rules"]
    owner.neutron("DELETE", f"/security-group-rules/{all_out['id']}")

    def allow(**rule):
        owner.add("security_group_rule", security_group_id=group, direction="egress", **rule)

    # The rule for IPv6 is still there.
    allow(protocol="udp")
    allow(protocol="tcp", port_range_min=22, port_range_max=80)
    change("port", port["id"], security_groups=[group])
    assert_causes(explain(stack), BLOCKED, saying=["no security group rule", group])
    allow(protocol="tcp", port_range_min=443, port_range_max=9000)
    assert_no_cause(explain(stack))


def test_no_security_group_blocks_only_under_port_security(explain, stack, port, change):
    change("port", port["id"], security_groups=[])
    assert_causes(explain(stack), BLOCKED, saying=["port security on"])
    change("port", port["id"], port_security_enabled=False)
    assert_no_cause(explain(stack))


def test_the_first_releases_rules_give_all_that_they_can(explain, real_cloud, stack, made, change):
    rules = [rule for rule in ACCESS_RULES if not rule["path"].endswith(NEW_SINCE_FIRST_RELEASE)]
    change("router", made["router"], external_gateway_info={})
    report = explain(stack, admin=documented_credential(real_cloud, rules))["admin"]
    assert cause_ids(report) == {"no_route_out"} and report["blockers"][0]["server"]["status"] == "ACTIVE"
    refused = {line.split(" (")[0] for line in report["unchecked"] if "401" in line}
    assert refused == {"the compute host", "the guest's traffic", "the guest's security groups", "BGP VPNs"}
    assert "401" not in str(explain(stack)["admin"]["unchecked"])
