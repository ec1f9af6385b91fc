"""What Magnum sends Heat for a Kubernetes cluster on Fedora CoreOS, built from Magnum's own templates."""

import functools
import json
import posixpath
import uuid

import yaml

MASTER_DEPLOYMENT = "kube_masters/0/master_config_deployment"
MASTER_SERVER = "kube_masters/0/kube-master"
# Heat shows a template's URL as its resource's type. This is where a packaged Magnum keeps them.
PREFIX = "file:///usr/lib/python3/dist-packages/magnum/drivers/"
ROOT_TEMPLATE = "k8s_fedora_coreos_v1/templates/kubecluster.yaml"
ENVIRONMENTS = [
    "with_private_network",
    "no_etcd_volume",
    "no_volume",
    "no_master_lb",
    "disable_floating_ip",
    "disable_lb_floating_ip",
]
NETWORK_TYPES = [f"OS::Neutron::{name}" for name in ("Net", "Subnet", "Router", "RouterInterface", "Port")]
# The values that matter, from a real cluster which timed out. The rest get placeholders.
PARAMETERS = {
    "auth_url": "http://controller:5000/v3",
    "magnum_url": "http://10.0.0.10:9511/v1",
    "dns_nameserver": "8.8.8.8",
    "fixed_subnet_cidr": "10.0.0.0/24",
    "external_network": "public",
    "pods_network_cidr": "10.100.0.0/16",
    "region_name": "RegionOne",
    "ssh_key_name": "mykey",
    "master_image": "fedora-coreos-latest",
    "minion_image": "fedora-coreos-latest",
    "master_flavor": "m1.small",
    "minion_flavor": "m1.small",
    "number_of_masters": 1,
    "number_of_minions": 1,
    "container_runtime": "host-docker",
    "kube_tag": "v1.23.3-rancher1",
    "heat_container_agent_tag": "wallaby-stable-1",
    "is_cluster_stack": True,
    "master_role": "master",
    "worker_role": "worker",
    "availability_zone": "nova",
    "trustee_password": "canary-trustee-password",
    "discovery_url": "https://discovery.etcd.io/canary-join-token",
}


def _load(drivers, path, files):
    """Reads a template, and into `files` all that it refers to, as Heat's client does."""

    def refer(relative, is_template):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
        if PREFIX + target not in files:
            text = json.dumps(_load(drivers, target, files)) if is_template else (drivers / target).read_text()
            files[PREFIX + target] = text
        return PREFIX + target

    def resolve(value, key=None):
        if isinstance(value, dict):
            return {k: resolve(v, "type" if key == "resource_registry" else k) for k, v in value.items()}
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if key == "get_file" or key == "type" and str(value).endswith(".yaml"):
            return refer(value, key == "type")
        return str(value) if key == "heat_template_version" else value

    return resolve(yaml.load((drivers / path).read_text(), yaml.CSafeLoader))


@functools.cache
def _sources(drivers):
    files, registry = {}, {}
    for name in ENVIRONMENTS:
        registry |= _load(drivers, f"common/templates/environments/{name}.yaml", files)["resource_registry"]
    return _load(drivers, ROOT_TEMPLATE, files), registry, files


def _placeholder(schema):
    for constraint in schema.get("constraints", []):
        if "allowed_values" in constraint:
            return constraint["allowed_values"][0]
    return {"number": 0, "boolean": False}.get(schema["type"], "")


def stack_options(drivers, absent_types, parameters):
    template, registry, files = _sources(drivers)
    absent = dict.fromkeys(absent_types, "OS::Heat::None")
    required = {
        name: _placeholder(schema) for name, schema in template["parameters"].items() if "default" not in schema
    }
    return {
        "template": template,
        "files": files,
        "environment": {"resource_registry": registry | absent},
        "parameters": required | PARAMETERS | {"cluster_uuid": str(uuid.uuid4())} | parameters,
    }
