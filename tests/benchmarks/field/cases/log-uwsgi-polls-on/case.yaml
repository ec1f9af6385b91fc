expected: 'no script_running: the agent polls every 30 s, so it runs nothing'
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: steady}
blockers: [deploy]
right: [agent_idle]
family: []
silence_is_right: true
