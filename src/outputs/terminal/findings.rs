//! Findings as text for a person. The first line stands alone.

use super::cause::{self, INDENT};
use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, Screen};
use crate::model::findings::{Checked, Finding, Findings, Source};
use crate::model::wording::count;
use crate::model::wording::findings::{further_commands, headline, label, sentence, sharing_causes};
use crate::time::Time;

/// Of the findings that share their causes, and of the reasons for not checking. JSON has them all.
const MAX_LINES: usize = 12;

pub fn findings(findings: &Findings, screen: Screen) -> String {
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
            screen.wrap(
                out,
                &screen.paint(BOLD, &format!("{:10}", label(finding.id))),
                INDENT,
                &sentence(finding, now),
            );
        }
        more(out, findings.len());
        for found in causes {
            cause::write(out, found, screen);
        }
        for command in further_commands(&findings).into_iter().take(MAX_LINES) {
            screen.command(out, &format!("{INDENT}next: "), command);
        }
    }
}

fn more(out: &mut String, total: usize) {
    if total > MAX_LINES {
        *out += &format!("{INDENT}and {} more; --format json has them all\n", total - MAX_LINES);
    }
}
