expected: Heat has stopped walking the graph
reports: 3
steps:
- {create: null}
- {status: CREATE_COMPLETE}
- {age: 600}
- {update: null}
- {status: UPDATE_COMPLETE}
- {sql: 'delete from event where stack_id = ''{stack}'' and physical_resource_id = ''{stack}'' and resource_status
    = ''COMPLETE'' and resource_action = ''UPDATE''; update stack set status = ''IN_PROGRESS'', status_reason =
    ''Stack UPDATE started'' where id = ''{stack}'''}
- {age: 1200}
blockers: []
right: [heat_lost_work]
family: []
unstick: true
