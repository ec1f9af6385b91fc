//! The top of a stack's page, which is kept short so that a phone shows the cause too, and the details below.

use maud::{Markup, html};

use super::parts::{self, Tone};
use super::shown::Shown;
use super::{filter, incidents};
use crate::model::wording::{self, span};
use crate::outputs::history::{Incident, Outcome};

/// For the badge and the browser's tab.
pub fn state(shown: &Shown) -> (Tone, String) {
    let verdict = shown.report.verdict;
    match shown.record {
        Some(incident) if incident.ended_at.is_some() => (incidents::tone(incident), incidents::outcome(incident)),
        Some(_) => (Tone::Unknown, format!("was {}", wording::verdict(verdict))),
        None => (verdict.into(), wording::verdict(verdict)),
    }
}

pub fn top(shown: &Shown) -> Markup {
    let (report, (tone, word)) = (shown.report, state(shown));
    // What a running report says of itself is in the present tense.
    let has_outlived_report = shown.record.is_some() && !report.verdict.has_ended();
    html! {
        section #summary.card.(tone) {
            .title { h1 { (report.stack.known_as()) } (parts::badge(tone, &word)) }
            p #headline {
                @match shown.record {
                    Some(incident) => (ending(shown, incident)),
                    None => (wording::headline(report)),
                }
                "."
            }
            @if let Some(primary) = report.primary_blocker() {
                p #waits {
                    (shown.tense("Waits for ", "It waited for ")) (parts::path(&primary.path))
                    @if report.blocker_count() > 1 { " and " (report.blocker_count() - 1) " more" }
                    @if has_outlived_report {
                        ", from " (shown.clock(primary.since)) "."
                    } @else {
                        ": " (wording::wait(primary, report.as_of())) "."
                    }
                }
            }
            @if !has_outlived_report { @for line in wording::background(report) { p { (line) } } }
        }
    }
}

/// What became of the action, such as `CREATE completed after 52 min (2026-01-31 16:31 UTC)`.
fn ending(shown: &Shown, incident: &Incident) -> Markup {
    let (report, stack) = (shown.report, &shown.report.stack);
    let end = incident.ended_at.unwrap_or(report.observed_at);
    let (took, was) = (span(end.since(stack.started_at)), wording::verdict(report.verdict));
    let words = match incident.outcome {
        Outcome::Completed | Outcome::Failed | Outcome::TimedOut => {
            format!("{} after {took}", incidents::outcome(incident))
        }
        Outcome::Recovered => format!("was {was}, and then moved again"),
        Outcome::Superseded => format!("was {was}, and then another action replaced it"),
        Outcome::Abandoned => format!("was {was}, and then counted as abandoned"),
        Outcome::Excluded => format!("was {was}, and then the settings excluded it"),
        Outcome::Open => format!("was {was} when it was last seen"),
        Outcome::Gone => format!("was {was}, and then ended unseen"),
    };
    html! { (stack.action) " " (words) " (" (shown.clock(end)) ")" }
}

pub fn details(shown: &Shown) -> Markup {
    let (report, stack) = (shown.report, &shown.report.stack);
    let ended_at = shown.record.and_then(|incident| incident.ended_at).or(stack.ended_at);
    html! {
        section #details {
            h2 { "Details" }
            .card {
                @if shown.record.is_none() { (progress(shown)) }
                dl.pairs {
                    dt { "Project" }
                    dd title=(stack.project_id) { (filter::project_link(&shown.frame.root, report)) }
                    @if !stack.region.is_empty() { dt { "Region" } dd { (stack.region) } }
                    dt { "Started" } dd { (shown.clock(stack.started_at)) }
                    @if let Some(incident) = shown.record {
                        dt { "Noticed" } dd { (shown.clock(incident.noticed_at)) }
                    }
                    @if let Some(end) = ended_at { dt { "Ended" } dd { (shown.clock(end)) } }
                    @if shown.record.is_none() { dt { "Time used" } dd #time-used { (parts::time_used(report)) } }
                    @if let Some(at) = report.estimated_finish.filter(|_| !shown.is_past()) {
                        dt { "Usual pace" } dd { "ends at " (shown.clock(at)) }
                    }
                    dt { @if stack.is_cluster() { "Cluster" } @else { "Stack" } }
                    dd {
                        @if *stack.known_as() != stack.name { bdi { (stack.name) } br; }
                        code { (stack.id) }
                    }
                    @if let Some(root) = &stack.root_id { dt { "Root stack" } dd { code { (root) } } }
                    @if let Some(uuid) = stack.cluster_uuid.as_ref().filter(|&uuid| *uuid != stack.id) {
                        dt { "Magnum cluster" } dd { code { (uuid) } }
                    }
                    @if let Some(driver) = stack.driver { dt { "Driver" } dd { (driver) } }
                    @if let Some(namespace) = &stack.namespace { dt { "Namespace" } dd { code { (namespace) } } }
                    @if let Some(name) = &stack.object_name { dt { "Cluster object" } dd { code { (name) } } }
                    @if !stack.tags.is_empty() {
                        dt { "Tags" } dd { @for tag in &stack.tags { bdi.tag { (tag) } " " } }
                    }
                    @if stack.important { dt { "Marked" } dd { "important" } }
                }
            }
        }
    }
}

fn progress(shown: &Shown) -> Markup {
    let progress = shown.report.progress;
    html! {
        @if progress.total > 0 {
            #progress.(Tone::from(shown.report.verdict)) {
                p { (wording::progress(progress)) }
                (parts::meter(f64::from(progress.complete) / f64::from(progress.total)))
            }
        }
    }
}
