//! `/`: every running and recently ended stack, worst first.

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::filter::Filter;
use super::frame::{Frame, Page};
use super::parts::{self, Tone};
use crate::model::report::{Report, Verdict};
use crate::model::snapshot::Entry;
use crate::model::wording;

pub fn page(frame: &Frame, filter: &Filter) -> Result<Page, String> {
    let snapshot = &frame.snapshot;
    if !snapshot.health.watches_heat {
        return super::balancers::page(frame, filter);
    }
    let (words, wanted) = (filter.words()?, wanted_verdict(filter)?);
    let mut entries: Vec<&Entry> = snapshot.stacks.iter().filter(|entry| words.describe(&entry.report, "")).collect();
    let choices = verdict_choices(&entries, filter, wanted);
    entries.retain(|entry| wanted.is_none_or(|wanted| entry.report.verdict == wanted));
    let (shown, pages) = filter.page_of(&entries);
    let title = title(frame);
    let main = html! {
        .heading {
            h1 { (title) }
            (filter.form("Stack, project, blocker, host or cause"))
        }
        (super::balancers::mention(frame))
        @if snapshot.stacks.is_empty() {
            (nothing(frame))
        } @else {
            (choices)
            @if shown.is_empty() {
                (Filter::no_match())
            } @else {
                table #stacks.list {
                    thead { tr { th { "Verdict" } th { "Stack" } th { "Blocker and cause" } th { "Time used" } } }
                    tbody { @for entry in shown { (row(frame, entry)) } }
                }
                (pages)
            }
        }
    };
    Ok(Page::new(title, main))
}

fn wanted_verdict(filter: &Filter) -> Result<Option<Verdict>, String> {
    match Verdict::iter().find(|verdict| verdict.to_string() == filter.verdict) {
        None if !filter.verdict.is_empty() => {
            let known: Vec<&str> = Verdict::iter().map(Into::into).collect();
            Err(format!("There is no such verdict. Use one of {}.", known.join(", ")))
        }
        wanted => Ok(wanted),
    }
}

fn title(frame: &Frame) -> String {
    let reports = || frame.snapshot.reports();
    let running = reports().filter(|report| !report.verdict.has_ended()).count();
    match reports().filter(|report| report.verdict.is_stuck()).count() {
        0 if running == 0 => "Stacks".to_owned(),
        0 => format!("{} running", wording::count(running, "stack")),
        stuck => format!("{stuck} stuck of {running} running"),
    }
}

/// An empty list is good news only from a daemon that can see.
fn nothing(frame: &Frame) -> Markup {
    let health = &frame.snapshot.health;
    if health.blind.is_some() {
        parts::empty(Tone::Bad, "Cannot tell what is running", "This list is empty because the watchdog cannot see.")
    } else if !health.ready {
        parts::empty(Tone::Unknown, "Waiting for the first poll", "Heat has not been read yet.")
    } else {
        parts::empty(Tone::Good, "No stack is running", "Heat answers, and lists no watched stack in progress.")
    }
}

fn verdict_choices(entries: &[&Entry], filter: &Filter, wanted: Option<Verdict>) -> Markup {
    let current = |is_it: bool| is_it.then_some("true");
    html! {
        nav #verdicts aria-label="Filter by verdict" {
            a data-key="all" href=(filter.link_to_verdict("")) aria-current=[current(wanted.is_none())] {
                "all " b { (entries.len()) }
            }
            @for verdict in Verdict::iter() {
                @let count = entries.iter().filter(|entry| entry.report.verdict == verdict).count();
                @let is_wanted = wanted == Some(verdict);
                @if count > 0 || is_wanted {
                    a.(Tone::from(verdict)) data-key=(verdict) href=(filter.link_to_verdict(verdict.into()))
                        aria-current=[current(is_wanted)] {
                        (parts::icon()) (wording::verdict(verdict)) " " b { (count) }
                    }
                }
            }
        }
    }
}

fn row(frame: &Frame, entry: &Entry) -> Markup {
    let report = &*entry.report;
    let stack = &report.stack;
    html! {
        tr.(Tone::from(report.verdict)) data-key=(parts::key(&stack.id)) {
            td.verdict { (parts::verdict(report.verdict)) }
            (identity(report, &frame.stack_link(&stack.id)))
            td.why {
                (why(report))
                @if report.verdict != Verdict::Unknown && (entry.is_stale || frame.snapshot.health.blind.is_some()) {
                    p.stale { "Last seen " (wording::span(frame.now.since(report.observed_at))) " ago" }
                }
            }
            td.when {
                @match stack.ended_at {
                    Some(end) => p { "ended " (wording::span(frame.now.since(end))) " ago" },
                    None => p { (wording::time_left(report, report.observed_at)) },
                }
                (parts::time_used(report))
            }
        }
    }
}

pub fn identity(report: &Report, link: &str) -> Markup {
    let stack = &report.stack;
    html! {
        th.name scope="row" {
            a href=(link) { (stack.name) }
            p.muted { (stack.action) " · " bdi { (stack.project()) } @if stack.important { " · " b { "important" } } }
        }
    }
}

/// The primary blocker and the first cause.
pub fn why(report: &Report) -> Markup {
    html! {
        @if let Some(primary) = report.primary_blocker() {
            p {
                (parts::path(&primary.path))
                @if report.blocker_count() > 1 { " and " (report.blocker_count() - 1) " more" }
                " " span.muted.wait { (wording::wait(primary, report.as_of())) }
            }
        } @else if let Some(idle) = wording::blocked_by(report) {
            p { (idle) }
        } @else if report.progress.total > 0 {
            p.muted { (wording::progress(report.progress)) }
        }
        @if let Some(cause) = report.causes.first() {
            p.cause { (parts::confidence(cause.confidence)) " " (cause.summary) }
        } @else if let Some(reason) = &report.stack.reason {
            p.cause { "Heat says: " (reason) }
        } @else if report.verdict == Verdict::Unknown {
            p.cause { @if let Some(gap) = report.unchecked.first() { "Not checked: " (gap) } @else { "Not read yet" } }
        }
    }
}
