//! What is known of each stack, and which needs a look. It does no I/O: lists and looks are handed to it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::journal;
use super::looks::{Errand, Look, Sight};
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::history::Memory;
use crate::judge;
use crate::metrics::Meters;
use crate::report::{Report, Verdict};
use crate::settings::Settings;
use crate::snapshot::Entry;
use crate::state::Status;
use crate::text::Text;
use crate::time::Time;
use crate::watch::schedule::{self, Claim, Urgency};
use crate::watch::survey::Running;
use crate::watch::{Seen, Watcher};

/// A quiet stack is asked this often, so that its progress shows within four polls.
const QUIET_POLLS: u64 = 3;
const MAX_RETRY_POLLS: u64 = 4;
/// Heat's API nodes may disagree on the time by this much.
const CLOCK_WOBBLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Tracker {
    stacks: HashMap<Text, Box<Tracked>>,
    queue: VecDeque<Claim>,
    /// Counts only polls that got a list.
    poll: u64,
    /// When each project was last served, as a count of looks.
    turns: HashMap<Text, u64>,
    looks: u64,
}

struct Tracked {
    row: Listed,
    /// In the latest list, or None if it is not running there.
    fingerprint: Option<u64>,
    walked_fingerprint: u64,
    seen: Option<Seen>,
    report: Arc<Report>,
    errand: Option<Errand>,
    is_busy: bool,
    /// We have been blind since its last look.
    is_unconfirmed: bool,
    due_since: Option<(u64, Instant)>,
    looked_in: u64,
    changed_in: u64,
    failures: u32,
}

impl Tracker {
    /// Takes a list. Unless it `is_whole`, the stacks that it lacks are left as they are.
    pub fn take_list(&mut self, running: Vec<Running>, missed: Vec<Listed>, is_whole: bool, watcher: &Watcher) {
        self.poll += 1;
        if is_whole {
            self.stacks.values_mut().for_each(|tracked| tracked.fingerprint = None);
        } else {
            self.halt();
        }
        let rows = missed
            .into_iter()
            .map(|row| (row, None))
            .chain(running.into_iter().map(|root| (root.row, Some(root.fingerprint))));
        let mut listed = std::collections::HashSet::new();
        for (row, fingerprint) in rows {
            listed.extend((!is_whole).then(|| row.stack.id.clone()));
            let tracked =
                self.stacks.entry(row.stack.id.clone()).or_insert_with(|| Box::new(Tracked::new(&row, watcher)));
            (tracked.row, tracked.fingerprint) = (row, fingerprint);
        }
        let (now, settings) = (watcher.now(), &*watcher.settings);
        self.stacks.retain(|_, tracked| tracked.is_busy || !tracked.is_over(now, watcher));
        let mut claims = Vec::new();
        for (id, tracked) in self.stacks.iter_mut().filter(|(_, tracked)| !tracked.is_busy) {
            tracked.errand = tracked.next_errand(self.poll, now).filter(|_| is_whole || listed.contains(id));
            let Some(errand) = tracked.errand else {
                tracked.due_since = None;
                continue;
            };
            let is_spare = errand == Errand::FillTimeline;
            let since =
                if is_spare { self.poll } else { tracked.due_since.get_or_insert((self.poll, Instant::now())).0 };
            let urgency = if is_spare { Urgency::Spare } else { tracked.urgency(now, settings) };
            claims.push(Claim {
                stack_id: id.clone(),
                project_id: tracked.row.project_id.clone(),
                urgency,
                waited: self.poll - since,
            });
        }
        if claims.iter().all(|claim| claim.waited == 0) {
            self.turns.clear();
        }
        self.queue = schedule::order(claims, &self.turns);
    }

    /// Nothing more is started until the next list.
    pub fn halt(&mut self) {
        self.queue.clear();
        self.stacks.values_mut().for_each(|tracked| tracked.is_unconfirmed = true);
    }

    /// Spare work is given out only if `is_idle`, so that it never takes more than one of the places for looks.
    pub fn next_look(&mut self, is_idle: bool) -> Option<Look> {
        let claim = self.queue.pop_front_if(|claim| is_idle || claim.urgency != Urgency::Spare)?;
        let tracked = self.stacks.get_mut(&claim.stack_id)?;
        tracked.is_busy = true;
        self.looks += 1;
        self.turns.insert(claim.project_id, self.looks);
        let fingerprint = tracked.fingerprint.unwrap_or_default();
        Some(Look {
            errand: tracked.errand.take()?,
            row: tracked.row.clone(),
            previous: tracked.seen.clone(),
            fingerprint,
        })
    }

    pub fn has_urgent_work(&self) -> bool {
        self.queue.front().is_some_and(|claim| claim.urgency != Urgency::Spare)
    }

    /// `can_see` is false while Heat's word that a stack does not exist is not to be believed.
    pub fn take_sight(&mut self, look: Look, sight: Result<Sight>, can_see: bool, context: &Context) {
        let id = &look.row.stack.id;
        let Some(tracked) = self.stacks.get_mut(id) else { return };
        tracked.is_busy = false;
        if look.errand == Errand::FillTimeline {
            // It says nothing of the present, so the report stays as it is.
            if let Ok(Sight::Quiet(seen)) = sight {
                tracked.seen = Some(*seen);
            }
            return;
        }
        (tracked.looked_in, tracked.due_since) = (self.poll, None);
        match sight {
            Ok(Sight::Read(seen)) => {
                (tracked.walked_fingerprint, tracked.changed_in) = (look.fingerprint, self.poll);
                tracked.absorb(*seen, context);
            }
            Ok(Sight::Quiet(seen)) => tracked.absorb(*seen, context),
            Ok(Sight::Gone) if can_see => {
                tracing::info!(stack_id = id.as_str(), "{} ({id}) is gone from Heat", look.row.stack.name);
                self.stacks.remove(id);
            }
            Ok(Sight::Gone) => tracked.failures += 1,
            Err(error) => {
                if tracked.failures == 0 {
                    tracing::warn!(stack_id = id.as_str(), "cannot read {} ({id}): {error}", look.row.stack.name);
                }
                tracked.failures += 1;
                Arc::make_mut(&mut tracked.report).note_unreadable(&error);
            }
        }
    }

    /// After a reload: the same observations under the new settings.
    pub fn judge_again(&mut self, settings: &Settings) {
        for tracked in self.stacks.values_mut() {
            let Some(seen) = &mut tracked.seen else { continue };
            let mut report = judge::judge(&seen.observation, tracked.report.observed_at, settings);
            judge::remember(&mut report, &tracked.report);
            seen.evidence_at = Time::default();
            seen.is_settled &= !seen.is_glance;
            tracked.report = Arc::new(report);
        }
    }

    /// Worst first.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |tracked: &Tracked| Entry {
            report: tracked.report.clone(),
            observation: tracked.seen.as_ref().map(|seen| seen.observation.clone()),
            is_stale: tracked.failures > 0
                || (tracked.fingerprint.is_none() && tracked.can_change())
                || (tracked.is_unconfirmed && tracked.can_change())
                || tracked.seen.is_none()
                || tracked.due_since.is_some_and(|(poll, _)| poll + 1 < self.poll),
        };
        let mut entries: Vec<Entry> = self.stacks.values().map(|tracked| entry(tracked)).collect();
        entries.sort_by_cached_key(|entry| entry.report.rank());
        entries
    }

    pub fn unreadable(&self) -> u32 {
        self.stacks.values().map(|tracked| u32::from(tracked.failures > 0)).sum()
    }

    /// Counts only looks that an earlier poll had to leave.
    pub fn lag(&self) -> Duration {
        let left_over =
            self.stacks.values().filter_map(|tracked| tracked.due_since).filter(|(poll, _)| *poll < self.poll);
        left_over.map(|(_, since)| since.elapsed()).max().unwrap_or_default()
    }
}

pub struct Context<'a> {
    pub watcher: &'a Watcher,
    pub memory: &'a Memory,
    pub meters: &'a Meters,
}

impl Tracked {
    fn new(row: &Listed, watcher: &Watcher) -> Self {
        let (profile, run) = watcher.outline(row);
        Self {
            row: row.clone(),
            fingerprint: None,
            walked_fingerprint: 0,
            seen: None,
            report: Arc::new(judge::unread(&profile, &run, watcher.now(), &watcher.settings)),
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
    fn can_change(&self) -> bool {
        !self.report.verdict.has_ended() && self.report.verdict != Verdict::Abandoned
    }

    /// It ended long enough ago, or the settings no longer include it.
    fn is_over(&self, now: Time, watcher: &Watcher) -> bool {
        let has_expired =
            self.report.stack.ended_at.is_some_and(|end| now.since(end) > watcher.settings.verdict.failed_for.0);
        self.fingerprint.is_none() && (has_expired || !watcher.settings.stacks.watches(&watcher.outline(&self.row).0))
    }

    fn next_errand(&self, poll: u64, now: Time) -> Option<Errand> {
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
            _ if seen.is_glance => Some(Errand::Walk),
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

    fn urgency(&self, now: Time, settings: &Settings) -> Urgency {
        let guess = self.seen.is_none().then(|| self.row.started_at + settings.stacks.default_timeout.0);
        match crate::wording::nearest_deadline(&self.report).or(guess) {
            // How it ended decides its alerts, and may soon be deleted.
            _ if self.fingerprint.is_none() => Urgency::Ahead(now),
            Some(deadline) if deadline > now => Urgency::Ahead(deadline),
            _ => Urgency::Past,
        }
    }

    fn absorb(&mut self, mut seen: Seen, Context { watcher, memory, meters }: &Context) {
        let usual = memory.usual(&seen.observation);
        if usual != seen.observation.usual {
            Arc::make_mut(&mut seen.observation).usual = usual;
        }
        let mut report = judge::judge(&seen.observation, self.steady(watcher.now()), &watcher.settings);
        judge::remember(&mut report, &self.report);
        journal::record(&self.report, &report, &seen.observation, meters);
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
