//! Looks up the balancers that AWSClusters declare.

use std::collections::{BTreeMap, BTreeSet};

use super::Lookup;
use super::declared::{Wanted, account_of};
use crate::cloud;
use crate::cloud::aws::{Aws, LoadBalancer, Target, TargetGroup};
use crate::model::survey::{Balancer, Member, MemberHealth, Pool, Provider};
use crate::settings::Settings;
use crate::text::Text;

/// AWS for the length of one sweep.
pub struct AwsSweep {
    client: Result<Aws, String>,
    /// Why each region that did not answer did not.
    unreachable: BTreeMap<String, String>,
    /// The identities that have led to a balancer in our account.
    ours: BTreeSet<Text>,
    /// Our account, once a balancer's ARN has shown it.
    account: Option<Text>,
}

impl AwsSweep {
    pub async fn begin(settings: &Settings) -> Self {
        let (timeout, metadata_service) = (settings.poll.request_timeout.0, settings.balancers.aws_metadata_service);
        let client = Aws::connect(timeout, metadata_service).await.map_err(|error| format!("AWS: {error:#}."));
        Self { client, unreachable: BTreeMap::new(), ours: BTreeSet::new(), account: None }
    }

    pub async fn look_up(&mut self, wanted: &Wanted) -> Lookup {
        let (name, region) = (&wanted.balancer.name, wanted.balancer.region.as_deref().unwrap_or_default());
        let aws = match (&self.client, self.unreachable.get(region)) {
            (Err(reason), _) | (_, Some(reason)) => return Lookup::Failed(reason.clone()),
            (Ok(aws), None) => aws,
        };
        let found = match wanted.balancer.provider {
            Provider::AwsClassic => aws.classic_balancer(region, name).await,
            _ => aws.balancer(region, name).await,
        };
        match found {
            Ok(Some(found)) => {
                self.account = found.arn.as_deref().and_then(account_of).map(Text::new).or(self.account.take());
                self.in_another_account(wanted).unwrap_or_else(|| {
                    self.ours.extend(wanted.identity.clone());
                    Lookup::Found(surveyed(&wanted.balancer, found))
                })
            }
            Ok(None) => Lookup::Found(Balancer { absent: true, ..wanted.balancer.clone() }),
            Err(error) if error.downcast_ref().is_some_and(cloud::Error::is_outage) => {
                let reason = format!("AWS in {region}: {error}.");
                self.unreachable.insert(region.to_owned(), reason.clone());
                Lookup::Failed(reason)
            }
            Err(error) => Lookup::Failed(format!("AWS, load balancer {name}: {error:#}.")),
        }
    }

    /// "Not found" may only mean another account. Ask once all balancers have been looked up.
    pub fn doubt_absence(&self, wanted: &Wanted) -> Option<Lookup> {
        if wanted.account.is_some() && self.account.is_some() {
            return self.in_another_account(wanted);
        }
        let identity = wanted.identity.as_ref().filter(|identity| !self.ours.contains(*identity))?;
        Some(Lookup::Failed(format!(
            "Load balancer {} is not in this AWS account, but {identity} may lead to another; if it does, list its \
             cluster in balancers.ignore.",
            wanted.balancer.name
        )))
    }

    fn in_another_account(&self, wanted: &Wanted) -> Option<Lookup> {
        let (theirs, ours) = (wanted.account.as_ref()?, self.account.as_ref()?);
        (theirs != ours).then(|| Lookup::Elsewhere(format!("it is in AWS account {theirs}, and we watch {ours}")))
    }
}

fn surveyed(declared: &Balancer, found: LoadBalancer) -> Balancer {
    let takes_machines = |group: &&TargetGroup| !matches!(group.target_type.as_deref(), Some("lambda" | "alb"));
    let mut pools: Vec<Pool> = found.groups.iter().filter(takes_machines).map(pool).collect();
    if found.groups.is_empty() {
        pools.push(Pool { absent: true, ..Pool::default() });
    }
    Balancer {
        scheme: found.scheme.as_deref().map(Text::new),
        not_active: found.state.as_deref().filter(|state| matches!(*state, "provisioning" | "failed")).map(Text::new),
        pools,
        ..declared.clone()
    }
}

fn pool(group: &TargetGroup) -> Pool {
    Pool {
        name: Text::new(&group.name),
        id: Text::new(&group.arn),
        by_address: group.target_type.as_deref() == Some("ip"),
        members: group.targets.iter().filter_map(member).collect(),
        ..Pool::default()
    }
}

/// None for a target that has been deregistered, and is listed only until its connections end.
fn member(target: &Target) -> Option<Member> {
    let description = target.description.as_deref().filter(|text| !matches!(*text, "" | "N/A"));
    let says = |words: &str| description.is_some_and(|text| text.contains(words));
    let health = match (target.state.as_str(), target.reason.as_deref()) {
        ("draining" | "unhealthy.draining", _) | (_, Some("Target.NotRegistered")) => return None,
        _ if says("deregistration currently in progress") => return None,
        ("healthy" | "InService", _) => MemberHealth::Healthy,
        ("OutOfService", _) if says("registration is still in progress") => MemberHealth::Unknown,
        // We list only the groups that a balancer uses, so `unused` is a stopped target, or one in a zone that is not served.
        ("unhealthy" | "unused" | "OutOfService", _) => MemberHealth::Unhealthy,
        _ => MemberHealth::Unknown,
    };
    let detail = description.or(target.reason.as_deref()).map(|text| format!(" ({})", text.trim_end_matches('.')));
    Some(Member {
        id: Text::new(&target.id),
        address: target.id.parse().ok(),
        port: target.port,
        health,
        status: Text::new(format!("{}{}", target.state, detail.unwrap_or_default())),
        ..Member::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// moto gives only a few of the states that AWS documents.
    #[test]
    fn each_state_of_a_target_has_its_health() {
        let registering = "Instance registration is still in progress.";
        for (state, reason, description, expected) in [
            ("healthy", None, None, Some(MemberHealth::Healthy)),
            ("initial", Some("Elb.InitialHealthChecking"), None, Some(MemberHealth::Unknown)),
            ("unavailable", Some("Target.HealthCheckDisabled"), None, Some(MemberHealth::Unknown)),
            ("unhealthy", Some("Target.Timeout"), None, Some(MemberHealth::Unhealthy)),
            ("unused", Some("Target.InvalidState"), None, Some(MemberHealth::Unhealthy)),
            ("unused", Some("Target.NotInUse"), None, Some(MemberHealth::Unhealthy)),
            ("unused", Some("Target.NotRegistered"), None, None),
            ("draining", Some("Target.DeregistrationInProgress"), None, None),
            ("unhealthy.draining", None, None, None),
            ("InService", None, Some("N/A"), Some(MemberHealth::Healthy)),
            ("InService", None, Some("Instance deregistration currently in progress."), None),
            ("OutOfService", None, Some(registering), Some(MemberHealth::Unknown)),
            ("OutOfService", None, Some("Instance is in stopped state."), Some(MemberHealth::Unhealthy)),
        ] {
            let (reason, description) = (reason.map(String::from), description.map(String::from));
            let target = Target { id: "i-1".into(), port: None, state: state.into(), reason, description };
            assert_eq!(member(&target).map(|member| member.health), expected, "{target:?}");
        }
    }

    #[test]
    fn a_target_in_a_zone_that_is_not_served_is_quoted() {
        let words = "Target is in an Availability Zone that is not enabled for the load balancer";
        let (reason, description) = (Some("Target.NotInUse".into()), Some(words.into()));
        let target = Target { id: "i-1".into(), port: None, state: "unused".into(), reason, description };
        assert_eq!(member(&target).unwrap().status.as_str(), format!("unused ({words})"));
    }
}
