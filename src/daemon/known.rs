//! What the daemon knows of one stack: its row, its last read and its report.

use std::sync::Arc;
use std::time::Duration;

use super::changes;
use crate::cloud::heat::Listed;
use crate::judge;
use crate::model::report::Report;
use crate::model::snapshot::Entry;
use crate::model::status::Action;
use crate::outputs::history::History;
use crate::outputs::metrics::Counters;
use crate::schedule::{Lack, Summary};
use crate::settings::Rules;
use crate::time::Time;
use crate::watch::stacks::{Content, StackRead, Watcher};

/// Heat's API nodes may disagree on the time by this much.
const CLOCK_WOBBLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Known {
    /// From the last list that had it.
    pub row: Option<Listed>,
    pub read: Option<StackRead>,
    /// None until it is known to need one.
    pub report: Option<Arc<Report>>,
    /// These two take a pass through the tree, so they are kept until the tree changes.
    may_be_worse: bool,
    lacks_timeline: bool,
}

pub struct Context<'a> {
    pub watcher: &'a Watcher,
    pub history: &'a History,
    pub counters: &'a Counters,
}

impl Known {
    /// A root is reported from the moment that it is listed, as `unknown`.
    pub fn listed(&mut self, row: Listed, watcher: &Watcher) {
        if self.report.is_none() && row.parent.is_none() {
            self.report = Some(Arc::new(unread(&row, watcher)));
        }
        self.row = Some(row);
    }

    /// Judges a new read. Unless it `is_of_now`, it only adds to what was known at the time of the last.
    pub fn take(&mut self, mut read: StackRead, is_of_now: bool, context: &Context) -> Summary {
        let Context { watcher, history, counters } = context;
        let usual = history.usual(&read.observation);
        if usual != read.observation.usual {
            Arc::make_mut(&mut read.observation).usual = usual;
        }
        let before = self.report.take().unwrap_or_else(|| Arc::new(unread(&read.row, watcher)));
        let time = match (&self.read, is_of_now) {
            (None, _) => watcher.now(),
            (Some(_), true) => steady(watcher.now(), &before),
            (Some(_), false) => before.observed_at,
        };
        let mut report = judge::judge(&read.observation, time, watcher.settings.rules());
        judge::remember(&mut report, &before);
        put_own_failure_first(&mut report);
        changes::record(&before, &report, &read.observation, counters);
        let is_same_tree = self.read.as_ref().is_some_and(|old| Arc::ptr_eq(&old.observation, &read.observation));
        if !is_same_tree || self.may_be_worse {
            self.may_be_worse = read.may_be_worse();
            self.lacks_timeline = read.lacks_timeline();
        }
        let summary = self.summary(&read, &report);
        self.row.get_or_insert_with(|| read.row.clone());
        self.report = Some(Arc::new(report));
        self.read = Some(read);
        summary
    }

    /// After a reload: the same observation under the new rules.
    pub fn judge_again(&mut self, rules: Rules) -> Option<Summary> {
        let (read, before) = (self.read.as_mut()?, self.report.as_ref()?);
        let mut report = judge::judge(&read.observation, before.observed_at, rules);
        judge::remember(&mut report, before);
        put_own_failure_first(&mut report);
        read.evidence_at = Time::default();
        let summary = self.summary(self.read.as_ref()?, &report);
        self.report = Some(Arc::new(report));
        Some(summary)
    }

    fn summary(&self, read: &StackRead, report: &Report) -> Summary {
        Summary {
            verdict: report.verdict,
            outlook: report.outlook,
            observed_at: report.observed_at,
            listed_start: read.row.started_at,
            ended_at: report.stack.ended_at,
            nearest_deadline: report.nearest_deadline(),
            is_settled: read.is_settled,
            lacks: match read.content {
                Content::SummaryOnly => Some(Lack::Tree),
                Content::WithoutEvidence => Some(Lack::Evidence),
                Content::Whole => self.lacks_timeline.then_some(Lack::Timeline),
            },
        }
    }

    pub fn entry(&self, is_stale: bool) -> Option<Entry> {
        let observation = self.read.as_ref().map(|read| read.observation.clone());
        Some(Entry { report: self.report.clone()?, observation, is_stale, may_be_worse: self.may_be_worse })
    }
}

/// Alerts go by the setbacks, so a second try that fails as quickly as the first must be among them. A rollback that
/// fails is no second try.
fn put_own_failure_first(report: &mut Report) {
    if let (Some(own), Some(first)) = (report.own_failure(), &report.setback)
        && own.action != Action::Rollback
        && (own.action, own.started_at) != (first.action, first.started_at)
        && !first.is_incident()
    {
        report.earlier_setback = report.setback.replace(Box::new(own));
    }
}

fn unread(row: &Listed, watcher: &Watcher) -> Report {
    let (profile, run) = watcher.outline(row);
    judge::unread(&profile, &run, watcher.now(), watcher.settings.rules())
}

/// A clock that steps back must not undo a stall, nor make a verdict flap at its threshold.
fn steady(now: Time, before: &Report) -> Time {
    if before.observed_at.since(now) <= CLOCK_WOBBLE {
        now.max(before.observed_at)
    } else {
        now.max(before.reached().stalled_at.unwrap_or(now))
    }
}
