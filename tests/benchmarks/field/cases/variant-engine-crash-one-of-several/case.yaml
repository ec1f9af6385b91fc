expected: the engine that ran it is gone, and another controller's lives on
reports: 0
steps:
- {create: null}
- {deployment: deploy}
- {age: 1200}
- {restart_heat: null}
- {other_engine: null}
blockers: [deploy]
right: [heat_lost_work]
# Its guest makes no poll, so that is true too.
family: []
also_true: [agent_never_called]
unstick: true
