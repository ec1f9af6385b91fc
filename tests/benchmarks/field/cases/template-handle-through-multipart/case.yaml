expected: 'server_not_running: the handle reaches the server by SoftwareConfig and MultipartMime'
reports: 0
steps:
- {create: null}
- {resource: ready}
- {age: 1200}
- nova: {path: server, status: SHUTOFF}
blockers: [ready]
right: [server_not_running]
family: []
