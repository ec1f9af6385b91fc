//! The scrape: counters from the registry, and gauges written afresh from the snapshot. docs/metrics.md lists them.

mod exposition;
mod health;
mod meters;
mod stacks;
#[cfg(test)]
mod tests;

use prometheus::TextEncoder;
use prometheus::proto::MetricFamily;

pub use self::exposition::{Exposition, labels};
pub use self::meters::Meters;
use crate::alerts::{self, View};
use crate::balancers;

/// Gives the text to `send`, piece by piece.
pub fn scrape(view: &View, mut counted: Vec<MetricFamily>, mut send: impl FnMut(String)) {
    let View { snapshot, findings, .. } = *view;
    let mut out = Exposition::new(&mut send);
    health::write(&mut out, snapshot);
    stacks::write(&mut out, view);
    alerts::write_series(&mut out, view);
    out.finish();
    counted.extend(findings.into_iter().flat_map(|findings| balancers::metrics(findings, &snapshot.health.region)));
    // The encoder refuses a family with no series.
    counted.retain(|family| !family.get_metric().is_empty());
    match TextEncoder::new().encode_to_string(&counted) {
        Ok(text) => send(text),
        Err(error) => tracing::error!("cannot encode the metrics: {error}"),
    }
}
