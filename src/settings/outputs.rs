//! The sections that say how reports are served and kept.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::Alerts;
use super::values::{Count, HttpUrl, Span};

/// How many of a step's past times are kept.
pub const MAX_SAMPLES: usize = 15;

/// All that an output is given of the settings. The cloud's credential is not among them.
pub struct OutputSettings {
    pub web: Web,
    pub metrics: Metrics,
    pub alerts: Alerts,
    pub history: History,
    pub state_dir: Option<PathBuf>,
    pub failed_for: Duration,
    pub watches_balancers: bool,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    #[serde(deserialize_with = "listen_address")]
    pub listen: SocketAddr,
    pub external_url: Option<HttpUrl>,
    pub tls_cert_file: Option<PathBuf>,
    pub tls_key_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
    pub bearer_token_file: Option<PathBuf>,
    pub public_reports: bool,
}

impl Default for Web {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 18004)),
            external_url: None,
            tls_cert_file: None,
            tls_key_file: None,
            username: None,
            password_file: None,
            bearer_token_file: None,
            public_reports: false,
        }
    }
}

/// Also takes `localhost:PORT`, and `:PORT` for every address, as Prometheus's exporters do.
fn listen_address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?.trim().to_lowercase();
    let address = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.clone(),
    };
    address.parse().map_err(|_| {
        serde::de::Error::custom(format!("{text:?} is not an IP address and port; write it like 127.0.0.1:18004"))
    })
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub max_stacks: Count<0, 1_000_000>,
    pub blockers_per_stack: Count<1, 100>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { max_stacks: Count(2000), blockers_per_stack: Count(3) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    pub max_age: Span,
    pub max_incidents: Count<1, 10_000>,
    pub min_samples: Count<1, MAX_SAMPLES>,
}

impl Default for History {
    fn default() -> Self {
        Self { max_age: Span::minutes(90 * 24 * 60), max_incidents: Count(1000), min_samples: Count(3) }
    }
}
