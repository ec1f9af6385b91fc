expected: Nova refuses the detach, because the server is locked or in ERROR
reports: 1
steps:
- {volume: null}
- create: {volume: '{volume}'}
- {status: CREATE_COMPLETE}
- {age: 86400}
- nova: {path: server, status: ERROR, fault: host is down, locked: true}
- {delete: null}
- {resource: attach DELETE_IN_PROGRESS}
- {age: 1200}
blockers: [attach]
right: [server_not_running, server_locked]
family: [service_slow]
