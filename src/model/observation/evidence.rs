//! What was learned about a wait beyond the tree, and how its guest is to call Heat.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Engines, Guest};
use crate::model::report::{Kind, Sender};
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
    /// Only for a Magnum cluster.
    pub labels: Option<Box<Labels>>,
}

/// What decides whether Magnum's own scripts can work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    pub kube_tag: Text,
    pub container_runtime: Text,
    /// None if a tarball of the tenant's own is used instead.
    pub containerd_version: Option<Text>,
    /// Where the hyperkube image comes from, if that is one of the well-known places.
    pub hyperkube_source: Option<HyperkubeSource>,
    pub verifies_ca: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HyperkubeSource {
    Kubernetes,
    Rancher,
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
    /// The servers that were given the handle, or the first few. `server_id` is the first that may still be silent.
    pub senders: Vec<Sender>,
    pub sender_count: u32,
    /// The last signal, if the access log shows that it got an error, and its HTTP status.
    pub signal_refused: Option<(Time, u16)>,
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
    /// The deployment's config group, whose hook is to run it.
    pub config_group: Option<Text>,
    /// The digest of the key by which heat-api-cfn's log knows the agent.
    #[serde(skip)]
    pub access_key: Option<u64>,
}

impl CallbackRoute {
    /// For a native wait condition's handle, whose address could not be found in what was given it.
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
    /// The endpoints that passed the probe, but for whose certificates no public CA vouches.
    pub private_cas: Vec<Origin>,
    pub engines: Option<Engines>,
    /// What other stacks' guests show of the endpoints and images that this stack's guests have too.
    pub others: Vec<OtherGuests>,
    /// The endpoints and images of this stack's guests, kept after they have answered.
    #[serde(skip)]
    pub marks: Vec<Mark>,
    /// By stack id. Kept only to save reading them again.
    #[serde(skip)]
    pub replaced: BTreeMap<Text, Vec<Replaced>>,
}

/// A guest that has been waited for this long, with no word, is silent rather than starting.
pub const SILENT_AFTER: Duration = Duration::from_secs(5 * 60);
/// The guests of this many projects point at the cloud. Two tenants can each have a broken script.
pub const SILENT_PROJECTS: u32 = 3;

/// Something that the guests of different stacks can share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Endpoint(Origin),
    Image(Text),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherGuests {
    pub mark: Mark,
    /// The projects, this stack's among them, whose guests have been silent since the last answer that was seen.
    pub silent_projects: u32,
    /// When a guest of another stack that has this mark last answered.
    pub answered_at: Option<Time>,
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
