//! Everything that was read about one stack: plain data, with no secret in it.
//!
//! Recordings store these types, so a field may be added with a default, but never renamed or removed.

mod engines;
mod evidence;
mod guest;
mod network;
pub mod recording;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::engines::*;
pub use self::evidence::*;
pub use self::guest::*;
pub use self::network::*;
pub use self::tree::*;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// By Heat's clock.
    pub observed_at: Time,
    /// How long the read took. The tree is read first, so it may lack what Heat did in that time.
    #[serde(default)]
    pub read_seconds: u32,
    pub stack: Profile,
    pub run: Run,
    /// The action before `run`, if that one failed, rebuilt from its events.
    pub earlier: Option<Box<Run>>,
    #[serde(default)]
    pub evidence: Evidence,
    pub usual: Option<Arc<UsualTimes>>,
    /// What could not be read, with the reason.
    #[serde(default)]
    pub unchecked: Vec<Text>,
}

/// What stays the same through one action of a root stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub id: Text,
    pub name: Text,
    pub project_id: Text,
    pub project_name: Option<Text>,
    pub region: Text,
    #[serde(default)]
    pub tags: Vec<Text>,
    pub timeout_mins: Option<u32>,
    pub cluster_uuid: Option<Text>,
    /// From Magnum's own record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<Text>,
    #[serde(default)]
    pub parameters: Parameters,
    /// Set for a nested stack that acts while its root is at rest. `name` is then the root's, with the path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Box<Root>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub id: Text,
    pub name: Text,
}

/// What the settings' patterns are matched against, whatever kind of thing is watched.
#[derive(Clone, Copy, Default)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub project_id: &'a str,
    pub project_name: Option<&'a str>,
    pub tags: &'a [Text],
    pub is_magnum: bool,
}

/// One action of a root stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub action: Action,
    pub status: Status,
    pub reason: Option<Text>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub root: Branch,
}

/// How long the steps of one action of one shape of template take when they succeed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsualTimes {
    /// Seconds, by [`Place::step`]. A container is a step too.
    pub steps: BTreeMap<Text, u32>,
}

/// An action's state and times, apart from its tree.
#[derive(Clone, Copy)]
pub struct Period {
    pub status: Status,
    pub started_at: Time,
    pub ended_at: Option<Time>,
}

impl Period {
    /// The action waits for this resource, or did at its end, or failed by it.
    pub fn is_held_by(&self, resource: &Resource) -> bool {
        if self.status == Status::Complete {
            return false;
        }
        if resource.hook.as_ref().is_some_and(|hook| hook.since >= self.started_at) {
            return true;
        }
        match resource.status {
            Status::InProgress => true,
            // A failure takes a while to reach the root, and must not read as progress on the way.
            Status::Failed => resource.ended_at.map_or(self.status == Status::Failed, |end| end >= self.started_at),
            // A late signal can complete a resource after its stack has timed out.
            Status::Complete | Status::Unknown => self.ended_at.is_some_and(|end| {
                resource.began_at.is_some_and(|began| began <= end) && resource.ended_at.is_some_and(|done| done > end)
            }),
        }
    }
}

impl Profile {
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            name: self.root.as_ref().map_or(&self.name, |root| &root.name),
            project_id: &self.project_id,
            project_name: self.project_name.as_deref(),
            tags: &self.tags,
            is_magnum: self.cluster_uuid.is_some(),
        }
    }
}

impl Run {
    pub fn period(&self) -> Period {
        Period { status: self.status, started_at: self.started_at, ended_at: self.ended_at }
    }

    pub fn is_finished_rollback(&self) -> bool {
        self.action == Action::Rollback && self.status == Status::Complete
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.status, Status::Complete | Status::Failed)
    }
}

impl Observation {
    /// For a report at `now`: until when the tree shows what Heat has left undone.
    pub fn tree_holds_until(&self, now: Time) -> Time {
        now - Duration::from_secs(self.read_seconds.into())
    }

    /// The action whose blockers explain the stack's state: after a finished rollback, the one that failed.
    pub fn reported_run(&self) -> &Run {
        match &self.earlier {
            Some(earlier) if self.run.is_finished_rollback() => earlier,
            _ => &self.run,
        }
    }
}
