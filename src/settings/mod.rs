//! The settings, with their defaults. etc/heat-watchdog.toml describes each one.

mod judging;
pub mod load;
pub mod values;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;

pub use self::judging::*;
use self::values::{Count, HttpUrl, List, Span, Word};
use crate::cloud::credentials;
use crate::report::CauseId;
use crate::{alerts, balancers, history};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub cloud: Cloud,
    pub poll: Poll,
    pub stacks: Stacks,
    pub verdict: Thresholds,
    pub allowance: List<Allowance>,
    pub evidence: Evidence,
    pub web: Web,
    pub metrics: Metrics,
    pub state: State,
    pub alerts: alerts::Settings,
    pub history: history::Settings,
    pub balancers: balancers::Settings,
    /// The files that were read, in order.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// Named as in clouds.yaml.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cloud {
    pub name: Option<String>,
    pub clouds_file: Option<PathBuf>,
    pub auth_type: Option<String>,
    pub auth_url: Option<HttpUrl>,
    pub username: Option<String>,
    pub user_id: Option<String>,
    pub password: Option<SecretString>,
    pub password_file: Option<PathBuf>,
    pub user_domain_name: Option<String>,
    pub user_domain_id: Option<String>,
    pub project_name: Option<String>,
    pub project_id: Option<String>,
    pub project_domain_name: Option<String>,
    pub project_domain_id: Option<String>,
    pub application_credential_id: Option<String>,
    pub application_credential_name: Option<String>,
    pub application_credential_secret: Option<SecretString>,
    pub application_credential_secret_file: Option<PathBuf>,
    pub region_name: Option<String>,
    pub interface: Option<String>,
    pub cacert: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
    pub insecure: Option<bool>,
    pub single_project: bool,
    pub endpoints: Endpoints,
    /// The process's `OS_*` variables.
    #[serde(skip)]
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoints {
    pub orchestration: Option<HttpUrl>,
    pub compute: Option<HttpUrl>,
    pub network: Option<HttpUrl>,
    pub volume: Option<HttpUrl>,
    pub load_balancer: Option<HttpUrl>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Poll {
    pub interval: Span<100>,
    pub request_timeout: Span<100>,
    pub requests_per_second: Count<1, 1_000_000>,
    pub concurrency: Count<1, 256>,
}

impl Default for Poll {
    fn default() -> Self {
        Self {
            interval: Span::seconds(30),
            request_timeout: Span::seconds(30),
            requests_per_second: Count(20),
            concurrency: Count(4),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    pub interval: Span,
    pub console: bool,
    pub probe: bool,
    pub access_logs: List<PathBuf>,
    pub access_logs_complete: bool,
    pub signature: List<Signature>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            interval: Span::minutes(2),
            console: false,
            probe: false,
            access_logs: List::default(),
            access_logs_complete: false,
            signature: List::default(),
        }
    }
}

/// A phrase on a guest's console that shows a cause.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub cause: Word<CauseId>,
    pub phrase: String,
    /// How often it must appear, since a healthy boot may print it too.
    pub repeats: Option<Count<1, 1000>>,
    /// A later line with one of these shows that the guest got over it.
    #[serde(default)]
    pub cleared_by: Vec<String>,
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct State {
    pub dir: Option<PathBuf>,
}

impl Settings {
    /// With only Kubernetes and AWS to watch, no OpenStack credential is needed.
    pub fn needs_openstack(&self) -> bool {
        credentials::are_configured(&self.cloud) || self.balancers.heat || !self.balancers.reads_kubernetes()
    }

    /// What no one key can check alone.
    fn validate(&self) -> Result<()> {
        let web = &self.web;
        ensure!(
            web.tls_cert_file.is_some() == web.tls_key_file.is_some(),
            "set both web.tls_cert_file and web.tls_key_file"
        );
        ensure!(web.username.is_some() == web.password_file.is_some(), "set both web.username and web.password_file");
        for Signature { cause, phrase, .. } in self.evidence.signature.iter() {
            ensure!(
                matches!(cause.0, CauseId::GuestBootFailed | CauseId::GuestNetworkFailed | CauseId::GuestScriptFailed),
                "evidence.signature: the console cannot show {}; use guest_boot_failed, guest_network_failed or \
                 guest_script_failed",
                cause.0
            );
            ensure!(!phrase.trim().is_empty(), "evidence.signature: an empty phrase matches every console; write one");
        }
        self.alerts.validate()?;
        self.balancers.validate()
    }
}
