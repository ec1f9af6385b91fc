"""The page and the API, where Magnum's clusters or Kubernetes are watched."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.browser import SHORT_PHONE, names
from harness.product import free_port
from harness.sim import faults, shapes
from harness.sim_fixtures import stalled_stack

CLUSTERS = {"enabled": True, "interval": "200ms", "magnum_interval": "200ms"}


@pytest.fixture
def sim(cluster_sim):
    return cluster_sim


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


def test_an_overdue_cluster_is_followed_to_its_record_and_blindness_is_never_good_news(sim, watch_sim, visit):
    daemon = watch_sim(clusters=CLUSTERS)
    page = visit(daemon.url)
    heading = page.locator(".empty h2")
    expect(heading).to_have_text("No stack or cluster is in progress")
    with sim.magnum.fault(faults.status(503)):
        expect(heading).to_have_text("Cannot tell what is running")
        expect(page.locator("#warnings")).to_contain_text("cannot see clusters")
        expect(page).to_have_title(re.compile("^BLIND"))
        expect(page.locator(".good")).to_have_count(0)
        assert "Cannot tell" in daemon.get("/stacks/any").text and daemon.health()["clusters"]["blind"]

    record = sim.write(sim.create("web", 120))
    expect(page.locator(".verdict")).to_have_text("overdue")
    expect(page.locator(".when")).to_contain_text("past its deadline")
    with sim.magnum.fault(faults.status(503)):
        expect(page.locator(".stale")).to_contain_text("Last seen")
    page.goto(f"{daemon.url}/incidents")
    expect(page.locator(".verdict")).to_have_text("open")
    with sim.world.lock:
        record.become("CREATE_COMPLETE")
    expect(page.locator(".verdict")).to_have_text("completed")
    names(page).click()
    expect(page).to_have_title("web: completed · heat-watchdog")
    expect(page.locator("#past h2")).to_have_text("Incidents of this cluster")


def test_a_cluster_that_heat_builds_is_one_row_under_its_own_name(sim, watch_sim, visit):
    record = sim.create("payments", 40)
    stack = stalled_stack(sim, "stack-x7c2", shapes.magnum(parameters={"cluster_uuid": record.id}))
    record.stack_id = stack.id
    sim.write(record)
    daemon = watch_sim(clusters=CLUSTERS)
    page = visit(daemon.url)
    expect(page.locator("#health")).to_contain_text("Watching")
    expect(names(page)).to_have_text(["payments"])
    for text in "payments", record.id:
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
