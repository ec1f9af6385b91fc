//! Totals over many incidents. Their JSON is a public contract.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;

use super::{Incident, Outcome, tenant};
use crate::model::cause::CauseId;
use crate::model::wording::{count, span};
use crate::text::Text;
use crate::time::Time;

/// Each list has its largest total first, and adds up to `incidents`.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub incidents: usize,
    pub first_noticed_at: Option<Time>,
    pub outcomes: Vec<OutcomeTotal>,
    pub causes: Vec<CauseTotal>,
    pub projects: Vec<ProjectTotal>,
    pub warning: Warning,
}

#[derive(Debug, Serialize)]
pub struct OutcomeTotal {
    pub outcome: Outcome,
    pub incidents: usize,
}

#[derive(Debug, Serialize)]
pub struct CauseTotal {
    /// The most decisive one of each incident. None where no cause was found.
    pub cause: Option<CauseId>,
    pub incidents: usize,
    pub projects: usize,
}

#[derive(Debug, Serialize)]
pub struct ProjectTotal {
    /// Empty for a cluster with no Magnum above it.
    pub project_id: Text,
    /// Its name if that is known, else its id, else the cluster's namespace.
    pub project: Text,
    pub incidents: usize,
    pub failures: usize,
}

/// How much time there was to act, before the incidents that failed or timed out.
#[derive(Debug, Serialize)]
pub struct Warning {
    /// The sum of the next three.
    pub failures: usize,
    pub warned: usize,
    /// They failed with no stall, so there was nothing to warn of.
    pub quick: usize,
    /// They stalled or timed out, and were noticed only afterwards.
    pub unwarned: usize,
    /// These two are of the `warned`.
    pub median_seconds: Option<u64>,
    pub shortest_seconds: Option<u64>,
}

impl Summary {
    pub fn of<'a>(incidents: impl IntoIterator<Item = &'a Incident>) -> Self {
        let all: Vec<&Incident> = incidents.into_iter().collect();
        let of_outcome = |(outcome, group): (_, Vec<_>)| OutcomeTotal { outcome, incidents: group.len() };
        let of_cause = |(cause, group): (_, Vec<&Incident>)| {
            let projects: HashSet<_> = group.iter().map(|incident| tenant(&incident.report.stack)).collect();
            CauseTotal { cause, incidents: group.len(), projects: projects.len() }
        };
        let of_project = |(key, group): (&Text, Vec<&Incident>)| ProjectTotal {
            project_id: group[0].report.stack.project_id.clone(),
            project: group.iter().find_map(|it| it.report.stack.project_name.as_ref()).unwrap_or(key).clone(),
            incidents: group.len(),
            failures: group.iter().filter(|incident| incident.has_failed()).count(),
        };
        Self {
            incidents: all.len(),
            first_noticed_at: all.iter().map(|incident| incident.noticed_at).min(),
            outcomes: grouped(&all, |incident| incident.outcome).map(of_outcome).collect(),
            causes: grouped(&all, Incident::cause).map(of_cause).collect(),
            projects: grouped(&all, |incident| tenant(&incident.report.stack)).map(of_project).collect(),
            warning: Warning::of(&all),
        }
    }
}

/// The largest group first. No group is empty.
fn grouped<'a, Key: Ord>(
    incidents: &[&'a Incident],
    key: impl Fn(&'a Incident) -> Key,
) -> impl Iterator<Item = (Key, Vec<&'a Incident>)> {
    let mut groups: BTreeMap<Key, Vec<&Incident>> = BTreeMap::new();
    for &incident in incidents {
        groups.entry(key(incident)).or_default().push(incident);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(group.len()));
    groups.into_iter()
}

impl Warning {
    fn of(incidents: &[&Incident]) -> Self {
        let failed: Vec<_> = incidents.iter().filter(|incident| incident.has_failed()).collect();
        let mut given: Vec<u64> = failed.iter().filter_map(|it| it.warning_seconds).filter(|&it| it > 0).collect();
        given.sort_unstable();
        let quick = failed.iter().filter(|incident| incident.is_quick()).count();
        Self {
            failures: failed.len(),
            warned: given.len(),
            quick,
            unwarned: failed.len() - given.len() - quick,
            median_seconds: given.get(given.len() / 2).copied(),
            shortest_seconds: given.first().copied(),
        }
    }

    /// Empty if nothing failed.
    pub fn sentences(&self) -> Vec<String> {
        let of_all = |number: usize| format!("{number} of {}", count(self.failures, "failure"));
        let length = |seconds| span(Duration::from_secs(seconds));
        let warned = self.median_seconds.zip(self.shortest_seconds).map(|(median, shortest)| {
            let least = if shortest < median { format!(", and at least {}", length(shortest)) } else { String::new() };
            let typically = if self.warned > 1 { "a median of " } else { "" };
            format!("{} came after {typically}{} of warning{least}.", of_all(self.warned), length(median))
        });
        let quick = (self.quick > 0).then(|| format!("{} came quickly, with no stall to warn of.", of_all(self.quick)));
        let unwarned = (self.unwarned > 0)
            .then(|| format!("{} followed a wait that was noticed only afterwards.", of_all(self.unwarned)));
        [warned, quick, unwarned].into_iter().flatten().collect()
    }
}
