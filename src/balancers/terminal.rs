//! Findings as text for a person. The first line stands alone.

use std::collections::BTreeSet;

use super::findings::{Cause, Finding, FindingId, Findings, Source};
use crate::report::Confidence;
use crate::time::Time;

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;
/// Of the findings that share their causes, and of the reasons for not checking. JSON has them all.
const MAX_LINES: usize = 12;

pub fn render(findings: &Findings) -> String {
    let mut blocks = Vec::new();
    if findings.findings.is_empty() {
        let opening = if findings.is_complete() { "No findings." } else { "Cannot tell: a source could not be read." };
        blocks.push(format!("{opening}\n"));
    }
    blocks.extend(findings.by_cluster().map(|of_cluster| cluster(of_cluster, findings.observed_at)));
    let mut closing = String::new();
    for reason in findings.unchecked.iter().take(MAX_LINES) {
        closing += &paragraph("Not checked: ", 2, reason);
    }
    closing += &more(findings.unchecked.len());
    let checked = findings.checked;
    closing += &format!(
        "Checked {} of {} against {}.\n",
        counted(checked.machines, "machine"),
        counted(checked.clusters, "cluster"),
        counted(checked.pools, "pool")
    );
    blocks.push(closing);
    blocks.join(if findings.findings.is_empty() { "" } else { "\n" })
}

fn cluster(findings: &[Finding], now: Time) -> String {
    let first = &findings[0];
    let mut text = format!("{}  {}\n", first.cluster, headline(findings));
    text += &match (first.source, &first.stack_id) {
        (Source::Heat, Some(stack)) => format!("stack {stack} · project {}", first.namespace),
        _ => format!("namespace {}", first.namespace),
    };
    text.extend(first.magnum_cluster.iter().map(|uuid| format!(" · Magnum cluster {uuid}")));
    text.push('\n');
    for (findings, causes) in sharing_causes(findings) {
        text.push('\n');
        for finding in findings.iter().take(MAX_LINES) {
            text += &labelled(label(finding.id), &sentence(finding, now));
        }
        text += &more(findings.len());
        text.extend(causes.into_iter().map(cause));
    }
    text
}

fn headline(findings: &[Finding]) -> String {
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
                let absent = absent.into_iter().filter(|(count, _)| *count > 0);
                parts.extend(absent.map(|(count, noun)| format!("{} missing", counted(count, noun))));
            }
            FindingId::MemberMissing => parts.push(format!("{who} missing from {}", counted(pools.len(), "pool"))),
            FindingId::MemberUnhealthy => parts.push(format!("{who} unhealthy")),
            FindingId::MemberStale => parts.push(counted(same.len(), "stale member")),
            FindingId::MachineStuck => parts.push(format!("{who} stuck")),
        }
    }
    if findings.iter().any(|finding| finding.no_healthy_member && finding.id != FindingId::BalancerMissing) {
        parts.push("a pool has no healthy member".into());
    }
    parts.join("; ")
}

/// A machine's findings of one kind go together, and so do machines with the same causes.
fn sharing_causes(findings: &[Finding]) -> Vec<(Vec<&Finding>, Vec<&Cause>)> {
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

fn label(id: FindingId) -> &'static str {
    match id {
        FindingId::BalancerMissing | FindingId::MemberMissing => "Missing",
        FindingId::MemberUnhealthy => "Unhealthy",
        FindingId::MemberStale => "Stale",
        FindingId::MachineStuck => "Stuck",
    }
}

fn sentence(finding: &Finding, now: Time) -> String {
    let summary = finding.summary.trim_end_matches('.');
    match (finding.id, finding.since) {
        (FindingId::MachineStuck, Some(since)) => {
            format!(
                "{summary}, for {} (since {}).",
                humantime::format_duration(now.since(since)),
                since.format("%Y-%m-%d %H:%M UTC")
            )
        }
        _ if finding.no_healthy_member && finding.id != FindingId::BalancerMissing => {
            format!("{summary}. No member there is healthy.")
        }
        _ => format!("{summary}."),
    }
}

fn cause(cause: &Cause) -> String {
    let mut text =
        labelled(if cause.confidence == Confidence::Observed { "Observed" } else { "Likely" }, &cause.summary);
    text.extend(cause.evidence.iter().map(|evidence| labelled("", evidence)));
    // Never wrapped, so that they can be pasted.
    for (label, command) in [("next", &cause.next), ("mend", &cause.mend)] {
        text.extend(command.iter().map(|command| format!("{:LABEL_WIDTH$}{label}: {command}\n", "")));
    }
    text
}

fn labelled(label: &str, text: &str) -> String {
    paragraph(&format!("{label:LABEL_WIDTH$}"), LABEL_WIDTH, text)
}

fn paragraph(opening: &str, indent: usize, text: &str) -> String {
    let indent = " ".repeat(indent);
    let options = textwrap::Options::new(WIDTH).initial_indent(opening).subsequent_indent(&indent);
    textwrap::fill(text, options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

fn more(total: usize) -> String {
    match total.saturating_sub(MAX_LINES) {
        0 => String::new(),
        left => labelled("", &format!("and {left} more; --format json has them all.")),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
