//! Which incidents go when the history is full. The project that has the most gives way, so none can push out another's.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

/// Declared in the order in which a project gives them up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// Its stack has left the snapshot.
    Past,
    /// It has ended, and its stack is still in the snapshot.
    Recent,
    Open,
}

/// The places of the `excess` incidents to drop, of these projects' incidents in the order in which they were noticed.
pub fn to_drop<'a>(incidents: impl Iterator<Item = (&'a str, Hold)>, excess: usize) -> HashSet<usize> {
    if excess == 0 {
        return HashSet::new();
    }
    let mut by_project: HashMap<&str, Vec<_>> = HashMap::new();
    for (place, (project, hold)) in incidents.enumerate() {
        // One that is still in the snapshot would only be noticed again, so among those the newcomer is turned away.
        let turn = if hold == Hold::Past { place } else { usize::MAX - place };
        by_project.entry(project).or_default().push((Reverse((hold, turn)), place));
    }
    let mut queues: Vec<_> = by_project.into_values().collect();
    queues.iter_mut().for_each(|queue| queue.sort_unstable());
    let mut largest: BinaryHeap<_> =
        queues.iter().enumerate().filter_map(|(project, queue)| Some((queue.len(), *queue.last()?, project))).collect();
    let mut dropped = HashSet::new();
    while dropped.len() < excess
        && let Some((count, (_, place), project)) = largest.pop()
    {
        dropped.insert(place);
        if count > 1 {
            largest.push((count - 1, queues[project][count - 2], project));
        }
    }
    dropped
}
