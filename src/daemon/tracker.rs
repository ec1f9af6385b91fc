//! All the stacks that the daemon knows, and the queue of looks. It does no I/O: lists and looks are handed to it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::looks::{Errand, Look, Sight};
use super::tracked::{Context, Tracked};
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::judge;
use crate::model::snapshot::Entry;
use crate::schedule::order::{self, Claim, Urgency};
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::listing::Running;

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
        self.queue = order::order(claims, &self.turns);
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
            // Losing our rights in mid-look reads the same, so a whole list must have lacked the stack first.
            Ok(Sight::Gone) if can_see && look.errand == Errand::Conclude => {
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
            let mut report = judge::judge(&seen.observation, tracked.report.observed_at, settings.rules());
            judge::remember(&mut report, &tracked.report);
            seen.evidence_at = Time::default();
            seen.is_settled &= !seen.is_summary_only;
            tracked.report = Arc::new(report);
        }
    }

    /// Worst first.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |tracked: &Tracked| Entry {
            report: tracked.report.clone(),
            observation: tracked.seen.as_ref().map(|seen| seen.observation.clone()),
            may_be_worse: false,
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
