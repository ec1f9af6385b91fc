"""Keystone fails, and tokens and credentials stop working."""

import contextlib
import itertools
import ssl
import subprocess
import time

import pytest

from harness.product import eventually
from harness.sim import HOUR, MINUTE, Sim, faults
from harness.sim_fixtures import assert_outlives, assert_still_stalled, stalled_stack, wait_blind, wait_seeing


def test_keystone_is_down_at_start(sim, watch_sim):
    stack = stalled_stack(sim)
    with sim.keystone.stopped():
        daemon = watch_sim()
        wait_blind(daemon, "login")
        assert daemon.get("/-/healthy").status == 200
    daemon.wait_verdict(stack.id, "stalled")
    wait_seeing(daemon)


def test_a_good_token_outlasts_keystone(sim, watch_sim):
    daemon = watch_sim()
    daemon.wait_polls(1, result="ok")
    with sim.keystone.stopped():
        daemon.wait_verdict(stalled_stack(sim).id, "stalled")
        wait_seeing(daemon)


def test_a_failed_renewal_leaves_the_old_token_in_use(sim, watch_sim):
    sim.keystone.token_life, turns = 6, itertools.count()
    sim.keystone.fault(lambda _, normal, __: faults.status(500)() if next(turns) % 2 else normal(), calls="login")
    watch_sim()

    def polled_after_a_failed_login():
        pairs = itertools.pairwise(sim.calls())
        return any((a.call, a.status, b.call, b.status) == ("login", 500, "stacks", 200) for a, b in pairs)

    eventually(polled_after_a_failed_login)


@pytest.mark.parametrize(
    "effect", [None, faults.status(500), faults.html(), faults.cut_json], ids=["refusing", "500", "html", "cut-json"]
)
def test_keystone_is_down_when_the_token_ends(sim, watch_sim, effect):
    @contextlib.contextmanager
    def outage():
        with sim.keystone.fault(effect) if effect else sim.keystone.stopped():
            sim.keystone.revoke()
            yield

    assert_outlives(sim, watch_sim(), outage, "login")


def test_a_login_is_not_redirected_to_another_origin(sim, watch_sim):
    with Sim() as elsewhere, sim.keystone.fault(faults.redirect(elsewhere.keystone.url)):
        wait_blind(watch_sim(), "login")
        assert elsewhere.requests == []


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_a_token_that_ends_costs_one_login_and_no_poll(sim, watch_sim, end):
    stacks, daemon = [stalled_stack(sim, f"stack-{n}") for n in range(8)], watch_sim()
    for stack in stacks:
        daemon.wait_verdict(stack.id, "stalled")

    # In the middle of a poll, so that several requests get the 401 together.
    action = sim.keystone.revoke if end == "revoked" else lambda: sim.advance(HOUR + MINUTE)
    with sim.heat.fault(faults.before(action), calls="events", times=1) as fault:
        eventually(lambda: fault.hits)
        daemon.wait_polls(5)
    assert len(sim.calls("login")) == 2
    assert daemon.metric("polls_total", result="failed") == 0
    for stack in stacks:
        assert_still_stalled(daemon, stack)


def test_the_token_is_renewed_before_it_ends(sim, watch_sim):
    sim.keystone.token_life = 4
    daemon = watch_sim()
    first_end = eventually(lambda: daemon.metric("token_expiry_timestamp_seconds"))

    def renewed_early():
        # A busy machine can make any one renewal late.
        return any(2 < b.at - a.at < 3.5 for a, b in itertools.pairwise(sim.calls("login")))

    eventually(renewed_early)
    eventually(lambda: daemon.metric("token_expiry_timestamp_seconds") > first_end)


def assert_backs_off(sim, daemon):
    """Polls come ten times a second, and logins at most once in ten seconds."""
    eventually(lambda: sim.calls("login"))
    daemon.wait_polls(10)
    logins = sim.calls("login")
    assert len(logins) <= 2 + (time.monotonic() - logins[0].at) / 10


def test_a_wrong_password_is_not_tried_in_a_loop(sim, watch_sim):
    daemon = watch_sim(env=sim.env() | {"OS_PASSWORD": "canary-wrong"})
    assert "refused the login" in wait_blind(daemon, "login")
    assert_backs_off(sim, daemon)


def test_a_command_tries_a_wrong_password_once(sim, product):
    product.run("status", env=sim.env() | {"OS_PASSWORD": "canary-wrong"}, expect=3)
    assert len(sim.calls("login")) == 1


def test_a_fresh_token_that_heat_refuses_is_not_renewed_in_a_loop(sim, watch_sim):
    """As when an application credential's access rules leave Heat out."""
    with sim.heat.fault(faults.status(401)):
        daemon = watch_sim()
        eventually(lambda: daemon.health()["blind"])
        assert_backs_off(sim, daemon)
    wait_seeing(daemon)


def test_a_403_is_no_reason_to_log_in(sim, watch_sim):
    assert_outlives(sim, watch_sim(), lambda: sim.heat.fault(faults.status(403)), "rights")
    assert len(sim.calls("login")) == 1


def test_a_deleted_credential(sim, watch_sim):
    @contextlib.contextmanager
    def deleted():
        credentials, sim.keystone.credentials = sim.keystone.credentials, {}
        sim.keystone.revoke()
        yield
        sim.keystone.credentials = credentials

    assert_outlives(sim, watch_sim(env=sim.env(application_credential=True)), deleted, "login")


@pytest.mark.parametrize(("roles", "reason"), [(["reader"], "rights"), ([], "login")], ids=["reader", "no-role"])
def test_a_user_stripped_of_its_role(sim, watch_sim, roles, reason):
    """A reader gets an empty list and no error, which must not read as if every stack had ended."""

    @contextlib.contextmanager
    def stripped():
        sim.keystone.set_roles(*roles)
        yield
        sim.keystone.set_roles("admin", "member", "reader")

    assert_outlives(sim, watch_sim(), stripped, reason)


def test_a_user_stripped_of_its_role_during_a_look(sim, watch_sim):
    """To the new token the stack is not found, before any list has shown that the rights are gone."""
    stack, daemon = stalled_stack(sim), watch_sim()
    daemon.wait_verdict(stack.id, "stalled")

    def strip_during_a_cheap_look(request, normal, cleared):
        if request.value("limit") == "1" and "admin" in sim.keystone.roles:
            sim.keystone.set_roles("reader")
        return normal()

    sim.heat.fault(strip_during_a_cheap_look, calls="events")
    wait_blind(daemon, "rights")
    daemon.wait_polls(2)
    assert_still_stalled(daemon, stack)


def test_a_role_granted_later_is_noticed(sim, watch_sim):
    """A grant revokes no token, and the old token does not get the role."""
    stack, sim.keystone.roles = stalled_stack(sim), ["reader"]
    sim.keystone.token_life = 4
    daemon = watch_sim()
    assert "admin" in wait_blind(daemon, "rights")
    sim.keystone.roles = ["admin", "reader"]
    daemon.wait_verdict(stack.id, "stalled")
    wait_seeing(daemon)


@pytest.mark.parametrize("kind", ["password", "application_credential_secret"])
def test_a_rotated_secret_is_read_from_its_file(sim, watch_sim, tmp_path, kind):
    env, file = sim.env(application_credential=kind != "password"), tmp_path / "secret"
    file.write_text(env.pop(f"OS_{kind.upper()}") + "\n")
    file.chmod(0o600)

    @contextlib.contextmanager
    def rotated():
        sim.keystone.password = "canary-rotated"
        sim.keystone.credentials = dict.fromkeys(sim.keystone.credentials, "canary-rotated")
        sim.keystone.revoke()
        yield
        file.write_text("canary-rotated\n")

    assert_outlives(sim, watch_sim(env=env, cloud={f"{kind}_file": file}), rotated, "login")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """ca, other-ca, and what ca signed: server and client. Each is NAME.crt and NAME.key."""
    folder = tmp_path_factory.mktemp("keys")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, options in {
        "ca": [],
        "other-ca": [],
        "server": [*signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": signed,
    }.items():
        command = f"openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj /CN={name}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*command.split(), *files, *options], cwd=folder, check=True, capture_output=True)
    return folder


def tls_cloud(keys, client_certificates=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / "server.crt", keys / "server.key")
    if client_certificates:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(keys / "ca.crt")
    sim = Sim(tls=context)
    stalled_stack(sim)
    return sim


def test_a_ca_bundle(product, keys, tmp_path):
    bundle = tmp_path / "bundle.pem"
    bundle.write_text((keys / "other-ca.crt").read_text() + (keys / "ca.crt").read_text())
    with tls_cloud(keys) as sim:
        for env in ({}, {"OS_CACERT": keys / "other-ca.crt"}):
            assert "certificate" in product.run("status", env=sim.env() | env, expect=3).output
        assert sim.requests == []
        product.run("status", env=sim.env() | {"OS_CACERT": bundle}, expect=1)
        product.run("status", env=sim.env(), settings={"cloud": {"cacert": bundle}}, expect=1)
        product.run("status", env=sim.env(), settings={"cloud": {"insecure": True}}, expect=1)


@pytest.mark.parametrize("form", ["pkcs8", "traditional", "one-file"])
def test_a_client_certificate(product, keys, tmp_path, form):
    identity = {"OS_CERT": keys / "client.crt", "OS_KEY": keys / "client.key"}
    if form == "traditional":
        identity["OS_KEY"] = tmp_path / "client.key"
        command = ["openssl", "pkey", "-traditional", "-in", keys / "client.key", "-out", identity["OS_KEY"]]
        subprocess.run(command, check=True)
    elif form == "one-file":
        (tmp_path / "client.pem").write_text("".join(file.read_text() for file in identity.values()))
        identity = {"OS_CERT": tmp_path / "client.pem"}
    with tls_cloud(keys, client_certificates=True) as sim:
        env = sim.env() | {"OS_CACERT": keys / "ca.crt"}
        product.run("status", env=env, expect=3)
        assert sim.requests == []
        product.run("status", env=env | identity, expect=1)
