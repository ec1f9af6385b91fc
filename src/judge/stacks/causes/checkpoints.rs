//! How far did the guest get?

use super::{BlockerContext, guest};
use crate::model::cause::CauseId;
use crate::model::checkpoint::Checkpoint;
use crate::model::checkpoint::CheckpointId::*;
use crate::model::checkpoint::State::{self, Failed, Passed, Unknown};
use crate::model::observation::Guest;
use crate::text::Text;
use crate::time::Time;

/// A state, its evidence, and the evidence's time.
type Finding = Option<(State, String, Option<Time>)>;

pub(super) fn of(about: &BlockerContext) -> Vec<Checkpoint> {
    let unread = Guest::default();
    let guest = about.guest.unwrap_or(&unread);
    let findings = [
        (ServerRunning, server_running(about, guest)),
        (Booted, booted(about, guest)),
        (OnNetwork, on_network(about, guest)),
        (ReachedHeat, reached_heat(about, guest)),
        (AgentPolled, agent_polled(about, guest)),
    ];
    let furthest = findings.iter().rposition(|(_, finding)| matches!(finding, Some((Passed, ..))));
    let checkpoints = findings.into_iter().enumerate().map(|(place, (id, finding))| match finding {
        None | Some((Unknown, ..)) if Some(place) < furthest => {
            Checkpoint { id, state: Passed, evidence: Some(Text::shared("a later checkpoint has passed")), at: None }
        }
        Some((state, evidence, at)) => Checkpoint { id, state, evidence: Some(Text::shared(&evidence)), at },
        None => Checkpoint { id, state: Unknown, evidence: None, at: None },
    });
    checkpoints.collect()
}

fn server_running(about: &BlockerContext, guest: &Guest) -> Finding {
    if let Some(cause) = guest::not_running(about, guest) {
        return Some((Failed, cause.evidence.first()?.to_string(), None));
    }
    let status = &guest.nova.as_ref()?.status;
    Some(match guest.host_down {
        Some(_) => (Unknown, format!("Nova shows {status}, but counts its host as down"), None),
        None => (if *status == "ACTIVE" { Passed } else { Unknown }, format!("Nova shows {status}"), None),
    })
}

fn console_shows(guest: &Guest, cause: CauseId) -> Finding {
    let sighting = guest.console.iter().find(|sighting| sighting.cause == cause)?;
    Some((Failed, format!("its console shows \"{}\"", sighting.phrase), None))
}

fn booted(about: &BlockerContext, guest: &Guest) -> Finding {
    console_shows(guest, CauseId::GuestBootFailed).or_else(|| match guest.traffic {
        _ if guest.boot.has_booted => Some((Passed, "its console shows that user space started".into(), None)),
        Some(traffic) if traffic.sent_packets > 0 => Some((Passed, guest::counters(traffic), None)),
        // No boot and no network look alike from here.
        _ => guest::has_sent_nothing(about, guest).then(|| (Unknown, "it has sent no packet".into(), None)),
    })
}

fn on_network(about: &BlockerContext, guest: &Guest) -> Finding {
    let failure =
        console_shows(guest, CauseId::GuestNetworkFailed).filter(|_| about.is_new_server() && guest.is_silent());
    match guest.traffic {
        _ if guest.boot.has_metadata => Some((Passed, "its console shows that it fetched its metadata".into(), None)),
        _ if guest::has_sent_nothing(about, guest) => Some((Failed, "it has sent no packet".into(), None)),
        Some(traffic) if traffic.is_more_than_a_boots() && traffic.sent_packets > 0 => {
            Some((Passed, guest::counters(traffic), None))
        }
        traffic => failure.or_else(|| Some((Unknown, guest::counters(traffic?), None))),
    }
}

fn reached_heat(about: &BlockerContext, guest: &Guest) -> Finding {
    let calls = guest.calls.unwrap_or_default();
    let senders = about.wait.map_or(&[][..], |wait| &wait.senders);
    let has_signalled = senders.iter().any(|it| Some(&it.id) == about.server_id && it.signalled == Some(true));
    let refused_signal = about.wait.and_then(|wait| wait.signal_refused).filter(|_| senders.len() <= 1);
    let signs = [
        guest.last_answer().map(|answer| (Some(answer.changed_at), format!("it answered deployment {}", answer.id))),
        guest.signalled.as_ref().map(|(name, at)| (*at, format!("it completed the wait condition {name}"))),
        has_signalled.then(|| (None, "it has signalled this wait condition".to_owned())),
        calls.last.map(|at| (Some(at), "the access log shows its poll".to_owned())),
        calls.refused.map(|(at, status)| (Some(at), format!("its poll arrived, and got status {status}"))),
        refused_signal.map(|(at, status)| (Some(at), format!("its signal arrived, and got status {status}"))),
    ];
    signs.into_iter().flatten().max().map(|(at, evidence)| (Passed, evidence, at))
}

fn agent_polled(about: &BlockerContext, guest: &Guest) -> Finding {
    let poll = guest.calls.and_then(|calls| calls.last).filter(|_| about.has_polled());
    let signs = [
        about.last_answer().map(|answer| (answer.changed_at, format!("it answered deployment {}", answer.id))),
        poll.map(|at| (at, "the access log shows its poll".to_owned())),
    ];
    match signs.into_iter().flatten().max() {
        Some((at, evidence)) => Some((Passed, evidence, Some(at))),
        None => {
            super::agent::never_called(about).map(|_| (Failed, "the access logs show no poll from it".into(), None))
        }
    }
}
