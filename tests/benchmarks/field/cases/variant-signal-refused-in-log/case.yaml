expected: 'the script ended: the access log shows its signal getting a 503'
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: once, signal: 503}
blockers: [deploy]
right: [signal_refused]
family: []
