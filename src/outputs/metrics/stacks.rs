//! The series of running and recently failed stacks.

use strum::IntoEnumIterator;

use super::{Exposition, labels};
use crate::model::report::{Report, Verdict};
use crate::outputs::View;

pub fn write(out: &mut Exposition, view: &View) {
    let (snapshot, settings, now) = (view.snapshot, view.settings, view.cloud_now());
    let mut totals = vec![0_usize; Verdict::iter().len()];
    let (mut stacks, mut left_out) = (Vec::with_capacity(snapshot.stacks.len()), 0);
    let is_alerting = |report: &Report| report.is_incident(now, settings.failed_for);
    let mut room =
        settings.metrics.max_stacks.0.saturating_sub(snapshot.reports().filter(|report| is_alerting(report)).count());
    for report in snapshot.reports() {
        totals[report.verdict as usize] += 1;
        if !is_alerting(report) {
            if matches!(report.verdict, Verdict::Completed | Verdict::Abandoned) {
                continue;
            }
            if room == 0 {
                left_out += 1;
                continue;
            }
            room -= 1;
        }
        stacks.push((labels_of(report), report));
    }
    out.gauge("stacks", "Running and recently ended root stacks.");
    for verdict in Verdict::iter() {
        out.series("", &[("verdict", verdict.into())], totals[verdict as usize]);
    }
    out.gauge("stacks_without_series", "Stacks that metrics.max_stacks leaves out.").value(Some(left_out));

    out.gauge("stack_verdict", "1 for the stack's current verdict.");
    for (labels, report) in &stacks {
        out.series(labels, &[("verdict", report.verdict.into())], 1);
    }
    out.gauge("stack_deadline_timestamp_seconds", "When Heat will time the action out.");
    for (labels, deadline) in stacks.iter().filter_map(|(labels, report)| Some((labels, report.stack.deadline?))) {
        out.series(labels, &[], deadline.unix());
    }
    out.gauge("stack_resources", "The stack's resources at every depth: complete, and total.");
    for (labels, report) in stacks.iter().filter(|(_, report)| report.verdict != Verdict::Unknown) {
        out.series(labels, &[("state", "complete")], report.progress.complete);
        out.series(labels, &[("state", "total")], report.progress.total);
    }
    out.gauge("blocker_since_timestamp_seconds", "When each of the stack's longest waits began.");
    for (labels, report) in &stacks {
        let longest = &report.blockers[..report.blockers.len().min(settings.metrics.blockers_per_stack.0)];
        for (at, blocker) in longest.iter().enumerate() {
            // Two names can read alike once escaped, and Prometheus refuses a series given twice.
            if longest[..at].iter().all(|other| other.path != blocker.path) {
                out.series(labels, &[("path", &blocker.path), ("kind", blocker.kind.into())], blocker.since.unix());
            }
        }
    }
    out.gauge("stack_cause", "1 for each cause found.");
    for (labels, report) in &stacks {
        for cause in &report.causes {
            out.series(labels, &[("cause", cause.id.into()), ("confidence", cause.confidence.into())], 1);
        }
    }
}

fn labels_of(report: &Report) -> String {
    let stack = &report.stack;
    labels(&[
        ("region", &stack.region),
        ("project_id", &stack.project_id),
        ("stack_id", &stack.id),
        ("stack_name", &stack.name),
        ("action", stack.action.into()),
    ])
}
