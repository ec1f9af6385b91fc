//! The lists: what runs, and what may have failed lately.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use super::nesting::MAX_NESTING;
use super::replay::failure_before;
use super::walk::set_times;
use super::{Watcher, each};
use crate::cloud::heat::Listed;
use crate::cloud::{Limit, Result, if_found};
use crate::model::observation::Engines;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// For each list of ended stacks.
const MAX_ENDED: usize = 200;
/// For each list of the stacks that began an action since the last such list.
const MAX_QUICK: usize = 2000;
/// The list does not say when an action ended, so those that began this long ago are asked.
const LONGEST_ACTION: Duration = Duration::from_secs(24 * 3600);
const RUNNING: [(&str, &str); 2] = [("status", "IN_PROGRESS"), ("show_nested", "true")];
/// A group scales by an update.
const FAILED_UPDATES: [(&str, &str); 3] = [("status", "FAILED"), ("action", "UPDATE"), ("show_nested", "true")];

pub struct RunningStacks {
    /// Those that are watched.
    pub roots: Vec<Running>,
    /// Nested stacks whose parents are not running. Some of them act alone.
    pub nested: Vec<Running>,
    /// What the rows prove about our rights, if there were any.
    pub sees_all: Option<bool>,
}

pub struct Running {
    pub row: Listed,
    /// Changes when the stack, or one that runs below it, starts or ends an action.
    pub fingerprint: u64,
}

/// Changes with the row's action or status.
pub fn fingerprint(row: &Listed) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((&row.stack.id, row.action, row.status, row.started_at))
}

/// The rows whose parent is not among them, each with the fingerprint of all that is below it.
fn topmost(rows: Vec<Listed>) -> Vec<Running> {
    let index: HashMap<&Text, usize> = rows.iter().enumerate().map(|(at, row)| (&row.stack.id, at)).collect();
    let parents: Vec<Option<usize>> = rows.iter().map(|row| index.get(row.parent.as_ref()?).copied()).collect();
    let mut fingerprints = vec![0; rows.len()];
    for (at, row) in rows.iter().enumerate() {
        let top = std::iter::successors(Some(at), |&at| parents[at]).take(MAX_NESTING).last().unwrap_or(at);
        fingerprints[top] ^= fingerprint(row);
    }
    let tops = rows.into_iter().zip(fingerprints).zip(parents).filter(|(_, parent)| parent.is_none());
    tops.map(|((row, fingerprint), _)| Running { row, fingerprint }).collect()
}

/// One whose parent is among the rows is part of what that parent does.
fn topmost_nested(rows: Vec<Listed>) -> Vec<Listed> {
    topmost(rows).into_iter().map(|top| top.row).filter(|row| row.parent.is_some()).collect()
}

/// It has failed, or has completed an action that may have followed a failure.
fn may_have_failed(row: &Listed) -> bool {
    let follows = matches!(row.action, Action::Rollback | Action::Delete | Action::Update);
    row.status == Status::Failed || (row.status == Status::Complete && follows)
}

impl Watcher {
    /// In one request for each thousand running stacks.
    pub async fn list_running(&self) -> Result<RunningStacks> {
        let rows = self.heat().stacks(&RUNNING).await?;
        let sees_all = rows.first().map(|row| row.seen_as_admin);
        let (mut roots, nested): (Vec<_>, Vec<_>) = topmost(rows).into_iter().partition(|top| top.row.parent.is_none());
        self.name_projects(roots.iter().map(|root| &root.row).collect()).await;
        roots.retain(|root| self.watches(&root.row));
        Ok(RunningStacks { roots, nested, sees_all })
    }

    /// The nested stacks of a root's project that run, or have failed since its action began, apart from their parents.
    pub(super) async fn list_nested_beside(&self, root: &Listed) -> Result<Vec<Listed>> {
        let project = [("tenant", root.project_id.as_str())];
        let running = self.heat().stacks(&[&RUNNING[..], &project].concat()).await?;
        let filters = [&FAILED_UPDATES[..], &project, &[("sort_keys", "updated_time"), ("sort_dir", "desc")]].concat();
        let mut failed = topmost_nested(self.heat().first_stacks(&filters, MAX_ENDED).await?);
        failed.retain(|row| row.started_at > root.started_at);
        Ok([topmost_nested(running), failed].concat())
    }

    pub(super) async fn watched(&self, mut roots: Vec<Listed>) -> Vec<Listed> {
        self.name_projects(roots.iter().collect()).await;
        roots.retain(|row| self.watches(row));
        roots
    }

    fn watches(&self, root: &Listed) -> bool {
        self.settings.stacks.watches(self.outline(root).0.identity())
    }

    /// Learns their projects' names, if the settings go by those.
    async fn name_projects(&self, rows: Vec<&Listed>) {
        let stacks = &self.settings.stacks;
        if stacks.filters_by_project() && stacks.names_projects() {
            let projects: HashSet<&Text> = rows.iter().map(|row| &row.project_id).collect();
            each(projects.into_iter().map(|id| self.project_name(id)).collect()).await;
        }
    }

    /// Also keeps them as evidence.
    pub async fn engines(&self, timeout: Option<Duration>) -> Result<Engines> {
        let engines = self.heat().engines(timeout).await?;
        self.caches.set_engines(engines);
        Ok(engines)
    }

    /// The stacks that may have failed within `verdict.failed_for`, even if rolled back or deleted since.
    pub async fn list_ended(&self) -> Result<Vec<Listed>> {
        let failed = ("status", "FAILED");
        let followed = [("status", "COMPLETE"), ("action", "ROLLBACK"), ("action", "DELETE"), ("action", "UPDATE")];
        let mut roots = HashMap::new();
        for (filters, newest_by) in [
            (&[failed, ("action", "CREATE")][..], "creation_time"),
            (&[failed], "updated_time"),
            (&followed, "updated_time"),
        ] {
            let rows = self.recent_rows(filters, newest_by).await?;
            roots.extend(rows.into_iter().filter(|row| row.parent.is_none()).map(|row| (row.stack.id.clone(), row)));
        }
        let nested = topmost_nested(self.recent_rows(&FAILED_UPDATES, "updated_time").await?);
        Ok(self.watched(roots.into_values().collect()).await.into_iter().chain(nested).collect())
    }

    async fn recent_rows(&self, filters: &[(&str, &str)], newest_by: &str) -> Result<Vec<Listed>> {
        let order = [("sort_keys", newest_by), ("sort_dir", "desc"), ("show_deleted", "true")];
        let mut rows = self.heat().first_stacks(&[filters, &order].concat(), MAX_ENDED).await?;
        let (now, window) = (self.now(), self.settings.verdict.failed_for.0);
        // A later action begins after the failure that it follows.
        rows.retain(|row| {
            let length = if row.status == Status::Failed { LONGEST_ACTION } else { Duration::ZERO };
            now.since(row.started_at) <= window + length
        });
        if rows.len() == MAX_ENDED {
            self.cloud.counters.cut(Limit::EndedStacks);
        }
        Ok(rows)
    }

    /// The roots created since then that have failed, or may have: the legacy engine's DELETE shows in no other order.
    pub async fn list_created_since(&self, since: Time) -> Result<Vec<Listed>> {
        let mut rows = self.newest_rows(&[], "creation_time", |row| row.created_at >= since).await?;
        rows.retain(|row| !row.is_updated && may_have_failed(row));
        Ok(self.watched(rows).await)
    }

    /// The roots that have begun a later action since then, and have failed in it or may have just before it.
    pub async fn list_changed_since(&self, since: Time) -> Result<Vec<Listed>> {
        let mut rows = self.newest_rows(&[], "updated_time", |row| row.is_updated && row.started_at >= since).await?;
        rows.retain(may_have_failed);
        Ok(self.watched(rows).await)
    }

    /// The groups that have begun to scale since then, and failed.
    pub async fn list_nested_failures_since(&self, since: Time) -> Result<Vec<Listed>> {
        Ok(topmost_nested(self.newest_rows(&FAILED_UPDATES, "updated_time", |row| row.started_at >= since).await?))
    }

    /// Heat has no filter on time, so its list is read from the newest row back.
    async fn newest_rows(
        &self,
        filters: &[(&str, &str)],
        newest_by: &str,
        is_new: impl Fn(&Listed) -> bool,
    ) -> Result<Vec<Listed>> {
        let order = [("sort_keys", newest_by), ("sort_dir", "desc"), ("show_deleted", "true")];
        let rows = self.heat().stacks_while(&[filters, &order].concat(), MAX_QUICK, is_new).await?;
        if rows.len() == MAX_QUICK {
            self.cloud.counters.cut(Limit::EndedStacks);
        }
        Ok(rows)
    }

    /// Whether a stack from one of these lists did fail within `verdict.failed_for`. It takes one request.
    pub async fn has_failed_lately(&self, row: &Listed) -> Result<bool> {
        let own_events = if_found(self.own_events(row).await)?.unwrap_or_default();
        let mut run = self.outline(row).1;
        set_times(&mut run, row, &own_events);
        // The last event of a failure that has only just happened may not be written yet.
        let own_failure = (run.status == Status::Failed).then(|| run.ended_at.unwrap_or(run.started_at));
        let failed_at = own_failure.or_else(|| Some(failure_before(&run, &own_events)?.1.at));
        Ok(failed_at.is_some_and(|at| self.now().since(at) <= self.settings.verdict.failed_for.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::heat::StackRef;

    fn tops(rows: &[(&str, Option<&str>)]) -> Vec<(String, u64)> {
        let row = |&(id, parent): &(&str, Option<&str>)| Listed {
            stack: StackRef { id: id.into(), name: id.into() },
            parent: parent.map(Text::new),
            ..Listed::default()
        };
        topmost(rows.iter().map(row).collect())
            .iter()
            .map(|top| (top.row.stack.id.to_string(), top.fingerprint))
            .collect()
    }

    #[test]
    fn a_stack_whose_parent_is_at_rest_is_a_top_and_only_its_own_members_change_it() {
        let before = tops(&[("root", None), ("group", Some("resting")), ("member", Some("group"))]);
        let after = tops(&[("root", None), ("group", Some("resting"))]);
        assert_eq!((before[0].0.as_str(), before[1].0.as_str(), before.len()), ("root", "group", 2));
        assert!(before[0] == after[0] && before[1] != after[1]);
    }
}
