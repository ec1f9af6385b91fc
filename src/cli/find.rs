//! From what the user gave to the stacks that are meant, or to an error that helps to choose.

use std::io::{IsTerminal, Read};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use crate::cloud::heat::Listed;
use crate::model::search::{MAX_PASTED_BYTES, MAX_PICKED, Query};
use crate::model::status::Status;
use crate::outputs::terminal;
use crate::text::shell_word;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::lookup::{Found, MAX_SEARCHED};
use crate::watch::stacks::search::{Guess, MAX_COMPARED, MAX_OPENED};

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

/// The stacks of one root or one cluster. None were found if it is empty.
pub async fn rows(watcher: &Watcher, query: &Query, found: Found) -> Result<Vec<Listed>> {
    match found {
        Found::Stack(row) => Ok(vec![row]),
        Found::Several(rows) => Ok(rows),
        Found::Nothing => Ok(Vec::new()),
        Found::Namesakes(rows) => Err(choose(watcher, query, &rows).await),
        Found::GaveUp => bail!(
            "found no stack {}, and searched only {MAX_SEARCHED} stacks for a Magnum cluster with that UUID; \
             `openstack coe cluster show -c stack_id {}` gives its stack",
            named(query),
            shell_word(query.ids.first().map_or("UUID", |id| id))
        ),
    }
}

/// For when nothing has that very name or id. Never empty.
pub async fn guessed_rows(watcher: &Watcher, query: &Query, sees_all: bool) -> Result<Vec<Listed>> {
    let guess = watcher.guess(query).await?;
    match &guess.matches[..] {
        [] => Err(not_found(watcher, query, &guess, (!sees_all).then(|| watcher.how_to_see_all())).await),
        [only] => {
            let among = if guess.is_cut { format!(" among the newest {MAX_COMPARED}") } else { String::new() };
            terminal::remark(&format!("{} leads to one stack{among}: {}.", named(query), only.stack.name));
            rows(watcher, query, watcher.operations_of(only).await?).await
        }
        several => Err(choose(watcher, query, several).await),
    }
}

pub async fn not_found(watcher: &Watcher, query: &Query, guess: &Guess, advice: Option<String>) -> Error {
    let advice = advice.unwrap_or_else(|| "`heat-watchdog status` lists the running ones".to_owned());
    let mut message = format!("found no stack or Magnum cluster {}; {advice}", named(query));
    if !query.ids.is_empty() {
        message += &format!("\nA deployment's id is looked for only in {MAX_OPENED} stacks that run or have failed.");
    }
    if guess.is_cut {
        message += &format!("\nA part of a name is looked for only in the newest {MAX_COMPARED} stacks.");
    }
    let near = if guess.matches.is_empty() { &guess.near_misses } else { &guess.matches };
    if !near.is_empty() {
        message += &format!("\nDid you mean:\n{}", candidates(watcher, near).await);
    }
    anyhow!(message)
}

async fn choose(watcher: &Watcher, query: &Query, rows: &[Listed]) -> Error {
    let how = match &query.name {
        Some(name) if rows.iter().all(|row| row.stack.name == *name) => format!("are named {name:?}"),
        Some(name) => format!("match {name:?}"),
        None => "are in the text".to_owned(),
    };
    anyhow!("{} stacks {how}; give one of these ids:\n{}", rows.len(), candidates(watcher, rows).await)
}

/// A pasted text is never quoted, since a log may hold a secret.
fn named(query: &Query) -> String {
    query.name.as_ref().map_or_else(|| "by the ids and names in the text".to_owned(), |name| format!("{name:?}"))
}

pub async fn candidates(watcher: &Watcher, rows: &[Listed]) -> String {
    let mut lines = Vec::new();
    for row in rows.iter().take(MAX_LISTED) {
        let project = watcher.project_name(&row.project_id).await.unwrap_or_else(|| row.project_id.clone());
        let state =
            if row.status == Status::Unknown { "unknown".to_owned() } else { format!("{}_{}", row.action, row.status) };
        lines.push(format!("  {}  {state}  {}, project {project}", row.stack.id, row.stack.name));
    }
    if rows.len() > MAX_LISTED {
        lines.push(format!("  … and {} more", rows.len() - MAX_LISTED));
    }
    lines.join("\n")
}
