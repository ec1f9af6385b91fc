//! Puts Heat's actions and blockers in the terms of the timing rules.

use std::collections::HashSet;
use std::time::Duration;

use super::blockers::Waiting;
use crate::judge::timing::{Operation, Patience, Timeout, Wait};
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::observation::{Profile, Run};
use crate::model::report::Kind;
use crate::model::status::Action;
use crate::settings::Rules;

/// Heat checks a delay's timer only now and then.
const DELAY_MARGIN: Duration = Duration::from_secs(60);

/// Heat counts from the start of the root's action, and does not time a CHECK.
pub fn operation<'a>(profile: &'a Profile, run: &Run, rules: Rules<'a>) -> Operation<'a> {
    let own = profile.timeout_mins.map(|minutes| Duration::from_secs(u64::from(minutes) * 60));
    let assumed = rules.stacks.default_timeout.0;
    let timeout = if run.action == Action::Check {
        Timeout::Untimed(own.unwrap_or(assumed))
    } else {
        own.map_or(Timeout::Assumed(assumed), Timeout::Enforced)
    };
    Operation { identity: profile.identity(), started_at: run.started_at, timeout, rules }
}

pub fn wait<'a>(waiting: &'a Waiting, causes: &[Cause]) -> Wait<'a> {
    let resource = waiting.resource;
    Wait {
        path: &waiting.path,
        kind: waiting.kind,
        since: waiting.since,
        failed_at: if resource.failed_by_itself() { resource.ended_at } else { None },
        own_timeout: waiting.own_timeout(),
        patience: patience(waiting, causes),
    }
}

fn patience(waiting: &Waiting, causes: &[Cause]) -> Patience {
    match waiting.kind {
        Kind::Hook => Patience::Unlimited,
        Kind::Delay => {
            waiting.meant_to_last().map_or(Patience::Unlimited, |length| Patience::AtLeast(length + DELAY_MARGIN))
        }
        _ => {
            let route_faults: HashSet<_> =
                causes.iter().map(|cause| cause.id).filter(|&id| is_route_fault(id)).collect();
            Patience::Usual {
                // One such cause may be a false alarm.
                has_broken_route: route_faults.len() >= 2,
                has_dead_guest: waiting.kind.waits_on_guest() && causes.iter().any(is_dead_guest),
            }
        }
    }
}

fn is_route_fault(id: CauseId) -> bool {
    matches!(
        id,
        CauseId::CallbackUnresolvable
            | CauseId::CallbackInsideGuestSubnet
            | CauseId::CallbackLoopback
            | CauseId::CallbackInternalEndpoint
            | CauseId::CallbackRegionMissing
            | CauseId::NoRouteOut
            | CauseId::GuestTrafficBlocked
    )
}

fn is_dead_guest(cause: &Cause) -> bool {
    cause.confidence == Confidence::Observed && matches!(cause.id, CauseId::ServerNotRunning | CauseId::GuestBootFailed)
}
