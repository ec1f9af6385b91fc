//! The causes that come from where a cluster waits, and from who should be acting.

use super::next;
use super::objects::{has_failed, unmet};
use super::wait::{Stage, Waiting};
use crate::judge::stacks::causes::{cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::cluster::{Below, Cluster, Controller, Object};
use crate::model::wording::{count, span};
use crate::text::Text;

/// The longest Lease lasts 60 s.
const LEASE_LAPSES_AFTER: u32 = 120;

/// Adds to the errors that were found. A healthy cluster passes through every stage, so most of these are causes only
/// once the wait `has_had_its_time`.
pub fn add(causes: &mut Vec<Cause>, cluster: &Cluster, waiting: &Waiting, has_had_its_time: bool) {
    causes.extend(paused(cluster, waiting));
    causes.extend(lapsed_lease(cluster, waiting));
    let is_explained = !causes.is_empty();
    causes.extend(replaced(cluster, waiting));
    let deepest = waiting.chain.first();
    causes.extend(match (waiting.stage, deepest) {
        (stage, _) if stage.is_magnums() || stage == Stage::Unseen => magnum(cluster, waiting, has_had_its_time),
        (Stage::Addon, Some(addon)) if has_had_its_time || has_failed(addon) => Some(addon_not_ready(cluster, addon)),
        (Stage::Drain, Some(machine)) => drain(cluster, machine, has_had_its_time),
        (Stage::Volumes, Some(machine)) if has_had_its_time => Some(volumes(cluster, waiting, machine)),
        (_, Some(object)) if has_had_its_time && !is_explained => {
            untouched(cluster, object).or_else(|| unmet_condition(cluster, waiting, object))
        }
        _ => None,
    });
}

fn paused(cluster: &Cluster, waiting: &Waiting) -> Option<Cause> {
    let all = waiting.chain.iter().copied().chain(waiting.group.and_then(|group| group.owner.as_ref()));
    let whole = cluster.objects().filter(|_| !waiting.stage.is_magnums()).map(|objects| &objects.cluster);
    let object = whole.into_iter().chain(all).find(|object| object.is_paused)?;
    let summary = format!("{} {} is paused, so its controller leaves it alone.", object.kind, object.name);
    let evidence = vec!["it has spec.paused, or the annotation cluster.x-k8s.io/paused".to_owned()];
    Some(cause(CauseId::ClusterPaused, Observed, summary, evidence, next::describe(cluster, object)))
}

fn name_of(controller: Controller) -> &'static str {
    match controller {
        Controller::Core => "Cluster API's own controller",
        Controller::ControlPlane => "The control-plane controller",
        Controller::Bootstrap => "The bootstrap controller",
        Controller::Provider => "The OpenStack provider's controller",
    }
}

const LIST_CONTROLLERS: &str = "kubectl get pods --all-namespaces --selector cluster.x-k8s.io/provider";

fn lapsed_lease(cluster: &Cluster, waiting: &Waiting) -> Option<Cause> {
    let mut controllers = waiting.chain.iter().filter_map(|object| object.kind.controller());
    let (controller, age) = controllers.find_map(|controller| {
        Some((controller, *cluster.evidence.leases.get(&controller).filter(|&&age| age > LEASE_LAPSES_AFTER)?))
    })?;
    let ago = span(std::time::Duration::from_secs(age.into()));
    let evidence = vec![format!("its Lease {} was last renewed {ago} ago", controller.lease())];
    let summary = format!("{} is not running.", name_of(controller));
    Some(cause(CauseId::ControllerDown, Observed, summary, evidence, LIST_CONTROLLERS.to_owned()))
}

/// A provider whose credential is refused writes no status either, but it has added its finalizer by then.
fn untouched(cluster: &Cluster, object: &Object) -> Option<Cause> {
    let controller = object.kind.controller().filter(|_| object.is_unanswered)?;
    let is_providers = controller == Controller::Provider;
    let lacks_orc = is_providers && cluster.evidence.lacks_orc;
    // One that keeps restarting can renew its Lease each time.
    if (is_providers && !object.finalizers.is_empty())
        || (cluster.evidence.leases.contains_key(&controller) && !lacks_orc)
    {
        return None;
    }
    let mut evidence = vec![format!("{} {} has no status for its present spec", object.kind, object.name)];
    evidence
        .extend(lacks_orc.then(|| "the provider needs ORC to start, and openstack.k-orc.cloud is not served".into()));
    let summary = format!("{} does not act on it.", name_of(controller));
    Some(cause(CauseId::ControllerDown, Likely, summary, evidence, LIST_CONTROLLERS.to_owned()))
}

fn replaced(cluster: &Cluster, waiting: &Waiting) -> Option<Cause> {
    let is_new_node = waiting.machine.is_none_or(|machine| !machine.machine.has_node) || !waiting.stage.is_deletion();
    let given_up = waiting.group.filter(|_| is_new_node).map_or(0, |group| group.given_up);
    // One replacement is a health check doing its job.
    if given_up < 2 && waiting.remade_at.is_none() {
        return None;
    }
    let mut evidence = Vec::new();
    evidence
        .extend((given_up > 0).then(|| format!("health checks gave up on {}", count(given_up as usize, "machine"))));
    evidence.extend(
        waiting.remade_at.map(|at| format!("this one was made {} into the wait", span(at.since(waiting.since)))),
    );
    let next = match waiting.server(cluster) {
        Some((id, _)) => next::console(id),
        None => next::describe(cluster, waiting.chain.last()?),
    };
    let summary = "Its machines are replaced before they become nodes, so a young machine is no progress.".to_owned();
    Some(cause(
        CauseId::MachineReplacedRepeatedly,
        if given_up > 0 { Observed } else { Likely },
        summary,
        evidence,
        next,
    ))
}

fn message_of<'a>(object: &'a Object, names: &[&str]) -> Option<&'a Text> {
    let conditions = names.iter().filter_map(|name| object.condition(name));
    let messages = conditions.map(|condition| &condition.message).chain(object.warning.as_ref().map(|it| &it.message));
    messages.into_iter().find(|message| !message.is_empty())
}

fn addon_not_ready(cluster: &Cluster, addon: &Object) -> Cause {
    let state = addon.phase.as_ref().map_or("is not applied".to_owned(), |phase| format!("is {phase}"));
    let why = addon.failure.as_ref().filter(|_| has_failed(addon)).or(message_of(addon, &["ResourcesApplied"]));
    let evidence =
        format!("{} {} {state}{}", addon.kind, addon.name, why.map(|why| format!(": {why}")).unwrap_or_default());
    let summary = format!("The addon {} is not deployed.", addon.name);
    cause(CauseId::AddonNotReady, Observed, summary, vec![evidence], next::describe(cluster, addon))
}

fn drain(cluster: &Cluster, machine: &Object, has_had_its_time: bool) -> Option<Cause> {
    let message = message_of(machine, &["Deleting", "DrainingSucceeded"]);
    let names_budget = message.is_some_and(|message| message.contains("disruption budget"));
    let why = if names_budget { "A disruption budget keeps pods on" } else { "Pods do not leave" };
    let summary = format!("{why} the node of {}.", machine.name);
    let evidence = vec![message.map_or("its drain has not succeeded", Text::as_str).to_owned()];
    has_had_its_time
        .then(|| cause(CauseId::DrainBlocked, Observed, summary, evidence, next::describe(cluster, machine)))
}

fn volumes(cluster: &Cluster, waiting: &Waiting, machine: &Object) -> Cause {
    let message = message_of(machine, &["Deleting", "VolumeDetachSucceeded"]);
    let mut evidence = vec![message.map_or("its volumes have not been detached", Text::as_str).to_owned()];
    let server = waiting.server(cluster);
    let stopped = server.and_then(|(_, nova)| nova).filter(|nova| nova.status != "ACTIVE");
    evidence.extend(stopped.map(|nova| format!("its server is {}, so nothing on it can let go of them", nova.status)));
    let next = server.map_or_else(|| next::describe(cluster, machine), |(id, _)| openstack("server volume list", id));
    let summary = format!("Volumes are still attached to the node of {}.", machine.name);
    cause(CauseId::VolumeNotDetached, Observed, summary, evidence, next)
}

fn unmet_condition(cluster: &Cluster, waiting: &Waiting, object: &Object) -> Option<Cause> {
    let condition = unmet(object, true).next().filter(|_| waiting.stage == Stage::GroupHealth)?;
    let summary = format!("Magnum waits for the condition {} of {} {}.", condition.name, object.kind, object.name);
    let evidence = vec![format!("it is not true: {} {}", condition.reason, condition.message).trim_end().to_owned()];
    Some(cause(CauseId::ConditionNotTrue, Observed, summary, evidence, next::describe(cluster, object)))
}

fn magnum(cluster: &Cluster, waiting: &Waiting, has_had_its_time: bool) -> Option<Cause> {
    let record = cluster.record.as_ref()?;
    let found = |confidence, summary: &str, evidence: String, next: String| {
        Some(cause(CauseId::MagnumNotSyncing, confidence, summary.to_owned(), vec![evidence], next))
    };
    if cluster.evidence.conductors_up == Some(0) {
        let (summary, evidence) = ("No magnum-conductor is running.", "Magnum lists every conductor as down");
        return found(Observed, summary, evidence.to_owned(), "openstack coe service list".to_owned());
    }
    if !has_had_its_time {
        return None;
    }
    let (state, show) = (format!("{}_{}", record.action, record.status), openstack("coe cluster show", &record.uuid));
    if !record.is_running() {
        let summary = "Magnum has left a node group in progress, and will not look at it again.";
        return found(
            Observed,
            summary,
            format!("the cluster is {state}"),
            openstack("coe nodegroup list", &record.uuid),
        );
    }
    let not_followed = "The work has ended, and Magnum's record has not followed.";
    match (waiting.stage, &cluster.below) {
        (Stage::MagnumToFollow, Below::EndedStack(stack)) => found(
            Observed,
            not_followed,
            format!("stack {} is {}, and the cluster {state}", stack.id, stack.state),
            show,
        ),
        (Stage::MagnumToFollow, Below::NoObjects) => {
            let summary = "The Cluster is gone, and Magnum's own clean-up has not ended.";
            found(
                Likely,
                summary,
                format!("the management cluster has no such Cluster, and the record is {state}"),
                show,
            )
        }
        (Stage::MagnumToFollow, _) => found(
            Observed,
            not_followed,
            format!("the objects meet the driver's rule, and the cluster is {state}"),
            show,
        ),
        (Stage::MagnumToBegin, _) => {
            let summary = "Magnum's driver has not acted, or uses another management cluster than this one.";
            found(Likely, summary, format!("the cluster is {state}, and no Cluster object shows that"), show)
        }
        _ => None,
    }
}
