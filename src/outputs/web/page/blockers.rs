//! What a stack or cluster waits for.

use maud::{Markup, html};

use super::parts;
use super::shown::Shown;
use crate::model::report::{Blocker, Report, family_size};
use crate::model::wording;

const MAX_CARDS: usize = 20;
const MAX_ALIKE_LISTED: usize = 200;

/// The primary blocker's family first, then the longest wait first. No family is empty.
fn families(report: &Report) -> Vec<Vec<&Blocker>> {
    let mut families = report.blocker_families();
    let primary = report.primary_blocker().map(|primary| &primary.path);
    families.sort_by_cached_key(|family| !family.iter().any(|blocker| Some(&blocker.path) == primary));
    families
}

pub fn section(shown: &Shown) -> Markup {
    let report = shown.report;
    let families = families(report);
    let listed: usize = families.iter().take(MAX_CARDS).map(|family| family_size(family)).sum();
    let left_out = report.blocker_count().saturating_sub(listed);
    html! {
        section #blockers {
            h2 { (shown.tense("What it waits for", "What it was waiting for")) }
            @for family in families.iter().take(MAX_CARDS) { (blocker(shown, family)) }
            @if left_out > 0 { p.muted { "And " (left_out) " more. The JSON report lists more." } }
        }
    }
}

fn blocker(shown: &Shown, family: &[&Blocker]) -> Markup {
    let (frame, report) = (shown.frame, shown.report);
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
                dt { "Since" } dd { (shown.clock(first.since)) }
                @if let Some(at) = first.stalls_at.filter(|&at| at <= as_of || !shown.is_past()) {
                    dt { @if at <= as_of { "Stalled at" } @else { "Stalls at" } } dd { (shown.clock(at)) }
                }
                @if let Some(at) = own_deadline {
                    dt { "Own timeout" }
                    dd {
                        (shown.clock(at))
                        @if at <= as_of && !shown.is_past() { ", " (wording::span(as_of.since(at))) " ago" }
                    }
                }
                @if let Some(server) = &first.server {
                    dt { "Server" }
                    dd {
                        (wording::server(server).strip_prefix("server ").unwrap_or_default())
                        @if *wording::server_name(server) != server.id { br; code.muted { (server.id) } }
                    }
                }
                @for (label, line) in wording::guest_lines(first, as_of) { dt { (label) } dd { (line) } }
                @if let Some(reason) = &first.reason { dt { (shown.says()) } dd { (reason) } }
                @if let Some(error) = wording::last_error(first) { dt { "Last error" } dd { (error) } }
                @if let Some(remote) = &first.remote_stack {
                    dt { "Remote stack" } dd { a href=(frame.stack_link(remote)) { (remote) } }
                }
                @if let Some(paths) = wording::held_up(&first.holds_up) {
                    dt { (shown.tense("Holds up", "Held up")) } dd { (paths) }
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
