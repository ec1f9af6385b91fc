//! What the machines of one group wait for, and since when.
//!
//! A wait counts from the group's last progress, and not from the machine's birth. So a machine that health checks
//! replace again and again does not restart the clock, and no daemon has to remember the earlier ones.

use std::time::Duration;

use super::wait::{Stage, Waiting};
use crate::model::cluster::{Condition, Group, Machine, Object, ObjectKind};
use crate::model::report::Kind;
use crate::text::Text;
use crate::time::Time;

/// A node that was last well or unwell longer than this after its birth had already joined.
const YOUTH: Duration = Duration::from_secs(3600);
/// Health checks give a machine 10 min at the least.
const SHORTEST_LIFE: Duration = Duration::from_secs(9 * 60);
const OF_SIZE: [&str; 8] = [
    "ScalingUp",
    "ScalingDown",
    "RollingOut",
    "Remediating",
    "Resized",
    "MachinesCreated",
    "MachinesUpToDate",
    "MachinesSpecUpToDate",
];
const OF_HEALTH: [&str; 4] = ["MachinesReady", "MachineSetReady", "Available", "Ready"];

/// What a group's waits depend on beyond the group.
#[derive(Clone, Copy)]
pub struct Setting {
    /// When what the group needs was done.
    pub free_since: Time,
    pub is_initialized: bool,
    /// When Magnum's action began, if it is waiting too. It then waits even for an old node that has fallen sick.
    pub magnum_waits_since: Option<Time>,
}

fn node_health(machine: &Object) -> Option<&Condition> {
    let conditions = || ["NodeHealthy", "NodeReady"].into_iter().filter_map(|name| machine.condition(name));
    conditions().find(|condition| !condition.is_true).or_else(|| conditions().next())
}

pub fn has_healthy_node(machine: &Object) -> bool {
    machine.has_node && node_health(machine).is_none_or(|health| health.is_true)
}

/// It was a working node once. That is a matter of health, and not of an action that does not end.
fn has_fallen_sick(machine: &Object) -> bool {
    machine.has_node && node_health(machine).is_some_and(|it| !it.is_true && it.since > machine.created_at + YOUTH)
}

/// When it became a healthy node, if it is one.
pub fn joined_at(machine: &Object) -> Option<Time> {
    let since = node_health(machine).map_or(machine.created_at, |health| health.since);
    has_healthy_node(machine).then(|| since.clamp(machine.created_at, machine.created_at + YOUTH))
}

/// Since when the group has not been as its spec asks, by its own conditions.
pub fn unsettled_since(group: &Group) -> Option<Time> {
    let owner = group.owner.as_ref()?;
    // A node that fell sick last month must not date today's resize.
    let has_sick_node = group.machines.iter().any(|machine| has_fallen_sick(&machine.machine));
    let names = OF_SIZE.iter().chain(if has_sick_node { &[][..] } else { &OF_HEALTH });
    let notable = names.filter_map(|name| owner.condition(name)).filter(|condition| condition.is_notable());
    notable.map(|condition| condition.since.max(owner.created_at)).min()
}

/// It has too few machines, too many, or some of an old spec.
pub fn is_misshapen(group: &Group) -> bool {
    group.owner.as_ref().and_then(|owner| owner.replicas).is_some_and(|replicas| {
        let count = replicas.current.unwrap_or(0).max(u32::try_from(group.machines.len()).unwrap_or(u32::MAX));
        count != replicas.desired || replicas.updated.is_some_and(|updated| updated < replicas.desired)
    })
}

fn is_rolling_out(group: &Group) -> bool {
    let says_so =
        |name| group.owner.as_ref().and_then(|owner| owner.condition(name)).is_some_and(Condition::is_notable);
    ["RollingOut", "MachinesUpToDate", "MachinesSpecUpToDate"].into_iter().any(says_so)
}

pub fn waits<'a>(group: &'a Group, setting: Setting) -> Vec<Waiting<'a>> {
    let last_join = group.machines.iter().filter_map(|machine| joined_at(&machine.machine)).max();
    // Before the control plane is initialised, nothing but this has been going on.
    let began = if setting.is_initialized { unsettled_since(group) } else { Some(setting.free_since) };
    let clock = began.map(|began| began.max(setting.free_since).max(last_join.unwrap_or(began)));
    let mut waits = Vec::new();
    for machine in &group.machines {
        let object = &machine.machine;
        let mut waiting = match object.deleted_at {
            Some(deleted_at) => deletion(group, machine, deleted_at),
            None if has_healthy_node(object) => continue,
            None if has_fallen_sick(object) => {
                let (Some(began), Some(health)) = (setting.magnum_waits_since, node_health(object)) else { continue };
                of_machine(group, machine, Stage::NodeHealth, health.since.max(began))
            }
            None => creation(group, machine, setting),
        };
        let is_part_of_loop = !object.has_node || (object.deleted_at.is_none() && !has_fallen_sick(object));
        // Between two machines of a roll-out, the drain of an old one can take any time.
        let may_be_replaced = group.given_up > 0 || !is_rolling_out(group);
        if let Some(clock) = clock.filter(|_| is_part_of_loop && may_be_replaced) {
            let is_remade = object.created_at > clock + SHORTEST_LIFE;
            if is_remade || group.given_up > 0 {
                waiting.since = waiting.since.min(clock);
                waiting.remade_at = is_remade.then_some(object.created_at);
            }
        }
        waits.push(waiting);
    }
    if waits.is_empty() && is_misshapen(group) {
        let fallback = || setting.magnum_waits_since.or(last_join).unwrap_or(setting.free_since);
        waits.extend(of_group(group, Stage::Machines, clock.unwrap_or_else(fallback)));
    }
    waits
}

/// None if the group's own object was not read.
pub fn of_group(group: &Group, stage: Stage, since: Time) -> Option<Waiting<'_>> {
    let owner = group.owner.as_ref()?;
    let kind = if group.is_control_plane { Kind::ControlPlane } else { Kind::Machine };
    let chain = [owner].into_iter().chain(&group.sets).collect();
    Some(Waiting { chain, group: Some(group), ..Waiting::new(&group.name, kind, stage, since.max(owner.created_at)) })
}

fn of_machine<'a>(group: &'a Group, machine: &'a Machine, stage: Stage, since: Time) -> Waiting<'a> {
    let parts: &[ObjectKind] = match stage {
        Stage::Server | Stage::ServerDeletion => &[ObjectKind::OpenStackServer, ObjectKind::OpenStackMachine],
        Stage::BootstrapData => &[ObjectKind::KubeadmConfig],
        Stage::Member => &[ObjectKind::OpenStackMachine],
        _ => &[],
    };
    // A server that is ready is not what its OpenStackMachine waits for.
    let is_open = |part: &&Object| stage != Stage::Server || !part.is_provisioned;
    let chain = parts.iter().filter_map(|&kind| machine.part(kind)).filter(is_open).chain([&machine.machine]).collect();
    let kind = if stage == Stage::KubeadmInit { Kind::ControlPlane } else { Kind::Machine };
    Waiting {
        step: Text::shared(&format!("{}/*", group.name)),
        alike: u32::try_from(group.machines.len()).unwrap_or(u32::MAX),
        chain,
        group: Some(group),
        machine: Some(machine),
        ..Waiting::of(&group.name, &machine.machine, kind, stage, since)
    }
}

fn creation<'a>(group: &'a Group, machine: &'a Machine, setting: Setting) -> Waiting<'a> {
    let object = &machine.machine;
    let is_provisioned = |kind| machine.part(kind).is_some_and(|part| part.is_provisioned);
    // The provider makes an OpenStackServer only once the data is there, whatever older conditions say.
    let has_bootstrap = object.has_bootstrap
        || is_provisioned(ObjectKind::KubeadmConfig)
        || machine.part(ObjectKind::OpenStackServer).is_some();
    let has_server = match machine.part(ObjectKind::OpenStackMachine) {
        Some(provider) => provider.is_provisioned,
        None => object.is_provisioned || object.first_true(&["InfrastructureReady"]).is_some(),
    };
    let lacks_member = machine.part(ObjectKind::OpenStackMachine).is_some_and(|provider| {
        provider.conditions.iter().any(|it| it.name.starts_with("APIServerIngressReady") && !it.is_true)
    });
    let stage = if object.has_node {
        Stage::NodeHealth
    } else if lacks_member {
        Stage::Member
    } else if has_server && group.is_control_plane && !setting.is_initialized {
        Stage::KubeadmInit
    } else if has_server {
        Stage::Join
    } else if has_bootstrap {
        Stage::Server
    } else {
        Stage::BootstrapData
    };
    of_machine(group, machine, stage, object.created_at.max(setting.free_since))
}

pub fn deletion<'a>(group: &'a Group, machine: &'a Machine, deleted_at: Time) -> Waiting<'a> {
    let object = &machine.machine;
    let deleting = object.first_true(&["Deleting"]).map(|condition| condition.reason.as_str());
    // The newer condition names the present step. The older ones stay false after a step has timed out.
    let is_at = |reason: &str, old_name: &str| match deleting {
        Some(said) => said == reason,
        None => object.condition(old_name).is_some_and(Condition::is_notable),
    };
    let is_server_going = machine.part(ObjectKind::OpenStackMachine).is_some_and(|part| part.deleted_at.is_some());
    let stage = if is_server_going || deleting == Some("WaitingForInfrastructureDeletion") {
        Stage::ServerDeletion
    } else if is_at("WaitingForPreTerminateHook", "PreTerminateDeleteHookSucceeded")
        || is_at("WaitingForPreDrainHook", "PreDrainDeleteHookSucceeded")
    {
        Stage::Hook
    } else if is_at("WaitingForVolumeDetach", "VolumeDetachSucceeded") {
        Stage::Volumes
    } else if is_at("DrainingNode", "DrainingSucceeded") {
        Stage::Drain
    } else {
        Stage::Finalizer
    };
    of_machine(group, machine, stage, deleted_at)
}
