//! Why a member is missing or unhealthy, or a machine stuck, and what to run next.

use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::findings::Source;
use crate::model::survey::{
    Balancer, CONTROL_PLANE_LABEL, Cluster, Condition, Machine, MachineProgress, Member, Pool, Provider,
};
use crate::text::{Text, shell_command};

pub fn of_missing_member(cluster: &Cluster, machine: &Machine, balancer: &Balancer, pool: &Pool) -> Vec<Cause> {
    let causes = match cluster.source {
        Source::Heat => vec![Some(heats_account(cluster, machine, pool)), not_active(balancer)],
        _ => vec![
            label_missing(cluster, machine),
            scheme_mismatch(cluster, balancer),
            machine.registration.as_ref().map(|found| from_condition(CauseId::RegistrationFailed, cluster, found)),
            address_changed(machine, pool),
            partly_registered(machine, balancer, pool),
            target_type_ip(machine, balancer, pool),
            not_active(balancer),
            paused(cluster),
        ],
    };
    causes.into_iter().flatten().collect()
}

pub fn of_absent_balancer(cluster: &Cluster) -> Vec<Cause> {
    match cluster.source {
        Source::Heat => vec![deleted_outside_heat(cluster, "it")],
        _ => paused(cluster).into_iter().collect(),
    }
}

pub fn of_unhealthy_member(member: &Member, balancer: &Balancer, pool: &Pool) -> Vec<Cause> {
    let next = match balancer.provider {
        Provider::Octavia => command(&["openstack", "loadbalancer", "member", "show", &pool.id, &member.id]),
        Provider::AwsV2 => aws(balancer, &["elbv2", "describe-target-health", "--target-group-arn", &pool.id]),
        Provider::AwsClassic => aws(balancer, &["elb", "describe-instance-health", "--load-balancer-name", &pool.id]),
    };
    let summary = format!("The balancer reports {} as {}.", member.label(), member.status.trim_end_matches('.'));
    vec![Cause { next, ..Cause::new(CauseId::HealthCheckFailing, Observed, &summary) }]
}

pub fn of_stuck_machine(cluster: &Cluster, progress: &MachineProgress) -> Vec<Cause> {
    let condition = progress.condition.as_ref().map(|found| from_condition(CauseId::ConditionNotTrue, cluster, found));
    paused(cluster).into_iter().chain(condition).collect()
}

pub fn address_changed(machine: &Machine, pool: &Pool) -> Option<Cause> {
    let member = pool.members.iter().find(|member| machine.named(member, pool) && !machine.is(member, pool))?;
    let addresses: Vec<String> = machine.addresses.iter().map(ToString::to_string).collect();
    let port = pool.port.map(|port| format!(", port {port}")).unwrap_or_default();
    let summary = format!(
        "The member named for {} leads to {}, but the machine is at {}{port}.",
        machine.name,
        member.label(),
        addresses.join(" and ")
    );
    let next = command(&["openstack", "loadbalancer", "member", "show", &pool.id, &member.id]);
    Some(Cause { next, ..Cause::new(CauseId::AddressChanged, Observed, &summary) })
}

pub fn list_members(balancer: &Balancer, pool: &Pool) -> Option<Text> {
    match balancer.provider {
        Provider::Octavia => command(&["openstack", "loadbalancer", "member", "list", &pool.id]),
        Provider::AwsV2 => aws(balancer, &["elbv2", "describe-target-health", "--target-group-arn", &pool.id]),
        Provider::AwsClassic => aws(balancer, &["elb", "describe-instance-health", "--load-balancer-name", &pool.id]),
    }
}

pub fn show_cluster(cluster: &Cluster) -> Option<Text> {
    kubectl(cluster, &["describe", "clusters.cluster.x-k8s.io", &cluster.name])
}

pub fn show_machine(cluster: &Cluster, machine: &Machine) -> Option<Text> {
    kubectl(cluster, &["describe", "machines.cluster.x-k8s.io", &machine.name])
}

fn label_missing(cluster: &Cluster, machine: &Machine) -> Option<Cause> {
    let role = machine.unlabelled_role.as_ref()?;
    let summary = format!(
        "Machine {} lacks the label {CONTROL_PLANE_LABEL}. Its provider registers only machines that have it, and \
         says nothing of the others.",
        machine.name
    );
    let resource = "machines.cluster.x-k8s.io";
    Some(Cause {
        evidence: vec![format!("it is control plane by {role}").into()],
        next: kubectl(cluster, &["get", resource, &machine.name, "--show-labels"]),
        mend: kubectl(cluster, &["label", resource, &machine.name, &format!("{CONTROL_PLANE_LABEL}=")]),
        ..Cause::new(CauseId::ControlPlaneLabelMissing, Likely, &summary)
    })
}

fn scheme_mismatch(cluster: &Cluster, balancer: &Balancer) -> Option<Cause> {
    let (declared, real) = (balancer.declared_scheme.as_ref()?, balancer.scheme.as_ref()?);
    let summary = format!(
        "The AWSCluster declares {} as {declared}, but it is {real}. The provider registers nothing with a balancer \
         whose scheme differs.",
        balancer.name
    );
    let next = kubectl(cluster, &["get", "awsclusters", "-o", "yaml"]);
    (!declared.eq_ignore_ascii_case(real))
        .then(|| Cause { next, ..Cause::new(CauseId::SchemeMismatch, Observed, &summary) })
}

fn partly_registered(machine: &Machine, balancer: &Balancer, pool: &Pool) -> Option<Cause> {
    if balancer.provider != Provider::AwsV2 || pool.by_address {
        return None;
    }
    let holds_it = |other: &&Pool| other.members.iter().any(|member| machine.ids.contains(&member.id));
    let summary = format!(
        "{} is in target group {}. The provider takes one group for the whole balancer, and will not add it to the \
         others.",
        machine.name,
        balancer.pools.iter().find(holds_it)?.name
    );
    let target = format!("Id={}", machine.ids.first()?);
    let mend = aws(balancer, &["elbv2", "register-targets", "--target-group-arn", &pool.id, "--targets", &target]);
    Some(Cause { mend, ..Cause::new(CauseId::PartlyRegistered, Likely, &summary) })
}

fn target_type_ip(machine: &Machine, balancer: &Balancer, pool: &Pool) -> Option<Cause> {
    let target = format!("Id={}", machine.addresses.first().filter(|_| pool.by_address)?);
    let summary = format!("Target group {} takes addresses, and the provider registers only instance ids.", pool.name);
    let mend = aws(balancer, &["elbv2", "register-targets", "--target-group-arn", &pool.id, "--targets", &target]);
    Some(Cause { mend, ..Cause::new(CauseId::TargetTypeIp, Likely, &summary) })
}

fn not_active(balancer: &Balancer) -> Option<Cause> {
    let status = balancer.not_active.as_ref()?;
    let summary = format!("Load balancer {} is {status}, and takes no new member until it is active.", balancer.name);
    let next = match &balancer.id {
        Some(id) => command(&["openstack", "loadbalancer", "show", id]),
        None => aws(balancer, &["elbv2", "describe-load-balancers", "--names", &balancer.name]),
    };
    Some(Cause { next, ..Cause::new(CauseId::BalancerNotActive, Observed, &summary) })
}

fn paused(cluster: &Cluster) -> Option<Cause> {
    cluster.paused.then(|| Cause {
        next: kubectl(cluster, &["describe", "clusters.cluster.x-k8s.io", &cluster.name]),
        ..Cause::new(CauseId::ClusterPaused, Observed, "The cluster is paused, so its controllers do nothing.")
    })
}

fn heats_account(cluster: &Cluster, machine: &Machine, pool: &Pool) -> Cause {
    let next = command(&["openstack", "loadbalancer", "member", "list", &pool.id]);
    if machine.declared_in.contains(&pool.id) {
        return Cause { next, ..deleted_outside_heat(cluster, "the member") };
    }
    let summary = format!("The stack has no member resource that puts {} in this pool.", machine.name);
    Cause { next, ..Cause::new(CauseId::MemberNotDeclared, Observed, &summary) }
}

fn deleted_outside_heat(cluster: &Cluster, what: &str) -> Cause {
    let summary = format!("Heat made {what} and still lists it, so it was deleted behind Heat's back.");
    let stack = cluster.stack_id.as_ref().unwrap_or(&cluster.name);
    let next = command(&["openstack", "stack", "resource", "list", "--nested-depth", "5", stack]);
    Cause { next, ..Cause::new(CauseId::DeletedOutsideHeat, Likely, &summary) }
}

fn from_condition(id: CauseId, cluster: &Cluster, condition: &Condition) -> Cause {
    let Condition { kind, object, name, status, reason, message } = condition;
    let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
    // OpenShift has a second kind called Machine, so the group is spelled out.
    let group = if matches!(kind.as_str(), "Machine" | "Cluster") { "" } else { "infrastructure." };
    let resource = format!("{}s.{group}cluster.x-k8s.io", kind.to_lowercase());
    Cause {
        evidence: Some(message.clone()).filter(|message| !message.is_empty()).into_iter().collect(),
        next: kubectl(cluster, &["describe", &resource, object]),
        ..Cause::new(id, Observed, &format!("{name} of {kind} {object} is {status}{reason}."))
    }
}

fn kubectl(cluster: &Cluster, words: &[&str]) -> Option<Text> {
    command(&[&["kubectl", "-n", &cluster.namespace], words].concat())
}

fn aws(balancer: &Balancer, words: &[&str]) -> Option<Text> {
    command(&[&["aws", "--region", balancer.region.as_ref()?], words].concat())
}

fn command(words: &[&str]) -> Option<Text> {
    Some(shell_command(words))
}
