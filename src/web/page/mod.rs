//! The status page.

pub fn routes() -> axum::Router<crate::board::Board> {
    axum::Router::new()
}
