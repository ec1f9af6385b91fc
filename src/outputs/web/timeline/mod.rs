//! One action's tree laid out in time, small enough to read. It does no I/O.

mod axis;
mod critical;
mod fold;
mod servers;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

pub use self::axis::Axis;
use crate::model::observation::{Branch, Evidence, Observation, Place, Resource, Run, UsualTimes};
use crate::model::report::{Blocker, Report};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

pub struct Timeline {
    pub action: Action,
    pub axis: Axis,
    pub rows: Vec<Row>,
    /// Some finished nested stack's events have not been read, so its resources have no bars.
    pub lacks_times: bool,
}

/// A resource with its nested stack, or several siblings folded into one line.
#[derive(Debug, Default)]
pub struct Row {
    /// For a fold, something that no path can be, and that stays the same between reads.
    pub path: Text,
    pub name: Text,
    /// Empty for a fold of several types.
    pub written_type: Text,
    pub state: RowState,
    pub span: Option<Bar>,
    pub usual: Option<Duration>,
    /// A blocker's own, if that comes before the stack's.
    pub deadline: Option<Time>,
    pub reason: Option<Text>,
    /// The server that it is, waits for, or is the group's member around.
    pub server: Option<Text>,
    /// The action's length is that of these rows.
    pub is_critical: bool,
    /// Its turn on the critical path among its siblings.
    turn: usize,
    /// How many siblings it stands for, if it is a fold.
    pub folded: Option<usize>,
    /// What it holds is shown without being asked for.
    pub is_open: bool,
    pub children: Vec<Row>,
    /// Children that there was no room for.
    pub left_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bar {
    pub from: Time,
    /// The present, for a resource that has not ended.
    pub to: Time,
}

/// Declared worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RowState {
    Failed,
    /// The action ended while it was waiting for this.
    CutOff,
    Stalled,
    Paused,
    Running,
    Done,
    /// It is at rest, and its stack's events, which say whether this action has touched it, have not been read.
    Unread,
    #[default]
    NotStarted,
    /// An earlier action finished it, and this one has not touched it.
    Unchanged,
}

impl Row {
    /// For a fold, that of its longest member.
    pub fn length(&self) -> Option<Duration> {
        match self.folded {
            Some(_) => self.children.iter().filter_map(Self::length).max().filter(|_| self.left_out == 0),
            None => self.span.map(|span| span.to.since(span.from)),
        }
    }
}

impl Bar {
    fn joined(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }
}

impl RowState {
    /// The action waits for it, or did at its end.
    pub fn holds(self) -> bool {
        self < Self::Done
    }
}

pub fn lay_out(observation: &Observation, report: &Report) -> Timeline {
    let run = observation.reported_run();
    let now = run.ended_at.unwrap_or(report.observed_at).max(run.started_at);
    // After a rollback the report's deadline is the rollback's.
    let deadline = if run.started_at == report.stack.started_at { report.stack.deadline } else { None };
    let mut layout = Layout {
        run,
        evidence: &observation.evidence,
        is_cluster: report.stack.is_cluster(),
        now,
        deadline,
        blockers: report.blockers.iter().map(|blocker| (&blocker.path, blocker)).collect(),
        primary: report.primary_blocker().map(|primary| primary.path.as_str()),
        usual: if run.action == observation.run.action { observation.usual.as_deref() } else { None },
        ancestors: Vec::new(),
        lacks_times: false,
    };
    let mut rows = layout.rows(&run.root, None);
    layout.mark_critical(&mut rows, &run.root);
    let mut rows = fold::siblings(rows, &run.root, false);
    fold::prune(&mut rows);
    let axis = Axis::new(run.started_at, now, deadline, run.is_running());
    Timeline { action: run.action, axis, rows, lacks_times: layout.lacks_times }
}

struct Layout<'a> {
    run: &'a Run,
    evidence: &'a Evidence,
    is_cluster: bool,
    now: Time,
    deadline: Option<Time>,
    blockers: HashMap<&'a Text, &'a Blocker>,
    primary: Option<&'a str>,
    usual: Option<&'a UsualTimes>,
    ancestors: Vec<&'a Resource>,
    lacks_times: bool,
}

impl<'a> Layout<'a> {
    /// One row for each resource, in the branch's order. `idle` is the state of a container that has no part in this
    /// action, which all that it holds shares.
    fn rows(&mut self, branch: &'a Branch, idle: Option<RowState>) -> Vec<Row> {
        self.lacks_times |= idle.is_none() && self.lacks_events(branch) && !branch.resources.is_empty();
        branch.resources.iter().map(|resource| self.row(resource, branch, idle)).collect()
    }

    /// A cluster's times come from its objects, so it has no events to wait for.
    fn lacks_events(&self, branch: &Branch) -> bool {
        branch.events.is_none() && !self.is_cluster
    }

    fn row(&mut self, resource: &'a Resource, branch: &'a Branch, idle: Option<RowState>) -> Row {
        let place = Place { resource, branch, ancestors: &self.ancestors };
        let path = place.path();
        let usual = self.usual.and_then(|usual| usual.steps.get(&place.step()));
        let blocker = self.blockers.get(&path).copied();
        let mut state = idle.filter(|_| blocker.is_none()).unwrap_or_else(|| self.state(resource, branch, blocker));
        let mut children = Vec::new();
        if let Some(nested) = &resource.nested {
            self.ancestors.push(resource);
            children = self.rows(nested, Some(state).filter(|state| *state > RowState::Unread));
            self.ancestors.pop();
        }
        // A container shows the worst of what it waits for, so that a closed one hides no trouble.
        if let Some(worst) = children.iter().map(|child| child.state).min().filter(|worst| worst.holds()) {
            state = worst;
        }
        let inside = children.iter().filter_map(|child| child.span).reduce(Bar::joined);
        if state == RowState::Unread && inside.is_some() {
            state = RowState::Done;
        }
        let span = if state <= RowState::Done { self.span(resource, blocker, state, inside) } else { None };
        let is_member = self.ancestors.last().is_some_and(|container| container.is_group());
        let server = servers::of(resource, blocker, self.evidence)
            .or_else(|| servers::only_one_in(resource, &children).filter(|_| is_member));
        Row {
            path,
            name: resource.name.clone(),
            written_type: resource.written_type.clone(),
            state,
            span,
            usual: usual.map(|&seconds| Duration::from_secs(seconds.into())),
            deadline: blocker.and_then(|blocker| blocker.deadline).filter(|&own| Some(own) != self.deadline),
            reason: if blocker.is_some() { resource.reason.clone() } else { None },
            server,
            children,
            ..Row::default()
        }
    }

    /// `inside` covers what it holds. A member that Heat adds between our read of the rows and that of the events has
    /// no start of its own, or a late one.
    fn span(
        &self,
        resource: &Resource,
        blocker: Option<&Blocker>,
        state: RowState,
        inside: Option<Bar>,
    ) -> Option<Bar> {
        // A group's bar holds all its batches, and not only the pause that it is in.
        let since = blocker.filter(|blocker| blocker.pause_seconds.is_none()).map(|blocker| blocker.since);
        let began = since.or(resource.began_at).into_iter().chain(inside.map(|inside| inside.from)).min()?;
        let from = began.clamp(self.run.started_at, self.now);
        let ended = match state {
            RowState::Done | RowState::Failed => resource.ended_at.or(inside.map(|inside| inside.to)),
            _ => None,
        };
        Some(Bar { from, to: ended.unwrap_or(self.now).clamp(from, self.now) })
    }

    fn state(&self, resource: &Resource, branch: &Branch, blocker: Option<&Blocker>) -> RowState {
        let run = self.run;
        if run.period().is_held_by(resource) {
            return if resource.failed_by_itself() {
                RowState::Failed
            } else if !run.is_running() || resource.status == Status::Failed {
                RowState::CutOff
            } else if blocker.is_some_and(|blocker| blocker.hook.is_some()) {
                RowState::Paused
            } else if blocker.and_then(|blocker| blocker.stalls_at).is_some_and(|at| at <= self.now) {
                RowState::Stalled
            } else {
                RowState::Running
            };
        }
        let moved_inside = || resource.nested.as_ref()?.resources.iter().filter_map(|inner| inner.began_at).max();
        let took_part = match resource.began_at.or(resource.ended_at).or_else(moved_inside) {
            Some(moved) => moved >= run.started_at,
            None => run.action == Action::Create || (self.lacks_events(branch) && resource.action == run.action),
        };
        let skips_some = matches!(run.action, Action::Update | Action::Rollback | Action::Restore);
        if !resource.has_started() {
            RowState::NotStarted
        } else if took_part {
            RowState::Done
        } else if skips_some && self.lacks_events(branch) {
            RowState::Unread
        } else if skips_some || run.status == Status::Complete {
            RowState::Unchanged
        } else {
            RowState::NotStarted
        }
    }

    fn mark_critical(&self, rows: &mut [Row], branch: &Branch) {
        for (turn, at) in critical::path(rows, branch, self.primary, self.run.action).into_iter().rev().enumerate() {
            (rows[at].is_critical, rows[at].turn) = (true, turn);
            if let Some(nested) = &branch.resources[at].nested {
                self.mark_critical(&mut rows[at].children, nested);
            }
        }
    }
}
