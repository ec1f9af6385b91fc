//! Neutron's view of the network that a guest is really on.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Cloud, Result, Service};
use crate::model::observation::{Exit, Subnet};
use crate::text::Text;

#[derive(Deserialize)]
pub struct Port {
    #[serde(default)]
    pub fixed_ips: Vec<FixedIp>,
    #[serde(default)]
    pub device_owner: Text,
    #[serde(default)]
    pub device_id: Text,
}

#[derive(Deserialize)]
pub struct FixedIp {
    pub subnet_id: Text,
    pub ip_address: IpAddr,
}

pub async fn ports(cloud: &Cloud, filters: &[(&str, &str)]) -> Result<Vec<Port>> {
    #[derive(Deserialize)]
    struct List {
        ports: Vec<Port>,
    }
    Ok(cloud.get::<List>(Service::Neutron, "port_list", &["ports"], filters).await?.ports)
}

/// The port that has this address on this network.
pub async fn holder(cloud: &Cloud, network_id: &str, address: IpAddr) -> Result<Option<Port>> {
    let found = ports(cloud, &[("network_id", network_id), ("fixed_ips", &format!("ip_address={address}"))]).await?;
    Ok(found.into_iter().find(|port| port.fixed_ips.iter().any(|fixed| fixed.ip_address == address)))
}

/// A subnet, with what its network and its router say of the way out.
pub async fn subnet(cloud: &Cloud, id: &str) -> Result<Subnet> {
    #[derive(Deserialize)]
    struct Show {
        subnet: Raw,
    }
    #[derive(Deserialize)]
    struct Raw {
        network_id: Text,
        cidr: IpNet,
        gateway_ip: Option<IpAddr>,
        #[serde(default)]
        dns_nameservers: Vec<IpAddr>,
        #[serde(default)]
        host_routes: Vec<Route>,
    }
    #[derive(Deserialize)]
    struct Route {
        destination: IpNet,
    }
    let Show { subnet } = cloud.get(Service::Neutron, "subnet_show", &["subnets", id], &[]).await?;
    let is_provider = is_provider(cloud, &subnet.network_id).await?;
    let exit = match subnet.gateway_ip {
        None => Exit::NoGateway,
        Some(gateway) => match holder(cloud, &subnet.network_id, gateway).await? {
            None if !is_provider => Exit::NoRouter,
            Some(port) if is_router(&port) && is_closed(cloud, &port.device_id).await? => {
                Exit::ClosedRouter(port.device_id)
            }
            // A physical router or a tenant's appliance: we cannot see behind either.
            _ => Exit::Open,
        },
    };
    Ok(Subnet {
        id: id.into(),
        network_id: subnet.network_id,
        cidr: subnet.cidr,
        resolvers: subnet.dns_nameservers,
        host_routes: subnet.host_routes.into_iter().map(|route| route.destination).collect(),
        is_provider,
        exit,
    })
}

fn is_router(port: &Port) -> bool {
    port.device_owner.starts_with("network:") && port.device_owner.contains("router")
}

async fn is_provider(cloud: &Cloud, network_id: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Show {
        network: Network,
    }
    #[derive(Deserialize)]
    struct Network {
        #[serde(rename = "router:external")]
        external: Option<bool>,
        #[serde(rename = "provider:physical_network")]
        physical: Option<IgnoredAny>,
        #[serde(rename = "provider:network_type")]
        kind: Option<String>,
    }
    let Show { network } = cloud.get(Service::Neutron, "network_show", &["networks", network_id], &[]).await?;
    let is_physical = network.physical.is_some() || matches!(network.kind.as_deref(), Some("flat" | "vlan"));
    Ok(network.external == Some(true) || is_physical)
}

async fn is_closed(cloud: &Cloud, router_id: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Show {
        router: Router,
    }
    #[derive(Deserialize)]
    struct Router {
        external_gateway_info: Option<IgnoredAny>,
        #[serde(default)]
        routes: Vec<IgnoredAny>,
    }
    let Show { router } = cloud.get(Service::Neutron, "router_show", &["routers", router_id], &[]).await?;
    Ok(router.external_gateway_info.is_none() && router.routes.is_empty())
}
