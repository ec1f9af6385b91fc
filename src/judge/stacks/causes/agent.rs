//! What has the guest's agent done so far?

use std::time::Duration;

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::model::wording::span;
use crate::text::shell_word;

/// An idle agent polls at least every 30 s.
const POLL_GAP: Duration = Duration::from_secs(90);

pub(super) fn causes(about: &BlockerContext, is_guest_broken: bool) -> Option<Cause> {
    match about.waiting.kind {
        Kind::WaitCondition => signals_partial(about),
        _ if is_guest_broken => None,
        _ => never_called(about).or_else(|| queued_behind(about)).or_else(|| script_running(about)),
    }
}

fn list_deployments(about: &BlockerContext) -> String {
    format!("openstack software deployment list --long --server={}", shell_word(about.server_id()))
}

fn signals_partial(about: &BlockerContext) -> Option<Cause> {
    let signals = about.blocker.signals.filter(|signals| (1..signals.expected).contains(&signals.received))?;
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
        openstack("stack event list", &about.waiting.branch.id),
    ))
}

fn never_called(about: &BlockerContext) -> Option<Cause> {
    let calls = about.guest?.calls?;
    let covered_from = calls.covered_from.filter(|&from| from <= about.waiting.since)?;
    // A call made before the wait began may be the one that fetched an earlier script, which is still running.
    let has_called = about.has_polled()
        || about.last_answer().is_some()
        || calls.refused.is_some_and(|(at, _)| at >= about.context.run.started_at)
        || calls.has_unreadable;
    (!has_called).then(|| {
        let summary = format!("The agent on {} has not asked Heat for its deployments.", about.server_name());
        let evidence =
            vec![format!("the access logs of every API node show no poll from it, and go back to {covered_from}")];
        cause(
            CauseId::AgentNeverCalled,
            Observed,
            summary,
            evidence,
            openstack("console log show --lines 200", about.server_id()),
        )
    })
}

fn queued_behind(about: &BlockerContext) -> Option<Cause> {
    let ours = about.record()?;
    let ahead = about
        .guest?
        .deployments
        .iter()
        .filter(|other| other.status == Status::InProgress && other.changed_at < ours.changed_at);
    let first = ahead.min_by_key(|other| other.changed_at)?;
    let summary =
        format!("An earlier deployment on {} has not finished, and its agent runs one at a time.", about.server_name());
    let evidence = vec![format!("deployment {} has waited since {}", first.id, first.changed_at)];
    Some(cause(CauseId::QueuedBehind, Likely, summary, evidence, list_deployments(about)))
}

fn script_running(about: &BlockerContext) -> Option<Cause> {
    let since = about.waiting.since;
    let calls = about.guest?.calls.unwrap_or_default();
    let evidence = match calls.last.filter(|&last| last >= since) {
        // An agent does not poll while a script runs.
        Some(last) if calls.before_last >= Some(since) && about.context.now.since(last) < POLL_GAP => return None,
        Some(last) => format!("its last poll was {} after the wait began", span(last.since(since))),
        None => {
            let answer = about.last_answer()?;
            format!("it answered deployment {} at {}", answer.id, answer.changed_at)
        }
    };
    let summary = format!(
        "The agent on {} has reached Heat, so this script is still running, or died silently.",
        about.server_name()
    );
    Some(cause(CauseId::ScriptRunning, Likely, summary, vec![evidence], list_deployments(about)))
}
