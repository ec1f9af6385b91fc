"""The script of `explain --guest-check`, run in a network namespace against servers in another."""

import json
import shutil
import sys

import pytest

from cloud import unique
from harness.packaging import AS_ROOT, BARE, run
from harness.product import ROOT, Processes, eventually

pytestmark = pytest.mark.needs("guest")

RECORDING = ROOT / "tests/fixtures/release-0.1.0/recording-hang.json"
SHELLS = [["dash"], ["busybox", "sh"], ["bash"]]
CLOUD, OPEN, DROPPED, SECURE, CLOSED = "198.51.100.1", 8000, 8001, 8443, 8002
SERVERS = f"""
import http.server, ssl, sys, threading
def server(port):
    return http.server.ThreadingHTTPServer(("{CLOUD}", port), http.server.SimpleHTTPRequestHandler)
secure, tls = server({SECURE}), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert", "key")
secure.socket = tls.wrap_socket(secure.socket, server_side=True)
for each in (secure, server({OPEN}), server({DROPPED})):
    threading.Thread(target=each.serve_forever).start()
print("ready", flush=True)
"""
CONFIG_ID = "0badc0de-0000-4000-8000-000000000001"


class Guest:
    """On 10.0.0.0/24, behind a router that has the cloud's address and drops one of its ports."""

    def __init__(self, processes):
        self.folder, self.name, self.router = processes.folder, unique("guest"), unique("router")
        self.processes = processes

    def build(self):
        for command in [
            f"netns add {self.name}",
            f"netns add {self.router}",
            f"-n {self.name} link add name eth0 type veth peer name eth0 netns {self.router}",
            f"-n {self.router} address add 10.0.0.1/24 dev eth0",
            f"-n {self.router} address add {CLOUD}/32 dev eth0",
            f"-n {self.router} link set eth0 up",
            f"-n {self.router} rule add ipproto tcp sport {DROPPED} blackhole",
            f"-n {self.name} address add 10.0.0.5/24 dev eth0",
            f"-n {self.name} link set eth0 up",
            f"-n {self.name} link set lo up",
            f"-n {self.name} route add 198.51.100.0/24 via 10.0.0.1",
        ]:
            run(*AS_ROOT, *BARE, "ip", *command.split())
        key = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=cloud -out cert -keyout key"
        run("openssl", "req", *key.split(), "-addext", f"subjectAltName=IP:{CLOUD}", cwd=self.folder)
        inside = [*AS_ROOT, *BARE, "ip", "netns", "exec", self.router]
        servers = self.processes.start([*inside, sys.executable, "-c", SERVERS], cwd=self.folder)
        eventually(lambda: "ready" in servers.log.read_text(), "the servers")
        # Its resolver is one that nothing runs, so that no look-up leaves the namespace.
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        shutil.copy("/bin/sleep", self.folder / "os-collect-config")
        (self.folder / "heat-config-script").mkdir()
        (self.folder / "heat-config-script" / CONFIG_ID).write_text("sleep 60; true\n")

    def remove(self):
        for name in (self.name, self.router):
            run(*AS_ROOT, *BARE, "ip", "netns", "delete", name, expect=None)

    def check(self, script, shell, *arguments, agent=True, in_script=False, trusts=False):
        """The script's last line. It sees only the processes that are started for it here."""
        (self.folder / "check.sh").write_text(script)
        steps = ["mount --bind resolv.conf /etc/resolv.conf"]
        if agent:
            steps.append("./os-collect-config 60 >/dev/null 2>&1 & until grep -q os-col /proc/$!/comm; do :; done")
        if in_script:
            running = f"sh ./heat-config-script/{CONFIG_ID} >/dev/null 2>&1"
            steps.append(f"{running} & until grep -qz '^./heat-config' /proc/$!/cmdline; do :; done")
        if trusts:
            steps.append("export CURL_CA_BUNDLE=cert")
        alone = ["ip", "netns", "exec", self.name, "unshare", "--pid", "--kill-child", "--mount-proc"]
        start = ["sh", "-c", "\n".join([*steps, '"$@"']), "start", *shell, "check.sh", *arguments]
        done = run(*AS_ROOT, *BARE, *alone, *start, cwd=self.folder, expect=None)
        last = done.stdout.splitlines()[-1]
        assert done.stderr == "" and (done.status == 0) == last.endswith("nothing fails from here"), done.output
        return last


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("guest")) as processes:
        made = Guest(processes)
        try:
            made.build()
            yield made
        finally:
            made.remove()


@pytest.fixture
def script_for(product):
    """The script for the reference case, had its guest been given this address for everything."""

    def make(host, port, tls=False):
        def moved(fields):
            return {"tls": tls, "host": host, "port": port} if fields.keys() == {"tls", "host", "port"} else fields

        recording = product.folder / "recording.json"
        recording.write_text(json.dumps(json.loads(RECORDING.read_text(), object_hook=moved)))
        return product.run("explain", "--from", recording, "--guest-check", expect=0).stdout

    return make


@pytest.mark.parametrize("shell", SHELLS[:2], ids=" ".join)
def test_it_names_the_first_thing_that_fails_on_the_way(guest, script_for, shell):
    for address, expected in [
        (("controller", 5000), "name: the host of http://controller:5000 does not resolve"),
        (("10.0.0.10", 5000), "route: http://10.0.0.10:5000 lies inside this guest's own subnet"),
        (("203.0.113.9", 5000), "route: there is none"),
        ((CLOUD, DROPPED), f"connection: http://{CLOUD}:{DROPPED} never answers"),
        ((CLOUD, CLOSED), f"connection: http://{CLOUD}:{CLOSED} refuses it"),
        ((CLOUD, SECURE, True), f"certificate: https://{CLOUD}:{SECURE}"),
    ]:
        assert guest.check(script_for(*address), shell, agent=False).startswith(f"RESULT: {expected}")


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
def test_on_a_sound_way_it_looks_at_the_agent(guest, script_for, shell):
    script = script_for(CLOUD, OPEN)
    assert guest.check(script, shell) == "RESULT: nothing fails from here"
    assert guest.check(script_for(CLOUD, SECURE, True), shell, trusts=True) == "RESULT: nothing fails from here"
    assert guest.check(script, shell, agent=False) == "RESULT: agent: os-collect-config is not running"
    assert guest.check(script, shell, "router", agent=False) == "RESULT: nothing fails from here"
    assert CONFIG_ID in guest.check(script, shell, in_script=True)


def test_a_tenants_text_stays_text_and_shellcheck_passes(guest, script_for):
    run("shellcheck", "-s", "sh", "-", stdin=script_for("controller", 5000))
    for host in ("$(touch made)", "`touch made`", "'; touch made; '", '"; touch made; "', "a\ntouch made"):
        assert "touch made" in guest.check(script_for(host, 80), ["dash"])
        assert not (guest.folder / "made").exists()


def test_it_needs_a_guest_that_is_waited_for(product):
    paused = RECORDING.with_name("recording-hook.json")
    assert "waits on a guest" in product.run("explain", "--from", paused, "--guest-check", expect=3).stderr
