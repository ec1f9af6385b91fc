"""The silent hang, from Magnum's own templates on both releases of Heat, as an admin of another project sees it."""

import contextlib

import pytest

from harness.lab import RELEASES, only, shared_lab
from harness.product import eventually
from harness.reports import cause_ids, paths, seconds, the_blocker, the_cause, words
from magnum_cluster import MASTER_DEPLOYMENT, MASTER_SERVER

pytestmark = pytest.mark.needs("lab")

NODE_DEPLOYMENT = "kube_minions/0/node_config_deployment"


def hung_cluster(owner, timeout):
    stack = owner.magnum(timeout=timeout)
    try:
        stack.wait_deployment(MASTER_DEPLOYMENT)
    except RuntimeError:
        # On a busy machine a short timeout can come before the master does.
        if "Timed out" not in stack.show()["stack_status_reason"]:
            raise
        return hung_cluster(owner, 2 * timeout)
    return stack


@pytest.fixture(scope="module", autouse=True)
def doomed():
    """By release, a cluster that times out while the other tests run."""
    with contextlib.ExitStack() as owners:
        yield {release: hung_cluster(owners.enter_context(shared_lab(release).user()), 1) for release in RELEASES}


@pytest.fixture(scope="module")
def cluster(each_lab):
    with each_lab.user() as owner:
        yield hung_cluster(owner, 60)


def test_the_blocker_is_the_masters_deployment(explain, cluster):
    report, shown = explain(cluster), cluster.show()
    blocker = the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")
    assert (report["schema"], report["verdict"]) == (1, "progressing")
    expected = {"id": cluster.id, "name": cluster.name, "project_id": cluster.owner.project_id}
    assert report["stack"].items() >= (expected | {"action": "CREATE", "status": "IN_PROGRESS"}).items()
    assert seconds(report["stack"]["started_at"]) == seconds(shown["creation_time"])
    assert seconds(report["stack"]["deadline"]) == seconds(shown["creation_time"]) + 3600
    assert blocker["deadline"] == report["stack"]["deadline"]
    assert blocker["type"] == "OS::Heat::SoftwareDeployment"
    server = {"id": cluster.physical_id(MASTER_SERVER), "name": f"{cluster.name}-master-0"}
    assert blocker["server"].items() >= server.items()
    assert {"kube_minions", "kube_cluster_deploy"} <= set(blocker["holds_up"])
    events = cluster.events(cluster.resources()[MASTER_DEPLOYMENT]["stack"])
    [began] = [event["event_time"] for event in events if event["resource_name"] == "master_config_deployment"]
    assert seconds(blocker["since"]) == seconds(began)


def test_the_parameters_alone_give_both_causes(explain, cluster):
    report = explain(cluster)
    unresolvable, overlap = (
        the_cause(report, "callback_unresolvable"),
        the_cause(report, "callback_inside_guest_subnet"),
    )
    assert (unresolvable["confidence"], overlap["confidence"]) == ("likely", "likely")
    assert "controller" in words(unresolvable) and "8.8.8.8" in words(unresolvable)
    assert "10.0.0.10" in words(overlap) and "10.0.0.0/24" in words(overlap)


def test_the_text_fits_a_terminal_and_its_first_line_stands_alone(product, cluster):
    text = product.run("explain", cluster.name, env=cluster.owner.cloud.env, expect=0).stdout
    first, *rest = text.splitlines()
    assert cluster.name in first and "CREATE" in first and "times out in" in first
    assert "master_config_deployment" in text and f"{cluster.name}-master-0" in text
    assert "secgroup" not in text
    # A command is never folded, so that it can be pasted.
    assert [line for line in (first, *rest) if len(line) > 80 and "openstack " not in line] == []


def test_the_clusters_uuid_or_a_nested_stack_finds_it(product, cluster):
    nested = cluster.resources()[MASTER_DEPLOYMENT]["stack"].split("/")[-2:]
    for wanted in (cluster.show()["parameters"]["cluster_uuid"], *nested):
        report = product.run("explain", wanted, "--format", "json", env=cluster.owner.cloud.env, expect=0).json()
        assert (report["stack"]["id"], paths(report)) == (cluster.id, [MASTER_DEPLOYMENT])


def test_a_recording_gives_the_same_report_offline(product, cluster):
    file = product.folder / "recording.json"
    live = product.run("explain", cluster.id, "--format", "json", "--save", file, env=cluster.owner.cloud.env, expect=0)
    assert product.run("explain", "--from", file, "--format", "json", expect=0).json() == live.json()
    assert "canary" not in file.read_text()


def test_signals_move_the_blocker_on_until_the_stack_completes(product, explain, each_lab):
    with each_lab.user() as owner:
        daemon = product.daemon("--poll-interval", "1s", env=each_lab.env, settings=only(owner))
        stack = owner.magnum()

        def waits_for(*expected):
            return eventually(
                lambda: paths(report := daemon.report(stack.id) or {"blockers": []}) == [*expected] and report
            )

        stack.wait_deployment(MASTER_DEPLOYMENT)
        waits_for(MASTER_DEPLOYMENT)
        eventually(lambda: "callback_unresolvable" in cause_ids(daemon.report(stack.id)), "the cause")
        eventually(lambda: MASTER_DEPLOYMENT in daemon.log, "the log line")
        stack.signal(MASTER_DEPLOYMENT)
        stack.wait_deployment(NODE_DEPLOYMENT)
        waits_for("kube_cluster_deploy", NODE_DEPLOYMENT)
        stack.signal("kube_cluster_deploy")
        waits_for(NODE_DEPLOYMENT)
        stack.signal(NODE_DEPLOYMENT)
        stack.wait_status("CREATE_COMPLETE")
        eventually(lambda: daemon.metric("outcomes_total", outcome="completed") == 1, "the outcome")
        eventually(lambda: daemon.series("stack_verdict", stack_id=stack.id) == [], "the series to end")
        report = explain(stack)
        assert (report["verdict"], report["blockers"], report["causes"]) == ("completed", [], [])


@pytest.mark.parametrize("release", RELEASES)
def test_after_a_timeout_the_leaf_is_still_named(explain, doomed, release):
    stack = doomed[release].wait_status("CREATE_FAILED")
    report = explain(stack)
    assert report["verdict"] == "timed_out"
    the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")
    the_cause(report, "callback_unresolvable")
    # The leaf outlives its root, and then fails too.
    stack.wait_resource(MASTER_DEPLOYMENT, "FAILED")
    report = explain(stack)
    assert report["verdict"] == "timed_out"
    the_blocker(report, MASTER_DEPLOYMENT, "software_deployment")
