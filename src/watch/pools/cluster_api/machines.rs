//! From a Machine and the objects around it to what the comparison needs.

use std::net::IpAddr;

use crate::cloud::kubernetes::objects::{self, Metadata};
use crate::model::survey::{Belongs, CONTROL_PLANE_LABEL, Condition, Machine, MachineProgress, MachineState};
use crate::text::Text;

const ROLE_LABELS: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const OPENSHIFT_ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";
/// The steps on the way to Running, in order, by their new and old names. `Ready` only sums them up.
const MACHINE_STEPS: [&str; 5] =
    ["BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy", "HealthCheckSucceeded"];
/// OpenStack's in v1beta2 and in v1beta1, and AWS's.
const REGISTRATION_STEPS: [&str; 3] = ["APIServerIngressReady", "APIServerIngressReadyCondition", "ELBAttached"];
/// These are false when all is well.
const INVERTED: [&str; 3] = ["Deleting", "Paused", "Updating"];

/// A Machine with what it refers to. Any of those may be absent, or of a provider that we do not know.
pub struct Family<'a> {
    pub machine: &'a objects::Machine,
    pub provider_machine: Option<&'a objects::ProviderMachine>,
    pub cluster: Option<&'a objects::Cluster>,
    pub provider_cluster: Option<&'a objects::ProviderCluster>,
}

impl Family<'_> {
    pub fn to_machine(&self) -> Machine {
        let labelled = self.machine.metadata.labels.contains_key(CONTROL_PLANE_LABEL);
        let unlabelled_role = if labelled { None } else { self.other_mark_of_role().map(Text::new) };
        let created = self.machine.metadata.creation_timestamp;
        let came_up = self.provider_conditions().and_then(|found| found.named("InstanceReady"));
        let came_up = came_up.or_else(|| self.own_conditions().named("InfrastructureReady"));
        let came_up = came_up.filter(|found| found.status == "True").and_then(|found| found.last_transition_time);
        Machine {
            name: Text::new(&self.machine.metadata.name),
            state: self.state(),
            since: came_up.map_or(created, |time| time.max(created)),
            belongs: if labelled || unlabelled_role.is_some() { Belongs::Everywhere } else { Belongs::Nowhere },
            ids: self.instance_id().into_iter().collect(),
            addresses: self.addresses(),
            infrastructure_name: Some(Text::new(&self.machine.spec.infrastructure_ref.name)),
            unlabelled_role,
            registration: self.provider_conditions().and_then(|found| found.first_not_true(&REGISTRATION_STEPS)),
            progress: Some(MachineProgress {
                phase: Text::new(self.machine.status.phase.as_deref().unwrap_or("Pending")),
                since: self.machine.status.last_updated.unwrap_or(created),
                condition: self.deepest_condition(),
            }),
            ..Machine::default()
        }
    }

    /// The region in `openstack://REGION/UUID`, which is often left out.
    pub fn openstack_region(&self) -> Option<&str> {
        let (region, _) = self.provider_id()?.strip_prefix("openstack://")?.split_once('/')?;
        Some(region).filter(|region| !region.is_empty())
    }

    fn other_mark_of_role(&self) -> Option<String> {
        let by_label = |metadata: &Metadata| {
            let openshift = metadata.labels.get(OPENSHIFT_ROLE_LABEL).is_some_and(|role| role == "master");
            let label = ROLE_LABELS.into_iter().find(|label| metadata.labels.contains_key(*label));
            label.or(openshift.then_some(OPENSHIFT_ROLE_LABEL))
        };
        if let Some(label) = by_label(&self.machine.metadata) {
            return Some(format!("its label {label}"));
        }
        if let Some(label) = self.provider_machine.and_then(|machine| by_label(&machine.metadata)) {
            return Some(format!("the label {label} of its {}", self.machine.spec.infrastructure_ref.kind));
        }
        let control_plane = self.cluster.and_then(|cluster| cluster.spec.control_plane_ref.as_ref());
        let owners = &self.machine.metadata.owner_references;
        let owner =
            owners.iter().find(|owner| Some(*owner) == control_plane || owner.kind == "ControlPlaneMachineSet")?;
        Some(format!("its owner, {} {}", owner.kind, owner.name))
    }

    /// Not the phase: the first master reaches Running only through the balancer.
    fn state(&self) -> MachineState {
        let leaving = |metadata: &Metadata| metadata.deletion_timestamp.is_some();
        if leaving(&self.machine.metadata)
            || self.provider_machine.is_some_and(|machine| leaving(&machine.metadata))
            || matches!(self.machine.status.phase.as_deref(), Some("Deleting" | "Deleted"))
        {
            return MachineState::Leaving;
        }
        if self.instance_id().is_none() {
            return MachineState::Starting;
        }
        let instance = self.provider_machine.and_then(|machine| machine.status.instance_state.as_deref());
        match instance.map(str::to_lowercase).as_deref() {
            None | Some("" | "running" | "active" | "migrating" | "verify_resize") => MachineState::Up,
            Some("pending" | "build" | "building") => MachineState::Starting,
            Some(_) => MachineState::Stopped,
        }
    }

    fn provider_id(&self) -> Option<&str> {
        let providers_own = || self.provider_machine?.spec.provider_id.as_deref();
        self.machine.spec.provider_id.as_deref().or_else(providers_own)
    }

    fn instance_id(&self) -> Option<Text> {
        let providers_own = || {
            let machine = self.provider_machine?;
            machine.spec.instance_id.as_deref().or(machine.status.instance_id.as_deref())
        };
        let id = self.provider_id().and_then(|id| id.rsplit('/').next()).or_else(providers_own)?;
        Some(Text::new(id)).filter(|id| !id.is_empty())
    }

    /// The provider's list is the fresher one; the Machine's is a copy.
    fn addresses(&self) -> Vec<IpAddr> {
        let providers = self.provider_machine.map(|machine| &machine.status.addresses).filter(|list| !list.is_empty());
        let internal = providers.unwrap_or(&self.machine.status.addresses).iter().filter(|a| a.kind == "InternalIP");
        internal.filter_map(|address| address.address.parse().ok()).collect()
    }

    /// Follows the first step that is not done down to the object that it waits for.
    fn deepest_condition(&self) -> Option<Condition> {
        let own = self.own_conditions().first_not_true(&MACHINE_STEPS);
        let providers = || self.provider_conditions()?.any_not_true();
        let found = match own.as_ref().map(|condition| condition.name.as_str()) {
            None | Some("InfrastructureReady") => providers().or(own),
            Some("NodeHealthy") => {
                self.provider_conditions().and_then(|c| c.first_not_true(&REGISTRATION_STEPS)).or(own)
            }
            Some(_) => own,
        };
        let waits_for_cluster = |found: &Condition| {
            found.name.starts_with("Bootstrap") || found.reason.starts_with("WaitingForClusterInfrastructure")
        };
        if found.as_ref().is_none_or(waits_for_cluster) { self.clusters_condition().or(found) } else { found }
    }

    fn clusters_condition(&self) -> Option<Condition> {
        let cluster = self.cluster?;
        let list = newest(&cluster.status.v1beta2.conditions, &cluster.status.conditions);
        let own = Conditions { kind: "Cluster", object: &cluster.metadata.name, list };
        let own = own.first_not_true(&["InfrastructureReady"])?;
        let providers = self.provider_cluster.and_then(|provider| {
            let kind = &cluster.spec.infrastructure_ref.kind;
            Conditions { kind, object: &provider.metadata.name, list: &provider.status.conditions }.any_not_true()
        });
        providers.or(Some(own))
    }

    fn own_conditions(&self) -> Conditions<'_> {
        let list = newest(&self.machine.status.v1beta2.conditions, &self.machine.status.conditions);
        Conditions { kind: "Machine", object: &self.machine.metadata.name, list }
    }

    fn provider_conditions(&self) -> Option<Conditions<'_>> {
        let (kind, machine) = (&self.machine.spec.infrastructure_ref.kind, self.provider_machine?);
        Some(Conditions { kind, object: &machine.metadata.name, list: &machine.status.conditions })
    }
}

fn newest<'a>(new: &'a [objects::Condition], old: &'a [objects::Condition]) -> &'a [objects::Condition] {
    if new.is_empty() { old } else { new }
}

/// The conditions of one object.
#[derive(Clone, Copy)]
struct Conditions<'a> {
    kind: &'a str,
    object: &'a str,
    list: &'a [objects::Condition],
}

impl<'a> Conditions<'a> {
    fn named(self, name: &str) -> Option<&'a objects::Condition> {
        self.list.iter().find(|condition| condition.name == name)
    }

    fn first_not_true(self, steps: &[&str]) -> Option<Condition> {
        let found = steps.iter().filter_map(|step| self.named(step)).find(|found| found.status != "True")?;
        Some(Condition {
            kind: Text::new(self.kind),
            object: Text::new(self.object),
            name: Text::new(&found.name),
            status: Text::new(&found.status),
            reason: Text::new(&found.reason),
            message: Text::reason(&found.message),
        })
    }

    /// For a provider's object, whose steps we know only in part.
    fn any_not_true(self) -> Option<Condition> {
        let names = self.list.iter().map(|condition| condition.name.as_str());
        let mut steps: Vec<&str> = names.filter(|name| !INVERTED.contains(name)).collect();
        steps.sort_by_key(|name| (*name == "Ready", *name != "InstanceReady"));
        self.first_not_true(&steps)
    }
}
