"""The installed RPM under a real systemd, with the simulated cloud on the same private network."""

import json
import re

import pytest

from harness.packaging import UNIT, boot, certificate, code_blocks, next_release
from harness.product import Processes, eventually
from harness.sim_fixtures import LEAF

pytestmark = pytest.mark.needs("packaging")

ETC = "/etc/heat-watchdog"
STATE = "/var/lib/heat-watchdog"
DROP_INS = f"/etc/systemd/system/{UNIT}.d"
EXAMPLES = "/usr/share/doc/heat-watchdog/systemd/examples"
STALLED = r"^1 running, 1 stalled, last poll .+ ago$"
SITE = """
[cloud]
auth_url = "{scheme}://127.0.0.1:{port}/v3"
username = "admin"
password_file = "secret"
project_name = "admin"
user_domain_id = "default"
project_domain_id = "default"

[poll]
interval = "1s"
"""
TLS_CLOUD = """
import signal, ssl, sys, sim
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:])
cloud = sim.Sim((5443, 0, 0), tls)
cloud.stack("deb", age=40 * sim.MINUTE, timeout=600)
signal.pause()
"""


def start_cloud(controller, processes, port):
    """Returns the id of its one stack, which is stalled."""
    cloud = controller.start_beside(processes, "-m", "sim", "--ports", port, 0, 0, "--age", 40, "--timeout", 600)
    return eventually(lambda: re.search(r"SIM_STACK_ID=(.+)\n", cloud.log.read_text()), "the cloud")[1]


def point_at(controller, port, scheme="http"):
    controller.write(f"{ETC}/conf.d/site.toml", SITE.format(scheme=scheme, port=port))


def wait_message(controller, text, *matches):
    """The journal's entry, from the service's latest start, that holds this text."""
    matches = [f"_SYSTEMD_INVOCATION_ID={controller.unit('InvocationID')}", *matches]
    return eventually(lambda: [e for e in controller.journal(*matches) if text in e["MESSAGE"]], text, interval=0.5)[0]


def restart_with(controller, drop_in):
    controller.write(f"{DROP_INS}/test.conf", drop_in)
    controller.sh(f"systemctl daemon-reload; systemctl restart {UNIT}")


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with boot() as system, Processes(tmp_path_factory.mktemp("cloud")) as processes:
        system.stack_id = start_cloud(system, processes, 5000)
        yield system


@pytest.fixture
def controller(system, rpm_file):
    """The package is installed and configured, but not started, and nothing is left from another test."""
    if system.run("rpm", "-q", "heat-watchdog", expect=None).status:
        system.rpm("-i", rpm_file)
    system.write(f"{ETC}/secret", "canary-sim-password\n")
    point_at(system, 5000)
    yield system
    log = system.run("journalctl", "--quiet", "--unit", UNIT).stdout
    print(log[-6000:])
    system.systemctl("stop", expect=None)
    system.systemctl("reset-failed", expect=None)
    system.sh(f"rm -rf {STATE} {DROP_INS} {ETC}/conf.d/*; systemctl daemon-reload")
    assert "canary-" not in log


@pytest.fixture
def running(controller):
    controller.systemctl("start")
    controller.wait_unit("StatusText", STALLED)
    return controller


def test_installing_neither_starts_nor_enables_it(controller):
    assert (controller.unit("ActiveState"), controller.unit("UnitFileState")) == ("inactive", "disabled")
    assert controller.run("systemd-analyze", "verify", "--man=no", UNIT).output == ""
    assert controller.run("rpm", "--verify", "--nodeps", "heat-watchdog").stdout == ""


def test_it_reports_a_stuck_stack(running):
    eventually(lambda: running.get("/-/ready"))
    report = json.loads(running.get(f"/api/v1/stacks/{running.stack_id}"))
    assert (report["verdict"], report["blockers"][0]["path"]) == ("stalled", LEAF)
    assert re.search(r"^process_start_time_seconds [1-9]", running.get("/metrics"), re.M)
    assert "1 stalled" in running.systemctl("status")

    entry = wait_message(running, "stalled", f"STACK_ID={running.stack_id}")
    fields = [entry[name] for name in ("PRIORITY", "STACK_NAME", "PROJECT_ID", "VERDICT", "BLOCKER")]
    assert fields == ["4", "deb", report["stack"]["project_id"], "stalled", LEAF]
    assert wait_message(running, "listening on")["PRIORITY"] == "6"
    assert LEAF.split("/")[-1] in running.sh("sudo heat-watchdog explain deb")

    running.systemctl("stop")
    assert running.unit("Result") == "success"


def test_it_runs_in_its_sandbox(running):
    pid = running.unit("MainPID")
    assert running.sh(f"stat -c %U /proc/{pid}") == "heat-watchdog"
    status = running.sh(f"cat /proc/{pid}/status")
    assert all(line in status for line in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")), status
    assert "Read-only" in running.run("touch", f"/proc/{pid}/root{ETC}/new", expect=1).stderr
    assert running.sh(f"stat -c '%U %a' {STATE}") == "heat-watchdog 700"


def test_other_users_cannot_read_the_secret_but_can_bring_their_own(controller):
    assert "denied" in controller.run("sudo", "-u", "nobody", "cat", f"{ETC}/secret", expect=1).stderr
    assert "sudo" in controller.run("sudo", "-u", "nobody", "heat-watchdog", "status", expect=3).output
    openrc = "OS_AUTH_URL=http://127.0.0.1:5000 OS_USERNAME=admin OS_PASSWORD=canary-sim-password"
    openrc += " OS_PROJECT_NAME=admin OS_USER_DOMAIN_ID=default OS_PROJECT_DOMAIN_ID=default"
    assert "deb" in controller.sh(f"sudo -u nobody env {openrc} heat-watchdog status --config /dev/null", expect=1)


def test_a_reload_takes_good_settings_and_refuses_bad_ones(running):
    pid = running.unit("MainPID")
    running.write(f"{ETC}/conf.d/tuning.toml", "[poll]\nintervall = '1s'\n")
    running.systemctl("reload")
    running.wait_unit("StatusText", "1 stalled.*the last reload was refused")
    entry = wait_message(running, "old settings stay in force")
    assert entry["PRIORITY"] == "3" and "tuning.toml" in entry["MESSAGE"]

    running.write(f"{ETC}/conf.d/tuning.toml", "[[allowance]]\nkind = 'software_deployment'\nwait = '5h'\n")
    running.wait_unit("ActiveState", "^active")
    running.systemctl("reload")
    running.wait_unit("StatusText", "^1 running(?!.*(1 stalled|refused))")
    assert running.unit("MainPID") == pid


def test_it_starts_before_keystone_and_pings_while_blind(controller, processes):
    point_at(controller, 5001)
    controller.systemctl("start")
    controller.wait_unit("StatusText", "^blind")
    pings = set()
    eventually(lambda: pings.add(controller.unit("WatchdogTimestampMonotonic")) or len(pings) > 3, "pings", interval=1)
    start_cloud(controller, processes, 5001)
    controller.wait_unit("StatusText", STALLED)
    assert controller.unit("NRestarts") == "0"


def test_systemd_restarts_it_when_it_hangs(controller):
    assert "WatchdogSec=60\n" in controller.systemctl("cat")
    restart_with(controller, "[Service]\nWatchdogSec=10\nRestartSec=1\n")
    controller.wait_unit("StatusText", STALLED)
    pid = controller.unit("MainPID")
    controller.sh(f"kill -STOP {pid}")
    controller.wait_unit("MainPID", f"^(?!0$|{pid}$)")
    eventually(lambda: controller.journal(f"UNIT={UNIT}", "UNIT_RESULT=watchdog"), "systemd to blame the watchdog")
    controller.wait_unit("StatusText", STALLED)


def test_a_configuration_error_is_not_restarted(controller):
    controller.write(f"{ETC}/conf.d/tuning.toml", "[poll]\ninterval = 'soon'\n")
    controller.systemctl("start", expect=1)
    # A unit that is to be restarted never rests as failed.
    controller.wait_unit("SubState", "^failed$")
    assert (controller.unit("ExecMainStatus"), controller.unit("NRestarts")) == ("3", "0")
    eventually(lambda: [entry for entry in controller.journal("PRIORITY=3") if "poll.interval" in entry["MESSAGE"]])


def test_an_address_that_is_not_up_yet_is_tried_again(controller):
    controller.write(f"{ETC}/conf.d/tuning.toml", "[web]\nlisten = '127.0.0.1:5000'\n")
    controller.systemctl("start", expect=1)
    controller.run("rm", f"{ETC}/conf.d/tuning.toml")
    controller.wait_unit("StatusText", STALLED)


def test_load_credential_lets_the_secret_be_roots_alone(controller):
    controller.run("chmod", "0600", f"{ETC}/secret")
    controller.systemctl("start", expect=1)
    restart_with(controller, controller.sh(f"cat {EXAMPLES}/credential.conf"))
    controller.wait_unit("StatusText", STALLED)
    assert "stalled" in controller.sh("sudo heat-watchdog explain deb")


def test_the_drop_in_opens_heats_logs_but_not_its_settings(controller):
    controller.sh("""
        groupadd --system heat
        install -d -m 0750 -g heat /var/log/heat /etc/heat
        install -m 0640 -g heat /dev/null /var/log/heat/access.log
        install -m 0640 -g heat /dev/null /etc/heat/heat.conf
    """)
    checks = "ExecStartPre=/bin/cat /var/log/heat/access.log\nExecStartPre=/bin/sh -c '! cat /etc/heat/heat.conf'\n"
    controller.write(f"{DROP_INS}/checks.conf", f"[Service]\n{checks}")
    controller.run("systemctl", "daemon-reload")
    controller.systemctl("start", expect=1)
    restart_with(controller, controller.sh(f"cat {EXAMPLES}/access-logs.conf"))
    controller.wait_unit("StatusText", STALLED)


def test_a_regions_daemon_runs_beside_the_main_one(running):
    [commands] = code_blocks("install.md", "Several regions")
    running.sh(commands.replace("RegionTwo", "RegionOne"))
    try:
        ask = "curl --silent http://127.0.0.1:18005/api/v1/stacks; cat /var/lib/heat-watchdog/RegionOne/incidents.json"
        eventually(lambda: running.run("sh", "-c", ask).stdout.count(running.stack_id) >= 2, "its state", interval=0.5)
        assert running.stack_id in running.sh(f"sudo heat-watchdog history --config {ETC}/RegionOne.toml --format json")
        running.wait_unit("StatusText", STALLED)
    finally:
        running.sh(f"systemctl disable --now heat-watchdog@RegionOne; rm {ETC}/RegionOne.toml")


def test_it_trusts_the_systems_cas(controller, processes, tmp_path):
    cert, key = certificate(tmp_path, "site")
    controller.start_beside(processes, "-c", TLS_CLOUD, cert, key)
    point_at(controller, 5443, "https")
    controller.systemctl("start")
    controller.wait_unit("StatusText", "^blind.*certificate")
    controller.write("/usr/local/share/ca-certificates/site.crt", cert.read_text())
    # Without the public CAs this takes a moment.
    controller.sh(": > /etc/ca-certificates.conf; update-ca-certificates")
    controller.systemctl("restart")
    controller.wait_unit("StatusText", STALLED)


def test_an_upgrade_keeps_settings_and_state_and_removal_is_clean(running, rpm_payload, tmp_path):
    running.sh(f"echo '# Ours' >> {ETC}/heat-watchdog.toml; systemctl enable {UNIT}")
    eventually(lambda: running.stack_id in running.sh(f"cat {STATE}/incidents.json"), "the state", interval=0.5)
    # The new daemon will be blind, so whatever it knows of the stack comes from the state.
    point_at(running, 5002)
    pid = running.unit("MainPID")
    running.rpm("-U", next_release(rpm_payload, tmp_path))
    running.wait_unit("MainPID", f"^(?!0$|{pid}$)")
    running.wait_unit("StatusText", "^blind")
    assert running.unit("UnitFileState") == "enabled"
    assert running.sh(f"tail -n 1 {ETC}/heat-watchdog.toml") == "# Ours"
    assert running.sh(f"tail -n 1 {ETC}/heat-watchdog.toml.rpmnew") == "# A later release"
    running.systemctl("restart")
    assert running.stack_id in running.sh("sudo heat-watchdog history --format json")

    running.rpm("-e", "heat-watchdog")
    assert (running.unit("LoadState"), running.unit("ActiveState")) == ("not-found", "inactive")
    leftovers = "find /etc /usr /var/lib -name '*heat-watchdog*' -prune"
    assert sorted(running.sh(leftovers).split()) == [ETC, STATE]
    assert running.sh(f"tail -n 1 {ETC}/heat-watchdog.toml.rpmsave") == "# Ours"
    running.sh(code_blocks("install.md", "Upgrading and removing")[0])
    assert running.sh(leftovers) == ""
    running.run("id", "heat-watchdog", expect=1)
