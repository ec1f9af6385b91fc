//! Finds the replaced deployments that the legacy engine is still deleting.
//!
//! It moves a replaced resource to a backup stack, which no list, resource or event shows. Only the old server's
//! deployment records tell that the update waits for a guest.

use std::collections::BTreeMap;

use crate::cloud::Result;
use crate::cloud::heat::StackRef;
use crate::model::observation::{Branch, Observation, Replaced, Resource, Run, Wait};
use crate::model::report::Kind;
use crate::model::status::{Action, Status};
use crate::watch::stacks::{Gaps, Watcher};

const WHAT: &str = "the deployments that this update replaced";
/// In the whole tree.
const MAX_LOOKED_UP: usize = 10;

impl Watcher {
    /// Adds each such deployment to the tree, beside its replacement. It asks only while nothing else is running.
    pub(super) async fn add_replaced_deployments(&self, observation: &mut Observation, reread: bool, gaps: &mut Gaps) {
        let Observation { run, evidence, .. } = observation;
        let mut before = std::mem::take(&mut evidence.replaced);
        remove(run, &before);
        let mut room = MAX_LOOKED_UP;
        for (branch, mut created) in idle_after_creating(run) {
            if created.len() > room {
                gaps.add(WHAT, format_args!("only {MAX_LOOKED_UP} are looked up"));
                created.truncate(room);
            }
            if created.is_empty() {
                break;
            }
            room -= created.len();
            let known = before.remove(&branch.id);
            let found = if reread || known.is_none() {
                gaps.take(WHAT, self.predecessors(branch, &created).await)
            } else {
                None
            };
            let since_of =
                |old: &Replaced| known.iter().flatten().find(|known| known.record_id == old.record_id)?.deleting_since;
            let Some(mut replaced) = found.or_else(|| known.clone()) else { continue };
            for old in &mut replaced {
                old.deleting_since = match gaps.take(WHAT, self.heat().deployments(&old.server_id).await) {
                    Some(records) => records
                        .iter()
                        .find(|record| record.id == old.record_id && record.status == Status::InProgress)
                        .map(|record| record.changed_at)
                        .filter(|&since| since >= run.started_at),
                    None => since_of(old),
                };
            }
            evidence.replaced.insert(branch.id.clone(), replaced);
        }
        insert(run, &evidence.replaced);
    }

    /// What these resources were before, going by their events.
    async fn predecessors(&self, branch: &Branch, created: &[&Resource]) -> Result<Vec<Replaced>> {
        let stack = StackRef::from(branch);
        let events = self.events_after(&stack, None).await?;
        let mut found = Vec::new();
        for resource in created {
            let last_as_another = events.iter().find(|event| {
                event.resource_name == resource.name
                    && event.physical_id != resource.physical_id
                    && event.status != Status::InProgress
                    && event.action != Action::Signal
            });
            if let Some(event) = last_as_another.filter(|event| event.action != Action::Delete)
                && let Some(record_id) = event.physical_id.clone()
                && let Some(server_id) = self.heat().properties(&stack, &resource.name, &event.id).await?.server
            {
                found.push(Replaced {
                    resource_name: resource.name.clone(),
                    record_id,
                    server_id,
                    deleting_since: None,
                });
            }
        }
        Ok(found)
    }
}

/// If an unfinished update waits for nothing: each stack in which it stands still, with the deployments that it made.
fn idle_after_creating(run: &Run) -> Vec<(&Branch, Vec<&Resource>)> {
    if !matches!(run.action, Action::Update | Action::Rollback) || run.status == Status::Complete {
        return Vec::new();
    }
    let period = run.period();
    let (mut unfinished, mut has_blocker) = (vec![&run.root], false);
    run.root.visit(&mut |place| {
        if period.is_held_by(place.resource) {
            has_blocker |= place.resource.nested.is_none();
            unfinished.extend(place.resource.nested.as_deref());
        }
    });
    let is_new = |resource: &&Resource| {
        resource.kind() == Kind::SoftwareDeployment
            && resource.action == Action::Create
            && resource.began_at >= Some(run.started_at)
    };
    unfinished
        .into_iter()
        .filter(|branch| !has_blocker && !branch.resources.iter().any(|resource| period.is_held_by(resource)))
        .map(|branch| (branch, branch.resources.iter().filter(is_new).collect::<Vec<_>>()))
        .filter(|(_, created)| !created.is_empty())
        .collect()
}

type ByStack = BTreeMap<crate::text::Text, Vec<Replaced>>;

fn insert(run: &mut Run, replaced: &ByStack) {
    run.root.change_each(&mut |branch| {
        for old in replaced.get(&branch.id).into_iter().flatten().filter(|old| old.deleting_since.is_some()) {
            let Some(at) = branch.resources.iter().position(|new| new.name == old.resource_name) else { continue };
            let new = &branch.resources[at];
            let resource = Resource {
                name: new.name.clone(),
                written_type: new.written_type.clone(),
                real_type: new.real_type.clone(),
                action: Action::Delete,
                status: Status::InProgress,
                physical_id: Some(old.record_id.clone()),
                began_at: old.deleting_since,
                wait: Some(Box::new(Wait {
                    looks_like: Some(new.kind()),
                    server_id: Some(old.server_id.clone()),
                    ..Wait::default()
                })),
                ..Resource::default()
            };
            // Before its replacement, since the next walk carries over the marks of the last of each name.
            branch.resources.insert(at, resource);
        }
    });
}

fn remove(run: &mut Run, replaced: &ByStack) {
    run.root.change_each(&mut |branch| {
        for old in replaced.get(&branch.id).into_iter().flatten().filter(|old| old.deleting_since.is_some()) {
            branch.resources.retain(|resource| resource.physical_id.as_ref() != Some(&old.record_id));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cause::CauseId;
    use crate::testing::scenes::*;
    use crate::watch::stacks::events;

    /// An update that has made `deploy` anew, and shows nothing more.
    fn idle() -> Observation {
        let mut observation = running(vec![resource("deploy", DEPLOYMENT, "CREATE_COMPLETE", 1)]);
        observation.run.action = Action::Update;
        observation
    }

    #[test]
    fn only_an_update_that_stands_still_after_making_a_deployment_costs_requests() {
        let looks = |change: &dyn Fn(&mut Run)| {
            let mut run = idle().run;
            change(&mut run);
            idle_after_creating(&run).len()
        };
        assert_eq!(looks(&|_| {}), 1);
        assert_eq!(looks(&|run| run.action = Action::Create), 0);
        assert_eq!(looks(&|run| run.status = Status::Complete), 0);
        assert_eq!(looks(&|run| run.started_at = at(2)), 0);
        assert_eq!(looks(&|run| run.root.resources.push(deployment("other", 1))), 0);
    }

    #[test]
    fn the_old_deployment_is_the_blocker_and_leaves_no_trace_in_the_next_tree() {
        let old = Replaced {
            resource_name: "deploy".into(),
            record_id: "old".into(),
            server_id: "vm".into(),
            deleting_since: Some(at(2)),
        };
        let (replaced, mut observation) = (ByStack::from([("id".into(), vec![old])]), idle());
        assert_eq!(report(&observation, 30).causes[0].id, CauseId::HeatLostWork);
        insert(&mut observation.run, &replaced);
        let judged = report(&observation, 30);
        assert_eq!(
            (judged.blockers[0].path.as_str(), judged.blockers[0].since, judged.causes),
            ("deploy", at(2), vec![])
        );

        let mut next = idle().run;
        events::apply(&mut next.root, Some(&observation.run.root), None, observation.run.period());
        remove(&mut observation.run, &replaced);
        assert_eq!((next, observation.run), (idle().run, idle().run));
    }
}
