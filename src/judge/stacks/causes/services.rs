//! Is Heat waiting for another service?

use std::time::Duration;

use super::{BlockerContext, cause, guest, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::report::Kind;
use crate::model::status::{Action, Status};
use crate::model::wording::{short_type, span};

/// Cinder's states of work that do not end in "ing".
const OTHER_BUSY_VOLUMES: [&str; 3] = ["reserved", "restoring-backup", "backing-up"];

#[rustfmt::skip]
const SERVICES: [&str; 19] = [
    "Aodh", "Barbican", "Blazar", "Cinder", "Designate", "Glance", "Ironic", "Keystone", "Magnum", "Manila", "Mistral",
    "Neutron", "Nova", "Sahara", "Senlin", "Swift", "Trove", "Zaqar", "Zun",
];
/// Most objects are ready at once, so one whose state cannot be read is taken to be pending after this long.
const PENDING_AFTER: Duration = Duration::from_secs(120);

pub(super) fn causes(about: &BlockerContext) -> Vec<Cause> {
    if about.waiting.resource.status != Status::InProgress && !about.was_cut_short() {
        return Vec::new();
    }
    [attachment_refused(about), service_slow(about), other_object(about)].into_iter().flatten().collect()
}

/// Nova answers 409 to a detach from a server that is locked or in ERROR, and Heat tries again until its time is up.
fn attachment_refused(about: &BlockerContext) -> Option<Cause> {
    let guest = about.guest.filter(|_| about.waiting.kind == Kind::Volume && about.context.run.is_running())?;
    let (nova, name) = (guest.nova.as_ref()?, about.server_name());
    if nova.is_locked {
        let summary = format!("Server {name} is locked, so Nova will not change its volumes.");
        let evidence = vec![format!("Nova shows it locked, and {}", nova.status)];
        return Some(cause(
            CauseId::ServerLocked,
            Observed,
            summary,
            evidence,
            openstack("server show", about.server_id()),
        ));
    }
    // A server that is merely stopped or shelved can have its volumes changed.
    let refuses = matches!(nova.status.as_str(), "ERROR" | "SUSPENDED" | "RESCUE");
    let summary = format!("Server {name} is {}, so Nova will not change its volumes.", nova.status);
    guest::not_running(about, guest).filter(|_| refuses).map(|cause| Cause { summary: summary.into(), ..cause })
}

fn other_object(about: &BlockerContext) -> Option<Cause> {
    let resource = about.waiting.resource;
    let service_of = |written: &'_ str| Some(written.strip_prefix("OS::")?.split_once("::")?.0.to_owned());
    // An environment gives Heat's own types any name, but a name that is a real service's says what it stands for.
    let is_service = |name: &String| SERVICES.contains(&name.as_str());
    let service = service_of(resource.real_type())
        .filter(is_service)
        .or_else(|| service_of(&resource.written_type).filter(is_service))?;
    if about.waiting.kind != Kind::Other || resource.is_container() || about.waiting.tries.is_some() {
        return None;
    }
    let noun = short_type(&resource.written_type);
    let object = resource.physical_id.as_ref().map_or(noun.to_owned(), |id| format!("{noun} {id}"));
    let waits = if about.context.run.is_running() { "is waiting" } else { "was waiting" };
    let (confidence, state, evidence) = match about.wait.and_then(|wait| wait.object_status.as_ref()) {
        Some(status) if status.starts_with("PENDING") || *status == "BUILD" => {
            (Observed, format!("is still {status}"), format!("{object} is {status}"))
        }
        None if about.waited() >= PENDING_AFTER => {
            (Likely, "has not settled".to_owned(), format!("Heat has waited {} for {object}", span(about.waited())))
        }
        _ => return None,
    };
    let summary = format!("Heat {waits} for {service}, where the {noun} {state}.");
    let next = openstack("stack event list", &about.waiting.branch.id);
    Some(cause(CauseId::ServiceSlow, confidence, summary, vec![evidence], next))
}

fn service_slow(about: &BlockerContext) -> Option<Cause> {
    let resource = about.waiting.resource;
    let object = || {
        Some((
            about.wait?.object_id.as_ref().or(about.waiting.resource.physical_id.as_ref())?,
            about.wait?.object_status.as_ref()?,
        ))
    };
    let (service, noun, verb, id, state) = match about.waiting.kind {
        Kind::Server => {
            let nova = about.guest?.nova.as_ref().filter(|nova| nova.status == "BUILD" || nova.task.is_some())?;
            let task = nova.task.as_ref().map(|task| format!(" ({task})")).unwrap_or_default();
            ("Nova", "server", "server event list", about.server_id(), format!("{}{task}", nova.status))
        }
        Kind::Volume => {
            let (id, status) = object().filter(|(_, status)| {
                status.ends_with("ing") && !status.starts_with("error") || OTHER_BUSY_VOLUMES.contains(&status.as_str())
            })?;
            ("Cinder", "volume", "volume show", id.as_str(), status.to_string())
        }
        Kind::LoadBalancer => {
            let (id, status) = object().filter(|(_, status)| status.starts_with("PENDING_"))?;
            ("Octavia", "load balancer", "loadbalancer status show", id.as_str(), status.to_string())
        }
        _ => return None,
    };
    let is_waiting = resource.status == Status::InProgress && about.context.run.is_running();
    // The clean-up after a failure is not what the action waited for.
    if !is_waiting && resource.action != Action::Delete && state.to_lowercase().contains("delet") {
        return None;
    }
    let waits = if is_waiting { "is waiting" } else { "was waiting" };
    let summary = format!("Heat {waits} for {service}, where the {noun} is still {state}.");
    Some(cause(CauseId::ServiceSlow, Observed, summary, vec![format!("{noun} {id} is {state}")], openstack(verb, id)))
}
