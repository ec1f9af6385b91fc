//! The loop that posts. Each Alertmanager has its own, on its own timer, so that none delays another or the polls.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use prometheus::IntCounterVec;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep};

use super::firing::firing;
use super::ledger::{Ledger, Round};
use super::own::OwnAlerts;
use super::peer::{Peer, Peers};
use crate::cloud::http::{Fault, Result};
use crate::outputs::{Feed, View};
use crate::settings::OutputSettings;
use crate::time::Time;

const TICK: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(5);
const BATCH: usize = 200;

/// What outlives a reload, for one Alertmanager.
#[derive(Default)]
struct PeerState {
    ledger: Ledger,
    own: OwnAlerts,
    is_failing: bool,
}

/// Where to post, and by which settings. A reload replaces it.
pub struct Posting {
    pub peers: Peers,
    pub settings: Arc<OutputSettings>,
}

pub async fn post_forever(mut setups: Receiver<Arc<Posting>>, feed: Feed, deliveries: IntCounterVec) {
    let mut states = HashMap::<String, PeerState>::new();
    loop {
        let setup = setups.borrow_and_update().clone();
        let peers = &setup.peers.0;
        let mut open: Vec<_> =
            peers.iter().map(|peer| (peer, states.remove(&peer.url.to_string()).unwrap_or_default())).collect();
        let loops = open.iter_mut().map(|(peer, state)| state.serve(peer, &feed, &setup.settings, &deliveries));
        tokio::select! {
            _ = join_all(loops), if !peers.is_empty() => {}
            Ok(()) = setups.changed() => {}
            else => return,
        }
        states = open.into_iter().map(|(peer, state)| (peer.url.to_string(), state)).collect();
    }
}

/// This daemon's name in its alerts on itself.
pub fn instance(settings: &OutputSettings) -> String {
    settings.alerts.instance.clone().unwrap_or_else(|| {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "localhost".to_owned());
        format!("{}:{}", host.trim(), settings.web.listen.port())
    })
}

impl PeerState {
    async fn serve(&mut self, peer: &Peer, feed: &Feed, settings: &OutputSettings, deliveries: &IntCounterVec) {
        let (url, instance, resend) = (peer.url.to_string(), instance(settings), settings.alerts.resend_interval.0);
        let [ok, failed] = ["ok", "failed"].map(|result| deliveries.with_label_values(&[url.as_str(), result]));
        let (mut snapshots, mut sweeps, mut due) = (feed.snapshots.clone(), feed.sweeps.clone(), Instant::now());
        let mut was_behind = false;
        loop {
            sleep(TICK).await;
            // A poll loop that has stopped sends no snapshot to say so.
            let is_behind = self.own.behind(&feed.snapshot().health, &settings.alerts, Time::now()).is_some();
            let has_turned = std::mem::replace(&mut was_behind, is_behind) != is_behind;
            if Instant::now() < due {
                if !(has_turned || snapshots.has_changed().unwrap_or(false) || sweeps.has_changed().unwrap_or(false)) {
                    continue;
                }
                let (snapshot, findings) = (snapshots.borrow_and_update().clone(), sweeps.borrow_and_update().clone());
                let view = View::new(&snapshot, findings.as_deref(), settings, Time::now());
                let round = self.round(view, &instance);
                if !self.ledger.has_news(&round) {
                    continue;
                }
            }
            let outcome = self.deliver(peer, feed, settings, &instance).await;
            due = Instant::now() + resend;
            match (&outcome, std::mem::replace(&mut self.is_failing, outcome.is_err())) {
                (Err(error), false) => tracing::error!("cannot deliver alerts: {error}"),
                (Ok(()), true) => tracing::info!("Alertmanager at {url} takes alerts again"),
                _ => {}
            }
            if outcome.is_ok() {
                ok.inc();
            } else {
                failed.inc();
                sleep(RETRY.min(resend)).await;
                due = Instant::now();
            }
        }
    }

    async fn deliver(&mut self, peer: &Peer, feed: &Feed, settings: &OutputSettings, instance: &str) -> Result<()> {
        // New alerts are posted even if the list cannot be had.
        let listed = peer.active().await;
        let (snapshot, findings, now) = (feed.snapshot(), feed.findings(), Time::now());
        let round = self.round(View::new(&snapshot, findings.as_deref(), settings, now), instance);
        let posts = self.ledger.plan(&round, listed.as_deref().ok());
        let mut outcome = listed.map(drop);
        for batch in posts.chunks(BATCH) {
            match peer.post(batch).await {
                Ok(()) => {}
                // Alertmanager has stored the valid alerts of a batch that it refuses.
                Err(error) if error.fault == Fault::Refused => outcome = Err(error),
                Err(error) => return Err(error),
            }
            self.ledger.record(batch, now);
        }
        outcome
    }

    fn round<'a>(&mut self, view: View<'a>, instance: &'a str) -> Round<'a> {
        let mut alerts = firing(&view);
        alerts.extend(self.own.firing(&view, instance));
        Round::new(view, alerts, instance)
    }
}
