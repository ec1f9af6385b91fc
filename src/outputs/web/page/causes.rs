//! Why a stack or cluster waits, and what to run next.

use maud::{Markup, html};

use super::parts;
use super::shown::Shown;
use crate::model::cause::Cause;
use crate::model::report::{NextStep, Report, Verdict};
use crate::model::wording;

const MAX_CARDS: usize = 20;

pub fn section(shown: &Shown) -> Markup {
    let report = shown.report;
    let needs_cause = !matches!(report.verdict, Verdict::Progressing | Verdict::Completed | Verdict::Unknown);
    if !needs_cause && report.causes.is_empty() && report.next.is_empty() && report.unchecked.is_empty() {
        return html! {};
    }
    // The commands would look into a wait that is over.
    let has_cleared = shown.record.is_some_and(|incident| incident.ended_at.is_some()) && !report.verdict.has_ended();
    html! {
        section #causes {
            @if needs_cause || !report.causes.is_empty() {
                h2 { @if has_cleared { "Why it was stuck" } @else { "Why" } }
            }
            @for each in report.causes.iter().take(MAX_CARDS) { (cause(each, report)) }
            @if report.causes.len() > MAX_CARDS {
                p.muted { "And " (report.causes.len() - MAX_CARDS) " more. The JSON report lists more." }
            }
            @if needs_cause && report.causes.is_empty() { p.card.muted { "No cause found." } }
            @if !has_cleared { (next_steps(report)) }
            (parts::unchecked(&report.unchecked))
        }
    }
}

fn next_steps(report: &Report) -> Markup {
    let steps: Vec<&NextStep> = report.further_steps().collect();
    html! {
        @if !steps.is_empty() {
            #next.card {
                h3 { "What to run next" }
                @for step in steps { p.muted { (step.why) } (parts::command("Run", &step.command)) }
            }
        }
    }
}

fn cause(cause: &Cause, report: &Report) -> Markup {
    let concerns_all = cause.blockers.len() >= report.blockers.len();
    let concerns = if concerns_all { None } else { wording::held_up(&cause.blockers) };
    html! {
        article.card.cause data-key=(parts::key((cause.id, cause.blockers.first()))) {
            (parts::cause(cause, concerns))
        }
    }
}
