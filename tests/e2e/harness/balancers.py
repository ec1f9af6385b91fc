"""A real kube-apiserver, a real Octavia API and moto, each started when a file first asks for it.

No Cluster API controller runs: a test writes the objects, status and all, as the controllers would.
"""

import json
import runpy
import ssl
import time
import uuid
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
import yaml

from harness.product import CACHE, ROOT, Processes, eventually, free_port, request

LAB = ROOT / "tests/lab/balancers"
INSTALLED = CACHE / "balancers"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"
MASTER = "node-role.kubernetes.io/master"
KINDS = ["Cluster", "Machine", "AWSCluster", "AWSMachine", "OpenStackCluster", "OpenStackMachine"]
# A test's objects are seconds old.
NO_GRACE = {"HEAT_WATCHDOG_BALANCERS__GRACE": "0s"}
STARTUP = 600


def ago(minutes):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes))


def condition(name, status="False", reason="", message=""):
    return {"type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": ago(60)}


def places(result):
    """(id, machine, balancer, pool) of each finding."""
    return sorted((f["id"], f["machine"] or "", f["balancer"] or "", f["pool"] or "") for f in result["findings"])


def cause_ids(finding):
    return [cause["id"] for cause in finding["causes"]]


def wait_until_up(process, check, what):
    def is_up():
        if process.poll() is not None:
            pytest.fail(f"{what} exited:\n{process.log.read_text()[-4000:]}")
        return check()

    eventually(is_up, what, STARTUP)


class Kube:
    """The API server, with the shipped RBAC. `kubeconfig` logs in as that service account."""

    kinds = KINDS

    def __init__(self, processes):
        self.crds = runpy.run_path(LAB / "crds.py")
        self.folder, port = processes.folder / "kube", free_port()
        self.url, self.version, self.made = f"https://127.0.0.1:{port}", None, []
        self.database_url = f"http://127.0.0.1:{(database_port := free_port())}"
        command = [LAB / "start-kube.sh", INSTALLED / "kubernetes", self.folder, port, database_port, free_port()]
        wait_until_up(processes.start(command), lambda: self.send("GET", "/readyz").status == 200, "kube-apiserver")
        self.grant(ROOT / "etc/balancers/rbac.yaml")
        self.token = self.token_of("heat-watchdog")
        self.kubeconfig = self.write_kubeconfig({"token": self.token})

    def grant(self, file):
        """Applies a file of RBAC objects, as kubectl does. Returns their paths."""
        paths = []
        for item in yaml.safe_load_all(file.read_text()):
            api = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
            namespace = f"/namespaces/{item['metadata']['namespace']}" if "namespace" in item["metadata"] else ""
            collection = f"{api}{namespace}/{item['kind'].lower()}s"
            paths.append(f"{collection}/{item['metadata']['name']}")
            is_new = self.send("GET", paths[-1]).status == 404
            self.call(*(("POST", collection) if is_new else ("PATCH", paths[-1])), item)
        return paths

    def send(self, method, path, body=None, token="admin-token"):
        headers = {"Authorization": f"Bearer {token}"}
        if method == "PATCH":
            headers["Content-Type"] = f"application/{'json' if isinstance(body, list) else 'merge'}-patch+json"
        context = ssl.create_default_context(cafile=self.folder / "certs/apiserver.crt")
        return request(self.url + path, method, body, headers, context)

    def call(self, method, path, body=None):
        reply = self.send(method, path, body)
        assert reply.status < 300, f"{method} {path}: {reply.text}"
        return reply.json()

    def token_of(self, account):
        path = f"/api/v1/namespaces/heat-watchdog/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def write_kubeconfig(self, user, server=None, path=None):
        """The CA's path is relative, as in many a real file."""
        cluster = {"server": server or self.url, "certificate-authority": "certs/apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path = path or self.folder / f"kubeconfig-{uuid.uuid4().hex}"
        # A daemon may be reading it.
        (draft := path.with_suffix(".draft")).write_text(yaml.safe_dump(config))
        return draft.replace(path)

    def api_version(self, kind):
        """AWS's provider has only v1beta2, so under v1beta1 the providers' group has two versions."""
        return f"{self.crds['group_of'](kind)}/{'v1beta2' if kind.startswith('AWS') else self.version}"

    def definition(self, kind):
        return self.crds["definition"](kind, self.api_version(kind).split("/")[1])

    def serve(self, version):
        """Installs the CRDs of that version of Cluster API, in place of any other."""
        if version == self.version:
            return self
        path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        self.call("DELETE", path)
        eventually(lambda: not self.call("GET", path)["items"], "the old CRDs to go")
        previous, self.version = self.version, version
        for kind in self.kinds:
            self.call("POST", path, self.definition(kind))

        def kinds_in(api):
            reply = self.send("GET", f"/apis/{api}", token=self.token)
            return [resource["kind"] for resource in reply.json()["resources"]] if reply.status == 200 else []

        def is_served(kind):
            api = self.api_version(kind)
            changes = api.endswith(version) and not kind.startswith("AWS")
            is_left_over = changes and kind in kinds_in(api.replace(version, previous or "none"))
            listed = self.send("GET", f"/apis/{api}/{self.crds['plural'](kind)}?limit=250")
            return kind in kinds_in(api) and not is_left_over and listed.status == 200

        eventually(lambda: all(is_served(kind) for kind in self.kinds), "the CRDs to be served")
        return self

    def namespace(self):
        name = f"team-{uuid.uuid4().hex[:8]}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def path(self, kind, namespace):
        return f"/apis/{self.api_version(kind)}/namespaces/{namespace}/{self.crds['plural'](kind)}"

    def create(self, kind, namespace, name, spec, status, **metadata):
        head = {"apiVersion": self.api_version(kind), "kind": kind, "metadata": {"name": name} | metadata}
        self.call(
            "POST", f"{self.path(kind, namespace)}?fieldValidation=Strict", head | {"spec": spec, "status": status}
        )
        self.made.append(f"{self.path(kind, namespace)}/{name}")

    def clear(self):
        while self.made:
            path = self.made.pop()
            self.send("DELETE", path)
            self.send("PATCH", path, {"metadata": {"finalizers": None}})

    def reference(self, kind, name):
        group, version = self.api_version(kind).split("/")
        api = {"apiVersion": f"{group}/{version}"} if self.version == "v1beta1" else {"apiGroup": group}
        return api | {"kind": kind, "name": name}


class Cluster:
    """A Cluster and its provider's, in a namespace of its own. `provider` is AWS or OpenStack."""

    def __init__(self, kube, provider, name, spec, status, **metadata):
        self.kube, self.provider, self.name, self.namespace = kube, provider, name, kube.namespace()
        own = {
            "infrastructureRef": kube.reference(f"{provider}Cluster", name),
            "controlPlaneRef": {"kind": "KubeadmControlPlane", "name": f"{name}-kcp"},
        }
        kube.create("Cluster", self.namespace, name, own, {}, **metadata)
        kube.create(f"{provider}Cluster", self.namespace, name, spec, status)

    def machine(self, name, instance=None, address=None, labels=(CONTROL_PLANE,), state=None, status=None, **metadata):
        """Running for an hour, unless `status` says otherwise. `labels` is a dict, or keys alone."""
        on_aws, kind = self.provider == "AWS", f"{self.provider}Machine"
        prefix = "aws:///us-east-2a/" if on_aws else "openstack:///"
        spec = {"providerID": prefix + instance} if instance else {}
        addresses = {"addresses": [{"type": "InternalIP", "address": address}]} if address else {}
        self.kube.create(
            "Machine",
            self.namespace,
            name,
            spec | {"clusterName": self.name, "infrastructureRef": self.kube.reference(kind, name)},
            {"phase": "Running", "lastUpdated": ago(60)} | addresses | (status or {}),
            labels=labels if isinstance(labels, dict) else dict.fromkeys(labels, ""),
            **metadata,
        )
        running = {"instanceState": state or ("running" if on_aws else "ACTIVE")} if instance else {}
        self.kube.create(kind, self.namespace, name, spec, running | addresses)

    def patch(self, kind, name, **changes):
        self.kube.call("PATCH", f"{self.kube.path(kind, self.namespace)}/{name}?fieldValidation=Strict", changes)

    def delete(self, kind, name):
        self.kube.call("DELETE", f"{self.kube.path(kind, self.namespace)}/{name}")


class Moto:
    """AWS's query API, without boto3. moto reads only the region and the service from a signature."""

    REGION = "us-east-2"
    APIS = {
        "ec2": ("ec2", "2016-11-15"),
        "iam": ("iam", "2010-05-08"),
        "elbv2": ("elasticloadbalancing", "2015-12-01"),
        "elb": ("elasticloadbalancing", "2012-06-01"),
    }

    def __init__(self, processes):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": "AKIAEXAMPLE",
            "AWS_SECRET_ACCESS_KEY": "canary-aws-secret",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        own = {"HOME": str(processes.folder), "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
        command = [INSTALLED / "moto/bin/moto_server", "-H", "127.0.0.1", "-p", port]
        process = processes.start(command, env=self.env | own)
        wait_until_up(process, lambda: request(f"{self.url}/moto-api/").status == 200, "moto")
        self.vpc = self.call("ec2", "CreateVpc", CidrBlock="10.0.0.0/16")("vpcId")
        self.subnet = self.call("ec2", "CreateSubnet", VpcId=self.vpc, CidrBlock="10.0.0.0/17")("subnetId")

    def call(self, api, action, **parameters):
        """`_` in a parameter stands for `.`. Returns a function that finds the text of an element."""
        service, version = self.APIS[api]
        form = {"Action": action, "Version": version} | {k.replace("_", "."): v for k, v in parameters.items()}
        scope = f"AKIAEXAMPLE/20260101/{self.REGION}/{service}/aws4_request"
        headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"}
        reply = request(self.url + "/", "POST", urlencode(form).encode(), headers)
        assert reply.status == 200, reply.text
        return lambda element: ElementTree.fromstring(reply.body).findtext(f".//{{*}}{element}")

    def instance(self):
        """(id, address)"""
        made = self.call("ec2", "RunInstances", ImageId="ami-12345678", MinCount=1, MaxCount=1, SubnetId=self.subnet)
        return made("instanceId"), made("privateIpAddress")

    def balancer(self, name, scheme, groups):
        """`groups` is {name: (port, target type)}. Returns {name: ARN}."""
        fields = {"Name": name, "Type": "network", "Scheme": scheme, "Subnets_member_1": self.subnet}
        balancer, arns = self.call("elbv2", "CreateLoadBalancer", **fields)("LoadBalancerArn"), {}
        for group, (port, kind) in groups.items():
            tcp = {"Protocol": "TCP", "Port": port}
            made = self.call("elbv2", "CreateTargetGroup", Name=group, VpcId=self.vpc, TargetType=kind, **tcp)
            arns[group] = made("TargetGroupArn")
            forward = {"DefaultActions_member_1_Type": "forward", "DefaultActions_member_1_TargetGroupArn": arns[group]}
            self.call("elbv2", "CreateListener", LoadBalancerArn=balancer, **tcp, **forward)
        return arns

    def register(self, group, *targets):
        for target in targets:
            self.call("elbv2", "RegisterTargets", TargetGroupArn=group, Targets_member_1_Id=target)

    def classic(self, name, *instances):
        listener = {"Protocol": "TCP", "LoadBalancerPort": 6443, "InstancePort": 6443}
        listener = {f"Listeners_member_1_{key}": value for key, value in listener.items()}
        self.call("elb", "CreateLoadBalancer", LoadBalancerName=name, Subnets_member_1=self.subnet, **listener)
        self.register_classic(name, *instances)

    def register_classic(self, name, *instances):
        for instance in instances:
            fields = {"LoadBalancerName": name, "Instances_member_1_InstanceId": instance}
            self.call("elb", "RegisterInstancesWithLoadBalancer", **fields)

    def reset(self):
        """Removes the balancers, and keeps the network."""
        while arn := self.call("elbv2", "DescribeLoadBalancers")("LoadBalancerArn"):
            self.call("elbv2", "DeleteLoadBalancer", LoadBalancerArn=arn)
        while arn := self.call("elbv2", "DescribeTargetGroups")("TargetGroupArn"):
            self.call("elbv2", "DeleteTargetGroup", TargetGroupArn=arn)


class Octavia:
    """The API, with Keystone's tokens and its own policy, put into the catalog of a lab that nothing else uses."""

    def __init__(self, processes, cloud):
        port = free_port()
        self.cloud, self.url = cloud, f"http://127.0.0.1:{port}"
        script = [INSTALLED / "octavia/bin/python", LAB / "serve_octavia.py"]
        command = [*script, processes.folder / "octavia", port, cloud.keystone_url]
        self.process = processes.start(command, env={"HOME": str(processes.folder)})
        wait_until_up(self.process, lambda: request(self.url).status == 200, "Octavia")
        for interface in ("public", "internal"):
            cloud.set_endpoint("load-balancer", interface, self.url)
        cloud.admin.log_in()

    def call(self, method, path, body=None):
        return self.cloud.admin.call(method, f"{self.url}/v2/lbaas/{path}", body)

    def create(self, path, **fields):
        kind = path.rsplit("/", 1)[-1].removesuffix("s")
        return self.call("POST", path, {kind: fields})[kind]["id"]

    def balancer(self, name, *ports):
        """As Cluster API's provider makes one. Returns its id, and {port: the pool's id}."""
        balancer, pools = self.create("loadbalancers", name=name, vip_subnet_id=str(uuid.uuid4())), {}
        for port in ports:
            named = {"name": f"{name}-{port}", "protocol": "TCP"}
            listener = self.create("listeners", loadbalancer_id=balancer, protocol_port=port, **named)
            pools[port] = self.create("pools", listener_id=listener, lb_algorithm="ROUND_ROBIN", **named)
        return balancer, pools

    def add_member(self, pool, address, port, name=""):
        return self.create(f"pools/{pool}/members", address=address, protocol_port=port, name=name)

    def report(self, kind, object_id, **statuses):
        """As a provider reports health."""
        body = json.dumps({f"{kind}s": [{"id": object_id} | statuses]}).encode()
        assert request(f"{self.url}/lab/status", "PUT", body).status == 204


@pytest.fixture(scope="module")
def balancer_servers(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("balancers")) as processes:
        yield processes


@pytest.fixture(scope="module")
def kube_server(balancer_servers):
    return Kube(balancer_servers)


@pytest.fixture
def kube(kube_server):
    """Empty. Call `serve` first."""
    yield kube_server
    kube_server.clear()


@pytest.fixture(scope="module")
def moto_server(balancer_servers):
    return Moto(balancer_servers)


@pytest.fixture
def moto(moto_server):
    yield moto_server
    moto_server.reset()
