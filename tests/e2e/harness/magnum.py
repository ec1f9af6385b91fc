"""A real Magnum with its three drivers, on a lab and a management cluster of its own. Magnum decides every status."""

import contextlib
import subprocess

import pytest

from cloud import Refused, unique
from harness.balancers import wait_until_up
from harness.controllers import Cluster
from harness.lab import private_lab
from harness.management import Management
from harness.product import ROOT, Processes, eventually, free_port, request
from standin_objects import IMAGES, NODE_FLAVOR

LAB = ROOT / "tests/lab/magnum"
HEAT_CONF = f"environment_dir = {LAB / 'heat-environment'}"
MICROVERSION = {"OpenStack-API-Version": "container-infra 1.10"}


def add_to_catalog(cloud, url):
    service = cloud.add("service", name="magnum", type="container-infra")
    for interface in ("public", "internal"):
        cloud.add("endpoint", service_id=service, url=url, interface=interface, region_id="RegionOne")
    cloud.admin.log_in()


def boot_servers(cloud, cluster, project_id):
    """Gives the stand-in for Nova the servers of a cluster's machines, as they are now."""
    for server_id, changes in cluster.servers().items():
        cloud.standin("POST", "/compute/v2.1/servers", {"server": {"id": server_id, "name": changes["name"]}})
        cloud.change("server", server_id, tenant_id=project_id, **changes)


class Magnum:
    """`cloud` is its lab, and `kube` its management cluster. The drivers are heat, helm and vexxhost."""

    def __init__(self, processes, cloud):
        port = free_port()
        self.cloud, self.url = cloud, f"http://127.0.0.1:{port}/v1"
        self.kube = Management(processes, for_magnum=True).serve("v1beta1")
        self.kube.ensure_namespace("magnum-system")
        add_to_catalog(cloud, self.url)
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

    @contextlib.contextmanager
    def asleep(self):
        """The conductor takes requests, but syncs no status and sends no heartbeat."""
        asleep, sleeps = self.cloud.folder / "magnum-asleep", self.cloud.folder / "magnum-sleeps"
        sleeps.unlink(missing_ok=True)
        asleep.touch()
        try:
            eventually(sleeps.exists, "the conductor's last sync to end")
            yield
        finally:
            asleep.unlink()

    @contextlib.contextmanager
    def conductor_down(self):
        with self.asleep():
            self.sql("update magnum_service set last_seen_up = last_seen_up - interval 1 hour")
            yield
        eventually(lambda: self.conductors() == ["up"], "the conductor's next heartbeat")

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
            # Magnum cannot show a record in the moment for which it has no node groups.
            assert "master_count" not in refusal.body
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

    def cluster(self, **sizes):
        """The controllers' part, once the driver has written its own."""
        kube = self.magnum.kube
        cluster = Cluster(self.stack_id, self.namespace, "v1beta1", self.driver, self.id, **sizes)
        # The last of the objects that each driver writes.
        kind, name = (
            ("HelmRelease", f"{self.stack_id}-cni-calico") if self.driver == "helm" else ("Cluster", self.stack_id)
        )
        eventually(lambda: kube.send("GET", f"{kube.path(kind, self.namespace)}/{name}").status == 200, f"the {kind}")
        if self.driver == "helm":
            release = f"/api/v1/namespaces/{self.namespace}/secrets?labelSelector=name={self.stack_id},status=deployed"
            eventually(lambda: kube.call("GET", release)["items"], "helm to end")
        return cluster

    def age(self, minutes):
        """Moves the times of the record and of its node groups back."""
        earlier = ", ".join(f"{at} = {at} - interval {minutes} minute" for at in ("created_at", "updated_at"))
        self.magnum.sql(f"update cluster set {earlier} where uuid = '{self.id}'")
        self.magnum.sql(f"update nodegroup set {earlier} where cluster_id = '{self.id}'")

    def resize(self, workers):
        self.magnum.call("POST", f"/clusters/{self.id}/actions/resize", {"node_count": workers}, self.owner)

    def workers_wanted(self, cluster):
        """As the driver has told Cluster API."""
        if self.driver == "helm":
            return self.magnum.kube.read(cluster, "MachineDeployment", cluster.deployment_name)["spec"]["replicas"]
        topology = self.magnum.kube.read(cluster, "Cluster", cluster.name)["spec"]["topology"]
        return topology["workers"]["machineDeployments"][0]["replicas"]

    def delete(self):
        self.magnum.call("DELETE", f"/clusters/{self.id}", user=self.owner)


@pytest.fixture(scope="module")
def magnum(tmp_path_factory):
    with (
        private_lab(heat_conf=HEAT_CONF) as cloud,
        Processes(tmp_path_factory.mktemp("magnum")) as processes,
    ):
        yield Magnum(processes, cloud)
