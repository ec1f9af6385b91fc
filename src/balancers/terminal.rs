//! Findings as text for a person. The first line stands alone.

use std::collections::BTreeSet;

use super::findings::{Cause, Checked, Finding, FindingId, Findings, Source};
use crate::report::Confidence;
use crate::terminal::{BAD, BOLD, DIM, DOUBTFUL, GOOD, Screen};
use crate::time::Time;
use crate::wording::{clock, count, span};

const INDENT: &str = "          ";
/// Of the findings that share their causes, and of the reasons for not checking. JSON has them all.
const MAX_LINES: usize = 12;

pub fn text(findings: &Findings, screen: Screen) -> String {
    let mut out = match (findings.findings.is_empty(), findings.is_complete()) {
        (false, _) => String::new(),
        (true, true) => screen.paint(GOOD, "No findings.") + "\n",
        (true, false) => screen.paint(DOUBTFUL, "Cannot tell: a source could not be read.") + "\n",
    };
    for of_cluster in findings.by_cluster() {
        cluster(&mut out, of_cluster, findings.observed_at, screen);
        out.push('\n');
    }
    for reason in findings.unchecked.iter().take(MAX_LINES) {
        screen.wrap(&mut out, "Not checked: ", "  ", reason);
    }
    more(&mut out, findings.unchecked.len());
    let Checked { clusters, machines, pools } = findings.checked;
    let (clusters, machines, pools) = (count(clusters, "cluster"), count(machines, "machine"), count(pools, "pool"));
    out + &format!("Checked {machines} of {clusters} against {pools}.\n")
}

fn cluster(out: &mut String, findings: &[Finding], now: Time, screen: Screen) {
    let first = &findings[0];
    let style = if findings.iter().any(|finding| finding.no_healthy_member) { BAD } else { DOUBTFUL };
    screen.wrap(
        out,
        "",
        "  ",
        &format!("{}  {}", screen.paint(BOLD, &first.cluster), screen.paint(style, &headline(findings))),
    );
    let mut place = match (first.source, &first.stack_id) {
        (Source::Heat, Some(stack)) => format!("stack {stack}\nproject {}", first.namespace),
        _ => format!("namespace {}", first.namespace),
    };
    place.extend(first.magnum_cluster.iter().map(|uuid| format!(" · Magnum cluster {uuid}")));
    screen.wrap(out, "", "", &screen.paint(DIM, &place));
    for (findings, causes) in sharing_causes(findings) {
        out.push('\n');
        for finding in findings.iter().take(MAX_LINES) {
            screen.wrap(out, &screen.paint(BOLD, label(finding.id)), INDENT, &sentence(finding, now));
        }
        more(out, findings.len());
        causes.into_iter().for_each(|found| cause(out, found, screen));
    }
}

pub fn headline(findings: &[Finding]) -> String {
    let mut parts = Vec::new();
    for same in findings.chunk_by(|a, b| a.id == b.id) {
        let machines: BTreeSet<_> = same.iter().filter_map(|finding| finding.machine.as_ref()).collect();
        let who = match machines.first() {
            Some(name) if machines.len() == 1 => format!("{name} is"),
            _ => format!("{} machines are", machines.len()),
        };
        let pools: BTreeSet<_> = same.iter().map(|finding| (&finding.balancer, &finding.pool)).collect();
        let whole = same.iter().filter(|finding| finding.pool.is_none()).count();
        match same[0].id {
            FindingId::BalancerMissing => {
                let absent = [(whole, "load balancer"), (same.len() - whole, "pool")];
                let absent = absent.into_iter().filter(|(number, _)| *number > 0);
                parts.extend(absent.map(|(number, noun)| format!("{} missing", count(number, noun))));
            }
            FindingId::MemberMissing => parts.push(format!("{who} missing from {}", count(pools.len(), "pool"))),
            FindingId::MemberUnhealthy => parts.push(format!("{who} unhealthy")),
            FindingId::MemberStale => parts.push(count(same.len(), "stale member")),
            FindingId::MachineStuck => parts.push(format!("{who} stuck")),
        }
    }
    if findings.iter().any(|finding| finding.no_healthy_member && finding.id != FindingId::BalancerMissing) {
        parts.push("a pool has no healthy member".into());
    }
    parts.join("; ")
}

/// A machine's findings of one kind go together, and so do machines with the same causes.
pub fn sharing_causes(findings: &[Finding]) -> Vec<(Vec<&Finding>, Vec<&Cause>)> {
    let mut groups: Vec<(Vec<&Finding>, Vec<&Cause>)> = Vec::new();
    for of_machine in findings.chunk_by(|a, b| (a.id, &a.machine) == (b.id, &b.machine)) {
        let mut causes: Vec<&Cause> = Vec::new();
        for cause in of_machine.iter().flat_map(|finding| &finding.causes) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        causes.sort_by_key(|cause| cause.id);
        match groups.iter_mut().find(|(others, theirs)| others[0].id == of_machine[0].id && *theirs == causes) {
            Some((others, _)) => others.extend(of_machine),
            None => groups.push((of_machine.iter().collect(), causes)),
        }
    }
    groups
}

/// Padded to the width of the indent.
pub fn label(id: FindingId) -> &'static str {
    match id {
        FindingId::BalancerMissing | FindingId::MemberMissing => "Missing   ",
        FindingId::MemberUnhealthy => "Unhealthy ",
        FindingId::MemberStale => "Stale     ",
        FindingId::MachineStuck => "Stuck     ",
    }
}

pub fn sentence(finding: &Finding, now: Time) -> String {
    let summary = finding.summary.trim_end_matches('.');
    match (finding.id, finding.since) {
        (FindingId::MachineStuck, Some(since)) => {
            format!("{summary}, for {} (since {}).", span(now.since(since)), clock(since, now))
        }
        _ if finding.no_healthy_member && finding.id != FindingId::BalancerMissing => {
            format!("{summary}. No member there is healthy.")
        }
        _ => format!("{summary}."),
    }
}

fn cause(out: &mut String, cause: &Cause, screen: Screen) {
    let label = match cause.confidence {
        Confidence::Observed => "Observed  ",
        Confidence::Likely => "Likely    ",
    };
    screen.wrap(out, &screen.paint(BOLD, label), INDENT, &cause.summary);
    let evidence: String = cause.evidence.iter().map(|evidence| format!(": {evidence}")).collect();
    screen.wrap(out, INDENT, INDENT, &screen.paint(DIM, &format!("{}{evidence}", cause.id)));
    for (label, command) in [("next", &cause.next), ("mend", &cause.mend)] {
        if let Some(command) = command {
            screen.command(out, &format!("{INDENT}{label}: "), command);
        }
    }
}

fn more(out: &mut String, total: usize) {
    if total > MAX_LINES {
        *out += &format!("{INDENT}and {} more; --format json has them all\n", total - MAX_LINES);
    }
}
