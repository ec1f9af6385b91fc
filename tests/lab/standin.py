"""A stand-in for Nova, Glance, Neutron, Cinder and Octavia: standin.py URL LAB_FOLDER.

It does enough for Heat's own resource types, and accepts any token. Tests steer it under /lab:
PUT /lab/KIND/ID changes an object, and PUT /lab/refuse/TEXT with {"status": N} refuses the product's requests
that hold TEXT. It also plays a proxy that forwards nothing, so that a request meant for elsewhere is caught.
"""

import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import recorder
import standin_objects as store
from standin_objects import FLAVOR, IMAGE, IMAGES, NODE_FLAVOR, objects

URL, FOLDER = sys.argv[1:]


def version(name, path, **more):
    return {"id": name, "status": "CURRENT", "links": [{"rel": "self", "href": f"{URL}{path}/"}]} | more


COMPUTE = version("v2.1", "/compute/v2.1", min_version="2.1", version="2.95")
VOLUME = version("v3.0", "/volume/v3", min_version="3.0", version="3.70")
# Neutron's also has rules for IPv6 and for ingress.
ALL_OUT = {
    "id": str(uuid.uuid4()),
    "direction": "egress",
    "ethertype": "IPv4",
    "protocol": None,
    "remote_ip_prefix": None,
}
DEFAULT_GROUP = {"id": store.DEFAULT_SECURITY_GROUP, "name": "default", "security_group_rules": [ALL_OUT]}
FIXED = {
    "/cfn": {"versions": [version("v1.0", "/cfn/v1")]},
    "/compute": {"versions": [COMPUTE]},
    "/compute/v2.1": {"version": COMPUTE},
    "/compute/v2.1/flavors": {"flavors": [FLAVOR, NODE_FLAVOR]},
    "/compute/v2.1/flavors/2": {"flavor": FLAVOR},
    "/compute/v2.1/flavors/3": {"flavor": NODE_FLAVOR},
    "/compute/v2.1/flavors/detail": {"flavors": [FLAVOR, NODE_FLAVOR]},
    "/compute/v2.1/limits": {"limits": {"rate": [], "absolute": {"maxServerMeta": 128}}},
    "/compute/v2.1/os-keypairs/mykey": {"keypair": {"name": "mykey", "public_key": "ssh-ed25519 lab"}},
    "/compute/v2.1/os-services": {"services": [{"binary": "nova-compute", "host": "compute-0", "state": "up"}]},
    # etcd's discovery service, whose answer Magnum keeps as a cluster's discovery_url.
    "/discovery": "canary-join-token",
    "/image": {"versions": [version("v2.0", "/image/v2")]},
    **{f"/image/v2/images/{image['id']}": image for image in IMAGES.values()},
    "/image/v2/schemas/image": {"name": "image", "properties": {}},
    "/load-balancer": {"versions": [version("v2.0", "/load-balancer/v2")]},
    "/network": {"versions": [version("v2.0", "/network/v2.0")]},
    "/network/v2.0/extensions": {"extensions": [{"alias": "router"}]},
    "/network/v2.0/security-groups": {"security_groups": [DEFAULT_GROUP]},
    "/volume": {"versions": [VOLUME]},
    "/volume/v3": {"versions": [VOLUME]},
}
OBJECT = re.compile(
    r"(?:/compute/v2\.1/(server_group|server)|/network/v2\.0/(network|subnet|port|router)|/volume/v3/\w+/(volume)"
    r"|/load-balancer/v2(?:\.0)?/lbaas/(loadbalancer))s(?:/([^/]+)(?:/(.+))?)?"
)
refusals, deleted = {}, set()
lock = threading.Lock()


def matches(item, key, values):
    """Neutron's filters: any of a key's values may match, and each part of `fixed_ips` must."""
    if key == "fixed_ips":
        wanted = [value.split("=", 1) for value in values]
        return any(all([k, ip[k]] in wanted for k, _ in wanted) for ip in item["fixed_ips"])
    if key == "security_groups":
        return bool(set(values) & set(item[key]))
    return key not in item or str(item[key]).lower() in [value.lower() for value in values]


def listing(kind, query):
    found = [item for item in objects[kind].values() if all(matches(item, *pair) for pair in query.items())]
    return [{key: item[key] for key in query.get("fields", item) if key in item} for item in found]


def shown_server(server, microversion):
    def link(path, rel="bookmark"):
        return {"rel": rel, "href": f"{URL}/compute{path}"}

    shown = server | {
        "links": [link(f"/v2.1/servers/{server['id']}", "self"), link(f"/servers/{server['id']}")],
        "flavor": {"id": FLAVOR["id"], "links": [link(f"/flavors/{FLAVOR['id']}")]},
        "image": {"id": IMAGE["id"], "links": [link(f"/images/{IMAGE['id']}")]},
    }
    if server["status"] == "BUILD":
        shown["addresses"] = {}
    if microversion not in ("", "2.1", "2.2"):
        shown["OS-EXT-SRV-ATTR:user_data"] = store.user_data[server["id"]]
    if microversion in ("", *(f"2.{minor}" for minor in range(1, 9))):
        shown.pop("locked", None)
    return shown


def servers_in_detail(query, microversion):
    """The name is a regular expression. Only `all_tenants` shows a server that a test has given to a project."""
    project = query.get("project_id", query.get("tenant_id", [None]))[0] if "all_tenants" in query else store.PROJECT
    found = [
        shown_server(server, microversion)
        for server in reversed(objects["server"].values())
        if re.search(query.get("name", [""])[0], server["name"]) and project in (None, server["tenant_id"])
    ]
    return found[: int(query.get("limit", [1000])[0])]


def server_part(server, part, body):
    if part == "action" and "os-getConsoleOutput" in body:
        lines = store.consoles.get(server["id"], "").split("\n")
        # Nova strips the escape character, and leaves the rest of each colour code.
        tail = "\n".join(lines[-int(body["os-getConsoleOutput"].get("length") or len(lines)) :])
        return {"output": tail.replace("\x1b", "")}
    if part == "diagnostics":
        return store.diagnostics(server["id"])
    if part == "os-instance-actions":
        return {"instanceActions": store.actions[server["id"]]}
    if part == "os-interface":
        return {
            "interfaceAttachments": [
                {"port_id": port["id"], "net_id": port["network_id"], "fixed_ips": port["fixed_ips"]}
                for port in store.ports(server["id"])
            ]
        }
    raise KeyError(part)


def attachment(server, method, part, body):
    """Nova refuses a detach from a server that is locked or in ERROR."""
    volume = objects["volume"][body["volumeAttachment"]["volumeId"] if method == "POST" else part.split("/")[1]]
    if method == "POST":
        volume.update(status="in-use", attachments=[{"server_id": server["id"]}])
    elif not volume["attachments"]:
        raise KeyError(part)
    elif method == "DELETE" and (server["locked"] or server["status"] == "ERROR"):
        return 409, {"conflictingRequest": {"code": 409, "message": f"Instance {server['id']} is locked"}}
    elif method == "DELETE":
        volume.update(status="available", attachments=[])
        return 202, None
    attached = {"id": volume["id"], "volumeId": volume["id"], "serverId": server["id"], "device": "/dev/vdb"}
    return 200, {"volumeAttachment": attached}


def steer(kind, name, body):
    if kind == "refuse":
        refusals[name] = body["status"]
    elif kind == "server":
        store.change_server(objects[kind][name], body)
    else:
        objects[kind][name].update(body)
    return 200, {}


def route(method, path, query, body, microversion):
    if path == "/image/v2/images":
        found = [image for image in IMAGES.values() if all(matches(image, *pair) for pair in query.items())]
        return 200, {"images": found}
    if path == "/compute/v2.1/servers/detail":
        return 200, {"servers": servers_in_detail(query, microversion)}
    if types := re.fullmatch(r"/volume/v3/\w+/types(/default)?", path):
        only = {"id": "1", "name": "standard"}
        return 200, {"volume_type": only} if types[1] else {"volume_types": [only]}
    path = path.replace("os-server-groups", "server_groups")
    if method == "GET" and path in FIXED:
        return 200, FIXED[path]
    if method == "PUT" and path.startswith("/lab/"):
        return steer(*path.split("/", 3)[2:], body)
    if not (match := OBJECT.fullmatch(path)):
        raise KeyError(path)
    *kinds, name, part = match.groups()
    kind = next(filter(None, kinds))
    if not name:
        if method == "POST":
            return 201 if path.startswith("/network") else 202, {kind: store.create(kind, body[kind])}
        return 200, {f"{kind}s": listing(kind, query)}
    item = objects[kind][name]
    if part == "add_router_interface":
        return 200, store.add_router_interface(name, body["subnet_id"])
    if part == "remove_router_interface":
        return 200, {}
    if part and part.startswith("os-volume_attachments"):
        return attachment(item, method, part, body)
    if part:
        return 200, server_part(item, part, body)
    if method == "DELETE":
        del objects[kind][name]
        deleted.add(name)
        return 204, None
    if method == "PUT":
        item.update(body[kind])
    return 200, {kind: shown_server(item, microversion) if kind == "server" else item}


def absent_port(url):
    """Heat checks that a server's port exists, even where the template's ports are OS::Heat::None."""
    asked = re.fullmatch(r"/network/v2\.0/ports(?:/|\?.*\bid=)([0-9a-f-]{36})\b.*", url.geturl())
    if asked and asked[1] not in objects["port"] and asked[1] not in deleted:
        port = store.DEFAULTS["port"] | {"id": asked[1]}
        return {"ports": [port]} if url.path.endswith("s") else {"port": port}


def error(status, path):
    kind, message = "", "Refused."
    if status == 404:
        match = OBJECT.fullmatch(path)
        *kinds, name, _ = match.groups() if match else ("resource", path, None)
        noun = next(filter(None, kinds)).replace("server", "instance").title()
        kind, message = f"{noun}NotFound", f"{noun} {name} could not be found{'' if noun == 'Router' else '.'}"
    if path.startswith("/network"):
        return status, {"NeutronError": {"type": kind, "message": message, "detail": ""}}
    return status, {"itemNotFound" if status == 404 else "computeFault": {"code": status, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def decide(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "{}")
        if not self.path.startswith("/"):
            recorder.record(FOLDER, "elsewhere", self.command, self.path)
            return error(502, "")
        url = urlsplit(self.path)
        if self.headers.get("User-Agent", "").startswith(recorder.AGENT):
            recorder.record(FOLDER, "standin", self.command, self.path, body)
            for text, status in refusals.items():
                if status and text in self.path:
                    return error(status, url.path)
        elif absent := absent_port(url):
            return 200, absent
        microversion = self.headers.get("OpenStack-API-Version") or self.headers.get("X-OpenStack-Nova-API-Version", "")
        try:
            path = url.path.rstrip("/").removesuffix(".json")
            return route(self.command, path, parse_qs(url.query), body, microversion.removeprefix("compute "))
        except KeyError:
            return error(404, url.path)

    def answer(self):
        with lock:
            status, reply = self.decide()
            payload = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 256


Server(("127.0.0.1", urlsplit(URL).port), Handler).serve_forever()
