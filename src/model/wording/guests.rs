//! What is known of a blocker's guest, and of the guests around it.

use super::{count, span};
use crate::model::checkpoint::{CheckpointId, State};
use crate::model::report::Blocker;
use crate::time::Time;

const MAX_SENDERS_NAMED: usize = 3;

/// Labelled lines, such as `Known` and `it has reached Heat (18 min ago), but not whether its agent has polled`.
pub fn guest_lines(blocker: &Blocker, now: Time) -> Vec<(&'static str, String)> {
    let lines = [("Known", how_far(blocker, now)), ("Senders", senders(blocker)), ("Others", others(blocker, now))];
    lines.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
}

fn claim(id: CheckpointId) -> &'static str {
    match id {
        CheckpointId::ServerRunning => "its server runs",
        CheckpointId::Booted => "it has booted",
        CheckpointId::OnNetwork => "it is on the network",
        CheckpointId::ReachedHeat => "it has reached Heat",
        CheckpointId::AgentPolled => "its agent has polled",
    }
}

/// The furthest checkpoint that has passed, and the first that has not.
fn how_far(blocker: &Blocker, now: Time) -> Option<String> {
    let all = &blocker.checkpoints;
    let reached = all.iter().rfind(|checkpoint| checkpoint.state == State::Passed).map(|passed| {
        let age = passed.at.map(|at| format!(" ({} ago)", span(now.since(at)))).unwrap_or_default();
        format!("{}{age}", claim(passed.id))
    });
    let failed = all.iter().find(|checkpoint| checkpoint.state == State::Failed);
    let unknown = all.iter().find(|checkpoint| checkpoint.state == State::Unknown);
    match (reached, failed.and_then(|failed| failed.evidence.as_ref()), unknown) {
        (None, failure, _) => failure.map(ToString::to_string),
        (Some(reached), Some(failure), _) => Some(format!("{reached}, but {failure}")),
        (Some(reached), None, Some(next)) => Some(format!("{reached}, but not whether {}", claim(next.id))),
        (Some(reached), None, None) => Some(reached),
    }
}

fn senders(blocker: &Blocker) -> Option<String> {
    let named = |signalled, verb| {
        let senders = blocker.senders.iter().filter(|sender| sender.signalled == signalled);
        let names: Vec<&str> = senders.map(|sender| sender.name.as_ref().unwrap_or(&sender.id).as_str()).collect();
        let (shown, rest) = names.split_at(names.len().min(MAX_SENDERS_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!names.is_empty()).then(|| format!("{}{more} {verb}", shown.join(", ")))
    };
    let parts = [
        named(Some(true), "signalled"),
        named(Some(false), "did not signal"),
        named(None, "may have signalled (the signals name no server)"),
    ];
    (blocker.senders.len() > 1).then(|| parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

fn others(blocker: &Blocker, now: Time) -> Option<String> {
    let members = Some(blocker.alike_answered as usize).filter(|&answered| answered > 0);
    let parts = [
        members.map(|answered| format!("{} of this group answered", count(answered, "other member"))),
        blocker.others_answered_at.map(|at| format!("another stack's guest got through {} ago", span(now.since(at)))),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|line| !line.is_empty())
}
