//! All the stacks that the daemon knows. It tells the scheduler what was read, and turns its requests into reads.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::known::{Context, Known};
use super::reads::{Read, ReadResult};
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::model::snapshot::Entry;
use crate::schedule::{Limits, List, Now, Outcome, ReadKind, Row, Scheduler, Standing};
use crate::settings::Settings;
use crate::text::Text;
use crate::watch::stacks::listing::{Running, RunningStacks, fingerprint};
use crate::watch::stacks::{StackRead, Watcher};

pub struct Tracker {
    pub scheduler: Scheduler,
    stacks: HashMap<Text, Box<Known>>,
    started: Instant,
}

fn limits(settings: &Settings) -> Limits {
    Limits {
        concurrency: settings.poll.concurrency.0,
        failed_for: settings.verdict.failed_for.0,
        default_timeout: settings.stacks.default_timeout.0,
    }
}

fn row_to_schedule(row: &Listed, fingerprint: u64) -> Row {
    let (id, project_id) = (row.stack.id.clone(), row.project_id.clone());
    Row { id, project_id, started_at: row.started_at, fingerprint, is_nested: row.parent.is_some() }
}

fn ended_rows(listed: &Result<Vec<Listed>>) -> Option<Vec<Row>> {
    listed.as_ref().ok().map(|rows| rows.iter().map(|row| row_to_schedule(row, fingerprint(row))).collect())
}

impl Tracker {
    pub fn new(settings: &Settings) -> Self {
        Self { scheduler: Scheduler::new(limits(settings)), stacks: HashMap::new(), started: Instant::now() }
    }

    pub fn now(&self, watcher: &Watcher) -> Now {
        Now { cloud: watcher.now(), uptime: self.started.elapsed() }
    }

    pub fn reconfigure(&mut self, settings: &Settings) {
        self.scheduler.reconfigure(limits(settings));
        self.stacks.retain(|id, known| {
            let is_watched = |read: &StackRead| settings.stacks.watches(read.observation.stack.identity());
            if !known.read.as_ref().is_none_or(is_watched) {
                self.scheduler.forget(id);
            } else if let Some(summary) = known.judge_again(settings.rules()) {
                self.scheduler.judged_again(id, summary);
            }
            self.scheduler.keeps(id)
        });
    }

    /// Unless the list `is_whole`, the stacks that it lacks are left as they are.
    pub fn take_list(&mut self, running: RunningStacks, is_whole: bool, watcher: &Watcher) {
        let mut rows = Vec::with_capacity(running.roots.len());
        for Running { row, fingerprint } in running.roots.into_iter().chain(running.nested) {
            rows.push(row_to_schedule(&row, fingerprint));
            self.stacks.entry(row.stack.id.clone()).or_default().listed(row, watcher);
        }
        for id in self.scheduler.listed(rows, is_whole, self.now(watcher)) {
            self.stacks.remove(&id);
        }
    }

    pub fn take_ended_list(&mut self, listed: Result<Vec<Listed>>, watcher: &Watcher) {
        if let Err(error) = &listed {
            let what = format_args!("cannot list the stacks that ended lately, so no alert resolves yet: {error}");
            watcher.cloud.counters.went_on_without("catch_up", what);
        }
        self.scheduler.ended_stacks_listed(ended_rows(&listed), self.now(watcher));
        self.keep_rows(listed.unwrap_or_default());
    }

    pub fn take_quick_list(&mut self, list: List, listed: Result<Vec<Listed>>, watcher: &Watcher) {
        if let Err(error) = &listed {
            let what = format_args!("cannot list the stacks that began and ended between polls: {error}");
            watcher.cloud.counters.went_on_without("quick_endings", what);
        }
        self.scheduler.quick_endings_listed(list, ended_rows(&listed), self.now(watcher));
        self.keep_rows(listed.unwrap_or_default());
    }

    fn keep_rows(&mut self, rows: Vec<Listed>) {
        for row in rows.into_iter().filter(|row| self.scheduler.keeps(&row.stack.id)) {
            let known = self.stacks.entry(row.stack.id.clone()).or_default();
            if known.report.is_none() {
                known.row = Some(row);
            }
        }
    }

    pub fn read_of(&self, id: Text, kind: ReadKind) -> Read {
        let known = self.stacks.get(&id);
        let (row, previous) = known.map(|known| (known.row.clone(), known.read.clone())).unwrap_or_default();
        Read { id, kind, row, previous }
    }

    pub fn take_result(&mut self, read: Read, result: Result<ReadResult>, context: &Context) {
        let Read { id, kind, row, .. } = read;
        let now = self.now(context.watcher);
        if !self.scheduler.keeps(&id) {
            self.scheduler.read_ended(&id, Outcome::OfNoInterest, now);
            return;
        }
        let name = row.as_ref().map_or("a stack", |row| &row.stack.name);
        let counters = &context.watcher.cloud.counters;
        let is_of_now = kind != ReadKind::FillTimeline;
        let known = self.stacks.entry(id.clone()).or_default();
        let outcome = match result {
            Ok(ReadResult::Changed(read)) => Outcome::Changed(known.take(read, is_of_now, context)),
            Ok(ReadResult::Unchanged(read)) => Outcome::Unchanged(known.take(read, is_of_now, context)),
            Ok(ReadResult::Partial(read, error)) => {
                let (step, part) = if is_of_now { ("ending", "last state") } else { ("timeline", "timeline") };
                counters.went_on_without(step, format_args!("cannot read the {part} of {name} ({id}): {error}"));
                Outcome::Partial(known.take(read, is_of_now, context))
            }
            Ok(ReadResult::OfNoInterest) => {
                **known = Known::default();
                known.row.clone_from(&row);
                Outcome::OfNoInterest
            }
            Ok(ReadResult::Gone) => Outcome::Gone,
            Err(error) => {
                counters.count_error("stack");
                if !self.scheduler.is_unreadable(&id) {
                    tracing::warn!(stack_id = id.as_str(), "cannot read {name} ({id}): {error}");
                }
                if let Some(report) = known.report.as_mut().filter(|report| !report.verdict.has_ended()) {
                    Arc::make_mut(report).note_unreadable(&error);
                }
                Outcome::Failed
            }
        };
        if !self.scheduler.read_ended(&id, outcome, now) {
            tracing::info!(stack_id = id.as_str(), "{name} ({id}) is gone from Heat");
            self.stacks.remove(&id);
        }
    }

    /// The stacks that have a report, worst first, and the ids of those that may yet need one.
    pub fn entries(&self) -> (Vec<Entry>, Vec<Text>) {
        let (mut entries, mut undecided) = (Vec::with_capacity(self.stacks.len()), Vec::new());
        for (id, standing) in self.scheduler.standings().filter(|(_, standing)| *standing != Standing::Hidden) {
            match self.stacks.get(id).and_then(|known| known.entry(standing != Standing::Current)) {
                Some(entry) => entries.push(entry),
                None => undecided.push(id.clone()),
            }
        }
        entries.sort_by_cached_key(|entry| entry.report.rank());
        (entries, undecided)
    }
}
