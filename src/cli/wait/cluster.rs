//! A cluster that `wait` follows. While Heat builds it, its stacks speak for it.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::outcome::{Awaited, COMPLETED, Ending, FAILED, FailOn, Outcome};
use crate::cloud::magnum::Magnum;
use crate::cloud::{Cloud, if_found};
use crate::judge::clusters::{deleted, judge, remember};
use crate::model::cluster::{Below, Cluster, Record};
use crate::model::report::{Report, Source, Verdict};
use crate::model::status::{Action, Status};
use crate::settings::Settings;
use crate::text::Text;
use crate::watch::clusters::{ClusterReader, Found};

pub struct FollowedCluster {
    id: Text,
    cloud: Option<Arc<Cloud>>,
    reader: ClusterReader,
    state: State,
}

enum State {
    Unread,
    Reported(Awaited, Box<Report>),
    /// It has no report of its own, and this is Magnum's record.
    LeftToStacks(Box<Record>),
    /// It went while its stacks spoke for it.
    Gone {
        was_being_deleted: bool,
    },
}

impl FollowedCluster {
    pub fn new(id: Text, cloud: Option<Arc<Cloud>>, settings: Arc<Settings>) -> Self {
        Self { id, reader: ClusterReader::new(cloud.clone(), settings), cloud, state: State::Unread }
    }

    pub fn report(&self) -> Option<&Report> {
        match &self.state {
            State::Reported(_, report) => Some(report),
            _ => None,
        }
    }

    /// Returns the ids of its stacks, if they now speak for it.
    pub async fn poll(&mut self) -> Result<Vec<Text>> {
        match self.reader.find(&self.id).await {
            Found::Cluster(cluster) => self.take(&cluster)?,
            Found::Stacks(ids) => {
                let Some(cloud) = &self.cloud else { return Ok(Vec::new()) };
                let record = if_found(Magnum(cloud).cluster(&self.id).await)?;
                self.state = record.map_or_else(|| self.gone(), |record| State::LeftToStacks(Box::new(record)));
                return Ok(ids);
            }
            Found::Nothing(Some(doubt)) => bail!(doubt),
            Found::Namesakes(_) => bail!("several Clusters claim the id {}", self.id),
            Found::Nothing(None) => self.state = self.gone(),
        }
        Ok(Vec::new())
    }

    fn gone(&self) -> State {
        match &self.state {
            State::Reported(awaited, last) => State::Reported(*awaited, deleted(last, self.reader.now()).into()),
            State::LeftToStacks(record) => State::Gone { was_being_deleted: record.action == Action::Delete },
            &State::Gone { was_being_deleted } => State::Gone { was_being_deleted },
            State::Unread => State::Gone { was_being_deleted: false },
        }
    }

    pub fn take(&mut self, cluster: &Cluster) -> Result<()> {
        let mut report = judge(cluster, cluster.observed_at, self.reader.settings.rules());
        let before = self.report();
        let has_lost_record = cluster.record.is_none() && before.is_some_and(|it| it.stack.cluster_uuid.is_some());
        let has_lost_objects = cluster.below == Below::NotRead || matches!(cluster.below, Below::Servers(_));
        let has_lost_objects = has_lost_objects && before.is_some_and(|it| it.source == Source::ClusterApi);
        // Half of what is usually read must not pass for the end.
        let may_be_running = report.verdict == Verdict::Completed && cluster.may_be_worse;
        if has_lost_record || has_lost_objects || may_be_running || report.verdict == Verdict::Unknown {
            bail!("cannot read all of cluster {}: {}", report.stack.name, report.unchecked.join(", "));
        }
        let mut awaited = Awaited::of(&report);
        if let State::Reported(first, before) = &self.state
            && !before.verdict.has_ended()
        {
            remember(&mut report, before);
            awaited = *first;
        }
        self.state = State::Reported(awaited, Box::new(report));
        Ok(())
    }

    /// None while it is worth waiting. Its stacks, if it has any, have completed.
    pub fn ending(&self, fail_on: Option<FailOn>, were_stacks_deleted: bool) -> Option<Ending> {
        let outcome = match &self.state {
            State::Unread => return None,
            State::Reported(awaited, report) => awaited.outcome(report, fail_on)?,
            State::Gone { was_being_deleted } if *was_being_deleted || were_stacks_deleted => {
                Outcome { status: COMPLETED, why: None }
            }
            State::Gone { .. } => Outcome::gone(false),
            State::LeftToStacks(record) if record.status == Status::Complete => {
                Outcome { status: COMPLETED, why: None }
            }
            State::LeftToStacks(record) if record.status == Status::Failed => {
                let reason = record.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                let why = format!("Magnum says that the {} of cluster {} failed{reason}", record.action, record.name);
                Outcome { status: FAILED, why: Some(why) }
            }
            State::LeftToStacks(_) => return None,
        };
        Some(Ending { outcome, report: self.report().cloned(), observation: None })
    }

    pub fn given_up(&self) -> Ending {
        Ending { outcome: Outcome::given_up(false), report: self.report().cloned(), observation: None }
    }
}
