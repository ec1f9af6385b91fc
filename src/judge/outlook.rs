//! Deadlines and allowances: when each verdict begins.

use std::time::Duration;

use super::blockers::Waiting;
use crate::observation::{Profile, Run};
use crate::report::{Blocker, Cause, CauseId, Confidence, Kind, Outlook};
use crate::settings::Settings;
use crate::state::Action;
use crate::time::Time;

/// Heat checks a delay's timer only now and then.
const DELAY_MARGIN: Duration = Duration::from_secs(60);

/// The time that one action has.
pub struct Budget<'a> {
    profile: &'a Profile,
    settings: &'a Settings,
    run: &'a Run,
    timeout: Duration,
}

impl<'a> Budget<'a> {
    pub fn of(profile: &'a Profile, run: &'a Run, settings: &'a Settings) -> Self {
        Self { profile, settings, run, timeout: profile.timeout(settings.stacks.default_timeout.0) }
    }

    /// Heat counts from the start of the root's action, and does not time a CHECK.
    pub fn deadline(&self) -> Option<Time> {
        (self.run.action != Action::Check).then(|| self.run.started_at + self.timeout)
    }

    fn allowance(&self, blocker: Option<(Kind, &str)>, own_timeout: Option<Duration>) -> Duration {
        let limits = &self.settings.verdict;
        let rule = self.settings.allowance.iter().rev().find(|rule| rule.applies(self.profile, blocker));
        rule.map(|rule| rule.wait.0).unwrap_or_else(|| {
            let usual = limits.allowance_share.of(self.timeout).min(limits.allowance_max.0);
            own_timeout.map_or(usual, |own| usual.min(limits.condition_share.of(own)))
        })
    }

    pub fn stalls_at(&self, waiting: &Waiting, causes: &[Cause]) -> Option<Time> {
        let limits = &self.settings.verdict;
        let mut allowance = self.allowance(Some((waiting.kind, &waiting.path)), waiting.own_timeout());
        let mut way_back =
            causes.iter().filter(|cause| cause.confidence == Confidence::Likely && cause.id.is_way_back());
        if way_back.next().is_some_and(|first| way_back.any(|other| other.id != first.id)) {
            allowance = limits.callback_share.of(allowance);
        }
        if causes.iter().any(|cause| matches!(cause.id, CauseId::ServerNotRunning | CauseId::GuestBootFailed)) {
            allowance = allowance.min(limits.dead_guest_allowance.0);
        }
        match waiting.kind {
            Kind::Hook => None,
            Kind::Delay => {
                let (_, longest) = waiting.resource.wait.as_ref()?.delay_seconds?;
                Some(waiting.since + allowance.max(Duration::from_secs(longest.into()) + DELAY_MARGIN))
            }
            _ => Some(waiting.since + allowance),
        }
    }

    pub fn outlook<'w>(
        &self,
        waits: impl Iterator<Item = (&'w Waiting<'w>, &'w Blocker)>,
        idle_since: Option<Time>,
    ) -> Outlook {
        let limits = &self.settings.verdict;
        let mut stalls: Vec<Time> = idle_since.map(|since| since + self.allowance(None, None)).into_iter().collect();
        let mut risks = Vec::new();
        for (waiting, blocker) in waits {
            // A resource that failed early has stopped waiting, however long its stack takes to notice.
            let in_time = |at: &Time| !waiting.is_culprit() || waiting.resource.ended_at.is_none_or(|end| *at <= end);
            let Some(stalls_at) = blocker.stalls_at.filter(in_time) else { continue };
            stalls.push(stalls_at);
            let own_risk = waiting.own_timeout().map(|own| waiting.since + own - limits.at_risk_share.of(own));
            risks.extend(own_risk.map(|at| at.max(stalls_at)).filter(in_time));
        }
        let stalled_at = stalls.into_iter().min();
        let deadline = self.deadline();
        if let Some(deadline) = deadline {
            risks.push(deadline - limits.last_call_share.of(self.timeout));
            risks.extend(stalled_at.map(|stalled_at| stalled_at.max(deadline - limits.at_risk_share.of(self.timeout))));
        }
        let overdue_at =
            deadline.map(|deadline| deadline + limits.overdue_after.0.min(limits.overdue_share.of(self.timeout)));
        Outlook {
            stalled_at,
            at_risk_at: risks.into_iter().min(),
            overdue_at,
            abandoned_at: overdue_at.map(|at| at + limits.abandoned_after.0),
        }
    }
}

impl CauseId {
    fn is_way_back(self) -> bool {
        matches!(
            self,
            Self::CallbackUnresolvable
                | Self::CallbackInsideGuestSubnet
                | Self::CallbackLoopback
                | Self::CallbackInternalEndpoint
                | Self::CallbackRegionMissing
                | Self::NoRouteOut
        )
    }
}
