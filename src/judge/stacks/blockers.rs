//! Finds the deepest resources that an action waits for, and what waits behind each.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::model::dependencies::Dependencies;
use crate::model::observation::{Branch, Period, Place, Resource, Run, Tries, path};
use crate::model::report::{FULLY_TRACED, Kind, MAX_HELD_UP, MAX_HELD_UP_BY_THE_REST};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

pub struct Waiting<'a> {
    pub resource: &'a Resource,
    pub branch: &'a Branch,
    pub path: Text,
    pub step: Text,
    pub alike: u32,
    pub alike_answered: u32,
    pub kind: Kind,
    pub since: Time,
    pub began_earlier: bool,
    /// Set once Heat has gone on to try again.
    pub tries: Option<&'a Tries>,
    /// Set for a group that is between two batches.
    pub pause_seconds: Option<u32>,
    pub holds_up: Vec<Text>,
}

impl Waiting<'_> {
    pub fn server_id(&self) -> Option<&Text> {
        match self.kind {
            Kind::Server => self.resource.physical_id.as_ref(),
            Kind::Hook => None,
            _ => self.resource.wait.as_ref()?.server_id.as_ref(),
        }
    }

    /// The longest that a delay or a pause is meant to last.
    pub fn meant_to_last(&self) -> Option<Duration> {
        let delay = || Some(self.resource.wait.as_ref()?.delay_seconds?.1);
        let seconds = self.pause_seconds.or_else(delay).filter(|_| self.kind == Kind::Delay)?;
        Some(Duration::from_secs(seconds.into()))
    }

    pub fn own_timeout(&self) -> Option<Duration> {
        let seconds = self.resource.wait.as_ref()?.timeout_seconds?;
        matches!(self.kind, Kind::WaitCondition | Kind::RemoteStack).then(|| Duration::from_secs(seconds.into()))
    }
}

/// Longest wait first.
pub fn find(run: &Run) -> Vec<Waiting<'_>> {
    let mut search = Search { period: run.period(), action: run.action, ancestors: Vec::new(), found: Vec::new() };
    search.descend(&run.root, &[]);
    search.found.sort_by(|a, b| (a.since, &a.path).cmp(&(b.since, &b.path)));
    for waiting in search.found.iter_mut().skip(FULLY_TRACED) {
        waiting.holds_up.truncate(MAX_HELD_UP_BY_THE_REST);
        waiting.holds_up.shrink_to_fit();
    }
    count_alike(run, &mut search.found);
    search.found
}

fn count_alike(run: &Run, waits: &mut [Waiting]) {
    let mut counts: HashMap<Text, (u32, u32)> = waits.iter().map(|waiting| (waiting.step.clone(), (0, 0))).collect();
    let types: HashSet<&Text> = waits.iter().map(|waiting| &waiting.resource.written_type).collect();
    run.root.visit(&mut |place| {
        if types.contains(&place.resource.written_type) {
            // In an update, a member that is complete may only be waiting for its batch.
            let is_of_this_action = run.action == Action::Create || place.resource.ended_at >= Some(run.started_at);
            let has_answered = u32::from(place.resource.was_answered() && is_of_this_action);
            counts
                .entry(place.step())
                .and_modify(|(all, answered)| (*all, *answered) = (*all + 1, *answered + has_answered));
        }
    });
    waits.iter_mut().for_each(|waiting| (waiting.alike, waiting.alike_answered) = counts[&waiting.step]);
}

/// The time of the newest event anywhere in the tree.
pub fn last_activity(run: &Run) -> Time {
    run.root.newest_event_at().unwrap_or_default().max(run.started_at)
}

/// The groups in which nothing runs, and which may be pausing for all that is known.
pub fn unknown_pauses(run: &Run) -> Vec<Text> {
    let mut paths = Vec::new();
    run.root.visit(&mut |place| {
        let group = place.resource;
        if group.is_idle_group(run.period()) && group.pause.and_then(|pause| pause.seconds).is_none() {
            paths.push(place.path());
        }
    });
    paths
}

struct Search<'a> {
    period: Period,
    action: Action,
    ancestors: Vec<&'a Resource>,
    found: Vec<Waiting<'a>>,
}

impl<'a> Search<'a> {
    /// `held_above` is what waits behind the containers of this branch.
    fn descend(&mut self, branch: &'a Branch, held_above: &[Text]) {
        let mut dependencies = None;
        let mut paths = HashMap::new();
        for (at, resource) in branch.resources.iter().enumerate() {
            let is_holding = self.period.is_held_by(resource);
            let mut holds_up = Vec::new();
            if is_holding {
                let dependencies = dependencies.get_or_insert_with(|| Dependencies::of(branch, self.action));
                holds_up = self.behind(at, branch, dependencies, &mut paths);
                holds_up.extend(held_above.iter().take(MAX_HELD_UP - holds_up.len()).cloned());
            }
            let known = self.found.len();
            if let Some(nested) = &resource.nested
                && (is_holding || self.period.ended_at.is_none())
            {
                self.ancestors.push(resource);
                self.descend(nested, &holds_up);
                self.ancestors.pop();
            }
            if is_holding
                && self.found.len() == known
                && let Some(waiting) = self.as_waiting(resource, branch)
            {
                self.found.push(Waiting { holds_up, ..waiting });
            }
        }
    }

    /// For a resource that holds the action up, with nothing below it to show for that.
    fn as_waiting(&self, resource: &'a Resource, branch: &'a Branch) -> Option<Waiting<'a>> {
        let hook = resource.hook.as_ref().filter(|hook| hook.since >= self.period.started_at);
        let pause_seconds = resource.pause.and_then(|pause| pause.seconds);
        let pause_seconds =
            pause_seconds.filter(|&seconds| seconds > 0 && hook.is_none() && resource.is_idle_group(self.period));
        // Any other container is only between two steps.
        let stands_for_itself = hook.is_some() || pause_seconds.is_some() || resource.status == Status::Failed;
        if resource.is_container() && !stands_for_itself {
            return None;
        }
        let (kind, began, began_earlier) = if let Some(hook) = hook {
            (Kind::Hook, Some(hook.since), false)
        } else if pause_seconds.is_some() {
            let last_batch_ended = resource.nested.as_deref().and_then(Branch::newest_event_at);
            (Kind::Delay, last_batch_ended.max(resource.began_at), false)
        } else {
            (resource.kind(), resource.began_at, resource.began_earlier)
        };
        // A new action restarts the clock, even for a resource that the last one left running.
        let since = began.unwrap_or_default().max(self.period.started_at);
        let place = Place { resource, branch, ancestors: &self.ancestors };
        Some(Waiting {
            resource,
            branch,
            path: place.path(),
            step: place.step(),
            alike: 1,
            alike_answered: 0,
            kind,
            since,
            began_earlier: began_earlier && since > self.period.started_at,
            tries: resource.tries.as_deref().filter(|tries| tries.count > 1 || resource.status == Status::InProgress),
            pause_seconds,
            holds_up: Vec::new(),
        })
    }

    /// The paths that wait for `first` in its own stack: the real work before the plumbing, then the nearest.
    /// `paths` keeps those that have been joined, by name.
    fn behind(
        &self,
        first: usize,
        branch: &Branch,
        dependencies: &Dependencies,
        paths: &mut HashMap<Text, Text>,
    ) -> Vec<Text> {
        let mut seen = HashSet::from([first]);
        let mut queue = vec![first];
        let mut visited = 0;
        while let Some(&at) = queue.get(visited) {
            let room = MAX_HELD_UP + 1 - queue.len();
            queue.extend(dependencies.after[at].iter().filter(|&&next| seen.insert(next)).take(room));
            visited += 1;
        }
        let mut held: Vec<&Resource> = queue[1..].iter().map(|&at| &branch.resources[at]).collect();
        held.sort_by_key(|resource| !resource.is_group() && resource.kind() == Kind::Other);
        let mut path_of =
            |name: &Text| paths.entry(name.clone()).or_insert_with(|| path(&self.ancestors, name)).clone();
        held.iter().map(|resource| path_of(&resource.name)).collect()
    }
}
