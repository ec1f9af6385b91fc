//! Finds the stacks that an operator means by a name, an id or a Magnum cluster's UUID.

use super::{Watcher, each};
use crate::cloud::heat::Listed;
use crate::cloud::{Result, if_found};
use crate::model::status::Status;
use crate::text;

const MAX_NAMESAKES: usize = 100;
/// A cluster's UUID is only in its stacks' parameters, which cost a request for each stack.
pub const MAX_SEARCHED: usize = 2000;
const BATCH: usize = 20;
/// Magnum ends each stack's name in a hyphen and this many random characters.
const MAGNUM_SUFFIX: usize = 12;

pub enum Found {
    Nothing,
    /// No cluster among [`MAX_SEARCHED`] stacks, and there are more.
    GaveUp,
    Stack(Listed),
    /// Several stacks have this name.
    Namesakes(Vec<Listed>),
    /// A cluster's own stack and those of its node groups, or a root and the nested stacks that act below it.
    Several(Vec<Listed>),
}

impl Watcher {
    pub async fn find(&self, given: &str) -> Result<Found> {
        let given = given.trim();
        let is_uuid = text::is_uuid(given);
        if is_uuid && let Some(row) = self.heat().stack_by_id(&given.to_lowercase()).await? {
            return self.operations_of(&row).await;
        }
        // Reports name a nested stack by its root and its path, and no stack's own name has a slash.
        let given = given.split('/').next().unwrap_or(given);
        let mut named = self.heat().first_stacks(&[("name", given), ("show_nested", "true")], MAX_NAMESAKES).await?;
        // Heat's database may ignore letter case.
        if named.iter().any(|row| row.stack.name == given) {
            named.retain(|row| row.stack.name == given);
        }
        match named.len() {
            0 if is_uuid => self.cluster(&given.to_lowercase()).await,
            0 => Ok(Found::Nothing),
            1 => self.operations_of(&named[0]).await,
            _ => Ok(Found::Namesakes(named)),
        }
    }

    /// The action that a stack is part of, or else those that run below it while it is at rest.
    async fn operations_of(&self, row: &Listed) -> Result<Found> {
        let row = self.operation_of(row).await?;
        if row.parent.is_some() || row.status == Status::InProgress {
            return Ok(Found::Stack(row));
        }
        let mut rows = self.operations_below(&row).await?;
        if rows.is_empty() {
            return Ok(Found::Stack(row));
        }
        rows.push(row);
        Ok(Found::Several(rows))
    }

    async fn cluster(&self, uuid: &str) -> Result<Found> {
        let mut rows = self.heat().stacks(&[]).await?;
        let looks_like_magnum =
            |row: &Listed| row.stack.name.rsplit('-').next().is_some_and(|end| end.len() == MAGNUM_SUFFIX);
        rows.sort_by_key(|row| (row.status == Status::Complete, !looks_like_magnum(row)));
        let mut found: Vec<Listed> = Vec::new();
        for batch in rows[..rows.len().min(MAX_SEARCHED)].chunks(BATCH) {
            // All of a cluster's stacks are in one project.
            let may_be_its = |row: &&Listed| found.first().is_none_or(|first| row.project_id == first.project_id);
            let batch: Vec<&Listed> = batch.iter().filter(may_be_its).collect();
            for (row, shown) in
                batch.iter().zip(each(batch.iter().map(|row| self.heat().show(&row.stack)).collect()).await)
            {
                if if_found(shown)?.and_then(|shown| shown.cluster_uuid).is_some_and(|theirs| theirs == uuid) {
                    found.push(Listed::clone(row));
                }
            }
        }
        Ok(if !found.is_empty() {
            Found::Several(found)
        } else if rows.len() > MAX_SEARCHED {
            Found::GaveUp
        } else {
            Found::Nothing
        })
    }
}
