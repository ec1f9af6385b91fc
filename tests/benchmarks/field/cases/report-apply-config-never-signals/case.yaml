expected: the first deployment ran, and its hook sent no signal
reports: 2
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: steady}
blockers: [deploy]
right: [agent_idle]
family: []
