//! The result of a sweep. The terminal, the API, the page, metrics and alerts all render this.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::cause::{self, Cause};
use super::coverage::Coverage;
use crate::text::Text;
use crate::time::Time;

/// What one sweep found, and what it could not see.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Findings {
    pub schema: u32,
    pub observed_at: Time,
    /// Cluster by cluster, the worst cluster first.
    pub findings: Vec<Finding>,
    /// A sentence for each thing that was not compared, with the reason.
    pub unchecked: Vec<Text>,
    /// Where the lack of a finding proves nothing. Ask [`Findings::coverage`].
    pub unseen: Vec<Scope>,
    /// For each source that the sweep needed, whether all of it could be read.
    pub sources: BTreeMap<Source, bool>,
    pub checked: Checked,
}

/// One machine's trouble with one pool, or one absent balancer, or one stuck machine.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub id: FindingId,
    /// Who says what should be there: `heat` or `kubernetes`.
    pub source: Source,
    /// The name of the Cluster, or of the root stack.
    pub cluster: Text,
    /// The Cluster's namespace, or the stack's project id. With `cluster` it is unique.
    pub namespace: Text,
    /// None for an absent balancer, and for a stale member that no machine accounts for.
    pub machine: Option<Text>,
    /// None for a stuck machine.
    pub balancer: Option<Text>,
    pub pool: Option<Text>,
    /// The member's address or instance id, when it is there but stale or unhealthy.
    pub member: Option<Text>,
    /// One sentence that stands alone, but for the cluster's name.
    pub summary: Text,
    /// The earliest that this can have begun, by the objects' own timestamps.
    pub since: Option<Time>,
    /// The pool, or the absent balancer, leads to no healthy member.
    pub no_healthy_member: bool,
    /// The phase of a stuck machine.
    pub phase: Option<Text>,
    pub stack_id: Option<Text>,
    /// The UUID of the Magnum cluster.
    pub magnum_cluster: Option<Text>,
    #[serde(serialize_with = "cause::serialize_for_finding")]
    pub causes: Vec<Cause>,
    /// A command that shows more and changes nothing. Set when no cause has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Text>,
    /// Older than the sweep's when the source could not be read again.
    pub observed_at: Time,
}

/// What is wrong, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingId {
    BalancerMissing,
    MemberMissing,
    MemberUnhealthy,
    MemberStale,
    MachineStuck,
}

/// A service that a sweep reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Heat,
    Kubernetes,
    Octavia,
    Aws,
}

/// How much was compared, so that "no findings" can be told from "nothing to look at".
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub clusters: usize,
    pub machines: usize,
    pub pools: usize,
}

/// All that a source declares, or one cluster of it, or the pools of one balancer of that cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balancer: Option<Text>,
    /// For a whole source: the namespace and name of each cluster that was compared all the same.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub except: BTreeSet<(Text, Text)>,
}

impl Scope {
    pub fn whole(source: Source) -> Self {
        Self { source, namespace: None, cluster: None, balancer: None, except: BTreeSet::new() }
    }

    pub fn cluster(source: Source, namespace: &str, cluster: &str) -> Self {
        Self { namespace: Some(namespace.into()), cluster: Some(cluster.into()), ..Self::whole(source) }
    }

    fn touches(&self, namespace: &str, cluster: &str) -> bool {
        self.namespace.as_deref().is_none_or(|ours| ours == namespace)
            && self.cluster.as_deref().is_none_or(|ours| ours == cluster)
            && !self.except.contains(&(namespace.into(), cluster.into()))
    }

    fn covers(&self, finding: &Finding) -> bool {
        self.source == finding.source
            && self.touches(&finding.namespace, &finding.cluster)
            && (self.balancer.is_none() || self.balancer == finding.balancer)
    }
}

impl Finding {
    /// Equal for the same trouble in two sweeps.
    fn identity(&self) -> impl Ord {
        (&self.namespace, &self.cluster, self.id, &self.machine, &self.balancer, &self.pool, &self.member)
    }
}

impl Findings {
    /// Whether every source that the sweep needed could be read.
    pub fn is_complete(&self) -> bool {
        self.sources.values().all(|read| *read)
    }

    /// The clusters, by namespace and name, for which the lack of a finding means that they are fine.
    pub fn coverage(&self) -> Coverage<(&str, &str)> {
        let whole_sources = || self.unseen.iter().filter(|scope| scope.cluster.is_none());
        let compared = whole_sources().flat_map(|scope| &scope.except);
        let unseen = self.unseen.iter().filter_map(|scope| scope.namespace.as_deref().zip(scope.cluster.as_deref()));
        Coverage {
            has_whole_list: whole_sources().next().is_none(),
            unseen: unseen.collect(),
            seen_anyway: compared.map(|(namespace, name)| (namespace.as_str(), name.as_str())).collect(),
        }
    }

    /// The findings of each cluster, the worst cluster first. No slice is empty.
    pub fn by_cluster(&self) -> impl Iterator<Item = &[Finding]> {
        self.findings.chunk_by(|a, b| (&a.namespace, &a.cluster) == (&b.namespace, &b.cluster))
    }

    /// Takes over the earlier findings that this sweep could not see, since a failed read resolves nothing.
    pub fn keep_unseen(&mut self, earlier: &Findings) {
        let unseen = earlier.findings.iter().filter(|finding| self.unseen.iter().any(|scope| scope.covers(finding)));
        self.findings.extend(unseen.cloned());
        self.put_in_order();
    }

    /// Of two findings for the same trouble, the one added first stays.
    pub fn put_in_order(&mut self) {
        self.findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        self.findings.dedup_by(|a, b| a.identity().cmp(&b.identity()).is_eq());
        let mut clusters: Vec<&[Finding]> = self.by_cluster().collect();
        clusters.sort_by_key(|findings| (!findings.iter().any(|finding| finding.no_healthy_member), findings[0].id));
        self.findings = clusters.concat();
    }
}
