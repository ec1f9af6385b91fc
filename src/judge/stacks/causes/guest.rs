//! Is the server running, set up for deployments, and did its guest boot?

use std::time::Duration;

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{Agent, ConsolePhrase, Guest, SILENT_AFTER, Traffic};
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::text::shell_word;

const NOT_RUNNING: [&str; 9] =
    ["SHUTOFF", "ERROR", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "SOFT_DELETED", "DELETED", "RESCUE"];
/// Bytes a second. A busy network's broadcasts stay below this.
const DOWNLOADS_FROM: u64 = 32 << 10;
/// A host reports every 10 s, so it may have lived a little longer than its last report.
const OUTLIVES_REPORT_BY: Duration = Duration::from_secs(60);

pub(super) fn is_about_guest(id: CauseId) -> bool {
    matches!(id, CauseId::ServerNotRunning | CauseId::AgentNotConfigured | CauseId::GuestBootFailed)
}

pub(super) fn causes(about: &BlockerContext) -> Vec<Cause> {
    let Some(guest) = about.guest else { return Vec::new() };
    let sightings = guest.console.iter().filter_map(|sighting| on_console(about, sighting));
    not_running(about, guest)
        .into_iter()
        .chain(not_configured(about, guest))
        .chain(sightings)
        .chain(by_traffic(about, guest))
        .collect()
}

/// It has run for long enough to have asked for an address, and its interfaces have sent nothing.
pub(super) fn has_sent_nothing(about: &BlockerContext, guest: &Guest) -> bool {
    // An interface with no counters, such as an SR-IOV one, may be carrying it all.
    let is_mute = |traffic: Traffic| {
        traffic.sent_packets == 0
            && traffic.interfaces >= guest.ports.len()
            && traffic.at.since(about.waiting.since) >= SILENT_AFTER
    };
    guest.is_silent() && about.is_new_server() && guest.traffic.is_some_and(is_mute)
}

fn by_traffic(about: &BlockerContext, guest: &Guest) -> Option<Cause> {
    let (traffic, name) = (guest.traffic?, about.server_name());
    let (id, summary) = if has_sent_nothing(about, guest) && !guest.boot.has_booted {
        (
            CauseId::GuestBootFailed,
            format!("Server {name} has not sent one packet: it did not boot, or has no network."),
        )
    } else if has_sent_nothing(about, guest) {
        (CauseId::GuestNetworkFailed, format!("Server {name} has booted, but has not sent one packet."))
    } else {
        let is_downloading = traffic.is_more_than_a_boots() && about.is_new_server();
        let rate = traffic.bytes_per_second.filter(|&rate| is_downloading && rate >= DOWNLOADS_FROM)?;
        let summary =
            format!("Server {name} still receives {}/s, so it may be pulling images or packages.", bytes(rate));
        (CauseId::GuestStillDownloading, summary)
    };
    Some(cause(
        id,
        Likely,
        summary,
        vec![counters(traffic)],
        openstack("console log show --lines 200", about.server_id()),
    ))
}

pub(super) fn counters(traffic: Traffic) -> String {
    format!("it has sent {} packets and received {}", traffic.sent_packets, bytes(traffic.received_bytes))
}

fn bytes(count: u64) -> String {
    if count < 10 << 20 { format!("{} KiB", count >> 10) } else { format!("{} MiB", count >> 20) }
}

pub(super) fn not_running(about: &BlockerContext, guest: &Guest) -> Option<Cause> {
    let name = about.server_name();
    // What was done to a server after the action ended is not why it ended.
    let changed_at = guest.nova.as_ref().and_then(|nova| Some(nova.last_action.as_ref()?.1));
    if about.context.run.ended_at.is_some_and(|end| guest.is_gone || changed_at > Some(end)) {
        return None;
    }
    let (summary, evidence) = match &guest.nova {
        _ if guest.is_gone => {
            (format!("Server {name} no longer exists in Nova."), vec!["Nova answers 404 for it".to_owned()])
        }
        Some(nova) if NOT_RUNNING.contains(&nova.status.as_str()) && nova.task.is_none() => {
            let fault = nova.fault.as_ref().map(|fault| format!("Nova's fault: {fault}"));
            let action = nova.last_action.as_ref().map(|(action, at)| format!("its last action was {action}, at {at}"));
            let state = format!("Nova shows {} with no task under way", nova.status);
            let summary = match nova.status.as_str() {
                "RESCUE" => format!("Server {name} is in RESCUE, so it runs a rescue image instead of its own disk."),
                status => format!("Server {name} is {status}, so nothing on it can signal."),
            };
            (summary, [Some(state), fault, action].into_iter().flatten().collect())
        }
        _ => return None,
    };
    Some(cause(
        CauseId::ServerNotRunning,
        Observed,
        summary,
        evidence,
        openstack("server event list", about.server_id()),
    ))
}

pub(super) fn host_down(about: &BlockerContext) -> Option<Cause> {
    let guest = about.guest?;
    let down = guest.host_down.filter(|down| !down.are_all_down)?;
    let (host, name) = (guest.nova.as_ref()?.host.as_ref()?, about.server_name());
    // A host that died after the action ended is not why it ended.
    if about
        .context
        .run
        .ended_at
        .is_some_and(|end| down.last_report.is_none_or(|report| report + OUTLIVES_REPORT_BY > end))
    {
        return None;
    }
    let (confidence, consequence) = if matches!(about.waiting.kind, Kind::Server | Kind::Volume) {
        if about.waiting.resource.status != Status::InProgress && !about.was_cut_short() {
            return None;
        }
        (Observed, format!("Nova cannot work on server {name}"))
    } else {
        // Guests outlive nova-compute, and one that has called since shows that the host itself is up.
        let last_poll = guest.calls.and_then(|calls| calls.last);
        let last_heard = about.last_answer().map(|answer| answer.changed_at).max(last_poll);
        let is_alive = down.last_report.is_some_and(|report| last_heard > Some(report + OUTLIVES_REPORT_BY));
        if is_alive || !about.awaits_signal() {
            return None;
        }
        (Likely, format!("server {name} may not be running, whatever its status says"))
    };
    let since = down.last_report.map(|at| format!(", and last reported at {at}")).unwrap_or_default();
    Some(cause(
        CauseId::ComputeHostDown,
        confidence,
        format!("Nova counts compute host {host} as down, so {consequence}."),
        vec![format!("nova-compute on {host} is down{since}")],
        format!("openstack compute service list --long --host={}", shell_word(host)),
    ))
}

fn not_configured(about: &BlockerContext, guest: &Guest) -> Option<Cause> {
    // An agent baked into the image needs no set-up from Heat, and shows itself by answering.
    let has_answered = guest.deployments.iter().any(|deployment| deployment.answered);
    (about.waiting.kind == Kind::SoftwareDeployment && guest.agent == Some(Agent::NotConfigured) && !has_answered).then(
        || {
            let name = about.server_name();
            let summary = format!(
                "Server {name} was never told to fetch deployments: its user_data_format is not SOFTWARE_CONFIG."
            );
            let evidence = vec!["its metadata in Heat has no os-collect-config section".to_owned()];
            cause(
                CauseId::AgentNotConfigured,
                Observed,
                summary,
                evidence,
                openstack("stack template show", &about.waiting.branch.id),
            )
        },
    )
}

fn on_console(about: &BlockerContext, sighting: &ConsolePhrase) -> Option<Cause> {
    // After the first boot the console's text may be months old. Only a boot that died still tells us something.
    let is_first_boot = about.is_new_server();
    let has_got_through = about.last_answer().is_some() || about.guest?.calls.is_some_and(|calls| calls.last.is_some());
    let (confidence, what) = match sighting.cause {
        CauseId::GuestBootFailed => (Observed, "did not boot"),
        CauseId::GuestNetworkFailed if is_first_boot && !has_got_through => {
            (Likely, "could not reach something that it needs")
        }
        CauseId::GuestScriptFailed if is_first_boot && about.last_answer().is_none() => {
            (Likely, "had a start-up script fail")
        }
        _ => return None,
    };
    let summary = format!("Server {} {what}: its console shows \"{}\".", about.server_name(), sighting.phrase);
    let evidence = vec![format!("the latest boot printed \"{}\"", sighting.phrase)];
    Some(cause(
        sighting.cause,
        confidence,
        summary,
        evidence,
        openstack("console log show --lines 200", about.server_id()),
    ))
}
