"""The page in Chromium, while the cloud or the daemon changes under it."""

import base64
import contextlib
import re

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, names, wait_refreshes
from harness.product import eventually
from harness.sim import MINUTE, faults, shapes
from harness.sim.stacks import Resource
from harness.sim_fixtures import LEAF, stalled_stack
from test_preflight import BOTH, REFERENCE, Templates, hand_guests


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
    listed, search = names(page), page.get_by_role("searchbox")
    search.press_sequentially("web-")
    expect(listed).to_have_text(["web-a"])
    sim.stack("web-b", shapes.deployments(), age=500 * MINUTE, timeout=600)
    expect(listed).to_have_text(["web-b", "web-a"])
    expect(search).to_be_focused()
    expect(search).to_have_value("web-")

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused. This page is from")
    daemon.wait_verdict(sim.stack("web-c", shapes.deployments(), timeout=600).id, "progressing")
    daemon.wait_polls(20)
    assert listed.all_text_contents() == ["web-b", "web-a"]
    page.get_by_role("button", name="Resume").click()
    expect(listed).to_have_text(["web-b", "web-a", "web-c"])


def test_an_empty_cloud_a_blind_daemon_and_a_dead_one_each_look_different(sim, watch_sim, visit):
    daemon = watch_sim()
    page = visit(daemon.url)
    health, heading = page.locator("#health"), page.locator(".empty h2")
    expect(heading).to_have_text("No stack is running")
    daemon.stop()
    expect(page).to_have_title(re.compile("^NO ANSWER"))
    expect(heading).to_have_text("Cannot tell")
    expect(page.locator(".good:visible")).to_have_count(0)
    assert not re.search("Heat answers|Watching|engines? up", page.locator("body").inner_text())
    daemon.start()
    expect(heading).to_have_text("No stack is running")
    expect(page).to_have_title("Stacks · heat-watchdog")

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


def test_the_old_link_of_a_stall_that_completed_reads_completed_with_dates(sim, watch_sim, visit, tmp_path):
    stack = stalled_stack(sim, "deb", shapes.deployments())
    daemon = watch_sim("--state-dir", tmp_path)
    page = visit(f"{daemon.url}/incidents")
    expect(page.locator(".verdict")).to_have_text("open")
    stack.finish()
    expect(page.locator(".verdict")).to_have_text("completed")
    daemon.stop()
    sim.advance(60 * MINUTE)
    daemon.start()

    page.goto(f"{daemon.url}/stacks/{stack.id}")
    date = r"\d{4}-\d\d-\d\d \d\d:\d\d UTC"
    expect(page).to_have_title("deb: completed · heat-watchdog")
    expect(page.locator("#summary .badge")).to_have_text("completed")
    expect(page.locator("#headline")).to_have_text(re.compile(rf"CREATE completed after \d+ min \({date}\)"))
    expect(page.locator("#waits")).to_contain_text("It waited for deployment")
    assert not re.search("times out|[Ww]aits for|Holds up|Stalls at", page.locator("main").inner_text())
    assert {bool(re.fullmatch(date, time)) for time in page.locator("main :not(.when p) > time").all_inner_texts()} == {
        True
    }
    page.goto(f"{daemon.url}/?q=deb")
    expect(page.locator("#found .verdict")).to_have_text("completed")


def test_a_create_and_its_rollback_each_have_their_own_record(sim, watch_sim, visit):
    stack = sim.stack("undone", shapes.slow(), age=200 * MINUTE, timeout=600).fail(ago=100 * MINUTE, rollback=True)
    page = visit(f"{watch_sim().url}/incidents")
    expect(page.locator(".verdict")).to_have_text(["open", "failed"])
    stack.finish()
    expect(page.locator(".verdict")).to_have_text(["completed", "failed"])
    for action, outcome in [("CREATE", "failed"), ("ROLLBACK", "completed")]:
        page.locator("#incidents tr", has=page.locator(".name", has_text=action)).locator(".open").click()
        expect(page.locator("#headline")).to_contain_text(f"{action} {outcome} after")


def test_the_rows_in_view_stay_when_the_top_one_completes(sim, watch_sim, visit):
    stacks = {stack.name: stack for stack in sim.crowd(24, shapes.slow(), name="web", age=MINUTE, timeout=600)}
    daemon = watch_sim()
    eventually(lambda: daemon.metric("stacks", verdict="progressing") == len(stacks), "every stack")
    page = visit(f"{daemon.url}/?q=web", viewport=PHONE)
    for has_focus in False, True:
        top, below = (names(page).nth(number).inner_text() for number in (5, 6))
        top_link, below_link = (page.get_by_role("link", name=name, exact=True) for name in (top, below))
        top_link.evaluate("link => link.closest('tr').scrollIntoView()")
        if has_focus:
            top_link.focus()
        before = below_link.bounding_box()["y"]
        stacks[top].finish()
        expect(page.locator("tr", has=top_link).locator(".verdict")).to_have_text("completed")
        assert below_link.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_the_filter_tells_projects_apart_and_never_hides_worse_trouble(sim, watch_sim, visit):
    for name, project in [("a", "team-1"), ("b", "team-10"), ("c", "team-1-staging")]:
        stalled_stack(sim, name, shapes.deployments(), project=project)
    sim.stack("late", shapes.deployments(), age=500 * MINUTE, timeout=600, project="team-1")
    sim.stack("fine", shapes.deployments(), timeout=600, project="team-1")
    page = visit(watch_sim().url)
    expect(page.locator(".verdict")).to_have_text(["at risk", *["stalled"] * 3, "progressing"])
    page.get_by_role("link", name="stalled or worse 4").click()
    expect(names(page)).to_have_count(4)
    page.get_by_role("link", name="team-1", exact=True).first.click()
    expect(names(page)).to_have_text(["late", "a", "fine"])
    for words, expected in [("team-1 stalled", {"late", "a", "c"}), ("project:TEAM-1 stuck", {"late", "a"})]:
        page.get_by_role("searchbox").fill(words)
        eventually(lambda expected=expected: set(names(page).all_inner_texts()) == expected, words)


def test_a_wait_past_its_own_timeout_says_by_how_long(sim, watch_sim, visit):
    stack = sim.stack("late", shapes.wait_condition(timeout=900), age=20 * MINUTE, timeout=600)
    page, past = visit(watch_sim().url), re.compile(r"\d+ min past its wait's own timeout")
    expect(page.locator("#stacks .when")).to_contain_text(past)
    expect(page.locator("#stacks .when")).to_contain_text("of 15 min used")
    names(page).click()
    page.wait_for_url(f"**/{stack.id}")
    expect(page.locator("#headline")).to_contain_text(past)
    expect(page.locator(".blocker dt:text-is('Own timeout') + dd")).to_have_text(re.compile(r"UTC, \d+ min ago"))
    assert "times out in" not in page.locator("main").inner_text()


def test_the_new_members_of_a_resize_have_their_times(sim, watch_sim, visit):
    def without_new_members(body):
        body["resources"] = [row for row in body["resources"] if "kube_minions" not in str(row["links"]) or is_old(row)]

    def is_old(row):
        return row.get("parent_resource") not in ("2", "3", "4") and row["resource_name"] not in ("2", "3", "4")

    stack = sim.stack("deb", shapes.magnum(workers=2), age=300 * MINUTE, timeout=600).finish(ago=290 * MINUTE)
    group, wider = stack.resource("kube_minions").nested, shapes.magnum(workers=5).resources[-1].nested
    group.shape = wider
    group.resources.update({spec.name: Resource(group, spec) for spec in wider.resources[2:]})
    stack.update(hang="kube_minions/[234]", ago=4 * MINUTE).signal("kube_minions/4/*", ago=3 * MINUTE)
    # As when Heat adds the members after their rows have been read, and before the events are.
    with sim.heat.fault(faults.rewrite(without_new_members), calls="resources"):
        daemon = watch_sim()
        eventually(lambda: daemon.report(stack.id)["progress"]["total"] if daemon.report(stack.id) else 0, "a walk")
    stack.signal("kube_minions/2/*")
    page = visit(f"{daemon.url}/stacks/{stack.id}")

    def line(path):
        return page.locator(f"#timeline .line:has(> [title='kube_minions/{path}'])")

    for member, state in {"0": "unchanged", "2": r"done \d+ min", "3": r"running \d+ min", "4": r"done \d+ s"}.items():
        expect(line(member).locator(".state")).to_have_text(re.compile(f"^{state}"))
    starts = [line(path).locator(".bar").get_attribute("x") for path in ("3", "3/kube-minion")]
    assert float(starts[0].rstrip("%")) <= float(starts[1].rstrip("%"))


def test_a_refresh_of_two_hundred_workers_is_small(sim, watch_sim, visit):
    stack = sim.stack("big", shapes.magnum(workers=200), age=60 * MINUTE, timeout=600)
    stack.signal("kube_masters/*", ago=40 * MINUTE)
    daemon = watch_sim(poll={"interval": "1s"})
    daemon.wait_verdict(stack.id, "stalled")
    page = visit(f"{daemon.url}/stacks/{stack.id}")
    refresh = page.wait_for_event("response", lambda reply: reply.request.resource_type == "fetch")
    assert refresh.text().count("node_config_deployment") > 200
    print("bytes sent and shown:", refresh.headers["content-length"], len(refresh.body()))
    assert refresh.headers["content-encoding"] == "gzip" and int(refresh.headers["content-length"]) < 50_000
    assert "Content-Encoding" not in daemon.get(f"/stacks/{stack.id}").headers


def test_a_faulty_public_template_is_on_the_front_page_until_it_is_mended(sim, watch_sim, visit):
    with contextlib.closing(Templates(sim)) as templates:
        stock = templates.add("<i>stock</i>")
        page = visit(watch_sim(env=hand_guests(sim, REFERENCE)).url)
        expect(page.locator("main .banner")).to_contain_text("1 public Magnum template")
        expect(page.locator("#templates article h3")).to_have_text("<i>stock</i>")
        expect(page.locator("#templates .concerns")).to_have_text(BOTH)
        expect(page.locator("#templates .fix")).to_contain_text(["a resolver that knows", "a range that does not"])
        stock |= {"dns_nameserver": "10.0.0.2", "labels": {"fixed_subnet_cidr": "192.168.7.0/24"}}
        expect(page.locator("#templates article, main .banner")).to_have_count(0)
        expect(page.locator("#templates")).to_contain_text("Checked 1 template")
        assert "canary-" not in page.content()


def test_the_weeks_totals_hold_quick_failures_and_lead_to_their_incidents(sim, watch_sim, visit):
    doomed = stalled_stack(sim, "doomed", shapes.slow(), project="team-1")
    stalled_stack(sim, "waiting", shapes.slow(), project="team-10")
    page = visit(f"{watch_sim().url}/incidents")
    expect(page.locator(".verdict")).to_have_text(["open", "open"])
    sim.advance(10 * MINUTE)
    doomed.time_out()
    quick = sim.stack("quick", shapes.slow(), project="team-1")
    quick.fail(reason="Forbidden: Quota exceeded for cores: Requested 8, but already used 20 of 20 cores")

    expect(page.locator("#week h2")).to_have_text("3 incidents in the last 7 days")
    expect(page.locator("#by-project li")).to_have_text(["2 team-1 · 2 failed", "1 team-10"])
    expect(page.locator("#warning")).to_contain_text(re.compile(r"1 of 2 failures came after \d+ min.* came quickly"))
    page.locator("#by-project").get_by_role("link", name="team-1", exact=True).click()
    expect(page.locator("#week h2")).to_have_text("2 incidents in the last 7 days, with this filter")
    page.locator("#by-cause").get_by_role("link", name="quota_exceeded").click()
    expect(names(page)).to_have_text(["quick"])
    expect(page.locator(".when")).to_contain_text("failed after")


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
    listed = names(page)
    expect(listed.first).to_have_text("worst")
    expect(listed).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#pages")).to_contain_text(f"101 to {min(count, 200)} of {count}")
    page.get_by_role("searchbox").fill("needle")
    expect(listed).to_have_text(["needle"])
