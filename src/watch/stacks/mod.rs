//! Reads Heat's stacks.

mod access_log;
mod assemble;
pub(super) mod caches;
pub(super) mod console;
mod details;
mod events;
pub mod follow;
mod guests;
pub mod listing;
pub mod lookup;
mod magnum;
mod nesting;
mod others;
mod pauses;
mod preflight;
mod refresh;
mod replay;
mod rights;
mod sample;
pub mod search;
mod summary;
mod walk;

use std::sync::Arc;

use futures_util::{StreamExt, stream};

pub use self::access_log::check as check_access_log;
use self::caches::Caches;
use crate::cloud::heat::{Heat, Listed, Registry};
use crate::cloud::{self, Cloud};
use crate::model::observation::{Observation, Profile, Run};
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;

/// How many of one stack's requests may wait for the throttle together.
const AT_ONCE: usize = 4;

pub struct Watcher {
    pub cloud: Arc<Cloud>,
    pub settings: Arc<Settings>,
    caches: Caches,
    /// It reads each stack again and again, so of a large group it reads only a sample each time.
    takes_samples: bool,
    /// It reads one stack once, so it waits a moment to see whether a guest is still downloading.
    pub reads_traffic_twice: bool,
}

/// How much of a stack a walk reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The tree, the timeout and when each wait began: usually three requests.
    Verdict,
    /// Also the evidence about each wait.
    Evidence,
    /// Also the events of finished nested stacks.
    Timeline,
}

/// One reading of a stack.
#[derive(Clone)]
pub struct StackRead {
    /// The row that it was read for.
    pub row: Listed,
    pub observation: Arc<Observation>,
    /// False if it was read in mid-step, and may lack something that no later event will announce.
    pub is_settled: bool,
    pub evidence_at: Time,
    pub content: Content,
    /// Evidence that can shorten an allowance has never been had for this action, because its service was down.
    awaits_evidence: bool,
    /// None until it has been read.
    registry: Option<Arc<Registry>>,
}

/// How much of a stack a read holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Its tree was not read: it is abandoned, or it has ended and cannot be walked.
    SummaryOnly,
    WithoutEvidence,
    Whole,
}

impl Watcher {
    pub fn new(cloud: Arc<Cloud>, settings: Arc<Settings>) -> Self {
        Self { caches: Caches::new(&settings), cloud, settings, takes_samples: false, reads_traffic_twice: false }
    }

    pub fn for_daemon(cloud: Arc<Cloud>, settings: Arc<Settings>) -> Self {
        Self { takes_samples: true, ..Self::new(cloud, settings) }
    }

    pub fn heat(&self) -> Heat<'_> {
        Heat(&self.cloud)
    }

    pub fn now(&self) -> Time {
        self.cloud.clock.now()
    }

    /// All that the list alone tells of a stack.
    pub fn outline(&self, row: &Listed) -> (Profile, Run) {
        let profile = Profile {
            id: row.stack.id.clone(),
            name: row.stack.name.clone(),
            project_id: row.project_id.clone(),
            project_name: self.caches.known_project_name(&row.project_id),
            region: self.cloud.current_token().map(|token| token.region.clone()).unwrap_or_default(),
            tags: row.tags.clone(),
            ..Profile::default()
        };
        let (action, status, started_at) = (row.action, row.status, row.started_at);
        (profile, Run { action, status, reason: row.reason.clone(), started_at, ..Run::default() })
    }
}

/// Runs a few at a time, and keeps their order.
async fn each<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    stream::iter(futures).buffered(AT_ONCE).collect().await
}

/// What could not be looked at, each thing once.
#[derive(Default)]
struct Gaps {
    sentences: Vec<Text>,
    /// A service was down, so a later try may tell more.
    has_outage: bool,
}

impl Gaps {
    const MAX: usize = 20;

    fn add(&mut self, what: &str, why: impl std::fmt::Display) {
        self.push(Text::shared(&format!("{what} ({why})")));
    }

    fn push(&mut self, gap: Text) {
        if self.sentences.len() < Self::MAX && !self.sentences.contains(&gap) {
            self.sentences.push(gap);
        }
    }

    /// The value, or None with the failure noted.
    fn take<T>(&mut self, what: &str, read: cloud::Result<T>) -> Option<T> {
        if let Err(error) = &read {
            self.has_outage |= error.is_outage();
            self.add(what, error);
        }
        read.ok()
    }

    fn join(&mut self, other: Self) {
        self.has_outage |= other.has_outage;
        other.sentences.into_iter().for_each(|gap| self.push(gap));
    }
}
