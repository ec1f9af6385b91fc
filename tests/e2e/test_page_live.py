"""The page in Chromium, while the cloud or the daemon changes under it."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, wait_refreshes
from harness.product import eventually, free_port
from harness.sim import MINUTE, faults, shapes
from harness.sim_fixtures import LEAF, stalled_stack


def test_a_refresh_keeps_the_readers_place(sim, watch_sim, visit):
    stack = stalled_stack(sim, shape=shapes.wide(60))
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    page = visit(f"{daemon.url}/stacks/{stack.id}", viewport=PHONE)
    expect(page.locator(".blocker h3")).to_have_text("6 of 6 nodes/*/deployment")
    page.locator(".alike summary").click()
    member = page.locator("#timeline summary:has([title='nodes/0'])")
    member.click()
    member.evaluate("line => line.scrollIntoView({block: 'end'})")
    top = member.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    stack.signal("nodes/5/*")
    expect(page.locator(".blocker h3")).to_have_text("5 of 6 nodes/*/deployment")
    expect(page.locator(".alike li").first).to_be_visible()
    expect(page.locator("#timeline [title='nodes/0/deployment']")).to_be_hidden()
    expect(member).to_be_focused()
    expect(member).to_be_in_viewport()
    assert member.bounding_box()["y"] == pytest.approx(top, abs=5)
    expect(page.locator("#health")).to_be_in_viewport()


def test_the_list_follows_the_cloud_unless_it_is_paused(sim, watch_sim, visit):
    for name in "web-a", "db":
        stalled_stack(sim, name, shapes.deployments())
    daemon = watch_sim()
    page = visit(daemon.url)
    names, search = page.locator("#stacks .name a"), page.get_by_role("searchbox")
    search.press_sequentially("web-")
    expect(names).to_have_text(["web-a"])
    sim.stack("web-b", shapes.deployments(), age=500 * MINUTE, timeout=600)
    expect(names).to_have_text(["web-b", "web-a"])
    expect(search).to_be_focused()
    expect(search).to_have_value("web-")

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused. This page is from")
    daemon.wait_verdict(sim.stack("web-c", shapes.deployments(), timeout=600).id, "progressing")
    daemon.wait_polls(20)
    assert names.all_text_contents() == ["web-b", "web-a"]
    page.get_by_role("button", name="Resume").click()
    expect(names).to_have_text(["web-b", "web-a", "web-c"])


def test_an_empty_cloud_a_blind_daemon_and_a_dead_one_each_look_different(sim, watch_sim, visit):
    daemon = watch_sim()
    page = visit(daemon.url)
    health, heading = page.locator("#health"), page.locator(".empty h2")
    expect(heading).to_have_text("No stack is running")
    with sim.heat.fault(faults.status(503)):
        expect(heading).to_have_text("Cannot tell what is running")
        expect(health).to_contain_text("Blind")
        expect(page.locator("#warnings")).to_contain_text("503")
        expect(page).to_have_title(re.compile("^BLIND"))
        assert "Cannot tell" in daemon.get("/stacks/any").text

    stalled_stack(sim, shape=shapes.deployments())
    expect(page.locator(".verdict")).to_have_text("stalled")
    with sim.heat.fault(faults.status(503)):
        expect(page.locator(".stale")).to_contain_text("Last seen")
        expect(page.locator(".verdict")).to_have_text("stalled")

    daemon.stop()
    expect(page.get_by_role("status")).to_contain_text("The watchdog does not answer")
    expect(health).to_be_hidden()
    daemon.start()
    expect(page.get_by_role("status")).to_be_empty()
    expect(health).to_be_visible()
    expect(health).to_contain_text("Watching")


def test_an_alerts_link_still_explains_a_stack_that_timed_out_and_was_deleted(sim, watch_sim, visit, tmp_path):
    stack = stalled_stack(sim, "deb", shapes.magnum(parameters=shapes.SILENT_HANG))
    (tmp_path / "state").mkdir()
    daemon = watch_sim(state={"dir": tmp_path / "state"})
    page = visit(f"{daemon.url}/incidents")
    expect(page.locator(".verdict")).to_have_text("open")
    sim.advance(10 * MINUTE)
    stack.time_out()
    expect(page.locator(".verdict")).to_have_text("timed out")
    expect(page.locator(".when")).to_contain_text("min of warning")
    stack.delete()
    daemon.stop()
    sim.advance(120 * MINUTE)
    daemon.start()

    page.goto(f"{daemon.url}/stacks/{stack.id}")
    expect(page.locator("main .banner")).to_contain_text("From the record")
    expect(page.locator("#headline")).to_contain_text("CREATE timed out")
    expect(page.locator(".blocker h3")).to_have_text(LEAF)
    expect(page.locator("#causes")).to_contain_text("callback_")


def test_the_page_follows_the_listeners_password(sim, watch_sim, visit, tmp_path):
    stack = stalled_stack(sim, shape=shapes.deployments())
    (tmp_path / "password").write_text("canary-page")
    (tmp_path / "password").chmod(0o600)
    daemon = watch_sim(web={"username": "ops", "password_file": tmp_path / "password"})
    for path in ["/", f"/stacks/{stack.id}", "/incidents", "/balancers", "/assets/page.js"]:
        assert daemon.get(path).status == 401
    daemon.headers = {"Authorization": "Basic " + base64.b64encode(b"ops:canary-page").decode()}
    daemon.wait_verdict(stack.id, "stalled")
    page = visit(daemon.url, http_credentials={"username": "ops", "password": "canary-page"})
    stack.finish()
    expect(page.locator(".verdict")).to_have_text("completed")


def test_reading_the_page_never_calls_the_cloud(sim, watch_sim):
    stack = stalled_stack(sim, shape=shapes.deployments())
    daemon = watch_sim(poll={"interval": "10m"})
    daemon.wait_verdict(stack.id, "stalled")
    eventually(lambda: daemon.metric("polls_total"), "the first poll")
    before = len(sim.requests)
    for _ in range(50):
        assert "Timeline" in daemon.get(f"/stacks/{stack.id}").text
    # The end of the first poll may still be on its way, but that is not a call for each page.
    assert len(sim.requests) - before < 10


def test_a_thousand_resources_fold_into_one_screen(sim, watch_sim, visit):
    stack = stalled_stack(sim, shape=shapes.wide(1000)).signal("nodes/9?/*")
    daemon = watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    page = visit(f"{daemon.url}/stacks/{stack.id}")
    expect(page.locator(".blocker h3")).to_have_text("90 of 100 nodes/*/deployment")
    lines = page.locator("#timeline li .line:visible .name")
    expect(lines).to_contain_text(["nodes", "10 members", "0", "deployment", "89 members at deployment"])
    assert lines.count() < 20
    page.get_by_text("89 members at deployment").click()
    page.locator("#timeline [title='nodes/77']").click()
    wait_refreshes(page)
    expect(page.locator("#timeline [title='nodes/77/deployment']")).to_be_visible()
    assert page.locator("#timeline .what[title]").count() == 1001


@pytest.mark.parametrize("count", [120, pytest.param(1000, marks=pytest.mark.full)])
def test_many_stacks_come_a_page_at_a_time_and_the_filter_searches_all(sim, watch_sim, visit, count):
    sim.crowd(count - 2, shapes.slow(), age=2 * MINUTE, timeout=600, projects=7)
    sim.stack("needle", shapes.slow(), timeout=900)
    stalled_stack(sim, "worst", shapes.slow())
    daemon = watch_sim(poll={"interval": "2s"})
    eventually(lambda: daemon.metric("stacks", verdict="progressing") == count - 1, "every stack", timeout=600)
    page = visit(daemon.url)
    names = page.locator("#stacks .name a")
    expect(names.first).to_have_text("worst")
    expect(names).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#pages")).to_contain_text(f"101 to {min(count, 200)} of {count}")
    page.get_by_role("searchbox").fill("needle")
    expect(names).to_have_text(["needle"])


def test_with_only_kubernetes_the_front_page_is_the_balancers_and_never_calls_unread_fine(product, visit, tmp_path):
    kubeconfig = {
        "current-context": "down",
        "contexts": [{"name": "down", "context": {"cluster": "down", "user": "down"}}],
        "clusters": [{"name": "down", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "down", "user": {"token": "canary-token"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    page = visit(product.daemon(settings={"balancers": {"kubeconfig": tmp_path / "kubeconfig"}}).url)
    expect(page.locator(".empty h2")).to_have_text("Cannot tell")
    expect(page.locator("#health")).to_contain_text("Blind")
    expect(page.locator("#tabs a")).to_have_text(["Load balancers"])
    assert "canary-" not in page.content()
