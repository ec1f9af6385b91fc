# All that heat-watchdog needs to watch the clusters of a Cluster API management cluster: kubectl apply -f rbac.yaml
# It reads no Secret. With ../balancers/rbac.yaml applied as well, one service account serves both.
# To confine it, bind the ClusterRole with a RoleBinding in each namespace, and set clusters.namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: heat-watchdog
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: heat-watchdog
  namespace: heat-watchdog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: heat-watchdog-clusters
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets, machines]
    verbs: [list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters, openstackmachines, openstackservers]
    verbs: [list]
  # These hold join tokens, and can hold files and passwords, none of which heat-watchdog parses.
  # Without them it still names the blocker, and says what it could not check.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs]
    verbs: [list]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [clusterresourcesets]
    verbs: [list]
  - apiGroups: [addons.stackhpc.com]
    resources: [helmreleases, manifests]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - controller-leader-election-capi
      - controller-leader-election-capo
      - kubeadm-bootstrap-manager-leader-election-capi
      - kubeadm-control-plane-manager-leader-election-capi
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: heat-watchdog-clusters
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: heat-watchdog-clusters
subjects:
  - kind: ServiceAccount
    name: heat-watchdog
    namespace: heat-watchdog
