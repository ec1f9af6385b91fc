//! Troubled stacks and clusters that the settings have just excluded. They leave the snapshot, but have not recovered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::observation::Identity;
use crate::model::report::{Report, Stack};
use crate::model::snapshot::Snapshot;
use crate::model::wording;
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;

/// Long enough for Prometheus to scrape, and for its rules to reword the alerts that are about to end.
const SHOWN_FOR: Duration = Duration::from_secs(120);

/// Each last report, and since when the outputs can have acted on it.
#[derive(Default)]
pub struct Excluded(HashMap<Text, (Arc<Report>, Option<Time>)>);

pub fn is_watched(stack: &Stack, settings: &Settings) -> bool {
    // A nested stack goes by its root, whose name begins its own.
    let root = stack.name.split_once('/').filter(|_| stack.root_id.is_some());
    let identity = Identity {
        name: root.map_or(stack.name.as_str(), |(root, _)| root),
        project_id: &stack.project_id,
        project_name: stack.project_name.as_ref().or(stack.own_namespace()).map(|name| name.as_str()),
        tags: &stack.tags,
        is_magnum: stack.cluster_uuid.is_some(),
    };
    settings.stacks.watches(identity) && (settings.clusters.enabled || !stack.is_cluster())
}

impl Excluded {
    /// At start and after a reload. `open` are the history's reports, which outlive a restart.
    pub fn reconfigure(&mut self, settings: &Settings, last: &Snapshot, open: &[Arc<Report>]) {
        self.0.retain(|_, (report, _)| !is_watched(&report.stack, settings));
        let shown = last.entries().map(|entry| &entry.report);
        let troubled = shown.filter(|report| report.verdict.is_stuck() || report.setback.is_some());
        for report in troubled.chain(open).filter(|report| !is_watched(&report.stack, settings)) {
            let stack = &report.stack;
            self.0.entry(stack.id.clone()).or_insert_with(|| {
                let (name, id, state) = (stack.known_as(), &stack.id, wording::verdict(report.verdict));
                let line = format!("{name} ({id}) is no longer watched: the settings exclude it. It was last {state}");
                tracing::info!(stack_id = id.as_str(), "{line}");
                (report.clone(), None)
            });
        }
    }

    /// Those that `snapshot` is to have.
    pub fn reports(&mut self, snapshot: &Snapshot) -> Vec<Arc<Report>> {
        let (health, now) = (&snapshot.health, snapshot.health.cloud_now());
        let mut reports = Vec::new();
        self.0.retain(|id, (report, since)| {
            // Clusters take up the new settings only at their next sweep.
            if snapshot.find(id).is_some() {
                return true;
            }
            let is_heard = if report.stack.is_cluster() {
                snapshot.clusters.health.has_whole_list || !snapshot.clusters.health.is_watched
            } else {
                health.ready && health.has_caught_up
            };
            *since = since.or(is_heard.then_some(now));
            let is_shown = since.is_none_or(|since| now.since(since) < SHOWN_FOR);
            reports.extend(is_shown.then(|| report.clone()));
            is_shown
        });
        reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::report::Driver;
    use crate::testing::scenes::settings;

    #[test]
    fn a_nested_stack_goes_by_its_root_and_a_cluster_with_no_project_by_its_namespace() {
        let group = Stack { name: "shop/workers".into(), root_id: Some("root".into()), ..Stack::default() };
        assert!(is_watched(&group, &settings("stacks.include.names = ['shop']")));
        assert!(!is_watched(&group, &settings("stacks.exclude.names = ['shop']")));
        let cluster = Stack { driver: Some(Driver::ClusterApi), namespace: Some("edge".into()), ..Stack::default() };
        assert!(is_watched(&cluster, &settings("clusters.enabled = true")));
        assert!(!is_watched(&cluster, &settings("clusters.enabled = true\nstacks.exclude.projects = ['edge']")));
        assert!(!is_watched(&cluster, &settings("")));
    }
}
