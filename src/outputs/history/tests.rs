use std::fs;

use super::*;
use crate::model::cause::CauseId;
use crate::model::observation::Resource;
use crate::model::report::{Blocker, Driver, family_size};
use crate::model::snapshot::{ClusterHealth, Clusters, Entry, Health};
use crate::model::status::{Action, Status};
use crate::testing::scenes::*;

/// Shows the history these stacks, as a daemon that sees everything would at that minute.
fn show(history: &History, observations: &[Observation], minutes: u64, settings: &OutputSettings) {
    history.keep(&snapshot(observations, minutes), settings);
}

fn snapshot(observations: &[Observation], minutes: u64) -> Snapshot {
    let entry = |observation: &Observation| Entry {
        report: Arc::new(report(observation, minutes)),
        observation: Some(Arc::new(observation.clone())),
        ..Entry::default()
    };
    let health = Health {
        watches_heat: true,
        ready: true,
        has_caught_up: true,
        clock_skew_seconds: at(minutes).unix() - Time::now().unix(),
        ..Health::default()
    };
    Snapshot { health, stacks: observations.iter().map(entry).collect(), ..Snapshot::default() }
}

fn settings(toml: &str) -> OutputSettings {
    crate::testing::scenes::settings(toml).for_outputs()
}

fn in_folder(folder: &Path) -> OutputSettings {
    settings(&format!("state.dir = {folder:?}"))
}

fn stuck(id: &str) -> Observation {
    let mut observation = running(vec![deployment("config", 0)]);
    observation.stack.id = id.into();
    observation
}

fn completed(id: &str, minutes: u64) -> Observation {
    let mut observation = stuck(id);
    observation.run.root.resources[0] =
        Resource { ended_at: Some(at(minutes)), ..resource("config", DEPLOYMENT, "CREATE_COMPLETE", 0) };
    (observation.run.status, observation.run.ended_at) = (Status::Complete, Some(at(minutes)));
    observation
}

fn outcomes(history: &History) -> Vec<Outcome> {
    history.incidents().iter().map(|incident| incident.outcome).collect()
}

#[test]
fn a_timeout_that_was_deleted_at_once_keeps_its_report_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let settings = in_folder(folder.path());
    show(&History::open(&settings), &[stuck("a")], 20, &settings);
    let deleted = [then(failed(stuck("a"), 60, "Timed out"), Action::Delete, Status::Complete)];
    for minutes in [61, 62] {
        show(&History::open(&settings), &deleted, minutes, &settings);
    }
    let history = History::read_if_any(&settings).unwrap();
    let [incident] = &history.incidents()[..] else { panic!("there should be one incident") };
    assert_eq!(
        (incident.outcome, incident.noticed_at, incident.warning_seconds),
        (Outcome::TimedOut, at(20), Some(2400))
    );
    let report = history.last_report("web").unwrap();
    assert_eq!((report.stack.action, report.blockers[0].path.as_str()), (Action::Create, "config"));
}

#[test]
fn each_ending_is_recorded_and_a_healthy_stack_is_not() {
    let (history, settings) = (History::default(), settings(""));
    show(&history, &[stuck("a"), stuck("b"), stuck("c"), stuck("d")], 1, &settings);
    assert_eq!(outcomes(&history), []);
    show(&history, &[stuck("a"), stuck("b"), stuck("c"), stuck("d")], 20, &settings);
    let (mut moving, mut updated) = (stuck("b"), stuck("c"));
    moving.run.root.resources[0].began_at = Some(at(21));
    (updated.run.action, updated.run.started_at) = (Action::Update, at(21));
    show(&history, &[completed("a", 21), moving, updated], 22, &settings);
    assert_eq!(outcomes(&history), [Outcome::Gone, Outcome::Superseded, Outcome::Recovered, Outcome::Completed]);
}

#[test]
fn a_stalled_rollback_ends_as_heat_says() {
    let mut stalled = then(failed(stuck("a"), 2, "it broke"), Action::Rollback, Status::InProgress);
    stalled.run.root = running(vec![deployment("config", 2)]).run.root;
    stalled.run.root.resources[0].action = Action::Update;
    for (status, outcome) in [(Status::Complete, Outcome::Completed), (Status::Failed, Outcome::Failed)] {
        let (history, settings) = (History::default(), settings(""));
        show(&history, &[stalled.clone()], 30, &settings);
        assert_eq!(outcomes(&history), [Outcome::Open, Outcome::Failed]);
        let mut ended = stalled.clone();
        (ended.run.status, ended.run.ended_at) = (status, Some(at(35)));
        show(&history, &[ended.clone()], 36, &settings);
        show(&history, &[ended], 37, &settings);
        show(&history, &[], 70, &settings);
        let [incident, _create] = &history.incidents()[..] else { panic!("there should be two incidents") };
        assert_eq!((incident.outcome, incident.ended_at), (outcome, Some(at(35))));
        assert_eq!(incident.report.stack.action, Action::Rollback);
    }
}

#[test]
fn a_stalled_stack_that_is_deleted_has_not_completed() {
    let (history, settings) = (History::default(), settings(""));
    show(&history, &[stuck("a")], 20, &settings);
    let mut deleted = completed("a", 22);
    (deleted.run.action, deleted.run.started_at) = (Action::Delete, at(21));
    show(&history, &[deleted], 23, &settings);
    assert_eq!(outcomes(&history), [Outcome::Superseded]);
}

#[test]
fn a_stack_that_is_not_seen_has_neither_recovered_nor_gone() {
    let (history, settings) = (History::default(), settings(""));
    show(&history, &[stuck("a"), stuck("b"), stuck("c")], 20, &settings);
    let mut moving = [stuck("a"), stuck("b")];
    moving.iter_mut().for_each(|observation| observation.run.root.resources[0].began_at = Some(at(21)));
    let mut doubtful = snapshot(&moving, 22);
    (doubtful.stacks[0].is_stale, doubtful.stacks[1].may_be_worse, doubtful.undecided) = (true, true, vec!["c".into()]);
    history.keep(&doubtful, &settings);
    assert_eq!(outcomes(&history), [Outcome::Open; 3]);
    show(&history, &moving, 23, &settings);
    assert_eq!(outcomes(&history), [Outcome::Gone, Outcome::Recovered, Outcome::Recovered]);
    assert_eq!(history.open_stacks(), [("a".into(), "p".into()), ("b".into(), "p".into())]);
}

#[test]
fn the_wait_of_an_open_incident_grows_in_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let settings = in_folder(folder.path());
    let history = History::open(&settings);
    for minutes in [20, 25, 31] {
        show(&history, &[stuck("a")], minutes, &settings);
        let stored = History::read_if_any(&settings).unwrap().incidents();
        assert_eq!(stored[0].noticed_at, at(20));
        assert_eq!(wording::blocked_by(&stored[0].report).unwrap(), format!("config, no signal for {minutes} min"));
    }
}

#[test]
fn a_stall_that_clears_keeps_its_fuller_report_unless_the_rest_stays_stuck() {
    // Each step is a minute, and how many deployments still wait then.
    let kept_after = |steps: &[(u64, usize)]| {
        let (history, settings) = (History::default(), settings(""));
        for &(minute, count) in steps {
            let mut observation = stuck("a");
            observation.run.root.resources = (0..count).map(|n| deployment(&format!("config-{n}"), 0)).collect();
            show(&history, &[if count == 0 { completed("a", minute) } else { observation }], minute, &settings);
        }
        let incident = &history.incidents()[0];
        (incident.outcome, incident.report.blocker_count())
    };
    assert_eq!(kept_after(&[(20, 60), (21, 55), (23, 1), (24, 0)]), (Outcome::Completed, 60));
    assert_eq!(kept_after(&[(20, 60), (21, 2), (25, 2)]), (Outcome::Open, 2));
    assert_eq!(kept_after(&[(20, 2), (21, 60)]), (Outcome::Open, 60));
    // It has become overdue, which is news.
    assert_eq!(kept_after(&[(59, 60), (63, 2)]), (Outcome::Open, 2));
}

#[test]
fn a_record_counts_the_blockers_that_it_does_not_list() {
    let (history, settings) = (History::default(), settings(""));
    let mut snapshot = snapshot(&[stuck("a")], 20);
    let report = Arc::make_mut(&mut snapshot.stacks[0].report);
    let worker = |number| Blocker { path: format!("workers/{number}").into(), alike: 60, ..report.blockers[0].clone() };
    report.blockers = (0..60).map(worker).collect();
    history.keep(&snapshot, &settings);
    let kept = history.last_report("a").unwrap();
    assert_eq!((kept.blockers.len(), kept.blocker_count()), (20, 60));
    assert_eq!(kept.blocker_families().iter().map(|family| family_size(family)).collect::<Vec<_>>(), [60]);
    assert!(!history.incidents.value().take(&snapshot, &settings.history), "nothing is new, so nothing is written");
}

#[test]
fn the_history_is_bounded_in_count_and_age_without_churn() {
    let (history, settings) = (History::default(), settings("history = {max_incidents = 2, max_age = '1h'}"));
    let noticed = || {
        history.incidents().iter().map(|each| (each.report.stack.id.to_string(), each.noticed_at)).collect::<Vec<_>>()
    };
    for minutes in [20, 21] {
        show(&history, &[stuck("a"), stuck("b"), stuck("c")], minutes, &settings);
    }
    assert_eq!(noticed(), [("b".into(), at(20)), ("a".into(), at(20))]);
    show(&history, &[stuck("b"), stuck("c")], 22, &settings);
    assert_eq!(noticed(), [("c".into(), at(22)), ("b".into(), at(20))]);
    show(&history, &[], 23, &settings);
    show(&history, &[], 84, &settings);
    assert_eq!(noticed(), []);
}

#[test]
fn a_usual_time_needs_three_stacks_and_counts_each_once() {
    let (history, settings) = (History::default(), settings(""));
    let usual = || history.usual(&stuck("next")).map(|usual| usual.steps["config"]);
    for _ in 0..3 {
        show(&history, &[completed("a", 3), completed("b", 9)], 10, &settings);
    }
    assert_eq!(usual(), None);
    show(&history, &[completed("c", 4)], 10, &settings);
    assert_eq!((usual(), history.suggestions()[0].wait_minutes), (Some(240), 14));
    assert_eq!(history.usual(&running(vec![deployment("config", 0), deployment("another", 0)])), None);
}

#[test]
fn a_damaged_file_is_set_aside_and_a_newer_one_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (settings, newer) = (in_folder(folder.path()), r#"{"version": 2, "shapes": "new"}"#);
    fs::write(folder.path().join(INCIDENTS_FILE), r#"{"version": 1, "incid"#).unwrap();
    fs::write(folder.path().join(USUAL_FILE), newer).unwrap();
    assert!(History::try_read(folder.path(), &settings).is_err());
    show(&History::open(&settings), &[stuck("a"), completed("b", 3)], 20, &settings);
    let content = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        (content("incidents.json.damaged").as_str(), content(USUAL_FILE).as_str()),
        (r#"{"version": 1, "incid"#, newer)
    );
    assert_eq!(outcomes(&History::open(&settings)), [Outcome::Open]);
}

/// The fixtures are what the first release wrote, and must never be rewritten.
#[test]
fn version_1_files_open_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-1");
    let history = History::try_read(&folder, &settings("")).unwrap();
    let opened = [
        (INCIDENTS_FILE, serde_json::to_value(&*history.incidents.value())),
        (USUAL_FILE, serde_json::to_value(&*history.usual.value())),
    ];
    for (name, value) in opened {
        let mut stored: serde_json::Value = serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap();
        assert_eq!(stored.as_object_mut().unwrap().remove("version").unwrap(), 1);
        crate::testing::assert_holds(&value.unwrap(), &stored);
    }
    assert!(outcomes(&history).contains(&Outcome::TimedOut) && !history.suggestions().is_empty());
}

/// Nor must this one be rewritten.
#[test]
fn version_2_incidents_open_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-2");
    let history = History::try_read(&folder, &settings("")).unwrap();
    let file = fs::read(folder.join(INCIDENTS_FILE)).unwrap();
    let mut stored: serde_json::Value = serde_json::from_slice(&file).unwrap();
    assert_eq!(stored.as_object_mut().unwrap().remove("version").unwrap(), 2);
    crate::testing::assert_holds(&serde_json::to_value(&*history.incidents.value()).unwrap(), &stored);
    assert!(history.incidents().iter().any(|incident| incident.report.blockers_left_out > 0));
}

/// Stored times are found by it, so it must never change.
#[test]
fn a_shape_is_the_same_in_every_release() {
    assert_eq!(stuck("a").run.root.shape(), "24fa0d4b3cf1200d");
}

/// It failed in its first minute.
fn quick(id: &str, project: &str, reason: &str) -> Observation {
    let mut observation = failed(running(Vec::new()), 1, reason);
    (observation.stack.id, observation.stack.project_id) = (id.into(), project.into());
    observation
}

fn ids(history: &History) -> Vec<String> {
    history.incidents().iter().rev().map(|incident| incident.report.stack.id.to_string()).collect()
}

#[test]
fn a_quick_failure_is_recorded_once_with_its_cause_whatever_follows_it() {
    let (history, settings) = (History::default(), settings(""));
    let failure = |id| quick(id, "p", "Quota exceeded for cores");
    let stacks = [
        failure("kept"),
        then(failure("rolled back"), Action::Rollback, Status::Complete),
        then(failure("deleted"), Action::Delete, Status::Complete),
        then(quick("called off", "p", "Stack CREATE cancelled"), Action::Delete, Status::Complete),
    ];
    for minutes in [2, 3] {
        show(&history, &stacks, minutes, &settings);
    }
    assert_eq!(ids(&history), ["kept", "rolled back", "deleted"]);
    for incident in history.incidents() {
        let report = &incident.report;
        assert!(incident.is_quick() && !report.next.is_empty(), "{incident:?}");
        assert_eq!((report.stack.action, report.causes[0].id), (Action::Create, CauseId::QuotaExceeded));
    }
}

#[test]
fn each_try_that_fails_is_recorded_and_a_cause_may_come_later() {
    let (history, settings) = (History::default(), settings(""));
    let update = |began, ended, reason| {
        let mut observation = quick("a", "p", reason);
        let after = |seconds| at(0) + Duration::from_secs(seconds);
        let run = &mut observation.run;
        (run.action, run.started_at, run.ended_at) = (Action::Update, after(began), Some(after(ended)));
        observation
    };
    let earlier = Some(Box::new(update(0, 5, "it broke").run));
    let second = |reason| Observation { earlier: earlier.clone(), ..update(20, 25, reason) };
    show(&history, &[update(0, 5, "it broke")], 1, &settings);
    show(&history, &[second("it broke again")], 2, &settings);
    let causes = || history.incidents().iter().map(|incident| incident.cause()).collect::<Vec<_>>();
    assert_eq!(causes(), [None, None]);
    show(&history, &[second("No valid host")], 3, &settings);
    assert_eq!(causes(), [Some(CauseId::NoValidHost), None]);
}

#[test]
fn a_noisy_project_pushes_out_only_its_own_incidents() {
    let (history, settings) = (History::default(), settings("history.max_incidents = 5"));
    let noise = |from: u32| (from..from + 20).map(|n| quick(&format!("n{n}"), "noisy", "x")).collect::<Vec<_>>();
    show(&history, &[quick("old", "calm", "x")], 2, &settings);
    show(&history, &noise(0), 3, &settings);
    assert_eq!(ids(&history), ["old", "n0", "n1", "n2", "n3"]);
    let crowded = snapshot(&[noise(0), vec![stuck("late")]].concat(), 20);
    history.keep(&crowded, &settings);
    assert_eq!(ids(&history), ["old", "n0", "n1", "n2", "late"]);
    assert!(!history.incidents.value().take(&crowded, &settings.history), "what was turned away stays away");
    show(&history, &noise(20), 21, &settings);
    assert_eq!(ids(&history), ["old", "late", "n20", "n21", "n22"]);
    store::Stored::shrink(&mut *history.incidents.value());
    assert_eq!(ids(&history), ["old", "late", "n22"]);
}

#[test]
fn an_excluded_stack_has_neither_recovered_nor_gone() {
    let (history, settings) = (History::default(), settings(""));
    show(&history, &[stuck("a"), stuck("b")], 20, &settings);
    let excluded = vec![Arc::new(report(&stuck("a"), 20))];
    history.keep(&Snapshot { excluded, ..snapshot(&[], 21) }, &settings);
    assert_eq!(outcomes(&history), [Outcome::Gone, Outcome::Excluded]);
}

#[test]
fn a_cluster_is_an_incident_that_only_a_whole_sweep_can_close_and_that_teaches_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let settings = settings(&format!("state.dir = {:?}\nhistory.min_samples = 1", folder.path()));
    let sweep = |observations: &[Observation], has_whole_list| {
        let mut snapshot = snapshot(observations, 20);
        let mut entries = std::mem::take(&mut snapshot.stacks);
        for entry in &mut entries {
            Arc::make_mut(&mut entry.report).stack.driver = Some(Driver::MagnumCapiHelm);
        }
        let health = ClusterHealth { is_watched: true, has_whole_list, ..ClusterHealth::default() };
        let history = History::open(&settings);
        history.keep(&Snapshot { clusters: Arc::new(Clusters { health, entries }), ..snapshot }, &settings);
        history
    };
    let history = sweep(&[stuck("a"), stuck("b"), completed("c", 9)], true);
    assert!(history.open_stacks().is_empty() && history.suggestions().is_empty());
    assert_eq!(outcomes(&sweep(&[], false)), [Outcome::Open; 2]);
    let history = sweep(&[completed("a", 20)], true);
    assert_eq!(outcomes(&history), [Outcome::Gone, Outcome::Completed]);
    assert!(history.incidents().iter().all(|incident| incident.report.stack.is_cluster()));
}

#[test]
fn the_summary_adds_up_and_tells_the_warning() {
    let (history, settings) = (History::default(), settings(""));
    show(&history, &[stuck("a"), stuck("b")], 20, &settings);
    let timed_out = |id| failed(stuck(id), 60, "Timed out");
    let quota = |id, project| quick(id, project, "Quota exceeded");
    show(&history, &[timed_out("a"), stuck("b"), timed_out("c"), quota("d", "p"), quota("e", "q")], 61, &settings);
    let summary = history.summary(|_| true);
    let outcomes: Vec<_> = summary.outcomes.iter().map(|total| (total.outcome, total.incidents)).collect();
    assert_eq!(outcomes, [(Outcome::Failed, 2), (Outcome::TimedOut, 2), (Outcome::Open, 1)]);
    let quotas = summary.causes.iter().find(|total| total.cause == Some(CauseId::QuotaExceeded)).unwrap();
    assert_eq!((quotas.incidents, quotas.projects), (2, 2));
    let projects: Vec<_> = summary.projects.iter().map(|it| (it.project.as_str(), it.incidents, it.failures)).collect();
    assert_eq!(projects, [("p", 4, 3), ("q", 1, 1)]);
    assert_eq!(
        summary.warning.sentences(),
        [
            "1 of 4 failures came after 40 min of warning.",
            "2 of 4 failures came quickly, with no stall to warn of.",
            "1 of 4 failures followed a wait that was noticed only afterwards."
        ]
    );
}
