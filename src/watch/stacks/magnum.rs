//! Whether a stack is really a Magnum cluster's. Any tenant can type a `cluster_uuid` parameter.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Watcher;
use crate::cloud::heat::Listed;
use crate::cloud::magnum::Magnum;
use crate::cloud::{Fault, Result, if_found};
use crate::model::observation::Profile;
use crate::text::Text;

/// A verdict never waits longer for Magnum, and only one does so in each `REST`.
const PATIENCE: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_secs(5 * 60);

impl Watcher {
    /// Adds the cluster's name, or takes its UUID away. Where Magnum cannot be read, the parameter stands.
    pub(super) async fn with_magnums_word(&self, profile: Profile, row: &Listed) -> Profile {
        let rests_until = &self.caches.magnum_rests_until;
        let is_resting = rests_until.lock().is_some_and(|until| Instant::now() < until);
        // Magnum forgets a cluster once its stack is gone.
        let is_open = profile.cluster_name.is_none() && row.deleted_at.is_none() && !is_resting;
        let Some(uuid) = profile.cluster_uuid.as_ref().filter(|_| is_open) else { return profile };
        let why = match timeout(PATIENCE, self.name_if_its(uuid, &profile)).await {
            Ok(Ok(None)) => return Profile { cluster_uuid: None, ..profile },
            Ok(Ok(cluster_name)) => return Profile { cluster_name, ..profile },
            Ok(Err(error)) if error.fault == Fault::NoEndpoint => return profile,
            Ok(Err(error)) => error.message,
            Err(_) => "Magnum did not answer in time".to_owned(),
        };
        *rests_until.lock() = Some(Instant::now() + REST);
        self.cloud.counters.count_error("cluster_name");
        tracing::info!("stacks go without their clusters' names: {why}");
        profile
    }

    async fn name_if_its(&self, uuid: &str, profile: &Profile) -> Result<Option<Text>> {
        let magnum = Magnum(&self.cloud);
        let Some(record) = if_found(magnum.cluster(uuid).await)? else {
            // A proxy in front of a dead Magnum can answer 404 too.
            return magnum.answers().await.map(|()| None);
        };
        let root = profile.root.as_ref().map_or(&profile.id, |root| &root.id);
        // Magnum stores the id a moment after Heat has begun, and each extra node group has a stack of its own.
        let may_be_its = |stack_id: &Option<Text>| stack_id.as_ref().is_none_or(|id| id == root);
        let is_its = record.project_id == profile.project_id
            && (may_be_its(&record.stack_id)
                || magnum.node_groups(uuid).await?.iter().any(|group| may_be_its(&group.stack_id)));
        Ok(is_its.then_some(record.name))
    }
}
