expected: 'not script_running: the one poll got a 503'
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: once, status: 503}
blockers: [deploy]
right: [callback_service_down]
family: []
silence_is_right: true
