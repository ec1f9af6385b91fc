//! What every page has: the head, the tabs and the watchdog's own health.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::parts::{self, Tone};
use crate::model::findings::Findings;
use crate::model::snapshot::Snapshot;
use crate::model::wording::{count, span};
use crate::outputs::history::Incident;
use crate::outputs::web::Site;
use crate::time::Time;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Beyond three poll intervals, data older than this is called late.
const LATE: Duration = Duration::from_secs(60);
const REFRESH_SECONDS: (f64, f64) = (1.0, 10.0);

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Stacks,
    Balancers,
    Incidents,
}

/// All that one request reads, taken at one moment.
pub struct Frame {
    pub snapshot: Arc<Snapshot>,
    pub findings: Option<Arc<Findings>>,
    /// Newest first.
    pub incidents: Vec<Arc<Incident>>,
    pub watches_balancers: bool,
    /// By Heat's clock. The demo's stands still, like its stacks.
    pub now: Time,
    pub root: &'static str,
    tab: Tab,
}

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub main: Markup,
}

impl Page {
    pub fn new(title: impl Into<String>, main: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), main }
    }
}

impl Frame {
    pub fn new(site: &Site, root: &'static str, tab: Tab) -> Self {
        let (snapshot, findings) = (site.feed.snapshot(), site.feed.findings());
        let health = &snapshot.health;
        let now = health.last_poll_success.filter(|_| health.is_demo).unwrap_or_else(|| health.cloud_now());
        let watches_balancers = findings.is_some() || site.setup().settings.watches_balancers;
        Self { snapshot, findings, incidents: site.history.incidents(), watches_balancers, now, root, tab }
    }

    pub fn stack_link(&self, id: &str) -> String {
        format!("{}stacks/{}", self.root, utf8_percent_encode(id, PATH_SEGMENT))
    }

    pub fn refusal(&self, status: StatusCode, title: &str, why: &str) -> Page {
        let main = html! {
            .empty {
                h1 { (title) }
                p { (why) }
                p { a href=(self.root) { "All stacks" } }
            }
        };
        Page { status, ..Page::new(title, main) }
    }

    pub fn around(&self, page: Page) -> Response {
        let (root, health) = (self.root, &self.snapshot.health);
        let refresh = if health.is_demo { f64::MAX } else { health.poll_interval_seconds };
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { @if health.blind.is_some() { "BLIND · " } (page.title) " · heat-watchdog" }
                    link rel="icon" href={ (root) "assets/icon.svg" };
                    link rel="stylesheet" href={ (root) "assets/page.css" };
                    script defer src={ (root) "assets/page.js" } {}
                }
                body data-refresh=(refresh.clamp(REFRESH_SECONDS.0, REFRESH_SECONDS.1)) {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        .wrap {
                            a.brand href=(root) {
                                img src={ (root) "assets/icon.svg" } alt="" width="22" height="22"; "heat-watchdog"
                            }
                            nav #tabs aria-label="Sections" { (self.tabs()) }
                            p #health { (self.health()) }
                            button #pause type="button" hidden { "Pause" }
                        }
                        p #notice role="status" {}
                    }
                    #warnings.wrap { (self.warnings()) }
                    main #main.wrap tabindex="-1" { (page.main) }
                    footer #footer.wrap { (self.footer()) }
                }
            }
        };
        (page.status, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(document.into_string())).into_response()
    }

    fn tabs(&self) -> Markup {
        let stuck = self.snapshot.reports().filter(|report| report.verdict.is_stuck()).count();
        let clusters = self.findings.as_ref().map_or(0, |findings| findings.by_cluster().count());
        let watches_heat = self.snapshot.health.watches_heat;
        let tabs = [
            (watches_heat, Tab::Stacks, "", "Stacks", stuck),
            (self.watches_balancers, Tab::Balancers, "balancers", "Load balancers", clusters),
            (watches_heat, Tab::Incidents, "incidents", "Incidents", 0),
        ];
        html! {
            @for (_, tab, path, name, troubled) in tabs.into_iter().filter(|(is_on, ..)| *is_on) {
                a href={ (self.root) (path) } aria-current=[(tab == self.tab).then_some("page")] {
                    (name)
                    @if troubled > 0 { " " span.count { (troubled) span.unseen { " in trouble" } } }
                }
            }
        }
    }

    fn data_age(&self) -> Option<Duration> {
        let health = &self.snapshot.health;
        let swept = self.findings.as_ref().map(|findings| findings.observed_at);
        let read_at = if health.watches_heat { health.last_poll_success } else { swept };
        read_at.map(|time| Time::now().since(time))
    }

    fn is_late(&self) -> bool {
        let health = &self.snapshot.health;
        let limit = LATE.as_secs_f64() + 3.0 * health.poll_interval_seconds;
        let age = self.data_age().unwrap_or_default().as_secs().max(health.lag_seconds);
        health.behind().is_some() || (health.watches_heat && !health.is_demo && age as f64 > limit)
    }

    fn health(&self) -> Markup {
        let (health, age) = (&self.snapshot.health, self.data_age());
        let lacks_source = !health.watches_heat && self.findings.as_ref().is_some_and(|found| !found.is_complete());
        let (tone, word) = if health.is_demo {
            (Tone::Quiet, "Demo")
        } else if health.blind.is_some() || lacks_source {
            (Tone::Bad, "Blind")
        } else if age.is_none() {
            (Tone::Unknown, "Starting")
        } else if self.is_late() {
            (Tone::Warning, "Late")
        } else {
            (Tone::Good, "Watching")
        };
        html! {
            (parts::badge(tone, word))
            span.muted {
                @if !health.region.is_empty() { span.region { (health.region) " · " } }
                @match age {
                    _ if health.is_demo => "recorded stacks",
                    Some(age) => { "data " (span(age)) " old" },
                    None => "no data yet",
                }
            }
        }
    }

    fn warnings(&self) -> Markup {
        let health = &self.snapshot.health;
        html! {
            @if let Some(blind) = &health.blind {
                (parts::banner(Tone::Bad, html! {
                    strong { "The watchdog is blind: " (blind.reason.meaning()) "." }
                    " This began " (span(Time::now().since(blind.since)))
                    " ago. Stacks may have changed, or be missing here."
                    span.detail { (blind.detail) }
                }))
            } @else if self.is_late() {
                (parts::banner(Tone::Warning, html! {
                    strong { "The watchdog is behind." }
                    " Heat answers slowly, or there are more stacks than "
                    code { "poll.requests_per_second" } " allows for."
                }))
            }
            @if health.blind.is_none() && health.unreadable > 0 {
                (parts::banner(Tone::Warning, html! {
                    (count(health.unreadable as usize, "stack")) " could not be read. Each keeps its last verdict."
                }))
            }
            @if health.blind.is_none() && health.all_projects_visible == Some(false) {
                (parts::banner(Tone::Unknown, html! { "Only one project's stacks are visible to this credential." }))
            }
        }
    }

    fn footer(&self) -> Markup {
        let health = &self.snapshot.health;
        html! {
            span { "heat-watchdog " (env!("CARGO_PKG_VERSION")) }
            @if let Some(engines) = health.engines_up { span { (count(engines as usize, "engine")) " up" } }
            @if health.polls > 0 {
                span { (count(health.polls as usize, "poll")) ", " (health.failed_polls) " failed" }
            }
            span { "Page made at " time #made { (Time::now().format("%H:%M:%S UTC")) } }
            a href={ (self.root) "api/v1/health" } { "Health" }
            a href={ (self.root) "metrics" } { "Metrics" }
        }
    }
}
