//! Allowances and deadlines: when each verdict begins, for an operation of any source.

use std::time::Duration;

use crate::model::observation::Identity;
use crate::model::report::{Kind, Outlook};
use crate::settings::Rules;
use crate::time::Time;

/// One action of one watched thing, such as a stack's CREATE.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub identity: Identity<'a>,
    pub started_at: Time,
    pub timeout: Timeout,
    pub rules: Rules<'a>,
}

/// How long an operation may take, and what stands behind that figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeout {
    /// Its service fails it at the deadline, so running on means that the service has lost it.
    Enforced(Duration),
    /// The same, but the service does not show the length, which comes from our settings.
    Assumed(Duration),
    /// Somebody expects it to be done by then, and nothing happens if it is not.
    Advisory(Duration),
    /// It has no deadline. The length only scales the allowances.
    Untimed(Duration),
}

/// One thing that an operation waits for.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub path: &'a str,
    pub kind: Kind,
    pub since: Time,
    /// When it failed. It has stopped waiting then, however long its operation takes to notice.
    pub failed_at: Option<Time>,
    pub own_timeout: Option<Duration>,
    pub patience: Patience,
}

/// How what is known of a wait changes its allowance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// The usual allowance, cut where the evidence says that no answer will come.
    Usual { has_broken_route: bool, has_dead_guest: bool },
    /// It is meant to take this long.
    AtLeast(Duration),
    /// It should take no time at all.
    AtMost(Duration),
    /// It is meant to wait, so it never stalls.
    Unlimited,
}

impl Timeout {
    fn length(self) -> Duration {
        let (Self::Enforced(length) | Self::Assumed(length) | Self::Advisory(length) | Self::Untimed(length)) = self;
        length
    }
}

impl Operation<'_> {
    pub fn deadline(&self) -> Option<Time> {
        match self.timeout {
            Timeout::Untimed(_) => None,
            timeout => Some(self.started_at + timeout.length()),
        }
    }

    /// `wait` is None for an operation in which nothing runs.
    fn allowance(&self, wait: Option<&Wait>) -> Duration {
        let blocker = wait.map(|wait| (wait.kind, wait.path));
        if let Some(rule) = self.rules.allowances.iter().rev().find(|rule| rule.applies(self.identity, blocker)) {
            return rule.wait.0;
        }
        let limits = self.rules.verdict;
        let usual = limits.allowance_share.of(self.timeout.length()).min(limits.allowance_max.0);
        match wait.and_then(|wait| wait.own_timeout) {
            Some(own) => usual.min(limits.condition_share.of(own)),
            None => usual,
        }
    }

    /// When the wait's allowance runs out. None if it is meant to wait.
    pub fn stalls_at(&self, wait: &Wait) -> Option<Time> {
        let limits = self.rules.verdict;
        let mut allowance = self.allowance(Some(wait));
        match wait.patience {
            Patience::Unlimited => return None,
            Patience::AtLeast(least) => allowance = allowance.max(least),
            Patience::AtMost(most) => allowance = allowance.min(most),
            Patience::Usual { has_broken_route, has_dead_guest } => {
                if has_broken_route {
                    allowance = limits.callback_share.of(allowance);
                }
                if has_dead_guest {
                    allowance = allowance.min(limits.dead_guest_allowance.0);
                }
            }
        }
        Some(wait.since + allowance)
    }

    /// When an operation that has waited for nothing since then stalls.
    pub fn idle_stalls_at(&self, since: Time) -> Time {
        since + self.allowance(None)
    }

    /// `stalls_by` is when it stalls whatever its waits are allowed: it is idle, or its service has lost it.
    pub fn outlook(&self, waits: &[Wait], stalls_by: Option<Time>) -> Outlook {
        let limits = self.rules.verdict;
        let mut stalls: Vec<Time> = stalls_by.into_iter().collect();
        let mut risks = Vec::new();
        for wait in waits {
            let is_still_waiting = |at: &Time| wait.failed_at.is_none_or(|end| *at <= end);
            let Some(stalls_at) = self.stalls_at(wait).filter(is_still_waiting) else { continue };
            stalls.push(stalls_at);
            let own_risk = wait.own_timeout.map(|own| wait.since + own - limits.at_risk_share.of(own));
            risks.extend(own_risk.map(|at| at.max(stalls_at)).filter(is_still_waiting));
        }
        let stalled_at = stalls.into_iter().min();
        let overdue_at = match self.timeout {
            Timeout::Enforced(length) | Timeout::Assumed(length) => {
                let deadline = self.started_at + length;
                risks.push(deadline - limits.last_call_share.of(length));
                risks.extend(stalled_at.map(|stalled_at| stalled_at.max(deadline - limits.at_risk_share.of(length))));
                Some(deadline + limits.overdue_after.0.min(limits.overdue_share.of(length)))
            }
            // Nothing will fail it, so it is never at risk, and a late one that still moves is not overdue.
            Timeout::Advisory(length) => stalled_at.map(|stalled_at| stalled_at.max(self.started_at + length)),
            Timeout::Untimed(_) => None,
        };
        Outlook {
            stalled_at,
            at_risk_at: risks.into_iter().min(),
            overdue_at,
            abandoned_at: overdue_at.map(|at| at + limits.abandoned_after.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::report::Verdict::{self, *};
    use crate::settings::Settings;
    use crate::testing::scenes::at;

    const HOUR: Duration = Duration::from_secs(3600);

    /// The verdicts at minutes 20, 45, 70 and 95, with one wait that began at minute `since`.
    fn verdicts(timeout: Timeout, since: u64) -> [Verdict; 4] {
        let settings = Settings::default();
        let operation =
            Operation { identity: Identity::default(), started_at: at(0), timeout, rules: settings.rules() };
        let patience = Patience::Usual { has_broken_route: false, has_dead_guest: false };
        let wait =
            Wait { path: "a", kind: Kind::Other, since: at(since), failed_at: None, own_timeout: None, patience };
        let outlook = operation.outlook(&[wait], None);
        [20, 45, 70, 95].map(|minutes| outlook.verdict_at(at(minutes)))
    }

    #[test]
    fn only_a_timeout_that_will_fail_the_operation_puts_it_at_risk() {
        assert_eq!(verdicts(Timeout::Enforced(HOUR), 0), [Stalled, AtRisk, Overdue, Overdue]);
        assert_eq!(verdicts(Timeout::Assumed(HOUR), 0), [Stalled, AtRisk, Overdue, Overdue]);
        assert_eq!(verdicts(Timeout::Advisory(HOUR), 0), [Stalled, Stalled, Overdue, Overdue]);
        assert_eq!(verdicts(Timeout::Untimed(HOUR), 0), [Stalled; 4]);
    }

    #[test]
    fn past_an_advisory_timeout_only_a_stalled_operation_is_overdue() {
        assert_eq!(verdicts(Timeout::Advisory(HOUR), 65)[2..], [Progressing, Overdue]);
        assert_eq!(verdicts(Timeout::Enforced(HOUR), 65)[2..], [Overdue, Overdue]);
    }
}
