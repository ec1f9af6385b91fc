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
use crate::outputs::history::{self, History, Incident, Outcome, Summary, tenant};
use crate::outputs::terminal::{BOLD, DIM, Screen};
use crate::settings::Settings;
use crate::settings::values::{Pattern, Span};
use crate::time::Time;

/// Of the projects in a summary's text. Its JSON has them all.
const MAX_PROJECTS_SHOWN: usize = 10;
const NONE: &str = "No incidents.\n";

#[derive(clap::Args)]
pub struct Args {
    /// Only this stack or cluster: its id, its Magnum cluster's UUID, or a pattern of its name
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
    /// Print totals by outcome, cause and project, and the warning that was given
    #[arg(long, conflicts_with = "limit")]
    summary: bool,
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
        let is_named = |given: &str| [&stack.name, stack.known_as()].iter().any(|it| Pattern::new(given).matches(it));
        self.stack.as_ref().is_none_or(|given| incident.is_of(given) || is_named(given))
            && self.project.as_deref().is_none_or(|given| *tenant(stack) == given || *stack.project() == given)
            && self.outcome.is_none_or(|outcome| incident.outcome == outcome)
            && self
                .cause
                .is_none_or(|id| incident.cause() == Some(id) || incident.report.causes.iter().any(|it| it.id == id))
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
    #[derive(Serialize)]
    struct Totals<'a> {
        schema: u32,
        summary: &'a Summary,
    }
    let history = open(args.state_dir.clone(), &settings)?;
    if args.summary {
        let summary = history.summary(|incident| args.picks(incident));
        format.print(&Totals { schema: SCHEMA, summary: &summary }, |screen| summary_text(&summary, screen))?;
        return Ok(0);
    }
    let mut incidents = history.incidents();
    incidents.retain(|incident| args.picks(incident));
    incidents.truncate(args.limit.unwrap_or(usize::MAX));
    format.print(&Listing { schema: SCHEMA, incidents: &incidents }, |screen| {
        let entries: Vec<String> = incidents.iter().map(|incident| text(incident, screen)).collect();
        if entries.is_empty() { NONE.to_owned() } else { entries.join("\n") }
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
        (Outcome::Excluded, _) => format!("{}, then excluded by the settings", wording::verdict(report.verdict)),
        _ if incident.is_quick() => {
            format!("failed after {}", wording::span(incident.ended_at.unwrap_or_default().since(stack.started_at)))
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
        &format!("{noticed}  {}  {} {outcome}", screen.paint(BOLD, stack.known_as()), stack.action),
    );
    let place = screen.paint(DIM, &format!("{} · {} {}", history::owner(stack), stack.noun(), stack.id));
    // A timeout's reason says no more than its outcome.
    let reason = stack.reason.as_ref().filter(|reason| incident.outcome == Outcome::Failed && !reason.is_empty());
    let causes: Vec<String> = report.causes.iter().map(|cause| format!("{} {}", cause.confidence, cause.id)).collect();
    for line in [Some(place), wording::blocked_by(report), reason.map(ToString::to_string), Some(causes.join(", "))]
        .into_iter()
        .flatten()
        .filter(|line| !line.is_empty())
    {
        screen.wrap(&mut out, "  ", "    ", &line);
    }
    out
}

fn summary_text(summary: &Summary, screen: Screen) -> String {
    let Some(first) = summary.first_noticed_at else { return NONE.to_owned() };
    let total = wording::count(summary.incidents, "incident");
    let mut out = format!("{} since {}\n", screen.paint(BOLD, &total), first.format("%Y-%m-%d %H:%M UTC"));
    let outcomes = summary.outcomes.iter().map(|total| (total.incidents, total.outcome.to_string().replace('_', " ")));
    let causes = summary.causes.iter().map(|total| {
        let cause = total.cause.map_or("no cause found", Into::into);
        (total.incidents, format!("{cause}, in {}", wording::count(total.projects, "project")))
    });
    let (shown, others) = summary.projects.split_at(summary.projects.len().min(MAX_PROJECTS_SHOWN));
    let projects = shown.iter().map(|total| match total.failures {
        0 => (total.incidents, total.project.to_string()),
        failures => (total.incidents, format!("{}, with {}", total.project, wording::count(failures, "failure"))),
    });
    let rest = (others.iter().map(|total| total.incidents).sum(), wording::count(others.len(), "other project"));
    let tables: [(_, Vec<_>); 3] = [
        ("By outcome", outcomes.collect()),
        ("By cause", causes.collect()),
        ("By project", projects.chain((!others.is_empty()).then_some(rest)).collect()),
    ];
    let width = summary.incidents.to_string().len();
    for (title, rows) in tables {
        out.push_str(&format!("\n{}\n", screen.paint(BOLD, title)));
        for (number, what) in rows {
            screen.wrap(&mut out, &format!("  {number:>width$}  "), &" ".repeat(width + 6), &what);
        }
    }
    let sentences = summary.warning.sentences();
    if !sentences.is_empty() {
        out.push_str(&format!("\n{}\n", screen.paint(BOLD, "Warning given")));
        sentences.iter().for_each(|sentence| screen.wrap(&mut out, "  ", "    ", sentence));
    }
    out
}
