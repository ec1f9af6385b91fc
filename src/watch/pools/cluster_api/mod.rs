//! Surveys the clusters of a Cluster API management cluster, and their balancers in Octavia or AWS.

mod aws;
mod declared;
mod machines;
mod openstack;

use self::aws::AwsSweep;
use self::declared::Declared;
use crate::cloud::Cloud;
use crate::cloud::kubernetes::{Access, Kubernetes};
use crate::judge::pools::of_balancers;
use crate::model::findings::{Scope, Source};
use crate::model::survey::{Balancer, Cluster, Gap, Machine, MachineState, Provider, Survey};
use crate::settings::Settings;

/// What came of asking for one balancer.
enum Lookup {
    /// It was read, or it is known to be absent.
    Found(Balancer),
    /// It is in another cloud, region or account, for this reason.
    Elsewhere(String),
    Failed(String),
}

pub async fn survey(settings: &Settings, cloud: Option<&Cloud>, survey: &mut Survey) {
    survey.sources.insert(Source::Kubernetes);
    if let Err(error) = read(settings, cloud, survey).await {
        let reason = format!("Kubernetes: {error:#}.");
        survey.gaps.push(Gap::failed(Source::Kubernetes, Scope::whole(Source::Kubernetes), reason));
    }
}

async fn read(settings: &Settings, cloud: Option<&Cloud>, survey: &mut Survey) -> anyhow::Result<()> {
    let ours = &settings.balancers;
    let access = match &ours.kubeconfig {
        Some(path) => Access::Kubeconfig { path: path.clone(), context: ours.context.clone() },
        None => Access::InCluster,
    };
    let kubernetes = Kubernetes::connect(&access, settings.poll.request_timeout.0).await?;
    let (declared, gaps) = declared::read(&kubernetes, ours).await?;
    survey.gaps.extend(gaps);
    let mut clusters = with_balancers(declared, settings, cloud, survey).await;

    if let Some(cloud) = cloud {
        for cluster in &mut clusters {
            let findings = of_balancers(cluster, survey.observed_at, ours.rules());
            openstack::note_stopped_servers(cloud, cluster, &findings).await;
        }
    }
    // Machines may have come or gone while the balancers were read, so a finding has to hold for a second list.
    if clusters.iter().any(|cluster| !of_balancers(cluster, survey.observed_at, ours.rules()).is_empty()) {
        let (later, _) = declared::read(&kubernetes, ours).await?;
        clusters.retain_mut(|cluster| {
            let same = later.iter().find(|declared| declared.cluster.scope() == cluster.scope());
            same.map(|declared| allow_for_changes(cluster, &declared.cluster)).is_some()
        });
    }
    survey.clusters.extend(clusters);
    Ok(())
}

async fn with_balancers(
    declared: Vec<Declared>,
    settings: &Settings,
    cloud: Option<&Cloud>,
    survey: &mut Survey,
) -> Vec<Cluster> {
    let mut aws: Option<AwsSweep> = None;
    let mut looked_up = Vec::new();
    for Declared { cluster, wanted } in declared {
        let mut lookups = Vec::new();
        for wanted in wanted {
            let (source, lookup) = if wanted.balancer.provider == Provider::Octavia {
                (Source::Octavia, openstack::look_up(cloud, &cluster, &wanted).await)
            } else {
                let aws = match &mut aws {
                    Some(aws) => aws,
                    None => aws.insert(AwsSweep::begin(settings).await),
                };
                (Source::Aws, aws.look_up(&wanted).await)
            };
            survey.sources.insert(source);
            lookups.push((source, wanted, lookup));
        }
        looked_up.push((cluster, lookups));
    }

    let mut clusters = Vec::new();
    for (mut cluster, lookups) in looked_up {
        for (source, wanted, lookup) in lookups {
            let name = &wanted.balancer.name;
            let is_absent = matches!(&lookup, Lookup::Found(found) if found.absent);
            let doubt = aws.as_ref().filter(|_| is_absent).and_then(|aws| aws.doubt_absence(&wanted));
            match doubt.unwrap_or(lookup) {
                Lookup::Found(found) => cluster.balancers.push(found),
                Lookup::Elsewhere(why) => {
                    let reason =
                        format!("Load balancer {name} of cluster {}/{}: {why}.", cluster.namespace, cluster.name);
                    survey.gaps.push(Gap { scope: None, failed: None, reason: reason.into() });
                }
                Lookup::Failed(reason) => {
                    let scope = Scope { balancer: Some(name.clone()), ..cluster.scope() };
                    survey.gaps.push(Gap::failed(source, scope, reason));
                }
            }
        }
        clusters.push(cluster);
    }
    clusters
}

/// A machine counts as missing only if both lists show it up. A member counts as stale only if neither shows its machine.
fn allow_for_changes(cluster: &mut Cluster, later: &Cluster) {
    for machine in &mut cluster.machines {
        match later.machines.iter().find(|other| other.name == machine.name) {
            None => machine.state = MachineState::Leaving,
            Some(now) if machine.state == MachineState::Up && now.state != MachineState::Up => {
                machine.state = now.state
            }
            Some(now) if machine.state != MachineState::Up => {
                machine.ids = now.ids.clone();
                machine.addresses = now.addresses.clone();
            }
            Some(_) => {}
        }
    }
    let is_new = |machine: &&Machine| !cluster.machines.iter().any(|known| known.name == machine.name);
    let new: Vec<Machine> = later
        .machines
        .iter()
        .filter(is_new)
        .map(|new| Machine { state: MachineState::Starting, ..new.clone() })
        .collect();
    cluster.machines.extend(new);
}
