expected: 'no cause: with one region, an agent that is given none takes the only endpoint'
reports: 0
steps:
- {no_region_in_heat_conf: null}
- {magnum: null}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
blockers: [kube_masters/0/master_config_deployment]
right: []
family: [agent_never_called]
silence_is_right: true
