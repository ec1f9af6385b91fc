//! `history`: past incidents, read from the state directory whether the daemon runs or not.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::Format;
use crate::model::cause::CauseId;
use crate::model::report::SCHEMA;
use crate::model::wording;
use crate::outputs::history::{self, History, Incident, Outcome};
use crate::outputs::terminal::{BOLD, DIM, Screen};
use crate::settings::Settings;
use crate::settings::values::{Pattern, Span};
use crate::time::Time;

#[derive(clap::Args)]
pub struct Args {
    /// Only this stack: its id, its Magnum cluster's UUID, or a pattern of its name
    #[arg(long, value_name = "STACK")]
    stack: Option<String>,
    /// Only this project, by name or id
    #[arg(long, value_name = "PROJECT")]
    project: Option<String>,
    /// Only incidents that ended this way
    #[arg(long, value_enum, ignore_case = true)]
    outcome: Option<Outcome>,
    /// Only incidents with this cause, such as callback_unresolvable
    #[arg(long, value_name = "ID", value_parser = cause_id)]
    cause: Option<CauseId>,
    /// Only incidents noticed within this time, such as 7d
    #[arg(long, value_name = "DURATION")]
    since: Option<Span>,
    /// At most this many, newest first
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Where the daemon keeps its history
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

fn cause_id(text: &str) -> Result<CauseId, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().replace('-', "_").into())
}

impl Args {
    fn picks(&self, incident: &Incident) -> bool {
        let stack = &incident.report.stack;
        self.stack.as_ref().is_none_or(|given| incident.is_of(given) || Pattern::new(given).matches(&stack.name))
            && self.project.as_deref().is_none_or(|given| stack.project_id == given || *stack.project() == given)
            && self.outcome.is_none_or(|outcome| incident.outcome == outcome)
            && self.cause.is_none_or(|id| incident.report.causes.iter().any(|cause| cause.id == id))
            && self.since.is_none_or(|since| Time::now().since(incident.noticed_at) <= since.0)
    }
}

pub(super) fn open(flag: Option<PathBuf>, settings: &Settings) -> Result<History> {
    let settings = &settings.for_outputs();
    let dir = flag
        .or_else(|| history::state_dir(settings))
        .context("no state directory; give the daemon's with --state-dir")?;
    ensure!(dir.is_dir(), "{} is not a directory; give the daemon's state directory with --state-dir", dir.display());
    History::try_read(&dir, settings)
}

pub fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    #[derive(Serialize)]
    struct Listing<'a> {
        schema: u32,
        incidents: &'a [Arc<Incident>],
    }
    let mut incidents = open(args.state_dir.clone(), &settings)?.incidents();
    incidents.retain(|incident| args.picks(incident));
    incidents.truncate(args.limit.unwrap_or(usize::MAX));
    format.print(&Listing { schema: SCHEMA, incidents: &incidents }, |screen| {
        let entries: Vec<String> = incidents.iter().map(|incident| text(incident, screen)).collect();
        if entries.is_empty() { "No incidents.\n".to_owned() } else { entries.join("\n") }
    })?;
    Ok(0)
}

fn text(incident: &Incident, screen: Screen) -> String {
    let (report, stack) = (&incident.report, &incident.report.stack);
    let outcome = match (incident.outcome, incident.warning_seconds) {
        // The daemon may have stopped since.
        (Outcome::Open, _) => {
            let seen = wording::clock(report.observed_at, Time::now());
            format!("still {} at {seen}", wording::verdict(report.verdict))
        }
        (_, Some(0)) => format!("{}, with no warning", wording::verdict(report.verdict)),
        (_, Some(seconds)) => format!(
            "{}, after {} of warning",
            wording::verdict(report.verdict),
            wording::span(Duration::from_secs(seconds))
        ),
        (outcome, None) => format!("{}, then {outcome}", wording::verdict(report.verdict)),
    };
    let mut out = String::new();
    let noticed = incident.noticed_at.format("%Y-%m-%d %H:%M UTC");
    screen.wrap(
        &mut out,
        "",
        "    ",
        &format!("{noticed}  {}  {} {outcome}", screen.paint(BOLD, &stack.name), stack.action),
    );
    let place = screen.paint(DIM, &format!("project {} · {}", stack.project(), stack.id));
    let causes: Vec<String> = report.causes.iter().map(|cause| format!("{} {}", cause.confidence, cause.id)).collect();
    for line in [Some(place), wording::blocked_by(report), Some(causes.join(", "))]
        .into_iter()
        .flatten()
        .filter(|line| !line.is_empty())
    {
        screen.wrap(&mut out, "  ", "    ", &line);
    }
    out
}
