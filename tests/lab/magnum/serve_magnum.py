"""Magnum's API and conductor in one process, joined by an in-memory transport: serve_magnum.py PORT LAB_FOLDER.

While the lab's folder holds `magnum-asleep`, the conductor runs no periodic task: no heartbeat and no status sync.
It then writes `magnum-sleeps`, once the last sync has ended.
"""

import os
import sys

PORT, FOLDER = sys.argv[1:]
sys.argv = ["magnum", "--config-file", f"{FOLDER}/magnum.conf"]
os.environ["EVENTLET_NO_GREENDNS"] = "yes"
# Magnum chooses eventlet here, before other imports.
import magnum.cmd  # noqa: E402, F401

# isort: split
import socket  # noqa: E402
from pathlib import Path  # noqa: E402
from socketserver import ThreadingMixIn  # noqa: E402
from types import SimpleNamespace  # noqa: E402
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server  # noqa: E402

import loopback  # noqa: E402
import recorder  # noqa: E402

loopback.confine()
socket.getfqdn = lambda name="": "localhost"

from magnum.api import app  # noqa: E402
from magnum.cmd import conductor  # noqa: E402
from magnum.service.periodic import ClusterUpdateJob, MagnumPeriodicTasks  # noqa: E402
from magnum.servicegroup.magnum_service_periodic import MagnumServicePeriodicTasks  # noqa: E402
from oslo_service import loopingcall  # noqa: E402
from oslo_service.periodic_task import PeriodicTasks  # noqa: E402

# Seconds, in place of 10 and 60, for which Magnum has no setting.
MagnumPeriodicTasks._periodic_spacing["sync_cluster_status"] = 2
MagnumServicePeriodicTasks._periodic_spacing["update_magnum_service"] = 2
run_tasks, sync, syncing = PeriodicTasks.run_periodic_tasks, ClusterUpdateJob.update_status, set()


def run_tasks_unless_asleep(*args, **options):
    if not Path(FOLDER, "magnum-asleep").exists():
        return run_tasks(*args, **options)
    if not syncing:
        Path(FOLDER, "magnum-sleeps").touch()
    return 1


def sync_one_at_a_time(job):
    """On busy cores a cluster's sync can outlast the shortened period, and they would pile up."""
    if job.cluster.uuid in syncing or Path(FOLDER, "magnum-asleep").exists():
        raise loopingcall.LoopingCallDone()
    syncing.add(job.cluster.uuid)
    try:
        sync(job)
    finally:
        syncing.remove(job.cluster.uuid)


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256


class Handler(WSGIRequestHandler):
    def get_environ(self):
        if self.headers.get("User-Agent", "").startswith(recorder.AGENT):
            recorder.record(FOLDER, "magnum", self.command, self.path)
        return super().get_environ()


def serve_api():
    make_server("127.0.0.1", int(PORT), app.load_app(), Server, Handler).serve_forever()


PeriodicTasks.run_periodic_tasks = run_tasks_unless_asleep
ClusterUpdateJob.update_status = sync_one_at_a_time
# The conductor's own main() runs. It forks no workers, and serves the API where it would wait for them.
conductor.service = SimpleNamespace(launch=lambda *_, **__: SimpleNamespace(wait=serve_api))
conductor.main()
