//! The daemon's sweeps of the clusters. They have a thread of their own, so that no fault here delays Heat's stacks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Reading, changes};
use crate::judge::clusters::{deleted, judge, remember, timeline};
use crate::model::cluster::Cluster;
use crate::model::report::{Report, Source, Verdict};
use crate::model::snapshot::{Blind, BlindReason, ClusterHealth, Clusters, Entry, Snapshot};
use crate::model::status::Status;
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;
use crate::watch::clusters::{ClusterReader, Sweep};

/// So that sweeps which outlast their interval do not follow each other without a break.
const LEAST_REST: Duration = Duration::from_millis(100);

type Snapshots = watch::Sender<Arc<Snapshot>>;

/// What is published until the first sweep has ended.
pub fn before_any_sweep(settings: &Settings) -> Arc<Clusters> {
    let health = ClusterHealth { is_watched: settings.clusters.enabled, ..ClusterHealth::default() };
    Arc::new(Clusters { health, entries: Vec::new() })
}

/// A reload starts a new sweep at once.
pub async fn sweep_forever(mut setup: watch::Receiver<Arc<Reading>>, snapshots: Snapshots) {
    loop {
        let current = setup.borrow_and_update().clone();
        tokio::select! {
            () = keep_sweeping(&current, &snapshots) => {}
            Ok(()) = setup.changed() => {}
        }
    }
}

fn publish(snapshots: &Snapshots, clusters: Arc<Clusters>) {
    snapshots.send_modify(|old| *old = Arc::new(Snapshot { clusters, ..Snapshot::clone(old) }));
}

async fn keep_sweeping(setup: &Reading, snapshots: &Snapshots) {
    let settings = &setup.settings;
    if !settings.clusters.enabled {
        publish(snapshots, before_any_sweep(settings));
        return std::future::pending().await;
    }
    let mut reader = ClusterReader::new(setup.cloud.clone(), settings.clone());
    loop {
        let began = Instant::now();
        let snapshot = snapshots.borrow().clone();
        let running = snapshot.reports().filter(|report| report.stack.status == Status::InProgress);
        let running: HashSet<Text> = running.map(|report| report.stack.id.clone()).collect();
        let before = snapshot.clusters.clone();
        drop(snapshot);
        let longest = settings.poll.max_lag.0.max(settings.poll.request_timeout.0 * 2);
        let sweep = timeout(longest, reader.sweep(&running)).await.unwrap_or_else(|_| {
            let detail = "a sweep took longer than poll.max_lag, so some source is very slow".to_owned();
            let conductors_up = before.health.conductors_up;
            Sweep { fault: Some((BlindReason::Api, detail)), conductors_up, ..Sweep::default() }
        });
        if let (Some(_), Some(cloud)) = (&sweep.fault, &setup.cloud) {
            cloud.counters.count_error("clusters");
        }
        let health = health(&sweep, &before.health);
        let entries = entries(&sweep, &before, settings, reader.now());
        drop(sweep);
        publish(snapshots, Arc::new(Clusters { health, entries }));
        sleep(LEAST_REST).await;
        sleep_until(began + settings.clusters.interval.0).await;
    }
}

fn health(sweep: &Sweep, before: &ClusterHealth) -> ClusterHealth {
    let blind = sweep.fault.as_ref().map(|(reason, detail)| {
        let since = before.blind.as_ref().map_or_else(Time::now, |old| old.since);
        Blind { reason: *reason, detail: detail.as_str().into(), since }
    });
    match (&before.blind, &blind) {
        (Some(_), None) => tracing::info!("the clusters can be seen again"),
        (old, Some(new)) if old.as_ref().is_none_or(|old| old.reason != new.reason) => {
            tracing::error!("cannot see every cluster: {}", new.detail);
        }
        _ => {}
    }
    ClusterHealth {
        is_watched: true,
        has_whole_list: blind.is_none(),
        last_success: if blind.is_none() { Some(Time::now()) } else { before.last_success },
        blind,
        unchecked: sweep.unchecked.clone(),
        conductors_up: sweep.conductors_up,
    }
}

/// The clusters that run, and those whose end is still news.
fn entries(sweep: &Sweep, before: &Clusters, settings: &Settings, now: Time) -> Vec<Entry> {
    let mut old: HashMap<&Text, &Entry> = before.entries.iter().map(|entry| (&entry.report.stack.id, entry)).collect();
    let mut entries = Vec::new();
    for cluster in &sweep.clusters {
        entries.extend(entry(cluster, old.remove(&cluster.id()), sweep, settings));
    }
    for (id, entry) in old {
        let has_gone = entry.report.verdict == Verdict::Completed;
        if sweep.passed_over.contains(id) {
            continue;
        } else if sweep.fault.is_some() {
            entries.push(Entry { is_stale: !has_gone, ..entry.clone() });
        } else if has_gone {
            entries.push(entry.clone());
        } else {
            let report = deleted(&entry.report, now);
            changes::log(&entry.report, &report);
            entries.push(Entry { report: Arc::new(report), ..Entry::default() });
        }
    }
    let is_news = |report: &Report| report.stack.ended_at.is_none_or(|end| now < end + settings.verdict.failed_for.0);
    entries.retain(|entry| is_news(&entry.report));
    entries.sort_by_cached_key(|entry| entry.report.rank());
    entries
}

/// None for a cluster that was at rest and still is.
fn entry(cluster: &Cluster, old: Option<&Entry>, sweep: &Sweep, settings: &Settings) -> Option<Entry> {
    let mut report = judge(cluster, cluster.observed_at, settings.rules());
    let Some(old) = old else {
        if report.verdict == Verdict::Completed {
            return None;
        } else if !report.verdict.has_ended() {
            changes::log(&Report::default(), &report);
        }
        return Some(with_timeline(cluster, report));
    };
    // What the record alone says must not undo what the objects showed, and an old record must not grow overdue.
    let has_lost_objects = sweep.fault.is_some() && old.report.source == Source::ClusterApi;
    let is_half_read = report.source != Source::ClusterApi && (has_lost_objects || sweep.has_old_records);
    let is_in_doubt = cluster.may_be_worse && old.report.verdict.is_stuck() && !report.verdict.is_stuck();
    if is_half_read || report.verdict == Verdict::Unknown || (is_in_doubt && !report.verdict.has_ended()) {
        return Some(Entry { is_stale: true, ..old.clone() });
    }
    remember(&mut report, &old.report);
    changes::log(&old.report, &report);
    Some(with_timeline(cluster, report))
}

fn with_timeline(cluster: &Cluster, report: Report) -> Entry {
    let observation = Some(Arc::new(timeline(cluster, &report)));
    let may_be_worse = cluster.may_be_worse || report.verdict == Verdict::Unknown;
    Entry { report: Arc::new(report), observation, may_be_worse, ..Entry::default() }
}
