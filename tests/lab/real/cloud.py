"""A running real cloud. Its users and stacks are the light lab's; this adds the ways to steer and to break it."""

import contextlib
import subprocess
import time
from pathlib import Path

from cloud import Cloud

LAB = Path(__file__).with_name("lab")
HEAT = ("heat-engine", "heat-api", "heat-api-cfn")


class RealCloud(Cloud):
    absent_types = []

    def __init__(self, folder):
        super().__init__(folder)
        self.own_endpoints = {kind: self.own_endpoints[kind] for kind in ("identity", "orchestration")} | {
            "cloudformation": f"{self.variables['LAB_CFN']}/v1",
            "compute": f"{self.variables['LAB_NOVA']}/v2.1",
            "network": self.variables["LAB_NEUTRON"],
            "image": self.variables["LAB_GLANCE"],
            "placement": self.variables["LAB_PLACEMENT"],
        }

    @classmethod
    def up(cls, folder="", env=None):
        done = subprocess.run([LAB, "up", folder], env=env, stdout=subprocess.PIPE, text=True, check=True)
        return cls(Path(done.stdout.strip()).parent)

    def control(self, verb, *services):
        """`down`; or `stop`, `start` or `restart` of these services. It returns when they are ready."""
        subprocess.run([LAB, verb, self.folder, *services], check=True)

    @contextlib.contextmanager
    def stopped(self, *services):
        """Kills services, such as heat-engine, rabbitmq or nova-compute, and starts them again afterwards."""
        self.control("stop", *services)
        try:
            yield
        finally:
            self.control("start", *services)
            if "rabbitmq" in services:
                self._wait_for_heartbeat()

    def _wait_for_heartbeat(self):
        """One that was lost with the broker holds up the next for a minute, in which Nova builds no server."""

        def last():
            return self.admin.nova("GET", "/os-services?binary=nova-compute")["services"][0]["updated_at"]

        before, deadline = last(), time.monotonic() + 300
        while last() == before:
            assert time.monotonic() < deadline, "nova-compute has not come back"
            time.sleep(1)

    @contextlib.contextmanager
    def reconfigured(self, file, more, *services):
        """Restarts services with more text at the end of their settings file, where it wins; and afterwards without."""
        path = self.folder / file
        before = path.read_text()
        path.write_text(f"{before}{more}\n")
        try:
            self.control("restart", *services)
            yield
        finally:
            path.write_text(before)
            self.control("restart", *services)

    def admin_project(self, name="admin"):
        """Keystone names its admin project, as the charms do."""
        more = f"[resource]\nadmin_project_name = {name}\nadmin_project_domain_name = Default"
        return self.reconfigured("keystone.conf", more, "keystone")

    def legacy_engine(self):
        """Stacks that are created meanwhile do not use convergence."""
        return self.reconfigured("heat.conf", "[DEFAULT]\nconvergence_engine = false", "heat-engine")

    @contextlib.contextmanager
    def heat_16(self):
        """Heat 16 answers in place of Heat 27, from a database of its own."""
        with self.stopped(*HEAT):
            try:
                self.control("start", "heat16-engine", "heat16-api")
                yield
            finally:
                self.control("stop", "heat16-engine", "heat16-api")

    @contextlib.contextmanager
    def second_region(self, region="RegionTwo", **urls):
        """Lists each service in another region too: at the same address, unless `urls` has one for its type."""
        kinds = {service["id"]: service["type"] for service in self.keystone("GET", "/services")["services"]}
        with contextlib.ExitStack() as undo:
            undo.callback(self.keystone, "DELETE", f"/regions/{self.add('region', id=region)}")
            for first in self.keystone("GET", "/endpoints?region_id=RegionOne")["endpoints"]:
                same = {key: first[key] for key in ("service_id", "interface")}
                url = urls.get(kinds[first["service_id"]], first["url"])
                added = self.add("endpoint", region_id=region, url=url, **same)
                undo.callback(self.keystone, "DELETE", f"/endpoints/{added}")
            yield region

    @contextlib.contextmanager
    def holding(self, server_name):
        """Meanwhile, a server of this name does not finish building, starting or rebooting."""
        file = self.folder / "held" / server_name
        file.touch()
        try:
            yield
        finally:
            file.unlink()

    def write_console(self, server_id, text):
        (self.folder / "consoles" / server_id).write_text(text)

    def sql(self, query):
        command = ["mariadb", "--no-defaults", "-S", self.folder / "db.sock", "-u", "root", "-BNe", query]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
