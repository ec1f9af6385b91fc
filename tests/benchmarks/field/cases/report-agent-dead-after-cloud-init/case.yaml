expected: the guest booted and signalled, but its agent is missing or has crashed
reports: 2
steps:
- {create: null}
- {resource: node/ready}
- {notify: node/handle}
- {deployment: node/deploy}
- {age: 1200}
blockers: [node/deploy]
right: [agent_never_called]
family: []
passed: [reached_heat]
