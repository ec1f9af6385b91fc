//! The series of the last sweep, built afresh for each scrape so that what has gone disappears.

use prometheus::proto::MetricFamily;
use prometheus::{GaugeVec, Opts, Registry};

use super::findings::{FindingId, Findings};

pub fn metrics(findings: &Findings, region: &str) -> Vec<MetricFamily> {
    let registry = Registry::new();
    register(&registry, findings, region).expect("the names are fixed, valid and distinct");
    registry.gather()
}

fn register(registry: &Registry, findings: &Findings, region: &str) -> prometheus::Result<()> {
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(Opts::new(format!("heat_watchdog_balancer_{name}"), help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let of_cluster = |more: &[&'static str]| [&["region", "namespace", "cluster"], more].concat();

    let counts = gauge("findings", "How many findings of this kind the cluster has.", &of_cluster(&["finding"]))?;
    let dark = gauge("no_healthy_member", "1 while a pool that lacks a member has no healthy one.", &of_cluster(&[]))?;
    let causes = gauge("cause", "1 for each cause of the cluster's findings.", &of_cluster(&["cause", "confidence"]))?;
    for finding in &findings.findings {
        let labels = |more: &[&'static str]| [&[region, &finding.namespace, &finding.cluster], more].concat();
        counts.with_label_values(&labels(&[finding.id.into()])).inc();
        if finding.no_healthy_member && matches!(finding.id, FindingId::MemberMissing | FindingId::BalancerMissing) {
            dark.with_label_values(&labels(&[])).set(1.0);
        }
        for cause in &finding.causes {
            causes.with_label_values(&labels(&[cause.id.into(), cause.confidence.into()])).set(1.0);
        }
    }

    let up = gauge("source_up", "Whether the last sweep could read all that it needed of this source.", &["source"])?;
    for (source, was_read) in &findings.sources {
        up.with_label_values(&[<&str>::from(source)]).set(f64::from(*was_read));
    }
    let checked = gauge("checked", "How many things the last sweep compared.", &["kind"])?;
    let totals = findings.checked;
    for (kind, total) in [("clusters", totals.clusters), ("machines", totals.machines), ("pools", totals.pools)] {
        checked.with_label_values(&[kind]).set(total as f64);
    }
    for (name, help, value) in [
        ("unchecked", "How many reasons the last sweep gave for not comparing.", findings.unchecked.len() as f64),
        ("last_sweep_timestamp_seconds", "When the last finished sweep began.", findings.observed_at.unix() as f64),
    ] {
        gauge(name, help, &[])?.with_label_values::<&str>(&[]).set(value);
    }
    Ok(())
}
