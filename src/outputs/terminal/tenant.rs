//! A report for the reply to a ticket: no colour, and no drawing that needs a fixed-width font.

use super::Screen;
use crate::model::cause::Confidence;
use crate::model::tenant::{TenantBlocker, TenantCause, TenantReport};
use crate::model::wording;

const MAX_BLOCKERS: usize = 5;
const MAX_EVIDENCE: usize = 3;
const SCREEN: Screen = Screen::PLAIN;

pub fn for_tenant(report: &TenantReport) -> String {
    let mut out = String::new();
    let (noun, details) = report.subject.parts();
    SCREEN.wrap(
        &mut out,
        "",
        "  ",
        &format!("{}: {}", details.cluster_name.as_ref().unwrap_or(&details.name), report.summary),
    );
    let as_of = report.observed_at.format("%Y-%m-%d %H:%M UTC");
    SCREEN.wrap(&mut out, "", "  ", &format!("({noun} {}, as of {as_of})", details.id));
    out.push('\n');
    report.notes.iter().for_each(|note| SCREEN.wrap(&mut out, "", "  ", note));
    if !report.blockers.is_empty() {
        out.push_str(if report.verdict.has_ended() { "It stopped at:\n" } else { "It is waiting for:\n" });
    }
    report.blockers.iter().take(MAX_BLOCKERS).for_each(|each| blocker(&mut out, each, report));
    if report.blockers.len() > MAX_BLOCKERS {
        out.push_str(&format!("- and {} more\n", report.blockers.len() - MAX_BLOCKERS));
    }
    if report.progress.total > 0 {
        out.push_str(&format!("{}.\n", wording::progress(report.progress)));
    }
    report.causes.iter().for_each(|each| cause(&mut out, each));
    if !report.next.is_empty() {
        out.push_str("\nThese commands show more, and change nothing:\n");
    }
    report.next.iter().for_each(|step| SCREEN.command(&mut out, "  ", &step.command));
    out
}

fn blocker(out: &mut String, blocker: &TenantBlocker, report: &TenantReport) {
    SCREEN.wrap(out, "- ", "  ", &format!("{}: {}", blocker.path, blocker.summary));
    if let Some(server) = &blocker.server {
        let name = server.name.as_ref().map_or(server.id.to_string(), |name| format!("{name} ({})", server.id));
        let status = server.status.as_ref().map(|status| format!(", {status}")).unwrap_or_default();
        SCREEN.wrap(out, "  ", "  ", &format!("server {name}{status}"));
    }
    let is_news = |reason: &&str| report.notes.iter().all(|note| !note.contains(reason));
    if let Some(reason) = blocker.reason.as_deref().filter(is_news) {
        SCREEN.wrap(out, "  ", "  ", reason);
    }
}

fn cause(out: &mut String, cause: &TenantCause) {
    let label = match cause.confidence {
        Confidence::Observed => "Cause",
        Confidence::Likely => "Likely cause",
    };
    out.push('\n');
    SCREEN.wrap(out, "", "  ", &format!("{label}: {}", cause.summary));
    cause.evidence.iter().take(MAX_EVIDENCE).for_each(|line| SCREEN.wrap(out, "- ", "  ", line));
    SCREEN.wrap(out, "", "  ", &format!("Fix: {}", cause.fix));
}
