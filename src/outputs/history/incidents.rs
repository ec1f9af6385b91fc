//! The record of each incident: one action of one stack that got stuck, timed out, or failed after a stall.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::store::Stored;
use crate::model::report::{Failure, Report, Stack, Verdict};
use crate::model::snapshot::Snapshot;
use crate::model::status::Status;
use crate::settings;
use crate::text::Text;
use crate::time::Time;

/// Of each list in a kept report.
const MAX_KEPT: usize = 20;
/// Open incidents take their stacks' latest reports this often, all at once, since each change rewrites the file.
const REFRESH_SECONDS: u64 = 60;
/// A stack's row and its first event can differ by this much on a busy Heat.
const START_WOBBLE_SECONDS: u64 = 60;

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
    #[serde(skip)]
    refreshed_at: Time,
}

impl Stored for Incidents {
    /// Version 2 may hold causes that a reader of version 1 does not know.
    const VERSION: u64 = 2;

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

    /// Its action may still be running.
    pub(super) fn is_live(&self) -> bool {
        matches!(self.outcome, Outcome::Open | Outcome::Recovered | Outcome::Abandoned)
    }

    fn is_about(&self, setback: &Failure) -> bool {
        setback.is_of(self.report.stack.action, self.report.stack.started_at)
    }

    /// The stack is still at this incident's action. A later action begins after we last saw this one run.
    pub fn is_current_in(&self, stack: &Stack) -> bool {
        let ours = &self.report.stack;
        let apart = ours.started_at.unix().abs_diff(stack.started_at.unix());
        ours.action == stack.action
            && (apart == 0 || (apart <= START_WOBBLE_SECONDS && stack.started_at < self.noticed_at))
    }

    fn ended(&self, outcome: Outcome, at: Time) -> Self {
        Self { outcome, ended_at: Some(at), ..self.clone() }
    }

    /// What `report` makes of it, if anything changes. Unless `is_seen`, a stall that it does not show may still be there.
    fn after(&self, report: &Arc<Report>, is_seen: bool) -> Option<Self> {
        let theirs = &report.stack;
        if let Some(setback) = failures(report).find(|setback| self.is_about(setback)) {
            return Some(failed(self.noticed_at, report, &self.report, setback));
        }
        if !self.is_current_in(theirs) {
            return (report.verdict != Verdict::Unknown).then(|| self.ended(Outcome::Superseded, theirs.started_at));
        }
        if report.verdict.has_ended() {
            return Some(self.ended_with(report));
        }
        let gist = |report: &Report| {
            let causes: Vec<_> = report.causes.iter().map(|cause| cause.id).collect();
            (
                report.verdict,
                report.blocker_count(),
                report.primary_blocker().map(|primary| primary.path.clone()),
                causes,
            )
        };
        match (report.verdict, self.outcome) {
            (Verdict::Progressing, Outcome::Open) if is_seen => {
                Some(self.ended(Outcome::Recovered, report.observed_at))
            }
            (Verdict::Abandoned, Outcome::Open) => Some(self.ended(Outcome::Abandoned, report.observed_at)),
            (verdict, outcome)
                if verdict.is_stuck() && (outcome != Outcome::Open || gist(report) != gist(&self.report)) =>
            {
                Some(open(self.noticed_at, report))
            }
            _ => None,
        }
    }

    /// It goes by Heat's status, since a rollback's verdict and setback are those of the action that it undid.
    fn ended_with(&self, report: &Report) -> Self {
        let (ours, ended_at) = (&self.report, report.stack.ended_at.unwrap_or(report.observed_at));
        if report.stack.status == Status::Complete {
            return self.ended(Outcome::Completed, ended_at);
        }
        let failure = Failure {
            action: ours.stack.action,
            started_at: ours.stack.started_at,
            ended_at,
            verdict: if report.verdict == Verdict::TimedOut { Verdict::TimedOut } else { Verdict::Failed },
            reason: report.stack.reason.clone().unwrap_or_default(),
            reached: ours.outlook.reached_by(ended_at),
            blocker: ours.primary_blocker().cloned(),
            cause: ours.causes.first().map(|cause| cause.id),
        };
        failed(self.noticed_at, report, ours, &failure)
    }

    /// The same incident with a later report, so that its waits go on growing.
    fn refreshed(&self, report: &Arc<Report>) -> Option<Self> {
        let is_later = report.verdict.is_stuck() && report.observed_at > self.report.observed_at;
        (self.outcome == Outcome::Open && is_later).then(|| open(self.noticed_at, report))
    }
}

/// The earlier one first.
fn failures(report: &Report) -> impl Iterator<Item = &Failure> {
    report.earlier_setback.as_deref().into_iter().chain(report.setback.as_deref())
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
    let is_displaced = latest.earlier_setback.as_deref() == Some(setback);
    let tells_of_it =
        !is_displaced && latest.verdict.has_ended() && latest.stack.reason.as_ref() == Some(&setback.reason);
    let mut report = if tells_of_it { latest } else { known }.clone();
    if !tells_of_it && !setback.is_of(known.stack.action, known.stack.started_at) {
        report =
            Report { schema: report.schema, stack: report.stack, observed_at: report.observed_at, ..Report::default() };
        report.stack.deadline = None;
        report.outlook = setback.reached;
    }
    if report.blockers.is_empty() {
        report.blockers.extend(setback.blocker.clone());
    }
    let stack = &mut report.stack;
    stack.action = setback.action;
    stack.status = Status::Failed;
    stack.reason = Some(setback.reason.clone());
    stack.started_at = setback.started_at;
    stack.ended_at = Some(setback.ended_at);
    report.verdict = setback.verdict;
    report.setback = Some(Box::new(setback.clone()));
    report.idle_since = None;
    report.estimated_finish = None;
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
        let left_out = report.blockers.split_off(report.blockers.len().min(MAX_KEPT));
        report.blockers.shrink_to_fit();
        report.blockers_left_out += left_out.len() as u32;
        for blocker in left_out {
            if let Some(first) = report.blockers.iter_mut().find(|kept| kept.step == blocker.step) {
                first.alike_left_out += 1;
            }
        }
        report.blockers.iter_mut().for_each(|blocker| blocker.holds_up.truncate(MAX_KEPT));
        report.causes.iter_mut().for_each(|cause| cause.blockers.truncate(MAX_KEPT));
    }
    report
}

impl Incidents {
    /// Returns whether anything changed.
    pub fn take(&mut self, snapshot: &Snapshot, settings: &settings::History) -> bool {
        let now = snapshot.health.cloud_now();
        let coverage = snapshot.coverage();
        let is_refresh_due = now.unix().abs_diff(self.refreshed_at.unix()) >= REFRESH_SECONDS;
        let reports: HashMap<&Text, &Arc<Report>> =
            snapshot.stacks.iter().map(|entry| (&entry.report.stack.id, &entry.report)).collect();
        let (mut has_changed, mut has_refreshed) = (false, false);
        for incident in self.incidents.iter_mut().filter(|incident| incident.is_live()) {
            let id = &incident.report.stack.id;
            let (report, is_seen) = (reports.get(id), coverage.sees(&id.as_str()));
            let changed = match report {
                Some(report) => incident.after(report, is_seen),
                None => is_seen.then(|| incident.ended(Outcome::Gone, incident.ended_at.unwrap_or(now))),
            };
            if let Some(changed) = changed {
                *incident = Arc::new(changed);
                has_changed = true;
            } else if is_refresh_due && let Some(refreshed) = report.and_then(|report| incident.refreshed(report)) {
                *incident = Arc::new(refreshed);
                has_refreshed = true;
            }
        }
        if has_refreshed {
            self.refreshed_at = now;
            has_changed = true;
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
            for setback in failures(report).filter(is_new) {
                if current + new.len() < limit {
                    new.push(failed(report.observed_at, report, report, setback));
                }
            }
            let is_known = known.iter().any(|old| old.is_live() && old.is_current_in(stack));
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
