//! One reading of the management cluster. It takes one request for each kind, however many objects there are.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::cluster::{Controller, Objects, Record};
use crate::settings::Settings;
use crate::text::Text;

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cluster-api"), expect(dead_code, reason = "such a build reads no management cluster"))]
pub enum Scope<'a> {
    /// What lies below machines is read only if some cluster waits.
    All,
    AllInFull,
    /// Only the Clusters of these names or ids.
    Named(&'a [Text]),
}

#[derive(Default)]
pub struct Inventory {
    pub clusters: Vec<Objects>,
    pub leases: BTreeMap<Controller, u32>,
    pub lacks_orc: bool,
    pub unchecked: Vec<Text>,
    /// Something could not be read now that can be at other times.
    pub has_outage: bool,
}

#[cfg(not(feature = "cluster-api"))]
pub async fn read(_: &Settings, _: &[Record], _: Scope<'_>) -> Option<Result<Inventory>> {
    None
}

/// None if no management cluster is configured.
#[cfg(feature = "cluster-api")]
pub async fn read(settings: &Settings, records: &[Record], scope: Scope<'_>) -> Option<Result<Inventory>> {
    Some(kinds::read(settings.management()?, settings, records, scope).await)
}

#[cfg(feature = "cluster-api")]
mod kinds {
    use std::collections::HashSet;
    use std::sync::Arc;

    use anyhow::Result;

    use super::super::assemble::{Assembly, may_be_busy};
    use super::{Inventory, Scope};
    use crate::cloud::kubernetes::clusters::Linked;
    use crate::cloud::kubernetes::{Access, Forbidden, Kubernetes};
    use crate::model::cluster::ObjectKind::*;
    use crate::model::cluster::{Controller, Record};
    use crate::model::status::Status;
    use crate::settings::{Management, Settings};
    use crate::text::Text;

    pub async fn read(
        management: Management<'_>,
        settings: &Settings,
        records: &[Record],
        scope: Scope<'_>,
    ) -> Result<Inventory> {
        let Management { kubeconfig, context, namespaces } = management;
        let from_file =
            |path: &std::path::Path| Access::Kubeconfig { path: path.into(), context: context.map(Into::into) };
        let access = kubeconfig.map_or(Access::InCluster, from_file);
        let mut kubernetes = Kubernetes::connect(&access, settings.poll.request_timeout.0).await?;
        let mut inventory = Inventory::default();
        let mut clusters = kubernetes.objects(Cluster, namespaces, |_| true).await?;
        if let Scope::Named(names) = scope {
            clusters.retain(|cluster| is_named(cluster, names));
        }
        if clusters.is_empty() {
            return Ok(inventory);
        }
        kubernetes.discover_the_rest().await?;
        let mut assembly = Assembly::new(clusters);
        let belongs = assembly.belongs();
        let machines = kubernetes.objects(Machine, namespaces, belongs).await?;
        for kind in
            [KubeadmControlPlane, MachineDeployment, OpenStackCluster, HelmRelease, Manifests, ClusterResourceSet]
        {
            let listed = kubernetes.objects(kind, namespaces, |_| true).await;
            assembly.is_partial |= listed.is_err();
            assembly.add(inventory.take(&format!("{kind} objects"), listed));
        }
        assembly.add(machines);

        // The rest only says why something waits.
        let unfinished = records.iter().filter(|record| record.status != Status::Complete);
        let unfinished: HashSet<&Text> = unfinished.filter_map(|record| record.stack_id.as_ref()).collect();
        let wanted = Arc::new(assembly.open_parts(|objects| {
            !matches!(scope, Scope::All) || unfinished.contains(&objects.cluster.name) || may_be_busy(objects)
        }));
        if !wanted.is_empty() {
            for kind in [MachineSet, KubeadmConfig, OpenStackMachine, OpenStackServer] {
                let wanted = wanted.clone();
                let listed = kubernetes.objects(kind, namespaces, move |it| wanted.has(it)).await;
                assembly.add(inventory.take(&format!("{kind} objects"), listed));
            }
            assembly.add_events(inventory.take("Events", kubernetes.events(namespaces).await));
            for controller in Controller::ALL {
                let age = inventory.take("the controllers' Leases", kubernetes.lease_age(controller).await);
                inventory.leases.extend(age.map(|age| (controller, age)));
            }
            inventory.lacks_orc = inventory.take("whether ORC is installed", kubernetes.lacks_orc().await);
        }
        inventory.clusters = assembly.finish();
        Ok(inventory)
    }

    fn is_named(cluster: &Linked, names: &[Text]) -> bool {
        let in_full = Text::new(format!("{}/{}", cluster.namespace, cluster.object.name));
        [&cluster.object.name, &cluster.uid, &in_full]
            .into_iter()
            .chain(&cluster.magnum_uuid)
            .any(|it| names.contains(it))
    }

    impl Inventory {
        /// The value, or nothing with the failure noted. What the role forbids is noted in one line.
        fn take<T: Default>(&mut self, what: &str, read: Result<T>) -> T {
            const FORBIDDEN: &str = " (forbidden; apply the shipped clusters/rbac.yaml)";
            read.unwrap_or_else(|error| {
                if !error.is::<Forbidden>() {
                    self.has_outage = true;
                    self.unchecked.push(format!("{what} ({})", error.root_cause()).into());
                } else if let Some(line) = self.unchecked.iter_mut().find(|line| line.ends_with(FORBIDDEN)) {
                    if !line.contains(what) {
                        *line = line.replace(FORBIDDEN, &format!(", {what}{FORBIDDEN}")).into();
                    }
                } else {
                    self.unchecked.push(format!("{what}{FORBIDDEN}").into());
                }
                T::default()
            })
        }
    }
}
