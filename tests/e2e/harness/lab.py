"""The real Keystone and Heat of tests/lab, and the audit of all that the product asks of them.

A shared lab starts when a test first wants it, serves every worker, and stops with the run.
To save that start while working, set LAB_NEW or LAB_OLD to the folder of a lab that is up.
"""

import contextlib
import fcntl
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from cloud import Cloud, unique
from harness import read_only
from harness.needs import require
from harness.product import free_port

# Its own exit status, since every test may have passed.
AUDIT_FAILED = 9
RELEASES = ("old", "new")


def pytest_addoption(parser):
    parser.addoption("--expect-requests", action="store_true", help="fail if the audit has no request to look at")


def pytest_configure(config):
    # Workers start later, and inherit these.
    if not hasattr(config, "workerinput"):
        os.environ["LAB_SESSION"] = tempfile.mkdtemp(prefix="heat-labs-")
        os.environ["LAB_OWNER"] = str(os.getpid())


def _session():
    return Path(os.environ["LAB_SESSION"])


def _up(release, folder, heat_conf=""):
    ports = " ".join(str(free_port()) for _ in range(3))
    return Cloud.up(release, folder, os.environ | {"LAB_PORTS": ports, "LAB_HEAT_CONF": heat_conf})


def _down(cloud):
    (_session() / f"{cloud.folder.name}.json").write_text(json.dumps(cloud.requests()))
    cloud.control("down")


def shared_lab(release):
    """Other tests use it at the same time: leave its catalog and its processes alone."""
    require("lab")
    if borrowed := os.environ.get(f"LAB_{release.upper()}"):
        return Cloud(borrowed)
    with (_session() / f"{release}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder = _session() / release
        return Cloud(folder) if folder.exists() else _up(release, folder)


@contextlib.contextmanager
def private_lab(release="new", heat_conf=""):
    """A lab that a test may break. A start takes 20 s on idle cores, so share it within a file."""
    cloud = _up(release, _session() / unique(release), heat_conf)
    try:
        yield cloud
    finally:
        _down(cloud)


def only(*users, **more):
    """Settings that keep the product to these users' projects, since a shared lab holds other tests' stacks."""
    return more | {"stacks": {"include": {"projects": [user.project_id for user in users]}} | more.get("stacks", {})}


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    for openrc in _session().glob("*/openrc"):
        _down(Cloud(openrc.parent))
    requests = [request for file in _session().glob("*.json") for request in json.loads(file.read_text())]
    shutil.rmtree(_session())
    options = session.config.option
    faults = read_only.faults(requests, options.expect_requests and not options.collectonly)
    if requests or faults:
        verdict = "FAILED" if faults else "all are free of side effects"
        print(f"\nAudit of the product's {len(requests)} requests to the labs: {verdict}", *faults, sep="\n  ")
    if faults:
        session.exitstatus = AUDIT_FAILED


@pytest.fixture(scope="session")
def lab():
    """Heat 27."""
    return shared_lab("new")


@pytest.fixture(scope="module", params=RELEASES)
def each_lab(request):
    """Heat 22, then Heat 27."""
    return shared_lab(request.param)


@pytest.fixture
def tenant(lab):
    """A new user with a new project, whose stacks are deleted after the test."""
    with lab.user() as user:
        yield user


@pytest.fixture(scope="module")
def module_tenant(lab):
    with lab.user() as user:
        yield user
