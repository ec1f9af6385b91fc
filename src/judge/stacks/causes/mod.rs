//! Why a blocker waits, as far as the evidence shows. Each family of causes has a file; docs/causes.md has each rule.

mod agent;
mod callbacks;
mod checkpoints;
mod failures;
mod guest;
mod heat;
mod magnum;
mod others;
mod preflight;
mod services;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_guests;
mod traffic;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::failures::list_failures;
pub use self::preflight::preflight;
use super::blockers::Waiting;
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::observation::{Deployment, Guest, Observation, Resource, Run, Wait};
use crate::model::reason::Ending;
use crate::model::report::{Blocker, Kind};
use crate::model::status::{Action, Status};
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
    server_id: Option<&'a Text>,
    guest: Option<&'a Guest>,
}

impl<'a> RunContext<'a> {
    pub fn new(observation: &'a Observation, run: &'a Run, now: Time) -> Self {
        let mut has_deployed = false;
        run.root.visit(&mut |place| {
            has_deployed |= place.resource.was_answered() && place.resource.kind() == Kind::SoftwareDeployment;
        });
        Self { observation, run, now, has_deployed }
    }

    fn about<'b>(
        &'b self,
        waiting: &'b Waiting,
        blocker: &'b Blocker,
        server_id: Option<&'b Text>,
    ) -> BlockerContext<'b> {
        let guest = server_id.and_then(|id| self.observation.evidence.guests.get(id)).map(Box::as_ref);
        BlockerContext { context: self, waiting, blocker, wait: waiting.resource.wait.as_deref(), server_id, guest }
    }

    /// Adds to the blocker what is known of its guest, and of others.
    pub fn describe_guest(&self, waiting: &Waiting, blocker: &mut Blocker) {
        if waiting.kind.waits_on_guest() {
            let about = self.about(waiting, blocker, waiting.server_id());
            (blocker.checkpoints, blocker.others_answered_at) = (checkpoints::of(&about), others::answered_at(&about));
        }
    }

    pub fn causes_of(&self, waiting: &Waiting, blocker: &Blocker) -> Vec<Cause> {
        let about = self.about(waiting, blocker, waiting.server_id());
        let mut causes = heat::causes(&about);
        causes.extend(failures::causes(&about));
        causes.extend(services::causes(&about));
        causes.extend(magnum::misconfigured(&about));
        if about.awaits_signal() {
            let refused = agent::signal_refused(&about);
            let faults = if refused.is_none() { self.faults_of_senders(&about) } else { Vec::new() };
            let is_explained = refused.is_some() || faults.iter().any(|cause| guest::is_about_guest(cause.id));
            let cannot_poll = faults.iter().any(|fault| callbacks::stops_polls(&about, fault));
            let of_agent = agent::causes(&about, is_explained).into_iter();
            causes.extend(of_agent.filter(|cause| !(cannot_poll && cause.id == CauseId::AgentNeverCalled)));
            causes.extend(others::no_guest_gets_through(&about).filter(|_| !is_explained));
            causes.extend(refused.into_iter().chain(faults));
        } else {
            causes.extend(guest::host_down(&about));
        }
        for cause in &mut causes {
            cause.blockers.push(waiting.path.clone());
        }
        causes
    }

    /// A wait condition may wait for several guests.
    fn faults_of_senders(&self, about: &BlockerContext) -> Vec<Cause> {
        let faults = |about: &BlockerContext| -> Vec<Cause> {
            guest::host_down(about).into_iter().chain(guest::causes(about)).chain(callbacks::causes(about)).collect()
        };
        let Some(wait) = about.wait.filter(|wait| wait.sender_count > 1) else { return faults(about) };
        let needs_every_sender = wait.signals_expected >= Some(wait.sender_count);
        let mut causes = Vec::new();
        for sender in wait.senders.iter().filter(|sender| sender.signalled != Some(true)) {
            // It may have signalled before its fault came, or the others may be enough.
            let is_surely_awaited = needs_every_sender && sender.signalled == Some(false);
            let found = faults(&self.about(about.waiting, about.blocker, Some(&sender.id)));
            causes.extend(found.into_iter().map(|cause| match is_surely_awaited {
                true => cause,
                false => Cause { confidence: Confidence::Likely, ..cause },
            }));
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
        self.waiting.kind.waits_on_guest()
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

    /// This action made the server, so its console and its counters are those of a first boot.
    fn is_new_server(&self) -> bool {
        let run = self.context.run;
        let is_made_now = |server: &Resource| {
            server.physical_id.as_ref() == self.server_id
                && server.action == Action::Create
                && server.began_at >= Some(run.started_at)
        };
        run.action == Action::Create || self.waiting.branch.resources.iter().any(is_made_now)
    }

    fn waited(&self) -> Duration {
        self.context.now.since(self.waiting.since)
    }

    fn server_id(&self) -> &str {
        self.server_id.map_or("", Text::as_str)
    }

    /// A name that only repeats the word "server" gives way to the id.
    fn server_name(&self) -> &str {
        let name =
            self.guest.and_then(|guest| guest.nova.as_ref().map(|nova| &nova.name).or(guest.resource_name.as_ref()));
        name.filter(|name| !name.eq_ignore_ascii_case("server")).map_or(self.server_id(), Text::as_str)
    }
}

/// An `openstack` command. The argument may be a tenant's text, and must not be read as an option.
pub fn openstack(verb: &str, argument: &str) -> String {
    let guard = if argument.starts_with('-') { "-- " } else { "" };
    format!("openstack {verb} {guard}{}", shell_word(argument))
}

pub fn cause(id: CauseId, confidence: Confidence, summary: String, evidence: Vec<String>, next: String) -> Cause {
    let evidence = evidence.into_iter().map(Text::from).collect();
    Cause { evidence, next: Some(Text::shared(&next)), ..Cause::new(id, confidence, &summary) }
}

/// One cause for each id, the most telling first. The longest wait gives the wording, and the others add to the evidence.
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
    let is_lost = causes.iter().any(|cause| cause.id == CauseId::HeatLostWork);
    causes.retain(|cause| !(is_lost && matches!(cause.id, CauseId::AgentNeverCalled | CauseId::NoGuestGetsThrough)));
    // These only say who has not finished, and any other cause may say why.
    let is_symptom = |id| matches!(id, CauseId::AgentNeverCalled | CauseId::SignalsPartial | CauseId::ServiceSlow);
    causes.sort_by_key(|cause| (cause.id != CauseId::HeatLostWork, is_symptom(cause.id), cause.confidence, cause.id));
    causes
}
