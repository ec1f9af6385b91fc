//! `/stacks/ID`: one stack or cluster as it is now, or as one of its incidents left it.

use maud::{Markup, html};

use super::address::Address;
use super::frame::{Frame, Page};
use super::parts::{self, Tone};
use super::shown::Shown;
use super::{blockers, causes, chart, found, health, incidents, summary};
use crate::model::report::Verdict;
use crate::model::snapshot::Entry;
use crate::model::wording;
use crate::outputs::history::Incident;
use crate::outputs::web::timeline;
use crate::text::shell_word;

pub fn page(frame: &Frame, address: &Address) -> Result<Page, String> {
    let given = address.rest();
    match of_id(frame, &given, address).or_else(|| of_id(frame, &given.to_lowercase(), address)) {
        Some(page) => Ok(page),
        None => found::page(frame, &given),
    }
}

fn of_id(frame: &Frame, id: &str, address: &Address) -> Option<Page> {
    let past: Vec<&Incident> = frame.incidents.iter().map(|it| &**it).filter(|it| it.report.stack.id == id).collect();
    let record = incidents::asked_for(&past, address);
    let entry = frame.snapshot.find(id).filter(|_| record.is_none());
    let shown = match entry {
        Some(entry) => Shown { frame, report: &entry.report, record: None },
        None => {
            let incident = record.or_else(|| past.iter().copied().min_by_key(|it| incidents::newest_first(it)))?;
            Shown { frame, report: &incident.report, record: Some(incident) }
        }
    };
    let ended: Vec<&Incident> = past.iter().copied().filter(|incident| incident.ended_at.is_some()).collect();
    let main = html! {
        @if let Some(entry) = entry { (staleness(frame, entry)) } @else { (from_the_record(&shown)) }
        (summary::top(&shown))
        .columns {
            (causes::section(&shown))
            #beside {
                @if !shown.report.blockers.is_empty() { (blockers::section(&shown)) }
                (summary::details(&shown))
            }
        }
        @if let Some(entry) = entry { (timeline_of(entry)) }
        (elsewhere(&shown))
        @if !ended.is_empty() {
            section #past { h2 { "Incidents of this " (shown.report.stack.noun()) } (incidents::table(frame, &ended)) }
        }
    };
    Some(Page::new(format!("{}: {}", shown.report.stack.known_as(), summary::state(&shown).1), main))
}

fn staleness(frame: &Frame, entry: &Entry) -> Markup {
    let report = &entry.report;
    html! {
        @if report.verdict != Verdict::Unknown && health::is_out_of_date(frame, entry) {
            (parts::banner(Tone::Warning, html! {
                "This may be out of date: the " (report.stack.noun()) " was last seen "
                (wording::span(frame.now.since(report.observed_at))) " ago."
            }))
        }
    }
}

fn from_the_record(shown: &Shown) -> Markup {
    let (frame, stack) = (shown.frame, &shown.report.stack);
    let words = html! {
        strong { "From the record." }
        " The waits and causes are those of " (shown.clock(shown.report.as_of())) "."
        @if frame.snapshot.find(&stack.id).is_some() {
            " " a href=(frame.stack_link(&stack.id)) { "See the " (stack.noun()) " as it is now." }
        }
    };
    parts::banner(Tone::Quiet, words)
}

fn timeline_of(entry: &Entry) -> Markup {
    let timeline = entry.observation.as_ref().map(|observation| timeline::lay_out(observation, &entry.report));
    html! {
        @if let Some(timeline) = timeline.filter(|timeline| !timeline.rows.is_empty()) { (chart::section(&timeline)) }
    }
}

fn elsewhere(shown: &Shown) -> Markup {
    let id = &shown.report.stack.id;
    let json = shown.frame.stack_link(id).replacen("stacks/", "api/v1/stacks/", 1);
    html! {
        section #elsewhere {
            (parts::command("In a terminal", &format!("heat-watchdog explain {}", shell_word(id))))
            @if shown.record.is_none() { a href=(json) { "This report as JSON" } }
        }
    }
}
