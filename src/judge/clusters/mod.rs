//! From what was read of a cluster to its report, which has the same shape as a stack's.

mod causes;
mod errors;
mod machines;
mod magnum;
mod next;
mod objects;
#[cfg(test)]
mod tests;
mod timeline;
mod wait;

use std::time::Duration;

pub use self::errors::InUse;
pub use self::timeline::timeline;
use self::wait::{Stage, Waiting, Work};
use super::stacks::causes::merge;
use super::timing::{Operation, Patience, Timeout, Wait};
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::cluster::{Below, Cluster, Image};
use crate::model::report::{self, Blocker, Driver, MAX_HELD_UP_BY_THE_REST, Report, Server, Source, Verdict};
use crate::model::status::{Action, Status};
use crate::settings::Rules;
use crate::text::Text;
use crate::time::Time;

/// Magnum looks at each running cluster every 10 s.
const MAGNUMS_ALLOWANCE: Duration = Duration::from_secs(5 * 60);

/// What is worth asking OpenStack about a cluster.
#[derive(Default)]
pub struct Questions {
    /// Longest wait first.
    pub servers: Vec<Text>,
    pub images: Vec<Image>,
    /// It waits for the provider, which acts with its creator's credential.
    pub about_creator: bool,
    pub ports_of: Option<InUse>,
}

/// None if nothing is under way and nothing has failed.
pub fn questions(cluster: &Cluster) -> Option<Questions> {
    let work = work(cluster);
    let mut questions = Questions::default();
    for waiting in &work.waits {
        questions.about_creator |= waiting.stage.is_the_providers();
        if waiting.stage == Stage::InfrastructureDeletion {
            questions.ports_of = waiting.chain.iter().find_map(|object| InUse::of(&object.warning.as_ref()?.message));
        }
        let Some(machine) = waiting.machine else { continue };
        match (machine.server_id(), machine.image()) {
            (Some(id), _) => questions.servers.push(id.clone()),
            (None, Some(image)) if waiting.stage == Stage::Server && !questions.images.contains(image) => {
                questions.images.push(image.clone());
            }
            (None, _) => {}
        }
    }
    (work.status != Status::Complete).then_some(questions)
}

fn work(cluster: &Cluster) -> Work<'_> {
    let mut work = match (&cluster.below, &cluster.record) {
        (Below::Objects(found), _) if found.is_unreadable => {
            Work { started_at: found.cluster.created_at, ..Work::default() }
        }
        (Below::Objects(found), record) => objects::work(found, record.as_ref()),
        (below, Some(record)) => magnum::work(record, below),
        (_, None) => Work::default(),
    };
    work.waits.sort_by_key(|waiting| waiting.since);
    work
}

pub fn judge(cluster: &Cluster, now: Time, rules: Rules) -> Report {
    let work = work(cluster);
    let minutes = cluster.record.as_ref().and_then(|record| record.timeout_mins);
    let timeout = minutes.map_or(rules.stacks.default_timeout.0, |it| Duration::from_secs(u64::from(it) * 60));
    let timeout = Timeout::Advisory(timeout);
    let operation = Operation { identity: cluster.identity(), started_at: work.started_at, timeout, rules };
    let as_of = work.ended_at.unwrap_or(now);
    let (mut blockers, mut timed, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for waiting in &work.waits {
        let mut causes = errors::causes(cluster, waiting);
        let mut wait = wait(waiting, &causes, &operation);
        // An older record says nothing of whether Magnum has followed since.
        if let Some(record) = cluster.record.as_ref().filter(|_| waiting.stage.is_magnums())
            && operation.stalls_at(&wait) > Some(record.read_at)
        {
            wait.since = wait.since + cluster.observed_at.since(record.read_at);
        }
        let stalls_at = operation.stalls_at(&wait);
        let has_had_its_time = work.status == Status::Failed || stalls_at.is_some_and(|at| at <= as_of);
        causes::add(&mut causes, cluster, waiting, has_had_its_time);
        causes.iter_mut().for_each(|cause| cause.blockers.push(waiting.path.clone()));
        found.extend(causes);
        timed.push(wait);
        blockers.push(Blocker { stalls_at, deadline: operation.deadline(), ..blocker(cluster, waiting, &work) });
    }
    if work.status == Status::Failed && found.is_empty() {
        found.extend(errors::of_magnums_reason(cluster));
    }
    let outlook = operation.outlook(&timed, None);
    let mut report = Report {
        schema: report::SCHEMA,
        source: if cluster.objects().is_some() { Source::ClusterApi } else { Source::Magnum },
        stack: describe(cluster, &work, &operation),
        verdict: match work.status {
            Status::Complete => Verdict::Completed,
            Status::Failed => Verdict::Failed,
            Status::InProgress => outlook.verdict_at(now),
            Status::Unknown => Verdict::Unknown,
        },
        observed_at: now,
        blockers,
        causes: merge(found),
        unchecked: cluster.unchecked.clone(),
        progress: work.progress,
        outlook,
        ..Report::default()
    };
    if cluster.objects().is_some_and(|objects| objects.is_unreadable) {
        report.note_unreadable(&"one of its objects has a field of an unexpected type");
    }
    report.setback = report.own_failure().map(Box::new);
    Report { next: next::steps(&report, cluster, &work), ..report }
}

fn wait<'a>(waiting: &'a Waiting, errors: &[Cause], operation: &Operation) -> Wait<'a> {
    let is_dead = |cause: &Cause| {
        cause.confidence == Confidence::Observed
            && matches!(cause.id, CauseId::ServerNotRunning | CauseId::GuestBootFailed)
    };
    let patience = match (waiting.stage, operation.deadline()) {
        (stage, _) if stage.is_magnums() => Patience::AtMost(MAGNUMS_ALLOWANCE),
        // With no sign of progress to go by, only the deadline says that it is late.
        (Stage::Unseen, Some(deadline)) => Patience::AtLeast(deadline.since(waiting.since)),
        _ => Patience::Usual { has_broken_route: false, has_dead_guest: errors.iter().any(is_dead) },
    };
    Wait { path: &waiting.path, kind: waiting.kind, since: waiting.since, failed_at: None, own_timeout: None, patience }
}

fn blocker(cluster: &Cluster, waiting: &Waiting, work: &Work) -> Blocker {
    let server = waiting.server(cluster).map(|(id, nova)| Server {
        id: id.clone(),
        name: nova.map(|nova| nova.name.clone()),
        status: nova.map(|nova| nova.status.clone()),
        host: nova.and_then(|nova| nova.host.clone()),
    });
    Blocker {
        path: waiting.path.clone(),
        step: waiting.step.clone(),
        alike: waiting.alike,
        kind: waiting.kind,
        written_type: Text::shared(waiting.type_name()),
        waits_for: Some(Text::shared(&waiting.waits_for())),
        since: waiting.since,
        began_earlier: waiting.began_earlier,
        server,
        holds_up: work.held_up.iter().take(MAX_HELD_UP_BY_THE_REST).cloned().collect(),
        ..Blocker::default()
    }
}

fn describe(cluster: &Cluster, work: &Work, operation: &Operation) -> report::Stack {
    let (record, objects, identity) = (cluster.record.as_ref(), cluster.objects(), operation.identity);
    let named_by_magnum = record.filter(|record| record.driver() != Driver::Heat).and_then(|it| it.stack_id.clone());
    report::Stack {
        id: cluster.id(),
        name: identity.name.into(),
        project_id: identity.project_id.into(),
        project_name: cluster.project_name.clone(),
        region: cluster.region.clone(),
        action: work.action,
        status: work.status,
        reason: record.and_then(|record| record.reason.clone()),
        started_at: work.started_at,
        ended_at: work.ended_at,
        deadline: operation.deadline(),
        deadline_assumed: record.is_none_or(|record| record.timeout_mins.is_none()),
        cluster_uuid: record.map(|record| record.uuid.clone()),
        driver: Some(record.map_or(Driver::ClusterApi, |record| record.driver())),
        namespace: objects.map(|objects| objects.namespace.clone()),
        object_name: objects.map(|objects| objects.cluster.name.clone()).or(named_by_magnum),
        important: operation.rules.stacks.is_important(identity),
        ..report::Stack::default()
    }
}

/// Keeps what only a daemon can know of an action that it saw running. None of it makes a verdict worse.
pub fn remember(report: &mut Report, before: &Report) {
    let (stack, old) = (&mut report.stack, &before.stack);
    // Objects at rest do not show which action they last had, nor those of a finished step when it began.
    let was_running = old.status == Status::InProgress;
    let has_just_ended = stack.status == Status::Complete && (was_running || old.status == Status::Complete);
    let may_be_mistaken = stack.cluster_uuid.is_none() && stack.action != Action::Delete;
    if has_just_ended || (was_running && (stack.action == old.action || may_be_mistaken)) {
        (stack.action, stack.started_at) = (old.action, old.started_at);
    }
    if has_just_ended {
        stack.ended_at = old.ended_at.or(Some(report.observed_at));
    }
    report.setback = report.own_failure().map(Box::new).or_else(|| before.setback.clone());
    super::remember(report, before);
}

/// The last report of a cluster that no longer exists.
pub fn deleted(before: &Report, now: Time) -> Report {
    let started_at = if before.stack.action == Action::Delete { before.stack.started_at } else { before.observed_at };
    let (action, status) = (Action::Delete, Status::Complete);
    let stack = report::Stack { action, status, started_at, ended_at: Some(now), reason: None, ..before.stack.clone() };
    Report {
        schema: report::SCHEMA,
        source: before.source,
        stack,
        verdict: Verdict::Completed,
        observed_at: now,
        setback: before.setback.clone(),
        ..Report::default()
    }
}
