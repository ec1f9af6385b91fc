"""From what a ticket holds to its stack, and back: `explain`'s search, `--for-tenant`, and `status` narrowed."""

import json
import re
import subprocess

import pytest

from harness.product import PATIENCE
from harness.sim import DAY, MINUTE, faults, project_id, shapes
from harness.sim.server import Reply
from harness.sim_fixtures import LEAF, QUICK, stalled_stack

SERVER = "kube_masters/0/kube-master"
NOBODY = "99999999-0000-4000-8000-000000000000"


@pytest.fixture(scope="module")
def stacks(module_sim):
    sim = module_sim
    return {
        "deb": stalled_stack(sim, "deb-x7k2mfq3ab4c", project="team-1"),
        "web": stalled_stack(sim, "web", shapes.deployments(), project="team-10"),
        "web-old": sim.stack("web-old", shapes.deployments(), project="team-1", age=DAY).finish(),
        "shop": sim.stack("shop", shapes.deployments(), project="team-2", age=MINUTE),
    }


@pytest.fixture
def run(product, module_sim, stacks):
    def run(*args, expect=0):
        return product.run(*args, env=module_sim.env(), settings={"poll": QUICK}, expect=expect)

    return run


def explained(run, given):
    return run("explain", given, "--format", "json").json()["stack"]["id"]


def listed_ids(text):
    return re.findall(r"^  ([0-9a-f-]{36})  ", text, re.M)


def test_a_part_of_a_name_or_id_is_enough_and_a_whole_name_wins(run, stacks):
    deb = stacks["deb"]
    for given in ["DEB", "*k2mf*", deb.id[:8], f"https://horizon.example.org/project/stacks/stack/{deb.id}/"]:
        assert explained(run, given) == deb.id, given
    assert deb.name in run("explain", "deb").stderr
    assert explained(run, "web") == stacks["web"].id


def test_several_matches_are_listed_and_a_near_miss_is_only_suggested(run, stacks):
    several = run("explain", "we", expect=3)
    assert (listed_ids(several.stderr), several.stdout) == ([stacks["web"].id, stacks["web-old"].id], "")
    slip = run("explain", "shpo", expect=3)
    assert "Did you mean" in slip.stderr and (listed_ids(slip.stderr), slip.stdout) == ([stacks["shop"].id], "")
    assert "Did you mean" not in run("explain", "database", expect=3).stderr


def test_a_servers_id_costs_only_its_own_projects_stacks(run, module_sim, stacks):
    assert explained(run, stacks["deb"].resource(SERVER).physical_id) == stacks["deb"].id
    since = len(module_sim.requests)
    assert explained(run, stacks["web-old"].resource("server").physical_id) == stacks["web-old"].id
    assert {request.stack for request in module_sim.calls("resources", since=since)} == {stacks["web-old"]}


def test_a_servers_name_leads_to_its_stack(run, module_sim, stacks):
    server_id = stacks["web"].resource("server").physical_id
    servers = [{"id": server_id, "name": name, "tenant_id": project_id("team-10")} for name in ("db (1)", "db (1)x")]

    def listing(request, normal, _):
        if not request.path.endswith("/detail"):
            return normal()
        return Reply(200, {"servers": [it for it in servers if re.search(request.value("name"), it["name"])]})

    with module_sim.nova.fault(listing):
        assert explained(run, "db (1)") == stacks["web"].id


def test_a_deployments_id_is_found_even_while_nova_is_down(run, module_sim, stacks):
    with module_sim.nova.fault(faults.status(503)):
        assert explained(run, stacks["deb"].resource(LEAF).physical_id) == stacks["deb"].id
        assert "servers are not searched" in run("explain", NOBODY, expect=3).stderr


def piped(product, sim, text, *args):
    command = product.command("explain", *args, "--format", "json", settings={"poll": QUICK})
    environment = product.environment(sim.env())
    return subprocess.run(command, env=environment, input=text, capture_output=True, timeout=PATIENCE)


def test_a_pasted_log_is_searched_for_stacks(run, product, module_sim, stacks):
    deb, shop = stacks["deb"], stacks["shop"]
    nested = deb.resource(LEAF).stack
    engine = (
        f"2026-01-31 16:31:00.123 7 INFO heat.engine.resource [None req-{shop.id} demo team-1 - default default] "
        f'CREATE: SoftwareDeployment "master_config_deployment" [{NOBODY}] Stack "{nested.name}" [{nested.id}]\n'
    )
    magnum = f"ERROR magnum.drivers.heat.driver Nodegroup error, stack status: CREATE_FAILED, stack_id: {deb.id}, reas"
    by_name = f"INFO heat.engine.stack [-] Stack CREATE FAILED ({deb.name}): Timed out"
    for text in (engine, magnum, by_name):
        assert explained(run, text) == deb.id, text
    for args in ([], ["-"]):
        done = piped(product, module_sim, (engine + magnum).encode() + b"\xff\x1b[2J", *args)
        assert json.loads(done.stdout)["stack"]["id"] == deb.id
    both = run("explain", f"{engine}{shop.id} canary-token", expect=3).stderr
    assert set(listed_ids(both)) == {deb.id, shop.id} and "canary" not in both


@pytest.mark.parametrize(
    ("text", "said"),
    [(b"", "give a stack's name"), (b"canary\nno id here\n", "hold its id"), (b"canary " * 200_000, "over 1 MiB")],
    ids=["empty", "no id", "too long"],
)
def test_a_text_that_cannot_be_searched_says_why_and_costs_no_request(product, module_sim, text, said):
    since = len(module_sim.requests)
    done = piped(product, module_sim, text)
    assert (done.returncode, module_sim.requests[since:]) == (3, [])
    assert said in done.stderr.decode() and b"canary" not in done.stderr


def test_the_search_of_a_log_is_bounded(product, sim):
    sim.crowd(60, shapes.deployments())
    log = "\n".join(f"ERROR {number:08x}{NOBODY[8:]}" for number in range(500))
    done = piped(product, sim, log.encode())
    assert done.returncode == 3 and b"first 50 ids" in done.stderr and b"only in 50 stacks" in done.stderr
    assert [len(sim.calls(call)) for call in ("resources", "server", "stack")] == [50, 5, 60]


def test_status_is_narrowed_before_anything_is_read(run, module_sim, stacks):
    def chosen(*flags, expect):
        reports = run("status", *flags, "--format", "json", expect=expect).json()["stacks"]
        return {key for key, stack in stacks.items() if stack.id in [report["stack"]["id"] for report in reports]}

    since = len(module_sim.requests)
    assert chosen("--project", "team-1", expect=1) == {"deb"}
    assert {request.stack for request in module_sim.calls("resources", since=since)} == {stacks["deb"]}
    assert chosen("--project", "team-1*", expect=1) == {"deb", "web"}
    assert chosen("--project", project_id("team-2"), expect=0) == {"shop"}
    assert chosen("--name", "SH", "--name", "*eb", expect=1) == {"shop", "web"}
    assert "leave out 3 running stacks" in run("status", "--project", "team-2", "--name", "web").stderr
    with module_sim.keystone.fault(faults.status(403), calls="project"):
        assert "give --project an id" in run("status", "--project", "team-1", expect=3).stderr


def test_a_mistyped_project_is_not_a_quiet_one(product, lab, tenant):
    name = tenant.env["OS_PROJECT_NAME"]
    for quiet in (name, name.upper(), tenant.project_id, "nobodys-*"):
        assert product.run("status", "--project", quiet, env=lab.env, expect=0).stdout.startswith("OK: 0 running")
    for mistyped in (name[:-1], NOBODY.replace("-", "")):
        result = product.run("status", "--project", name, "--project", mistyped, env=lab.env, expect=3)
        assert result.stdout.startswith("UNKNOWN") and f'no project "{mistyped}"' in result.stderr


def test_a_member_hears_of_single_project_first_and_may_name_their_own(product, sim):
    sim.keystone.set_roles("member", "reader")
    advice = product.run("status", env=sim.env(), expect=3).stderr
    assert advice.index("single_project") < advice.index("admin role")
    [variable] = re.findall(r"\((HEAT_WATCHDOG_\w+)=true\)", advice)
    product.run("status", env=sim.env() | {variable: "true"}, expect=0)
    product.run("status", "--project", "admin", env=sim.env(), expect=0)
    product.run("status", "--project", "another", env=sim.env(), expect=3)


def test_the_tenants_report_names_no_host_engine_other_project_or_admins_command(product, sim):
    shape = shapes.magnum(parameters=shapes.SILENT_HANG)
    stack = stalled_stack(sim, "deb", shape)
    for number in range(2):
        stalled_stack(sim, "canary-stack", shapes.deployments(), project=f"canary-project-{number}")
    sim.nova.overrides[stack.resource(SERVER).physical_id] = {"OS-EXT-SRV-ATTR:host": "canary-host"}
    hosts = {"services": [{"host": "canary-host", "state": "down"}, {"host": "canary-other", "state": "up"}]}

    def explain(*flags):
        with sim.nova.fault(lambda *_: Reply(200, hosts), calls="services"):
            return product.run("explain", stack.id, *flags, env=sim.env(), settings={"poll": QUICK}, expect=0)

    operators = ["canary-", "endpoint list", "compute service", "compute_host_down", "no_guest_gets", "evidence."]
    whole = explain("--format", "json").stdout
    assert [word for word in operators if word not in whole] == []
    text, as_json = explain("--for-tenant"), explain("--for-tenant", "--format", "json")
    for shown in (text.output, as_json.output):
        assert [word for word in [*operators, "engine", "heat-watchdog", "several projects"] if word in shown] == []
        assert LEAF in shown and "controller" in shown and "openstack console log show" in shown
    causes = {cause["id"]: cause["needs_operator"] for cause in as_json.json()["causes"]}
    assert causes.items() >= {"callback_unresolvable": False, "cloud_fault": True}.items()


def test_a_recording_can_be_explained_for_its_tenant(run, product, stacks):
    file = product.folder / "saved.json"
    live = run("explain", stacks["deb"].id, "--for-tenant", "--save", file).stdout
    assert product.run("explain", "--from", file, "--for-tenant", expect=0).stdout == live
    assert "compute-0" in file.read_text() and "compute-0" not in live
