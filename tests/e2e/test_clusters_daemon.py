"""The daemon watching clusters, with a simulated Magnum and management cluster whose clock and faults a test sets."""

import json
from signal import SIGKILL

import pytest

from harness.cluster_cases import QUOTA, replace_first
from harness.cluster_reports import Posted, everything_shown, explain, leaks, reported, wait_sweeps, wait_verdict
from harness.controllers import Cluster
from harness.monitoring import Site
from harness.product import eventually
from harness.reports import cause_ids, paths, seconds
from harness.sim import MINUTE, faults
from harness.sim_fixtures import QUICK, stalled_stack


@pytest.fixture
def sim(cluster_sim):
    return cluster_sim


@pytest.fixture
def posted(receiver, request):
    return Posted(receiver, request.node.name.replace("[", "-").replace("]", ""))


@pytest.fixture
def watch(sim, watch_sim, posted, tmp_path):
    def start(clusters=None, **settings):
        own = {"clusters": sim.settings(**clusters or {}), "alerts": posted.settings, "state": {"dir": tmp_path}}
        return watch_sim(**own | settings)

    return start


def stalled(sim, name="stuck", ago=40, stage="booted", **options):
    """Its first machine is past its allowance of 15 min."""
    record = sim.create(name, ago, **options)
    record.below.begin(ago, stage)
    return sim.write(record)


def complete(sim, record):
    record.below.finish(0)
    sim.write(record.become("CREATE_COMPLETE"))


def incidents(product, state):
    return product.run("history", "--state-dir", state, "--format", "json", expect=0).json()["incidents"]


def test_a_stall_shows_in_the_metrics_the_alerts_the_page_and_the_history(product, sim, watch, posted, tmp_path):
    record = sim.create("stuck", 40)
    record.below.begin(40, "error", nova={"fault": QUOTA})
    sim.write(record)
    daemon = watch()
    wait_verdict(daemon, "stuck", "stalled")
    own = {"cluster_id": record.id, "project_id": record.project_id}
    eventually(lambda: daemon.metric("cluster_cause", cause="quota_exceeded", **own) == 1, "the cause's series")
    assert daemon.metric("cluster_verdict", verdict="stalled", **own) == 1
    assert daemon.metric("cluster_deadline_timestamp_seconds", **own) == int(record.created) + 60 * MINUTE
    assert daemon.reports() == [] and daemon.metric("stacks", verdict="stalled") == 0
    alert = posted.wait("ClusterStalled", cluster_id=record.id)
    assert alert["labels"]["severity"] == "warning" and "RegionOne" in alert["annotations"]["summary"]
    assert record.below.first.name in daemon.get("/").text

    eventually(lambda: [incident["outcome"] for incident in incidents(product, tmp_path)] == ["open"], "an incident")
    complete(sim, record)
    eventually(lambda: posted.has_resolved(alertname="ClusterStalled"), "the alert to resolve")
    eventually(lambda: incidents(product, tmp_path)[0]["outcome"] == "completed", "the incident to end")
    [incident] = incidents(product, tmp_path)
    assert (incident["report"]["cluster"]["id"], cause_ids(incident["report"])) == (record.id, {"quota_exceeded"})
    assert {request.method for request in sim.requests if request.service in ("magnum", "kubernetes")} == {"GET"}


def test_past_its_timeout_a_cluster_is_overdue_and_only_an_important_one_pages(sim, watch, posted):
    tenants, ours = stalled(sim, "tenants"), stalled(sim, "ours", project="platform")
    daemon = watch(stacks={"important": {"projects": [ours.project_id]}})
    wait_verdict(daemon, "tenants", "stalled")
    sim.advance(18 * MINUTE)
    wait_sweeps(daemon, "tenants")
    # A stack would be at risk by now.
    assert reported(daemon, "tenants")["verdict"] == "stalled"
    sim.advance(20 * MINUTE)
    wait_verdict(daemon, "tenants", "overdue")
    severities = [
        posted.wait("ClusterOverdue", cluster_id=record.id)["labels"]["severity"] for record in (tenants, ours)
    ]
    assert severities == ["warning", "critical"]
    assert posted.all(cluster_id=tenants.id, severity="critical") == []


def test_a_cluster_that_fails_after_a_stall_raises_failed(sim, watch, posted):
    record = sim.create("stuck", 40)
    record.below.begin(40).finish(35, addons="Installing")
    sim.write(record)
    daemon = watch()
    posted.wait("ClusterStalled")
    record.below.addon_failure = "timed out waiting for the condition"
    record.below.finish(0, addons="Failed")
    sim.write(record.become("CREATE_FAILED"))
    assert cause_ids(wait_verdict(daemon, "stuck", "failed")) == {"addon_not_ready"}
    assert posted.wait("ClusterFailed", cluster_id=record.id)["labels"]["severity"] == "warning"


def test_magnum_not_syncing_takes_several_projects(sim, watch, posted):
    def left_behind(project):
        record = sim.create(f"done-{project}", 40, project=project)
        record.below.begin(40).finish(30)
        return sim.write(record)

    left_behind("first")
    daemon = watch()
    posted.wait("ClusterStalled")
    wait_sweeps(daemon, "done-first")
    assert posted.all(alertname="MagnumNotSyncing") == []
    left_behind("second"), left_behind("third")
    assert posted.wait("MagnumNotSyncing")["labels"]["severity"] == "critical"


@pytest.mark.parametrize("source", ["kubernetes", "magnum"])
def test_a_daemon_that_cannot_see_clusters_resolves_nothing(product, sim, watch, posted, tmp_path, source):
    record, daemon = stalled(sim), watch()
    posted.wait("ClusterStalled", cluster_id=record.id)
    eventually(lambda: incidents(product, tmp_path), "an incident")

    def outlast(fault):
        """Until the source has failed several more times, and the daemon has gone on posting since."""
        hits = fault.hits + 3
        eventually(lambda: fault.hits >= hits, "failed reads")
        blind = {"alertname": "HeatWatchdogCannotSeeClusters"}
        rounds = len(posted.all(**blind)) + 2
        eventually(lambda: len(posted.all(**blind)) >= rounds, "the daemon to say that it cannot see")

    with getattr(sim, source).fault(faults.drop) as fault:
        outlast(fault)
        assert reported(daemon, "stuck")["verdict"] == "stalled"
        assert daemon.metric("cluster_verdict", cluster_id=record.id, verdict="stalled") == 1
        daemon.restart(SIGKILL)
        outlast(fault)
        assert not posted.ever_resolved(cluster_id=record.id)
        assert [incident["outcome"] for incident in incidents(product, tmp_path)] == ["open"]
        before = len(posted.all(alertname="ClusterStalled"))
    # This receiver lists nothing, so the new daemon can resolve only what it has raised itself.
    eventually(lambda: len(posted.all(alertname="ClusterStalled")) > before, "the alert to be raised again")
    first, *later = (alert["labels"] for alert in posted.all(alertname="ClusterStalled"))
    assert first["cluster_id"] == record.id and all(labels == first for labels in later)
    complete(sim, record)
    eventually(lambda: posted.has_resolved(cluster_id=record.id), "the alert to resolve")


@pytest.mark.parametrize("source", ["kubernetes", "magnum"])
def test_a_source_that_hangs_does_not_delay_heats_stacks(sim, watch, source):
    stalled(sim)
    with getattr(sim, source).fault(faults.held) as fault:
        daemon = watch()
        eventually(lambda: fault.hits, "a request to hang")
        stack = stalled_stack(sim, "by-heat")
        daemon.wait_verdict(stack.id, "stalled")
        stack.signal()
        daemon.wait_verdict(stack.id, "progressing")
        assert daemon.get("/-/ready").status == 200 and getattr(sim, source).in_flight > 0
    wait_verdict(daemon, "stuck", "stalled")


@pytest.mark.parametrize("fault", [faults.cut_json, faults.html(), faults.status(500)], ids=["cut", "html", "500"])
def test_a_bad_list_of_machines_is_not_a_cluster_without_machines(sim, watch, posted, fault):
    record, daemon = stalled(sim), watch()
    before = paths(wait_verdict(daemon, "stuck", "stalled"))

    def on_machines(request, normal, cleared):
        return fault(request, normal, cleared) if request.path.endswith("/machines") else normal()

    with sim.kubernetes.fault(on_machines):
        since = len(sim.requests)
        eventually(lambda: sum(r.path.endswith("/machines") for r in sim.requests[since:]) >= 3, "three sweeps")
        report = reported(daemon, "stuck")
    assert report["verdict"] == "stalled" and (paths(report) == before or report["unchecked"])
    assert not posted.ever_resolved(cluster_id=record.id)


def test_a_machine_that_is_replaced_again_and_again_does_not_restart_the_clock(product, sim, watch, posted):
    record, daemon = stalled(sim), watch()
    [blocker] = wait_verdict(daemon, "stuck", "stalled")["blockers"]
    for retries in range(3):
        replace_first(record.below, 0, retries)
        sim.write(record)
        wanted = [f"control-plane/{record.below.first.name}"]
        eventually(lambda wanted=wanted: paths(reported(daemon, "stuck")) == wanted, "the new machine")
    # A command has no memory, and must agree.
    for report in (reported(daemon, "stuck"), explain(product, "stuck", sim.env(), {"clusters": sim.settings()})):
        assert (report["verdict"], cause_ids(report)) == ("stalled", {"machine_replaced_repeatedly"})
        assert seconds(report["blockers"][0]["since"]) <= seconds(blocker["since"]) + 5 * MINUTE
    assert not posted.ever_resolved(cluster_id=record.id)


def test_a_worker_that_is_replaced_does_not_restart_the_clock_either(product, sim):
    """A MachineSet leaves no note on the new machine. Only the Events tell of the old ones."""
    record = sim.create("stuck", 45, driver="vexxhost")
    cluster = record.below.begin(45)
    cluster.first.stage, cluster.machines[1].stage = "running", "booted"
    cluster.reconcile(42)
    for ago in (32, 22, 12, 2):
        old = cluster.machines.pop()
        marked = f"Machine {cluster.namespace}/{old.name} has been marked as unhealthy by {cluster.namespace}/workers"
        cluster.event("Machine", old.name, "MachineMarkedUnhealthy", marked, ago, type_="Normal")
        new = cluster.add("booted")
        cluster.reconcile(ago)
    sim.write(record)
    report = explain(product, "stuck", sim.env(), {"clusters": sim.settings()})
    assert (report["verdict"], paths(report)) == ("stalled", [f"default-worker/{new.name}"])
    assert cause_ids(report) == {"machine_replaced_repeatedly"}


def test_the_rules_that_choose_stacks_and_allowances_apply_to_clusters(sim, watch):
    for name in ("tempest-1", "patient", "plain"):
        stalled(sim, name)
    daemon = watch(stacks={"exclude": {"names": ["tempest-*"]}}, allowance=[{"stack": "patient", "wait": "50m"}])
    wait_verdict(daemon, "plain", "stalled")
    wait_verdict(daemon, "patient", "progressing")
    assert reported(daemon, "tempest-1") is None


def test_a_cluster_with_no_magnum_above_it_is_watched_in_the_namespaces_that_are_set(sim, watch, posted):
    del sim.keystone.endpoints["container-infra"]
    for namespace in ("ours", "theirs"):
        sim.nova.keep(sim.kubernetes.write(Cluster(f"of-{namespace}", namespace, "v1beta2").begin(40, "booted")), "p")
    daemon = watch(clusters={"namespaces": ["ours"]})
    head = wait_verdict(daemon, "of-ours", "stalled")["cluster"]
    assert (head["namespace"], head["driver"], head["deadline_assumed"]) == ("ours", "cluster-api", True)
    assert "of-ours" in json.dumps(posted.wait("ClusterStalled")) and reported(daemon, "of-theirs") is None
    assert [r.path for r in sim.calls("list") if "/namespaces/ours/" not in r.path and "leases" not in r.path] == []


def test_clusters_are_not_watched_unless_they_are_enabled(sim, watch):
    stalled(sim)
    daemon = watch(clusters={"enabled": False})
    daemon.wait_polls(5)
    assert daemon.get("/api/v1/stacks").json()["clusters"] == [] and sim.calls(service="kubernetes") == []


def test_requests_do_not_grow_with_the_machines(product, sim):
    record = sim.create("wide", 40)

    def requests_with(workers):
        record.below.workers = workers
        record.below.finish(35)
        for machine in record.below.machines[1:]:
            machine.stage = "booted"
        record.below.reconcile(35)
        sim.write(record)
        since = len(sim.requests)
        settings = {"clusters": sim.settings(), "poll": QUICK}
        [report] = product.run("status", "--format", "json", env=sim.env(), settings=settings).json()["clusters"]
        assert {blocker["alike"] for blocker in report["blockers"]} == {workers}
        return len(sim.requests) - since

    assert requests_with(30) == requests_with(300)


def test_a_tenants_text_stays_text_and_no_secret_leaves(product, sim, receiver):
    hostile = "x\x1b[2J\x07\nFAKE 1\r<img src=x onerror=alert(1)> https://user:canary-in-url@example.com/?token=canary"
    record = sim.create("stuck", 40, driver="vexxhost")
    record.below.begin(40, "refused", detail=hostile)
    record.status_reason = hostile
    sim.write(record)
    shown = everything_shown(product, receiver, "stuck", sim.env(), {"clusters": sim.settings(), "poll": QUICK})
    assert leaks(shown, "\x1b", "\x07", "\nFAKE") == {}
    pages = [text for name, text in shown.items() if name == "/" or name.startswith("page")]
    assert any("onerror" in text for text in pages) and not any("<img src=x" in text for text in pages)


@pytest.mark.needs("monitoring")
def test_both_paths_tell_of_one_incident_through_an_outage_and_mute_the_stuck_machine(product, sim, receiver):
    record = stalled(sim)
    balancers = {"kubeconfig": sim.kubernetes.kubeconfig, "interval": "1s"}
    site = Site(product, receiver, [sim.env()], {"poll": QUICK, "clusters": sim.settings(), "balancers": balancers})
    site.wait_told("tickets: firing ClusterStalled", cluster_id=record.id)
    for path in site.paths:

        def is_muted(path=path):
            alerts = path.active(alertname="ClusterMachineStuck")
            return alerts and all(alert["status"]["inhibitedBy"] for alert in alerts)

        eventually(is_muted)
    rules, direct = (path.active(alertname="ClusterStalled")[0]["labels"] for path in site.paths)
    assert rules == direct

    with sim.kubernetes.stopped():
        site.daemons[0].restart()
        [renewed] = site.direct.active(cluster_id=record.id)
        eventually(lambda: site.direct.active(cluster_id=record.id)[0]["endsAt"] > renewed["endsAt"], "a renewal")
        site.settle()
        site.assert_story("tickets: firing ClusterStalled", cluster_id=record.id)
    complete(sim, record)
    site.wait_told("tickets: resolved ClusterStalled", cluster_id=record.id)
