//! The series of running and recently failed stacks, and the same of clusters.

use strum::IntoEnumIterator;

use super::{Exposition, labels};
use crate::model::cause::Cause;
use crate::model::report::{Blocker, Progress, Report, Verdict};
use crate::model::snapshot::Entry;
use crate::outputs::View;
use crate::outputs::alerts::is_alerting;
use crate::time::Time;

/// A gauge's name and its help.
type Gauge = (&'static str, &'static str);

pub struct Gauges {
    totals: Gauge,
    left_out: Gauge,
    verdict: Gauge,
    deadline: Gauge,
    resources: Gauge,
    blockers: Gauge,
    causes: Gauge,
}

pub const OF_STACKS: Gauges = Gauges {
    totals: ("stacks", "Running and recently ended root stacks."),
    left_out: ("stacks_without_series", "Stacks that metrics.max_stacks leaves out."),
    verdict: ("stack_verdict", "1 for the stack's current verdict."),
    deadline: ("stack_deadline_timestamp_seconds", "When Heat will time the action out."),
    resources: ("stack_resources", "The stack's resources at every depth: complete, and total."),
    blockers: ("blocker_since_timestamp_seconds", "When each of the stack's longest waits began."),
    causes: ("stack_cause", "1 for each cause found."),
};

pub const OF_CLUSTERS: Gauges = Gauges {
    totals: ("clusters", "Clusters whose action is running or has recently ended."),
    left_out: ("clusters_without_series", "Clusters that metrics.max_stacks leaves out."),
    verdict: ("cluster_verdict", "1 for the cluster's current verdict."),
    deadline: ("cluster_deadline_timestamp_seconds", "When the action is due to end. Nothing enforces it."),
    resources: ("cluster_resources", "The cluster's parts: complete, and total."),
    blockers: ("cluster_blocker_since_timestamp_seconds", "When each of the cluster's longest waits began."),
    causes: ("cluster_cause", "1 for each cause found."),
};

/// What the families need of a report, side by side, so that each does not fetch every report from memory again.
struct Row<'a> {
    labels: String,
    verdict: Verdict,
    deadline: Option<Time>,
    progress: Progress,
    blockers: &'a [Blocker],
    causes: &'a [Cause],
}

impl<'a> Row<'a> {
    fn of(report: &'a Report) -> Self {
        let Report { verdict, progress, ref blockers, ref causes, .. } = *report;
        Self { labels: labels_of(report), verdict, deadline: report.stack.deadline, progress, blockers, causes }
    }
}

pub fn write(out: &mut Exposition, gauges: &Gauges, entries: &[Entry], view: &View) {
    let (settings, reports) = (view.settings, || entries.iter().map(|entry| &*entry.report));
    let mut totals = vec![0_usize; Verdict::iter().len()];
    let (mut stacks, mut left_out) = (Vec::with_capacity(entries.len()), 0);
    let mut room =
        settings.metrics.max_stacks.0.saturating_sub(reports().filter(|report| is_alerting(report, view)).count());
    for report in reports() {
        totals[report.verdict as usize] += 1;
        if !is_alerting(report, view) {
            if matches!(report.verdict, Verdict::Completed | Verdict::Abandoned) {
                continue;
            }
            if room == 0 {
                left_out += 1;
                continue;
            }
            room -= 1;
        }
        stacks.push(Row::of(report));
    }
    begin(out, gauges.totals);
    for verdict in Verdict::iter() {
        out.series("", &[("verdict", verdict.into())], totals[verdict as usize]);
    }
    begin(out, gauges.left_out);
    out.value(Some(left_out));

    begin(out, gauges.verdict);
    for row in &stacks {
        out.series(&row.labels, &[("verdict", row.verdict.into())], 1);
    }
    begin(out, gauges.deadline);
    for (labels, deadline) in stacks.iter().filter_map(|row| Some((&row.labels, row.deadline?))) {
        out.series(labels, &[], deadline.unix());
    }
    begin(out, gauges.resources);
    for Row { labels, progress, .. } in stacks.iter().filter(|row| row.verdict != Verdict::Unknown) {
        out.series(labels, &[("state", "complete")], progress.complete);
        out.series(labels, &[("state", "total")], progress.total);
    }
    begin(out, gauges.blockers);
    for Row { labels, blockers, .. } in &stacks {
        let longest = &blockers[..blockers.len().min(settings.metrics.blockers_per_stack.0)];
        for (at, blocker) in longest.iter().enumerate() {
            // Two names can read alike once escaped, and Prometheus refuses a series given twice.
            if longest[..at].iter().all(|other| other.path != blocker.path) {
                out.series(labels, &[("path", &blocker.path), ("kind", blocker.kind.into())], blocker.since.unix());
            }
        }
    }
    begin(out, gauges.causes);
    for Row { labels, causes, .. } in &stacks {
        for cause in *causes {
            out.series(labels, &[("cause", cause.id.into()), ("confidence", cause.confidence.into())], 1);
        }
    }
}

fn begin(out: &mut Exposition, (name, help): Gauge) {
    out.gauge(name, help);
}

fn labels_of(report: &Report) -> String {
    let stack = &report.stack;
    if stack.is_cluster() {
        return labels(&[
            ("region", &stack.region),
            ("project_id", &stack.project_id),
            ("cluster_id", &stack.id),
            ("cluster_name", &stack.name),
            ("namespace", stack.namespace.as_deref().unwrap_or_default()),
            ("action", stack.action.into()),
        ]);
    }
    labels(&[
        ("region", &stack.region),
        ("project_id", &stack.project_id),
        ("stack_id", &stack.id),
        ("stack_name", &stack.name),
        ("action", stack.action.into()),
    ])
}
