# Cases for `promtool test rules`.
rule_files:
  - ../../etc/prometheus/heat-watchdog-health.rules.yml
evaluation_interval: 1m

tests:
  - name: one daemon down is a warning, and all are critical
    interval: 1m
    input_series:
      - series: 'up{job="heat-watchdog",instance="a"}'
        values: 0x20
      - series: 'up{job="heat-watchdog",instance="b"}'
        values: 1x9 0x10
    alert_rule_test:
      - eval_time: 5m
        alertname: HeatWatchdogDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"
      - eval_time: 15m
        alertname: HeatWatchdogDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No heat-watchdog answers, so nothing watches Heat's stacks"
              description: "Run on its hosts: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"

  - name: no target at all is critical
    interval: 1m
    input_series:
      - series: 'up{job="node"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 5m
        alertname: HeatWatchdogDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No heat-watchdog answers, so nothing watches Heat's stacks"
              description: "Run on its hosts: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"

  - name: a restart or one failed poll is no news
    interval: 1m
    input_series:
      - series: 'up{job="heat-watchdog",instance="a"}'
        values: 1 0 1x9
      - series: 'heat_watchdog_blind{instance="a",reason="api"}'
        values: 0 _ 0 0 1 0x6
    alert_rule_test:
      - eval_time: 3m
        alertname: HeatWatchdogDown
        exp_alerts: []
      - eval_time: 5m
        alertname: HeatWatchdogBlind
        exp_alerts: []
      - eval_time: 7m
        alertname: HeatWatchdogBlind
        exp_alerts: []

  - name: one daemon blind is a warning, whose reason may change, and all are critical
    interval: 1m
    input_series:
      - series: 'heat_watchdog_blind{instance="a",reason="login"}'
        values: 1x4 0x15
      - series: 'heat_watchdog_blind{instance="a",reason="api"}'
        values: 0x4 1x15
      - series: 'heat_watchdog_blind{instance="b",reason="api"}'
        values: 0x9 1x10
    alert_rule_test:
      - eval_time: 4m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (login)"
              description: "Run there: heat-watchdog check"
              reason: "login"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
      - eval_time: 5m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
      - eval_time: 15m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Every heat-watchdog is blind (api), so nothing watches Heat's stacks"
              description: "Heat or Keystone may be down for tenants too. Run: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"

  - name: lasting gaps in the view are warnings
    interval: 1m
    input_series:
      - series: 'heat_watchdog_stacks_unreadable_widely{instance="a"}'
        values: 0 1x20
      # One tenant's stacks.
      - series: 'heat_watchdog_stacks_unreadable{instance="c"}'
        values: 50x21
      - series: 'heat_watchdog_stacks_unreadable_widely{instance="c"}'
        values: 0x21
      - series: 'heat_watchdog_balancer_source_up{instance="b",source="aws"}'
        values: 1 0x20
    alert_rule_test:
      - eval_time: 9m
        alertname: HeatWatchdogBlind
        exp_alerts: []
      - eval_time: 12m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (stacks)"
              description: "Run there: heat-watchdog check"
              reason: "stacks"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b is blind (balancers)"
              description: "Run there: heat-watchdog check"
              reason: "balancers"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"

  - name: a peer that takes nothing is a warning, and one that fails at times is not
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_deliveries_total{instance="a",alertmanager="dead",result="failed"}'
        values: 0+1x9
      - series: 'heat_watchdog_alert_deliveries_total{instance="a",alertmanager="dead",result="ok"}'
        values: 0x9
      - series: 'heat_watchdog_alert_deliveries_total{instance="a",alertmanager="shaky",result="failed"}'
        values: 0+1x9
      - series: 'heat_watchdog_alert_deliveries_total{instance="a",alertmanager="shaky",result="ok"}'
        values: 0+1x9
    alert_rule_test:
      - eval_time: 9m
        alertname: HeatWatchdogCannotPost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, alertmanager: dead}
            exp_annotations:
              summary: "heat-watchdog on a cannot deliver alerts to dead"
              description: "Run there: heat-watchdog check"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogCannotPost.md"

  - name: one daemon behind is a warning, and all of a region are critical
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x20
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="R"}'
        values: 1x20
      - series: 'heat_watchdog_behind{instance="a",region="R",reason="stopped"}'
        values: 1x4 0x15
      - series: 'heat_watchdog_behind{instance="a",region="R",reason="late"}'
        values: 0x4 1x15
      - series: 'heat_watchdog_behind{instance="b",region="R",reason="late"}'
        values: 0 1 0x7 1x10
      - series: 'heat_watchdog_behind{instance="c",region="other",reason="late"}'
        values: 0x20
    alert_rule_test:
      - eval_time: 2m
        alertname: HeatWatchdogBehind
        exp_alerts: []
      - eval_time: 4m
        alertname: HeatWatchdogBehind
        exp_alerts:
          - exp_labels: {severity: warning, region: R, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a is behind (stopped)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "stopped"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
      - eval_time: 5m
        alertname: HeatWatchdogBehind
        exp_alerts:
          - exp_labels: {severity: warning, region: R, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a is behind (late)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
      - eval_time: 15m
        alertname: HeatWatchdogBehind
        exp_alerts:
          - exp_labels: {severity: warning, region: R, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a is behind (late)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
          - exp_labels: {severity: warning, region: R, instance: b}
            exp_annotations:
              summary: "R: heat-watchdog on b is behind (late)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
          - exp_labels: {severity: critical, region: R}
            exp_annotations:
              summary: "R: Every heat-watchdog is behind (late), so a stack may hang unnoticed"
              description: "Heat may be slow for tenants too. Run: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"

  - name: a blind daemon is no help to one that is behind, and blind daemons do not page twice
    interval: 1m
    input_series:
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x20
      - series: 'heat_watchdog_behind{instance="a",region="R",reason="late"}'
        values: 1x20
      - series: 'heat_watchdog_blind{instance="a",reason="login"}'
        values: 0x9 1x10
      - series: 'heat_watchdog_behind{instance="b",region="R",reason="late"}'
        values: 0x20
      - series: 'heat_watchdog_blind{instance="b",reason="login"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 5m
        alertname: HeatWatchdogBehind
        exp_alerts:
          - exp_labels: {severity: warning, region: R, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a is behind (late)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
          - exp_labels: {severity: critical, region: R}
            exp_annotations:
              summary: "R: Every heat-watchdog is behind (late), so a stack may hang unnoticed"
              description: "Heat may be slow for tenants too. Run: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"
      - eval_time: 15m
        alertname: HeatWatchdogBehind
        exp_alerts:
          - exp_labels: {severity: warning, region: R, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a is behind (late)"
              description: "Run there: heat-watchdog check --os-region-name R"
              reason: "late"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md"

  - name: a region whose daemons are all down is critical and named, though another is watched
    interval: 1m
    input_series:
      - series: 'up{job="heat-watchdog",instance="a"}'
        values: 1 0x20
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1 stale
      - series: 'up{job="heat-watchdog",instance="b"}'
        values: 1x20
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="other"}'
        values: 1x20
      - series: 'up{job="heat-watchdog",instance="c"}'
        values: 0x20
      - series: 'heat_watchdog_alert_sight{instance="c",subject="stack",region="other"}'
        values: 1 stale
    alert_rule_test:
      - eval_time: 15m
        alertname: HeatWatchdogDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: "other: heat-watchdog on c does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "R: No heat-watchdog answers, so nothing watches Heat's stacks"
              description: "Run on its hosts: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md"

  - name: so is one whose daemons are all blind, but not a daemon whose region was never known
    interval: 1m
    input_series:
      - series: 'up{job="heat-watchdog",instance="a"}'
        values: 1x20
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R 1"}'
        values: 1x9 stale
      - series: 'heat_watchdog_blind{instance="a",reason="login"}'
        values: 0x9 1x10
      - series: 'up{job="heat-watchdog",instance="b"}'
        values: 1x20
      - series: 'heat_watchdog_alert_sight{instance="b",subject="stack",region="other"}'
        values: 1x20
      - series: 'heat_watchdog_blind{instance="b",reason="login"}'
        values: 0x20
      - series: 'up{job="heat-watchdog",instance="c"}'
        values: 1x20
      - series: 'heat_watchdog_blind{instance="c",reason="login"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 5m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: "heat-watchdog on c is blind (login)"
              description: "Run there: heat-watchdog check"
              reason: "login"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
      - eval_time: 18m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: "heat-watchdog on c is blind (login)"
              description: "Run there: heat-watchdog check"
              reason: "login"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "R 1: heat-watchdog on a is blind (login)"
              description: "Run there: heat-watchdog check --os-region-name 'R 1'"
              reason: "login"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "R 1: Every heat-watchdog is blind (login), so nothing watches Heat's stacks"
              description: "Heat or Keystone may be down for tenants too. Run: heat-watchdog check --os-region-name 'R 1'"
              reason: "login"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md"

  - name: a source of clusters that stays unreadable is a warning, and one failed sweep is not
    interval: 1m
    input_series:
      - series: 'heat_watchdog_clusters_blind{instance="a"}'
        values: 0 1x10
      - series: 'heat_watchdog_alert_sight{instance="a",subject="stack",region="R"}'
        values: 1x10
      - series: 'heat_watchdog_clusters_blind{instance="b"}'
        values: 0 0 0 0 1 0x5
    alert_rule_test:
      - eval_time: 5m
        alertname: HeatWatchdogCannotSeeClusters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "R: heat-watchdog on a cannot see clusters"
              description: "Run there: heat-watchdog check --os-region-name R"
              runbook_url: "file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogCannotSeeClusters.md"
