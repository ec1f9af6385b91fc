//! A guest's ports, and what lies behind them.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::text::Text;

/// One of a guest's ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    pub id: Text,
    pub subnet_ids: Vec<Text>,
    /// Its `admin_state_up` is false.
    pub is_disabled: bool,
    /// Its status is DOWN, and it is of a kind that is ACTIVE when it works.
    pub is_down: bool,
    /// None if port security is off, or the groups are not known.
    pub security_groups: Option<Vec<Arc<SecurityGroup>>>,
    /// Read only behind a router that needs one.
    pub has_floating_ip: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecurityGroup {
    pub id: Text,
    /// Only the rules that let TCP out.
    pub egress: Vec<EgressRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EgressRule {
    /// Every address of its family, for a rule that names a remote group: the members are not read.
    pub to: IpNet,
    /// The lowest and the highest.
    pub ports: (u16, u16),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subnet {
    pub id: Text,
    pub network_id: Text,
    pub cidr: IpNet,
    pub resolvers: Vec<IpAddr>,
    pub host_routes: Vec<IpNet>,
    /// It reaches things that Neutron knows nothing of.
    pub is_provider: bool,
    pub exit: Exit,
    /// The Neutron router at its gateway.
    #[serde(default)]
    pub router: Option<Router>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Router {
    pub id: Text,
    /// Its `admin_state_up` is false.
    pub is_disabled: bool,
    /// Its port on this subnet, if that one's `admin_state_up` is false.
    pub disabled_port: Option<Text>,
    /// It sends this subnet's private addresses out unchanged, and nothing shows that answers can come back.
    pub lacks_snat: bool,
    /// Its other subnets. Read only if it has no external gateway, or lacks SNAT.
    pub other_subnets: Vec<IpNet>,
}

/// What lies behind a subnet's gateway.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    NoGateway,
    NoRouter,
    /// A router, by id, with no external gateway and no static route.
    ClosedRouter(Text),
    /// There is a way out, or we cannot tell.
    #[default]
    Open,
}
