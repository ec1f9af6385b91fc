"""The page in Chromium, on a cloud in which nothing moves."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import DESKTOP, PHONE, SHORT_PHONE, is_wider_than_window, names, reverse_proxy, wait_refreshes
from harness.product import eventually
from harness.sim import MINUTE, shapes
from harness.sim_fixtures import LEAF, QUICK, stalled_stack

# No slash, which Heat refuses in a resource's name.
MARKUP = "<img src=x onerror=alert(1)>\"'><script>alert(2)&amp;"


@pytest.fixture(scope="module")
def stacks(module_sim):
    sim = module_sim
    hostile = shapes.Shape(
        shapes.server("server", MARKUP),
        shapes.plain("W" * 255, f"OS::{MARKUP}"),
        shapes.deployment(MARKUP, "server", "server"),
    )
    return {
        "fine": sim.stack("fine", shapes.deployments(), age=MINUTE, timeout=600),
        "deb": stalled_stack(sim, "deb", shapes.magnum(parameters=shapes.SILENT_HANG)),
        "late": sim.stack("late", shapes.wait_condition(3, 40_000), age=500 * MINUTE, timeout=600, project="shop"),
        "markup": stalled_stack(sim, MARKUP + "W" * 200, hostile, project=MARKUP, tags=[MARKUP]).fail(reason=MARKUP),
    }


@pytest.fixture(scope="module")
def daemon(module_sim, module_product, stacks):
    settings = {"poll": QUICK | {"interval": "500ms"}, "verdict": {"failed_for": "5h"}}
    daemon = module_product.daemon(env=module_sim.env(), settings=settings)
    for name, verdict in {"fine": "progressing", "deb": "stalled", "late": "at_risk", "markup": "failed"}.items():
        daemon.wait_verdict(stacks[name].id, verdict)
    return daemon


@pytest.fixture(scope="module")
def demo(module_product):
    return module_product.daemon(command=("demo", "--serve"))


def causes(daemon, stack):
    return eventually(lambda: daemon.report(stack.id)["causes"], "a cause")


def test_the_list_is_worst_first_with_project_blocker_cause_and_time_used(daemon, stacks, visit):
    page = visit(daemon.url)
    expect(page.locator("#stacks .verdict")).to_have_text(["at risk", "stalled", "failed", "progressing"])
    expect(page).to_have_title("2 stuck of 3 running · heat-watchdog")
    expect(page.locator("#health")).to_have_text(re.compile(r"Watching.*RegionOne · data \d+ s old"))
    row, cause = page.locator("#stacks tbody tr").nth(1), causes(daemon, stacks["deb"])[0]["summary"]
    for words in ["deb", "CREATE · demo", LEAF, "no signal for", cause, "times out in", "of 10 h"]:
        expect(row).to_contain_text(words)
    used = page.locator("#stacks .dial .gone").first.get_attribute("stroke-dasharray")
    assert 83 <= int(used.split()[0]) < 90


def test_without_javascript_the_list_filters_and_the_tree_unfolds(daemon, visit):
    page = visit(daemon.url, java_script_enabled=False)
    page.get_by_role("link", name="at risk 1").click()
    expect(names(page)).to_have_text(["late"])
    page.get_by_role("searchbox").fill("MASTER_CONFIG")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    page.get_by_role("link", name="all 1").click()
    expect(names(page)).to_have_text(["deb"])
    names(page).click()
    expect(page.locator("#headline")).to_contain_text("CREATE stalled, times out in")
    expect(page.get_by_role("button")).to_have_count(0)
    inside = page.locator("#timeline [title='network/extrouter_inside']")
    expect(inside).to_be_hidden()
    page.locator("#timeline [title='network']").click()
    expect(inside).to_be_visible()


def test_a_stack_shows_its_blocker_causes_and_commands_to_copy(daemon, stacks, visit):
    page = visit(f"{daemon.url}/stacks/{stacks['deb'].id}", permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".blocker h3")).to_have_text([LEAF])
    expect(page.locator(".blocker")).to_contain_text("master-0, ACTIVE")
    expect(page.locator(".blocker")).to_contain_text("Holds up")
    for cause in causes(daemon, stacks["deb"]):
        card = page.locator("#causes .cause", has_text=cause["id"])
        expect(card).to_contain_text(f"{cause['confidence']} {cause['summary']}")
        expect(card.locator(".evidence li")).to_have_text(cause["evidence"])
        card.get_by_role("button").click()
        eventually(lambda cause=cause: page.evaluate("navigator.clipboard.readText()") == cause["next"], "the copy")


def test_the_timeline_opens_the_way_to_the_blocker_and_marks_the_critical_path(daemon, stacks, visit):
    page = visit(f"{daemon.url}/stacks/{stacks['deb'].id}")
    expect(page.locator("#lacks-times")).to_have_count(0)
    expect(page.locator("#timeline details[open] > summary .name")).to_have_text(["kube_masters", "0"])
    critical = page.locator("#timeline .line:visible", has=page.get_by_role("img", name="on the critical path"))
    expect(critical.locator(".name")).to_contain_text(["network", "kube_masters", "0", "master_config_deployment"])
    expect(critical.last.locator(".state")).to_have_text(re.compile(r"stalled \d+ min"))
    edges = critical.last.evaluate(
        "line => ['.bar', '.now'].map(part => line.querySelector(part).getBoundingClientRect().right)"
    )
    assert edges[0] == pytest.approx(edges[1], abs=2)
    expect(page.locator(".legend")).to_contain_text("deadline")
    page.get_by_role("button", name="Unfold all").click()
    total = daemon.report(stacks["deb"].id)["progress"]["total"]
    expect(page.locator("#timeline .what[title]:visible")).to_have_count(total)


def test_tenants_markup_stays_text(daemon, stacks, visit):
    # Without the policy, so that this tests the escaping alone.
    page = visit(daemon.url, bypass_csp=True)
    stack = f"/stacks/{stacks['markup'].id}"
    for path, parts in {
        "/?q=" + MARKUP.replace("&", "%26"): [".name .open", ".name p", ".why .path"],
        stack: ["h1", "#details .tag", "#summary > p:has-text('Heat says')", "#waits", "#timeline .reason"],
        "/stacks/<img src=x onerror=alert(3)": ["#found .open", ".why .path"],
        "/incidents?q=onerror": [".name .open", ".why .path"],
    }.items():
        page.goto(daemon.url + path)
        wait_refreshes(page)
        for part in parts:
            expect(page.locator(f"main {part}")).to_contain_text(MARKUP)
        assert page.locator("main img, main script, [onerror]").count() == 0
    assert "<script>alert" not in daemon.get("/stacks/%3Cscript%3Ealert?noticed=%3Cscript%3Ealert").text


def test_the_policy_allows_nothing_inline_and_no_page_holds_a_secret(daemon, stacks):
    for path in ["/", "/incidents", "/balancers", "/stacks/none", *(f"/stacks/{s.id}" for s in stacks.values())]:
        reply = daemon.get(path)
        policy = dict(rule.split(maxsplit=1) for rule in reply.headers["Content-Security-Policy"].split(";"))
        assert policy["default-src"] == policy["base-uri"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert "canary-" not in reply.text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/?verdict=sad", 400, "Use one of overdue, at_risk"),
        ("/?q=" + "x" * 4001, 400, "over 4000 characters"),
        ("/?page=two&page=-1", 200, "no signal for"),
        ("/?page=999999", 200, "no signal for"),
        ("/stacks/none", 404, "heat-watchdog explain"),
        ("/stacks/%FF?noticed=soon", 404, "heat-watchdog explain"),
        ("/stacks/" + "x" * 300, 400, "give a stack's name or id"),
        ("/balancers", 200, "Load balancers are not checked"),
        ("/api/v1/stack", 404, "use /api/v1/stacks"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_address_that_leads_nowhere_says_why(daemon, path, status, words):
    eventually(lambda: (reply := daemon.get(path)).status == status and words in reply.text, words)


def test_a_nearly_right_address_leads_to_its_page_even_under_a_prefix(daemon, stacks, visit):
    deb, front = stacks["deb"].id, "2 stuck of 3 running"
    assert daemon.report(deb.upper())["stack"]["name"] == "deb"
    with reverse_proxy(daemon, "/ops/heat") as (url, strays):
        page = visit(f"{url}/")
        for path, heading in {
            "/stacks": front,
            "/stacks/": front,
            "/?page=-1": front,
            "/incidents/?q=deb": "Incidents",
            f"/stacks/{deb}/": "deb",
            f"/stacks/{deb.upper()}": "deb",
            f"/stacks/deb/{deb}": "deb",
            f"/clusters/{deb}": "deb",
            "/no/such/page": "No such page",
        }.items():
            page.goto(url + path)
            expect(page.locator("h1")).to_have_text(heading)
            expect(page.locator(".top")).to_have_css("position", "sticky")
        page.close()
    assert not strays


def test_what_a_ticket_holds_leads_to_the_stack(daemon, stacks, visit):
    deb, page = stacks["deb"], visit(daemon.url)
    causes(daemon, deb)
    server, deployment = (deb.resource(path).physical_id for path in ("kube_masters/0/kube-master", LEAF))
    for text in ["de", "d*b", deb.id[:8], "deb-master-0", server, deployment]:
        page.goto(f"{daemon.url}/stacks/{text}")
        expect(page).to_have_url(f"{daemon.url}/stacks/{deb.id}")
    page.goto(f"{daemon.url}/stacks/*e")
    expect(names(page)).to_have_text(["late", "fine"])
    page.goto(f"{daemon.url}/stacks/laet")
    expect(page.locator("#found h2")).to_contain_text("Did you mean")
    expect(names(page)).to_have_text(["late"])

    nested = deb.resource("kube_masters/0").nested
    line = f'2026-01-31 16:31:00.123 7 INFO heat.engine.resource creating Stack "{nested.name}" [{nested.id}]'
    page.get_by_role("searchbox").fill(line)
    page.keyboard.press("Enter")
    expect(page.locator("#found h2")).to_have_text("Found 1 result")
    expect(names(page)).to_have_text(["deb"])


def test_the_bar_shows_progress_and_the_timeline_names_servers(daemon, stacks, visit):
    causes(daemon, stacks["deb"])
    page = visit(f"{daemon.url}/stacks/{stacks['deb'].id}")
    progress = daemon.report(stacks["deb"].id)["progress"]
    expect(page.locator("#progress")).to_have_text("{complete} of {total} resources complete".format(**progress))
    expect(page.locator(".meter rect")).to_have_attribute("width", f"{progress['complete'] / progress['total']:.2%}")
    expect(page.locator("#time-used")).to_have_text(re.compile(r"\d+ min of 10 h"))
    for path in ["kube_masters/0", "kube_masters/0/kube-master", LEAF]:
        expect(page.locator(f"#timeline [title='{path}'] .server")).to_contain_text("master-0")


def test_a_long_list_of_what_was_not_checked_is_folded(daemon, stacks, visit):
    causes(daemon, stacks["deb"])
    gaps = daemon.report(stacks["deb"].id)["unchecked"]
    page = visit(f"{daemon.url}/stacks/{stacks['deb'].id}")
    assert len(gaps) > 3
    expect(page.locator(".unchecked li:visible")).to_have_count(0)
    page.get_by_text(f"Not checked ({len(gaps)})").click()
    wait_refreshes(page)
    expect(page.locator(".unchecked li:visible")).to_have_text(gaps)


def test_a_phones_first_screen_has_the_cause_and_its_command(demo, visit):
    [report] = [r for r in demo.reports() if r["verdict"] == "stalled" and r["stack"]["cluster_uuid"]]
    page = visit(f"{demo.url}/stacks/{report['stack']['id']}", viewport=SHORT_PHONE)
    cause = report["causes"][0]
    for part in page.locator("#waits"), page.get_by_text(cause["summary"]), page.get_by_text(cause["next"]):
        expect(part).to_be_in_viewport(ratio=1)


def test_a_thumb_can_press_every_button(demo, visit):
    page = visit(demo.url, viewport=SHORT_PHONE)
    for path in ["/", "/balancers", f"/stacks/{demo.reports()[1]['stack']['id']}"]:
        page.goto(demo.url + path)
        targets = page.locator(":is(button, input, summary, nav a, .open):visible")
        sizes = targets.evaluate_all("all => all.map(it => [it.offsetWidth, it.offsetHeight, it.textContent])")
        assert len(sizes) > 5 and [size for size in sizes if min(size[:2]) < 44] == [], path


def test_the_keyboard_reaches_everything(daemon, visit):
    page = visit(daemon.url)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("deb kube_masters")
    expect(names(page)).to_have_text(["deb"])
    expect(page.get_by_role("searchbox")).to_be_focused()

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {selector}")

    tab_to("#stacks a")
    page.wait_for_url("**/stacks/*")
    tab_to("summary:has([title=network])")
    expect(page.locator("#timeline [title='network/extrouter_inside']")).to_be_visible()


def test_it_works_under_a_proxys_prefix(daemon, visit):
    with reverse_proxy(daemon, "/ops/heat") as (url, strays):
        page = visit(f"{url}/")
        page.get_by_role("link", name="deb", exact=True).click()
        expect(page.locator(".top")).to_have_css("position", "sticky")
        wait_refreshes(page)
        expect(page.locator("#notice")).to_be_empty()
        for link in page.evaluate("[...document.links].map(link => link.href)"):
            assert page.request.get(link).ok, link
        page.get_by_role("link", name="Incidents", exact=True).click()
        page.get_by_role("link", name="deb", exact=True).click()
        expect(page.locator("h1")).to_have_text("deb")
        page.close()
    assert not strays


def test_long_names_do_not_widen_a_phones_page(daemon, stacks, visit):
    page = visit(daemon.url, viewport=PHONE)
    for path in ["/", "/incidents", f"/stacks/{stacks['markup'].id}"]:
        page.goto(daemon.url + path)
        assert not is_wider_than_window(page), path


def test_the_demo_shows_several_verdicts_and_the_silent_success(demo, visit):
    page = visit(demo.url)
    expect(page.locator("#health")).to_contain_text("Demo")
    assert {"at risk", "stalled", "progressing", "timed out"} <= set(page.locator(".verdict").all_text_contents())
    page.get_by_role("link", name="See the load balancers").click()
    findings = demo.get("/api/v1/balancers").json()["findings"]
    expect(page.locator(".finding")).to_contain_text([finding["summary"].rstrip(".") for finding in findings])
    expect(page.locator(".command", has_text="Mend").first).to_contain_text("cluster.x-k8s.io/control-plane")
    page.get_by_role("searchbox").fill("no-such-machine")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()


# The least ratio, by WCAG's formula, between any visible text and what lies behind it.
CONTRAST = """() => {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = colours => {
    for (const colour of ["white", ...colours]) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data]
      .map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const texts = [...document.body.querySelectorAll("*")]
    .filter(node => node.checkVisibility() && [...node.childNodes].some(child => child.data?.trim()));
  const ratios = texts.map(node => light([getComputedStyle(node).color]) / light(behind(node)));
  return [Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))), light(behind(document.body))];
}"""


@pytest.mark.parametrize(("scheme", "viewport"), [("light", PHONE), ("dark", DESKTOP)])
def test_every_page_fits_and_can_be_read_in_both_themes(demo, visit, scheme, viewport):
    page = visit(demo.url, color_scheme=scheme, viewport=viewport)
    for path in ["/", "/incidents", "/balancers", *(f"/stacks/{report['stack']['id']}" for report in demo.reports())]:
        page.goto(demo.url + path)
        contrast, background = page.evaluate(CONTRAST)
        assert contrast >= 4.5 and (background < 0.2) == (scheme == "dark"), path
        assert not is_wider_than_window(page), path
