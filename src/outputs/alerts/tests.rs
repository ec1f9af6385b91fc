use std::sync::Arc;
use std::time::{Duration, Instant};

use super::firing::firing;
use super::ledger::{Ledger, Posted, Round};
use super::own::OwnAlerts;
use crate::model::cause::CauseId;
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

pub(super) fn minute(number: u64) -> Time {
    Time::from_unix(1_800_000_000) + Duration::from_secs(60 * number)
}

/// A one-hour CREATE, begun at minute 0 and seen at minute `now`.
pub(super) fn waiting(project: &str, stalls: u64, at_risk: u64, now: u64) -> Report {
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

pub(super) fn timed_out(report: &Report) -> Option<Box<Failure>> {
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
pub(super) struct Daemon {
    pub snapshot: Snapshot,
    findings: Option<Findings>,
    pub settings: OutputSettings,
    ledger: Ledger,
    own: OwnAlerts,
}

impl Daemon {
    pub fn seeing(reports: impl IntoIterator<Item = Report>) -> Self {
        let settings = Settings::default().for_outputs();
        let (ledger, own) = Default::default();
        let mut daemon = Self { snapshot: Snapshot::default(), findings: None, settings, ledger, own };
        daemon.snapshot.health =
            Health { watches_heat: true, ready: true, has_caught_up: true, region: "R".into(), ..Health::default() };
        daemon.see(reports);
        daemon
    }

    pub fn see(&mut self, reports: impl IntoIterator<Item = Report>) {
        let entry = |report| Entry { report: Arc::new(report), ..Entry::default() };
        self.snapshot.stacks = reports.into_iter().map(entry).collect();
    }

    pub fn view(&self, now: u64) -> View<'_> {
        View::new(&self.snapshot, self.findings.as_ref(), &self.settings, minute(now))
    }

    pub fn fires(&self, now: u64) -> Vec<String> {
        let alerts = firing(&self.view(now));
        alerts.iter().map(|alert| format!("{:?} {}", alert.name, <&str>::from(alert.severity))).collect()
    }

    /// One round against what an Alertmanager holds. Returns how many alerts are active afterwards.
    pub fn post(&mut self, active: &mut Vec<Posted>, now: u64) -> usize {
        self.snapshot.health.polls = 2 * now;
        active.retain(|alert| alert.ends_at > minute(now));
        let view = View::new(&self.snapshot, self.findings.as_ref(), &self.settings, minute(now));
        let mut alerts = firing(&view);
        alerts.extend(self.own.firing(&view, "here"));
        let posts = self.ledger.plan(&Round::new(view, alerts, "here"), Some(active));
        self.ledger.record(&posts, minute(now));
        active.retain(|alert| posts.iter().all(|post| post.labels != alert.labels));
        active.extend(posts.into_iter().filter(|alert| alert.ends_at > minute(now)));
        active.len()
    }
}

pub(super) fn names(active: &[Posted]) -> Vec<String> {
    let name = |alert: &Posted| format!("{} {}", alert.labels["alertname"], alert.labels["severity"]);
    let mut names: Vec<_> = active.iter().map(name).collect();
    names.sort();
    names
}

pub(super) fn pages(active: &[Posted]) -> Vec<String> {
    names(active).iter().filter_map(|name| Some(name.strip_suffix(" critical")?.to_owned())).collect()
}

pub(super) fn important(mut report: Report) -> Report {
    report.stack.important = true;
    report
}

pub(super) fn ended(report: Report) -> Report {
    Report { verdict: Verdict::TimedOut, setback: timed_out(&report), ..report }
}

#[test]
fn an_overdue_stack_pages_only_if_it_is_important() {
    let mut overdue = waiting("p", 15, 40, 70);
    (overdue.verdict, overdue.outlook.overdue_at) = (Verdict::Overdue, Some(minute(65)));
    assert_eq!(Daemon::seeing([overdue.clone()]).fires(70), [STALLED, AT_RISK, "HeatStackOverdue warning"]);
    assert!(Daemon::seeing([important(overdue)]).fires(70).contains(&"HeatStackOverdue critical".to_owned()));
}

#[test]
fn an_engine_that_loses_stacks_of_many_projects_pages_once() {
    let lost = |project| Report { engine_lost: true, ..waiting(project, 15, 99, 20) };
    let (mut daemon, active) = (Daemon::seeing(["a", "b", "c"].map(lost)), &mut Vec::new());
    daemon.post(active, 20);
    assert_eq!(pages(active), ["HeatEngineLostStacks"]);
    daemon.see(["a", "b", "c"].map(lost).into_iter().chain(["d", "e", "f"].map(|it| waiting(it, 16, 99, 21))));
    daemon.post(active, 21);
    assert_eq!(pages(active), ["HeatEngineLostStacks", "HeatStacksStalledWidely"], "another fault still pages");
    daemon.see([Report { verdict: Verdict::Abandoned, ..lost("a") }]);
    daemon.post(active, 22);
    assert_eq!(names(active), ["HeatStacksAbandoned info"]);
}

#[test]
fn a_new_daemon_reports_old_failures_and_keeps_their_pages_but_begins_none() {
    let stacks = |now| ["a", "b", "c"].map(|project| important(waiting(project, 15, 40, now)));
    let active = &mut Vec::new();
    Daemon::seeing(stacks(60).map(ended)).post(active, 77);
    assert!(names(active).contains(&"HeatStackFailed warning".to_owned()));
    assert_eq!(pages(active), [""; 0]);

    active.clear();
    Daemon::seeing(stacks(59)).post(active, 59);
    let (before, mut restarted) = (pages(active), Daemon::seeing(stacks(60).map(ended)));
    assert_eq!(before, ["HeatStackAtRisk", "HeatStackAtRisk", "HeatStackAtRisk", "HeatStacksStalledWidely"]);
    for now in 61..90 {
        restarted.post(active, now);
        assert_eq!(pages(active), before, "at minute {now}");
    }
    assert_eq!(restarted.post(active, 90), 0);
}

#[test]
fn a_restart_resolves_nothing_while_stacks_are_undecided_or_may_be_worse() {
    let stacks = |stalls| {
        ["a", "b", "c"].map(|it| Report { stack: waiting(it, 15, 99, 20).stack, ..waiting(it, stalls, 99, 20) })
    };
    let (mut undecided, mut without_nova) = (Daemon::seeing([]), Daemon::seeing(stacks(50)));
    undecided.snapshot.undecided = stacks(15).map(|report| report.stack.id).into();
    without_nova.snapshot.stacks.iter_mut().for_each(|entry| entry.may_be_worse = true);
    for mut restarted in [undecided, without_nova] {
        let active = &mut Vec::new();
        assert_eq!(Daemon::seeing(stacks(15)).post(active, 20), 4);
        assert!((21..45).all(|now| restarted.post(active, now) == 4));
        restarted.snapshot.undecided.clear();
        restarted.see([]);
        assert_eq!(restarted.post(active, 45), 0);
    }
}

#[test]
fn one_tenants_doubtful_stacks_hold_no_alert_on_the_cloud() {
    let mut daemon = Daemon::seeing([50, 51, 52].map(|stalls| waiting("a", stalls, 99, 20)));
    daemon.snapshot.stacks.iter_mut().for_each(|entry| entry.may_be_worse = true);
    (daemon.snapshot.undecided, daemon.snapshot.health.unreadable) = (vec!["unreadable".into()], 1);
    assert!(!daemon.view(20).may_hide_cloud_alert());
}

#[test]
fn unreadable_stacks_make_the_daemon_blind_only_if_several_projects_have_them() {
    let told = |projects: &[&str], sees_all| {
        let mut daemon = Daemon::seeing(projects.iter().zip(90..).map(|(project, stalls)| {
            let mut report = waiting(project, stalls, 99, 20);
            report.note_unreadable(&"Heat answered 500");
            report
        }));
        let (health, active) = (&mut daemon.snapshot.health, &mut Vec::new());
        (health.unreadable, health.all_projects_visible) = (projects.len() as u32, Some(sees_all));
        assert_eq!(daemon.post(active, 20), 0);
        daemon.post(active, 30);
        names(active) == ["HeatWatchdogBlind warning"]
    };
    assert!(!told(&["a", "a", "a", "a", "b"], true));
    assert!(told(&["a", "b", "c"], true));
    assert!(told(&["a"], false), "a daemon that watches one project has no other tenant to think of");
}

#[test]
fn a_poll_loop_that_stops_is_told_of_with_no_new_snapshot_and_resolves_nothing() {
    let (mut daemon, active) = (Daemon::seeing([waiting("p", 15, 99, 20)]), &mut Vec::new());
    daemon.post(active, 20);
    let pulse = daemon.snapshot.health.pulse.clone();
    pulse.beat(Instant::now().checked_sub(Duration::from_secs(31)).unwrap());
    assert_eq!(daemon.post(active, 21), 1);
    assert!((23..45).all(|now| daemon.post(active, now) == 2));
    let behind = active.iter().find(|alert| alert.labels["alertname"] == "HeatWatchdogBehind").unwrap();
    assert_eq!(behind.labels.keys().collect::<Vec<_>>(), ["alertname", "instance", "region", "severity"]);
    assert_eq!(behind.annotations["summary"], "R: heat-watchdog on here is behind (stopped)");
    pulse.beat(Instant::now());
    daemon.post(active, 45);
    assert_eq!(names(active), [STALLED]);
}

#[test]
fn a_daemon_is_behind_until_it_has_read_every_stack_even_after_a_restart() {
    let (mut late, active) = (Daemon::seeing([]), &mut Vec::new());
    (late.snapshot.health.lag_seconds, late.snapshot.health.max_lag_seconds) = (301, 300);
    assert_eq!((late.post(active, 20), late.post(active, 22)), (0, 1));
    assert_eq!(active[0].annotations["reason"], "late");
    let mut restarted = Daemon::seeing([Report::default()]);
    assert!((23..45).all(|now| restarted.post(active, now) == 1));
    restarted.see([]);
    assert_eq!(restarted.post(active, 45), 0);
}

#[test]
fn a_sweep_by_a_clock_that_is_ahead_does_not_pass_for_a_new_one() {
    let (mut daemon, active) = (Daemon::seeing([]), &mut Vec::new());
    daemon.snapshot.health.clock_skew_seconds = 3600;
    let swept_at = |number: u64| {
        let mut sweep = crate::testing::demo_findings();
        sweep.observed_at = minute(60 + number);
        sweep.findings.iter_mut().for_each(|finding| finding.observed_at = minute(60 + number));
        Some(sweep)
    };
    daemon.findings = swept_at(19);
    let raised = daemon.post(active, 20);
    // Another daemon has seen the end.
    active.clear();
    assert_eq!((daemon.post(active, 21), daemon.post(active, 22)), (0, 0));
    daemon.findings = swept_at(23);
    assert!(raised > 0 && daemon.post(active, 24) == raised);
}

#[test]
fn the_region_is_named_and_stays_one_word_in_the_command() {
    let said = |region: &str| {
        let (mut daemon, active) = (Daemon::seeing([waiting("p", 15, 99, 20)]), &mut Vec::new());
        daemon.snapshot.health.region = region.into();
        daemon.post(active, 20);
        let annotations = &active[0].annotations;
        (annotations["summary"].clone(), shlex::split(&annotations["description"]).unwrap())
    };
    let region = "it's $(here); east";
    let (summary, words) = said(region);
    assert!(summary.starts_with(&format!("{region}: deb ")));
    assert_eq!(words, ["Run:", "heat-watchdog", "explain", "p-15", "--os-region-name", region]);
    let (summary, words) = said("");
    assert!(summary.starts_with("deb ") && words.len() == 4);
}

#[test]
fn a_warning_goes_on_under_the_critical_alert_that_follows_it() {
    let fires = |now| Daemon::seeing([important(waiting("p", 57, 54, now))]).fires(now);
    assert_eq!(fires(55), [AT_RISK]);
    assert_eq!(fires(58), [STALLED, AT_RISK, "HeatStackAtRisk critical"]);
}

#[test]
fn a_second_try_that_stalls_repeats_no_alert_of_the_first() {
    let mut report = waiting("p", 15, 40, 61);
    report.setback = timed_out(&report);
    assert_eq!(Daemon::seeing([report]).fires(61), [STALLED, AT_RISK, "HeatStackFailed warning"]);
}

#[test]
fn a_rollback_that_stalls_and_fails_keeps_its_alerts_and_those_of_the_first_action() {
    let mut rolling_back = Report { setback: timed_out(&waiting("p", 15, 40, 60)), ..waiting("p", 70, 99, 75) };
    rolling_back.stack.action = Action::Rollback;
    let (mut daemon, active) = (Daemon::seeing([rolling_back.clone()]), &mut Vec::new());
    assert_eq!(daemon.post(active, 75), 4);
    let reached = rolling_back.reached();
    let own = Failure { action: Action::Rollback, ended_at: minute(76), reached, ..*timed_out(&rolling_back).unwrap() };
    let (setback, earlier_setback) = (Some(Box::new(own)), rolling_back.setback.clone());
    daemon.see([Report { verdict: Verdict::TimedOut, setback, earlier_setback, ..rolling_back }]);
    assert_eq!([77, 85, 90, 98, 106].map(|now| daemon.post(active, now)), [5, 5, 2, 2, 0]);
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

/// It began at minute 0, and failed at this one with no stall.
pub(super) fn failed_quickly(project: &str, at: u64, cause: Option<CauseId>) -> Report {
    let report = waiting(project, 99, 99, at);
    let failure = Failure {
        ended_at: minute(at),
        verdict: Verdict::Failed,
        reason: "it broke".into(),
        reached: Outlook::default(),
        cause,
        ..*timed_out(&report).unwrap()
    };
    Report { verdict: Verdict::Failed, setback: Some(Box::new(failure)), ..report }
}

#[test]
fn a_quick_failure_alerts_only_if_the_stack_is_important_and_nobody_called_it_off() {
    let mut report = important(failed_quickly("p", 2, None));
    assert_eq!(Daemon::seeing([failed_quickly("p", 2, None)]).fires(3), [""; 0]);
    assert_eq!(Daemon::seeing([report.clone()]).fires(3), ["HeatStackFailed warning"]);
    assert_eq!(Daemon::seeing([report.clone()]).fires(32), [""; 0]);
    report.setback.as_mut().unwrap().reason = "Stack CREATE cancelled".into();
    assert_eq!(Daemon::seeing([report]).fires(3), [""; 0]);
}

#[test]
fn failing_widely_takes_three_projects_and_one_cause_within_the_last_hour() {
    let host = Some(CauseId::NoValidHost);
    let fires = |third: Report, now| {
        let mut daemon = Daemon::seeing([failed_quickly("b", 40, host), third]);
        daemon.snapshot.past_failures = vec![Arc::new(failed_quickly("a", 5, host))];
        daemon.fires(now) == ["HeatStacksFailingWidely warning"]
    };
    assert!(fires(failed_quickly("c", 50, host), 64));
    assert!(!fires(failed_quickly("c", 50, host), 65));
    assert!(!fires(failed_quickly("a", 50, host), 51));
    assert!(!fires(failed_quickly("c", 50, Some(CauseId::QuotaExceeded)), 51));
    assert_eq!(Daemon::seeing(["a", "b", "c"].map(|project| failed_quickly(project, 5, None))).fires(6), [""; 0]);
}

#[test]
fn the_alert_of_an_excluded_stack_ends_and_says_why() {
    let (mut daemon, active) = (Daemon::seeing([waiting("p", 15, 99, 20)]), &mut Vec::new());
    daemon.post(active, 20);
    daemon.see([]);
    daemon.snapshot.excluded = vec![Arc::new(waiting("p", 15, 99, 20)), Arc::new(waiting("never posted", 15, 99, 20))];
    let view = View::new(&daemon.snapshot, None, &daemon.settings, minute(21));
    let alerts = firing(&view);
    let [last] = &daemon.ledger.plan(&Round::new(view, alerts, "here"), Some(active))[..] else { panic!("one post") };
    assert_eq!((&last.labels, last.ends_at), (&active[0].labels, minute(21)));
    assert!(last.annotations["summary"].starts_with("R: deb (project p): excluded by the settings"));
}

#[test]
fn both_paths_match_their_golden_files() {
    let mut failed = Report { verdict: Verdict::TimedOut, ..waiting("c", 17, 40, 60) };
    failed.setback = timed_out(&failed);
    let abandoned = Report { verdict: Verdict::Abandoned, ..waiting("d", 1, 2, 61) };
    let lost = Report { engine_lost: true, ..waiting("e", 99, 99, 61) };
    let mut daemon = Daemon::seeing([waiting("a", 15, 99, 61), waiting("b", 16, 99, 61), failed, abandoned, lost]);
    Arc::make_mut(&mut daemon.snapshot.stacks[0].report).stack.cluster_name = Some("shop".into());
    let refused = |project| Arc::new(failed_quickly(project, 20, Some(CauseId::NoValidHost)));
    daemon.snapshot.past_failures = ["f", "g", "h"].map(refused).into();
    daemon.sweep([super::tests_of_clusters::cluster(waiting("i", 15, 99, 61))]).health.conductors_up = Some(0);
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
