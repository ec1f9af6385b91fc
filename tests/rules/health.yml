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
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md"
      - eval_time: 15m
        alertname: HeatWatchdogDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b does not answer"
              description: "Run there: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No heat-watchdog answers, so nothing watches Heat's stacks"
              description: "Run on its hosts: systemctl status heat-watchdog"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md"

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
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md"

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
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"
      - eval_time: 5m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"
      - eval_time: 15m
        alertname: HeatWatchdogBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "heat-watchdog on a is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b is blind (api)"
              description: "Run there: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Every heat-watchdog is blind (api), so nothing watches Heat's stacks"
              description: "Heat or Keystone may be down for tenants too. Run: heat-watchdog check"
              reason: "api"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"

  - name: lasting gaps in the view are warnings
    interval: 1m
    input_series:
      - series: 'heat_watchdog_stacks_unreadable{instance="a"}'
        values: 0 2x20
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
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: "heat-watchdog on b is blind (balancers)"
              description: "Run there: heat-watchdog check"
              reason: "balancers"
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md"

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
              runbook_url: "file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogCannotPost.md"
