//! The `[alerts]` section. Prometheus's rules need none of it but `widely_projects` and `widely_within`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::values::{Count, HttpUrl, List, Span};

const MAX_PEERS: usize = 16;
const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 256;
/// The labels that alerts carry by themselves.
pub const OWN_LABELS: [&str; 10] = [
    "alertname",
    "severity",
    "region",
    "project_id",
    "stack_id",
    "stack_name",
    "action",
    "namespace",
    "cluster",
    "instance",
];
/// A cluster's alerts carry these too. They may be in `labels` all the same, for the other alerts.
pub const CLUSTER_LABELS: [&str; 2] = ["cluster_id", "cluster_name"];

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub alertmanagers: List<HttpUrl>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
    pub bearer_token_file: Option<PathBuf>,
    pub cacert: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub request_timeout: Span<100>,
    pub resend_interval: Span<1000>,
    pub lifetime: Span<3000>,
    pub blind_after: Span,
    pub instance: Option<String>,
    pub runbook_url: Option<HttpUrl>,
    pub labels: BTreeMap<String, String>,
    pub widely_projects: Count<2, 1_000_000>,
    pub widely_within: Span<1000>,
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            alertmanagers: List::default(),
            username: None,
            password_file: None,
            bearer_token_file: None,
            cacert: None,
            cert: None,
            key: None,
            request_timeout: Span::seconds(10),
            resend_interval: Span::minutes(1),
            lifetime: Span::minutes(10),
            blind_after: Span::minutes(2),
            instance: None,
            runbook_url: None,
            labels: BTreeMap::new(),
            widely_projects: Count(3),
            widely_within: Span::minutes(60),
        }
    }
}

impl Alerts {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.alertmanagers.len() <= MAX_PEERS,
            "alerts.alertmanagers is over the limit of {MAX_PEERS}; list the peers of one cluster"
        );
        ensure!(
            self.username.is_some() == self.password_file.is_some(),
            "set both alerts.username and alerts.password_file"
        );
        ensure!(
            self.username.is_none() || self.bearer_token_file.is_none(),
            "set alerts.username or alerts.bearer_token_file, not both"
        );
        ensure!(self.key.is_none() || self.cert.is_some(), "alerts.key needs alerts.cert; set both");
        ensure!(
            self.lifetime.0 >= 4 * self.resend_interval.0,
            "alerts would expire between resends; make alerts.lifetime at least 4 times alerts.resend_interval"
        );
        ensure!(self.labels.len() <= MAX_LABELS, "alerts.labels is over the limit of {MAX_LABELS}; remove some");
        for (name, value) in &self.labels {
            ensure!(
                name.len() <= MAX_LABEL_BYTES
                    && name.starts_with(|c: char| c.is_ascii_alphabetic())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
                "alerts.labels: {name:?} is not a label name; use a letter, then letters, digits and underscores"
            );
            ensure!(!OWN_LABELS.contains(&&**name), "alerts.labels: alerts set {name:?} themselves; use another name");
            ensure!(
                is_label_value(value),
                "alerts.labels.{name} is empty or too long; use 1 to {MAX_LABEL_BYTES} bytes"
            );
        }
        ensure!(
            self.instance.as_deref().is_none_or(is_label_value),
            "alerts.instance is empty or too long; use 1 to {MAX_LABEL_BYTES} bytes"
        );
        Ok(())
    }
}

fn is_label_value(text: &str) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&text.len())
}
