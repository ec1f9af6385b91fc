//! What `wait` follows: how it is found, and its latest report.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::outcome::{Awaited, COMPLETED, FAILED, FailOn, Outcome};
use crate::cli::{Format, explain, find};
use crate::cloud::{CallCounters, Cloud};
use crate::judge;
use crate::model::observation::Observation;
use crate::model::report::Report;
use crate::model::search::Query;
use crate::model::status::{Action, Status};
use crate::outputs::history::History;
use crate::settings::Settings;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::follow::Follower;

/// A pipeline deletes a stack and then waits for it, by which time it may be gone.
const JUST_DELETED: Duration = Duration::from_secs(10 * 60);

pub struct Sources {
    pub watcher: Watcher,
    history: History,
}

pub struct Followed {
    follower: Follower,
    awaited: Option<Awaited>,
    latest: Option<(Report, Arc<Observation>)>,
    /// The cloud no longer has any record of it.
    is_gone: bool,
}

impl Sources {
    pub fn new(settings: Arc<Settings>) -> Result<Self> {
        // Only the usual times are wanted of it, and a member may not read it.
        let history = History::read_if_any(&settings.for_outputs()).unwrap_or_default();
        let cloud = Arc::new(Cloud::new(&settings, CallCounters::default())?);
        Ok(Self { watcher: Watcher::for_daemon(cloud, settings), history })
    }

    /// Never guesses, since a pipeline would act on the wrong stack's result. Never empty.
    pub async fn find(&self, query: &Query) -> Result<Vec<Followed>> {
        let watcher = &self.watcher;
        let mut rows = find::rows(watcher, query, watcher.search(query).await?).await?;
        if let Some(name) = query.name.as_ref().filter(|_| rows.is_empty()) {
            rows.extend(watcher.just_deleted(name, JUST_DELETED).await?);
        }
        if rows.is_empty() {
            let advice = match watcher.cloud.current_token() {
                Some(token) if !watcher.sees_all().await? => format!("only project {} is visible", token.project_name),
                _ => "give its whole name or id".to_owned(),
            };
            return Err(find::not_found(watcher, query, &watcher.compare_names(query).await?, Some(advice)).await);
        }
        // An old failure in one node group is not the result of what another is doing now.
        if rows.iter().any(|row| row.status == Status::InProgress) {
            rows.retain(|row| row.status == Status::InProgress);
        }
        Ok(rows.into_iter().map(|row| Followed::new(Follower::new(row))).collect())
    }
}

impl Followed {
    fn new(follower: Follower) -> Self {
        Self { follower, awaited: None, latest: None, is_gone: false }
    }

    pub fn report(&self) -> Option<&Report> {
        self.latest.as_ref().map(|(report, _)| report)
    }

    /// On the second look, an action that has begun since a stack was first seen at rest is the one that is meant.
    pub async fn poll(&mut self, sources: &Sources, is_second_look: bool) -> Result<()> {
        let watcher = &sources.watcher;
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
        observation.usual = sources.history.usual(&observation);
        let mut report = judge::judge(&observation, watcher.now(), watcher.settings.rules());
        if let Some(before) = self.report() {
            judge::remember(&mut report, before);
        }
        if self.awaited.is_none() || has_ended {
            self.awaited = Some(Awaited::of(&report));
        }
        self.latest = Some((report, Arc::new(observation)));
        Ok(())
    }

    pub fn is_lost(&self) -> bool {
        self.awaited.zip(self.report()).is_some_and(|(awaited, report)| awaited.is_lost(report))
    }

    /// None while it is worth waiting.
    pub fn outcome(&self, fail_on: Option<FailOn>) -> Option<Outcome> {
        if self.is_gone {
            let was_meant = self.awaited.is_some_and(|awaited| awaited.action == Action::Delete);
            let why = Some("It has been deleted, and the cloud has no record of it any more.".to_owned());
            return Some(Outcome { status: if was_meant { COMPLETED } else { FAILED }, why });
        }
        self.awaited?.outcome(self.report()?, fail_on)
    }

    pub async fn explain(self, sources: &Sources, format: Format) -> Result<()> {
        let Some((report, observation)) = self.latest else { return Ok(()) };
        explain::print_with_script_output(&sources.watcher, report, &observation, format).await
    }
}
