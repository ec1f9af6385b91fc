//! Causes within Heat: an operator's hook, lost work, or too little time.

use std::time::Duration;

use super::{BlockerContext, RunContext, cause, openstack};
use crate::judge::stacks::engines::{ACTS_WITHIN, Sign};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::report::{Blocker, Kind, Verdict};
use crate::model::status::{Action, Status};
use crate::model::wording::span;
use crate::time::Time;

/// Those of two engines.
const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(2);
const LIST_ENGINES: &str = "openstack orchestration service list";

pub(super) fn causes(about: &BlockerContext) -> Vec<Cause> {
    let causes =
        [hook(about), signal_unnoticed(about), pause_outlasted(about), earlier_action(about), cannot_fit(about)];
    causes.into_iter().flatten().collect()
}

/// Convergence lets a new action begin while the last one's work goes on, and makes it wait for that.
fn earlier_action(about: &BlockerContext) -> Option<Cause> {
    let (resource, run) = (about.waiting.resource, about.context.run);
    let began = resource.began_at.filter(|&began| run.started_at.since(began) > CLOCKS_DIFFER_BY)?;
    let is_held = resource.status == Status::InProgress && run.action != Action::Create && about.blocker.hook.is_none();
    is_held.then(|| {
        let summary = format!(
            "An earlier action's {} of it is still under way, and this {} must wait for that.",
            resource.action, run.action
        );
        let evidence = vec![format!("it began at {began}, and this action at {}", run.started_at)];
        cause(
            CauseId::EarlierActionRunning,
            Observed,
            summary,
            evidence,
            openstack("stack event list", &about.waiting.branch.id),
        )
    })
}

fn hook(about: &BlockerContext) -> Option<Cause> {
    let name = about.blocker.hook.as_ref()?;
    let summary = format!("A {name} hook pauses it on purpose, until someone clears the hook.");
    let evidence = vec![format!("Heat paused {} at {}", about.waiting.path, about.waiting.since)];
    Some(cause(
        CauseId::HookWaiting,
        Observed,
        summary,
        evidence,
        openstack("stack event list", &about.waiting.branch.id),
    ))
}

fn lost_work(summary: &str, evidence: String) -> Cause {
    cause(CauseId::HeatLostWork, Likely, summary.to_owned(), vec![evidence], LIST_ENGINES.into())
}

fn signal_unnoticed(about: &BlockerContext) -> Option<Cause> {
    let record = about.record().filter(|record| record.answered && record.changed_at >= about.waiting.since)?;
    let is_unnoticed = about.waiting.resource.status == Status::InProgress
        && about.context.undone_for(record.changed_at) > ACTS_WITHIN;
    is_unnoticed.then(|| {
        let evidence = format!("deployment {} has been {} since {}", record.id, record.status, record.changed_at);
        lost_work("The guest has signalled, but no heat-engine has picked the signal up.", evidence)
    })
}

fn pause_outlasted(about: &BlockerContext) -> Option<Cause> {
    let ends_at = about.waiting.since + Duration::from_secs(about.waiting.pause_seconds?.into());
    (about.context.undone_for(ends_at) >= ACTS_WITHIN).then(|| {
        let evidence = format!("the pause of {} was to end at {ends_at}", about.waiting.path);
        lost_work("The pause between batches is over, but Heat has not gone on.", evidence)
    })
}

fn too_short(
    context: &RunContext,
    confidence: crate::model::cause::Confidence,
    summary: String,
    evidence: String,
) -> Cause {
    let next = openstack("stack show --no-resolve-outputs -c timeout_mins", &context.observation.stack.id);
    cause(CauseId::TimeoutTooShort, confidence, summary, vec![evidence], next)
}

/// This one step needs more time than it had when it began.
fn cannot_fit(about: &BlockerContext) -> Option<Cause> {
    let had = about.blocker.deadline?.since(about.waiting.since);
    let delay = about.wait.and_then(|wait| wait.delay_seconds).filter(|_| about.waiting.kind == Kind::Delay);
    let (seconds, confidence, takes) = match delay {
        Some((shortest, _)) if about.context.observation.stack.timeout_mins.is_some() => {
            (shortest, Observed, "lasts at least")
        }
        Some((shortest, _)) => (shortest, Likely, "lasts at least"),
        None => (about.blocker.usual_seconds?, Likely, "usually takes"),
    };
    let needs = Duration::from_secs(seconds.into());
    (needs > had).then(|| {
        let summary = format!("This step {takes} {}, and had only {} when it began.", span(needs), span(had));
        too_short(
            about.context,
            confidence,
            summary,
            format!("{} began at {}", about.waiting.path, about.waiting.since),
        )
    })
}

impl RunContext<'_> {
    /// How long Heat is known to have sat on what was due then.
    fn undone_for(&self, due_at: Time) -> Duration {
        self.observation.tree_holds_until(self.now).since(due_at)
    }

    pub fn engine_gone(sign: Sign, blockers: &[Blocker]) -> Cause {
        let cause = match sign {
            Sign::Restart(at) => lost_work(
                "The heat-engine that worked on this stack is gone, so it will neither finish nor time out.",
                format!("the oldest running engine started at {at}"),
            ),
            Sign::Death(death) => lost_work(
                "A heat-engine died while this stack ran, and Heat has since left its work on the stack undone.",
                format!("an engine that started at {} last reported at {}", death.started_at, death.last_report_at),
            ),
        };
        Cause { blockers: blockers.iter().map(|blocker| blocker.path.clone()).collect(), ..cause }
    }

    /// With no history: it is still getting on as its time runs out, or a signal came just too late.
    pub fn ran_out_while_moving(&self, blockers: &[Blocker], deadline: Time, verdict: Verdict) -> Option<Cause> {
        let timeout = deadline.since(self.run.started_at);
        let has_timed_out = verdict == Verdict::TimedOut && self.now + ACTS_WITHIN >= deadline;
        let has_more_to_do =
            self.run.is_running() && self.now < deadline && blockers.iter().any(|it| !it.holds_up.is_empty());
        let stretch_began = deadline - timeout / if has_timed_out { 10 } else { 5 };
        if !has_timed_out && (!has_more_to_do || self.now < stretch_began) {
            return None;
        }
        let (mut last_done, mut late_signal) = (None, None);
        self.run.root.visit(&mut |place| match place.resource.ended_at.filter(|_| place.resource.is_complete()) {
            Some(at) if at > self.now && place.resource.was_answered() => late_signal = Some((at, place.path())),
            Some(at) if at <= self.now => last_done = last_done.max(Some(at)),
            _ => {}
        });
        let are_all_young = !blockers.is_empty() && blockers.iter().all(|blocker| blocker.since >= stretch_began);
        let (confidence, summary, evidence) = match (late_signal.filter(|_| has_timed_out), last_done) {
            (Some((at, path)), _) => {
                let summary =
                    format!("The signal came {} after the timeout of {}.", span(at.since(self.now)), span(timeout));
                (Observed, summary, format!("{path} was answered at {at}"))
            }
            (None, Some(at)) if at >= stretch_began && are_all_young => {
                let was =
                    if has_timed_out { "was still moving when it ran" } else { "is still moving, and is running" };
                let summary = format!("Nothing is stuck: the stack {was} out of its {}.", span(timeout));
                (Likely, summary, format!("a resource completed {} before the deadline", span(deadline.since(at))))
            }
            _ => return None,
        };
        Some(too_short(self, confidence, summary, evidence))
    }

    /// The causes that belong to no one blocker. `idle_since` is None where a pause may explain the silence.
    pub fn causes_of_stack(
        &self,
        verdict: Verdict,
        idle_since: Option<Time>,
        finish: Option<Time>,
        deadline: Option<Time>,
    ) -> Option<Cause> {
        match (verdict, idle_since, deadline) {
            (Verdict::Overdue | Verdict::Abandoned, _, Some(deadline)) => {
                let (confidence, summary) = match self.observation.stack.timeout_mins {
                    Some(_) => (Observed, "Heat did not time the stack out, so no engine is working on it any more."),
                    None => (
                        Likely,
                        "Heat did not time the stack out: it has lost it, or stacks.default_timeout is too low.",
                    ),
                };
                Some(Cause {
                    confidence,
                    ..lost_work(summary, format!("it is still in progress, and its deadline was {deadline}"))
                })
            }
            (Verdict::Stalled | Verdict::AtRisk, Some(since), _)
                if self.undone_for(since) > ACTS_WITHIN || verdict == Verdict::Stalled =>
            {
                let summary = "No resource is running and nothing happens: Heat has lost the work.";
                Some(lost_work(summary, format!("the last event was at {since}")))
            }
            (_, _, Some(deadline)) => finish.filter(|&finish| finish > deadline && self.now < deadline).map(|finish| {
                let (needs, has) = (span(finish.since(self.now)), span(deadline.since(self.now)));
                let summary = format!("At the usual pace it needs {needs} more, and has {has}.");
                too_short(
                    self,
                    Likely,
                    summary,
                    format!("like stacks would finish at {finish}, after the deadline of {deadline}"),
                )
            }),
            _ => None,
        }
    }
}
