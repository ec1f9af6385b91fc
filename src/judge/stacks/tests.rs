use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::model::observation::{Hook, Resource, UsualTimes, Wait};
use crate::model::report::MAX_HELD_UP;
use crate::model::report::Verdict::*;
use crate::testing::scenes::*;

const GROUP: &str = "OS::Heat::ResourceGroup";

fn verdicts<const N: usize>(observation: &Observation, minutes: [u64; N]) -> [Verdict; N] {
    minutes.map(|minutes| report(observation, minutes).verdict)
}

fn paths(report: &Report) -> Vec<&str> {
    report.blockers.iter().map(|blocker| blocker.path.as_str()).collect()
}

fn cluster() -> Observation {
    let node = container(
        "0",
        "node.yaml",
        vec![before(deployment("config", 2), &["check"]), resource("check", DEPLOYMENT, "INIT_COMPLETE", 0)],
    );
    running(vec![
        before(resource("network", "OS::Neutron::Net", "CREATE_COMPLETE", 0), &["masters"]),
        before(container("masters", GROUP, vec![node]), &["workers"]),
        before(resource("workers", GROUP, "INIT_COMPLETE", 0), &["addons"]),
        resource("addons", DEPLOYMENT, "INIT_COMPLETE", 0),
    ])
}

#[test]
fn the_blocker_is_the_deepest_resource_with_all_that_waits_behind_it() {
    let report = report(&cluster(), 5);
    assert_eq!(paths(&report), ["masters/0/config"]);
    assert_eq!(report.blockers[0].holds_up, ["masters/0/check", "workers", "addons"]);
    assert_eq!((report.blockers[0].since, report.blockers[0].step.as_str()), (at(2), "masters/*/config"));
    assert_eq!(report.progress, Progress { complete: 1, total: 7 });
}

#[test]
fn a_silent_wait_goes_through_every_verdict_on_time() {
    let expected = [Progressing, Stalled, Stalled, AtRisk, AtRisk, Overdue, Overdue, Abandoned];
    assert_eq!(verdicts(&cluster(), [16, 17, 39, 40, 61, 62, 1501, 1502]), expected);
}

#[test]
fn a_delete_holds_up_what_the_resource_depends_on() {
    let server = before(resource("server", "OS::Nova::Server", "CREATE_COMPLETE", 0), &["drain"]);
    let mut observation = running(vec![server, resource("drain", DEPLOYMENT, "DELETE_IN_PROGRESS", 0)]);
    (observation.run.action, observation.run.started_at) = (Action::Delete, at(100));
    let report = report(&observation, 101);
    assert_eq!((report.verdict, report.blockers[0].since, report.progress.complete), (Progressing, at(100), 0));
    assert_eq!(report.blockers[0].holds_up, ["server"]);
}

#[test]
fn a_wait_conditions_own_timeout_shortens_everything() {
    let observation = running(vec![waiting(
        "w",
        "OS::Heat::WaitCondition",
        1,
        Wait { timeout_seconds: Some(720), ..Wait::default() },
    )]);
    assert_eq!(verdicts(&observation, [6, 7, 8, 9]), [Progressing, Stalled, Stalled, AtRisk]);
    assert_eq!(report(&observation, 2).blockers[0].deadline, Some(at(13)));
}

#[test]
fn hooks_and_delays_are_meant_to_wait() {
    let hook = Some(Box::new(Hook { name: "pre-create".into(), since: at(0) }));
    let paused = running(vec![Resource { hook, ..resource("gate", GROUP, "INIT_COMPLETE", 0) }]);
    assert_eq!(verdicts(&paused, [53, 54]), [Progressing, AtRisk]);
    let delayed = running(vec![waiting(
        "d",
        "OS::Heat::Delay",
        0,
        Wait { delay_seconds: Some((1500, 1800)), ..Wait::default() },
    )]);
    assert_eq!(verdicts(&delayed, [30, 31]), [Progressing, Stalled]);
}

#[test]
fn a_stack_in_which_nothing_runs_stalls_with_no_blocker() {
    let observation = running(vec![container("group", GROUP, vec![resource("0", DEPLOYMENT, "CREATE_COMPLETE", 0)])]);
    assert_eq!(verdicts(&observation, [14, 15]), [Progressing, Stalled]);
    let report = report(&observation, 15);
    assert_eq!((report.blockers.len(), report.idle_since), (0, Some(at(0))));
}

#[test]
fn a_check_has_no_deadline_and_a_missing_timeout_is_assumed() {
    let mut observation = cluster();
    observation.stack.timeout_mins = None;
    let stack = judge(&observation, at(1), settings("stacks.default_timeout = '2h'").rules()).stack;
    assert_eq!((stack.deadline, stack.deadline_assumed), (Some(at(120)), true));
    observation.run.action = Action::Check;
    assert_eq!(verdicts(&observation, [10_000]), [Stalled]);
}

#[test]
fn the_last_matching_allowance_wins() {
    let rules = settings(
        "allowance = [{kind = 'software_deployment', wait = '1m'}, {path = 'masters/*/config', stack = 'w*', wait = '5m'},
                      {tag = 'other', wait = '9m'}, {project = 'q', wait = '9m'}, {kind = 'server', wait = '9m'}]",
    );
    assert_eq!(judge(&cluster(), at(3), rules.rules()).blockers[0].stalls_at, Some(at(7)));
}

#[test]
fn a_post_mortem_names_the_leaf_in_any_state_that_a_timeout_leaves_it_in() {
    for (state, ended) in
        [("CREATE_IN_PROGRESS", None), ("CREATE_FAILED", Some(at(61))), ("CREATE_COMPLETE", Some(at(61)))]
    {
        let reason = Some("CREATE aborted (Task create Timed out)".into()).filter(|_| state == "CREATE_FAILED");
        let leaf = Resource { ended_at: ended, reason, ..resource("config", DEPLOYMENT, state, 2) };
        let group =
            Resource { status: Status::Failed, ended_at: Some(at(60)), ..container("masters", GROUP, vec![leaf]) };
        let report = report(&failed(running(vec![group]), 60, "Timed out"), 70);
        assert_eq!((report.verdict, paths(&report)), (TimedOut, vec!["masters/config"]), "{state}");
        assert_eq!(report.setback.unwrap().reached.at_risk_at, Some(at(40)));
    }
}

#[test]
fn a_failure_names_what_failed_and_is_an_incident_only_after_a_stall() {
    let broken = |ended| Resource {
        ended_at: Some(at(ended)),
        reason: Some("Error: exit 1".into()),
        ..resource("b", DEPLOYMENT, "CREATE_FAILED", 0)
    };
    for (ended, is_incident) in [(5, false), (20, true)] {
        let observation = running(vec![deployment("a", 4), broken(ended)]);
        let on_the_way = report(&observation, ended);
        assert_eq!(on_the_way.verdict, if is_incident { Stalled } else { Progressing });
        let report =
            report(&failed(observation, ended, "Resource CREATE failed: ConnectTimeout: request timed out"), 25);
        assert_eq!((report.verdict, paths(&report)), (Failed, vec!["b"]));
        assert_eq!(report.setback.unwrap().is_incident(), is_incident);
    }
}

#[test]
fn a_rollback_keeps_the_first_action_and_its_blocker() {
    for (status, verdict) in [(Status::InProgress, Progressing), (Status::Complete, TimedOut)] {
        let report = report(&then(failed(cluster(), 60, "Timed out"), Action::Rollback, status), 61);
        let setback = report.setback.unwrap();
        assert_eq!((report.verdict, setback.action, setback.verdict), (verdict, Action::Create, TimedOut));
        assert_eq!(setback.blocker.unwrap().path, "masters/0/config");
    }
}

#[test]
fn a_stall_is_remembered_when_its_evidence_has_gone() {
    let before = judge(&cluster(), at(5), settings("allowance = [{wait = '1m'}]").rules());
    let mut after = report(&failed(cluster(), 6, "Resource CREATE failed"), 7);
    assert!(!after.setback.as_ref().unwrap().is_incident());
    remember(&mut after, &before);
    assert_eq!(after.setback.unwrap().reached.stalled_at, Some(at(3)));
}

#[test]
fn usual_times_give_an_estimate_along_the_longest_chain_and_no_verdict() {
    let with_usual = |workers: u32| {
        let steps = [("masters/*/config", 240), ("masters/*/check", 60), ("workers", workers), ("addons", 120)];
        let steps = steps.into_iter().map(|(step, seconds)| (step.into(), seconds)).collect();
        report(&Observation { usual: Some(Arc::new(UsualTimes { steps })), ..cluster() }, 3)
    };
    let quick = with_usual(300);
    assert_eq!(
        (quick.estimated_finish, quick.blockers[0].usual_seconds, quick.causes.len()),
        (Some(at(14)), Some(240), 0)
    );
    let slow = with_usual(3600);
    assert_eq!((slow.causes[0].id, slow.verdict, slow.outlook), (CauseId::TimeoutTooShort, Progressing, quick.outlook));
}

fn any_tree() -> impl Strategy<Value = Vec<Resource>> {
    let states = prop::sample::select(&["INIT_COMPLETE", "CREATE_IN_PROGRESS", "CREATE_COMPLETE", "CREATE_FAILED"][..]);
    let leaf = (states, 0..50_u64, prop::collection::vec(0..5_usize, 0..3), prop::option::of(1..7200_u32)).prop_map(
        |(state, began, after, timeout)| {
            let wait = Some(Box::new(Wait { timeout_seconds: timeout, ..Wait::default() }));
            let required_by = after.into_iter().map(|index| index.to_string().into()).collect();
            Resource { wait, required_by, ..resource("", "OS::Heat::WaitCondition", state, began) }
        },
    );
    let named = |all: Vec<Resource>| {
        all.into_iter()
            .enumerate()
            .map(|(index, each)| Resource { name: index.to_string().into(), ..each })
            .collect::<Vec<_>>()
    };
    let node = leaf.prop_recursive(3, 40, 5, move |inner| {
        prop::collection::vec(inner, 0..5).prop_map(move |all| container("", GROUP, named(all)))
    });
    prop::collection::vec(node, 0..5).prop_map(named)
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn the_blockers_are_exactly_the_running_leaves_longest_first(tree in any_tree()) {
        let observation = running(tree);
        let mut leaves = Vec::new();
        observation.run.root.visit(&mut |place| {
            if place.resource.nested.is_none() && place.resource.status == Status::InProgress {
                leaves.push((place.resource.began_at.unwrap(), place.path()));
            }
        });
        leaves.sort();
        let report = report(&observation, 55);
        prop_assert_eq!(report.blockers.iter().map(|each| (each.since, each.path.clone())).collect::<Vec<_>>(), leaves);
        for blocker in &report.blockers {
            prop_assert!(!blocker.holds_up.contains(&blocker.path) && blocker.holds_up.len() <= MAX_HELD_UP);
        }
    }

    #[test]
    fn no_deadline_lies_past_the_stacks(tree in any_tree(), timeout in 1..100_000_u32) {
        let mut observation = running(tree);
        observation.stack.timeout_mins = Some(timeout);
        let report = report(&observation, 55);
        prop_assert_eq!(report.stack.deadline, Some(at(timeout.into())));
        prop_assert!(report.blockers.iter().all(|blocker| blocker.deadline <= report.stack.deadline));
        prop_assert!(report.outlook.at_risk_at < report.stack.deadline && report.stack.deadline < report.outlook.overdue_at);
    }

    #[test]
    fn time_alone_never_makes_a_verdict_milder(tree in any_tree(), first in 50..100_u64, later in 0..100_u64) {
        let observation = running(tree);
        let (before, after) = (report(&observation, first), report(&observation, first + later));
        prop_assert!(after.verdict <= before.verdict);
        prop_assert_eq!(before.outlook.verdict_at(at(first + later)), after.verdict);
    }
}
