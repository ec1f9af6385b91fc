//! Reads a stack's new events, and marks its resources with what they say.

use std::collections::{HashMap, HashSet};

use super::Watcher;
use crate::cloud::heat::{Event, StackRef};
use crate::cloud::{Limit, Result};
use crate::model::observation::{Branch, EventsRead, Hook, Period, Resource, Tries};
use crate::model::reason::{Ending, HookChange};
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
    let Some(events) = new else {
        branch.resources.iter_mut().for_each(|resource| join_tries(resource, period));
        return;
    };
    let read = branch.events.get_or_insert_default();
    if let Some(newest) = events.first() {
        *read = EventsRead { newest_id: Some(newest.id.clone()), newest_at: Some(newest.at) };
    }
    let newest_at = read.newest_at;
    let mut resources: HashMap<Text, &mut Resource> =
        branch.resources.iter_mut().map(|each| (each.name.clone(), each)).collect();
    let mut last_words = HashMap::new();
    let is_own = |event: &Event| event.physical_id.as_ref() == Some(&branch.id);
    // A resource that was made after the rows were read has events, and no row to mark. The next read then starts from
    // the first event again, unless this one has: a row that is still missing is gone.
    let lacks_row = |event: &Event| {
        let is_start = (event.action, event.status) == (Action::Create, Status::InProgress);
        is_start && event.at >= period.started_at && !is_own(event) && !resources.contains_key(&event.resource_name)
    };
    let is_second_read = old.and_then(|old| old.events.as_ref()).is_some_and(|old| old.newest_id.is_none());
    if period.status == Status::InProgress && !is_second_read && events.iter().any(lacks_row) {
        read.newest_id = None;
    }
    let action_start = events.iter().position(|event| is_own(event) && event.status == Status::InProgress);
    for (at, event) in events.iter().enumerate().rev() {
        if Some(at) == action_start {
            // What a new action does with a failed resource is no second try.
            resources.values_mut().for_each(|resource| resource.tries = None);
        } else if !is_own(event)
            && resources.get_mut(&event.resource_name).is_some_and(|resource| mark(resource, event))
        {
            last_words.insert(&event.resource_name, event);
        }
    }
    for (name, resource) in resources {
        // The events were read after the rows. They also show a replaced resource's deletion, which its row hides.
        if let Some(event) = last_words.get(&name).filter(|event| event.at >= period.started_at) {
            take_state(resource, event);
        }
        join_tries(resource, period);
        if resource.status == Status::InProgress && (resource.began_at.is_none() || resource.ended_at.is_some()) {
            // Its event has been purged, so it is older than all that is left, or else it is about to be written.
            let was_purged = old.is_none() && events.len() >= PAGE / 2;
            resource.began_at = if was_purged { events.last().map(|oldest| oldest.at) } else { newest_at };
            resource.began_earlier = was_purged;
            resource.ended_at = None;
            resource.began_event = None;
            resource.wait = None;
        }
        if !period.is_held_by(resource) {
            resource.began_event = None;
            resource.wait = None;
            resource.hook = None;
        }
    }
}

fn carry_over(resource: &mut Resource, old: &Resource) {
    resource.began_at = old.began_at;
    resource.ended_at = old.ended_at;
    resource.began_earlier = old.began_earlier;
    resource.began_event.clone_from(&old.began_event);
    resource.hook.clone_from(&old.hook);
    resource.wait.clone_from(&old.wait);
    resource.tries.clone_from(&old.tries);
    let hides_deletion = resource.action != Action::Delete && resource.status == Status::Complete;
    if hides_deletion && (old.action, old.status) == (Action::Delete, Status::InProgress) {
        resource.action = old.action;
        resource.status = old.status;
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
        (None, Status::InProgress) if is_next_try(resource, event) => {
            resource.ended_at = None;
            if event.action == Action::Create {
                resource.began_event = Some(event.id.clone());
                resource.wait = None;
            }
        }
        (None, Status::InProgress) => {
            resource.began_at = Some(event.at);
            resource.ended_at = None;
            resource.began_earlier = false;
            resource.began_event = Some(event.id.clone());
            resource.hook = None;
            resource.wait = None;
        }
        (None, Status::Complete | Status::Failed) => resource.ended_at = Some(event.at),
    }
    let tells_state = event.hook.is_none() && event.status != Status::Unknown;
    if tells_state {
        count_tries(resource, event);
    }
    tells_state
}

/// Within one action, only Heat's retries create or delete a resource whose creation has failed.
fn is_next_try(resource: &Resource, event: &Event) -> bool {
    resource.tries.is_some() && resource.began_at.is_some() && matches!(event.action, Action::Create | Action::Delete)
}

fn count_tries(resource: &mut Resource, event: &Event) {
    let error = event.reason.clone().filter(|reason| Ending::of(reason) == Ending::Error);
    let goes_on = is_next_try(resource, event) && (event.action, event.status) != (Action::Create, Status::Complete);
    if let Some(tries) = resource.tries.as_mut()
        && goes_on
    {
        tries.count += u32::from((event.action, event.status) == (Action::Create, Status::InProgress));
        tries.moved_at = event.at;
        if let Some(error) = error {
            tries.last_error = error;
        }
    } else {
        let first_error = if event.action == Action::Create { error } else { None };
        resource.tries = first_error.map(|last_error| Box::new(Tries { count: 1, last_error, moved_at: event.at }));
    }
}

/// Between two tries the row says DELETE_COMPLETE, for up to half a minute. The creation is not over.
pub fn join_tries(resource: &mut Resource, period: Period) {
    resource.tries.take_if(|tries| tries.moved_at < period.started_at);
    let is_between = (resource.action, resource.status) == (Action::Delete, Status::Complete);
    if resource.tries.is_some() && (is_between || resource.status == Status::InProgress) {
        resource.action = Action::Create;
        resource.status = Status::InProgress;
        resource.ended_at = None;
    }
}

pub fn take_state(resource: &mut Resource, event: &Event) {
    if resource.status != event.status || resource.tries.is_some() {
        resource.action = event.action;
        resource.status = event.status;
        resource.reason.clone_from(&event.reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status;
    use crate::time::Time;

    const RUNNING: Period = Period { status: Status::InProgress, started_at: Time::EPOCH, ended_at: None };

    const TWO_TRIES: [&str; 7] = [
        "CREATE_IN_PROGRESS",
        "CREATE_FAILED",
        "DELETE_IN_PROGRESS",
        "DELETE_COMPLETE",
        "CREATE_IN_PROGRESS",
        "CREATE_FAILED",
        "DELETE_IN_PROGRESS",
    ];

    /// One resource whose row has this state, after these events, given oldest first and a second apart.
    /// `STACK` stands for the start of the stack's next action.
    fn after(row: &str, states: &[&str], old: Option<&Branch>) -> Branch {
        let (action, status) = status::split(row);
        let resources = vec![Resource { name: "r".into(), action, status, ..Resource::default() }];
        let mut branch = Branch { id: "stack".into(), resources, ..Branch::default() };
        let before = old.and_then(|old| old.events.as_ref()?.newest_at).unwrap_or(Time::EPOCH).unix();
        let event = |(at, &state): (usize, &&str)| {
            let (action, status) = status::split(if state == "STACK" { "UPDATE_IN_PROGRESS" } else { state });
            let at = before + at as i64 + 1;
            Event {
                resource_name: "r".into(),
                physical_id: (state == "STACK").then(|| "stack".into()),
                at: Time::from_unix(at),
                action,
                status,
                reason: (status == Status::Failed).then(|| format!("ResourceInError: at {at}").into()),
                ..Event::default()
            }
        };
        apply(&mut branch, old, Some(states.iter().enumerate().map(event).rev().collect()), RUNNING);
        branch
    }

    /// When the wait began, and how many tries it holds.
    fn wait_of(branch: &Branch) -> (i64, Option<u32>) {
        let resource = &branch.resources[0];
        (resource.began_at.unwrap().unix(), resource.tries.as_ref().map(|tries| tries.count))
    }

    #[test]
    fn neither_a_retry_nor_a_signal_restarts_the_wait() {
        let branch = after("DELETE_IN_PROGRESS", &[&TWO_TRIES[..], &["SIGNAL_IN_PROGRESS"]].concat(), None);
        assert_eq!(wait_of(&branch), (1, Some(2)));
        assert_eq!(branch.resources[0].tries.as_ref().unwrap().last_error, "ResourceInError: at 6");
    }

    #[test]
    fn tries_read_a_few_events_at_a_time_are_the_same_and_never_let_go() {
        let whole = after("DELETE_IN_PROGRESS", &TWO_TRIES, None);
        for cut in 1..TWO_TRIES.len() {
            let first = after(TWO_TRIES[cut - 1], &TWO_TRIES[..cut], None);
            let unchanged = after(TWO_TRIES[cut - 1], &[], Some(&first));
            assert!(RUNNING.is_held_by(&first.resources[0]) && RUNNING.is_held_by(&unchanged.resources[0]), "{cut}");
            assert_eq!(after("DELETE_IN_PROGRESS", &TWO_TRIES[cut..], Some(&unchanged)), whole, "{cut}");
        }
    }

    #[test]
    fn a_new_action_and_a_replacements_deletion_are_waits_of_their_own() {
        let failed = after("CREATE_FAILED", &TWO_TRIES[..2], None);
        for next in ["CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS"] {
            assert_eq!(wait_of(&after(next, &["STACK", next], Some(&failed))), (4, None));
        }
        let replaced = [&TWO_TRIES[..5], &["CREATE_COMPLETE", "DELETE_IN_PROGRESS"]].concat();
        assert_eq!(wait_of(&after("CREATE_COMPLETE", &replaced, None)), (7, None));
    }

    #[test]
    fn a_wait_whose_first_event_was_purged_is_a_bound_until_it_begins_again() {
        let purged = after("UPDATE_IN_PROGRESS", &["SIGNAL_IN_PROGRESS"; PAGE], None);
        let later = after("UPDATE_IN_PROGRESS", &["SIGNAL_IN_PROGRESS"], Some(&purged));
        let again = after("UPDATE_IN_PROGRESS", &["UPDATE_IN_PROGRESS"], Some(&later));
        assert_eq!([&purged, &later, &again].map(|branch| branch.resources[0].began_earlier), [true, true, false]);
    }

    #[test]
    fn an_event_that_comes_before_its_row_is_read_again_but_only_once() {
        let cursor = |branch: &Branch| branch.events.as_ref().unwrap().newest_id.clone();
        let without_row = |old: Option<&Branch>| {
            let (action, status) = status::split("CREATE_IN_PROGRESS");
            let event = Event { id: "e".into(), resource_name: "r".into(), action, status, ..Event::default() };
            let mut branch = Branch { id: "stack".into(), ..Branch::default() };
            apply(&mut branch, old, Some(vec![event]), RUNNING);
            branch
        };
        let early = without_row(None);
        assert_eq!(cursor(&early), None);
        assert_eq!(wait_of(&after("CREATE_FAILED", &TWO_TRIES[..2], Some(&early))), (1, Some(1)));
        assert_eq!(cursor(&without_row(Some(&early))), Some("e".into()));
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
