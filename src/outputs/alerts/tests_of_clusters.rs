use std::sync::Arc;

use super::tests::{Daemon, failed_quickly, important, minute, names, pages, waiting};
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::report::{Driver, Report, Verdict};
use crate::model::snapshot::{Blind, BlindReason, ClusterHealth, Clusters, Entry};

const STALLED: &str = "ClusterStalled warning";

pub(super) fn cluster(mut report: Report) -> Report {
    let stack = &mut report.stack;
    stack.driver = Some(Driver::MagnumCapiHelm);
    (stack.namespace, stack.object_name) = (Some("magnum-1".into()), Some("deb-x7".into()));
    report
}

/// Past its deadline at minute 70.
fn late(stalls: u64) -> Report {
    let mut report = cluster(waiting("p", stalls, 999, 70));
    (report.verdict, report.outlook.overdue_at) = (Verdict::Overdue, Some(minute(65)));
    report
}

impl Daemon {
    /// A sweep that read every source.
    pub(super) fn sweep(&mut self, reports: impl IntoIterator<Item = Report>) -> &mut Clusters {
        let entries =
            reports.into_iter().map(|report| Entry { report: Arc::new(report), ..Entry::default() }).collect();
        let last_success = Some(minute(0));
        let health = ClusterHealth { is_watched: true, has_whole_list: true, last_success, ..ClusterHealth::default() };
        self.snapshot.clusters = Arc::new(Clusters { health, entries });
        Arc::make_mut(&mut self.snapshot.clusters)
    }
}

fn fires(reports: impl IntoIterator<Item = Report>, now: u64) -> Vec<String> {
    let mut daemon = Daemon::seeing([]);
    daemon.sweep(reports);
    daemon.fires(now)
}

#[test]
fn a_cluster_pages_only_if_it_is_important_stalled_and_past_a_deadline_of_its_own() {
    assert_eq!(fires([late(15)], 70), [STALLED, "ClusterOverdue warning"]);
    assert_eq!(fires([important(late(15))], 70), [STALLED, "ClusterOverdue critical"]);
    assert_eq!(fires([important(late(99))], 70), [""; 0], "it is only slow");
    let mut assumed = important(late(15));
    assumed.stack.deadline_assumed = true;
    assert_eq!(fires([assumed], 70), [STALLED, "ClusterOverdue warning"]);
    let many = ["a", "b", "c"].map(|project| cluster(waiting(project, 15, 99, 20)));
    assert_eq!(fires(many, 20), [STALLED; 3]);
}

#[test]
fn a_cluster_that_fails_alerts_after_a_stall_or_if_it_is_important() {
    let mut report = cluster(failed_quickly("p", 20, None));
    assert_eq!(fires([report.clone()], 21), [""; 0]);
    assert_eq!(fires([important(report.clone())], 21), ["ClusterFailed warning"]);
    report.setback.as_mut().unwrap().reached.stalled_at = Some(minute(15));
    assert_eq!(fires([report.clone()], 21), [STALLED, "ClusterFailed warning"]);
    assert_eq!(fires([report], 50), [""; 0]);
}

#[test]
fn magnum_pages_with_no_conductor_or_when_several_projects_wait_for_it() {
    let causes = vec![Cause::new(CauseId::MagnumNotSyncing, Confidence::Observed, "")];
    let done = |project| Report { causes: causes.clone(), ..cluster(waiting(project, 15, 99, 20)) };
    let (mut daemon, active) = (Daemon::seeing([]), &mut Vec::new());
    daemon.sweep(["a", "b"].map(done));
    daemon.post(active, 20);
    assert_eq!(pages(active), [""; 0]);
    daemon.sweep(["a", "b", "c"].map(done));
    daemon.post(active, 21);
    assert_eq!(pages(active), ["MagnumNotSyncing"]);
    daemon.sweep([]).health.conductors_up = Some(0);
    assert_eq!(daemon.post(active, 22), 1);
    assert_eq!(active[0].annotations["summary"], "R: no magnum-conductor is up");
    daemon.sweep([]).health.conductors_up = Some(1);
    assert_eq!(daemon.post(active, 23), 0);
}

#[test]
fn a_daemon_that_cannot_see_clusters_says_so_and_resolves_none_even_after_a_restart() {
    let (mut first, active) = (Daemon::seeing([]), &mut Vec::new());
    first.sweep([cluster(waiting("p", 15, 99, 20))]).health.conductors_up = Some(0);
    assert_eq!(first.post(active, 20), 2);
    let mut restarted = Daemon::seeing([]);
    for (daemon, minutes) in [(&mut first, 23..45), (&mut restarted, 45..70)] {
        let health = &mut daemon.sweep([]).health;
        health.has_whole_list = false;
        health.blind = Some(Blind { reason: BlindReason::Api, detail: "Magnum is down".into(), since: minute(21) });
        for now in minutes {
            daemon.post(active, now);
            assert_eq!(names(active), [STALLED, "HeatWatchdogCannotSeeClusters warning", "MagnumNotSyncing critical"]);
        }
    }
    restarted.sweep([]).health.last_success = Some(minute(70));
    assert_eq!(restarted.post(active, 70), 0);
}

#[test]
fn a_cluster_with_no_project_goes_by_its_namespace_and_keeps_its_own_labels() {
    let (mut daemon, active) = (Daemon::seeing([]), &mut Vec::new());
    daemon.settings.alerts.labels.insert("cluster_id".into(), "the site's".into());
    daemon.sweep([cluster(waiting("", 15, 99, 20))]);
    daemon.post(active, 20);
    assert_eq!(
        active[0].annotations["summary"],
        "R: cluster deb (namespace magnum-1): CREATE stalled, waiting 19 min for a/0/b, due in 40 min"
    );
    assert_eq!((active[0].labels["cluster_id"].as_str(), active[0].labels.get("project_id")), ("-15", None));
    daemon.sweep([]);
    assert_eq!(daemon.post(active, 21), 0);
}

#[test]
fn magnums_cluster_is_the_same_alert_with_and_without_its_objects() {
    let (mut daemon, active) = (Daemon::seeing([]), &mut Vec::new());
    let mut report = cluster(waiting("p", 15, 99, 20));
    daemon.sweep([report.clone()]);
    daemon.post(active, 20);
    let labels = active[0].labels.clone();
    report.stack.namespace = None;
    daemon.sweep([report]);
    assert_eq!((daemon.post(active, 21), &active[0].labels), (1, &labels));
}
