//! What was learned about a wait beyond the tree: the guest, its network, and how it calls Heat.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::Engines;
use crate::model::cause::CauseId;
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;

/// The part of a URL that cannot hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub tls: bool,
    pub host: Text,
    pub port: u16,
}

impl Origin {
    pub fn of(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let host = match url.host()? {
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        Some(Self { tls: url.scheme() == "https", host: Text::shared(&host), port: url.port_or_known_default()? })
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{}://{open}{}{close}:{}", if self.tls { "https" } else { "http" }, self.host, self.port)
    }
}

/// An address that a guest was told to call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Callback {
    /// Where it was found, such as `parameter auth_url`.
    pub source: Text,
    pub origin: Origin,
}

/// The few stack parameters that describe a guest's network. Magnum's names are the ones known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    pub callbacks: Vec<Callback>,
    pub resolvers: Vec<IpAddr>,
    /// Only if the stack makes this subnet itself.
    pub subnet: Option<IpNet>,
    pub has_proxy: bool,
    pub no_proxy: Vec<Text>,
}

/// What a blocker's properties and records say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    /// The kind that the properties suggest.
    pub looks_like: Option<Kind>,
    pub server_id: Option<Text>,
    /// A wait condition's or a remote stack's own timeout.
    pub timeout_seconds: Option<u32>,
    /// The least and the most that a delay lasts.
    pub delay_seconds: Option<(u32, u32)>,
    /// A handle's physical id, or its resource name where Heat gave a URL.
    pub handle: Option<Text>,
    pub signals_expected: Option<u32>,
    pub signals_received: Option<u32>,
    pub way_back: Option<CallbackRoute>,
    /// The id of the balancer or volume behind the resource, where its properties give it.
    pub object_id: Option<Text>,
    /// That object's status in its own service.
    pub object_status: Option<Text>,
}

/// How a guest is to poll or signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallbackRoute {
    /// Heat's name for it, such as `HEAT_SIGNAL` or `POLL_SERVER_CFN`.
    pub transport: Text,
    pub callbacks: Vec<Callback>,
    /// The guest looks up Heat's public endpoint in the catalog, or is given it.
    pub uses_catalog: bool,
    /// The region that it looks in. Empty if Heat gave it a null one.
    pub region: Option<Text>,
}

impl CallbackRoute {
    /// For a native wait condition's handle, whose address Heat shows only beside its token.
    pub fn of_native_handle() -> Self {
        Self { uses_catalog: true, ..Self::default() }
    }

    /// The endpoints of Heat that this route may lead to. It leads to only one of them.
    pub fn heat_endpoints<'a>(&self, catalog: &'a [Endpoint], stack_region: &Text) -> Vec<&'a Endpoint> {
        let region = self.region.as_ref().filter(|region| !region.is_empty()).unwrap_or(stack_region);
        // heat.conf picks a handle's interface. kolla-ansible and RHOSO pick the internal one.
        let interfaces = if *self == Self::of_native_handle() { &["public", "internal"][..] } else { &["public"] };
        let find = |interface: &&str| {
            let mut heats = catalog.iter().filter(|endpoint| self.uses_catalog && endpoint.service == "orchestration");
            heats.find(|endpoint| endpoint.interface == *interface && endpoint.region == *region)
        };
        let mut endpoints: Vec<&Endpoint> = interfaces.iter().filter_map(find).collect();
        endpoints.dedup_by_key(|endpoint| endpoint.origin.clone());
        endpoints
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// By server id. Boxed, since even a map with one entry allocates room for eleven.
    pub guests: BTreeMap<Text, Box<Guest>>,
    pub catalog: Arc<[Endpoint]>,
    pub probes: Vec<Probe>,
    pub engines: Option<Engines>,
    /// By stack id. Kept only to save reading them again.
    #[serde(skip)]
    pub replaced: BTreeMap<Text, Vec<Replaced>>,
}

/// A deployment that the running update has replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Replaced {
    pub resource_name: Text,
    pub record_id: Text,
    pub server_id: Text,
    /// Set while Heat waits for its guest to run the DELETE.
    pub deleting_since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guest {
    /// The name of its resource, if it is in this tree.
    pub resource_name: Option<Text>,
    pub nova: Option<NovaServer>,
    /// Heat made it in Nova, and Nova no longer has it.
    pub is_gone: bool,
    pub host_down: Option<HostDown>,
    pub agent: Option<Agent>,
    pub deployments: Vec<Deployment>,
    /// The transport of the last signal that came back from it.
    pub answered_by: Option<Text>,
    /// The config from which `answered_by` was read.
    #[serde(skip)]
    pub answered_config_id: Option<Text>,
    pub ports: Vec<Port>,
    pub subnets: Vec<Arc<Subnet>>,
    /// Callback addresses inside its subnets that a port there really holds.
    pub neighbours: Vec<IpAddr>,
    /// Those that nothing holds. None in the first recordings, where that is true of every other address.
    pub vacant: Option<Vec<IpAddr>>,
    /// The known phrases in its console's latest boot.
    pub console: Vec<ConsolePhrase>,
    pub calls: Option<AgentCalls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NovaServer {
    pub name: Text,
    pub status: Text,
    pub task: Option<Text>,
    pub host: Option<Text>,
    pub fault: Option<Text>,
    pub last_action: Option<(Text, Time)>,
}

/// Nova counts the compute service of the server's host as down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostDown {
    pub last_report: Option<Time>,
    /// It is one of several hosts, and all are down. That points at the broker or nova-conductor instead.
    pub are_all_down: bool,
}

/// Whether Heat set the server up to fetch deployments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    NotConfigured,
    Polls(CallbackRoute),
}

/// Heat's record of one deployment on a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: Text,
    pub config_id: Text,
    pub status: Status,
    /// A signal came back, of success or failure.
    pub answered: bool,
    /// When the wait began or, once answered, ended.
    pub changed_at: Time,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsolePhrase {
    pub cause: CauseId,
    /// The signature's own words, never the console's.
    pub phrase: Text,
}

/// What the access logs show of an agent's polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentCalls {
    /// The last poll that Heat answered.
    pub last: Option<Time>,
    pub before_last: Option<Time>,
    /// Set if the logs cover every API node: the time from which they do.
    pub covered_from: Option<Time>,
    /// The last poll that got an error, and its HTTP status.
    pub refused: Option<(Time, u16)>,
    /// Some poll's line had no time or no status that could be read.
    pub has_unreadable: bool,
}

impl AgentCalls {
    pub fn shows_any(&self) -> bool {
        self.last.is_some() || self.refused.is_some() || self.has_unreadable
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub service: Text,
    pub interface: Text,
    pub region: Text,
    pub origin: Origin,
}

/// A catalog endpoint that failed when it was probed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub origin: Origin,
    pub is_tls_fault: bool,
    pub detail: Text,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_drops_all_that_may_be_secret() {
        let origin = |url| Origin::of(url).map(|origin| origin.to_string());
        assert_eq!(origin("https://me:pw@Heat/v1?Signature=x").unwrap(), "https://heat:443");
        assert_eq!(origin("http://[fd00::1]:8000/v1").unwrap(), "http://[fd00::1]:8000");
        assert_eq!(origin("file:///etc/passwd"), None);
    }
}
