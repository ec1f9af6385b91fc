use std::sync::Arc;
use std::time::Duration;

use super::firing::firing;
use super::ledger::{Ledger, Posted, Round};
use crate::model::findings::Findings;
use crate::model::report::{Blocker, Failure, Outlook, Report, Stack, Verdict};
use crate::model::snapshot::{Entry, Health, Snapshot};
use crate::model::status::Action;
use crate::outputs::View;
use crate::outputs::metrics::{Exposition, write_alerts};
use crate::settings::{OutputSettings, Settings};
use crate::testing::assert_golden;
use crate::time::Time;

const STALLED: &str = "HeatStackStalled warning";
const AT_RISK: &str = "HeatStackAtRisk warning";

fn minute(number: u64) -> Time {
    Time::from_unix(1_800_000_000) + Duration::from_secs(60 * number)
}

/// A one-hour CREATE, begun at minute 0 and seen at minute `now`.
fn waiting(project: &str, stalls: u64, at_risk: u64, now: u64) -> Report {
    let outlook = Outlook { stalled_at: Some(minute(stalls)), at_risk_at: Some(minute(at_risk)), ..Outlook::default() };
    let stack = Stack {
        id: format!("{project}-{stalls}").into(),
        name: "deb".into(),
        project_id: project.into(),
        action: Action::Create,
        started_at: minute(0),
        deadline: Some(minute(60)),
        ..Stack::default()
    };
    let blocker = Blocker { path: "a/0/b".into(), step: "a/*/b".into(), since: minute(1), ..Blocker::default() };
    let (verdict, observed_at) = (outlook.verdict_at(minute(now)), minute(now));
    Report { stack, verdict, observed_at, blockers: vec![blocker], outlook, ..Report::default() }
}

fn timed_out(report: &Report) -> Option<Box<Failure>> {
    Some(Box::new(Failure {
        action: Action::Create,
        started_at: minute(0),
        ended_at: minute(60),
        verdict: Verdict::TimedOut,
        reason: "Timed out".into(),
        reached: report.outlook,
        blocker: report.blockers.first().cloned(),
        cause: None,
    }))
}

/// One daemon, which polls twice a minute.
struct Daemon {
    snapshot: Snapshot,
    findings: Option<Findings>,
    settings: OutputSettings,
    ledger: Ledger,
}

impl Daemon {
    fn seeing(reports: impl IntoIterator<Item = Report>) -> Self {
        let settings = Settings::default().for_outputs();
        let mut daemon = Self { snapshot: Snapshot::default(), findings: None, settings, ledger: Ledger::default() };
        daemon.snapshot.health =
            Health { watches_heat: true, ready: true, has_caught_up: true, region: "R".into(), ..Health::default() };
        daemon.see(reports);
        daemon
    }

    fn see(&mut self, reports: impl IntoIterator<Item = Report>) {
        let entry = |report| Entry { report: Arc::new(report), ..Entry::default() };
        self.snapshot.stacks = reports.into_iter().map(entry).collect();
    }

    fn view(&self, now: u64) -> View<'_> {
        View::new(&self.snapshot, self.findings.as_ref(), &self.settings, minute(now))
    }

    fn fires(&self, now: u64) -> Vec<String> {
        let alerts = firing(&self.view(now));
        alerts.iter().map(|alert| format!("{:?} {}", alert.name, <&str>::from(alert.severity))).collect()
    }

    /// One round against what an Alertmanager holds. Returns how many alerts are active afterwards.
    fn post(&mut self, active: &mut Vec<Posted>, now: u64) -> usize {
        self.snapshot.health.polls = 2 * now;
        active.retain(|alert| alert.ends_at > minute(now));
        let (mut ledger, view) = (std::mem::take(&mut self.ledger), self.view(now));
        let alerts = firing(&view);
        let posts = ledger.plan(&Round::new(view, alerts, "here", true), Some(active));
        ledger.record(&posts, minute(now));
        self.ledger = ledger;
        active.retain(|alert| posts.iter().all(|post| post.labels != alert.labels));
        active.extend(posts.into_iter().filter(|alert| alert.ends_at > minute(now)));
        active.len()
    }
}

#[test]
fn a_warning_goes_on_under_the_critical_alert_that_follows_it() {
    let important = |now| {
        let mut report = waiting("p", 57, 54, now);
        report.stack.important = true;
        Daemon::seeing([report]).fires(now)
    };
    assert_eq!(important(55), [AT_RISK]);
    assert_eq!(important(58), [STALLED, AT_RISK, "HeatStackAtRisk critical"]);
}

#[test]
fn a_second_try_that_stalls_repeats_no_alert_of_the_first() {
    let mut report = waiting("p", 15, 40, 61);
    report.setback = timed_out(&report);
    assert_eq!(Daemon::seeing([report]).fires(61), [STALLED, AT_RISK, "HeatStackFailed warning"]);
}

#[test]
fn clearing_away_an_abandoned_stack_raises_nothing() {
    let mut report = Report { verdict: Verdict::TimedOut, ..waiting("p", 15, 40, 61) };
    report.outlook.abandoned_at = Some(minute(59));
    report.setback = timed_out(&report);
    assert_eq!(Daemon::seeing([report]).fires(61), [""; 0]);
}

#[test]
fn widely_takes_three_projects_within_an_hour_of_each_other_however_long_ago() {
    let is_wide = |stalls: &[(&str, u64)]| {
        let daemon = Daemon::seeing(stalls.iter().map(|&(project, at)| waiting(project, at, 999, 500)));
        daemon.fires(500).contains(&"HeatStacksStalledWidely critical".to_owned())
    };
    assert!(is_wide(&[("a", 10), ("b", 40), ("c", 70), ("d", 400)]));
    assert!(is_wide(&[("a", 1), ("a", 30), ("b", 40), ("c", 70)]));
    assert!(!is_wide(&[("a", 10), ("b", 40), ("c", 71)]));
    assert!(!is_wide(&[("a", 10), ("a", 11), ("b", 12), ("b", 13)]));
}

#[test]
fn a_daemon_that_is_late_to_see_the_end_does_not_raise_the_alert_again() {
    let [mut early, mut late] = [(); 2].map(|()| Daemon::seeing([waiting("p", 15, 40, 20)]));
    let active = &mut Vec::new();
    assert_eq!((early.post(active, 20), late.post(active, 20)), (1, 1));
    early.see([]);
    assert_eq!((early.post(active, 21), late.post(active, 21), late.post(active, 22)), (0, 0, 0));
    // Had Alertmanager only forgotten it, further looks would still show the stall.
    assert_eq!(late.post(active, 24), 1);
}

#[test]
fn a_daemon_that_does_not_see_the_stall_resolves_nothing() {
    for others_view in [vec![], vec![waiting("p", 15, 40, 10)]] {
        let (mut raiser, mut other) = (Daemon::seeing([waiting("p", 15, 40, 20)]), Daemon::seeing(others_view));
        let active = &mut Vec::new();
        assert!((20..40).all(|now| raiser.post(active, now) == 1 && other.post(active, now) == 1));
    }
}

#[test]
fn a_blind_daemon_renews_until_a_new_one_sees_the_end() {
    let (mut blind, active) = (Daemon::seeing([waiting("p", 15, 40, 20)]), &mut Vec::new());
    blind.post(active, 20);
    blind.snapshot.health.ready = false;
    assert!((21..60).all(|now| blind.post(active, now) == 1));
    let mut fresh = Daemon::seeing([]);
    let counts: Vec<_> = (60..66).map(|now| fresh.post(active, now).max(blind.post(active, now))).collect();
    assert_eq!(counts, [1, 1, 1, 0, 0, 0]);
}

#[test]
fn the_alerts_of_another_cloud_are_left_to_expire() {
    let (mut theirs, active) = (Daemon::seeing([waiting("p", 15, 40, 20)]), &mut Vec::new());
    theirs.settings.alerts.labels.insert("cloud".into(), "east".into());
    theirs.post(active, 20);
    let (mut seeing, mut blind) = (Daemon::seeing([]), Daemon::seeing([]));
    blind.snapshot.health.ready = false;
    assert!((21..30).all(|now| seeing.post(active, now) == 1 && blind.post(active, now) == 1));
    assert_eq!(blind.post(active, 30), 0);
}

#[test]
fn both_paths_match_their_golden_files() {
    let mut failed = Report { verdict: Verdict::TimedOut, ..waiting("c", 17, 40, 60) };
    failed.setback = timed_out(&failed);
    let abandoned = Report { verdict: Verdict::Abandoned, ..waiting("d", 1, 2, 61) };
    let mut daemon = Daemon::seeing([waiting("a", 15, 99, 61), waiting("b", 16, 99, 61), failed, abandoned]);
    daemon.findings = Some(crate::testing::demo_findings());
    daemon.settings.web.external_url = "https://watchdog.example.com/heat/".parse().ok();
    let (mut series, mut posts) = (String::new(), Vec::new());
    let mut send = |piece: String| series.push_str(&piece);
    let mut out = Exposition::new(&mut send);
    write_alerts(&mut out, &daemon.view(65));
    out.finish();
    daemon.post(&mut posts, 65);
    assert_golden("tests/golden/alerts.prom", &series);
    assert_golden("tests/golden/alerts.json", &(serde_json::to_string_pretty(&posts).unwrap() + "\n"));
}
