//! Reads a whole tree, and tells cheaply whether it has changed since.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::assemble::{self, PART_OF_TREE};
use super::{Gaps, StackRead, Watcher, details, each, events};
use crate::cloud::heat::{Event, Listed, Registry, StackRef};
use crate::cloud::{Result, if_found};
use crate::judge;
use crate::model::observation::{Branch, Observation, Profile, Run};
use crate::model::report::Kind;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// Heat gives a resource its id a moment after its event, and with no event of its own.
const ID_COMES_WITHIN: Duration = Duration::from_secs(120);
const OWN_EVENTS: usize = 12;
/// A start event later than the row's time by this much means that the row's is an earlier action's.
const ROW_IS_OLDER_BY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum EventScope {
    /// Read events only where something runs. Enough for a verdict.
    Active,
    /// Read finished nested stacks' events too.
    Whole,
}

impl Watcher {
    /// Reads the stack afresh. `previous` saves requests, and keeps evidence that cannot be read again.
    pub async fn walk(&self, row: &Listed, previous: Option<&StackRead>, scope: EventScope) -> Result<StackRead> {
        let (seen, own_event) = Box::pin(self.walk_once(row, previous, scope)).await?;
        // If the action ended during the walk, the tree may be the next action's and would read as progress.
        let has_moved_on =
            |event: &Event| event.at >= row.started_at && (event.action, event.status) != (row.action, row.status);
        if own_event.as_ref().is_some_and(has_moved_on)
            && let Some(newer) = self.heat().stack_by_id(&row.stack.id).await?
            && (newer.action, newer.status, newer.started_at) != (row.action, row.status, row.started_at)
        {
            return Ok(Box::pin(self.walk_once(&newer, previous, scope)).await?.0);
        }
        Ok(seen)
    }

    /// Like `walk`, but spends one request on a stack that turns out to be abandoned.
    pub async fn walk_unless_abandoned(&self, row: &Listed, previous: Option<&StackRead>) -> Result<StackRead> {
        match self.summary_if_abandoned(row).await? {
            Some(summary) => Ok(summary),
            None => self.walk(row, previous, EventScope::Active).await,
        }
    }

    async fn summary_if_abandoned(&self, row: &Listed) -> Result<Option<StackRead>> {
        let (now, rules) = (self.now(), self.settings.rules());
        let (mut stack, mut run) = self.outline(row);
        // If even the shortest timeout would not make it so, its own need not be asked for.
        stack.timeout_mins = Some(0);
        if !judge::is_abandoned(&stack, &run, now, rules) {
            return Ok(None);
        }
        stack.timeout_mins = self.heat().show(&row.stack).await?.timeout_mins;
        // A legacy DELETE that has only just begun has an old row.
        if row.action == Action::Delete {
            set_times(&mut run, row, &self.own_events(row).await?);
        }
        if !judge::is_abandoned(&stack, &run, now, rules) {
            return Ok(None);
        }
        stack.project_name = self.project_name(&row.project_id).await;
        let unchecked = vec![Text::shared("its resources (it is abandoned; `heat-watchdog explain` reads them)")];
        let observation = Observation { observed_at: now, stack, run, unchecked, ..Observation::default() };
        Ok(Some(StackRead {
            row: row.clone(),
            observation: Arc::new(observation),
            is_settled: true,
            evidence_at: now,
            registry: Arc::default(),
            is_summary_only: true,
        }))
    }

    /// Also returns the newest new event of the root stack itself.
    async fn walk_once(
        &self,
        row: &Listed,
        previous: Option<&StackRead>,
        scope: EventScope,
    ) -> Result<(StackRead, Option<Event>)> {
        let began = self.now();
        let before = previous.map(|seen| &*seen.observation);
        let same_action = previous.filter(|seen| {
            !seen.is_summary_only && (seen.row.action, seen.row.started_at) == (row.action, row.started_at)
        });
        let (settled, rows, own_events) =
            tokio::join!(self.profile(row, same_action), self.heat().resources(&row.stack), self.own_events(row));
        let ((stack, registry), own_events) = (settled?, own_events?);
        let rows = if row.deleted_at.is_some() { if_found(rows)?.unwrap_or_default() } else { rows? };
        let mut gaps = Gaps::default();
        let mut run = self.outline(row).1;
        set_times(&mut run, row, &own_events);
        let has_end_event = run.ended_at.is_some();
        run.root = assemble::tree(&row.stack, rows, &registry, &self.cloud.counters, &mut gaps);
        let own_event = self.add_events(&mut run, before.map(|before| &before.run.root), scope).await?;
        let properties = self.read_details(&self.waits_to_describe(&run)).await?;
        details::add(&mut run, properties);
        self.add_pauses(&mut run, same_action.map(|seen| &seen.observation.run)).await?;
        let earlier = self.earlier_failure(&run, &own_events, &registry, before).await?;
        let is_settled = if run.is_running() { is_settled(&run, began) } else { has_end_event };
        let evidence = before.map(|before| before.evidence.clone()).unwrap_or_default();
        let mut observation = Observation { stack, run, earlier, evidence, ..Observation::default() };
        self.add_evidence(&mut observation, row, true, &mut gaps).await;
        observation.unchecked = gaps.0;
        observation.observed_at = self.now();
        let seen = StackRead {
            row: row.clone(),
            observation: Arc::new(observation),
            is_settled,
            evidence_at: began,
            registry,
            is_summary_only: false,
        };
        Ok((seen, own_event))
    }

    async fn profile(&self, row: &Listed, same_action: Option<&StackRead>) -> Result<(Profile, Arc<Registry>)> {
        let project_name = self.project_name(&row.project_id);
        if let Some(seen) = same_action {
            return Ok((
                Profile { project_name: project_name.await, ..seen.observation.stack.clone() },
                seen.registry.clone(),
            ));
        }
        let (shown, registry, project_name) =
            tokio::join!(self.heat().show(&row.stack), self.heat().registry(&row.stack), project_name);
        let (shown, registry) = match row.deleted_at {
            Some(_) => (if_found(shown)?.unwrap_or_default(), if_found(registry)?.unwrap_or_default()),
            None => (shown?, registry?),
        };
        let profile = Profile {
            project_name,
            timeout_mins: shown.timeout_mins,
            cluster_uuid: shown.cluster_uuid,
            parameters: shown.parameters,
            ..self.outline(row).0
        };
        Ok((profile, Arc::new(registry)))
    }

    /// The newest events of the stack itself. A running CREATE has no past and no end, so it needs none.
    pub(super) async fn own_events(&self, row: &Listed) -> Result<Vec<Event>> {
        if (row.action, row.status) == (Action::Create, Status::InProgress) {
            return Ok(Vec::new());
        }
        let mut events = self.heat().events(&row.stack, OWN_EVENTS, &[("resource_name", &row.stack.name)]).await?;
        events.retain(|event| event.physical_id.as_ref() == Some(&row.stack.id));
        Ok(events)
    }

    async fn add_events(&self, run: &mut Run, before: Option<&Branch>, scope: EventScope) -> Result<Option<Event>> {
        let period = run.period();
        let known: HashMap<&Text, &Branch> =
            before.into_iter().flat_map(Branch::branches).map(|branch| (&branch.id, branch)).collect();
        let mut wanted = vec![StackRef::from(&run.root)];
        run.root.visit(&mut |place| {
            let Some(nested) = place.resource.nested.as_deref() else { return };
            let old = known.get(&nested.id).filter(|old| old.events.is_some());
            let is_active = period.is_held_by(place.resource)
                || nested.resources.iter().any(|inner| inner.status == Status::InProgress);
            if is_active || old.map_or(scope == EventScope::Whole, |old| !has_same_states(old, nested)) {
                wanted.push(nested.into());
            }
        });
        let newest = |stack: &StackRef| known.get(&stack.id).and_then(|old| old.events.as_ref()?.newest_id.clone());
        let reads = wanted.iter().map(|stack| self.events_after(stack, newest(stack))).collect();
        let mut news: HashMap<Text, Vec<Event>> = HashMap::new();
        for (stack, events) in wanted.iter().zip(each(reads).await) {
            // A nested stack may be deleted while we walk.
            let events = if stack.id == run.root.id { Some(events?) } else { if_found(events)? };
            news.extend(events.map(|events| (stack.id.clone(), events)));
        }
        let own = news[&run.root.id].iter().find(|event| event.physical_id.as_ref() == Some(&run.root.id)).cloned();
        run.root.change_each(&mut |branch| {
            events::apply(branch, known.get(&branch.id).copied(), news.remove(&branch.id), period)
        });
        if !run.is_running() && run.ended_at.is_none() {
            // The row changes before the last event is written.
            let newest = run.root.events.as_ref().and_then(|read| read.newest_at);
            run.ended_at = Some(newest.unwrap_or_default().max(run.started_at));
        }
        Ok(own)
    }

    /// Asks for the newest event wherever the next change must show. The list of running stacks shows the rest.
    pub async fn has_changed(&self, seen: &StackRead) -> Result<bool> {
        for branch in places_to_listen(&seen.observation.run) {
            let Some(newest) = if_found(self.heat().events(&branch.into(), 1, &[]).await)? else { return Ok(true) };
            if newest.first().map(|event| &event.id) != branch.events.as_ref().and_then(|read| read.newest_id.as_ref())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same tree with the events of its finished nested stacks too.
    pub async fn with_whole_timeline(&self, seen: &StackRead) -> Result<StackRead> {
        let mut observation = Observation::clone(&seen.observation);
        let run = &mut observation.run;
        let unread: Vec<StackRef> =
            run.root.branches().into_iter().filter(|branch| branch.events.is_none()).map(Into::into).collect();
        let mut news = HashMap::new();
        // One at a time, which leaves the rest of the budget to the reads that matter.
        for stack in unread {
            let events = if_found(self.events_after(&stack, None).await)?.unwrap_or_default();
            news.insert(stack.id, events);
        }
        let period = run.period();
        run.root.change_each(&mut |branch| events::apply(branch, None, news.remove(&branch.id), period));
        Ok(StackRead { observation: Arc::new(observation), ..seen.clone() })
    }

    /// The same tree with newer evidence.
    pub async fn with_new_evidence(&self, seen: &StackRead) -> StackRead {
        let mut observation = Observation::clone(&seen.observation);
        let mut gaps =
            Gaps(observation.unchecked.iter().filter(|gap| gap.starts_with(PART_OF_TREE)).cloned().collect());
        Box::pin(self.add_evidence(&mut observation, &seen.row, false, &mut gaps)).await;
        observation.unchecked = gaps.0;
        // The last snapshot still holds the old tree, so an equal copy would double the memory.
        let observation =
            if observation == *seen.observation { seen.observation.clone() } else { Arc::new(observation) };
        StackRead { observation, evidence_at: self.now(), ..seen.clone() }
    }
}

impl StackRead {
    pub fn lacks_timeline(&self) -> bool {
        !self.is_summary_only && self.observation.run.root.branches().iter().any(|branch| branch.events.is_none())
    }
}

/// The stacks that hold a blocker, and the running ones in which nothing runs.
fn places_to_listen(run: &Run) -> Vec<&Branch> {
    let period = run.period();
    let mut running = vec![&run.root];
    run.root.visit(&mut |place| {
        running.extend(place.resource.nested.as_deref().filter(|_| period.is_held_by(place.resource)))
    });
    running.retain(|branch| {
        let mut holding = branch.resources.iter().filter(|resource| period.is_held_by(resource)).peekable();
        holding.peek().is_none() || holding.any(|resource| resource.nested.is_none() || resource.hook.is_some())
    });
    running
}

fn has_same_states(old: &Branch, new: &Branch) -> bool {
    let states = |branch: &Branch| {
        branch.resources.iter().map(|each| (each.name.clone(), each.action, each.status)).collect::<Vec<_>>()
    };
    states(old) == states(new)
}

fn is_settled(run: &Run, walk_began: Time) -> bool {
    let just_before = walk_began - Duration::from_secs(1);
    let mut is_settled = run
        .root
        .branches()
        .iter()
        .all(|branch| branch.events.as_ref().and_then(|read| read.newest_at) < Some(just_before));
    run.root.visit(&mut |place| {
        let resource = place.resource;
        let gets_id = matches!(
            resource.kind(),
            Kind::SoftwareDeployment | Kind::Server | Kind::Volume | Kind::LoadBalancer | Kind::RemoteStack
        );
        let is_young = resource.began_at.is_some_and(|began| walk_began.since(began) < ID_COMES_WITHIN);
        is_settled &= !(resource.status == Status::InProgress && gets_id && is_young && resource.physical_id.is_none());
    });
    is_settled
}

pub(super) fn set_times(run: &mut Run, row: &Listed, own_events: &[Event]) {
    let newest = |status| {
        own_events.iter().find(|event| (event.action, event.status) == (row.action, status)).map(|event| event.at)
    };
    // The legacy engine does not move `updated_time` for a DELETE.
    run.started_at =
        newest(Status::InProgress).filter(|&at| at.since(row.started_at) > ROW_IS_OLDER_BY).unwrap_or(row.started_at);
    if !run.is_running() {
        run.ended_at = newest(row.status).filter(|&at| at >= run.started_at).or(row.deleted_at);
    }
}
