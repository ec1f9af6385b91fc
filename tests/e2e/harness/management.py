"""A management cluster: a real kube-apiserver with the CRDs of Cluster API, its OpenStack provider and the addons."""

import base64
import contextlib
import json
import time

from harness.balancers import Kube
from harness.controllers import ALPHA, GROUP_OF, LEASES, stamp
from harness.product import ROOT, eventually, request

RBAC = ROOT / "etc/clusters/rbac.yaml"
# Only magnum-cluster-api writes these.
TEMPLATES = """ClusterClass ClusterResourceSet KubeadmControlPlaneTemplate KubeadmConfigTemplate
    OpenStackClusterTemplate OpenStackMachineTemplate""".split()
TIMES = ("creationTimestamp", "deletionTimestamp")


def merged(old, new):
    """`new` over `old`, at every depth."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


class Management(Kube):
    """`kubeconfig` has the rights that ship for clusters. With `for_magnum`, any spec that a driver writes is taken."""

    def __init__(self, processes, for_magnum=False):
        super().__init__(processes)
        self.for_magnum, self.kinds = for_magnum, [*GROUP_OF, *(TEMPLATES if for_magnum else [])]
        # By path: each object as the controllers last had it, and its uid.
        self.written, self.uids, self.namespaces = {}, {}, set()
        self.rights = self.grant(RBAC)
        for namespace in LEASES:
            self.ensure_namespace(namespace)
            self.renew(namespace)

    def api_version(self, kind):
        return f"{self.crds['group_of'](kind)}/{'v1alpha1' if kind in ALPHA else self.version}"

    def definition(self, kind):
        """With the status subresource, as published: a change of status is then no new generation."""
        made = self.crds["definition"](kind, self.api_version(kind).split("/")[1], any_spec=self.for_magnum)
        made["spec"]["versions"][0]["subresources"] = {"status": {}}
        return made

    def settings(self, **clusters):
        """The product's `[clusters]`."""
        return {"enabled": True, "kubeconfig": self.kubeconfig, "interval": "1s", "magnum_interval": "1s"} | clusters

    def ensure_namespace(self, name):
        if name not in self.namespaces:
            assert self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}}).status in (201, 409)
            self.namespaces.add(name)

    def renew(self, namespace, ago=-1440):
        """A controller's Lease. By default it is dated a day ahead, so that nothing need go on renewing it."""
        name, seconds = LEASES[namespace]
        renewed = stamp(time.time() - 60 * ago).replace("Z", ".000000Z")
        spec = {"holderIdentity": "manager", "leaseDurationSeconds": seconds, "renewTime": renewed}
        path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        if self.send("PATCH", f"{path}/{name}", {"spec": spec}).status == 404:
            self.call("POST", path, {"metadata": {"name": name}, "spec": spec})

    @contextlib.contextmanager
    def controller_down(self, namespace, ago):
        self.renew(namespace, ago)
        try:
            yield
        finally:
            self.renew(namespace)

    @contextlib.contextmanager
    def only_rights_of(self, file):
        """The service account has only what that file grants."""

        def may_list_servers():
            path = f"/apis/{self.api_version('OpenStackServer')}/openstackservers"
            return self.send("GET", path, token=self.token).status == 200

        for path in self.rights:
            if "/rbac.authorization.k8s.io/" in path:
                self.call("DELETE", path)
        self.grant(file)
        eventually(lambda: not may_list_servers(), "the rights to go")
        try:
            yield
        finally:
            self.grant(RBAC)
            eventually(may_list_servers, "the rights to come back")

    def write(self, cluster):
        """Makes the server hold the cluster's objects and Events, and none that it had before and has lost."""
        self.ensure_namespace(cluster.namespace)
        paths = {self._path(cluster.namespace, *key): item for key, item in cluster.objects.items()}
        for path, item in paths.items():
            if self.written.get(path, (None, None))[1] != item:
                self._write(path, item)
                self.written[path] = cluster, item
        for path in [path for path, (owner, _) in self.written.items() if owner is cluster and path not in paths]:
            self._remove(path)
        for event in cluster.events:
            path, about = f"/api/v1/namespaces/{cluster.namespace}/events", event["involvedObject"]
            if (own := f"{path}/{event['metadata']['name']}") not in self.made:
                # An Event outlives its object.
                uid = self.uids.get(self._path(cluster.namespace, about["kind"], about["name"]), "gone")
                self.call("POST", path, event | {"involvedObject": about | {"uid": uid}})
                self.made.append(own)
        return cluster

    def read(self, cluster, kind, name):
        return self.call("GET", self._path(cluster.namespace, kind, name))

    def _path(self, namespace, kind, name):
        return f"{self.path(kind, namespace)}/{name}"

    def _remove(self, path):
        del self.written[path]
        self.send("PATCH", path, {"metadata": {"finalizers": None}})
        self.send("DELETE", path)

    def _write(self, path, item):
        metadata = {key: value for key, value in item["metadata"].items() if key not in TIMES}
        if "ownerReferences" in metadata:
            [owner] = metadata["ownerReferences"]
            uid = self.uids[self._path(metadata["namespace"], owner["kind"], owner["name"])]
            metadata["ownerReferences"] = [owner | {"uid": uid}]
        body = {key: value for key, value in item.items() if key != "status"} | {"metadata": metadata}
        reply = self.send("POST", f"{path.rpartition('/')[0]}?fieldValidation=Strict", body)
        assert reply.status in (201, 409), reply.text
        held = reply.json() if reply.status == 201 else self.call("PATCH", f"{path}?fieldValidation=Strict", body)
        self.uids[path] = held["metadata"]["uid"]
        if "deletionTimestamp" in item["metadata"] and "deletionTimestamp" not in held["metadata"]:
            held = self.call("DELETE", path)
        if status := item.get("status"):
            seen = {"observedGeneration": held["metadata"]["generation"]} if "observedGeneration" in status else {}
            change = [{"op": "add", "path": "/status", "value": status | seen}]
            held = self.call("PATCH", f"{path}/status?fieldValidation=Strict", change)
        self._backdate(path, held, {key: item["metadata"][key] for key in TIMES if key in item["metadata"]})

    def _backdate(self, path, held, times):
        """The API server sets an object's own times, and lets nobody change them. So this goes to its database."""
        recent = stamp(time.time() - 60)
        earlier = {key: at for key, at in times.items() if at < min(recent, held["metadata"][key])}
        if not earlier:
            return
        del held["metadata"]["resourceVersion"]
        # An addon has no condition, so only its writers' times say when it last changed.
        for writer in held["metadata"]["managedFields"]:
            writer["time"] = max(earlier.values())
        _, _, group, _, _, namespace, plural, name = path.split("/")
        pair = {
            "key": f"/registry/{group}/{plural}/{namespace}/{name}",
            "value": json.dumps(merged(held, {"metadata": earlier})),
        }
        body = {part: base64.b64encode(text.encode()).decode() for part, text in pair.items()}
        assert request(f"{self.database_url}/v3/kv/put", "POST", body).status == 200
