expected: the agent was given no region, and Heat is in two
reports: 1
steps:
- {no_region_in_heat_conf: null}
- {second_region: 'https://heat.two.example.com/v1/%(tenant_id)s'}
- {magnum: null}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
blockers: [kube_masters/0/master_config_deployment]
right: [callback_region_missing]
family: [agent_never_called]
