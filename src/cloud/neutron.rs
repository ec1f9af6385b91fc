//! Neutron's view of the network that a guest is really on.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Cloud, Result, Service, if_found};
use crate::model::observation::{EgressRule, SecurityGroup};
use crate::text::Text;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Port {
    pub id: Text,
    pub network_id: Text,
    pub fixed_ips: Vec<FixedIp>,
    pub device_owner: Text,
    pub device_id: Text,
    pub security_groups: Vec<Text>,
    admin_state_up: Option<bool>,
    status: Text,
    port_security_enabled: Option<bool>,
    #[serde(rename = "binding:vnic_type")]
    vnic_type: Option<Text>,
}

#[derive(Clone, Deserialize)]
pub struct FixedIp {
    pub subnet_id: Text,
    pub ip_address: IpAddr,
}

impl Port {
    pub fn is_disabled(&self) -> bool {
        self.admin_state_up == Some(false)
    }

    /// A bare-metal or passed-through port may be DOWN and work.
    pub fn is_down(&self) -> bool {
        self.status == "DOWN" && self.vnic_type.as_ref().is_none_or(|kind| *kind == "normal")
    }

    /// Security groups apply to it, even if it is in none. They do not reach SR-IOV or bare metal.
    pub fn is_filtered(&self) -> bool {
        self.port_security_enabled.unwrap_or(!self.security_groups.is_empty())
            && self.vnic_type.as_ref().is_none_or(|kind| *kind == "normal")
    }

    /// It joins a router to a subnet: a plain, a distributed or an HA router.
    pub fn is_router_interface(&self) -> bool {
        let owner = &self.device_owner;
        owner.starts_with("network:router_interface") || *owner == "network:ha_router_replicated_interface"
    }
}

#[derive(Deserialize)]
pub struct Subnet {
    pub network_id: Text,
    pub cidr: IpNet,
    pub gateway_ip: Option<IpAddr>,
    #[serde(default)]
    pub dns_nameservers: Vec<IpAddr>,
    #[serde(default)]
    pub host_routes: Vec<Route>,
}

#[derive(Deserialize)]
pub struct Route {
    pub destination: IpNet,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Network {
    pub project_id: Text,
    pub ipv4_address_scope: Option<Text>,
    #[serde(rename = "router:external")]
    external: Option<bool>,
    #[serde(rename = "provider:physical_network")]
    physical: Option<IgnoredAny>,
    #[serde(rename = "provider:network_type")]
    kind: Option<String>,
    /// In place of those two, on a network with several segments.
    segments: Vec<Network>,
}

impl Network {
    /// None if policy hides it, as it does from all but an admin.
    pub fn is_provider(&self) -> Option<bool> {
        let is_physical =
            |network: &Self| network.physical.is_some() || matches!(network.kind.as_deref(), Some("flat" | "vlan"));
        if self.external == Some(true) || is_physical(self) || self.segments.iter().any(is_physical) {
            return Some(true);
        }
        (self.kind.is_some() || !self.segments.is_empty()).then_some(false)
    }
}

#[derive(Deserialize)]
pub struct Router {
    pub admin_state_up: Option<bool>,
    pub external_gateway_info: Option<Gateway>,
    #[serde(default)]
    pub routes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Gateway {
    pub enable_snat: Option<bool>,
}

pub async fn ports(cloud: &Cloud, filters: &[(&str, &str)]) -> Result<Vec<Port>> {
    #[derive(Deserialize)]
    struct List {
        ports: Vec<Port>,
    }
    Ok(cloud.get::<List>(Service::Neutron, "port_list", &["ports"], filters).await?.ports)
}

/// The port that has this address on this network, among those that the credential may see.
pub async fn holder(cloud: &Cloud, network_id: &str, address: IpAddr) -> Result<Option<Port>> {
    let found = ports(cloud, &[("network_id", network_id), ("fixed_ips", &format!("ip_address={address}"))]).await?;
    Ok(found.into_iter().find(|port| port.fixed_ips.iter().any(|fixed| fixed.ip_address == address)))
}

async fn show<T: DeserializeOwned>(cloud: &Cloud, name: &'static str, kind: &str, id: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Show<T> {
        #[serde(alias = "subnet", alias = "network", alias = "router")]
        object: T,
    }
    Ok(cloud.get::<Show<T>>(Service::Neutron, name, &[kind, id], &[]).await?.object)
}

pub async fn subnet(cloud: &Cloud, id: &str) -> Result<Subnet> {
    show(cloud, "subnet_show", "subnets", id).await
}

/// The ids of the subnets with this name, in every project that the credential may see.
pub async fn subnets_named(cloud: &Cloud, name: &str) -> Result<Vec<Text>> {
    #[derive(Deserialize)]
    struct List {
        subnets: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        id: Text,
    }
    let list: List =
        cloud.get(Service::Neutron, "subnet_list", &["subnets"], &[("name", name), ("fields", "id")]).await?;
    Ok(list.subnets.into_iter().map(|subnet| subnet.id).collect())
}

pub async fn network(cloud: &Cloud, id: &str) -> Result<Network> {
    show(cloud, "network_show", "networks", id).await
}

pub async fn router(cloud: &Cloud, id: &str) -> Result<Router> {
    show(cloud, "router_show", "routers", id).await
}

/// Where Neutron keeps the objects of one of Heat's types, for those that Heat waits on until they are built.
pub fn collection_of(resource_type: &str) -> Option<&'static [&'static str]> {
    match resource_type.strip_prefix("OS::Neutron::")? {
        "Net" | "ProviderNet" => Some(&["networks"]),
        "Port" => Some(&["ports"]),
        "Router" => Some(&["routers"]),
        "Trunk" => Some(&["trunks"]),
        "VPNService" => Some(&["vpn", "vpnservices"]),
        "IPsecSiteConnection" => Some(&["vpn", "ipsec-site-connections"]),
        _ => None,
    }
}

pub async fn status(cloud: &Cloud, collection: &[&str], id: &str) -> Result<Option<Text>> {
    #[derive(Deserialize)]
    struct Object {
        status: Option<Text>,
    }
    let path = [collection, &[id]].concat();
    let show: BTreeMap<Text, Object> = cloud.get(Service::Neutron, "object_show", &path, &[]).await?;
    Ok(show.into_values().find_map(|object| object.status))
}

pub async fn has_floating_ip(cloud: &Cloud, port_id: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct List {
        floatingips: Vec<IgnoredAny>,
    }
    let list: List = cloud.get(Service::Neutron, "floating_ip_list", &["floatingips"], &[("port_id", port_id)]).await?;
    Ok(!list.floatingips.is_empty())
}

/// The ids of the networks and routers that are in a BGP VPN. Most clouds lack the extension, and answer 404.
pub async fn in_bgp_vpns(cloud: &Cloud) -> Result<Vec<Text>> {
    #[derive(Deserialize)]
    struct List {
        bgpvpns: Vec<Vpn>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Vpn {
        networks: Vec<Text>,
        routers: Vec<Text>,
    }
    let list: Option<List> = if_found(cloud.get(Service::Neutron, "bgp_vpn_list", &["bgpvpn", "bgpvpns"], &[]).await)?;
    let vpns = list.into_iter().flat_map(|list| list.bgpvpns);
    Ok(vpns.flat_map(|vpn| vpn.networks.into_iter().chain(vpn.routers)).collect())
}

/// None if policy hides it or its rules. By the list, since Nova asks for that with our token and so needs its rule.
pub async fn security_group(cloud: &Cloud, id: &str) -> Result<Option<SecurityGroup>> {
    #[derive(Deserialize)]
    struct List {
        security_groups: Vec<Group>,
    }
    #[derive(Deserialize)]
    struct Group {
        id: Text,
        security_group_rules: Option<Vec<Rule>>,
    }
    let list: List = cloud.get(Service::Neutron, "security_group_list", &["security-groups"], &[("id", id)]).await?;
    let rules =
        list.security_groups.into_iter().find(|group| group.id == id).and_then(|group| group.security_group_rules);
    Ok(rules.map(|rules| SecurityGroup { id: id.into(), egress: rules.iter().filter_map(Rule::tcp_egress).collect() }))
}

#[derive(Deserialize)]
struct Rule {
    direction: String,
    ethertype: String,
    protocol: Option<String>,
    port_range_min: Option<u16>,
    port_range_max: Option<u16>,
    remote_ip_prefix: Option<String>,
}

impl Rule {
    fn tcp_egress(&self) -> Option<EgressRule> {
        let carries_tcp = matches!(self.protocol.as_deref(), None | Some("tcp" | "6" | "ip" | "0" | "any"));
        let everywhere = if self.ethertype == "IPv6" { Ipv6Net::default().into() } else { Ipv4Net::default().into() };
        (self.direction == "egress" && carries_tcp).then(|| EgressRule {
            to: self.remote_ip_prefix.as_ref().and_then(|prefix| prefix.parse().ok()).unwrap_or(everywhere),
            ports: (self.port_range_min.unwrap_or(0), self.port_range_max.unwrap_or(u16::MAX)),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed<T: DeserializeOwned>(value: Value) -> T {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_network_whose_type_is_hidden_may_be_a_providers() {
        let is_provider = |network| parsed::<Network>(network).is_provider();
        assert_eq!(is_provider(json!({"router:external": false})), None);
        assert_eq!(is_provider(json!({"router:external": true})), Some(true));
        assert_eq!(
            is_provider(json!({"provider:network_type": "geneve", "provider:physical_network": null})),
            Some(false)
        );
        assert_eq!(is_provider(json!({"segments": [{"provider:network_type": "vlan"}]})), Some(true));
    }

    #[test]
    fn only_an_ordinary_port_is_judged_by_its_status_and_its_groups() {
        let judged = |port| {
            let port: Port = parsed(port);
            (port.is_down(), port.is_filtered())
        };
        assert_eq!(judged(json!({"status": "DOWN", "port_security_enabled": true})), (true, true));
        assert_eq!(judged(json!({"status": "ACTIVE", "port_security_enabled": false})), (false, false));
        assert_eq!(judged(json!({"status": "ACTIVE", "security_groups": ["g"]})), (false, true));
        let metal = json!({"status": "DOWN", "port_security_enabled": true, "binding:vnic_type": "baremetal"});
        assert_eq!(judged(metal), (false, false));
    }

    #[test]
    fn only_the_rules_that_let_tcp_out_are_kept() {
        let kept = |mut rule: Value, direction: &str, ethertype: &str| {
            (rule["direction"], rule["ethertype"]) = (direction.into(), ethertype.into());
            parsed::<Rule>(rule).tcp_egress().map(|rule| (rule.to.to_string(), rule.ports))
        };
        let https =
            json!({"protocol": "6", "port_range_min": 443, "port_range_max": 444, "remote_ip_prefix": "10.0.0.0/8"});
        assert_eq!(kept(https.clone(), "egress", "IPv4"), Some(("10.0.0.0/8".into(), (443, 444))));
        assert_eq!(kept(https, "ingress", "IPv4"), None);
        assert_eq!(kept(json!({"protocol": "udp"}), "egress", "IPv4"), None);
        assert_eq!(kept(json!({"remote_group_id": "g"}), "egress", "IPv6"), Some(("::/0".into(), (0, 65535))));
    }
}
