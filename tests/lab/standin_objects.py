"""The stand-in's objects, and what creating one brings about. test_real_standin.py holds them to the real ones."""

import ipaddress
import time
import uuid

PROJECT = "0" * 32
DEFAULT_SECURITY_GROUP = "5ec00000-0000-4000-8000-000000000001"
FLAVOR = {"id": "2", "name": "m1.small", "ram": 2048, "vcpus": 1, "disk": 20, "swap": 0, "links": []}
IMAGE = {
    "id": "5b6e1f0a-0000-4000-8000-000000000001",
    "name": "fedora-coreos-latest",
    "status": "active",
    "min_ram": 0,
    "min_disk": 0,
}
# The least that Cluster API's drivers accept.
NODE_FLAVOR = FLAVOR | {"id": "3", "name": "m1.medium", "vcpus": 2}
# Magnum takes a template's driver from its image. These are by the tests' names for the drivers.
_UBUNTU = IMAGE | {"os_distro": "ubuntu", "kube_version": "v1.33.2"}
IMAGES = {
    "heat": IMAGE | {"os_distro": "fedora-coreos"},
    "helm": _UBUNTU | {"id": IMAGE["id"][:-1] + "2", "name": "ubuntu-helm", "magnum_driver": "k8s_capi_helm_v1"},
    "vexxhost": _UBUNTU
    | {"id": IMAGE["id"][:-1] + "3", "name": "ubuntu-vexxhost", "magnum_driver": "k8s_cluster_api_ubuntu"},
}
PUBLIC_NETWORK = {
    "name": "public",
    "router:external": True,
    "provider:network_type": "flat",
    "provider:physical_network": "outside",
}
PUBLIC_SUBNET = {"cidr": "203.0.113.0/24", "ip_version": 4, "enable_dhcp": False}
_NEUTRON = {"name": "", "project_id": PROJECT, "tenant_id": PROJECT, "tags": []}
_UP = _NEUTRON | {"admin_state_up": True, "status": "ACTIVE"}
# A volume and a balancer are here only to be slow: they stay as they begin until a test changes them.
DEFAULTS = {
    "server": {
        "name": "",
        "status": "ACTIVE",
        "addresses": {},
        "metadata": {},
        "accessIPv4": "",
        "accessIPv6": "",
        "config_drive": "",
        "locked": False,
        "tenant_id": PROJECT,
        "user_id": PROJECT,
        "OS-EXT-STS:power_state": 1,
        "OS-EXT-STS:task_state": None,
        "OS-EXT-STS:vm_state": "active",
        "OS-EXT-SRV-ATTR:host": "compute-0",
        "OS-EXT-AZ:availability_zone": "nova",
    },
    "network": _UP
    | {"shared": False, "router:external": False, "subnets": []}
    | {"provider:network_type": "vxlan", "provider:physical_network": None},
    "subnet": _NEUTRON
    | {"network_id": "", "cidr": "", "ip_version": 4, "enable_dhcp": True, "dns_nameservers": [], "host_routes": []},
    "port": _UP | {"network_id": "", "device_id": "", "device_owner": "", "fixed_ips": [], "security_groups": []},
    "router": _UP | {"external_gateway_info": None, "routes": []},
    "server_group": {"name": "", "policies": [], "members": [], "project_id": PROJECT},
    "volume": {"name": None, "status": "creating", "size": 1, "attachments": [], "os-vol-host-attr:host": None},
    "loadbalancer": {
        "name": "",
        "project_id": PROJECT,
        "provisioning_status": "PENDING_CREATE",
        "operating_status": "OFFLINE",
        "provider": "amphora",
        "vip_subnet_id": "",
    },
}
# Nova's status, and the vm_state, task_state and power_state that go with it.
SERVER_STATES = {
    "ACTIVE": ("active", None, 1),
    "BUILD": ("building", "spawning", 0),
    "SHUTOFF": ("stopped", None, 4),
    "ERROR": ("error", None, 1),
    "HARD_REBOOT": ("active", "reboot_started_hard", 1),
}

traffic = {}
objects = {kind: {} for kind in DEFAULTS}
# By server id: what Nova keeps apart from the server.
consoles, actions, user_data = {}, {}, {}


def now(zone="Z"):
    """Nova writes some times with a Z and others with a fraction and no zone."""
    return time.strftime(f"%Y-%m-%dT%H:%M:%S{zone}", time.gmtime())


def create(kind, fields):
    made = DEFAULTS[kind] | {"id": fields.get("id") or str(uuid.uuid4())}
    objects[kind][made["id"]] = made
    if kind == "server":
        _boot(made, fields)
        return made
    made.update({"created_at": now(), "updated_at": now()} | fields)
    if kind == "subnet":
        cidr = ipaddress.ip_network(made["cidr"])
        first = 2 if made.setdefault("gateway_ip", str(cidr[1])) else 1
        made.setdefault("allocation_pools", [{"start": str(cidr[first]), "end": str(cidr[-2])}])
        network = objects["network"][made["network_id"]]
        network["subnets"] = [*network["subnets"], made["id"]]
    elif kind == "port":
        subnets = objects["network"][made["network_id"]]["subnets"]
        wanted = made["fixed_ips"] or [{} for _ in subnets[:1]]
        made["fixed_ips"] = [_address({"subnet_id": subnets[0]} | address) for address in wanted]
        if not made["device_owner"]:
            made["status"] = "DOWN"
        if "security_groups" not in fields and not made["device_owner"].startswith("network:"):
            made["security_groups"] = [DEFAULT_SECURITY_GROUP]
    elif kind == "router" and made["external_gateway_info"]:
        made["external_gateway_info"] = {"enable_snat": True} | made["external_gateway_info"]
    return made


def _address(wanted):
    # Far enough in that the low addresses stay free for tests to speak of.
    host = 100 + sum(port["network_id"] == objects["subnet"][wanted["subnet_id"]]["network_id"] for port in ports())
    return {"ip_address": str(ipaddress.ip_network(objects["subnet"][wanted["subnet_id"]]["cidr"])[host])} | wanted


def ports(device_id=None):
    return [port for port in objects["port"].values() if device_id in (None, port["device_id"])]


def _boot(server, request):
    metadata = request.get("metadata", {})
    server.update(name=request["name"], metadata=metadata, created=now())
    server["OS-SRV-USG:launched_at"] = None
    user_data[server["id"]] = request.get("user_data")
    change_server(server, {"status": metadata.get("lab_status", "ACTIVE"), "action": "create"})
    networks = request.get("networks")
    for wanted in networks if isinstance(networks, list) else []:
        # A template whose ports are OS::Heat::None names ports that do not exist.
        port = objects["port"].get(wanted.get("port")) or "uuid" in wanted and _new_port(wanted["uuid"])
        if port:
            port.update(device_id=server["id"], device_owner="compute:nova", status="ACTIVE")
            addresses = [
                {"addr": ip["ip_address"], "version": 4, "OS-EXT-IPS:type": "fixed"} for ip in port["fixed_ips"]
            ]
            server["addresses"] = server["addresses"] | {objects["network"][port["network_id"]]["name"]: addresses}


def _new_port(network_id):
    return create("port", {"network_id": network_id})


def diagnostics(server_id):
    """At microversion 2.48. Until a test changes them, the counters are those of Nova's fake driver."""
    given = {"rx_octets": 2070139, "tx_packets": 662} | traffic.get(server_id, {})
    gained = given.pop("rx_per_second", 0) * (time.time() - given.pop("at", 0))
    return {"state": "running", "nic_details": [given | {"rx_octets": given["rx_octets"] + int(gained)}]}


def change_server(server, changes):
    """Beside Nova's own fields, takes `console`, `traffic`, `action`, `task_state`, and `fault` as a message."""
    changes = dict(changes)
    if "traffic" in changes:
        traffic[server["id"]] = changes.pop("traffic") | {"at": time.time()}
    if "status" in changes:
        states = SERVER_STATES[changes["status"]]
        server.update(zip((f"OS-EXT-STS:{name}_state" for name in ("vm", "task", "power")), states, strict=True))
        server.pop("fault", None)
        if changes["status"] == "ACTIVE":
            server["OS-SRV-USG:launched_at"] = server["OS-SRV-USG:launched_at"] or now(".000000")
    if "task_state" in changes:
        changes["OS-EXT-STS:task_state"] = changes.pop("task_state")
    if "fault" in changes:
        changes["fault"] = {"code": 500, "created": now(), "message": changes["fault"], "details": "canary-traceback"}
    if "console" in changes:
        consoles[server["id"]] = changes.pop("console")
    if "action" in changes:
        action = {
            "action": changes.pop("action"),
            "instance_uuid": server["id"],
            "message": None,
            "project_id": PROJECT,
            "request_id": f"req-{uuid.uuid4()}",
            "start_time": now(".000000"),
            "user_id": PROJECT,
        }
        actions.setdefault(server["id"], []).insert(0, action)
    if "fault" in changes:
        actions[server["id"]][0]["message"] = "Error"
    server.update(changes, updated=now())


def add_router_interface(router_id, subnet_id):
    subnet = objects["subnet"][subnet_id]
    address = {"subnet_id": subnet_id, "ip_address": subnet["gateway_ip"]}
    owner = {"device_id": router_id, "device_owner": "network:router_interface"}
    port = create("port", {"network_id": subnet["network_id"], "fixed_ips": [address]} | owner)
    return {"id": router_id, "subnet_id": subnet_id, "port_id": port["id"]}


_public = create("network", PUBLIC_NETWORK)
create("subnet", PUBLIC_SUBNET | {"network_id": _public["id"]})
