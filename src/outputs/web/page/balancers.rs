//! `/balancers`: machines that are missing from load balancers, or stuck.

use maud::{Markup, html};

use super::address::Address;
use super::filter::Filter;
use super::frame::{Frame, Page};
use super::parts::{self, Tone};
use crate::model::findings::{Finding, Findings, Source};
use crate::model::wording::findings::{further_commands, headline, label, sentence, sharing_causes};
use crate::model::wording::{count, span};
use crate::time::Time;

const TITLE: &str = "Load balancers";
/// Of a cluster's groups of findings, and of the findings in each.
const MAX_SHOWN: usize = 20;

pub fn page(frame: &Frame, address: &Address) -> Result<Page, String> {
    let filter = Filter::of(address)?;
    let words = filter.words();
    let Some(findings) = frame.findings.as_deref() else {
        let nothing = if frame.watches_balancers {
            parts::empty(Tone::Unknown, "Waiting for the first sweep", "Nothing has been compared yet.")
        } else {
            parts::empty(
                Tone::Quiet,
                "Load balancers are not checked",
                "To check them, set a source under [balancers].",
            )
        };
        return Ok(Page::new(TITLE, html! { .heading { h1 { (TITLE) } } (nothing) }));
    };
    let matching: Vec<_> = findings
        .by_cluster()
        .filter(|cluster| words.are_in(&[("project", &cluster[0].namespace)], cluster.iter().flat_map(texts)))
        .collect();
    let (shown, pages) = filter.page_of(&matching);
    let main = html! {
        .heading { h1 { (TITLE) } (filter.form("Cluster, namespace, machine or balancer", None)) }
        (unread_sources(findings))
        @if !findings.findings.is_empty() {
            @for each in shown { (cluster(each, findings.observed_at)) }
            @if shown.is_empty() { (Filter::no_match(None)) }
            (pages)
        } @else if !findings.is_complete() {
            (parts::empty(Tone::Bad, "Cannot tell", "There are no findings, but a source could not be read."))
        } @else {
            (parts::empty(Tone::Good, "No findings", "Nothing that was checked is missing, unhealthy or stuck."))
        }
        p #checked.muted {
            @let checked = findings.checked;
            "Checked " (count(checked.machines, "machine")) " of " (count(checked.clusters, "cluster"))
            " against " (count(checked.pools, "pool"))
            @if !frame.snapshot.health.is_demo { ", " (span(frame.now.since(findings.observed_at))) " ago" } "."
        }
        (parts::unchecked(&findings.unchecked))
    };
    Ok(Page::new(TITLE, main))
}

/// One line for the list of stacks, where such trouble would never show.
pub fn mention(frame: &Frame) -> Markup {
    let Some(findings) = frame.findings.as_deref() else { return html! {} };
    let link = html! { " " a href={ (frame.root) "balancers" } { "See the load balancers" } };
    let mut clusters = findings.by_cluster();
    match clusters.next() {
        Some(worst) => {
            let others = Some(clusters.count()).filter(|&others| others > 0);
            let words = html! {
                strong { bdi { (worst[0].cluster) } } ": " (headline(worst))
                @if let Some(others) = others { ", and findings in " (count(others, "more cluster")) } "." (link)
            };
            parts::banner(tone(worst), words)
        }
        None if !findings.is_complete() => parts::banner(Tone::Unknown, html! { "A source could not be read." (link) }),
        None => html! {},
    }
}

fn texts(finding: &Finding) -> impl Iterator<Item = &str> {
    let optional = [&finding.machine, &finding.balancer, &finding.pool, &finding.stack_id, &finding.magnum_cluster];
    let texts =
        [&finding.cluster, &finding.namespace, &finding.summary].into_iter().chain(optional.into_iter().flatten());
    texts.map(|text| text.as_str()).chain([finding.id.into()]).chain(finding.causes.iter().map(|cause| cause.id.into()))
}

fn tone(findings: &[Finding]) -> Tone {
    if findings.iter().any(|finding| finding.no_healthy_member) { Tone::Bad } else { Tone::Warning }
}

fn unread_sources(findings: &Findings) -> Markup {
    let unread: Vec<&str> =
        findings.sources.iter().filter(|(_, read)| !**read).map(|(source, _)| source.into()).collect();
    html! {
        @if !unread.is_empty() {
            (parts::banner(Tone::Bad, html! {
                strong { "Could not read all of: " (unread.join(", ")) "." }
                " Earlier findings there are kept, and new ones may be missed."
            }))
        }
    }
}

fn cluster(findings: &[Finding], swept_at: Time) -> Markup {
    let (first, groups) = (&findings[0], sharing_causes(findings));
    let more = |total: usize| {
        html! {
            @if total > MAX_SHOWN { p.muted { "And more. " a href="api/v1/balancers" { "The JSON lists them all." } } }
        }
    };
    html! {
        article.card.cluster.(tone(findings)) data-key=(parts::key((&first.namespace, &first.cluster))) {
            .title { h2 { (first.cluster) } }
            p.lead { (headline(findings)) }
            dl.facts {
                div {
                    dt { @if first.source == Source::Heat { "Project" } @else { "Namespace" } } dd { (first.namespace) }
                }
                @if let Some(id) = &first.stack_id { div { dt { "Stack" } dd { code { (id) } } } }
                @if let Some(uuid) = &first.magnum_cluster { div { dt { "Magnum cluster" } dd { code { (uuid) } } } }
            }
            @for (same, causes) in groups.iter().take(MAX_SHOWN) {
                .group {
                    @for finding in same.iter().take(MAX_SHOWN) { (self::finding(finding, swept_at)) }
                    (more(same.len()))
                    @for each in causes { .cause { (parts::cause(each, None)) } }
                    @for next in further_commands(same).into_iter().take(MAX_SHOWN) { (parts::command("Next", next)) }
                }
            }
            (more(groups.len()))
        }
    }
}

fn finding(finding: &Finding, swept_at: Time) -> Markup {
    html! {
        p.finding {
            (parts::badge(tone(std::slice::from_ref(finding)), label(finding.id)))
            " " (sentence(finding, swept_at))
            @if finding.observed_at < swept_at {
                " " span.stale { "Last seen at " (parts::clock(finding.observed_at, swept_at)) }
            }
        }
    }
}
