"""The public reports of stuck clusters, in both versions of Cluster API, on a real kube-apiserver and Keystone.

Magnum is simulated here, since a case needs its record to be old. test_clusters_magnum.py has the real one.
"""

import contextlib
import json
import ssl
from urllib.parse import urlencode

import pytest

from harness import cluster_sim
from harness.cluster_cases import CASES, Scene
from harness.cluster_reports import blockers, everything_shown, explain, leaks, leaves
from harness.controllers import GROUP_OF
from harness.lab import private_lab
from harness.magnum import add_to_catalog, boot_servers
from harness.management import Management
from harness.product import ROOT, Processes, request
from harness.reports import cause_ids

pytestmark = pytest.mark.needs("lab", "balancers")
ENDED = ("completed", "failed")


@pytest.fixture(scope="module")
def cloud():
    """A lab whose catalog has the simulated Magnum, as `magnum`."""
    with private_lab() as cloud, contextlib.closing(cluster_sim.Magnum()) as cloud.magnum:
        add_to_catalog(cloud, f"{cloud.magnum.url}/v1")
        yield cloud
        assert [request.path for request in cloud.magnum.requests if request.call == "unknown"] == []


class World:
    """Every case at once, as a management cluster holds many clusters."""

    def __init__(self, cloud, kube):
        self.cloud, self.kube, self.scenes, self.right = cloud, kube, {}, {}
        cloud.magnum.records = []
        tenant, leaver = cloud.user(), cloud.user()
        cloud.keystone("DELETE", f"/projects/{leaver.project_id}/users/{leaver.id}/roles/{cloud.role_id('member')}")
        for number, (name, build) in enumerate(CASES.items(), 1):
            owner = leaver if name == "the_creator_has_left" else tenant
            scene = self.scenes[name] = Scene(f"case-{number:02}", kube.version, owner.project_id, owner.id)
            self.right[name] = build(scene)
            boot_servers(cloud, kube.write(scene.cluster), owner.project_id)
            cloud.magnum.records += filter(None, [scene.record])
            if scene.ports:
                cloud.neutron("network", id=scene.cluster.network_id)
            for port in scene.ports:
                cloud.neutron("port", **port)

    @contextlib.contextmanager
    def showing(self, name):
        """What would touch every cluster holds only while its case is looked at. Gives the product's settings."""
        scene = self.scenes[name]
        with contextlib.ExitStack() as undo:
            if scene.dead_controller:
                undo.enter_context(self.kube.controller_down(scene.dead_controller, ago=50))
            self.cloud.magnum.conductor = scene.conductor
            undo.callback(setattr, self.cloud.magnum, "conductor", "up")
            yield {"clusters": self.kube.settings() if scene.has_kubeconfig else {"enabled": True}}

    def explain(self, product, name, *flags):
        with self.showing(name) as settings:
            return explain(product, self.scenes[name].name, self.cloud.env, settings, *flags)


@pytest.fixture(scope="module", params=["v1beta1", "v1beta2"])
def world(request, cloud, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp(request.param)) as processes:
        yield World(cloud, Management(processes).serve(request.param))


def faults(report, right):
    """Each way in which the report is not what it must be."""
    found, causes, text = blockers(report), cause_ids(report), json.dumps(report)
    named = [path for kind, path in found if kind in right.kinds and path.endswith(right.name or "")]
    others = [path for kind, path in found if path not in named and kind not in right.beside]
    checks = {
        f"the verdict is not {right.verdicts}": report["verdict"] in right.verdicts,
        f"the action is not {right.action}": not right.kinds or report["cluster"]["action"] == right.action,
        f"no blocker is {right.kinds} {right.name}": named or not right.kinds,
        f"{others} do not block": not others,
        f"the cause {right.cause} is missing": right.cause in {None, *causes},
        f"a cause among {causes} is false": causes <= {right.cause, *right.also_true},
        "there is no next step": report["next"] or report["verdict"] in ("progressing", "completed"),
    }
    checks |= {f"it does not say {word!r}": word in text for word in right.says}
    checks |= {f"it says {word!r}": word not in text for word in (*right.never_says, "canary")}
    return [fault for fault, holds in checks.items() if not holds]


def test_there_is_a_case_for_each_public_report():
    assert sum(bool(build.sources) for build in CASES.values()) == 21


@pytest.mark.parametrize("name", CASES)
def test_case(product, world, name):
    report = world.explain(product, name)
    assert faults(report, world.right[name]) == [], json.dumps(report, indent=1)


def test_status_lists_every_running_cluster_as_explain_judges_it(product, world):
    with world.showing("a_young_cluster") as settings:
        listed = product.run("status", "--format", "json", env=world.cloud.env, settings=settings).json()["clusters"]
    verdicts = {report["cluster"]["name"]: report["verdict"] for report in listed}
    assert len(verdicts) == len(listed)
    running = {name: scene for name, scene in world.scenes.items() if world.right[name].verdicts[0] not in ENDED}
    assert verdicts.keys() == {scene.name for scene in running.values()}
    got = {name: verdicts[scene.name] for name, scene in running.items()}
    assert {name: verdict for name, verdict in got.items() if verdict not in world.right[name].verdicts} == {}


def test_a_cluster_is_found_by_each_of_its_names_and_says_where_it_is(product, world):
    scene = world.scenes["the_first_node_never_initialises"]
    record = scene.record
    for name in (record.id, f"{record.namespace}/{record.stack_id}"):
        report = explain(product, name, world.cloud.env, {"clusters": world.kube.settings()})
        assert "stack" not in report and report["source"] == "cluster_api"
        head = {"id": record.id, "name": record.name, "project_id": record.project_id, "namespace": "magnum-system"}
        assert (head | {"driver": "magnum-cluster-api"}).items() <= report["cluster"].items()


def test_like_machines_are_one_line(product, world):
    scene = world.scenes["like_workers_find_no_host"]
    found = world.explain(product, "like_workers_find_no_host")["blockers"]
    assert {(blocker["step"], blocker["alike"]) for blocker in found} == {("default-worker/*", 4)}
    settings = {"clusters": world.kube.settings()}
    text = product.run("explain", scene.name, env=world.cloud.env, settings=settings, expect=0).stdout
    assert text.count("default-worker/") == 1, text


def test_a_recording_gives_the_same_report(product, world, tmp_path):
    live = world.explain(product, "a_leftover_port", "--save", tmp_path / "recording.json")
    replayed = product.run("explain", "--from", tmp_path / "recording.json", "--format", "json", expect=0).json()
    assert replayed == live


def test_the_shipped_rights_leave_nothing_unchecked_and_give_no_secret(product, world):
    assert world.explain(product, "the_cluster_works_and_magnum_never_finishes")["unchecked"] == []
    assert world.kube.send("GET", "/api/v1/secrets", token=world.kube.token).status == 403


def test_the_rights_that_were_released_for_balancers_still_give_a_verdict(product, world):
    with world.kube.only_rights_of(ROOT / "etc/balancers/rbac.yaml"):
        report = world.explain(product, "the_first_node_never_initialises")
        hidden = world.explain(product, "the_cluster_works_and_magnum_never_finishes")
    machine = world.scenes["the_first_node_never_initialises"].cluster.first
    assert (report["verdict"], [path for _, path in blockers(report)]) == ("stalled", [f"control-plane/{machine.name}"])
    assert "event" in " ".join(report["unchecked"]).lower()
    # An addon that may not be listed is unknown. It is not absent, which would put the blame on Magnum.
    assert hidden["verdict"] == "overdue" and hidden["unchecked"] and "magnum_not_syncing" not in cause_ids(hidden)


def test_no_secret_of_any_cluster_leaves(product, world, receiver):
    name = world.scenes["network_quota" if world.kube.version == "v1beta1" else "nodes_without_a_network_plugin"].name
    shown = everything_shown(product, receiver, name, world.cloud.env, {"clusters": world.kube.settings()})
    assert leaks(shown, world.kube.token) == {}


def test_the_simulated_api_server_answers_as_the_real_one(world, tmp_path):
    cluster, kube = world.scenes["the_server_is_replaced_every_hour"].cluster, world.kube
    selector = urlencode({"labelSelector": f"capi.stackhpc.com/cluster={cluster.name}"})
    by_label = urlencode({"labelSelector": f"cluster.x-k8s.io/cluster-name in ({cluster.name})", "limit": 1})
    paths = [
        f"{kube.path(kind, cluster.namespace)}?{by_label if kind == 'OpenStackServer' else selector}"
        for kind in GROUP_OF
    ]
    about = urlencode({"fieldSelector": f"involvedObject.name={cluster.events[0]['involvedObject']['name']}"})
    paths += [f"/api/v1/events?{about}", "/apis/coordination.k8s.io/v1/namespaces/capo-system/leases"]
    paths += [f"/apis/{group}" for group in set(GROUP_OF.values())]
    varies = ("/uid", "resourceVersion", "continue", "remainingItemCount", "renewTime")

    with contextlib.closing(cluster_sim.Kubernetes(tmp_path, kube.version)) as simulated:
        simulated.write(cluster)

        def ask_simulated(path):
            return request(simulated.url + path, context=ssl.create_default_context(cafile=simulated.ca))

        def pages(ask):
            path = f"{kube.path('Machine', cluster.namespace)}?{by_label}"
            found = [ask(path).json()]
            while token := found[-1]["metadata"].get("continue"):
                found.append(ask(f"{path}&{urlencode({'continue': token})}").json())
            return [item["metadata"]["name"] for page in found for item in page["items"]]

        def fields(reply, path):
            found = leaves(reply.json())
            # Only a custom object's own time can be moved back.
            skipped = varies + (() if "x-k8s" in path or "stackhpc" in path else ("creationTimestamp",))
            return {at: value for at, value in found.items() if "managedFields" not in at and not at.endswith(skipped)}

        for path in paths:
            ours, real = fields(ask_simulated(path), path), fields(kube.send("GET", path), path)
            assert len(ours) > 4 and ours.items() <= real.items(), path
        assert (
            pages(ask_simulated)
            == pages(lambda path: kube.send("GET", path))
            == sorted(m.name for m in cluster.machines)
        )
        assert ask_simulated("/apis/none.example.com/v1").status == kube.send("GET", "/apis/none.example.com/v1").status
