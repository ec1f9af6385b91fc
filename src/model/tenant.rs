//! A report as its tenant may see it. Its JSON is a public contract.
//!
//! Each field, cause and command is let through by name, so whatever reports gain later stays out until it is listed.

use serde::Serialize;

use super::cause::CauseId::*;
use super::cause::{Cause, CauseId, Confidence};
use super::report::{Blocker, Kind, NextStep, Progress, Report, SCHEMA, Signals, Verdict};
use super::status::{Action, Status};
use super::wording;
use crate::text::{Text, shell_command};
use crate::time::Time;

/// The starts of the commands that a member of the project may run, after `openstack`.
#[rustfmt::skip]
const MEMBERS_COMMANDS: [&str; 18] = [
    "stack ", "software deployment list ", "server show ", "server event list ", "console log show ", "volume show ",
    "subnet show ", "router show ", "port show ", "port list ", "security group rule list ", "loadbalancer ",
    "image list ", "image show ", "quota show ", "coe cluster show ", "coe nodegroup ", "server volume list ",
];
const OPERATORS_FIX: &str = "The cloud's operator has to mend this.";

#[derive(Serialize)]
pub struct TenantReport {
    pub schema: u32,
    #[serde(flatten)]
    pub subject: Subject,
    pub verdict: Verdict,
    pub observed_at: Time,
    /// The state in one line.
    pub summary: String,
    /// What to know before reading the blockers.
    pub notes: Vec<String>,
    pub blockers: Vec<TenantBlocker>,
    pub causes: Vec<TenantCause>,
    pub next: Vec<NextStep>,
    pub progress: Progress,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Stack(Details),
    Cluster(Details),
}

#[derive(Serialize)]
pub struct Details {
    pub id: Text,
    pub name: Text,
    pub project_id: Text,
    pub region: Text,
    pub cluster_uuid: Option<Text>,
    pub cluster_name: Option<Text>,
    pub action: Action,
    pub status: Status,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub deadline: Option<Time>,
}

#[derive(Serialize)]
pub struct TenantBlocker {
    pub path: Text,
    pub kind: Kind,
    #[serde(rename = "type")]
    pub written_type: Text,
    pub since: Time,
    pub deadline: Option<Time>,
    pub summary: String,
    pub reason: Option<Text>,
    pub server: Option<TenantServer>,
    pub signals: Option<Signals>,
}

#[derive(Serialize)]
pub struct TenantServer {
    pub id: Text,
    pub name: Option<Text>,
    pub status: Option<Text>,
}

#[derive(PartialEq, Serialize)]
pub struct TenantCause {
    /// The cause's own id, or `cloud_fault` for each one that only the operator may know of.
    pub id: &'static str,
    pub confidence: Confidence,
    pub summary: Text,
    pub evidence: Vec<Text>,
    pub fix: &'static str,
    pub needs_operator: bool,
}

/// What the tenant is told of a cause.
#[derive(PartialEq)]
enum Told {
    /// It lies in the tenant's own project.
    Everything,
    /// The tenant can see it from the guest or in an error, and cannot mend it.
    Summary,
    /// It is about hosts, engines, controllers or other projects.
    Nothing,
}

fn told(id: CauseId) -> Told {
    match id {
        ScriptFailed | QuotaExceeded | ImageMissing | ServerLocked | ServerNotRunning | GuestBootFailed => {
            Told::Everything
        }
        AgentNotConfigured | GuestNetworkFailed | GuestScriptFailed | MagnumMisconfigured => Told::Everything,
        CallbackUnresolvable | CallbackInsideGuestSubnet | NoRouteOut | GuestTrafficBlocked => Told::Everything,
        AgentNeverCalled | AgentIdle | GuestStillDownloading | QueuedBehind | ScriptRunning => Told::Everything,
        SignalsPartial | HookWaiting | EarlierActionRunning | TimeoutTooShort => Told::Everything,
        CredentialRevoked | CloudObjectInUse | DrainBlocked | VolumeNotDetached => Told::Everything,
        MachineReplacedRepeatedly | AddonNotReady => Told::Everything,
        NoValidHost | SignalRefused | ServiceSlow | CallbackLoopback | CallbackInternalEndpoint => Told::Summary,
        CallbackServiceDown | CallbackTls => Told::Summary,
        _ => Told::Nothing,
    }
}

impl Subject {
    pub fn parts(&self) -> (&'static str, &Details) {
        match self {
            Self::Stack(details) => ("stack", details),
            Self::Cluster(details) => ("cluster", details),
        }
    }
}

impl From<&Report> for TenantReport {
    fn from(report: &Report) -> Self {
        let hosts = Hosts::of(report);
        let stack = &report.stack;
        let details = Details {
            id: stack.id.clone(),
            name: stack.name.clone(),
            project_id: stack.project_id.clone(),
            region: stack.region.clone(),
            cluster_uuid: stack.cluster_uuid.clone(),
            cluster_name: stack.cluster_name.clone(),
            action: stack.action,
            status: stack.status,
            started_at: stack.started_at,
            ended_at: stack.ended_at,
            deadline: stack.deadline,
        };
        let mut causes: Vec<TenantCause> = Vec::new();
        for cause in report.causes.iter().map(|cause| tenant_cause(cause, report, &hosts)) {
            if causes.iter().all(|known| known.id != cause.id) {
                causes.push(cause);
            }
        }
        Self {
            schema: SCHEMA,
            subject: if stack.is_cluster() { Subject::Cluster(details) } else { Subject::Stack(details) },
            verdict: report.verdict,
            observed_at: report.observed_at,
            summary: wording::headline(report),
            notes: notes(report, &hosts),
            blockers: report.blockers.iter().map(|blocker| tenant_blocker(blocker, report, &hosts)).collect(),
            causes,
            next: steps(report),
            progress: report.progress,
        }
    }
}

fn notes(report: &Report, hosts: &Hosts) -> Vec<String> {
    let mut plain = report.clone();
    // The sentence about an assumed deadline names one of the operator's settings.
    plain.stack.deadline_assumed = false;
    plain.stack.reason = report.stack.reason.as_ref().map(|reason| hosts.hide_in(reason));
    wording::background(&plain)
}

fn tenant_blocker(blocker: &Blocker, report: &Report, hosts: &Hosts) -> TenantBlocker {
    // Heat shows its reasons to the tenant too. Those of a cluster come from the operator's management cluster.
    let reason = blocker.reason.as_ref().or(blocker.last_error.as_ref()).filter(|_| !report.stack.is_cluster());
    let server = blocker.server.clone().map(|it| TenantServer { id: it.id, name: it.name, status: it.status });
    TenantBlocker {
        path: blocker.path.clone(),
        kind: blocker.kind,
        written_type: blocker.written_type.clone(),
        since: blocker.since,
        deadline: blocker.deadline,
        // The usual time is learned from every project's stacks.
        summary: wording::wait(&Blocker { usual_seconds: None, ..blocker.clone() }, report.as_of()),
        reason: reason.map(|reason| hosts.hide_in(reason)),
        server,
        signals: blocker.signals,
    }
}

fn tenant_cause(cause: &Cause, report: &Report, hosts: &Hosts) -> TenantCause {
    let told = told(cause.id);
    let summary_only = TenantCause {
        id: cause.id.into(),
        confidence: cause.confidence,
        summary: cause.summary.clone(),
        evidence: Vec::new(),
        fix: OPERATORS_FIX,
        needs_operator: told != Told::Everything,
    };
    // On a small cloud a compute host has the name that guests are told to call, which is the point of these.
    let is_about_address = matches!(cause.id, CallbackUnresolvable | CallbackInsideGuestSubnet | NoRouteOut);
    let shown = |line: &Text| if is_about_address { line.clone() } else { hosts.hide_in(line) };
    match told {
        Told::Everything => {
            // A cluster's evidence quotes the operator's management cluster.
            let evidence = cause.evidence.iter().filter(|_| !report.stack.is_cluster()).map(shown).collect();
            TenantCause { evidence, fix: wording::fix(cause.id), ..summary_only }
        }
        Told::Summary => summary_only,
        Told::Nothing => TenantCause {
            id: "cloud_fault",
            summary: "The cause shows only on the operator's side of the cloud.".into(),
            ..summary_only
        },
    }
}

fn steps(report: &Report) -> Vec<NextStep> {
    let is_of_hidden_cause = |step: &NextStep| {
        report.causes.iter().any(|cause| told(cause.id) == Told::Nothing && cause.next.as_ref() == Some(&step.command))
    };
    let is_members = |step: &NextStep| {
        let words = step.command.strip_prefix("openstack ");
        words.is_some_and(|words| MEMBERS_COMMANDS.iter().any(|start| words.starts_with(start)))
    };
    let mut steps: Vec<NextStep> =
        report.next.iter().filter(|step| is_members(step) && !is_of_hidden_cause(step)).cloned().collect();
    let stack = &report.stack;
    let is_in_openstack = !stack.is_cluster() || stack.cluster_uuid.is_some();
    if steps.is_empty() && !report.next.is_empty() && is_in_openstack {
        let (command, why) = if stack.is_cluster() {
            (shell_command(&["openstack", "coe", "cluster", "show", &stack.id]), "Shows what Magnum knows of it.")
        } else {
            let words = ["openstack", "stack", "event", "list", "--nested-depth", "5", &stack.id];
            (shell_command(&words), "Shows what Heat did last.")
        };
        steps.push(NextStep { command, why: why.into() });
    }
    steps
}

/// The compute hosts that a report names, without their domains.
struct Hosts<'a>(Vec<&'a str>);

impl<'a> Hosts<'a> {
    fn of(report: &'a Report) -> Self {
        let hosts = report.blockers.iter().filter_map(|blocker| blocker.server.as_ref()?.host.as_ref());
        Self(hosts.filter_map(|host| host.split('.').next()).filter(|name| !name.is_empty()).collect())
    }

    /// For an error that another service wrote.
    fn hide_in(&self, text: &str) -> Text {
        let is_of_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        let hide = |piece: &str| {
            let word = piece.trim_end_matches(|c| !is_of_name(c) || c == '.');
            let is_host = word.split('.').next().is_some_and(|name| self.0.contains(&name));
            if is_host { format!("[host]{}", &piece[word.len()..]) } else { piece.to_owned() }
        };
        text.split_inclusive(|c| !is_of_name(c)).map(hide).collect::<String>().into()
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::model::report::Server;
    use crate::testing::scenes;

    fn stalled() -> Report {
        scenes::report(&scenes::running(vec![scenes::deployment("config", 0)]), 20)
    }

    fn shown(report: &Report) -> String {
        serde_json::to_string(&TenantReport::from(report)).unwrap()
    }

    #[test]
    fn hosts_and_the_operators_notes_stay_out() {
        let mut report = stalled();
        let error = Text::new("no room on canary-host.example.org, nor on (canary-host).");
        let blocker = &mut report.blockers[0];
        blocker.server = Some(Server { id: "vm".into(), host: Some("canary-host.cell".into()), ..Server::default() });
        blocker.last_error = Some(error.clone());
        report
            .causes
            .push(Cause { evidence: vec![error.clone()], ..Cause::new(ServerNotRunning, Confidence::Likely, "") });
        (report.stack.reason, report.stack.namespace) = (Some(error), Some("canary".into()));
        report.unchecked.push("the server (cannot reach Nova at http://canary:8774)".into());
        let json = shown(&report);
        assert!(!json.contains("canary") && json.contains("no room on [host], nor on ([host])."), "{json}");
    }

    #[test]
    fn a_cause_in_the_cloud_is_one_line_that_names_nothing_and_leaves_a_step() {
        let mut report = stalled();
        let command = Text::new("openstack image show canary");
        let hidden = [HeatLostWork, ComputeHostDown, NoGuestGetsThrough, ControllerDown, MagnumNotSyncing];
        let cause = |id| Cause {
            evidence: vec!["canary".into()],
            next: Some(command.clone()),
            ..Cause::new(id, Confidence::Likely, "canary")
        };
        report.causes = hidden.map(cause).into();
        let commands = [&command, "openstack endpoint list canary", "kubectl -n canary get machines"];
        report.next = commands.map(|command| NextStep { command: command.into(), why: "canary".into() }).into();
        let seen = TenantReport::from(&report);
        assert!(!shown(&report).contains("canary"));
        assert_eq!(seen.causes.iter().map(|cause| cause.id).collect::<Vec<_>>(), ["cloud_fault"]);
        assert_eq!(seen.next[0].command, "openstack stack event list --nested-depth 5 id");
    }

    #[test]
    fn no_fix_for_a_tenant_names_the_operators_files_or_services() {
        for fix in CauseId::iter().filter(|&id| told(id) == Told::Everything).map(wording::fix) {
            assert!(
                [".conf", "engine", "host", "'s log", "management"].iter().all(|word| !fix.contains(word)),
                "{fix}"
            );
        }
    }
}
