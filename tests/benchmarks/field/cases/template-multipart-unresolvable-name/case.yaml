expected: 'callback_unresolvable: Heat''s endpoint is a bare name and the only resolver is public'
reports: 0
steps:
- endpoints: {keystone: 'https://keystone.cloud.example.com', heat: 'http://controller:8004', cfn: 'https://cfn.cloud.example.com'}
- create:
    subnet:
      dns_nameservers: [8.8.8.8]
- {resource: ready}
- {age: 1200}
blockers: [ready]
right: [callback_unresolvable]
family: []
