//! Everything that was read about one cluster: plain data, with no secret in it.
//!
//! Recordings store these types, so a field may be added with a default, but never renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::observation::{ConsolePhrase, Identity, NovaServer};
use super::report::Driver;
use super::status::{Action, Status};
use crate::text::{Text, is_uuid};
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub observed_at: Time,
    pub region: Text,
    pub project_name: Option<Text>,
    /// None for a Cluster with no Magnum above it.
    pub record: Option<Record>,
    pub below: Below,
    pub evidence: Evidence,
    /// What could not be read, with the reason.
    pub unchecked: Vec<Text>,
    /// A source was down, so a later read may find it worse off.
    #[serde(skip)]
    pub may_be_worse: bool,
}

/// Magnum's record of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Magnum is listed less often than the objects, so this may be before `observed_at`.
    pub read_at: Time,
    pub uuid: Text,
    pub name: Text,
    pub project_id: Text,
    pub user_id: Text,
    /// A Heat stack's id, or the name of a Cluster. None at first.
    pub stack_id: Option<Text>,
    pub action: Action,
    pub status: Status,
    /// Kept only for a failure: while a cluster runs, it is empty or stale.
    pub reason: Option<Text>,
    pub created_at: Time,
    /// Moves when any value changes, health too. So it is only the latest that the present action can have begun.
    pub updated_at: Time,
    pub timeout_mins: Option<u32>,
    pub master_count: u32,
    pub node_count: u32,
    /// Empty until they have been read.
    pub groups: Vec<NodeGroup>,
    /// When a daemon last saw its Cluster. Nothing else tells when that went.
    pub objects_seen_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeGroup {
    pub name: Text,
    pub is_master: bool,
    pub stack_id: Option<Text>,
    pub action: Action,
    pub status: Status,
    /// Read only for a group that is in progress.
    pub changed_at: Option<Time>,
}

/// What is known of the things that make up a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Below {
    #[default]
    NotRead,
    Objects(Box<Objects>),
    /// The management cluster has no Cluster of that name.
    NoObjects,
    /// Only Nova could be asked. Oldest first.
    Servers(Vec<ListedServer>),
    /// Every Heat stack that Magnum waits for has ended.
    EndedStack(EndedStack),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EndedStack {
    pub id: Text,
    /// Such as `CREATE_FAILED`.
    pub state: Text,
    pub ended_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListedServer {
    pub id: Text,
    pub created_at: Time,
    pub nova: NovaServer,
}

/// A Cluster and what belongs to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Objects {
    /// Magnum's UUID if the Cluster carries it, else the Cluster's own uid.
    pub id: Text,
    pub namespace: Text,
    pub cluster: Object,
    pub infrastructure: Option<Object>,
    /// The control plane first.
    pub groups: Vec<Group>,
    pub addons: Vec<Object>,
    /// Some kind that a driver waits for could not be listed.
    pub is_partial: bool,
    /// One of its objects is not as Cluster API defines it, so nothing can be said of the cluster.
    pub is_unreadable: bool,
    /// It has the marks that one of Magnum's drivers leaves.
    pub looks_like_magnums: bool,
}

/// The control plane, or one MachineDeployment's workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    /// Such as `control-plane` or `default-worker`.
    pub name: Text,
    pub is_control_plane: bool,
    /// Its KubeadmControlPlane or MachineDeployment.
    pub owner: Option<Object>,
    pub sets: Vec<Object>,
    pub machines: Vec<Machine>,
    /// How many of its machines health checks have given up on, as far as Events and annotations still show.
    pub given_up: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub machine: Object,
    /// Those of its KubeadmConfig, OpenStackMachine and OpenStackServer that exist, in that order.
    pub parts: Vec<Object>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr)]
pub enum ObjectKind {
    #[default]
    Cluster,
    OpenStackCluster,
    KubeadmControlPlane,
    MachineDeployment,
    MachineSet,
    Machine,
    KubeadmConfig,
    OpenStackMachine,
    OpenStackServer,
    HelmRelease,
    Manifests,
    ClusterResourceSet,
}

/// The few fields that we keep of an object of any kind, the same for v1beta1 and v1beta2.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub kind: ObjectKind,
    pub name: Text,
    pub created_at: Time,
    pub deleted_at: Option<Time>,
    /// When it was last written to. An addon's status has no time of its own.
    pub changed_at: Option<Time>,
    pub finalizers: Box<[Text]>,
    pub is_paused: bool,
    /// Its spec has changed since it was made.
    pub was_changed: bool,
    /// It has no status, or one for an earlier spec.
    pub is_unanswered: bool,
    /// Its own infrastructure or data exists. For a control plane: it has been initialised.
    pub is_provisioned: bool,
    pub phase: Option<Text>,
    /// `failureMessage`, which is never cleared.
    pub failure: Option<Text>,
    pub conditions: Box<[Condition]>,
    /// The newest Event of a failure that no later success answers.
    pub warning: Option<Box<Warning>>,
    pub replicas: Option<Replicas>,
    /// A Machine's bootstrap data exists. For an addon: it is installed before the nodes are ready.
    pub has_bootstrap: bool,
    pub has_node: bool,
    pub server_id: Option<Text>,
    pub image: Option<Image>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub name: Text,
    pub is_true: bool,
    pub reason: Text,
    pub message: Text,
    pub since: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Warning {
    pub reason: Text,
    pub message: Text,
    pub count: u32,
    pub last_at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replicas {
    pub desired: u32,
    pub current: Option<u32>,
    pub updated: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Image {
    Id(Text),
    Name(Text),
}

/// What the objects and the record leave out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// By id.
    pub servers: BTreeMap<Text, NovaServer>,
    pub consoles: BTreeMap<Text, Vec<ConsolePhrase>>,
    /// The images that Glance does not have, or not as active.
    pub missing_images: Vec<Image>,
    pub creator: Option<Creator>,
    /// The ports that use what the provider cannot delete, each as its id and its owner.
    pub ports: Vec<Text>,
    /// For each controller whose Lease could be read, how many seconds ago it was renewed.
    pub leases: BTreeMap<Controller, u32>,
    /// The provider needs ORC's kinds, and the management cluster has none.
    pub lacks_orc: bool,
    pub conductors_up: Option<u32>,
}

/// What Keystone says of the user whose credential the cluster was given.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Creator {
    HasRoles,
    HasNoRole,
    Disabled,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Controller {
    Core,
    ControlPlane,
    Bootstrap,
    Provider,
}

impl Controller {
    pub const ALL: [Self; 4] = [Self::Core, Self::ControlPlane, Self::Bootstrap, Self::Provider];

    pub fn lease(self) -> &'static str {
        match self {
            Self::Core => "controller-leader-election-capi",
            Self::ControlPlane => "kubeadm-control-plane-manager-leader-election-capi",
            Self::Bootstrap => "kubeadm-bootstrap-manager-leader-election-capi",
            Self::Provider => "controller-leader-election-capo",
        }
    }
}

impl ObjectKind {
    /// None for the addon provider's, which has no Lease.
    pub fn controller(self) -> Option<Controller> {
        match self {
            Self::OpenStackCluster | Self::OpenStackMachine | Self::OpenStackServer => Some(Controller::Provider),
            Self::KubeadmControlPlane => Some(Controller::ControlPlane),
            Self::KubeadmConfig => Some(Controller::Bootstrap),
            Self::HelmRelease | Self::Manifests => None,
            _ => Some(Controller::Core),
        }
    }
}

impl Record {
    /// A template's `driver` can be null, so this goes by the form of `stack_id`.
    pub fn driver(&self) -> Driver {
        match self.stack_id.as_deref() {
            None => Driver::Unknown,
            Some(id) if is_uuid(id) => Driver::Heat,
            Some(id) if id.strip_prefix("kube-").is_some_and(|rest| rest.len() == 5) => Driver::MagnumClusterApi,
            Some(_) => Driver::MagnumCapiHelm,
        }
    }

    pub fn is_running(&self) -> bool {
        self.status == Status::InProgress
    }

    pub fn running_groups(&self) -> impl Iterator<Item = &NodeGroup> {
        self.groups.iter().filter(|group| group.status == Status::InProgress)
    }
}

impl Object {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }

    /// The first of these conditions that is true. Each API version has its own name for most.
    pub fn first_true(&self, names: &[&str]) -> Option<&Condition> {
        names.iter().filter_map(|name| self.condition(name)).find(|condition| condition.is_true)
    }
}

impl Condition {
    /// Of most conditions the notable state is false, but of these it is true.
    pub fn is_notable(&self) -> bool {
        const ACTIVITIES: [&str; 7] =
            ["Paused", "Deleting", "ScalingUp", "ScalingDown", "RollingOut", "Remediating", "Updating"];
        self.is_true == ACTIVITIES.contains(&self.name.as_str())
    }
}

impl Machine {
    pub fn part(&self, kind: ObjectKind) -> Option<&Object> {
        self.parts.iter().find(|part| part.kind == kind)
    }

    pub fn server_id(&self) -> Option<&Text> {
        self.parts.iter().rev().chain([&self.machine]).find_map(|object| object.server_id.as_ref())
    }

    pub fn image(&self) -> Option<&Image> {
        self.parts.iter().find_map(|part| part.image.as_ref())
    }
}

impl Cluster {
    pub fn objects(&self) -> Option<&Objects> {
        if let Below::Objects(objects) = &self.below { Some(objects) } else { None }
    }

    pub fn id(&self) -> Text {
        let of_objects = || self.objects().map(|objects| objects.id.clone());
        self.record.as_ref().map(|record| record.uuid.clone()).or_else(of_objects).unwrap_or_default()
    }

    pub fn identity(&self) -> Identity<'_> {
        let project_name = self.project_name.as_deref();
        match (&self.record, self.objects()) {
            (Some(Record { name, project_id, .. }), _) => {
                Identity { name, project_id, project_name, tags: &[], is_magnum: true }
            }
            // With no project, its namespace stands for one in the settings' patterns.
            (None, Some(objects)) => {
                Identity { name: &objects.cluster.name, project_name: Some(&objects.namespace), ..Identity::default() }
            }
            (None, None) => Identity::default(),
        }
    }
}
