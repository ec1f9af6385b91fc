# Alerts on stacks, clusters and load balancers. The daemons decide what fires; the rules merge their views and add words.
# Load heat-watchdog-health.rules.yml too. To link to your own copy of the runbooks, replace their file:// prefix.
# The two reReplaceAll after each --os-region-name make the region one word for a shell.
groups:
  - name: heat-watchdog
    interval: 30s
    rules:
      # What the blind daemons say, and the last result of the rule after this one. So a restart or an outage resolves
      # nothing, until no daemon has answered for a day. For ten minutes after any daemon could see Heat, a blind one
      # is not heard, or a missed scrape would bring back what has been resolved. Clusters have several sources, so a
      # daemon that lacks one is still heard on the others.
      - record: heat_watchdog:last_known
        expr: |
          max by (
            cloud, region, subject, project_id, stack_id, stack_name, action, namespace, cluster, alert, severity,
            verdict, project, blocker, server, holds_up, cause, compute_host, finding, machine, balancer, page_url,
            only_continues, known_as
          ) (
            heat_watchdog_alert unless on (job, instance, subject) (
              heat_watchdog_alert_sight{subject!~"cluster|cluster_action|magnum"} == 0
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
              only_continues, known_as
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

      # With only_continues, an alert that is already firing goes on, and none begins: it is too late to page, or the
      # settings have just excluded the stack.
      - alert: HeatStackStalled
        expr: |
          heat_watchdog:alert{alert="HeatStackStalled", only_continues=""}
          or heat_watchdog:alert{alert="HeatStackStalled"}
          and on (cloud, region, stack_id, action, severity) ALERTS{alertname="HeatStackStalled"}
        # An empty value removes a label, so that a new diagnosis does not make a new alert.
        labels: &identity_only
          {alert: "", subject: "", verdict: "", project: "", blocker: "", server: "", holds_up: "", cause: "",
           compute_host: "", finding: "", machine: "", balancer: "", page_url: "", only_continues: "", known_as: ""}
        annotations: &stack
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            {{ or $labels.known_as $labels.stack_name }} (project {{ $labels.project }}):
            {{ if eq $labels.verdict "excluded" -}}
            excluded by the settings and no longer watched, so it may still be in trouble
            {{- else }}{{ $labels.action }}
            {{ $labels.verdict | reReplaceAll "_" " " }}
            {{- $ended := match "failed|timed_out" $labels.verdict }}{{ if $ended }} after{{ else }},{{ end }}
            waiting {{ $value | humanizeDuration | reReplaceAll `m \d+s` " min" }}
            for {{ or $labels.blocker "Heat itself" }}
            {{- if not $ended }}
            {{- range printf "min(heat_watchdog_alert_time_left_seconds{stack_id=%q})" $labels.stack_id | query }},
            {{ .Value | humanizeDuration | reReplaceAll `m \d+s` " min" | reReplaceAll `^(\d.*)` "times out in $1"
            | reReplaceAll `^-(.*)` "$1 past its deadline" }}{{ end }}{{ end }}{{ end }}
          description: &explain >-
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
          cluster_name: "{{ $labels.known_as }}"
          blocker: "{{ $labels.blocker }}"
          cause: &cause "{{ $labels.cause }}"
          page_url: &page "{{ $labels.page_url }}"
          runbook_url: &runbook "file:///usr/share/doc/heat-watchdog/docs/runbooks/{{ $labels.alert }}.md"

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
        expr: |
          heat_watchdog:alert{alert="HeatStackFailed", only_continues=""}
          or heat_watchdog:alert{alert="HeatStackFailed"}
          and on (cloud, region, stack_id, action, severity) ALERTS{alertname="HeatStackFailed"}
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

      - alert: HeatStacksFailingWidely
        expr: heat_watchdog:alert{alert="HeatStacksFailingWidely"}
        labels: *identity_only
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            stacks of {{ $value }} projects have failed with {{ $labels.cause }}
          description: >-
            Suspect what they share.
            {{ range printf "topk(1, heat_watchdog_alert_fix{cause=%q})" $labels.cause | query -}}
            Fix: {{ .Labels.fix }} {{ end -}}
            Run: heat-watchdog history --cause {{ $labels.cause }} --limit 20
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

      # Up to here, a cluster's id and name are in a stack's labels, so that one set of rules merges both.
      - alert: ClusterStalled
        expr: |
          heat_watchdog:alert{alert="ClusterStalled", only_continues=""}
          or heat_watchdog:alert{alert="ClusterStalled"} and on (cloud, region, stack_id, action, severity)
          label_replace(ALERTS{alertname="ClusterStalled"}, "stack_id", "$1", "cluster_id", "(.*)")
        labels: &cluster_identity
          <<: *identity_only
          cluster_id: "{{ $labels.stack_id }}"
          cluster_name: "{{ $labels.stack_name }}"
          stack_id: ""
          stack_name: ""
        annotations: &cluster_action
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            cluster {{ $labels.stack_name }}
            ({{ with $labels.project }}project {{ . }}{{ else }}namespace {{ $labels.namespace }}{{ end }}):
            {{ if eq $labels.verdict "excluded" -}}
            excluded by the settings and no longer watched, so it may still be in trouble
            {{- else }}{{ $labels.action }} {{ $labels.verdict | reReplaceAll "_" " " }}
            {{- $ended := match "failed|timed_out" $labels.verdict }}{{ if $ended }} after{{ else }},{{ end }}
            waiting {{ $value | humanizeDuration | reReplaceAll `m \d+s` " min" }}
            for {{ or $labels.blocker "its next step" }}
            {{- if not $ended }}
            {{- range printf "min(heat_watchdog_alert_time_left_seconds{stack_id=%q})" $labels.stack_id | query }},
            {{ .Value | humanizeDuration | reReplaceAll `m \d+s` " min" | reReplaceAll `^(\d.*)` "due in $1"
            | reReplaceAll `^-(.*)` "$1 past its deadline" }}{{ end }}{{ end }}{{ end }}
          description: *explain
          time_left: >-
            {{ if not (match "failed|timed_out" $labels.verdict) }}
            {{- range printf "min(heat_watchdog_alert_time_left_seconds{stack_id=%q})" $labels.stack_id | query }}
            {{- .Value | humanizeDuration | reReplaceAll `m \d+s` " min" | reReplaceAll `^(\d.*)` "due in $1"
            | reReplaceAll `^-(.*)` "$1 past its deadline" }}{{ end }}{{ end }}
          blocker: "{{ $labels.blocker }}"
          cause: *cause
          page_url: *page
          runbook_url: *runbook

      - alert: ClusterOverdue
        expr: |
          heat_watchdog:alert{alert="ClusterOverdue", only_continues=""}
          or heat_watchdog:alert{alert="ClusterOverdue"} and on (cloud, region, stack_id, action, severity)
          label_replace(ALERTS{alertname="ClusterOverdue"}, "stack_id", "$1", "cluster_id", "(.*)")
        labels: *cluster_identity
        annotations: *cluster_action

      - alert: ClusterFailed
        expr: |
          heat_watchdog:alert{alert="ClusterFailed", only_continues=""}
          or heat_watchdog:alert{alert="ClusterFailed"} and on (cloud, region, stack_id, action, severity)
          label_replace(ALERTS{alertname="ClusterFailed"}, "stack_id", "$1", "cluster_id", "(.*)")
        labels: *cluster_identity
        annotations: *cluster_action

      - alert: MagnumNotSyncing
        expr: heat_watchdog:alert{alert="MagnumNotSyncing"}
        labels: *identity_only
        annotations:
          summary: >-
            {{ with $labels.region }}{{ . }}: {{ end -}}
            {{ if eq $labels.finding "no_conductor" }}no magnum-conductor is up
            {{- else }}clusters of {{ $value }} projects are done, and Magnum has not noticed{{ end }}
          description: >-
            Clusters stay in progress for their owners until Magnum works again. Run: heat-watchdog status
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
