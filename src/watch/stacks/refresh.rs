//! Keeps a stack that has been walked up to date, for less than a walk costs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::assemble::PART_OF_TREE;
use super::{Content, Gaps, StackRead, Watcher, events};
use crate::cloud::heat::{Listed, StackRef};
use crate::cloud::{Error, Result, if_found};
use crate::model::observation::{Engines, Observation, Resource};
use crate::model::status::Status;

/// One turn at the timeline ends after this many stacks or this long, since the stack gets no other read meanwhile.
const TIMELINE_STACKS: usize = 16;
const TIMELINE_TIME: Duration = Duration::from_secs(2);

impl Watcher {
    /// The same tree with current evidence, or None if something has happened in it.
    pub async fn confirm(&self, read: &StackRead) -> Result<Option<StackRead>> {
        // Only a tree that is confirmed after the engines were read can show that one of them left it behind.
        let engines = self.caches.engines();
        Ok(if self.has_changed(read).await? { None } else { Some(self.with_current_evidence(read, engines).await) })
    }

    /// Asks for the newest event wherever the next change must show. The list of running stacks shows the rest.
    async fn has_changed(&self, read: &StackRead) -> Result<bool> {
        let branches = self.branches_to_listen_to(&read.observation.run);
        for &branch in &branches {
            let Some(newest) = if_found(self.heat().events(&branch.into(), 1, &[]).await)? else { return Ok(true) };
            let known = branch.events.as_ref().and_then(|events| events.newest_id.as_ref());
            if newest.first().map(|event| &event.id) != known {
                return Ok(true);
            }
        }
        Ok(branches.is_empty())
    }

    /// The same tree with the events of some more of its nested stacks, and the error that ended that early.
    pub async fn with_more_timeline(&self, read: &StackRead) -> (StackRead, Option<Error>) {
        let mut observation = Observation::clone(&read.observation);
        let run = &mut observation.run;
        let mut unread = run.root.branches();
        unread.retain(|branch| branch.events.is_none());
        // In a new order each time, so that one which cannot be read does not hide the rest. Those that wait go first.
        fastrand::shuffle(&mut unread);
        unread.sort_by_key(|branch| !branch.resources.iter().any(|resource| resource.status == Status::InProgress));
        let unread: Vec<StackRef> = unread.into_iter().take(TIMELINE_STACKS).map(Into::into).collect();
        let (began, mut news, mut error) = (Instant::now(), HashMap::new(), None);
        // One at a time, which leaves the rest of the budget to the reads that matter.
        for stack in unread {
            match if_found(self.events_after(&stack, None).await) {
                Ok(events) => {
                    news.insert(stack.id, events.unwrap_or_default());
                }
                Err(failure) => error = Some(failure),
            }
            if error.is_some() || began.elapsed() > TIMELINE_TIME {
                break;
            }
        }
        let period = run.period();
        run.root.change_each(&mut |branch| {
            if let Some(events) = news.remove(&branch.id) {
                // The events replace the times that were taken from the lists.
                for resource in &mut branch.resources {
                    resource.began_at = None;
                    resource.began_earlier = false;
                }
                events::apply(branch, None, Some(events), period);
            }
        });
        (StackRead { observation: Arc::new(observation), ..read.clone() }, error)
    }

    /// The same tree with these engines, and with new evidence if the old has had its time.
    async fn with_current_evidence(&self, read: &StackRead, engines: Option<Engines>) -> StackRead {
        let mut read = read.clone();
        let is_old = self.now().since(read.evidence_at) >= self.settings.evidence.interval.0;
        if is_old && read.content == Content::Whole {
            let mut observation = Observation::clone(&read.observation);
            let mut gaps = Gaps::default();
            gaps.sentences.extend(observation.unchecked.iter().filter(|gap| gap.starts_with(PART_OF_TREE)).cloned());
            Box::pin(self.add_evidence(&mut observation, &read.row, false, &mut gaps)).await;
            observation.evidence.engines = engines;
            observation.unchecked = gaps.sentences;
            read.awaits_evidence &= gaps.has_outage;
            read.evidence_at = self.now();
            // The last snapshot still holds the old tree, so an equal copy would double the memory.
            if observation != *read.observation {
                read.observation = Arc::new(observation);
            }
        } else if read.observation.evidence.engines != engines {
            Arc::make_mut(&mut read.observation).evidence.engines = engines;
        }
        read
    }
}

impl StackRead {
    pub fn is_of_same_action(&self, row: &Listed) -> bool {
        (self.row.action, self.row.started_at) == (row.action, row.started_at)
    }

    pub fn lacks_timeline(&self) -> bool {
        self.observation.run.root.branches().iter().any(|branch| branch.events.is_none())
    }

    /// Something is missing that could make the verdict worse: evidence, or the true start of a wait.
    pub fn may_be_worse(&self) -> bool {
        let run = self.observation.reported_run();
        let is_untimed = |resource: &Resource| resource.began_earlier && run.period().is_held_by(resource);
        let mut has_untimed_wait = false;
        run.root.visit(&mut |place| has_untimed_wait |= is_untimed(place.resource) && !place.resource.is_container());
        let lacks_evidence = self.awaits_evidence || self.content == Content::WithoutEvidence;
        run.status != Status::Complete && (lacks_evidence || has_untimed_wait)
    }
}
