//! The scrape: counters from the registry, and gauges written afresh from the snapshot. docs/metrics.md lists them.

mod alerts;
mod counters;
mod exposition;
mod health;
mod pools;
mod reports;
mod templates;
#[cfg(test)]
mod tests;

use prometheus::TextEncoder;
use prometheus::proto::MetricFamily;

#[cfg(test)]
pub use self::alerts::write as write_alerts;
pub use self::counters::Counters;
pub use self::exposition::{Exposition, labels};
use crate::outputs::View;

/// Gives the text to `send`, piece by piece.
pub fn scrape(view: &View, mut counted: Vec<MetricFamily>, mut send: impl FnMut(String)) {
    let mut out = Exposition::new(&mut send);
    health::write(&mut out, view);
    let snapshot = view.snapshot;
    reports::write(&mut out, &reports::OF_STACKS, &snapshot.stacks, view);
    if snapshot.clusters.health.is_watched {
        health::write_of_clusters(&mut out, view);
        reports::write(&mut out, &reports::OF_CLUSTERS, &snapshot.clusters.entries, view);
    }
    if let Some(check) = &snapshot.templates {
        templates::write(&mut out, check, &snapshot.health.region);
    }
    alerts::write(&mut out, view);
    if let Some(findings) = view.findings {
        pools::write(&mut out, findings, &snapshot.health.region);
    }
    out.finish();
    // The encoder refuses a family with no series.
    counted.retain(|family| !family.get_metric().is_empty());
    match TextEncoder::new().encode_to_string(&counted) {
        Ok(text) => send(text),
        Err(error) => tracing::error!("cannot encode the metrics: {error}"),
    }
}
