//! What the watching of clusters reads from a management cluster: objects, Events and Leases.

mod events;
mod fields;

use anyhow::{Context, Result};
use serde::Deserialize;

pub use self::events::Event;
pub use self::fields::Linked;
use super::{Kubernetes, VERSIONS, paths};
use crate::model::cluster::{Controller, ObjectKind};
use crate::time::Time;

const OF_CLUSTER_API: [&str; 3] =
    ["controlplane.cluster.x-k8s.io", "bootstrap.cluster.x-k8s.io", "addons.cluster.x-k8s.io"];
const STILL_ALPHA: [&str; 2] = ["addons.stackhpc.com", "infrastructure.cluster.x-k8s.io"];
/// The busiest kinds of a management cluster's own workloads.
const NOT_OF_PODS: &str = "fieldSelector=involvedObject.kind%21%3DPod,involvedObject.kind%21%3DNode";

impl Kubernetes {
    /// Finds the kinds that the check of load balancers does not need.
    pub async fn discover_the_rest(&mut self) -> Result<()> {
        let known = std::mem::take(&mut self.served);
        self.discover(&STILL_ALPHA, &["v1alpha1"]).await?;
        self.served.extend(known);
        self.discover(&OF_CLUSTER_API, &VERSIONS).await
    }

    /// Every provider that has OpenStackServers needs ORC's Images to start.
    pub async fn lacks_orc(&self) -> Result<bool> {
        let orc = async || self.get::<serde::de::IgnoredAny>("/apis/openstack.k-orc.cloud/v1alpha1").await;
        Ok(self.served.contains_key("OpenStackServer") && orc().await?.is_none())
    }

    /// The objects of a kind that `is_wanted` picks. Empty if the server has no such kind.
    pub async fn objects(
        &self,
        kind: ObjectKind,
        namespaces: &[String],
        is_wanted: impl Fn(&Linked) -> bool + Clone + Send + 'static,
    ) -> Result<Vec<Linked>> {
        let mut objects = Vec::new();
        for path in self.paths(kind.into(), namespaces).unwrap_or_default() {
            let is_wanted = is_wanted.clone();
            let listed = self.stream(&path, move |json| fields::read(kind, json).filter(&is_wanted)).await;
            objects.extend(listed.with_context(|| format!("listing {kind} objects"))?.items);
        }
        Ok(objects)
    }

    pub async fn events(&self, namespaces: &[String]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for path in paths("/api/v1", "events", namespaces) {
            events.extend(self.stream(&format!("{path}?{NOT_OF_PODS}"), events::read).await?.items);
        }
        Ok(events)
    }

    /// How many seconds ago the controller last renewed its Lease. None if it has none.
    pub async fn lease_age(&self, controller: Controller) -> Result<Option<u32>> {
        #[derive(Deserialize)]
        struct Lease {
            spec: Spec,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            renew_time: Time,
        }
        // By name, so that the role can be for these four alone.
        let path = format!("/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3D{}", controller.lease());
        let leases = self.stream(&path, |json| Some(serde_json::from_str::<Lease>(json).ok()?.spec.renew_time)).await?;
        let age = |renewed_at| u32::try_from(leases.at.since(renewed_at).as_secs()).unwrap_or(u32::MAX);
        Ok(leases.items.iter().copied().max().map(age))
    }
}
