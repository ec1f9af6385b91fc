//! The `[balancers]` settings.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::clusters::validate_access;
use super::values::{List, Pattern, Span};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Balancers {
    /// Compare finished Heat stacks with Octavia.
    pub heat: bool,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Use the service account of the pod that we run in.
    pub in_cluster: bool,
    /// All, if empty.
    pub namespaces: List<String>,
    /// Patterns of `NAMESPACE/CLUSTER` and `PROJECT_ID/STACK`.
    pub ignore: List<Pattern>,
    pub interval: Span<100>,
    pub grace: Span,
    pub stuck_after: Span,
    pub aws_metadata_service: bool,
}

impl Default for Balancers {
    fn default() -> Self {
        Self {
            heat: false,
            kubeconfig: None,
            context: None,
            in_cluster: false,
            namespaces: List::default(),
            ignore: List::default(),
            interval: Span::minutes(5),
            grace: Span::minutes(5),
            stuck_after: Span::minutes(15),
            aws_metadata_service: false,
        }
    }
}

impl Balancers {
    pub fn validate(&self) -> Result<()> {
        validate_access("balancers", self.kubeconfig.is_some(), self.in_cluster, &self.namespaces)
    }

    /// Whether any source is configured.
    pub fn is_on(&self) -> bool {
        self.heat || self.reads_kubernetes()
    }

    pub fn reads_kubernetes(&self) -> bool {
        self.kubeconfig.is_some() || self.in_cluster
    }

    /// A pattern may also be a bare name.
    pub fn ignores(&self, namespace: &str, name: &str) -> bool {
        self.ignore.iter().any(|pattern| pattern.matches(name) || pattern.matches(&format!("{namespace}/{name}")))
    }

    pub fn rules(&self) -> PoolRules {
        PoolRules { grace: self.grace.0, stuck_after: self.stuck_after.0 }
    }
}

/// How long things may take before they are findings.
#[derive(Clone, Copy, Debug)]
pub struct PoolRules {
    pub grace: Duration,
    pub stuck_after: Duration,
}
