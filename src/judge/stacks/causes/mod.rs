//! Why a blocker waits, as far as the evidence shows. Each family of causes has a file; docs/causes.md has each rule.

mod agent;
mod callbacks;
mod guest;
mod heat;
mod services;
#[cfg(test)]
mod tests;
mod traffic;

use std::collections::BTreeMap;

use super::blockers::Waiting;
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::observation::{Deployment, Guest, Observation, Run, Wait};
use crate::model::reason::Ending;
use crate::model::report::{Blocker, Kind};
use crate::model::status::Status;
use crate::model::wording;
use crate::text::{Text, shell_word};
use crate::time::Time;

const MAX_EVIDENCE: usize = 6;

/// What all the blockers of one action share.
pub struct RunContext<'a> {
    observation: &'a Observation,
    run: &'a Run,
    now: Time,
    /// Some guest of this stack has run a deployment, so the addresses in its parameters work.
    has_deployed: bool,
}

/// One blocker, with the evidence about it.
struct BlockerContext<'a> {
    context: &'a RunContext<'a>,
    waiting: &'a Waiting<'a>,
    blocker: &'a Blocker,
    wait: Option<&'a Wait>,
    guest: Option<&'a Guest>,
}

impl<'a> RunContext<'a> {
    pub fn new(observation: &'a Observation, run: &'a Run, now: Time) -> Self {
        let mut has_deployed = false;
        run.root.visit(&mut |place| {
            let resource = place.resource;
            // One that is not for this action completes without ever getting an id.
            has_deployed |=
                resource.is_complete() && resource.physical_id.is_some() && resource.kind() == Kind::SoftwareDeployment;
        });
        Self { observation, run, now, has_deployed }
    }

    pub fn causes_of(&self, waiting: &Waiting, blocker: &Blocker) -> Vec<Cause> {
        let guest = waiting.server_id().and_then(|id| self.observation.evidence.guests.get(id)).map(Box::as_ref);
        let about = BlockerContext { context: self, waiting, blocker, wait: waiting.resource.wait.as_deref(), guest };
        let mut causes = heat::causes(&about);
        causes.extend(services::service_slow(&about));
        causes.extend(guest::host_down(&about));
        if about.awaits_signal() {
            causes.extend(guest::causes(&about));
            causes.extend(callbacks::causes(&about));
            let is_guest_broken = causes.iter().any(|cause| guest::is_about_guest(cause.id));
            causes.extend(agent::causes(&about, is_guest_broken));
        }
        for cause in &mut causes {
            cause.blockers.push(waiting.path.clone());
        }
        causes
    }
}

impl BlockerContext<'_> {
    /// Heat's record of this deployment.
    fn record(&self) -> Option<&Deployment> {
        let id = self.waiting.resource.physical_id.as_ref()?;
        self.guest?.deployments.iter().find(|deployment| deployment.id == *id)
    }

    /// No signal has settled it: it still waits, or waited until time ran out.
    fn awaits_signal(&self) -> bool {
        let resource = self.waiting.resource;
        let was_answered = resource.ending() == Some(Ending::Error);
        matches!(self.waiting.kind, Kind::SoftwareDeployment | Kind::WaitCondition)
            && resource.status != Status::Complete
            && !was_answered
            && !self.record().is_some_and(|record| record.answered)
    }

    /// It failed only because its time ran out, or its action was stopped.
    fn was_cut_short(&self) -> bool {
        self.waiting.resource.ending().is_some_and(|ending| ending != Ending::Error)
    }

    /// The newest deployment that this guest has answered during this action.
    fn last_answer(&self) -> Option<&Deployment> {
        let is_recent =
            |deployment: &&Deployment| deployment.answered && deployment.changed_at >= self.context.run.started_at;
        self.guest?.deployments.iter().filter(is_recent).max_by_key(|deployment| deployment.changed_at)
    }

    /// Heat has answered a poll from this guest's agent during this action.
    fn has_polled(&self) -> bool {
        self.guest.and_then(|guest| guest.calls?.last).is_some_and(|last| last >= self.context.run.started_at)
    }

    fn server_id(&self) -> &str {
        self.waiting.server_id().map_or("", Text::as_str)
    }

    fn server_name(&self) -> &str {
        self.blocker.server.as_ref().map_or(self.server_id(), |server| wording::server_name(server))
    }
}

/// An `openstack` command. The argument may be a tenant's text, and must not be read as an option.
fn openstack(verb: &str, argument: &str) -> String {
    let guard = if argument.starts_with('-') { "-- " } else { "" };
    format!("openstack {verb} {guard}{}", shell_word(argument))
}

fn cause(id: CauseId, confidence: Confidence, summary: String, evidence: Vec<String>, next: String) -> Cause {
    let evidence = evidence.into_iter().map(Text::from).collect();
    Cause { evidence, next: Some(Text::shared(&next)), ..Cause::new(id, confidence, &summary) }
}

/// One cause for each id, the surest first. The longest wait gives the wording, and the others add to the evidence.
pub fn merge(found: Vec<Cause>) -> Vec<Cause> {
    let mut merged: BTreeMap<CauseId, Cause> = BTreeMap::new();
    for cause in found {
        let Some(first) = merged.get_mut(&cause.id) else {
            merged.insert(cause.id, cause);
            continue;
        };
        if cause.summary != first.summary && first.evidence.len() < MAX_EVIDENCE {
            let is_other = |path: &&Text| first.blockers.first() != Some(path);
            let place = cause.blockers.first().filter(is_other).map(|path| format!("for {path}, ")).unwrap_or_default();
            let line = cause.evidence.first().map(|line| Text::new(format!("{place}{line}")));
            first.evidence.extend(line.filter(|line| !first.evidence.contains(line)));
        }
        first.blockers.extend(cause.blockers);
    }
    let mut causes: Vec<Cause> = merged.into_values().collect();
    causes.iter_mut().for_each(|cause| cause.blockers.dedup());
    // Lost work makes every other cause moot, however well it is shown.
    causes.sort_by_key(|cause| (cause.id != CauseId::HeatLostWork, cause.confidence, cause.id));
    causes
}
