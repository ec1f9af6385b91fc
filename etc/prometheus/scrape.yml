# Merge these into prometheus.yml. See docs/alerts.md.
rule_files:
  # Every site loads this one, since a dead daemon can post nothing.
  - heat-watchdog-health.rules.yml
  # Leave this one out if the daemons post to Alertmanager themselves.
  - heat-watchdog.rules.yml

scrape_configs:
  # The health rules look for "heat-watchdog" in the job's name.
  - job_name: heat-watchdog
    scrape_interval: 30s
    static_configs:
      # Each daemon by its own address, never through a load balancer. Set web.listen to reach one on another host.
      - targets: ["127.0.0.1:18004"]
        # If this Prometheus watches several clouds or regions, give the daemons of each a name, so that
        # each has its own critical HeatWatchdogDown and HeatWatchdogBlind.
        # labels: {cloud: east}
