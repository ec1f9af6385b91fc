//! `explain`: one stack, from Heat, from a recording, or from the history once Heat has forgotten it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Format;
use crate::cloud::heat::Listed;
use crate::judge::judge;
use crate::model::observation::{Observation, recording};
use crate::model::report::Report;
use crate::model::status::Status;
use crate::outputs::terminal;
use crate::settings::Settings;
use crate::watch::stacks::lookup::{Found, MAX_SEARCHED};
use crate::watch::stacks::{Depth, Watcher};

const MAX_NAME_CHARS: usize = 255;

#[derive(clap::Args)]
pub struct Args {
    /// The name or id of a root or nested stack in any project, or a Magnum cluster's UUID
    #[arg(required_unless_present = "from", conflicts_with = "from")]
    stack: Option<String>,
    /// Also write a recording, which holds no secret
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    save: Option<PathBuf>,
    /// Explain a recording, offline
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Where the daemon keeps its history and the usual times
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<String>,
}

pub async fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let print = |report: &Report| format.print(report, |screen| terminal::report(report, screen)).map(|()| 0);
    if let Some(path) = &args.from {
        let observation = recording::load(path)?;
        return print(&judge(&observation, observation.observed_at, settings.rules()));
    }
    let given = args.stack.as_deref().unwrap_or_default().trim();
    ensure!(
        (1..=MAX_NAME_CHARS).contains(&given.chars().count()),
        "give a stack's name or id, of 1 to {MAX_NAME_CHARS} characters"
    );
    let history = super::history_if_any(&settings);
    let watcher = super::watcher(Arc::new(settings))?;
    let (found, engines) = tokio::join!(watcher.find(given), watcher.engines(None));
    if let Err(error) = engines {
        tracing::debug!("the engines go unchecked: {error}");
    }
    let gave_up = matches!(found, Ok(Found::GaveUp));
    let rows = match found? {
        Found::Namesakes(rows) => bail!(
            "{} stacks are named {given:?}; give one of these ids:\n{}",
            rows.len(),
            candidates(&watcher, &rows).await
        ),
        Found::Stack(row) => vec![row],
        Found::Several(rows) => rows,
        Found::Nothing | Found::GaveUp => Vec::new(),
    };
    // Only a search that could have found the stack shows that it is gone.
    if rows.is_empty() {
        ensure!(
            !gave_up,
            "found no stack {given:?}, and searched only {MAX_SEARCHED} stacks for a Magnum cluster with that UUID; \
             `openstack coe cluster show -c stack_id {given}` gives its stack"
        );
        let sees_all = watcher.settings.cloud.single_project || watcher.sees_all().await?;
        ensure!(sees_all, "found no stack or Magnum cluster {given:?}; {}", watcher.how_to_see_all());
    }
    if rows.iter().all(|row| row.deleted_at.is_some())
        && args.save.is_none()
        && let Some(report) = history.last_report(given)
    {
        terminal::remark(&format!(
            "The stack is gone from Heat. This is its last report in the history, of {}.",
            report.observed_at
        ));
        return print(&report);
    }
    let depth = if args.save.is_some() { Depth::Timeline } else { Depth::Evidence };
    let mut all: Vec<(Report, Observation)> = Vec::new();
    for row in &rows {
        let mut observation = Arc::unwrap_or_clone(watcher.walk(row, None, depth).await?.observation);
        observation.usual = history.usual(&observation);
        all.push((judge(&observation, observation.observed_at, watcher.settings.rules()), observation));
    }
    all.sort_by_cached_key(|(report, _)| report.rank());
    let Some((worst, observation)) = all.first() else {
        bail!("found no stack or Magnum cluster {given:?}; `heat-watchdog status` lists the running ones");
    };
    print(worst)?;
    if let Some(path) = &args.save {
        recording::save(path, observation)?;
    }
    if rows.len() > 1 {
        terminal::remark(&format!(
            "That is the worst of its {} stacks:\n{}",
            rows.len(),
            candidates(&watcher, &rows).await
        ));
    }
    Ok(0)
}

async fn candidates(watcher: &Watcher, rows: &[Listed]) -> String {
    let mut lines = Vec::new();
    for row in rows {
        let project = watcher.project_name(&row.project_id).await.unwrap_or_else(|| row.project_id.clone());
        let state =
            if row.status == Status::Unknown { "unknown".to_owned() } else { format!("{}_{}", row.action, row.status) };
        lines.push(format!("  {}  {state}  {}, project {project}", row.stack.id, row.stack.name));
    }
    lines.join("\n")
}
