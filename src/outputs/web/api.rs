//! `/api/v1/…`: the reports as JSON.

use std::io::BufWriter;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;

use super::fitted::{Fitted, FittedList, MAX_REPORT_BYTES};
use super::outbox::PIECE_BYTES;
use super::{REPORT_TURN, Site, UNREAD_REPORTS, in_turn, render};
use crate::model::report::SCHEMA;
use crate::model::snapshot::{ClusterHealth, Health, Snapshot};

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/api/v1/stacks", get(stacks))
        .route("/api/v1/stacks/{id}", get(stack))
        .route("/api/v1/clusters/{id}", get(stack))
        .route("/api/v1/health", get(health))
        .route("/api/v1/balancers", get(balancers))
}

pub fn no_such_route() -> Response {
    let why = "no such route; use /api/v1/stacks, /api/v1/stacks/ID, /api/v1/health or /api/v1/balancers";
    absent(StatusCode::NOT_FOUND, why)
}

fn absent(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({ "schema": SCHEMA, "error": why }))).into_response()
}

#[derive(Serialize)]
struct WholeHealth<'a> {
    #[serde(flatten)]
    heat: &'a Health,
    clusters: &'a ClusterHealth,
}

impl<'a> WholeHealth<'a> {
    fn of(snapshot: &'a Snapshot) -> Self {
        Self { heat: &snapshot.health, clusters: &snapshot.clusters.health }
    }
}

async fn health(State(site): State<Site>) -> Response {
    #[derive(Serialize)]
    struct Versioned<'a> {
        schema: u32,
        #[serde(flatten)]
        health: WholeHealth<'a>,
    }
    Json(Versioned { schema: SCHEMA, health: WholeHealth::of(&site.feed.snapshot()) }).into_response()
}

async fn stacks(State(site): State<Site>) -> Response {
    /// With the daemon's health, so that an empty list from a blind daemon is not taken for a quiet cloud.
    #[derive(Serialize)]
    struct Listing<'a> {
        schema: u32,
        stacks: FittedList<'a>,
        clusters: FittedList<'a>,
        health: WholeHealth<'a>,
    }
    let (writer, body) = UNREAD_REPORTS.open();
    let _writing = in_turn(&REPORT_TURN, move || {
        let snapshot = site.feed.snapshot();
        let [stacks, clusters] =
            FittedList::sharing([snapshot.reports().collect(), snapshot.clusters.reports().collect()]);
        let listing = Listing { schema: SCHEMA, stacks, clusters, health: WholeHealth::of(&snapshot) };
        // This fails only once the client has gone. The last piece is sent when the buffer is dropped.
        let _ = serde_json::to_writer(BufWriter::with_capacity(PIECE_BYTES, writer), &listing);
    })
    .await;
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

async fn stack(State(site): State<Site>, Path(id): Path<String>, headers: HeaderMap) -> Response {
    render(&headers, move || {
        let snapshot = site.feed.snapshot();
        match snapshot.find(&id).or_else(|| snapshot.find(&id.to_lowercase())) {
            Some(entry) => Json(Fitted::within(&entry.report, MAX_REPORT_BYTES)).into_response(),
            None => absent(StatusCode::NOT_FOUND, "no running or recently ended root stack or cluster has this id"),
        }
    })
    .await
}

async fn balancers(State(site): State<Site>, headers: HeaderMap) -> Response {
    render(&headers, move || match site.feed.findings() {
        Some(findings) => Json(findings).into_response(),
        None if site.setup().settings.watches_balancers => {
            absent(StatusCode::SERVICE_UNAVAILABLE, "the first sweep has not ended")
        }
        None => absent(StatusCode::NOT_FOUND, "no source is set under [balancers]"),
    })
    .await
}
