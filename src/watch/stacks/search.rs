//! Finds stacks by less than their name or id: a log, a server, a resource's id, the start of a name.

use std::time::Duration;

use super::Watcher;
use super::lookup::Found;
use crate::cloud::heat::Listed;
use crate::cloud::nova::{self, Owned};
use crate::cloud::{Fault, Result, if_found};
use crate::model::search::{MAX_PICKED, Query, Subject};
use crate::model::status::Status;
use crate::text::{Text, is_uuid};

/// Heat cannot look a resource up by its id, so each stack that might hold it costs a list of its resources.
pub const MAX_OPENED: usize = 50;
/// The start of a name is compared with the running stacks, and with this many of the newest.
pub const MAX_COMPARED: usize = 10_000;
/// Of a log's ids, and of the servers that share a name.
const MAX_SERVERS: usize = 5;

/// What a query leads to when no stack has that very name or id.
#[derive(Default)]
pub struct Guess {
    pub matches: Vec<Listed>,
    pub near_misses: Vec<Listed>,
    /// There are more than [`MAX_COMPARED`] stacks.
    pub is_cut: bool,
}

impl Watcher {
    /// By a stack's own name or id, or by those in a pasted text. It takes few requests.
    pub async fn search(&self, query: &Query) -> Result<Found> {
        if let Some(name) = query.name.as_ref().filter(|name| !is_uuid(name)) {
            let found = self.by_name(name).await?;
            // What is left is a word with an id in it, such as a link.
            if !matches!(found, Found::Nothing) {
                return Ok(found);
            }
        }
        let mut rows = self.stacks_with("id", &query.ids).await?;
        if rows.is_empty() {
            rows = self.stacks_with("name", &query.logged_names).await?;
        }
        if let [only] = &rows[..] {
            return self.operations_of(only).await;
        }
        let mut operations = Vec::new();
        for row in &rows {
            // A log names many stacks of one tree, and a parent leads to the same action as its child.
            if rows.iter().all(|other| Some(&other.stack.id) != row.parent.as_ref()) {
                operations.push(self.operation_of(row).await?);
            }
        }
        self.one_of(operations).await
    }

    /// By a server's name, the start of a name or an id, or a pattern.
    pub async fn guess(&self, query: &Query) -> Result<Guess> {
        let Some(name) = &query.name else { return Ok(Guess::default()) };
        if !query.is_pattern() && query.ids.is_empty() {
            let mut servers = or_unsearched(nova::servers_named(&self.cloud, name).await);
            servers.truncate(MAX_SERVERS);
            let matches = self.holders_of_servers(&servers).await?;
            if !matches.is_empty() {
                return Ok(Guess { matches, ..Guess::default() });
            }
        }
        self.compare_names(query).await
    }

    pub async fn compare_names(&self, query: &Query) -> Result<Guess> {
        let mut rows = self.heat().first_stacks(&[], MAX_COMPARED).await?;
        let is_cut = rows.len() == MAX_COMPARED;
        if is_cut {
            rows.retain(|row| row.status != Status::InProgress);
            rows.extend(self.heat().stacks(&[("status", "IN_PROGRESS")]).await?);
        }
        rows.sort_by_key(likeliest_first);
        let candidates = || rows.iter().map(|row| (Subject::new(&row.stack.id, &row.stack.name), row));
        let matches: Vec<Listed> = query.matches(candidates()).into_iter().cloned().collect();
        let near_misses = if matches.is_empty() { query.near_misses(candidates()) } else { Vec::new() };
        Ok(Guess { matches, near_misses: near_misses.into_iter().cloned().collect(), is_cut })
    }

    /// The last stack of this name, if it was deleted within `lately` and no other project had one.
    pub async fn just_deleted(&self, name: &str, lately: Duration) -> Result<Option<Listed>> {
        let mut rows = self.heat().first_stacks(&[("name", name), ("show_deleted", "true")], MAX_PICKED).await?;
        rows.retain(|row| row.stack.name == name && row.deleted_at.is_some_and(|at| self.now().since(at) <= lately));
        let is_clear = rows.iter().all(|row| row.project_id == rows[0].project_id);
        Ok(rows.into_iter().max_by_key(|row| row.deleted_at).filter(|_| is_clear))
    }

    pub(super) async fn one_of(&self, rows: Vec<Listed>) -> Result<Found> {
        let rows = distinct(rows);
        match &rows[..] {
            [] => Ok(Found::Nothing),
            [only] => self.operations_of(only).await,
            _ => Ok(Found::Namesakes(rows)),
        }
    }

    /// In one request. Only an id finds a deleted stack, since names are used again.
    async fn stacks_with(&self, key: &str, values: &[Text]) -> Result<Vec<Listed>> {
        // Names are long, and a web server refuses a URL of over 8 KiB.
        const MAX_NAMES: usize = 20;
        let values = if key == "id" { values } else { &values[..values.len().min(MAX_NAMES)] };
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let mut filters: Vec<(&str, &str)> = values.iter().map(|value| (key, value.as_str())).collect();
        filters.push(("show_nested", "true"));
        filters.extend((key == "id").then_some(("show_deleted", "true")));
        self.heat().first_stacks(&filters, MAX_PICKED).await
    }

    /// Those of these ids that Nova knows as servers.
    pub async fn servers_among(&self, ids: &[Text]) -> Vec<Owned> {
        let read = async {
            let mut servers = Vec::new();
            for id in ids.iter().take(MAX_SERVERS) {
                servers.extend(if_found(nova::owned_server(&self.cloud, id).await)?);
            }
            Ok(servers)
        };
        or_unsearched(read.await)
    }

    pub(super) async fn holders_of_servers(&self, servers: &[Owned]) -> Result<Vec<Listed>> {
        let mut holders = Vec::new();
        for server in servers {
            let mut rows = self.heat().first_stacks(&[("tenant", &server.project_id)], MAX_COMPARED).await?;
            // Heat and Magnum begin a server's name with its stack's.
            rows.sort_by_key(|row| (!server.name.starts_with(row.stack.name.as_str()), likeliest_first(row)));
            rows.truncate(MAX_OPENED / servers.len());
            holders.extend(self.holder_among(&rows, std::slice::from_ref(&server.id)).await?);
        }
        Ok(distinct(holders))
    }

    /// The first of these root stacks that has a resource with one of these ids.
    pub(super) async fn holder_among(&self, rows: &[Listed], ids: &[Text]) -> Result<Option<Listed>> {
        for row in rows.iter().take(MAX_OPENED) {
            let resources = match self.heat().resources(&row.stack).await {
                Err(error) if error.fault == Fault::NotFound => continue,
                // One tenant's broken stack must not end the search.
                Err(error) if matches!(error.fault, Fault::Server | Fault::TooLarge | Fault::Malformed) => {
                    tracing::warn!("stack {} is not searched: {error}", row.stack.id);
                    continue;
                }
                read => read?,
            };
            if resources.iter().filter_map(|it| it.resource.physical_id.as_ref()).any(|id| ids.contains(id)) {
                return Ok(Some(row.clone()));
            }
        }
        Ok(None)
    }
}

/// A ticket is most often about what runs, then about what has failed lately.
pub(super) fn likeliest_first(row: &Listed) -> impl Ord + use<> {
    (row.status != Status::InProgress, row.status == Status::Complete, std::cmp::Reverse(row.started_at))
}

fn distinct(mut rows: Vec<Listed>) -> Vec<Listed> {
    rows.sort_by_key(|row| (likeliest_first(row), row.stack.id.clone()));
    rows.dedup_by_key(|row| row.stack.id.clone());
    rows
}

fn or_unsearched(servers: Result<Vec<Owned>>) -> Vec<Owned> {
    servers.unwrap_or_else(|error| {
        if !matches!(error.fault, Fault::NoEndpoint | Fault::NotFound) {
            tracing::warn!("Nova's servers are not searched: {error}");
        }
        Vec::new()
    })
}
