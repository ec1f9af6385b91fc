//! Compresses pages. A large timeline repeats itself, and is fetched again at every refresh.

use std::io::Write;

use axum::http::{HeaderMap, HeaderValue, header};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

/// A smaller reply fits in one packet as it is.
const LEAST_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Plain,
    Gzip,
}

impl Encoding {
    pub fn accepted_by(request: &HeaderMap) -> Self {
        let is_gzip = |offer: &str| {
            let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
            let is_refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
            name.trim().eq_ignore_ascii_case("gzip") && !is_refused
        };
        let lines = request.get_all(header::ACCEPT_ENCODING).into_iter().filter_map(|line| line.to_str().ok());
        if lines.flat_map(|line| line.split(',')).any(is_gzip) { Self::Gzip } else { Self::Plain }
    }

    /// Returns the body to send, and says in the reply's headers how it is encoded.
    pub fn apply(self, body: Bytes, reply: &mut HeaderMap) -> Bytes {
        reply.insert(header::VARY, HeaderValue::from_static("accept-encoding"));
        if self == Self::Plain || body.len() < LEAST_BYTES {
            return body;
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let Ok(packed) = encoder.write_all(&body).and_then(|()| encoder.finish()) else { return body };
        reply.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        packed.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_client_that_offers_gzip_gets_it() {
        let of = |offer| {
            Encoding::accepted_by(&HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static(offer))]))
        };
        assert_eq!(["gzip", "br, GZIP;q=0.5"].map(of), [Encoding::Gzip; 2]);
        assert_eq!(["", "identity", "br, gzip; q=0"].map(of), [Encoding::Plain; 3]);
    }
}
