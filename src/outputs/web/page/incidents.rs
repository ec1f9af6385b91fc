//! `/incidents`: what was stuck before, and how it ended.

use std::time::Duration;

use maud::{Markup, html};

use super::filter::Filter;
use super::frame::{Frame, Page};
use super::overview;
use super::parts::{self, Tone};
use crate::model::report::Report;
use crate::model::wording;
use crate::outputs::history::{Incident, Outcome};

pub fn page(frame: &Frame, filter: &Filter) -> Result<Page, String> {
    let words = filter.words()?;
    let all = frame.incidents.iter().map(|incident| &**incident);
    let matching: Vec<&Incident> =
        all.filter(|incident| words.describe(&incident.report, &outcome(incident))).collect();
    let (shown, pages) = filter.page_of(&matching);
    let main = html! {
        .heading {
            h1 { "Incidents" }
            (filter.form("Stack, project, blocker, cause or outcome"))
        }
        @if frame.incidents.is_empty() {
            (parts::empty(Tone::Quiet, "No incident is on record", "Stacks that stall or time out are kept here."))
        } @else if shown.is_empty() {
            (Filter::no_match())
        } @else {
            (table(frame, shown))
            (pages)
        }
    };
    Ok(Page::new("Incidents", main))
}

/// Such as `timed out`.
pub fn outcome(incident: &Incident) -> String {
    incident.outcome.to_string().replace('_', " ")
}

fn tone(incident: &Incident) -> Tone {
    match incident.outcome {
        Outcome::Open => Tone::Warning,
        Outcome::Recovered | Outcome::Completed => Tone::Good,
        Outcome::Failed | Outcome::TimedOut => Tone::Ended,
        Outcome::Superseded | Outcome::Gone | Outcome::Abandoned => Tone::Quiet,
    }
}

pub fn table(frame: &Frame, incidents: &[&Incident]) -> Markup {
    html! {
        table #incidents.list {
            thead { tr { th { "Outcome" } th { "Stack" } th { "Blocker and cause" } th { "Noticed" } } }
            tbody { @for incident in incidents { (row(frame, incident)) } }
        }
    }
}

/// The record of an open incident can be a minute old.
fn latest<'a>(frame: &'a Frame, incident: &'a Incident) -> &'a Report {
    if incident.outcome == Outcome::Open
        && let Some(entry) = frame.snapshot.find(&incident.report.stack.id)
        && entry.report.verdict.is_stuck()
        && incident.is_current_in(&entry.report.stack)
    {
        return &entry.report;
    }
    &incident.report
}

fn row(frame: &Frame, incident: &Incident) -> Markup {
    let (report, noticed) = (latest(frame, incident), incident.noticed_at);
    let mut link = frame.stack_link(&report.stack.id);
    if incident.ended_at.is_some() {
        link += &format!("?noticed={}", noticed.unix());
    }
    html! {
        tr.(tone(incident)) data-key=(parts::key((&report.stack.id, noticed))) {
            td.verdict { (parts::badge(tone(incident), &outcome(incident))) }
            (overview::identity(report, &link))
            td.why { (overview::why(report)) }
            td.when {
                p { (parts::clock(noticed, frame.now)) }
                p.muted {
                    @match (incident.warning_seconds, incident.ended_at) {
                        (Some(0), _) => "no warning",
                        (Some(seconds), _) => { (wording::span(Duration::from_secs(seconds))) " of warning" },
                        (None, Some(end)) => { "lasted " (wording::span(end.since(noticed))) },
                        (None, None) => { (wording::span(frame.now.since(noticed))) " ago" },
                    }
                }
            }
        }
    }
}
