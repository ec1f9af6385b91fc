//! Is Heat waiting for another service?

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::Observed;
use crate::model::cause::{Cause, CauseId};
use crate::model::report::Kind;
use crate::model::status::{Action, Status};

/// Cinder's states of work that do not end in "ing".
const OTHER_BUSY_VOLUMES: [&str; 3] = ["reserved", "restoring-backup", "backing-up"];

pub(super) fn service_slow(about: &BlockerContext) -> Option<Cause> {
    let resource = about.waiting.resource;
    if resource.status != Status::InProgress && !about.was_cut_short() {
        return None;
    }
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
