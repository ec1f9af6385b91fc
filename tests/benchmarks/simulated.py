"""Requests, memory and CPU time at scale, against the simulated Heat."""

import functools
import http.client
import statistics
import time
from typing import NamedTuple

from benchmarks.figures import PATIENCE, Row, cpu_seconds, mebibytes, quickened, require_stalled, wait_polls
from harness.product import eventually
from harness.sim import MINUTE, Sim, shapes

RUNNING, FINISHED, RESOURCES = 1000, 20_000, 1000
# Ten times the size may cost this many times as much.
LINEAR = 12
# A whole number of the rounds in which quiet stacks are looked at.
POLLS = 12
UNLIMITED = {"requests_per_second": 1_000_000}
STALLED = {"age": 40 * MINUTE, "timeout": 600}


class Sweep(NamedTuple):
    cpu: float
    peak: float


class Watch(NamedTuple):
    poll_cpu: float
    requests: float
    memory: float
    peak: float
    scrape: float
    scrape_bytes: int


def cloud(times):
    sim = Sim()
    sim.finished(round(FINISHED * times))
    sim.crowd(running(times), projects=100, **STALLED)
    return sim


def running(times):
    return max(1, round(RUNNING * times))


def first_sweep(product, sim, stacks, repeats):
    """From the start until every stack is read. The interval is so long that no second poll adds to it."""
    sweeps = []
    for _ in range(repeats):
        daemon = product.daemon(env=sim.env(), settings=quickened(3600, **UNLIMITED))
        eventually(lambda daemon=daemon: daemon.health()["polls"], "the first poll", PATIENCE, 0.25)
        sweeps.append((cpu_seconds(daemon.process.pid), mebibytes(daemon.process.pid, "VmHWM")))
        require_stalled(daemon, stacks)
        daemon.stop()
        sim.requests.clear()
    return Sweep(*map(statistics.median, zip(*sweeps, strict=True)))


def scrape(daemon):
    """The median seconds until the last byte, and the bytes."""
    connection, times = http.client.HTTPConnection("127.0.0.1", daemon.port), []
    buffer = bytearray(1 << 16)
    for _ in range(21):
        began = time.perf_counter()
        connection.request("GET", "/metrics")
        # Into one small buffer, so that this client's own allocations are not timed.
        reply, size = connection.getresponse(), 0
        while count := reply.readinto(buffer):
            size += count
        times.append(time.perf_counter() - began)
        # Spread over several polls, so that no cache serves them all.
        time.sleep(0.1)
    connection.close()
    return statistics.median(times), size


def settle(sim, daemon, interval):
    """Until the daemon has read the finished parts of each tree too, which it does when it has time to spare."""
    while True:
        since = len(sim.requests)
        wait_polls(daemon, 4, interval / 5)
        if all(request.value("limit") == "1" for request in sim.calls("events", since=since)):
            return


def watch(product, sim, stacks, interval, polls=POLLS):
    """The steady state, after every stack has been read."""
    daemon = product.daemon(env=sim.env(), settings=quickened(interval, **UNLIMITED))
    require_stalled(daemon, stacks)
    settle(sim, daemon, interval)
    pid, since, cpu = daemon.process.pid, len(sim.requests), cpu_seconds(daemon.process.pid)
    polls = wait_polls(daemon, polls, interval / 5)
    cpu, requests = cpu_seconds(pid) - cpu, len(sim.requests) - since
    scraped = scrape(daemon)
    figures = Watch(cpu / polls, requests / polls, mebibytes(pid), mebibytes(pid, "VmHWM"), *scraped)
    daemon.stop()
    return figures


def scale(product, size):
    with Sim() as sim:
        sim.finished(round(FINISHED * size))
        idle = watch(product, sim, 0, 0.25, polls=40)
    yield Row("Requests for each poll when no stack runs", idle.requests, "", 2, 1)
    yield Row("Resident memory, idle", idle.memory, "MiB", 20, 12)

    with cloud(size) as sim:
        busy = watch(product, sim, running(size), 1)
    among = f"{running(size):,} running Magnum stacks among {round(FINISHED * size):,} finished ones"
    yield Row(f"Resident memory with {among}", busy.memory, "MiB", 64, 32, f"peak {busy.peak:.1f}")
    yield Row("A scrape at that size", busy.scrape * 1000, "ms", 50, 10, f"{busy.scrape_bytes // 1024:,} KiB")
    yield Row("Our CPU for each poll at that size", busy.poll_cpu * 1000, "ms", detail=f"{busy.requests:.0f} requests")


def growth(about, measure, small, large, unit):
    return Row(f"{about}: {measure}", large / small, "times", LINEAR, detail=f"{small:.3g} to {large:.3g} {unit}")


def tenfold(product, size):
    figures = []
    for times, repeats in [(size, 3), (10 * size, 1)]:
        with cloud(times) as sim:
            stacks = running(times)
            figures.append((first_sweep(product, sim, stacks, repeats), watch(product, sim, stacks, max(1, times))))
    (sweep, steady), (large_sweep, large_steady) = figures
    row = functools.partial(growth, f"From {running(size):,} to {running(10 * size):,} stacks")
    yield row("CPU of the first sweep", sweep.cpu, large_sweep.cpu, "s")
    yield row("CPU for each poll", steady.poll_cpu, large_steady.poll_cpu, "s")
    yield row("a scrape", steady.scrape * 1000, large_steady.scrape * 1000, "ms")
    yield row("peak memory", steady.peak, large_steady.peak, "MiB")

    resources, sweeps = max(10, round(RESOURCES * size)), []
    for count in (resources, 10 * resources):
        with Sim() as sim:
            sim.stack("wide", shapes.wide(count), **STALLED)
            sweeps.append(first_sweep(product, sim, 1, 3))
    row = functools.partial(growth, f"One stack, from {resources:,} to {10 * resources:,} resources")
    yield row("CPU", sweeps[0].cpu, sweeps[1].cpu, "s")
    yield row("peak memory", sweeps[0].peak, sweeps[1].peak, "MiB")
