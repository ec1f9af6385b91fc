//! `/`: every running and recently ended stack and cluster, worst first.

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::address::Address;
use super::filter::{self, Filter};
use super::found::{self, Found};
use super::frame::{Frame, Page};
use super::health::{self, State};
use super::parts::{self, Tone};
use super::{balancers, templates, words};
use crate::model::report::{Report, Verdict};
use crate::model::snapshot::Entry;
use crate::model::wording;

pub const FILTER_HINT: &str = "Name, id, project, or a pasted log";

pub fn page(frame: &Frame, address: &Address) -> Result<Page, String> {
    if !frame.has_list() {
        return balancers::page(frame, address);
    }
    let (snapshot, filter) = (&frame.snapshot, Filter::of(address)?);
    let (words, wanted) = (filter.words(), wanted_verdict(&filter)?);
    let mut entries: Vec<&Entry> = snapshot.entries().collect();
    entries.retain(|Entry { report, .. }| {
        let cause = words::cause_name(report.causes.first().map(|cause| cause.id));
        words.describe(report, words::for_verdict(report.verdict), &[("cause", cause)])
    });
    entries.sort_by_cached_key(|entry| entry.report.rank());
    let is_search = entries.is_empty() && !filter.q.trim().is_empty() && !words.name_a_field();
    let choices = verdict_choices(&entries, &filter, wanted);
    entries.retain(|entry| wanted.is_none_or(|wanted| is_kept_by(wanted, entry.report.verdict)));
    let (shown, pages) = filter.page_of(&entries);
    let title = title(frame);
    let main = html! {
        .heading {
            h1 { (title) }
            (filter.form(FILTER_HINT, None))
        }
        (balancers::mention(frame))
        (templates::mention(frame))
        @if is_search {
            (search(frame, &filter.q))
        } @else if snapshot.entries().next().is_none() {
            (nothing(frame))
        } @else {
            (choices)
            @if shown.is_empty() { (Filter::no_match(None)) } @else { (table(frame, shown)) (pages) }
        }
        (parts::unchecked(&snapshot.clusters.health.unchecked))
        (templates::section(frame))
    };
    Ok(Page::new(title, main))
}

/// No row has the words, but they may be a pasted log, a resource's id, or the name of a stack that has ended.
fn search(frame: &Frame, given: &str) -> Markup {
    match Found::search(frame, given) {
        Ok(found) if !found.is_empty() => found.list(frame),
        _ => Filter::no_match(Some(found::why_not_found(frame))),
    }
}

fn wanted_verdict(filter: &Filter) -> Result<Option<Verdict>, String> {
    let given = filter.verdict.to_lowercase().replace([' ', '-'], "_");
    match Verdict::iter().find(|verdict| verdict.to_string() == given) {
        None if given == "stuck" => Ok(Some(Verdict::Stalled)),
        None if !given.is_empty() => {
            let known: Vec<&str> = Verdict::iter().map(Into::into).collect();
            Err(format!("There is no such verdict. Use one of {}.", known.join(", ")))
        }
        wanted => Ok(wanted),
    }
}

/// Asking for one degree of stuck never hides a worse one.
fn is_kept_by(wanted: Verdict, verdict: Verdict) -> bool {
    verdict == wanted || (wanted.is_stuck() && verdict < wanted)
}

fn title(frame: &Frame) -> String {
    let reports = || frame.snapshot.entries().map(|entry| &entry.report);
    let running = reports().filter(|report| !report.verdict.has_ended()).count();
    match reports().filter(|report| report.verdict.is_stuck()).count() {
        0 if running == 0 => frame.list_name().to_owned(),
        0 if frame.watches_clusters() => format!("{running} running"),
        0 => format!("{} running", wording::count(running, "stack")),
        stuck => format!("{stuck} stuck of {running} running"),
    }
}

/// An empty list is good news only from a daemon that can see.
fn nothing(frame: &Frame) -> Markup {
    const CANNOT_TELL: &str = "Cannot tell what is running";
    let health = &frame.snapshot.health;
    match State::of(frame) {
        State::Blind => parts::empty(Tone::Bad, CANNOT_TELL, "This list is empty because the watchdog cannot see."),
        State::Late => parts::empty(Tone::Warning, CANNOT_TELL, "Nothing ran at the last poll, but that is old."),
        State::Partial => parts::empty(Tone::Unknown, CANNOT_TELL, "Not every cluster has been read."),
        state if state == State::Starting || (health.watches_heat && !health.ready) => {
            parts::empty(Tone::Unknown, "Waiting for the first poll", "The cloud has not been read yet.")
        }
        _ if frame.watches_clusters() => {
            let heading = format!("No {} is in progress", frame.noun());
            parts::empty(Tone::Good, &heading, "Every source answers, and lists nothing watched in progress.")
        }
        _ => parts::empty(Tone::Good, "No stack is running", "Heat answers, and lists no watched stack in progress."),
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
                @let kept = entries.iter().filter(|entry| is_kept_by(verdict, entry.report.verdict)).count();
                @let is_wanted = wanted == Some(verdict);
                @if count > 0 || is_wanted {
                    a.(Tone::from(verdict)) data-key=(verdict) href=(filter.link_to_verdict(verdict.into()))
                        aria-current=[current(is_wanted)] {
                        (parts::icon()) (wording::verdict(verdict)) @if kept > count { " or worse" } " " b { (kept) }
                    }
                }
            }
        }
    }
}

pub fn table(frame: &Frame, entries: &[&Entry]) -> Markup {
    html! {
        table #stacks.list {
            thead { tr { th { "Verdict" } th { "Name" } th { "Blocker and cause" } th { "Time" } } }
            tbody { @for entry in entries { (row(frame, entry)) } }
        }
    }
}

fn row(frame: &Frame, entry: &Entry) -> Markup {
    let report = &*entry.report;
    let stack = &report.stack;
    html! {
        tr.(Tone::from(report.verdict)) data-key=(parts::key(&stack.id)) {
            td.verdict { (parts::verdict(report.verdict)) }
            (identity(report, &frame.stack_link(&stack.id), &frame.root))
            td.why {
                (why(report))
                @if report.verdict != Verdict::Unknown && health::is_out_of_date(frame, entry) {
                    p.stale { "Last seen " (wording::span(frame.now.since(report.observed_at))) " ago" }
                }
            }
            td.when {
                @match stack.ended_at {
                    Some(end) => p { "ended " (wording::span(frame.now.since(end))) " ago" },
                    None => p { (wording::time_left(report, report.observed_at)) },
                }
                p.used.muted { (parts::time_dial(report)) (parts::time_used(report)) " used" }
            }
        }
    }
}

/// `list` is the page on which the project's name filters.
pub fn identity(report: &Report, link: &str, list: &str) -> Markup {
    let stack = &report.stack;
    html! {
        th.name scope="row" {
            a.open href=(link) { (stack.known_as()) }
            p.muted {
                @if stack.is_cluster() || stack.cluster_name.is_some() { "cluster · " }
                (stack.action) " · " (filter::project_link(list, report))
                @if stack.important { " · " b { "important" } }
            }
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
            p.cause { @if report.stack.is_cluster() { "Magnum says: " } @else { "Heat says: " } (reason) }
        } @else if report.verdict == Verdict::Unknown {
            p.cause { @if let Some(gap) = report.unchecked.first() { "Not checked: " (gap) } @else { "Not read yet" } }
        }
    }
}
