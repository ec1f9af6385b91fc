//! What every page has: the head, the tabs and the watchdog's own health.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::health::{self, State};
use crate::model::findings::Findings;
use crate::model::snapshot::Snapshot;
use crate::model::wording::count;
use crate::outputs::history::Incident;
use crate::outputs::web::Site;
use crate::time::Time;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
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
    /// The relative link back to `/`.
    pub root: String,
    tab: Tab,
}

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub main: Markup,
    /// The address to go to instead.
    pub redirect: Option<String>,
}

impl Page {
    pub fn new(title: impl Into<String>, main: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), main, redirect: None }
    }

    pub fn redirect(address: String) -> Self {
        Self { redirect: Some(address), ..Self::new("", html! {}) }
    }
}

impl Frame {
    pub fn new(site: &Site, root: String, tab: Tab) -> Self {
        let (snapshot, findings) = (site.feed.snapshot(), site.feed.findings());
        let health = &snapshot.health;
        let now = health.last_poll_success.filter(|_| health.is_demo).unwrap_or_else(|| health.cloud_now());
        let watches_balancers = findings.is_some() || site.setup().settings.watches_balancers;
        Self { snapshot, findings, incidents: site.history.incidents(), watches_balancers, now, root, tab }
    }

    /// False when only load balancers are watched.
    pub fn has_list(&self) -> bool {
        self.snapshot.health.watches_heat || self.watches_clusters()
    }

    pub fn watches_clusters(&self) -> bool {
        self.snapshot.clusters.health.is_watched
    }

    /// What the front page lists.
    pub fn list_name(&self) -> &'static str {
        match (self.snapshot.health.watches_heat, self.watches_clusters()) {
            (true, true) => "Stacks and clusters",
            (false, true) => "Clusters",
            (_, false) => "Stacks",
        }
    }

    /// One row of that list.
    pub fn noun(&self) -> &'static str {
        match (self.snapshot.health.watches_heat, self.watches_clusters()) {
            (true, true) => "stack or cluster",
            (false, true) => "cluster",
            (_, false) => "stack",
        }
    }

    pub fn stack_link(&self, id: &str) -> String {
        format!("{}stacks/{}", self.root, utf8_percent_encode(id, PATH_SEGMENT))
    }

    pub fn refusal(&self, status: StatusCode, title: &str, why: &str) -> Page {
        let main = html! {
            .empty {
                h1 { (title) }
                p { (why) }
                p { a href=(self.root) { "All " (self.list_name().to_lowercase()) } }
            }
        };
        Page { status, ..Page::new(title, main) }
    }

    pub fn around(&self, page: Page) -> Response {
        if let Some(address) = &page.redirect {
            return Redirect::temporary(address).into_response();
        }
        let (root, health) = (&self.root, &self.snapshot.health);
        let refresh = if health.is_demo { f64::MAX } else { health.poll_interval_seconds };
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (State::of(self).title_prefix()) (page.title) " · heat-watchdog" }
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
                            p #health { (health::badge(self)) }
                            button #pause type="button" hidden { "Pause" }
                        }
                        p #notice role="status" {}
                    }
                    #warnings.wrap { (health::warnings(self)) }
                    main #main.wrap tabindex="-1" { (page.main) }
                    footer #footer.wrap { (self.footer()) }
                }
            }
        };
        (page.status, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(document.into_string())).into_response()
    }

    fn tabs(&self) -> Markup {
        let stuck = self.snapshot.entries().filter(|entry| entry.report.verdict.is_stuck()).count();
        let clusters = self.findings.as_ref().map_or(0, |findings| findings.by_cluster().count());
        let tabs = [
            (self.has_list(), Tab::Stacks, "", self.list_name(), stuck),
            (self.watches_balancers, Tab::Balancers, "balancers", "Load balancers", clusters),
            (self.has_list(), Tab::Incidents, "incidents", "Incidents", 0),
        ];
        html! {
            @for (_, tab, path, name, troubled) in tabs.into_iter().filter(|(is_on, ..)| *is_on) {
                a href={ (self.root) (path) } aria-current=[(tab == self.tab).then_some("page")] {
                    // A phone has no room for all of "Stacks and clusters".
                    @let (first, rest) = name.split_at(name.find(" and ").unwrap_or(name.len()));
                    (first) @if !rest.is_empty() { span.wide { (rest) } }
                    @if troubled > 0 { " " span.count { (troubled) span.unseen { " in trouble" } } }
                }
            }
        }
    }

    fn footer(&self) -> Markup {
        let health = &self.snapshot.health;
        html! {
            span { "heat-watchdog " (env!("CARGO_PKG_VERSION")) }
            @if let Some(engines) = health.engines_up { span.live { (count(engines as usize, "engine")) " up" } }
            @if let Some(conductors) = self.snapshot.clusters.health.conductors_up {
                span.live { (count(conductors as usize, "conductor")) " up" }
            }
            @if health.polls > 0 {
                span { (count(health.polls as usize, "poll")) ", " (health.failed_polls) " failed" }
            }
            span { "Page made at " time #made { (Time::now().format("%H:%M:%S UTC")) } }
            a href={ (self.root) "api/v1/health" } { "Health" }
            a href={ (self.root) "metrics" } { "Metrics" }
        }
    }
}
