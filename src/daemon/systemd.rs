//! Tells systemd how we are. Outside systemd these do nothing.

use std::time::Duration;

use sd_notify::{NotifyState, notify};

use crate::model::snapshot::{Clusters, Snapshot};
use crate::model::wording::span;
use crate::outputs::terminal::tally;
use crate::time::Time;

pub fn ready() {
    let _ = notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    let _ = NotifyState::monotonic_usec_now().and_then(|now| notify(&[NotifyState::Reloading, now]));
}

pub fn stopping() {
    let _ = notify(&[NotifyState::Stopping]);
}

/// The watchdog's ping, with the line for `systemctl status`.
pub fn alive(snapshot: &Snapshot, was_reload_refused: bool) {
    if std::env::var_os("NOTIFY_SOCKET").is_some() {
        let refused = if was_reload_refused { "; the last reload was refused" } else { "" };
        let _ = notify(&[
            NotifyState::Watchdog,
            NotifyState::Status(&format!("{}{refused}", status_line(snapshot, Time::now()))),
        ]);
    }
}

fn status_line(snapshot: &Snapshot, now: Time) -> String {
    let stacks = snapshot.health.watches_heat.then(|| of_stacks(snapshot, now));
    let clusters = snapshot.clusters.health.is_watched.then(|| of_clusters(&snapshot.clusters, now));
    let parts: Vec<String> = stacks.into_iter().chain(clusters).collect();
    if parts.is_empty() { "watching load balancers only".to_owned() } else { parts.join("; ") }
}

fn of_clusters(clusters: &Clusters, now: Time) -> String {
    match (&clusters.health.blind, clusters.health.last_success) {
        (Some(blind), _) => format!("clusters: blind for {}: {}", span(now.since(blind.since)), blind.detail),
        (None, Some(_)) => format!("clusters: {}", tally(clusters.reports())),
        (None, None) => "clusters: waiting for the first sweep".to_owned(),
    }
}

fn of_stacks(snapshot: &Snapshot, now: Time) -> String {
    let health = &snapshot.health;
    match (&health.blind, health.last_poll_success) {
        (Some(blind), _) => format!("blind for {}: {}", span(now.since(blind.since)), blind.detail),
        (None, _) if health.behind().is_some() => {
            format!("behind by {}: {}", span(Duration::from_secs(health.lag_seconds)), tally(snapshot.reports()))
        }
        (None, Some(last)) => format!("{}, last poll {} ago", tally(snapshot.reports()), span(now.since(last))),
        (None, None) => "waiting for the first poll".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::report::{Report, Verdict};
    use crate::model::snapshot::{ClusterHealth, Entry};

    #[test]
    fn the_status_line_tells_of_what_is_watched() {
        let (mut snapshot, now) = (Snapshot::default(), Time::EPOCH);
        assert_eq!(status_line(&snapshot, now), "watching load balancers only");
        let report = Arc::new(Report { verdict: Verdict::Stalled, ..Report::default() });
        let health = ClusterHealth { is_watched: true, last_success: Some(now), ..ClusterHealth::default() };
        snapshot.clusters = Arc::new(Clusters { health, entries: vec![Entry { report, ..Entry::default() }] });
        assert_eq!(status_line(&snapshot, now), "clusters: 1 running, 1 stalled");
        snapshot.health.watches_heat = true;
        assert_eq!(status_line(&snapshot, now), "waiting for the first poll; clusters: 1 running, 1 stalled");
    }
}
