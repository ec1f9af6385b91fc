//! The HTTP endpoints. All are served from memory: a request never calls the cloud.

mod access;
mod api;
mod fitted;
mod gzip;
mod listener;
mod outbox;
mod page;
mod timeline;

use std::io::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Router, middleware};
use futures_util::FutureExt;
use prometheus::Registry;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

pub use self::access::Access;
use self::gzip::Encoding;
pub use self::listener::start;
use self::outbox::Outbox;
use crate::model::snapshot::Behind;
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
    let reports = api::routes()
        .merge(page::routes())
        .fallback(no_route)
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

async fn no_route(State(site): State<Site>, uri: Uri, headers: HeaderMap) -> Response {
    if let Some(address) = without_trailing_slash(&uri) {
        Redirect::temporary(&address).into_response()
    } else if uri.path().starts_with("/api/") {
        api::no_such_route()
    } else {
        page::no_route(site, uri, headers).await
    }
}

/// A relative address, so that it keeps a proxy's prefix and cannot lead to another site.
fn without_trailing_slash(uri: &Uri) -> Option<String> {
    let last = uri.path().strip_suffix('/')?.rsplit('/').next()?;
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Some(format!("../{last}{query}"))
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
async fn render<R: IntoResponse>(request: &HeaderMap, render: impl FnOnce() -> R + Send + 'static) -> Response {
    let encoding = Encoding::accepted_by(request);
    let rendering = in_turn(&REPORT_TURN, move || through_outbox(render().into_response(), encoding)).await;
    rendering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn through_outbox(response: Response, encoding: Encoding) -> Response {
    let (mut head, body) = response.into_parts();
    let Some(Ok(bytes)) = axum::body::to_bytes(body, usize::MAX).now_or_never() else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let bytes = encoding.apply(bytes, &mut head.headers);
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
