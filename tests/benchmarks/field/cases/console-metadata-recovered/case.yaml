expected: 'no cause: the early metadata warning was harmless, and the user script is running'
reports: 0
steps:
- {create: null}
- {resource: ready}
- {age: 1200}
- nova: {path: server, console: console.txt}
blockers: [ready]
right: []
family: []
silence_is_right: true
