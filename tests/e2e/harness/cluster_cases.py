"""Public reports of stuck clusters, rebuilt as what the controllers, Magnum and OpenStack would have shown.

Each case was built from an excerpt of its thread, and its labels are model-labelled. Times are minutes ago.
"""

import json
import time
import uuid
from dataclasses import dataclass, field

from harness.cluster_sim import Record
from harness.conditions import unmet
from harness.controllers import Cluster, refusal, stamp, suffix

VEXXHOST = "https://github.com/vexxhost/magnum-cluster-api"
PROVIDER = "https://github.com/kubernetes-sigs/cluster-api-provider-openstack"
CLUSTER_API = "https://github.com/kubernetes-sigs/cluster-api"
JETSTREAM = "https://github.com/zonca/jupyterhub-deploy-kubernetes-jetstream"
NEUTRON, NOVA = "https://network.example.com/v2.0", "https://compute.example.com/v2.1"
OCTAVIA = "https://load-balancer.example.com/v2.0/lbaas"
QUOTA = "Quota exceeded for cores, ram: Requested 2, 2048, but already used 20, 51200 of 20, 51200 cores, ram"
CASES = {}


@dataclass
class Right:
    """What a report must say. A cause that is neither `cause` nor `also_true` is false."""

    # The blocker's kinds that would do, and its object's name.
    kinds: tuple
    name: str | None = None
    cause: str | None = None
    also_true: tuple = ()
    # Other kinds of blocker that may be listed beside it.
    beside: tuple = ()
    verdicts: tuple = ("stalled",)
    action: str = "CREATE"
    says: tuple = ()
    never_says: tuple = ()


@dataclass
class Scene:
    """One case's cluster, and what else must hold while it is looked at."""

    name: str
    version: str
    project_id: str
    user_id: str
    record: Record | None = None
    cluster: Cluster | None = None
    ports: list = field(default_factory=list)
    has_kubeconfig: bool = True
    conductor: str = "up"
    # The namespace of a controller whose Lease has lapsed.
    dead_controller: str | None = None

    def by_magnum(self, driver, ago, **options):
        self.record = Record(self.name, driver, self.project_id, self.user_id).become("CREATE_IN_PROGRESS", ago)
        self.cluster = self.record.cluster(self.version, **options)
        return self.cluster

    def established(self, driver, **options):
        self.by_magnum(driver, 3 * 1440, **options).established(days=3)
        return self.cluster

    def without_magnum(self, **options):
        self.cluster = Cluster(self.name, f"team-{suffix()}", self.version, **options)
        return self.cluster


def case(*sources):
    """A case with no source is a variant, and stands for no report."""

    def register(build):
        build.sources = sources
        CASES[build.__name__] = build
        return build

    return register


def blocked_by(machine, **more):
    return Right(("machine", "control_plane") if machine.is_control_plane else ("machine",), machine.name, **more)


def neutron_refuses(request, kind, message):
    body = {"NeutronError": {"type": kind, "message": message, "detail": ""}}
    method, path = request.split()
    return refusal(f"{method} {NEUTRON}{path}", 409, body, "[202 204]" if method == "DELETE" else "[201 202]")


def tell(cluster, reason, message, ago, **more):
    """An Event of the OpenStackCluster's."""
    type_ = "Normal" if reason.startswith("Successful") else "Warning"
    cluster.event("OpenStackCluster", cluster.infrastructure_name, reason, message, ago, type_=type_, **more)


@case(f"{VEXXHOST}/issues/64")
def network_quota(scene):
    cluster = scene.by_magnum("vexxhost", 34)
    error = neutron_refuses("POST /networks", "OverQuota", "Quota exceeded for resources: ['network'].")
    cluster.complaints = (
        [
            unmet("NetworkReady", "NetworkCreateFailed", f"Failed to reconcile network: {error}"),
            unmet("Ready", "OpenStackError", f"failed to reconcile network: {error}"),
        ]
        if cluster.is_new
        else []
    )
    cluster.reconcile(34).add("waiting")
    cluster.reconcile(34)
    message = f"Failed to create network k8s-clusterapi-{cluster.resource_name}: {error}"
    tell(cluster, "Failedcreatenetwork", message, ago=2, first=34, count=19)
    return Right(("infrastructure",), cluster.infrastructure_name, "quota_exceeded", says=("network",))


@case(f"{VEXXHOST}/pull/470")
def instance_quota_behind_a_message_of_success(scene):
    message = "Quota exceeded for instances: Requested 1, but already used 10 of 10 instances"
    error = refusal(f"POST {NOVA}/servers", 403, {"forbidden": {"code": 403, "message": message}}, "[200 202]")
    cluster = scene.by_magnum("vexxhost", 45).begin(45, "refused", detail=error)
    done = f"Created load balancer k8s-clusterapi-{cluster.resource_name}-kubeapi with id {uuid.uuid4()}"
    tell(cluster, "Successfulcreateloadbalancer", done, ago=44)
    scene.record.status_reason = (
        f"CAPI Cluster status: InfrastructureReady: Cluster {cluster.name} InfrastructureReady is now True. "
        f"CAPI OpenstackCluster status reason: Successfulcreateloadbalancer: {done}"
    )
    name = cluster.first.name
    failed = f"Failed to create server {name}: {error}"
    cluster.event("OpenStackServer", name, "Failedcreateserver", failed, ago=43)
    return blocked_by(cluster.first, cause="quota_exceeded", says=("10 of 10 instances",))


@case(f"{PROVIDER}/issues/3375")
def novas_fault_is_dropped(scene):
    cluster = scene.without_magnum().begin(45)
    cluster.first.stage, worker = "running", cluster.machines[1]
    worker.stage, worker.nova = "error", {"fault": QUOTA}
    cluster.reconcile(40)
    return blocked_by(worker, cause="quota_exceeded", says=("cores, ram",))


@case(f"{PROVIDER}/issues/2265")
def a_missing_image(scene):
    error = "no images were found with the given image filter: name=ubuntu-2204-kube, tags=[]"
    cluster = scene.without_magnum().begin(
        45, "unresolved", detail=error, image={"filter": {"name": "ubuntu-2204-kube"}}
    )
    return blocked_by(cluster.first, cause="image_missing", says=("ubuntu-2204-kube",))


@case("https://github.com/k0rdent/kcm/issues/1090")
def the_provider_restarts_for_ever(scene):
    cluster = scene.without_magnum()
    cluster.infrastructure, scene.dead_controller = "unseen", "capo-system"
    cluster.add("waiting")
    cluster.reconcile(45)
    return Right(("infrastructure",), cluster.infrastructure_name, "controller_down")


@case(f"{PROVIDER}/issues/742")
def one_502_stops_a_machine(scene):
    error = refusal(f"GET {OCTAVIA}/pools", 502, "Bad Gateway", "[200 204 300]")
    cluster = scene.without_magnum().begin(45, "unbalanced", detail=error)
    return blocked_by(cluster.first, cause="provider_error", verdicts=("stalled", "failed"), says=("502",))


@case(f"{VEXXHOST}/issues/169")
def the_first_node_never_initialises(scene):
    cluster = scene.by_magnum("vexxhost", 39).begin(39, "booted")
    return blocked_by(cluster.first, says=("openstack console log show", cluster.first.server_id))


def replace_first(cluster, ago, retries):
    """As a health check and the KubeadmControlPlane do, between them."""
    old = cluster.machines.pop(0)
    where = f"{cluster.namespace}/{old.name}"
    message = f"Machine {where} has been marked as unhealthy by {cluster.namespace}/{cluster.control_plane_name}"
    # Events last an hour.
    if ago < 60:
        cluster.event("Machine", old.name, "MachineMarkedUnhealthy", message, ago, type_="Normal")
    note = {"machine": old.name, "timestamp": stamp(time.time() - 60 * ago), "retryCount": retries}
    cluster.reconcile(ago)
    cluster.add("booted", True, annotations={"controlplane.cluster.x-k8s.io/remediation-for": json.dumps(note)})
    cluster.machines.insert(0, cluster.machines.pop())
    return cluster.reconcile(ago)


@case("https://github.com/2i2c-org/infrastructure/issues/5355")
def the_server_is_replaced_every_hour(scene):
    cluster = scene.by_magnum("helm", 125).begin(125, "booted")
    replace_first(cluster, 63, retries=0)
    replace_first(cluster, 3, retries=1)
    return blocked_by(cluster.first, cause="machine_replaced_repeatedly", verdicts=("overdue",))


@case(f"{JETSTREAM}/issues/101")
def only_the_control_plane_server_exists(scene):
    cluster = scene.by_magnum("helm", 65).begin(65, "booted")
    scene.record.become("CREATE_IN_PROGRESS", 42)
    scene.has_kubeconfig = False
    return Right(("control_plane", "machine"), verdicts=("overdue",), says=(cluster.first.name, "kubeconfig"))


@case(f"{JETSTREAM}/issues/104")
def the_cluster_works_and_magnum_never_finishes(scene):
    """The thread does not say whether an addon or Magnum's sync was at fault. This is the addon."""
    cluster = scene.by_magnum("helm", 82).begin(82).finish(74)
    cluster.addons["HelmRelease", (name := f"{cluster.name}-monitoring")] = "Installing"
    cluster.reconcile(74)
    scene.record.become("CREATE_IN_PROGRESS", 74, master="CREATE_COMPLETE", worker="CREATE_COMPLETE")
    return Right(("addon",), name, "addon_not_ready", verdicts=("overdue",))


@case(f"{VEXXHOST}/issues/406")
def nodes_without_a_network_plugin(scene):
    cluster = scene.by_magnum("helm", 45).begin(45).finish(38, "not_ready")
    cluster.addons["HelmRelease", (name := f"{cluster.name}-cni-calico")] = "Pending"
    cluster.reconcile(38)
    return Right(("addon",), name, "addon_not_ready", beside=("machine", "control_plane"), says=("helm",))


@case(f"{VEXXHOST}/issues/580")
def an_upgrade_breaks_the_cloud_controller(scene):
    """Its cause is inside the workload cluster, where the product does not look."""
    cluster = scene.established("vexxhost")
    scene.record.become("UPDATE_IN_PROGRESS", 45)
    cluster.upgrade()
    new = cluster.add("booted", is_control_plane=True)
    cluster.reconcile(45)
    return blocked_by(new, action="UPDATE")


@case(f"{VEXXHOST}/issues/636")
def the_conductor_stops_syncing(scene):
    scene.by_magnum("vexxhost", 45).begin(45).finish(38)
    scene.conductor = "down"
    return Right(("magnum",), cause="magnum_not_syncing")


@case(f"{VEXXHOST}/issues/130", f"{VEXXHOST}/pull/131")
def a_node_group_is_left_behind(scene):
    cluster = scene.established("vexxhost")
    cluster.workers = 2
    cluster.add("building")
    cluster.reconcile(45).finish(41)
    scene.record.become("UPDATE_COMPLETE", 45, worker="UPDATE_IN_PROGRESS")
    return Right(("magnum",), cause="magnum_not_syncing", action="UPDATE", says=("default-worker",))


@case(f"{CLUSTER_API}/issues/6929")
def a_disruption_budget_blocks_a_roll_out(scene):
    cluster = scene.without_magnum().established()
    cluster.upgrade()
    cluster.machines.remove(cluster.first)
    old = cluster.first
    cluster.add("running", is_control_plane=True)
    cluster.add("running")
    cluster.reconcile(48)
    old.stage = "draining"
    old.detail = (
        "Pod shop/db-0: cannot evict pod as it would violate the pod's disruption budget. "
        "The disruption budget db needs 1 healthy pods and has 1 currently"
    )
    cluster.reconcile(45)
    return blocked_by(old, cause="drain_blocked", action="UPDATE", says=("shop/db-0",))


@case(f"{CLUSTER_API}/issues/10661")
def a_volume_never_detaches(scene):
    cluster = scene.without_magnum(workers=2).established()
    cluster.workers, old = 1, cluster.machines[-1]
    old.stage, old.detail, old.nova = "detaching", "PersistentVolumeClaims: shop/data-db-0", {"status": "SHUTOFF"}
    cluster.reconcile(45)
    return blocked_by(
        old, cause="volume_not_detached", also_true=("server_not_running",), action="UPDATE", says=("SHUTOFF",)
    )


def deleted_but_for_its_infrastructure(scene, what, error):
    cluster = scene.established("vexxhost")
    scene.record.become("DELETE_IN_PROGRESS", 45)
    if cluster.is_new:
        cluster.complaints = [unmet("Ready", "OpenStackError", f"failed to delete {what}: {error}")]
    cluster.delete(45)
    balancer = f"load balancer k8s-clusterapi-{cluster.resource_name}-kubeapi with id {(gone := uuid.uuid4())}"
    busy = {"faultcode": "Client", "faultstring": f"Invalid state PENDING_UPDATE of loadbalancer resource {gone}"}
    refused = refusal(f"DELETE {OCTAVIA}/loadbalancers/{gone}?cascade=true", 409, busy, "[202 204]")
    tell(cluster, "Faileddeleteloadbalancer", f"Failed to delete {balancer}: {refused}", ago=42, first=43, count=4)
    tell(cluster, "Successfuldeleteloadbalancer", f"Deleted {balancer}", ago=41)
    return cluster


def port(cluster, name, *groups):
    return {"id": str(uuid.uuid4()), "name": name, "network_id": cluster.network_id, "security_groups": list(groups)}


@case(f"{VEXXHOST}/issues/63", f"{PROVIDER}/issues/1596")
def a_leftover_port(scene):
    network = str(uuid.uuid4())
    message = (
        f"Unable to complete operation on network {network}. There are one or more ports still in use on the network."
    )
    error = neutron_refuses(f"DELETE /networks/{network}", "NetworkInUse", message)
    cluster = deleted_but_for_its_infrastructure(scene, "network", error)
    cluster.network_id = network
    cluster.reconcile(45)
    failed = f"Failed to delete network k8s-clusterapi-{cluster.resource_name} with id {network}: {error}"
    tell(cluster, "Faileddeletenetwork", failed, ago=1, first=40, count=21)
    scene.ports = [port(cluster, f"{cluster.control_plane_name}-{suffix()}-0")]
    words = {"says": (scene.ports[0]["id"],), "never_says": ("PENDING_UPDATE",)}
    return Right(("infrastructure",), cluster.infrastructure_name, "cloud_object_in_use", action="DELETE", **words)


@case(f"{VEXXHOST}/issues/188")
def a_security_group_in_use(scene):
    group = str(uuid.uuid4())
    error = neutron_refuses(f"DELETE /security-groups/{group}", "SecurityGroupInUse", f"Security Group {group} in use.")
    cluster = deleted_but_for_its_infrastructure(scene, "security groups", error)
    cluster.security_group_id = group
    cluster.reconcile(45)
    failed = f"Failed to delete security group k8s-{cluster.resource_name}-secgroup-worker with id {group}: {error}"
    tell(cluster, "Faileddeletesecuritygroup", failed, ago=1, first=40, count=21)
    scene.record.status_reason = (
        f"CAPI Cluster status: . CAPI OpenstackCluster status reason: Faileddeletesecuritygroup: {failed}"
    )
    scene.ports = [port(cluster, f"{cluster.name}-{n}", *([group] if n >= 15 else [])) for n in range(24)]
    words = {"says": (scene.ports[15]["id"],), "never_says": ("PENDING_UPDATE", scene.ports[0]["id"])}
    return Right(("infrastructure",), cluster.infrastructure_name, "cloud_object_in_use", action="DELETE", **words)


@case(f"{VEXXHOST}/issues/270", f"{PROVIDER}/issues/906")
def the_creator_has_left(scene):
    """Its scene must be given a user who has lost their roles."""
    cluster = scene.established("vexxhost")
    scene.record.become("DELETE_IN_PROGRESS", 45)
    body = {"error": {"code": 404, "message": f"Could not find Application Credential: {uuid.uuid4().hex}."}}
    error = refusal("POST https://identity.example.com/v3/auth/tokens", 404, body)
    message = f"Failed to create OpenStack client scope: providerClient authentication err: {error}"
    cluster.complaints = [unmet("OpenStackAuthenticationSucceeded", "OpenStackAuthenticationFailed", message)]
    cluster.delete(45, machines_left=True)
    return blocked_by(cluster.machines[1], cause="credential_revoked", beside=("infrastructure",), action="DELETE")


@case(f"{VEXXHOST}/issues/485")
def magnums_own_clean_up_fails(scene):
    scene.established("vexxhost").vanish()
    scene.record.become("DELETE_IN_PROGRESS", 45)
    return Right(("magnum",), cause="magnum_not_syncing", action="DELETE")


@case(f"{PROVIDER}/issues/1197", f"{PROVIDER}/issues/1574")
def failed_yet_working(scene):
    cluster = scene.without_magnum().established()
    error = refusal(f"GET {OCTAVIA}/loadbalancers", 503, "Service Unavailable", "[200 204 300]")
    kind = 'infrastructure.cluster.x-k8s.io/v1beta1, Kind=OpenStackCluster with name "' + cluster.name + '"'
    cluster.old_failure = (
        f"Failure detected from referenced resource {kind}: failed to reconcile load balancer: {error}"
    )
    cluster.reconcile(600)
    return Right((), verdicts=("completed",))


@case()
def like_workers_find_no_host(scene):
    cluster = scene.without_magnum(workers=4).begin(45)
    cluster.first.stage = "running"
    for worker in cluster.machines[1:]:
        worker.stage, worker.nova = "error", {"fault": "No valid host was found. There are not enough hosts available."}
    cluster.reconcile(40)
    return Right(("machine",), cause="no_valid_host")


@case()
def paused_half_way(scene):
    cluster = scene.by_magnum("helm", 45).begin(45)
    cluster.is_paused = True
    cluster.reconcile(42)
    return Right(("machine", "control_plane", "infrastructure"), cause="cluster_paused")


@case()
def an_addon_fails_the_cluster(scene):
    cluster = scene.by_magnum("helm", 20).begin(20).finish(12)
    cluster.addons["HelmRelease", (name := f"{cluster.name}-cni-calico")] = "Failed"
    cluster.addon_failure = "timed out waiting for the condition"
    cluster.reconcile(5)
    scene.record.become("CREATE_FAILED", 5, master="CREATE_COMPLETE", worker="CREATE_COMPLETE")
    return Right(("addon",), name, "addon_not_ready", verdicts=("failed",), says=(cluster.addon_failure,))


@case()
def a_quota_that_was_raised(scene):
    """The warning is answered, and an old failure is not the present state. The server's boot is what hangs."""
    cluster = scene.by_magnum("helm", 50).begin(50, "booted")
    network = f"network k8s-clusterapi-{cluster.resource_name}"
    error = neutron_refuses("POST /networks", "OverQuota", "Quota exceeded for resources: ['network'].")
    tell(cluster, "Failedcreatenetwork", f"Failed to create {network}: {error}", ago=49.5, first=50, count=6)
    tell(cluster, "Successfulcreatenetwork", f"Created {network} with id {cluster.network_id}", ago=49)
    cluster.old_failure = f"failed to reconcile network: {error}"
    cluster.reconcile(48)
    return blocked_by(cluster.first, never_says=("OverQuota",))


@case()
def a_young_cluster(scene):
    cluster = scene.by_magnum("vexxhost", 4).begin(4)
    return blocked_by(cluster.first, verdicts=("progressing",))


@case()
def an_old_cluster_has_just_begun_to_grow(scene):
    cluster = scene.established("helm")
    scene.record.become("UPDATE_IN_PROGRESS", 2, master="CREATE_COMPLETE")
    cluster.workers, new = 2, cluster.add("building")
    cluster.reconcile(2)
    return blocked_by(new, verdicts=("progressing",), action="UPDATE")
