//! What a sweep read: who should be in each pool and who is. Plain data, the same for every source.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::findings::{Scope, Source};
use super::versioned;
use crate::text::Text;
use crate::time::Time;

/// The version of the stored form.
const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    #[serde(skip_deserializing, default = "current_version")]
    survey: u64,
    pub observed_at: Time,
    /// The sources that the sweep needed.
    pub sources: BTreeSet<Source>,
    pub clusters: Vec<Cluster>,
    pub gaps: Vec<Gap>,
}

/// Something that was not compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// Whose findings it may hide. None for what is not ours to judge, such as another region's balancer.
    pub scope: Option<Scope>,
    /// The source that could not be read. None when nothing failed, as for a stack that is being updated.
    pub failed: Option<Source>,
    pub reason: Text,
}

/// The only mark of a control-plane machine that the AWS and OpenStack providers go by. Its value is ignored.
pub const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";

/// A Cluster API cluster, or a root stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub source: Source,
    pub namespace: Text,
    pub name: Text,
    pub stack_id: Option<Text>,
    pub magnum_cluster: Option<Text>,
    /// Its controllers have been told to leave it alone.
    pub paused: bool,
    pub machines: Vec<Machine>,
    /// Only those that should exist and could be looked up.
    pub balancers: Vec<Balancer>,
}

/// A Cluster API machine, a Magnum master, or a pool member that a stack declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub name: Text,
    pub state: MachineState,
    /// When its instance came up, or its stack last changed.
    pub since: Time,
    pub belongs: Belongs,
    /// What its members are known by: the instance id, or the ids of the members that Heat made.
    pub ids: Vec<Text>,
    pub addresses: Vec<IpAddr>,
    /// The port of its member, where the machine and not the pool decides that.
    pub port: Option<u16>,
    /// The name of the provider's machine, which ends the names of its Octavia members.
    pub infrastructure_name: Option<Text>,
    /// What shows it to be control plane, when the label that the providers go by is absent.
    pub unlabelled_role: Option<Text>,
    /// The provider's own complaint about registering it.
    pub registration: Option<Condition>,
    /// Only for Cluster API.
    pub progress: Option<MachineProgress>,
    /// The pools, by id, for which its stack has a member resource.
    pub declared_in: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineState {
    /// It has no running instance yet.
    Starting,
    #[default]
    Up,
    Stopped,
    Leaving,
}

/// Which of its cluster's pools a machine should be in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Belongs {
    #[default]
    Nowhere,
    Everywhere,
    /// These pools, by id.
    In(Vec<Text>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineProgress {
    pub phase: Text,
    /// When it entered that phase.
    pub since: Time,
    /// The deepest condition that is not true.
    pub condition: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// The kind and name of the object that has it.
    pub kind: Text,
    pub object: Text,
    pub name: Text,
    pub status: Text,
    pub reason: Text,
    pub message: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Balancer {
    pub name: Text,
    pub provider: Provider,
    /// Octavia's id.
    pub id: Option<Text>,
    /// AWS's region.
    pub region: Option<Text>,
    /// Since when it should exist.
    pub since: Time,
    pub absent: bool,
    pub declared_scheme: Option<Text>,
    pub scheme: Option<Text>,
    /// The provisioning status, when it is one in which the balancer takes no changes.
    pub not_active: Option<Text>,
    pub pools: Vec<Pool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    #[default]
    Octavia,
    AwsClassic,
    AwsV2,
}

/// An Octavia pool, a target group, or the instances of a classic balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub name: Text,
    pub id: Text,
    pub absent: bool,
    /// Others may add members too, so that a stranger is not stale.
    pub shared: bool,
    /// A target group of type `ip`.
    pub by_address: bool,
    /// The port that every member should have.
    pub port: Option<u16>,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    /// Octavia's id, or AWS's instance id or address.
    pub id: Text,
    pub name: Text,
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
    pub health: MemberHealth,
    /// The balancer's own words for that health.
    pub status: Text,
    pub created_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberHealth {
    #[default]
    Healthy,
    /// It gets traffic, and nothing checks it, or not yet.
    Unknown,
    Unhealthy,
    /// Disabled or draining: it gets no traffic, and that is meant.
    Resting,
}

impl Survey {
    pub fn new(observed_at: Time) -> Self {
        Self { survey: VERSION, observed_at, sources: BTreeSet::new(), clusters: Vec::new(), gaps: Vec::new() }
    }

    /// Reads the stored form.
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        versioned::parse(json.as_bytes(), VERSION)
            .map_err(|why| why.with_advice("give a file that `heat-watchdog balancers --save` wrote"))
    }
}

fn current_version() -> u64 {
    VERSION
}

impl Gap {
    pub fn failed(source: Source, scope: Scope, reason: impl AsRef<str>) -> Self {
        Self { scope: Some(scope), failed: Some(source), reason: Text::new(reason) }
    }

    /// Nothing failed, and a later sweep will tell.
    pub fn for_now(scope: Scope, reason: impl AsRef<str>) -> Self {
        Self { scope: Some(scope), failed: None, reason: Text::new(reason) }
    }
}

impl Cluster {
    pub fn new(source: Source, namespace: &str, name: &str) -> Self {
        Self {
            source,
            namespace: namespace.into(),
            name: name.into(),
            stack_id: None,
            magnum_cluster: None,
            paused: false,
            machines: Vec::new(),
            balancers: Vec::new(),
        }
    }

    pub fn scope(&self) -> Scope {
        Scope::cluster(self.source, &self.namespace, &self.name)
    }
}

impl Machine {
    pub fn belongs_in(&self, pool: &Pool) -> bool {
        match &self.belongs {
            Belongs::Nowhere => false,
            Belongs::Everywhere => true,
            Belongs::In(pools) => pools.contains(&pool.id),
        }
    }

    /// Whether this member of the pool leads to the machine.
    pub fn is(&self, member: &Member, pool: &Pool) -> bool {
        let at_its_address = member.address.is_some_and(|address| self.addresses.contains(&address));
        let on_its_port = self.port.or(pool.port).is_none_or(|port| member.port == Some(port));
        self.ids.contains(&member.id)
            || (at_its_address && on_its_port)
            || (self.addresses.is_empty() && self.named(member, pool))
    }

    /// Whether the member bears the name that Cluster API gives to this machine's member.
    pub fn named(&self, member: &Member, pool: &Pool) -> bool {
        self.infrastructure_name.as_ref().is_some_and(|name| *member.name == format!("{}-{name}", pool.name))
    }
}

impl MachineProgress {
    /// An update in place is no step back.
    pub fn has_arrived(&self) -> bool {
        matches!(self.phase.as_str(), "Running" | "Updating")
    }
}

impl Member {
    /// As the balancer's own tools show it.
    pub fn label(&self) -> Text {
        match (self.address, self.port) {
            (Some(address), Some(port)) => std::net::SocketAddr::new(address, port).to_string().into(),
            _ => self.id.clone(),
        }
    }
}
