//! Joins the flat lists of a management cluster into one tree for each Cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::cloud::kubernetes::clusters::{Event, Linked};
use crate::judge::clusters::questions;
use crate::model::cluster::{Below, Cluster, Group, Machine, Object, ObjectKind, Objects, Warning};
use crate::text::Text;

const CONTROL_PLANE: &str = "control-plane";
/// The provider stops at its first error, so a success this much later shows that it got past that error.
const MOVED_ON: Duration = Duration::from_secs(60);

/// A namespace and a name.
type Key = (Text, Text);

pub struct Assembly {
    clusters: Vec<Objects>,
    by_name: HashMap<Key, usize>,
    /// Which cluster refers to an object of that kind and key.
    by_reference: HashMap<(ObjectKind, Key), usize>,
    /// Which cluster, group and machine a part of that kind and key belongs to.
    machine_of: HashMap<(ObjectKind, Key), (usize, usize, usize)>,
    /// Of each object that may get a warning.
    uids: HashMap<(ObjectKind, Key), Text>,
    pub is_partial: bool,
}

/// The objects below machines that are worth keeping.
pub struct Wanted {
    clusters: HashSet<Key>,
    parts: HashSet<(ObjectKind, Key)>,
}

impl Wanted {
    pub fn is_empty(&self) -> bool {
        self.clusters.is_empty()
    }

    pub fn has(&self, linked: &Linked) -> bool {
        match linked.object.kind {
            ObjectKind::MachineSet => cluster_key(linked).is_some_and(|key| self.clusters.contains(&key)),
            kind => self.parts.contains(&(kind, key(linked))),
        }
    }
}

fn key(linked: &Linked) -> Key {
    (linked.namespace.clone(), linked.object.name.clone())
}

fn cluster_key(linked: &Linked) -> Option<Key> {
    Some((linked.namespace.clone(), linked.cluster.clone()?))
}

/// By its objects alone, something in it waits.
pub fn may_be_busy(objects: &Objects) -> bool {
    questions(&Cluster { below: Below::Objects(Box::new(objects.clone())), ..Cluster::default() }).is_some()
}

impl Assembly {
    pub fn new(listed: Vec<Linked>) -> Self {
        let (by_name, by_reference, machine_of, uids) = Default::default();
        let mut assembly = Self { clusters: Vec::new(), by_name, by_reference, machine_of, uids, is_partial: false };
        for (at, linked) in listed.into_iter().enumerate() {
            assembly.by_name.insert(key(&linked), at);
            assembly.uids.insert((ObjectKind::Cluster, key(&linked)), linked.uid.clone());
            let references = [
                (ObjectKind::OpenStackCluster, linked.infrastructure),
                (ObjectKind::KubeadmControlPlane, linked.control_plane),
                (ObjectKind::ClusterResourceSet, linked.magnum_uuid.clone()),
            ];
            for (kind, name) in references {
                assembly.by_reference.extend(name.map(|name| ((kind, (linked.namespace.clone(), name)), at)));
            }
            let project = linked.namespace.rsplit('-').next().unwrap_or_default();
            let is_in_project = project.len() == 32 && project.bytes().all(|byte| byte.is_ascii_hexdigit());
            assembly.clusters.push(Objects {
                looks_like_magnums: linked.magnum_uuid.is_some() || is_in_project,
                id: linked.magnum_uuid.unwrap_or(linked.uid),
                namespace: linked.namespace,
                cluster: linked.object,
                is_unreadable: linked.is_unreadable,
                ..Objects::default()
            });
        }
        assembly
    }

    /// Picks the objects that say that they are part of one of these clusters.
    pub fn belongs(&self) -> impl Fn(&Linked) -> bool + Clone + Send + use<> {
        let keys: Arc<HashSet<Key>> = Arc::new(self.by_name.keys().cloned().collect());
        move |linked| cluster_key(linked).is_some_and(|key| keys.contains(&key))
    }

    /// Owners must come before what they own.
    pub fn add(&mut self, listed: Vec<Linked>) {
        for linked in listed {
            let place = (linked.object.kind, key(&linked));
            let by_uuid = || self.by_reference.get(&(place.0, (linked.namespace.clone(), linked.magnum_uuid.clone()?)));
            let machine = self.machine_of.get(&place).copied();
            let named =
                self.by_reference.get(&place).or_else(by_uuid).or_else(|| self.by_name.get(&cluster_key(&linked)?));
            let Some(at) = machine.map(|(at, ..)| at).or(named.copied()) else { continue };
            self.uids.insert(place, linked.uid.clone());
            self.clusters[at].is_unreadable |= linked.is_unreadable;
            match machine {
                Some((_, group, machine)) => {
                    self.clusters[at].groups[group].machines[machine].parts.push(linked.object)
                }
                None => self.add_to(at, linked),
            }
        }
    }

    fn add_to(&mut self, at: usize, linked: Linked) {
        let objects = &mut self.clusters[at];
        let Linked { object, namespace, .. } = linked;
        match object.kind {
            ObjectKind::OpenStackCluster => objects.infrastructure = Some(object),
            ObjectKind::KubeadmControlPlane => {
                let group = group(objects, None, true);
                objects.groups[group].owner = Some(object);
            }
            ObjectKind::MachineDeployment => {
                let name = linked.node_group.unwrap_or_else(|| short_name(objects, &object.name));
                objects.groups.push(Group { name, owner: Some(object), ..Group::default() });
            }
            ObjectKind::MachineSet => {
                let group = group(objects, linked.deployment.as_ref(), false);
                objects.groups[group].sets.push(object);
            }
            ObjectKind::Machine => {
                let index = group(objects, linked.deployment.as_ref(), linked.is_control_plane);
                let group = &mut objects.groups[index];
                // An OpenStackServer has its OpenStackMachine's name.
                let parts = [
                    (ObjectKind::KubeadmConfig, linked.bootstrap),
                    (ObjectKind::OpenStackMachine, linked.infrastructure.clone()),
                    (ObjectKind::OpenStackServer, linked.infrastructure),
                ];
                for (kind, name) in parts {
                    let place = (at, index, group.machines.len());
                    self.machine_of.extend(name.map(|name| ((kind, (namespace.clone(), name)), place)));
                }
                // The annotation stays on a replacement that has long since joined.
                if !object.has_node {
                    group.given_up = group.given_up.max(linked.given_up);
                }
                group.machines.push(Machine { machine: object, parts: Vec::new() });
            }
            ObjectKind::HelmRelease | ObjectKind::Manifests | ObjectKind::ClusterResourceSet => {
                objects.addons.push(object)
            }
            _ => {}
        }
    }

    /// What lies below those machines of the busy clusters that are not simply nodes.
    pub fn open_parts(&self, is_busy: impl Fn(&Objects) -> bool) -> Wanted {
        let busy: Vec<bool> = self.clusters.iter().map(is_busy).collect();
        let is_open = |&(at, group, machine): &(usize, usize, usize)| {
            let machine = &self.clusters[at].groups[group].machines[machine].machine;
            busy[at] && (!machine.has_node || machine.deleted_at.is_some())
        };
        Wanted {
            clusters: self.by_name.iter().filter(|&(_, &at)| busy[at]).map(|(key, _)| key.clone()).collect(),
            parts: self.machine_of.iter().filter(|(_, place)| is_open(place)).map(|(part, _)| part.clone()).collect(),
        }
    }

    pub fn add_events(&mut self, events: Vec<Event>) {
        let mut by_object: HashMap<(ObjectKind, Key), Vec<Event>> = HashMap::new();
        let mut given_up: HashMap<Text, HashSet<Text>> = HashMap::new();
        for event in events {
            if event.reason == "MachineMarkedUnhealthy" {
                given_up.entry(event.namespace.clone()).or_default().insert(event.name.clone());
            }
            let place = (event.kind, (event.namespace.clone(), event.name.clone()));
            // An earlier object may have had the same name.
            if self.uids.get(&place).is_some_and(|uid| event.uid.is_empty() || event.uid == *uid) {
                by_object.entry(place).or_default().push(event);
            }
        }
        for objects in &mut self.clusters {
            let namespace = objects.namespace.clone();
            let warn = |object: &mut Object| {
                let events = by_object.get(&(object.kind, (namespace.clone(), object.name.clone())));
                object.warning = events.and_then(|events| unanswered(events)).map(Box::new);
            };
            [&mut objects.cluster]
                .into_iter()
                .chain(&mut objects.infrastructure)
                .chain(&mut objects.addons)
                .for_each(warn);
            for group in &mut objects.groups {
                let of_machines = group.machines.iter_mut().flat_map(|it| it.parts.iter_mut().chain([&mut it.machine]));
                group.owner.iter_mut().chain(&mut group.sets).chain(of_machines).for_each(warn);
                group.given_up = group.given_up.max(count_given_up(group, given_up.get(&namespace)));
            }
        }
    }

    pub fn finish(mut self) -> Vec<Objects> {
        for objects in &mut self.clusters {
            objects.is_partial = self.is_partial;
            objects.groups.sort_by_key(|group| !group.is_control_plane);
        }
        self.clusters
    }
}

/// Without the Cluster's own name, with which the drivers begin each group's.
fn short_name(objects: &Objects, name: &Text) -> Text {
    name.strip_prefix(&format!("{}-", objects.cluster.name)).map_or_else(|| name.clone(), Text::shared)
}

/// The index of a machine's group, which is made if its owner was not listed.
fn group(objects: &mut Objects, deployment: Option<&Text>, is_control_plane: bool) -> usize {
    let name = match deployment {
        _ if is_control_plane => Text::shared(CONTROL_PLANE),
        Some(deployment) => short_name(objects, deployment),
        None => Text::shared("machines"),
    };
    let is_it = |group: &Group| {
        let is_owner = group.owner.as_ref().map_or(group.name == name, |owner| Some(&owner.name) == deployment);
        group.is_control_plane == is_control_plane && (is_control_plane || is_owner)
    };
    objects.groups.iter().position(is_it).unwrap_or_else(|| {
        objects.groups.push(Group { name, is_control_plane, ..Group::default() });
        objects.groups.len() - 1
    })
}

/// A machine's name is its owner's with one or two random parts.
fn count_given_up(group: &Group, names: Option<&HashSet<Text>>) -> u32 {
    let Some((owner, names)) = group.owner.as_ref().zip(names) else { return 0 };
    let random_parts = if group.is_control_plane { 1 } else { 2 };
    let is_ours = |name: &&Text| name.rsplitn(random_parts + 1, '-').nth(random_parts) == Some(&owner.name);
    u32::try_from(names.iter().filter(is_ours).count()).unwrap_or(u32::MAX)
}

/// The newest failure that no later success answers.
fn unanswered(events: &[Event]) -> Option<Warning> {
    let step = |event: &Event, prefix: &str| event.reason.to_lowercase().strip_prefix(prefix).map(str::to_owned);
    let is_answered = |failure: &Event| {
        events.iter().any(|later| {
            step(later, "successful").is_some_and(|done| {
                let is_same = step(failure, "failed") == Some(done);
                later.last_at > if is_same { failure.last_at } else { failure.last_at + MOVED_ON }
            })
        })
    };
    let failure = events.iter().filter(|event| event.is_failure && !is_answered(event)).max_by_key(|it| it.last_at)?;
    let Event { reason, message, count, last_at, .. } = failure.clone();
    Some(Warning { reason, message, count, last_at })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Time;

    fn warning_of(events: &[(&str, i64)]) -> Option<String> {
        let event = |&(reason, at): &(&str, i64)| Event {
            is_failure: reason.starts_with("Failed"),
            reason: reason.into(),
            last_at: Time::from_unix(at),
            ..Event::default()
        };
        unanswered(&events.iter().map(event).collect::<Vec<_>>()).map(|warning| warning.reason.to_string())
    }

    #[test]
    fn a_failure_stands_until_its_own_step_or_a_much_later_one_succeeds() {
        assert_eq!(warning_of(&[("Failedcreatenetwork", 10), ("Successfulcreatenetwork", 11)]), None);
        assert_eq!(warning_of(&[("Faileddeleteloadbalancer", 10), ("Successfuldeleterouter", 100)]), None);
        let retried = [("Successfulcreateserver", 5), ("Failedcreateserver", 10), ("Successfuldeleteport", 11)];
        assert_eq!(warning_of(&retried).unwrap(), "Failedcreateserver");
    }

    #[test]
    fn a_group_does_not_count_the_machines_of_one_whose_name_begins_alike() {
        let group = Group { owner: Some(Object { name: "a-gpu".into(), ..Object::default() }), ..Group::default() };
        let names = ["a-gpu-x1-y1", "a-gpu-x1-y2", "a-gpu-big-x1-y1"].map(Text::new).into();
        assert_eq!(count_given_up(&group, Some(&names)), 2);
    }
}
