expected: the update's first script hangs
reports: 2
steps:
- {create: null}
- {signal: deploy}
- {status: CREATE_COMPLETE}
- {age: 86400}
- {update: null}
- {deployment: one}
- {age: 1200}
- polls: {path: server, how: once}
blockers: [one]
right: [script_running]
family: []
passed: [reached_heat]
