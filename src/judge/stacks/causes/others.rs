//! Is it only this guest, or do other stacks' guests fare the same?

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::Likely;
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{Mark, OtherGuests, SILENT_AFTER, SILENT_PROJECTS};
use crate::time::Time;

/// The endpoint first, then the image.
fn sharing<'a>(about: &BlockerContext<'a>) -> impl Iterator<Item = &'a OtherGuests> {
    let observation = about.context.observation;
    let evidence = &observation.evidence;
    let known = about.guest.zip(about.wait).filter(|_| !evidence.others.is_empty());
    let marks = known.map(|(guest, wait)| guest.marks(wait, &evidence.catalog, &observation.stack.region));
    marks.into_iter().flatten().filter_map(|mark| evidence.others.iter().find(|others| others.mark == mark))
}

pub(super) fn answered_at(about: &BlockerContext) -> Option<Time> {
    let at = sharing(about).find(|others| matches!(others.mark, Mark::Endpoint(_)))?.answered_at?;
    (about.waiting.since <= at && about.context.run.is_running()).then_some(at)
}

pub(super) fn no_guest_gets_through(about: &BlockerContext) -> Option<Cause> {
    let has_signals = about.wait?.signals_received > Some(0);
    if !about.guest?.is_silent() || has_signals || about.context.has_deployed || about.waited() < SILENT_AFTER {
        return None;
    }
    let mut shared = sharing(about).filter(|others| others.silent_projects >= SILENT_PROJECTS);
    let (first, second) = (shared.next()?, shared.next());
    let named = |others: &OtherGuests| match &others.mark {
        Mark::Endpoint(origin) => format!("the endpoint {origin}"),
        Mark::Image(id) => format!("the image {id}"),
    };
    let what = [first].into_iter().chain(second).map(named).collect::<Vec<_>>().join(" and ");
    let summary = format!("Guests of several projects that share {what} are silent. Suspect that, not this tenant.");
    let evidence = vec![format!("{} projects wait, and no guest has been seen to answer since", first.silent_projects)];
    let next = match &first.mark {
        Mark::Endpoint(_) => "heat-watchdog status".to_owned(),
        Mark::Image(id) => openstack("image show", id),
    };
    Some(cause(CauseId::NoGuestGetsThrough, Likely, summary, evidence, next))
}
