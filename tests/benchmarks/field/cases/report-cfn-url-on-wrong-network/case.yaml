expected: the advertised Heat address is on a network that guests cannot reach
reports: 1
steps:
- endpoints: {keystone: 'http://172.29.0.10:5000', heat: 'http://172.29.0.10:8004', cfn: 'http://172.29.0.10:8000'}
- {create: null}
- {deployment: node/deploy}
- {age: 1200}
blockers: [node/deploy]
right: []
family: [agent_never_called]
