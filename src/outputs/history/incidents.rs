//! The record of each incident: one action of one stack or cluster that got stuck or failed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::failures::failures;
use super::room::{self, Hold};
use super::store::Stored;
use super::tenant;
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::report::{Failure, NextStep, Report, Stack, Verdict};
use crate::model::snapshot::Snapshot;
use crate::model::status::Status;
use crate::settings;
use crate::text::{Text, shell_command};
use crate::time::Time;

/// Of each list in a kept report.
const MAX_KEPT: usize = 20;
/// Open incidents take their stacks' latest reports this often, all at once, since each change rewrites the file.
const REFRESH_SECONDS: u64 = 60;
/// How long a stall that is clearing keeps its fuller report. What is still stuck after that takes its place.
const CLEARS_WITHIN: Duration = Duration::from_secs(300);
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

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, clap::ValueEnum,
)]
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
    /// It ended unseen
    Gone,
    Abandoned,
    /// The settings no longer watch it, and it may still be stuck
    Excluded,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Incidents {
    /// In the order in which they were noticed.
    pub incidents: Vec<Arc<Incident>>,
    #[serde(skip)]
    refreshed_at: Time,
}

impl Stored for Incidents {
    /// Version 2 may hold clusters, causes and outcomes that a reader of version 1 does not know.
    const VERSION: u64 = 2;

    fn shrink(&mut self) {
        let all = self.incidents.iter().map(|incident| (tenant(&incident.report.stack).as_str(), incident.hold(false)));
        let dropped = room::to_drop(all, self.incidents.len().div_ceil(4));
        self.remove(&dropped);
    }
}

impl Incident {
    pub fn is_of(&self, given: &str) -> bool {
        let stack = &self.report.stack;
        stack.name == given
            || *stack.known_as() == given
            || [Some(&stack.id), stack.cluster_uuid.as_ref()]
                .into_iter()
                .flatten()
                .any(|id| id.eq_ignore_ascii_case(given))
    }

    /// The most decisive one.
    pub fn cause(&self) -> Option<CauseId> {
        let of_failure = self.failure().and_then(|failure| failure.cause);
        self.report.causes.first().map(|cause| cause.id).or(of_failure)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::TimedOut)
    }

    /// It failed with no stall before, so no warning could be given.
    pub fn is_quick(&self) -> bool {
        self.warning_seconds == Some(0) && self.failure().is_some_and(|failure| !failure.is_incident())
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.report.setback.as_deref().filter(|_| self.has_failed())
    }

    fn hold(&self, is_in_snapshot: bool) -> Hold {
        match self.outcome {
            Outcome::Open => Hold::Open,
            _ if is_in_snapshot => Hold::Recent,
            _ => Hold::Past,
        }
    }

    /// Its action may still be running.
    pub(super) fn is_live(&self) -> bool {
        matches!(self.outcome, Outcome::Open | Outcome::Recovered | Outcome::Abandoned)
    }

    fn is_about(&self, setback: &Failure) -> bool {
        // A second try may begin and fail within the minute that `is_of` allows.
        let is_next_try = self.failure().is_some_and(|ours| setback.started_at > ours.ended_at);
        setback.is_of(self.report.stack.action, self.report.stack.started_at) && !is_next_try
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
        if let Some(setback) = failures(report).iter().find(|setback| self.is_about(setback)) {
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
            (_, Outcome::Open) if self.is_clearing_in(report) => None,
            (verdict, outcome)
                if verdict.is_stuck() && (outcome != Outcome::Open || gist(report) != gist(&self.report)) =>
            {
                Some(open(self.noticed_at, report))
            }
            _ => None,
        }
    }

    /// Blockers let go one by one, and the last of sixty is no record of the sixty.
    fn is_clearing_in(&self, report: &Report) -> bool {
        let ours = &self.report;
        report.verdict == ours.verdict
            && report.blocker_count() < ours.blocker_count()
            && report.observed_at.since(ours.observed_at) < CLEARS_WITHIN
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

    /// A failure may first be read without the evidence that shows its cause.
    fn with_cause_from(&self, report: &Report) -> Option<Self> {
        if !self.has_failed() || self.cause().is_some() {
            return None;
        }
        let failure = failures(report).into_iter().find(|failure| failure.cause.is_some() && self.is_about(failure))?;
        Some(failed(self.noticed_at, report, &self.report, &failure))
    }

    /// The same incident with a later report, so that its waits go on growing.
    fn refreshed(&self, report: &Arc<Report>) -> Option<Self> {
        let is_later = report.verdict.is_stuck() && report.observed_at > self.report.observed_at;
        (self.outcome == Outcome::Open && is_later && !self.is_clearing_in(report))
            .then(|| open(self.noticed_at, report))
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
    let is_displaced = latest.earlier_setback.as_deref() == Some(setback);
    let tells_of_it =
        !is_displaced && latest.verdict.has_ended() && latest.stack.reason.as_ref() == Some(&setback.reason);
    let mut report = if tells_of_it { latest } else { known }.clone();
    if !tells_of_it && !setback.is_of(known.stack.action, known.stack.started_at) {
        let Report { schema, source, stack, observed_at, .. } = report;
        report = Report { schema, source, stack, observed_at, ..Report::default() };
        report.stack.deadline = None;
        report.outlook = setback.reached;
    }
    if report.blockers.is_empty() {
        report.blockers.extend(setback.blocker.clone());
    }
    explain_by_failure(&mut report, setback);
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

/// For a report that was made after a later action had replaced the one that failed.
fn explain_by_failure(report: &mut Report, failure: &Failure) {
    let id = &report.stack.id;
    let command = if report.stack.is_cluster() {
        shell_command(&["heat-watchdog", "explain", id])
    } else {
        shell_command(&["openstack", "stack", "event", "list", id])
    };
    if let Some(id) = failure.cause.filter(|_| report.causes.is_empty()) {
        let cause = Cause::new(id, Confidence::Likely, "This is what the record of the failed action points to.");
        let blockers = failure.blocker.iter().map(|blocker| blocker.path.clone()).collect();
        report.causes.push(Cause { next: Some(command.clone()), blockers, ..cause });
    }
    if report.next.is_empty() {
        report.next.push(NextStep { command, why: Text::shared("what is still known of the failure") });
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
        let has_changed = self.follow(snapshot, now);
        let count = self.incidents.len();
        self.incidents.retain(|incident| incident.ended_at.is_none_or(|end| now.since(end) <= settings.max_age.0));
        let has_aged = self.incidents.len() < count;
        self.add_new(snapshot, now, settings) || has_changed || has_aged
    }

    /// Brings the known incidents up to date.
    fn follow(&mut self, snapshot: &Snapshot, now: Time) -> bool {
        let (stacks, clusters) = (snapshot.coverage(), snapshot.clusters.coverage());
        let is_refresh_due = now.unix().abs_diff(self.refreshed_at.unix()) >= REFRESH_SECONDS;
        let reports: HashMap<&Text, &Arc<Report>> =
            snapshot.entries().map(|entry| (&entry.report.stack.id, &entry.report)).collect();
        let excluded: HashSet<&Text> = snapshot.excluded.iter().map(|report| &report.stack.id).collect();
        let mut has_changed = false;
        for incident in &mut self.incidents {
            let stack = &incident.report.stack;
            let report = reports.get(&stack.id);
            let is_seen = if stack.is_cluster() { &clusters } else { &stacks }.sees(&stack.id.as_str());
            let close = |outcome| incident.ended(outcome, incident.ended_at.unwrap_or(now));
            let changed = match report {
                _ if !incident.is_live() => report.and_then(|report| incident.with_cause_from(report)),
                Some(report) => incident.after(report, is_seen),
                None if excluded.contains(&stack.id) => Some(close(Outcome::Excluded)),
                None => is_seen.then(|| close(Outcome::Gone)),
            };
            if let Some(changed) = changed {
                *incident = Arc::new(changed);
                has_changed = true;
            } else if is_refresh_due && let Some(refreshed) = report.and_then(|report| incident.refreshed(report)) {
                *incident = Arc::new(refreshed);
                self.refreshed_at = now;
                has_changed = true;
            }
        }
        has_changed
    }

    /// What the snapshot has and the history lacks: each a report, with the failure unless it is about a stall.
    fn news<'a>(&self, snapshot: &'a Snapshot, oldest: Time) -> Vec<(&'a Arc<Report>, Option<Failure>)> {
        let mut known: HashMap<&Text, Vec<&Incident>> = HashMap::new();
        for incident in &self.incidents {
            known.entry(&incident.report.stack.id).or_default().push(incident);
        }
        let mut news = Vec::new();
        for report in snapshot.entries().map(|entry| &entry.report) {
            let (stack, known) = (&report.stack, known.get(&report.stack.id).map_or(&[][..], Vec::as_slice));
            let is_new =
                |failure: &Failure| failure.ended_at >= oldest && !known.iter().any(|old| old.is_about(failure));
            news.extend(failures(report).into_iter().filter(is_new).map(|failure| (report, Some(failure))));
            if report.verdict.is_stuck() && !known.iter().any(|old| old.is_live() && old.is_current_in(stack)) {
                news.push((report, None));
            }
        }
        news
    }

    fn add_new(&mut self, snapshot: &Snapshot, now: Time, settings: &settings::History) -> bool {
        let news = self.news(snapshot, now - settings.max_age.0);
        let count = self.incidents.len();
        let present: HashSet<&Text> = snapshot.entries().map(|entry| &entry.report.stack.id).collect();
        let old = self.incidents.iter().map(|it| (&it.report.stack, it.hold(present.contains(&it.report.stack.id))));
        let new =
            news.iter().map(|(it, failure)| (&it.stack, if failure.is_some() { Hold::Recent } else { Hold::Open }));
        let all = old.chain(new).map(|(stack, hold)| (tenant(stack).as_str(), hold));
        let dropped = room::to_drop(all, (count + news.len()).saturating_sub(settings.max_incidents.0));
        self.remove(&dropped);
        let kept = self.incidents.len();
        for (_, (report, failure)) in (count..).zip(news).filter(|(place, _)| !dropped.contains(place)) {
            self.incidents.push(Arc::new(match failure {
                Some(failure) => failed(report.observed_at, report, report, &failure),
                None => open(report.observed_at, report),
            }));
        }
        kept < count || kept < self.incidents.len()
    }

    fn remove(&mut self, places: &HashSet<usize>) {
        let all = std::mem::take(&mut self.incidents).into_iter().enumerate();
        self.incidents = all.filter(|(place, _)| !places.contains(place)).map(|(_, incident)| incident).collect();
    }
}
