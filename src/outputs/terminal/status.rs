//! Many stacks, a few lines each, as `status` prints them.

use std::collections::BTreeMap;

use super::report::heading;
use super::{DIM, Screen};
use crate::model::report::{Report, Verdict};
use crate::model::wording;
use crate::outputs::history::owner;

const MAX_ABANDONED_SHOWN: usize = 5;

/// Such as `14 running, 1 at risk, 2 stalled`.
pub fn tally<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    reports
        .filter(|report| !report.verdict.has_ended())
        .for_each(|report| *counts.entry(report.verdict).or_default() += 1);
    let mut tally = format!("{} running", counts.values().sum::<usize>());
    for (verdict, count) in counts.into_iter().filter(|(verdict, _)| *verdict != Verdict::Progressing) {
        tally.push_str(&format!(", {count} {}", wording::verdict(verdict)));
    }
    tally
}

/// `reports` are sorted worst first, and `level` is Nagios's word for the exit status.
pub fn status(level: &str, reports: &[Report], screen: Screen) -> String {
    let mut out = format!("{level}: {}\n", tally(reports.iter()));
    let abandoned = reports.iter().filter(|report| report.verdict == Verdict::Abandoned).count();
    let left_out = abandoned.saturating_sub(MAX_ABANDONED_SHOWN);
    for report in &reports[..reports.len() - left_out] {
        out.push('\n');
        heading(&mut out, report, screen);
        let stack = &report.stack;
        let cluster = if stack.is_cluster() { "cluster " } else { "" };
        let place = format!("{} · {cluster}{}", owner(stack), stack.id);
        let cause = report.causes.first().map(|cause| format!("{}: {}", cause.confidence, cause.summary));
        let unread = report
            .unchecked
            .first()
            .filter(|_| report.verdict == Verdict::Unknown)
            .map(|gap| format!("not checked: {gap}"));
        for line in [Some(screen.paint(DIM, &place)), wording::blocked_by(report), cause, unread].into_iter().flatten()
        {
            screen.wrap(&mut out, "  ", "    ", &line);
        }
    }
    if left_out > 0 {
        out.push_str(&format!("\n… and {left_out} more abandoned; --format json lists them all.\n"));
    }
    if let Some(worst) = reports.first().filter(|worst| worst.verdict.is_stuck()) {
        out.push('\n');
        screen.command(
            &mut out,
            "next: ",
            &format!("heat-watchdog explain {}", crate::text::shell_word(&worst.stack.id)),
        );
    }
    out
}
