# RHOSO's Prometheus takes objects of the group monitoring.rhobs that have this label.
apiVersion: monitoring.rhobs/v1alpha1
kind: ScrapeConfig
metadata:
  name: heat-watchdog
  labels:
    service: metricStorage
spec:
  staticConfigs:
    - targets: ["heat-watchdog.openstack.svc:18004"]
      labels:
        job: heat-watchdog
