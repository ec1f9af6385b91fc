expected: Kubernetes 1.26 with the host-docker runtime, so the kubelet never starts
reports: 1
steps:
- magnum: {kube_tag: v1.26.8-rancher1, container_runtime: host-docker}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
- polls: {path: kube_masters/0/kube-master, how: once}
blockers: [kube_masters/0/master_config_deployment]
right: [magnum_misconfigured]
family: [script_running]
