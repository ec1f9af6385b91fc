//! What a request's address asks for. People type and paste addresses, so nothing here refuses one.

use axum::http::Uri;
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

pub struct Address(pub Uri);

impl Address {
    /// The relative link from this address back to `/`.
    pub fn root(&self) -> String {
        match self.0.path().matches('/').count() {
            0 | 1 => "./".to_owned(),
            depth => "../".repeat(depth - 1),
        }
    }

    /// What follows the path's first name, such as the id in `/stacks/ID`.
    pub fn rest(&self) -> String {
        let (_, rest) = self.0.path().trim_start_matches('/').split_once('/').unwrap_or_default();
        percent_decode_str(rest).decode_utf8_lossy().into_owned()
    }

    /// Empty if the query lacks it.
    pub fn parameter(&self, name: &str) -> String {
        let mut pairs = form_urlencoded::parse(self.0.query().unwrap_or_default().as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
    }
}
