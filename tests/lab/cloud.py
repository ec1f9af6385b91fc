"""A running lab, as its operator and its users see it. Plain HTTP, since OpenStack's clients are slow to load."""

import functools
import http.client
import json
import re
import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import magnum_cluster
from stack import Stack, stack_body

LAB = Path(__file__).with_name("lab")
# What the guests of the cluster that the project began with were handed.
SILENT_HANG = {"keystone": "http://controller:5000", "heat": "http://10.0.0.10:8004", "cfn": "http://10.0.0.10:8000"}
WELL_NAMED = {name: f"https://{name}.cloud.example.com" for name in SILENT_HANG}


class Refused(Exception):
    def __init__(self, status, text, body):
        super().__init__(text)
        self.status, self.body = status, body


def call(method, url, body=None, headers=None):
    """Returns the reply's JSON and its headers."""
    parts = urlsplit(url)
    if parts.hostname != "127.0.0.1":
        raise ValueError(f"the lab contacts only loopback, not {url}")
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=300)
    try:
        headers = {"Content-Type": "application/json", "Accept": "application/json"} | (headers or {})
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body, default=str)
        connection.request(method, url.removeprefix(f"http://{parts.netloc}"), payload, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
    finally:
        connection.close()
    if reply.status >= 300:
        raise Refused(reply.status, f"{method} {url}: {reply.status} {text[:2000]}", text)
    return (json.loads(text) if text.startswith("{") else None), reply.headers


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class User:
    """One user on one project. As a context manager, it deletes the stacks that it created."""

    def __init__(self, cloud, user, project, password):
        """`user` and `project` are as Keystone takes them: an id, or a name and a domain."""
        self.cloud, self.password, self.stacks = cloud, password, []
        identity = {"methods": ["password"], "password": {"user": user | {"password": password}}}
        self._login = {"auth": {"identity": identity, "scope": {"project": project}}}
        self.log_in()

    def log_in(self):
        """Heat takes the catalog from the token, so a change to the catalog shows only after this."""
        reply, headers = call("POST", f"{self.cloud.keystone_url}/auth/tokens", self._login)
        self.token, user, project = headers["X-Subject-Token"], reply["token"]["user"], reply["token"]["project"]
        self.id, self.name, self.domain_id = user["id"], user["name"], user["domain"]["id"]
        self.project_id, self.project_name = project["id"], project["name"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.stacks:
            self.stacks.pop().delete()

    def call(self, method, url, body=None, headers=None):
        return call(method, url, body, {"X-Auth-Token": self.token} | (headers or {}))[0]

    def heat(self, method, path, body=None, headers=None):
        try:
            return self.call(method, f"{self.cloud.heat_url}/v1/{self.project_id}{path}", body, headers)
        except Refused as refusal:
            # Heat's reply has no traceback, and its log goes with the lab.
            for log in self.cloud.folder.glob("heat*.log") if refusal.status == 500 else ():
                _, mark, traceback = log.read_text(errors="replace").rpartition("Traceback")
                if mark:
                    refusal.add_note(f"The last traceback in {log.name}{traceback[:6000]}")
            raise

    def nova(self, method, path, body=None, headers=None):
        return self.call(method, self.cloud.own_endpoints["compute"] + path, body, headers)

    def neutron(self, method, path, body=None):
        return self.call(method, f"{self.cloud.own_endpoints['network']}/v2.0{path}", body)

    def add(self, kind, **fields):
        """Creates a network, subnet, port, router or security group in Neutron, and returns its id."""
        return self.neutron("POST", f"/{kind.replace('_', '-')}s", {kind: fields})[kind]["id"]

    def network(self, cidr="192.168.7.0/24", router=True, gateway=True, **subnet):
        """A tenant's network with one subnet, and a router to the outside. Returns the ids, by kind."""
        made = {"network": self.add("network", name=unique("net"))}
        made["subnet"] = self.add("subnet", network_id=made["network"], cidr=cidr, ip_version=4, **subnet)
        if router:
            [public] = self.neutron("GET", "/networks?name=public")["networks"]
            outside = {"external_gateway_info": {"network_id": public["id"]}} if gateway else {}
            made["router"] = self.add("router", **outside)
            interface = {"subnet_id": made["subnet"]}
            self.neutron("PUT", f"/routers/{made['router']}/add_router_interface", interface)
        return made

    def add_key_pair(self):
        """The one that Magnum's templates ask for. The stand-in has it already."""
        self.nova("POST", "/os-keypairs", {"keypair": {"name": magnum_cluster.PARAMETERS["ssh_key_name"]}})

    def share(self, network_id, user):
        """Lets another user's project use a network. Only a real Neutron can."""
        rule = {"object_type": "network", "object_id": network_id, "action": "access_as_shared"}
        self.neutron("POST", "/rbac-policies", {"rbac_policy": rule | {"target_tenant": user.project_id}})

    @property
    def env(self):
        """The variables of this user's openrc."""
        return self.cloud.location | {
            "OS_USERNAME": self.name,
            "OS_PASSWORD": self.password,
            "OS_PROJECT_NAME": self.project_name,
            "OS_USER_DOMAIN_ID": self.domain_id,
            "OS_PROJECT_DOMAIN_ID": self.domain_id,
        }

    def application_credential(self, **fields):
        """Returns Keystone's record, with `env` added."""
        body = {"application_credential": {"name": unique("credential"), "secret": unique("canary-secret")} | fields}
        url = f"{self.cloud.keystone_url}/users/{self.id}/application_credentials"
        made = self.call("POST", url, body)["application_credential"]
        made["env"] = self.cloud.location | {
            "OS_AUTH_TYPE": "v3applicationcredential",
            "OS_APPLICATION_CREDENTIAL_ID": made["id"],
            "OS_APPLICATION_CREDENTIAL_SECRET": made["secret"],
        }
        return made

    def create(self, template, name=None, headers=None, **options):
        """Begins a stack and returns at once. See `stack_body` for the template and the options."""
        name = name or unique("stack")
        made = self.heat("POST", "/stacks", stack_body(template, **options) | {"stack_name": name}, headers)
        self.stacks.append(Stack(self, name, made["stack"]["id"]))
        return self.stacks[-1]

    def magnum(self, name=None, timeout=60, neutron=False, **parameters):
        """Begins a cluster from Magnum's templates. Without `neutron`, its network and ports are OS::Heat::None."""
        return self.create(name=name or unique("deb"), timeout=timeout, **self.cloud.cluster(neutron, parameters))


class Cloud:
    # The types in Magnum's templates that the stand-in cannot make.
    absent_types = ["OS::Neutron::SecurityGroup", "OS::Neutron::SecurityGroupRule", "OS::Nova::ServerGroup"]

    def __init__(self, folder):
        self.folder = Path(folder)
        given = self.variables = dict(re.findall(r"(LAB_\w+)=(\S+)", (self.folder / "openrc").read_text()))
        self.keystone_url, self.heat_url, self.standin_url = (
            given[f"LAB_{n}"] for n in ("KEYSTONE", "HEAT", "STANDIN")
        )
        self.venv = Path(given["LAB_VENV"])
        self.location = {"OS_AUTH_URL": self.keystone_url, "OS_REGION_NAME": "RegionOne"}
        self.admin = self.log_in("admin")
        self.own_endpoints = {
            "identity": self.keystone_url,
            "orchestration": f"{self.heat_url}/v1/%(tenant_id)s",
            "cloudformation": f"{self.standin_url}/cfn/v1",
            "compute": f"{self.standin_url}/compute/v2.1",
            "network": f"{self.standin_url}/network",
            "image": f"{self.standin_url}/image",
            "volumev3": f"{self.standin_url}/volume/v3/%(tenant_id)s",
            "load-balancer": f"{self.standin_url}/load-balancer",
        }

    @classmethod
    def up(cls, release, folder="", env=None):
        done = subprocess.run([LAB, "up", release, folder], env=env, stdout=subprocess.PIPE, text=True, check=True)
        return cls(Path(done.stdout.strip()).parent)

    def control(self, verb):
        """`down`, `kill-heat` or `start-heat`."""
        subprocess.run([LAB, verb, self.folder], check=True)

    @property
    def env(self):
        """The variables that log the product in as an admin."""
        return self.admin.env

    def log_in(self, name, password="lab"):
        named = {"name": name, "domain": {"id": "default"}}
        return User(self, named, named, password)

    def agent(self, given):
        """Logs in as a guest does, with the credentials that Heat gave it; but always at the lab's own address."""
        return User(self, {"id": given["user_id"]}, {"id": given["project_id"]}, given["password"])

    def keystone(self, method, path, body=None):
        return self.admin.call(method, self.keystone_url + path, body)

    def add(self, kind, **fields):
        return self.keystone("POST", f"/{kind}s", {kind: fields})[kind]["id"]

    def role_id(self, name):
        return self.keystone("GET", f"/roles?name={name}")["roles"][0]["id"]

    def user(self, name=None, role="member", password=None, domain_id="default"):
        """A new user, with a new project of the same name."""
        name, password = name or unique("user"), password or unique("canary-password")
        project = self.add("project", name=name, domain_id=domain_id)
        user = self.add("user", name=name, domain_id=domain_id, password=password)
        self.keystone("PUT", f"/projects/{project}/users/{user}/roles/{self.role_id(role)}")
        return User(self, {"id": user}, {"id": project}, password)

    def set_endpoint(self, kind, interface, url):
        service = self.keystone("GET", f"/services?type={kind}")["services"][0]["id"]
        query = f"service_id={service}&interface={interface}&region_id=RegionOne"
        [endpoint] = self.keystone("GET", f"/endpoints?{query}")["endpoints"]
        self.keystone("PATCH", f"/endpoints/{endpoint['id']}", {"endpoint": {"url": url}})

    def hand_guests(self, keystone=None, heat=None, cfn=None):
        """Changes the public endpoints, which Heat hands to guests; one that is left out goes back to loopback.

        Nothing contacts them: Heat and the product use the internal ones, Heat can reach only loopback, and the
        product's proxy is the stand-in, which forwards nothing. It holds for users who log in afterwards.
        """
        self.location |= {
            "OS_INTERFACE": "internal",
            "http_proxy": self.standin_url,
            "https_proxy": self.standin_url,
            "no_proxy": "127.0.0.1,localhost",
        }
        for kind, origin, path in [
            ("identity", keystone, "/v3"),
            ("orchestration", heat, "/v1/%(tenant_id)s"),
            ("cloudformation", cfn, "/v1"),
        ]:
            self.set_endpoint(kind, "public", origin + path if origin else self.own_endpoints[kind])

    def standin(self, method, path, body=None):
        return call(method, self.standin_url + path, body)[0]

    def change(self, kind, object_id, **changes):
        """Changes a server, volume, loadbalancer, network, subnet, port or router of the stand-in."""
        self.standin("PUT", f"/lab/{kind}/{object_id}", changes)

    def volume(self):
        """The id of a new volume of the stand-in, ready to be attached."""
        ready = {"status": "available", "multiattach": False}
        return self.standin("POST", "/volume/v3/p/volumes", {"volume": ready})["volume"]["id"]

    def refuse(self, text, status):
        """The stand-in refuses the product's requests whose URL holds `text`, until `status` is None again."""
        self.standin("PUT", f"/lab/refuse/{text}", {"status": status})

    def neutron(self, kind, **fields):
        return self.admin.add(kind, **fields)

    def network(self, *args, **options):
        return self.admin.network(*args, **options)

    @functools.cached_property
    def _magnum_drivers(self):
        return next(self.venv.glob("lib/python*/site-packages/magnum/drivers"))

    def cluster(self, neutron, parameters):
        absent = self.absent_types + ([] if neutron else magnum_cluster.NETWORK_TYPES)
        return magnum_cluster.stack_options(self._magnum_drivers, absent, parameters)

    def requests(self):
        """What the product has asked of this lab so far, whichever test ran it."""
        file = self.folder / "requests.jsonl"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []
