//! Stacks of many projects that have lately failed for one cause.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::model::cause::CauseId;
use crate::outputs::View;
use crate::outputs::history::failures;

#[derive(Debug, PartialEq)]
pub struct WidespreadFailure {
    /// The one that most projects have.
    pub cause: CauseId,
    pub projects: usize,
}

impl WidespreadFailure {
    pub fn in_view(view: &View) -> Option<Self> {
        let (snapshot, settings) = (view.snapshot, &view.settings.alerts);
        let oldest = view.cloud_now() - settings.widely_within.0;
        let past = snapshot.past_failures.iter().map(|report| &**report).filter(|report| !report.stack.is_cluster());
        let mut projects: HashMap<CauseId, HashSet<&str>> = HashMap::new();
        for report in snapshot.reports().chain(past) {
            let recent =
                failures(report).into_iter().filter(|it| it.ended_at > oldest && it.reached.abandoned_at.is_none());
            for cause in recent.filter_map(|failure| failure.cause) {
                projects.entry(cause).or_default().insert(&report.stack.project_id);
            }
        }
        let spreads = projects.into_iter().map(|(cause, projects)| Self { cause, projects: projects.len() });
        let widest = spreads.min_by_key(|spread| (Reverse(spread.projects), spread.cause))?;
        (widest.projects >= settings.widely_projects.0).then_some(widest)
    }
}
