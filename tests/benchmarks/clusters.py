"""Requests and memory with many clusters, against the simulated Magnum and management cluster."""

import collections

from benchmarks.figures import PATIENCE, Row, cpu_seconds, mebibytes, quickened
from benchmarks.simulated import UNLIMITED
from harness.cluster_sim import ClusterSim
from harness.product import eventually

CLUSTERS, MACHINES_EACH = 500, 10
# One cluster in this many is stalled. The others are finished.
STALLED_ONE_IN = 10
# A whole number of the rounds in which Magnum and the evidence are read.
SWEEPS, INTERVAL = 8, 4


def fill(sim, count, machines):
    """Returns how many are stalled: those whose servers are all up, and none of them a node."""
    for number in range(count):
        driver, is_stalled = ("helm", "vexxhost")[number // STALLED_ONE_IN % 2], number % STALLED_ONE_IN == 0
        ago, project = 40 if is_stalled else 3000, f"tenant-{number % 100}"
        record = sim.create(f"cluster-{number}", ago, driver, project, workers=machines - 1)
        record.below.begin(ago).finish(ago - 5, "booted" if is_stalled else "running")
        sim.write(record if is_stalled else record.become("CREATE_COMPLETE", ago - 5))
    return len(range(0, count, STALLED_ONE_IN))


def watch(product, count, machines):
    """The requests of a sweep by service, its CPU time, and the daemon's peak memory."""
    folder = product.folder / f"sim-{count}-{machines}"
    folder.mkdir()
    with ClusterSim(folder) as sim:
        stalled = fill(sim, count, machines)
        # The defaults' proportions: Magnum every second sweep, and the evidence every fourth.
        clusters = sim.settings(interval=f"{INTERVAL}s", magnum_interval=f"{2 * INTERVAL}s")
        daemon = product.daemon(env=sim.env(), settings=quickened(INTERVAL, **UNLIMITED) | {"clusters": clusters})

        def begun():
            """The place of each sweep's list of Clusters among the requests."""
            return [
                place
                for place, request in enumerate(sim.requests)
                if request.path.endswith("/clusters") and request.service == "kubernetes"
            ]

        def wait_sweeps(more):
            target = len(begun()) + more
            eventually(lambda: len(begun()) >= target, f"{more} sweeps", PATIENCE)
            return begun()[target - 1], cpu_seconds(daemon.process.pid)

        def has_judged():
            return (daemon.metric("cluster_verdict", verdict="stalled") or 0) == stalled

        eventually(has_judged, f"{stalled} stalled clusters", PATIENCE, 1)
        (first, cpu_before), (last, cpu_after) = wait_sweeps(2), wait_sweeps(SWEEPS)
        for path in ("/metrics", "/api/v1/stacks", "/"):
            daemon.get(path)
        requests = collections.Counter(request.service for request in sim.requests[first:last])
        del requests["heat"]
        peak = mebibytes(daemon.process.pid, "VmHWM")
        daemon.stop()
    return {service: total / SWEEPS for service, total in requests.items()}, (cpu_after - cpu_before) / SWEEPS, peak


def measure(product, size):
    count = max(1, round(CLUSTERS * size))
    _, _, idle = watch(product, 0, 0)
    few, _, _ = watch(product, count, 1)
    many, cpu, peak = watch(product, count, MACHINES_EACH)
    about = f"{count:,} clusters with {count * MACHINES_EACH:,} machines"
    by_service = ", ".join(f"{total:.3g} to {service}" for service, total in sorted(many.items()))
    yield Row(f"Requests for each sweep of {about}", sum(many.values()), detail=by_service)
    # The slack is for a read that falls just inside the sweeps that are counted, or just outside.
    growth = sum(many.values()) / sum(few.values())
    yield Row(
        "Those, against the requests with a tenth of the machines",
        growth,
        "times",
        1.1,
        detail=f"{sum(few.values()):.3g} then",
    )
    yield Row(
        "Peak memory at that size, over that with no cluster",
        peak - idle,
        "MiB",
        64,
        detail=f"{idle:.1f} to {peak:.1f}",
    )
    yield Row("Our CPU for each sweep at that size", cpu * 1000, "ms")
