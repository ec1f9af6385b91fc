"""What the product costs the real Heat, and `explain` beside the `openstack` command."""

import os
import statistics
import subprocess
import time

from benchmarks.figures import Row, cpu_seconds, quickened, require_stalled, wait_polls
from cloud import WELL_NAMED, Cloud
from magnum_cluster import MASTER_DEPLOYMENT
from real.cloud import RealCloud

STACKS, POLLS, ROUNDS = 20, 24, 5


def stuck_stacks(lab, count):
    """Afterwards Heat is restarted. The stacks stay as they are, but no worker burns CPU on them any more."""
    tenant, stacks = lab.user(), []
    while len(stacks) < count:
        batch = [tenant.magnum(timeout=600) for _ in range(min(4, count - len(stacks)))]
        for stack in batch:
            stack.wait_deployment(MASTER_DEPLOYMENT)
        # The last resources beside the deployment take a moment more.
        for stack in batch:
            while sum(row["resource_status"] == "CREATE_IN_PROGRESS" for row in stack.resources().values()) > 3:
                time.sleep(0.5)
        stacks += batch
        lab.control("kill-heat")
        lab.control("start-heat")
    return stacks


class HeatCpu:
    """CPU time of Heat's API, its engine and their database, less what they use at rest."""

    def __init__(self, lab):
        self.pids, self.at_rest = [int((lab.folder / f"{name}.pid").read_text()) for name in ("heat", "db")], 0
        seconds, _ = self.of(lambda: time.sleep(10))
        self.at_rest = seconds / 10

    def of(self, work):
        """The seconds, and what `work` returned."""
        before, began = sum(map(cpu_seconds, self.pids)), time.monotonic()
        result = work()
        return sum(map(cpu_seconds, self.pids)) - before - self.at_rest * (time.monotonic() - began), result


def cost_to_heat(product, lab, stacks):
    def list_every_tree():
        for stack in stacks:
            lab.admin.heat("GET", f"{stack.path}/resources?nested_depth=5")

    list_every_tree()
    cpu = HeatCpu(lab)
    listing = statistics.median(cpu.of(list_every_tree)[0] for _ in range(ROUNDS))
    daemon = product.daemon(env=lab.env, settings=quickened(1.5) | {"verdict": {"allowance_max": "1s"}})
    require_stalled(daemon, len(stacks))
    # Time for it to read the finished parts of each tree too.
    wait_polls(daemon, 12)
    seconds, polls = cpu.of(lambda: wait_polls(daemon, POLLS))
    daemon.stop()
    measure = f"Heat's CPU for each poll with {len(stacks)} stuck stacks, over that of listing every tree"
    detail = f"{seconds / polls * 1000:.0f} ms over {listing * 1000:,.0f} ms"
    return Row(measure, seconds / polls / listing, "", 0.25, 0.10, detail)


def explain_beside_openstack(product, lab, stack):
    def seconds(command):
        began = time.perf_counter()
        done = subprocess.run(command, env=product.environment(lab.env), capture_output=True, text=True, check=True)
        assert "master_config_deployment" in done.stdout, done.stdout
        return time.perf_counter() - began

    commands = [
        product.command("explain", stack.id),
        [lab.venv / "bin/openstack", "stack", "resource", "list", "-n", "5", stack.id],
    ]
    # In turns, so that both meet the same load. The first round only warms the caches.
    rounds = [[seconds(command) for command in commands] for _ in range(1 + 2 * ROUNDS)][1:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    measure = "Time of `explain`, over that of `openstack stack resource list -n 5`"
    return Row(measure, ours / theirs, "", 0.20, 0.10, f"{ours:.2f} s over {theirs:.2f} s")


def measure(product, size):
    lab = Cloud.up("new", product.folder / "lab", os.environ | {"LAB_OWNER": str(os.getpid())})
    try:
        stacks = stuck_stacks(lab, max(1, round(STACKS * size)))
        yield cost_to_heat(product, lab, stacks)
    finally:
        lab.control("down")


def explain(product, size):
    cloud = RealCloud.up(product.folder / "cloud", os.environ | {"LAB_OWNER": str(os.getpid())})
    try:
        cloud.hand_guests(**WELL_NAMED)
        stack = cloud.user().magnum(timeout=600, neutron=True)
        stack.wait_deployment(MASTER_DEPLOYMENT)
        yield explain_beside_openstack(product, cloud, stack)
    finally:
        cloud.control("down")
