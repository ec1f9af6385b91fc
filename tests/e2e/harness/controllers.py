"""What Cluster API's controllers would write about a cluster. None of them runs in the tests.

    cluster = Cluster("deb", "team", "v1beta2").begin(ago=50)    # the first control-plane server is building
    cluster.first.stage = "booted"
    cluster.reconcile(ago=48)                                    # what has changed, changed 48 minutes ago
    management.write(cluster)

v1beta1 is Cluster API 1.10 with release 0.12 of the OpenStack provider, which leaves the most unsaid. v1beta2 is
Cluster API 1.14 with the provider's 0.15. Reasons, messages, labels and finalizers are those of their source, at the
commits that tests/lab/balancers/crd-fields.txt names. Every place that can hold a secret has a canary.
"""

import json
import random
import time
import uuid
from dataclasses import dataclass, field

from harness.conditions import Condition, find, state, summary, unmet, worst
from standin_objects import IMAGES, NODE_FLAVOR

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
GROUP = "default-worker"
KUBERNETES = "v1.33.2"
GROUPS = {
    "cluster.x-k8s.io": ["Cluster", "MachineDeployment", "MachineSet", "Machine"],
    "controlplane.cluster.x-k8s.io": ["KubeadmControlPlane"],
    "bootstrap.cluster.x-k8s.io": ["KubeadmConfig"],
    "infrastructure.cluster.x-k8s.io": ["OpenStackCluster", "OpenStackMachine", "OpenStackServer"],
    "addons.stackhpc.com": ["HelmRelease", "Manifests"],
}
GROUP_OF = {kind: group for group, kinds in GROUPS.items() for kind in kinds}
ALPHA = ("OpenStackServer", "HelmRelease", "Manifests")
FINALIZERS = {
    "Cluster": "cluster.cluster.x-k8s.io",
    "MachineDeployment": "cluster.x-k8s.io/machinedeployment",
    "MachineSet": "cluster.x-k8s.io/machineset",
    "Machine": "machine.cluster.x-k8s.io",
    "KubeadmControlPlane": "kubeadm.controlplane.cluster.x-k8s.io",
    "OpenStackCluster": "openstackcluster.infrastructure.cluster.x-k8s.io",
    "OpenStackMachine": "openstackmachine.infrastructure.cluster.x-k8s.io",
    "OpenStackServer": "openstackserver.infrastructure.cluster.x-k8s.io",
    "HelmRelease": "addons.stackhpc.com/finalizer",
    "Manifests": "addons.stackhpc.com/finalizer",
}
# By namespace: each controller's Lease, and its seconds.
LEASES = {
    "capi-system": ("controller-leader-election-capi", 15),
    "capi-kubeadm-bootstrap-system": ("kubeadm-bootstrap-manager-leader-election-capi", 15),
    "capi-kubeadm-control-plane-system": ("kubeadm-control-plane-manager-leader-election-capi", 60),
    "capo-system": ("controller-leader-election-capo", 15),
}
KUBEADM_SPEC = {
    "files": [{"path": "/etc/kubernetes/cloud.conf", "content": "canary-kubeadm-file"}],
    "users": [{"name": "ubuntu", "passwd": "canary-kubeadm-password"}],
    "joinConfiguration": {"discovery": {"bootstrapToken": {"token": "canary-join-token"}}},
}
LAST_APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": '{"spec": "canary-last-applied"}'}
NO_NETWORK_PLUGIN = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized"
)
# How far a machine has got, and its server's status in Nova.
STAGES = {
    "waiting": None,  # for its bootstrap data, until the control plane is initialised
    "unresolved": None,  # its OpenStackServer cannot find the image
    "refused": None,  # Nova refused the request
    "error": "ERROR",
    "building": "BUILD",
    "unbalanced": "ACTIVE",  # it could not be added to the API's load balancer
    "booted": "ACTIVE",  # it has no node
    "not_ready": "ACTIVE",
    "running": "ACTIVE",
    "draining": "ACTIVE",
    "detaching": "ACTIVE",
    "terminating": "ACTIVE",
}
DELETING = ("draining", "detaching", "terminating")
WITH_NODE = ("not_ready", "running", *DELETING)


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def suffix(length=5):
    return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))


def api_version(kind, version):
    return f"{GROUP_OF[kind]}/{'v1alpha1' if kind in ALPHA else version}"


def refusal(request, status, body, expected="[201 202]"):
    """An error of OpenStack's, as gophercloud words it."""
    text = body if isinstance(body, str) else json.dumps(body)
    return f"Expected HTTP response code {expected} when accessing [{request}], but got {status} instead: {text}"


@dataclass
class Machine:
    """`detail` is the error, or the rest of the message, that goes with the stage."""

    name: str
    is_control_plane: bool
    stage: str
    detail: str = ""
    is_outdated: bool = False
    image: dict = field(default_factory=lambda: {"id": IMAGES["vexxhost"]["id"]})
    annotations: dict = field(default_factory=dict)
    server_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # What only Nova knows: its status, if not the stage's, and its fault.
    nova: dict = field(default_factory=dict)

    @property
    def has_node(self):
        return self.stage in WITH_NODE


@dataclass
class Part:
    """One object, before it is given its times. The provider and the addons have only one set of conditions."""

    kind: str
    name: str
    owner: tuple | None
    spec: dict
    status: dict | None
    old: list = field(default_factory=list)
    new: list = field(default_factory=list)
    labels: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)
    is_deleting: bool = False


class Cluster:
    """`driver` is helm, vexxhost or None. Change the attributes, then call `reconcile`."""

    def __init__(self, name, namespace, version, driver=None, magnum_id=None, control_planes=1, workers=1):
        self.name, self.namespace, self.version, self.driver, self.magnum_id = (
            name,
            namespace,
            version,
            driver,
            magnum_id,
        )
        self.control_planes, self.workers, self.kubernetes = control_planes, workers, KUBERNETES

        def named(usual):
            """A topology adds a suffix."""
            return f"{usual}-{suffix()}" if driver == "vexxhost" else usual

        self.infrastructure_name = named(name)
        self.control_plane_name = named(name) if driver == "vexxhost" else f"{name}-control-plane"
        self.deployment_name = named(f"{name}-{GROUP}")
        self.set_names = [f"{self.deployment_name}-{suffix()}"]
        self.network_id, self.security_group_id = str(uuid.uuid4()), str(uuid.uuid4())
        # "unseen" by its controller, "building" or "ready"; and what the provider's 0.15 says is wrong with it.
        self.infrastructure, self.complaints = "building", []
        self.machines, self.events, self.objects = [], [], {}
        # The phase of each of the Helm chart's addons, by kind and name, and the message of one that has failed.
        addons = [("HelmRelease", f"{name}-cni-calico"), ("Manifests", f"{name}-cloud-config")]
        self.addons, self.addon_failure = dict.fromkeys(addons if driver == "helm" else [], "Pending"), ""
        self.is_paused, self.is_deleting, self.is_gone, self.old_failure = False, False, False, None
        self._is_initialized, self._times, self._now = False, {}, time.time()

    @property
    def is_new(self):
        return self.version == "v1beta2"

    @property
    def first(self):
        return self.machines[0]

    @property
    def resource_name(self):
        """What the provider names its networks and security groups after."""
        return f"cluster-{self.namespace}-{self.name}"

    def add(self, stage, is_control_plane=False, **more):
        parent = self.control_plane_name if is_control_plane else self.set_names[-1]
        self.machines.append(Machine(f"{parent}-{suffix()}", is_control_plane, stage, **more))
        return self.machines[-1]

    def event(self, kind, name, reason, message, ago, first=None, count=1, type_="Warning"):
        """The provider recases its reasons, so give them as they end up: Failedcreatenetwork."""
        times = {
            "firstTimestamp": stamp(time.time() - 60 * (first or ago)),
            "lastTimestamp": stamp(time.time() - 60 * ago),
        }
        about = {"apiVersion": api_version(kind, self.version), "kind": kind, "name": name, "namespace": self.namespace}
        head = {"metadata": {"name": f"{name}.{uuid.uuid4().hex[:16]}", "namespace": self.namespace}}
        words = {"type": type_, "reason": reason, "message": message, "count": count}
        self.events.append(head | {"involvedObject": about} | words | times)

    def begin(self, ago, stage="building", **more):
        """The infrastructure is ready, the first control-plane machine is at that stage, and the workers wait."""
        self.reconcile(ago)
        self.infrastructure = "ready"
        self.add(stage, is_control_plane=True, **more)
        for _ in range(self.workers):
            self.add("waiting")
        return self.reconcile(ago * 0.97)

    def finish(self, ago, stage="running", addons="Deployed"):
        """Every machine that is wanted reaches that stage."""
        self.infrastructure = "ready"
        self.machines = [m for m in self.machines if m.stage not in DELETING]
        for is_control_plane, wanted in [(True, self.control_planes), (False, self.workers)]:
            for _ in range(wanted - len(self._machines(is_control_plane))):
                self.add(stage, is_control_plane)
        for machine in self.machines:
            machine.stage = stage
        self.addons = dict.fromkeys(self.addons, addons)
        return self.reconcile(ago)

    def established(self, days=3):
        return self.begin(days * 1440).finish(days * 1440 * 0.96)

    def upgrade(self):
        """A new version makes the machines outdated. A topology begins with the control plane alone."""
        self.kubernetes = "v1.34.1"
        for machine in self._machines(True):
            machine.is_outdated = True
        if self.driver != "vexxhost":
            self.set_names.append(f"{self.deployment_name}-{suffix()}")
            for machine in self._machines(False):
                machine.is_outdated = True

    def delete(self, ago, machines_left=False):
        """A whole cluster's deletion skips the drain. It takes the workers first, and the infrastructure last."""
        self.is_deleting, self.addons = True, {}
        for machine in self._machines(False):
            machine.stage = "terminating"
        if not machines_left:
            self.machines = []
        return self.reconcile(ago)

    def vanish(self):
        self.is_gone, self.machines = True, []
        return self.reconcile()

    def reconcile(self, ago=0):
        """Makes `objects` anew, owners first. Whatever differs from the last time, changed `ago` minutes ago."""
        self._now = time.time() - 60 * ago
        self._is_initialized |= any(machine.has_node for machine in self._machines(True))
        parts = [] if self.is_gone else self._parts()
        self.objects = {(part.kind, part.name): self._object(part) for part in parts}
        return self

    def servers(self):
        """By id, the changes that make a new server of Nova's into each machine's."""
        return {
            machine.server_id: {
                "name": machine.name,
                "status": status,
                "created": self._when(("Machine", machine.name)),
            }
            | machine.nova
            for machine in self.machines
            if (status := STAGES[machine.stage])
        }

    @property
    def _workers_version(self):
        return self.kubernetes if self.set_names[1:] else KUBERNETES

    def _machines(self, is_control_plane):
        return [machine for machine in self.machines if machine.is_control_plane == is_control_plane]

    def _when(self, key, value=None):
        """Since when `key` has had that value."""
        if self._times.get(key, ["never"])[0] != value:
            self._times[key] = value, stamp(self._now)
        return self._times[key][1]

    def _conditions(self, part, conditions, is_old):
        def written(condition):
            # Any change moves an old condition's time, but only a change of status moves a new one's.
            since = self._when((part.kind, part.name, is_old, condition.type), condition if is_old else condition.holds)
            status = {True: "True", False: "False", None: "Unknown"}[condition.holds]
            words = {"reason": condition.reason, "message": condition.message}
            if is_old:
                # The provider's conditions have lost their severity in the CRD that the fields are checked against.
                severity = {} if part.kind == "OpenStackServer" else {"severity": condition.severity}
                words = {key: word for key, word in (words | severity).items() if word}
            return {"type": condition.type, "status": status, "lastTransitionTime": since} | words

        return [written(condition) for condition in sorted(conditions, key=lambda c: (c.type != "Ready", c.type))]

    def _object(self, part):
        key = part.kind, part.name
        metadata = {"name": part.name, "namespace": self.namespace, "creationTimestamp": self._when(key)}
        metadata |= {"labels": part.labels, "annotations": part.annotations}
        if part.owner:
            owner = {
                "apiVersion": api_version(part.owner[0], self.version),
                "kind": part.owner[0],
                "name": part.owner[1],
            }
            controls = part.kind not in ("MachineDeployment", *ALPHA)
            metadata["ownerReferences"] = [owner | ({"controller": True} if controls else {})]
        if part.kind in FINALIZERS and part.status is not None:
            metadata["finalizers"] = [FINALIZERS[part.kind]]
        if part.is_deleting:
            metadata["deletionTimestamp"] = self._when((*key, "deletion"))
        made = {"apiVersion": api_version(part.kind, self.version), "kind": part.kind, "metadata": metadata}
        if part.status is None:
            return made | {"spec": part.spec}
        status = dict(part.status)
        old, new = self._conditions(part, part.old, True), self._conditions(part, part.new, False)
        if part.kind.startswith("OpenStack") or part.kind in ALPHA:
            status |= {"conditions": own} if (own := new if self.is_new else old) else {}
        elif self.is_new:
            deprecated = status.pop("deprecated", {}) | {"conditions": old}
            status |= {"conditions": new, "deprecated": {"v1beta1": deprecated}, "observedGeneration": 1}
        else:
            status |= {"conditions": old, "v1beta2": status.get("v1beta2", {}) | {"conditions": new}}
            status["observedGeneration"] = 1
        return made | {"spec": part.spec, "status": status}

    def _reference(self, kind, name):
        if self.is_new:
            return {"apiGroup": GROUP_OF[kind], "kind": kind, "name": name}
        return {"apiVersion": api_version(kind, self.version), "kind": kind, "name": name, "namespace": self.namespace}

    def _labels(self, component=None):
        labels = {CLUSTER_NAME: self.name}
        if self.driver == "helm":
            labels["capi.stackhpc.com/cluster"] = self.name
            labels |= {"capi.stackhpc.com/component": component} if component else {}
            labels |= {"capi.stackhpc.com/node-group": GROUP} if component == "worker" else {}
        if self.driver == "vexxhost":
            labels["topology.cluster.x-k8s.io/owned"] = ""
            labels |= {"topology.cluster.x-k8s.io/deployment-name": GROUP} if component == "worker" else {}
        return labels

    def _paused(self):
        return state("Paused", self.is_paused, "Cluster spec.paused is set to true")

    def _fallback(self, type_, kind):
        """What is said of an object that has no Ready condition."""
        flag = "initialization.provisioned" if self.is_new else "ready"
        return Condition(type_, False, "NotReady", f"{kind} status.{flag} is false")

    def _parts(self):
        by_machine = {machine.name: self._machine_parts(machine) for machine in self.machines}
        machines = {name: parts[0] for name, parts in by_machine.items()}
        has_workers = not self.is_deleting or self._machines(False)
        infrastructure = self._infrastructure()
        control_plane = self._control_plane(machines) if not self.is_deleting or self.machines else None
        groups = self._workers(machines) if has_workers else []
        cluster = self._cluster(infrastructure, control_plane, groups[0] if groups else None)
        own = [cluster, infrastructure, *filter(None, [control_plane]), *groups, *self._addons()]
        return own + [part for parts in by_machine.values() for part in parts]

    def _infrastructure(self):
        is_ready = self.infrastructure == "ready"
        spec = {"identityRef": {"name": f"{self.name}-cloud-config", "cloudName": "openstack"}}
        status = {"initialization": {"provisioned": True}} if self.is_new and is_ready else {}
        status |= {} if self.is_new else {"ready": is_ready}
        conditions = [Condition("OpenStackAuthenticationSucceeded", True, "Ready")]
        if is_ready:
            status["network"] = {"id": self.network_id, "name": f"k8s-clusterapi-{self.resource_name}"}
            group = {"id": self.security_group_id, "name": f"k8s-{self.resource_name}-secgroup-worker"}
            status["workerSecurityGroup"] = group
            done = ("NetworkReady", "RouterReady", "SecurityGroupsReady", "APIEndpointReady", "Ready")
            conditions += [Condition(type_, True, "Ready") for type_ in done]
        conditions = list({condition.type: condition for condition in conditions + self.complaints}.values())
        return Part(
            "OpenStackCluster",
            self.infrastructure_name,
            ("Cluster", self.name),
            spec,
            None if self.infrastructure == "unseen" else status,
            new=conditions if self.is_new and self.infrastructure != "unseen" else [],
            labels=self._labels(),
            is_deleting=self.is_deleting and not self.machines,
        )

    def _instance_ready(self, machine):
        """The OpenStackServer's condition, if it has one."""
        if machine.stage == "unresolved" and self.is_new:
            return unmet(
                "InstanceReady", "DependencyFailed", f"Failed to resolve server spec: {machine.detail}", "Error"
            )
        if machine.stage == "refused":
            message = f"error creating Openstack instance: {machine.detail}"
            return unmet("InstanceReady", "InstanceCreateFailed", message, "Error")
        if machine.stage == "error":
            return unmet("InstanceReady", "InstanceStateError", "", "Error")
        if STAGES[machine.stage] == "ACTIVE":
            return Condition("InstanceReady", True, "Ready" if self.is_new else "")
        return None

    def _provider_conditions(self, machine, of_server):
        """The OpenStackMachine's. Before 0.15 it says nothing new until its server is ready."""
        conditions = []
        if machine.stage == "waiting" or not (self.is_new or STAGES[machine.stage] == "ACTIVE"):
            conditions = [unmet("InstanceReady", "WaitingForBootstrapData")]
        elif machine.stage in ("refused", "error"):
            message = of_server.message or "Instance is in ERROR state"
            conditions = [unmet("InstanceReady", "InstanceStateError", message)]
        elif machine.stage == "building":
            return [unmet("Ready", "InstanceNotReady", "Instance is building")]
        elif machine.stage != "unbalanced" or self.is_new:
            conditions = [of_server]
        if machine.is_control_plane and STAGES[machine.stage] == "ACTIVE":
            type_ = "APIServerIngressReady" if self.is_new else "APIServerIngressReadyCondition"
            message = f"Reconciling load balancer member failed: {machine.detail}"
            failed = unmet(type_, "LoadBalancerMemberError", message, "Error")
            conditions.append(failed if machine.stage == "unbalanced" else of_server.named(type_))
        return [*conditions, conditions[0].named("Ready") if self.is_new else worst("Ready", conditions)]

    def _machine_parts(self, machine):
        """The Machine, its KubeadmConfig, its OpenStackMachine and, once it has bootstrap data, its OpenStackServer."""
        name, in_nova, has_data = machine.name, STAGES[machine.stage], machine.stage != "waiting"
        labels = self._labels("control-plane" if machine.is_control_plane else "worker")
        if machine.is_control_plane:
            owner = "KubeadmControlPlane", self.control_plane_name
            labels |= {"cluster.x-k8s.io/control-plane": "", "cluster.x-k8s.io/control-plane-name": owner[1]}
        else:
            owner = "MachineSet", name.rpartition("-")[0]
            labels |= {"cluster.x-k8s.io/deployment-name": self.deployment_name, "cluster.x-k8s.io/set-name": owner[1]}

        waits = unmet("DataSecretAvailable", "WaitingForControlPlaneAvailable")
        old = Condition("DataSecretAvailable") if has_data else waits
        waits = Condition(old.type, False, "NotAvailable", "Waiting for Cluster control plane to be initialized")
        new = Condition(old.type, True, "Available") if has_data else waits
        created = {"initialization": {"dataSecretCreated": True}} if self.is_new else {"ready": True}
        config = Part("KubeadmConfig", name, ("Machine", name), KUBEADM_SPEC, {}, labels=labels)
        config.status = created | {"dataSecretName": name} if has_data else {}
        config.old, config.new = [old, old.named("Ready")], [new, summary("Ready", {new.type: new}), self._paused()]

        of_server = self._instance_ready(machine)
        is_provisioned = in_nova == "ACTIVE" and (self.is_new or machine.stage != "unbalanced")
        provider_id = {"providerID": f"openstack:///{machine.server_id}"} if is_provisioned else {}
        wanted = {"image": machine.image, "serverMetadata": [{"key": "token", "value": "canary-server-metadata"}]}
        flavor = {"flavor": {"filter": {"name": NODE_FLAVOR["name"]}} if self.is_new else NODE_FLAVOR["name"]}
        provider = Part("OpenStackMachine", name, ("Machine", name), wanted | flavor | provider_id, {}, labels=labels)
        provider.old = provider.new = self._provider_conditions(machine, of_server)
        provider.status = {} if self.is_new else {"ready": is_provisioned}
        if is_provisioned:
            provider.status |= {"instanceID": machine.server_id}
            provider.status |= {"initialization": {"provisioned": True}} if self.is_new else {}
        if machine.stage == "unbalanced" and not self.is_new:
            # Early releases took this for final.
            message = f"LoadBalancerMember cannot be reconciled: {machine.detail}"
            provider.status |= {"failureReason": "UpdateError", "failureMessage": message}

        spec = wanted | {"flavor": NODE_FLAVOR["name"], "userDataRef": {"name": name}}
        server = Part("OpenStackServer", name, ("OpenStackMachine", name), spec, {"ready": in_nova == "ACTIVE"})
        server.labels = {CLUSTER_NAME: self.name}
        server.status |= {"instanceID": machine.server_id, "instanceState": in_nova} if in_nova else {}
        server.status |= {"instanceState": "ERROR"} if machine.stage == "refused" else {}
        server.old = server.new = [of_server, of_server.named("Ready")] if of_server else []
        provider.is_deleting = server.is_deleting = machine.stage == "terminating"

        own = self._machine(machine, config, provider)
        own.owner, own.labels = owner, labels
        return [own, config, provider, *([server] if has_data else [])]

    def _node(self, machine, provider_id):
        """NodeHealthy, in the old set and in the new."""
        if machine.stage == "not_ready":
            old = unmet("NodeHealthy", "NodeConditionsFailed", "Node condition Ready is False. ", "Warning")
            return old, Condition("NodeHealthy", False, "NodeNotHealthy", f"* Node.Ready: {NO_NETWORK_PLUGIN}")
        if machine.has_node:
            return Condition("NodeHealthy"), Condition("NodeHealthy", True, "NodeHealthy")
        old, message = (
            unmet("NodeHealthy", "WaitingForNodeRef"),
            "Waiting for OpenStackMachine to report spec.providerID",
        )
        if provider_id and self._is_initialized:
            old = unmet(old.type, "NodeProvisioning", "Waiting for a node with matching ProviderID to exist", "Warning")
            message = f"Waiting for a Node with spec.providerID {provider_id} to exist"
        elif not self._is_initialized:
            message = "Waiting for Cluster control plane to be initialized"
        return old, Condition("NodeHealthy", None, "InspectionFailed", message)

    def _deletion(self, machine):
        """The old conditions of a Machine's deletion, the new one, and its `status.deletion`."""
        if machine.stage not in DELETING:
            return [], state("Deleting", False), {}
        since = self._when(("Machine", machine.name, "deletion"))
        if machine.stage == "draining":
            message = f"Drain not completed yet (started at {since}):\n* {machine.detail}"
            old = [Condition("PreDrainDeleteHookSucceeded"), unmet("DrainingSucceeded", "Draining", message)]
            return old, Condition("Deleting", True, "DrainingNode", message), {"nodeDrainStartTime": since}
        if machine.stage == "detaching":
            waits = unmet("VolumeDetachSucceeded", "WaitingForVolumeDetach", "Waiting for node volumes to be detached")
            message = f"Waiting for Node volumes to be detached (started at {since})\n* {machine.detail}"
            old = [Condition("PreDrainDeleteHookSucceeded"), Condition("DrainingSucceeded"), waits]
            times = {"nodeDrainStartTime": since, "waitForNodeVolumeDetachStartTime": since}
            return old, Condition("Deleting", True, "WaitingForVolumeDetach", message), times
        new = Condition(
            "Deleting", True, "WaitingForInfrastructureDeletion", "Waiting for OpenStackMachine to be deleted"
        )
        return [Condition("PreTerminateDeleteHookSucceeded")], new, {}

    def _machine(self, machine, config, provider):
        name, provider_id = machine.name, provider.spec.get("providerID")
        bootstrap = {"configRef": self._reference("KubeadmConfig", name)}
        bootstrap |= {"dataSecretName": name} if config.status else {}
        spec = {
            "clusterName": self.name,
            "bootstrap": bootstrap,
            "infrastructureRef": self._reference(provider.kind, name),
        }
        wanted = self.kubernetes if machine.is_control_plane else self._workers_version
        spec |= {"version": KUBERNETES if machine.is_outdated else wanted}
        spec |= {"providerID": provider_id} if provider_id else {}
        old_node, new_node = self._node(machine, provider_id)
        old_deletion, deleting, deletion = self._deletion(machine)

        ready = find(provider.old, "Ready")
        infrastructure = Condition("InfrastructureReady") if ready.holds else ready.named("InfrastructureReady")
        old = [infrastructure, find(config.old, "Ready").named("BootstrapReady")]
        # The old Ready leaves the node out.
        old_ready = worst("Ready", [*old, find(old_deletion, "DrainingSucceeded")])
        if not provider_id:
            old_ready = old_ready._replace(message=f"{sum(bool(c.holds) for c in old)} of 2 completed")
        new = [
            find(config.new, "Ready").named("BootstrapConfigReady"),
            ready._replace(type="InfrastructureReady", reason=ready.reason or "Ready"),
            new_node,
        ]
        stage = Condition("Deleting", not deleting.holds, "", f"Machine deletion in progress, stage: {deleting.reason}")
        new_ready = summary("Ready", {c.type: c for c in [stage, *new]})
        node_ready = new_node._replace(type="NodeReady", reason=new_node.reason.replace("Healthy", "Ready"))
        available = Condition("Available", bool(new_ready.holds), "Available" if new_ready.holds else "NotReady")
        up_to_date = state("UpToDate", not machine.is_outdated)
        if machine.is_outdated:
            up_to_date = up_to_date._replace(message=f"* Version {KUBERNETES}, {self.kubernetes} required")

        phase = "Running" if machine.has_node else "Provisioned" if provider_id else "Provisioning"
        phase = "Deleting" if deleting.holds else phase if config.status else "Pending"
        failure = {key: value for key, value in provider.status.items() if key.startswith("failure")}
        status = failure | {"phase": "Failed" if failure else phase, "lastUpdated": self._when((name, "phase"), phase)}
        status |= {"nodeRef": {"name": name}} if machine.has_node else {}
        status |= {"deletion": deletion} if deletion else {}
        flags = ["bootstrapDataSecretCreated", "infrastructureProvisioned"]
        flags = flags if self.is_new else ["bootstrapReady", "infrastructureReady"]
        done = {flag: True for flag, is_done in zip(flags, [config.status, provider_id], strict=True) if is_done}
        status |= {"initialization": done} if self.is_new and done else done
        part = Part("Machine", name, None, spec, status, annotations=machine.annotations, is_deleting=deleting.holds)
        part.old = [*old, old_ready, old_node, *old_deletion]
        part.new = [*new, new_ready, node_ready, available, up_to_date, deleting, self._paused()]
        return part

    def _replicas(self, machines, wanted, parts):
        """What every owner of machines says of them: its counts, and conditions of the new set."""
        count, outdated = len(machines), sum(machine.is_outdated for machine in machines)
        each = {f"Machine {machine.name}": find(parts[machine.name].new, "Ready") for machine in machines}
        ready = sum(bool(condition.holds) for condition in each.values())
        new = {"readyReplicas": ready, "availableReplicas": ready, "upToDateReplicas": count - outdated}
        # The old count goes by nodes alone.
        with_node = sum(machine.has_node and machine.stage != "not_ready" for machine in machines)
        old = {
            "readyReplicas": with_node,
            "updatedReplicas": count - outdated,
            "unavailableReplicas": count - with_node,
        }
        status = {"replicas": count} | (new | {"deprecated": old} if self.is_new else old | {"v1beta2": new})
        scale = f"from {count} to {wanted} replicas"
        return status, [
            summary("MachinesReady", each) if machines else Condition("MachinesReady", True, "NoReplicas"),
            state("UpToDate", not outdated).named("MachinesUpToDate"),
            state("RollingOut", bool(outdated), f"Rolling out {outdated} not up-to-date replicas"),
            state("ScalingUp", count < wanted, f"Scaling up {scale}"),
            state("ScalingDown", count > wanted, f"Scaling down {scale}"),
            state("Remediating", False),
            self._paused(),
        ]

    def _control_plane(self, parts):
        machines, wanted, is_up = self._machines(True), self.control_planes, self._is_initialized
        status, new = self._replicas(machines, wanted, parts)
        ready = status.get("deprecated", status)["readyReplicas"]
        if self.is_new:
            status |= {"initialization": {"controlPlaneInitialized": True}} if is_up else {}
        else:
            status |= {"initialized": is_up, "ready": ready > 0}
        resized = Condition("Resized")
        if len(machines) != wanted or not is_up:
            way = "Down" if len(machines) > wanted else "Up"
            actual = len(machines) if len(machines) != wanted else wanted - 1
            message = f"Scaling {way.lower()} control plane to {wanted} replicas (actual {actual})"
            resized = unmet("Resized", f"Scaling{way}", message, "Warning")
        each = [(machine.name, find(parts[machine.name].old, "Ready")) for machine in machines]
        each = [condition._replace(reason=f"{condition.reason} @ Machine/{name}") for name, condition in each]
        old = [resized, worst("MachinesReady", each)]
        old += [Condition("Available") if is_up else unmet("Available", "WaitingForKubeadmInit")] if machines else []
        if outdated := sum(machine.is_outdated for machine in machines):
            message = f"Rolling {outdated} replicas with outdated spec ({len(machines) - outdated} replicas up to date)"
            old.insert(0, unmet("MachinesSpecUpToDate", "RollingUpdateInProgress", message, "Warning"))
        old.append(worst("Ready", old))
        for health in ("EtcdClusterHealthy", "ControlPlaneComponentsHealthy"):
            waits = Condition(health, None, "InspectionFailed", "Waiting for Cluster control plane to be initialized")
            old += [Condition(health)] if is_up else []
            new.append(Condition(health, True, "Healthy") if is_up else waits)
        waits = Condition("Available", False, "NotAvailable", "Control plane not yet initialized")
        new += [state("Available", True) if is_up else waits, state("Initialized", is_up), state("Deleting", False)]
        spec = {"replicas": wanted, "version": self.kubernetes, "kubeadmConfigSpec": KUBEADM_SPEC}
        # magnum-cluster-api's health check gives up without it.
        spec |= {} if self.is_new else {"machineTemplate": {"infrastructureRef": {"kind": "OpenStackMachineTemplate"}}}
        owner, labels = ("Cluster", self.name), self._labels("control-plane")
        return Part("KubeadmControlPlane", self.control_plane_name, owner, spec, status, old, new, labels, LAST_APPLIED)

    def _workers(self, parts):
        """The MachineDeployment, and then its MachineSets."""
        machines, wanted, labels = self._machines(False), self.workers, self._labels("worker")
        status, new = self._replicas(machines, wanted, parts)
        ready = status.get("deprecated", status)["readyReplicas"]
        # Up to 1.10 the phase goes by the machines that are ready, and since then by those that exist.
        counted = len(machines) if self.is_new else ready
        status["phase"] = "Running" if counted == wanted else "ScalingUp" if counted < wanted else "ScalingDown"
        message = f"Minimum availability requires {wanted} replicas, current {ready} available"
        old = Condition("Available")
        old = old if ready >= wanted else unmet("Available", "WaitingForAvailableMachines", message, "Warning")
        short = Condition("Available", False, "NotAvailable", f"{ready} available replicas, at least {wanted} required")
        new += [state("Available", True) if old.holds else short]
        new += [state("Deleting", self.is_deleting, f"Deleting {len(machines)} Machines")]
        template = {"metadata": {"labels": labels}, "spec": {"version": self._workers_version}}
        spec = {"clusterName": self.name, "replicas": wanted, "template": template}
        deployment = Part(
            "MachineDeployment", self.deployment_name, ("Cluster", self.name), spec, status, labels=labels
        )
        deployment.old, deployment.new, deployment.is_deleting = [old, old.named("Ready")], new, self.is_deleting
        return [deployment, *(self._set(name, parts) for name in self.set_names)]

    def _set(self, name, parts):
        machines = [machine for machine in self._machines(False) if machine.name.startswith(name)]
        staying = sum(machine.stage not in DELETING for machine in machines)
        is_rolling = any(machine.is_outdated for machine in self.machines)
        wanted = staying if is_rolling or name != self.set_names[-1] else self.workers
        status, new = self._replicas(machines, wanted, parts)
        for only_of_deployments in ("updatedReplicas", "unavailableReplicas"):
            del status.get("deprecated", status)[only_of_deployments]
        ready = worst("MachinesReady", [find(parts[machine.name].old, "Ready") for machine in machines])
        labels = self._labels("worker") | {"cluster.x-k8s.io/deployment-name": self.deployment_name}
        owner, spec = ("MachineDeployment", self.deployment_name), {"clusterName": self.name, "replicas": wanted}
        new = [condition for condition in new if condition.type != "RollingOut"]
        old = [ready, ready.named("Ready")]
        return Part("MachineSet", name, owner, spec, status, old, new, labels, is_deleting=self.is_deleting)

    def _addons(self):
        for (kind, name), phase in self.addons.items():
            sources = "valuesSources" if kind == "HelmRelease" else "manifestSources"
            spec = {
                "clusterName": self.name,
                "bootstrap": True,
                sources: [{"template": "password: canary-addon-values"}],
            }
            status = {"phase": phase, "notes": "canary-addon-notes"}
            status["failureMessage"] = self.addon_failure if phase == "Failed" else ""
            # They do not get Cluster API's own label.
            labels = {"addons.stackhpc.com/cluster": self.name, "capi.stackhpc.com/cluster": self.name}
            yield Part(kind, name, ("Cluster", self.name), spec, status, labels=labels)

    def _deleting(self):
        if not self.is_deleting:
            return state("Deleting", False)
        if self._machines(False):
            return Condition(
                "Deleting", True, "WaitingForWorkersDeletion", f"* MachineDeployments: {self.deployment_name}"
            )
        part, kind = (
            ("ControlPlane", "KubeadmControlPlane") if self.machines else ("Infrastructure", "OpenStackCluster")
        )
        return Condition("Deleting", True, f"WaitingFor{part}Deletion", f"Waiting for {kind} to be deleted")

    def _cluster(self, infrastructure, control_plane, deployment):
        is_provisioned, is_up = self.infrastructure == "ready", self._is_initialized
        spec = {
            "infrastructureRef": self._reference("OpenStackCluster", self.infrastructure_name),
            "controlPlaneRef": self._reference("KubeadmControlPlane", self.control_plane_name),
        }
        spec |= {"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 1}} if is_provisioned else {}
        spec |= {"paused": True} if self.is_paused else {}
        labels = {"capi.stackhpc.com/cluster": self.name} if self.driver == "helm" else {}
        if self.driver == "vexxhost":
            labels = self._labels() | {"cluster-uuid": self.magnum_id}
            variables = [{"name": "cloudControllerManagerConfig", "value": "canary-topology-variable"}]
            spec["topology"] = {"version": self.kubernetes, "variables": variables}

        type_ = "InfrastructureReady"
        if said := find(infrastructure.new, "Ready"):
            old, new = Condition(type_) if said.holds else said.named(type_), said.named(type_)
        elif is_provisioned:
            old, new = Condition(type_), Condition(type_, True, "Ready")
        else:
            old, new = unmet(type_, "WaitingForInfrastructure"), self._fallback(type_, "OpenStackCluster")
        if control_plane:
            old = [find(control_plane.old, "Ready").named("ControlPlaneReady"), old]
            new = [new, find(control_plane.new, "Available").named("ControlPlaneAvailable")]
        else:
            gone = Condition("ControlPlaneAvailable", False, "ObjectDeleted", "KubeadmControlPlane has been deleted")
            old, new = [unmet("ControlPlaneReady", "Deleted"), old], [new, gone]
        # The old Ready leaves the workers out.
        old.append(worst("Ready", old))
        message = "Waiting for control plane provider to indicate the control plane has been initialized"
        waits = unmet("ControlPlaneInitialized", "WaitingForControlPlaneProviderInitialized", message)
        old.append(Condition(waits.type) if is_up else waits)

        workers = {f"MachineDeployment {deployment.name}": find(deployment.new, "Available")} if deployment else {}
        new.append(summary("WorkersAvailable", workers, "Available"))
        failed = Condition("RemoteConnectionProbe", False, "ProbeFailed", "Remote connection probe failed")
        new.append(Condition(failed.type, True, "ProbeSucceeded") if is_up and self.machines else failed)
        new.append(summary("Available", {condition.type: condition for condition in new}, "Available"))
        waits = Condition("ControlPlaneInitialized", False, "NotInitialized", "Control plane not yet initialized")
        new += [Condition(waits.type, True, "Initialized") if is_up else waits, self._deleting(), self._paused()]
        for change in ("RollingOut", "ScalingUp", "ScalingDown", "Remediating"):
            changing = [part for part in (control_plane, deployment) if part and find(part.new, change).holds]
            lines = [f"* {part.kind} {part.name}: {find(part.new, change).message}" for part in changing]
            new.append(state(change, bool(changing), "\n".join(lines)))
        if self.driver == "vexxhost":
            old.append(Condition("TopologyReconciled"))
            new.append(Condition("TopologyReconciled", True, "ReconcileSucceeded"))

        status = {"phase": "Deleting" if self.is_deleting else "Provisioned" if is_provisioned else "Provisioning"}
        failure = {"failureReason": "UpdateError", "failureMessage": self.old_failure} if self.old_failure else {}
        if self.is_new:
            done = {"infrastructureProvisioned": is_provisioned, "controlPlaneInitialized": is_up}
            status |= {"initialization": done, "deprecated": failure}
        else:
            status |= {"infrastructureReady": is_provisioned, "controlPlaneReady": is_up} | failure
            status |= {"phase": "Failed"} if failure else {}
        return Part("Cluster", self.name, None, spec, status, old, new, labels, LAST_APPLIED, self.is_deleting)
