//! What a cluster is doing, and each thing that it waits for.

use crate::model::cluster::{Cluster, Group, ListedServer, Machine, Object, Record};
use crate::model::observation::NovaServer;
use crate::model::report::{Kind, Progress};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// A cluster's present action, or its last.
#[derive(Default)]
pub struct Work<'a> {
    pub action: Action,
    pub status: Status,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The deepest things that are not done. Never empty while it is in progress.
    pub waits: Vec<Waiting<'a>>,
    /// What cannot begin until they are.
    pub held_up: Vec<Text>,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    /// The network, the router, the security groups and the load balancer.
    #[default]
    Infrastructure,
    /// A group has too few machines, or old ones, and none is on its way.
    Machines,
    BootstrapData,
    Server,
    /// A control-plane server is up, and the provider cannot add it to the API's load balancer.
    Member,
    KubeadmInit,
    Join,
    NodeHealth,
    /// The machines are done, and their group does not yet report what the driver waits for.
    GroupHealth,
    Addon,
    Drain,
    Volumes,
    Hook,
    ServerDeletion,
    InfrastructureDeletion,
    Finalizer,
    /// Magnum's driver has not yet written, or removed, the objects.
    MagnumToBegin,
    /// All below the record has ended.
    MagnumToFollow,
    /// Nothing that could show progress can be read.
    Unseen,
}

#[derive(Default)]
pub struct Waiting<'a> {
    pub path: Text,
    pub step: Text,
    pub alike: u32,
    pub kind: Kind,
    pub stage: Stage,
    pub since: Time,
    pub began_earlier: bool,
    /// The objects that may say why, the deepest first.
    pub chain: Vec<&'a Object>,
    pub group: Option<&'a Group>,
    pub machine: Option<&'a Machine>,
    /// Where only Nova was read.
    pub listed: Option<&'a ListedServer>,
    /// When its machine was made, if that was so long after the wait began that there must have been others.
    pub remade_at: Option<Time>,
}

impl Stage {
    pub fn is_magnums(self) -> bool {
        matches!(self, Self::MagnumToBegin | Self::MagnumToFollow)
    }

    pub fn is_the_providers(self) -> bool {
        matches!(
            self,
            Self::Infrastructure | Self::Server | Self::Member | Self::ServerDeletion | Self::InfrastructureDeletion
        )
    }

    pub fn is_deletion(self) -> bool {
        use Stage::*;
        matches!(self, Drain | Volumes | Hook | ServerDeletion | InfrastructureDeletion | Finalizer)
    }
}

impl<'a> Work<'a> {
    /// As far as the record alone tells it.
    pub fn of_record(record: &Record) -> Self {
        let changes = record.running_groups().filter_map(|group| group.changed_at).chain([record.updated_at]);
        let started_at = match record.action {
            Action::Create => record.created_at,
            _ => changes.min().unwrap_or(record.updated_at),
        };
        let ended_at = matches!(record.status, Status::Complete | Status::Failed).then_some(record.updated_at);
        Self { action: record.action, status: record.status, started_at, ended_at, ..Self::default() }
    }
}

impl<'a> Waiting<'a> {
    /// One of a kind.
    pub fn new(path: &str, kind: Kind, stage: Stage, since: Time) -> Self {
        let path = Text::new(path);
        Self { step: path.clone(), path, alike: 1, kind, stage, since, ..Self::default() }
    }

    /// A wait of one object, which is shown under `folder`.
    pub fn of(folder: &str, object: &'a Object, kind: Kind, stage: Stage, since: Time) -> Self {
        Self { chain: vec![object], ..Self::new(&format!("{folder}/{}", object.name), kind, stage, since) }
    }

    pub fn type_name(&self) -> &'static str {
        match self.chain.first() {
            Some(object) => object.kind.into(),
            None if self.listed.is_some() => "Nova server",
            None => "Magnum cluster",
        }
    }

    /// Its server's id, and Nova's word on it.
    pub fn server<'c>(&'c self, cluster: &'c Cluster) -> Option<(&'c Text, Option<&'c NovaServer>)> {
        if let Some(listed) = self.listed {
            return Some((&listed.id, Some(&listed.nova)));
        }
        let id = self.machine?.server_id()?;
        Some((id, cluster.evidence.servers.get(id)))
    }

    pub fn waits_for(&self) -> String {
        let what = match self.stage {
            Stage::Infrastructure => "its network, security groups and load balancer",
            Stage::Machines => "machines to be made or replaced",
            Stage::BootstrapData => "its bootstrap data",
            Stage::Server => "its server",
            Stage::Member => "its server to be put in the load balancer",
            Stage::KubeadmInit => "kubeadm init, or the way to its API",
            Stage::Join => "its node to join",
            Stage::NodeHealth => "its node to be ready",
            Stage::GroupHealth => "it to report itself healthy",
            Stage::Addon => "it to be deployed",
            Stage::Drain => "its node to be drained",
            Stage::Volumes => "its volumes to be detached",
            Stage::Hook => "a deletion hook to be removed",
            Stage::ServerDeletion => "its server to be deleted",
            Stage::InfrastructureDeletion => "its load balancer, network and security groups to be deleted",
            Stage::Finalizer => match self.chain.first().map(|object| &*object.finalizers) {
                Some(names @ [_, ..]) => {
                    let names: Vec<&str> = names.iter().map(Text::as_str).collect();
                    return format!("the finalizer {}", names.join(" and "));
                }
                _ => "its controller to delete it",
            },
            Stage::MagnumToBegin => "Magnum's driver to begin",
            Stage::MagnumToFollow => "Magnum to notice that the work has ended",
            Stage::Unseen => "a step that Magnum and Nova do not show",
        };
        what.to_owned()
    }
}
