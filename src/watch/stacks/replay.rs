//! Rebuilds a failed action from its events, once a rollback or a delete has overwritten its resources.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Watcher, details, events};
use crate::cloud::heat::{Event, Registry, StackRef};
use crate::cloud::{Result, if_found};
use crate::model::observation::{Branch, EventsRead, Observation, Resource, Run};
use crate::model::reason;
use crate::model::status::{Action, Status};
use crate::text::Text;

/// How many of the resources that it was waiting for are looked into.
const MAX_FOLLOWED: usize = 50;
/// A rollback that failed sooner is passed over, for the failure that it followed.
const QUICK: Duration = Duration::from_secs(300);

/// The start and the end of the newest failure before `run`, among a stack's own events.
pub fn failure_before<'a>(run: &Run, own_events: &'a [Event]) -> Option<(&'a Event, &'a Event)> {
    let older = own_events.get(usize::from(run.status == Status::Failed)..)?;
    let ends = older.iter().enumerate().filter(|(_, end)| end.status == Status::Failed && end.at <= run.started_at);
    let mut failures = ends.map(|(at, end)| {
        Some((older[at..].iter().find(|event| (event.action, event.status) == (end.action, Status::InProgress))?, end))
    });
    let is_quick_rollback = |&(start, end): &(&Event, &Event)| {
        let timed_out = end.reason.as_deref().is_some_and(reason::tells_of_timeout);
        end.action == Action::Rollback && !timed_out && end.at.since(start.at) < QUICK
    };
    failures.find(|failure| !failure.as_ref().is_some_and(is_quick_rollback))?
}

impl Watcher {
    pub(super) async fn earlier_failure(
        &self,
        run: &Run,
        own_events: &[Event],
        registry: &Registry,
        before: Option<&Observation>,
    ) -> Result<Option<Box<Run>>> {
        let Some((start, end)) = failure_before(run, own_events) else { return Ok(None) };
        let is_its_cause = run.action == Action::Rollback && run.started_at.since(end.at).as_secs() < 60;
        if !is_its_cause && self.now().since(end.at) > self.settings.verdict.failed_for.0 {
            return Ok(None);
        }
        let known = before.into_iter().flat_map(|before| before.earlier.as_deref().into_iter().chain([&before.run]));
        if let Some(known) =
            known.into_iter().find(|known| known.status == Status::Failed && known.ended_at == Some(end.at))
        {
            return Ok(Some(Box::new(known.clone())));
        }
        let mut failed = Run {
            action: end.action,
            status: Status::Failed,
            reason: end.reason.clone(),
            started_at: start.at,
            ended_at: Some(end.at),
            root: Branch::default(),
        };
        let mut replay = Replay { watcher: self, registry, run: &failed, followed: 0 };
        failed.root = replay.branch((&run.root).into(), &mut Vec::new()).await?;
        Ok(Some(Box::new(failed)))
    }
}

struct Replay<'a> {
    watcher: &'a Watcher,
    registry: &'a Registry,
    run: &'a Run,
    followed: usize,
}

impl Replay<'_> {
    async fn branch(&mut self, stack: StackRef, path: &mut Vec<Text>) -> Result<Branch> {
        let all = if_found(self.watcher.events_after(&stack, None).await)?.unwrap_or_default();
        let mut resources = self.as_they_ended(&stack, &all);
        for resource in resources.iter_mut().filter(|resource| self.run.period().is_held_by(resource)) {
            self.followed += 1;
            if self.followed <= MAX_FOLLOWED {
                path.push(resource.name.clone());
                Box::pin(self.look_into(resource, &stack, path)).await?;
                path.pop();
            }
        }
        Ok(Branch { id: stack.id, name: stack.name, events: Some(EventsRead::default()), resources })
    }

    fn as_they_ended(&self, stack: &StackRef, newest_first: &[Event]) -> Vec<Resource> {
        let mut resources: BTreeMap<&Text, Resource> = BTreeMap::new();
        let ours = |event: &&Event| event.at >= self.run.started_at && event.physical_id.as_ref() != Some(&stack.id);
        for event in newest_first.iter().rev().filter(ours) {
            // What follows may begin in the very second of the failure.
            let is_in_time = match Some(event.at).cmp(&self.run.ended_at) {
                std::cmp::Ordering::Equal => event.status == Status::Failed,
                order => order.is_lt(),
            };
            if is_in_time {
                let name = &event.resource_name;
                let resource = resources.entry(name).or_insert_with(|| Resource {
                    name: name.clone(),
                    action: Action::Init,
                    ..Resource::default()
                });
                if events::mark(resource, event) {
                    events::take_state(resource, event);
                }
            }
            // The event that begins a creation does not have the final id; the first one after it does.
            let has_final_id = (event.action, event.status) != (Action::Create, Status::InProgress);
            if let Some(resource) =
                resources.get_mut(&event.resource_name).filter(|known| has_final_id && known.physical_id.is_none())
            {
                resource.physical_id.clone_from(&event.physical_id);
            }
        }
        resources.values_mut().for_each(|resource| events::join_tries(resource, self.run.period()));
        resources.into_values().collect()
    }

    async fn look_into(&mut self, resource: &mut Resource, stack: &StackRef, path: &mut Vec<Text>) -> Result<()> {
        let heat = self.watcher.heat();
        if let Some(id) = &resource.physical_id
            && let Some(nested) = heat.stack_by_id(id).await?.filter(|nested| nested.parent.as_ref() == Some(&stack.id))
        {
            resource.nested = Some(Box::new(self.branch(nested.stack, path).await?));
        }
        let Some(event) = &resource.began_event else { return Ok(()) };
        match heat.properties(stack, &resource.name, event).await {
            Ok(properties) => {
                let names: Vec<&str> = path.iter().map(Text::as_str).collect();
                resource.written_type = properties.written_type.clone();
                resource.real_type = self.registry.resolve(&names, &resource.written_type);
                resource.wait = resource.nested.is_none().then(|| Box::new(details::wait(resource, properties)));
                Ok(())
            }
            Err(error) if error.is_outage() => Err(error),
            Err(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status;
    use crate::testing::scenes::at;

    #[test]
    fn a_delete_keeps_the_failure_of_a_rollback_unless_that_was_quick() {
        for (minute, reason, action) in
            [(11, "Error", Action::Update), (11, "Timed out", Action::Rollback), (30, "Error", Action::Rollback)]
        {
            let events = [
                ("DELETE_IN_PROGRESS", 40),
                ("ROLLBACK_FAILED", minute),
                ("ROLLBACK_IN_PROGRESS", 10),
                ("UPDATE_FAILED", 10),
                ("UPDATE_IN_PROGRESS", 0),
            ]
            .map(|(state, minute)| {
                let (action, status) = status::split(state);
                Event { action, status, at: at(minute), reason: Some(reason.into()), ..Event::default() }
            });
            let run = Run { action: Action::Delete, status: Status::InProgress, started_at: at(40), ..Run::default() };
            let (start, end) = failure_before(&run, &events).unwrap();
            assert_eq!((start.action, end.action), (action, action));
        }
    }
}
