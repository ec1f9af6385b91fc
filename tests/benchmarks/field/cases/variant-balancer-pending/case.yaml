expected: Octavia keeps the balancer in PENDING_CREATE
reports: 0
steps:
- create:
    subnet: {name: vip}
- {resource: balancer}
- {pause: 3}
- {age: 1200}
blockers: [balancer]
right: [service_slow]
family: []
