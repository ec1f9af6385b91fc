//! The preflight of each Alertmanager.

use std::time::Duration;

use futures_util::future::join_all;

use super::ledger::Posted;
use super::peer::{Peer, Peers};
use super::{message, posting};
use crate::cloud::http;
use crate::settings::OutputSettings;
use crate::time::Time;

const LINE: &str = "alertmanager";
const TEST_ALERT: &str = "HeatWatchdogTest";
/// Longer than any usual `group_wait`.
const TEST_LIFETIME: Duration = Duration::from_secs(300);

pub async fn check(settings: &OutputSettings, send_test_alert: bool) -> Vec<(&'static str, Result<String, String>)> {
    let peers = match Peers::new(&settings.alerts) {
        Ok(Peers(peers)) if peers.is_empty() && send_test_alert => {
            return vec![(LINE, Err("there is none to send to; give --alertmanager URL".to_owned()))];
        }
        Ok(Peers(peers)) => peers,
        Err(error) => return vec![(LINE, Err(format!("{error:#}")))],
    };
    let test = send_test_alert.then(|| test_alert(settings, Time::now()));
    let outcomes = join_all(peers.iter().map(|peer| try_out(peer, test.as_ref()))).await;
    outcomes.into_iter().map(|outcome| (LINE, outcome.map_err(|error| error.message))).collect()
}

async fn try_out(peer: &Peer, test: Option<&Posted>) -> http::Result<String> {
    let version = peer.version().await?;
    peer.active().await?;
    // An empty list proves the right to post, and raises nothing.
    peer.post(test.map_or(&[], std::slice::from_ref)).await?;
    let sent = if test.is_some() { format!("; sent {TEST_ALERT}, which ends in 5 min") } else { String::new() };
    Ok(format!("version {version} at {}{sent}", peer.url))
}

/// Critical, so that it takes the route to a phone. The time is a label, so that a second try notifies again.
fn test_alert(settings: &OutputSettings, now: Time) -> Posted {
    let instance = posting::instance(settings);
    let annotations = [
        ("summary", format!("Test alert from heat-watchdog on {instance}: nothing is wrong")),
        ("description", "Someone ran: heat-watchdog check --send-test-alert".to_owned()),
        ("runbook_url", message::runbook(TEST_ALERT, settings)),
    ];
    let labels =
        [("alertname", TEST_ALERT), ("severity", "critical"), ("instance", &instance), ("sent_at", &now.to_string())]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
    Posted {
        labels: labels.into_iter().chain(settings.alerts.labels.clone()).collect(),
        annotations: annotations.into_iter().map(|(name, text)| (name.to_owned(), text)).collect(),
        starts_at: now,
        ends_at: now + TEST_LIFETIME,
        generator_url: None,
    }
}
