"""How long an operator waits for a verdict under the default budget, against the simulated Heat."""

import time

from benchmarks.figures import PATIENCE, Row, quickened, wait_polls
from harness.product import eventually
from harness.sim import HOUR, MINUTE, Sim, faults, shapes

STALLED, OLD_FAILURES, WORKERS, BUSY_POLLS = 1000, 200, 500, 20
BUSY_CLUSTERS, BUSY_WORKERS, VICTIMS = 4, 200, 3
DEFAULTS = {"poll": {"interval": "30s"}}
# Five times as fast, which leaves each poll the same 600 requests.
SPED_UP = quickened(6, requests_per_second=100)


def begins_poll(request):
    return request.call == "stacks" and request.value("status") == "IN_PROGRESS" and "marker" not in request.query


def busy_cluster(sim, name, workers, each_poll):
    """A cluster that builds its workers, of which so many finish before each poll."""
    cluster = sim.stack(name, shapes.magnum(workers=workers), age=2 * MINUTE, project="busy")
    waiting = cluster.signal("*master_config*", ago=MINUTE).waiting("*node_config*")

    def stir(request, normal, cleared):
        for _ in range(min(each_poll, len(waiting) - 1) if begins_poll(request) else 0):
            cluster.signal(waiting.pop(0).path, ago=2)
        return normal()

    sim.heat.fault(stir, calls="stacks")
    return cluster


def first_verdicts(product, size):
    count = max(1, round(STALLED * size))
    with Sim() as sim:
        sim.crowd(count, projects=20, age=20 * MINUTE)
        for stack in sim.crowd(round(OLD_FAILURES * size), shapes.deployments(), name="old", age=10 * HOUR):
            stack.fail(ago=9 * HOUR)
        daemon, began = product.daemon(env=sim.env(), settings=DEFAULTS), time.monotonic()
        eventually(lambda: daemon.metric("stacks", verdict="stalled") == count, "every verdict", PATIENCE, 0.5)
        requests, seconds = len(sim.calls(service="heat")), time.monotonic() - began
        daemon.stop()
    measure = f"Heat requests for each stack until {count:,} stalled Magnum stacks all have a verdict"
    return Row(measure, requests / count, "", 5, 3, f"{seconds:.0f} s")


def one_busy_cluster(product, size):
    workers = max(20, round(WORKERS * size))
    with Sim() as sim:
        cluster = busy_cluster(sim, "big", workers, each_poll=5)
        daemon = product.daemon(env=sim.env(), settings=SPED_UP)
        daemon.wait_verdict(cluster.id, "progressing", timeout=PATIENCE)
        wait_polls(daemon, BUSY_POLLS)
        daemon.stop()
        polls = [0]
        for request in sim.calls(service="heat"):
            polls += [0] * begins_poll(request)
            polls[-1] += 1
    whole = polls[1:-1]
    measure = f"Heat requests for each poll of a busy {workers}-worker cluster"
    return Row(measure, sum(whole) / len(whole), "", 60, 20, f"at most {max(whole)}")


def beside_busy_clusters(product, size):
    with Sim() as sim:
        for number in range(BUSY_CLUSTERS):
            busy_cluster(sim, f"big-{number}", max(20, round(BUSY_WORKERS * size)), each_poll=1)
        daemon, waits = product.daemon(env=sim.env(), settings=SPED_UP), []
        for number in range(VICTIMS):
            # It appears just after a list, when the busy clusters are about to be read.
            with sim.heat.fault(faults.slow(0), calls="resources") as fault:
                eventually(lambda fault=fault: fault.hits, "a walk", PATIENCE, 0.01)
            since, victim = len(sim.requests), sim.stack(f"victim-{number}", age=20 * MINUTE, project="other")
            daemon.wait_verdict(victim.id, "stalled", timeout=PATIENCE)
            waits.append(sum(map(begins_poll, sim.calls(since=since))))
        daemon.stop()
    measure = f"Polls until another project's stall is reported, beside {BUSY_CLUSTERS} busy clusters"
    return Row(measure, max(waits), "", 2, 1, f"the worst of {VICTIMS}")


def measure(product, size):
    for part in (first_verdicts, one_busy_cluster, beside_busy_clusters):
        yield part(product, size)
