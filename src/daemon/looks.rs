//! One look at one stack, as cheap as its purpose allows.

use std::sync::Arc;

use crate::cloud::heat::Listed;
use crate::cloud::{Fault, Result};
use crate::watch::stacks::{EventScope, StackRead, Watcher};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Errand {
    /// Read the tree: it is new, it has changed, or its verdict is about to get worse.
    Walk,
    /// Ask whether anything has happened, and walk only if so.
    Listen,
    /// It has left the list of running stacks: find out how it ended.
    Conclude,
    /// Read the events of its finished parts, for the timeline and the usual times.
    FillTimeline,
}

pub struct Look {
    pub errand: Errand,
    pub row: Listed,
    pub previous: Option<StackRead>,
    /// Of the list on which the look was planned.
    pub fingerprint: u64,
}

pub enum Sight {
    Read(Box<StackRead>),
    /// Nothing has happened in Heat, though the evidence may be newer.
    Quiet(Box<StackRead>),
    /// Heat has no record of it any more.
    Gone,
}

impl Look {
    pub async fn take(self, watcher: Arc<Watcher>) -> (Self, Result<Sight>) {
        let sight = match self.attempt(&watcher).await {
            // It was deleted, or renewed, while we were reading it.
            Err(error) if error.fault == Fault::NotFound && self.errand != Errand::Conclude => {
                self.conclude(&watcher).await
            }
            other => other,
        };
        (self, sight)
    }

    async fn attempt(&self, watcher: &Watcher) -> Result<Sight> {
        let previous = self.previous.as_ref();
        let seen = match (self.errand, previous) {
            (Errand::Conclude, _) => return self.conclude(watcher).await,
            (Errand::FillTimeline, Some(seen)) => {
                return Ok(Sight::Quiet(Box::new(watcher.with_whole_timeline(seen).await?)));
            }
            (Errand::Listen, Some(seen)) if !watcher.has_changed(seen).await? => {
                let is_old = watcher.now().since(seen.evidence_at) >= watcher.settings.evidence.interval.0;
                return Ok(Sight::Quiet(Box::new(if is_old {
                    watcher.with_new_evidence(seen).await
                } else {
                    seen.clone()
                })));
            }
            _ => watcher.walk_unless_abandoned(&self.row, previous).await?,
        };
        Ok(Sight::Read(Box::new(seen)))
    }

    async fn conclude(&self, watcher: &Watcher) -> Result<Sight> {
        Ok(match watcher.heat().stack_by_id(&self.row.stack.id).await? {
            Some(row) => Sight::Read(Box::new(watcher.walk(&row, self.previous.as_ref(), EventScope::Active).await?)),
            None => Sight::Gone,
        })
    }
}
