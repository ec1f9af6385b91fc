"""Clusters of a real Magnum. Its drivers write the objects and decide each status; the tests play the controllers."""

import contextlib
import json

import pytest

from cloud import Refused, call
from harness import cluster_sim
from harness.cluster_reports import (
    Posted,
    blockers,
    everything_shown,
    explain,
    leaks,
    leaves,
    reported,
    wait_verdict,
)
from harness.lab import only
from harness.magnum import boot_servers
from harness.product import eventually
from harness.reports import IMPATIENT, cause_ids, paths
from magnum_cluster import MASTER_DEPLOYMENT
from resources import one_deployment
from stack import Stack, template

pytestmark = pytest.mark.full
DRIVERS = {"helm": "magnum-capi-helm", "vexxhost": "magnum-cluster-api"}


def stack_of(record):
    name = record.owner.heat("GET", f"/stacks?id={record.stack_id}")["stacks"][0]["stack_name"]
    return Stack(record.owner, name, record.stack_id)


def write(record, cluster):
    boot_servers(record.magnum.cloud, record.magnum.kube.write(cluster), record.owner.project_id)
    return cluster


@pytest.fixture(scope="module")
def by_heat(magnum):
    """It waits for its master's deployment."""
    record = magnum.create("heat", magnum.cloud.user())
    stack_of(record).wait_deployment(MASTER_DEPLOYMENT)
    return record


@pytest.fixture(scope="module")
def stuck(magnum):
    """By driver, a cluster of a project of its own whose first machine has had no node for over half an hour."""
    records = {driver: magnum.create(driver, magnum.cloud.user()) for driver in DRIVERS}
    for record in records.values():
        record.below = write(record, record.cluster().begin(35, "booted"))
    with magnum.asleep():
        for record in records.values():
            record.age(35)
    return records


def test_a_heat_built_cluster_is_found_by_name_or_uuid_in_a_request_or_two(product, magnum, by_heat):
    for name in (by_heat.name, by_heat.id):
        before = len(magnum.cloud.requests())
        report = explain(product, name, magnum.cloud.env, {})
        assert (report["source"], paths(report)) == ("heat", [MASTER_DEPLOYMENT])
        assert (report["stack"]["id"], report["stack"]["cluster_name"]) == (by_heat.stack_id, by_heat.name)
        asked = [request["target"] for request in magnum.cloud.requests()[before:] if request["service"] == "magnum"]
        assert 1 <= sum("/clusters" in target and "/nodegroups" not in target for target in asked) <= 2, asked


def test_only_magnums_word_makes_a_stack_important(product, magnum, by_heat, receiver):
    with magnum.cloud.user() as forger:
        forged = template(one_deployment(), parameters={"cluster_uuid": {"type": "string"}})
        forged = forger.create(forged, parameters={"cluster_uuid": by_heat.id})
        forged.wait_deployment("deploy")
        posted = Posted(receiver, "important")
        settings = only(forger, by_heat.owner, stacks={"important": {"magnum": True}}, verdict=IMPATIENT)
        settings |= {"clusters": magnum.kube.settings(), "alerts": posted.settings}
        daemon = product.daemon(env=magnum.cloud.env, settings=settings)

        def told(read):
            heads = [read(stack_id)["stack"] for stack_id in (by_heat.stack_id, forged.id)]
            assert [(head["important"], head["cluster_name"]) for head in heads] == [
                (True, by_heat.name),
                (False, None),
            ]
            return True

        told(lambda stack_id: explain(product, stack_id, magnum.cloud.env, settings))
        eventually(lambda: told(lambda stack_id: daemon.wait_verdict(stack_id, "stalled")), "Magnum's word")
        # One cluster is one incident.
        assert reported(daemon, by_heat.name) is None

        def alerts_name_the_cluster():
            # The stack's own name only begins like the cluster's.
            words = json.dumps([alert["annotations"] for alert in posted.all(stack_id=by_heat.stack_id)])
            return by_heat.name in words.replace(stack_of(by_heat).name, "")

        eventually(alerts_name_the_cluster)


def test_no_label_and_no_discovery_url_leaves(product, magnum, by_heat, stuck, receiver):
    assert "canary" in by_heat.show()["discovery_url"] and "canary" in json.dumps(stuck["helm"].show()["labels"])
    settings, recording = {"clusters": magnum.kube.settings()}, product.folder / "stack.json"
    shown = everything_shown(product, receiver, stuck["vexxhost"].name, magnum.cloud.env, settings)
    env = magnum.cloud.env | {"RUST_LOG": "trace"}
    shown["stack"] = product.run(
        "explain", by_heat.name, "--save", recording, env=env, settings=settings, expect=0
    ).output
    assert leaks(shown | {"its recording": recording.read_text()}, magnum.kube.token) == {}


def test_magnum_is_the_blocker_when_the_stack_has_ended_and_the_record_has_not_followed(product, magnum, by_heat):
    """It ends the stack, so it comes after the tests that need it running."""
    stack = stack_of(by_heat)
    with magnum.asleep():
        stack.signal(MASTER_DEPLOYMENT, exit_status=1)
        stack.wait_status("CREATE_FAILED")
        by_heat.age(30)
        earlier = ", ".join(f"{at} = {at} - interval 30 minute" for at in ("created_at", "updated_at"))
        magnum.sql(f"update heat.stack set {earlier}; update heat.event set {earlier}")
        report = explain(product, by_heat.name, magnum.cloud.env, {})
        assert "magnum" in [kind for kind, _ in blockers(report)] and "magnum_not_syncing" in cause_ids(report), report
    by_heat.wait("CREATE_FAILED")
    report = explain(product, by_heat.name, magnum.cloud.env, {})
    assert (report["verdict"], paths(report)) == ("failed", [MASTER_DEPLOYMENT])
    assert "magnum_not_syncing" not in cause_ids(report)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_stuck_cluster_is_traced_from_its_record_to_its_machine(product, magnum, stuck, driver):
    record = stuck[driver]
    for name in (record.name, record.id):
        report = explain(product, name, magnum.cloud.env, {"clusters": magnum.kube.settings()})
        assert (report["source"], report["verdict"], cause_ids(report)) == ("cluster_api", "stalled", set())
        assert paths(report) == [f"control-plane/{record.below.first.name}"] and report["next"]
        head = {"id": record.id, "name": record.name, "namespace": record.namespace, "driver": DRIVERS[driver]}
        assert (head | {"project_id": record.owner.project_id, "action": "CREATE"}).items() <= report["cluster"].items()


def test_without_a_kubeconfig_the_verdict_comes_from_the_record_and_nova(product, magnum, stuck):
    record = stuck["helm"]
    report = explain(product, record.name, magnum.cloud.env, {})
    assert (report["source"], report["verdict"]) == ("magnum", "stalled")
    assert record.below.first.name in json.dumps(report) and report["next"]
    assert "kubeconfig" in " ".join(report["unchecked"])


def test_a_member_sees_only_their_own_project_and_is_told_so(product, magnum, stuck):
    own, other = stuck["helm"], stuck["vexxhost"]
    assert explain(product, own.name, own.owner.env, {})["cluster"]["id"] == own.id
    refused = product.run("explain", other.name, env=own.owner.env, expect=3)
    assert "project" in refused.stderr and other.id not in refused.output

    settings = {"clusters": {"enabled": True}}
    product.run("status", env=own.owner.env, settings=settings, expect=3)
    settings["cloud"] = {"single_project": True}
    listed = product.run("status", "--format", "json", env=own.owner.env, settings=settings).json()["clusters"]
    assert [(report["cluster"]["id"], report["verdict"]) for report in listed] == [(own.id, "stalled")]


def test_a_conductor_that_is_down_raises_an_alert(product, magnum, receiver):
    posted = Posted(receiver, "conductor")
    settings = only(magnum.cloud.admin, clusters=magnum.kube.settings(), alerts=posted.settings)
    product.daemon(env=magnum.cloud.env, settings=settings)
    with magnum.conductor_down():
        assert posted.wait("MagnumNotSyncing")["labels"]["severity"] == "critical"
    eventually(lambda: posted.has_resolved(alertname="MagnumNotSyncing"), "the alert to resolve")


@pytest.mark.parametrize("driver", DRIVERS)
def test_magnum_is_the_blocker_only_when_the_objects_meet_its_drivers_rule(product, magnum, driver):
    record, settings = magnum.create(driver, magnum.cloud.user()), {"clusters": magnum.kube.settings()}
    cluster = record.cluster()
    with magnum.asleep():
        write(record, cluster.begin(40).finish(32))
        record.age(40)
        report = explain(product, record.name, magnum.cloud.env, settings)
    assert (report["verdict"], blockers(report)) == ("stalled", [("magnum", "magnum")])
    assert cause_ids(report) == {"magnum_not_syncing"}
    # The driver agrees that they were ready.
    record.wait("CREATE_COMPLETE")
    assert explain(product, record.name, magnum.cloud.env, settings)["verdict"] == "completed"


def test_an_addon_that_fails_is_named_though_magnum_gives_no_reason(product, magnum):
    record = magnum.create("helm", magnum.cloud.user())
    cluster = record.cluster().begin(0).finish(0)
    cluster.addons["HelmRelease", (addon := f"{cluster.name}-cni-calico")] = "Failed"
    cluster.addon_failure = "timed out waiting for the condition"
    write(record, cluster.reconcile())
    record.wait("CREATE_FAILED")
    report = explain(product, record.name, magnum.cloud.env, {"clusters": magnum.kube.settings()})
    assert (report["verdict"], blockers(report)) == ("failed", [("addon", f"addons/{addon}")])
    assert cause_ids(report) == {"addon_not_ready"} and cluster.addon_failure in json.dumps(report)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_healthy_create_resize_and_delete_raise_nothing(product, magnum, receiver, tmp_path, driver):
    owner, posted = magnum.cloud.user(), Posted(receiver, f"healthy-{driver}")
    # The default. Magnum can refuse a list in the moment in which it removes a cluster.
    alerts = posted.settings | {"blind_after": "2m"}
    settings = only(owner, stacks={"important": {"all": True}}, clusters=magnum.kube.settings(), alerts=alerts)
    daemon = product.daemon("--state-dir", tmp_path, env=magnum.cloud.env, settings=settings)

    def goes_on(action, blocker):
        def check():
            report = wait_verdict(daemon, record.name, "progressing")
            assert (report["cluster"]["action"], paths(report), report["causes"]) == (action, [blocker], [])
            return True

        eventually(check, f"{action} to wait for {blocker}")

    record = magnum.create(driver, owner)
    cluster = write(record, record.cluster().reconcile())
    goes_on("CREATE", f"infrastructure/{cluster.infrastructure_name}")
    write(record, cluster.begin(0))
    goes_on("CREATE", f"control-plane/{cluster.first.name}")
    write(record, cluster.finish(0))
    record.wait("CREATE_COMPLETE")

    # Otherwise Magnum could take the resize for done before the controllers' part is written.
    with magnum.asleep():
        record.resize(2)
        record.wait("UPDATE_IN_PROGRESS")
        eventually(lambda: record.workers_wanted(cluster) == 2, "the driver to pass the resize on")
        cluster.workers, new = 2, cluster.add("building")
        write(record, cluster.reconcile())
    goes_on("UPDATE", f"default-worker/{new.name}")
    write(record, cluster.finish(0))
    record.wait("UPDATE_COMPLETE")

    record.delete()
    eventually(
        lambda: "deletionTimestamp" in magnum.kube.read(cluster, "Cluster", cluster.name)["metadata"], "a deletion"
    )
    write(record, cluster.delete(0))
    goes_on("DELETE", f"infrastructure/{cluster.infrastructure_name}")
    write(record, cluster.vanish())
    record.wait(None)
    eventually(lambda: (reported(daemon, record.name) or {"verdict": "completed"})["verdict"] == "completed", "its end")

    daemon.stop()
    assert posted.all() == []
    assert product.run("history", "--state-dir", tmp_path, "--format", "json", expect=0).json()["incidents"] == []


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_simulated_magnum_answers_as_the_real_one(magnum, stuck, driver):
    real = stuck[driver]
    shown = real.show()
    twin = cluster_sim.Record(
        real.name, driver, real.owner.project_id, real.owner.id, real.id, shown["cluster_template_id"]
    )
    twin.stack_id = real.stack_id
    twin.become("CREATE_IN_PROGRESS").cluster("v1beta1")
    # These change as the conductor works, or differ from run to run. Only their presence is compared.
    varies = ("_at", "reason", "health_status", "api_address", "coe_version", "report_count", "request_id", "/uuid")

    def fields(ask, origin, path):
        try:
            reply = ask(path)
        except Refused as refusal:
            reply = {"status": refusal.status} | json.loads(refusal.body)
        if "clusters" in reply:
            [reply] = [cluster for cluster in reply["clusters"] if cluster["uuid"] == real.id]
        reply |= {"health_status_reason": None} if "health_status_reason" in reply else {}
        found = leaves(json.loads(json.dumps(reply).replace(origin.removesuffix("/v1"), "")))
        return {at: None if at.endswith(varies) else value for at, value in found.items()}

    with contextlib.closing(cluster_sim.Magnum()) as simulated:
        simulated.records.append(twin)

        def both(path):
            ours = fields(lambda path: call("GET", f"{simulated.url}/v1{path}")[0], simulated.url, path)
            return ours, fields(lambda path: magnum.call("GET", path), magnum.url, path)

        one = f"/clusters/{real.id}"
        for path in ("/clusters", "/clusters/detail", one, f"/clusters/{real.name}", f"{one}/nodegroups", "/mservices"):
            ours, theirs = both(path)
            assert ours == theirs, path
        for path in (f"{one}/nodegroups/default-worker", "/clusters/absent"):
            ours, theirs = both(path)
            assert len(ours) > 4 and ours.items() <= theirs.items(), path
        first = call("GET", f"{simulated.url}/v1/clusters/detail?limit=1")[0]["next"]
        following = magnum.call("GET", "/clusters/detail?limit=1")["next"]
        assert first.removeprefix(simulated.url)[:-36] == following.removeprefix(magnum.url.removesuffix("/v1"))[:-36]
