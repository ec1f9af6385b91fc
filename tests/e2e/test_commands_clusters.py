"""`wait`, the search, `--for-tenant` and a narrowed `status`, for clusters that Cluster API builds."""

import json

import pytest

from harness.sim import faults, shapes
from harness.sim_fixtures import stalled_stack
from harness.waiting import FAST, Waiting


@pytest.fixture
def sim(cluster_sim):
    return cluster_sim


def begun(sim, name="k8s", ago=1, stage="booted", machine=None, **options):
    record = sim.create(name, ago, **options)
    record.below.begin(ago, stage, **machine or {})
    return sim.write(record)


def with_kubeconfig(product, sim):
    return "--config", product.write_settings({"clusters": sim.settings()})


def test_wait_follows_a_cluster_through_an_outage_until_magnum_says_that_it_is_done(sim, product):
    record = begun(sim)
    waiting = Waiting(product, sim.env() | FAST, "k8s", "--format", "json", *with_kubeconfig(product, sim))
    waiting.says(record.below.first.name)
    for times, service in enumerate((sim.magnum, sim.kubernetes), 1):
        with service.fault(faults.status(503)):
            waiting.says("trying again", times)
        waiting.says("answers again", times)
    record.below.finish(0)
    sim.write(record)
    waiting.says("Magnum to notice")
    assert waiting.process.poll() is None
    record.become("CREATE_COMPLETE")
    report = json.loads(waiting.ends(0))
    assert (report["cluster"]["id"], report["verdict"]) == (record.id, "completed")


def test_wait_needs_no_settings_for_a_failure_a_stall_or_a_deletion(sim, product):
    def wait(*args):
        return Waiting(product, sim.env() | FAST, *args)

    begun(sim, "stuck", 40)
    assert "CREATE stalled" in wait("stuck", "--fail-on", "stalled").ends(1)
    record = begun(sim)
    waiting = wait(record.id).says("CREATE progressing")
    record.become("CREATE_FAILED")
    assert "CREATE failed" in waiting.ends(2)
    record.become("DELETE_IN_PROGRESS")
    waiting = wait("k8s").says("DELETE progressing")
    sim.magnum.records.remove(record)
    assert "DELETE completed" in waiting.ends(0)


def test_a_cluster_that_vanishes_has_not_been_created(sim, product):
    record = begun(sim)
    waiting = Waiting(product, sim.env() | FAST, "k8s").says("CREATE progressing")
    sim.magnum.records.remove(record)
    waiting.ends(2)


def test_wait_gives_magnum_a_moment_to_make_the_record(sim, product):
    record = sim.create("k8s", 1).become("CREATE_COMPLETE")
    with sim.magnum.fault(faults.status(404), calls="cluster", times=1) as missing:
        sim.write(record)
        assert "CREATE completed" in Waiting(product, sim.env() | FAST, "k8s").ends(0)
    assert missing.hits == 1


def test_a_cluster_is_found_by_a_part_of_its_name_a_node_or_magnums_log(sim, product):
    def explain(given, expect=0):
        return product.run("explain", given, "--format", "json", env=sim.env() | FAST, expect=expect)

    record = begun(sim, "analytics", driver="vexxhost")
    [(server_id, server)] = record.below.servers().items()
    log = f"ERROR magnum.service.periodic [None req-{server_id} - -] Status of cluster {record.id} is unknown"
    for given in ("ana", "*lyt*", record.id[:8], record.stack_id, server["name"], server_id):
        assert explain(given).json()["cluster"]["id"] == record.id, given
    stack = stalled_stack(sim, "anagram", shapes.deployments())
    since = len(sim.requests)
    assert explain(log).json()["cluster"]["id"] == record.id and sim.calls(stack=stack, since=since) == []
    assert all(each.id in explain("ana", expect=3).stderr for each in (record, stack))
    assert f"Did you mean:\n  {record.id}" in explain("analitics", expect=3).stderr


def test_a_cloud_with_no_heat_still_has_its_clusters_found(sim, product):
    record = begun(sim)
    del sim.keystone.endpoints["orchestration"]
    assert record.id in product.run("explain", "k8", env=sim.env(), expect=0).stdout
    assert record.id in product.run("explain", "k9s", env=sim.env(), expect=3).stderr


@pytest.mark.parametrize("mistake", [{"OS_REGION_NAME": "RegionOen"}, {"OS_INTERFACE": "admin"}])
def test_a_mistyped_region_or_interface_is_not_taken_for_a_cloud_with_no_heat(sim, product, mistake):
    stalled_stack(sim)
    flags = with_kubeconfig(product, sim)
    status = product.run("status", *flags, env=sim.env() | mistake, expect=3)
    assert status.stdout.startswith("UNKNOWN") and "check region_name and interface" in status.stderr
    check = product.run("check", *flags, env=sim.env() | mistake, expect=3)
    assert "check region_name and interface" in " ".join(check.stdout.split())

    del sim.keystone.endpoints["orchestration"]
    assert product.run("status", *flags, env=sim.env(), expect=0).stdout.startswith("OK")


def test_status_narrows_clusters_too(sim, product):
    begun(sim, "stuck", 40, project="team-10")
    begun(sim, "young", project="team-1")

    def chosen(*flags, expect):
        flags += with_kubeconfig(product, sim)
        listed = product.run("status", "--format", "json", *flags, env=sim.env(), expect=expect).json()
        return [report["cluster"]["name"] for report in listed["clusters"]]

    assert chosen("--project", "team-1", expect=0) == ["young"]
    assert chosen("--name", "st", expect=1) == ["stuck"]


def test_the_tenant_is_told_nothing_of_the_management_cluster(sim, product):
    record = sim.create("k8s", 40)
    cluster = record.below.begin(40, "booted")
    cluster.is_paused = True
    cluster.event("Machine", cluster.first.name, "Failedcreate", "Quota exceeded at https://canary-internal", 1)
    cluster.reconcile(40)
    sim.write(record)
    for server in sim.nova.machines.values():
        server["OS-EXT-SRV-ATTR:host"] = "canary-host"

    def explain(*flags):
        return product.run("explain", "k8s", *flags, *with_kubeconfig(product, sim), env=sim.env(), expect=0).output

    operators = ["canary-host", "canary-internal", "kubectl", record.namespace, "paused"]
    assert [word for word in operators if word not in explain("--format", "json")] == []
    for shown in (explain("--for-tenant"), explain("--for-tenant", "--format", "json")):
        assert [word for word in operators if word in shown] == []
        assert "used up a quota" in shown and "openstack quota show" in shown and cluster.first.name in shown
