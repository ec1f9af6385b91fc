//! The phrases for load balancers' findings.

use std::collections::BTreeSet;

use super::{clock, count, span};
use crate::model::cause::Cause;
use crate::model::findings::{Finding, FindingId};
use crate::time::Time;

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

/// What to run for findings that no cause gives a command for, each once.
pub fn further_commands<'a>(findings: &[&'a Finding]) -> BTreeSet<&'a str> {
    findings.iter().filter_map(|finding| finding.next.as_deref()).collect()
}

pub fn label(id: FindingId) -> &'static str {
    match id {
        FindingId::BalancerMissing | FindingId::MemberMissing => "Missing",
        FindingId::MemberUnhealthy => "Unhealthy",
        FindingId::MemberStale => "Stale",
        FindingId::MachineStuck => "Stuck",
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
