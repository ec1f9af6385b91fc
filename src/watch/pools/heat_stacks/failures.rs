//! Keeps stacks that cannot be read from standing in the way of those that can.

use std::collections::{HashMap, HashSet};

use super::{Version, version};
use crate::cloud::Error;
use crate::cloud::heat::Listed;
use crate::text::Text;

/// So many server errors or timeouts in a row end a project's turn, and in so many projects they end the sweep.
const OUTAGES_IN_A_ROW: usize = 5;
const MAX_SWEEPS_APART: u64 = 16;

/// The stacks for which one kind of read has failed.
#[derive(Default)]
pub struct Failures {
    by_stack: HashMap<Text, Failure>,
    sweep: u64,
    /// In this sweep, by project: how many outages in a row, and the last of them.
    outages: HashMap<Text, (usize, Error)>,
    /// The projects that have had a new outage since the last good read.
    newly_failing: HashSet<Text>,
}

struct Failure {
    version: Version,
    error: Error,
    sweep: u64,
    sweeps_apart: u64,
}

impl Failures {
    /// Begins a sweep. The stacks that have failed go last, and of those the one that was tried most recently.
    pub fn order<'a>(&mut self, stacks: impl Iterator<Item = &'a Listed>) -> Vec<&'a Listed> {
        let mut stacks: Vec<&Listed> = stacks.collect();
        let versions: HashMap<&Text, Version> = stacks.iter().map(|row| (&row.stack.id, version(row))).collect();
        self.by_stack.retain(|id, failure| versions.get(id) == Some(&failure.version));
        self.sweep += 1;
        self.outages.clear();
        self.newly_failing.clear();
        stacks.sort_by_key(|row| self.by_stack.get(&row.stack.id).map(|failure| failure.sweep));
        stacks
    }

    /// Its last error, if it is too soon to try again.
    pub fn backing_off(&self, row: &Listed) -> Option<&Error> {
        let failure = self.by_stack.get(&row.stack.id)?;
        (self.sweep < failure.sweep + failure.sweeps_apart).then_some(&failure.error)
    }

    /// The last error of its project, if that has had its turn.
    pub fn project_is_failing(&self, row: &Listed) -> Option<&Error> {
        self.outages.get(&row.project_id).filter(|(count, _)| *count >= OUTAGES_IN_A_ROW).map(|(_, error)| error)
    }

    pub fn succeeded(&mut self, row: &Listed) {
        self.by_stack.remove(&row.stack.id);
        self.outages.remove(&row.project_id);
        self.newly_failing.clear();
    }

    /// Gives the error back if it seems to be the service's, and not the stack's.
    pub fn failed(&mut self, row: &Listed, error: &Error) -> Result<(), Error> {
        let before = self.by_stack.get(&row.stack.id).map(|failure| failure.sweeps_apart);
        let sweeps_apart = before.map_or(1, |apart| MAX_SWEEPS_APART.min(apart * 2));
        let failure = Failure { version: version(row), error: error.clone(), sweep: self.sweep, sweeps_apart };
        self.by_stack.insert(row.stack.id.clone(), failure);
        if error.is_outage() {
            let count = self.outages.get(&row.project_id).map_or(0, |(count, _)| *count);
            self.outages.insert(row.project_id.clone(), (count + 1, error.clone()));
            if before.is_none() {
                self.newly_failing.insert(row.project_id.clone());
            }
        }
        if self.newly_failing.len() < OUTAGES_IN_A_ROW { Ok(()) } else { Err(error.clone()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::Fault;
    use crate::cloud::heat::StackRef;
    use crate::model::status::Action;

    fn row(id: &str, project: &str) -> Listed {
        Listed { stack: StackRef { id: id.into(), name: id.into() }, project_id: project.into(), ..Listed::default() }
    }

    /// The ids that were tried, as one word. Those in capitals fail.
    fn sweep(failures: &mut Failures, rows: &[Listed]) -> String {
        let mut tried = String::new();
        for row in failures.order(rows.iter()) {
            if failures.backing_off(row).or(failures.project_is_failing(row)).is_some() {
                continue;
            }
            tried.push_str(&row.stack.id);
            if row.stack.id.contains(char::is_lowercase) {
                failures.succeeded(row);
            } else if failures.failed(row, &Error::new(Fault::Server, "500")).is_err() {
                tried.push('!');
                break;
            }
        }
        tried
    }

    #[test]
    fn one_projects_broken_stacks_hide_no_other_and_then_go_last() {
        let mut rows = Vec::from(["A", "B", "C", "D", "E", "f"].map(|id| row(id, "one")));
        rows.push(row("g", "other"));
        let mut failures = Failures::default();
        assert_eq!(sweep(&mut failures, &rows), "ABCDEg");
        assert_eq!(sweep(&mut failures, &rows), "fgABCDE");
    }

    #[test]
    fn only_new_failures_of_five_projects_mean_that_the_service_is_down() {
        let rows = ["A", "B", "C", "D", "E", "f"].map(|id| row(id, id));
        let mut failures = Failures::default();
        assert_eq!(sweep(&mut failures, &rows), "ABCDE!");
        assert_eq!(sweep(&mut failures, &rows), "fABCDE");
    }

    #[test]
    fn a_broken_stack_is_tried_less_often_until_it_changes() {
        let (mut failures, mut rows) = (Failures::default(), [row("A", "one")]);
        let tried: Vec<u32> = (0..50).filter(|_| sweep(&mut failures, &rows) == "A").collect();
        assert_eq!(tried, [0, 1, 3, 7, 15, 31, 47]);
        rows[0].action = Action::Update;
        assert_eq!(sweep(&mut failures, &rows), "A");
    }
}
