//! Reads a subnet and what lies behind its gateway. What policy hides is unknown, never absent.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use crate::cloud::{Error, Result, if_found, neutron};
use crate::model::observation::{Exit, Router, Subnet};
use crate::text::Text;
use crate::watch::stacks::Watcher;

/// A router with more is taken to lead anywhere.
const MAX_OTHER_SUBNETS: usize = 10;

#[derive(Clone, Default)]
pub struct SubnetRead {
    pub subnet: Arc<Subnet>,
    /// Why its network or its router could not be read. Its own fields hold all the same.
    pub failure: Option<Error>,
    /// Why it is not known whether a BGP VPN leads out of it.
    pub vpn_failure: Option<Error>,
    /// Why the credential cannot see its way out.
    pub hidden: Option<&'static str>,
    /// An address for which Neutron shows no port is really held by nothing.
    pub shows_every_holder: bool,
}

impl SubnetRead {
    pub fn met_outage(&self) -> bool {
        self.failure.iter().chain(&self.vpn_failure).any(Error::is_outage)
    }
}

impl Watcher {
    pub(super) async fn read_subnet(&self, id: &Text, is_stacks_own: bool) -> Result<SubnetRead> {
        let shown = neutron::subnet(&self.cloud, id).await?;
        let subnet = Subnet {
            id: id.clone(),
            network_id: shown.network_id,
            cidr: shown.cidr,
            resolvers: shown.dns_nameservers,
            host_routes: shown.host_routes.into_iter().map(|route| route.destination).collect(),
            ..Subnet::default()
        };
        Ok(match self.with_way_out(subnet.clone(), shown.gateway_ip, is_stacks_own).await {
            Ok(read) => read,
            Err(error) => SubnetRead { subnet: Arc::new(subnet), failure: Some(error), ..SubnetRead::default() },
        })
    }

    async fn with_way_out(
        &self,
        mut subnet: Subnet,
        gateway: Option<IpAddr>,
        is_stacks_own: bool,
    ) -> Result<SubnetRead> {
        let holder = async {
            let Some(gateway) = gateway else { return Ok(None) };
            neutron::holder(&self.cloud, &subnet.network_id, gateway).await
        };
        let (network, holder) = tokio::join!(neutron::network(&self.cloud, &subnet.network_id), holder);
        let (network, holder) = (network?, holder?);
        // Those who may see a network's type see all its ports, and so does its owner.
        let sees_every_port = network.is_provider().is_some()
            || self.cloud.current_token().is_some_and(|token| token.project_id == network.project_id);
        // A provider network comes from an admin, and its gateway is not a Neutron router.
        let is_tenants = is_stacks_own || holder.as_ref().is_some_and(neutron::Port::is_router_interface);
        let is_provider = network.is_provider().or(is_tenants.then_some(false));
        subnet.is_provider = is_provider == Some(true);
        let mut read =
            SubnetRead { shows_every_holder: sees_every_port && is_provider.is_some(), ..SubnetRead::default() };
        match holder {
            Some(port) if port.is_router_interface() => {
                match if_found(neutron::router(&self.cloud, &port.device_id).await)? {
                    Some(router) => self.add_router(&mut subnet, &network, port, router).await?,
                    None => read.hidden = Some("its router belongs to another project"),
                }
            }
            // A tenant's appliance or a physical router: we cannot see behind either.
            Some(_) => {}
            None if gateway.is_none() && is_provider.is_some() => subnet.exit = Exit::NoGateway,
            None if subnet.is_provider => {}
            None if !sees_every_port => read.hidden = Some("its network belongs to another project"),
            None if is_provider.is_none() => {
                read.hidden = Some("it has no router, and only an admin can see whether it is on a provider network");
            }
            None => subnet.exit = Exit::NoRouter,
        }
        if subnet.exit != Exit::NoGateway
            && (subnet.exit != Exit::Open || subnet.router.as_ref().is_some_and(|router| router.lacks_snat))
        {
            match self.in_bgp_vpns().await {
                Ok(members) => allow_for_vpns(&mut subnet, &members),
                Err(error) => read.vpn_failure = Some(error),
            }
        }
        Ok(SubnetRead { subnet: Arc::new(subnet), ..read })
    }

    async fn add_router(
        &self,
        subnet: &mut Subnet,
        network: &neutron::Network,
        port: neutron::Port,
        shown: neutron::Router,
    ) -> Result<()> {
        let mut router = Router {
            id: port.device_id.clone(),
            is_disabled: shown.admin_state_up == Some(false),
            disabled_port: port.is_disabled().then_some(port.id),
            ..Router::default()
        };
        let is_closed = shown.external_gateway_info.is_none();
        // Public addresses, and those in an address scope, are meant to be routed as they are.
        let lacks_snat = shown.external_gateway_info.is_some_and(|gateway| gateway.enable_snat == Some(false))
            && matches!(subnet.cidr, IpNet::V4(cidr) if cidr.addr().is_private())
            && network.ipv4_address_scope.is_none();
        // A static route may lead anywhere.
        if (is_closed || lacks_snat)
            && shown.routes.is_empty()
            && let Some(others) = self.other_subnets(&router.id, &subnet.id).await?
        {
            router.other_subnets = others;
            router.lacks_snat = lacks_snat;
            if is_closed {
                subnet.exit = Exit::ClosedRouter(router.id.clone());
            }
        }
        subnet.router = Some(router);
        Ok(())
    }

    /// None if there are too many to read.
    async fn other_subnets(&self, router_id: &Text, subnet_id: &Text) -> Result<Option<Vec<IpNet>>> {
        let ports = neutron::ports(&self.cloud, &[("device_id", router_id)]).await?;
        let addresses = ports.into_iter().filter(neutron::Port::is_router_interface).flat_map(|port| port.fixed_ips);
        let ids: Vec<Text> = addresses.map(|fixed| fixed.subnet_id).filter(|id| id != subnet_id).collect();
        if ids.len() > MAX_OTHER_SUBNETS {
            return Ok(None);
        }
        let mut ranges = Vec::new();
        for id in ids {
            ranges.push(neutron::subnet(&self.cloud, &id).await?.cidr);
        }
        ranges.sort_unstable();
        Ok(Some(ranges))
    }
}

/// A BGP VPN brings routes that Neutron does not show.
fn allow_for_vpns(subnet: &mut Subnet, members: &[Text]) {
    if members.contains(&subnet.network_id) || subnet.router.as_ref().is_some_and(|router| members.contains(&router.id))
    {
        subnet.exit = Exit::Open;
        if let Some(router) = &mut subnet.router {
            router.lacks_snat = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bgp_vpn_on_the_network_or_its_router_is_a_way_out() {
        let exit_with = |member: &str| {
            let router = Some(Router { id: "r".into(), ..Router::default() });
            let mut subnet =
                Subnet { network_id: "n".into(), exit: Exit::ClosedRouter("r".into()), router, ..Subnet::default() };
            allow_for_vpns(&mut subnet, &[member.into()]);
            subnet.exit
        };
        assert_eq!(["n", "r", "other"].map(exit_with), [Exit::Open, Exit::Open, Exit::ClosedRouter("r".into())]);
    }
}
