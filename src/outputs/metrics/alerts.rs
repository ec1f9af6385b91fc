//! The series from which Prometheus's rules take the alerts. docs/alerts.md lists them.

use std::collections::BTreeSet;

use super::{Exposition, labels};
use crate::model::wording;
use crate::outputs::View;
use crate::outputs::alerts::{Alert, Subject, Topic, facts, firing};
use crate::text::Text;

pub fn write(out: &mut Exposition, view: &View) {
    let Some(region) = view.region() else { return };
    let [stack, cloud, cluster, cluster_action, magnum] =
        [Subject::Stack, Subject::Cloud, Subject::Cluster, Subject::ClusterAction, Subject::Magnum]
            .map(|subject| labels(&[("subject", subject.into()), ("region", region)]));
    let (alerts, now) = (firing(view), view.cloud_now());

    out.gauge("alert", "An alert that fires: the seconds waited for a stack, else how many it counts.");
    for alert in &alerts {
        let (shared, value) = match &alert.topic {
            Topic::Stack(incident) if incident.report.stack.is_cluster() => {
                (&cluster_action, incident.waited(now).as_secs())
            }
            Topic::Stack(incident) => (&stack, incident.waited(now).as_secs()),
            Topic::Widely(spread) => (&cloud, spread.projects as u64),
            Topic::FailingWidely(spread) => (&cloud, spread.projects as u64),
            Topic::NoConductor => (&magnum, 1),
            Topic::MagnumBehind(projects) => (&magnum, *projects as u64),
            Topic::Abandoned(count) | Topic::EngineLost(count) => (&cloud, *count as u64),
            Topic::Cluster(findings) => (&cluster, findings.len() as u64),
            Topic::Blind { .. } | Topic::Behind { .. } | Topic::CannotSeeClusters { .. } => continue,
        };
        let (facts, mut more) = (facts(alert, view), Vec::with_capacity(16));
        more.extend([("alert", alert.name.into()), ("severity", alert.severity.into())]);
        more.extend(alert.identity().into_iter().map(|(name, value)| (as_of_stack(name), value)));
        more.extend(facts.iter().map(|(name, value)| (*name, &**value)));
        out.series(shared, &more, value);
    }

    let mut incidents: Vec<_> = alerts
        .iter()
        .filter_map(|alert| if let Topic::Stack(incident) = &alert.topic { Some(incident) } else { None })
        .collect();
    out.gauge("alert_fix", "1 for each cause that an alert names, with what mends it.");
    let shared_causes = alerts
        .iter()
        .filter_map(|alert| if let Topic::FailingWidely(it) = &alert.topic { Some(it.cause) } else { None });
    for cause in incidents.iter().filter_map(|incident| incident.cause()).chain(shared_causes).collect::<BTreeSet<_>>()
    {
        out.series("", &[("cause", cause.into()), ("fix", wording::fix(cause))], 1);
    }
    out.gauge("alert_next", "1 for each alerting stack, with the command to run next.");
    incidents.dedup_by_key(|incident| &incident.report.stack.id);
    for report in incidents.iter().map(|incident| incident.report) {
        if let Some(step) = report.first_step() {
            out.series("", &[("stack_id", &report.stack.id), ("command", &step.command)], 1);
        }
    }

    out.gauge("alert_time_left_seconds", "Until an alerting stack's nearest deadline; negative once past its own.");
    let mut last = None;
    for Alert { topic, .. } in alerts.iter().filter(|alert| alert.is_sure) {
        if let Topic::Stack(incident) = topic
            && let (id, Some(seconds)) = (&incident.report.stack.id, incident.seconds_left(now))
            && last.replace(id) != Some(id)
        {
            out.series("", &[("stack_id", id)], seconds);
        }
    }

    out.gauge("alert_sight", "1 if the lack of an alert on this subject means that all is well.");
    if view.snapshot.health.watches_heat {
        out.series(&stack, &[], u8::from(view.stacks.has_whole_list));
        out.series(&cloud, &[], u8::from(view.has_tried_every_stack()));
    }
    if view.settings.watches_balancers || view.findings.is_some() {
        out.series(&cluster, &[], u8::from(view.clusters.has_whole_list));
    }
    if view.snapshot.clusters.health.is_watched {
        out.series(&cluster_action, &[], u8::from(view.managed.has_whole_list));
        out.series(&magnum, &[], u8::from(view.managed.has_whole_list));
    }

    out.gauge("alert_unsure", "1 for each exception to alert_sight: a stack or cluster that is not up to date.");
    if view.stacks.has_whole_list {
        for id in &view.stacks.unseen {
            out.series(&stack, &[("stack_id", id)], 1);
        }
        if view.may_hide_cloud_alert() {
            out.series(&cloud, &[], 1);
        }
    }
    for (namespace, name) in &view.clusters.unseen {
        out.series(&cluster, &[("namespace", namespace), ("cluster", name)], 1);
    }
    let unseen =
        view.snapshot.clusters.reports().filter(|report| view.managed.unseen.contains(report.stack.id.as_str()));
    for stack in unseen.map(|report| &report.stack) {
        let [namespace, name] =
            [stack.own_namespace(), stack.object_name.as_ref()].map(|it| it.map_or("", Text::as_str));
        out.series(&cluster_action, &[("stack_id", &stack.id), ("namespace", namespace), ("cluster", name)], 1);
    }
}

/// The rules merge the daemons' views of stacks and of clusters in one way, and then rename these two for a cluster.
fn as_of_stack(label: &'static str) -> &'static str {
    match label {
        "cluster_id" => "stack_id",
        "cluster_name" => "stack_name",
        other => other,
    }
}
