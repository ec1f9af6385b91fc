//! `/stacks/ID`: what one stack waits for, and why.

use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Frame, Page};
use super::parts::{self, Tone};
use super::{chart, incidents};
use crate::model::cause::Cause;
use crate::model::report::{Blocker, NextStep, Report, Verdict, family_size};
use crate::model::snapshot::Entry;
use crate::model::wording;
use crate::outputs::history::Incident;
use crate::outputs::web::timeline;
use crate::text::shell_word;

const MAX_CARDS: usize = 20;
const MAX_ALIKE_LISTED: usize = 200;

#[derive(Deserialize)]
pub struct Which {
    /// Picks one of the stack's past incidents, by when it was noticed, in Unix time.
    noticed: Option<i64>,
}

pub fn page(frame: &Frame, id: &str, which: Which) -> Page {
    let past: Vec<&Incident> = frame.incidents.iter().map(|it| &**it).filter(|it| it.report.stack.id == id).collect();
    let asked_for = past.iter().find(|incident| which.noticed == Some(incident.noticed_at.unix()));
    let (report, top, bottom) = match (asked_for, frame.snapshot.find(id), past.first()) {
        (None, Some(entry), _) => (&*entry.report, staleness(frame, entry), live(frame, entry)),
        (Some(incident), ..) | (None, None, Some(incident)) => (&*incident.report, record(frame, incident), html! {}),
        (None, None, None) => return absent(frame),
    };
    let past: Vec<&Incident> = past.iter().copied().filter(|incident| incident.ended_at.is_some()).collect();
    let main = html! {
        (top)
        (summary(frame, report))
        .columns {
            @if !report.blockers.is_empty() { (blockers(frame, report)) }
            @if !report.next.is_empty() || report.verdict.is_stuck() || !report.causes.is_empty() || !report.unchecked.is_empty() {
                (causes(report))
            }
        }
        (bottom)
        @if !past.is_empty() {
            section #past { h2 { "Incidents of this stack" } (incidents::table(frame, &past)) }
        }
    };
    Page::new(format!("{}: {}", report.stack.name, wording::verdict(report.verdict)), main)
}

fn absent(frame: &Frame) -> Page {
    let health = &frame.snapshot.health;
    if health.blind.is_some() || (health.watches_heat && !health.has_caught_up) {
        let why = "The watchdog has not seen this stack, but it cannot see all of Heat now. The stack may be running.";
        return frame.refusal(StatusCode::NOT_FOUND, "Cannot tell", why);
    }
    let why = "No running or recently ended root stack has this id, and no incident of it is on record. \
               To look up any stack, run heat-watchdog explain with its id or name.";
    frame.refusal(StatusCode::NOT_FOUND, "No such stack is being watched", why)
}

fn staleness(frame: &Frame, entry: &Entry) -> Markup {
    let seen = entry.report.observed_at;
    html! {
        @if entry.report.verdict != Verdict::Unknown && (entry.is_stale || frame.snapshot.health.blind.is_some()) {
            (parts::banner(Tone::Warning, html! {
                "This may be out of date: the stack was last seen " (wording::span(frame.now.since(seen))) " ago."
            }))
        }
    }
}

fn record(frame: &Frame, incident: &Incident) -> Markup {
    let id = &incident.report.stack.id;
    let words = html! {
        strong { "From the record." }
        " This is the last report of an incident, made at " (parts::clock(incident.report.observed_at, frame.now))
        ". Outcome: " (incidents::outcome(incident)) "."
        @if frame.snapshot.find(id).is_some() { " " a href=(frame.stack_link(id)) { "See the stack as it is now." } }
    };
    parts::banner(Tone::Quiet, words)
}

fn live(frame: &Frame, entry: &Entry) -> Markup {
    let report = &*entry.report;
    let timeline = entry.observation.as_ref().map(|observation| timeline::lay_out(observation, report));
    let json = frame.stack_link(&report.stack.id).replacen("stacks/", "api/v1/stacks/", 1);
    html! {
        @if let Some(timeline) = timeline.filter(|timeline| !timeline.rows.is_empty()) { (chart::section(&timeline)) }
        section #elsewhere {
            (parts::command("In a terminal", &format!("heat-watchdog explain {}", shell_word(&report.stack.id))))
            a href=(json) { "This report as JSON" }
        }
    }
}

fn summary(frame: &Frame, report: &Report) -> Markup {
    let stack = &report.stack;
    html! {
        section #summary.card.(Tone::from(report.verdict)) {
            .title { h1 { (stack.name) } (parts::verdict(report.verdict)) }
            p #headline { (wording::headline(report)) "." }
            @for line in wording::background(report) { p { (line) } }
            p.muted { (wording::consequences(report)) }
            (parts::time_used(report))
            dl.facts {
                div { dt { "Project" } dd title=(stack.project_id) { (stack.project()) } }
                @if !stack.region.is_empty() { div { dt { "Region" } dd { (stack.region) } } }
                div { dt { "Started" } dd { (parts::clock(stack.started_at, frame.now)) } }
                div { dt { "Stack" } dd { code { (stack.id) } } }
                @if let Some(root) = &stack.root_id { div { dt { "Root stack" } dd { code { (root) } } } }
                @if let Some(uuid) = &stack.cluster_uuid { div { dt { "Magnum cluster" } dd { code { (uuid) } } } }
                @if !stack.tags.is_empty() {
                    div { dt { "Tags" } dd { @for tag in &stack.tags { bdi.tag { (tag) } " " } } }
                }
                @if stack.important { div { dt { "Marked" } dd { "important" } } }
            }
        }
    }
}

/// The primary blocker's family first, then the longest wait first. No family is empty.
fn families(report: &Report) -> Vec<Vec<&Blocker>> {
    let mut families = report.blocker_families();
    let primary = report.primary_blocker().map(|primary| &primary.path);
    families.sort_by_cached_key(|family| !family.iter().any(|blocker| Some(&blocker.path) == primary));
    families
}

fn blockers(frame: &Frame, report: &Report) -> Markup {
    let families = families(report);
    let shown: usize = families.iter().take(MAX_CARDS).map(|family| family_size(family)).sum();
    let left_out = report.blocker_count().saturating_sub(shown);
    html! {
        section #blockers {
            h2 { @if report.verdict.has_ended() { "What it was waiting for" } @else { "What it waits for" } }
            @for family in families.iter().take(MAX_CARDS) { (blocker(frame, report, family)) }
            @if left_out > 0 { p.muted { "And " (left_out) " more. The JSON report lists more." } }
        }
    }
}

fn blocker(frame: &Frame, report: &Report, family: &[&Blocker]) -> Markup {
    let (first, as_of) = (family[0], report.as_of());
    let name = if family.len() > 1 { &first.step } else { &first.path };
    let own_deadline = first.deadline.filter(|&deadline| Some(deadline) != report.stack.deadline);
    html! {
        article.card.blocker data-key=(parts::key(name)) {
            h3 { @if family.len() > 1 { (family_size(family)) " of " (first.alike) " " } (parts::path(name)) }
            p.wait { (wording::wait(first, as_of)) }
            dl.pairs {
                @if family.len() > 1 { dt { "Longest" } dd { (parts::path(&first.path)) } }
                dt { "Type" } dd title=(first.written_type) { (wording::short_type(&first.written_type)) }
                dt { "Since" } dd { (parts::clock(first.since, frame.now)) }
                @if let Some(at) = first.stalls_at.filter(|&at| at <= as_of || !report.verdict.has_ended()) {
                    dt { @if at <= as_of { "Stalled at" } @else { "Stalls at" } } dd { (parts::clock(at, frame.now)) }
                }
                @if let Some(at) = own_deadline { dt { "Own timeout" } dd { (parts::clock(at, frame.now)) } }
                @if let Some(server) = &first.server {
                    dt { "Server" }
                    dd {
                        (wording::server(server).strip_prefix("server ").unwrap_or_default())
                        @if *wording::server_name(server) != server.id { br; code.muted { (server.id) } }
                    }
                }
                @for (label, line) in wording::guest_lines(first, as_of) { dt { (label) } dd { (line) } }
                @if let Some(reason) = &first.reason { dt { "Heat says" } dd { (reason) } }
                @if let Some(error) = wording::last_error(first) { dt { "Last error" } dd { (error) } }
                @if let Some(remote) = &first.remote_stack {
                    dt { "Remote stack" } dd { a href=(frame.stack_link(remote)) { (remote) } }
                }
                @if let Some(paths) = wording::held_up(&first.holds_up) {
                    dt { @if report.verdict.has_ended() { "Held up" } @else { "Holds up" } } dd { (paths) }
                }
            }
            @if family.len() > 1 { (alike(report, family)) }
        }
    }
}

fn alike(report: &Report, family: &[&Blocker]) -> Markup {
    let unlisted = family_size(family) - family.len().min(MAX_ALIKE_LISTED);
    html! {
        details.alike {
            summary { "Each of the " (family_size(family)) }
            ul {
                @for blocker in family.iter().take(MAX_ALIKE_LISTED) {
                    li {
                        (parts::path(&blocker.path)) " "
                        span.muted {
                            (wording::wait(blocker, report.as_of()))
                            @if let Some(server) = &blocker.server { "; " (wording::server(server)) }
                        }
                    }
                }
                @if unlisted > 0 { li { "and " (unlisted) " more" } }
            }
        }
    }
}

fn causes(report: &Report) -> Markup {
    let needs_cause = !matches!(report.verdict, Verdict::Progressing | Verdict::Completed | Verdict::Unknown);
    html! {
        section #causes {
            @if needs_cause || !report.causes.is_empty() { h2 { "Why" } }
            @for each in report.causes.iter().take(MAX_CARDS) { (cause(each, report)) }
            @if report.causes.len() > MAX_CARDS {
                p.muted { "And " (report.causes.len() - MAX_CARDS) " more. The JSON report lists more." }
            }
            @if needs_cause && report.causes.is_empty() { p.card.muted { "No cause found." } }
            (next_steps(report))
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
