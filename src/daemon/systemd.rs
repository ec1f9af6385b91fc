//! Tells systemd how we are. Outside systemd these do nothing.

use std::time::Duration;

use sd_notify::{NotifyState, notify};

use crate::model::snapshot::Snapshot;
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
    let health = &snapshot.health;
    if !health.watches_heat {
        let what = if snapshot.clusters.health.is_watched { "clusters, and no Heat" } else { "load balancers only" };
        return format!("watching {what}");
    }
    match (&health.blind, health.last_poll_success) {
        (Some(blind), _) => format!("blind for {}: {}", span(now.since(blind.since)), blind.detail),
        (None, _) if health.behind().is_some() => {
            format!("behind by {}: {}", span(Duration::from_secs(health.lag_seconds)), tally(snapshot.reports()))
        }
        (None, Some(last)) => format!("{}, last poll {} ago", tally(snapshot.reports()), span(now.since(last))),
        (None, None) => "waiting for the first poll".to_owned(),
    }
}
