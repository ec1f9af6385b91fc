# The watchdog's own health. Every site loads this file, since a dead daemon can post nothing.
# Each warning goes on firing under its critical alert, and the inhibition rules of alertmanager.yml mute it.
groups:
  - name: heat-watchdog-health
    interval: 30s
    rules:
      - alert: HeatWatchdogDown
        expr: max by (cloud, instance) (up{job=~".*heat-watchdog.*"}) == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: heat-watchdog on {{ $labels.instance }} does not answer
          description: "Run there: systemctl status heat-watchdog"
          runbook_url: &down file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogDown.md

      - alert: HeatWatchdogDown
        expr: max by (cloud) (up{job=~".*heat-watchdog.*"}) == 0 or absent(up{job=~".*heat-watchdog.*"})
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No heat-watchdog answers, so nothing watches Heat's stacks
          description: "Run on its hosts: systemctl status heat-watchdog"
          runbook_url: *down

      # The minute of memory carries the alert over a restart. Gaps in the view count only once they have lasted.
      - alert: HeatWatchdogBlind
        expr: |
          topk by (cloud, instance) (1, max by (cloud, instance, reason) (
            max_over_time(heat_watchdog_blind[1m]) * 2 + last_over_time(heat_watchdog_blind[1m]) > 0
            or label_replace(min_over_time(heat_watchdog_stacks_unreadable[7m]) > bool 0, "reason", "stacks", "", "") > 0
            or label_replace(max_over_time(heat_watchdog_balancer_source_up[7m]) == bool 0, "reason", "balancers", "", "") > 0
          ))
        for: 3m
        labels:
          severity: warning
          # An empty value removes the label, so that a new reason does not make a new alert.
          reason: ""
        annotations:
          summary: heat-watchdog on {{ $labels.instance }} is blind ({{ $labels.reason }})
          description: "Run there: heat-watchdog check"
          reason: "{{ $labels.reason }}"
          runbook_url: &blind file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogBlind.md

      - alert: HeatWatchdogBlind
        expr: |
          topk by (cloud) (1, sum by (cloud, reason) (max_over_time(heat_watchdog_blind[1m])) > 0)
          unless on (cloud) max by (cloud, instance) (max_over_time(heat_watchdog_blind[1m])) == 0
        for: 3m
        labels:
          severity: critical
          reason: ""
        annotations:
          summary: Every heat-watchdog is blind ({{ $labels.reason }}), so nothing watches Heat's stacks
          description: "Heat or Keystone may be down for tenants too. Run: heat-watchdog check"
          reason: "{{ $labels.reason }}"
          runbook_url: *blind

      - alert: HeatWatchdogCannotPost
        expr: |
          sum by (cloud, instance, alertmanager) (increase(heat_watchdog_alert_deliveries_total{result="failed"}[5m])) > 0
          unless
          sum by (cloud, instance, alertmanager) (increase(heat_watchdog_alert_deliveries_total{result="ok"}[5m])) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: heat-watchdog on {{ $labels.instance }} cannot deliver alerts to {{ $labels.alertmanager }}
          description: "Run there: heat-watchdog check"
          runbook_url: file:///usr/share/doc/heat-watchdog/runbooks/HeatWatchdogCannotPost.md
