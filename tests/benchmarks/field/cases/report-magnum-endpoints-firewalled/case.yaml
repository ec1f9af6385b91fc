expected: the guest's network cannot reach the public endpoints, which sit on a management range
reports: 1
steps:
- endpoints: {keystone: 'https://10.20.0.10:5000', heat: 'https://10.20.0.10:8004', cfn: 'https://10.20.0.10:8000'}
- magnum: {auth_url: 'https://10.20.0.10:5000/v3', magnum_url: 'https://10.20.0.10:9511/v1'}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
blockers: [kube_masters/0/master_config_deployment]
right: []
family: [agent_never_called]
