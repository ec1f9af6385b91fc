//! The settings, with their defaults. etc/heat-watchdog.toml describes each one.

pub mod alerts;
mod balancers;
mod cloud;
mod clusters;
pub mod load;
mod outputs;
mod rules;
pub mod values;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

pub use self::alerts::Alerts;
pub use self::balancers::{Balancers, PoolRules};
pub use self::cloud::Cloud;
pub use self::clusters::{Clusters, Management};
pub use self::outputs::{History, MAX_SAMPLES, Metrics, OutputSettings, Web};
pub use self::rules::{Allowance, Rules, Stacks, Thresholds};
use self::values::{Count, List, Span, Word};
use crate::model::cause::CauseId;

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
    pub alerts: Alerts,
    pub history: History,
    pub balancers: Balancers,
    pub clusters: Clusters,
    /// The files that were read, in order.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Poll {
    pub interval: Span<100>,
    pub request_timeout: Span<100>,
    pub requests_per_second: Count<1, 1_000_000>,
    pub concurrency: Count<1, 256>,
    pub max_lag: Span<1000>,
}

impl Default for Poll {
    fn default() -> Self {
        Self {
            interval: Span::seconds(30),
            request_timeout: Span::seconds(30),
            requests_per_second: Count(20),
            concurrency: Count(4),
            max_lag: Span::minutes(5),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    pub interval: Span,
    pub console: bool,
    pub probe: bool,
    pub script_output: bool,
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
            script_output: false,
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct State {
    pub dir: Option<PathBuf>,
}

impl Settings {
    pub fn rules(&self) -> Rules<'_> {
        Rules { stacks: &self.stacks, verdict: &self.verdict, allowances: &self.allowance }
    }

    pub fn for_outputs(&self) -> OutputSettings {
        OutputSettings {
            web: self.web.clone(),
            metrics: self.metrics.clone(),
            alerts: self.alerts.clone(),
            history: self.history.clone(),
            state_dir: self.state.dir.clone(),
            failed_for: self.verdict.failed_for.0,
            watches_balancers: self.balancers.is_on(),
        }
    }

    /// With only Kubernetes and AWS to watch, no OpenStack credential is needed.
    pub fn needs_openstack(&self) -> bool {
        let reads_clusters = self.clusters.enabled && self.management().is_some();
        self.cloud.is_configured() || self.balancers.heat || !(self.balancers.reads_kubernetes() || reads_clusters)
    }

    /// Where the clusters' objects are. None if no management cluster is configured.
    pub fn management(&self) -> Option<Management<'_>> {
        self.clusters.management(&self.balancers)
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
        self.clusters.validate()?;
        self.balancers.validate()
    }
}
