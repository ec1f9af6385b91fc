//! What can be said of a stack without its tree: that it is abandoned, or how it ended.

use std::sync::Arc;

use super::walk::set_times;
use super::{Content, StackRead, Watcher};
use crate::cloud::heat::Listed;
use crate::cloud::{Error, Result};
use crate::judge;
use crate::model::observation::Observation;
use crate::model::status::{Action, Status};
use crate::text::Text;

impl Watcher {
    /// Spends one request on a stack that is old enough to be abandoned, and none on any other.
    pub async fn summary_if_abandoned(&self, row: &Listed) -> Result<Option<StackRead>> {
        let (now, rules) = (self.now(), self.settings.rules());
        let (mut stack, mut run) = self.outline(row);
        // If even the shortest timeout would not make it so, its own need not be asked for.
        stack.timeout_mins = Some(0);
        if !judge::is_abandoned(&stack, &run, now, rules) {
            return Ok(None);
        }
        stack = self.placed_profile(row).await?;
        stack.timeout_mins = self.heat().show(&row.stack).await?.timeout_mins;
        // A legacy DELETE that has only just begun has an old row.
        if row.action == Action::Delete {
            set_times(&mut run, row, &self.own_events(row).await?);
        }
        if !judge::is_abandoned(&stack, &run, now, rules) {
            return Ok(None);
        }
        stack.project_name = self.project_name(&row.project_id).await;
        let unchecked = vec![Text::shared("its resources (it is abandoned; `heat-watchdog explain` reads them)")];
        Ok(Some(summary_only(row, Observation { observed_at: now, stack, run, unchecked, ..Observation::default() })))
    }

    /// For a stack whose row says that it has ended, and whose walk failed with `error`.
    pub async fn ending_by_row(&self, row: &Listed, previous: Option<&StackRead>, error: &Error) -> StackRead {
        let now = self.now();
        let (stack, mut run) = self.outline(row);
        // Where these fail too, the end is dated by when we first heard of it.
        set_times(&mut run, row, &self.own_events(row).await.unwrap_or_default());
        let mut observation = match previous {
            Some(previous) => Observation::clone(&previous.observation),
            None => Observation { stack, ..Observation::default() },
        };
        let last = std::mem::take(&mut observation.run);
        if previous.is_some_and(|previous| previous.is_of_same_action(row)) {
            run.started_at = last.started_at;
            run.ended_at = run.ended_at.or(last.ended_at);
            // What it was last seen waiting for is the best account of a failure.
            if run.status == Status::Failed {
                run.root = last.root;
            }
        } else if last.status == Status::Failed {
            observation.earlier = Some(Box::new(last));
        }
        run.ended_at.get_or_insert(now);
        observation.unchecked = vec![Text::shared(&format!("its resources at the end ({error})"))];
        summary_only(row, Observation { observed_at: now, run, ..observation })
    }
}

fn summary_only(row: &Listed, observation: Observation) -> StackRead {
    StackRead {
        row: row.clone(),
        evidence_at: observation.observed_at,
        observation: Arc::new(observation),
        is_settled: true,
        content: Content::SummaryOnly,
        awaits_evidence: false,
        registry: None,
    }
}
