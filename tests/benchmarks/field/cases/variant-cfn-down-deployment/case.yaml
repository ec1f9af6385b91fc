expected: heat-api-cfn is down
reports: 0
steps:
- {closed_port: null}
- endpoints: {cfn: '{closed}'}
- {create: null}
- {deployment: deploy}
- {age: 1200}
blockers: [deploy]
right: [callback_service_down]
family: []
lab_loopback: true
