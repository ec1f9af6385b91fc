//! What a daemon knows at one moment, and how far that can be trusted.

use crate::balancers::Findings;
use crate::report::Verdict;
use crate::settings::Settings;
use crate::snapshot::Snapshot;
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub findings: Option<&'a Findings>,
    pub settings: &'a Settings,
    /// By this host's clock.
    pub now: Time,
}

impl<'a> View<'a> {
    pub fn cloud_now(&self) -> Time {
        Time::from_unix(self.now.unix() + self.snapshot.health.clock_skew_seconds)
    }

    /// None until the first login, unless it is configured. Empty if no OpenStack cloud is watched.
    pub fn region(&self) -> Option<&'a str> {
        let health = &self.snapshot.health;
        (!health.region.is_empty() || health.ready || !health.watches_heat).then_some(&health.region)
    }

    /// The reports that are not stale are true now.
    pub fn sees_heat(&self) -> bool {
        let health = &self.snapshot.health;
        health.watches_heat && health.ready && health.blind.is_none()
    }

    /// A stack that is not in the snapshot is neither running nor recently failed.
    pub fn knows_every_stack(&self) -> bool {
        self.sees_heat() && self.snapshot.health.has_caught_up
    }

    /// Stacks can be counted. One that cannot be read must not keep an alert on the whole cloud firing for ever.
    pub fn has_tried_every_stack(&self) -> bool {
        let unread = self.snapshot.reports().filter(|report| report.verdict == Verdict::Unknown).count();
        self.knows_every_stack() && unread <= self.snapshot.health.unreadable as usize
    }

    /// A cluster with no finding is fine, unless the findings name it as unseen.
    pub fn knows_every_cluster(&self) -> bool {
        self.region().is_some()
            && self.findings.is_some_and(|findings| findings.unseen.iter().all(|scope| scope.cluster.is_some()))
    }

    /// The page of a stack, or the front page.
    pub fn page(&self, stack_id: Option<&str>) -> Option<String> {
        let base = self.settings.web.external_url.as_ref()?;
        Some(stack_id.map_or_else(|| format!("{base}/"), |id| base.with(&["stacks", id]).into()))
    }
}
