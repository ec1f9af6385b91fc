//! What the outputs are given: the daemon's latest results, and how far they can be trusted.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::watch::Receiver;

use crate::model::coverage::Coverage;
use crate::model::findings::Findings;
use crate::model::report::{Report, Verdict};
use crate::model::snapshot::Snapshot;
use crate::settings::OutputSettings;
use crate::time::Time;

/// The latest results. The poller writes one channel and the sweeper the other.
#[derive(Clone)]
pub struct Feed {
    pub snapshots: Receiver<Arc<Snapshot>>,
    /// None until a sweep of the load balancers has ended.
    pub sweeps: Receiver<Option<Arc<Findings>>>,
}

impl Feed {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn findings(&self) -> Option<Arc<Findings>> {
        self.sweeps.borrow().clone()
    }
}

/// The results at one moment.
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub findings: Option<&'a Findings>,
    pub settings: &'a OutputSettings,
    /// By this host's clock.
    pub now: Time,
    pub stacks: Coverage<&'a str>,
    /// Of the load balancers' sweep, by namespace and name.
    pub clusters: Coverage<(&'a str, &'a str)>,
    /// Of the clusters that have reports, by id.
    pub managed: Coverage<&'a str>,
}

impl<'a> View<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        findings: Option<&'a Findings>,
        settings: &'a OutputSettings,
        now: Time,
    ) -> Self {
        let clusters = findings.map(Findings::coverage).unwrap_or_default();
        let mut managed = snapshot.clusters.coverage();
        managed.has_whole_list &= snapshot.clusters.health.blind.is_none();
        Self { snapshot, findings, settings, now, stacks: snapshot.coverage(), clusters, managed }
    }

    pub fn cloud_now(&self) -> Time {
        Time::from_unix(self.now.unix() + self.snapshot.health.clock_skew_seconds)
    }

    /// None until the first login, unless it is configured. Empty if no OpenStack cloud is watched.
    pub fn region(&self) -> Option<&'a str> {
        let health = &self.snapshot.health;
        (!health.region.is_empty() || health.ready || !health.watches_heat).then_some(&health.region)
    }

    /// Stacks can be counted. One that cannot be read must not keep an alert on the whole cloud firing for ever.
    pub fn has_tried_every_stack(&self) -> bool {
        self.stacks.has_whole_list && self.unread() <= self.snapshot.health.unreadable as usize
    }

    /// What is still in doubt could be enough for an alert on the whole cloud, so none of those may resolve.
    pub fn may_hide_cloud_alert(&self) -> bool {
        let snapshot = self.snapshot;
        let has_undecided = !snapshot.undecided.is_empty()
            && self.unread() + snapshot.undecided.len() > snapshot.health.unreadable as usize;
        let suspects = snapshot.stacks.iter().filter(|entry| entry.may_be_worse || entry.report.verdict.is_stuck());
        let has_doubt = snapshot.stacks.iter().any(|entry| entry.may_be_worse);
        has_undecided || (has_doubt && self.is_widespread(suspects.map(|entry| &*entry.report)))
    }

    /// The stacks that cannot be read are more than one tenant's doing, or there is no other tenant.
    pub fn cannot_read_widely(&self) -> bool {
        let health = &self.snapshot.health;
        health.unreadable > 0
            && (health.all_projects_visible == Some(false)
                || self.is_widespread(self.snapshot.reports().filter(|report| is_unreadable(report))))
    }

    fn unread(&self) -> usize {
        self.snapshot.reports().filter(|report| report.verdict == Verdict::Unknown).count()
    }

    fn is_widespread<'r>(&self, reports: impl Iterator<Item = &'r Report>) -> bool {
        let projects: HashSet<_> = reports.map(|report| &report.stack.project_id).collect();
        projects.len() >= self.settings.alerts.widely_projects.0
    }

    /// The page of a stack or a cluster, or the front page.
    pub fn page(&self, stack_id: Option<&str>) -> Option<String> {
        let base = self.settings.web.external_url.as_ref()?;
        Some(stack_id.map_or_else(|| format!("{base}/"), |id| base.with(&["stacks", id]).into()))
    }
}

/// As [`Report::note_unreadable`] leaves it.
fn is_unreadable(report: &Report) -> bool {
    report.unchecked.iter().any(|gap| gap.starts_with("its present state"))
}
