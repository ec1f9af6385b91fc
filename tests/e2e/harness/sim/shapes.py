"""What a simulated stack is made of: the counterpart of a template."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Spec:
    name: str
    type: str = "OS::Heat::None"
    needs: tuple = ()
    role: str = "plain"  # or server, deployment, wait_condition, delay
    waits: tuple = ()  # the actions in which it waits until it is signalled
    properties: dict = field(default_factory=dict)
    nested: "Shape | None" = None
    server: str = ""  # a deployment's server: a sibling's name, or a path from the root
    hook: bool = False  # pre-create


class Shape:
    """Lists each resource after those that it needs."""

    def __init__(self, *resources, parameters=None, registry=None):
        self.resources, self.parameters, self.registry = resources, parameters or {}, registry or {}
        self.required_by = {}
        for spec in resources:
            self.required_by[spec.name] = []
            for name in spec.needs:
                self.required_by[name].append(spec.name)


def plain(name, kind="OS::Heat::None", *needs):
    return Spec(name, kind, needs)


def nest(name, kind, shape, *needs):
    return Spec(name, kind, needs, nested=shape)


def server(name, label, *needs):
    return Spec(name, "OS::Nova::Server", needs, "server", properties={"name": label, "user_data": "canary-user-data"})


def deployment(name, on, *needs, action="CREATE"):
    properties = {"signal_transport": "HEAT_SIGNAL", "actions": [action]}
    return Spec(name, "OS::Heat::SoftwareDeployment", needs, "deployment", (action,), properties, server=on)


def deployments(*names):
    """One server, and deployments that run on it one after another. The cheapest stack that can stall."""
    names = names or ["deployment"]
    chain = (deployment(name, "server", before) for before, name in zip(["server", *names], names, strict=False))
    return Shape(server("server", "server"), *chain)


def wait_condition(count=3, timeout=900):
    properties = {"count": count, "timeout": timeout}
    condition = Spec("app_ready", "OS::Heat::WaitCondition", ("handle",), "wait_condition", ("CREATE",), properties)
    return Shape(plain("handle", "OS::Heat::WaitConditionHandle"), condition)


def hook():
    return Shape(Spec("held", "OS::Heat::RandomString", hook=True))


def delay(seconds=1800):
    return Shape(Spec("pause", "OS::Heat::Delay", (), "delay", ("CREATE",), {"min_wait": seconds}))


def slow(name="volume", kind="OS::Cinder::Volume"):
    return Shape(Spec(name, kind, waits=("CREATE",)))


def wide(resources):
    """About that many resources: a group of nodes with ten each, all of which wait for a deployment."""
    parts = [plain(f"part_{n}", "OS::Heat::None", "server") for n in range(7)]
    node = Shape(server("server", "node"), *parts, deployment("deployment", "server", "part_0"))
    return Shape(_group("nodes", "node.yaml", [node] * (resources // 10)))


def _group(name, member_type, members, *needs):
    shape = Shape(*(nest(str(n), f"file:///templates/{member_type}", member) for n, member in enumerate(members)))
    return nest(name, "OS::Heat::ResourceGroup", shape, *needs)


CONFIG, OPTIONAL, LBAAS = "OS::Heat::SoftwareConfig", "Magnum::Optional::", "Magnum::Optional::Neutron::LBaaS::"
GATEWAY_SWITCH = "Magnum::ApiGatewaySwitcher"
MAGNUM_PARAMETERS = {
    "cluster_uuid": "",  # each stack gets its own
    "is_cluster_stack": "True",
    "auth_url": "https://cloud.example.org:5000/v3",
    "magnum_url": "https://cloud.example.org:9511/v1",
    "dns_nameserver": "8.8.8.8",
    "fixed_subnet_cidr": "10.0.0.0/24",
    "fixed_network": "",
    "trustee_password": "******",
    "discovery_url": "https://discovery.example.org/canary-etcd-token",
    # Magnum passes about two hundred, and their bulk matters to the benchmark.
    **{f"some_other_parameter_{n}": "a value of a usual length" for n in range(190)},
}
# The two faults of the silent hang: pass them to `magnum`.
SILENT_HANG = {"auth_url": "http://controller:5000/v3", "magnum_url": "http://10.0.0.10:9511/v1"}


def _node(role, number, config, *extra):
    machine, port, floating = f"kube-{role}", f"kube_{role}_eth0", f"kube_{role}_floating"
    uses = [spec.name for spec in extra if spec.name in ("api_address_switch", "etcd_volume")]
    return Shape(
        plain("agent_config", CONFIG),
        plain(port, "OS::Neutron::Port"),
        plain("docker_volume", OPTIONAL + "Cinder::Volume"),
        server(machine, f"{config}-{number}", "agent_config", port),
        plain(floating, f"{OPTIONAL}Kube{role.title()}::Neutron::FloatingIP", port, machine),
        plain("docker_volume_attach", OPTIONAL + "Cinder::VolumeAttachment", "docker_volume", machine),
        *extra,
        plain(f"{config}_config", CONFIG, "docker_volume", port, floating, *uses),
        plain("upgrade_kubernetes", CONFIG),
        deployment("upgrade_kubernetes_deployment", machine, machine, "upgrade_kubernetes", action="UPDATE"),
        deployment(f"{config}_config_deployment", machine, machine, f"{config}_config"),
    )


def _master(number):
    return _node(
        "master",
        number,
        "master",
        nest("api_address_switch", GATEWAY_SWITCH, Shape(), "kube_master_eth0", "kube_master_floating"),
        plain("api_pool_member", LBAAS + "PoolMember", "kube_master_eth0"),
        plain("etcd_pool_member", LBAAS + "PoolMember", "kube_master_eth0"),
        plain("etcd_volume", OPTIONAL + "Etcd::Volume"),
        plain("etcd_volume_attach", OPTIONAL + "Etcd::VolumeAttachment", "etcd_volume", "kube-master"),
    )


def magnum(masters=1, workers=1, parameters=None):
    """Magnum's tree: 48 resources while its one master waits.

    Signals move the wait from master_config_deployment to kube_cluster_deploy and node_config_deployment.
    An update waits on each upgrade_kubernetes_deployment.
    """
    network = Shape(
        plain("private_network", OPTIONAL + "Neutron::Net"),
        plain("private_subnet", OPTIONAL + "Neutron::Subnet", "private_network"),
        plain("extrouter", OPTIONAL + "Neutron::Router"),
        plain("extrouter_inside", OPTIONAL + "Neutron::RouterInterface", "extrouter", "private_subnet"),
        nest("network_switch", "Magnum::NetworkSwitcher", Shape(), "private_network", "private_subnet"),
    )
    balancer = [
        plain("loadbalancer", LBAAS + "LoadBalancer"),
        plain("listener", LBAAS + "Listener", "loadbalancer"),
        plain("pool", LBAAS + "Pool", "listener"),
        plain("monitor", LBAAS + "HealthMonitor", "pool"),
    ]
    floating = plain("floating", LBAAS + "FloatingIP", "loadbalancer")
    rules = [f"secgroup_rule_{kind}_kube_minion{scope}" for kind in ("tcp", "udp") for scope in ("", "_pods_cidr")]
    for_masters = ["api_lb", "etcd_lb", "master_nodes_server_group", "network", "secgroup_kube_master"]
    switches = ["api_address_lb_switch", "etcd_address_lb_switch"]
    for_workers = [*switches, "network", "secgroup_kube_minion", "worker_nodes_server_group"]
    return Shape(
        nest("network", "file:///templates/network.yaml", network),
        nest("api_lb", "file:///templates/lb_api.yaml", Shape(*balancer, floating), "network"),
        nest("etcd_lb", "file:///templates/lb_etcd.yaml", Shape(*balancer), "network"),
        plain("secgroup_kube_master", "OS::Neutron::SecurityGroup"),
        plain("secgroup_kube_minion", "OS::Neutron::SecurityGroup", "secgroup_kube_master"),
        *(plain(rule, "OS::Neutron::SecurityGroupRule", "secgroup_kube_minion") for rule in rules),
        plain("master_nodes_server_group", "OS::Nova::ServerGroup"),
        plain("worker_nodes_server_group", "OS::Nova::ServerGroup"),
        _group("kube_masters", "kubemaster.yaml", [_master(n) for n in range(masters)], *for_masters),
        nest("api_address_lb_switch", GATEWAY_SWITCH, Shape(), "api_lb", "kube_masters"),
        nest("etcd_address_lb_switch", GATEWAY_SWITCH, Shape(), "etcd_lb", "kube_masters"),
        nest("api_address_floating_switch", "Magnum::FloatingIPAddressSwitcher", Shape(), "api_address_lb_switch"),
        plain("kube_cluster_config", CONFIG, "kube_masters"),
        deployment("kube_cluster_deploy", "kube_masters/0/kube-master", "kube_cluster_config", "kube_masters"),
        _group("kube_minions", "kubeminion.yaml", [_node("minion", n, "node") for n in range(workers)], *for_workers),
        parameters=MAGNUM_PARAMETERS | (parameters or {}),
        registry={OPTIONAL + "*": "OS::Heat::None"},
    )


MAGNUM = magnum()
