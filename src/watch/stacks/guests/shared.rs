//! The reads of Nova and Neutron that many guests share.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::Arc;

use super::subnets::SubnetRead;
use crate::cloud::{Result, neutron, nova};
use crate::model::observation::{HostDown, SecurityGroup};
use crate::text::Text;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::caches::Cache;

pub struct SharedReads {
    hosts_down: Cache<(), Result<Arc<BTreeMap<Text, HostDown>>>>,
    /// By its id, and by whether the stack that asks made its network.
    subnets: Cache<(Text, bool), SubnetRead>,
    held: Cache<(Text, IpAddr), Result<bool>>,
    security_groups: Cache<Text, Result<Option<Arc<SecurityGroup>>>>,
    in_bgp_vpns: Cache<(), Result<Arc<[Text]>>>,
}

impl SharedReads {
    pub fn new() -> Self {
        Self {
            hosts_down: Cache::new(),
            subnets: Cache::new(),
            held: Cache::new(),
            security_groups: Cache::new(),
            in_bgp_vpns: Cache::new(),
        }
    }
}

impl Watcher {
    /// A refusal is kept too: a credential that lacks a rule would meet it again for every guest.
    async fn shared<K: Hash + Eq, V: Clone>(
        &self,
        cache: &Cache<K, Result<V>>,
        key: K,
        read: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        if let Some(known) = cache.fresh(&key) {
            return known;
        }
        match read.await {
            Err(error) if error.is_outage() => Err(error),
            outcome => cache.keep(key, outcome, self.evidence_life()),
        }
    }

    pub(super) async fn hosts_down(&self) -> Result<Arc<BTreeMap<Text, HostDown>>> {
        let read = async { nova::hosts_down(&self.cloud).await.map(Arc::new) };
        self.shared(&self.caches.guests.hosts_down, (), read).await
    }

    pub(super) async fn subnet(&self, id: &Text, is_stacks_own: bool) -> Result<SubnetRead> {
        let (cache, key) = (&self.caches.guests.subnets, (id.clone(), is_stacks_own));
        if let Some(known) = cache.fresh(&key) {
            return Ok(known);
        }
        let read = Box::pin(self.read_subnet(id, is_stacks_own)).await?;
        Ok(if read.met_outage() { read } else { cache.keep(key, read, self.evidence_life()) })
    }

    /// A port that the credential may see has this address.
    pub(super) async fn is_held(&self, network_id: &Text, address: IpAddr) -> Result<bool> {
        let read = async { Ok(neutron::holder(&self.cloud, network_id, address).await?.is_some()) };
        self.shared(&self.caches.guests.held, (network_id.clone(), address), read).await
    }

    pub(super) async fn security_group(&self, id: &Text) -> Result<Option<Arc<SecurityGroup>>> {
        let read = async { Ok(neutron::security_group(&self.cloud, id).await?.map(Arc::new)) };
        self.shared(&self.caches.guests.security_groups, id.clone(), read).await
    }

    pub(super) async fn in_bgp_vpns(&self) -> Result<Arc<[Text]>> {
        let read = async { neutron::in_bgp_vpns(&self.cloud).await.map(Arc::from) };
        self.shared(&self.caches.guests.in_bgp_vpns, (), read).await
    }
}
