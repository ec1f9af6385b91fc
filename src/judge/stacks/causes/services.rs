//! Is Heat waiting for another service?

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::Observed;
use crate::model::cause::{Cause, CauseId};
use crate::model::report::Kind;

pub(super) fn service_slow(about: &BlockerContext) -> Option<Cause> {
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
                status.ends_with("ing") && !status.starts_with("error") || **status == "reserved"
            })?;
            ("Cinder", "volume", "volume show", id.as_str(), status.to_string())
        }
        Kind::LoadBalancer => {
            let (id, status) = object().filter(|(_, status)| status.starts_with("PENDING_"))?;
            ("Octavia", "load balancer", "loadbalancer status show", id.as_str(), status.to_string())
        }
        _ => return None,
    };
    let summary = format!("Heat is waiting for {service}, where the {noun} is still {state}.");
    Some(cause(CauseId::ServiceSlow, Observed, summary, vec![format!("{noun} {id} is {state}")], openstack(verb, id)))
}
