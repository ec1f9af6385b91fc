"""The light lab's stand-in and the real Nova and Neutron are taken through the same steps, and their replies compared.

The stand-in may leave a field out altogether. Whatever it does say must be what the real service says.
"""

import json
import re
import uuid

import pytest

from cloud import Cloud, Refused
from harness.real_cloud import act, break_server, wait_server
from standin_objects import FLAVOR, IMAGE

NAME = "twin"
CONSOLE = "first\n[  \x1b[0;32mOK\x1b[0m  ] second\nlogin: \n"
# What differs from run to run keeps only its form.
FORMS = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UUID",
    r"\b[0-9a-f]{32}\b": "ID",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "TIME",
    r"(?<=TIME\.)\d{6}": "FRACTION",
    r"net-[0-9a-f]{8}": "NETWORK",
    r"http://127\.0\.0\.1:\d+(/compute)?": "ORIGIN",
    r"\b10\.9\.0\.1\d\d\b": "ADDRESS",
    r'(?<="details": ")(\\.|[^"\\])+': "TRACEBACK",
}


def forms(replies):
    text = json.dumps(replies)
    for pattern, form in FORMS.items():
        text = re.sub(pattern, form, text)
    return json.loads(text)


def fields(value, path=""):
    """(path, value) for each leaf, and for each list its length."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}/{key}")
    elif isinstance(value, list):
        yield f"{path}/length", len(value)
        for index, item in enumerate(value):
            yield from fields(item, f"{path}/{index}")
    else:
        yield path, value


def differences(standin, real):
    """A field that the stand-in gives in one reply, it must give wherever the real service does."""
    standin, real = ({step: dict(fields(reply)) for step, reply in forms(side).items()} for side in (standin, real))
    known = {path for reply in standin.values() for path in reply}
    pairs = {
        (step, path): (standin[step].get(path, "absent"), real[step].get(path, "absent"))
        for step in real
        for path in sorted(known)
    }
    return [
        f"{step} {path}: {ours!r}, but really {theirs!r}"
        for (step, path), (ours, theirs) in pairs.items()
        if (type(ours), ours) != (type(theirs), theirs)
    ]


def refusal(ask, path):
    with pytest.raises(Refused) as refused:
        ask("GET", f"{path}/{uuid.uuid4()}")
    return {"status": refused.value.status, "body": json.loads(refused.value.body)}


def make_network(user):
    routes = [{"destination": "10.0.0.10/32", "nexthop": "10.9.0.1"}]
    pools = [{"start": "10.9.0.100", "end": "10.9.0.199"}]
    return user.network("10.9.0.0/24", dns_nameservers=["8.8.8.8"], host_routes=routes, allocation_pools=pools)


def boot(user, made, **metadata):
    asked = {"name": NAME, "imageRef": IMAGE["id"], "flavorRef": FLAVOR["id"], "user_data": "dHJ1ZQ=="}
    asked |= {"networks": [{"uuid": made["network"]}], "metadata": metadata}
    return user.nova("POST", "/servers", {"server": asked})["server"]["id"]


def read_server(user, server_id):
    return user.nova("GET", f"/servers/{server_id}") | user.nova("GET", f"/servers/{server_id}/os-instance-actions")


def read_running_server(user, server_id):
    path = f"/servers/{server_id}"
    return {
        "active": read_server(user, server_id),
        "microversion 2.2": user.nova("GET", path, headers={"X-OpenStack-Nova-API-Version": "2.2"}),
        "microversion 2.3": user.nova("GET", path, headers={"X-OpenStack-Nova-API-Version": "2.3"}),
        "interfaces": user.nova("GET", f"{path}/os-interface"),
        "ports": user.neutron("GET", f"/ports?device_id={server_id}"),
        "console": user.nova("POST", f"{path}/action", {"os-getConsoleOutput": {"length": 1000}}),
        "end of the console": user.nova("POST", f"{path}/action", {"os-getConsoleOutput": {"length": 2}}),
        "found by name": user.nova("GET", f"/servers/detail?all_tenants=1&name=%5E{NAME[:-1]}&limit=1"),
        "not found by name": user.nova("GET", f"/servers/detail?all_tenants=1&name=%5E{NAME[1:]}"),
        "no such server": refusal(user.nova, "/servers"),
    }


def real_server(cloud):
    user = cloud.user(role="admin")
    with cloud.holding(NAME):
        server_id = boot(user, make_network(user))
        wait_server(user, server_id, "BUILD", task="spawning")
        replies = {"building": read_server(user, server_id)}
    wait_server(user, server_id, "ACTIVE")
    cloud.write_console(server_id, CONSOLE)
    replies |= read_running_server(user, server_id)
    act(user, server_id, "os-stop", "SHUTOFF")
    replies["stopped"] = read_server(user, server_id)
    with cloud.holding(NAME):
        act(user, server_id, "os-start", "SHUTOFF", task="powering-on")
        replies["starting"] = read_server(user, server_id)
    wait_server(user, server_id, "ACTIVE")
    with cloud.holding(NAME):
        act(user, server_id, "reboot", "HARD_REBOOT", task="reboot_started_hard", body={"type": "HARD"})
        replies["rebooting"] = read_server(user, server_id)
    wait_server(user, server_id, "ACTIVE")
    break_server(user, server_id)
    return replies | {"broken": read_server(user, server_id)}


def standin_server(cloud):
    user = cloud.admin
    server_id = boot(user, make_network(user), lab_status="BUILD")

    def after(**changes):
        cloud.change("server", server_id, **changes)
        return read_server(user, server_id)

    replies = {"building": after(metadata={})}
    after(status="ACTIVE", console=CONSOLE)
    fault = f"Build of instance {server_id} aborted: the lab was asked to"
    return (
        replies
        | read_running_server(user, server_id)
        | {
            "stopped": after(status="SHUTOFF", action="stop"),
            "starting": after(task_state="powering-on", action="start"),
            "rebooting": after(status="HARD_REBOOT", action="reboot"),
            "broken": after(status="ERROR", action="rebuild", fault=fault, metadata={"lab_status": "ERROR"}),
        }
    )


def read_networks(user):
    made, closed = make_network(user), user.network(gateway=False)
    bare = user.network(router=False, gateway_ip=None)
    [public] = user.neutron("GET", "/networks?name=public")["networks"]
    user.add("port", network_id=made["network"], fixed_ips=[{"ip_address": "10.9.0.10"}])

    def holders(address):
        return user.neutron("GET", f"/ports?network_id={made['network']}&fixed_ips=ip_address%3D{address}")

    return {
        **{kind: user.neutron("GET", f"/{kind}s/{made[kind]}") for kind in made},
        **{f"no such {kind}": refusal(user.neutron, f"/{kind}s") for kind in made},
        "router with no gateway": user.neutron("GET", f"/routers/{closed['router']}"),
        "subnet with no gateway": user.neutron("GET", f"/subnets/{bare['subnet']}"),
        "public network": user.neutron("GET", f"/networks/{public['id']}"),
        "router's port": holders("10.9.0.1"),
        "unused port": holders("10.9.0.10"),
        "no port": holders("10.9.0.11"),
    }


@pytest.fixture
def standin(real_cloud):
    """The stand-in runs beside the real cloud, and a light lab's Cloud talks to it."""
    return Cloud(real_cloud.folder)


def test_servers(real_cloud, standin):
    assert differences(standin_server(standin), real_server(real_cloud)) == []


def test_networks(real_cloud, standin):
    assert differences(read_networks(standin.admin), read_networks(real_cloud.admin)) == []


def test_compute_services_and_the_default_security_group(real_cloud, standin):
    def read(user):
        [port] = user.neutron("GET", f"/ports?id={user.add('port', network_id=user.network()['network'])}")["ports"]
        [group] = user.neutron("GET", f"/security-groups?id={port['security_groups'][0]}")["security_groups"]
        rules = group.pop("security_group_rules")
        [rule] = [rule for rule in rules if (rule["direction"], rule["ethertype"]) == ("egress", "IPv4")]
        return {"services": user.nova("GET", "/os-services?binary=nova-compute"), "group": group, "rule": rule}

    assert differences(read(standin.admin), read(real_cloud.admin)) == []


def test_ports_by_security_group(real_cloud, standin):
    def read(user):
        network = make_network(user)["network"]
        [group] = user.neutron("GET", f"/ports/{user.add('port', network_id=network)}")["port"]["security_groups"]
        user.add("port", network_id=network, security_groups=[])
        return {"in the group": user.neutron("GET", f"/ports?network_id={network}&security_groups={group}")}

    assert differences(read(standin.admin), read(real_cloud.admin)) == []


def test_images_by_name(real_cloud, standin):
    def read(cloud):
        def ids(name):
            found = cloud.admin.call("GET", f"{cloud.own_endpoints['image']}/v2/images?name={name}")["images"]
            return [(image["id"], image["status"]) for image in found]

        return ids(IMAGE["name"]), ids("absent")

    assert read(standin) == read(real_cloud) == ([(IMAGE["id"], "active")], [])


def test_the_comparison_finds_a_wrong_an_invented_and_a_missing_field():
    real = {"one": {"status": "UP", "at": "2026-01-01T00:00:00Z", "more": 1}, "two": {"status": "UP"}}
    assert differences({"one": {"status": "up", "at": "2030-01-01T00:00:00Z"}, "two": {"size": 1}}, real) == [
        "one /status: 'up', but really 'UP'",
        "two /size: 1, but really 'absent'",
        "two /status: 'absent', but really 'UP'",
    ]
