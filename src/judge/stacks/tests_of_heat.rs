//! Heat's own ways: engines that die, retries, and pauses between batches.

use super::*;
use crate::model::observation::{Death, Deployment, Engines, Guest, Pause, Resource, Tries};
use crate::model::report::Verdict::*;
use crate::testing::scenes::*;

const SERVER: &str = "OS::Nova::Server";

/// The verdict, whether an engine is said to have lost the stack, and whether Heat is blamed.
fn said(observation: &Observation, minute: u64) -> (Verdict, bool, bool) {
    let report = report(observation, minute);
    (report.verdict, report.engine_lost, report.causes.iter().any(|cause| cause.id == CauseId::HeatLostWork))
}

fn restarted(mut observation: Observation, minute: u64) -> Observation {
    observation.evidence.engines = Some(Engines { up: 1, oldest_start: Some(at(minute)), ..Engines::default() });
    observation
}

/// One engine has run all along, and another ran between these minutes.
fn one_died(observation: Observation, started: u64, reported: u64) -> Observation {
    let mut observation = restarted(observation, 0);
    let death = Death { started_at: at(started), last_report_at: at(reported), dead_by: at(reported + 1) };
    observation.evidence.engines.as_mut().unwrap().deaths[0] = Some(death);
    observation
}

fn waits_from(minute: u64) -> Observation {
    running(vec![deployment("config", minute)])
}

/// Heat's record of the deployment shows the guest's signal, and its resource still waits.
fn answered(mut observation: Observation, minute: u64) -> Observation {
    let record = Deployment { id: "config-id".into(), answered: true, changed_at: at(minute), ..Deployment::default() };
    observation.evidence.guests.insert("vm".into(), Box::new(Guest { deployments: vec![record], ..Guest::default() }));
    observation
}

#[test]
fn a_stack_stalls_as_soon_as_every_engine_is_newer_than_its_wait() {
    let lost = restarted(waits_from(2), 4);
    assert_eq!(said(&lost, 4), (Stalled, true, true));
    assert_eq!(report(&lost, 4).blockers[0].stalls_at, Some(at(4)));
    assert_eq!(said(&lost, 70), (Overdue, true, true));
    assert_eq!(said(&lost, 9000), (Abandoned, false, true));
}

#[test]
fn an_engine_that_is_still_listed_may_be_finishing_its_work() {
    assert_eq!(said(&restarted(waits_from(2), 0), 5), (Progressing, false, false));
}

#[test]
fn a_stack_that_has_moved_since_the_restart_is_not_lost() {
    let done = Resource { ended_at: Some(at(5)), ..resource("other", SERVER, "CREATE_COMPLETE", 4) };
    assert_eq!(said(&restarted(running(vec![deployment("config", 2), done]), 4), 8), (Progressing, false, false));
    assert_eq!(said(&restarted(waits_from(4), 4), 8), (Progressing, false, false));
}

#[test]
fn a_member_that_was_first_seen_after_the_restart_does_not_hide_the_loss() {
    let mut unread = container("1", "node.yaml", vec![Resource { began_earlier: true, ..deployment("config", 6) }]);
    unread.nested.as_mut().unwrap().events = None;
    let mut observation =
        restarted(running(vec![container("0", "node.yaml", vec![deployment("config", 2)]), unread]), 4);
    observation.run.root.events = None;
    assert_eq!(said(&observation, 6), (Stalled, true, true));
}

#[test]
fn new_engines_get_a_minute_to_take_the_next_step_of_an_idle_stack() {
    let idle = restarted(running(vec![]), 2);
    assert_eq!([said(&idle, 2), said(&idle, 3)], [(Progressing, false, false), (Stalled, true, true)]);
}

#[test]
fn a_stack_that_hung_while_the_engines_lived_is_not_put_down_to_their_death() {
    for hung in [running(vec![]), waits_from(2)] {
        for observation in [restarted(hung.clone(), 0), restarted(hung.clone(), 90), one_died(hung, 0, 80)] {
            assert_eq!(said(&observation, 95), (Overdue, false, true));
        }
    }
}

#[test]
fn when_one_of_several_engines_dies_a_stack_is_lost_only_once_heat_fails_it() {
    let suspect = one_died(waits_from(2), 0, 4);
    assert_eq!([said(&suspect, 10), said(&suspect, 20)], [(Progressing, false, false), (Stalled, false, false)]);
    assert_eq!(said(&suspect, 62), (Overdue, true, true));
    for (started, reported) in [(0, 0), (3, 4)] {
        assert_eq!(said(&one_died(waits_from(2), started, reported), 62), (Overdue, false, true));
    }

    let signalled = answered(suspect, 6);
    assert_eq!([said(&signalled, 6), said(&signalled, 7)], [(Progressing, false, false), (Stalled, true, true)]);
}

#[test]
fn heat_is_not_blamed_for_what_fell_due_while_the_stack_was_being_read() {
    let signalled = answered(waits_from(2), 6);
    for (quick, minute) in [(one_died(signalled.clone(), 0, 4), 8), (signalled, 8), (between_batches(Some(1800)), 37)] {
        let slow = Observation { read_seconds: 120, ..quick.clone() };
        let is_blamed = [said(&quick, minute).2, said(&slow, minute).2, said(&slow, minute + 2).2];
        assert_eq!(is_blamed, [true, false, true]);
    }
}

#[test]
fn a_loss_is_remembered_when_the_dead_engines_row_is_wiped_but_not_for_another_wait() {
    let before = report(&one_died(waits_from(2), 0, 4), 62);
    for (since, is_lost) in [(2, true), (30, false)] {
        let mut after = report(&restarted(waits_from(since), 0), 63);
        remember(&mut after, &before);
        assert_eq!(after.engine_lost, is_lost);
    }
}

fn tried(resource: Resource, count: u32, error: &str) -> Resource {
    Resource { tries: Some(Box::new(Tries { count, last_error: error.into(), moved_at: at(14) })), ..resource }
}

#[test]
fn a_retried_wait_gives_its_attempts_and_last_error() {
    let report = report(&running(vec![tried(resource("vm", SERVER, "CREATE_IN_PROGRESS", 0), 3, "No host")]), 15);
    let blocker = &report.blockers[0];
    assert_eq!((report.verdict, blocker.attempts, blocker.last_error.as_deref()), (Stalled, Some(3), Some("No host")));
    assert_eq!(wording::wait(blocker, at(15)), "in progress for 15 min, 3 attempts");
}

/// Its last batch ended at minute 5.
fn between_batches(seconds: Option<u32>) -> Observation {
    let mut group = container("group", "OS::Heat::ResourceGroup", vec![resource("0", SERVER, "CREATE_COMPLETE", 0)]);
    group.nested.as_mut().unwrap().events.as_mut().unwrap().newest_at = Some(at(5));
    running(vec![Resource { pause: Some(Pause { seconds }), ..group }])
}

#[test]
fn a_pause_between_batches_is_meant_to_wait_until_it_is_over() {
    let pausing = between_batches(Some(1800));
    assert_eq!([said(&pausing, 35), said(&pausing, 36)], [(Progressing, false, false), (Stalled, false, true)]);
    let words = wording::blocked_by(&report(&pausing, 25)).unwrap();
    assert_eq!(words, "group, between batches for 20 min, with a pause_time of 30 min");
}

#[test]
fn heat_is_blamed_for_an_idle_group_only_if_that_is_known_not_to_pause() {
    assert_eq!(said(&between_batches(Some(0)), 20), (Stalled, false, true));
    let unknown = between_batches(None);
    assert_eq!(said(&unknown, 20), (Stalled, false, false));
    assert_eq!(said(&one_died(unknown.clone(), 0, 4), 20), (Stalled, false, false));
    assert!(report(&unknown, 20).unchecked[0].starts_with("whether group is pausing between batches"));
}
