"""Both paths from end to end, with three daemons and the real Heat or the real Kubernetes API."""

from datetime import datetime

import pytest

from harness.balancers import Cluster, ago
from harness.lab import only
from harness.monitoring import Site
from harness.product import eventually
from magnum_cluster import MASTER_DEPLOYMENT
from resources import one_deployment

pytestmark = pytest.mark.needs("monitoring")

FIRING, RESOLVED = "tickets: firing HeatStackStalled", "tickets: resolved HeatStackStalled"
# Seconds. Other tests share the lab.
SLOW_HEAT = 600


@pytest.mark.parametrize("blocker", ["deploy", pytest.param(MASTER_DEPLOYMENT, marks=pytest.mark.full)])
def test_a_stuck_stack_is_told_once_and_early_and_resolves_after_its_signal(product, lab, tenant, receiver, blocker):
    stack = tenant.magnum(timeout=60) if blocker == MASTER_DEPLOYMENT else tenant.create(one_deployment(), timeout=60)
    stack.wait_deployment(blocker)
    # Only this wait is cut short, so that no other step stalls on a busy machine.
    allowance = [{"path": blocker, "wait": "15s"}]
    poll = {"interval": "2s", "request_timeout": "5m"}
    site = Site(product, receiver, [lab.env] * 3, only(tenant, poll=poll, allowance=allowance))
    report, *_ = [daemon.wait_verdict(stack.id, "stalled", timeout=SLOW_HEAT) for daemon in site.daemons]
    site.wait_told(FIRING, stack_id=stack.id)
    start, deadline = (datetime.fromisoformat(report["stack"][key]) for key in ("started_at", "deadline"))
    assert datetime.now(start.tzinfo) < start + (deadline - start) / 2
    for path in site.paths:
        [message] = eventually(lambda path=path: path.chat(stack.id), "the chat message")
        print(message["title"], message["text"], sep="\n")
        assert f"for {blocker}, times out in" in message["title"]
    site.settle()
    stack.signal(blocker)
    for daemon in site.daemons:
        daemon.wait_verdict(stack.id, "progressing", "completed", timeout=SLOW_HEAT)
    site.wait_told(RESOLVED, stack_id=stack.id)
    site.settle()
    site.assert_story(FIRING, RESOLVED, stack_id=stack.id)


def test_stuck_machines_give_one_alert_for_their_cluster_which_outlives_a_restart(product, kube, receiver):
    cluster = Cluster(kube.serve("v1beta2"), "OpenStack", "kube-x7", {}, {})
    for name in ("first", "second"):
        cluster.machine(name, status={"phase": "Provisioning", "lastUpdated": ago(20)})
    site = Site(product, receiver, [{}], {"balancers": {"kubeconfig": kube.kubeconfig, "interval": "1s"}})
    ours = {"cluster": "kube-x7"}
    site.wait_told("tickets: firing ClusterMachineStuck", **ours)
    [by_rules], [direct] = site.wait_active("ClusterMachineStuck warning", **ours)
    assert by_rules["labels"] == direct["labels"]
    assert by_rules["annotations"]["summary"] == direct["annotations"]["summary"]
    assert direct["annotations"]["summary"].endswith("/kube-x7: machine first is stuck (2 findings)")
    site.daemons[0].restart()
    site.settle()
    site.assert_story("tickets: firing ClusterMachineStuck", **ours)
    for name in ("first", "second"):
        cluster.delete("Machine", name)
    site.wait_told("tickets: resolved ClusterMachineStuck", **ours)
