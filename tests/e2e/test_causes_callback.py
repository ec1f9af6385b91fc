"""Causes on the guest's way back to Heat, each with its near misses. They change the catalog, so the lab is private."""

import pytest

from cloud import SILENT_HANG, WELL_NAMED
from harness.lab import private_lab
from harness.product import eventually, free_port
from harness.reports import cause_ids, the_cause, words
from magnum_cluster import MASTER_DEPLOYMENT
from resources import deployment, one_deployment, one_wait_condition, ref, resource, server

BY_NAME = WELL_NAMED | {"keystone": SILENT_HANG["keystone"]}
BY_ADDRESS = WELL_NAMED | {"heat": SILENT_HANG["heat"]}
PUBLIC_RESOLVER = {"dns_nameservers": ["8.8.8.8"]}


@pytest.fixture(scope="module")
def lab():
    with private_lab() as lab:
        yield lab


@pytest.fixture
def guests(lab, tenant):
    """guests(addresses, network, …) gives for each network a stack whose guest was handed these addresses."""

    def create(addresses, *networks, **properties):
        lab.hand_guests(**addresses)
        tenant.log_in()
        stacks = [tenant.create(one_deployment(server(network), **properties)) for network in networks]
        for stack in stacks:
            stack.wait_deployment("deploy")
        return stacks

    return create


def test_the_reference_case_has_exactly_its_two_causes(explain, lab, tenant):
    lab.hand_guests(**SILENT_HANG)
    tenant.log_in()
    stack = tenant.magnum(neutron=True)
    stack.wait_deployment(MASTER_DEPLOYMENT)
    report = explain(stack)
    assert {(cause["id"], cause["confidence"]) for cause in report["causes"]} == {
        ("callback_unresolvable", "likely"),
        ("callback_inside_guest_subnet", "likely"),
    }
    assert stack.physical_id("network/private_subnet") in the_cause(report, "callback_unresolvable")["next"]


def test_the_same_cluster_with_public_names_has_none(explain, lab, tenant):
    lab.hand_guests(**WELL_NAMED)
    tenant.log_in()
    stack = tenant.magnum(auth_url=WELL_NAMED["keystone"] + "/v3", magnum_url="https://magnum.cloud.example.com/v1")
    stack.wait_deployment(MASTER_DEPLOYMENT)
    assert explain(stack)["causes"] == []


def test_callback_unresolvable(explain, lab, guests):
    own_resolver = lab.network(dns_nameservers=["8.8.8.8", "10.20.0.53"])
    case, near_miss = guests(BY_NAME, lab.network(**PUBLIC_RESOLVER), own_resolver)
    assert "controller" in words(the_cause(explain(case), "callback_unresolvable"))
    assert cause_ids(explain(near_miss)) == set()


def test_callback_inside_guest_subnet(explain, lab, guests):
    held = lab.network("10.0.0.0/24")
    lab.neutron("port", network_id=held["network"], fixed_ips=[{"ip_address": "10.0.0.10"}])
    routed = lab.network("10.0.0.0/24", host_routes=[{"destination": "10.0.0.10/32", "nexthop": "10.0.0.1"}])
    case, *near_misses = guests(BY_ADDRESS, lab.network("10.0.0.0/24"), lab.network("10.0.1.0/24"), held, routed)
    assert "10.0.0.10" in words(the_cause(explain(case), "callback_inside_guest_subnet"))
    assert [cause_ids(explain(stack)) for stack in near_misses] == [set(), set(), set()]


def test_a_signal_that_came_back_the_same_way_clears_them(explain, lab, tenant):
    lab.hand_guests(**SILENT_HANG)
    tenant.log_in()
    guest = server(lab.network("10.0.0.0/24", **PUBLIC_RESOLVER))
    stack = tenant.create(one_deployment(guest) | {"second": deployment(after="deploy")})
    stack.wait_deployment("deploy")
    suspected = {"callback_unresolvable", "callback_inside_guest_subnet"}
    assert cause_ids(explain(stack)) == suspected

    # Two likely causes cut the allowance, here to a second.
    def stalled_early():
        report = explain(stack, verdict={"allowance_max": "1000s", "callback_share": 0.001})
        return report["verdict"] == "stalled"

    eventually(stalled_early)
    stack.signal("deploy")
    stack.wait_deployment("second")
    assert cause_ids(explain(stack)) == {"script_running"}


def test_callback_loopback(explain, lab, guests):
    [case] = guests({}, lab.network())
    assert "127.0.0.1" in words(the_cause(explain(case), "callback_loopback"))
    [near_miss] = guests(WELL_NAMED, lab.network())
    assert cause_ids(explain(near_miss)) == set()


def test_a_signed_url_is_judged_by_its_own_host(explain, lab, guests):
    networks = lab.network(**PUBLIC_RESOLVER), lab.network(dns_nameservers=["10.20.0.53"])
    addresses = WELL_NAMED | {"cfn": "http://heat-cfn:8000"}
    case, near_miss = guests(addresses, *networks, signal_transport="CFN_SIGNAL")
    cause = the_cause(explain(case), "callback_unresolvable")
    assert "heat-cfn" in words(cause) and "Signature" not in words(cause)
    assert cause_ids(explain(near_miss)) == set()


def test_a_wait_conditions_handle_is_judged_too(explain, lab, tenant):
    lab.hand_guests(**BY_ADDRESS)
    tenant.log_in()
    script = {"get_attr": ["handle", "curl_cli"]}
    guest = server(lab.network("10.0.0.0/24"), user_data_format="RAW", user_data=script)
    resources = one_wait_condition() | {"server": guest}
    stack = tenant.create(resources)
    stack.wait_event("ready", "state changed")
    stack.wait_resource("server", "COMPLETE")
    report = explain(stack)
    assert cause_ids(report) == {"callback_inside_guest_subnet"} and "[clients_heat]" not in str(report["unchecked"])
    # The handle keeps the address that it gave out, whatever the catalog says now.
    lab.hand_guests(**WELL_NAMED)
    assert "10.0.0.10" in words(the_cause(explain(stack), "callback_inside_guest_subnet"))


def test_a_handle_whose_address_was_not_given_out_is_unchecked(explain, lab, tenant):
    lab.hand_guests(**BY_ADDRESS)
    tenant.log_in()
    guest = server(lab.network("10.0.0.0/24"), user_data_format="RAW", user_data={"get_attr": ["handle", "token"]})
    stack = tenant.create(one_wait_condition() | {"server": guest})
    stack.wait_event("ready", "state changed")
    stack.wait_resource("server", "COMPLETE")
    report = explain(stack)
    assert cause_ids(report) == set() and "[clients_heat] endpoint_type" in str(report["unchecked"])


def test_callback_internal_endpoint(explain, lab, guests):
    inside = "https://heat-cfn.internal.example.com"
    [stack] = guests(WELL_NAMED | {"cfn": inside}, lab.network(), signal_transport="CFN_SIGNAL")
    try:
        lab.set_endpoint("cloudformation", "internal", inside + "/v1")
        assert "callback_internal_endpoint" not in cause_ids(explain(stack))
        lab.hand_guests(**WELL_NAMED)
        assert "heat-cfn.internal.example.com" in words(the_cause(explain(stack), "callback_internal_endpoint"))
    finally:
        lab.set_endpoint("cloudformation", "internal", lab.own_endpoints["cloudformation"])


def test_callback_region_missing(explain, lab, tenant):
    lab.hand_guests(**WELL_NAMED)
    region = "RegionGone"
    lab.add("region", id=region)
    endpoints = [
        lab.add("endpoint", region_id=region, **{key: endpoint[key] for key in ("service_id", "interface", "url")})
        for endpoint in lab.keystone("GET", "/endpoints")["endpoints"]
    ]
    tenant.log_in()
    resources = one_deployment(resource("DeployedServer"), server=ref("server"))
    try:
        stack = tenant.create(resources, headers={"X-Region-Name": region})
        stack.wait_deployment("deploy")
        assert "callback_region_missing" not in cause_ids(explain(stack))
    finally:
        for endpoint in endpoints:
            lab.keystone("DELETE", f"/endpoints/{endpoint}")
    assert region in words(the_cause(explain(stack), "callback_region_missing"))


def test_no_route_out(explain, lab, guests):
    provider = lab.network(router=False)
    lab.change("network", provider["network"], **{"router:external": True, "provider:network_type": "flat"})
    networks = lab.network(router=False), lab.network(gateway=False), lab.network(), provider
    no_router, no_gateway, *near_misses = guests(WELL_NAMED, *networks)
    the_cause(explain(no_router), "no_route_out")
    the_cause(explain(no_gateway), "no_route_out")
    assert [cause_ids(explain(stack)) for stack in near_misses] == [set(), set()]


def test_a_neutron_that_refuses_leaves_the_network_unchecked(explain, lab, guests):
    [stack] = guests(SILENT_HANG, lab.network("10.0.0.0/24", router=False, **PUBLIC_RESOLVER))
    lab.refuse("/network/", 403)
    try:
        report = explain(stack)
    finally:
        lab.refuse("/network/", None)
    assert cause_ids(report) == set()
    assert any("network" in reason.lower() or "neutron" in reason.lower() for reason in report["unchecked"])


# Where the probe is on, every public endpoint is on loopback.


def test_callback_service_down(explain, lab, guests):
    [stack] = guests({"heat": f"http://127.0.0.1:{free_port()}"}, lab.network())
    assert "callback_service_down" not in cause_ids(explain(stack))
    the_cause(explain(stack, evidence={"probe": True}), "callback_service_down")
    lab.hand_guests()
    assert "callback_service_down" not in cause_ids(explain(stack, evidence={"probe": True}))


def test_callback_tls(explain, lab, guests, lab_authority):
    settings = {"evidence": {"probe": True}, "cloud": {"cacert": lab_authority.file}}
    [stack] = guests({"heat": lab_authority.front(lab.heat_url, valid_for="DNS:other.example.com")}, lab.network())
    the_cause(explain(stack, **settings), "callback_tls")
    lab.hand_guests(heat=lab_authority.front(lab.heat_url))
    assert not cause_ids(explain(stack, **settings)) & {"callback_tls", "callback_service_down"}


def test_a_private_ca_that_only_this_host_is_known_to_trust(explain, lab, tenant, lab_authority):
    settings = {"evidence": {"probe": True}, "cloud": {"cacert": lab_authority.file}}
    lab.hand_guests(heat=lab_authority.front(lab.heat_url))
    tenant.log_in()
    cluster = tenant.magnum(auth_url=lab.keystone_url, magnum_url=lab.keystone_url, verify_ca=True)
    other = tenant.create(one_deployment())
    cluster.wait_deployment(MASTER_DEPLOYMENT)
    other.wait_deployment("deploy")
    assert "private CA" in the_cause(explain(cluster, **settings), "callback_tls")["summary"]
    report = explain(other, **settings)
    assert "callback_tls" not in cause_ids(report) and "private CA" in str(report["unchecked"])
