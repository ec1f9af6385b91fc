//! The series of the last sweep of load balancers.

use std::collections::{BTreeMap, BTreeSet};

use super::Exposition;
use crate::model::findings::{FindingId, Findings};

pub fn write(out: &mut Exposition, sweep: &Findings, region: &str) {
    let mut causes = BTreeSet::new();
    let mut counts = BTreeMap::new();
    let mut without_healthy_member = BTreeSet::new();
    for finding in &sweep.findings {
        let (cluster, namespace) = (("cluster", &*finding.cluster), ("namespace", &*finding.namespace));
        let region = ("region", region);
        *counts.entry([cluster, ("finding", finding.id.into()), namespace, region]).or_insert(0) += 1;
        if finding.no_healthy_member && matches!(finding.id, FindingId::MemberMissing | FindingId::BalancerMissing) {
            without_healthy_member.insert([cluster, namespace, region]);
        }
        for cause in &finding.causes {
            let (id, confidence) = (("cause", cause.id.into()), ("confidence", cause.confidence.into()));
            causes.insert([id, cluster, confidence, namespace, region]);
        }
    }
    out.gauge("balancer_cause", "1 for each cause of the cluster's findings.");
    for labels in &causes {
        out.series("", labels, 1);
    }
    out.gauge("balancer_checked", "How many things the last sweep compared.");
    let checked = sweep.checked;
    for (kind, total) in [("clusters", checked.clusters), ("machines", checked.machines), ("pools", checked.pools)] {
        out.series("", &[("kind", kind)], total);
    }
    out.gauge("balancer_findings", "How many findings of this kind the cluster has.");
    for (labels, count) in &counts {
        out.series("", labels, count);
    }
    out.gauge("balancer_last_sweep_timestamp_seconds", "When the last finished sweep began.")
        .value(Some(sweep.observed_at.unix()));
    out.gauge("balancer_no_healthy_member", "1 while a pool that lacks a member has no healthy one.");
    for labels in &without_healthy_member {
        out.series("", labels, 1);
    }
    out.gauge("balancer_source_up", "Whether the last sweep could read all that it needed of this source.");
    let sources: BTreeMap<&str, bool> = sweep.sources.iter().map(|(source, &is_up)| (source.into(), is_up)).collect();
    for (source, is_up) in sources {
        out.series("", &[("source", source)], u8::from(is_up));
    }
    out.gauge("balancer_unchecked", "How many reasons the last sweep gave for not comparing.")
        .value(Some(sweep.unchecked.len()));
}
