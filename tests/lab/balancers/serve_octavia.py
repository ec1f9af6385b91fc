"""Octavia's real API on loopback, over SQLite: serve_octavia.py NEW_FOLDER PORT KEYSTONE_URL

Its no-op provider leaves every change pending, so this finishes each one, as a real provider would.
PUT /lab/status takes a provider's status report, such as {"members": [{"id": ..., "operating_status": "ERROR"}]}.
"""

import json
import sys
from pathlib import Path
from socketserver import ThreadingMixIn
from threading import Lock
from wsgiref.simple_server import WSGIServer, make_server

import sqlalchemy
from octavia.api import app
from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
from octavia.db import base_models, models
from octavia.network.drivers.noop_driver import driver as noop_network
from sqlalchemy.schema import CreateTable

FOLDER, PORT, KEYSTONE = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
DATABASE = f"sqlite:///{FOLDER}/octavia.db"
CONFIG = f"""
[DEFAULT]
host = localhost
transport_url = fake:/
[api_settings]
enabled_provider_drivers = noop_driver:noop
default_provider_driver = noop_driver
# So small that every list has several pages.
pagination_max_limit = 2
[database]
connection = {DATABASE}
sqlite_synchronous = false
# SQLite's pool refuses Octavia's default.
pool_timeout =
[controller_worker]
network_driver = network_noop_driver
event_notifications = false
[certificates]
cert_manager = noop_cert_manager
[oslo_messaging_notifications]
driver = noop
[keystone_authtoken]
www_authenticate_uri = {KEYSTONE}
auth_url = {KEYSTONE}
interface = public
auth_type = password
username = admin
password = lab
project_name = admin
user_domain_id = default
project_domain_id = default
"""
MODELS = {
    "loadbalancers": models.LoadBalancer,
    "listeners": models.Listener,
    "pools": models.Pool,
    "members": models.Member,
    "healthmonitors": models.HealthMonitor,
}


def finish_pending_changes():
    report = {}
    with engine.connect() as database:
        for kind, model in MODELS.items():
            pending = sqlalchemy.select(model.id, model.provisioning_status)
            for id_, status in database.execute(pending.where(model.provisioning_status.like("PENDING%"))):
                outcome = {"id": id_, "provisioning_status": "DELETED" if status == "PENDING_DELETE" else "ACTIVE"}
                if status == "PENDING_CREATE":
                    outcome["operating_status"] = "ONLINE"
                report.setdefault(kind, []).append(outcome)
    report_status(report)


def report_status(report):
    answer = DriverUpdater().update_loadbalancer_status(report)
    assert answer["status_code"] == 200, answer


def application(environ, start_response):
    with one_at_a_time:
        if environ["PATH_INFO"] == "/lab/status":
            report_status(json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))))
            start_response("204 No Content", [])
            return []
        reply = list(octavia(environ, start_response))
        if environ["REQUEST_METHOD"] != "GET":
            finish_pending_changes()
        return reply


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


FOLDER.mkdir()
(FOLDER / "octavia.conf").write_text(CONFIG)
engine = sqlalchemy.create_engine(DATABASE)
with engine.begin() as database:
    # The look-up tables stay empty, so the foreign keys go.
    for table in base_models.BASE.metadata.tables.values():
        database.execute(CreateTable(table, include_foreign_key_constraints=[]))
# The no-op network driver would share one file, at a fixed path, with every other Octavia on the host.
noop_network.create_engine = lambda _: sqlalchemy.create_engine(f"sqlite:///{FOLDER}/network.db")
octavia = app.setup_app(argv=["octavia-api", "--config-file", str(FOLDER / "octavia.conf")])
one_at_a_time = Lock()
make_server("127.0.0.1", PORT, application, server_class=Server).serve_forever()
