//! Finds one cluster by a name or an id, and reads it alone.

use std::collections::{BTreeSet, HashSet};

use super::{ClusterReader, is_left_to_its_stack, management};
use crate::cloud::magnum::Magnum;
use crate::cloud::{self, Fault, if_found};
use crate::model::cluster::{Cluster, Record};
use crate::model::report::Driver;
use crate::text::{Text, is_uuid};

pub enum Found {
    /// With why a source could not be asked, if one could not.
    Nothing(Option<String>),
    Cluster(Box<Cluster>),
    /// Heat builds it. These are the ids of its own stack and of its node groups'.
    Stacks(Vec<Text>),
    /// Several have this name.
    Namesakes(Vec<Cluster>),
}

impl ClusterReader {
    /// `given` is Magnum's name or UUID, or a Cluster's uid, name or `NAMESPACE/NAME`. This needs no setting.
    pub async fn find(&mut self, given: &str) -> Found {
        self.is_asked_for_one = true;
        let (mut records, mut doubt) = match self.records_named(given).await {
            Ok(records) => (records, None),
            Err(error) => (Vec::new(), Some(error).filter(|it| it.fault != Fault::NoEndpoint).map(|it| it.message)),
        };
        let is_heats = !records.is_empty() && records.iter().all(|record| record.driver() == Driver::Heat);
        let names: Vec<Text> = match records.len() {
            0 => vec![given.into()],
            _ => records.iter().filter_map(|record| record.stack_id.clone()).collect(),
        };
        let inventory = if is_heats {
            None
        } else {
            management::read(&self.settings, &records, management::Scope::Named(&names)).await
        };
        let is_by_record = !records.is_empty();
        match &inventory {
            // It was found by its Cluster's name, and may be Magnum's all the same.
            Some(Ok(inventory)) if !is_by_record && !inventory.clusters.is_empty() && doubt.is_none() => {
                records = self.all_records().await.unwrap_or_default();
                records.retain(|record| inventory.clusters.iter().any(|objects| super::is_own(record, objects)));
            }
            Some(Err(error)) => doubt = Some(format!("Kubernetes: {error:#}")),
            _ => {}
        }
        let mut gaps = Vec::new();
        if let ([record], Some(openstack)) = (&mut records[..], &self.openstack) {
            let magnum = Magnum(&openstack.cloud);
            let (groups, conductors_up) = tokio::join!(magnum.node_groups(&record.uuid), magnum.conductors_up());
            let groups = groups.inspect_err(|error| gaps.push(format!("its node groups ({error})").into()));
            (record.groups, self.records.conductors_up) = (groups.unwrap_or_default(), conductors_up.ok());
        } else if let Some(doubt) = &doubt {
            gaps.push(Text::new(format!("Magnum's record ({doubt})")));
        }
        let mut clusters = self.join(records, inventory);
        clusters.retain(|cluster| !is_by_record || cluster.record.is_some());
        if clusters.len() > 1 {
            return Found::Namesakes(clusters);
        }
        self.add_evidence(&mut clusters, &HashSet::new()).await;
        let Some(mut cluster) = clusters.pop() else { return Found::Nothing(doubt) };
        if let Some(record) = cluster.record.as_ref().filter(|_| is_left_to_its_stack(&cluster)) {
            let of_groups = record.groups.iter().filter_map(|group| group.stack_id.clone());
            let ids: BTreeSet<Text> = of_groups.chain(record.stack_id.clone()).collect();
            return Found::Stacks(ids.into_iter().collect());
        }
        self.name_project(&mut cluster).await;
        cluster.unchecked.extend(gaps);
        Found::Cluster(Box::new(cluster))
    }

    pub async fn all_records(&self) -> cloud::Result<Vec<Record>> {
        let Some(openstack) = &self.openstack else { return Ok(Vec::new()) };
        Magnum(&openstack.cloud).clusters().await
    }

    async fn records_named(&self, given: &str) -> cloud::Result<Vec<Record>> {
        let Some(openstack) = self.openstack.as_ref().filter(|_| !given.contains('/')) else { return Ok(Vec::new()) };
        let given = if is_uuid(given) { given.to_lowercase() } else { given.to_owned() };
        match if_found(Magnum(&openstack.cloud).cluster(&given).await) {
            Ok(record) => Ok(Vec::from_iter(record)),
            // Several clusters have the name, or it is a word of Magnum's own, such as `detail`.
            Err(error) if matches!(error.fault, Fault::Refused | Fault::Malformed) => {
                Ok(self.all_records().await?.into_iter().filter(|record| record.name == given.as_str()).collect())
            }
            Err(error) => Err(error),
        }
    }
}
