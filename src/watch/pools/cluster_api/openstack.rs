//! Looks up the balancers that OpenStackClusters declare.

use super::Lookup;
use super::declared::Wanted;
use crate::cloud::octavia::Octavia;
use crate::cloud::{Cloud, Fault, Result, if_found, nova};
use crate::model::findings::{Finding, FindingId};
use crate::model::survey::{Balancer, Cluster, MachineState, Pool, Provider};
use crate::watch::pools::octavia;

/// How many of a cluster's servers Nova is asked for, to tell whether the cluster is in this cloud.
const SERVERS_TRIED: usize = 5;
/// Nova's words for a server that somebody has switched off.
const STOPPED: [&str; 5] = ["SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED"];

pub async fn look_up(cloud: Option<&Cloud>, cluster: &Cluster, wanted: &Wanted) -> Lookup {
    let Some(cloud) = cloud else {
        return Lookup::Failed(
            "Octavia: there are no OpenStack credentials; source an openrc or fill in [cloud].".into(),
        );
    };
    read(cloud, cluster, wanted).await.unwrap_or_else(|error| {
        Lookup::Failed(format!("The balancer of cluster {}/{}: {error}.", cluster.namespace, cluster.name))
    })
}

async fn read(cloud: &Cloud, cluster: &Cluster, wanted: &Wanted) -> Result<Lookup> {
    let our_region = cloud.token().await?.region.clone();
    if let Some(region) = wanted.region.as_ref().filter(|region| !our_region.is_empty() && **region != our_region) {
        return Ok(Lookup::Elsewhere(format!("it is in region {region}, and we watch {our_region}")));
    }
    let (octavia, declared) = (Octavia(cloud), &wanted.balancer);
    let Some(found) = octavia.balancer(declared.id.as_deref().unwrap_or_default()).await? else {
        return Ok(match is_in_another_cloud(cloud, cluster).await? {
            true => Lookup::Elsewhere("its servers are not here either, so it seems to be in another cloud".into()),
            false => Lookup::Found(Balancer { absent: true, ..declared.clone() }),
        });
    };
    // The declared name, by which a finding is still known when Octavia cannot be read.
    let mut balancer = Balancer { name: declared.name.clone(), since: declared.since, ..octavia::balancer(&found) };
    if !found.admin_state_up {
        return Ok(Lookup::Found(balancer));
    }
    let pools = octavia.pools_of(&found.id).await?;
    for port in &wanted.ports {
        let suffix = format!("-{port}");
        match pools.iter().find(|pool| pool.name.as_ref().is_some_and(|name| name.ends_with(&suffix))) {
            Some(pool) if !pool.admin_state_up => {}
            Some(pool) => balancer.pools.push(Pool { port: Some(*port), ..octavia::pool(octavia, pool).await? }),
            None => {
                let name = format!("{}{suffix}", balancer.name).into();
                balancer.pools.push(Pool { name, absent: true, ..Pool::default() });
            }
        }
    }
    Ok(Lookup::Found(balancer))
}

/// An OpenStackMachine has not shown its power state since the provider's v0.11, so Nova is asked about each machine
/// with a finding. Without an answer, the finding stands.
pub async fn note_stopped_servers(cloud: &Cloud, cluster: &mut Cluster, findings: &[Finding]) {
    if !cluster.balancers.iter().any(|balancer| balancer.provider == Provider::Octavia) {
        return;
    }
    for machine in &mut cluster.machines {
        let is_about_it = |finding: &Finding| {
            matches!(finding.id, FindingId::MemberMissing | FindingId::MemberUnhealthy)
                && finding.machine.as_ref() == Some(&machine.name)
        };
        if findings.iter().any(is_about_it)
            && let Some(id) = machine.ids.first()
            && nova::server(cloud, id).await.is_ok_and(|server| STOPPED.contains(&server.status.as_str()))
        {
            machine.state = MachineState::Stopped;
        }
    }
}

/// Which cloud a cluster is in is written only in a Secret. If our Nova knows none of its servers, it is in another.
async fn is_in_another_cloud(cloud: &Cloud, cluster: &Cluster) -> Result<bool> {
    let running = cluster.machines.iter().filter(|machine| machine.state == MachineState::Up);
    let servers: Vec<_> = running.flat_map(|machine| &machine.ids).take(SERVERS_TRIED).collect();
    for server in &servers {
        match if_found(nova::server(cloud, server).await) {
            Ok(None) => {}
            Err(error) if error.fault != Fault::NoEndpoint => return Err(error),
            _ => return Ok(false),
        }
    }
    Ok(!servers.is_empty())
}
