# The watchdog's own health. Every site loads this file, since a dead daemon can post nothing.
# Each warning goes on firing under its critical alert, and the inhibition rules of alertmanager.yml mute it.
# The two reReplaceAll after each --os-region-name make the region one word for a shell.
groups:
  - name: heat-watchdog-health
    interval: 30s
    rules:
      # Each daemon's region, remembered while it is down or cannot log in.
      - record: heat_watchdog:region
        expr: |
          topk by (cloud, instance) (1,
            group by (cloud, instance, region) (heat_watchdog_alert_sight{region!=""})
            or on (cloud, instance) (heat_watchdog:region and on (cloud, instance) up{job=~".*heat-watchdog.*"})
          )

      - alert: HeatWatchdogDown
        expr: max by (cloud, instance) (up{job=~".*heat-watchdog.*"}) == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ range printf "heat_watchdog:region{cloud=%q,instance=%q}" $labels.cloud $labels.instance | query -}}
            {{ .Labels.region }}: {{ end -}}
            heat-watchdog on {{ $labels.instance }} does not answer
          description: "Run there: systemctl status heat-watchdog"
          runbook_url: &down file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogDown.md

      # Every daemon of some region, or of the whole cloud if their regions are not known.
      - alert: HeatWatchdogDown
        expr: |
          topk by (cloud) (1,
            group by (cloud, region) (heat_watchdog:region and on (cloud, instance) up{job=~".*heat-watchdog.*"} == 0)
            unless on (cloud, region) (heat_watchdog:region and on (cloud, instance) up{job=~".*heat-watchdog.*"} == 1)
          )
          or on (cloud) max by (cloud) (up{job=~".*heat-watchdog.*"}) == 0
          or absent(up{job=~".*heat-watchdog.*"})
        for: 3m
        labels:
          severity: critical
          region: ""
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            No heat-watchdog answers, so nothing watches Heat's stacks
          description: "Run on its hosts: systemctl status heat-watchdog"
          runbook_url: *down

      # The minute of memory carries the alert over a restart. Gaps in the view count only once they have lasted.
      - alert: HeatWatchdogBlind
        expr: |
          topk by (cloud, instance) (1, max by (cloud, instance, reason) (
            max_over_time(heat_watchdog_blind[1m]) * 2 + last_over_time(heat_watchdog_blind[1m]) > 0
            or label_replace(min_over_time(heat_watchdog_stacks_unreadable_widely[7m]), "reason", "stacks", "", "") > 0
            or label_replace(max_over_time(heat_watchdog_balancer_source_up[7m]) == bool 0, "reason", "balancers", "", "") > 0
          ))
        for: 3m
        labels:
          severity: warning
          # An empty value removes the label, so that a new reason does not make a new alert.
          reason: ""
        annotations:
          summary: >-
            {{ range printf "heat_watchdog:region{cloud=%q,instance=%q}" $labels.cloud $labels.instance | query -}}
            {{ .Labels.region }}: {{ end -}}
            heat-watchdog on {{ $labels.instance }} is blind ({{ $labels.reason }})
          description: &check >-
            Run there: heat-watchdog check
            {{- range printf "heat_watchdog:region{cloud=%q,instance=%q}" $labels.cloud $labels.instance | query }}
            --os-region-name {{ .Labels.region | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          reason: "{{ $labels.reason }}"
          runbook_url: &blind file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBlind.md

      - alert: HeatWatchdogBlind
        expr: |
          topk by (cloud) (1,
            sum by (cloud, region, reason) (
              max_over_time(heat_watchdog_blind[1m]) * on (cloud, instance) group_left (region) heat_watchdog:region
            ) > 0
            unless on (cloud, region) (
              heat_watchdog:region
              and on (cloud, instance) max by (cloud, instance) (max_over_time(heat_watchdog_blind[1m])) == 0
            )
          )
          or on (cloud) (
            topk by (cloud) (1, sum by (cloud, reason) (max_over_time(heat_watchdog_blind[1m])) > 0)
            unless on (cloud) max by (cloud, instance) (max_over_time(heat_watchdog_blind[1m])) == 0
          )
        for: 3m
        labels:
          severity: critical
          region: ""
          reason: ""
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            Every heat-watchdog is blind ({{ $labels.reason }}), so nothing watches Heat's stacks
          description: >-
            Heat or Keystone may be down for tenants too. Run: heat-watchdog check
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          reason: "{{ $labels.reason }}"
          runbook_url: *blind

      - alert: HeatWatchdogBehind
        expr: |
          topk by (cloud, instance) (1, max by (cloud, region, instance, reason) (
            max_over_time(heat_watchdog_behind[1m]) * 2 + last_over_time(heat_watchdog_behind[1m]) > 0
          ))
        for: 3m
        labels:
          severity: warning
          reason: ""
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            heat-watchdog on {{ $labels.instance }} is behind ({{ $labels.reason }})
          description: *check
          reason: "{{ $labels.reason }}"
          runbook_url: &behind file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogBehind.md

      # Blind daemons are left out: they are no help, and they have a page of their own.
      - alert: HeatWatchdogBehind
        expr: |
          topk by (cloud, region) (1, sum by (cloud, region, reason) (
            max_over_time(heat_watchdog_behind[1m]) unless on (cloud, instance) heat_watchdog_blind == 1
          ) > 0)
          unless on (cloud, region) max by (cloud, region, instance) (
            max_over_time(heat_watchdog_behind[1m]) unless on (cloud, instance) heat_watchdog_blind == 1
          ) == 0
        for: 3m
        labels:
          severity: critical
          reason: ""
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            Every heat-watchdog is behind ({{ $labels.reason }}), so a stack may hang unnoticed
          description: >-
            Heat may be slow for tenants too. Run: heat-watchdog check
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          reason: "{{ $labels.reason }}"
          runbook_url: *behind

      - alert: HeatWatchdogCannotSeeClusters
        expr: max by (cloud, instance) (max_over_time(heat_watchdog_clusters_blind[1m])) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ range printf "heat_watchdog:region{cloud=%q,instance=%q}" $labels.cloud $labels.instance | query -}}
            {{ .Labels.region }}: {{ end -}}
            heat-watchdog on {{ $labels.instance }} cannot see clusters
          description: *check
          runbook_url: file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogCannotSeeClusters.md

      - alert: HeatWatchdogCannotPost
        expr: |
          sum by (cloud, instance, alertmanager) (increase(heat_watchdog_alert_deliveries_total{result="failed"}[5m])) > 0
          unless
          sum by (cloud, instance, alertmanager) (increase(heat_watchdog_alert_deliveries_total{result="ok"}[5m])) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ range printf "heat_watchdog:region{cloud=%q,instance=%q}" $labels.cloud $labels.instance | query -}}
            {{ .Labels.region }}: {{ end -}}
            heat-watchdog on {{ $labels.instance }} cannot deliver alerts to {{ $labels.alertmanager }}
          description: *check
          runbook_url: file:///usr/share/doc/heat-watchdog/docs/runbooks/HeatWatchdogCannotPost.md
