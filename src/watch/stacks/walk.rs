//! Reads a stack's tree.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sample::{self, Known};
use super::{Content, Depth, Gaps, StackRead, Watcher, assemble, details, each, events};
use crate::cloud::heat::{Event, Listed, Registry, StackRef};
use crate::cloud::{Result, if_found};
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

impl Watcher {
    /// Reads the stack afresh. `previous` saves requests, and keeps evidence that cannot be read again.
    pub async fn walk(&self, row: &Listed, previous: Option<&StackRead>, depth: Depth) -> Result<StackRead> {
        let (read, own_event) = Box::pin(self.walk_once(row, previous, depth)).await?;
        // If the action ended during the walk, the tree may be the next action's and would read as progress.
        let has_moved_on =
            |event: &Event| event.at >= row.started_at && (event.action, event.status) != (row.action, row.status);
        if own_event.as_ref().is_some_and(has_moved_on)
            && let Some(newer) = self.heat().stack_by_id(&row.stack.id).await?
            && (newer.action, newer.status, newer.started_at) != (row.action, row.status, row.started_at)
        {
            return Ok(Box::pin(self.walk_once(&newer, previous, depth)).await?.0);
        }
        Ok(read)
    }

    /// Like `walk`, but spends one request on a stack that turns out to be abandoned.
    pub async fn walk_unless_abandoned(
        &self,
        row: &Listed,
        previous: Option<&StackRead>,
        depth: Depth,
    ) -> Result<StackRead> {
        match self.summary_if_abandoned(row).await? {
            Some(summary) => Ok(summary),
            None => self.walk(row, previous, depth).await,
        }
    }

    /// Also returns the newest new event of the stack itself.
    async fn walk_once(
        &self,
        row: &Listed,
        previous: Option<&StackRead>,
        depth: Depth,
    ) -> Result<(StackRead, Option<Event>)> {
        let (began, stopwatch) = (self.now(), Instant::now());
        // Only a tree that is read after the engines can show that one of them left it behind.
        let engines = self.caches.engines();
        let before = previous.map(|read| &*read.observation);
        let same_action = previous.filter(|read| read.content != Content::SummaryOnly && read.is_of_same_action(row));
        let (stack, registry, rows, own_events) = tokio::join!(
            self.profile(row, same_action),
            self.registry(row, same_action, depth),
            self.heat().resources(&row.stack),
            self.own_events(row)
        );
        let (stack, registry, own_events) = (stack?, registry?, own_events?);
        let aliases = registry.clone().unwrap_or_default();
        let mut gaps = Gaps::default();
        let mut run = self.outline(row).1;
        set_times(&mut run, row, &own_events);
        let has_end_event = run.ended_at.is_some();
        run.root = assemble::tree(&row.stack, unless_purged(row, rows)?, &aliases, &self.cloud.counters, &mut gaps);
        let known_tree = before.map(|before| &before.run.root);
        let own_event = self.add_events(&mut run, known_tree, same_action.is_none(), depth).await?;
        let (to_describe, has_more_to_describe) = self.waits_to_describe(&run, depth);
        let properties = self.read_details(&to_describe).await?;
        let is_describing = has_more_to_describe && !properties.is_empty();
        details::add(&mut run, properties);
        self.add_pauses(&mut run, same_action.map(|read| &read.observation.run)).await?;
        let earlier = self.earlier_failure(&run, &own_events, &aliases, before).await?;
        let is_settled = if run.is_running() { is_settled(&run, began) && !is_describing } else { has_end_event };
        let evidence = before.map(|before| before.evidence.clone()).unwrap_or_default();
        let mut observation = Observation { stack, run, earlier, evidence, ..Observation::default() };
        let content = if depth == Depth::Verdict {
            gaps.add("the evidence", "other stacks' verdicts go first, and it follows");
            Content::WithoutEvidence
        } else {
            self.add_evidence(&mut observation, row, true, &mut gaps).await;
            Content::Whole
        };
        observation.evidence.engines = if observation.run.is_running() { engines } else { None };
        let has_had_evidence = same_action.is_some_and(|read| !read.awaits_evidence);
        observation.unchecked = gaps.sentences;
        observation.observed_at = self.now();
        observation.read_seconds = u32::try_from(stopwatch.elapsed().as_secs()).unwrap_or(u32::MAX);
        let read = StackRead {
            row: row.clone(),
            observation: Arc::new(observation),
            is_settled,
            evidence_at: began,
            content,
            awaits_evidence: !has_had_evidence && (gaps.has_outage || content == Content::WithoutEvidence),
            registry,
        };
        Ok((read, own_event))
    }

    async fn profile(&self, row: &Listed, same_action: Option<&StackRead>) -> Result<Profile> {
        let project_name = self.project_name(&row.project_id);
        if let Some(read) = same_action {
            let profile = Profile { project_name: project_name.await, ..read.observation.stack.clone() };
            return Ok(self.with_magnums_word(profile, row).await);
        }
        let (placed, shown, project_name) =
            tokio::join!(self.placed_profile(row), self.heat().show(&row.stack), project_name);
        let shown = unless_purged(row, shown)?;
        let profile = Profile {
            project_name,
            timeout_mins: shown.timeout_mins,
            cluster_uuid: shown.cluster_uuid,
            parameters: shown.parameters,
            ..placed?
        };
        Ok(self.with_magnums_word(profile, row).await)
    }

    /// A verdict can do without it, since a wait's properties show what an alias stands for.
    async fn registry(
        &self,
        row: &Listed,
        same_action: Option<&StackRead>,
        depth: Depth,
    ) -> Result<Option<Arc<Registry>>> {
        let known = same_action.and_then(|read| read.registry.clone());
        if known.is_some() || depth == Depth::Verdict {
            return Ok(known);
        }
        Ok(Some(Arc::new(unless_purged(row, self.heat().registry(&row.stack).await)?)))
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

    async fn add_events(
        &self,
        run: &mut Run,
        before: Option<&Branch>,
        is_first_read: bool,
        depth: Depth,
    ) -> Result<Option<Event>> {
        let (period, now) = (run.period(), self.now());
        let known: Known = before.into_iter().flat_map(Branch::branches).map(|branch| (&branch.id, branch)).collect();
        let with_events = |id: &Text| known.get(id).copied().filter(|old| old.events.is_some());
        let wanted: Vec<StackRef> = self.branches_to_time(run, &known, depth).into_iter().map(Into::into).collect();
        let newest = |stack: &StackRef| with_events(&stack.id)?.events.as_ref()?.newest_id.clone();
        let reads = wanted.iter().map(|stack| self.events_after(stack, newest(stack))).collect();
        let mut news: HashMap<Text, Vec<Event>> = HashMap::new();
        for (stack, events) in wanted.iter().zip(each(reads).await) {
            // A nested stack may be deleted while we walk.
            let events = if stack.id == run.root.id { Some(events?) } else { if_found(events)? };
            news.extend(events.map(|events| (stack.id.clone(), events)));
        }
        let of_root = news.get(&run.root.id).map_or(&[][..], Vec::as_slice);
        let own = of_root.iter().find(|event| event.physical_id.as_ref() == Some(&run.root.id)).cloned();
        run.root.change_each(&mut |branch| {
            let new = news.remove(&branch.id);
            if new.is_some() || sample::is_timed(branch, &known) {
                events::apply(branch, with_events(&branch.id), new, period);
            } else {
                let old = known.get(&branch.id).copied();
                sample::time_by_lists(branch, old, is_first_read, period.ended_at.unwrap_or(now));
            }
        });
        if !run.is_running() && run.ended_at.is_none() {
            // The row changes before the last event is written.
            let newest = run.root.events.as_ref().and_then(|read| read.newest_at);
            run.ended_at = Some(newest.unwrap_or_default().max(run.started_at));
        }
        Ok(own)
    }
}

/// Heat purges most of a deleted stack, and then answers 404 for that.
fn unless_purged<T: Default>(row: &Listed, read: Result<T>) -> Result<T> {
    if row.deleted_at.is_some() { Ok(if_found(read)?.unwrap_or_default()) } else { read }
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
