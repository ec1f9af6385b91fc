//! The record of each incident: one action of one stack that got stuck, timed out, or failed after a stall.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::store::Stored;
use crate::model::report::{Failure, Report, Verdict};
use crate::model::snapshot::Snapshot;
use crate::model::status::Status;
use crate::settings;
use crate::text::Text;
use crate::time::Time;

/// Of each list in a kept report.
const MAX_KEPT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub noticed_at: Time,
    pub ended_at: Option<Time>,
    pub outcome: Outcome,
    /// From noticing to the failure. None unless it failed or timed out.
    pub warning_seconds: Option<u64>,
    /// The last one that showed what was wrong.
    pub report: Arc<Report>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Outcome {
    /// Still stuck
    Open,
    /// Moving again
    Recovered,
    Completed,
    Failed,
    TimedOut,
    /// An update or a delete replaced the action
    Superseded,
    /// It ended unseen, or is no longer watched
    Gone,
    Abandoned,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Incidents {
    /// In the order in which they were noticed.
    pub incidents: Vec<Arc<Incident>>,
}

impl Stored for Incidents {
    const VERSION: u64 = 1;

    fn shrink(&mut self) {
        self.incidents.drain(..self.incidents.len().div_ceil(4));
    }
}

impl Incident {
    pub fn is_of(&self, given: &str) -> bool {
        let stack = &self.report.stack;
        stack.name == given
            || [Some(&stack.id), stack.cluster_uuid.as_ref()]
                .into_iter()
                .flatten()
                .any(|id| id.eq_ignore_ascii_case(given))
    }

    fn is_live(&self) -> bool {
        matches!(self.outcome, Outcome::Open | Outcome::Recovered | Outcome::Abandoned)
    }

    fn is_about(&self, setback: &Failure) -> bool {
        setback.is_of(self.report.stack.action, self.report.stack.started_at)
    }

    fn ended(&self, outcome: Outcome, at: Time) -> Self {
        Self { outcome, ended_at: Some(at), ..self.clone() }
    }

    /// What `report` makes of it, if anything changes.
    fn after(&self, report: &Arc<Report>) -> Option<Self> {
        let (ours, theirs) = (&self.report.stack, &report.stack);
        if let Some(setback) = report.setback.as_deref().filter(|setback| self.is_about(setback)) {
            return Some(failed(self.noticed_at, report, &self.report, setback));
        }
        if (ours.action, ours.started_at) != (theirs.action, theirs.started_at) {
            return (report.verdict != Verdict::Unknown).then(|| self.ended(Outcome::Superseded, theirs.started_at));
        }
        let gist = |report: &Report| {
            let causes: Vec<_> = report.causes.iter().map(|cause| cause.id).collect();
            (
                report.verdict,
                report.blockers.len(),
                report.primary_blocker().map(|primary| primary.path.clone()),
                causes,
            )
        };
        match (report.verdict, self.outcome) {
            (Verdict::Completed, _) => Some(self.ended(Outcome::Completed, report.as_of())),
            (Verdict::Progressing, Outcome::Open) => Some(self.ended(Outcome::Recovered, report.observed_at)),
            (Verdict::Abandoned, Outcome::Open) => Some(self.ended(Outcome::Abandoned, report.observed_at)),
            (verdict, outcome)
                if verdict.is_stuck() && (outcome != Outcome::Open || gist(report) != gist(&self.report)) =>
            {
                Some(open(self.noticed_at, report))
            }
            _ => None,
        }
    }
}

fn open(noticed_at: Time, report: &Arc<Report>) -> Incident {
    Incident {
        noticed_at,
        ended_at: None,
        outcome: Outcome::Open,
        warning_seconds: None,
        report: bounded(report.clone()),
    }
}

/// `known` is the last report of the failed action, for when `latest` is already about the next one.
fn failed(noticed_at: Time, latest: &Report, known: &Report, setback: &Failure) -> Incident {
    let tells_of_it = latest.verdict.has_ended() && latest.stack.reason.as_ref() == Some(&setback.reason);
    let mut report = if tells_of_it { latest } else { known }.clone();
    if !tells_of_it && !setback.is_of(known.stack.action, known.stack.started_at) {
        report =
            Report { schema: report.schema, stack: report.stack, observed_at: report.observed_at, ..Report::default() };
        (report.stack.deadline, report.outlook) = (None, setback.reached);
    }
    if report.blockers.is_empty() {
        report.blockers.extend(setback.blocker.clone());
    }
    let stack = &mut report.stack;
    (stack.action, stack.status, stack.reason) = (setback.action, Status::Failed, Some(setback.reason.clone()));
    (stack.started_at, stack.ended_at) = (setback.started_at, Some(setback.ended_at));
    (report.verdict, report.setback) = (setback.verdict, Some(Box::new(setback.clone())));
    (report.idle_since, report.estimated_finish) = (None, None);
    Incident {
        noticed_at,
        ended_at: Some(setback.ended_at),
        outcome: if setback.verdict == Verdict::TimedOut { Outcome::TimedOut } else { Outcome::Failed },
        warning_seconds: Some(setback.ended_at.since(noticed_at).as_secs()),
        report: bounded(Arc::new(report)),
    }
}

fn bounded(mut report: Arc<Report>) -> Arc<Report> {
    if report.blockers.len() > MAX_KEPT || report.blockers.iter().any(|blocker| blocker.holds_up.len() > MAX_KEPT) {
        let report = Arc::make_mut(&mut report);
        report
            .unchecked
            .push(format!("further blockers and what they hold up (the history keeps {MAX_KEPT} of each)").into());
        report.blockers.truncate(MAX_KEPT);
        report.blockers.shrink_to_fit();
        report.blockers.iter_mut().for_each(|blocker| blocker.holds_up.truncate(MAX_KEPT));
        report.causes.iter_mut().for_each(|cause| cause.blockers.truncate(MAX_KEPT));
    }
    report
}

impl Incidents {
    /// Returns whether anything changed.
    pub fn take(&mut self, snapshot: &Snapshot, settings: &settings::History) -> bool {
        let now = snapshot.health.cloud_now();
        let sees_all = snapshot.coverage().has_whole_list;
        let reports: HashMap<&Text, &Arc<Report>> =
            snapshot.stacks.iter().map(|entry| (&entry.report.stack.id, &entry.report)).collect();
        let mut has_changed = false;
        for incident in self.incidents.iter_mut().filter(|incident| incident.is_live()) {
            let changed = match reports.get(&incident.report.stack.id) {
                Some(report) => incident.after(report),
                None => sees_all.then(|| incident.ended(Outcome::Gone, incident.ended_at.unwrap_or(now))),
            };
            if let Some(changed) = changed {
                *incident = Arc::new(changed);
                has_changed = true;
            }
        }
        let count = self.incidents.len();
        self.incidents.retain(|incident| incident.ended_at.is_none_or(|end| now.since(end) <= settings.max_age.0));
        has_changed |= self.incidents.len() < count;
        has_changed | self.add_new(snapshot, now, settings)
    }

    fn add_new(&mut self, snapshot: &Snapshot, now: Time, settings: &settings::History) -> bool {
        let mut known: HashMap<&Text, Vec<&Incident>> = HashMap::new();
        for incident in &self.incidents {
            known.entry(&incident.report.stack.id).or_default().push(incident);
        }
        // An incident that is still in the snapshot is never dropped for room: it would only be noticed again.
        let limit = settings.max_incidents.0;
        let current: usize =
            snapshot.reports().filter_map(|report| known.get(&report.stack.id)).map(|all| all.len().min(2)).sum();
        let mut new = Vec::new();
        for report in snapshot.stacks.iter().map(|entry| &entry.report) {
            let (stack, known) = (&report.stack, known.get(&report.stack.id).map_or(&[][..], Vec::as_slice));
            let is_new = |setback: &&Failure| {
                setback.is_incident()
                    && now.since(setback.ended_at) <= settings.max_age.0
                    && !known.iter().any(|old| old.is_about(setback))
            };
            if let Some(setback) = report.setback.as_deref().filter(is_new).filter(|_| current + new.len() < limit) {
                new.push(failed(report.observed_at, report, report, setback));
            }
            let is_known = known.iter().any(|old| {
                old.is_live()
                    && (old.report.stack.action, old.report.stack.started_at) == (stack.action, stack.started_at)
            });
            if report.verdict.is_stuck() && !is_known && current + new.len() < limit {
                new.push(open(report.observed_at, report));
            }
        }
        let has_new = !new.is_empty();
        self.incidents.extend(new.into_iter().map(Arc::new));
        let mut excess = self.incidents.len().saturating_sub(limit);
        let has_excess = excess > 0;
        if has_excess {
            let present: std::collections::HashSet<&Text> = snapshot.reports().map(|report| &report.stack.id).collect();
            self.incidents.retain(|incident| {
                let goes = excess > 0 && !present.contains(&incident.report.stack.id);
                excess -= usize::from(goes);
                !goes
            });
            self.incidents.drain(..excess);
        }
        has_new || has_excess
    }
}
