//! The signs of life from a guest itself: its traffic and its console.

use std::time::Duration;

use super::EvidenceReader;
use crate::cloud::nova;
use crate::model::observation::{Guest, Traffic};
use crate::text::Text;
use crate::watch::stacks::{Gaps, console};

const TRAFFIC: &str = "the guest's traffic";
const CONSOLE: &str = "the console log";
const BETWEEN_TWO_READS: Duration = Duration::from_secs(3);

impl EvidenceReader<'_> {
    pub(super) async fn look_inside(&self, id: &Text, guest: &mut Guest, gaps: &mut Gaps) {
        let Some(server) = &mut guest.nova else { return };
        if server.status != "ACTIVE" {
            if let Some(action) = gaps.take("the server's actions", nova::last_action(&self.watcher.cloud, id).await) {
                server.last_action = action;
            }
            guest.traffic = None;
            return;
        }
        self.read_traffic(id, guest, gaps).await;
        self.read_console(id, guest, gaps).await;
    }

    async fn read_traffic(&self, id: &Text, guest: &mut Guest, gaps: &mut Gaps) {
        // What the counters say now is not why an action ended, so the last figures stand.
        if !self.observation.run.is_running() {
            return;
        }
        let before = guest.traffic.take();
        if guest.host_down.is_some() {
            return gaps.add(TRAFFIC, "its compute host is down");
        } else if guest.nova.as_ref().is_some_and(|server| server.host.is_none()) {
            return gaps.add(TRAFFIC, "Nova shows it only to an admin");
        }
        guest.traffic = self.counters_of(id, gaps).await.map(|traffic| traffic.after(before));
        if self.watcher.reads_traffic_twice && guest.traffic.is_some_and(|first| first.is_more_than_a_boots()) {
            tokio::time::sleep(BETWEEN_TWO_READS).await;
            guest.traffic =
                self.counters_of(id, gaps).await.map(|second| second.after(guest.traffic)).or(guest.traffic);
        }
    }

    /// A failure is never noted as an outage, since nothing that the counters show makes a verdict worse.
    async fn counters_of(&self, id: &Text, gaps: &mut Gaps) -> Option<Traffic> {
        let read = nova::traffic(&self.watcher.cloud, id).await.inspect_err(|error| gaps.add(TRAFFIC, error)).ok()?;
        if read.is_none() {
            gaps.add(TRAFFIC, "its interfaces have no counters");
        }
        read
    }

    async fn read_console(&self, id: &Text, guest: &mut Guest, gaps: &mut Gaps) {
        let settings = &self.watcher.settings.evidence;
        if !settings.console {
            gaps.add(CONSOLE, "evidence.console is off");
        } else if guest.host_down.is_some() {
            // Nova would wait for the host until the request timed out.
            gaps.add(CONSOLE, "its compute host is down");
        } else if let Some(log) = gaps.take(CONSOLE, nova::console(&self.watcher.cloud, id).await) {
            if log.trim().is_empty() {
                gaps.add(CONSOLE, "it is empty");
            }
            guest.console = console::scan(&log, &settings.signature);
            guest.boot = console::boot_signs(&log);
        }
    }
}
