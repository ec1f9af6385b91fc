//! What to run next, so that no report of trouble is a dead end.

use super::causes::{list_failures, openstack};
use crate::model::report::{Failure, NextStep, Report, Verdict};
use crate::model::status::Status;
use crate::text::{Text, shell_command};

/// Of the causes' own commands.
const MAX_FROM_CAUSES: usize = 2;

pub fn steps(report: &Report) -> Vec<NextStep> {
    let has_failed = matches!(report.verdict, Verdict::Failed | Verdict::TimedOut);
    let has_failed_before = report.setback.as_deref().is_some_and(Failure::is_incident);
    if !(report.verdict.is_stuck() || report.verdict == Verdict::Abandoned || has_failed || has_failed_before) {
        return Vec::new();
    }
    let mut steps: Vec<NextStep> = Vec::with_capacity(4);
    let mut add = |command: Text, why: &str| {
        if steps.iter().all(|step| step.command != command) {
            steps.push(NextStep { command, why: Text::shared(why) });
        }
    };
    for cause in report.causes.iter().take(MAX_FROM_CAUSES) {
        cause.next.iter().for_each(|command| add(command.clone(), &format!("Shows more about {}.", cause.id)));
    }
    let (stack, blocker) = (&report.stack, report.primary_blocker());
    let server = blocker.and_then(|blocker| blocker.server.as_ref());
    if let Some(remote) = blocker.and_then(|blocker| blocker.remote_stack.as_ref()) {
        add(shell_command(&["heat-watchdog", "explain", remote]), "Explains the remote stack that it waits for.");
    }
    if report.verdict == Verdict::Failed && stack.status == Status::Failed {
        add(list_failures(&stack.id).into(), "Shows each resource that failed, with its whole error.");
    }
    let is_guest_silent = report.verdict != Verdict::Failed && blocker.is_some_and(|it| it.kind.waits_on_guest());
    if is_guest_silent {
        let command = shell_command(&["heat-watchdog", "explain", &stack.id, "--guest-check"]);
        add(command, "Prints a script that tests the way back from inside the guest.");
    }
    match server {
        Some(server) if is_guest_silent => {
            add(openstack("console log show --lines 200", &server.id).into(), "Shows how far the guest's boot got.");
        }
        Some(server) => add(openstack("server event list", &server.id).into(), "Shows what Nova did with the server."),
        None => add(openstack("stack event list --nested-depth 5", &stack.id).into(), "Shows what Heat did last."),
    }
    steps
}
