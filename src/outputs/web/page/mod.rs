//! The status page. Every link is relative, so that it works under any prefix of a reverse proxy.

mod balancers;
mod chart;
mod filter;
mod frame;
mod incidents;
mod overview;
mod parts;
mod stack;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{MethodRouter, get};

use self::filter::Filter;
use self::frame::{Frame, Page, Tab};
use crate::outputs::web::Site;

type Asked<T> = Result<Query<T>, QueryRejection>;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", get(overview))
        .route("/stacks/{id}", get(stack))
        .route("/incidents", get(incidents))
        .route("/balancers", get(balancers))
        .route("/assets/page.css", asset("text/css; charset=utf-8", include_str!("page.css")))
        .route("/assets/page.js", asset("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Site> {
    get(([(header::CONTENT_TYPE, media_type)], text))
}

/// `root` leads from the page's address back to `/`.
async fn show(
    site: Site,
    (root, tab): (&'static str, Tab),
    page: impl FnOnce(&Frame) -> Result<Page, String> + Send + 'static,
) -> Response {
    super::render(move || {
        let frame = Frame::new(&site, root, tab);
        frame.around(page(&frame).unwrap_or_else(|why| frame.refusal(StatusCode::BAD_REQUEST, "Bad address", &why)))
    })
    .await
}

fn understood<T>(asked: Asked<T>) -> Result<T, String> {
    asked.map(|Query(query)| query).map_err(|rejection| rejection.body_text())
}

async fn overview(State(site): State<Site>, filter: Asked<Filter>) -> Response {
    show(site, ("./", Tab::Stacks), |frame| overview::page(frame, &understood(filter)?)).await
}

async fn stack(State(site): State<Site>, Path(id): Path<String>, which: Asked<stack::Which>) -> Response {
    show(site, ("../", Tab::Stacks), move |frame| Ok(stack::page(frame, &id, understood(which)?))).await
}

async fn incidents(State(site): State<Site>, filter: Asked<Filter>) -> Response {
    show(site, ("./", Tab::Incidents), |frame| incidents::page(frame, &understood(filter)?)).await
}

async fn balancers(State(site): State<Site>, filter: Asked<Filter>) -> Response {
    show(site, ("./", Tab::Balancers), |frame| balancers::page(frame, &understood(filter)?)).await
}
