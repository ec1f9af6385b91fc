//! When to look for actions that began and ended between two polls, and how far back.
//!
//! Heat cannot list by time, and no one order shows them all. So there are three short lists, and a poll gets at most one.

use std::time::Duration;

use super::Now;
use crate::time::Time;

/// A row's time is set a moment before the row can be listed, and Heat's nodes may disagree on the time.
const OVERLAP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    /// Roots, by when they were created.
    Created,
    /// Roots, by when their latest action began.
    Changed,
    /// Nested stacks whose update failed.
    Nested,
}

/// Each list, and the polls from one reading of it to the next. Together they add under half a request to a poll.
const TURNS: [(List, u64); 3] = [(List::Created, 6), (List::Changed, 6), (List::Nested, 12)];

#[derive(Clone, Copy, Default)]
struct Reading {
    asked_in: u64,
    asked_at: Duration,
    /// Every action that began before this has been in this list, or in a list of running stacks.
    covered_until: Time,
}

#[derive(Default)]
pub(super) struct QuickLists {
    /// None until the stacks that ended before the start have been listed.
    readings: Option<[Reading; 3]>,
    /// When the last two whole lists of running stacks came, the earlier first.
    listed_at: [Time; 2],
    /// The poll that last asked for one.
    asked_in: u64,
    /// While a list is on its way: what it will cover.
    pending: Option<Time>,
}

impl QuickLists {
    pub fn running_stacks_listed(&mut self, now: Time) {
        let [_, last] = self.listed_at;
        self.listed_at = [if last == Time::default() { now } else { last.min(now) }, now];
    }

    /// What a list that is asked for now covers. The last list of running stacks may have been long on its way, so this
    /// goes by the one before.
    pub fn horizon(&self) -> Time {
        self.listed_at[0]
    }

    /// The longer lists of a start or an outage have covered all this.
    pub fn caught_up(&mut self, covered_until: Time, poll: u64, now: Now) {
        self.readings = Some([Reading { asked_in: poll, asked_at: now.uptime, covered_until }; 3]);
    }

    /// The list that has waited longest, of those whose turn has come. With slow polls the turns come sooner, or a
    /// failure would be old news before it was listed.
    pub fn due(&self, poll: u64, now: Now, failed_for: Duration) -> Option<List> {
        let readings = self.readings.filter(|_| self.pending.is_none() && self.asked_in < poll)?;
        let due = TURNS.into_iter().zip(readings).filter(|((_, polls), last)| {
            let waited = now.uptime.saturating_sub(last.asked_at);
            poll >= last.asked_in + polls || waited >= (failed_for / 4).max(OVERLAP)
        });
        due.min_by_key(|(_, last)| last.asked_in).map(|((list, _), _)| list)
    }

    /// Returns how far back the list must go.
    pub fn ask(&mut self, list: List, poll: u64, now: Now, failed_for: Duration) -> Time {
        self.asked_in = poll;
        self.pending = Some(self.horizon());
        let reading = &mut self.readings.get_or_insert_default()[list as usize];
        reading.asked_in = poll;
        reading.asked_at = now.uptime;
        reading.covered_until.clamp(now.cloud - failed_for, now.cloud) - OVERLAP
    }

    #[cfg(test)]
    pub fn covered_until(&self, list: List) -> Time {
        self.readings.map_or_else(Time::default, |readings| readings[list as usize].covered_until)
    }

    /// After a failure, the next reading goes as far back as this one would have.
    pub fn answered(&mut self, list: List, is_ok: bool) {
        if let (Some(covered_until), Some(readings), true) = (self.pending.take(), &mut self.readings, is_ok) {
            readings[list as usize].covered_until = covered_until;
        }
    }
}
