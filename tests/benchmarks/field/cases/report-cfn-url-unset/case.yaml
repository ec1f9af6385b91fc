expected: the metadata URL was left at a loopback default
reports: 1
steps:
- endpoints: {keystone: 'https://keystone.cloud.example.com', heat: 'https://heat.cloud.example.com'}
- {create: null}
- {deployment: deploy}
- {age: 1200}
blockers: [deploy]
right: [callback_loopback]
family: []
