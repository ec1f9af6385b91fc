expected: 'no cause: this log holds no URL, so it cannot show a poll'
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- polls: {path: server, how: steady}
blockers: [deploy]
right: []
family: []
silence_is_right: true
