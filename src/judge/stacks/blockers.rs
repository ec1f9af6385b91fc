//! Finds the deepest resources that an action waits for, and what waits behind each.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::model::dependencies::Dependencies;
use crate::model::observation::{Branch, Period, Place, Resource, Run, path};
use crate::model::report::{Kind, MAX_HELD_UP};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

pub struct Waiting<'a> {
    pub resource: &'a Resource,
    pub branch: &'a Branch,
    pub path: Text,
    pub step: Text,
    pub alike: u32,
    pub kind: Kind,
    pub since: Time,
    pub began_earlier: bool,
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
    count_alike(run, &mut search.found);
    search.found
}

fn count_alike(run: &Run, waits: &mut [Waiting]) {
    let mut counts: HashMap<Text, u32> = waits.iter().map(|waiting| (waiting.step.clone(), 0)).collect();
    let types: HashSet<&Text> = waits.iter().map(|waiting| &waiting.resource.written_type).collect();
    run.root.visit(&mut |place| {
        if types.contains(&place.resource.written_type) {
            counts.entry(place.step()).and_modify(|count| *count += 1);
        }
    });
    waits.iter_mut().for_each(|waiting| waiting.alike = counts[&waiting.step]);
}

/// The time of the newest event anywhere in the tree.
pub fn last_activity(run: &Run) -> Time {
    let newest = run.root.branches().into_iter().filter_map(|branch| branch.events.as_ref()?.newest_at).max();
    newest.unwrap_or_default().max(run.started_at)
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
        for (at, resource) in branch.resources.iter().enumerate() {
            let is_holding = self.period.is_held_by(resource);
            let mut holds_up = Vec::new();
            if is_holding {
                let dependencies = dependencies.get_or_insert_with(|| Dependencies::of(branch, self.action));
                holds_up = self.behind(at, branch, dependencies);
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
            let hook = resource.hook.as_ref().filter(|hook| hook.since >= self.period.started_at);
            // A container counts only when it is paused, or has failed with nothing below to show for it.
            let stands_for_itself = !resource.is_container() || hook.is_some() || resource.status == Status::Failed;
            if is_holding && stands_for_itself && self.found.len() == known {
                let place = Place { resource, branch, ancestors: &self.ancestors };
                let began = hook.map(|hook| hook.since).or(resource.began_at).unwrap_or_default();
                self.found.push(Waiting {
                    resource,
                    branch,
                    path: place.path(),
                    step: place.step(),
                    alike: 1,
                    kind: if hook.is_some() { Kind::Hook } else { resource.kind() },
                    // A new action restarts the clock, even for a resource that the last one left running.
                    since: began.max(self.period.started_at),
                    began_earlier: resource.began_earlier && hook.is_none() && began > self.period.started_at,
                    holds_up,
                });
            }
        }
    }

    /// The paths that wait for `first` in its own stack: the real work before the plumbing, then the nearest.
    fn behind(&self, first: usize, branch: &Branch, dependencies: &Dependencies) -> Vec<Text> {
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
        held.iter().map(|resource| path(&self.ancestors, &resource.name)).collect()
    }
}
