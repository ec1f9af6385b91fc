expected: the agent never started (slow or blocked image pull, or a crash)
reports: 3
steps:
- {magnum: null}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
blockers: [kube_masters/0/master_config_deployment]
right: []
family: [agent_never_called]
