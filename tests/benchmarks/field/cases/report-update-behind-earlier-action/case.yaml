expected: the update waits for a step that the earlier action still holds
reports: 1
steps:
- {create: null}
- {resource: one}
- {age: 600}
- {update: null}
- {pause: 4}
- {age: 1200}
blockers: [one]
right: [earlier_action_running]
family: []
