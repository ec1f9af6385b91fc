//! One stack as the scheduler knows it, and what it needs next.

use std::time::Duration;

use super::queue::{Claim, Urgency};
use super::{Limits, List, Now, Outcome, Row};
use crate::model::report::{Outlook, Verdict};
use crate::text::Text;
use crate::time::Time;

/// A quiet stack is asked this often, so that its progress shows within four polls.
const QUIET_POLLS: u64 = 3;
/// A stack whose verdict cannot be had is tried at least this often.
const MAX_RETRY_POLLS: u64 = 4;
const MAX_BACK_OFF_POLLS: u64 = 128;
/// A stack's last event may lag its row, but one that has not come by then never will.
const LAST_EVENT_WITHIN: Duration = Duration::from_secs(60);
/// How long an ending that is already old stays in the snapshot, so that the history is sure to meet it.
const OLD_ENDING_KEPT_FOR: Duration = Duration::from_secs(30);

/// What the scheduler needs to know of a stack's latest report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub verdict: Verdict,
    pub outlook: Outlook,
    pub observed_at: Time,
    /// The start of the action, as Heat's list gives it.
    pub listed_start: Time,
    pub ended_at: Option<Time>,
    pub nearest_deadline: Option<Time>,
    /// False if it was read in mid-step, and may lack something that no later event will announce.
    pub is_settled: bool,
    pub lacks: Option<Lack>,
}

/// The most important thing that has not been read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lack {
    /// It is abandoned, or it has ended and its tree cannot be read.
    Tree,
    Evidence,
    Timeline,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum State {
    /// It is listed as running, and has not been read.
    Unread,
    /// It is listed as running, and was read when it had this fingerprint.
    Running { summary: Summary, fingerprint: u64 },
    /// It has left the list, and Heat has not yet said how it ended.
    Left(Option<Summary>),
    /// Heat has said how it ended. It is kept while that is news, and at least until this uptime.
    Ended { summary: Summary, kept_until: Duration },
    /// It may have failed while the daemon was not looking. Its events will tell. Only after a start or an outage
    /// can it have an alert from before, which must not resolve meanwhile.
    ToScreen { fingerprint: u64, listed_at: Time, is_catching_up: bool },
    /// Its events showed no recent failure. It is remembered so that the next outage does not cost a read.
    Screened { fingerprint: u64, at: Time },
    /// It runs, but is not watched or is part of another stack's action. That is checked again in this poll.
    Ignored { fingerprint: u64, until_poll: u64 },
}

/// Why a stack is to be read. Declared most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// How it ended decides its alerts, and may soon be purged.
    Ending,
    /// It is new, it has changed, or its verdict is about to get worse.
    Verdict,
    /// It may have moved with no sign in the list.
    Confirmation,
    EndedStacks,
    QuickEndings(List),
    Screening,
    Evidence,
    /// Only its row could be read when it ended.
    EndingAgain,
    Timeline,
}

/// How far a stack's report can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Current,
    /// It has not been read, its last read failed, or one is more than a poll late.
    Stale,
    /// It has no report, but may turn out to need one.
    Undecided,
    /// It needs no report.
    Hidden,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub need: Need,
    /// Of the list on which the read was planned.
    fingerprint: u64,
}

/// Since when a verdict has been wanted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    pub poll: u64,
    pub uptime: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Listing {
    poll: u64,
    fingerprint: u64,
    started_at: Time,
}

pub(super) struct Stack {
    project_id: Text,
    pub state: State,
    /// It has a report, if only one that says `unknown`.
    is_shown: bool,
    /// Its row in the last list that had it, until a whole list lacks it.
    listing: Option<Listing>,
    pub reading: Option<Reading>,
    pub due: Option<Due>,
    /// The daemon has been blind since its last read.
    pub is_unconfirmed: bool,
    /// It is to be asked at the next poll, however quiet it is.
    pub is_wanted: bool,
    read_in: u64,
    changed_in: u64,
    /// Reads in a row that failed, of those that its report rests on.
    pub failures: u32,
    /// The same for the other reads, and the poll until which those wait.
    side_failures: u32,
    side_reads_from: u64,
}

/// 1, 2, 4 and so on.
pub(super) fn polls_to_back_off(failures_before: u32) -> u64 {
    2_u64.saturating_pow(failures_before).min(MAX_BACK_OFF_POLLS)
}

impl Need {
    /// While it is not met, the stack's verdict is late.
    pub fn is_urgent(self) -> bool {
        self <= Self::Confirmation
    }
}

impl Stack {
    pub fn new(project_id: Text, state: State, is_shown: bool) -> Self {
        Self {
            project_id,
            state,
            is_shown,
            listing: None,
            reading: None,
            due: None,
            is_unconfirmed: false,
            is_wanted: false,
            read_in: 0,
            changed_in: 0,
            failures: 0,
            side_failures: 0,
            side_reads_from: 0,
        }
    }

    pub fn is_listed_in(&self, poll: u64) -> bool {
        self.listing.is_some_and(|listing| listing.poll == poll)
    }

    pub fn listed(&mut self, row: &Row, poll: u64) {
        self.listing = Some(Listing { poll, fingerprint: row.fingerprint, started_at: row.started_at });
        self.state = match self.state {
            // The fingerprint that it was read at is no longer known, so any other will do.
            State::Left(Some(summary)) | State::Ended { summary, .. } => {
                State::Running { summary, fingerprint: !row.fingerprint }
            }
            State::Left(None) | State::ToScreen { .. } | State::Screened { .. } => State::Unread,
            State::Ignored { fingerprint, .. } if fingerprint != row.fingerprint => State::Unread,
            state => state,
        };
        self.is_shown |= !row.is_nested && !matches!(self.state, State::Ignored { .. });
    }

    pub fn left_the_list(&mut self) {
        self.listing = None;
        self.state = match self.state {
            State::Unread => State::Left(None),
            // A walk has already seen the end.
            State::Running { summary, .. }
                if summary.verdict.has_ended() && self.failures == 0 && self.due.is_none() =>
            {
                State::Ended { summary, kept_until: Duration::ZERO }
            }
            State::Running { summary, .. } => State::Left(Some(summary)),
            state => state,
        };
    }

    /// It is in a list of ended stacks. Returns whether that is news.
    pub fn may_have_failed(&mut self, row: &Row, is_catching_up: bool, now: Now) -> bool {
        // It already has its place in the queue.
        if let State::ToScreen { fingerprint, listed_at, is_catching_up: was } = &mut self.state {
            *was |= is_catching_up;
            if std::mem::replace(fingerprint, row.fingerprint) != row.fingerprint {
                *listed_at = now.cloud;
            }
        }
        let is_news = match self.state {
            State::Screened { fingerprint, .. } => fingerprint != row.fingerprint,
            State::Ended { summary, .. } => summary.listed_start != row.started_at,
            _ => false,
        };
        if is_news {
            self.state = match self.state {
                State::Ended { summary, .. } => State::Left(Some(summary)),
                _ => State::ToScreen { fingerprint: row.fingerprint, listed_at: now.cloud, is_catching_up },
            };
        }
        is_news
    }

    /// For a stack that is not running.
    pub fn has_expired(&self, poll: u64, now: Now, limits: Limits) -> bool {
        let is_old = |time: Time| now.cloud.since(time) > limits.failed_for;
        match self.state {
            State::Ended { summary, kept_until } => {
                summary.ended_at.is_some_and(is_old) && now.uptime >= kept_until && poll > self.read_in
            }
            // Whatever its events would have said is no longer news.
            State::ToScreen { listed_at, .. } => is_old(listed_at),
            State::Screened { at, .. } => is_old(at),
            State::Ignored { .. } => true,
            State::Unread | State::Running { .. } | State::Left(_) => false,
        }
    }

    pub fn awaits_first_screening(&self) -> bool {
        matches!(self.state, State::ToScreen { is_catching_up: true, .. }) && self.failures == 0
    }

    pub fn need(&self, poll: u64, now: Time) -> Option<Need> {
        let need = match self.state {
            State::Unread => Need::Verdict,
            State::Running { summary, fingerprint } => self.need_while_running(&summary, fingerprint, poll, now)?,
            State::Left(_) => Need::Ending,
            State::Ended { summary, .. } => {
                let is_final =
                    summary.is_settled || summary.ended_at.is_some_and(|end| now.since(end) > LAST_EVENT_WITHIN);
                match summary.lacks {
                    Some(Lack::Tree | Lack::Evidence) => Need::EndingAgain,
                    Some(Lack::Timeline) if is_final => Need::Timeline,
                    None if is_final => return None,
                    Some(Lack::Timeline) | None => Need::Ending,
                }
            }
            State::ToScreen { .. } => Need::Screening,
            State::Ignored { until_poll, .. } if poll >= until_poll => Need::Verdict,
            State::Ignored { .. } | State::Screened { .. } => return None,
        };
        let is_backing_off = if need.is_urgent() {
            self.failures > 1 && poll - self.read_in < u64::from(self.failures).min(MAX_RETRY_POLLS)
        } else {
            poll < self.side_reads_from
        };
        (!is_backing_off).then_some(need)
    }

    fn need_while_running(&self, summary: &Summary, fingerprint: u64, poll: u64, now: Time) -> Option<Need> {
        let listing = self.listing?;
        let rest = poll - self.read_in;
        // A walk can learn of an ending that the list, read a moment earlier, does not show yet.
        let is_list_behind = listing.started_at < summary.listed_start
            || (listing.started_at == summary.listed_start && summary.verdict.has_ended());
        if is_list_behind {
            return (rest >= 2).then_some(Need::Verdict);
        }
        if listing.fingerprint != fingerprint || (!summary.is_settled && rest > 0) {
            return Some(Need::Verdict);
        }
        let outlook = &summary.outlook;
        if summary.verdict == Verdict::Abandoned && outlook.verdict_at(now) == Verdict::Abandoned {
            return None;
        }
        let is_getting_worse =
            outlook.reached_by(now.max(summary.observed_at)) != outlook.reached_by(summary.observed_at);
        if is_getting_worse || summary.lacks == Some(Lack::Tree) {
            return Some(Need::Verdict);
        }
        if self.failures > 0 || self.is_unconfirmed || self.is_wanted || rest >= QUIET_POLLS {
            return Some(Need::Confirmation);
        }
        if summary.lacks == Some(Lack::Evidence) {
            Some(Need::Evidence)
        } else if poll - self.changed_in < QUIET_POLLS {
            Some(Need::Confirmation)
        } else {
            summary.lacks.map(|_| Need::Timeline)
        }
    }

    /// Its place in the queue, if it needs a read and none is under way.
    pub fn claim(&mut self, id: &Text, poll: u64, now: Now, limits: Limits) -> Option<Claim> {
        let need = self.need(poll, now.cloud);
        if need.is_some_and(Need::is_urgent) {
            self.due.get_or_insert(Due { poll, uptime: now.uptime });
        } else {
            self.due = None;
        }
        let need = need.filter(|_| self.reading.is_none())?;
        let deadline = match (self.state, self.listing) {
            (State::Running { summary, .. }, _) => summary.nearest_deadline,
            (_, listing) => listing.map(|listing| listing.started_at + limits.default_timeout),
        };
        Some(Claim {
            id: id.clone(),
            project_id: self.project_id.clone(),
            need,
            urgency: deadline.filter(|&deadline| deadline > now.cloud).map_or(Urgency::Past, Urgency::Ahead),
            polls_waited: self.due.map_or(0, |due| poll - due.poll),
        })
    }

    pub fn begin_read(&mut self, need: Need) {
        let fingerprint = match (self.state, self.listing) {
            (State::ToScreen { fingerprint, .. }, _) | (_, Some(Listing { fingerprint, .. })) => fingerprint,
            (_, None) => 0,
        };
        self.reading = Some(Reading { need, fingerprint });
    }

    pub fn take(&mut self, reading: Reading, outcome: Outcome, poll: u64, now: Now, limits: Limits) {
        let has_failed = matches!(outcome, Outcome::Partial(_) | Outcome::Gone | Outcome::Failed);
        if has_failed && (!reading.need.is_urgent() || matches!(outcome, Outcome::Partial(_))) {
            self.side_reads_from = poll + polls_to_back_off(self.side_failures);
            self.side_failures += 1;
        } else if !reading.need.is_urgent() {
            self.side_failures = 0;
        }
        if reading.need == Need::Timeline {
            // It says nothing of the present, so only the summary changes.
            if let Outcome::Changed(new) | Outcome::Unchanged(new) | Outcome::Partial(new) = outcome {
                self.replace_summary(new);
            }
            return;
        }
        self.due = None;
        let rest = poll - self.read_in;
        self.read_in = poll;
        match outcome {
            Outcome::Changed(summary) | Outcome::Partial(summary) => {
                self.changed_in = poll;
                self.take_summary(summary, reading, now, limits);
            }
            Outcome::Unchanged(summary) => self.take_summary(summary, reading, now, limits),
            Outcome::OfNoInterest => {
                let fingerprint = reading.fingerprint;
                self.state = match (self.state, self.listing) {
                    (State::Ignored { .. }, Some(_)) => {
                        State::Ignored { fingerprint, until_poll: poll + (2 * rest).clamp(2, MAX_BACK_OFF_POLLS) }
                    }
                    (_, Some(_)) => State::Ignored { fingerprint, until_poll: poll + 2 },
                    (_, None) => State::Screened { fingerprint, at: now.cloud },
                };
                self.is_shown = false;
                self.failures = 0;
            }
            // The ending is known, and stands.
            Outcome::Gone | Outcome::Failed if reading.need == Need::EndingAgain => {}
            Outcome::Gone | Outcome::Failed => self.failures += 1,
        }
    }

    pub fn replace_summary(&mut self, new: Summary) {
        if let State::Running { summary, .. } | State::Left(Some(summary)) | State::Ended { summary, .. } =
            &mut self.state
        {
            *summary = new;
        }
    }

    fn take_summary(&mut self, summary: Summary, reading: Reading, now: Now, limits: Limits) {
        self.state = if self.listing.is_some() {
            State::Running { summary, fingerprint: reading.fingerprint }
        } else if summary.verdict.has_ended() {
            let is_old = summary.ended_at.is_some_and(|end| now.cloud.since(end) > limits.failed_for);
            let is_first_word = !matches!(self.state, State::Ended { .. });
            let kept_until = if is_old && is_first_word { now.uptime + OLD_ENDING_KEPT_FOR } else { Duration::ZERO };
            State::Ended { summary, kept_until }
        } else {
            State::Left(Some(summary))
        };
        self.is_shown = true;
        self.failures = 0;
        self.is_unconfirmed = false;
        self.is_wanted = false;
    }

    pub fn standing(&self, poll: u64) -> Standing {
        let is_late = self.failures > 0 || self.due.is_some_and(|due| due.poll + 1 < poll);
        let is_current = match self.state {
            State::Screened { .. } | State::Ignored { .. } | State::ToScreen { is_catching_up: false, .. } => {
                return Standing::Hidden;
            }
            State::Unread | State::Left(_) | State::ToScreen { .. } => false,
            State::Running { summary, .. } => {
                let is_of_earlier_action =
                    self.listing.is_some_and(|listing| listing.started_at > summary.listed_start);
                let is_unconfirmed = self.is_unconfirmed && summary.verdict != Verdict::Abandoned;
                !(is_late || is_of_earlier_action || is_unconfirmed)
            }
            State::Ended { .. } => !is_late,
        };
        if is_current {
            Standing::Current
        } else if self.is_shown {
            Standing::Stale
        } else {
            Standing::Undecided
        }
    }
}
