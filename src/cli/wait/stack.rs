//! A stack that `wait` follows.

use std::sync::Arc;

use anyhow::Result;

use super::outcome::{Awaited, Ending, FailOn, Outcome};
use crate::cloud::heat::Listed;
use crate::judge;
use crate::model::observation::Observation;
use crate::model::report::Report;
use crate::model::status::Action;
use crate::outputs::history::History;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::follow::Follower;

pub struct FollowedStack {
    follower: Follower,
    latest: Option<(Awaited, Report, Arc<Observation>)>,
    /// Heat no longer has any record of it.
    is_gone: bool,
}

impl FollowedStack {
    pub fn new(row: Listed) -> Self {
        Self { follower: Follower::new(row), latest: None, is_gone: false }
    }

    pub fn report(&self) -> Option<&Report> {
        self.latest.as_ref().map(|(_, report, _)| report)
    }

    /// On the second look, an action that has begun since a stack was first seen at rest is the one that is meant.
    pub async fn poll(&mut self, watcher: &Watcher, history: &History, is_second_look: bool) -> Result<()> {
        let has_ended = self.report().is_some_and(|report| report.verdict.has_ended());
        if self.is_gone || (has_ended && !is_second_look) {
            return Ok(());
        }
        let is_due = self.report().is_some_and(|report| report.outlook.reached_by(watcher.now()) != report.reached());
        let Some(read) = self.follower.poll(watcher, is_due).await? else {
            self.is_gone = true;
            return Ok(());
        };
        let mut observation = Arc::unwrap_or_clone(read.observation);
        observation.usual = history.usual(&observation);
        let mut report = judge::judge(&observation, watcher.now(), watcher.settings.rules());
        let mut awaited = Awaited::of(&report);
        if let Some((first, before, _)) = self.latest.as_ref().filter(|_| !has_ended) {
            judge::remember(&mut report, before);
            awaited = *first;
        }
        self.latest = Some((awaited, report, Arc::new(observation)));
        Ok(())
    }

    pub fn is_being_deleted(&self) -> bool {
        self.latest.as_ref().is_some_and(|(awaited, ..)| awaited.action == Action::Delete)
    }

    /// None while it is worth waiting.
    pub fn ending(&self, fail_on: Option<FailOn>) -> Option<Ending> {
        if self.is_gone {
            return Some(self.ending_with(Outcome::gone(self.is_being_deleted())));
        }
        let (awaited, report, _) = self.latest.as_ref()?;
        Some(self.ending_with(awaited.outcome(report, fail_on)?))
    }

    pub fn given_up(&self) -> Ending {
        let is_lost = self.latest.as_ref().is_some_and(|(awaited, report, _)| awaited.is_lost(report));
        self.ending_with(Outcome::given_up(is_lost))
    }

    fn ending_with(&self, outcome: Outcome) -> Ending {
        let observation = self.latest.as_ref().map(|(.., observation)| observation.clone());
        Ending { outcome, report: self.report().cloned(), observation }
    }
}
