//! `/incidents`: what was stuck before, and how it ended.

use std::cmp::Reverse;
use std::time::Duration;

use maud::{Markup, html};

use super::address::Address;
use super::filter::Filter;
use super::frame::{Frame, Page};
use super::parts::{self, Tone};
use super::{overview, week, words};
use crate::model::report::Report;
use crate::model::wording;
use crate::outputs::history::{Incident, Outcome};

pub fn page(frame: &Frame, address: &Address) -> Result<Page, String> {
    let filter = Filter::of(address)?;
    let words = filter.words();
    let all = frame.incidents.iter().map(|incident| &**incident);
    let has_words = |incident: &&Incident| {
        let outcome = incident.outcome.to_string();
        words.describe(
            &incident.report,
            &outcome,
            &[("outcome", &outcome), ("cause", words::cause_name(incident.cause()))],
        )
    };
    let matching: Vec<&Incident> = all.filter(has_words).collect();
    let (shown, pages) = filter.page_of(&matching);
    let main = html! {
        .heading {
            h1 { "Incidents" }
            (filter.form("Name, project, blocker, cause or outcome", None))
        }
        @if frame.incidents.is_empty() {
            (parts::empty(Tone::Quiet, "No incident is on record", "What stalls or fails is kept here."))
        } @else if shown.is_empty() {
            (Filter::no_match(None))
        } @else {
            (week::section(frame, &matching, !filter.q.trim().is_empty()))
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

pub fn tone(incident: &Incident) -> Tone {
    match incident.outcome {
        Outcome::Open => Tone::Warning,
        Outcome::Recovered | Outcome::Completed => Tone::Good,
        Outcome::Failed | Outcome::TimedOut => Tone::Ended,
        Outcome::Superseded | Outcome::Gone | Outcome::Abandoned | Outcome::Excluded => Tone::Quiet,
    }
}

pub fn table(frame: &Frame, incidents: &[&Incident]) -> Markup {
    html! {
        table #incidents.list {
            thead { tr { th { "Outcome" } th { "Name" } th { "Blocker and cause" } th { "Noticed" } } }
            tbody { @for incident in incidents { (row(frame, incident)) } }
        }
    }
}

/// The stack's live report, if it is still in this incident. The record of an open one can be a minute old.
fn live<'a>(frame: &'a Frame, incident: &Incident) -> Option<&'a Report> {
    if incident.outcome != Outcome::Open {
        return None;
    }
    let report = &*frame.snapshot.find(&incident.report.stack.id)?.report;
    (report.verdict.is_stuck() && incident.is_current_in(&report.stack)).then_some(report)
}

/// The query that tells an incident from the others of its stack. An action and its rollback can be noticed at once.
fn query(incident: &Incident) -> [(&'static str, String); 3] {
    let stack = &incident.report.stack;
    [
        ("noticed", incident.noticed_at.unix().to_string()),
        ("action", stack.action.to_string()),
        ("started", stack.started_at.unix().to_string()),
    ]
}

/// The one of a stack's incidents that the address names. Older links have only `noticed`.
pub fn asked_for<'a>(incidents: &[&'a Incident], address: &Address) -> Option<&'a Incident> {
    let agrees = |incident: &Incident| query(incident).map(|(name, value)| address.parameter(name) == value);
    incidents.iter().copied().filter(|incident| agrees(incident)[0]).max_by_key(|incident| agrees(incident))
}

/// Sorts a stack's incidents, the latest action first.
pub fn newest_first(incident: &Incident) -> impl Ord + use<> {
    Reverse((incident.report.stack.started_at, incident.noticed_at))
}

fn row(frame: &Frame, incident: &Incident) -> Markup {
    let (live, noticed) = (live(frame, incident), incident.noticed_at);
    let report = live.unwrap_or(&incident.report);
    let mut link = frame.stack_link(&report.stack.id);
    if live.is_none() {
        link += &format!("?{}", query(incident).map(|(name, value)| format!("{name}={value}")).join("&"));
    }
    html! {
        tr.(tone(incident)) data-key=(parts::key((&report.stack.id, query(incident)))) {
            td.verdict { (parts::badge(tone(incident), &outcome(incident))) }
            (overview::identity(report, &link, &format!("{}incidents", frame.root)))
            td.why { (overview::why(report)) }
            td.when {
                p { (parts::clock(noticed, frame.now)) }
                p.muted {
                    @match (incident.warning_seconds, incident.ended_at) {
                        (_, Some(end)) if incident.is_quick() => {
                            "failed after " (wording::span(end.since(report.stack.started_at)))
                        },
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
