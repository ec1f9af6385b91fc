//! From an observation to a report. Nothing here does I/O or reads a clock.

mod blockers;
mod causes;
mod estimate;
mod outlook;
#[cfg(test)]
mod tests;

use self::blockers::Waiting;
use self::outlook::Budget;
use crate::observation::{Observation, Profile, Run};
use crate::report::{self, Blocker, Cause, Kind, Outlook, Progress, Report, Server, Setback, Signals, Verdict};
use crate::settings::Settings;
use crate::state::{Action, Status};
use crate::time::Time;

/// The report at `now`, a time at which the observation is known to hold.
pub fn judge(observation: &Observation, now: Time, settings: &Settings) -> Report {
    let run = &observation.run;
    let current = Ruling::of(observation, run, now, settings);
    let earlier =
        observation.earlier.as_deref().map(|earlier| (earlier, Ruling::of(observation, earlier, now, settings)));
    let earlier_setback = earlier.as_ref().and_then(|(run, ruling)| ruling.setback(run));
    let setback = match (current.setback(run), earlier_setback) {
        // An incident keeps its first action, unless the later one is an incident in its own right.
        (Some(own), Some(first)) if run.action == Action::Rollback || !own.is_incident() => Some(first),
        (own, first) => own.or(first),
    };
    let mut ruling = match earlier {
        Some((earlier, ruling)) if std::ptr::eq(earlier, observation.telling_run()) => ruling,
        _ => current,
    };
    if (run.action, ruling.verdict) == (Action::Rollback, Verdict::Completed) {
        ruling.verdict = Verdict::Failed;
    }
    let mut stack = describe(&observation.stack, run, settings);
    stack.deadline = Budget::of(&observation.stack, observation.telling_run(), settings).deadline();
    stack.reason = observation.telling_run().reason.clone();
    Report {
        schema: report::SCHEMA,
        stack,
        verdict: ruling.verdict,
        observed_at: now,
        blockers: ruling.blockers,
        idle_since: ruling.idle_since,
        causes: ruling.causes,
        unchecked: observation.unchecked.clone(),
        progress: progress(observation.telling_run()),
        outlook: ruling.outlook,
        estimated_finish: ruling.estimated_finish,
        setback: setback.map(Box::new),
    }
}

/// The report for a stack that is listed but has not been read.
pub fn unread(profile: &Profile, run: &Run, now: Time, settings: &Settings) -> Report {
    Report { schema: report::SCHEMA, stack: describe(profile, run, settings), observed_at: now, ..Report::default() }
}

/// Carries over what `before` said of the action that has since failed. The evidence that shortened an allowance may
/// be gone after the failure, and the alerts that it raised must not resolve.
pub fn remember(report: &mut Report, before: &Report) {
    let Some(setback) = &mut report.setback else { return };
    let (reached, blocker, cause) = match &before.setback {
        Some(known) if setback.is_of(known.action, known.started_at) => {
            (known.reached, known.blocker.as_ref(), known.cause)
        }
        _ if setback.is_of(before.stack.action, before.stack.started_at) => {
            (before.reached(), before.chief_blocker(), before.causes.first().map(|cause| cause.id))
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

fn describe(profile: &Profile, run: &Run, settings: &Settings) -> report::Stack {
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
        important: settings.stacks.is_important(profile),
    }
}

/// The judgement of one action.
struct Ruling {
    verdict: Verdict,
    blockers: Vec<Blocker>,
    idle_since: Option<Time>,
    causes: Vec<Cause>,
    outlook: Outlook,
    estimated_finish: Option<Time>,
}

impl Ruling {
    fn of(observation: &Observation, run: &Run, now: Time, settings: &Settings) -> Self {
        let now = run.ended_at.unwrap_or(now);
        let budget = Budget::of(&observation.stack, run, settings);
        let waits = blockers::find(run);
        let is_idle = run.is_running() && waits.is_empty() && run.root.events.is_some();
        let idle_since = is_idle.then(|| blockers::last_activity(run));
        let mut causes = Vec::new();
        let mut blockers = Vec::with_capacity(waits.len());
        let scene = causes::Scene::new(observation, run, now);
        for waiting in &waits {
            let mut blocker = blocker(observation, waiting, &budget);
            let found = scene.causes_of(waiting, &blocker);
            blocker.stalls_at = budget.stalls_at(waiting, &found);
            causes.extend(found);
            blockers.push(blocker);
        }
        let outlook = budget.outlook(waits.iter().zip(&blockers), idle_since);
        let verdict = match run.status {
            Status::Complete => Verdict::Completed,
            Status::Failed if timed_out(run, &waits, budget.deadline()) => Verdict::TimedOut,
            Status::Failed => Verdict::Failed,
            Status::InProgress | Status::Unknown => outlook.verdict_at(now),
        };
        // What merely ran beside the resource that failed is not what the stack failed by.
        if verdict == Verdict::Failed && waits.iter().any(Waiting::is_culprit) {
            let mut is_culprit = waits.iter().map(Waiting::is_culprit);
            blockers.retain(|_| is_culprit.next() == Some(true));
            let paths: std::collections::HashSet<_> = blockers.iter().map(|blocker| &blocker.path).collect();
            causes.retain(|cause| cause.blockers.iter().any(|path| paths.contains(path)));
        }
        let is_moving = run.is_running() && outlook.reached_by(now).stalled_at.is_none();
        let usual = observation.usual.as_deref().filter(|_| is_moving);
        let estimated_finish = usual.and_then(|usual| estimate::finish(run, usual, now));
        causes.extend(scene.causes_of_stack(verdict, idle_since, estimated_finish, budget.deadline()));
        Self { verdict, blockers, idle_since, causes: causes::merge(causes), outlook, estimated_finish }
    }

    fn setback(&self, run: &Run) -> Option<Setback> {
        let ended_at = run.ended_at.filter(|_| run.status == Status::Failed)?;
        Some(Setback {
            action: run.action,
            started_at: run.started_at,
            ended_at,
            verdict: self.verdict,
            reason: run.reason.clone().unwrap_or_default(),
            reached: self.outlook.reached_by(ended_at),
            blocker: report::chief(&self.blockers, ended_at).cloned(),
            cause: self.causes.first().map(|cause| cause.id),
        })
    }
}

fn blocker(observation: &Observation, waiting: &Waiting, budget: &Budget) -> Blocker {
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
    Blocker {
        path: waiting.path.clone(),
        step: waiting.step.clone(),
        alike: waiting.alike,
        kind: waiting.kind,
        written_type: resource.written_type.clone(),
        since: waiting.since,
        deadline: [budget.deadline(), waiting.own_timeout().map(|timeout| waiting.since + timeout)]
            .into_iter()
            .flatten()
            .min(),
        stalls_at: None,
        reason: resource.reason.clone(),
        server,
        signals: signals.filter(|_| waiting.kind == Kind::WaitCondition),
        hook: resource.hook.as_ref().filter(|_| waiting.kind == Kind::Hook).map(|hook| hook.name.clone()),
        remote_stack: resource.physical_id.clone().filter(|_| waiting.kind == Kind::RemoteStack),
        usual_seconds: observation.usual.as_ref().and_then(|usual| usual.steps.get(&waiting.step).copied()),
        holds_up: waiting.holds_up.clone(),
    }
}

/// Another service's own timeout, which ends in "… request timed out", is a plain failure.
fn is_timeout(reason: &str) -> bool {
    let is_legacy = reason.strip_suffix(" timed out").is_some_and(|action| !action.contains(' '));
    let is_carried_up = reason.ends_with(": Timed out") || reason.ends_with(" Timed out)");
    reason == "Timed out"
        || is_legacy
        || is_carried_up
        || ["WaitConditionTimeout", "SwiftSignalTimeout"].iter().any(|name| reason.contains(name))
}

fn timed_out(run: &Run, waits: &[Waiting], deadline: Option<Time>) -> bool {
    let reason = run.reason.as_deref().unwrap_or_default();
    // The root's reason may be cut short, or say only that a child was cancelled.
    let was_cut_off = (reason.contains("cancelled") || reason.contains("aborted"))
        && deadline.is_some_and(|at| run.ended_at >= Some(at));
    let leaf_timed_out =
        waits.iter().any(|waiting| waiting.is_culprit() && waiting.resource.reason.as_deref().is_some_and(is_timeout));
    is_timeout(reason) || was_cut_off || leaf_timed_out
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
