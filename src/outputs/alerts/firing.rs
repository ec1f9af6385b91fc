//! Which alerts fire: a pure function of what the daemon knows and the time.

use std::collections::HashSet;
use std::time::Duration;

use strum::{EnumIter, EnumString, IntoStaticStr};

use super::failing::WidespreadFailure;
use super::widespread::WidespreadStall;
use crate::model::cause::CauseId;
use crate::model::findings::{Finding, FindingId};
use crate::model::report::{Blocker, Failure, Outlook, Report, Verdict};
use crate::model::snapshot::Behind;
use crate::model::status::Action;
use crate::outputs::View;
use crate::outputs::history::{tenant, was_called_off};
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, EnumIter, EnumString, IntoStaticStr)]
pub enum Name {
    HeatStackStalled,
    HeatStackAtRisk,
    HeatStackOverdue,
    HeatStackFailed,
    HeatStacksStalledWidely,
    HeatStacksFailingWidely,
    HeatStacksAbandoned,
    HeatEngineLostStacks,
    LoadBalancerMemberMissing,
    LoadBalancerMemberFaulty,
    ClusterMachineStuck,
    ClusterStalled,
    ClusterOverdue,
    ClusterFailed,
    MagnumNotSyncing,
    HeatWatchdogBlind,
    HeatWatchdogBehind,
    HeatWatchdogCannotSeeClusters,
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// What an alert is about. A daemon may be able to see one kind and not another.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Subject {
    Stack,
    Cloud,
    /// A cluster's load balancers and machines.
    Cluster,
    /// A cluster's create, update or delete.
    ClusterAction,
    Magnum,
    Watchdog,
}

pub struct Alert<'a> {
    pub name: Name,
    pub severity: Severity,
    pub topic: Topic<'a>,
    /// False if it rests on a reading that may be out of date.
    pub is_sure: bool,
    /// It is too late to wake anyone, or another alert does. It goes on if it is already firing, and does not begin.
    pub only_continues: bool,
}

pub enum Topic<'a> {
    Stack(StackAlert<'a>),
    Widely(WidespreadStall<'a>),
    FailingWidely(WidespreadFailure),
    NoConductor,
    /// How many projects have a cluster that Magnum has not followed.
    MagnumBehind(usize),
    Abandoned(usize),
    EngineLost(usize),
    /// One cluster's findings under this alert, the worst first. Never empty.
    Cluster(Vec<&'a Finding>),
    Blind {
        instance: &'a str,
        reason: &'static str,
        detail: String,
    },
    Behind {
        instance: &'a str,
        how: Behind,
    },
    CannotSeeClusters {
        instance: &'a str,
        detail: String,
    },
}

/// One action of one stack or cluster: the running one, or one that has ended badly.
#[derive(Clone, Copy)]
pub struct StackAlert<'a> {
    pub report: &'a Report,
    pub setback: Option<&'a Failure>,
    /// The settings have just excluded it. Its alerts say so, and then end.
    pub is_excluded: bool,
}

impl Name {
    pub fn subject(self) -> Subject {
        match self {
            Self::HeatStackStalled | Self::HeatStackAtRisk | Self::HeatStackOverdue | Self::HeatStackFailed => {
                Subject::Stack
            }
            Self::HeatStacksStalledWidely
            | Self::HeatStacksFailingWidely
            | Self::HeatStacksAbandoned
            | Self::HeatEngineLostStacks => Subject::Cloud,
            Self::LoadBalancerMemberMissing | Self::LoadBalancerMemberFaulty | Self::ClusterMachineStuck => {
                Subject::Cluster
            }
            Self::ClusterStalled | Self::ClusterOverdue | Self::ClusterFailed => Subject::ClusterAction,
            Self::MagnumNotSyncing => Subject::Magnum,
            Self::HeatWatchdogBlind | Self::HeatWatchdogBehind | Self::HeatWatchdogCannotSeeClusters => {
                Subject::Watchdog
            }
        }
    }

    fn of_finding(id: FindingId) -> Self {
        match id {
            FindingId::BalancerMissing | FindingId::MemberMissing => Self::LoadBalancerMemberMissing,
            FindingId::MemberUnhealthy | FindingId::MemberStale => Self::LoadBalancerMemberFaulty,
            FindingId::MachineStuck => Self::ClusterMachineStuck,
        }
    }
}

impl<'a> StackAlert<'a> {
    pub fn action(&self) -> Action {
        self.setback.map_or(self.report.stack.action, |setback| setback.action)
    }

    pub fn verdict(&self) -> Verdict {
        self.setback.map_or(self.report.verdict, |setback| setback.verdict)
    }

    pub fn reached(&self) -> Outlook {
        self.setback.map_or_else(|| self.report.reached(), |setback| setback.reached)
    }

    pub fn blocker(&self) -> Option<&'a Blocker> {
        self.setback.map_or_else(|| self.report.primary_blocker(), |setback| setback.blocker.as_ref())
    }

    /// The most decisive one.
    pub fn cause(&self) -> Option<CauseId> {
        self.setback.map_or_else(|| self.report.causes.first().map(|cause| cause.id), |setback| setback.cause)
    }

    pub fn waited(&self, now: Time) -> Duration {
        let (start, end) = match self.setback {
            Some(setback) => (setback.started_at, setback.ended_at),
            None => (self.report.idle_since.unwrap_or(self.report.stack.started_at), now),
        };
        end.since(self.blocker().map_or(start, |blocker| blocker.since))
    }

    /// Negative past the stack's deadline. None once it has ended, or if it has no timeout.
    pub fn seconds_left(&self, now: Time) -> Option<i64> {
        let nearest = self.report.nearest_deadline().filter(|_| self.setback.is_none() && !self.is_excluded)?;
        let passed = self.report.stack.deadline.filter(|&deadline| deadline < now);
        Some(passed.unwrap_or(nearest.max(now)).unix() - now.unix())
    }

    /// Every alert that it has reached, since a milder one that stopped would read as resolved.
    fn alerts(&self) -> Vec<(Name, Severity)> {
        let (stack, reached) = (&self.report.stack, self.reached());
        let (is_stalled, is_at_risk) = (reached.stalled_at.is_some(), reached.at_risk_at.is_some());
        // Any tenant can make Heat lose a stack, so being overdue is not enough to page.
        let may_page = stack.important && !stack.deadline_assumed;
        let is_urgent = is_at_risk && is_stalled && may_page;
        let overdue = if may_page { Severity::Critical } else { Severity::Warning };
        let (has_failed, is_overdue) = (self.setback.is_some(), reached.overdue_at.is_some());
        let of_cluster = [
            (is_stalled, Name::ClusterStalled, Severity::Warning),
            // Nothing enforces its deadline, so one that is only slow is no news.
            (is_stalled && is_overdue, Name::ClusterOverdue, overdue),
            (has_failed, Name::ClusterFailed, Severity::Warning),
        ];
        let of_stack = [
            (is_stalled, Name::HeatStackStalled, Severity::Warning),
            (
                is_at_risk && (!is_urgent || reached.at_risk_at < reached.stalled_at),
                Name::HeatStackAtRisk,
                Severity::Warning,
            ),
            (is_urgent, Name::HeatStackAtRisk, Severity::Critical),
            (is_overdue, Name::HeatStackOverdue, overdue),
            (has_failed, Name::HeatStackFailed, Severity::Warning),
        ];
        let all = if stack.is_cluster() { &of_cluster[..] } else { &of_stack };
        all.iter().filter_map(|&(fires, name, severity)| fires.then_some((name, severity))).collect()
    }
}

impl<'a> Alert<'a> {
    pub fn new(name: Name, severity: Severity, topic: Topic<'a>, is_sure: bool) -> Self {
        Self { name, severity, topic, is_sure, only_continues: false }
    }

    /// With the name, the severity and the region, these make the alert's identity.
    pub fn identity(&self) -> Vec<(&'static str, &'a str)> {
        match &self.topic {
            Topic::Stack(incident) if incident.report.stack.is_cluster() => {
                let cluster = &incident.report.stack;
                // The last two are those of ClusterMachineStuck, so that this alert can mute it.
                vec![
                    ("project_id", &cluster.project_id),
                    ("cluster_id", &cluster.id),
                    ("cluster_name", &cluster.name),
                    ("action", incident.action().into()),
                    ("namespace", cluster.own_namespace().map_or("", Text::as_str)),
                    ("cluster", cluster.object_name.as_deref().unwrap_or_default()),
                ]
            }
            Topic::Stack(incident) => {
                let stack = &incident.report.stack;
                vec![
                    ("project_id", &stack.project_id),
                    ("stack_id", &stack.id),
                    ("stack_name", &stack.name),
                    ("action", incident.action().into()),
                ]
            }
            Topic::Cluster(findings) => vec![("namespace", &findings[0].namespace), ("cluster", &findings[0].cluster)],
            Topic::Blind { instance, .. }
            | Topic::Behind { instance, .. }
            | Topic::CannotSeeClusters { instance, .. } => vec![("instance", instance)],
            Topic::Widely(_)
            | Topic::FailingWidely(_)
            | Topic::NoConductor
            | Topic::MagnumBehind(_)
            | Topic::Abandoned(_)
            | Topic::EngineLost(_) => Vec::new(),
        }
    }
}

/// All but the daemon's alerts on itself. No two have the same identity.
pub fn firing<'a>(view: &View<'a>) -> Vec<Alert<'a>> {
    let mut alerts = Vec::new();
    if view.region().is_some() {
        let (snapshot, sees_heat) = (view.snapshot, view.snapshot.health.sees_heat());
        for entry in &snapshot.stacks {
            alerts.extend(of_report(&entry.report, sees_heat && !entry.is_stale, false, view));
        }
        of_cloud(view, &mut alerts);
        for entry in &snapshot.clusters.entries {
            alerts.extend(of_report(&entry.report, !entry.is_stale, false, view));
        }
        alerts.extend(of_magnum(view));
        for report in snapshot.excluded.iter().filter(|report| snapshot.find(&report.stack.id).is_none()) {
            alerts.extend(of_report(report, true, true, view));
        }
        of_balancers(view, &mut alerts);
    }
    alerts
}

/// The stack's last failures, for as long as they are news. The end of a long abandoned action is only tidying up.
pub fn recent_failures<'a>(report: &'a Report, view: &View) -> impl Iterator<Item = &'a Failure> + use<'a> {
    let (now, failed_for) = (view.cloud_now(), view.settings.failed_for);
    let failures = report.setback.as_deref().into_iter().chain(report.earlier_setback.as_deref());
    failures.filter(move |failure| now < failure.ended_at + failed_for && failure.reached.abandoned_at.is_none())
}

/// A quick failure is the tenant's own business, unless the stack is important.
fn alerting_failures<'a>(report: &'a Report, view: &View) -> impl Iterator<Item = &'a Failure> + use<'a> {
    recent_failures(report, view)
        .filter(|failure| failure.is_incident() || (report.stack.important && !was_called_off(failure)))
}

pub fn is_alerting(report: &Report, view: &View) -> bool {
    report.is_incident(view.cloud_now(), view.settings.failed_for) || alerting_failures(report, view).next().is_some()
}

fn of_report<'a>(report: &'a Report, is_sure: bool, is_excluded: bool, view: &View) -> Vec<Alert<'a>> {
    let mut alerts: Vec<Alert> = Vec::new();
    let running = report.verdict.is_stuck().then_some(None);
    for setback in running.into_iter().chain(alerting_failures(report, view).map(Some)) {
        let incident = StackAlert { report, setback, is_excluded };
        for (name, severity) in incident.alerts() {
            // A second try of the same action has the same labels as the first.
            let is_repeat = alerts.iter().any(|alert| {
                (alert.name, alert.severity) == (name, severity)
                    && matches!(alert.topic, Topic::Stack(other) if other.action() == incident.action())
            });
            if !is_repeat {
                let only_continues = is_excluded || (severity == Severity::Critical && setback.is_some());
                alerts.push(Alert { name, severity, topic: Topic::Stack(incident), is_sure, only_continues });
            }
        }
    }
    alerts
}

fn of_cloud<'a>(view: &View<'a>, alerts: &mut Vec<Alert<'a>>) {
    let is_sure = view.snapshot.health.sees_heat();
    // One pass, since with thousands of stacks the time goes on fetching each report from memory.
    let (mut abandoned, mut lost, mut has_lost_stacks) = (0, 0, false);
    for report in view.snapshot.reports() {
        has_lost_stacks |= report.engine_lost;
        // An abandoned stack would keep the engine's alert firing for ever, and so hide the next loss.
        match report.verdict {
            Verdict::Abandoned => abandoned += 1,
            verdict => lost += usize::from(report.engine_lost && !verdict.has_ended()),
        }
    }
    let widely = stalled_widely(alerts, view, is_sure, has_lost_stacks);
    alerts.extend(widely);
    if let Some(spread) = WidespreadFailure::in_view(view) {
        alerts.push(Alert::new(
            Name::HeatStacksFailingWidely,
            Severity::Warning,
            Topic::FailingWidely(spread),
            is_sure,
        ));
    }
    if abandoned > 0 {
        alerts.push(Alert::new(Name::HeatStacksAbandoned, Severity::Info, Topic::Abandoned(abandoned), is_sure));
    }
    if lost > 0 {
        alerts.push(Alert::new(Name::HeatEngineLostStacks, Severity::Critical, Topic::EngineLost(lost), is_sure));
    }
}

fn stalled_widely<'a>(alerts: &[Alert<'a>], view: &View, is_sure: bool, has_lost_stacks: bool) -> Option<Alert<'a>> {
    let stalled = alerts.iter().filter_map(|alert| match alert.topic {
        Topic::Stack(incident) if alert.name == Name::HeatStackStalled => Some(incident),
        _ => None,
    });
    let settings = &view.settings.alerts;
    let spread = WidespreadStall::among(stalled.clone(), settings)?;
    // The stacks that an engine lost have a page of their own.
    let is_news = if has_lost_stacks {
        let others = stalled.filter(|stall| !stall.report.engine_lost);
        WidespreadStall::among(others, settings).is_some_and(|others| others.is_ongoing)
    } else {
        spread.is_ongoing
    };
    let alert = Alert::new(Name::HeatStacksStalledWidely, Severity::Critical, Topic::Widely(spread), is_sure);
    Some(Alert { only_continues: !is_news, ..alert })
}

fn of_magnum<'a>(view: &View) -> Option<Alert<'a>> {
    let snapshot = view.snapshot;
    let alert = |topic, is_sure| Alert::new(Name::MagnumNotSyncing, Severity::Critical, topic, is_sure);
    if snapshot.clusters.health.conductors_up == Some(0) {
        return Some(alert(Topic::NoConductor, view.managed.has_whole_list));
    }
    let waits_for_magnum = |report: &Report| {
        report.verdict.is_stuck() && report.causes.iter().any(|cause| cause.id == CauseId::MagnumNotSyncing)
    };
    let waiting: Vec<_> = snapshot.entries().filter(|entry| waits_for_magnum(&entry.report)).collect();
    let projects: HashSet<_> = waiting.iter().map(|entry| tenant(&entry.report.stack)).collect();
    let is_sure = waiting.iter().any(|entry| !entry.is_stale);
    (projects.len() >= view.settings.alerts.widely_projects.0)
        .then(|| alert(Topic::MagnumBehind(projects.len()), is_sure))
}

fn of_balancers<'a>(view: &View<'a>, alerts: &mut Vec<Alert<'a>>) {
    let Some(sweep) = view.findings else { return };
    for cluster in sweep.by_cluster() {
        for (name, severity) in [
            (Name::LoadBalancerMemberMissing, Severity::Warning),
            (Name::LoadBalancerMemberMissing, Severity::Critical),
            (Name::LoadBalancerMemberFaulty, Severity::Warning),
            (Name::ClusterMachineStuck, Severity::Warning),
        ] {
            let findings: Vec<_> = cluster
                .iter()
                .filter(|finding| Name::of_finding(finding.id) == name)
                .filter(|finding| severity == Severity::Warning || finding.no_healthy_member)
                .collect();
            if !findings.is_empty() {
                let is_sure = findings.iter().any(|finding| finding.observed_at >= sweep.observed_at);
                alerts.push(Alert::new(name, severity, Topic::Cluster(findings), is_sure));
            }
        }
    }
}
