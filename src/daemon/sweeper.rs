//! The daemon's sweeps. They run in a task of their own, so that no fault here delays the watching of Heat.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use prometheus::IntCounterVec;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Reading;
use crate::judge::pools::compare;
use crate::model::findings::Findings;
use crate::watch::pools::{Walks, sweep};

/// A short interval must still leave time to walk new stacks.
const LEAST_TIME_FOR_WALKS: Duration = Duration::from_secs(10);
/// So that sweeps which outlast their interval do not follow each other without a break.
const LEAST_REST: Duration = Duration::from_millis(100);
/// Of one sweep's new findings, and of its new reasons for not checking.
const MAX_LOG_LINES: usize = 20;

type Published = watch::Sender<Option<Arc<Findings>>>;

/// Publishes every sweep, and None while no source is configured. A reload starts a new sweep at once.
pub async fn sweep_forever(mut setup: watch::Receiver<Arc<Reading>>, published: Published, sweeps: IntCounterVec) {
    let mut walks = Walks::default();
    loop {
        let current = setup.borrow_and_update().clone();
        tokio::select! {
            () = keep_sweeping(&current, &mut walks, &published, &sweeps) => {}
            Ok(()) = setup.changed() => {}
        }
    }
}

async fn keep_sweeping(setup: &Reading, walks: &mut Walks, published: &Published, sweeps: &IntCounterVec) {
    let ours = &setup.settings.balancers;
    if !ours.is_on() {
        published.send_replace(None);
        return std::future::pending().await;
    }
    let (ok, failed) = (sweeps.with_label_values(&["ok"]), sweeps.with_label_values(&["failed"]));
    walks.budget = Some(ours.interval.0.max(LEAST_TIME_FOR_WALKS));
    loop {
        let began = Instant::now();
        let mut findings = compare(&sweep(&setup.settings, setup.cloud.as_deref(), walks).await, ours.rules());
        let earlier = published.borrow().clone().unwrap_or_default();
        findings.keep_unseen(&earlier);
        log_changes(&earlier, &findings);
        let counter = if findings.is_complete() { &ok } else { &failed };
        published.send_replace(Some(Arc::new(findings)));
        counter.inc();
        sleep(LEAST_REST).await;
        sleep_until(began + ours.interval.0).await;
    }
}

fn log_changes(earlier: &Findings, now: &Findings) {
    let sentences = |findings: &Findings| -> BTreeSet<String> {
        findings.findings.iter().map(|f| format!("cluster {}/{}: {}", f.namespace, f.cluster, f.summary)).collect()
    };
    let (before, after) = (sentences(earlier), sentences(now));
    for sentence in after.difference(&before).take(MAX_LOG_LINES) {
        tracing::warn!("{sentence}");
    }
    for sentence in before.difference(&after).take(MAX_LOG_LINES) {
        tracing::info!("no longer so in {sentence}");
    }
    for reason in now.unchecked.iter().filter(|reason| !earlier.unchecked.contains(reason)).take(MAX_LOG_LINES) {
        if now.is_complete() {
            tracing::info!("balancers not checked: {reason}");
        } else {
            tracing::warn!("balancers not checked: {reason}");
        }
    }
}
