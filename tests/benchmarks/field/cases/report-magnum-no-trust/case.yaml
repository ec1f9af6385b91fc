expected: the script died for want of a trust id
reports: 1
steps:
- magnum: {trust_id: ''}
- {signal: kube_masters/0/master_config_deployment 1}
- {status: CREATE_FAILED}
blockers: [kube_masters/0/master_config_deployment]
right: [script_failed, magnum_misconfigured]
family: []
