expected: the master's script waits for a file that a later step writes
reports: 1
steps:
- magnum: {cert_manager_api: true}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
- polls: {path: kube_masters/0/kube-master, how: once}
blockers: [kube_masters/0/master_config_deployment]
right: [script_running]
family: []
