//! Which of a stack's waits are looked into.

use super::{Gaps, Watcher};
use crate::cloud::Limit;
use crate::model::observation::{Branch, Resource, Run};
use crate::model::report::Kind;

/// For one read, the longest waits first.
const MAX_LOOKED_INTO: usize = 200;

/// A resource and the stack that it is in.
pub type Located<'a> = (&'a Branch, &'a Resource);

impl Watcher {
    /// The blockers whose guests and other evidence are read, the longest wait first.
    pub(super) fn waits_to_look_into<'a>(&self, run: &'a Run, gaps: &mut Gaps) -> Vec<Located<'a>> {
        let mut blockers = Vec::new();
        run.root.visit(&mut |place| {
            let resource = place.resource;
            if run.period().is_held_by(resource) && !resource.is_container() && resource.hook.is_none() {
                blockers.push((place.branch, resource));
            }
        });
        blockers.sort_by_key(|(_, resource)| resource.began_at);
        if blockers.len() > MAX_LOOKED_INTO {
            blockers.truncate(MAX_LOOKED_INTO);
            self.cloud.counters.cut(Limit::Details);
            gaps.add("the newer blockers", format_args!("only the {MAX_LOOKED_INTO} longest waits are looked into"));
        }
        blockers
    }

    /// The blockers whose properties are to be read now.
    pub(super) fn waits_to_describe<'a>(&self, run: &'a Run) -> Vec<Located<'a>> {
        let mut wanted = Vec::new();
        run.root.visit(&mut |place| {
            let resource = place.resource;
            // A server's properties hold its user data, and nothing that we need.
            let is_plain = !resource.is_container() && resource.kind() != Kind::Server;
            if resource.wait.is_none() && resource.began_event.is_some() && is_plain {
                wanted.push((place.branch, resource));
            }
        });
        if wanted.len() > MAX_LOOKED_INTO {
            wanted.sort_by_key(|(_, resource)| resource.began_at);
            wanted.truncate(MAX_LOOKED_INTO);
            self.cloud.counters.cut(Limit::Details);
        }
        wanted
    }
}
