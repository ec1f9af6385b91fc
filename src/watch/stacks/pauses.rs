//! Finds out whether a group in which nothing runs is pausing between the batches of a rolling update.
//!
//! Each batch is an action of its own for the group's nested stack, which is complete during the pause. So a group
//! that pauses is never the top of a running tree, and its policy is in the template of a stack within the tree.

use std::collections::HashMap;

use super::Watcher;
use crate::cloud::Result;
use crate::cloud::heat::StackRef;
use crate::model::observation::{Branch, Pause, Run};
use crate::model::status::Action;
use crate::text::Text;

/// For one read. The groups of any further stacks have a pause of unknown length until the next.
const MAX_TEMPLATES: usize = 10;

/// By the stack that holds the group, and by the group's name and action.
type Pauses = HashMap<Text, HashMap<(Text, Action), Pause>>;

impl Watcher {
    /// `before` is the last read of the same action.
    pub(super) async fn add_pauses(&self, run: &mut Run, before: Option<&Run>) -> Result<()> {
        let mut known = Pauses::new();
        for branch in before.into_iter().flat_map(|before| before.root.branches()) {
            for group in &branch.resources {
                if let Some(pause) = group.pause {
                    known.entry(branch.id.clone()).or_default().insert((group.name.clone(), group.action), pause);
                }
            }
        }
        mark(run, &known);
        let period = run.period();
        let unread = |branch: &Branch| {
            let groups = branch.resources.iter().filter(|each| each.pause.is_none() && each.is_idle_group(period));
            let groups: Vec<_> = groups.map(|group| (group.name.clone(), group.action)).collect();
            (!groups.is_empty()).then(|| (StackRef::from(branch), groups))
        };
        let wanted: Vec<_> = run.root.branches().into_iter().filter_map(unread).take(MAX_TEMPLATES).collect();
        let mut found = Pauses::new();
        for (stack, groups) in wanted {
            let pauses = match self.heat().pauses(&stack, &groups).await {
                Ok(pauses) => pauses,
                // The report says that the pause is unknown. That is better than no report.
                Err(error) => {
                    let what = format!("cannot read the template of stack {}: {error}", stack.id);
                    self.cloud.counters.went_on_without("template", what);
                    if error.is_outage() {
                        break;
                    }
                    vec![Pause { seconds: None }; groups.len()]
                }
            };
            found.insert(stack.id, groups.into_iter().zip(pauses).collect());
        }
        mark(run, &found);
        Ok(())
    }
}

fn mark(run: &mut Run, pauses: &Pauses) {
    run.root.change_each(&mut |branch| {
        let Some(pauses) = pauses.get(&branch.id) else { return };
        for group in &mut branch.resources {
            group.pause = pauses.get(&(group.name.clone(), group.action)).copied().or(group.pause);
        }
    });
}
