"""A real Magnum with its three drivers, on a lab and a management cluster of its own. Magnum decides every status."""

import subprocess

import pytest

from cloud import Refused, unique
from harness.balancers import wait_until_up
from harness.lab import private_lab
from harness.management import Management
from harness.product import ROOT, Processes, eventually, free_port, request
from standin_objects import IMAGES, NODE_FLAVOR

LAB = ROOT / "tests/lab/magnum"
MICROVERSION = {"OpenStack-API-Version": "container-infra 1.10"}


class Magnum:
    """`cloud` is its lab, and `kube` its management cluster. The drivers are heat, helm and vexxhost."""

    def __init__(self, processes, cloud):
        port = free_port()
        self.cloud, self.url = cloud, f"http://127.0.0.1:{port}/v1"
        self.kube = Management(processes, for_magnum=True).serve("v1beta1")
        self.kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": "magnum-system"}})
        service = cloud.add("service", name="magnum", type="container-infra")
        for interface in ("public", "internal"):
            cloud.add("endpoint", service_id=service, url=self.url, interface=interface, region_id="RegionOne")
        cloud.admin.log_in()
        kubeconfig = self.kube.write_kubeconfig({"token": "admin-token"})
        # magnum-capi-helm does not take the CA's path as relative to the file.
        kubeconfig.write_text(kubeconfig.read_text().replace("certs/", f"{self.kube.folder}/certs/"))
        self.process = processes.start([LAB / "start.sh", cloud.folder, port, kubeconfig])
        wait_until_up(self.process, lambda: request(f"http://127.0.0.1:{port}/").status == 200, "Magnum")
        eventually(lambda: self.conductors() == ["up"], "the conductor's first heartbeat")

    def call(self, method, path, body=None, user=None):
        return (user or self.cloud.admin).call(method, self.url + path, body, MICROVERSION)

    def conductors(self):
        return [service["state"] for service in self.call("GET", "/mservices")["mservices"]]

    def template(self, driver, user=None, **fields):
        """Creates a cluster template, and returns Magnum's record."""
        usual = {
            "name": unique(driver),
            "coe": "kubernetes",
            "image_id": IMAGES[driver]["name"],
            "flavor_id": NODE_FLAVOR["name"],
            "master_flavor_id": NODE_FLAVOR["name"],
            "network_driver": "calico",
            "external_network_id": "public",
            "floating_ip_enabled": False,
            "dns_nameserver": "192.0.2.53",
            "labels": {"kube_tag": "v1.33.2", "grafana_admin_passwd": "canary-label"},
        }
        return self.call("POST", "/clustertemplates", usual | fields, user)

    def create(self, driver, user, name=None, **fields):
        """Begins a cluster, and returns it once its driver has named the stack or the Cluster."""
        asked = {"name": name or unique(driver), "cluster_template_id": self.template(driver, user)["uuid"]}
        made = self.call("POST", "/clusters", asked | {"keypair": "mykey", "create_timeout": 60} | fields, user)
        return Record(self, driver, user, made["uuid"], asked["name"])

    def sql(self, statement):
        client = ["mariadb", "--no-defaults", "-S", self.cloud.folder / "db.sock", "-u", "root", "magnum"]
        subprocess.run([*client, "-e", statement], check=True)


class Record:
    """A cluster as Magnum knows it."""

    def __init__(self, magnum, driver, owner, uuid, name):
        self.magnum, self.driver, self.owner, self.id, self.name = magnum, driver, owner, uuid, name
        self.stack_id = eventually(self._named, "the driver to begin")
        self.namespace = f"magnum-{owner.project_id if driver == 'helm' else 'system'}"

    def _named(self):
        shown = self.show()
        if shown.get("status") == "CREATE_FAILED":
            pytest.fail(f"{shown['status_reason']}\n{self.magnum.process.log.read_text()[-4000:]}")
        return shown.get("stack_id")

    def show(self):
        """Empty before the conductor has made the record, and once it is gone."""
        try:
            return self.magnum.call("GET", f"/clusters/{self.id}")
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return {}

    def wait(self, status):
        """None is for a record that is gone."""

        def check():
            shown = self.show()
            assert shown.get("status") == status, (shown.get("status"), shown.get("status_reason"))
            return True

        eventually(check, f"{self.name} to be {status}")

    def resize(self, workers):
        self.magnum.call("POST", f"/clusters/{self.id}/actions/resize", {"node_count": workers}, self.owner)

    def delete(self):
        self.magnum.call("DELETE", f"/clusters/{self.id}", user=self.owner)


@pytest.fixture(scope="module")
def magnum(tmp_path_factory):
    with (
        private_lab(heat_conf=f"environment_dir = {LAB / 'heat-environment'}") as cloud,
        Processes(tmp_path_factory.mktemp("magnum")) as processes,
    ):
        yield Magnum(processes, cloud)
