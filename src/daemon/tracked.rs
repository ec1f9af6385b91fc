//! One stack as the daemon knows it, and when it needs another look.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::changes;
use super::looks::Errand;
use crate::cloud::heat::Listed;
use crate::judge;
use crate::model::report::{Report, Verdict};
use crate::model::status::Status;
use crate::outputs::history::History;
use crate::outputs::metrics::Counters;
use crate::schedule::order::Urgency;
use crate::settings::Settings;
use crate::time::Time;
use crate::watch::stacks::{StackRead, Watcher};

/// A quiet stack is asked this often, so that its progress shows within four polls.
const QUIET_POLLS: u64 = 3;
const MAX_RETRY_POLLS: u64 = 4;
/// Heat's API nodes may disagree on the time by this much.
const CLOCK_WOBBLE: Duration = Duration::from_secs(60);

pub struct Tracked {
    pub row: Listed,
    /// In the latest list, or None if it is not running there.
    pub fingerprint: Option<u64>,
    pub walked_fingerprint: u64,
    pub seen: Option<StackRead>,
    pub report: Arc<Report>,
    pub errand: Option<Errand>,
    pub is_busy: bool,
    /// We have been blind since its last look.
    pub is_unconfirmed: bool,
    pub due_since: Option<(u64, Instant)>,
    pub looked_in: u64,
    pub changed_in: u64,
    pub failures: u32,
}

pub struct Context<'a> {
    pub watcher: &'a Watcher,
    pub memory: &'a History,
    pub counters: &'a Counters,
}

impl Tracked {
    pub fn new(row: &Listed, watcher: &Watcher) -> Self {
        let (profile, run) = watcher.outline(row);
        Self {
            row: row.clone(),
            fingerprint: None,
            walked_fingerprint: 0,
            seen: None,
            report: Arc::new(judge::unread(&profile, &run, watcher.now(), watcher.settings.rules())),
            errand: None,
            is_busy: false,
            is_unconfirmed: false,
            due_since: None,
            looked_in: 0,
            changed_in: 0,
            failures: 0,
        }
    }

    /// Its report can change with no sign in the list.
    pub fn can_change(&self) -> bool {
        !self.report.verdict.has_ended() && self.report.verdict != Verdict::Abandoned
    }

    /// It ended long enough ago, or the settings no longer include it.
    pub fn is_over(&self, now: Time, watcher: &Watcher) -> bool {
        let has_expired =
            self.report.stack.ended_at.is_some_and(|end| now.since(end) > watcher.settings.verdict.failed_for.0);
        self.fingerprint.is_none()
            && (has_expired || !watcher.settings.stacks.watches(watcher.outline(&self.row).0.identity()))
    }

    pub fn next_errand(&self, poll: u64, now: Time) -> Option<Errand> {
        let rest = poll - self.looked_in;
        if self.failures > 1 && rest < u64::from(self.failures).min(MAX_RETRY_POLLS) {
            return None;
        }
        let Some(seen) = &self.seen else {
            return Some(if self.fingerprint.is_some() { Errand::Walk } else { Errand::Conclude });
        };
        let spare = seen.lacks_timeline().then_some(Errand::FillTimeline);
        let Some(fingerprint) = self.fingerprint else {
            // The last event may lag the row, but one that has not come in a minute never will.
            let is_final =
                seen.is_settled || self.report.stack.ended_at.is_some_and(|end| now.since(end) > CLOCK_WOBBLE);
            let is_known = self.report.verdict.has_ended() && is_final;
            return if is_known { spare } else { Some(Errand::Conclude) };
        };
        // A walk can learn of an ending that the list, read a moment earlier, does not show yet.
        let is_list_behind = self.row.started_at < seen.row.started_at
            || (self.row.started_at == seen.row.started_at && seen.row.status != Status::InProgress);
        let outlook = &self.report.outlook;
        match self.report.verdict {
            _ if is_list_behind && rest < 2 => None,
            _ if is_list_behind || fingerprint != self.walked_fingerprint || !seen.is_settled => Some(Errand::Walk),
            Verdict::Abandoned if outlook.verdict_at(now) == Verdict::Abandoned => None,
            _ if seen.is_summary_only => Some(Errand::Walk),
            _ if outlook.reached_by(now.max(self.report.observed_at)) != self.report.reached() => Some(Errand::Walk),
            _ if self.failures > 0
                || self.is_unconfirmed
                || rest >= QUIET_POLLS
                || poll - self.changed_in < QUIET_POLLS =>
            {
                Some(Errand::Listen)
            }
            _ => spare,
        }
    }

    pub fn urgency(&self, now: Time, settings: &Settings) -> Urgency {
        let guess = self.seen.is_none().then(|| self.row.started_at + settings.stacks.default_timeout.0);
        match self.report.nearest_deadline().or(guess) {
            // How it ended decides its alerts, and may soon be deleted.
            _ if self.fingerprint.is_none() => Urgency::Ahead(now),
            Some(deadline) if deadline > now => Urgency::Ahead(deadline),
            _ => Urgency::Past,
        }
    }

    pub fn absorb(&mut self, mut seen: StackRead, Context { watcher, memory, counters }: &Context) {
        let usual = memory.usual(&seen.observation);
        if usual != seen.observation.usual {
            Arc::make_mut(&mut seen.observation).usual = usual;
        }
        let mut report = judge::judge(&seen.observation, self.steady(watcher.now()), watcher.settings.rules());
        judge::remember(&mut report, &self.report);
        changes::record(&self.report, &report, &seen.observation, counters);
        (self.report, self.seen, self.failures, self.is_unconfirmed) = (Arc::new(report), Some(seen), 0, false);
    }

    /// A clock that steps back must not undo a stall, nor make a verdict flap at its threshold.
    fn steady(&self, now: Time) -> Time {
        let before = &self.report;
        match before.observed_at.since(now) {
            _ if self.seen.is_none() => now,
            back if back <= CLOCK_WOBBLE => now.max(before.observed_at),
            _ => now.max(before.reached().stalled_at.unwrap_or(now)),
        }
    }
}
