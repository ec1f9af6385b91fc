# Cases for `promtool test rules`.
rule_files:
  - ../../etc/prometheus/heat-watchdog.rules.yml
evaluation_interval: 1m

tests:
  - name: three daemons give one alert, even if they name different blockers
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_fix{cause="no_route_out", fix="Add a router."}'
        values: 1x100
      - series: 'heat_watchdog_alert_next{stack_id="s", command="openstack server show 1"}'
        values: 1x100
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert_sight{instance="c",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b",server="web-0",holds_up="c and d",cause="no_route_out",page_url="https://w/stacks/s"}'
        values: 1030x5
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 1000x5
      - series: 'heat_watchdog_alert{instance="c",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 1000x5
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="s"}'
        values: 2470x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackStalled
        exp_alerts:
          - exp_labels: {severity: warning, region: R, project_id: p, stack_id: s, stack_name: deb, action: CREATE}
            exp_annotations:
              summary: "R: deb (project demo): CREATE stalled, waiting 17 min for a/b, times out in 41 min"
              description: "On server web-0. Holds up c and d. Possible cause: no_route_out. Fix: Add a router. Next: `openstack server show 1`. Run: heat-watchdog explain s --os-region-name R"
              time_left: "times out in 41 min"
              cluster_name: ""
              blocker: "a/b"
              cause: "no_route_out"
              page_url: "https://w/stacks/s"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackStalled.md"

  - name: the worst verdict among those that can see wins
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 2400x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackAtRisk",severity="critical",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="at_risk",blocker="a/b"}'
        values: 2400x5
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="s"}'
        values: 45x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, region: R, project_id: p, stack_id: s, stack_name: deb, action: CREATE}
            exp_annotations:
              summary: "R: deb (project demo): CREATE at risk, waiting 40 min for a/b, times out in 45s"
              description: "Run: heat-watchdog explain s --os-region-name R"
              time_left: "times out in 45s"
              cluster_name: ""
              blocker: "a/b"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackAtRisk.md"

  - name: an overdue stack in which nothing runs
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackOverdue",severity="critical",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="overdue"}'
        values: 4000x5
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="s"}'
        values: -300+0x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackOverdue
        exp_alerts:
          - exp_labels: {severity: critical, region: R, project_id: p, stack_id: s, stack_name: deb, action: CREATE}
            exp_annotations:
              summary: "R: deb (project demo): CREATE overdue, waiting 1h 6 min for Heat itself, 5 min past its deadline"
              description: "Run: heat-watchdog explain s --os-region-name R"
              time_left: "5 min past its deadline"
              cluster_name: ""
              blocker: ""
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackOverdue.md"

  - name: a failure has no time left, though its rollback has
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackFailed",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="timed_out",blocker="a/b"}'
        values: 3480x5
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="s"}'
        values: 600x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackFailed
        exp_alerts:
          - exp_labels: {severity: warning, region: R, project_id: p, stack_id: s, stack_name: deb, action: CREATE}
            exp_annotations:
              summary: "R: deb (project demo): CREATE timed out after waiting 58 min for a/b"
              description: "Run: heat-watchdog explain s --os-region-name R"
              time_left: ""
              cluster_name: ""
              blocker: "a/b"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackFailed.md"

  - name: a blind daemon does not keep a recovered stack firing
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x9
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 1 0x8
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9x3 stale
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9x9
    promql_expr_test:
      - {eval_time: 3m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 4m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}
      - {eval_time: 9m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: nor does it bring the alert back while the other restarts
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 1 stale 0 1x5
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 0x9
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",subject="stack",region="R",stack_id="s"}'
        values: 9x9
    promql_expr_test:
      - {eval_time: 3m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: blind daemons count when all are blind
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 0x5
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 0x5
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9x5
    promql_expr_test:
      - {eval_time: 3m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}

  - name: a restart resolves nothing until the daemon has read the stack again
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 1 stale _x20 0 1x9
      - series: 'heat_watchdog_alert_unsure{instance="a",subject="stack",region="R",stack_id="s"}'
        values: _x24 1 1 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9 9 stale
    promql_expr_test:
      - {eval_time: 2m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 20m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 23m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 25m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 26m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: a daemon that cannot read the stack yields to one that can
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert_unsure{instance="a",subject="stack",region="R",stack_id="s"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9x5
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9 9 stale
    promql_expr_test:
      - {eval_time: 1m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 2m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: a daemon of another cloud resolves nothing here
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{cloud="east",instance="a",subject="stack",region="R"}'
        values: 1 stale
      - series: 'heat_watchdog_alert{cloud="east",instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9 stale
      - series: 'heat_watchdog_alert_sight{cloud="west",instance="b",subject="stack",region="R"}'
        values: 1x9
    promql_expr_test:
      - {eval_time: 9m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}

  - name: the alerts of a daemon that is gone for good end after a day
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb",action="CREATE",project="demo",verdict="stalled",blocker="a/b"}'
        values: 9 stale
    promql_expr_test:
      - {eval_time: 23h, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 24h5m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: the whole cloud
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cloud",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStacksStalledWidely",severity="critical",region="R",subject="cloud",cause="no_route_out",compute_host="c0",blocker="a/*/b"}'
        values: 4x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStacksAbandoned",severity="info",region="R",subject="cloud"}'
        values: 200x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStacksStalledWidely
        exp_alerts:
          - exp_labels: {severity: critical, region: R}
            exp_annotations:
              summary: "R: stacks of 4 projects have stalled together, most with no_route_out, most on c0"
              description: "Suspect the cloud, not the tenants. Most wait for a/*/b. Run: heat-watchdog status --os-region-name R"
              blocker: "a/*/b"
              cause: "no_route_out"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStacksStalledWidely.md"
      - eval_time: 3m
        alertname: HeatStacksAbandoned
        exp_alerts:
          - exp_labels: {severity: info, region: R}
            exp_annotations:
              summary: "R: 200 stacks abandoned, in progress long past the deadline"
              description: "Heat has lost this work and will never finish it. Run: heat-watchdog status --os-region-name R"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStacksAbandoned.md"

  - name: clusters
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cluster",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="LoadBalancerMemberMissing",severity="warning",region="R",subject="cluster",namespace="n",cluster="k",finding="member_missing",machine="m",balancer="lb",cause="scheme_mismatch"}'
        values: 3x5
      - series: 'heat_watchdog_alert{instance="a",alert="LoadBalancerMemberMissing",severity="critical",region="R",subject="cluster",namespace="n",cluster="k",finding="balancer_missing",balancer="lb"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="LoadBalancerMemberFaulty",severity="warning",region="R",subject="cluster",namespace="n",cluster="k",finding="member_stale",balancer="lb"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterMachineStuck",severity="warning",region="R",subject="cluster",namespace="n",cluster="k",finding="machine_stuck",machine="m"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: LoadBalancerMemberMissing
        exp_alerts:
          - exp_labels: {severity: warning, region: R, namespace: 'n', cluster: k}
            exp_annotations:
              summary: "R: Cluster n/k: m is missing from load balancer lb (3 findings)"
              description: "Possible cause: scheme_mismatch. Run: heat-watchdog balancers --os-region-name R"
              cause: "scheme_mismatch"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/LoadBalancerMemberMissing.md"
          - exp_labels: {severity: critical, region: R, namespace: 'n', cluster: k}
            exp_annotations:
              summary: "R: Cluster n/k: load balancer lb is missing, and no member is healthy"
              description: "Run: heat-watchdog balancers --os-region-name R"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/LoadBalancerMemberMissing.md"
      - eval_time: 3m
        alertname: LoadBalancerMemberFaulty
        exp_alerts:
          - exp_labels: {severity: warning, region: R, namespace: 'n', cluster: k}
            exp_annotations:
              summary: "R: Cluster n/k: a member is stale in load balancer lb"
              description: "Run: heat-watchdog balancers --os-region-name R"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/LoadBalancerMemberFaulty.md"
      - eval_time: 3m
        alertname: ClusterMachineStuck
        exp_alerts:
          - exp_labels: {severity: warning, region: R, namespace: 'n', cluster: k}
            exp_annotations:
              summary: "R: Cluster n/k: machine m is stuck"
              description: "Run: heat-watchdog balancers --os-region-name R"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterMachineStuck.md"

  - name: HeatStackAtRisk that is too late to page goes on if it was firing, even across a restart, and does not begin
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 1 stale 0 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackAtRisk",severity="critical",subject="stack",region="R",stack_id="s"}'
        values: 9 9 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackAtRisk",severity="critical",subject="stack",region="R",stack_id="s",only_continues="true"}'
        values: _x4 9x3 stale
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="new"}'
        values: 0 1x8
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackAtRisk",severity="critical",subject="stack",region="new",stack_id="s",only_continues="true"}'
        values: 9x9
    promql_expr_test:
      - {eval_time: 7m, expr: "sum by (region, only_continues) (count_over_time(ALERTS[1h]))", exp_samples: [{labels: '{region="R"}', value: 8}]}
      - {eval_time: 8m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: HeatStackOverdue that is too late to page goes on if it was firing, even across a restart, and does not begin
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 1 stale 0 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackOverdue",severity="critical",subject="stack",region="R",stack_id="s"}'
        values: 9 9 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackOverdue",severity="critical",subject="stack",region="R",stack_id="s",only_continues="true"}'
        values: _x4 9x3 stale
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="new"}'
        values: 0 1x8
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStackOverdue",severity="critical",subject="stack",region="new",stack_id="s",only_continues="true"}'
        values: 9x9
    promql_expr_test:
      - {eval_time: 7m, expr: "sum by (region, only_continues) (count_over_time(ALERTS[1h]))", exp_samples: [{labels: '{region="R"}', value: 8}]}
      - {eval_time: 8m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: HeatStacksStalledWidely that is too late to page goes on if it was firing, even across a restart, and does not begin
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cloud",region="R"}'
        values: 1 1 stale 0 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStacksStalledWidely",severity="critical",subject="cloud",region="R"}'
        values: 9 9 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStacksStalledWidely",severity="critical",subject="cloud",region="R",only_continues="true"}'
        values: _x4 9x3 stale
      - series: 'heat_watchdog_alert_sight{instance="b",subject="cloud",region="new"}'
        values: 0 1x8
      - series: 'heat_watchdog_alert{instance="b",alert="HeatStacksStalledWidely",severity="critical",subject="cloud",region="new",only_continues="true"}'
        values: 9x9
    promql_expr_test:
      - {eval_time: 7m, expr: "sum by (region, only_continues) (count_over_time(ALERTS[1h]))", exp_samples: [{labels: '{region="R"}', value: 8}]}
      - {eval_time: 8m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: lost stacks give one page for the region, whose name stays one word in the command
    interval: 1m
    input_series:
      - series: heat_watchdog_alert_sight{instance="a",subject="cloud",region="it's $(x); y"}
        values: 1x5
      - series: heat_watchdog_alert_sight{instance="b",subject="cloud",region="it's $(x); y"}
        values: 1x5
      - series: heat_watchdog_alert{instance="a",alert="HeatEngineLostStacks",severity="critical",subject="cloud",region="it's $(x); y"}
        values: 1+1x5
      - series: heat_watchdog_alert{instance="b",alert="HeatEngineLostStacks",severity="critical",subject="cloud",region="it's $(x); y"}
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatEngineLostStacks
        exp_alerts:
          - exp_labels: {severity: critical, region: "it's $(x); y"}
            exp_annotations:
              summary: "it's $(x); y: a heat-engine died and left 4 stacks in progress"
              description: >-
                Heat will neither finish this work nor time it out.
                Run: heat-watchdog status --os-region-name 'it'"'"'s $(x); y'
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatEngineLostStacks.md"

  - name: doubt about the whole cloud resolves nothing, and holds back no alert
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cloud",region="R"}'
        values: 1x9
      - series: 'heat_watchdog_alert_unsure{instance="a",subject="cloud",region="R"}'
        values: 1x5 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatEngineLostStacks",severity="critical",subject="cloud",region="R"}'
        values: _ 3 stale
    promql_expr_test:
      - {eval_time: 1m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 5m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 6m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}

  - name: without OpenStack there is no region to name
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cluster"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterMachineStuck",severity="warning",subject="cluster",namespace="n",cluster="k",finding="machine_stuck",machine="m"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: ClusterMachineStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: 'n', cluster: k}
            exp_annotations:
              summary: "Cluster n/k: machine m is stuck"
              description: "Run: heat-watchdog balancers"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterMachineStuck.md"

  - name: an important stack's quick failure goes by its cluster's name, which is no label
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackFailed",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb-x7",action="CREATE",project="demo",verdict="failed",blocker="vm",known_as="deb"}'
        values: 4x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackFailed
        exp_alerts:
          - exp_labels: {severity: warning, region: R, project_id: p, stack_id: s, stack_name: deb-x7, action: CREATE}
            exp_annotations:
              summary: "R: deb (project demo): CREATE failed after waiting 4s for vm"
              description: "Run: heat-watchdog explain s --os-region-name R"
              time_left: ""
              cluster_name: "deb"
              blocker: "vm"
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackFailed.md"

  - name: the last words on an excluded stack say so, and begin no alert
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x6
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb-x7",action="CREATE",project="demo",verdict="stalled"}'
        values: 900 900 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackStalled",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb-x7",action="CREATE",project="demo",verdict="excluded",only_continues="true"}'
        values: _x2 900 900 stale
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStackFailed",severity="warning",subject="stack",region="R",project_id="p",stack_id="s",stack_name="deb-x7",action="CREATE",project="demo",verdict="excluded",only_continues="true"}'
        values: _x2 900 900 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStackStalled
        exp_alerts:
          - exp_labels: {severity: warning, region: R, project_id: p, stack_id: s, stack_name: deb-x7, action: CREATE}
            exp_annotations:
              summary: "R: deb-x7 (project demo): excluded by the settings and no longer watched, so it may still be in trouble"
              description: "Run: heat-watchdog explain s --os-region-name R"
              time_left: ""
              cluster_name: ""
              blocker: ""
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStackStalled.md"
      - eval_time: 3m
        alertname: HeatStackFailed
        exp_alerts: []
      - eval_time: 4m
        alertname: HeatStackStalled
        exp_alerts: []

  - name: failures of one cause in many projects
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cloud",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="HeatStacksFailingWidely",severity="warning",subject="cloud",region="R",cause="no_valid_host"}'
        values: 4x5
      - series: 'heat_watchdog_alert_fix{cause="no_valid_host",fix="Add hosts."}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatStacksFailingWidely
        exp_alerts:
          - exp_labels: {severity: warning, region: R}
            exp_annotations:
              summary: "R: stacks of 4 projects have failed with no_valid_host"
              description: "Suspect what they share. Fix: Add hosts. Run: heat-watchdog history --cause no_valid_host --limit 20"
              cause: "no_valid_host"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatStacksFailingWidely.md"

  - name: a stalled cluster with no project goes by its namespace
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cluster_action",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterStalled",severity="warning",subject="cluster_action",region="R",stack_id="c",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",verdict="stalled",blocker="workers/0",cause="quota_exceeded"}'
        values: 1030x5
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="c"}'
        values: 2470x5
    alert_rule_test:
      - eval_time: 3m
        alertname: ClusterStalled
        exp_alerts:
          - exp_labels: {severity: warning, region: R, cluster_id: c, cluster_name: shop, action: CREATE, namespace: 'n', cluster: shop-x7}
            exp_annotations:
              summary: "R: cluster shop (namespace n): CREATE stalled, waiting 17 min for workers/0, due in 41 min"
              description: "Possible cause: quota_exceeded. Run: heat-watchdog explain c --os-region-name R"
              time_left: "due in 41 min"
              blocker: "workers/0"
              cause: "quota_exceeded"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterStalled.md"

  - name: an overdue cluster's page goes on after it has failed, and none begins for another that has
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cluster_action",region="R"}'
        values: 1x6
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterOverdue",severity="critical",subject="cluster_action",region="R",stack_id="c",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",project_id="p",project="demo",verdict="overdue"}'
        values: 3000x2 stale
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterOverdue",severity="critical",subject="cluster_action",region="R",stack_id="c",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",project_id="p",project="demo",verdict="failed",only_continues="true"}'
        values: _x3 3000x3
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterOverdue",severity="critical",subject="cluster_action",region="R",stack_id="other",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",project_id="p",project="demo",verdict="failed",only_continues="true"}'
        values: 3000x6
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterFailed",severity="warning",subject="cluster_action",region="R",stack_id="c",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",project_id="p",project="demo",verdict="failed"}'
        values: _x3 3000x3
      - series: 'heat_watchdog_alert_time_left_seconds{instance="a",stack_id="c"}'
        values: -300+0x6
    alert_rule_test:
      - eval_time: 2m
        alertname: ClusterOverdue
        exp_alerts:
          - exp_labels: {severity: critical, region: R, project_id: p, cluster_id: c, cluster_name: shop, action: CREATE, namespace: 'n', cluster: shop-x7}
            exp_annotations:
              summary: "R: cluster shop (project demo): CREATE overdue, waiting 50 min for its next step, 5 min past its deadline"
              description: "Run: heat-watchdog explain c --os-region-name R"
              time_left: "5 min past its deadline"
              blocker: ""
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterOverdue.md"
      - eval_time: 5m
        alertname: ClusterOverdue
        exp_alerts:
          - exp_labels: {severity: critical, region: R, project_id: p, cluster_id: c, cluster_name: shop, action: CREATE, namespace: 'n', cluster: shop-x7}
            exp_annotations:
              summary: "R: cluster shop (project demo): CREATE failed after waiting 50 min for its next step"
              description: "Run: heat-watchdog explain c --os-region-name R"
              time_left: ""
              blocker: ""
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterOverdue.md"
      - eval_time: 5m
        alertname: ClusterFailed
        exp_alerts:
          - exp_labels: {severity: warning, region: R, project_id: p, cluster_id: c, cluster_name: shop, action: CREATE, namespace: 'n', cluster: shop-x7}
            exp_annotations:
              summary: "R: cluster shop (project demo): CREATE failed after waiting 50 min for its next step"
              description: "Run: heat-watchdog explain c --os-region-name R"
              time_left: ""
              blocker: ""
              cause: ""
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/ClusterFailed.md"

  - name: Magnum has one page, whatever shows that it is stuck
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="magnum",region="R"}'
        values: 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="MagnumNotSyncing",severity="critical",subject="magnum",region="R"}'
        values: 3 3 stale
      - series: 'heat_watchdog_alert{instance="a",alert="MagnumNotSyncing",severity="critical",subject="magnum",region="R",finding="no_conductor"}'
        values: _x2 1x3
    alert_rule_test:
      - eval_time: 1m
        alertname: MagnumNotSyncing
        exp_alerts:
          - exp_labels: {severity: critical, region: R}
            exp_annotations:
              summary: "R: clusters of 3 projects are done, and Magnum has not noticed"
              description: "Clusters stay in progress for their owners until Magnum works again. Run: heat-watchdog status --os-region-name R"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/MagnumNotSyncing.md"
      - eval_time: 3m
        alertname: MagnumNotSyncing
        exp_alerts:
          - exp_labels: {severity: critical, region: R}
            exp_annotations:
              summary: "R: no magnum-conductor is up"
              description: "Clusters stay in progress for their owners until Magnum works again. Run: heat-watchdog status --os-region-name R"
              page_url: ""
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/MagnumNotSyncing.md"

  - name: a daemon that lacks a source of clusters resolves nothing, and is heard on the others
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x45
      - series: 'heat_watchdog_alert_sight{instance="a",subject="cluster_action",region="R"}'
        values: 1 1 0x37 1x5
      - series: 'heat_watchdog_alert_sight{instance="a",subject="magnum",region="R"}'
        values: 1 1 0x37 1x5
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterStalled",severity="warning",subject="cluster_action",region="R",stack_id="c",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",verdict="stalled"}'
        values: 900 900 stale
      - series: 'heat_watchdog_alert{instance="a",alert="ClusterStalled",severity="warning",subject="cluster_action",region="R",stack_id="new",stack_name="shop",action="CREATE",namespace="n",cluster="shop-x7",verdict="stalled"}'
        values: _x4 900x3 stale
      - series: 'heat_watchdog_alert{instance="a",alert="MagnumNotSyncing",severity="critical",subject="magnum",region="R"}'
        values: 3 3 stale
      - series: 'heat_watchdog_alert_unsure{instance="a",subject="cluster_action",region="R",stack_id="c",namespace="n",cluster="shop-x7"}'
        values: _x40 1 1 stale
    promql_expr_test:
      - {eval_time: 3m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 2}]}
      - {eval_time: 5m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 3}]}
      - {eval_time: 39m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 3}]}
      - {eval_time: 41m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 1}]}
      - {eval_time: 43m, expr: count(ALERTS) or vector(0), exp_samples: [{value: 0}]}
