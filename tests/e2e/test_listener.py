"""Who is served what, over TLS or not; unruly clients; and reloads. Every connection is over loopback."""

import base64
import contextlib
import http.client
import shutil
import socket
import ssl
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from signal import SIGHUP

import pytest

from harness.packaging import certificate, code_blocks, run
from harness.product import CACHE, PATIENCE, eventually, free_port, request
from harness.sim_fixtures import stalled_stack, wait_blind, wait_seeing

REPORTS = ["/", "/api/v1/stacks", "/api/v1/health"]
MAX_CONNECTIONS = 256


def basic(password, username="prometheus"):
    return {"Authorization": "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def trusting(cert):
    return ssl.create_default_context(cafile=cert)


def secret_file(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def statuses(daemon, paths, headers=None):
    return {daemon.get(path, headers).status for path in paths}


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=PATIENCE)


def is_closed(connection):
    """Waits for the daemon to close it."""
    with contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            pass
    return True


def reload(daemon, says="reloaded the settings"):
    """Returns what the daemon logged about it."""
    before = len(daemon.log)
    daemon.signal(SIGHUP)
    eventually(lambda: says in daemon.log[before:], says)
    return daemon.log[before:]


@pytest.fixture
def on_every_address(product, sim):
    """Starts a daemon on 0.0.0.0, and returns its URL on loopback and its settings file and process."""

    def start(**web):
        port = free_port()
        file = product.write_settings({"web": {"listen": f"0.0.0.0:{port}"} | web})
        process = product.start(product.command("run", "--config", file), env=product.environment(sim.env()))
        eventually(lambda: request(f"http://127.0.0.1:{port}/-/healthy"), "the daemon to listen")
        return f"http://127.0.0.1:{port}", file, process

    return start


@pytest.fixture
def secured(watch_sim, tmp_path):
    """A daemon with the settings that docs/listener.md shows."""
    web = tomllib.loads(code_blocks("listener.md", "TLS and authentication")[0])["web"]
    cert, _ = certificate(tmp_path, "tls")
    secret_file(tmp_path, "web-password", "canary-pass:wörd\r\n")
    secret_file(tmp_path, "web-token", "\ufeffcanary-token\n")
    daemon = watch_sim(web={key: tmp_path / value if key.endswith("_file") else value for key, value in web.items()})
    daemon.url, daemon.context = f"https://127.0.0.1:{daemon.port}", trusting(cert)
    return daemon


def test_the_default_is_loopback(product, sim):
    checks = product.run("check", "--format", "json", env=sim.env()).json()["checks"]
    assert [check["detail"] for check in checks if check["name"] == "listener"] == ["http://127.0.0.1:18004"]


def test_another_address_serves_only_metrics_and_health(on_every_address, product, sim):
    stack = stalled_stack(sim)
    url, file, process = on_every_address()
    eventually(lambda: request(f"{url}/-/ready").status == 200)
    assert request(f"{url}/metrics").status == 200
    for path in [*REPORTS, f"/api/v1/stacks/{stack.id}", "/api/v1/balancers"]:
        reply = request(url + path)
        assert reply.status == 403 and "web.public_reports" in reply.text, path

    # The address cannot change at a reload, so neither may what it allows.
    product.write_settings({"web": {"listen": url.removeprefix("http://")}}, file)
    process.send_signal(SIGHUP)
    eventually(lambda: "reloaded the settings" in process.log.read_text())
    assert "only at a restart" in process.log.read_text()
    assert request(f"{url}/api/v1/stacks").status == 403


def test_another_address_serves_reports_when_told_or_with_authentication(on_every_address, tmp_path):
    url, *_ = on_every_address(public_reports=True)
    assert {request(url + path).status for path in REPORTS} == {200}
    url, *_ = on_every_address(bearer_token_file=secret_file(tmp_path, "token", "canary-token"))
    assert {request(url + path, headers=bearer("canary-token")).status for path in REPORTS} == {200}
    refusal = request(f"{url}/metrics")
    assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_reports_are_served_only_under_our_own_names(watch_sim):
    daemon = watch_sim(web={"external_url": "https://heat.example.com/"})
    for host, status in [("localhost:9", 200), ("[::1]:9", 200), ("HEAT.example.com", 200), ("example.net", 403)]:
        assert statuses(daemon, REPORTS, {"Host": host}) == {status}, host
    assert daemon.get("/metrics", {"Host": "example.net"}).status == 200


def test_a_password_or_a_token_gets_in_and_nothing_else(secured):
    guarded = ["/metrics", *REPORTS]
    for right in (basic("canary-pass:wörd"), bearer("canary-token"), {"Authorization": "bearer canary-token"}):
        assert statuses(secured, guarded, right) == {200}
    for wrong in (
        {},
        basic("canary-pass"),
        basic("canary-pass:wörd", "other"),
        basic("canary-token"),
        bearer("canary-toke"),
        bearer(""),
        {"Authorization": "canary-token"},
    ):
        assert statuses(secured, guarded, wrong) == {401}, wrong
    assert secured.get("/").headers["WWW-Authenticate"].startswith("Basic ")
    eventually(lambda: statuses(secured, ["/-/healthy", "/-/ready"]) == {200}, "health without authentication")
    with pytest.raises((OSError, http.client.HTTPException)):
        request(f"http://127.0.0.1:{secured.port}/-/healthy")


@pytest.mark.needs("monitoring")
def test_prometheus_scrapes_it_with_the_pages_settings(secured, product, tmp_path):
    config = code_blocks("listener.md", "TLS and authentication")[1]
    config = config.replace("controller-0.example.com:18004", f"127.0.0.1:{secured.port}")
    (tmp_path / "prometheus.yml").write_text(config + "global: {scrape_interval: 2s}\n")
    shutil.copy(tmp_path / "tls.crt", tmp_path / "ca.crt")
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    product.start([CACHE / "monitoring/usr/bin/prometheus", *flags, f"--web.listen-address={address}"])

    def is_scraped():
        reply = request(f"http://{address}/api/v1/query?query=heat_watchdog_build_info")
        return reply.status == 200 and reply.json()["data"]["result"]

    eventually(is_scraped)


def test_an_rsa_key_in_the_older_format_and_a_chain_work(watch_sim, tmp_path):
    def issue(name, *options):
        run("openssl", "genrsa", "-traditional", "-out", f"{name}.key", 2048, cwd=tmp_path)
        common = ["-x509", "-subj", f"/CN={name}", "-key", f"{name}.key", "-out", f"{name}.crt"]
        run("openssl", "req", *common, *options, cwd=tmp_path)
        return (tmp_path / f"{name}.crt").read_text()

    ca, _ = certificate(tmp_path, "ca")
    middle = issue("middle", "-CA", "ca.crt", "-CAkey", "ca.key")
    leaf = issue("leaf", "-CA", "middle.crt", "-CAkey", "middle.key", "-addext", "subjectAltName=IP:127.0.0.1")
    chain = secret_file(tmp_path, "chain.crt", (leaf + middle).replace("\n", "\r\n"))
    daemon = watch_sim(web={"tls_cert_file": chain, "tls_key_file": tmp_path / "leaf.key"})
    assert request(f"https://127.0.0.1:{daemon.port}/metrics", context=trusting(ca)).status == 200


@pytest.mark.parametrize(
    ("web", "says"),
    [
        ({"tls_cert_file": "a.crt"}, "set both web.tls_cert_file and web.tls_key_file"),
        ({"tls_cert_file": "a.crt", "tls_key_file": "b.key"}, "b.key is not the key of"),
        ({"tls_cert_file": "a.key", "tls_key_file": "a.key"}, "a.key"),
        ({"username": "prometheus"}, "set both web.username and web.password_file"),
        ({"bearer_token_file": "missing"}, "missing"),
        ({"bearer_token_file": "empty"}, "empty must hold the secret"),
        ({"bearer_token_file": "blank"}, "blank must hold the secret"),
    ],
)
def test_half_set_security_stops_the_start(product, sim, tmp_path, web, says):
    certificate(tmp_path, "a")
    certificate(tmp_path, "b")
    secret_file(tmp_path, "empty", "\n")
    secret_file(tmp_path, "blank", " \n")
    file = product.write_settings({"web": web | {"listen": "127.0.0.1:0"}}, tmp_path / "heat-watchdog.toml")
    result = product.run("run", "--config", file, env=sim.env(), expect=3, timeout=PATIENCE)
    assert says in result.stderr and "PRIVATE KEY-----" not in result.stderr


def test_idle_and_slow_clients_starve_neither_a_scrape_nor_the_poll(watch_sim, sim):
    daemon = watch_sim()
    with contextlib.ExitStack() as clients:
        crowd = []
        for number in range(2 * MAX_CONNECTIONS):
            crowd.append(clients.enter_context(connect(daemon)))
            with contextlib.suppress(ConnectionError):
                crowd[-1].sendall(
                    [b"", b"GET /metr", b"GET /api/v1/stacks HTTP/1.1\r\nHost: localhost\r\n"][number % 3]
                )
            if number % 64 == 63:
                assert daemon.metric("process_open_fds") < MAX_CONNECTIONS + 64
        daemon.wait_verdict(stalled_stack(sim).id, "stalled")
        assert all(is_closed(connection) for connection in crowd)


def test_busy_clients_starve_neither_a_scrape_nor_the_poll(watch_sim, sim):
    sim.crowd(10)
    daemon, done = watch_sim(), threading.Event()

    def ask_until_done():
        seen = {daemon.get("/api/v1/stacks").status}
        while not done.is_set():
            seen.add(daemon.get("/api/v1/stacks").status)
        return seen

    with ThreadPoolExecutor(8) as pool, connect(daemon) as deaf:
        # This one asks, and never reads the replies.
        deaf.sendall(b"GET /api/v1/stacks HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        try:
            askers = [pool.submit(ask_until_done) for _ in range(8)]
            stack = stalled_stack(sim)
            eventually(lambda: daemon.metric("stack_verdict", stack_id=stack.id, verdict="stalled"), "a scrape of it")
        finally:
            done.set()
        assert [asker.result() for asker in askers] == [{200}] * 8


def test_it_refuses_huge_headers_and_any_change(watch_sim):
    daemon = watch_sim()
    with connect(daemon) as connection:
        # Exactly the limit: bytes left unread would reset the connection, and lose the reply.
        connection.sendall(b"GET /metrics HTTP/1.1\r\nX-Padding: ".ljust(64 * 1024, b"a"))
        assert connection.recv(4096).startswith(b"HTTP/1.1 431")
    assert {daemon.get(path, method="DELETE").status for path in ("/metrics", "/api/v1/stacks/x")} == {405}


def test_a_reload_takes_new_certificates_and_secrets_or_none_of_them(secured, tmp_path):
    (tmp_path / "next").mkdir()
    cert, key = certificate(tmp_path / "next", "tls")
    secret_file(tmp_path, "web-token", "canary-next")
    shutil.copy(cert, tmp_path)
    assert "is not the key of" in reload(secured, "old settings stay in force")
    assert secured.get("/metrics", bearer("canary-token")).status == 200
    assert secured.get("/metrics", bearer("canary-next")).status == 401

    shutil.copy(key, tmp_path)
    reload(secured)
    with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
        secured.get("/-/healthy")
    secured.context = trusting(cert)
    assert secured.get("/metrics", bearer("canary-token")).status == 401
    assert secured.get("/metrics", bearer("canary-next")).status == 200


def test_a_reload_takes_new_settings_and_a_bad_file_keeps_the_old(watch_sim, sim):
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")
    patient = daemon.settings_file.read_text() + "[[allowance]]\nkind = 'software_deployment'\nwait = '5h'\n"
    daemon.settings_file.write_text(patient + "[web\n")
    assert str(daemon.settings_file) in reload(daemon, "old settings stay in force")
    eventually(lambda: daemon.metric("config_reload_success") == 0)
    daemon.wait_polls(2, result="ok")
    assert daemon.report(stack.id)["verdict"] == "stalled"

    daemon.settings_file.write_text(patient)
    reload(daemon)
    daemon.wait_verdict(stack.id, "progressing")
    eventually(lambda: daemon.metric("config_reload_success") == 1)


def test_a_reload_takes_a_new_cloud_password(watch_sim, sim, tmp_path):
    file = secret_file(tmp_path, "password", "canary-stale")
    daemon = watch_sim(env=sim.env() | {"OS_PASSWORD": None}, cloud={"password_file": file})
    wait_blind(daemon, "login")
    file.write_text(sim.keystone.password)
    reload(daemon)
    wait_seeing(daemon)
