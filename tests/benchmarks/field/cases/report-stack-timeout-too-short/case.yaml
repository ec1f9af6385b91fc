expected: the stack is moving, and its timeout is too short
reports: 2
steps:
- create: {timeout: 10}
- {resource: one}
- {pause: 2}
- {age: 535}
- nova: {path: one, status: ACTIVE}
- {resource: two}
- {pause: 4}
blockers: [two]
right: [timeout_too_short]
family: [service_slow]
