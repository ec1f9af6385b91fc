expected: the script ended, and its one signal got a 5xx
reports: 1
steps:
- {create: null}
- {signal: first}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: steady, signal: 503}
blockers: [deploy]
right: [signal_refused]
family: [agent_idle]
family_without_logs: [script_running]
