"""Plays the demo's stories on new labs, and records each: record_demo.py BINARY FOLDER [stacks|cluster]."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cloud import SILENT_HANG, WELL_NAMED, Cloud
from harness.controllers import refusal
from harness.magnum import HEAT_CONF, Magnum, boot_servers
from harness.product import Processes
from magnum_cluster import MASTER_DEPLOYMENT
from resources import deployment, one_deployment, one_wait_condition, resource, server

BINARY, FOLDER = map(Path, sys.argv[1:3])
WORKER_DEPLOYMENTS = [f"kube_minions/{number}/node_config_deployment" for number in range(3)]


def record(name, stack, verdict, causes=(), env=None):
    """A recording that tells another story than the expected one is not kept."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "recording.json"
        command = [BINARY, "explain", stack.id, "--format", "json", "--save", file]
        report = json.loads(subprocess.check_output(command, env=stack.owner.cloud.env | (env or {})))
        told = report["verdict"], sorted(cause["id"] for cause in report["causes"])
        if told != (verdict, sorted(causes)):
            sys.exit(f"{name}: expected {verdict} with {causes}, but got {told}")
        (FOLDER / f"{name}.json").write_text(file.read_text())
    print(f"{name}.json:", *told, flush=True)


def play_stacks(cloud):
    cloud.hand_guests(**SILENT_HANG)
    demo = cloud.log_in("demo")
    silent = demo.magnum("deb-qybmbhpbf6oi", timeout=60, neutron=True)
    silent.wait_deployment(MASTER_DEPLOYMENT)
    both = ["callback_unresolvable", "callback_inside_guest_subnet"]
    record("silent-hang", silent, "progressing", both)
    doomed = demo.magnum("deb-h3kfw7zn2xqa", timeout=2, neutron=True)
    doomed.wait_deployment(MASTER_DEPLOYMENT)

    cloud.hand_guests(**WELL_NAMED)
    acme = cloud.log_in("acme")
    queue = acme.create(one_wait_condition(count=3, timeout=3000), "message-queue")
    queue.notify("handle", status="SUCCESS", id="broker-0")
    steps = {"migrate": deployment(after="deploy"), "open_doors": resource("None", after="migrate")}
    hooked = {"resource_registry": {"resources": {"migrate": {"hooks": "pre-create"}}}}
    shop = acme.create(one_deployment(server(cloud.network(), name="shop-db")) | steps, "shop", environment=hooked)
    shop.signal("deploy")
    shop.wait_event("migrate", "paused until Hook")
    public = {"auth_url": WELL_NAMED["keystone"] + "/v3", "magnum_url": "https://magnum.cloud.example.com/v1"}
    done, healthy = (
        acme.magnum(name, neutron=True, number_of_minions=3, **public)
        for name in ("ci-m4tq6vd2ls5e", "prod-x7c2jr5wn3ub")
    )
    for path in (MASTER_DEPLOYMENT, "kube_cluster_deploy", *WORKER_DEPLOYMENTS):
        done.signal(path)
    record("completed", done.wait_status("CREATE_COMPLETE"), "completed")
    for path in (MASTER_DEPLOYMENT, "kube_cluster_deploy", WORKER_DEPLOYMENTS[0]):
        healthy.signal(path)
    healthy.wait_resource("kube_minions/0", "COMPLETE")
    for path in WORKER_DEPLOYMENTS[1:]:
        healthy.wait_deployment(path)
    record("healthy", healthy, "progressing")

    record("wait-condition", queue, "progressing", ["signals_partial"])
    record("hook", shop, "progressing", ["hook_waiting"])
    cloud.hand_guests(**SILENT_HANG)
    record("timed-out", doomed.wait_status("CREATE_FAILED"), "timed_out", both)


def play_cluster(cloud):
    """A real Magnum and magnum-capi-helm begin it. The controllers' part is written as in the tests."""
    message = "Quota exceeded for cores: Requested 2, but already used 20 of 20 cores"
    forbidden = {"forbidden": {"code": 403, "message": message}}
    error = refusal("POST https://compute.cloud.example.com/v2.1/servers", 403, forbidden, "[200 202]")
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
        magnum = Magnum(processes, cloud)
        made = magnum.create("helm", cloud.log_in("acme"), "analytics", node_count=3)
        cluster = made.cluster(workers=3).begin(ago=5)
        cluster.first.stage, cluster.addons = "running", dict.fromkeys(cluster.addons, "Deployed")
        for worker in cluster.machines[1:]:
            worker.stage, worker.detail = "refused", error
            failed = f"Failed to create server {worker.name}: {error}"
            cluster.event("OpenStackServer", worker.name, "Failedcreateserver", failed, ago=1)
        with magnum.asleep():
            boot_servers(cloud, magnum.kube.write(cluster.reconcile(ago=1)), made.owner.project_id)
            made.age(5)
        env = {
            "HEAT_WATCHDOG_CLUSTERS__ENABLED": "true",
            "HEAT_WATCHDOG_CLUSTERS__KUBECONFIG": str(magnum.kube.kubeconfig),
        }
        record("cluster", made, "progressing", ["quota_exceeded"], env)


FOLDER.mkdir(exist_ok=True)
PLAYS = {"stacks": (play_stacks, ""), "cluster": (play_cluster, HEAT_CONF)}
for play, heat_conf in (PLAYS[name] for name in sys.argv[3:] or PLAYS):
    lab = Cloud.up("new", env=os.environ | {"LAB_OWNER": str(os.getpid()), "LAB_HEAT_CONF": heat_conf})
    try:
        play(lab)
    finally:
        lab.control("down")
