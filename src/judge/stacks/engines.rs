//! Whether the engine that worked on a stack has died.
//!
//! Nothing ties a resource to an engine. So a stack is lost if every engine is newer than its last move, or if some
//! engine died in time to be the reason why Heat has not done what it was due to do.

use std::time::Duration;

use super::blockers::Waiting;
use crate::model::observation::{Death, Engines, Observation, Run};
use crate::model::report::Outlook;
use crate::model::status::Status;
use crate::time::Time;

/// A live engine acts on a signal, a timer or a queued step within seconds.
pub const ACTS_WITHIN: Duration = Duration::from_secs(60);
/// An engine takes work a moment before it writes its row.
const REGISTERS_WITHIN: Duration = Duration::from_secs(5);
/// A restart wipes the rows of engines that are long dead, so its own time has to stand in for their death.
const RESTART_TAKES: Duration = Duration::from_secs(600);

pub struct Loss {
    /// When the stack counts as stalled.
    pub at: Time,
    pub sign: Sign,
    /// False if the stack may have hung before its engine went, which a tenant can bring about.
    pub is_engines_fault: bool,
}

/// What the list of engines shows.
#[derive(Clone, Copy)]
pub enum Sign {
    /// The oldest running engine started then.
    Restart(Time),
    Death(Death),
}

/// What the judge has found of one running action.
pub struct Progress<'a> {
    pub run: &'a Run,
    pub waits: &'a [Waiting<'a>],
    pub idle_since: Option<Time>,
    /// It is idle, and a group may be pausing.
    pub may_be_pausing: bool,
    pub deadline: Option<Time>,
    pub outlook: Outlook,
}

/// Something that a live engine would have done.
struct Duty {
    /// When an engine took the work.
    taken_at: Time,
    due_at: Time,
    /// When it is safe to call it undone.
    missed_at: Time,
}

/// The earliest loss that shows by `now`.
pub fn loss(observation: &Observation, progress: &Progress, now: Time) -> Option<Loss> {
    let run = progress.run;
    let is_waiting = !progress.waits.is_empty() || progress.idle_since.is_some();
    let engines = observation.evidence.engines.filter(|_| run.is_running() && is_waiting)?;
    let missed = duties(observation, progress).into_iter().filter_map(|duty| {
        let sign = gone_between(&engines, duty.taken_at, duty.due_at)?;
        Some(Loss { at: duty.missed_at, sign, is_engines_fault: true })
    });
    let losses: Vec<Loss> = all_restarted(&engines, progress).into_iter().chain(missed).collect();
    let shown = || losses.iter().filter(|loss| loss.at <= observation.tree_holds_until(now));
    let first = shown().min_by_key(|loss| loss.at)?;
    Some(Loss { at: first.at, sign: first.sign, is_engines_fault: shown().any(|loss| loss.is_engines_fault) })
}

/// An engine that stops gracefully stays in the list until its work is done, so it does not count as restarted.
fn all_restarted(engines: &Engines, progress: &Progress) -> Option<Loss> {
    let moved_at = last_move(progress.run);
    let restart = engines.oldest_start.filter(|&start| start > moved_at + REGISTERS_WITHIN)?;
    // Otherwise the next step may be in the queue, for the new engines to take.
    let is_held = progress.waits.iter().any(|waiting| waiting.resource.status != Status::Failed);
    let due_at = progress.idle_since.or(progress.deadline).unwrap_or(restart);
    Some(Loss {
        at: if is_held { restart } else { restart + ACTS_WITHIN },
        sign: Sign::Restart(restart),
        is_engines_fault: gone_between(engines, moved_at, due_at).is_some(),
    })
}

/// Signals do not count, since Heat records them for a resource that nothing waits on any more.
fn last_move(run: &Run) -> Time {
    let mut last = run.started_at;
    run.root.visit(&mut |place| {
        let resource = place.resource;
        let paused_at = resource.hook.as_ref().map(|hook| hook.since);
        let tried_at = resource.tries.as_ref().map(|tries| tries.moved_at);
        // That the daemon found it waiting, in a stack whose events it has not read, is no move either.
        let began_at = if !resource.began_earlier || place.branch.events.is_some() { resource.began_at } else { None };
        last = [began_at, resource.ended_at, paused_at, tried_at].into_iter().flatten().fold(last, Time::max);
    });
    last
}

fn duties(observation: &Observation, progress: &Progress) -> Vec<Duty> {
    let mut duties = Vec::new();
    for waiting in progress.waits.iter().filter(|waiting| waiting.resource.status == Status::InProgress) {
        let timer = waiting.meant_to_last().or(waiting.own_timeout()).map(|length| waiting.since + length);
        for due_at in timer.into_iter().chain(signalled_at(observation, waiting)) {
            duties.push(Duty { taken_at: waiting.since, due_at, missed_at: due_at + ACTS_WITHIN });
        }
    }
    // A container has an engine of its own, which need not be that of the resources in it.
    let mut taken: Vec<Time> = progress.waits.iter().map(|waiting| waiting.since).chain(progress.idle_since).collect();
    progress.run.root.visit(&mut |place| {
        let began_at = if place.resource.status == Status::InProgress { place.resource.began_at } else { None };
        taken.extend(began_at.filter(|&at| at >= progress.run.started_at));
    });
    let next_step = if progress.may_be_pausing { None } else { progress.idle_since.zip(progress.outlook.stalled_at) };
    let timeout = progress.deadline.zip(progress.outlook.overdue_at);
    for (due_at, missed_at) in next_step.into_iter().chain(timeout) {
        let missed_at = missed_at.max(due_at);
        duties.extend(taken.iter().map(|&taken_at| Duty { taken_at, due_at, missed_at }));
    }
    duties
}

fn signalled_at(observation: &Observation, waiting: &Waiting) -> Option<Time> {
    let guest = observation.evidence.guests.get(waiting.server_id()?)?;
    let id = waiting.resource.physical_id.as_ref()?;
    let record = guest.deployments.iter().find(|record| record.id == *id)?;
    (record.answered && record.changed_at >= waiting.since).then_some(record.changed_at)
}

/// Shows that an engine which ran at `taken_at` was gone by `due_at`.
fn gone_between(engines: &Engines, taken_at: Time, due_at: Time) -> Option<Sign> {
    let taken_by = taken_at + REGISTERS_WITHIN;
    let fits = |death: &Death| {
        death.started_at <= taken_by && taken_at <= death.dead_by && death.last_report_at <= due_at + ACTS_WITHIN
    };
    let restart = engines.oldest_start.filter(|&start| taken_by < start && start <= due_at + RESTART_TAKES);
    engines.deaths.into_iter().flatten().find(fits).map(Sign::Death).or(restart.map(Sign::Restart))
}
