"""A management cluster: a real kube-apiserver with the CRDs of Cluster API, its OpenStack provider and the addons."""

from harness.balancers import Kube

KINDS = """Cluster MachineDeployment MachineSet Machine KubeadmControlPlane KubeadmConfig
    OpenStackCluster OpenStackMachine OpenStackServer HelmRelease Manifests""".split()
# Only magnum-cluster-api writes these.
TEMPLATES = """ClusterClass ClusterResourceSet KubeadmControlPlaneTemplate KubeadmConfigTemplate
    OpenStackClusterTemplate OpenStackMachineTemplate""".split()
ALPHA = ("OpenStackServer", "HelmRelease", "Manifests")


class Management(Kube):
    """With `for_magnum`, it takes whatever spec the drivers write."""

    def __init__(self, processes, for_magnum=False):
        super().__init__(processes)
        self.for_magnum, self.kinds = for_magnum, KINDS + (TEMPLATES if for_magnum else [])

    def api_version(self, kind):
        return f"{self.crds['group_of'](kind)}/{'v1alpha1' if kind in ALPHA else self.version}"

    def definition(self, kind):
        return self.crds["definition"](kind, self.api_version(kind).split("/")[1], any_spec=self.for_magnum)
