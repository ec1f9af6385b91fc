"""Draws every kind of output from the binary, and reduces each to what an operator's scripts can depend on.

To pin a new release, run this with HEAT_WATCHDOG_BINARY set to it, and write the folder's interface.yaml by hand:

    tests/install.d/30-monitoring.sh
    tests/run --tool env PYTHONPATH=tests/e2e python -m harness.interface tests/fixtures/release-VERSION
"""

import contextlib
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import yaml

from harness.monitoring import PAGE, POSTING, Prometheus, wait_rounds
from harness.product import Product, eventually, free_port, parse_metrics, request
from harness.sim import DAY, MINUTE, Sim, faults, shapes
from harness.sim.server import Reply, Service
from harness.sim_fixtures import QUICK, wait_blind

LONG_AGO = "2020-01-01T00:00:00Z"
# Labels whose values are the product's own words, and so belong to the interface.
WORD_LABELS = {"verdict", "outcome", "state", "reason", "subject", "confidence", "source", "finding", "kind", "result"}
# Sentences, which any release may reword.
PROSE = {"summary", "evidence", "next", "mend", "unchecked"}


def lacking(pinned, found, at=""):
    """A line for each part of `pinned` that `found` lacks. None stands for any value, and a list's order is free."""
    if isinstance(pinned, dict) and isinstance(found, dict):
        absent = [f"{at}/{key} is gone" for key in pinned if key not in found]
        inside = (lacking(value, found[key], f"{at}/{key}") for key, value in pinned.items() if key in found)
        return absent + [line for lines in inside for line in lines]
    if isinstance(pinned, list) and isinstance(found, list):
        tries = ([lacking(item, other, at) for other in found] or [[f"{at} lacks {item!r}"]] for item in pinned)
        return [line for each in tries for line in min(each, key=len)]
    return [] if pinned is None or pinned == found else [f"{at} was {pinned!r}, and is {found!r}"]


def without_prose(value):
    if isinstance(value, dict):
        return {key: without_prose(each) for key, each in value.items() if key not in PROSE and each is not None}
    return [without_prose(each) for each in value] if isinstance(value, list) else value


def json_fields(outputs):
    """The fields and types in each of these (name, JSON) pairs. Reports share one description, as do sweeps."""
    described = {}

    def describe(value, known):
        if isinstance(value, dict):
            for name, mark in (("a report", "verdict"), ("a sweep", "findings")):
                if "schema" in value and mark in value:
                    described[name] = fields(value, described.get(name))
                    return name
            return fields(value, known)
        if isinstance(value, list):
            item = known[0] if known else None
            for each in value:
                item = describe(each, item)
            return [] if item is None else [item]
        return known if value is None else {str: "string", bool: "boolean"}.get(type(value), "number")

    def fields(value, known):
        known = known or {}
        return known | {key: describe(each, known.get(key)) for key, each in value.items()}

    for name, value in outputs:
        described[name] = describe(value, described.get(name))
    return described


def series(*scrapes):
    """Each metric's type and labels, with the values of the labels that hold fixed words."""
    text = "\n".join(scrapes)
    found = {name: {"type": kind, "labels": {}} for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M)}
    for name, labels, _ in parse_metrics(text):
        known = (found.get(name) or found[name.rpartition("_")[0]])["labels"]
        for label, value in labels.items():
            known[label] = sorted({*known.get(label, ()), value}) if label in WORD_LABELS else []
    return found


def alert_kinds(alerts):
    """Labels are one string, so that they must match exactly: a new label would change an alert's identity."""
    found = {}
    for alert in alerts:
        labels = alert["labels"]
        known = found.setdefault(f"{labels['alertname']} {labels['severity']}", {"labels": [], "annotations": []})
        known["labels"] = sorted({*known["labels"], " ".join(sorted(labels))})
        known["annotations"] = sorted({*known["annotations"], *(k for k, v in alert["annotations"].items() if v)})
    return found


class Canned(Service):
    """Fixed replies in place of Kubernetes, Octavia and Alertmanager. Other tests use the real ones."""

    name = "canned"
    routes = [("POST", "/api/v2/alerts", "post"), ("GET", "(?P<path>.*)", "get")]

    def __init__(self, sim):
        super().__init__(sim.world, sim.requests)
        self.replies = {"/api/v2/status": {"versionInfo": {"version": "0.25.0"}}, "/api/v2/alerts": []}
        self.alerts = []
        self.objects = {"Cluster": [], "Machine": [], "OpenStackCluster": [], "OpenStackMachine": []}
        for kind, items in self.objects.items():
            api = f"/apis/{'infrastructure.' if 'OpenStack' in kind else ''}cluster.x-k8s.io/v1beta1"
            plural = f"{kind.lower()}s"
            self.replies.setdefault(api, {"resources": []})["resources"].append({"kind": kind, "name": plural})
            self.replies[f"{api}/{plural}"] = {"items": items, "metadata": {}}
        self.replies["/v2/lbaas/loadbalancers"] = {"loadbalancers": []}
        sim.keystone.endpoints["load-balancer"] = self.url

    def get(self, request, path):
        return Reply(200, self.replies[path]) if path in self.replies else self.unknown(request)

    def post(self, request):
        self.alerts += json.loads(request.body)
        return Reply(200, b"")

    def kubeconfig(self, folder):
        config = {
            "current-context": "canned",
            "contexts": [{"name": "canned", "context": {"cluster": "canned", "user": "canned"}}],
            "clusters": [{"name": "canned", "cluster": {"server": self.url}}],
            "users": [{"name": "canned", "user": {"token": "canary-token"}}],
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        return folder / "kubeconfig"

    def add_troubled_clusters(self):
        """One machine is in no pool, one is unhealthy and one is stuck. A second cluster cannot be compared."""

        def add(kind, name, spec, status=None, **metadata):
            metadata |= {"name": name, "namespace": "team", "creationTimestamp": LONG_AGO}
            self.objects[kind].append({"metadata": metadata, "spec": spec, "status": status or {}})

        for name in ("demo", "unfinished"):
            infrastructure = {"infrastructureRef": {"kind": "OpenStackCluster", "name": name}}
            add("Cluster", name, infrastructure, labels={"cluster-uuid": "f4886345-0000-4000-8000-000000000001"})
        spec = {"apiServerLoadBalancer": {"enabled": True}, "controlPlaneEndpoint": {"port": 6443}}
        add("OpenStackCluster", "demo", spec, {"ready": True, "apiServerLoadBalancer": {"id": "lb", "name": "api"}})
        for number, name in enumerate(("missing", "unhealthy", "stuck")):
            spec = {"clusterName": "demo", "infrastructureRef": {"kind": "OpenStackMachine", "name": name}}
            if name == "stuck":
                no_host = {"type": "InstanceReady", "status": "False", "reason": "NoHost", "message": "No valid host"}
                add("Machine", name, spec, {"phase": "Provisioning", "lastUpdated": LONG_AGO, "conditions": [no_host]})
                continue
            spec["providerID"] = f"openstack:///server-{number}"
            status = {"addresses": [{"type": "InternalIP", "address": f"10.0.0.{10 + number}"}]}
            role = {"node-role.kubernetes.io/master" if name == "missing" else "cluster.x-k8s.io/control-plane": ""}
            add("Machine", name, spec, status | {"phase": "Running", "lastUpdated": LONG_AGO}, labels=role)
            add("OpenStackMachine", name, {"providerID": spec["providerID"]}, status | {"instanceState": "ACTIVE"})
        active = {"admin_state_up": True, "provisioning_status": "ACTIVE"}
        pool = active | {"id": "pool", "name": "api-6443", "loadbalancers": [{"id": "lb"}]}
        member = active | {"id": "member", "name": "api-6443-unhealthy", "address": "10.0.0.11", "protocol_port": 6443}
        member |= {"operating_status": "ERROR", "created_at": LONG_AGO}
        self.replies |= {
            "/v2/lbaas/loadbalancers/lb": {"loadbalancer": active | {"id": "lb", "name": "api"}},
            "/v2/lbaas/pools": {"pools": [pool]},
            "/v2/lbaas/pools/pool/members": {"members": [member]},
        }


class Scene:
    """A cloud with one of each kind of trouble, a daemon that watches it, and a daemon that cannot log in."""

    def __init__(self, sim, product, canned):
        self.sim, self.product, self.canned = sim, product, canned
        self.state, self.kubeconfig = product.folder / "state", canned.kubeconfig(product.folder)
        self.state.mkdir()
        canned.add_troubled_clusters()
        self.settings = {
            "poll": QUICK | {"interval": "500ms"},
            "stacks": {"important": {"tags": ["important"]}},
            "state": {"dir": self.state},
            "web": {"external_url": PAGE},
            "balancers": {"kubeconfig": self.kubeconfig},
            "alerts": POSTING | {"alertmanagers": [canned.url], "request_timeout": "5m"},
        }
        self.daemon = product.daemon(env=sim.env(), settings=self.settings)
        self.stacks = self._make_stacks()
        eventually(lambda: self.daemon.metric("balancer_sweeps_total", result="ok"), "a sweep")
        eventually(lambda: self.run("history", "--outcome", "timed_out")["incidents"], "the timeout to be stored")
        eventually(lambda: self.run("allowances")["allowances"], "the usual times to be stored")
        wait_rounds([self.daemon], canned, 3)
        self.status = self.run("status")

        sim.heat.fault(faults.cut_json, stack=self.stacks.pop("unreadable"), calls=["events", "resources"])
        eventually(lambda: self.daemon.metric("alert_unsure", subject="stack"), "a stack to be unreadable")
        self.nobody = SimpleNamespace(port=free_port())
        peers = [canned.url, f"http://127.0.0.1:{self.nobody.port}"]
        settings = {name: self.settings[name] for name in ("poll", "web")}
        settings["alerts"] = POSTING | {"alertmanagers": peers}
        self.blind = product.daemon(env=sim.env() | {"OS_PASSWORD": "canary-wrong"}, settings=settings)
        wait_blind(self.blind, "login")
        wait_rounds([self.blind], canned, 3)

    def _make_stacks(self):
        sim, daemon = self.sim, self.daemon
        hang = shapes.magnum(parameters=shapes.SILENT_HANG)
        teachers = [sim.stack(f"teacher-{n}", age=4 * MINUTE) for n in range(3)]
        stacks = {
            "hang": sim.stack("hang", hang, age=20 * MINUTE, project="a", tags=["kubernetes"]),
            "timed-out": sim.stack("timed-out", hang, age=59 * MINUTE, project="b"),
            "failed": sim.stack("failed", shapes.deployments(), age=20 * MINUTE, project="c"),
            "important": sim.stack("important", shapes.deployments(), age=42 * MINUTE, tags=["important"]),
            "condition": sim.stack("condition", shapes.wait_condition(timeout=3000), age=35 * MINUTE, timeout=600),
            "overdue": sim.stack("overdue", shapes.deployments(), age=70 * MINUTE, tags=["important"]),
            "no-timeout": sim.stack("no-timeout", shapes.deployments(), age=70 * MINUTE, timeout=None),
            "abandoned": sim.stack("abandoned", shapes.deployments(), age=2 * DAY),
            "hook": sim.stack("hook", shapes.hook(), timeout=600),
            "unreadable": sim.stack("unreadable", shapes.deployments(), timeout=600),
        }
        for stack in [*teachers, *stacks.values()]:
            daemon.wait_verdict(stack.id, "progressing", "stalled", "at_risk", "overdue", "abandoned")
        daemon.wait_verdict(stacks["timed-out"].time_out().id, "timed_out")
        # With an error of no known class it keeps the cause that it stalled with, which the others share.
        daemon.wait_verdict(stacks["failed"].fail(reason="InternalError: resources.deployment").id, "failed")
        for stack in teachers:
            daemon.wait_verdict(stack.finish().id, "completed")
        stacks |= {"completed": teachers[0], "healthy": sim.stack("healthy", timeout=600)}
        eventually(lambda: (daemon.report(stacks["healthy"].id) or {}).get("estimated_finish"), "an estimate")
        return stacks

    def run(self, *args):
        return self.product.run(*args, "--format", "json", env=self.sim.env(), settings=self.settings).json()

    def json_fields(self):
        outputs = [("explain", self.run("explain", stack.id)) for stack in self.stacks.values()]
        outputs += [("status", self.status), ("demo", self.run("demo"))]
        outputs += [(line, self.run(*line.split())) for line in ("check", "balancers", "history", "allowances")]
        outputs += [("demo balancers", self.run("demo", "balancers"))]
        for route in ("/api/v1/stacks", "/api/v1/stacks/none", "/api/v1/health"):
            outputs += [(route, daemon.get(route).json()) for daemon in (self.daemon, self.blind)]
        outputs += [("/api/v1/balancers", self.daemon.get("/api/v1/balancers").json())]
        outputs += [("/api/v1/stacks/ID", self.daemon.report(self.stacks["hang"].id))]
        return json_fields(outputs)

    def series(self):
        return series(*(daemon.get("/metrics").text for daemon in (self.daemon, self.blind)))

    def posted_alerts(self):
        self.run("check", "--send-test-alert")
        return alert_kinds(self.canned.alerts)

    def start_rules(self):
        """Returns a function that gives the alerts of the shipped rules. Some need every daemon blind, or down."""
        groups = ([self.daemon, self.blind], [self.blind], [self.nobody])
        servers = [Prometheus(self.product, targets, self.nobody) for targets in groups]

        def alerts():
            replies = [request(f"{server.url}/api/v1/alerts") for server in servers]
            assert all(reply.status == 200 for reply in replies), "Prometheus is starting"
            return alert_kinds(alert for reply in replies for alert in reply.json()["data"]["alerts"])

        return alerts


@contextlib.contextmanager
def scene_for(product):
    with Sim() as sim, contextlib.closing(Canned(sim)) as canned:
        yield Scene(sim, product, canned)


def read_stored(product, folder):
    """What the binary makes of the files in a release's folder."""

    def run(*args):
        return without_prose(product.run(*args, "--format", "json").json())

    found = {"state": run("allowances", "--state-dir", folder / "state")}
    found |= {file.name: run("explain", "--from", file) for file in sorted(folder.glob("recording-*.json"))}
    return found | {file.name: run("balancers", "--from", file) for file in sorted(folder.glob("survey*.json"))}


def pin(folder):
    with tempfile.TemporaryDirectory() as home, Product(home) as product, scene_for(product) as scene:
        for name in ("hang", "timed-out", "failed", "condition", "hook"):
            scene.run("explain", scene.stacks[name].id, "--save", folder / f"recording-{name}.json")
        scene.run("balancers", "--save", folder / "survey.json")
        shutil.copytree(scene.state, folder / "state", dirs_exist_ok=True)
        rule_alerts = scene.start_rules()
        outputs = {"json": scene.json_fields(), "series": scene.series(), "posted_alerts": scene.posted_alerts()}
        # Nothing says when the last rule has begun to fire. Read the result.
        time.sleep(30)
        outputs |= {"rule_alerts": rule_alerts(), "stored": read_stored(product, folder)}
    heading = (
        "# What the release answered, as written by tests/e2e/harness/interface.py. A null stands for any value.\n"
    )
    (folder / "outputs.yaml").write_text(heading + yaml.safe_dump(outputs, default_flow_style=None, width=116))


if __name__ == "__main__":
    pin(Path(sys.argv[1]).resolve())
