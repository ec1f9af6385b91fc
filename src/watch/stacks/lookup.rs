//! Finds the stacks that an operator means by a name, an id or a Magnum cluster's UUID.

use super::search::likeliest_first;
use super::{Watcher, each};
use crate::cloud::heat::Listed;
use crate::cloud::{Result, if_found};
use crate::model::status::Status;
use crate::text::Text;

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
    /// Several stacks have this name, or fit equally well.
    Namesakes(Vec<Listed>),
    /// A cluster's own stack and those of its node groups, or a root and the nested stacks that act below it.
    Several(Vec<Listed>),
}

impl Watcher {
    pub(super) async fn by_name(&self, given: &str) -> Result<Found> {
        // Reports name a nested stack by its root and its path, and no stack's own name has a slash.
        let given = given.split('/').next().unwrap_or(given);
        let mut named = self.heat().first_stacks(&[("name", given), ("show_nested", "true")], MAX_NAMESAKES).await?;
        // Heat's database may ignore letter case.
        if named.iter().any(|row| row.stack.name == given) {
            named.retain(|row| row.stack.name == given);
        }
        match named.len() {
            0 => Ok(Found::Nothing),
            1 => self.operations_of(&named[0]).await,
            _ => Ok(Found::Namesakes(named)),
        }
    }

    /// The action that a stack is part of, or else those that run below it while it is at rest.
    pub async fn operations_of(&self, row: &Listed) -> Result<Found> {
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

    /// For ids that no stack has: those of servers, of Magnum's clusters and of resources, the cheapest search first.
    pub async fn by_other_ids(&self, ids: &[Text]) -> Result<Found> {
        // A stack may have a UUID for its name.
        if let [id] = ids
            && let found @ (Found::Stack(_) | Found::Several(_) | Found::Namesakes(_)) = self.by_name(id).await?
        {
            return Ok(found);
        }
        let servers = self.servers_among(ids).await;
        let holders = self.holders_of_servers(&servers).await?;
        if !holders.is_empty() {
            return self.one_of(holders).await;
        }
        let uuids: Vec<Text> =
            ids.iter().filter(|&id| servers.iter().all(|server| server.id != *id)).cloned().collect();
        let mut rows = self.heat().stacks(&[]).await?;
        let looks_like_magnum =
            |row: &Listed| row.stack.name.rsplit('-').next().is_some_and(|end| end.len() == MAGNUM_SUFFIX);
        rows.sort_by_key(|row| (row.status == Status::Complete, !looks_like_magnum(row)));
        let searched = &rows[..rows.len().min(MAX_SEARCHED)];
        let (troubled, complete) = searched.split_at(searched.partition_point(|row| row.status != Status::Complete));
        let mut found = Vec::new();
        self.add_clusters_stacks(&mut found, &uuids, troubled).await?;
        if found.is_empty() {
            let mut likeliest = troubled.to_vec();
            likeliest.sort_by_key(likeliest_first);
            if let Some(holder) = self.holder_among(&likeliest, ids).await? {
                return self.operations_of(&holder).await;
            }
        }
        self.add_clusters_stacks(&mut found, &uuids, complete).await?;
        let is_one_cluster = found.iter().all(|(uuid, _)| *uuid == found[0].0);
        let found: Vec<Listed> = found.into_iter().map(|(_, row)| row).collect();
        Ok(if !is_one_cluster {
            Found::Namesakes(found)
        } else if !found.is_empty() {
            Found::Several(found)
        } else if rows.len() > MAX_SEARCHED && !uuids.is_empty() {
            Found::GaveUp
        } else {
            Found::Nothing
        })
    }

    /// Adds each of the rows that belongs to a cluster with one of these UUIDs, beside that UUID.
    async fn add_clusters_stacks(
        &self,
        found: &mut Vec<(Text, Listed)>,
        uuids: &[Text],
        rows: &[Listed],
    ) -> Result<()> {
        if uuids.is_empty() {
            return Ok(());
        }
        for batch in rows.chunks(BATCH) {
            // All of a cluster's stacks are in one project.
            let may_be_its = |row: &&Listed| found.first().is_none_or(|(_, first)| row.project_id == first.project_id);
            let batch: Vec<&Listed> = batch.iter().filter(may_be_its).collect();
            for (row, shown) in
                batch.iter().zip(each(batch.iter().map(|row| self.heat().show(&row.stack)).collect()).await)
            {
                let uuid = if_found(shown)?.and_then(|shown| shown.cluster_uuid).filter(|uuid| uuids.contains(uuid));
                found.extend(uuid.map(|uuid| (uuid, Listed::clone(row))));
            }
        }
        Ok(())
    }
}
