expected: the guest got no DHCP lease
reports: 0
steps:
- {create: null}
- {resource: ready}
- {age: 1200}
- nova: {path: server, console: console.txt}
blockers: [ready]
right: [guest_network_failed]
family: []
