//! What has the guest's agent done so far?

use std::time::Duration;

use super::{Case, cause, openstack};
use crate::report::Confidence::{Likely, Observed};
use crate::report::{Cause, CauseId, Kind};
use crate::state::Status;
use crate::text::shell_word;
use crate::wording::span;

/// An idle agent polls at least every 30 s.
const POLL_GAP: Duration = Duration::from_secs(90);

pub(super) fn causes(case: &Case, is_guest_broken: bool) -> Option<Cause> {
    match case.waiting.kind {
        Kind::WaitCondition => signals_partial(case),
        _ if is_guest_broken => None,
        _ => never_called(case).or_else(|| queued_behind(case)).or_else(|| script_running(case)),
    }
}

fn list_deployments(case: &Case) -> String {
    format!("openstack software deployment list --long --server={}", shell_word(case.server_id()))
}

fn signals_partial(case: &Case) -> Option<Cause> {
    let signals = case.blocker.signals.filter(|signals| (1..signals.expected).contains(&signals.received))?;
    let summary = format!(
        "Only {} of {} signals came, so the way back works: look at the senders that are left.",
        signals.received, signals.expected
    );
    let evidence = vec![format!("the handle holds {} of {} successes", signals.received, signals.expected)];
    Some(cause(
        CauseId::SignalsPartial,
        Observed,
        summary,
        evidence,
        openstack("stack event list", &case.waiting.branch.id),
    ))
}

fn never_called(case: &Case) -> Option<Cause> {
    let calls = case.guest?.calls?;
    let covered_from = calls.covered_from.filter(|&from| from <= case.waiting.since)?;
    // A call made before the wait began may be the one that fetched an earlier script, which is still running.
    let has_called = calls.last.is_some_and(|last| last >= case.scene.run.started_at) || case.last_answer().is_some();
    (!has_called).then(|| {
        let summary = format!("The agent on {} has not asked Heat for its deployments.", case.server_name());
        let evidence =
            vec![format!("the access logs of every API node show no poll from it, and go back to {covered_from}")];
        cause(
            CauseId::AgentNeverCalled,
            Observed,
            summary,
            evidence,
            openstack("console log show --lines 200", case.server_id()),
        )
    })
}

fn queued_behind(case: &Case) -> Option<Cause> {
    let ours = case.record()?;
    let ahead = case
        .guest?
        .deployments
        .iter()
        .filter(|other| other.status == Status::InProgress && other.changed_at < ours.changed_at);
    let first = ahead.min_by_key(|other| other.changed_at)?;
    let summary =
        format!("An earlier deployment on {} has not finished, and its agent runs one at a time.", case.server_name());
    let evidence = vec![format!("deployment {} has waited since {}", first.id, first.changed_at)];
    Some(cause(CauseId::QueuedBehind, Likely, summary, evidence, list_deployments(case)))
}

fn script_running(case: &Case) -> Option<Cause> {
    let since = case.waiting.since;
    let calls = case.guest?.calls.unwrap_or_default();
    let evidence = match calls.last.filter(|&last| last >= since) {
        // An agent does not poll while a script runs.
        Some(last) if calls.before_last >= Some(since) && case.scene.now.since(last) < POLL_GAP => return None,
        Some(last) => format!("its last poll was {} after the wait began", span(last.since(since))),
        None => {
            let answer = case.last_answer()?;
            format!("it answered deployment {} at {}", answer.id, answer.changed_at)
        }
    };
    let summary = format!(
        "The agent on {} has reached Heat, so this script is still running, or died silently.",
        case.server_name()
    );
    Some(cause(CauseId::ScriptRunning, Likely, summary, vec![evidence], list_deployments(case)))
}
