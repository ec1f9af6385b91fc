//! The status page. Every link is relative, so that it works under any prefix of a reverse proxy.

mod address;
mod balancers;
mod blockers;
mod causes;
mod chart;
mod filter;
mod found;
mod frame;
mod health;
mod incidents;
mod overview;
mod parts;
mod shown;
mod stack;
mod summary;
mod templates;
mod week;
mod words;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Redirect, Response};
use axum::routing::{MethodRouter, get};

use self::address::Address;
use self::frame::{Frame, Page, Tab};
use crate::outputs::web::Site;

/// An error says what is wrong with the address.
type Render = fn(&Frame, &Address) -> Result<Page, String>;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/", page(Tab::Stacks, overview::page))
        .route("/stacks", get(to_the_list))
        .route("/clusters", get(to_the_list))
        .route("/stacks/{id}", page(Tab::Stacks, stack::page))
        .route("/clusters/{id}", page(Tab::Stacks, stack::page))
        .route("/incidents", page(Tab::Incidents, incidents::page))
        .route("/balancers", page(Tab::Balancers, balancers::page))
        .route("/assets/page.css", asset("text/css; charset=utf-8", include_str!("page.css")))
        .route("/assets/page.js", asset("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
}

pub async fn no_route(site: Site, uri: Uri, headers: HeaderMap) -> Response {
    let absent: Render = |frame, _| {
        let why = "The pages are /, /stacks/ID, /incidents and /balancers.";
        Ok(frame.refusal(StatusCode::NOT_FOUND, "No such page", why))
    };
    // A pasted text may have slashes.
    let render = if uri.path().starts_with("/stacks/") { stack::page } else { absent };
    show(site, uri, headers, Tab::Stacks, render).await
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Site> {
    get(([(header::CONTENT_TYPE, media_type)], text))
}

fn page(tab: Tab, render: Render) -> MethodRouter<Site> {
    get(move |State(site), uri, headers| show(site, uri, headers, tab, render))
}

async fn to_the_list(uri: Uri) -> Redirect {
    Redirect::temporary(&uri.query().map_or("./".to_owned(), |query| format!("./?{query}")))
}

async fn show(site: Site, uri: Uri, headers: HeaderMap, tab: Tab, render: Render) -> Response {
    super::render(&headers, move || {
        let address = Address(uri);
        let frame = Frame::new(&site, address.root(), tab);
        let refuse = |why: String| frame.refusal(StatusCode::BAD_REQUEST, "Bad address", &why);
        frame.around(render(&frame, &address).unwrap_or_else(refuse))
    })
    .await
}
