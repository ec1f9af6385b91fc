//! The lists: what runs, what has just ended, and whether we are shown everything.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use super::replay::failure_before;
use super::walk::set_times;
use super::{Watcher, each};
use crate::cloud::heat::Listed;
use crate::cloud::{Limit, Result, if_found};
use crate::model::observation::Engines;
use crate::model::status::{Action, Status};
use crate::text::Text;

const MAX_NESTING: usize = 32;
/// For each list of ended stacks read at start.
const MAX_ENDED: usize = 200;
/// The list does not say when an action ended, so those that began this long ago are asked.
const LONGEST_ACTION: Duration = Duration::from_secs(24 * 3600);

pub struct RunningStacks {
    pub roots: Vec<Running>,
    /// What the rows prove about our rights, if there were any.
    pub sees_all: Option<bool>,
}

pub struct Running {
    pub row: Listed,
    /// Changes when the root or any of its nested stacks starts or ends an action.
    pub fingerprint: u64,
}

impl Watcher {
    /// Every watched root stack that is running, in one request for each thousand stacks.
    pub async fn list_running(&self) -> Result<RunningStacks> {
        let rows = self.heat().stacks(&[("status", "IN_PROGRESS"), ("show_nested", "true")]).await?;
        let sees_all = rows.first().map(|row| row.seen_as_admin);
        let parents: HashMap<&Text, &Text> =
            rows.iter().filter_map(|row| Some((&row.stack.id, row.parent.as_ref()?))).collect();
        let mut fingerprints: HashMap<Text, u64> = HashMap::new();
        for row in &rows {
            let chain = std::iter::successors(Some(&row.stack.id), |id| parents.get(id).copied());
            let sum = fingerprints.entry(chain.take(MAX_NESTING).last().unwrap_or(&row.stack.id).clone()).or_default();
            *sum ^=
                BuildHasherDefault::<DefaultHasher>::default().hash_one((&row.stack.id, row.action, row.started_at));
        }
        let roots = self.watched(rows.into_iter().filter(|row| row.parent.is_none()).collect()).await;
        let roots = roots.into_iter().map(|row| Running { fingerprint: fingerprints[&row.stack.id], row }).collect();
        Ok(RunningStacks { roots, sees_all })
    }

    async fn watched(&self, mut rows: Vec<Listed>) -> Vec<Listed> {
        let stacks = &self.settings.stacks;
        if stacks.filters_by_project() && stacks.names_projects() {
            let projects: HashSet<&Text> = rows.iter().map(|row| &row.project_id).collect();
            each(projects.into_iter().map(|id| self.project_name(id)).collect()).await;
        }
        rows.retain(|row| stacks.watches(self.outline(row).0.identity()));
        rows
    }

    /// Also keeps them as evidence.
    pub async fn engines(&self, timeout: Option<Duration>) -> Result<Engines> {
        let engines = self.heat().engines(timeout).await?;
        self.caches.set_engines(engines);
        Ok(engines)
    }

    /// The watched stacks that failed within `verdict.failed_for`, even if rolled back or deleted since.
    pub async fn recently_failed(&self) -> Result<Vec<Listed>> {
        let now = self.now();
        let window = self.settings.verdict.failed_for.0;
        let newest_first = |key| [("sort_keys", key), ("sort_dir", "desc"), ("show_deleted", "true")];
        let lists = [
            [[("status", "FAILED"), ("action", "CREATE")].as_slice(), &newest_first("creation_time")].concat(),
            [[("status", "FAILED")].as_slice(), &newest_first("updated_time")].concat(),
            [
                [("status", "COMPLETE"), ("action", "ROLLBACK"), ("action", "DELETE"), ("action", "UPDATE")].as_slice(),
                &newest_first("updated_time"),
            ]
            .concat(),
        ];
        let mut candidates: HashMap<Text, Listed> = HashMap::new();
        for filters in lists {
            let mut rows = self.heat().first_stacks(&filters, MAX_ENDED).await?;
            // A later action begins after the failure that it follows.
            rows.retain(|row| {
                now.since(row.started_at)
                    <= window + if row.status == Status::Failed { LONGEST_ACTION } else { Duration::ZERO }
            });
            if rows.len() == MAX_ENDED {
                self.cloud.counters.cut(Limit::EndedStacks);
            }
            candidates
                .extend(rows.into_iter().filter(|row| row.parent.is_none()).map(|row| (row.stack.id.clone(), row)));
        }
        let mut recent = Vec::new();
        for row in self.watched(candidates.into_values().collect()).await {
            let own_events = match if_found(self.own_events(&row).await) {
                Ok(events) => events.unwrap_or_default(),
                // One unreadable stack must not hold back the rest. It is read, and counted, like any other.
                Err(_) if row.status == Status::Failed || row.action == Action::Rollback => {
                    recent.push(row);
                    continue;
                }
                Err(error) => return Err(error),
            };
            let mut run = self.outline(&row).1;
            set_times(&mut run, &row, &own_events);
            let failed_at = run
                .ended_at
                .filter(|_| run.status == Status::Failed)
                .or_else(|| Some(failure_before(&run, &own_events)?.1.at));
            if failed_at.is_some_and(|at| now.since(at) <= window) {
                recent.push(row);
            }
        }
        Ok(recent)
    }
}
