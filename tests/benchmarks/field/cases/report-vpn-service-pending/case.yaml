expected: Neutron keeps the VPN service in PENDING_CREATE (a TestResource stands in for it)
reports: 1
steps:
- create:
    environment:
      resource_registry: {'OS::Neutron::VPNService': 'OS::Heat::TestResource'}
- {resource: vpn}
- {age: 1200}
blockers: [vpn]
right: [service_slow]
family: []
