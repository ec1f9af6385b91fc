//! The shell script that tests a guest's way back to Heat from inside.

use std::collections::BTreeSet;

use crate::model::observation::{Guest, Observation};
use crate::model::report::{Kind, Report};
use crate::text::shell_word;

const SCRIPT: &str = include_str!("guest_check.sh");
/// The lines of the script that are replaced by this guest's own.
const EXAMPLE: &str = "needs_agent=yes\naddress https://heat.example.com\n";

/// For the blocker that the report names first. None if no blocker waits on a guest.
pub fn script(observation: &Observation, report: &Report) -> Option<String> {
    let blocker = report.primary_blocker().into_iter().chain(&report.blockers).find(|it| it.kind.waits_on_guest())?;
    let mut signals_by = None;
    observation.reported_run().root.visit(&mut |place| {
        if let Some(wait) = place.resource.wait.as_deref().filter(|_| place.path() == blocker.path) {
            signals_by = signals_by.or(wait.way_back.as_ref());
        }
    });
    let (stack, evidence) = (&observation.stack, &observation.evidence);
    let guest = blocker.server.as_ref().and_then(|server| evidence.guests.get(&server.id));
    let mut origins = Vec::new();
    for way in guest.map(Box::as_ref).and_then(Guest::polling).into_iter().chain(signals_by) {
        origins.extend(way.callbacks.iter().map(|callback| &callback.origin));
        origins.extend(way.heat_endpoints(&evidence.catalog, &stack.region).first().map(|heat| &heat.origin));
    }
    origins.extend(stack.parameters.callbacks.iter().map(|callback| &callback.origin));
    let mut seen = BTreeSet::new();
    origins.retain(|&origin| seen.insert(origin));
    let mut checks: Vec<String> =
        origins.iter().map(|it| format!("address {}\n", shell_word(&it.to_string()))).collect();
    if checks.is_empty() {
        checks.push("bad 'address: heat-watchdog could not find what this guest was given'\n".to_owned());
    }
    let runs_agent = if blocker.kind == Kind::SoftwareDeployment { "yes" } else { "no" };
    Some(SCRIPT.replacen(EXAMPLE, &format!("needs_agent={runs_agent}\n{}", checks.concat()), 1))
}
