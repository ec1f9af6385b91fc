//! Follows one stack from poll to poll, with the reads that the daemon would make.

use std::collections::HashSet;

use super::listing::fingerprint;
use super::{Depth, StackRead, Watcher};
use crate::cloud::heat::Listed;
use crate::cloud::{Result, if_found};
use crate::model::status::Status;
use crate::text::Text;

/// As in the daemon: a stack is asked for this many polls after a change, and then once in this many.
const QUIET_POLLS: u32 = 3;

pub struct Follower {
    row: Listed,
    /// With the fingerprint of the list on which it was made.
    last: Option<(StackRead, u64)>,
    polls_unchanged: u32,
    last_poll_failed: bool,
}

impl Follower {
    pub fn new(row: Listed) -> Self {
        Self { row, last: None, polls_unchanged: 0, last_poll_failed: false }
    }

    /// None once Heat has no record of the stack. `is_due` says that its verdict would have got worse by now.
    pub async fn poll(&mut self, watcher: &Watcher, is_due: bool) -> Result<Option<StackRead>> {
        let is_in_doubt = std::mem::replace(&mut self.last_poll_failed, true);
        let filters = [("status", "IN_PROGRESS"), ("show_nested", "true"), ("tenant", self.row.project_id.as_str())];
        let running = watcher.heat().stacks(&filters).await?;
        let listed = running.iter().find(|row| row.stack.id == self.row.stack.id).cloned();
        let fingerprint = fingerprint_below(&self.row.stack.id, &running);
        let mut read = None;
        if listed.is_some() && !is_due {
            read = self.unchanged(watcher, fingerprint, is_in_doubt).await?;
        }
        if read.is_none() {
            self.polls_unchanged = 0;
            read = self.walk(watcher, listed).await?;
        }
        self.last = read.clone().map(|read| (read, fingerprint));
        self.last_poll_failed = false;
        Ok(read)
    }

    async fn unchanged(&mut self, watcher: &Watcher, fingerprint: u64, is_in_doubt: bool) -> Result<Option<StackRead>> {
        let Some((read, _)) = self.last.as_ref().filter(|(read, then)| *then == fingerprint && read.is_settled) else {
            return Ok(None);
        };
        self.polls_unchanged += 1;
        if is_in_doubt || self.polls_unchanged <= QUIET_POLLS || self.polls_unchanged.is_multiple_of(QUIET_POLLS) {
            watcher.confirm(read).await
        } else {
            Ok(Some(read.clone()))
        }
    }

    async fn walk(&self, watcher: &Watcher, listed: Option<Listed>) -> Result<Option<StackRead>> {
        let previous = self.last.as_ref().map(|(read, _)| read);
        if let Some(row) = listed {
            // Only an admin may list the engines, and only they show that one has died.
            if row.seen_as_admin
                && let Err(error) = watcher.engines(None).await
            {
                tracing::debug!("the engines go unchecked: {error}");
            }
            // A 404 means that it was deleted while it was being read.
            if let Some(read) = if_found(watcher.walk(&row, previous, Depth::Evidence).await)? {
                return Ok(Some(read));
            }
        }
        let Some(row) = watcher.heat().stack_by_id(&self.row.stack.id).await? else { return Ok(None) };
        match watcher.walk(&row, previous, Depth::Evidence).await {
            Err(error) if matches!(row.status, Status::Complete | Status::Failed) => {
                Ok(Some(watcher.ending_by_row(&row, previous, &error).await))
            }
            read => read.map(Some),
        }
    }
}

/// Changes when the stack, or one that runs below it, starts or ends an action.
fn fingerprint_below(id: &Text, running: &[Listed]) -> u64 {
    let (mut family, mut known) = (HashSet::from([id]), 0);
    while family.len() > known {
        known = family.len();
        for row in running {
            if row.parent.as_ref().is_some_and(|parent| family.contains(parent)) {
                family.insert(&row.stack.id);
            }
        }
    }
    running.iter().filter(|row| family.contains(&row.stack.id)).fold(0, |sum, row| sum ^ fingerprint(row))
}
