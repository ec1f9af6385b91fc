//! The counters and histograms, which outlive any one snapshot and any reload.

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry};

use crate::cloud::Meter;

const WAIT_BUCKETS: [f64; 10] = [30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0, 7200.0, 14400.0];
const POLL_BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0];

#[derive(Clone)]
pub struct Meters {
    pub registry: Registry,
    pub cloud: Meter,
    pub polls: IntCounterVec,
    pub poll_duration: Histogram,
    pub wait_duration: HistogramVec,
    pub outcomes: IntCounterVec,
    pub reload_success: IntGauge,
}

impl Meters {
    pub fn new() -> prometheus::Result<Self> {
        let opts = |name, help| Opts::new(name, help).namespace("heat_watchdog");
        let histogram = |name, help, buckets: &[f64]| HistogramOpts::from(opts(name, help)).buckets(buckets.to_vec());
        let meters = Self {
            registry: Registry::new(),
            cloud: Meter::default(),
            polls: IntCounterVec::new(opts("polls_total", "Polls of Heat, by result."), &["result"])?,
            poll_duration: Histogram::with_opts(histogram(
                "poll_duration_seconds",
                "How long a poll took.",
                &POLL_BUCKETS,
            ))?,
            wait_duration: HistogramVec::new(
                histogram("wait_duration_seconds", "How long finished waits took.", &WAIT_BUCKETS),
                &["kind"],
            )?,
            outcomes: IntCounterVec::new(
                opts("outcomes_total", "Watched actions that ended, by outcome."),
                &["outcome"],
            )?,
            reload_success: IntGauge::with_opts(opts("config_reload_success", "0 if the last reload was refused."))?,
        };
        // A counter that starts at 1 would hide its first increase.
        for (counter, values) in
            [(&meters.polls, &["ok", "failed"][..]), (&meters.outcomes, &["completed", "failed", "timed_out"])]
        {
            values.iter().for_each(|value| drop(counter.with_label_values(&[value])));
        }
        meters.reload_success.set(1);
        let collectors: [Box<dyn Collector>; 7] = [
            Box::new(meters.cloud.requests.clone()),
            Box::new(meters.cloud.limited.clone()),
            Box::new(meters.polls.clone()),
            Box::new(meters.poll_duration.clone()),
            Box::new(meters.wait_duration.clone()),
            Box::new(meters.outcomes.clone()),
            Box::new(meters.reload_success.clone()),
        ];
        collectors.into_iter().try_for_each(|collector| meters.registry.register(collector))?;
        Ok(meters)
    }
}
