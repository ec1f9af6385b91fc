"""The lab's own instruments: the stand-in speaks as the API references do, and the audit can fail."""

import json

import pytest

from harness import read_only
from harness.product import ROOT

REFERENCE = json.loads((ROOT / "tests/fixtures/api-reference-fields.json").read_text())["replies"]
STACK = "/v1/abc/stacks/deb/1234"


def field_names(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from field_names(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            name = prefix + ("*" if prefix == "addresses." else key)
            yield name
            yield from field_names(item, name + ".")


@pytest.fixture(scope="module")
def replies(lab):
    routes = [{"destination": "10.0.0.10/32", "nexthop": "10.0.0.1"}]
    made = lab.network("10.0.0.0/24", dns_nameservers=["8.8.8.8"], host_routes=routes)
    boot = {"server": {"name": "guest", "networks": [{"uuid": made["network"]}]}}
    server_id = lab.standin("POST", "/compute/v2.1/servers", boot)["server"]["id"]
    lab.change("server", server_id, status="ERROR", fault="No valid host", console="login:")
    server = f"/compute/v2.1/servers/{server_id}"

    def create_and_show(collection, kind):
        object_id = lab.standin("POST", collection, {kind: {}})[kind]["id"]
        return lab.standin("GET", f"{collection}/{object_id}")[kind]

    return {kind: lab.standin("GET", f"/network/v2.0/{kind}s/{made[kind]}")[kind] for kind in made} | {
        "server": lab.standin("GET", server)["server"],
        "instance_actions": lab.standin("GET", f"{server}/os-instance-actions"),
        "console": lab.standin("POST", f"{server}/action", {"os-getConsoleOutput": {"length": 5}}),
        "interfaces": lab.standin("GET", f"{server}/os-interface"),
        "port": lab.standin("GET", f"/network/v2.0/ports?device_id={server_id}")["ports"],
        "volume": create_and_show("/volume/v3/abc/volumes", "volume"),
        "loadbalancer": create_and_show("/load-balancer/v2/lbaas/loadbalancers", "loadbalancer"),
    }


@pytest.mark.parametrize("kind", REFERENCE)
def test_the_standin_uses_only_the_references_fields(replies, kind):
    used = set(field_names(replies[kind]))
    assert used
    assert used - set(REFERENCE[kind]["fields"].split()) == set()


def test_ports_are_found_by_address_and_network(lab):
    here, _elsewhere = lab.network("10.9.0.0/24"), lab.network("10.9.0.0/24")

    def owners(address):
        query = f"network_id={here['network']}&fixed_ips=ip_address%3D{address}"
        return [port["device_id"] for port in lab.standin("GET", f"/network/v2.0/ports?{query}")["ports"]]

    assert owners("10.9.0.1") == [here["router"]]
    assert owners("10.9.0.10") == []


@pytest.mark.parametrize(
    ("service", "method", "target", "body"),
    [
        ("heat", "DELETE", STACK + "?resolve_outputs=false", []),
        ("heat", "GET", STACK, []),
        ("heat", "GET", STACK + "/resources?with_detail=true", []),
        ("heat", "GET", STACK + "/resources/handle", []),
        ("heat", "POST", STACK + "/resources/handle/signal", []),
        ("heat", "GET", "/v1/abc/software_deployments/1234", []),
        ("standin", "POST", "/compute/v2.1/servers/1234/action", ["reboot"]),
        ("elsewhere", "GET", "http://controller:5000/v3", []),
    ],
)
def test_the_audit_refuses_a_call_with_side_effects(service, method, target, body):
    harmless = {"service": "heat", "method": "GET", "target": STACK + "?resolve_outputs=False", "body": []}
    harmful = {"service": service, "method": method, "target": target, "body": body}
    assert read_only.faults([harmless, harmful], expected=True) == [f"1 x {method} {target} to {service}"]


def test_the_audit_fails_when_it_has_seen_nothing():
    assert read_only.faults([], expected=True)


def test_the_products_requests_are_recorded(product, lab):
    operator = lab.user(role="admin")
    product.run("check", env=operator.env, expect=0)
    assert any(request["target"].startswith(f"/v1/{operator.project_id}/stacks") for request in lab.requests())
