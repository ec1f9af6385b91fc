expected: the engine that ran it is gone
reports: 1
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- {restart_heat: null}
blockers: [deploy]
right: [heat_lost_work]
family: []
unstick: true
