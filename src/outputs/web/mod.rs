//! The HTTP endpoints. All are served from memory: a request never calls the cloud.

mod access;
mod fitted;
mod listener;
mod outbox;
mod page;
mod timeline;

use std::io::{BufWriter, Write};
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use futures_util::FutureExt;
use prometheus::Registry;
use serde::{Serialize, Serializer};
use serde_json::json;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

pub use self::access::Access;
use self::fitted::{Fitted, MAX_REPORT_BYTES};
pub use self::listener::start;
use self::outbox::{Outbox, PIECE_BYTES};
use crate::model::report::{Report, SCHEMA};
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
static UNREAD_SCRAPES: Outbox = Outbox::new(48 << 20);
static UNREAD_REPORTS: Outbox = Outbox::new(48 << 20);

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
    let rendering = in_turn(&REPORT_TURN, move || through_outbox(render().into_response())).await;
    rendering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn through_outbox(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let Some(Ok(bytes)) = axum::body::to_bytes(body, usize::MAX).now_or_never() else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let (mut writer, body) = UNREAD_REPORTS.open();
    // This fails only once the body has been dropped.
    let _ = writer.write_all(&bytes);
    head.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
    Response::from_parts(head, body)
}

async fn scrape(State(site): State<Site>) -> Response {
    let (writer, body) = UNREAD_SCRAPES.open();
    let _writing = in_turn(&SCRAPE_TURN, move || {
        // The counters are read first, so that a counted poll's results are always in the snapshot.
        let counted = site.registry.gather();
        let (snapshot, findings, setup) = (site.feed.snapshot(), site.feed.findings(), site.setup());
        let view = View::new(&snapshot, findings.as_deref(), &setup.settings, Time::now());
        metrics::scrape(&view, counted, |piece| _ = writer.send(piece.into()));
    })
    .await;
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
    struct Listing<'a> {
        schema: u32,
        #[serde(serialize_with = "fit_each")]
        stacks: Vec<&'a Report>,
        health: &'a Health,
    }
    fn fit_each<S: Serializer>(reports: &[&Report], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(Fitted::each(reports))
    }
    let (writer, body) = UNREAD_REPORTS.open();
    let _writing = in_turn(&REPORT_TURN, move || {
        let snapshot = site.feed.snapshot();
        let listing = Listing { schema: SCHEMA, stacks: snapshot.reports().collect(), health: &snapshot.health };
        // This fails only once the client has gone. The last piece is sent when the buffer is dropped.
        let _ = serde_json::to_writer(BufWriter::with_capacity(PIECE_BYTES, writer), &listing);
    })
    .await;
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

fn absent(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({ "schema": SCHEMA, "error": why }))).into_response()
}

async fn stack(State(site): State<Site>, Path(id): Path<String>) -> Response {
    render(move || match site.feed.snapshot().find(&id).map(|entry| Arc::clone(&entry.report)) {
        Some(report) => Json(Fitted::within(&report, MAX_REPORT_BYTES)).into_response(),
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
