//! When `wait` ends, and with which exit status.

use std::sync::Arc;

use clap::ValueEnum;

use crate::model::observation::Observation;
use crate::model::report::{Report, Verdict};
use crate::model::status::Action;
use crate::model::wording;
use crate::time::Time;

pub const COMPLETED: u8 = 0;
pub const GAVE_UP: u8 = 1;
pub const FAILED: u8 = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FailOn {
    Stalled,
    #[value(name = "at_risk", alias = "at-risk")]
    AtRisk,
}

/// The action that was under way, or had last ended, when the wait began.
#[derive(Clone, Copy)]
pub struct Awaited {
    pub action: Action,
    pub started_at: Time,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: u8,
    /// Set where the report alone does not show why the wait has ended.
    pub why: Option<String>,
}

/// An outcome, with what explains it.
pub struct Ending {
    pub outcome: Outcome,
    pub report: Option<Report>,
    /// Only for a stack.
    pub observation: Option<Arc<Observation>>,
}

impl Outcome {
    pub fn gone(was_meant: bool) -> Self {
        let why = Some("It has been deleted, and the cloud has no record of it any more.".to_owned());
        Self { status: if was_meant { COMPLETED } else { FAILED }, why }
    }

    pub fn given_up(is_lost: bool) -> Self {
        Self { status: if is_lost { FAILED } else { GAVE_UP }, why: Some("Gave up, as --timeout asks.".to_owned()) }
    }
}

impl Awaited {
    pub fn of(report: &Report) -> Self {
        Self { action: report.stack.action, started_at: report.stack.started_at }
    }

    /// It can no longer complete, whatever runs now.
    pub fn is_lost(self, report: &Report) -> bool {
        let mut failures = report.setback.iter().chain(&report.earlier_setback);
        let is_undone = match report.stack.action {
            Action::Rollback => true,
            Action::Delete => self.action != Action::Delete,
            _ => false,
        };
        is_undone || failures.any(|failure| failure.is_of(self.action, self.started_at))
    }

    /// None while it is worth waiting.
    pub fn outcome(self, report: &Report, fail_on: Option<FailOn>) -> Option<Outcome> {
        let (stack, verdict, is_lost) = (&report.stack, report.verdict, self.is_lost(report));
        let ended = |status, why| Some(Outcome { status, why });
        let is_enough = match fail_on {
            Some(FailOn::Stalled) => verdict.is_stuck(),
            Some(FailOn::AtRisk) => matches!(verdict, Verdict::AtRisk | Verdict::Overdue),
            None => false,
        };
        // Heat's own default may be longer than the one that we assume.
        let is_past_deadline =
            verdict == Verdict::Abandoned || (verdict == Verdict::Overdue && !stack.deadline_assumed);
        if matches!(verdict, Verdict::Failed | Verdict::TimedOut) {
            ended(FAILED, None)
        } else if is_lost && stack.action != Action::Rollback {
            ended(
                FAILED,
                Some(format!("Its {} was not seen to complete, and a {} has followed.", self.action, stack.action)),
            )
        } else if verdict == Verdict::Completed {
            ended(COMPLETED, None)
        } else if is_past_deadline {
            ended(FAILED, Some("It is past its deadline, and has not ended.".to_owned()))
        } else if is_enough {
            let why = format!("Gave up, as --fail-on asks: it is {}.", wording::verdict(verdict));
            ended(if is_lost { FAILED } else { GAVE_UP }, Some(why))
        } else {
            // A rollback is waited for too, so that the pipeline's next step finds the stack at rest.
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status::Status;
    use crate::testing::scenes::{self, at};

    const CREATE: Option<Action> = Some(Action::Create);

    fn waiting() -> Observation {
        scenes::running(vec![scenes::deployment("config", 0)])
    }

    /// With no `awaited` action, the wait begins now.
    fn status(observation: &Observation, minutes: u64, awaited: Option<Action>, fail_on: Option<FailOn>) -> Option<u8> {
        let report = scenes::report(observation, minutes);
        let awaited = awaited.map_or(Awaited::of(&report), |action| Awaited { action, started_at: at(0) });
        awaited.outcome(&report, fail_on).map(|outcome| outcome.status)
    }

    #[test]
    fn a_stall_ends_the_wait_only_if_asked_and_a_passed_deadline_always() {
        let by_minute = |fail_on| [5, 20, 45, 70].map(|minutes| status(&waiting(), minutes, CREATE, fail_on));
        assert_eq!(by_minute(None), [None, None, None, Some(FAILED)]);
        assert_eq!(by_minute(Some(FailOn::AtRisk)), [None, None, Some(GAVE_UP), Some(FAILED)]);
        assert_eq!(by_minute(Some(FailOn::Stalled)), [None, Some(GAVE_UP), Some(GAVE_UP), Some(FAILED)]);
    }

    #[test]
    fn an_assumed_deadline_ends_nothing() {
        let mut observation = waiting();
        observation.stack.timeout_mins = None;
        assert_eq!(status(&observation, 70, CREATE, None), None);
    }

    #[test]
    fn what_follows_a_failure_does_not_undo_it() {
        let then = |action, status| scenes::then(scenes::failed(waiting(), 5, "Error"), action, status);
        assert_eq!(status(&then(Action::Rollback, Status::InProgress), 6, CREATE, None), None);
        for action in [Action::Rollback, Action::Update, Action::Delete] {
            assert_eq!(status(&then(action, Status::Complete), 6, CREATE, None), Some(FAILED), "{action}");
        }
        let begun_later = [Action::Rollback, Action::Update, Action::Delete];
        let statuses = begun_later.map(|action| status(&then(action, Status::Complete), 6, None, None));
        assert_eq!(statuses, [Some(FAILED), Some(COMPLETED), Some(COMPLETED)]);
    }
}
