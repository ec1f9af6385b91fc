//! Counts calls to the cloud, and what our limits cut from its replies.

use prometheus::{IntCounterVec, Opts, Registry};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::Result;

/// Each is described in docs/security.md.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Resources,
    Depth,
    Events,
    Details,
    EndedStacks,
}

#[derive(Clone)]
pub struct CallCounters {
    requests: IntCounterVec,
    limited: IntCounterVec,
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
        }
    }
}

impl CallCounters {
    pub fn register(&self, registry: &Registry) -> prometheus::Result<()> {
        registry.register(Box::new(self.requests.clone()))?;
        registry.register(Box::new(self.limited.clone()))
    }

    pub fn count<T>(&self, call: &str, outcome: &Result<T>) {
        let result = outcome.as_ref().map_or_else(|error| error.fault.into(), |_| "ok");
        self.requests.with_label_values(&[call, result]).inc();
    }

    pub fn cut(&self, limit: Limit) {
        self.limited.with_label_values(&[<&str>::from(limit)]).inc();
    }
}
