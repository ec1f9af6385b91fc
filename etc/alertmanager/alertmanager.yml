# An example for either path. Merge its routes, inhibition rules and template into your own file. See docs/alerts.md.
templates:
  - heat-watchdog.tmpl

route:
  receiver: tickets
  group_by: [cloud, region, alertname]
  group_wait: 30s
  group_interval: 2m
  repeat_interval: 12h
  routes:
    - matchers: ['alertname="HeatWatchdogTest"']
      receiver: pager
      group_by: ["..."]

    # It lasts until the stacks are cleared away, or abandoned after a day. One page is enough.
    - matchers: ['alertname="HeatEngineLostStacks"']
      receiver: pager
      repeat_interval: 4d

    # One engine restart loses many stacks, so these stay grouped by region. Only an important stack's is critical.
    - matchers: ['alertname="HeatStackOverdue"']
      routes:
        - {matchers: ['severity="critical"'], receiver: pager}

    # One thread for each incident, which is one action of one stack.
    - matchers: ['alertname=~"HeatStack(Stalled|AtRisk|Failed)"']
      group_by: [cloud, region, stack_id, action]
      routes:
        - {matchers: ['severity="critical"'], receiver: pager}

    - matchers: ['alertname=~"Cluster(Stalled|Overdue|Failed)"']
      group_by: [cloud, region, cluster_id, action]
      routes:
        - {matchers: ['severity="critical"'], receiver: pager}

    - matchers: ['alertname=~"LoadBalancerMember(Missing|Faulty)|ClusterMachineStuck"']
      group_by: [cloud, region, namespace, cluster]
      routes:
        - {matchers: ['severity="critical"'], receiver: pager}

    - matchers: ['alertname="HeatStacksAbandoned"']
      repeat_interval: 4d

    - matchers: ['severity="critical"']
      receiver: pager

# A milder alert goes on firing when things get worse, so that it never reads as resolved. These mute it.
inhibit_rules:
  - source_matchers: ['alertname=~"HeatStack(AtRisk|Overdue|Failed)"']
    target_matchers: ['alertname="HeatStackStalled"']
    equal: [region, stack_id, action]
  - source_matchers: ['alertname=~"HeatStack(Overdue|Failed)"']
    target_matchers: ['alertname="HeatStackAtRisk"', 'severity="warning"']
    equal: [region, stack_id, action]
  - source_matchers: ['alertname=~"Cluster(Overdue|Failed)"']
    target_matchers: ['alertname="ClusterStalled"']
    equal: [region, cluster_id, action]
  # One cluster is one incident. On both alerts, cluster names its Cluster object. Magnum makes that name unique.
  - source_matchers: ['alertname=~"Cluster(Stalled|Overdue|Failed)"', 'project_id!=""']
    target_matchers: ['alertname="ClusterMachineStuck"']
    equal: [cloud, region, cluster]
  - source_matchers: ['alertname=~"Cluster(Stalled|Overdue|Failed)"']
    target_matchers: ['alertname="ClusterMachineStuck"']
    equal: [cloud, region, namespace, cluster]
  # Only a page mutes a page.
  - source_matchers: ['alertname="HeatStackOverdue"', 'severity="critical"']
    target_matchers: ['alertname=~"HeatStack(AtRisk|Failed)"']
    equal: [region, stack_id, action]
  - source_matchers: ['alertname=~"HeatStackAtRisk|LoadBalancerMemberMissing|HeatWatchdog(Down|Blind|Behind)"', 'severity="critical"']
    target_matchers: ['severity="warning"']
    equal: [alertname, cloud, region, stack_id, action, namespace, cluster]

receivers:
  # Put your own services here. The templates suit any that shows plain text or Markdown.
  - name: tickets
    slack_configs:
      - api_url: https://chat.example.com/hooks/tickets
        send_resolved: true
        title: '{{ template "heat_watchdog.title" . }}'
        fallback: '{{ template "heat_watchdog.title" . }}'
        text: '{{ template "heat_watchdog.text" . }}'
  - name: pager
    slack_configs:
      - api_url: https://chat.example.com/hooks/pager
        send_resolved: true
        title: '{{ template "heat_watchdog.title" . }}'
        fallback: '{{ template "heat_watchdog.title" . }}'
        text: '{{ template "heat_watchdog.text" . }}'
