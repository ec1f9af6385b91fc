//! Reads clusters: Magnum's records, Cluster API's objects, and what OpenStack knows of those that wait.

#[cfg(feature = "cluster-api")]
mod assemble;
mod evidence;
mod find;
mod management;
mod records;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::evidence::Answers;
pub use self::find::Found;
use self::management::{Inventory, Scope};
use self::records::{Freshness, Records};
use super::stacks::Watcher;
use crate::cloud::Cloud;
use crate::model::cluster::{Below, Cluster, Objects, Record};
use crate::model::report::Driver;
use crate::model::snapshot::BlindReason;
use crate::model::status::Status;
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;

const NO_KUBECONFIG: &str = "its Cluster API objects (set clusters.kubeconfig to see which machine, addon or finalizer \
                             it waits for, with the provider's errors)";

pub struct ClusterReader {
    pub settings: Arc<Settings>,
    /// None when there is only a management cluster.
    openstack: Option<Watcher>,
    records: Records,
    answers: Answers,
    /// The Clusters that look like Magnum's, and that its last list did not have.
    unclaimed: HashSet<Text>,
    /// Even an old failure is then worth looking into.
    is_asked_for_one: bool,
    /// Also those that only a waiting cluster needs, to show that they can be read.
    pub reads_every_kind: bool,
}

#[derive(Default)]
pub struct Sweep {
    /// Every watched one, but for those whose Heat stack speaks for them.
    pub clusters: Vec<Cluster>,
    /// If set, a cluster's absence proves nothing.
    pub fault: Option<(BlindReason, String)>,
    /// Magnum's last list failed, so the records are those of an earlier one.
    pub has_old_records: bool,
    /// How many there are, watched or not.
    pub seen: usize,
    /// The ids of clusters that exist, but are left out by the settings, left to their stacks, or known by another id.
    pub passed_over: HashSet<Text>,
    pub unchecked: Vec<Text>,
    pub conductors_up: Option<u32>,
}

impl ClusterReader {
    pub fn new(cloud: Option<Arc<Cloud>>, settings: Arc<Settings>) -> Self {
        let openstack = cloud.map(|cloud| Watcher::new(cloud, settings.clone()));
        Self {
            settings,
            openstack,
            records: Records::default(),
            answers: Answers::new(),
            unclaimed: HashSet::new(),
            is_asked_for_one: false,
            reads_every_kind: false,
        }
    }

    pub fn now(&self) -> Time {
        self.openstack.as_ref().map_or_else(Time::now, Watcher::now)
    }

    /// `running_stacks` are known to be in progress in Heat, so Magnum is right to wait for them.
    pub async fn sweep(&mut self, running_stacks: &HashSet<Text>) -> Sweep {
        let mut sweep = Sweep::default();
        let freshness = match &self.openstack {
            Some(openstack) => self.records.refresh(openstack, &mut sweep).await,
            None => Freshness::Whole,
        };
        let records = self.records.all();
        let scope = if self.reads_every_kind { Scope::AllInFull } else { Scope::All };
        let inventory = management::read(&self.settings, &records, scope).await;
        match &inventory {
            Some(Ok(inventory)) => sweep.unchecked.extend(inventory.unchecked.iter().cloned()),
            Some(Err(error)) => sweep.fault = Some((BlindReason::Api, format!("Kubernetes: {error:#}"))),
            None => {}
        }
        let (mut clusters, mut watched) = (self.join(records, inventory), Vec::new());
        sweep.seen = clusters.len();
        self.hold_back_unclaimed(&mut clusters, freshness);
        let both = clusters.iter().filter_map(|cluster| cluster.record.as_ref().zip(cluster.objects()));
        self.records.saw_objects(&both.clone().map(|(record, _)| &record.uuid).collect(), self.now());
        // A Cluster that was made during Magnum's list has been known by its uid.
        sweep.passed_over.extend(both.map(|(_, objects)| objects.id.clone()));
        let refusal = sweep.unchecked.iter().find(|gap| gap.starts_with(records::WHAT)).cloned();
        for mut cluster in clusters {
            cluster.unchecked.extend(refusal.clone());
            if self.settings.stacks.filters_by_project() {
                self.name_project(&mut cluster).await;
            }
            if self.settings.stacks.watches(cluster.identity()) {
                cluster.may_be_worse |= sweep.fault.is_some();
                watched.push(cluster);
            } else {
                sweep.passed_over.insert(cluster.id());
            }
        }
        self.add_evidence(&mut watched, running_stacks).await;
        for cluster in watched {
            if is_left_to_its_stack(&cluster) {
                sweep.passed_over.insert(cluster.id());
            } else {
                sweep.clusters.push(cluster);
            }
        }
        sweep
    }

    /// One that Magnum may yet claim must not be reported without its record, or it would be two incidents.
    fn hold_back_unclaimed(&mut self, clusters: &mut Vec<Cluster>, freshness: Freshness) {
        let is_unclaimed =
            |cluster: &Cluster| cluster.record.is_none() && cluster.objects().is_some_and(|it| it.looks_like_magnums);
        if freshness == Freshness::Whole {
            self.unclaimed = clusters.iter().filter(|cluster| is_unclaimed(cluster)).map(Cluster::id).collect();
        }
        clusters.retain(|cluster| !is_unclaimed(cluster) || self.unclaimed.contains(&cluster.id()));
    }

    async fn name_project(&self, cluster: &mut Cluster) {
        if let (Some(openstack), Some(record)) = (&self.openstack, &cluster.record) {
            cluster.project_name = openstack.project_name(&record.project_id).await;
        }
    }

    /// Puts each record together with its objects. `inventory` is None if no management cluster is configured.
    fn join(&self, records: Vec<Record>, inventory: Option<anyhow::Result<Inventory>>) -> Vec<Cluster> {
        let region = self.openstack.as_ref().and_then(|it| it.cloud.current_token()).map(|it| it.region.clone());
        let mut blank = Cluster { observed_at: self.now(), region: region.unwrap_or_default(), ..Cluster::default() };
        blank.evidence.conductors_up = self.records.conductors_up;
        let (mut of_objects, mut by_name) = (blank.clone(), HashMap::<Text, Vec<Objects>>::new());
        let is_read = matches!(inventory, Some(Ok(_)));
        match inventory {
            Some(Ok(inventory)) => {
                (of_objects.evidence.leases, of_objects.evidence.lacks_orc) = (inventory.leases, inventory.lacks_orc);
                (of_objects.unchecked, of_objects.may_be_worse) = (inventory.unchecked, inventory.has_outage);
                for objects in inventory.clusters {
                    by_name.entry(objects.cluster.name.clone()).or_default().push(objects);
                }
            }
            Some(Err(error)) => of_objects.unchecked.push(format!("its Cluster API objects ({error:#})").into()),
            None => of_objects.unchecked.push(Text::shared(NO_KUBECONFIG)),
        }
        let namespaces = self.settings.management().map_or(&[][..], |management| management.namespaces);
        let mut clusters = Vec::with_capacity(records.len());
        for record in records {
            if matches!(record.driver(), Driver::Heat | Driver::Unknown) {
                clusters.push(Cluster { record: Some(record), ..blank.clone() });
                continue;
            }
            let mut cluster = of_objects.clone();
            let namesakes = record.stack_id.as_ref().and_then(|name| by_name.get_mut(name));
            let its = namesakes.and_then(|all| Some(all.swap_remove(all.iter().position(|it| is_own(&record, it))?)));
            let is_covered = namespaces.is_empty() || namespaces.iter().any(|name| is_its_namespace(&record, name));
            match its {
                Some(objects) => cluster.below = Below::Objects(Box::new(objects)),
                None if is_read && is_covered => cluster.below = Below::NoObjects,
                None if is_read => {
                    cluster.unchecked.push("its Cluster API objects (clusters.namespaces leaves them out)".into());
                }
                None => {}
            }
            clusters.push(Cluster { record: Some(record), ..cluster });
        }
        let plain = by_name.into_values().flatten().map(|objects| Below::Objects(Box::new(objects)));
        clusters.extend(plain.map(|below| Cluster { below, ..of_objects.clone() }));
        clusters
    }
}

/// Whoever may write to a namespace can give a Cluster any name, so the name alone proves nothing.
fn is_own(record: &Record, objects: &Objects) -> bool {
    let has_its_uuid = record.driver() == Driver::MagnumClusterApi && objects.id == record.uuid;
    record.stack_id.as_ref() == Some(&objects.cluster.name)
        && (has_its_uuid || is_its_namespace(record, &objects.namespace))
}

fn is_its_namespace(record: &Record, namespace: &str) -> bool {
    match record.driver() {
        Driver::MagnumClusterApi => namespace == "magnum-system",
        // The prefix is a setting of the driver.
        _ => namespace.ends_with(&format!("-{}", record.project_id.to_lowercase().replace('-', ""))),
    }
}

/// A cluster that Heat builds is reported as its stack, unless Magnum is what it waits for.
fn is_left_to_its_stack(cluster: &Cluster) -> bool {
    cluster.record.as_ref().filter(|record| record.driver() == Driver::Heat).is_some_and(|record| {
        let has_group_left = record.status == Status::Complete && record.running_groups().next().is_some();
        !(has_group_left || matches!(cluster.below, Below::EndedStack(_)))
    })
}
