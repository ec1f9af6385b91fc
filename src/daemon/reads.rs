//! Makes one read of one stack, as cheaply as its purpose allows.

use crate::cloud::heat::Listed;
use crate::cloud::{Error, Fault, Result};
use crate::model::status::Status;
use crate::schedule::ReadKind;
use crate::text::Text;
use crate::watch::stacks::{Depth, StackRead, Watcher};

pub struct Read {
    pub id: Text,
    pub kind: ReadKind,
    /// None for a stack that only the history knows of.
    pub row: Option<Listed>,
    pub previous: Option<StackRead>,
}

pub enum ReadResult {
    Changed(StackRead),
    /// Nothing has happened in Heat, though the evidence may be newer.
    Unchanged(StackRead),
    /// What could be had before this error.
    Partial(StackRead, Error),
    OfNoInterest,
    /// Heat has no record of it any more.
    Gone,
}

impl Read {
    pub async fn make(&self, watcher: &Watcher) -> Result<ReadResult> {
        match self.attempt(watcher).await {
            // It was deleted, or renewed, while we were reading it.
            Err(error) if error.fault == Fault::NotFound && self.kind != ReadKind::Conclude => {
                self.conclude(watcher).await
            }
            other => other,
        }
    }

    async fn attempt(&self, watcher: &Watcher) -> Result<ReadResult> {
        let Some(row) = &self.row else { return self.conclude(watcher).await };
        match (self.kind, &self.previous) {
            (ReadKind::Conclude, _) => self.conclude(watcher).await,
            (ReadKind::Screen, _) if watcher.has_failed_lately(row).await? => self.conclude(watcher).await,
            (ReadKind::Screen, _) => Ok(ReadResult::OfNoInterest),
            (ReadKind::FillTimeline, Some(previous)) => Ok(match watcher.with_more_timeline(previous).await {
                (read, Some(error)) => ReadResult::Partial(read, error),
                (read, None) => ReadResult::Unchanged(read),
            }),
            (ReadKind::Listen, Some(previous)) => match watcher.confirm(previous).await? {
                Some(read) => Ok(ReadResult::Unchanged(read)),
                None => self.walk(watcher, row, Depth::Evidence).await,
            },
            (ReadKind::WalkForVerdict, _) => self.walk(watcher, row, Depth::Verdict).await,
            _ => self.walk(watcher, row, Depth::Evidence).await,
        }
    }

    async fn walk(&self, watcher: &Watcher, row: &Listed, depth: Depth) -> Result<ReadResult> {
        let previous = self.previous.as_ref();
        let is_new_action = previous.is_none_or(|previous| !previous.is_of_same_action(row));
        if row.parent.is_some() && is_new_action && !watcher.is_watched_operation(row).await? {
            return Ok(ReadResult::OfNoInterest);
        }
        Ok(ReadResult::Changed(watcher.walk_unless_abandoned(row, previous, depth).await?))
    }

    async fn conclude(&self, watcher: &Watcher) -> Result<ReadResult> {
        let previous = self.previous.as_ref();
        let Some(row) = watcher.heat().stack_by_id(&self.id).await? else { return Ok(ReadResult::Gone) };
        // One that runs and is not listed may have been left out by the settings, or taken over by its root.
        let is_running = row.status == Status::InProgress;
        if (previous.is_none() || is_running) && !watcher.is_watched_operation(&row).await? {
            return Ok(ReadResult::OfNoInterest);
        }
        match watcher.walk(&row, previous, Depth::Evidence).await {
            Ok(read) => Ok(ReadResult::Changed(read)),
            Err(error) if matches!(row.status, Status::Complete | Status::Failed) => {
                Ok(ReadResult::Partial(watcher.ending_by_row(&row, previous, &error).await, error))
            }
            Err(error) => Err(error),
        }
    }
}
