# Copy to /etc/kolla/config/prometheus/prometheus.yml.d/heat-watchdog.yml.
# Name each daemon by its own address, not by the VIP.
scrape_configs:
  - job_name: heat-watchdog
    static_configs:
      - targets: ["192.0.2.11:18004"]
