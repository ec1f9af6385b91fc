//! The causes that some service states outright: in a condition, an Event, Nova's fault, Glance, Keystone or a console.

use super::next;
use super::wait::{Stage, Waiting};
use crate::judge::stacks::causes::{cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::cluster::{Cluster, Condition, Creator, Image, Object, ObjectKind};
use crate::model::reason::class_of_error;
use crate::model::wording::{count, held_up};
use crate::text::{Text, is_uuid};

/// One error, in its service's own words.
struct Said {
    message: String,
    /// Who said it, such as `Event Failedcreatenetwork of OpenStackCluster a, 19 times`.
    by: String,
    confidence: Confidence,
    next: String,
}

pub fn causes(cluster: &Cluster, waiting: &Waiting) -> Vec<Cause> {
    let said = errors(cluster, waiting);
    let mut causes: Vec<Cause> = said.iter().filter_map(|said| classify(cluster, said, waiting.stage)).collect();
    causes.extend(missing_image(cluster, waiting));
    causes.extend(creator(cluster).filter(|_| waiting.stage.is_the_providers()));
    // Only a few of many like servers are looked up, and the provider drops Nova's fault.
    let is_told_by_another = |said: &Said| {
        said.message == "InstanceStateError" && cluster.evidence.servers.values().any(|server| server.fault.is_some())
    };
    if causes.is_empty()
        && let Some(Said { message, by, confidence, next }) =
            said.into_iter().next().filter(|said| !is_told_by_another(said))
    {
        let summary = format!("It fails with: {message}");
        causes.push(cause(CauseId::ProviderError, confidence, summary, vec![by], next));
    }
    causes.extend(of_server(cluster, waiting));
    causes
}

/// For a failed cluster with no object to show for it.
pub fn of_magnums_reason(cluster: &Cluster) -> Option<Cause> {
    let record = cluster.record.as_ref()?;
    let (message, next) = (record.reason.as_ref()?.to_string(), openstack("coe cluster show", &record.uuid));
    classify(cluster, &Said { message, by: "Magnum's reason".into(), confidence: Observed, next }, Stage::Unseen)
}

/// The most direct first.
fn errors(cluster: &Cluster, waiting: &Waiting) -> Vec<Said> {
    let mut errors = Vec::new();
    if let Some((id, Some(nova))) = waiting.server(cluster)
        && let Some(fault) = nova.fault.as_ref().filter(|_| nova.status == "ERROR")
    {
        let (by, next) = (format!("Nova's fault of server {id}"), openstack("server show", id));
        errors.push(Said { message: fault.to_string(), by, confidence: Observed, next });
    }
    // These have causes of their own, and their Events repeat them.
    if matches!(waiting.stage, Stage::Drain | Stage::Volumes | Stage::Addon) {
        return errors;
    }
    let mut old = Vec::new();
    for object in &waiting.chain {
        let of = format!("of {} {}", object.kind, object.name);
        let said = |message: &str, by: String, confidence| Said {
            message: message.to_owned(),
            by,
            confidence,
            next: next::describe(cluster, object),
        };
        // What failed while it was being made is not why it cannot be deleted.
        let is_present = |at| object.deleted_at.is_none_or(|deleted_at| at >= deleted_at);
        if let Some(warning) = object.warning.as_ref().filter(|warning| is_present(warning.last_at)) {
            let times = if warning.count > 1 { format!(", {} times", warning.count) } else { String::new() };
            errors.push(said(&warning.message, format!("Event {} {of}{times}", warning.reason), Observed));
        }
        for condition in
            object.conditions.iter().filter(|it| is_error(object, it, waiting.stage) && is_present(it.since))
        {
            let message = if condition.message.is_empty() { &condition.reason } else { &condition.message };
            errors.push(said(message, format!("condition {} {of} is {}", condition.name, condition.reason), Observed));
        }
        // It is never cleared. On a machine it is final, but the infrastructure may have got over it.
        match (object.failure.as_ref().filter(|_| !waiting.stage.is_deletion()), object.kind) {
            (Some(failure), ObjectKind::OpenStackCluster) => {
                old.push(said(failure, format!("failureMessage {of}, which may be old"), Likely));
            }
            (Some(failure), ObjectKind::OpenStackMachine | ObjectKind::Machine | ObjectKind::KubeadmConfig) => {
                errors.push(said(failure, format!("failureMessage {of}, which is final"), Observed));
            }
            _ => {}
        }
    }
    if errors.is_empty() { old } else { errors }
}

fn is_error(object: &Object, condition: &Condition, stage: Stage) -> bool {
    const WORDS: [&str; 6] = ["Failed", "Error", "Invalid", "NotFound", "Unable", "InstanceDeleted"];
    // The others only repeat a child's condition, or tell of the workload cluster.
    let is_its_own = match (object.kind, &*condition.name) {
        (ObjectKind::Cluster, name) => name == "TopologyReconciled",
        (ObjectKind::Machine, "InfrastructureReady") => stage.is_the_providers(),
        (ObjectKind::Machine, name) => name.starts_with("Bootstrap") && stage == Stage::BootstrapData,
        (ObjectKind::KubeadmControlPlane | ObjectKind::MachineDeployment | ObjectKind::MachineSet, name) => {
            matches!(name, "MachinesCreated" | "CertificatesAvailable") && condition.reason != "PreflightCheckFailed"
        }
        _ => true,
    };
    is_its_own && !condition.is_true && WORDS.iter().any(|word| condition.reason.contains(word))
}

fn classify(cluster: &Cluster, said: &Said, stage: Stage) -> Option<Cause> {
    let lower = said.message.to_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let project = cluster.record.as_ref().map(|record| &record.project_id);
    let (id, summary, next) = match class_of_error(&said.message) {
        Some(id @ CauseId::QuotaExceeded) => {
            (id, "The project has used up a quota.", project.map(|project| openstack("quota show --usage", project)))
        }
        Some(id @ CauseId::NoValidHost) => {
            (id, "Nova found no compute host for the server.", Some("openstack hypervisor list --long".into()))
        }
        Some(id) => (id, NO_IMAGE, Some("openstack image list --long".into())),
        None if has_any(&[
            "authentication failed",
            "requires authentication",
            "could not find application credential",
        ]) =>
        {
            (CauseId::CredentialRevoked, "Keystone refuses the cluster's credential.", None)
        }
        None if stage.is_deletion() && has_any(&["inuse", "in use", "still has ports", "one or more ports"]) => {
            let summary = "Something still uses what the provider is trying to delete.";
            let list =
                InUse::of(&said.message).map(|it| format!("openstack port list --long --{} {}", it.option, it.id));
            (CauseId::CloudObjectInUse, summary, list)
        }
        None => return None,
    };
    let mut evidence = vec![format!("{}: {}", said.by, said.message)];
    let ports = &cluster.evidence.ports;
    if let Some(names) = held_up(ports).filter(|_| id == CauseId::CloudObjectInUse) {
        evidence.push(format!("Neutron has {} there: {names}", count(ports.len(), "port")));
    }
    Some(cause(id, said.confidence, summary.to_owned(), evidence, next.unwrap_or_else(|| said.next.clone())))
}

/// A network, router or security group that the provider cannot delete.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InUse {
    /// How Neutron, and the `openstack` command, pick its ports.
    pub filter: &'static str,
    option: &'static str,
    pub id: Text,
}

impl InUse {
    /// The provider's words are `Failed to delete security group NAME with id ID: …`.
    pub(super) fn of(message: &str) -> Option<Self> {
        const KINDS: [(&str, &str, &str); 3] = [
            ("delete security group", "security_groups", "security-group"),
            ("delete network", "network_id", "network"),
            ("delete router", "device_id", "router"),
        ];
        let (what, rest) = message.split_once(" with id ")?;
        let (_, filter, option) = KINDS.into_iter().find(|(words, ..)| what.contains(words))?;
        Some(Self { filter, option, id: rest.get(..36).filter(|id| is_uuid(id))?.into() })
    }
}

const NO_IMAGE: &str = "The image does not exist, or the project cannot use it.";

fn missing_image(cluster: &Cluster, waiting: &Waiting) -> Option<Cause> {
    let machine = waiting.machine.filter(|machine| waiting.stage == Stage::Server && machine.server_id().is_none())?;
    let image = machine.image().filter(|image| cluster.evidence.missing_images.contains(image))?;
    let (Image::Id(name) | Image::Name(name)) = image;
    // Only Magnum's record shows that the cluster is in the cloud that we read.
    let confidence = if cluster.record.is_some() { Observed } else { Likely };
    let evidence = vec![format!("Glance in region {} has no active image {name}", cluster.region)];
    Some(cause(CauseId::ImageMissing, confidence, NO_IMAGE.to_owned(), evidence, openstack("image show", name)))
}

fn creator(cluster: &Cluster) -> Option<Cause> {
    let record = cluster.record.as_ref()?;
    let (confidence, what) = match cluster.evidence.creator? {
        Creator::HasRoles => return None,
        // Keystone does not list the roles that a federated user gets at login.
        Creator::HasNoRole => (Likely, "has no role in its project"),
        Creator::Disabled => (Observed, "is disabled"),
        Creator::Deleted => (Observed, "has been deleted"),
    };
    let summary = format!("The provider acts with the credential of the cluster's creator, who {what}.");
    let evidence = vec![format!("in Keystone, user {} {what}", record.user_id)];
    let next = openstack("role assignment list --effective --names --user", &record.user_id);
    Some(cause(CauseId::CredentialRevoked, confidence, summary, evidence, next))
}

fn of_server(cluster: &Cluster, waiting: &Waiting) -> Vec<Cause> {
    let Some((id, Some(nova))) = waiting.server(cluster) else { return Vec::new() };
    let is_booting = matches!(waiting.stage, Stage::KubeadmInit | Stage::Join | Stage::NodeHealth);
    let mut causes = Vec::new();
    let is_stopped = matches!(&*nova.status, "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED");
    let is_broken = nova.status == "ERROR" && nova.fault.is_none();
    if (is_stopped || is_broken) && (is_booting || waiting.stage == Stage::Server) {
        let summary = format!("Server {} is {}, so it cannot become a node.", nova.name, nova.status);
        let evidence = vec![format!("Nova shows server {id} as {}", nova.status)];
        causes.push(cause(CauseId::ServerNotRunning, Observed, summary, evidence, openstack("server event list", id)));
    }
    for sighting in cluster.evidence.consoles.get(id).into_iter().flatten().filter(|_| is_booting) {
        let confidence = if sighting.cause == CauseId::GuestBootFailed { Observed } else { Likely };
        let summary = format!("The console of server {} shows \"{}\".", nova.name, sighting.phrase);
        let evidence = vec![format!("the latest boot printed \"{}\"", sighting.phrase)];
        causes.push(cause(sighting.cause, confidence, summary, evidence, next::console(id)));
    }
    causes
}
