"""The simulated cloud as fixtures. They are kept out of the package, which must run without pytest."""

import re

import pytest

from harness.product import eventually
from harness.sim import MINUTE, Sim

LEAF = "kube_masters/0/master_config_deployment"
# With the time-out this long, no request fails because the machine is busy.
QUICK = {"interval": "100ms", "requests_per_second": 1000, "request_timeout": "5m"}


@pytest.fixture
def sim():
    with Sim() as sim:
        yield sim


@pytest.fixture(scope="module")
def module_sim():
    with Sim() as sim:
        yield sim


@pytest.fixture
def watch_sim(sim, product):
    """Starts a daemon that polls the simulated cloud quickly. Keywords are sections of its settings."""

    def start(*args, env=None, poll=None, **settings):
        return product.daemon(*args, env=env or sim.env(), settings={"poll": QUICK | (poll or {})} | settings)

    yield start
    for daemon in product.daemons:
        assert "canary-" not in daemon.log and "gAAAAA" not in daemon.log and "panicked" not in daemon.log


def stalled_stack(sim, name="stuck", shape=None, **options):
    """Past its allowance of 30 min, and hours from being at risk."""
    return sim.stack(name, shape, age=40 * MINUTE, timeout=600, **options)


def paths(report):
    return [blocker["path"] for blocker in report["blockers"]]


def wait_blockers(daemon, stack, *expected):
    eventually(lambda: (report := daemon.report(stack.id)) and paths(report) == list(expected), f"{expected}")


def logged_verdicts(daemon, stack):
    """Every verdict that the stack has had, however briefly, without repeats."""
    words = "progressing|stalled|at.risk|overdue|abandoned|completed|failed|timed.out"
    found = [re.search(rf"\) [A-Z]+ ({words})", line) for line in daemon.log.splitlines() if stack.id in line]
    verdicts = [match[1].replace(" ", "_") for match in found if match]
    return [verdict for n, verdict in enumerate(verdicts) if verdicts[n - 1 : n] != [verdict]]


def wait_blind(daemon, reason):
    """Waits until health, readiness and the metrics all say so, and returns the detail."""

    def blind():
        health = daemon.health()
        assert health["blind"] and health["blind"]["reason"] == reason, health
        assert daemon.metric("blind", reason=reason) == 1
        assert daemon.get("/-/ready").status == 503
        return health["blind"]["detail"]

    return eventually(blind, f"the daemon to be blind for the reason {reason}")


def wait_seeing(daemon):
    def seeing():
        assert daemon.health()["blind"] is None
        assert daemon.metric("blind") == 0
        return daemon.get("/-/ready").status == 200

    eventually(seeing, "the daemon to see")


def assert_still_stalled(daemon, stack):
    report = daemon.report(stack.id)
    assert report and (report["verdict"], paths(report)) == ("stalled", [LEAF])
    assert daemon.metric("stack_verdict", stack_id=stack.id, verdict="stalled") == 1
    assert daemon.get("/-/healthy").status == 200
    assert eventually(lambda: logged_verdicts(daemon, stack)) == ["stalled"]


def assert_outlives(sim, daemon, outage, reason):
    """Inside `with outage()`, the daemon says why it is blind and keeps its verdict. Then it recovers.

    Returns what it said.
    """
    stack = stalled_stack(sim)
    daemon.wait_verdict(stack.id, "stalled")
    with outage():
        detail = wait_blind(daemon, reason)
        last_success = daemon.metric("last_poll_success_timestamp_seconds")
        daemon.wait_polls(1, result="failed")
        assert_still_stalled(daemon, stack)
        assert daemon.metric("last_poll_success_timestamp_seconds") == last_success
        newcomer = stalled_stack(sim, "newcomer")
    wait_seeing(daemon)
    daemon.wait_verdict(newcomer.id, "stalled")
    assert_still_stalled(daemon, stack)
    stack.signal()
    daemon.wait_verdict(stack.id, "progressing")
    return detail
