//! Counts calls to the cloud, and what our limits cut from its replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::{IntCounterVec, Opts, Registry};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::Result;

const WARN_EVERY: Duration = Duration::from_secs(60);

/// Each is described in docs/security.md.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Resources,
    Depth,
    Events,
    Details,
    EndedStacks,
    Registry,
    Dependents,
    ListPage,
}

#[derive(Clone)]
pub struct CallCounters {
    requests: IntCounterVec,
    limited: IntCounterVec,
    errors: IntCounterVec,
    /// When each step last logged a warning.
    warned_at: Arc<Mutex<HashMap<&'static str, Instant>>>,
}

impl Default for CallCounters {
    fn default() -> Self {
        let counter = |name: &str, help: &str, labels| {
            IntCounterVec::new(Opts::new(name, help).namespace("heat_watchdog"), labels).expect("the names are valid")
        };
        let limited = counter("limited_total", "Times that a limit cut what was read.", &["limit"]);
        for limit in Limit::iter() {
            limited.with_label_values(&[<&str>::from(limit)]);
        }
        Self {
            requests: counter("api_requests_total", "Requests sent, by call and result.", &["call", "result"]),
            limited,
            errors: counter("errors_total", "Steps that failed, and that the watchdog went on without.", &["step"]),
            warned_at: Arc::default(),
        }
    }
}

impl CallCounters {
    pub fn register(&self, registry: &Registry) -> prometheus::Result<()> {
        registry.register(Box::new(self.requests.clone()))?;
        registry.register(Box::new(self.errors.clone()))?;
        registry.register(Box::new(self.limited.clone()))
    }

    pub fn count<T>(&self, call: &str, outcome: &Result<T>) {
        let result = outcome.as_ref().map_or_else(|error| error.fault.into(), |_| "ok");
        self.requests.with_label_values(&[call, result]).inc();
    }

    pub fn count_error(&self, step: &str) {
        self.errors.with_label_values(&[step]).inc();
    }

    /// For an error that stops nothing. Each is counted and logged, but one step warns only once a minute.
    pub fn went_on_without(&self, step: &'static str, what: impl std::fmt::Display) {
        self.count_error(step);
        let mut warned_at = self.warned_at.lock();
        if warned_at.get(step).is_some_and(|at| at.elapsed() < WARN_EVERY) {
            tracing::debug!("{what}");
        } else {
            warned_at.insert(step, Instant::now());
            tracing::warn!("{what}");
        }
    }

    pub fn cut(&self, limit: Limit) {
        self.limited.with_label_values(&[<&str>::from(limit)]).inc();
    }
}
