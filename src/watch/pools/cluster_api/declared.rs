//! What the management cluster says should be: clusters, their machines, and the balancers that they name.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use super::machines::Family;
use crate::cloud::kubernetes::Kubernetes;
use crate::cloud::kubernetes::objects::{self, Metadata, Object, ProviderCluster, Reference};
use crate::model::findings::Source;
use crate::model::survey::{Balancer, Belongs, Cluster, Gap, MachineState, Provider};
use crate::settings::Balancers;
use crate::text::Text;
use crate::time::Time;

/// magnum-cluster-api sets the second. magnum-capi-helm puts the first only on its Secrets, but a site may copy it.
const MAGNUM_LABELS: [&str; 2] = ["magnum.openstack.org/cluster-uuid", "cluster-uuid"];
const PROVIDER_CLUSTERS: [&str; 2] = ["AWSCluster", "OpenStackCluster"];
const PROVIDER_MACHINES: [&str; 2] = ["AWSMachine", "OpenStackMachine"];

/// A cluster whose balancers have not been looked up yet.
pub struct Declared {
    pub cluster: Cluster,
    pub wanted: Vec<Wanted>,
}

/// A balancer as its cluster declares it.
pub struct Wanted {
    /// Without pools.
    pub balancer: Balancer,
    /// Octavia: the ports that should each have a pool.
    pub ports: Vec<u16>,
    /// Octavia: the region, where the objects give it.
    pub region: Option<Text>,
    /// AWS: the account, where the status gives it.
    pub account: Option<Text>,
    /// AWS: the cluster's own identity, which may lead to another account than ours.
    pub identity: Option<Text>,
}

/// A Cluster, if it exists, and the Machines that name it.
type Group<'a> = (Option<&'a objects::Cluster>, Vec<&'a objects::Machine>);

/// Fails only if Clusters or Machines cannot be listed.
pub async fn read(kubernetes: &Kubernetes, settings: &Balancers) -> anyhow::Result<(Vec<Declared>, Vec<Gap>)> {
    let namespaces = &settings.namespaces;
    let clusters: Vec<objects::Cluster> = kubernetes.list("Cluster", namespaces).await?;
    let machines: Vec<objects::Machine> = kubernetes.list("Machine", namespaces).await?;
    let kinds: BTreeSet<&str> = (clusters.iter().map(|cluster| cluster.spec.infrastructure_ref.kind.as_str()))
        .chain(machines.iter().map(|machine| machine.spec.infrastructure_ref.kind.as_str()))
        .collect();
    let in_use = |known: [&'static str; 2]| known.into_iter().filter(|kind| kinds.contains(kind)).collect();
    let provider_clusters = Index::read(kubernetes, in_use(PROVIDER_CLUSTERS), namespaces).await;
    let provider_machines = Index::read(kubernetes, in_use(PROVIDER_MACHINES), namespaces).await;

    // A Machine whose Cluster is gone can still be stuck.
    let mut groups: BTreeMap<(&str, &str), Group> = BTreeMap::new();
    for cluster in &clusters {
        groups.entry((&cluster.metadata.namespace, &cluster.metadata.name)).or_default().0 = Some(cluster);
    }
    for machine in &machines {
        groups.entry((&machine.metadata.namespace, &machine.spec.cluster_name)).or_default().1.push(machine);
    }

    let (mut declared, mut gaps) = (Vec::new(), Vec::new());
    for ((namespace, name), (cluster, machines)) in groups {
        if settings.ignores(namespace, name) || cluster.is_some_and(|c| c.metadata.deletion_timestamp.is_some()) {
            continue;
        }
        let provider_cluster = cluster.and_then(|c| provider_clusters.get(namespace, &c.spec.infrastructure_ref));
        let family =
            |machine: &&'_ objects::Machine| provider_machines.get(namespace, &machine.spec.infrastructure_ref);
        let families: Vec<Family> = (machines.iter())
            .map(|machine| Family { machine, provider_machine: family(machine), cluster, provider_cluster })
            .collect();
        let mut surveyed = Cluster {
            magnum_cluster: (cluster.map(|cluster| &cluster.metadata).into_iter())
                .chain(provider_cluster.map(|cluster| &cluster.metadata))
                .chain(machines.iter().map(|machine| &machine.metadata))
                .find_map(magnum_cluster),
            paused: cluster.is_some_and(|c| c.spec.paused || c.metadata.annotations.paused.is_some()),
            machines: families.iter().map(Family::to_machine).collect(),
            ..Cluster::new(Source::Kubernetes, namespace, name)
        };
        surveyed.machines.sort_by(|a, b| a.name.cmp(&b.name));

        let kind = cluster.map_or("", |cluster| &cluster.spec.infrastructure_ref.kind);
        let machines_failure = machines.iter().find_map(|m| provider_machines.failure(&m.spec.infrastructure_ref.kind));
        let mut wanted = Vec::new();
        if let Some(failure) = provider_clusters.failure(kind).or(machines_failure) {
            gaps.push(Gap::failed(Source::Kubernetes, surveyed.scope(), format!("Kubernetes: {failure}.")));
        } else if let Some(provider) = provider_cluster.filter(|provider| should_have_balancers(provider, &surveyed)) {
            let region = families.iter().find_map(Family::openstack_region);
            let balancers = if kind == "AWSCluster" { on_aws(provider) } else { on_octavia(provider, region) };
            if balancers.iter().any(Option::is_none) {
                gaps.push(Gap::for_now(
                    surveyed.scope(),
                    format!("Cluster {namespace}/{name}: its {kind} names no balancer yet."),
                ));
            }
            wanted.extend(balancers.into_iter().flatten());
        } else if provider_cluster.is_none() && PROVIDER_CLUSTERS.contains(&kind) {
            gaps.push(Gap::for_now(
                surveyed.scope(),
                format!("Cluster {namespace}/{name}: its {kind} does not exist."),
            ));
        }
        declared.push(Declared { cluster: surveyed, wanted });
    }
    Ok((declared, gaps))
}

fn magnum_cluster(metadata: &Metadata) -> Option<Text> {
    MAGNUM_LABELS.iter().find_map(|label| metadata.labels.get(*label)).map(Text::new)
}

/// While the provider still builds a cluster, its balancers may well be absent.
fn should_have_balancers(provider: &ProviderCluster, cluster: &Cluster) -> bool {
    let has_master = cluster.machines.iter().any(|m| m.belongs == Belongs::Everywhere && m.state == MachineState::Up);
    provider.metadata.deletion_timestamp.is_none()
        && (provider.status.ready || provider.status.initialization.provisioned || has_master)
}

/// None for a balancer that has no name yet.
fn on_aws(provider: &ProviderCluster) -> Vec<Option<Wanted>> {
    let (spec, status) = (&provider.spec, &provider.status.network_status);
    let default = objects::AwsBalancerSpec::default();
    let primary = (spec.control_plane_load_balancer.as_ref().unwrap_or(&default), &status.primary, "classic");
    let secondary = spec.secondary_control_plane_load_balancer.as_ref().map(|spec| (spec, &status.secondary, "nlb"));
    let has_own_identity = !matches!(spec.identity_ref.kind.as_str(), "" | "AWSClusterControllerIdentity");
    let mut wanted = Vec::new();
    for (declared, status, default_type) in std::iter::once(primary).chain(secondary) {
        let kind = match declared.load_balancer_type.as_deref().unwrap_or(default_type) {
            "disabled" => continue,
            "classic" => Provider::AwsClassic,
            _ => Provider::AwsV2,
        };
        // The status stays empty when something other than the provider manages the balancers.
        let name = declared.name.iter().chain(&status.name).find(|name| !name.is_empty());
        wanted.push(name.map(|name| Wanted {
            balancer: Balancer {
                region: Some(Text::new(&spec.region)),
                declared_scheme: declared.scheme.as_deref().map(Text::new),
                ..balancer(name, kind, provider.metadata.creation_timestamp)
            },
            ports: Vec::new(),
            region: None,
            account: status.arn.as_deref().and_then(account_of).map(Text::new),
            identity:
                has_own_identity.then(|| Text::new(format!("{} {}", spec.identity_ref.kind, spec.identity_ref.name))),
        }));
    }
    wanted
}

fn on_octavia(provider: &ProviderCluster, machines_region: Option<&str>) -> Vec<Option<Wanted>> {
    let (spec, status) = (&provider.spec, &provider.status.api_server_load_balancer);
    let declared = spec.api_server.managed_load_balancer.as_ref().or(spec.api_server_load_balancer.as_ref());
    let Some(declared) = declared.filter(|declared| declared.enabled != Some(false)) else { return Vec::new() };
    let ports = std::iter::once(&spec.control_plane_endpoint.port).chain(&declared.additional_ports);
    let ports: BTreeSet<u16> = ports.filter_map(|port| u16::try_from(*port).ok()).filter(|port| *port != 0).collect();
    let region = spec.identity_ref.region.as_deref().filter(|region| !region.is_empty()).or(machines_region);
    vec![status.id.as_ref().filter(|id| !id.is_empty()).map(|id| Wanted {
        balancer: Balancer {
            id: Some(Text::new(id)),
            ..balancer(status.name.as_ref().unwrap_or(id), Provider::Octavia, provider.metadata.creation_timestamp)
        },
        ports: ports.into_iter().collect(),
        region: region.map(Text::new),
        account: None,
        identity: None,
    })]
}

fn balancer(name: &str, provider: Provider, since: Time) -> Balancer {
    Balancer { name: Text::new(name), provider, since, ..Balancer::default() }
}

/// The providers' objects by kind, then by namespace and name.
struct Index<Spec, Status>(BTreeMap<&'static str, anyhow::Result<ByName<Spec, Status>>>);

type ByName<Spec, Status> = BTreeMap<(String, String), Object<Spec, Status>>;

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default> Index<Spec, Status> {
    async fn read(kubernetes: &Kubernetes, kinds: Vec<&'static str>, namespaces: &[String]) -> Self {
        let mut index = BTreeMap::new();
        for kind in kinds {
            let keyed = |o: Object<Spec, Status>| ((o.metadata.namespace.clone(), o.metadata.name.clone()), o);
            let listed = kubernetes.list(kind, namespaces).await;
            index.insert(kind, listed.map(|objects| objects.into_iter().map(keyed).collect()));
        }
        Self(index)
    }

    fn get(&self, namespace: &str, reference: &Reference) -> Option<&Object<Spec, Status>> {
        self.0.get(reference.kind.as_str())?.as_ref().ok()?.get(&(namespace.to_owned(), reference.name.clone()))
    }

    fn failure(&self, kind: &str) -> Option<String> {
        self.0.get(kind)?.as_ref().err().map(|error| format!("{error:#}"))
    }
}

pub fn account_of(arn: &str) -> Option<&str> {
    arn.split(':').nth(4).filter(|account| !account.is_empty())
}
