expected: one script waits for a later one, on an agent that runs one at a time
reports: 1
steps:
- {create: null}
- {deployment: a}
- {deployment: b}
- {deployment: c}
- {age: 1200}
- {begun_apart: 0}
- polls: {path: server, how: once}
blockers: [a, b, c]
right: [queued_behind]
family: [script_running]
