//! Magnum's records, listed within a budget of their own and kept between sweeps.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::Sweep;
use crate::cloud::magnum::Magnum;
use crate::cloud::{Error, Fault, if_found};
use crate::model::cluster::Record;
use crate::model::snapshot::BlindReason;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;
use crate::watch::stacks::Watcher;

pub const WHAT: &str = "Magnum's records";
/// Each cluster in a list costs Magnum five queries, so this keeps the average to 50 a second.
const REST_PER_CLUSTER: Duration = Duration::from_millis(100);
/// After each list, the node groups of so many clusters are read.
const GROUP_LISTS: usize = 20;

#[derive(Default)]
pub struct Records {
    known: Vec<Known>,
    next_list: Option<Instant>,
    has_listed: bool,
    sees_all: bool,
    /// Why the last list failed.
    error: Option<Error>,
    /// It keeps its last value while Magnum cannot be read.
    pub conductors_up: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Magnum has just been listed, or plays no part.
    Whole,
    MayLackSome,
}

struct Known {
    record: Record,
    /// None if its groups have not been read since it last changed.
    groups_read_at: Option<Instant>,
}

impl Records {
    /// Notes which clusters had objects at that time.
    pub fn saw_objects(&mut self, uuids: &HashSet<&Text>, at: Time) {
        for known in self.known.iter_mut().filter(|known| uuids.contains(&known.record.uuid)) {
            known.record.objects_seen_at = Some(at);
        }
    }

    pub fn all(&self) -> Vec<Record> {
        self.known.iter().map(|known| known.record.clone()).collect()
    }

    /// Lists Magnum if it is time to, and tells `sweep` how far the records can be believed.
    pub async fn refresh(&mut self, openstack: &Watcher, sweep: &mut Sweep) -> Freshness {
        let settings = &openstack.settings;
        let is_due = self.next_list.is_none_or(|at| at <= Instant::now());
        if is_due {
            let began = Instant::now();
            self.error = self.list(openstack).await.err();
            let rest = REST_PER_CLUSTER * u32::try_from(self.known.len()).unwrap_or(u32::MAX);
            self.next_list = Some(began + settings.clusters.magnum_interval.0.max(rest));
        }
        (sweep.conductors_up, sweep.has_old_records) = (self.conductors_up, self.error.is_some());
        // With a management cluster to go by, a Magnum that has never let us in is no fault.
        let can_do_without = settings.management().is_some() && !self.has_listed;
        match &self.error {
            Some(error) if can_do_without && error.fault == Fault::NoEndpoint => {}
            Some(error) if can_do_without && matches!(error.fault, Fault::Unauthorized | Fault::Forbidden) => {
                sweep.unchecked.push(format!("{WHAT} ({error})").into());
            }
            Some(error) => sweep.fault = Some(explain(error)),
            None if self.sees_all || settings.cloud.single_project => {}
            None => {
                let fix = "give it the admin role and the access rule for /**/mservices, or set cloud.single_project";
                let detail = format!("Magnum may show this credential only its own project's clusters; {fix}");
                sweep.fault = Some((BlindReason::Rights, detail));
            }
        }
        let unread = self.known.iter().filter(|known| known.groups_read_at.is_none()).count();
        if unread > 0 {
            sweep.unchecked.push(format!("the node groups of {unread} clusters (read {GROUP_LISTS} at a time)").into());
        }
        match (&self.error, &sweep.fault) {
            (Some(_), None) => Freshness::Whole,
            (None, None) if is_due => Freshness::Whole,
            _ => Freshness::MayLackSome,
        }
    }

    async fn list(&mut self, openstack: &Watcher) -> Result<(), Error> {
        let (cloud, magnum) = (&openstack.cloud, Magnum(&openstack.cloud));
        let (records, conductors_up) = tokio::join!(magnum.clusters(), magnum.conductors_up());
        let (records, own) = (records?, cloud.token().await?.project_id.clone());
        match conductors_up {
            Ok(up) => (self.conductors_up, self.sees_all) = (Some(up), true),
            Err(error) if error.is_outage() => return Err(error),
            Err(_) => (self.conductors_up, self.sees_all) = (None, records.iter().any(|it| it.project_id != own)),
        }
        let mut before: HashMap<Text, Known> =
            self.known.drain(..).map(|known| (known.record.uuid.clone(), known)).collect();
        for mut record in records {
            let version = |record: &Record| (record.action, record.status, record.updated_at);
            let old = before.remove(&record.uuid);
            record.objects_seen_at = old.as_ref().and_then(|old| old.record.objects_seen_at);
            let same = old.filter(|old| version(&old.record) == version(&record));
            let groups_read_at = same.as_ref().and_then(|old| old.groups_read_at);
            record.groups = same.map(|old| old.record.groups).unwrap_or_default();
            self.known.push(Known { record, groups_read_at });
        }
        self.has_listed = true;
        self.read_groups(openstack).await;
        Ok(())
    }

    /// Those of a cluster at rest change only with its record, unless one was left in progress.
    async fn read_groups(&mut self, openstack: &Watcher) {
        let is_due =
            |known: &&mut Known| known.groups_read_at.is_none() || known.record.running_groups().next().is_some();
        let mut due: Vec<&mut Known> = self.known.iter_mut().filter(is_due).collect();
        let is_at_rest = |record: &Record| record.status != Status::InProgress;
        due.sort_by_key(|it| (it.groups_read_at, is_at_rest(&it.record), std::cmp::Reverse(it.record.updated_at)));
        for known in due.into_iter().take(GROUP_LISTS) {
            match if_found(Magnum(&openstack.cloud).node_groups(&known.record.uuid).await) {
                Ok(groups) => known.record.groups = groups.unwrap_or_default(),
                Err(error) => {
                    let what = format_args!("cannot list the node groups of {}: {error}", known.record.uuid);
                    return openstack.cloud.counters.went_on_without("node_groups", what);
                }
            }
            known.groups_read_at = Some(Instant::now());
        }
    }
}

fn explain(error: &Error) -> (BlindReason, String) {
    match error.fault {
        Fault::Login => (BlindReason::Login, error.message.clone()),
        Fault::Unauthorized | Fault::Forbidden => (BlindReason::Rights, error.message.clone()),
        Fault::NoEndpoint => (BlindReason::Api, format!("{error}; for Cluster API alone, set clusters.kubeconfig")),
        _ => (BlindReason::Api, error.message.clone()),
    }
}
