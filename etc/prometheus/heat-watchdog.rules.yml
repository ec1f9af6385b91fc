# Alerts on stacks and load balancers. The daemons decide what fires; these rules merge their views and add the words.
# Load heat-watchdog-health.rules.yml too. To link to your own copy of the runbooks, replace their file:// prefix.
# The two reReplaceAll after each --os-region-name make the region one word for a shell.
groups:
  - name: heat-watchdog
    interval: 30s
    rules:
      # What the blind daemons say, and the last result of the rule after this one. So a restart or an outage resolves
      # nothing, until no daemon has answered for a day. For ten minutes after any daemon could see Heat, a blind one
      # is not heard, or a missed scrape would bring back what has been resolved.
      - record: heat_watchdog:last_known
        expr: |
          max by (
            cloud, region, subject, project_id, stack_id, stack_name, action, namespace, cluster, alert, severity,
            verdict, project, blocker, server, holds_up, cause, compute_host, finding, machine, balancer, page_url,
            only_continues
          ) (
            heat_watchdog_alert unless on (job, instance, subject) (
              heat_watchdog_alert_sight{subject!="cluster"} == 0
              and on (cloud, region, subject) max_over_time(heat_watchdog_alert_sight[10m]) == 1
            )
          )
          or on (cloud, region, stack_id, action, namespace, cluster, alert, severity) (
            heat_watchdog:alert and on (cloud, region, subject) last_over_time(heat_watchdog_alert_sight[1d])
          )

      # One series for each alert. Any daemon that can see raises it. Only where none can does the last word count.
      - record: heat_watchdog:alert
        expr: |
          topk by (cloud, region, stack_id, action, namespace, cluster, alert, severity) (1,
            max by (
              cloud, region, subject, project_id, stack_id, stack_name, action, namespace, cluster, alert, severity,
              verdict, project, blocker, server, holds_up, cause, compute_host, finding, machine, balancer, page_url,
              only_continues
            ) (
              heat_watchdog_alert and on (job, instance, subject) heat_watchdog_alert_sight == 1
              unless on (job, instance, subject, stack_id, namespace, cluster) heat_watchdog_alert_unsure
            )
            or on (cloud, region, stack_id, action, namespace, cluster, alert, severity) (
              heat_watchdog:last_known unless on (cloud, region, subject) heat_watchdog_alert_sight == 1
              or heat_watchdog:last_known and on (cloud, region, subject, stack_id, namespace, cluster) (
                count by (cloud, region, subject, stack_id, namespace, cluster) (
                  heat_watchdog_alert_unsure and on (job, instance, subject) heat_watchdog_alert_sight == 1
                )
                == on (cloud, region, subject) group_left
                count by (cloud, region, subject) (heat_watchdog_alert_sight == 1)
              )
            )
          )

      - alert: HeatStackStalled
        expr: heat_watchdog:alert{alert="HeatStackStalled"}
        # An empty value removes a label, so that a new diagnosis does not make a new alert.
        labels: &identity_only
          {alert: "", subject: "", verdict: "", project: "", blocker: "", server: "", holds_up: "", cause: "",
           compute_host: "", finding: "", machine: "", balancer: "", page_url: "", only_continues: ""}
        annotations: &stack
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            {{ $labels.stack_name }} (project {{ $labels.project }}): {{ $labels.action }}
            {{ $labels.verdict | reReplaceAll "_" " " }}
            {{- $ended := match "failed|timed_out" $labels.verdict }}{{ if $ended }} after{{ else }},{{ end }}
            waiting {{ $value | humanizeDuration | reReplaceAll `m \d+s` " min" }}
            for {{ or $labels.blocker "Heat itself" }}
            {{- if not $ended }}
            {{- range printf "min(heat_watchdog_alert_time_left_seconds{stack_id=%q})" $labels.stack_id | query }},
            {{ .Value | humanizeDuration | reReplaceAll `m \d+s` " min" | reReplaceAll `^(\d.*)` "times out in $1"
            | reReplaceAll `^-(.*)` "$1 past its deadline" }}{{ end }}{{ end }}
          description: >-
            {{ with $labels.server }}On server {{ . }}. {{ end }}
            {{- with $labels.holds_up }}Holds up {{ . }}. {{ end }}
            {{- with $labels.cause }}Possible cause: {{ . }}. {{ end }}
            {{- range printf "topk(1, heat_watchdog_alert_fix{cause=%q})" $labels.cause | query -}}
            Fix: {{ .Labels.fix }} {{ end }}
            {{- range printf "topk(1, heat_watchdog_alert_next{stack_id=%q})" $labels.stack_id | query -}}
            Next: `{{ .Labels.command }}`. {{ end -}}
            Run: heat-watchdog explain {{ $labels.stack_id }}
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          time_left: >-
            {{ if not (match "failed|timed_out" $labels.verdict) }}
            {{- range printf "min(heat_watchdog_alert_time_left_seconds{stack_id=%q})" $labels.stack_id | query }}
            {{- .Value | humanizeDuration | reReplaceAll `m \d+s` " min" | reReplaceAll `^(\d.*)` "times out in $1"
            | reReplaceAll `^-(.*)` "$1 past its deadline" }}{{ end }}{{ end }}
          blocker: "{{ $labels.blocker }}"
          cause: &cause "{{ $labels.cause }}"
          page_url: &page "{{ $labels.page_url }}"
          runbook_url: &runbook "file:///usr/share/doc/heat-watchdog/docs/runbooks/{{ $labels.alert }}.md"

      # A page for which it is too late does not begin. If it is already firing, it goes on.
      - alert: HeatStackAtRisk
        expr: |
          heat_watchdog:alert{alert="HeatStackAtRisk", only_continues=""}
          or heat_watchdog:alert{alert="HeatStackAtRisk"}
          and on (cloud, region, stack_id, action, severity) ALERTS{alertname="HeatStackAtRisk"}
        labels: *identity_only
        annotations: *stack

      - alert: HeatStackOverdue
        expr: |
          heat_watchdog:alert{alert="HeatStackOverdue", only_continues=""}
          or heat_watchdog:alert{alert="HeatStackOverdue"}
          and on (cloud, region, stack_id, action, severity) ALERTS{alertname="HeatStackOverdue"}
        labels: *identity_only
        annotations: *stack

      - alert: HeatStackFailed
        expr: heat_watchdog:alert{alert="HeatStackFailed"}
        labels: *identity_only
        annotations: *stack

      - alert: HeatStacksStalledWidely
        expr: |
          heat_watchdog:alert{alert="HeatStacksStalledWidely", only_continues=""}
          or heat_watchdog:alert{alert="HeatStacksStalledWidely"}
          and on (cloud, region, stack_id, action, severity) ALERTS{alertname="HeatStacksStalledWidely"}
        labels: *identity_only
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            stacks of {{ $value }} projects have stalled together
            {{- with $labels.cause }}, most with {{ . }}{{ end }}
            {{- with $labels.compute_host }}, most on {{ . }}{{ end }}
          description: >-
            Suspect the cloud, not the tenants.
            {{ with $labels.blocker }}Most wait for {{ . }}. {{ end }}Run: heat-watchdog status
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          blocker: "{{ $labels.blocker }}"
          cause: *cause
          page_url: *page
          runbook_url: *runbook

      - alert: HeatStacksAbandoned
        expr: heat_watchdog:alert{alert="HeatStacksAbandoned"}
        labels: *identity_only
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            {{ $value }} stack{{ if gt $value 1.0 }}s{{ end }} abandoned,
            in progress long past the deadline
          description: >-
            Heat has lost this work and will never finish it. Run: heat-watchdog status
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          page_url: *page
          runbook_url: *runbook

      - alert: HeatEngineLostStacks
        expr: heat_watchdog:alert{alert="HeatEngineLostStacks"}
        labels: *identity_only
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            a heat-engine died and left {{ $value }} stack{{ if gt $value 1.0 }}s{{ end }} in progress
          description: >-
            Heat will neither finish this work nor time it out. Run: heat-watchdog status
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          page_url: *page
          runbook_url: *runbook

      - alert: LoadBalancerMemberMissing
        expr: heat_watchdog:alert{alert="LoadBalancerMemberMissing"}
        labels: *identity_only
        annotations: &cluster
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            Cluster {{ $labels.namespace }}/{{ $labels.cluster }}:
            {{ if eq $labels.finding "balancer_missing" }}load balancer {{ $labels.balancer }} is missing
            {{- else if eq $labels.finding "machine_stuck" }}machine {{ $labels.machine }} is stuck
            {{- else }}{{ or $labels.machine "a member" }} is {{ $labels.finding | reReplaceAll "member_" "" }}
            {{ if eq $labels.finding "member_missing" }}from{{ else }}in{{ end }} load balancer {{ $labels.balancer }}
            {{- end }}
            {{- if eq $labels.severity "critical" }}, and no member is healthy{{ end }}
            {{- if gt $value 1.0 }} ({{ $value }} findings){{ end }}
          description: >-
            {{ with $labels.cause }}Possible cause: {{ . }}. {{ end }}Run: heat-watchdog balancers
            {{- with $labels.region }}
            --os-region-name {{ . | reReplaceAll "'" `'"'"'` | reReplaceAll `(?s)^.*[^\w./:-].*$` "'$0'" }}{{ end }}
          cause: *cause
          page_url: *page
          runbook_url: *runbook

      - alert: LoadBalancerMemberFaulty
        expr: heat_watchdog:alert{alert="LoadBalancerMemberFaulty"}
        labels: *identity_only
        annotations: *cluster

      - alert: ClusterMachineStuck
        expr: heat_watchdog:alert{alert="ClusterMachineStuck"}
        labels: *identity_only
        annotations: *cluster
