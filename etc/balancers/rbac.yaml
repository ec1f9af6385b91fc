# All that heat-watchdog needs in a Cluster API management cluster: kubectl apply -f rbac.yaml
# To confine it, bind the ClusterRole with a RoleBinding in each namespace, and set balancers.namespaces.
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
  name: heat-watchdog
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [list]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsclusters, awsmachines, openstackclusters, openstackmachines]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: heat-watchdog
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: heat-watchdog
subjects:
  - kind: ServiceAccount
    name: heat-watchdog
    namespace: heat-watchdog
