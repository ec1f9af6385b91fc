expected: the site blocks the subnet's only resolver, 8.8.8.8
reports: 1
steps:
- endpoints: {keystone: 'http://10.20.0.10:5000', heat: 'http://10.20.0.10:8004', cfn: 'http://10.20.0.10:8000'}
- create:
    subnet:
      dns_nameservers: [8.8.8.8]
- {resource: ready}
- {age: 1200}
blockers: [ready]
right: [guest_network_failed]
family: []
