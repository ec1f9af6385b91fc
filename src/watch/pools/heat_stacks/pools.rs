//! Surveys one stack: reads its pools from Octavia, and turns its member resources and masters into machines.

use super::layout::{Layout, Made, Master, MemberResource};
use crate::cloud::heat::{Heat, Listed, Placement};
use crate::cloud::octavia::Octavia;
use crate::cloud::{Cloud, Error, if_found, nova};
use crate::model::findings::Source;
use crate::model::survey::{Balancer, Belongs, Cluster, Gap, Machine, MachineState, MemberHealth, Pool};
use crate::text::Text;
use crate::time::Time;
use crate::watch::pools::octavia;

/// The source that failed, and how.
pub type Failure = (Source, Error);

pub async fn survey(cloud: &Cloud, stack: &Listed, layout: &mut Layout) -> Result<(Cluster, Vec<Gap>), Failure> {
    let mut cluster = Cluster {
        stack_id: Some(stack.stack.id.clone()),
        magnum_cluster: layout.magnum_cluster.clone(),
        ..Cluster::new(Source::Heat, &stack.project_id, &stack.stack.name)
    };
    let in_octavia = |error| (Source::Octavia, error);
    let mut found = InOctavia { octavia: Octavia(cloud), balancers: Vec::new(), settled: Vec::new() };
    found.read_own(layout).await.map_err(in_octavia)?;

    let mut gaps = Vec::new();
    for member in &mut layout.members {
        if member.placement.is_none() {
            member.placement = place(cloud, member, &found).await.map_err(|error| (Source::Heat, error))?;
        }
        match &member.placement {
            Some(placement) => found.read_pool(&placement.pool, None).await.map_err(in_octavia)?,
            None => {
                let (path, name) = (&member.made.path, &cluster.name);
                let reason = format!("Member {path} of stack {name}: Heat's events no longer say which pool it is in.");
                gaps.push(Gap { scope: None, failed: None, reason: reason.into() });
            }
        }
    }
    cluster.balancers = found.balancers;

    // The members' own times, since a check or an update of the stack would start every grace again.
    let oldest = layout.members.iter().filter_map(|member| member.placement.as_ref()?.created_at).min();
    let since = oldest.unwrap_or(stack.started_at);
    for balancer in &mut cluster.balancers {
        balancer.since = since;
        for pool in &mut balancer.pools {
            pool.shared = !layout.masters.iter().any(|master| master.pools.contains(&pool.id));
        }
    }
    for master in &layout.masters {
        let members: Vec<_> = layout.members.iter().filter(|member| member.stack.id == master.stack_id).collect();
        let mut machine =
            Machine { belongs: Belongs::In(master.pools.clone()), ..machine(&master.name, &members, since) };
        if let Err(error) = ask_nova(cloud, master, &mut machine, &cluster).await {
            machine.state = MachineState::Starting;
            gaps.push(Gap::failed(Source::Heat, cluster.scope(), format!("Server {}: {error}.", master.name)));
        }
        cluster.machines.push(machine);
    }
    for member in layout.members.iter().filter(|m| !layout.masters.iter().any(|master| master.stack_id == m.stack.id)) {
        let port = member.placement.as_ref().and_then(|placement| placement.port);
        cluster.machines.push(Machine { port, ..machine(&member.made.path, &[member], since) });
    }
    cluster.machines.sort_by(|a, b| a.name.cmp(&b.name));
    Ok((cluster, gaps))
}

fn machine(name: &Text, members: &[&MemberResource], otherwise_since: Time) -> Machine {
    let placements = || members.iter().filter_map(|member| member.placement.as_ref());
    let pools: Vec<Text> = placements().map(|placement| placement.pool.clone()).collect();
    Machine {
        name: name.clone(),
        since: placements().filter_map(|placement| placement.created_at).max().unwrap_or(otherwise_since),
        belongs: Belongs::In(pools.clone()),
        ids: members.iter().map(|member| member.made.id.clone()).collect(),
        addresses: placements().filter_map(|placement| placement.address).collect(),
        declared_in: pools,
        ..Machine::default()
    }
}

/// Only for a master that is not plainly fine: it may be stopped, or be in a pool by an address that no member told.
async fn ask_nova(cloud: &Cloud, master: &Master, machine: &mut Machine, cluster: &Cluster) -> Result<(), Error> {
    let is_fine_in =
        |pool: &Pool| pool.members.iter().any(|m| machine.is(m, pool) && m.health != MemberHealth::Unhealthy);
    let mut pools = cluster.balancers.iter().flat_map(|balancer| &balancer.pools);
    if pools.all(|pool| pool.absent || !machine.belongs_in(pool) || is_fine_in(pool)) {
        return Ok(());
    }
    if let Some((server, addresses)) = if_found(nova::server_with_addresses(cloud, &master.server_id).await)? {
        if matches!(server.status.as_str(), "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED") {
            machine.state = MachineState::Stopped;
        }
        machine.addresses.extend(addresses);
    }
    Ok(())
}

async fn place(cloud: &Cloud, member: &MemberResource, found: &InOctavia<'_>) -> Result<Option<Placement>, Error> {
    for pool in found.balancers.iter().flat_map(|balancer| &balancer.pools) {
        if let Some(real) = pool.members.iter().find(|real| real.id == member.made.id) {
            let (address, port, created_at) = (real.address, real.port, real.created_at);
            return Ok(Some(Placement { pool: pool.id.clone(), address, port, created_at }));
        }
    }
    let told = Heat(cloud).member_placement(&member.stack, &member.name, &member.made.id).await?;
    let guessed =
        member.sibling_pool.clone().map(|pool| Placement { pool, address: None, port: None, created_at: None });
    Ok(told.or(guessed))
}

/// What Octavia has of one stack.
struct InOctavia<'a> {
    octavia: Octavia<'a>,
    balancers: Vec<Balancer>,
    /// The pools that need no further look: read, disabled or absent.
    settled: Vec<Text>,
}

impl InOctavia<'_> {
    async fn read_own(&mut self, layout: &Layout) -> Result<(), Error> {
        for made in &layout.balancers {
            let Some(real) = self.octavia.balancer(&made.id).await? else {
                let (name, id) = (made.path.clone(), Some(made.id.clone()));
                self.balancers.push(Balancer { name, id, absent: true, ..Balancer::default() });
                continue;
            };
            let mut balancer = octavia::balancer(&real);
            for pool in self.octavia.pools_of(&real.id).await? {
                if layout.pools.iter().any(|made| made.id == pool.id) {
                    if real.admin_state_up && pool.admin_state_up {
                        balancer.pools.push(octavia::pool(self.octavia, &pool).await?);
                    }
                    self.settled.push(pool.id);
                }
            }
            self.balancers.push(balancer);
        }
        for pool in &layout.pools {
            self.read_pool(&pool.id, Some((pool, layout))).await?;
        }
        Ok(())
    }

    /// For a pool that none of the stack's own balancers has. `own` is given if the stack made the pool.
    async fn read_pool(&mut self, id: &Text, own: Option<(&Made, &Layout)>) -> Result<(), Error> {
        if self.settled.contains(id) {
            return Ok(());
        }
        self.settled.push(id.clone());
        let Some(pool) = self.octavia.pool(id).await? else {
            self.note_absent_pool(id, own);
            return Ok(());
        };
        let Some(parent) = pool.loadbalancers.first() else { return Ok(()) };
        let Some(real) = self.octavia.balancer(&parent.id).await? else { return Ok(()) };
        if real.admin_state_up && pool.admin_state_up {
            let pools = vec![octavia::pool(self.octavia, &pool).await?];
            self.balancers.push(Balancer { pools, ..octavia::balancer(&real) });
        }
        Ok(())
    }

    /// Heat does not say whose pool it was: take the balancer that is nearest to it in the tree.
    fn note_absent_pool(&mut self, id: &Text, own: Option<(&Made, &Layout)>) {
        let name = own.map_or(id, |(pool, _)| &pool.path).clone();
        let nearness = |made: &&Made| made.path.split('/').zip(name.split('/')).take_while(|(a, b)| a == b).count();
        let parent = own.and_then(|(_, layout)| layout.balancers.iter().max_by_key(nearness));
        match parent.and_then(|made| self.balancers.iter_mut().find(|real| real.id.as_ref() == Some(&made.id))) {
            Some(balancer) => balancer.pools.push(Pool { name, id: id.clone(), absent: true, ..Pool::default() }),
            None => {
                self.balancers.push(Balancer {
                    name: format!("pool {name}").into(),
                    absent: true,
                    ..Balancer::default()
                });
            }
        }
    }
}
