#!/usr/bin/env python3
"""Makes CRDs from crd-fields.txt. As a command, checks that list against published ones: crds.py CRD.yaml..."""

import sys
from pathlib import Path

import yaml

# By how a kind's name starts.
GROUPS = {
    "ClusterResourceSet": "addons.cluster.x-k8s.io",
    ("Cluster", "Machine"): "cluster.x-k8s.io",
    ("AWS", "OpenStack"): "infrastructure.cluster.x-k8s.io",
    "KubeadmControlPlane": "controlplane.cluster.x-k8s.io",
    "KubeadmConfig": "bootstrap.cluster.x-k8s.io",
    ("HelmRelease", "Manifests"): "addons.stackhpc.com",
}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def listed_fields():
    """{(kind, version): {path: type}}"""
    kinds = {}
    for line in Path(__file__).with_name("crd-fields.txt").read_text().splitlines():
        if line.startswith("["):
            fields = kinds[tuple(line.strip("[]").split())] = {}
        elif line and not line.startswith("#"):
            path, type_ = line.split()
            fields[path] = type_
    return kinds


def group_of(kind):
    return next(group for start, group in GROUPS.items() if kind.startswith(start))


def plural(kind):
    return {"Manifests": "manifests", "ClusterClass": "clusterclasses"}.get(kind, kind.lower() + "s")


def definition(kind, version, any_spec=False):
    """A CRD that serves one version. It has no status subresource, so that one request sets the status too.

    `any_spec` is for a server to which Magnum's drivers write.
    """
    schema = {"type": "object"}
    for path, type_ in listed_fields().get((kind, version), {}).items():
        node = schema
        for step in path.split("."):
            node = node.setdefault("properties", {}).setdefault(step.removesuffix("[]"), {"type": "object"})
            if step.endswith("[]"):
                node["type"] = "array"
                node = node.setdefault("items", {"type": "object"})
        node["type"] = type_
        # A field that is listed as an object is a map, with keys of any name.
        if type_ in ("any", "object"):
            node["x-kubernetes-preserve-unknown-fields"] = True
        if type_ == "any":
            del node["type"]
    if any_spec:
        schema.setdefault("properties", {})["spec"] = ANYTHING
    return {
        "metadata": {"name": f"{plural(kind)}.{group_of(kind)}"},
        "spec": {
            "group": group_of(kind),
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }


def published_fields(schema, path=""):
    if schema.get("type") == "array":
        yield from published_fields(schema["items"], path + "[]")
        return
    yield path, schema.get("type", "any")
    for name, child in schema.get("properties", {}).items():
        yield from published_fields(child, f"{path}.{name}".lstrip("."))


def check(files):
    listed, wrong = listed_fields(), False
    for file in files:
        spec = yaml.safe_load(Path(file).read_text())["spec"]
        for version in spec["versions"]:
            if ours := listed.get((spec["names"]["kind"], version["name"])):
                absent = sorted(ours.items() - set(published_fields(version["schema"]["openAPIV3Schema"])))
                print(f"{spec['names']['kind']} {version['name']}: {len(ours)} fields, not published: {absent}")
                wrong |= bool(absent)
    return wrong


if __name__ == "__main__":
    sys.exit(check(sys.argv[1:]) if sys.argv[1:] else __doc__)
