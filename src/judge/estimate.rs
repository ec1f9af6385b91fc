//! When a stack would finish if every step that is left took its usual time.

use std::collections::HashMap;
use std::time::Duration;

use crate::observation::{Branch, Place, Resource, Run, UsualTimes};
use crate::state::Action;
use crate::time::Time;

/// None unless every step that is left has a usual time. Only a CREATE shows which steps are left.
pub fn finish(run: &Run, usual: &UsualTimes, now: Time) -> Option<Time> {
    (run.action == Action::Create).then(|| finish_of(&run.root, &mut Vec::new(), usual, now))?
}

fn finish_of<'a>(branch: &'a Branch, ancestors: &mut Vec<&'a Resource>, usual: &UsualTimes, now: Time) -> Option<Time> {
    let resources = &branch.resources;
    let index: HashMap<_, _> = resources.iter().enumerate().map(|(at, resource)| (&resource.name, at)).collect();
    let dependents = |at: usize| resources[at].required_by.iter().filter_map(|name| index.get(name).copied());
    let mut unmet = vec![0_usize; resources.len()];
    (0..resources.len()).flat_map(dependents).for_each(|dependent| unmet[dependent] += 1);
    let mut ready: Vec<usize> = (0..resources.len()).filter(|&at| unmet[at] == 0).collect();
    let mut starts = vec![now; resources.len()];
    let mut latest = now;
    while let Some(at) = ready.pop() {
        let resource = &resources[at];
        let end = match resource.nested.as_deref() {
            _ if resource.is_complete() => now,
            _ if resource.hook.is_some() => return None,
            Some(nested) if !nested.resources.is_empty() => {
                ancestors.push(resource);
                let end = finish_of(nested, ancestors, usual, now);
                ancestors.pop();
                end?
            }
            _ => {
                let seconds = *usual.steps.get(&Place { resource, branch, ancestors }.step())?;
                (resource.began_at.unwrap_or(starts[at]) + Duration::from_secs(seconds.into())).max(now)
            }
        };
        latest = latest.max(end);
        for dependent in dependents(at) {
            starts[dependent] = starts[dependent].max(end);
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                ready.push(dependent);
            }
        }
    }
    Some(latest)
}
