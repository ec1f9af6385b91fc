//! All that the daemon knows at one moment. Every output is rendered from this, and never calls the cloud.

use std::sync::Arc;

use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

use super::coverage::Coverage;
use crate::model::observation::Observation;
use crate::model::report::Report;
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub health: Health,
    /// Running and recently ended root stacks, worst first.
    pub stacks: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub report: Arc<Report>,
    /// None while the verdict is `unknown`.
    pub observation: Option<Arc<Observation>>,
    /// The report may be out of date: the last read failed, or one is more than a poll late.
    pub is_stale: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Health {
    /// Heat is watched. False when only Kubernetes and AWS are configured.
    pub watches_heat: bool,
    /// The stacks come from the demo's recordings.
    pub is_demo: bool,
    /// The last poll saw every project that it should.
    pub ready: bool,
    pub blind: Option<Blind>,
    pub region: Text,
    pub polls: u64,
    pub failed_polls: u64,
    /// By this host's clock.
    pub last_poll_success: Option<Time>,
    /// Stacks that ended just before the daemon started have been listed too. Until then, and while `blind`, a stack's
    /// absence from the snapshot proves nothing.
    pub has_caught_up: bool,
    pub all_projects_visible: Option<bool>,
    pub engines_up: Option<u32>,
    /// Stacks whose last read failed.
    pub unreadable: u32,
    /// How long the most delayed read has waited for its turn.
    pub lag_seconds: u64,
    /// Heat's clock less this host's.
    pub clock_skew_seconds: i64,
    pub token_expires_at: Option<Time>,
    pub poll_interval_seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blind {
    pub reason: BlindReason,
    /// The fault, and how to fix it where that is known.
    pub detail: Text,
    /// By this host's clock.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BlindReason {
    Login,
    Rights,
    Api,
    NoEngine,
}

impl Health {
    /// The reports that are not stale are true now.
    pub fn sees_heat(&self) -> bool {
        self.watches_heat && self.ready && self.blind.is_none()
    }

    /// The time by Heat's clock, which is the one in reports.
    pub fn cloud_now(&self) -> Time {
        Time::from_unix(Time::now().unix() + self.clock_skew_seconds)
    }
}

impl Snapshot {
    /// The stacks, by id, whose report or lack of one can be believed.
    pub fn coverage(&self) -> Coverage<&str> {
        let stale = self.stacks.iter().filter(|entry| entry.is_stale);
        Coverage {
            has_whole_list: self.health.sees_heat() && self.health.has_caught_up,
            unseen: stale.map(|entry| entry.report.stack.id.as_str()).collect(),
            ..Coverage::default()
        }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.stacks.iter().map(|entry| &*entry.report)
    }

    pub fn find(&self, stack_id: &str) -> Option<&Entry> {
        self.stacks.iter().find(|entry| entry.report.stack.id == stack_id)
    }
}

impl BlindReason {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Login => "cannot log in to Keystone",
            Self::Rights => "the credential cannot see every project's stacks; grant it the admin role",
            Self::Api => "Heat's API does not answer",
            Self::NoEngine => "no heat-engine is running",
        }
    }
}
