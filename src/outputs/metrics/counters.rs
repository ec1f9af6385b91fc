//! The counters and histograms, which outlive any one snapshot and any reload.

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry};

const WAIT_BUCKETS: [f64; 10] = [30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0, 7200.0, 14400.0];
const POLL_BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0];

#[derive(Clone)]
pub struct Counters {
    pub registry: Registry,
    pub polls: IntCounterVec,
    pub poll_duration: Histogram,
    pub wait_duration: HistogramVec,
    pub outcomes: IntCounterVec,
    pub sweeps: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub reload_success: IntGauge,
}

impl Counters {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let opts = |name, help| Opts::new(name, help).namespace("heat_watchdog");
        let counter = |name, help, labels| registered(&registry, IntCounterVec::new(opts(name, help), labels)?);
        let buckets = |name, help, buckets: &[f64]| HistogramOpts::from(opts(name, help)).buckets(buckets.to_vec());
        let poll_duration = buckets("poll_duration_seconds", "How long a poll took.", &POLL_BUCKETS);
        let wait_duration = buckets("wait_duration_seconds", "How long finished waits took.", &WAIT_BUCKETS);
        let reload_success = opts("config_reload_success", "0 if the last reload was refused.");
        let counters = Self {
            polls: counter("polls_total", "Polls of Heat, by result.", &["result"])?,
            outcomes: counter("outcomes_total", "Watched actions that ended, by outcome.", &["outcome"])?,
            sweeps: counter("balancer_sweeps_total", "Sweeps, by whether every source could be read.", &["result"])?,
            deliveries: counter(
                "alert_deliveries_total",
                "Rounds of posting to each Alertmanager, by result.",
                &["alertmanager", "result"],
            )?,
            poll_duration: registered(&registry, Histogram::with_opts(poll_duration)?)?,
            wait_duration: registered(&registry, HistogramVec::new(wait_duration, &["kind"])?)?,
            reload_success: registered(&registry, IntGauge::with_opts(reload_success)?)?,
            registry,
        };
        // A counter that starts at 1 would hide its first increase.
        for result in ["ok", "failed"] {
            counters.polls.with_label_values(&[result]);
        }
        for outcome in ["completed", "failed", "timed_out"] {
            counters.outcomes.with_label_values(&[outcome]);
        }
        counters.reload_success.set(1);
        Ok(counters)
    }
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
