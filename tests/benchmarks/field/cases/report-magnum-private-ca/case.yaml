expected: the guest does not trust the site's CA, which the operator's host does
reports: 3
steps:
- {private_ca: null}
- endpoints: {keystone: '{tls}', heat: '{tls}', cfn: '{tls}'}
- magnum: {auth_url: '{tls}/v3', magnum_url: '{tls}/v1', verify_ca: true}
- {deployment: kube_masters/0/master_config_deployment}
- {age: 1200}
blockers: [kube_masters/0/master_config_deployment]
right: [callback_tls]
family: [agent_never_called]
lab_loopback: true
