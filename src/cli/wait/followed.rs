//! All that `wait` follows for one name or id: some stacks, a cluster, or a cluster and its stacks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::cluster::FollowedCluster;
use super::outcome::{COMPLETED, Ending, FailOn};
use super::stack::FollowedStack;
use crate::cli::clusters::{self, Meant};
use crate::cli::find;
use crate::cloud::heat::Listed;
use crate::cloud::{CallCounters, Cloud};
use crate::model::report::Report;
use crate::model::search::Query;
use crate::model::status::Status;
use crate::outputs::history::History;
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;
use crate::watch::stacks::Watcher;

/// A pipeline deletes a stack and then waits for it, by which time it may be gone.
const JUST_DELETED: Duration = Duration::from_secs(10 * 60);
/// Magnum accepts a cluster a moment before it has a record of it, so it is asked again after each of these.
const PAUSES_FOR_MAGNUM: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(4)];

pub struct Followed {
    pub settings: Arc<Settings>,
    /// None when there is only a management cluster.
    pub watcher: Option<Watcher>,
    query: Query,
    history: History,
    stacks: Vec<FollowedStack>,
    cluster: Option<FollowedCluster>,
}

impl Followed {
    pub fn new(query: Query, settings: Arc<Settings>) -> Result<Self> {
        // Only the usual times are wanted of it, and a member may not read it.
        let history = History::read_if_any(&settings.for_outputs()).unwrap_or_default();
        let cloud = (!find::has_only_kubernetes(&settings)).then(|| Cloud::new(&settings, CallCounters::default()));
        let watcher = cloud.transpose()?.map(|cloud| Watcher::for_daemon(Arc::new(cloud), settings.clone()));
        Ok(Self { settings, watcher, query, history, stacks: Vec::new(), cluster: None })
    }

    pub fn now(&self) -> Time {
        self.watcher.as_ref().map_or_else(Time::now, Watcher::now)
    }

    pub fn reports(&self) -> Vec<Report> {
        let of_cluster = self.cluster.iter().filter_map(FollowedCluster::report);
        of_cluster.chain(self.stacks.iter().filter_map(FollowedStack::report)).cloned().collect()
    }

    pub async fn poll(&mut self, is_second_look: bool) -> Result<()> {
        if self.stacks.is_empty() && self.cluster.is_none() {
            self.find().await?;
            if self.cluster.is_some() {
                return Ok(());
            }
        }
        self.poll_stacks(is_second_look).await?;
        if self.cluster.is_none() {
            self.cluster = self.cluster_that_was_named().map(|uuid| self.follow_cluster(uuid));
        }
        // A cluster is not done until Magnum says so, but Magnum has no news while a stack runs.
        let have_completed = self.have_stacks_completed();
        if let Some(cluster) = self.cluster.as_mut().filter(|_| have_completed) {
            let ids = cluster.poll().await?;
            self.add_clusters_stacks(&ids).await?;
        }
        Ok(())
    }

    /// One stack that has not completed decides at once. Otherwise all must have completed, and their cluster too.
    pub fn ending(&self, fail_on: Option<FailOn>) -> Option<Ending> {
        let endings = self.stacks.iter().filter_map(|stack| stack.ending(fail_on));
        let worst = endings.max_by_key(|ending| ending.outcome.status);
        if !self.have_stacks_completed() {
            return worst.filter(|ending| ending.outcome.status != COMPLETED);
        }
        let Some(cluster) = &self.cluster else { return worst };
        let own = cluster.ending(fail_on, self.stacks.iter().any(FollowedStack::is_being_deleted))?;
        Some(match worst {
            Some(of_stack) if own.report.is_none() => Ending { outcome: own.outcome, ..of_stack },
            _ => own,
        })
    }

    /// With the report of the worst that has not ended.
    pub fn given_up(&self) -> Option<Ending> {
        let running = self.stacks.iter().filter(|stack| stack.ending(None).is_none());
        let worst = running.min_by_key(|stack| stack.report().map(Report::rank));
        worst.map(FollowedStack::given_up).or_else(|| self.cluster.as_ref().map(FollowedCluster::given_up))
    }

    fn have_stacks_completed(&self) -> bool {
        self.stacks.iter().all(|stack| stack.ending(None).is_some_and(|ending| ending.outcome.status == COMPLETED))
    }

    async fn poll_stacks(&mut self, is_second_look: bool) -> Result<()> {
        let Some(watcher) = &self.watcher else { return Ok(()) };
        for stack in &mut self.stacks {
            stack.poll(watcher, &self.history, is_second_look).await?;
        }
        Ok(())
    }

    /// Never guesses, since a pipeline would act on the wrong stack's result.
    async fn find(&mut self) -> Result<()> {
        let (query, watcher) = (&self.query, self.watcher.as_ref());
        let mut meant = find::exactly(query, watcher, &self.settings).await?;
        if let (Meant::Nothing(_), Some(watcher)) = (&meant, watcher) {
            meant = self.look_again(watcher, meant).await?;
        }
        match (meant, watcher) {
            (Meant::Cluster(cluster), _) => {
                let mut followed = self.follow_cluster(cluster.id());
                followed.take(&cluster)?;
                self.cluster = Some(followed);
            }
            (Meant::Stacks(rows), _) if !rows.is_empty() => self.follow_stacks(rows),
            (meant, Some(watcher)) => {
                let advice = match (meant, watcher.cloud.current_token()) {
                    (Meant::Nothing(Some(doubt)), _) => format!("clusters could not be searched: {doubt}"),
                    (_, Some(token)) if !find::or_no_heat(watcher.sees_all().await, true)? => {
                        format!("only project {} is visible", token.project_name)
                    }
                    _ => "give its whole name or id".to_owned(),
                };
                return Err(find::suggest(watcher, query, advice).await);
            }
            (_, None) => bail!(find::NO_SUCH_CLUSTER),
        }
        Ok(())
    }

    /// For what has only just been deleted, or asked for.
    async fn look_again(&self, watcher: &Watcher, mut meant: Meant) -> Result<Meant> {
        if let Some(name) = &self.query.name
            && let Some(row) = find::or_no_heat(watcher.just_deleted(name, JUST_DELETED).await, None)?
        {
            return Ok(Meant::Stacks(vec![row]));
        }
        for pause in PAUSES_FOR_MAGNUM {
            if find::has_magnum(watcher) && matches!(meant, Meant::Nothing(_)) {
                tokio::time::sleep(pause).await;
                meant = clusters::find(&self.query, Some(watcher), &self.settings).await?;
            }
        }
        Ok(meant)
    }

    fn follow_cluster(&self, id: Text) -> FollowedCluster {
        FollowedCluster::new(id, self.watcher.as_ref().map(|watcher| watcher.cloud.clone()), self.settings.clone())
    }

    fn follow_stacks(&mut self, mut rows: Vec<Listed>) {
        // An old failure in one node group is not the result of what another is doing now.
        if rows.iter().any(|row| row.status == Status::InProgress) {
            rows.retain(|row| row.status == Status::InProgress);
        }
        self.stacks = rows.into_iter().map(FollowedStack::new).collect();
    }

    /// The UUID of the Magnum cluster whose stacks these are, unless a stack itself was asked for.
    fn cluster_that_was_named(&self) -> Option<Text> {
        let stack = &self.stacks.first()?.report()?.stack;
        let (name, uuid) = (stack.cluster_name.as_ref()?, stack.cluster_uuid.as_ref()?);
        (self.query.name.as_ref() == Some(name) || self.query.ids.contains(uuid)).then(|| uuid.clone())
    }

    /// Magnum may begin its stacks' action after the wait has begun, and may run one after another.
    async fn add_clusters_stacks(&mut self, ids: &[Text]) -> Result<()> {
        let Some(watcher) = &self.watcher else { return Ok(()) };
        let mut rows = Vec::new();
        for id in ids {
            rows.extend(watcher.heat().stack_by_id(id).await?);
        }
        if self.stacks.is_empty() || rows.iter().any(|row| row.status == Status::InProgress) {
            self.follow_stacks(rows);
            self.poll_stacks(false).await?;
        }
        Ok(())
    }
}
