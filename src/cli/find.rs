//! From what the user gave to the stacks or the cluster that is meant, or to an error that helps to choose.

use std::io::{IsTerminal, Read};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::clusters::{self, Meant};
use crate::cloud::heat::Listed;
use crate::cloud::magnum::Magnum;
use crate::cloud::{self, Fault};
use crate::model::cluster::Record;
use crate::model::report::Driver;
use crate::model::search::{MAX_PASTED_BYTES, MAX_PICKED, Query, Subject};
use crate::model::status::{Action, Status};
use crate::outputs::terminal;
use crate::settings::Settings;
use crate::text::{Text, shell_word};
use crate::watch::stacks::Watcher;
use crate::watch::stacks::lookup::{Found, MAX_SEARCHED};
use crate::watch::stacks::search::{Guess, MAX_COMPARED, MAX_OPENED};

pub const NO_SUCH_CLUSTER: &str =
    "found no such Cluster, and stacks cannot be searched without an OpenStack credential";
const MAX_LISTED: usize = 20;

/// From the argument, or from standard input if that is `-` or missing.
pub fn query(given: Option<&str>) -> Result<Query> {
    let text = match given {
        Some(given) if given != "-" => given.to_owned(),
        _ => {
            let stdin = std::io::stdin();
            ensure!(
                given.is_some() || !stdin.is_terminal(),
                "give a stack's name or id, or give - and paste the lines of a log"
            );
            let mut bytes = Vec::new();
            stdin.take(MAX_PASTED_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
    };
    let query = Query::parse(&text).map_err(Error::msg)?;
    if query.is_cut {
        terminal::remark(&format!("Only the first {MAX_PICKED} ids and names in the text are looked up."));
    }
    Ok(query)
}

pub fn has_only_kubernetes(settings: &Settings) -> bool {
    !settings.cloud.is_configured() && settings.management().is_some()
}

/// What has that very name or id. A stack comes first, so that no tenant's cluster can hide one.
pub async fn exactly(query: &Query, watcher: Option<&Watcher>, settings: &Arc<Settings>) -> Result<Meant> {
    let Some(watcher) = watcher else {
        return match clusters::find(query, None, settings).await? {
            Meant::Nothing(Some(doubt)) => bail!(doubt),
            meant => Ok(meant),
        };
    };
    let heats_failure = match watcher.search(query).await {
        Ok(Found::Nothing) => None,
        Ok(found) => return rows(watcher, query, found).await.map(Meant::Stacks),
        Err(error) => Some(error),
    };
    match (clusters::find(query, Some(watcher), settings).await?, heats_failure) {
        // A Heat that is down, or gone for good, does not keep a cluster from being explained.
        (cluster @ Meant::Cluster(_), _) => Ok(cluster),
        (_, Some(error)) if error.fault != Fault::NoEndpoint || !has_magnum(watcher) => Err(error.into()),
        // This goes stack by stack, which Magnum's answer has usually spared Heat.
        (nothing @ Meant::Nothing(_), None) if !query.ids.is_empty() => {
            let rows = rows(watcher, query, watcher.by_other_ids(&query.ids).await?).await?;
            Ok(if rows.is_empty() { nothing } else { Meant::Stacks(rows) })
        }
        (meant, _) => Ok(meant),
    }
}

pub fn has_magnum(watcher: &Watcher) -> bool {
    watcher.cloud.current_token().is_some_and(|token| token.root(cloud::Service::Magnum).is_ok())
}

/// A cloud that has moved to Cluster API may have no Heat left, and so no stacks.
pub fn or_no_heat<T>(read: cloud::Result<T>, without_heat: T) -> cloud::Result<T> {
    match read {
        Err(error) if error.fault == Fault::NoEndpoint => Ok(without_heat),
        read => read,
    }
}

/// The stacks of one root or one cluster. None were found if it is empty.
async fn rows(watcher: &Watcher, query: &Query, found: Found) -> Result<Vec<Listed>> {
    match found {
        Found::Stack(row) => Ok(vec![row]),
        Found::Several(rows) => Ok(rows),
        Found::Nothing => Ok(Vec::new()),
        Found::Namesakes(rows) => Err(choose(watcher, query, &of_stacks(&rows)).await),
        Found::GaveUp => bail!(
            "found no stack {}, and searched only {MAX_SEARCHED} stacks for a Magnum cluster with that UUID; \
             `openstack coe cluster show -c stack_id {}` gives its stack",
            named(query),
            shell_word(query.ids.first().map_or("UUID", |id| id))
        ),
    }
}

/// A stack, or a cluster that has none, as it is listed to choose from.
struct Candidate {
    id: Text,
    name: Text,
    project_id: Text,
    state: (Action, Status),
    is_cluster: bool,
}

fn of_stacks(rows: &[Listed]) -> Vec<Candidate> {
    let candidate = |row: &Listed| Candidate {
        id: row.stack.id.clone(),
        name: row.stack.name.clone(),
        project_id: row.project_id.clone(),
        state: (row.action, row.status),
        is_cluster: false,
    };
    rows.iter().map(candidate).collect()
}

fn of_record(record: &Record) -> Candidate {
    let Record { uuid, name, project_id, action, status, .. } = record.clone();
    Candidate { id: uuid, name, project_id, state: (action, status), is_cluster: true }
}

/// The matches and the near misses, of stacks and of Magnum's clusters that have no stack.
async fn with_clusters(watcher: &Watcher, query: &Query, guess: &Guess) -> (Vec<Candidate>, Vec<Candidate>) {
    let (mut matches, mut near_misses) = (of_stacks(&guess.matches), of_stacks(&guess.near_misses));
    // The search for the whole name has already said so, if Magnum cannot be asked.
    let mut records = Magnum(&watcher.cloud).clusters().await.unwrap_or_default();
    records.retain(|record| record.driver() != Driver::Heat);
    if records.is_empty() {
        return (matches, near_misses);
    }
    let subjects = || records.iter().map(|record| (Subject::new(&record.uuid, &record.name), record));
    let mut found = query.matches(subjects());
    if found.is_empty() {
        let servers = watcher.servers_among(&query.ids).await;
        // Magnum's `stack_id` is then the name of its Cluster, with which each node's name begins.
        let is_of = |name: &str, record: &Record| {
            let rest = record.stack_id.as_ref().and_then(|start| name.strip_prefix(start.as_str()));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        found.extend(records.iter().filter(|record| {
            query.name.as_ref().is_some_and(|name| is_of(name, record))
                || servers.iter().any(|server| server.project_id == record.project_id && is_of(&server.name, record))
        }));
    }
    matches.extend(found.into_iter().map(of_record));
    near_misses.extend(query.near_misses(subjects()).into_iter().map(of_record));
    (matches, near_misses)
}

/// For when nothing has that very name or id.
pub async fn loosely(watcher: &Watcher, query: &Query, sees_all: bool) -> Result<Meant> {
    let guess = or_no_heat(watcher.guess(query).await, Guess::default())?;
    let (matches, near_misses) = with_clusters(watcher, query, &guess).await;
    let [only] = &matches[..] else {
        let advice =
            if sees_all { "`heat-watchdog status` lists the running ones".into() } else { watcher.how_to_see_all() };
        return Err(match matches.len() {
            0 => not_found(watcher, query, &guess, &near_misses, advice).await,
            _ => choose(watcher, query, &matches).await,
        });
    };
    let noun = if only.is_cluster { "cluster" } else { "stack" };
    let among = if guess.is_cut { format!(" among the newest {MAX_COMPARED} stacks") } else { String::new() };
    terminal::remark(&format!("Found one {noun}{among}: {}.", only.name));
    match guess.matches.first() {
        Some(row) => rows(watcher, query, watcher.operations_of(row).await?).await.map(Meant::Stacks),
        None => clusters::find(&Query::parse(&only.id).map_err(Error::msg)?, Some(watcher), &watcher.settings).await,
    }
}

/// The error of a command that does not guess. It names what might have been meant.
pub async fn suggest(watcher: &Watcher, query: &Query, advice: String) -> Error {
    let guess = watcher.compare_names(query).await.unwrap_or_default();
    let (matches, near_misses) = with_clusters(watcher, query, &guess).await;
    not_found(watcher, query, &guess, if matches.is_empty() { &near_misses } else { &matches }, advice).await
}

async fn not_found(watcher: &Watcher, query: &Query, guess: &Guess, near: &[Candidate], advice: String) -> Error {
    let mut message = format!("found no stack or Magnum cluster {}; {advice}", named(query));
    if !query.ids.is_empty() {
        message += &format!("\nA deployment's id is looked for only in {MAX_OPENED} stacks that run or have failed.");
    }
    if guess.is_cut {
        message += &format!("\nA part of a name is looked for only in the newest {MAX_COMPARED} stacks.");
    }
    if !near.is_empty() {
        message += &format!("\nDid you mean:\n{}", list(watcher, near).await);
    }
    anyhow!(message)
}

async fn choose(watcher: &Watcher, query: &Query, all: &[Candidate]) -> Error {
    let what = if all.iter().any(|it| it.is_cluster) { "stacks or clusters" } else { "stacks" };
    let how = match &query.name {
        Some(name) if all.iter().all(|it| it.name == *name) => format!("are named {name:?}"),
        Some(name) => format!("match {name:?}"),
        None => "are in the text".to_owned(),
    };
    anyhow!("{} {what} {how}; give one of these ids:\n{}", all.len(), list(watcher, all).await)
}

/// A pasted text is never quoted, since a log may hold a secret.
fn named(query: &Query) -> String {
    query.name.as_ref().map_or_else(|| "by the ids and names in the text".to_owned(), |name| format!("{name:?}"))
}

pub async fn candidates(watcher: &Watcher, rows: &[Listed]) -> String {
    list(watcher, &of_stacks(rows)).await
}

async fn list(watcher: &Watcher, all: &[Candidate]) -> String {
    let mut lines = Vec::new();
    for Candidate { id, name, project_id, state: (action, status), is_cluster } in all.iter().take(MAX_LISTED) {
        let project = watcher.project_name(project_id).await.unwrap_or_else(|| project_id.clone());
        let state = if *status == Status::Unknown { "unknown".to_owned() } else { format!("{action}_{status}") };
        lines.push(format!("  {id}  {state}  {}{name}, project {project}", if *is_cluster { "cluster " } else { "" }));
    }
    if all.len() > MAX_LISTED {
        lines.push(format!("  … and {} more", all.len() - MAX_LISTED));
    }
    lines.join("\n")
}
