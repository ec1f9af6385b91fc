//! The order in which an action works through one stack's resources.

use std::collections::HashMap;

use super::observation::Branch;
use super::status::Action;

/// Resources go by their index in the branch.
pub struct Dependencies {
    /// For each resource, those that must end before it begins.
    pub before: Vec<Vec<usize>>,
    /// For each resource, those that wait for it, by name.
    pub after: Vec<Vec<usize>>,
}

impl Dependencies {
    pub fn of(branch: &Branch, action: Action) -> Self {
        let resources = &branch.resources;
        let works_backwards = matches!(action, Action::Delete | Action::Suspend);
        let index: HashMap<_, _> = resources.iter().enumerate().map(|(at, resource)| (&resource.name, at)).collect();
        let mut before = vec![Vec::new(); resources.len()];
        let mut after = before.clone();
        for (at, resource) in resources.iter().enumerate() {
            for &dependent in resource.required_by.iter().filter_map(|name| index.get(name)) {
                let (first, then) = if works_backwards { (dependent, at) } else { (at, dependent) };
                before[then].push(first);
                after[first].push(then);
            }
        }
        // Heat's order changes from call to call.
        for waiting in &mut after {
            waiting.sort_unstable_by_key(|&at| &resources[at].name);
        }
        Self { before, after }
    }
}
