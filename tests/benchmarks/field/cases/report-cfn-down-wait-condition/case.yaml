expected: heat-api-cfn is down
reports: 1
steps:
- {closed_port: null}
- endpoints: {cfn: '{closed}'}
- {create: null}
- {resource: node/ready}
- {age: 1200}
blockers: [node/ready]
right: [callback_service_down]
family: []
lab_loopback: true
