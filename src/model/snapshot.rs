//! All that the daemon knows at one moment. Every output is rendered from this, and never calls the cloud.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

use super::coverage::Coverage;
use crate::model::observation::Observation;
use crate::model::preflight::Preflight;
use crate::model::report::Report;
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub health: Health,
    /// Running and recently ended root stacks, worst first.
    pub stacks: Vec<Entry>,
    /// The ids of stacks that have no report yet, but may turn out to need one.
    pub undecided: Vec<Text>,
    /// The last reports of troubled stacks and clusters that the settings have just excluded. They have not recovered.
    pub excluded: Vec<Arc<Report>>,
    /// From the history: the failures within `alerts.widely_within`, which may be longer than `stacks` keeps them.
    pub past_failures: Vec<Arc<Report>>,
    pub clusters: Arc<Clusters>,
    /// The last check of Magnum's public cluster templates. None without Magnum, or before the first.
    pub templates: Option<Arc<Preflight>>,
}

/// The last sweep of Magnum and Cluster API.
#[derive(Clone, Debug, Default)]
pub struct Clusters {
    pub health: ClusterHealth,
    /// Running and recently ended, worst first. An entry's observation holds only its timeline.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterHealth {
    /// `clusters.enabled`.
    pub is_watched: bool,
    /// Every configured source was read in the last sweep. Otherwise a cluster's absence proves nothing.
    pub has_whole_list: bool,
    /// Why a configured source cannot be read. `since` is by this host's clock.
    pub blind: Option<Blind>,
    /// By this host's clock.
    pub last_success: Option<Time>,
    /// What is left out, with the reason, though the clusters can be judged without it.
    pub unchecked: Vec<Text>,
    /// None without Magnum, or if its services cannot be listed.
    pub conductors_up: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub report: Arc<Report>,
    /// None while the verdict is `unknown`.
    pub observation: Option<Arc<Observation>>,
    /// The report may be out of date: the last read failed, or one is more than a poll late.
    pub is_stale: bool,
    /// The report is current, but evidence that could make it worse is missing. It may raise alerts, and resolves none.
    pub may_be_worse: bool,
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
    /// `poll.max_lag`.
    pub max_lag_seconds: u64,
    #[serde(skip)]
    pub pulse: Pulse,
}

/// When the poll loop last turned. All snapshots share it, since a loop that has stopped publishes no more.
#[derive(Clone, Debug, Default)]
pub struct Pulse(Arc<Mutex<Option<Instant>>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behind {
    /// The poll loop has not turned for this long.
    Stopped(Duration),
    /// Some stack's verdict is this late.
    Late(Duration),
}

impl Pulse {
    /// The loop turns every second.
    const LONGEST_SILENCE: Duration = Duration::from_secs(30);

    pub fn beat(&self, now: Instant) {
        *self.0.lock() = Some(now);
    }

    fn stopped_for(&self) -> Option<Duration> {
        self.0.lock().map(|last| last.elapsed()).filter(|silence| *silence > Self::LONGEST_SILENCE)
    }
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
        self.watches_heat && self.ready && self.blind.is_none() && self.pulse.stopped_for().is_none()
    }

    pub fn behind(&self) -> Option<Behind> {
        let is_late = self.lag_seconds > self.max_lag_seconds;
        let late = is_late.then(|| Behind::Late(Duration::from_secs(self.lag_seconds)));
        self.pulse.stopped_for().map(Behind::Stopped).or(late)
    }

    /// The time by Heat's clock, which is the one in reports.
    pub fn cloud_now(&self) -> Time {
        Time::from_unix(Time::now().unix() + self.clock_skew_seconds)
    }
}

impl Snapshot {
    /// The stacks, by id, whose report or lack of one can be believed.
    pub fn coverage(&self) -> Coverage<&str> {
        let doubtful = self.stacks.iter().filter(|entry| entry.is_stale || entry.may_be_worse);
        let unseen = doubtful.map(|entry| &entry.report.stack.id).chain(&self.undecided);
        Coverage {
            has_whole_list: self.health.sees_heat() && self.health.has_caught_up,
            unseen: unseen.map(Text::as_str).collect(),
            ..Coverage::default()
        }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.stacks.iter().map(|entry| &*entry.report)
    }

    /// Stacks, then clusters.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.stacks.iter().chain(&self.clusters.entries)
    }

    /// A stack or a cluster.
    pub fn find(&self, id: &str) -> Option<&Entry> {
        self.entries().find(|entry| entry.report.stack.id == id)
    }
}

impl Clusters {
    /// The clusters, by id, whose report or lack of one can be believed. With none watched, none can be.
    pub fn coverage(&self) -> Coverage<&str> {
        let is_doubtful = |entry: &&Entry| entry.is_stale || entry.may_be_worse;
        let (unseen, seen): (Vec<_>, Vec<_>) = self.entries.iter().partition(is_doubtful);
        fn ids(entries: Vec<&Entry>) -> BTreeSet<&str> {
            entries.into_iter().map(|entry| entry.report.stack.id.as_str()).collect()
        }
        Coverage { has_whole_list: self.health.has_whole_list, unseen: ids(unseen), seen_anyway: ids(seen) }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.entries.iter().map(|entry| &*entry.report)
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
