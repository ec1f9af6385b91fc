//! Reads a stack's new events, and marks its resources with what they say.

use std::collections::{HashMap, HashSet};

use super::Watcher;
use crate::cloud::heat::{Event, StackRef};
use crate::cloud::{Limit, Result};
use crate::model::observation::{Branch, EventsRead, Hook, Period, Resource};
use crate::model::reason::HookChange;
use crate::model::status::{Action, Status};
use crate::text::Text;

const FIRST_PAGE_WHEN_KNOWN: usize = 50;
const PAGE: usize = 1000;
const MAX_EVENTS: usize = 50_000;

impl Watcher {
    /// The events after the one with id `known`, or all. Newest first.
    pub(super) async fn events_after(&self, stack: &StackRef, known: Option<Text>) -> Result<Vec<Event>> {
        let mut events: Vec<Event> = Vec::new();
        let mut seen = HashSet::new();
        let mut limit = if known.is_some() { FIRST_PAGE_WHEN_KNOWN } else { PAGE };
        loop {
            let marker: Vec<_> = events.last().map(|event| ("marker", event.id.as_str())).into_iter().collect();
            let page = self.heat().events(stack, limit, &marker).await?;
            // Heat starts again from the top when the marker has been purged.
            let count = events.len();
            events.extend(
                page.into_iter().take_while(|event| Some(&event.id) != known.as_ref() && seen.insert(event.id.clone())),
            );
            if events.len() >= MAX_EVENTS {
                self.cloud.counters.cut(Limit::Events);
            }
            if events.len() - count < limit || events.len() >= MAX_EVENTS {
                return Ok(events);
            }
            limit = PAGE;
        }
    }
}

/// Gives a freshly listed branch the marks that it had, then those from its new events.
pub fn apply(branch: &mut Branch, old: Option<&Branch>, new: Option<Vec<Event>>, period: Period) {
    if let Some(old) = old {
        branch.events.clone_from(&old.events);
        let olds: HashMap<_, _> = old.resources.iter().map(|resource| (&resource.name, resource)).collect();
        for resource in &mut branch.resources {
            if let Some(old) = olds.get(&resource.name) {
                carry_over(resource, old);
            }
        }
    }
    let Some(events) = new else { return };
    let read = branch.events.get_or_insert_default();
    if let Some(newest) = events.first() {
        *read = EventsRead { newest_id: Some(newest.id.clone()), newest_at: Some(newest.at) };
    }
    let newest_at = read.newest_at;
    let mut resources: HashMap<Text, &mut Resource> =
        branch.resources.iter_mut().map(|each| (each.name.clone(), each)).collect();
    let mut last_words = HashMap::new();
    for event in events.iter().rev().filter(|event| event.physical_id.as_ref() != Some(&branch.id)) {
        if resources.get_mut(&event.resource_name).is_some_and(|resource| mark(resource, event)) {
            last_words.insert(&event.resource_name, event);
        }
    }
    for (name, resource) in resources {
        // The events were read after the rows. They also show a replaced resource's deletion, which its row hides.
        if let Some(event) = last_words.get(&name).filter(|event| event.at >= period.started_at) {
            take_state(resource, event);
        }
        if resource.status == Status::InProgress && (resource.began_at.is_none() || resource.ended_at.is_some()) {
            // Its event has been purged, so it is older than all that is left, or else it is about to be written.
            let was_purged = old.is_none() && events.len() >= PAGE / 2;
            resource.began_at = if was_purged { events.last().map(|oldest| oldest.at) } else { newest_at };
            resource.began_earlier = was_purged;
            (resource.ended_at, resource.began_event, resource.wait) = (None, None, None);
        }
        if !period.is_held_by(resource) {
            (resource.began_event, resource.wait, resource.hook) = (None, None, None);
        }
    }
}

fn carry_over(resource: &mut Resource, old: &Resource) {
    (resource.began_at, resource.ended_at) = (old.began_at, old.ended_at);
    resource.began_earlier = old.began_earlier;
    resource.began_event.clone_from(&old.began_event);
    resource.hook.clone_from(&old.hook);
    resource.wait.clone_from(&old.wait);
    let hides_deletion = resource.action != Action::Delete && resource.status == Status::Complete;
    if hides_deletion && (old.action, old.status) == (Action::Delete, Status::InProgress) {
        (resource.action, resource.status) = (old.action, old.status);
    }
}

/// Applies an event's times. Returns whether the event tells the resource's state.
pub fn mark(resource: &mut Resource, event: &Event) -> bool {
    if event.action == Action::Signal {
        return false;
    }
    match (&event.hook, event.status) {
        (Some(HookChange::Paused(name)), _) => {
            resource.hook = Some(Box::new(Hook { name: name.clone(), since: event.at }))
        }
        (Some(HookChange::Cleared), _) => resource.hook = None,
        // The hook stays, as what the action was waiting for when it ended.
        (Some(HookChange::GaveUp), _) | (None, Status::Unknown) => {}
        (None, Status::InProgress) => {
            (resource.began_at, resource.ended_at) = (Some(event.at), None);
            resource.began_earlier = false;
            (resource.began_event, resource.hook, resource.wait) = (Some(event.id.clone()), None, None);
        }
        (None, Status::Complete | Status::Failed) => resource.ended_at = Some(event.at),
    }
    event.hook.is_none() && event.status != Status::Unknown
}

pub fn take_state(resource: &mut Resource, event: &Event) {
    if resource.status != event.status {
        (resource.action, resource.status) = (event.action, event.status);
        resource.reason.clone_from(&event.reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status;
    use crate::time::Time;

    const RUNNING: Period = Period { status: Status::InProgress, started_at: Time::EPOCH, ended_at: None };

    /// One resource whose row has this state, after these events, given oldest first and a second apart.
    fn after(row: &str, states: &[&str], old: Option<&Branch>) -> Branch {
        let (action, status) = status::split(row);
        let resources = vec![Resource { name: "r".into(), action, status, ..Resource::default() }];
        let mut branch = Branch { resources, ..Branch::default() };
        let event = |(at, state): (usize, &&str)| {
            let (action, status) = status::split(state);
            Event { resource_name: "r".into(), at: Time::from_unix(at as i64 + 1), action, status, ..Event::default() }
        };
        apply(&mut branch, old, Some(states.iter().enumerate().map(event).rev().collect()), RUNNING);
        branch
    }

    #[test]
    fn a_retry_restarts_the_wait_and_a_signal_does_not() {
        let states = ["CREATE_IN_PROGRESS", "CREATE_FAILED", "CREATE_IN_PROGRESS", "SIGNAL_IN_PROGRESS"];
        let resource = &after("CREATE_IN_PROGRESS", &states, None).resources[0];
        assert_eq!((resource.began_at, resource.ended_at), (Some(Time::from_unix(3)), None));
    }

    #[test]
    fn a_deletion_hidden_behind_its_replacement_shows_until_it_ends() {
        let state = |branch: &Branch| (branch.resources[0].action, branch.resources[0].status);
        let first = after("CREATE_COMPLETE", &["CREATE_COMPLETE", "DELETE_IN_PROGRESS"], None);
        let second = after("CREATE_COMPLETE", &[], Some(&first));
        assert_eq!(state(&second), (Action::Delete, Status::InProgress));
        assert_eq!(state(&after("CREATE_COMPLETE", &["DELETE_COMPLETE"], Some(&second))).1, Status::Complete);
    }
}
