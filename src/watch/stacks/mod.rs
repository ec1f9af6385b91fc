//! Reads Heat's stacks.

mod access_log;
mod assemble;
mod caches;
mod console;
mod details;
mod events;
mod guests;
pub mod listing;
pub mod lookup;
mod pauses;
mod replay;
mod rights;
mod sample;
mod walk;

use std::sync::Arc;

use futures_util::{StreamExt, stream};

pub use self::access_log::check as check_access_log;
use self::caches::Caches;
pub use self::walk::EventScope;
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
    /// The tree was not read, because the stack is abandoned.
    pub is_summary_only: bool,
    registry: Arc<Registry>,
}

impl Watcher {
    pub fn new(cloud: Arc<Cloud>, settings: Arc<Settings>) -> Self {
        Self { caches: Caches::new(&settings), cloud, settings }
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
struct Gaps(Vec<Text>);

impl Gaps {
    const MAX: usize = 20;

    fn add(&mut self, what: &str, why: impl std::fmt::Display) {
        self.push(Text::shared(&format!("{what} ({why})")));
    }

    fn push(&mut self, gap: Text) {
        if self.0.len() < Self::MAX && !self.0.contains(&gap) {
            self.0.push(gap);
        }
    }

    /// The value, or None with the failure noted.
    fn take<T>(&mut self, what: &str, read: cloud::Result<T>) -> Option<T> {
        read.inspect_err(|error| self.add(what, error)).ok()
    }

    fn join(&mut self, other: Self) {
        other.0.into_iter().for_each(|gap| self.push(gap));
    }
}
