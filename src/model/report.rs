//! What the watchdog says of one stack or cluster. Its JSON is a public contract: add fields, never change them.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::cause::{Cause, CauseId};
use super::checkpoint::Checkpoint;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// The version of every JSON output.
pub const SCHEMA: u32 = 1;

/// The JSON of `status` and of /api/v1/stacks.
#[derive(Serialize)]
pub struct Listing<'a> {
    pub schema: u32,
    pub stacks: Vec<&'a Report>,
    pub clusters: Vec<&'a Report>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    #[serde(default)]
    pub source: Source,
    /// In a cluster's JSON it is `cluster`.
    #[serde(flatten, with = "stack_or_cluster")]
    pub stack: Stack,
    pub verdict: Verdict,
    /// When Heat last confirmed all this, by Heat's clock.
    pub observed_at: Time,
    /// Longest wait first.
    pub blockers: Vec<Blocker>,
    /// Blockers that the history's copy of the report does not list.
    #[serde(default)]
    pub blockers_left_out: u32,
    /// Set while the stack runs but none of its resources does.
    pub idle_since: Option<Time>,
    pub causes: Vec<Cause>,
    /// What to run, the most useful first. Never empty for a stack that is stuck or has failed.
    #[serde(default)]
    pub next: Vec<NextStep>,
    pub unchecked: Vec<Text>,
    pub progress: Progress,
    pub outlook: Outlook,
    pub estimated_finish: Option<Time>,
    pub setback: Option<Box<Failure>>,
    /// The failure before `setback`, where the action that followed it became an incident too.
    #[serde(default)]
    pub earlier_setback: Option<Box<Failure>>,
    /// Heat's list of engines shows that the one which worked on it has died. No tenant can bring this about.
    #[serde(default)]
    pub engine_lost: bool,
}

/// Whose word the report rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    #[default]
    Heat,
    ClusterApi,
    /// Magnum's record, with no Cluster API objects to go by.
    Magnum,
}

/// What builds a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Driver {
    Heat,
    MagnumCapiHelm,
    MagnumClusterApi,
    /// Cluster API, with no Magnum above it.
    ClusterApi,
    /// Magnum has not handed the cluster to a driver yet.
    #[default]
    Unknown,
}

mod stack_or_cluster {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Stack;

    pub fn serialize<S: Serializer>(stack: &Stack, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(stack.noun(), stack)])
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Stack, D::Error> {
        #[derive(Deserialize)]
        struct Either {
            #[serde(alias = "cluster")]
            stack: Stack,
        }
        Ok(Either::deserialize(deserializer)?.stack)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    /// It changes nothing.
    pub command: Text,
    pub why: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub id: Text,
    pub name: Text,
    pub project_id: Text,
    pub project_name: Option<Text>,
    pub region: Text,
    pub action: Action,
    pub status: Status,
    /// Heat's reason, once the action has failed.
    pub reason: Option<Text>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// None for an action that has no timeout.
    pub deadline: Option<Time>,
    /// The stack has no `timeout_mins`, so the deadline comes from `stacks.default_timeout`.
    pub deadline_assumed: bool,
    pub tags: Vec<Text>,
    /// The UUID of the Magnum cluster.
    pub cluster_uuid: Option<Text>,
    /// The Magnum cluster's name, where Magnum itself says that this is its stack.
    #[serde(default)]
    pub cluster_name: Option<Text>,
    /// Set for a cluster, and never for a stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// Where a cluster's objects are in the management cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Text>,
    /// The name of its Cluster object, which for Magnum's clusters is not their own name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_name: Option<Text>,
    /// It matches `stacks.important`.
    pub important: bool,
    /// Set for a nested stack that acts while its root is at rest, as when a group scales out.
    #[serde(default)]
    pub root_id: Option<Text>,
}

/// Declared worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Overdue,
    AtRisk,
    Stalled,
    TimedOut,
    Failed,
    #[default]
    Unknown,
    Progressing,
    Completed,
    Abandoned,
}

/// When each verdict begins if nothing moves. For an ended action: when it began, or would have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub stalled_at: Option<Time>,
    pub at_risk_at: Option<Time>,
    pub overdue_at: Option<Time>,
    pub abandoned_at: Option<Time>,
}

/// An action that ended badly: the stack's current one, or the one that a rollback, update or delete has followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub action: Action,
    pub started_at: Time,
    pub ended_at: Time,
    /// `failed` or `timed_out`.
    pub verdict: Verdict,
    pub reason: Text,
    /// Holds only the verdicts that were reached before the end.
    pub reached: Outlook,
    pub blocker: Option<Blocker>,
    pub cause: Option<CauseId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub path: Text,
    /// The path with each group member's name as `*`.
    pub step: Text,
    /// How many resources of the tree are that same step, waiting or not.
    pub alike: u32,
    /// Of the report's `blockers_left_out`, those of this step. Only the first listed blocker of a step has them.
    #[serde(default)]
    pub alike_left_out: u32,
    pub kind: Kind,
    /// As the template wrote it.
    #[serde(rename = "type")]
    pub written_type: Text,
    /// What a cluster's blocker waits for, such as `its server`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<Text>,
    pub since: Time,
    /// `since` is only the latest that it can be, so the wait may have stalled before `stalls_at`.
    #[serde(default)]
    pub began_earlier: bool,
    pub deadline: Option<Time>,
    /// When its allowance runs out. None if it is meant to wait.
    pub stalls_at: Option<Time>,
    /// Heat's reason, if it failed.
    pub reason: Option<Text>,
    /// When it failed, unless something else stopped it.
    #[serde(default)]
    pub failed_at: Option<Time>,
    /// How many times Heat has tried to create it, if it has had to try again. `since` is then the first try.
    #[serde(default)]
    pub attempts: Option<u32>,
    /// Why the last of those tries failed.
    #[serde(default)]
    pub last_error: Option<Text>,
    /// For a group that is between two batches, its `pause_time`.
    #[serde(default)]
    pub pause_seconds: Option<u32>,
    pub server: Option<Server>,
    pub signals: Option<Signals>,
    /// Empty unless it waits on a guest.
    #[serde(default)]
    pub checkpoints: Vec<Checkpoint>,
    /// The servers that were given a wait condition's handle.
    #[serde(default)]
    pub senders: Vec<Sender>,
    /// For a wait on a guest: how many of `alike` are complete.
    #[serde(default)]
    pub alike_answered: u32,
    /// When another stack's guest last answered by the same endpoint, if one has since this wait began.
    #[serde(default)]
    pub others_answered_at: Option<Time>,
    /// Such as `pre-create`.
    pub hook: Option<Text>,
    /// The id of the stack behind a `remote_stack`.
    pub remote_stack: Option<Text>,
    /// How long this step takes when it succeeds, once that has been learned.
    pub usual_seconds: Option<u32>,
    /// At most [`MAX_HELD_UP`].
    pub holds_up: Vec<Text>,
}

pub const MAX_HELD_UP: usize = 100;
/// Only so many of the longest waits keep all that they hold up, which bounds a report's memory.
pub const FULLY_TRACED: usize = 50;
pub const MAX_HELD_UP_BY_THE_REST: usize = 10;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    SoftwareDeployment,
    WaitCondition,
    Hook,
    Delay,
    Server,
    LoadBalancer,
    Volume,
    RemoteStack,
    // Of clusters.
    Infrastructure,
    ControlPlane,
    Machine,
    Addon,
    Magnum,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub id: Text,
    pub name: Option<Text>,
    /// Nova's status. None if Nova does not know the server, or could not be asked.
    pub status: Option<Text>,
    pub host: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub id: Text,
    pub name: Option<Text>,
    /// None if some signals do not say who sent them.
    pub signalled: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signals {
    pub received: u32,
    pub expected: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub complete: u32,
    pub total: u32,
}

impl Kind {
    pub fn waits_on_guest(self) -> bool {
        matches!(self, Self::SoftwareDeployment | Self::WaitCondition)
    }
}

impl Verdict {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::TimedOut)
    }

    /// Running, and in need of someone.
    pub fn is_stuck(self) -> bool {
        matches!(self, Self::Stalled | Self::AtRisk | Self::Overdue)
    }
}

impl Outlook {
    pub fn verdict_at(&self, time: Time) -> Verdict {
        [
            (self.abandoned_at, Verdict::Abandoned),
            (self.overdue_at, Verdict::Overdue),
            (self.at_risk_at, Verdict::AtRisk),
            (self.stalled_at, Verdict::Stalled),
        ]
        .into_iter()
        .find(|(start, _)| start.is_some_and(|start| start <= time))
        .map_or(Verdict::Progressing, |(_, verdict)| verdict)
    }

    /// Without what lies after `time`.
    pub fn reached_by(&self, time: Time) -> Self {
        let past = |start: Option<Time>| start.filter(|&start| start <= time);
        Self {
            stalled_at: past(self.stalled_at),
            at_risk_at: past(self.at_risk_at),
            overdue_at: past(self.overdue_at),
            abandoned_at: past(self.abandoned_at),
        }
    }
}

impl Stack {
    /// Nothing enforces a cluster's deadline, so it is never at risk and never times out.
    pub fn is_cluster(&self) -> bool {
        self.driver.is_some()
    }

    pub fn noun(&self) -> &'static str {
        if self.is_cluster() { "cluster" } else { "stack" }
    }

    /// The name that its owner knows it by: for a Magnum cluster's stack, the cluster's.
    pub fn known_as(&self) -> &Text {
        self.cluster_name.as_ref().unwrap_or(&self.name)
    }

    pub fn is_rolled_back(&self) -> bool {
        (self.action, self.status) == (Action::Rollback, Status::Complete)
    }

    /// The project's name if it is known, else its id. A Cluster with no Magnum above it has only a namespace.
    pub fn project(&self) -> &Text {
        self.project_name.as_ref().or(self.own_namespace()).unwrap_or(&self.project_id)
    }

    /// The namespace, if nothing else tells whose cluster it is. Magnum's record outlasts the objects, and can be read
    /// without them, so its cluster's alerts must not depend on their namespace.
    pub fn own_namespace(&self) -> Option<&Text> {
        self.namespace.as_ref().filter(|_| self.project_id.is_empty())
    }
}

impl Failure {
    /// It is the end of that action. A stack's row and its first event can differ by a minute on a busy Heat.
    pub fn is_of(&self, action: Action, started_at: Time) -> bool {
        action == self.action
            && started_at.unix().abs_diff(self.started_at.unix()) <= 60
            && (started_at <= self.started_at || started_at < self.ended_at)
    }

    /// It timed out, or failed after a stall. A quick failure is the tenant's own business.
    pub fn is_incident(&self) -> bool {
        self.verdict == Verdict::TimedOut || self.reached.stalled_at.is_some()
    }
}

/// The blocker to name when there is room for one: the first to have stalled by `time`, else the longest wait.
pub fn primary(blockers: &[Blocker], time: Time) -> Option<&Blocker> {
    let stalled = blockers.iter().filter(|blocker| blocker.stalls_at.is_some_and(|at| at <= time));
    stalled.min_by_key(|blocker| blocker.stalls_at).or(blockers.first())
}

/// How many blockers one of [`Report::blocker_families`] stands for.
pub fn family_size(family: &[&Blocker]) -> usize {
    family.iter().map(|blocker| 1 + blocker.alike_left_out as usize).sum()
}

impl Report {
    /// Listed or not.
    pub fn blocker_count(&self) -> usize {
        self.blockers.len() + self.blockers_left_out as usize
    }

    /// The verdicts that the current action has reached.
    pub fn reached(&self) -> Outlook {
        self.outlook.reached_by(self.as_of())
    }

    /// The moment that waits are measured to: the end of the action, or the last read.
    pub fn as_of(&self) -> Time {
        match &self.setback {
            // The blockers are then those of the action that was rolled back.
            Some(setback) if self.stack.is_rolled_back() => setback.ended_at,
            _ => self.stack.ended_at.unwrap_or(self.observed_at),
        }
    }

    /// The current action's failure, even where `setback` holds an earlier one.
    pub fn own_failure(&self) -> Option<Failure> {
        let ended_at = self.stack.ended_at.filter(|_| self.stack.status == Status::Failed)?;
        Some(Failure {
            action: self.stack.action,
            started_at: self.stack.started_at,
            ended_at,
            verdict: self.verdict,
            reason: self.stack.reason.clone().unwrap_or_default(),
            reached: self.reached(),
            blocker: self.primary_blocker().cloned(),
            cause: self.causes.first().map(|cause| cause.id),
        })
    }

    pub fn primary_blocker(&self) -> Option<&Blocker> {
        primary(&self.blockers, self.as_of())
    }

    /// The steps that are not also some cause's own.
    pub fn further_steps(&self) -> impl Iterator<Item = &NextStep> {
        self.next.iter().filter(|step| self.causes.iter().all(|cause| cause.next.as_ref() != Some(&step.command)))
    }

    /// The step to give when there is room for one: the first that names the blocker's server.
    pub fn first_step(&self) -> Option<&NextStep> {
        let server = self.primary_blocker().and_then(|blocker| blocker.server.as_ref());
        let names_server = |step: &&NextStep| server.is_some_and(|server| step.command.contains(server.id.as_str()));
        self.next.iter().find(names_server).or(self.next.first())
    }

    /// It is stuck, or its failure is still news at `now`.
    pub fn is_incident(&self, now: Time, failed_for: Duration) -> bool {
        let is_news = |setback: &Failure| setback.is_incident() && now < setback.ended_at + failed_for;
        self.verdict.is_stuck() || self.setback.as_deref().is_some_and(is_news)
    }

    /// The stack's deadline, or a blocker's own if that comes first.
    pub fn nearest_deadline(&self) -> Option<Time> {
        self.blockers.iter().filter_map(|blocker| blocker.deadline).chain(self.stack.deadline).min()
    }

    /// The blockers, longest wait first, with three or more of one step as one family. No family is empty.
    pub fn blocker_families(&self) -> Vec<Vec<&Blocker>> {
        const FOLD_FROM: usize = 3;
        let mut by_step: HashMap<&Text, Vec<&Blocker>> = HashMap::new();
        for blocker in &self.blockers {
            by_step.entry(&blocker.step).or_default().push(blocker);
        }
        let families = self.blockers.iter().filter_map(|blocker| match by_step.get(&blocker.step) {
            Some(alike) if alike.len() < FOLD_FROM => Some(vec![blocker]),
            _ => by_step.remove(&blocker.step),
        });
        families.collect()
    }

    /// Says why the stack could not be read, in place of any earlier such reason.
    pub fn note_unreadable(&mut self, why: &impl std::fmt::Display) {
        const WHAT: &str = "its present state";
        self.unchecked.retain(|gap| !gap.starts_with(WHAT));
        self.unchecked.insert(0, Text::shared(&format!("{WHAT} ({why})")));
    }

    /// Sorts worst first, then by the nearest deadline.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.verdict, self.stack.deadline.is_none(), self.stack.deadline, self.stack.id.clone())
    }
}
