//! Which of a tree's waits are timed and looked into. The daemon takes a sample of a large group, so that what one stack
//! costs in a poll does not grow with its size.

use std::collections::{HashMap, HashSet};

use super::{Depth, Gaps, Watcher};
use crate::cloud::Limit;
use crate::model::observation::{Branch, Period, Resource, Run};
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;

/// Up to this many waits, or stacks that hold them, the daemon reads them all.
const FEW: usize = 16;
/// Of more, it follows this many of the longest, and in each walk times as many others.
const SAMPLE: usize = 5;
/// For a command, which reads a stack once.
const MAX_LOOKED_INTO: usize = 200;

/// A resource and the stack that it is in.
pub type Located<'a> = (&'a Branch, &'a Resource);
/// The branches of the last read, by id.
pub type Known<'a> = HashMap<&'a Text, &'a Branch>;

/// It is in progress, or has just failed, and no nested stack stands behind it.
fn is_waiting_leaf(period: Period, resource: &Resource) -> bool {
    period.is_held_by(resource) && (resource.nested.is_none() || resource.hook.is_some())
}

/// When the branch's longest wait began, as far as is known.
fn longest_wait(period: Period, branch: &Branch) -> Option<Time> {
    branch.resources.iter().filter(|resource| is_waiting_leaf(period, resource)).filter_map(|leaf| leaf.began_at).min()
}

fn has_same_states(old: &Branch, new: &Branch) -> bool {
    let state = |resource: &Resource| (resource.name.clone(), resource.action, resource.status);
    old.resources.iter().map(state).eq(new.resources.iter().map(state))
}

/// Its events have been read, and its resources have not moved since.
pub fn is_timed(branch: &Branch, known: &Known) -> bool {
    known.get(&branch.id).is_some_and(|old| old.events.is_some() && has_same_states(old, branch))
}

impl Watcher {
    /// The stacks of a freshly listed tree whose events are read now.
    pub(super) fn branches_to_time<'a>(&self, run: &'a Run, known: &Known, depth: Depth) -> Vec<&'a Branch> {
        let period = run.period();
        let (mut active, mut at_rest) = (vec![&run.root], Vec::new());
        run.root.visit(&mut |place| {
            let Some(nested) = place.resource.nested.as_deref() else { return };
            let has_times = known.get(&nested.id).is_some_and(|old| old.events.is_some());
            let runs_inside = nested.resources.iter().any(|inner| inner.status == Status::InProgress);
            if period.is_held_by(place.resource) || runs_inside {
                active.push(nested);
            } else if !is_timed(nested, known) && (has_times || depth == Depth::Timeline) {
                at_rest.push(nested);
            }
        });
        let has_waits = |branch: &&Branch| branch.resources.iter().any(|resource| is_waiting_leaf(period, resource));
        let is_idle = |branch: &&Branch| !branch.resources.iter().any(|resource| period.is_held_by(resource));
        if depth == Depth::Verdict && active.iter().any(has_waits) {
            active.retain(|branch| has_waits(branch) || is_idle(branch));
            at_rest.clear();
        }
        if !self.takes_samples || active.len() + at_rest.len() <= FEW {
            return [active, at_rest].concat();
        }
        // The root and the groups come first in the tree, and their events show a hook or a pause.
        let holds_stacks = |branch: &&Branch| branch.resources.iter().any(|resource| resource.nested.is_some());
        let is_above = |branch: &&Branch| branch.id == run.root.id || (holds_stacks(branch) && !has_waits(branch));
        // One in which nothing runs is timed by its newest event, and by nothing else.
        active.sort_by_key(|branch| (branch.id != run.root.id, !is_idle(branch)));
        let (mut chosen, mut members): (Vec<_>, Vec<_>) =
            active.into_iter().partition(|branch| is_above(branch) || is_idle(branch));
        chosen.truncate(SAMPLE);
        // Of members first seen together, the one that has got least far is the likeliest to be stuck.
        members.sort_by_cached_key(|branch| {
            let old = known.get(&branch.id).filter(|old| has_same_states(old, branch));
            let since = old.and_then(|old| longest_wait(period, old));
            (since.is_none(), since, branch.resources.iter().filter(|resource| resource.is_complete()).count())
        });
        let others = members.split_off(members.len().min(SAMPLE));
        chosen.extend(members);
        chosen.extend(others.into_iter().filter(|branch| !is_timed(branch, known)).take(SAMPLE));
        chosen
    }

    /// Where the next change must show: the stacks that hold a blocker, and the running ones in which nothing runs.
    pub(super) fn branches_to_listen_to<'a>(&self, run: &'a Run) -> Vec<&'a Branch> {
        let period = run.period();
        let mut running = vec![&run.root];
        run.root.visit(&mut |place| {
            if period.is_held_by(place.resource) {
                running.extend(place.resource.nested.as_deref());
            }
        });
        running.retain(|branch| {
            let is_idle = !branch.resources.iter().any(|resource| period.is_held_by(resource));
            let has_waits = branch.resources.iter().any(|resource| is_waiting_leaf(period, resource));
            branch.events.is_some() && (is_idle || has_waits)
        });
        if self.takes_samples && running.len() > FEW {
            // The verdict rests on the longest waits. Any other member shows in the list of stacks when it ends.
            running.sort_by_cached_key(|branch| {
                let since = longest_wait(period, branch);
                (since.is_none(), since, branch.resources.iter().filter(|resource| resource.is_complete()).count())
            });
            running.truncate(SAMPLE);
        }
        running
    }

    /// The blockers whose guests and other evidence are read, the longest wait first.
    pub(super) fn waits_to_look_into<'a>(&self, run: &'a Run, gaps: &mut Gaps) -> Vec<Located<'a>> {
        let mut blockers = Vec::new();
        run.root.visit(&mut |place| {
            let resource = place.resource;
            if run.period().is_held_by(resource) && !resource.is_container() && resource.hook.is_none() {
                blockers.push((place.step(), (place.branch, resource)));
            }
        });
        let total = blockers.len();
        blockers.retain(|(_, (branch, _))| branch.events.is_some());
        blockers.sort_by_key(|(_, (_, resource))| resource.began_at);
        let most = if self.takes_samples && total > FEW { SAMPLE } else { MAX_LOOKED_INTO };
        if blockers.len() > most {
            // The longest wait of each step goes first, so that a crowd of workers does not hide a master.
            let mut steps = HashSet::new();
            let (firsts, rest): (Vec<_>, Vec<_>) =
                blockers.into_iter().partition(|(step, _)| steps.insert(step.clone()));
            blockers = firsts.into_iter().chain(rest).take(most).collect();
            blockers.sort_by_key(|(_, (_, resource))| resource.began_at);
        }
        if blockers.len() < total {
            self.cloud.counters.cut(Limit::Details);
            let more = if self.takes_samples { "; `heat-watchdog explain` looks into more" } else { "" };
            gaps.add(
                "the newer blockers",
                format_args!("only the {} longest waits are looked into{more}", blockers.len()),
            );
        }
        blockers.into_iter().map(|(_, located)| located).collect()
    }

    /// The blockers whose properties are read now, and whether that leaves out some on which the verdict rests.
    pub(super) fn waits_to_describe<'a>(&self, run: &'a Run, depth: Depth) -> (Vec<Located<'a>>, bool) {
        let is_wanted = |resource: &Resource| resource.wait.is_none() && resource.began_event.is_some();
        let mut wanted = Vec::new();
        run.root.visit(&mut |place| {
            // These have a timeout or a length of their own. A resource of no known kind may be an alias of one.
            let is_timed_by_itself =
                matches!(place.resource.kind(), Kind::WaitCondition | Kind::Delay | Kind::RemoteStack | Kind::Other);
            if is_timed_by_itself && is_wanted(place.resource) && !place.resource.is_container() {
                wanted.push((place.branch, place.resource));
            }
        });
        let most = if self.takes_samples { FEW } else { MAX_LOOKED_INTO };
        let is_cut = wanted.len() > most;
        wanted.sort_by_key(|(_, resource)| (resource.kind() == Kind::Other, resource.began_at));
        wanted.truncate(most);
        if depth != Depth::Verdict {
            // A server's properties hold its user data, and nothing that we need.
            let is_described = |kind| matches!(kind, Kind::SoftwareDeployment | Kind::Volume | Kind::LoadBalancer);
            let looked_into = self.waits_to_look_into(run, &mut Gaps::default());
            wanted.extend(looked_into.into_iter().filter(|(_, wait)| is_wanted(wait) && is_described(wait.kind())));
        }
        (wanted, is_cut)
    }
}

/// Times the waits of a branch whose events were not read, from the lists alone. Each counts from when it was first seen,
/// which is never too early. `old` is the branch at the last read, and `is_first_read` is true if there was none.
pub fn time_by_lists(branch: &mut Branch, old: Option<&Branch>, is_first_read: bool, now: Time) {
    let olds: HashMap<_, _> = old.iter().flat_map(|old| &old.resources).map(|old| (&old.name, old)).collect();
    for resource in branch.resources.iter_mut().filter(|resource| resource.status == Status::InProgress) {
        let before = olds.get(&resource.name);
        match before.filter(|before| (before.action, before.status) == (resource.action, resource.status)) {
            Some(before) if before.began_at.is_some() => {
                resource.began_at = before.began_at;
                resource.began_earlier = before.began_earlier;
            }
            _ => {
                resource.began_at = Some(now);
                resource.began_earlier = is_first_read;
            }
        }
    }
}
