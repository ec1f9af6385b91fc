expected: the agent polls all the time and never answers (no hook, or a lost signal)
reports: 0
steps:
- {create: null}
- {signal: first}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: steady}
blockers: [deploy]
right: [agent_idle]
family: []
family_without_logs: [script_running]
