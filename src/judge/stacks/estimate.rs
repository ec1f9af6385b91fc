//! When a stack would finish if every step that is left took its usual time.

use std::time::Duration;

use crate::model::dependencies::Dependencies;
use crate::model::observation::{Branch, Place, Resource, Run, UsualTimes};
use crate::model::status::Action;
use crate::time::Time;

/// None unless every step that is left has a usual time. Only a CREATE shows which steps are left.
pub fn finish(run: &Run, usual: &UsualTimes, now: Time) -> Option<Time> {
    if run.action == Action::Create { finish_of(&run.root, &mut Vec::new(), usual, now) } else { None }
}

fn finish_of<'a>(branch: &'a Branch, ancestors: &mut Vec<&'a Resource>, usual: &UsualTimes, now: Time) -> Option<Time> {
    let resources = &branch.resources;
    let Dependencies { before, after } = Dependencies::of(branch, Action::Create);
    let mut unmet: Vec<usize> = before.iter().map(Vec::len).collect();
    let mut ready: Vec<usize> = (0..resources.len()).filter(|&at| unmet[at] == 0).collect();
    let mut starts = vec![now; resources.len()];
    let mut latest = now;
    while let Some(at) = ready.pop() {
        let resource = &resources[at];
        let end = if resource.is_complete() {
            now
        } else if resource.hook.is_some() {
            return None;
        } else if let Some(nested) = resource.nested.as_deref().filter(|nested| !nested.resources.is_empty()) {
            ancestors.push(resource);
            let end = finish_of(nested, ancestors, usual, now);
            ancestors.pop();
            end?
        } else {
            let seconds = *usual.steps.get(&Place { resource, branch, ancestors }.step())?;
            (resource.began_at.unwrap_or(starts[at]) + Duration::from_secs(seconds.into())).max(now)
        };
        latest = latest.max(end);
        for &dependent in &after[at] {
            starts[dependent] = starts[dependent].max(end);
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.push(dependent);
            }
        }
    }
    Some(latest)
}
