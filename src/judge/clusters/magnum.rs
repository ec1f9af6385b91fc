//! What a cluster waits for when there are no objects to go by: only Magnum's record, and Heat's or Nova's word.

use std::time::Duration;

use super::objects::INFRASTRUCTURE;
use super::wait::{Stage, Waiting, Work};
use crate::model::cluster::{Below, ListedServer, Record};
use crate::model::report::{Driver, Kind, Progress};
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// No step before a server's birth takes this long, so a later server does not restart the clock.
const LONGEST_STEP: Duration = Duration::from_secs(15 * 60);
/// A first server that was made later than this is not the first that the cluster had.
const SURELY_REMADE: Duration = Duration::from_secs(30 * 60);

pub fn waiting<'a>(stage: Stage, since: Time) -> Waiting<'a> {
    Waiting::new("magnum", Kind::Magnum, stage, since)
}

pub fn work<'a>(record: &Record, below: &'a Below) -> Work<'a> {
    let mut work = Work::of_record(record);
    match (record.status, below) {
        (Status::Complete, _) => add_groups_left(record, &mut work),
        (Status::Failed, Below::Servers(servers)) => {
            work.waits = servers.iter().filter(|it| it.nova.status == "ERROR").map(unbuilt).collect();
        }
        (Status::InProgress, Below::Servers(servers)) => by_servers(record, servers, &mut work),
        (Status::InProgress, _) => {
            let (stage, since) = match below {
                Below::EndedStack(stack) => (Stage::MagnumToFollow, stack.ended_at.max(work.started_at)),
                Below::NoObjects if record.action == Action::Delete => {
                    (Stage::MagnumToFollow, record.updated_at.max(record.objects_seen_at.unwrap_or_default()))
                }
                Below::NoObjects => (Stage::MagnumToBegin, work.started_at),
                _ if record.driver() == Driver::Unknown => (Stage::MagnumToBegin, work.started_at),
                _ => (Stage::Unseen, work.started_at),
            };
            work.waits.push(waiting(stage, since));
        }
        _ => {}
    }
    work
}

/// Magnum looks only at clusters that are in progress, so a group that one has left behind never moves.
pub fn add_groups_left(record: &Record, work: &mut Work) {
    for group in record.running_groups() {
        let since = group.changed_at.unwrap_or(record.updated_at);
        if work.waits.is_empty() || since < work.started_at {
            (work.action, work.status, work.started_at, work.ended_at) =
                (group.action, Status::InProgress, since, None);
        }
        // A group's name may hold a slash.
        let path = format!("magnum/{}", group.name.replace('/', "-"));
        work.waits.push(Waiting::new(&path, Kind::Magnum, Stage::MagnumToFollow, since));
    }
}

fn of_server(server: &ListedServer, kind: Kind, stage: Stage, since: Time) -> Waiting<'_> {
    let path = format!("servers/{}", server.nova.name.replace('/', "-"));
    Waiting { step: Text::shared("servers/*"), listed: Some(server), ..Waiting::new(&path, kind, stage, since) }
}

fn unbuilt(server: &ListedServer) -> Waiting<'_> {
    of_server(server, Kind::Machine, Stage::Server, server.created_at)
}

/// Workers get their servers only once the control plane is initialised, so the servers show the stage.
fn by_servers<'a>(record: &Record, servers: &'a [ListedServer], work: &mut Work<'a>) {
    let began = work.started_at;
    let count = |servers: usize| u32::try_from(servers).unwrap_or(u32::MAX);
    let wanted = record.master_count.saturating_add(record.node_count);
    let is_unbuilt = |server: &&ListedServer| matches!(&*server.nova.status, "BUILD" | "ERROR");
    work.waits = match (record.action, servers) {
        (Action::Delete, [_, ..]) => {
            servers.iter().map(|server| of_server(server, Kind::Machine, Stage::ServerDeletion, began)).collect()
        }
        (Action::Create, []) => vec![Waiting::new(INFRASTRUCTURE, Kind::Infrastructure, Stage::Infrastructure, began)],
        (Action::Create, [first]) if wanted > 1 || is_unbuilt(&first) => {
            let (kind, stage) = if is_unbuilt(&first) {
                (Kind::Machine, Stage::Server)
            } else {
                (Kind::ControlPlane, Stage::KubeadmInit)
            };
            let remade_at = Some(first.created_at).filter(|&at| at > began + SURELY_REMADE);
            let since = first.created_at.clamp(began, began + LONGEST_STEP);
            vec![Waiting { remade_at, ..of_server(first, kind, stage, since) }]
        }
        _ => servers.iter().filter(is_unbuilt).map(unbuilt).collect(),
    };
    for waiting in &mut work.waits {
        waiting.alike = count(servers.len()).max(1);
        waiting.began_earlier = record.action == Action::Delete;
    }
    if work.waits.is_empty() {
        work.waits.push(waiting(Stage::Unseen, began));
    }
    if record.action == Action::Create {
        let complete = count(servers.iter().filter(|server| server.nova.status == "ACTIVE").count());
        work.progress = Progress { complete, total: wanted.max(count(servers.len())) };
    }
}
