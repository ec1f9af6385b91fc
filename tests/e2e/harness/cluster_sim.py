"""A simulated Magnum and management cluster beside the simulated cloud, for scale and faults.

test_clusters_cases.py and test_clusters_magnum.py compare their replies with the real services'.
"""

import json
import re
import ssl
import time
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlencode

import pytest

from harness.controllers import GROUP, GROUP_OF, KUBERNETES, LEASES, Cluster, api_version, stamp, suffix
from harness.sim import Sim, project_id
from harness.sim.heat import Heat
from harness.sim.keystone import Keystone
from harness.sim.nova import Nova
from harness.sim.server import Refusal, Reply, Service
from harness.sim.world import World
from harness.tls_front import Authority
from standin_objects import IMAGES, NODE_FLAVOR, SERVER_STATES

LABELS = {"kube_tag": KUBERNETES, "grafana_admin_passwd": "canary-label"}
ONLY_IN_DETAIL = """status_reason health_status_reason discovery_url api_address coe_version container_version
    project_id user_id node_addresses master_addresses fixed_network fixed_subnet floating_ip_enabled
    master_lb_enabled created_at updated_at""".split()


def new_id():
    return str(uuid.uuid4())


def magnum_time(seconds):
    return stamp(seconds).replace("Z", "+00:00")


@dataclass(eq=False)
class Record:
    """Magnum's record of a cluster that one of the Cluster API drivers builds."""

    name: str
    driver: str
    project_id: str
    user_id: str
    id: str = field(default_factory=new_id)
    template_id: str = field(default_factory=new_id)
    status_reason: str | None = None

    def __post_init__(self):
        is_helm = self.driver == "helm"
        self.stack_id = f"{self.name}-{suffix(12)}" if is_helm else f"kube-{suffix()}"
        self.namespace = f"magnum-{self.project_id if is_helm else 'system'}"
        self.group_ids = {"default-master": new_id(), GROUP: new_id()}
        self.created = None

    def become(self, status, ago=0, **groups):
        """The node groups follow, but for one that is named: `worker` or `master`."""
        self.status, self.updated = status, time.time() - 60 * ago
        self.created = self.created or self.updated
        self.groups = {f"default-{role}": groups.get(role, status) for role in ("master", "worker")}
        return self

    def cluster(self, version, **options):
        self.below = Cluster(self.stack_id, self.namespace, version, self.driver, self.id, **options)
        return self.below


class Magnum(Service):
    """It takes any token for an admin's."""

    name = "magnum"
    routes = [
        ("GET", r"/v1/clusters(?P<detail>/detail|)", "clusters"),
        ("GET", r"/v1/clusters/(?P<cluster>[^/]+)", "cluster"),
        ("GET", r"/v1/clusters/(?P<cluster>[^/]+)/nodegroups", "nodegroups"),
        ("GET", r"/v1/clusters/(?P<cluster>[^/]+)/nodegroups/(?P<group>[^/]+)", "nodegroup"),
        ("GET", r"/v1/clustertemplates(?:/detail)?", "templates"),
        ("GET", r"/v1/mservices", "mservices"),
    ]

    def __init__(self, world=None, requests=None):
        super().__init__(world or World(), [] if requests is None else requests)
        self.records, self.conductor = [], "up"

    def _links(self, path):
        return [{"href": f"{self.url}/v1{path}", "rel": "self"}, {"href": self.url + path, "rel": "bookmark"}]

    @staticmethod
    def _refusal(status, text):
        error = {"request_id": "", "code": "client", "status": status, "title": text, "detail": f"{text}.", "links": []}
        return Refusal(Reply(status, {"errors": [error]}))

    def _find(self, wanted):
        found = [record for record in self.records if wanted in (record.id, record.name)]
        if not found:
            raise self._refusal(404, f"Cluster {wanted} could not be found")
        if found[1:]:
            raise self._refusal(409, "Multiple clusters exist with same name")
        return found[0]

    def _shown(self, record, in_detail=True):
        shown = dict.fromkeys([*ONLY_IN_DETAIL, "docker_volume_size", "health_status"]) | {
            "uuid": record.id,
            "name": record.name,
            "cluster_template_id": record.template_id,
            "keypair": "mykey",
            "node_count": record.below.workers,
            "master_count": record.below.control_planes,
            "labels": LABELS,
            "master_flavor_id": NODE_FLAVOR["name"],
            "flavor_id": NODE_FLAVOR["name"],
            "create_timeout": 60,
            "links": self._links(f"/clusters/{record.id}"),
            "stack_id": record.stack_id,
            "status": record.status,
            "status_reason": record.status_reason,
            "health_status_reason": {},
            "project_id": record.project_id,
            "user_id": record.user_id,
            "node_addresses": [],
            "master_addresses": [],
            "floating_ip_enabled": False,
            "master_lb_enabled": False,
            "merge_labels": False,
            "created_at": magnum_time(record.created),
            "updated_at": magnum_time(record.updated),
        }
        if in_detail:
            return shown | {f"labels_{how}": {} for how in ("overridden", "added", "skipped")}
        return {key: value for key, value in shown.items() if key not in ONLY_IN_DETAIL}

    def clusters(self, request, detail):
        limit, marker = min(int(request.value("limit", 1000)), 1000), request.value("marker")
        order = request.value("sort_dir", "asc")
        records = self.records[:: 1 if order == "asc" else -1]
        page = records[records.index(self._find(marker)) + 1 if marker else 0 :][:limit]
        body = {"clusters": [self._shown(record, bool(detail)) for record in page]}
        if len(page) == limit:
            query = {"sort_key": "id", "sort_dir": order, "limit": limit, "marker": page[-1].id}
            body["next"] = f"{self.url}{request.path}?{urlencode(query)}"
        return Reply(200, body)

    def cluster(self, request, cluster):
        return Reply(200, self._shown(self._find(cluster)))

    @staticmethod
    def _group(record, name):
        role = name.removeprefix("default-")
        return {
            "uuid": record.group_ids[name],
            "name": name,
            "flavor_id": NODE_FLAVOR["name"],
            "image_id": IMAGES[record.driver]["name"],
            "node_count": record.below.workers if role == "worker" else record.below.control_planes,
            "role": role,
            "min_node_count": 0,
            "max_node_count": None,
            "is_default": True,
            "stack_id": record.stack_id,
            "status": record.groups[name],
            "merge_labels": False,
        }

    def nodegroups(self, request, cluster):
        record = self._find(cluster)
        return Reply(200, {"nodegroups": [self._group(record, name) for name in record.groups]})

    def nodegroup(self, request, cluster, group):
        record = self._find(cluster)
        for name, group_id in record.group_ids.items():
            if group in (name, group_id):
                more = {
                    "cluster_id": record.id,
                    "project_id": record.project_id,
                    "labels": LABELS,
                    "status_reason": None,
                }
                times = {"created_at": magnum_time(record.created), "updated_at": magnum_time(record.updated)}
                return Reply(200, self._group(record, name) | more | times)
        raise self._refusal(404, f"Nodegroup {group} could not be found")

    def templates(self, request):
        return Reply(200, {"clustertemplates": []})

    def mservices(self, request):
        heard = magnum_time(self.world.now() - (0 if self.conductor == "up" else 3600))
        service = {"host": "lab", "binary": "magnum-conductor", "state": self.conductor, "id": 1, "report_count": 1}
        service |= {"disabled": False, "disabled_reason": None, "created_at": heard, "updated_at": heard}
        return Reply(200, {"mservices": [service]})


def plural(kind):
    return kind.lower().removesuffix("s") + "s"


def _field_names(value):
    return {f"f:{key}": _field_names(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _selects(selector, value_of):
    """A selector of labels or of fields."""
    for term in re.findall(r"(?:[^,(]|\([^)]*\))+", selector):
        absent, key, operator, values = re.fullmatch(
            r"\s*(!?)([\w./-]+)\s*(==?|!=|in|notin|)\s*\(?(.*?)\)?", term
        ).groups()
        holds = (
            value_of(key) in [value.strip() for value in values.split(",")] if operator else value_of(key) is not None
        )
        if holds == bool(absent or operator in ("!=", "notin")):
            return False
    return True


class Kubernetes(Service):
    """A kube-apiserver that serves discovery and lists, to anyone."""

    name = "kubernetes"
    routes = [
        ("GET", r"/apis", "groups"),
        ("GET", r"/apis/(?P<group>[^/]+)", "group"),
        ("GET", r"/apis/(?P<api>[^/]+/[^/]+)", "resources"),
        ("GET", r"/apis?/(?P<api>v1|[^/]+/[^/]+)(?P<scope>/namespaces/[^/]+|)/(?P<resource>[^/]+)", "list"),
    ]

    def __init__(self, folder, version="v1beta2", world=None, requests=None):
        authority, tls = Authority(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*authority.issue("kubernetes"))
        super().__init__(world or World(), [] if requests is None else requests, tls=tls)
        self.version, self.ca, self.kubeconfig = version, authority.file, folder / "kubeconfig"
        self.apis = {kind: api_version(kind, version) for kind in GROUP_OF}
        self.apis |= {"Event": "v1", "Lease": "coordination.k8s.io/v1"}
        # By kind, then by namespace and name: the object, and its JSON.
        self.held, self._keys, self._lists = {kind: {} for kind in self.apis}, {}, {}
        config = {
            "current-context": "sim",
            "clusters": [{"name": "sim", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "sim", "user": {"token": "canary-kubernetes-token"}}],
            "contexts": [{"name": "sim", "context": {"cluster": "sim", "user": "sim"}}],
        }
        self.kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))
        for namespace, (name, seconds) in LEASES.items():
            renewed = stamp(time.time() + 86400).replace("Z", ".000000Z")
            spec = {"holderIdentity": "manager", "leaseDurationSeconds": seconds, "renewTime": renewed}
            self._hold("Lease", {"metadata": {"name": name, "namespace": namespace}, "spec": spec})

    def write(self, cluster):
        with self.world.lock:
            for kind, key in self._keys.pop(cluster, []):
                del self.held[kind][key]
            items = [(kind, item) for (kind, _), item in cluster.objects.items()]
            items += [("Event", event) for event in cluster.events]
            self._keys[cluster] = [self._hold(kind, item) for kind, item in items]
            self._lists.clear()
        return cluster

    def _hold(self, kind, item):
        namespace, name = item["metadata"]["namespace"], item["metadata"]["name"]

        def with_uid(reference):
            return reference | {
                "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{reference['kind']}/{reference['name']}"))
            }

        metadata = {"creationTimestamp": stamp(time.time())} | {k: v for k, v in item["metadata"].items() if v}
        metadata |= {"uid": with_uid({"kind": kind, "name": name})["uid"], "resourceVersion": "1"}
        metadata |= {"generation": 1} if kind in GROUP_OF else {}
        # The real server's are about as long.
        metadata["managedFields"] = [{"manager": "manager", "fieldsType": "FieldsV1", "fieldsV1": _field_names(item)}]
        if "ownerReferences" in metadata:
            metadata["ownerReferences"] = [with_uid(owner) for owner in metadata["ownerReferences"]]
        item = item | {"metadata": metadata}
        if kind == "Event":
            item["involvedObject"] = with_uid(item["involvedObject"])
        self.held[kind][namespace, name] = item, json.dumps(item).encode()
        return kind, (namespace, name)

    def unknown(self, request):
        return Reply(404, b"404 page not found\n", {"Content-Type": "text/plain; charset=utf-8"})

    def _groups(self):
        groups = {}
        for api in sorted(set(self.apis.values()) - {"v1"}, reverse=True):
            group, version = api.split("/")
            served = {"groupVersion": api, "version": version}
            groups.setdefault(group, {"name": group, "versions": [], "preferredVersion": served})["versions"].append(
                served
            )
        return groups

    def groups(self, request):
        return Reply(200, {"kind": "APIGroupList", "apiVersion": "v1", "groups": list(self._groups().values())})

    def group(self, request, group):
        found = self._groups().get(group)
        return Reply(200, {"kind": "APIGroup", "apiVersion": "v1"} | found) if found else self.unknown(request)

    def resources(self, request, api):
        kinds = [kind for kind, its in self.apis.items() if its == api]
        resources = [{"name": plural(kind), "namespaced": True, "kind": kind} for kind in kinds]
        body = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": resources}
        return Reply(200, body) if kinds else self.unknown(request)

    def list(self, request, api, scope, resource):
        namespace = scope.removeprefix("/namespaces/")
        kind = next((kind for kind, its in self.apis.items() if (its, plural(kind)) == (api, resource)), None)
        if not kind:
            return self.unknown(request)
        labels, fields = request.value("labelSelector", ""), request.value("fieldSelector", "")

        def field_of(item, path):
            for step in path.split("."):
                item = item.get(step, "")
            return item

        if (query := (kind, namespace, labels, fields)) not in self._lists:
            self._lists[query] = [
                text
                for (its, _), (item, text) in sorted(self.held[kind].items(), key=lambda pair: "/".join(pair[0]))
                if namespace in ("", its)
                and _selects(labels, item["metadata"].get("labels", {}).get)
                and _selects(fields, lambda path, item=item: field_of(item, path))
            ]
        found, start = self._lists[query], int(request.value("continue") or 0)
        end = start + (int(request.value("limit", 0)) or len(found))
        metadata = {"resourceVersion": "1", "continue": str(end) if end < len(found) else ""}
        head = json.dumps({"apiVersion": api, "kind": f"{kind}List", "metadata": metadata})
        return Reply(200, head[:-1].encode() + b', "items": [' + b",".join(found[start:end]) + b"]}")


class KeystoneWithUsers(Keystone):
    """Every user exists, and is a member of every project."""

    routes = [
        *Keystone.routes,
        ("GET", r"/v3/users/(?P<user>[^/]+)", "user"),
        ("GET", r"/v3/role_assignments", "assignments"),
    ]

    def user(self, request, user):
        self.validate(request)
        return Reply(200, {"user": {"id": user, "name": "creator", "domain_id": "default", "enabled": True}})

    def assignments(self, request):
        self.validate(request)
        scope = {"project": {"id": request.value("scope.project.id")}}
        held = {"role": {"id": project_id("member")}, "user": {"id": request.value("user.id")}, "scope": scope}
        return Reply(200, {"role_assignments": [held]})


class NovaWithMachines(Nova):
    """It also has the servers of `clusters`."""

    routes = [("GET", r"/v2\.1/servers/detail", "servers"), *Nova.routes]

    def __init__(self, *args):
        super().__init__(*args)
        self.machines = {}

    def keep(self, cluster, project):
        for server_id, given in cluster.servers().items():
            states = zip(("vm", "task", "power"), SERVER_STATES[given["status"]], strict=True)
            self.machines[server_id] = (
                {"id": server_id, "tenant_id": project, "updated": given["created"], "addresses": {}, "metadata": {}}
                | {f"OS-EXT-STS:{name}_state": value for name, value in states}
                | given
                | ({"fault": {"code": 500, "message": given["fault"]}} if "fault" in given else {})
            )

    def server(self, request, server):
        self.keystone.validate(request)
        return (
            Reply(200, {"server": self.machines[server]})
            if server in self.machines
            else super().server(request, server)
        )

    def servers(self, request):
        self.keystone.validate(request)
        name = re.compile(request.value("name", ""))
        return Reply(200, {"servers": [server for server in self.machines.values() if name.search(server["name"])]})


class ClusterSim(Sim):
    """The simulated cloud, with `magnum` in its catalog and `kubernetes` beside it. They share its clock."""

    def __init__(self, folder, version="v1beta2"):
        self.world, self.requests = World(), []
        self.keystone = KeystoneWithUsers(self.world, self.requests)
        self.heat = Heat(self.keystone, self.world, self.requests)
        self.nova = NovaWithMachines(self.keystone, self.world, self.requests)
        self.magnum = Magnum(self.world, self.requests)
        self.kubernetes = Kubernetes(folder, version, self.world, self.requests)
        self.keystone.endpoints["container-infra"] = f"{self.magnum.url}/v1"

    def __exit__(self, *_):
        super().__exit__()
        self.magnum.close()
        self.kubernetes.close()

    def settings(self, **clusters):
        """The product's `[clusters]`."""
        quick = {"interval": "1s", "magnum_interval": "1s"}
        return {"enabled": True, "kubeconfig": self.kubernetes.kubeconfig} | quick | clusters

    def create(self, name, ago, driver="helm", project="demo", **options):
        """A record that has been in progress for `ago` minutes. Its Cluster is `below`: write that with `write`."""
        record = Record(name, driver, self.world.project(project), project_id(f"a user of {project}"))
        record.become("CREATE_IN_PROGRESS", ago).cluster(self.kubernetes.version, **options)
        return record

    def write(self, record):
        with self.world.lock:
            if record not in self.magnum.records:
                self.magnum.records.append(record)
            self.nova.keep(self.kubernetes.write(record.below), record.project_id)
        return record


@pytest.fixture
def cluster_sim(tmp_path_factory):
    with ClusterSim(tmp_path_factory.mktemp("sim")) as sim:
        yield sim
