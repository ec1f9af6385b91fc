//! The `[clusters]` settings.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Balancers;
use super::values::{List, Span};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Clusters {
    pub enabled: bool,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    in_cluster: bool,
    namespaces: Option<List<String>>,
    pub interval: Span<100>,
    pub magnum_interval: Span<100>,
}

impl Default for Clusters {
    fn default() -> Self {
        Self {
            enabled: false,
            kubeconfig: None,
            context: None,
            in_cluster: false,
            namespaces: None,
            interval: Span::seconds(30),
            magnum_interval: Span::seconds(60),
        }
    }
}

/// How to reach a Cluster API management cluster, and what to read there.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cluster-api"), expect(dead_code, reason = "such a build refuses these settings"))]
pub struct Management<'a> {
    /// None to use the service account of the pod that we run in.
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    /// All, if empty.
    pub namespaces: &'a [String],
}

impl Clusters {
    /// What is not set here is as under `[balancers]`.
    pub fn management<'a>(&'a self, balancers: &'a Balancers) -> Option<Management<'a>> {
        let namespaces = self.namespaces.as_ref().unwrap_or(&balancers.namespaces);
        let context = self.context.as_deref();
        if self.kubeconfig.is_some() || self.in_cluster {
            // The other section's context belongs to its own file.
            return Some(Management { kubeconfig: self.kubeconfig.as_deref(), context, namespaces });
        }
        balancers.reads_kubernetes().then(|| Management {
            kubeconfig: balancers.kubeconfig.as_deref(),
            context: context.or(balancers.context.as_deref()),
            namespaces,
        })
    }

    pub fn validate(&self) -> Result<()> {
        let namespaces = self.namespaces.as_ref().map_or(&[][..], |list| list);
        validate_access("clusters", self.kubeconfig.is_some(), self.in_cluster, namespaces)
    }
}

pub(super) fn validate_access(section: &str, has_file: bool, in_cluster: bool, namespaces: &[String]) -> Result<()> {
    ensure!(!(in_cluster && has_file), "set {section}.kubeconfig or {section}.in_cluster, not both");
    ensure!(
        cfg!(feature = "cluster-api") || !(in_cluster || has_file),
        "this heat-watchdog was built without Kubernetes and AWS; build it with the feature cluster-api"
    );
    for name in namespaces {
        ensure!(
            !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
            "{section}.namespaces: {name:?} is not a namespace; write each in full, in lower case"
        );
    }
    Ok(())
}
