//! The one comparison of who should be in each pool with who is. It does no I/O and reads no clock.

mod causes;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::findings::{Checked, Finding, FindingId, Findings};
use crate::model::report::SCHEMA;
use crate::model::survey::{Balancer, Cluster, Machine, MachineState, Member, MemberHealth, Pool, Provider, Survey};
use crate::settings::PoolRules;
use crate::time::Time;

pub fn compare(survey: &Survey, rules: PoolRules) -> Findings {
    let mut findings = Vec::new();
    let mut checked = Checked { clusters: survey.clusters.len(), ..Checked::default() };
    for cluster in &survey.clusters {
        let comparison = Comparison { cluster, now: survey.observed_at, rules };
        findings.extend(of_balancers(cluster, survey.observed_at, rules));
        findings.extend(cluster.machines.iter().filter_map(|machine| comparison.stuck(machine)));
        checked.machines += cluster.machines.len();
        checked.pools += cluster.balancers.iter().flat_map(|b| &b.pools).filter(|pool| !pool.absent).count();
    }
    for finding in findings.iter_mut().filter(|finding| finding.causes.iter().any(|cause| cause.next.is_some())) {
        finding.next = None;
    }
    let mut sources: BTreeMap<_, _> = survey.sources.iter().map(|source| (*source, true)).collect();
    sources.extend(survey.gaps.iter().filter_map(|gap| Some((gap.failed?, false))));
    let mut unchecked: Vec<_> = survey.gaps.iter().map(|gap| gap.reason.clone()).collect();
    unchecked.sort();
    unchecked.dedup();
    let mut unseen: Vec<_> = survey.gaps.iter().filter_map(|gap| gap.scope.clone()).collect();
    for scope in unseen.iter_mut().filter(|scope| scope.cluster.is_none()) {
        scope.except =
            survey.clusters.iter().map(|cluster| (cluster.namespace.clone(), cluster.name.clone())).collect();
    }
    let mut result =
        Findings { schema: SCHEMA, observed_at: survey.observed_at, findings, unchecked, unseen, sources, checked };
    result.put_in_order();
    result
}

/// One cluster's findings, but for its stuck machines.
pub fn of_balancers(cluster: &Cluster, now: Time, rules: PoolRules) -> Vec<Finding> {
    let comparison = Comparison { cluster, now, rules };
    cluster.balancers.iter().flat_map(|balancer| comparison.balancer(balancer)).collect()
}

struct Comparison<'a> {
    cluster: &'a Cluster,
    now: Time,
    rules: PoolRules,
}

impl Comparison<'_> {
    fn balancer(&self, balancer: &Balancer) -> Vec<Finding> {
        if balancer.absent {
            return self.absent(balancer, None).into_iter().collect();
        }
        let of_pool = |pool: &Pool| match pool.absent {
            true => self.absent(balancer, Some(pool)).into_iter().collect(),
            false => self.pool(balancer, pool),
        };
        balancer.pools.iter().flat_map(of_pool).collect()
    }

    fn absent(&self, balancer: &Balancer, pool: Option<&Pool>) -> Option<Finding> {
        let summary = match pool {
            None => format!("Load balancer {} does not exist.", balancer.name),
            Some(pool) => format!("Load balancer {} lacks its {}.", balancer.name, pool_words(balancer, pool)),
        };
        self.past_grace(balancer.since).then(|| Finding {
            balancer: Some(balancer.name.clone()),
            pool: pool.map(|pool| pool.name.clone()).filter(|name| !name.is_empty()),
            since: Some(balancer.since),
            no_healthy_member: true,
            causes: causes::of_absent_balancer(self.cluster),
            next: causes::show_cluster(self.cluster),
            ..self.finding(FindingId::BalancerMissing, summary)
        })
    }

    fn pool(&self, balancer: &Balancer, pool: &Pool) -> Vec<Finding> {
        let machines = &self.cluster.machines;
        let is_known = |member: &Member| machines.iter().any(|machine| machine.is(member, pool));
        let expected = || machines.iter().filter(|machine| machine.belongs_in(pool));
        let mut findings: Vec<Finding> = expected()
            .filter(|machine| machine.state == MachineState::Up && self.past_grace(machine.since))
            .filter_map(|machine| self.membership(machine, balancer, pool))
            .collect();
        // A control plane that is not made of these machines has members that we know nothing of.
        let is_ours = !pool.shared && expected().next().is_some();
        if is_ours {
            let strangers = pool.members.iter().filter(|member| !is_known(member));
            findings.extend(strangers.filter_map(|member| self.stale(member, balancer, pool)));
        }
        let serves = |member: &Member| match member.health {
            MemberHealth::Healthy => true,
            MemberHealth::Unknown => !is_ours || is_known(member),
            MemberHealth::Unhealthy | MemberHealth::Resting => false,
        };
        let no_healthy_member = !pool.members.iter().any(serves);
        for finding in &mut findings {
            finding.balancer = Some(balancer.name.clone());
            finding.pool = Some(pool.name.clone());
            finding.no_healthy_member = no_healthy_member;
            finding.next = causes::list_members(balancer, pool);
        }
        findings
    }

    fn membership(&self, machine: &Machine, balancer: &Balancer, pool: &Pool) -> Option<Finding> {
        let members: Vec<&Member> = pool.members.iter().filter(|member| machine.is(member, pool)).collect();
        let Some(member) = members.first() else {
            let summary = format!("{} is not in {}.", machine.name, place(balancer, pool));
            return Some(Finding {
                machine: Some(machine.name.clone()),
                since: Some(machine.since),
                causes: causes::of_missing_member(self.cluster, machine, balancer, pool),
                ..self.finding(FindingId::MemberMissing, summary)
            });
        };
        // A machine is registered before its API server answers. If that takes too long it is stuck.
        let should_answer = machine.progress.as_ref().is_none_or(|p| p.has_arrived() && self.past_grace(p.since));
        if !should_answer || members.iter().any(|member| member.health != MemberHealth::Unhealthy) {
            return None;
        }
        let summary = format!("{} is unhealthy in {}.", machine.name, place(balancer, pool));
        Some(Finding {
            machine: Some(machine.name.clone()),
            member: Some(member.label()),
            since: Some(member.created_at.map_or(machine.since, |created| created.max(machine.since))),
            causes: causes::of_unhealthy_member(member, balancer, pool),
            ..self.finding(FindingId::MemberUnhealthy, summary)
        })
    }

    fn stale(&self, member: &Member, balancer: &Balancer, pool: &Pool) -> Option<Finding> {
        if member.health == MemberHealth::Resting || member.created_at.is_some_and(|created| !self.past_grace(created))
        {
            return None;
        }
        let namesake = self.cluster.machines.iter().find(|machine| machine.named(member, pool));
        // A machine that is stopped or on its way may show no address.
        if namesake.is_some_and(|machine| machine.state != MachineState::Up) {
            return None;
        }
        let summary =
            format!("{} is in {}, and leads to no machine of the cluster.", member.label(), place(balancer, pool));
        Some(Finding {
            machine: namesake.map(|machine| machine.name.clone()),
            member: Some(member.label()),
            since: member.created_at,
            causes: namesake.and_then(|machine| causes::address_changed(machine, pool)).into_iter().collect(),
            ..self.finding(FindingId::MemberStale, summary)
        })
    }

    fn stuck(&self, machine: &Machine) -> Option<Finding> {
        let progress = machine.progress.as_ref().filter(|progress| !progress.has_arrived())?;
        if machine.state == MachineState::Leaving || !self.has_passed(progress.since, self.rules.stuck_after) {
            return None;
        }
        let summary = format!("{} is stuck in phase {}.", machine.name, progress.phase);
        Some(Finding {
            machine: Some(machine.name.clone()),
            since: Some(progress.since),
            phase: Some(progress.phase.clone()),
            causes: causes::of_stuck_machine(self.cluster, progress),
            next: causes::show_machine(self.cluster, machine),
            ..self.finding(FindingId::MachineStuck, summary)
        })
    }

    fn past_grace(&self, since: Time) -> bool {
        self.has_passed(since, self.rules.grace)
    }

    fn has_passed(&self, since: Time, wait: Duration) -> bool {
        self.now.since(since) >= wait
    }

    fn finding(&self, id: FindingId, summary: String) -> Finding {
        Finding {
            id,
            source: self.cluster.source,
            cluster: self.cluster.name.clone(),
            namespace: self.cluster.namespace.clone(),
            machine: None,
            balancer: None,
            pool: None,
            member: None,
            summary: summary.into(),
            since: None,
            no_healthy_member: false,
            phase: None,
            stack_id: self.cluster.stack_id.clone(),
            magnum_cluster: self.cluster.magnum_cluster.clone(),
            causes: Vec::new(),
            next: None,
            observed_at: self.now,
        }
    }
}

fn place(balancer: &Balancer, pool: &Pool) -> String {
    match balancer.provider {
        Provider::AwsClassic => format!("load balancer {}", balancer.name),
        Provider::AwsV2 | Provider::Octavia => format!("{} of {}", pool_words(balancer, pool), balancer.name),
    }
}

fn pool_words(balancer: &Balancer, pool: &Pool) -> String {
    let noun = if balancer.provider == Provider::Octavia { "pool" } else { "target group" };
    format!("{noun} {}", pool.name).trim_end().to_owned()
}

#[cfg(test)]
mod tests;
