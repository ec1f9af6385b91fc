//! From the observation of a stack to its report.

mod blockers;
pub(super) mod causes;
mod engines;
mod estimate;
mod next;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_endings;
#[cfg(test)]
mod tests_of_heat;
mod waits;

use std::collections::HashSet;

use self::blockers::Waiting;
pub use self::causes::preflight;
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{Observation, Profile, Run};
use crate::model::reason::{self, Ending};
use crate::model::report::{self, Blocker, Failure, Kind, Outlook, Progress, Report, Server, Signals, Verdict};
use crate::model::status::{Action, Status};
use crate::model::wording;
use crate::settings::Rules;
use crate::text::Text;
use crate::time::Time;

/// The report at `now`, a time at which the observation is known to hold.
pub fn judge(observation: &Observation, now: Time, rules: Rules) -> Report {
    let run = &observation.run;
    let current = Judgement::of(observation, run, now, rules);
    let earlier = observation.earlier.as_deref().map(|earlier| Judgement::of(observation, earlier, now, rules));
    let earlier_failure = earlier.as_ref().and_then(|earlier| earlier.failure.clone());
    let (setback, earlier_setback) = match (current.failure.clone(), earlier_failure) {
        // An incident keeps its first action, unless the later one is an incident in its own right.
        (Some(own), Some(first)) if !own.is_incident() => (Some(first), None),
        (Some(own), first) => (Some(own), first),
        (None, first) => (first, None),
    };
    let mut judgement = match earlier {
        Some(earlier) if run.is_finished_rollback() => earlier,
        _ => current,
    };
    if (run.action, judgement.verdict) == (Action::Rollback, Verdict::Completed) {
        judgement.verdict = Verdict::Failed;
    }
    let mut stack = describe(&observation.stack, run, rules);
    stack.deadline = waits::operation(&observation.stack, observation.reported_run(), rules).deadline();
    stack.reason = observation.reported_run().reason.clone();
    let report = Report {
        schema: report::SCHEMA,
        source: report::Source::Heat,
        stack,
        verdict: judgement.verdict,
        observed_at: now,
        blockers: judgement.blockers,
        blockers_left_out: 0,
        idle_since: judgement.idle_since,
        causes: judgement.causes,
        next: Vec::new(),
        unchecked: observation.unchecked.iter().cloned().chain(judgement.unknown_pause).collect(),
        progress: progress(observation.reported_run()),
        outlook: judgement.outlook,
        estimated_finish: judgement.estimated_finish,
        setback: setback.map(Box::new),
        earlier_setback: earlier_setback.map(Box::new),
        engine_lost: judgement.engine_lost,
    };
    Report { next: next::steps(&report), ..report }
}

/// The report for a stack that is listed but has not been read.
pub fn unread(profile: &Profile, run: &Run, now: Time, rules: Rules) -> Report {
    Report { schema: report::SCHEMA, stack: describe(profile, run, rules), observed_at: now, ..Report::default() }
}

/// So long past its deadline that nobody waits for it any more. This needs no tree.
pub fn is_abandoned(profile: &Profile, run: &Run, now: Time, rules: Rules) -> bool {
    run.is_running() && waits::operation(profile, run, rules).outlook(&[], None).verdict_at(now) == Verdict::Abandoned
}

/// Carries over what `before` knew from evidence that may be gone, since the alerts that it raised must not resolve.
/// A failure takes away what shortened an allowance, and a restart wipes the rows of dead engines.
pub fn remember(report: &mut Report, before: &Report) {
    let waits = |report: &Report| {
        let longest = report.blockers.first().map(|blocker| (blocker.path.clone(), blocker.since));
        (report.stack.action, report.stack.started_at, report.idle_since, longest)
    };
    report.engine_lost |= before.engine_lost && report.verdict.is_stuck() && waits(report) == waits(before);
    if let Some(mut own) = report.own_failure()
        && report.setback.as_ref().is_some_and(|first| (first.action, first.started_at) != (own.action, own.started_at))
    {
        recall(&mut own, before);
        if own.is_incident() {
            report.earlier_setback = report.setback.replace(Box::new(own));
        }
    }
    for setback in report.setback.iter_mut().chain(&mut report.earlier_setback) {
        recall(setback, before);
    }
}

fn recall(setback: &mut Failure, before: &Report) {
    let mut known = before.setback.iter().chain(&before.earlier_setback);
    let (reached, blocker, cause) = match known
        .find(|known| known.ended_at >= setback.started_at && setback.is_of(known.action, known.started_at))
    {
        Some(known) => (known.reached, known.blocker.as_ref(), known.cause),
        None if setback.is_of(before.stack.action, before.stack.started_at) => {
            (before.reached(), before.primary_blocker(), before.causes.first().map(|cause| cause.id))
        }
        _ => return,
    };
    let ours = &mut setback.reached;
    ours.stalled_at = reached.stalled_at.or(ours.stalled_at);
    ours.at_risk_at = reached.at_risk_at.or(ours.at_risk_at);
    ours.overdue_at = reached.overdue_at.or(ours.overdue_at);
    setback.blocker = setback.blocker.take().or_else(|| blocker.cloned());
    setback.cause = setback.cause.or(cause);
}

fn describe(profile: &Profile, run: &Run, rules: Rules) -> report::Stack {
    report::Stack {
        id: profile.id.clone(),
        name: profile.name.clone(),
        project_id: profile.project_id.clone(),
        project_name: profile.project_name.clone(),
        region: profile.region.clone(),
        action: run.action,
        status: run.status,
        reason: run.reason.clone(),
        started_at: run.started_at,
        ended_at: run.ended_at,
        deadline: None,
        deadline_assumed: profile.timeout_mins.is_none(),
        tags: profile.tags.clone(),
        cluster_uuid: profile.cluster_uuid.clone(),
        cluster_name: profile.cluster_name.clone(),
        important: rules.stacks.is_important(profile.identity()),
        root_id: profile.root.as_ref().map(|root| root.id.clone()),
        ..report::Stack::default()
    }
}

/// The judgement of one action.
struct Judgement {
    verdict: Verdict,
    blockers: Vec<Blocker>,
    idle_since: Option<Time>,
    causes: Vec<Cause>,
    outlook: Outlook,
    estimated_finish: Option<Time>,
    failure: Option<Failure>,
    engine_lost: bool,
    /// For the report's `unchecked`.
    unknown_pause: Option<Text>,
}

impl Judgement {
    fn of(observation: &Observation, run: &Run, now: Time, rules: Rules) -> Self {
        let now = run.ended_at.unwrap_or(now);
        let operation = waits::operation(&observation.stack, run, rules);
        let deadline = operation.deadline();
        let waits = blockers::find(run);
        let is_idle = run.is_running() && waits.is_empty() && run.root.events.is_some();
        let idle_since = is_idle.then(|| blockers::last_activity(run));
        let mut causes = Vec::new();
        let mut blockers = Vec::with_capacity(waits.len());
        let mut timed = Vec::with_capacity(waits.len());
        let context = causes::RunContext::new(observation, run, now);
        for waiting in &waits {
            let mut blocker = blocker(observation, waiting, deadline);
            context.describe_guest(waiting, &mut blocker);
            let found = context.causes_of(waiting, &blocker);
            let wait = waits::wait(waiting, &found);
            blocker.stalls_at = operation.stalls_at(&wait);
            timed.push(wait);
            causes.extend(found);
            blockers.push(blocker);
        }
        let unknown_pause = is_idle.then(|| blockers::unknown_pauses(run)).and_then(|paths| wording::held_up(&paths));
        let may_be_pausing = unknown_pause.is_some();
        let mut outlook = operation.outlook(&timed, idle_since.map(|since| operation.idle_stalls_at(since)));
        let progress = engines::Progress { run, waits: &waits, idle_since, may_be_pausing, deadline, outlook };
        let loss = engines::loss(observation, &progress, now);
        if let Some(loss) = &loss {
            let stalls_by = |own: Option<Time>| Some(own.map_or(loss.at, |own| own.min(loss.at)));
            outlook = operation.outlook(&timed, stalls_by(outlook.stalled_at));
            // It speaks for every blocker, so the others of its kind only add their evidence.
            let same_kind = causes.iter_mut().filter(|cause| cause.id == CauseId::HeatLostWork);
            same_kind.for_each(|cause| cause.blockers.clear());
            causes.insert(0, causes::RunContext::engine_gone(loss.sign, &blockers));
            if let engines::Sign::Restart(_) = loss.sign {
                blockers.iter_mut().for_each(|blocker| blocker.stalls_at = stalls_by(blocker.stalls_at));
            }
        }
        let verdict = match run.status {
            Status::Complete => Verdict::Completed,
            Status::Failed if timed_out(run, &waits, deadline) => Verdict::TimedOut,
            Status::Failed => Verdict::Failed,
            Status::InProgress | Status::Unknown => outlook.verdict_at(now),
        };
        // What merely ran beside the resource that failed is not what the stack failed by.
        let culprits = waits.iter().filter(|waiting| waiting.resource.failed_by_itself());
        let culprits: HashSet<_> = culprits.map(|waiting| &waiting.path).collect();
        if verdict == Verdict::Failed && !culprits.is_empty() {
            blockers.retain(|blocker| culprits.contains(&blocker.path));
            causes.retain(|cause| cause.blockers.iter().any(|path| culprits.contains(path)));
        }
        let is_moving = run.is_running() && outlook.reached_by(now).stalled_at.is_none();
        let estimated_finish = match &observation.usual {
            Some(usual) if is_moving => estimate::finish(run, usual, now),
            _ => None,
        };
        let unexplained_since = if may_be_pausing { None } else { idle_since };
        causes.extend(context.causes_of_stack(verdict, unexplained_since, estimated_finish, deadline));
        causes.extend(deadline.and_then(|deadline| context.ran_out_while_moving(&blockers, deadline, verdict)));
        if blockers.is_empty() {
            causes.extend(context.cause_of_own_reason());
        }
        let causes = causes::merge(causes);
        let mut judgement = Self {
            verdict,
            blockers,
            idle_since,
            causes,
            outlook,
            estimated_finish,
            failure: None,
            engine_lost: verdict.is_stuck() && loss.is_some_and(|loss| loss.is_engines_fault),
            unknown_pause: unknown_pause.map(|paths| {
                Text::new(format!("whether {paths} is pausing between batches (its pause_time could not be read)"))
            }),
        };
        if let (Status::Failed, Some(ended_at)) = (run.status, run.ended_at) {
            judgement.failure = Some(judgement.as_failure(run, ended_at));
        }
        judgement
    }

    fn as_failure(&self, run: &Run, ended_at: Time) -> Failure {
        Failure {
            action: run.action,
            started_at: run.started_at,
            ended_at,
            verdict: self.verdict,
            reason: run.reason.clone().unwrap_or_default(),
            reached: self.outlook.reached_by(ended_at),
            blocker: report::primary(&self.blockers, ended_at).cloned(),
            cause: self.causes.first().map(|cause| cause.id),
        }
    }
}

fn blocker(observation: &Observation, waiting: &Waiting, deadline: Option<Time>) -> Blocker {
    let resource = waiting.resource;
    let wait = resource.wait.as_deref();
    let server = waiting.server_id().map(|id| {
        let guest = observation.evidence.guests.get(id);
        let nova = guest.and_then(|guest| guest.nova.as_ref());
        Server {
            id: id.clone(),
            name: nova.map(|nova| nova.name.clone()).or_else(|| guest?.resource_name.clone()),
            status: nova.map(|nova| nova.status.clone()),
            host: nova.and_then(|nova| nova.host.clone()),
        }
    });
    let signals =
        wait.and_then(|wait| Some(Signals { received: wait.signals_received?, expected: wait.signals_expected? }));
    // A group's usual time is that of all its batches.
    let usual = if waiting.pause_seconds.is_none() { observation.usual.as_ref() } else { None };
    Blocker {
        path: waiting.path.clone(),
        step: waiting.step.clone(),
        alike: waiting.alike,
        alike_left_out: 0,
        kind: waiting.kind,
        written_type: resource.written_type.clone(),
        waits_for: None,
        since: waiting.since,
        began_earlier: waiting.began_earlier,
        deadline: [deadline, waiting.own_timeout().map(|timeout| waiting.since + timeout)].into_iter().flatten().min(),
        stalls_at: None,
        reason: resource.reason.clone().or_else(|| resource.ending().map(|_| Text::shared("No reason was given"))),
        failed_at: resource.ended_at.filter(|&at| resource.failed_by_itself() && at >= waiting.since),
        attempts: waiting.tries.map(|tries| tries.count),
        last_error: waiting.tries.map(|tries| tries.last_error.clone()),
        pause_seconds: waiting.pause_seconds,
        server,
        signals: if waiting.kind == Kind::WaitCondition { signals } else { None },
        checkpoints: Vec::new(),
        senders: wait.map(|wait| wait.senders.clone()).unwrap_or_default(),
        alike_answered: waiting.alike_answered,
        others_answered_at: None,
        hook: resource.hook.as_ref().filter(|_| waiting.kind == Kind::Hook).map(|hook| hook.name.clone()),
        remote_stack: if waiting.kind == Kind::RemoteStack { resource.physical_id.clone() } else { None },
        usual_seconds: usual.and_then(|usual| usual.steps.get(&waiting.step).copied()),
        holds_up: waiting.holds_up.clone(),
    }
}

fn timed_out(run: &Run, waits: &[Waiting], deadline: Option<Time>) -> bool {
    let said = run.reason.as_deref().unwrap_or_default();
    let was_cut_off_at_deadline = reason::tells_of_cut_off(said) && deadline.is_some_and(|at| run.ended_at >= Some(at));
    let leaf_timed_out = waits.iter().any(|waiting| waiting.resource.ending().is_some_and(Ending::is_timeout));
    reason::tells_of_timeout(said) || Ending::of(said).is_timeout() || was_cut_off_at_deadline || leaf_timed_out
}

fn progress(run: &Run) -> Progress {
    // These touch every resource, so one that is still complete from an earlier action is not done.
    let touches_all = matches!(run.action, Action::Delete | Action::Suspend | Action::Resume | Action::Check);
    let mut progress = Progress::default();
    run.root.visit(&mut |place| {
        progress.total += 1;
        progress.complete +=
            u32::from(place.resource.is_complete() && (!touches_all || place.resource.action == run.action));
    });
    progress
}
