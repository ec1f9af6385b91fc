//! What has the guest's agent done so far?

use std::time::Duration;

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::Deployment;
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::model::wording::span;
use crate::text::shell_word;

/// An idle agent polls at least every 30 s.
const POLL_GAP: Duration = Duration::from_secs(90);

/// With `is_explained`, the guest is broken or its signal was refused, so the agent's silence says nothing more.
pub(super) fn causes(about: &BlockerContext, is_explained: bool) -> Vec<Cause> {
    let causes = match about.waiting.kind {
        Kind::WaitCondition => [signals_partial(about), None],
        _ if is_explained => [None, None],
        _ => match never_called(about).or_else(|| polls_refused(about)).or_else(|| idle(about)) {
            Some(cause) => [Some(cause), None],
            None => [queued_behind(about), script_running(about)],
        },
    };
    causes.into_iter().flatten().collect()
}

pub(super) fn signal_refused(about: &BlockerContext) -> Option<Cause> {
    // A handle takes signals before its wait condition begins.
    let from =
        if about.waiting.kind == Kind::WaitCondition { about.context.run.started_at } else { about.waiting.since };
    let (at, status) = about.wait?.signal_refused.filter(|&(at, _)| from <= at && at <= about.context.now)?;
    let hint = if matches!(status, 401 | 403) { " Its token or signed URL may have expired." } else { "" };
    let summary = format!("The guest sent its signal, and Heat answered it with status {status}.{hint}");
    let evidence = vec![format!("the access log shows the signal at {at}, and none that succeeded after it")];
    Some(cause(
        CauseId::SignalRefused,
        Observed,
        summary,
        evidence,
        openstack("stack event list", &about.waiting.branch.id),
    ))
}

fn polls_refused(about: &BlockerContext) -> Option<Cause> {
    let calls = about.guest?.calls?;
    let (at, status) = calls.refused.filter(|&(at, status)| status >= 500 && at >= about.waiting.since)?;
    (Some(at) > calls.last).then(|| {
        let summary = format!("The agent on {} reaches Heat's address, which answers {status}.", about.server_name());
        let evidence = vec![format!("the access log shows its last poll at {at}")];
        cause(CauseId::CallbackServiceDown, Observed, summary, evidence, "openstack orchestration service list".into())
    })
}

/// An agent does not poll while a script runs.
fn is_polling(about: &BlockerContext) -> bool {
    let calls = about.guest.and_then(|guest| guest.calls).unwrap_or_default();
    calls.before_last >= Some(about.waiting.since)
        && calls.last.is_some_and(|last| about.context.now.since(last) < POLL_GAP)
}

fn idle(about: &BlockerContext) -> Option<Cause> {
    let last =
        about.guest?.calls?.last.filter(|&last| is_polling(about) && last.since(about.waiting.since) >= POLL_GAP)?;
    let group = about.wait?.way_back.as_ref().and_then(|way| way.config_group.as_ref());
    let summary = format!(
        "The agent on {} keeps polling and runs nothing: it has no hook for {}, or its one signal was lost.",
        about.server_name(),
        group.map_or("this config's group".to_owned(), |group| format!("the group \"{group}\"")),
    );
    let evidence = vec![format!("it still polled {} after the wait began", span(last.since(about.waiting.since)))];
    Some(cause(CauseId::AgentIdle, Observed, summary, evidence, list_deployments(about)))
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

pub(super) fn never_called(about: &BlockerContext) -> Option<Cause> {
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

/// The other deployments that wait on the same server.
fn beside<'a>(about: &'a BlockerContext) -> impl Iterator<Item = &'a Deployment> {
    let records = about.guest.into_iter().flat_map(|guest| &guest.deployments);
    records.filter(|other| {
        other.status == Status::InProgress && Some(&other.id) != about.waiting.resource.physical_id.as_ref()
    })
}

/// The agent takes them in the order of their configs' names, so their times do not say which one it is in.
fn queued_behind(about: &BlockerContext) -> Option<Cause> {
    let is_at_work = (about.has_polled() || about.last_answer().is_some()) && !is_polling(about);
    let ours = about.record().filter(|_| is_at_work)?;
    let other = beside(about)
        .filter(|other| other.changed_at <= ours.changed_at + POLL_GAP)
        .min_by_key(|other| other.changed_at)?;
    let summary = format!(
        "Several deployments wait on {}, whose agent runs one at a time. One script may be waiting for another.",
        about.server_name()
    );
    let evidence = vec![format!("deployment {} has waited since {}", other.id, other.changed_at)];
    Some(cause(CauseId::QueuedBehind, Likely, summary, evidence, list_deployments(about)))
}

fn script_running(about: &BlockerContext) -> Option<Cause> {
    let since = about.waiting.since;
    let is_behind_older = beside(about).any(|other| other.changed_at + POLL_GAP < since);
    if is_polling(about) || is_behind_older {
        return None;
    }
    let evidence = match about.guest?.calls.and_then(|calls| calls.last).filter(|&last| last >= since) {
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
