//! Records what changed between two reports of a stack: one line in the log, and the counters.

use std::collections::{HashMap, HashSet};

use crate::model::observation::Observation;
use crate::model::report::{Report, Verdict};
use crate::model::status::Status;
use crate::model::wording;
use crate::outputs::metrics::Counters;

pub fn record(before: &Report, after: &Report, observation: &Observation, counters: &Counters) {
    log(before, after);
    count_outcome(before, after, counters);
    time_finished_waits(before, after, observation, counters);
}

fn log(before: &Report, after: &Report) {
    let gist = |report: &Report| {
        (report.verdict, report.stack.action, report.primary_blocker().map(|primary| primary.path.clone()))
    };
    if gist(before) == gist(after) {
        return;
    }
    let stack = &after.stack;
    let blocked = wording::blocked_by(after).map(|by| format!(": {by}")).unwrap_or_default();
    let cause = after.causes.first().map(|cause| format!("; {} {}", cause.confidence, cause.id)).unwrap_or_default();
    let line = format!(
        "{} ({}, project {}) {}{blocked}{cause}",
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
    if before.stack.status != Status::InProgress {
        return;
    }
    let failure =
        after.setback.as_deref().filter(|new| before.setback.as_ref().is_none_or(|old| old.ended_at != new.ended_at));
    let outcome = match failure {
        Some(failure) if failure.action == before.stack.action => failure.verdict,
        _ if after.verdict == Verdict::Completed => Verdict::Completed,
        _ => return,
    };
    counters.outcomes.with_label_values(&[<&str>::from(outcome)]).inc();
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
