expected: the handle's curl_cli holds Heat's internal URL
reports: 1
steps:
- endpoints: {keystone: 'https://keystone.cloud.example.com', cfn: 'https://cfn.cloud.example.com'}
- {create: null}
- {resource: ready}
- endpoints: {keystone: 'https://keystone.cloud.example.com', heat: 'https://heat.cloud.example.com', cfn: 'https://cfn.cloud.example.com'}
- {age: 1200}
blockers: [ready]
right: [callback_internal_endpoint]
family: []
lab_loopback: true
