"""Stuck machines in both versions of Cluster API, and the ways in which reading Kubernetes goes wrong."""

import json
import uuid

import pytest

from harness.balancers import Cluster, ago, cause_ids, condition, places
from harness.product import eventually, free_port

MAGNUM_CLUSTER = "f4886345-0000-4000-8000-000000000001"


@pytest.fixture(scope="module", params=["v1beta1", "v1beta2"])
def version(request):
    return request.param


def without_balancer(kube, version="v1beta2", **metadata):
    return Cluster(kube.serve(version), "OpenStack", "kube-x7", {}, {}, **metadata)


def sweep(product, kubeconfig, expect, *flags, **balancers):
    flags = ["--kubeconfig", kubeconfig, "--format", "json", *flags]
    result = product.run("balancers", *flags, settings={"balancers": balancers}, expect=expect)
    assert "canary" not in result.output
    return result.json()


def conditions(version, *found):
    """v1beta1 keeps the newer conditions apart from the older."""
    return {"v1beta2": {"conditions": found}} if version == "v1beta1" else {"conditions": found}


def test_a_stuck_machine_has_its_phase_its_time_and_its_deepest_condition(kube, product, version):
    cluster = without_balancer(kube, version, labels={"cluster-uuid": MAGNUM_CLUSTER})
    since = ago(20)
    summary, bootstrapped = condition("Ready", reason="NotReady"), condition("BootstrapConfigReady", "True")

    def machine(name, phase, *found, instance=None, since=since, **metadata):
        status = {"phase": phase, "lastUpdated": since} | conditions(version, summary, condition("Deleting"), *found)
        cluster.machine(name, instance, status=status, **metadata)

    machine("no-server", "Provisioning", bootstrapped, condition("InfrastructureReady", reason="NotReady"))
    no_host = condition("InstanceReady", reason="InstanceCreateFailed", message="No valid host\x1b[2J was found")
    cluster.patch("OpenStackMachine", "no-server", status={"conditions": [condition("Paused"), summary, no_host]})
    no_node = condition("NodeHealthy", "Unknown", "NodeDoesNotExist")
    machine("no-node", "Provisioned", bootstrapped, condition("InfrastructureReady", "True"), no_node, instance="a")
    machine("no-network", "Pending", condition("BootstrapConfigReady", reason="NotReady"), labels=[])
    cluster.patch("Cluster", "kube-x7", status=conditions(version, condition("InfrastructureReady")))
    no_router = condition("RouterReady", reason="RouterReconcileFailed")
    cluster.patch("OpenStackCluster", "kube-x7", status={"conditions": [summary, no_router]})
    machine("young", "Provisioning", since=ago(0))
    machine("running", "Running", no_node, instance="b")
    machine("leaving", "Provisioning", finalizers=["example.com/hold"])
    cluster.delete("Machine", "leaving")

    findings = sweep(product, kube.kubeconfig, 2)["findings"]
    assert {f["machine"]: (f["phase"], f["causes"][0]["summary"]) for f in findings} == {
        "no-server": ("Provisioning", "InstanceReady of OpenStackMachine no-server is False (InstanceCreateFailed)."),
        "no-node": ("Provisioned", "NodeHealthy of Machine no-node is Unknown (NodeDoesNotExist)."),
        "no-network": ("Pending", "RouterReady of OpenStackCluster kube-x7 is False (RouterReconcileFailed)."),
    }
    assert {(f["id"], f["since"], f["magnum_cluster"]) for f in findings} == {("machine_stuck", since, MAGNUM_CLUSTER)}
    text = product.run("balancers", "--kubeconfig", kube.kubeconfig, expect=2).stdout
    assert MAGNUM_CLUSTER in text and "No valid host" in " ".join(text.split()) and "\x1b" not in text
    assert sweep(product, kube.kubeconfig, 0, stuck_after="2h")["checked"]["machines"] == 6


def test_the_older_conditions_and_a_paused_cluster(kube, product, version):
    cluster = without_balancer(kube, version)
    waiting = condition("BootstrapReady", reason="WaitingForControlPlaneAvailable")
    cluster.machine("worker", labels=[], status={"phase": "Pending", "conditions": [waiting]})
    cluster.patch("Cluster", "kube-x7", spec={"paused": True})
    [finding] = sweep(product, kube.kubeconfig, 2)["findings"]
    assert cause_ids(finding) == ["cluster_paused", "condition_not_true"]
    assert "WaitingForControlPlaneAvailable" in finding["causes"][1]["summary"]


@pytest.mark.full
def test_every_page_of_a_long_list_is_read(kube, product):
    cluster = without_balancer(kube)
    for number in range(260):
        status = {"phase": "Pending" if number == 259 else "Running", "lastUpdated": ago(60)}
        kube.create("Machine", cluster.namespace, f"m{number:03}", {"clusterName": cluster.name}, status)
    assert places(sweep(product, kube.kubeconfig, 2)) == [("machine_stuck", "m259", "", "")]


def test_rights_in_one_namespace_are_enough_for_that_namespace(kube, product):
    ours, theirs = without_balancer(kube), without_balancer(kube)
    for cluster in (ours, theirs):
        cluster.machine("stuck", status={"phase": "Pending"})
    account, rbac = f"narrow-{uuid.uuid4().hex}", "rbac.authorization.k8s.io"
    kube.call("POST", "/api/v1/namespaces/heat-watchdog/serviceaccounts", {"metadata": {"name": account}})
    binding = {
        "metadata": {"name": account},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "heat-watchdog"},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "heat-watchdog"}],
    }
    kube.call("POST", f"/apis/{rbac}/v1/namespaces/{ours.namespace}/rolebindings", binding)
    token = kube.token_of(account)
    eventually(lambda: kube.send("GET", kube.path("Machine", ours.namespace), token=token).status == 200, "the rights")
    narrow = kube.write_kubeconfig({"token": token})

    assert "rbac.yaml" in sweep(product, narrow, 3)["unchecked"][0]
    assert [f["namespace"] for f in sweep(product, narrow, 2, namespaces=[ours.namespace])["findings"]] == [
        ours.namespace
    ]
    ignoring = sweep(product, kube.kubeconfig, 2, ignore=[f"{ours.namespace}/kube-*"])
    assert [finding["namespace"] for finding in ignoring["findings"]] == [theirs.namespace]
    assert kube.send("GET", "/api/v1/secrets", token=kube.token).status == 403


def test_a_kubeconfig_that_does_not_work_says_why_and_shows_no_secret(kube, product):
    kube.serve("v1beta2")

    def reason(kubeconfig, *flags):
        result = sweep(product, kubeconfig, 3, *flags)
        assert (result["findings"], result["sources"]) == ([], {"kubernetes": False})
        return result["unchecked"][0]

    def login_program(script):
        program = {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}
        return kube.write_kubeconfig({"exec": program})

    (broken := product.folder / "broken").write_text("users:\n- name: a\n  user: {token: canary-token\nclusters: [\n")
    (huge := product.folder / "huge").write_text("#" * (5 << 20))
    assert "No such file" in reason(product.folder / "absent")
    assert "not a regular file" in reason(product.folder)
    assert "larger than 4 MiB" in reason(huge)
    assert "not a valid kubeconfig, at line" in reason(broken)
    assert "one of: lab" in reason(kube.kubeconfig, "--context", "other")
    assert "refused the credentials" in reason(kube.write_kubeconfig({"token": "canary-wrong"}))
    assert "Connection refused" in reason(kube.write_kubeconfig({}, f"https://127.0.0.1:{free_port()}"))
    assert "login program" in reason(login_program("echo canary-token; exit 1"))

    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    sweep(product, login_program(f"echo '{json.dumps(credential | {'status': {'token': kube.token}})}'"), 0)
    typed = kube.write_kubeconfig({"token": kube.token}, server=kube.url + "/")
    typed.write_text(typed.read_text(), encoding="utf-8-sig", newline="\r\n")
    sweep(product, typed, 0)


@pytest.mark.full
def test_heat_is_watched_however_many_login_programs_hang(kube, product, sim):
    started = product.folder / "started"
    script = f"echo >> {started}; exec sleep 600"
    program = {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}
    settings = {
        "balancers": {"kubeconfig": kube.write_kubeconfig({"exec": program}), "interval": "100ms"},
        "poll": {"request_timeout": "1s"},
    }
    daemon = product.daemon(env=sim.env(), settings=settings)
    # More than the runtime has threads for blocking work.
    eventually(lambda: len(started.read_text()) >= 9, "the programs to pile up")
    eventually(lambda: daemon.get("/api/v1/balancers").status == 200, "the first sweep")
    eventually(lambda: "did not finish" in daemon.get("/api/v1/balancers").json()["unchecked"][0], "the reason")
    daemon.wait_polls(2, result="ok")


def test_check_tries_the_kubeconfig(kube, product):
    without_balancer(kube)

    def line(kubeconfig, expect):
        result = product.run(
            "check", "--format", "json", settings={"balancers": {"kubeconfig": kubeconfig}}, expect=expect
        )
        return next(line["detail"] for line in result.json()["checks"] if line["name"] == "kubernetes")

    assert line(kube.kubeconfig, 0) == "it lists 1 cluster"
    assert "refused the credentials" in line(kube.write_kubeconfig({"token": "wrong"}), 3)


def test_with_no_source_the_command_says_what_to_give(product):
    result = product.run("balancers", expect=3)
    assert "--kubeconfig" in result.stderr and not result.stdout
