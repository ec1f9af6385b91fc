//! Which failures a report tells of.

use crate::model::reason::Ending;
use crate::model::report::{Failure, Report};

/// The earliest first. A quick failure may be missing from the setbacks, which keep the one that it followed.
pub fn failures(report: &Report) -> Vec<Failure> {
    let setbacks = report.earlier_setback.iter().chain(&report.setback);
    let mut all: Vec<Failure> = setbacks.map(|setback| Failure::clone(setback)).collect();
    let is_listed = |own: &Failure| {
        all.iter().any(|known| known.is_of(own.action, own.started_at) && known.ended_at >= own.started_at)
    };
    let own = report.own_failure().filter(|own| own.verdict.has_ended() && !is_listed(own));
    all.extend(own);
    all.retain(|failure| !was_called_off(failure));
    all
}

/// Heat calls an action FAILED when its owner cancels it or deletes the stack, though nothing was wrong.
pub fn was_called_off(failure: &Failure) -> bool {
    !failure.is_incident() && Ending::of(&failure.reason) == Ending::CutOff
}
