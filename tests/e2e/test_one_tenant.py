"""Whatever one tenant puts in a stack, a daemon with the packaged memory limit goes on judging everybody's."""

import contextlib
import http.client
import json
import re
import resource
import socket
from pathlib import Path

import pytest

from harness.lab import only
from harness.product import PATIENCE, ROOT, eventually
from harness.sim import faults, shapes
from harness.sim.server import Reply
from harness.sim.shapes import Shape, Spec, nest, plain
from harness.sim_fixtures import QUICK, assert_still_stalled, stalled_stack, wait_seeing
from resources import one_wait_condition
from resources import resource as heat_resource
from stack import template

MIB = 1 << 20
LIMIT = int(re.search(r"^MemoryMax=(\d+)M$", (ROOT / "systemd/heat-watchdog.service").read_text(), re.M)[1]) * MIB
FULL = pytest.mark.full


def capped(daemon):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (LIMIT, LIMIT))
    return daemon


def memory(daemon, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) * 1024


def delay(name):
    return Spec(name, "OS::Heat::Delay", (), "delay", ("CREATE",), {"min_wait": 3000})


def padded(place, padding):
    """Puts `padding`, which is JSON already, where `place(body, mark)` puts the mark."""

    def effect(request, normal, cleared):
        body = json.loads(normal().encoded())
        place(body, "PADDING")
        return Reply(200, json.dumps(body).encode().replace(b'"PADDING"', padding, 1))

    return effect


# For each: the call, a stack that leads to it, one tiny item, and where in the reply a long list of those goes.
PADDINGS = {
    "signal": ("metadata", shapes.wait_condition(), '{"a":0}', lambda b, m: b["metadata"].update(x={"data": m})),
    "property": ("event", shapes.delay(), '{"a":0}', lambda b, m: b["event"]["resource_properties"].update(count=m)),
    "registry": ("environment", None, '{"a":0}', lambda b, m: b.update(resource_registry={"resources": {"a": m}})),
    "inputs": ("config", None, '{"name":""}', lambda b, m: b["software_config"].update(inputs=m)),
    "parameter": ("stack", None, '{"a":NaN}', lambda b, m: b["stack"]["parameters"].update(no_proxy=m)),
    "required_by": ("resources", None, '"a"', lambda b, m: b["resources"][0].update(required_by=m)),
    "tags": ("stacks", None, '"a"', lambda b, m: b["stacks"][0].update(tags=m)),
}


@pytest.mark.parametrize(
    "kind", [k if k in ("signal", "parameter", "tags") else pytest.param(k, marks=FULL) for k in PADDINGS]
)
def test_a_reply_costs_about_twice_its_size_and_gives_it_back(sim, watch_sim, kind):
    call, shape, item, place = PADDINGS[kind]
    size = 8 * MIB
    daemon = capped(watch_sim())
    daemon.wait_verdict(stalled_stack(sim).id, "stalled")
    before = memory(daemon, "VmHWM")
    padding = f"[{','.join([item] * (size // (len(item) + 1)))}]".encode()
    # Twice, since an allocator may give back only the first block of a size.
    for number in range(2):
        with sim.world.lock:
            stack = sim.stack(f"padded-{number}", shape or shapes.deployments(), project="other", age=60)
            fault = sim.heat.fault(padded(place, padding), call, None if call == "stacks" else stack, times=1)
        eventually(lambda fault=fault: fault.hits)
        assert daemon.wait_verdict(stack.id, "progressing")["blockers"]
        daemon.wait_polls(2)
    assert not [labels for labels, _ in daemon.series("api_requests_total") if labels["result"] == "malformed"]
    # A reply with NaN is copied once, a tenth longer. The rest is buffers and code, whatever the size.
    assert size / 2 < memory(daemon, "VmHWM") - before < 2.1 * size + 8 * MIB
    eventually(lambda: memory(daemon, "VmRSS") - before < size / 2, "the memory to be given back")


def test_what_python_writes_in_the_list_blinds_nobody(sim, watch_sim):
    def loosen(body):
        for row in body["stacks"]:
            row.update(description=float("nan"), tags=["\ud83d"], stack_status_reason="\udc00", size=float("-inf"))

    sim.heat.fault(faults.rewrite(loosen), "stacks")
    report = capped(watch_sim()).wait_verdict(stalled_stack(sim).id, "stalled")
    assert report["stack"]["tags"] == ["\ufffd"]


def test_tags_that_overfill_a_page_of_the_list_blind_nobody(sim, watch_sim):
    def overfull(request, normal, cleared):
        # As if each row held 3 MiB of tags.
        reply = normal()
        size = len(json.loads(reply.encoded())["stacks"]) * 3 * MIB
        return Reply(200, iter([b"{"]), {"Content-Length": size}) if size > 32 * MIB else reply

    sim.crowd(20, shapes.delay(), name="a")
    victim = stalled_stack(sim, project="other")
    sim.crowd(20, shapes.delay(), name="z", age=3000, timeout=600)
    sim.heat.fault(overfull, "stacks")
    daemon = capped(watch_sim())
    daemon.wait_verdict(victim.id, "stalled")
    wait_seeing(daemon)
    assert len(daemon.reports()) == 41 and daemon.metric("limited_total", limit="list_page") > 0


@pytest.mark.parametrize("entry, is_cut", [({"hooks": "pre-delete"}, False), ({"T0": "T1"}, True)])
def test_a_huge_registry_holds_nobody_up(sim, watch_sim, entry, is_cut):
    registry = {f"T{n}": f"T{n + 1}" for n in range(15)} | {"T15": "OS::Heat::None"}
    registry["resources"] = {f"*{'a' * 120}b{n}": entry for n in range(5000)}
    aliased = [plain(f"{n:03}".ljust(250, "a"), "T0", "pause") for n in range(100)]
    daemon = capped(watch_sim())
    stack = sim.stack("aliased", Shape(delay("pause"), *aliased, registry=registry), project="other")
    victim = stalled_stack(sim)
    daemon.wait_verdict(stack.id, "progressing")
    daemon.wait_verdict(victim.id, "stalled")
    assert bool(daemon.metric("limited_total", limit="registry")) == is_cut


def tangle(waits):
    """Each wait holds up a hundred resources with the longest paths that Heat allows."""
    waiting = [delay(f"w{n}") for n in range(waits)]
    behind = [plain(f"{n:03}".ljust(250, "x"), "OS::Heat::None", "hub") for n in range(99)]
    shape = Shape(*waiting, plain("hub", "OS::Heat::None", *(spec.name for spec in waiting)), *behind)
    for depth in range(5):
        shape = Shape(nest(f"n{depth}".ljust(250, "y"), "inner.yaml", shape))
    return shape


def tangled_stacks(sim, watch_sim, count, waits):
    stacks = sim.crowd(count, tangle(waits), age=60)
    for stack in sim.world.stacks.values():
        # Heat shortens the names of nested stacks.
        stack.name, stack.row = stack.name[:40], None
    daemon = capped(watch_sim(poll={"interval": "1s"}))
    for stack in stacks:
        eventually(lambda stack=stack: daemon.series("stack_verdict", stack_id=stack.id, verdict="progressing"))
    return daemon, stacks


@pytest.mark.parametrize("count, waits", [(1, 40), pytest.param(4, 890, marks=FULL)])
def test_a_huge_report_is_cut_and_says_so(sim, watch_sim, count, waits):
    daemon, stacks = tangled_stacks(sim, watch_sim, count, waits)
    one, listed = daemon.get(f"/api/v1/stacks/{stacks[0].id}"), daemon.get("/api/v1/stacks")
    assert len(one.body) <= 2 * MIB and len(listed.body) <= count * 2 * MIB
    for report in (one.json(), *listed.json()["stacks"]):
        assert len(report["blockers"]) + report["cut"].get("blockers", 0) == waits
        assert report["cut"]["blockers.holds_up"] > 0 and report["blockers"][0]["holds_up"]
    for path in ("/", f"/stacks/{stacks[0].id}", "/metrics"):
        reply = daemon.get(path)
        assert reply.status == 200 and len(reply.body) < 2 * MIB


@FULL
@pytest.mark.parametrize("path, count", [("/metrics", 250), ("/api/v1/stacks", 50)])
def test_clients_that_do_not_read_cost_little_and_keep_nobody_out(sim, watch_sim, path, count):
    stacks = sim.crowd(100, Shape(nest("n" * 1900, "inner.yaml", Shape(*map(delay, "abcdefghij")))), age=60)
    for stack in sim.world.stacks.values():
        stack.name, stack.row = stack.name[:40], None
    daemon = capped(watch_sim(poll={"interval": "1s"}, metrics={"blockers_per_stack": 10}))
    eventually(lambda: daemon.metric("stacks", verdict="progressing") == len(stacks))
    size, before = len(daemon.get(path).body), memory(daemon, "VmHWM")
    assert count * size > 160 * MIB
    with contextlib.ExitStack() as clients:
        replies = []
        for _ in range(count):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", daemon.port), PATIENCE))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            replies.append(clients.enter_context(http.client.HTTPResponse(client)))
            replies[-1].begin()
        assert daemon.metric("stacks", verdict="progressing") == len(stacks)
        assert len(daemon.reports()) == len(stacks)
        assert memory(daemon, "VmHWM") - before < 128 * MIB
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            replies[0].read()


def test_secrets_in_oddly_spelt_urls_reach_no_output(sim, watch_sim, tmp_path):
    stack, victim = stalled_stack(sim, "failing", shapes.deployments()), stalled_stack(sim)
    daemon = capped(watch_sim("--state-dir", tmp_path / "state"))
    daemon.wait_verdict(stack.id, "stalled")
    daemon.wait_verdict(victim.id, "stalled")
    stack.fail(
        reason="no luck with mysql://root:canary-1/x@db/k amqp://me:canary-2#1@mq/ me:canary-3@proxy:3128 "
        "url: /canary-4 /v1?Signature=canary-5&next=http://heat/x https%3A%2F%2Fswift%2Fo%3Fsig%3Dcanary-6"
    )
    daemon.wait_verdict(stack.id, "failed")
    eventually(lambda: "no luck" in (tmp_path / "state/incidents.json").read_text())
    stored = (tmp_path / "state/incidents.json").read_text()
    for text in (stored, daemon.get("/api/v1/stacks").text, daemon.get(f"/stacks/{stack.id}").text):
        assert "https://swift/…" in text and "canary" not in text
    assert_still_stalled(daemon, victim)


def test_broken_stacks_do_not_stop_the_balancer_walks(sim, watch_sim):
    # No stack has a balancer, so this endpoint is never called.
    sim.keystone.endpoints["load-balancer"] = sim.nova.url
    broken = sim.finished(6, shapes.deployments(), name="broken", projects=1, age=7200)
    [good] = sim.finished(1, shapes.deployments(), name="good", projects=1)
    for stack in broken:
        sim.heat.fault(faults.status(500), "resources", stack)
    daemon = capped(watch_sim(balancers={"heat": True, "interval": "100ms"}))
    eventually(lambda: sim.calls("resources", good), "the stack behind the broken ones to be walked")
    eventually(lambda: all(sim.calls("resources", stack) for stack in broken), "each broken stack to be tried")
    findings = eventually(lambda: (reply := daemon.get("/api/v1/balancers")).status == 200 and reply.text)
    assert all(stack.name in findings for stack in broken) and "Heat's stacks" not in findings


def watch_lab(product, lab, tenant):
    return capped(product.daemon(env=lab.env, settings=only(tenant, poll=QUICK | {"interval": "1s"})))


def test_heats_own_loose_json_is_read(product, lab, tenant):
    parameters = {"n": {"type": "number", "default": float("inf")}, "s": {"type": "string", "default": "\ud83d"}}
    stack = tenant.create(template(one_wait_condition(), description=float("nan"), parameters=parameters))
    assert stack.show()["description"] != stack.show()["description"], "Heat no longer writes NaN"
    daemon = watch_lab(product, lab, tenant)
    eventually(lambda: daemon.report(stack.id) and daemon.report(stack.id)["blockers"][0]["signals"])
    assert daemon.report(stack.id)["verdict"] == "progressing" and daemon.metric("stacks_unreadable") == 0


@FULL
def test_large_signals_and_a_large_registry_on_heat(product, lab, tenant):
    patterns = {f"*{'a' * 120}b{n}": {"My::Step": "OS::Heat::None"} for n in range(30)}
    registry = {"My::Step": "OS::Heat::None", "resources": patterns}
    steps = {f"{n:03}".ljust(200, "a"): heat_resource("My::Step", after="ready") for n in range(10)}
    stack = tenant.create(one_wait_condition(100, 3000) | steps, environment={"resource_registry": registry})
    for number in range(8):
        stack.notify("handle", status="SUCCESS", id=str(number), data=[{"a": 0}] * 100_000)
    daemon = watch_lab(product, lab, tenant)
    signals = {"received": 8, "expected": 100}
    eventually(lambda: daemon.report(stack.id) and daemon.report(stack.id)["blockers"][0]["signals"] == signals)
    assert memory(daemon, "VmHWM") < 64 * MIB and daemon.metric("limited_total", limit="registry") > 0
