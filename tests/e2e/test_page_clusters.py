"""The page and the API, where Magnum's clusters or Kubernetes are watched."""

import contextlib
import json
import re
import uuid
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from harness.browser import SHORT_PHONE, names
from harness.product import free_port
from harness.sim import MINUTE, faults, project_id, shapes
from harness.sim.server import Reply, Service
from harness.sim_fixtures import stalled_stack

CLUSTERS = {"enabled": True, "interval": "200ms", "magnum_interval": "200ms"}


class Magnum(Service):
    """As much of Magnum as serves its clusters' records."""

    name = "magnum"
    routes = [
        ("GET", "/v1/clusters/detail", "clusters"),
        ("GET", "/v1/clusters/(?P<cluster>[^/]+)", "cluster"),
        ("GET", "/v1/clusters/[^/]+/nodegroups", "groups"),
        ("GET", "/v1/mservices", "conductors"),
    ]

    def __init__(self, sim):
        super().__init__(sim.world, sim.requests)
        self.records = {}
        sim.keystone.endpoints["container-infra"] = f"{self.url}/v1"

    def subject(self, request, parts):
        return None

    def add(self, name, stack_id, age):
        record = {
            "uuid": str(uuid.uuid4()),
            "name": name,
            "project_id": project_id("demo"),
            "stack_id": stack_id,
            "status": "CREATE_IN_PROGRESS",
            "created_at": datetime.fromtimestamp(self.world.now() - age, UTC).isoformat(),
            "create_timeout": 60,
        }
        self.records[record["uuid"]] = record
        return record

    def clusters(self, request):
        return Reply(200, {"clusters": list(self.records.values())})

    def cluster(self, request, cluster):
        return Reply(200, self.records[cluster])

    def groups(self, request):
        return Reply(200, {"nodegroups": []})

    def conductors(self, request):
        return Reply(200, {"mservices": [{"state": "up"}]})


@pytest.fixture
def records(sim):
    with contextlib.closing(Magnum(sim)) as service:
        yield service


def test_the_demos_cluster_has_a_row_a_cause_a_timeline_and_its_json(product, visit):
    demo = product.daemon(command=("demo", "--serve"))
    listing = demo.get("/api/v1/stacks").json()
    [report] = listing["clusters"]
    cluster, cause = report["cluster"], report["causes"][0]
    assert listing["health"]["clusters"]["is_watched"] and demo.health()["clusters"]["has_whole_list"]
    assert demo.report(cluster["id"]) == demo.get(f"/api/v1/clusters/{cluster['id']}").json() == report

    page = visit(demo.url, viewport=SHORT_PHONE)
    expect(page.get_by_role("link", name="Incidents")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name=cluster["name"], exact=True).click()
    expect(page.locator("#headline")).to_contain_text("CREATE stalled, due in")
    expect(page.get_by_text(cause["next"])).to_be_in_viewport(ratio=1)
    expect(page.locator("#details")).to_contain_text(cluster["driver"])
    blocker = page.locator(f"#timeline .line:has(> [title='{report['blockers'][0]['path']}'])")
    expect(blocker.locator(".state")).to_have_text(re.compile(r"stalled \d+ min"))
    assert not re.search("times out|Heat says|not read yet|no bar yet", page.locator("main").inner_text())


def test_an_overdue_cluster_is_followed_to_its_record_and_blindness_is_never_good_news(records, watch_sim, visit):
    daemon = watch_sim(clusters=CLUSTERS)
    page = visit(daemon.url)
    heading = page.locator(".empty h2")
    expect(heading).to_have_text("No stack or cluster is in progress")
    with records.fault(faults.status(503)):
        expect(heading).to_have_text("Cannot tell what is running")
        expect(page.locator("#warnings")).to_contain_text("cannot see clusters")
        expect(page).to_have_title(re.compile("^BLIND"))
        expect(page.locator(".good")).to_have_count(0)
        assert "Cannot tell" in daemon.get("/stacks/any").text and daemon.health()["clusters"]["blind"]

    record = records.add("web", "web-x7c2jr5wn3ub", age=120 * MINUTE)
    expect(page.locator(".verdict")).to_have_text("overdue")
    expect(page.locator(".when")).to_contain_text("past its deadline")
    with records.fault(faults.status(503)):
        expect(page.locator(".stale")).to_contain_text("Last seen")
    page.goto(f"{daemon.url}/incidents")
    expect(page.locator(".verdict")).to_have_text("open")
    record |= {"status": "CREATE_COMPLETE", "updated_at": datetime.now(UTC).isoformat()}
    expect(page.locator(".verdict")).to_have_text("completed")
    names(page).click()
    expect(page).to_have_title("web: completed · heat-watchdog")
    expect(page.locator("#past h2")).to_have_text("Incidents of this cluster")


def test_a_cluster_that_heat_builds_is_one_row_under_its_own_name(sim, records, watch_sim, visit):
    record = records.add("payments", None, age=40 * MINUTE)
    stack = stalled_stack(sim, "stack-x7c2", shapes.magnum(parameters={"cluster_uuid": record["uuid"]}))
    record["stack_id"] = stack.id
    daemon = watch_sim(clusters=CLUSTERS)
    page = visit(daemon.url)
    expect(page.locator("#health")).to_contain_text("Watching")
    expect(names(page)).to_have_text(["payments"])
    for text in "payments", record["uuid"]:
        page.goto(f"{daemon.url}/clusters/{text}")
        expect(page).to_have_url(f"{daemon.url}/stacks/{stack.id}")
    expect(page.locator("h1")).to_have_text("payments")
    expect(page.locator("#details")).to_contain_text("stack-x7c2")


@pytest.fixture
def dead_kubeconfig(tmp_path):
    kubeconfig = {
        "current-context": "down",
        "contexts": [{"name": "down", "context": {"cluster": "down", "user": "down"}}],
        "clusters": [{"name": "down", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "down", "user": {"token": "canary-token"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    return tmp_path / "kubeconfig"


def test_with_only_kubernetes_the_front_page_is_the_balancers_and_never_calls_unread_fine(
    product, visit, dead_kubeconfig
):
    page = visit(product.daemon(settings={"balancers": {"kubeconfig": dead_kubeconfig}}).url)
    expect(page.locator(".empty h2")).to_have_text("Cannot tell")
    expect(page.locator("#health")).to_contain_text("Blind")
    expect(page.locator("#tabs a")).to_have_text(["Load balancers"])
    assert "canary-" not in page.content()


def test_with_only_clusters_the_front_page_is_theirs_and_never_calls_unread_fine(product, visit, dead_kubeconfig):
    page = visit(product.daemon(settings={"clusters": CLUSTERS | {"kubeconfig": dead_kubeconfig}}).url)
    expect(page.locator(".empty h2")).to_have_text("Cannot tell what is running")
    expect(page.locator("#health")).to_contain_text("Blind")
    expect(page.locator("#tabs a")).to_have_text(["Clusters", "Incidents"])
    assert "canary-" not in page.content()
