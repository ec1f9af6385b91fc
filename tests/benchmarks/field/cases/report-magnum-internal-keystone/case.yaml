expected: the agent was given the internal Keystone
reports: 1
steps:
- endpoints: {heat: 'https://heat.cloud.example.com', cfn: 'https://cfn.cloud.example.com'}
- {magnum: null}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
- endpoints: {keystone: 'https://keystone.cloud.example.com', heat: 'https://heat.cloud.example.com', cfn: 'https://cfn.cloud.example.com'}
blockers: [kube_masters/0/master_config_deployment]
right: [callback_internal_endpoint]
family: [agent_never_called]
lab_loopback: true
