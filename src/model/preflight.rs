//! Whether a guest that does not exist yet would get back to Heat. The JSON of [`Preflight`] is a public contract.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net};
use serde::Serialize;

use super::cause::Cause;
use super::observation::{Endpoint, Guest, HyperkubeSource, Labels, Parameters, Probe};
use crate::text::Text;
use crate::time::Time;

/// What a cluster gets if its template says nothing.
pub const MAGNUMS_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(8, 8, 8, 8));
pub const MAGNUMS_RANGE: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 24));

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Preflight {
    pub schema: u32,
    pub checked_at: Time,
    pub targets: Vec<Target>,
    /// What could not be read, with the reason. With any, a lack of findings proves nothing.
    pub unchecked: Vec<Text>,
}

/// One cluster template, subnet, or resolver and range.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Target {
    pub kind: TargetKind,
    /// Empty for a resolver and range.
    pub id: Text,
    pub name: Text,
    /// The endpoints that its guests must reach.
    pub calls: Vec<Text>,
    pub findings: Vec<Cause>,
    pub unchecked: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    /// A resolver and a range.
    Network,
    Subnet,
    /// Magnum builds its clusters with Heat.
    #[default]
    HeatTemplate,
    /// Magnum builds its clusters with Cluster API, so their nodes call Keystone and never Heat.
    ClusterApiTemplate,
}

/// All that was read for a preflight.
#[derive(Clone, Debug, Default)]
pub struct Prospects {
    pub read_at: Time,
    pub region: Text,
    pub catalog: Arc<[Endpoint]>,
    pub probes: Vec<Probe>,
    pub guests: Vec<PlannedGuest>,
    pub unchecked: Vec<Text>,
}

/// A guest that does not exist yet.
#[derive(Clone, Debug, Default)]
pub struct PlannedGuest {
    pub kind: TargetKind,
    pub id: Text,
    pub name: Text,
    pub parameters: Parameters,
    /// Its subnet and its neighbours there, if that subnet exists already.
    pub placed: Option<Guest>,
    pub unchecked: Vec<Text>,
    /// Neutron was down, so a later try may tell more.
    pub met_outage: bool,
}

impl Preflight {
    pub fn finding_count(&self) -> usize {
        self.targets.iter().map(|target| target.findings.len()).sum()
    }

    pub fn is_complete(&self) -> bool {
        self.unchecked.is_empty() && self.targets.iter().all(|target| target.unchecked.is_empty())
    }
}

impl PlannedGuest {
    pub fn on_network(resolvers: Vec<IpAddr>, range: Option<IpNet>) -> Self {
        let parts = resolvers.iter().map(|it| format!("resolver {it}")).chain(range.map(|it| format!("range {it}")));
        Self {
            kind: TargetKind::Network,
            name: parts.collect::<Vec<_>>().join(", ").into(),
            parameters: Parameters { resolvers, subnet: range, ..Parameters::default() },
            ..Self::default()
        }
    }

    pub fn with_magnums_defaults() -> Self {
        Self::on_network(vec![MAGNUMS_RESOLVER], Some(MAGNUMS_RANGE))
    }
}

impl Labels {
    /// `value` gives a label, or the stack parameter of the same name. Only plain words are kept.
    pub fn read<'a>(value: impl Fn(&str) -> &'a str) -> Self {
        let is_plain = |value: &&str| {
            value.len() <= 64 && value.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
        };
        let plain = |name| Text::shared(Some(value(name)).filter(is_plain).unwrap_or_default());
        Self {
            kube_tag: plain("kube_tag"),
            container_runtime: plain("container_runtime"),
            containerd_version: value("containerd_tarball_url").is_empty().then(|| plain("containerd_version")),
            hyperkube_source: match (value("container_infra_prefix"), value("hyperkube_prefix")) {
                ("", "k8s.gcr.io/" | "registry.k8s.io/") => Some(HyperkubeSource::Kubernetes),
                ("", "docker.io/rancher/") => Some(HyperkubeSource::Rancher),
                _ => None,
            },
            verifies_ca: value("verify_ca").eq_ignore_ascii_case("true"),
        }
    }
}
