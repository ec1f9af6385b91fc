//! A nested stack may act while its parent is at rest, as when a group scales out. It is then an operation of its own.

use super::Watcher;
use super::walk::set_times;
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::model::observation::{Profile, Root};
use crate::model::status::Status;

/// Far deeper than Heat nests, and the end of any loop in its `parent` fields.
pub const MAX_NESTING: usize = 32;

impl Watcher {
    /// The stack itself, then its parent, and so on up to the root.
    async fn lineage(&self, row: &Listed) -> Result<Vec<Listed>> {
        let mut lineage = vec![row.clone()];
        while let Some(parent) = &lineage[lineage.len() - 1].parent
            && lineage.len() < MAX_NESTING
            && let Some(parent) = self.heat().stack_by_id(parent).await?
        {
            lineage.push(parent);
        }
        Ok(lineage)
    }

    /// The stack whose action this one's is part of: its root, itself, or one in between.
    pub async fn operation_of(&self, row: &Listed) -> Result<Listed> {
        let mut lineage = self.lineage(row).await?;
        // A walk of the highest running stack shows all that runs below it.
        let mut top = lineage.iter().rposition(|stack| stack.status == Status::InProgress).unwrap_or(0);
        while top + 1 < lineage.len() && !self.acts_alone(&lineage[top], &lineage[top + 1]).await? {
            top += 1;
        }
        Ok(lineage.swap_remove(top))
    }

    /// `parent` is not running.
    async fn acts_alone(&self, nested: &Listed, parent: &Listed) -> Result<bool> {
        if nested.status == Status::InProgress && parent.status == Status::Complete {
            return Ok(true);
        }
        // What a failed parent has left running is part of that failure.
        let mut run = self.outline(parent).1;
        set_times(&mut run, parent, &self.own_events(parent).await?);
        Ok(run.ended_at.is_some_and(|end| nested.started_at > end))
    }

    /// Like `outline`, but a nested stack is named by its root and its path, and has its root's tags.
    pub(super) async fn placed_profile(&self, row: &Listed) -> Result<Profile> {
        let mut profile = self.outline(row).0;
        let lineage = self.lineage(row).await?;
        let [_, .., root] = &lineage[..] else { return Ok(profile) };
        let mut names = vec![root.stack.name.to_string()];
        for pair in lineage.windows(2).rev() {
            let (nested, parent) = (&pair[0].stack, &pair[1].stack);
            let holder = self.heat().holder_name(parent, &nested.id).await?;
            names.push(holder.as_ref().unwrap_or(&nested.name).to_string());
        }
        profile.name = names.join("/").into();
        profile.tags.clone_from(&root.tags);
        profile.root = Some(Box::new(Root { id: root.stack.id.clone(), name: root.stack.name.clone() }));
        Ok(profile)
    }

    /// Whether the stack gets a report of its own: it is an operation, and the settings include its root.
    pub async fn is_watched_operation(&self, row: &Listed) -> Result<bool> {
        if row.parent.is_some() && self.operation_of(row).await?.stack.id != row.stack.id {
            return Ok(false);
        }
        let root = self.lineage(row).await?.pop();
        Ok(!self.watched(root.into_iter().collect()).await.is_empty())
    }

    /// The nested stacks below a root at rest that are acting alone, or have failed in doing so.
    pub async fn operations_below(&self, root: &Listed) -> Result<Vec<Listed>> {
        let mut below = Vec::new();
        for row in self.list_nested_beside(root).await? {
            let is_its = self.lineage(&row).await?.last().is_some_and(|top| top.stack.id == root.stack.id);
            if is_its && self.operation_of(&row).await?.stack.id == row.stack.id {
                below.push(row);
            }
        }
        Ok(below)
    }
}
