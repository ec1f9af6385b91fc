//! The HTTP endpoints. All are served from memory: a request never calls the cloud.

mod access;
mod listener;
mod page;
mod timeline;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use futures_util::stream;
use prometheus::Registry;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::JoinHandle;

pub use self::access::Access;
pub use self::listener::start;
use crate::model::report::{Listing, SCHEMA};
use crate::model::snapshot::{Behind, Health};
use crate::outputs::history::History;
use crate::outputs::metrics;
use crate::outputs::{Feed, View};
use crate::settings::OutputSettings;
use crate::time::Time;

/// What is served.
#[derive(Clone)]
pub struct Site {
    /// Replaced by a reload.
    pub setups: watch::Receiver<Arc<Serving>>,
    pub feed: Feed,
    pub history: Arc<History>,
    pub registry: Registry,
}

/// To whom it is served, and by which settings.
pub struct Serving {
    pub access: Access,
    pub settings: Arc<OutputSettings>,
}

impl Site {
    fn setup(&self) -> Arc<Serving> {
        self.setups.borrow().clone()
    }
}

/// Scrapes and reports each have their own turn at rendering, so that neither can starve the other.
static SCRAPE_TURN: Semaphore = Semaphore::const_new(1);
static REPORT_TURN: Semaphore = Semaphore::const_new(1);

fn routes(site: Site) -> Router {
    let reports = Router::new()
        .route("/api/v1/stacks", get(stacks))
        .route("/api/v1/stacks/{id}", get(stack))
        .route("/api/v1/health", get(health))
        .route("/api/v1/balancers", get(balancers))
        .merge(page::routes())
        .layer(middleware::from_fn_with_state(site.clone(), access::guard_reports));
    Router::new()
        .route("/metrics", get(scrape))
        .merge(reports)
        .layer(middleware::from_fn_with_state(site.clone(), access::authenticate))
        .route("/-/healthy", get("healthy\n"))
        .route("/-/ready", get(ready))
        .layer(middleware::map_response(harden))
        .with_state(site)
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Waits for the turn, then starts `render` off the listener's thread.
async fn in_turn<R: Send + 'static>(
    turn: &'static Semaphore,
    render: impl FnOnce() -> R + Send + 'static,
) -> JoinHandle<R> {
    let permit = turn.acquire().await;
    tokio::task::spawn_blocking(move || {
        // Held here, since a client that hangs up ends the handler but not the rendering.
        let _permit = permit;
        render()
    })
}

/// Renders a report or a page, one at a time.
async fn render<R: IntoResponse>(render: impl FnOnce() -> R + Send + 'static) -> Response {
    let rendering = in_turn(&REPORT_TURN, move || render().into_response()).await;
    rendering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn scrape(State(site): State<Site>) -> Response {
    // Unbounded, so that a slow client cannot keep the turn.
    let (pieces, mut written) = mpsc::unbounded_channel();
    let _writing = in_turn(&SCRAPE_TURN, move || {
        // The counters are read first, so that a counted poll's results are always in the snapshot.
        let counted = site.registry.gather();
        let (snapshot, findings, setup) = (site.feed.snapshot(), site.feed.findings(), site.setup());
        let view = View::new(&snapshot, findings.as_deref(), &setup.settings, Time::now());
        metrics::scrape(&view, counted, |piece| drop(pieces.send(Ok::<_, Infallible>(piece))));
    })
    .await;
    let body = Body::from_stream(stream::poll_fn(move |context| written.poll_recv(context)));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body).into_response()
}

/// Needs no authentication, so it gives only the kind of fault.
async fn ready(State(site): State<Site>) -> (StatusCode, String) {
    let health = &site.feed.snapshot().health;
    if let Some(Behind::Stopped(_)) = health.behind() {
        return (StatusCode::SERVICE_UNAVAILABLE, "the poll loop has stopped turning\n".to_owned());
    }
    if health.ready {
        return (StatusCode::OK, "ready\n".to_owned());
    }
    match &health.blind {
        Some(blind) => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("blind ({}): {}\n", blind.reason, blind.reason.meaning()))
        }
        None => (StatusCode::SERVICE_UNAVAILABLE, "the first poll has not ended\n".to_owned()),
    }
}

async fn health(State(site): State<Site>) -> Response {
    #[derive(Serialize)]
    struct Versioned<'a> {
        schema: u32,
        #[serde(flatten)]
        health: &'a Health,
    }
    Json(Versioned { schema: SCHEMA, health: &site.feed.snapshot().health }).into_response()
}

async fn stacks(State(site): State<Site>) -> Response {
    /// With the daemon's health, so that an empty list from a blind daemon is not taken for a quiet cloud.
    #[derive(Serialize)]
    struct WithHealth<'a> {
        #[serde(flatten)]
        listing: Listing<'a>,
        health: &'a Health,
    }
    render(move || {
        let snapshot = site.feed.snapshot();
        let listing = Listing { schema: SCHEMA, stacks: snapshot.reports().collect() };
        Json(WithHealth { listing, health: &snapshot.health }).into_response()
    })
    .await
}

fn absent(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({ "schema": SCHEMA, "error": why }))).into_response()
}

async fn stack(State(site): State<Site>, Path(id): Path<String>) -> Response {
    render(move || match site.feed.snapshot().find(&id).map(|entry| Arc::clone(&entry.report)) {
        Some(report) => Json(report).into_response(),
        None => absent(StatusCode::NOT_FOUND, "no running or recently ended root stack has this id"),
    })
    .await
}

async fn balancers(State(site): State<Site>) -> Response {
    render(move || match site.feed.findings() {
        Some(findings) => Json(findings).into_response(),
        None if site.setup().settings.watches_balancers => {
            absent(StatusCode::SERVICE_UNAVAILABLE, "the first sweep has not ended")
        }
        None => absent(StatusCode::NOT_FOUND, "no source is set under [balancers]"),
    })
    .await
}
