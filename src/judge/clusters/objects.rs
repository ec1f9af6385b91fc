//! Finds the deepest things that are not done among a cluster's objects.

use std::time::Duration;

use super::machines::{self, Setting, has_healthy_node, joined_at};
use super::magnum;
use super::wait::{Stage, Waiting, Work};
use crate::model::cluster::{Condition, Group, Object, ObjectKind, Objects, Record};
use crate::model::report::{Driver, Kind, Progress};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

pub const INFRASTRUCTURE: &str = "infrastructure";
pub const ADDONS: &str = "addons";
/// A wait that began this soon after the control plane was initialised is still part of the creation.
const END_OF_CREATION: Duration = Duration::from_secs(15 * 60);

pub fn work<'a>(objects: &'a Objects, record: Option<&Record>) -> Work<'a> {
    let cluster = &objects.cluster;
    let at_rest = || Work {
        action: Action::Create,
        status: Status::Complete,
        started_at: cluster.created_at,
        ended_at: Some(done_at(objects)),
        ..Work::default()
    };
    let mut work = record.map_or_else(at_rest, Work::of_record);
    work.progress = progress(objects);
    let magnum_waits_since = record.filter(|record| record.is_running()).map(|_| work.started_at);
    if let Some(deleted_at) = cluster.deleted_at {
        (work.action, work.started_at, work.waits) = (Action::Delete, deleted_at, deletion(objects, deleted_at));
        if record.is_none_or(|record| (record.action, record.status) != (Action::Delete, Status::Failed)) {
            (work.status, work.ended_at) = (Status::InProgress, None);
        }
        return work;
    }
    if magnum_waits_since.is_some() && work.action == Action::Delete {
        work.waits.push(magnum::waiting(Stage::MagnumToBegin, work.started_at));
        return work;
    }
    building(objects, record.filter(|record| record.status != Status::Complete), magnum_waits_since, &mut work);
    let earliest = work.waits.iter().map(began).min();
    match (earliest, work.status) {
        // Magnum can call a cluster complete with no worker, and knows nothing of an autoscaler's machines.
        (Some(earliest), Status::Complete) => {
            let is_creation = work.action == Action::Create && is_still_creation(objects, &work.waits, earliest);
            if !is_creation {
                (work.action, work.started_at) = (Action::Update, earliest);
            }
            (work.status, work.ended_at) = (Status::InProgress, None);
        }
        (Some(earliest), _) if work.action != Action::Create => work.started_at = work.started_at.min(earliest),
        (None, Status::InProgress) if objects.is_partial => {
            work.waits.push(magnum::waiting(Stage::Unseen, done_at(objects).max(work.started_at)));
        }
        (None, Status::InProgress) => {
            work.waits.push(magnum::waiting(Stage::MagnumToFollow, done_at(objects).max(work.started_at)));
        }
        (None, Status::Complete) => record.into_iter().for_each(|record| magnum::add_groups_left(record, &mut work)),
        _ => {}
    }
    work
}

/// When the change that it is part of began.
fn began(waiting: &Waiting) -> Time {
    waiting.group.and_then(machines::unsettled_since).map_or(waiting.since, |since| since.min(waiting.since))
}

fn is_still_creation(objects: &Objects, waits: &[Waiting], earliest: Time) -> bool {
    let is_changed = |group: &Group| {
        group.owner.as_ref().is_some_and(|owner| owner.was_changed)
            && group.machines.iter().any(|machine| machine.machine.has_node)
    };
    let is_a_change = waits.iter().any(|waiting| waiting.stage.is_deletion() || waiting.group.is_some_and(is_changed));
    initialized_at(objects).is_none_or(|at| earliest <= at + END_OF_CREATION && !is_a_change)
}

fn every_machine(objects: &Objects) -> impl Iterator<Item = &Object> {
    objects.groups.iter().flat_map(|group| &group.machines).map(|machine| &machine.machine)
}

/// None while it is not ready.
pub fn infrastructure_ready_at(objects: &Objects) -> Option<Time> {
    let cluster = &objects.cluster;
    let said = cluster.first_true(&["InfrastructureReady"]);
    let is_ready = match &objects.infrastructure {
        Some(provider) => provider.is_provisioned,
        None => cluster.is_provisioned || said.is_some(),
    };
    is_ready.then(|| said.map_or(cluster.created_at, |condition| condition.since.max(cluster.created_at)))
}

fn initialized_at(objects: &Objects) -> Option<Time> {
    let cluster = &objects.cluster;
    let said = cluster.first_true(&["ControlPlaneInitialized", "ControlPlaneReady", "ControlPlaneAvailable"]);
    let owner = objects.groups.iter().find(|group| group.is_control_plane).and_then(|group| group.owner.as_ref());
    let is_shown = owner.is_some_and(|owner| owner.is_provisioned) || every_machine(objects).any(|it| it.has_node);
    let first_join = || every_machine(objects).filter_map(joined_at).min().unwrap_or(cluster.created_at);
    said.map(|condition| condition.since.max(cluster.created_at)).or_else(|| is_shown.then(first_join))
}

/// The time of the last progress.
fn done_at(objects: &Objects) -> Time {
    let owners = objects.groups.iter().filter_map(|group| group.owner.as_ref()).chain([&objects.cluster]);
    let conditions = owners.flat_map(|owner| &owner.conditions).map(|condition| condition.since);
    // No driver waits for a ClusterResourceSet.
    let is_progress = |addon: &&Object| addon.kind != ObjectKind::ClusterResourceSet && is_deployed(addon);
    let addons = objects.addons.iter().filter(is_progress).filter_map(|addon| addon.changed_at);
    conditions
        .chain(addons)
        .chain(every_machine(objects).filter_map(joined_at))
        .fold(objects.cluster.created_at, Time::max)
}

pub fn is_deployed(addon: &Object) -> bool {
    match addon.kind {
        ObjectKind::ClusterResourceSet => addon.condition("ResourcesApplied").is_none_or(|applied| applied.is_true),
        _ => addon.phase.as_deref() == Some("Deployed"),
    }
}

pub fn has_failed(addon: &Object) -> bool {
    matches!(addon.phase.as_deref(), Some("Failed" | "Unknown"))
}

fn progress(objects: &Objects) -> Progress {
    let is_going = objects.cluster.deleted_at.is_some();
    let machines = every_machine(objects).map(|machine| has_healthy_node(machine) && machine.deleted_at.is_none());
    let parts =
        machines.chain(objects.addons.iter().map(is_deployed)).chain([infrastructure_ready_at(objects).is_some()]);
    let mut progress = Progress::default();
    // What has been deleted is no longer there to count.
    for is_done in parts.filter(|_| !is_going) {
        progress.total += 1;
        progress.complete += u32::from(is_done);
    }
    progress
}

/// `unfinished` is Magnum's record if it is in progress or has failed. Its driver's own rule then counts too.
fn building<'a>(
    objects: &'a Objects,
    unfinished: Option<&Record>,
    magnum_waits_since: Option<Time>,
    work: &mut Work<'a>,
) {
    let cluster = &objects.cluster;
    let (ready_at, initialized_at) = (infrastructure_ready_at(objects), initialized_at(objects));
    let names = |groups: &mut dyn Iterator<Item = &Group>| groups.map(|group| group.name.clone()).collect();
    let infrastructure = |since| {
        let deepest = objects.infrastructure.as_ref().unwrap_or(cluster);
        let waiting = Waiting::of(INFRASTRUCTURE, deepest, Kind::Infrastructure, Stage::Infrastructure, since);
        Waiting { chain: objects.infrastructure.iter().chain([cluster]).collect(), ..waiting }
    };
    let Some(initialized_at) = initialized_at else {
        let Some(free_since) = ready_at else {
            work.held_up = names(&mut objects.groups.iter());
            return work.waits.push(infrastructure(cluster.created_at));
        };
        let setting = Setting { free_since, is_initialized: false, magnum_waits_since };
        let control_plane = objects.groups.iter().find(|group| group.is_control_plane);
        work.waits = control_plane.map(|group| machines::waits(group, setting)).unwrap_or_default();
        if work.waits.is_empty() {
            let of_owner = control_plane.and_then(|group| machines::of_group(group, Stage::KubeadmInit, free_since));
            let of_cluster = || Waiting::of("control-plane", cluster, Kind::ControlPlane, Stage::Machines, free_since);
            work.waits.push(of_owner.unwrap_or_else(of_cluster));
        }
        work.held_up = names(&mut objects.groups.iter().filter(|group| !group.is_control_plane));
        return;
    };
    let setting = Setting { free_since: initialized_at, is_initialized: true, magnum_waits_since };
    work.waits = objects.groups.iter().flat_map(|group| machines::waits(group, setting)).collect();
    // The provider makes no server while the infrastructure is not ready.
    if ready_at.is_none()
        && let Some(since) = work.waits.iter().filter(|it| it.stage == Stage::Server).map(|it| it.since).min()
    {
        work.held_up = work.waits.drain(..).map(|waiting| waiting.path).collect();
        return work.waits.push(infrastructure(since));
    }
    let last_progress = done_at(objects).max(magnum_waits_since.unwrap_or_default());
    let is_helms = unfinished.is_some_and(|record| record.driver() == Driver::MagnumCapiHelm);
    addons(objects, is_helms, initialized_at, last_progress, work);
    if work.waits.is_empty() && magnum_waits_since.is_some() {
        work.waits = drivers_rule(objects, is_helms, last_progress);
    }
}

fn addons<'a>(objects: &'a Objects, is_helms: bool, initialized_at: Time, last_progress: Time, work: &mut Work<'a>) {
    // With no network plugin or cloud controller, no node at all gets ready. Once one has, an addon that still waits
    // may only lack the others.
    let lacks_only_nodes = |waiting: &Waiting| matches!(waiting.stage, Stage::Join | Stage::NodeHealth);
    let may_hold_nodes = !work.waits.is_empty()
        && work.waits.iter().all(lacks_only_nodes)
        && !every_machine(objects).any(has_healthy_node);
    let is_awaited = |addon: &&Object| {
        let is_set = addon.kind == ObjectKind::ClusterResourceSet;
        let is_last_step = is_helms && !is_set && (work.waits.is_empty() || has_failed(addon));
        !is_deployed(addon) && (is_last_step || (may_hold_nodes && (addon.has_bootstrap || is_set)))
    };
    let awaited: Vec<&Object> = objects.addons.iter().filter(is_awaited).collect();
    if may_hold_nodes && !awaited.is_empty() {
        work.held_up = work.waits.drain(..).map(|waiting| waiting.path).collect();
    }
    let since = if may_hold_nodes { initialized_at } else { last_progress };
    work.waits.extend(awaited.into_iter().map(|addon| Waiting {
        step: Text::shared(&format!("{ADDONS}/*")),
        alike: u32::try_from(objects.addons.len()).unwrap_or(u32::MAX),
        ..Waiting::of(ADDONS, addon, Kind::Addon, Stage::Addon, since.max(addon.created_at))
    }));
}

/// The conditions that Magnum's drivers wait for and that are not yet true.
pub fn unmet(object: &Object, is_helms: bool) -> impl Iterator<Item = &Condition> {
    let names: &[&str] = match object.kind {
        ObjectKind::Cluster => &["InfrastructureReady", "ControlPlaneReady", "Ready"],
        ObjectKind::KubeadmControlPlane if is_helms => {
            &["EtcdClusterHealthy", "ControlPlaneComponentsHealthy", "MachinesReady", "Ready"]
        }
        _ => &[],
    };
    names.iter().filter_map(|name| object.condition(name)).filter(|condition| !condition.is_true)
}

/// What the driver still waits for, though every machine is done.
fn drivers_rule(objects: &Objects, is_helms: bool, since: Time) -> Vec<Waiting<'_>> {
    let is_unmet = |owner: &Object| match owner.kind {
        ObjectKind::MachineDeployment => owner.phase.as_deref() != Some("Running"),
        _ => unmet(owner, is_helms).next().is_some(),
    };
    let groups = objects.groups.iter().filter(|group| group.owner.as_ref().is_some_and(is_unmet));
    let mut waits: Vec<_> = groups.filter_map(|group| machines::of_group(group, Stage::GroupHealth, since)).collect();
    if waits.is_empty() && is_unmet(&objects.cluster) {
        waits.push(Waiting::of("control-plane", &objects.cluster, Kind::ControlPlane, Stage::GroupHealth, since));
    }
    waits
}

/// Workers go first, then the control plane, then the infrastructure.
fn deletion(objects: &Objects, deleted_at: Time) -> Vec<Waiting<'_>> {
    let mut waits = Vec::new();
    for group in &objects.groups {
        for machine in &group.machines {
            waits.extend(machine.machine.deleted_at.map(|at| machines::deletion(group, machine, at.max(deleted_at))));
        }
    }
    if !waits.is_empty() {
        return waits;
    }
    for group in &objects.groups {
        let since = group.owner.as_ref().and_then(|owner| owner.deleted_at);
        waits.extend(since.and_then(|since| machines::of_group(group, Stage::Finalizer, since)));
    }
    if waits.is_empty() {
        let going = objects.infrastructure.as_ref().and_then(|provider| Some((provider, provider.deleted_at?)));
        waits.push(match going {
            Some((provider, since)) => {
                Waiting::of(INFRASTRUCTURE, provider, Kind::Infrastructure, Stage::InfrastructureDeletion, since)
            }
            None => Waiting::of(INFRASTRUCTURE, &objects.cluster, Kind::Infrastructure, Stage::Finalizer, deleted_at),
        });
    }
    waits
}
