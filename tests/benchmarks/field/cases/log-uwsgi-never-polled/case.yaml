expected: 'agent_never_called: the log goes back two hours and has no poll'
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
blockers: [deploy]
right: [agent_never_called]
family: []
