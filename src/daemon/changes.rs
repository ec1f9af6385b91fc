//! Records what changed between two reports of a stack: one line in the log, and the counters.

use std::collections::{HashMap, HashSet};

use crate::model::observation::Observation;
use crate::model::report::{Failure, Report, Verdict};
use crate::model::status::{Action, Status};
use crate::model::wording;
use crate::outputs::history::was_called_off;
use crate::outputs::metrics::Counters;

pub fn record(before: &Report, after: &Report, observation: &Observation, counters: &Counters) {
    log(before, after);
    count_outcome(before, after, counters);
    time_finished_waits(before, after, observation, counters);
}

pub fn log(before: &Report, after: &Report) {
    let gist = |report: &Report| {
        (report.verdict, report.stack.action, report.primary_blocker().map(|primary| primary.path.clone()))
    };
    if gist(before) == gist(after) {
        return;
    }
    let stack = &after.stack;
    let blocked = wording::blocked_by(after).map(|by| format!(": {by}")).unwrap_or_default();
    let cause = after.causes.first().map(|cause| format!("; {} {}", cause.confidence, cause.id)).unwrap_or_default();
    // It failed between two polls, and the next action has already taken its place.
    let is_unseen = |failure: &&Failure| {
        before.setback.is_none()
            && failure.action != stack.action
            && !stack.is_rolled_back()
            && !was_called_off(failure)
    };
    let unseen = after.setback.as_deref().filter(is_unseen);
    let earlier = unseen.map(|it| format!("; before this, its {} {}", it.action, wording::verdict(it.verdict)));
    let earlier = earlier.unwrap_or_default();
    let line = format!(
        "{} ({}, project {}) {}{blocked}{cause}{earlier}",
        stack.name,
        stack.id,
        stack.project(),
        wording::headline(after)
    );
    let (stack_id, stack_name, project_id) = (stack.id.as_str(), stack.name.as_str(), stack.project_id.as_str());
    let (verdict, blocker) =
        (<&str>::from(after.verdict), after.primary_blocker().map(|primary| primary.path.as_str()));
    if after.verdict.is_stuck() || matches!(after.verdict, Verdict::Failed | Verdict::TimedOut) {
        tracing::warn!(stack_id, stack_name, project_id, verdict, blocker, "{line}");
    } else {
        tracing::info!(stack_id, stack_name, project_id, verdict, blocker, "{line}");
    }
}

fn count_outcome(before: &Report, after: &Report, counters: &Counters) {
    if let Some(outcome) = outcome(before, after) {
        counters.outcomes.with_label_values(&[<&str>::from(outcome)]).inc();
    }
}

/// How the action that was running has ended. None if it runs on, if another replaced it, or if it only took something
/// back: a delete or a rollback that succeeds is no stack completed.
fn outcome(before: &Report, after: &Report) -> Option<Verdict> {
    let action = before.stack.action;
    if before.stack.status != Status::InProgress {
        return None;
    }
    let is_new = |new: &Failure| before.setback.as_ref().is_none_or(|old| old.ended_at != new.ended_at);
    let mut failures = after.setback.as_deref().into_iter().chain(after.earlier_setback.as_deref());
    if let Some(failure) = failures.find(|failure| failure.action == action && is_new(failure)) {
        return Some(failure.verdict);
    }
    let is_own_end = after.stack.action == action && after.verdict.has_ended();
    let is_undoing = matches!(action, Action::Delete | Action::Rollback) && after.stack.status == Status::Complete;
    (is_own_end && !is_undoing).then_some(after.verdict)
}

fn time_finished_waits(before: &Report, after: &Report, observation: &Observation, counters: &Counters) {
    let still: HashSet<_> = after.blockers.iter().map(|blocker| &blocker.path).collect();
    let gone: HashMap<_, _> =
        before.blockers.iter().filter(|old| !still.contains(&old.path)).map(|old| (&old.path, old)).collect();
    if gone.is_empty() {
        return;
    }
    observation.run.root.visit(&mut |place| {
        if let (Some(old), Some(end), true) =
            (gone.get(&place.path()), place.resource.ended_at, place.resource.is_complete())
        {
            counters
                .wait_duration
                .with_label_values(&[<&str>::from(old.kind)])
                .observe(end.since(old.since).as_secs_f64());
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::report::Stack;

    fn state(action: Action, status: Status, verdict: Verdict) -> Report {
        Report { stack: Stack { action, status, ..Stack::default() }, verdict, ..Report::default() }
    }

    #[test]
    fn only_the_action_that_was_running_has_an_outcome() {
        use Action::{Create, Delete, Rollback};
        use Status::{Complete, Failed, InProgress};
        for (was, after, expected) in [
            (Create, state(Create, Complete, Verdict::Completed), Some(Verdict::Completed)),
            (Create, state(Create, InProgress, Verdict::Stalled), None),
            (Create, state(Delete, Complete, Verdict::Completed), None),
            (Delete, state(Delete, Complete, Verdict::Completed), None),
            (Delete, state(Delete, Failed, Verdict::Failed), Some(Verdict::Failed)),
            (Rollback, state(Rollback, Complete, Verdict::Failed), None),
            (Rollback, state(Rollback, Failed, Verdict::TimedOut), Some(Verdict::TimedOut)),
        ] {
            assert_eq!(outcome(&state(was, InProgress, Verdict::Stalled), &after), expected, "{was}, then {after:?}");
            assert_eq!(outcome(&after, &after), None, "it is counted once");
        }
    }
}
