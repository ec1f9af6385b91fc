"""The real cloud of tests/lab/real, for the files named test_real_*.py.

It is slow to start and tests change it, so one worker runs all of those files, one test at a time, and stops it after
the last. To save the start while working, set LAB_REAL to the folder of one that is up.
"""

import json
import os
from pathlib import Path

import pytest
from xdist.scheduler import LoadFileScheduling

from cloud import WELL_NAMED, unique
from harness.product import ROOT, eventually, free_port
from harness.reports import cause_ids, the_cause, words
from magnum_cluster import MASTER_DEPLOYMENT
from real.cloud import RealCloud
from resources import one_deployment, server

ACCESS_RULES = json.loads((ROOT / "etc/keystone/access-rules.json").read_text())
# The audit knows these services by the paths under which the stand-in plays them.
STANDIN_PATHS = {"nova": "/compute", "neutron": "/network", "cfn": "/cfn"}
# The cloud, and how many requests it had recorded before this run.
RUNNING = pytest.StashKey[tuple[RealCloud, int]]()


def _is_real(node_id):
    return Path(node_id.partition("::")[0]).name.startswith("test_real_")


class _RealFilesTogether(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return "real" if _is_real(nodeid) else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _RealFilesTogether(config, log)


def as_audited(request):
    if prefix := STANDIN_PATHS.get(request["service"]):
        return request | {"service": "standin", "target": prefix + request["target"]}
    return request


def _finish(config):
    """Leaves the product's requests where the audit looks for them, and stops a cloud that this run started."""
    if RUNNING not in config.stash:
        return
    cloud, earlier = config.stash[RUNNING]
    del config.stash[RUNNING]
    requests = [as_audited(request) for request in cloud.requests()[earlier:]]
    Path(os.environ["LAB_SESSION"], f"{unique('real')}.json").write_text(json.dumps(requests))
    if not os.environ.get("LAB_REAL"):
        cloud.control("down")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    try:
        return (yield)
    finally:
        if not (nextitem and _is_real(nextitem.nodeid)):
            _finish(item.config)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session):
    _finish(session.config)


@pytest.fixture(scope="module")
def real_cloud(request):
    """Guests are handed public names. A test that changes the cloud must change it back."""
    assert _is_real(request.node.nodeid), "only a file named test_real_*.py may use the real cloud"
    stash = request.config.stash
    if RUNNING not in stash:
        if borrowed := os.environ.get("LAB_REAL"):
            cloud = RealCloud(borrowed)
        else:
            ports = " ".join(str(free_port()) for _ in range(11))
            cloud = RealCloud.up(env=os.environ | {"LAB_PORTS": ports})
        stash[RUNNING] = cloud, len(cloud.requests())
    cloud, _ = stash[RUNNING]
    cloud.hand_guests(**WELL_NAMED)
    return cloud


@pytest.fixture
def real_cloud_tenant(real_cloud):
    """A member of a new project, whose stacks are deleted after the test."""
    with real_cloud.user() as user:
        yield user


@pytest.fixture
def real_cloud_hand_guests(real_cloud, real_cloud_tenant):
    """`Cloud.hand_guests`, for one test and its tenant."""

    def hand(addresses):
        real_cloud.hand_guests(**addresses)
        real_cloud_tenant.log_in()

    yield hand
    real_cloud.hand_guests(**WELL_NAMED)


def documented_credential(cloud, rules=ACCESS_RULES):
    """The variables of a credential made as docs/install.md says: an admin of an empty project, under access rules."""
    roles = [{"name": "admin"}, {"name": "reader"}]
    return cloud.user(role="admin").application_credential(roles=roles, access_rules=rules)["env"]


@pytest.fixture(scope="module")
def real_cloud_credential(real_cloud):
    return documented_credential(real_cloud)


@pytest.fixture
def real_cloud_explain(product, real_cloud_credential):
    """explain(stack, section={…}) gives two reports: the `admin`'s, with the documented credential, and the owner's,
    a `member`. `admin=` puts another credential in place of the documented one."""

    def explain(stack, admin=real_cloud_credential, **settings):
        def run(env, settings):
            return product.run("explain", stack.id, "--format", "json", env=env, settings=settings, expect=0).json()

        own_project = {"cloud": settings.get("cloud", {}) | {"single_project": True}}
        return {"admin": run(admin, settings), "member": run(stack.owner.env, settings | own_project)}

    return explain


def assert_causes(reports, *expected, saying=()):
    """Each report has exactly these causes, which between them say these things."""
    assert {who: cause_ids(report) for who, report in reports.items()} == dict.fromkeys(reports, set(expected))
    for who, report in reports.items():
        said = " ".join(words(the_cause(report, cause_id)) for cause_id in expected)
        assert [text for text in saying if text not in said] == [], (who, said)


def unread(report):
    """What the report says that it could not read of the server or its network."""
    return [line for line in report["unchecked"] if "the server" in line or "the guest's network" in line]


def assert_no_cause(reports):
    """No report has a cause, and not for want of an answer from Nova or Neutron."""
    assert_causes(reports)
    assert {who: unread(report) for who, report in reports.items()} == dict.fromkeys(reports, [])


def waiting_stack(owner, network=None, **properties):
    """A stack that waits at `deploy` for its `server`, which has these properties."""
    stack = owner.create(one_deployment(server(network, **properties)))
    stack.wait_deployment("deploy")
    return stack


def hung_cluster(owner):
    """Magnum's cluster, with its network, up to the wait for its master."""
    owner.add_key_pair()
    stack = owner.magnum(neutron=True)
    stack.wait_deployment(MASTER_DEPLOYMENT)
    # Neutron picks addresses at random, and in the reference case no guest has the cloud's own.
    for port in owner.neutron("GET", "/ports?fixed_ips=ip_address%3D10.0.0.10")["ports"]:
        owner.neutron("PUT", f"/ports/{port['id']}", {"port": {"fixed_ips": [{"ip_address": "10.0.0.11"}]}})
    return stack


def wait_server(user, server_id, status, task=None):
    """Waits until Nova shows this status and this task, and returns the server."""

    def look():
        shown = user.nova("GET", f"/servers/{server_id}")["server"]
        assert (shown["status"], shown["OS-EXT-STS:task_state"]) == (status, task)
        return shown

    return eventually(look, f"a server that is {status}", interval=0.5)


def act(user, server_id, action, status, task=None, body=None):
    """Asks Nova for an action, such as os-stop, and waits for the state that follows."""
    user.nova("POST", f"/servers/{server_id}/action", {action: body})
    return wait_server(user, server_id, status, task)


def break_server(user, server_id):
    """Leaves the server in ERROR with a fault, by a rebuild that fails."""
    image = user.nova("GET", f"/servers/{server_id}")["server"]["image"]["id"]
    return act(user, server_id, "rebuild", "ERROR", body={"imageRef": image, "metadata": {"lab_status": "ERROR"}})
