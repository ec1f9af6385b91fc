//! What an alert says. etc/prometheus/heat-watchdog.rules.yml builds the same sentences from the same facts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use super::firing::{Alert, Name, Severity, StackAlert, Topic};
use super::widespread::WidespreadStall;
use crate::model::findings::{Finding, FindingId};
use crate::model::snapshot::Behind;
use crate::model::wording::{self, span};
use crate::outputs::View;
use crate::outputs::history::owner;
use crate::settings::OutputSettings;
use crate::text::shell_command;

/// Beside the manual, so that a runbook's links to it hold.
const INSTALLED_RUNBOOKS: &str = "file:///usr/share/doc/heat-watchdog/docs/runbooks";
const MAX_FINDINGS_TOLD: usize = 5;
const MAGNUM_IS_STUCK: &str = "Clusters stay in progress for their owners until Magnum works again.";

/// The names that a message is made of. They hold no time and no free text, so they can be a series' labels.
pub fn facts<'a>(alert: &Alert<'a>, view: &View) -> Vec<(&'static str, Cow<'a, str>)> {
    let mut facts = Vec::with_capacity(8);
    let mut add = |name, value: Option<Cow<'a, str>>| facts.extend(value.map(|value| (name, value)));
    let mut stack_id = None;
    match &alert.topic {
        Topic::Stack(incident) => {
            let (stack, blocker) = (&incident.report.stack, incident.blocker());
            stack_id = Some(stack.id.as_str());
            add("verdict", Some(if incident.is_excluded { "excluded" } else { incident.verdict().into() }.into()));
            add("project", Some(stack.project().as_str()).filter(|project| !project.is_empty()).map(Cow::from));
            add("known_as", stack.cluster_name.as_deref().filter(|_| !stack.is_cluster()).map(Cow::from));
            add("blocker", blocker.map(|blocker| blocker.path.as_str().into()));
            let server = blocker.and_then(|blocker| blocker.server.as_ref());
            add("server", server.map(|server| server.name.as_ref().unwrap_or(&server.id).as_str().into()));
            add("holds_up", blocker.and_then(|blocker| wording::held_up(&blocker.holds_up)).map(Cow::from));
            add("cause", incident.cause().map(|cause| <&str>::from(cause).into()));
        }
        Topic::Widely(spread) => {
            add("cause", spread.cause.map(Cow::from));
            add("compute_host", spread.host.map(Cow::from));
            add("blocker", spread.step.map(Cow::from));
        }
        Topic::FailingWidely(spread) => add("cause", Some(<&str>::from(spread.cause).into())),
        Topic::NoConductor => add("finding", Some("no_conductor".into())),
        Topic::Cluster(findings) => {
            add("finding", Some(<&str>::from(findings[0].id).into()));
            add("machine", machine(findings[0]).map(Cow::from));
            add("balancer", findings[0].balancer.as_deref().map(Cow::from));
            add("cause", findings[0].causes.first().map(|cause| <&str>::from(cause.id).into()));
        }
        Topic::Blind { reason, .. } => add("reason", Some((*reason).into())),
        Topic::Behind { how, .. } => add("reason", Some(behind_reason(*how).into())),
        Topic::Abandoned(_) | Topic::EngineLost(_) | Topic::MagnumBehind(_) | Topic::CannotSeeClusters { .. } => {}
    }
    add("only_continues", alert.only_continues.then_some("true".into()));
    add("page_url", view.page(stack_id).map(Cow::from));
    facts
}

pub const BEHIND_REASONS: [&str; 2] = ["stopped", "late"];

pub fn behind_reason(how: Behind) -> &'static str {
    let [stopped, late] = BEHIND_REASONS;
    match how {
        Behind::Stopped(_) => stopped,
        Behind::Late(_) => late,
    }
}

pub fn annotations(alert: &Alert, view: &View) -> BTreeMap<String, String> {
    let mut annotations: BTreeMap<String, String> = facts(alert, view)
        .into_iter()
        .filter(|(name, _)| matches!(*name, "blocker" | "cause" | "reason" | "page_url" | "known_as"))
        .map(|(name, value)| (name.replace("known_as", "cluster_name"), value.into_owned()))
        .collect();
    if let Topic::Stack(incident) = &alert.topic {
        annotations.extend(time_left(incident, view).map(|left| ("time_left".to_owned(), left)));
    }
    let region = view.region().unwrap_or_default();
    let (summary, description) = sentences(alert, view);
    let summary = if region.is_empty() { summary } else { format!("{region}: {summary}") };
    let description = format!("{description} {}", next_step(&alert.topic, region)).trim_start().to_owned();
    let runbook = runbook(alert.name.into(), view.settings);
    let texts = [("summary", summary), ("description", description), ("runbook_url", runbook)];
    annotations.extend(texts.map(|(name, text)| (name.to_owned(), text)));
    annotations
}

/// The summary without its region, and the description without its command.
fn sentences(alert: &Alert, view: &View) -> (String, String) {
    match &alert.topic {
        Topic::Stack(incident) => (stack_summary(incident, view), stack_description(incident)),
        Topic::Widely(spread) => widely(spread),
        Topic::FailingWidely(spread) => (
            format!("stacks of {} projects have failed with {}", spread.projects, spread.cause),
            format!("Suspect what they share. Fix: {}", wording::fix(spread.cause)),
        ),
        Topic::NoConductor => ("no magnum-conductor is up".to_owned(), MAGNUM_IS_STUCK.to_owned()),
        Topic::MagnumBehind(projects) => (
            format!("clusters of {projects} projects are done, and Magnum has not noticed"),
            MAGNUM_IS_STUCK.to_owned(),
        ),
        Topic::CannotSeeClusters { instance, detail } => {
            (format!("heat-watchdog on {instance} cannot see clusters"), format!("{detail}."))
        }
        Topic::Abandoned(count) => (
            format!("{} abandoned, in progress long past the deadline", wording::count(*count, "stack")),
            "Heat has lost this work and will never finish it.".to_owned(),
        ),
        Topic::EngineLost(count) => (
            format!("a heat-engine died and left {} in progress", wording::count(*count, "stack")),
            "Heat will neither finish this work nor time it out.".to_owned(),
        ),
        Topic::Cluster(findings) => (cluster_summary(alert, findings), cluster_description(findings)),
        Topic::Blind { instance, reason, detail } => {
            (format!("heat-watchdog on {instance} is blind ({reason})"), format!("{detail}."))
        }
        Topic::Behind { instance, how } => (
            format!("heat-watchdog on {instance} is behind ({})", behind_reason(*how)),
            match how {
                Behind::Stopped(length) => format!("Its poll loop has not turned for {}.", span(*length)),
                Behind::Late(length) => format!("A stack has waited {} for its verdict.", span(*length)),
            },
        ),
    }
}

fn next_step(topic: &Topic, region: &str) -> String {
    let (lead, mut words) = match topic {
        Topic::Stack(incident) => ("Run", vec!["explain", &incident.report.stack.id]),
        Topic::Widely(_) | Topic::Abandoned(_) | Topic::EngineLost(_) | Topic::NoConductor | Topic::MagnumBehind(_) => {
            ("Run", vec!["status"])
        }
        // It reads the daemon's files, which hold one region.
        Topic::FailingWidely(spread) => {
            return format!("Run: heat-watchdog history --cause {} --limit 20", spread.cause);
        }
        Topic::Cluster(_) => ("Run", vec!["balancers"]),
        Topic::Blind { .. } | Topic::Behind { .. } | Topic::CannotSeeClusters { .. } => ("Run there", vec!["check"]),
    };
    if !region.is_empty() {
        words.extend(["--os-region-name", region]);
    }
    format!("{lead}: heat-watchdog {}", shell_command(&words))
}

pub fn runbook(name: &str, settings: &OutputSettings) -> String {
    let base = settings.alerts.runbook_url.as_ref().map_or(INSTALLED_RUNBOOKS.to_owned(), ToString::to_string);
    format!("{base}/{name}.md")
}

fn time_left(incident: &StackAlert, view: &View) -> Option<String> {
    let seconds = incident.seconds_left(view.cloud_now())?;
    let length = span(Duration::from_secs(seconds.unsigned_abs()));
    let ends = if incident.report.stack.is_cluster() { "due" } else { "times out" };
    Some(if seconds < 0 { format!("{length} past its deadline") } else { format!("{ends} in {length}") })
}

fn stack_summary(incident: &StackAlert, view: &View) -> String {
    let stack = &incident.report.stack;
    let (noun, engine) = if stack.is_cluster() { ("cluster ", "its next step") } else { ("", "Heat itself") };
    let who = format!("{noun}{} ({})", stack.known_as(), owner(stack));
    if incident.is_excluded {
        return format!("{who}: excluded by the settings and no longer watched, so it may still be in trouble");
    }
    format!(
        "{who}: {} {}{} waiting {} for {}{}",
        incident.action(),
        wording::verdict(incident.verdict()),
        if incident.setback.is_some() { " after" } else { "," },
        span(incident.waited(view.cloud_now())),
        incident.blocker().map_or(engine, |blocker| &blocker.path),
        time_left(incident, view).map(|left| format!(", {left}")).unwrap_or_default(),
    )
}

fn stack_description(incident: &StackAlert) -> String {
    let (report, blocker) = (incident.report, incident.blocker());
    let cause = incident.cause().map(|id| match report.causes.iter().find(|cause| cause.id == id) {
        Some(cause) => format!("Cause ({}): {id}. {}", cause.confidence, cause.summary),
        None => format!("Possible cause: {id}."),
    });
    let others = if incident.setback.is_some() { 0 } else { report.blockers.len().saturating_sub(1) };
    let sentences = [
        blocker.and_then(|blocker| blocker.server.as_ref()).map(|server| format!("On {}.", wording::server(server))),
        (others > 0).then(|| {
            format!(
                "Also waits for {}.",
                wording::count(others, if report.stack.is_cluster() { "other part" } else { "other resource" })
            )
        }),
        blocker.and_then(|blocker| wording::held_up(&blocker.holds_up)).map(|paths| format!("Holds up {paths}.")),
        cause,
        incident.cause().map(|id| format!("Fix: {}", wording::fix(id))),
        report.first_step().map(|step| format!("Next: `{}`.", step.command)),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn widely(spread: &WidespreadStall) -> (String, String) {
    let part = |before: &str, value: Option<&str>, after: &str| {
        value.map(|value| format!("{before}{value}{after}")).unwrap_or_default()
    };
    let summary = format!(
        "stacks of {} projects have stalled together{}{}",
        spread.projects,
        part(", most with ", spread.cause, ""),
        part(", most on ", spread.host, ""),
    );
    (summary, format!("Suspect the cloud, not the tenants.{}", part(" Most wait for ", spread.step, ".")))
}

fn machine(finding: &Finding) -> Option<&str> {
    finding.machine.as_deref().or(finding.member.as_deref())
}

fn cluster_summary(alert: &Alert, findings: &[&Finding]) -> String {
    let first = findings[0];
    let (machine, balancer) = (machine(first).unwrap_or("a member"), first.balancer.as_deref().unwrap_or_default());
    let what = match first.id {
        FindingId::BalancerMissing => format!("load balancer {balancer} is missing"),
        FindingId::MemberMissing => format!("{machine} is missing from load balancer {balancer}"),
        FindingId::MemberUnhealthy => format!("{machine} is unhealthy in load balancer {balancer}"),
        FindingId::MemberStale => format!("{machine} is stale in load balancer {balancer}"),
        FindingId::MachineStuck => format!("machine {machine} is stuck"),
    };
    let is_dark = (alert.name, alert.severity) == (Name::LoadBalancerMemberMissing, Severity::Critical);
    let dark = if is_dark { ", and no member is healthy" } else { "" };
    let more = if findings.len() > 1 { format!(" ({} findings)", findings.len()) } else { String::new() };
    format!("Cluster {}/{}: {what}{dark}{more}", first.namespace, first.cluster)
}

fn cluster_description(findings: &[&Finding]) -> String {
    let told = findings.iter().take(MAX_FINDINGS_TOLD).map(|finding| finding.summary.to_string());
    let cause = findings[0].causes.first();
    let cause = cause.map(|cause| format!("Cause ({}): {}. {}", cause.confidence, cause.id, cause.summary));
    told.chain(cause).collect::<Vec<_>>().join(" ")
}
