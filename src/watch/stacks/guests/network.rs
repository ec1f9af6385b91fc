//! Reads a guest's ports and subnets. Each read that fails costs only what it would have given.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use super::EvidenceReader;
use super::subnets::SubnetRead;
use crate::cloud::neutron;
use crate::model::observation::{Guest, Port, SecurityGroup, Subnet};
use crate::text::Text;
use crate::watch::stacks::{Gaps, Watcher, each};

pub const WHAT: &str = "the guest's network";
const GROUPS: &str = "the guest's security groups";
/// Of one port. Neutron's default quota is 10 for a project.
const MAX_GROUPS: usize = 20;

type Network = (Vec<Port>, Vec<Arc<Subnet>>);

impl EvidenceReader<'_> {
    /// None if what is `known` must stand.
    pub(super) async fn network(&self, server_id: &str, known: &Guest) -> (Option<Network>, Gaps) {
        let mut gaps = Gaps::default();
        (self.ports_and_subnets(server_id, known, &mut gaps).await, gaps)
    }

    async fn ports_and_subnets(&self, server_id: &str, known: &Guest, gaps: &mut Gaps) -> Option<Network> {
        let mut shown = gaps.take(WHAT, neutron::ports(&self.watcher.cloud, &[("device_id", server_id)]).await)?;
        shown.sort_by(|a, b| a.id.cmp(&b.id));
        let networks: BTreeMap<&Text, &Text> = shown
            .iter()
            .flat_map(|port| port.fixed_ips.iter().map(|fixed| (&fixed.subnet_id, &port.network_id)))
            .collect();
        let reads =
            networks.iter().map(|(id, network_id)| self.watcher.subnet(id, self.has_made(network_id))).collect();
        let mut subnets = Vec::new();
        for (id, read) in networks.keys().zip(each(reads).await) {
            let before = known.subnets.iter().find(|subnet| subnet.id == **id);
            // With one subnet missing, the others would be taken for the only ways out.
            subnets.push(match gaps.take(WHAT, read) {
                Some(read) => best_known(read, before, gaps),
                None => before?.clone(),
            });
        }
        let mut ports = Vec::new();
        for port in &shown {
            ports.push(self.port(port, &subnets, known.ports.iter().find(|known| known.id == port.id), gaps).await);
        }
        Some((ports, subnets))
    }

    fn has_made(&self, network_id: &Text) -> bool {
        self.by_physical_id.get(network_id).is_some_and(|(_, resource)| resource.real_type() == "OS::Neutron::Net")
    }

    async fn port(
        &self,
        shown: &neutron::Port,
        subnets: &[Arc<Subnet>],
        before: Option<&Port>,
        gaps: &mut Gaps,
    ) -> Port {
        let mut port = Port {
            id: shown.id.clone(),
            subnet_ids: shown.fixed_ips.iter().map(|fixed| fixed.subnet_id.clone()).collect(),
            is_disabled: shown.is_disabled(),
            is_down: shown.is_down(),
            ..Port::default()
        };
        if shown.is_filtered() {
            let before = before.and_then(|before| before.security_groups.as_deref()).unwrap_or_default();
            port.security_groups = self.security_groups(&shown.security_groups, before, gaps).await;
        }
        let mut own = subnets.iter().filter(|subnet| port.subnet_ids.contains(&subnet.id));
        if own.any(|subnet| subnet.router.as_ref().is_some_and(|router| router.lacks_snat)) {
            let read = neutron::has_floating_ip(&self.watcher.cloud, &port.id).await;
            port.has_floating_ip = gaps.take("the guest's floating IPs", read).or_else(|| before?.has_floating_ip);
        }
        port
    }

    /// None unless all are known, since any one of them may let the traffic out.
    async fn security_groups(
        &self,
        ids: &[Text],
        before: &[Arc<SecurityGroup>],
        gaps: &mut Gaps,
    ) -> Option<Vec<Arc<SecurityGroup>>> {
        if ids.len() > MAX_GROUPS {
            gaps.add(GROUPS, format_args!("a port has over {MAX_GROUPS}"));
            return None;
        }
        let mut groups = Vec::new();
        for id in ids {
            groups.push(match gaps.take(GROUPS, self.watcher.security_group(id).await) {
                Some(Some(group)) => group,
                Some(None) => {
                    gaps.add(GROUPS, "one belongs to another project");
                    return None;
                }
                None => before.iter().find(|group| group.id == *id)?.clone(),
            });
        }
        groups.sort_by(|a, b| a.id.cmp(&b.id));
        Some(groups)
    }

    pub(super) async fn find_neighbours(&self, guest: &mut Guest, addresses: &[IpAddr], gaps: &mut Gaps) {
        self.watcher.find_neighbours(guest, addresses, |network_id| self.has_made(network_id), gaps).await;
    }
}

impl Watcher {
    /// What would surround a guest on this subnet, which is to call these addresses.
    pub(in crate::watch::stacks) async fn imagine_guest_on(
        &self,
        subnet_id: &Text,
        addresses: &[IpAddr],
        gaps: &mut Gaps,
    ) -> crate::cloud::Result<Guest> {
        let subnet = best_known(self.subnet(subnet_id, false).await?, None, gaps);
        let mut guest = Guest { subnets: vec![subnet], ..Guest::default() };
        self.find_neighbours(&mut guest, addresses, |_| false, gaps).await;
        Ok(guest)
    }

    /// Sorts the addresses that lie inside the guest's subnets into the held and the vacant, as far as can be seen.
    async fn find_neighbours(
        &self,
        guest: &mut Guest,
        addresses: &[IpAddr],
        is_stacks_own: impl Fn(&Text) -> bool,
        gaps: &mut Gaps,
    ) {
        let (mut held, mut vacant) = (Vec::new(), Vec::new());
        for &address in addresses {
            let Some(subnet) = guest.subnets.iter().find(|subnet| subnet.cidr.contains(&address)) else { continue };
            match gaps.take(WHAT, self.is_held_on(subnet, is_stacks_own(&subnet.network_id), address).await) {
                Some(Some(true)) => held.push(address),
                Some(Some(false)) => vacant.push(address),
                Some(None) => gaps
                    .add(&format!("whether anything on {} holds {address}", subnet.cidr), "only an admin can see that"),
                None if guest.neighbours.contains(&address) => held.push(address),
                None if guest.vacant.as_ref().is_some_and(|before| before.contains(&address)) => vacant.push(address),
                None => {}
            }
        }
        guest.neighbours = held;
        guest.vacant = Some(vacant);
    }

    /// None if its holder may be hidden.
    async fn is_held_on(
        &self,
        subnet: &Subnet,
        is_stacks_own: bool,
        address: IpAddr,
    ) -> crate::cloud::Result<Option<bool>> {
        if self.is_held(&subnet.network_id, address).await? {
            return Ok(Some(true));
        }
        let read = self.subnet(&subnet.id, is_stacks_own).await?;
        read.failure.map_or(Ok(read.shows_every_holder.then_some(false)), Err)
    }
}

/// The subnet as read, with the way out that it had `before` if that could not be read again.
fn best_known(read: SubnetRead, before: Option<&Arc<Subnet>>, gaps: &mut Gaps) -> Arc<Subnet> {
    let way_out = format!("the way out of {}", read.subnet.cidr);
    if let Some(why) = read.hidden {
        gaps.add(&way_out, why);
    }
    let is_partial = read.failure.is_some() || read.met_outage();
    gaps.take(&way_out, read.failure.map_or(Ok(()), Err));
    gaps.take("BGP VPNs", read.vpn_failure.map_or(Ok(()), Err));
    match before.filter(|_| is_partial) {
        Some(before) => Arc::new(Subnet {
            is_provider: before.is_provider,
            exit: before.exit.clone(),
            router: before.router.clone(),
            ..Subnet::clone(&read.subnet)
        }),
        None => read.subnet,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::{Error, Fault};
    use crate::model::observation::Exit;

    #[test]
    fn a_router_that_cannot_be_read_keeps_the_last_way_out_and_the_new_resolvers() {
        let before = Arc::new(Subnet { exit: Exit::NoRouter, ..Subnet::default() });
        let subnet = Arc::new(Subnet { resolvers: vec!["8.8.8.8".parse().unwrap()], ..Subnet::default() });
        let read = SubnetRead { subnet, failure: Some(Error::new(Fault::Server, "500")), ..SubnetRead::default() };
        let mut gaps = Gaps::default();
        let kept = best_known(read.clone(), Some(&before), &mut gaps);
        assert_eq!((&kept.exit, kept.resolvers.len()), (&Exit::NoRouter, 1));
        assert_eq!(best_known(read.clone(), None, &mut gaps).exit, Exit::Open);
        assert_eq!(best_known(SubnetRead { failure: None, ..read }, Some(&before), &mut gaps).exit, Exit::Open);
    }
}
