//! What to run next about a cluster, so that no report of trouble is a dead end.

use super::wait::{Stage, Work};
use crate::judge::stacks::causes::openstack;
use crate::model::cluster::{Below, Cluster, Object, ObjectKind};
use crate::model::report::{NextStep, Report, Verdict};
use crate::text::{Text, shell_command};

const MAX_FROM_CAUSES: usize = 2;

pub fn console(server_id: &str) -> String {
    openstack("console log show --lines 200", server_id)
}

/// For the management cluster. The spec of some kinds can hold secrets, so of those it prints only the status.
pub fn describe(cluster: &Cluster, object: &Object) -> String {
    use ObjectKind::*;
    let namespace = cluster.objects().map_or("", |objects| &objects.namespace);
    let target = format!("{}/{}", object.kind.to_string().to_lowercase(), object.name);
    let words: &[&str] = match object.kind {
        // Other operators have a kind of each of these names.
        HelmRelease | Manifests => {
            &["get", &target.replacen('/', ".addons.stackhpc.com/", 1), "-o", "jsonpath={.status}"]
        }
        Cluster => &["get", &target.replacen('/', ".cluster.x-k8s.io/", 1), "-o", "jsonpath={.status}"],
        KubeadmConfig | KubeadmControlPlane => &["get", &target, "-o", "jsonpath={.status}"],
        _ => &["describe", &target],
    };
    shell_command(&[&["kubectl", "-n", namespace], words].concat()).to_string()
}

pub fn steps(report: &Report, cluster: &Cluster, work: &Work) -> Vec<NextStep> {
    if !(report.verdict.is_stuck() || matches!(report.verdict, Verdict::Abandoned | Verdict::Failed)) {
        return Vec::new();
    }
    let mut steps: Vec<NextStep> = Vec::new();
    let mut add = |command: &str, why: &str| {
        if steps.iter().all(|step| step.command != command) {
            steps.push(NextStep { command: Text::new(command), why: Text::shared(why) });
        }
    };
    for cause in report.causes.iter().take(MAX_FROM_CAUSES) {
        cause.next.iter().for_each(|command| add(command, &format!("Shows more about {}.", cause.id)));
    }
    let primary = report.primary_blocker().and_then(|blocker| work.waits.iter().find(|it| it.path == blocker.path));
    if let Some(waiting) = primary {
        if let Some((id, _)) = waiting.server(cluster) {
            match waiting.stage {
                Stage::KubeadmInit | Stage::Join => add(&console(id), "Shows what cloud-init and kubeadm printed."),
                _ => add(&openstack("server event list", id), "Shows what Nova did with the server."),
            }
        }
        if let Some(object) = waiting.chain.first() {
            add(&describe(cluster, object), "Shows its state in the management cluster.");
        }
        if waiting.stage.is_the_providers() && report.causes.is_empty() && cluster.objects().is_some() {
            let command = "kubectl -n capo-system logs deployment/capo-controller-manager --since 20m";
            add(command, "Shows the errors that the provider only logs, such as a refused credential.");
        }
        if waiting.stage == Stage::KubeadmInit && cluster.record.is_some() {
            let command = openstack("loadbalancer list --project", &report.stack.project_id);
            add(&command, "Shows the load balancer through which its API must answer.");
        }
    }
    if let Below::EndedStack(stack) = &cluster.below {
        add(&shell_command(&["heat-watchdog", "explain", &stack.id]), "Explains how its stack ended.");
    }
    if let Some(record) = cluster.record.as_ref().filter(|_| primary.is_none_or(|waiting| waiting.chain.is_empty())) {
        add(&openstack("coe cluster show", &record.uuid), "Shows Magnum's record, with its faults.");
    }
    steps
}
