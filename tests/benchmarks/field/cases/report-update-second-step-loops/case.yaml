expected: step two's script retries for ever
reports: 1
steps:
- {create: null}
- {signal: deploy}
- {status: CREATE_COMPLETE}
- {age: 86400}
- {update: null}
- {signal: one}
- {deployment: two}
- {age: 1200}
- polls: {path: server, how: once}
blockers: [two]
right: [script_running]
family: []
