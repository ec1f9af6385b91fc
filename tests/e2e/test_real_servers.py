"""The rules that read Nova, against a real one: as an admin with the documented credential, and as a member."""

import pytest

from cloud import unique
from harness.product import eventually
from harness.real_cloud import (
    ACCESS_RULES,
    act,
    assert_causes,
    assert_no_cause,
    break_server,
    documented_credential,
    unread,
    wait_server,
    waiting_stack,
)
from harness.reports import cause_ids, the_blocker
from resources import one_deployment, server
from test_causes_guest import BOOT, CONSOLE, FAILURES, LOGIN

HASTY = {"dead_guest_allowance": "1s"}
CONSOLE_RULE = {"service": "compute", "method": "POST", "path": "/**/servers/*/action"}


@pytest.fixture
def explain(real_cloud_explain):
    return real_cloud_explain


@pytest.fixture(scope="module")
def owner(real_cloud):
    with real_cloud.user() as user:
        yield user


@pytest.fixture(scope="module")
def network(owner):
    return owner.network()


@pytest.fixture(scope="module")
def waiting(owner, network):
    """Tests leave its server running."""
    return waiting_stack(owner, network, name="guest")


@pytest.fixture(scope="module")
def server_id(waiting):
    return waiting.physical_id("server")


@pytest.fixture(scope="module")
def may_read_console(real_cloud):
    return documented_credential(real_cloud, [*ACCESS_RULES, CONSOLE_RULE])


def test_a_running_server_is_no_cause_and_only_an_admin_sees_its_host(explain, waiting, server_id):
    reports = explain(waiting)
    assert_no_cause(reports)
    for who, host in {"admin": "compute-0", "member": None}.items():
        shown = the_blocker(reports[who], "deploy", "software_deployment")["server"]
        assert (shown["id"], shown["name"], shown["status"], shown["host"]) == (server_id, "guest", "ACTIVE", host)


@pytest.mark.parametrize(
    ("action", "status", "undo"),
    [
        ("os-stop", "SHUTOFF", "os-start"),
        ("pause", "PAUSED", "unpause"),
        ("suspend", "SUSPENDED", "resume"),
        ("shelve", "SHELVED_OFFLOADED", "unshelve"),
    ],
)
def test_server_not_running(explain, owner, waiting, server_id, action, status, undo):
    act(owner, server_id, action, status)
    try:
        reports = explain(waiting)
    finally:
        act(owner, server_id, undo, "ACTIVE")
    assert_causes(reports, "server_not_running", saying=[status, f"last action was {action.removeprefix('os-')}"])


def test_a_server_in_rescue(explain, owner, waiting, server_id):
    act(owner, server_id, "rescue", "RESCUE", body={})
    try:
        reports = explain(waiting)
    finally:
        act(owner, server_id, "unrescue", "ACTIVE")
    assert_causes(reports, "server_not_running", saying=["RESCUE", "last action was rescue"])


def test_compute_host_down(explain, real_cloud, waiting, may_read_console):
    def force_down(is_down):
        body = {"host": "compute-0", "binary": "nova-compute", "forced_down": is_down}
        real_cloud.admin.nova("PUT", "/os-services/force-down", body, headers={"X-OpenStack-Nova-API-Version": "2.11"})

    force_down(True)
    try:
        reports = explain(waiting, admin=may_read_console, evidence=CONSOLE, verdict=HASTY)
    finally:
        force_down(False)
    admin, member = reports["admin"], reports["member"]
    assert_causes({"admin": admin}, "compute_host_down", saying=["compute-0", "last reported at"])
    assert admin["verdict"] == "progressing"
    assert "the console log (its compute host is down)" in admin["unchecked"]
    assert cause_ids(member) == set() and "the compute host" in str(member["unchecked"])


def test_a_stopped_server_stalls_its_stack_but_not_while_it_is_starting(explain, real_cloud, owner, waiting, server_id):
    act(owner, server_id, "os-stop", "SHUTOFF")
    with real_cloud.holding("guest"):
        try:
            eventually(lambda: {r["verdict"] for r in explain(waiting, verdict=HASTY).values()} == {"stalled"})
        finally:
            act(owner, server_id, "os-start", "SHUTOFF", task="powering-on")
        reports = explain(waiting, verdict=HASTY)
    wait_server(owner, server_id, "ACTIVE")
    assert_no_cause(reports)
    assert {report["verdict"] for report in reports.values()} == {"progressing"}


def test_a_rebooting_server_is_no_cause(explain, real_cloud, owner, waiting, server_id):
    with real_cloud.holding("guest"):
        act(owner, server_id, "reboot", "HARD_REBOOT", task="reboot_started_hard", body={"type": "HARD"})
        reports = explain(waiting)
    wait_server(owner, server_id, "ACTIVE")
    assert_no_cause(reports)


def test_a_server_in_error_and_then_deleted(explain, owner, network):
    stack = waiting_stack(owner, network)
    server_id = stack.physical_id("server")
    break_server(owner, server_id)
    assert_causes(explain(stack), "server_not_running", saying=["ERROR", "the lab was asked to"])
    owner.nova("DELETE", f"/servers/{server_id}")
    eventually(lambda: server_id not in [listed["id"] for listed in owner.nova("GET", "/servers")["servers"]])
    assert_causes(explain(stack), "server_not_running", saying=["no longer exists"])


def test_a_stop_explains_a_failure_only_if_it_came_first(explain, owner, network):
    stack = waiting_stack(owner, network)
    server_id = stack.physical_id("server")
    act(owner, server_id, "os-stop", "SHUTOFF")
    stack.act("cancel_without_rollback")
    stack.wait_status("CREATE_FAILED")
    assert_causes(explain(stack), "server_not_running")
    act(owner, server_id, "os-start", "ACTIVE")
    act(owner, server_id, "os-stop", "SHUTOFF")
    for report in explain(stack).values():
        assert report["blockers"][0]["server"]["status"] == "SHUTOFF"
        assert "server_not_running" not in cause_ids(report)


def test_service_slow(explain, real_cloud, owner, network):
    name = unique("slow")
    with real_cloud.holding(name):
        stack = owner.create(one_deployment(server(network, name=name)))
        server_id = stack.physical_id("server", "IN_PROGRESS")
        wait_server(owner, server_id, "BUILD", task="spawning")
        assert_causes(explain(stack), "service_slow", saying=["BUILD (spawning)", server_id])
    stack.wait_deployment("deploy")
    assert_no_cause(explain(stack))


@pytest.mark.parametrize("cause_id", FAILURES)
def test_a_console_signature(explain, real_cloud, waiting, server_id, may_read_console, cause_id):
    real_cloud.write_console(server_id, BOOT + FAILURES[cause_id])
    reports = explain(waiting, admin=may_read_console, evidence=CONSOLE)
    assert_causes(reports, cause_id)
    assert "canary" not in str(reports)


def test_signatures_of_an_earlier_boot_do_not_count(explain, real_cloud, waiting, server_id, may_read_console):
    real_cloud.write_console(server_id, BOOT + "".join(FAILURES.values()) + BOOT + LOGIN)
    reports = explain(waiting, admin=may_read_console, evidence=CONSOLE)
    assert_no_cause(reports)
    assert [line for report in reports.values() for line in report["unchecked"] if "console" in line] == []


def test_the_documented_credential_cannot_read_the_console(explain, real_cloud, waiting, server_id):
    real_cloud.write_console(server_id, BOOT + FAILURES["guest_boot_failed"])
    reports = explain(waiting, evidence=CONSOLE)
    assert (cause_ids(reports["admin"]), cause_ids(reports["member"])) == (set(), {"guest_boot_failed"})
    assert any("console" in line and "401" in line for line in reports["admin"]["unchecked"])


def test_novas_diagnostics_show_that_the_guest_has_booted(explain, waiting):
    reports = explain(waiting)
    booted, hidden = (reports[who]["blockers"][0]["checkpoints"][1] for who in ("admin", "member"))
    assert hidden["state"] == "unknown" and "the guest's traffic" in str(reports["member"]["unchecked"])
    # These are the constants of Nova's fake driver, which the stand-ins copy.
    assert (booted["state"], booted["evidence"]) == ("passed", "it has sent 662 packets and received 2021 KiB")


def test_without_access_rules_for_nova_and_neutron_both_are_unchecked(explain, real_cloud, waiting):
    rules = [rule for rule in ACCESS_RULES if rule["service"] not in ("compute", "network")]
    report = explain(waiting, admin=documented_credential(real_cloud, rules))["admin"]
    assert cause_ids(report) == set()
    assert "Nova" in str(unread(report)) and "Neutron" in str(unread(report))
