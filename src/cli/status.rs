//! `status`: one sweep of every running stack.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, stream};

use super::narrowing::Narrowing;
use super::{CANNOT_TELL, Format, clusters};
use crate::cloud::heat::Listed;
use crate::cloud::if_found;
use crate::judge;
use crate::model::observation::Observation;
use crate::model::report::{Listing, Report, SCHEMA, Verdict};
use crate::outputs::terminal;
use crate::settings::Settings;
use crate::watch::stacks::{Depth, Watcher};

const LEVELS: [&str; 4] = ["OK", "WARNING", "CRITICAL", "UNKNOWN"];

pub async fn run(narrowing: Narrowing, settings: Result<Settings>, format: Format) -> Result<u8> {
    let swept = async { sweep_both(Arc::new(settings?), &narrowing).await }.await;
    let (reports, narrowness) = swept.inspect_err(|_| {
        // Nagios shows only standard output.
        if format == Format::Text {
            let _ = terminal::print("UNKNOWN: cannot see Heat\n");
        }
    })?;
    let status = if narrowness.is_some() { CANNOT_TELL } else { exit_status(&reports) };
    let (clusters, stacks) = reports.iter().partition(|report| report.stack.is_cluster());
    let listing = Listing { schema: SCHEMA, stacks, clusters };
    format.print(&listing, |screen| terminal::status(LEVELS[usize::from(status)], &reports, screen))?;
    narrowness.map_or(Ok(status), |advice| Err(anyhow::anyhow!(advice)))
}

/// What is known to be wrong outranks what is not known.
fn exit_status(reports: &[Report]) -> u8 {
    let status = |report: &Report| match report.verdict {
        Verdict::Overdue | Verdict::AtRisk => Some(2),
        Verdict::Stalled => Some(1),
        Verdict::Unknown => Some(CANNOT_TELL),
        _ => None,
    };
    reports.iter().find_map(status).unwrap_or(0)
}

/// The reports of stacks and clusters, worst first, and why they may not be all.
async fn sweep_both(settings: Arc<Settings>, narrowing: &Narrowing) -> Result<(Vec<Report>, Option<String>)> {
    let has_clusters = settings.clusters.enabled;
    let watcher =
        (!has_clusters || settings.needs_openstack()).then(|| super::watcher(settings.clone())).transpose()?;
    let cloud = watcher.as_ref().map(|watcher| watcher.cloud.clone());
    let (mut reports, narrowness) = match watcher {
        // A cloud that has moved to Cluster API may have no Heat left.
        Some(watcher) if !has_clusters || !watcher.cloud.token().await?.is_without_heat() => {
            sweep(watcher, narrowing).await?
        }
        _ => (Vec::new(), None),
    };
    let running = reports.iter().map(|report| report.stack.id.clone()).collect();
    let (clusters, doubt) = clusters::running(cloud.clone(), &settings, &running).await;
    reports.extend(clusters.into_iter().filter(|report| narrowing.takes_cluster(&report.stack)));
    reports.sort_by_cached_key(Report::rank);
    let mut doubt = narrowness.or(doubt);
    // With a management cluster, --project may name a namespace.
    let may_mean_namespace = has_clusters && settings.management().is_some();
    if let Some(cloud) = cloud.filter(|_| doubt.is_none() && !may_mean_namespace) {
        doubt = narrowing.unknown_project(&cloud, &reports).await;
    }
    Ok((reports, doubt))
}

/// The reports, worst first, and what to grant if the credential is too narrow for them to be all.
async fn sweep(watcher: Watcher, narrowing: &Narrowing) -> Result<(Vec<Report>, Option<String>)> {
    let running = watcher.list_running().await?;
    let sees_all = match running.sees_all {
        Some(known) => known,
        None => watcher.settings.cloud.single_project || watcher.sees_all().await?,
    };
    let rows = narrowing.rows(&watcher, running.roots.iter().chain(&running.nested).map(|top| &top.row)).await?;
    if sees_all
        && !rows.is_empty()
        && let Err(error) = watcher.engines(None).await
    {
        tracing::debug!("the engines go unchecked: {error}");
    }
    let history = super::history_if_any(&watcher.settings);
    let reads: Vec<_> = rows.iter().map(|row| read(&watcher, row)).collect();
    let mut progress = ProgressLine::new(reads.len());
    let mut reads = stream::iter(reads).buffer_unordered(watcher.settings.poll.concurrency.0);
    let (mut observations, mut reports) = (Vec::new(), Vec::new());
    while let Some(read) = reads.next().await {
        match read {
            Read::Observed(observation) => observations.push(observation),
            Read::Failed(report) => reports.push(*report),
            Read::NeedsNoReport => {}
        }
        progress.step();
    }
    let completed = watcher.read_completed_others_if_silent().await;
    for observation in observations {
        let mut observation = Arc::unwrap_or_clone(observation);
        observation.usual = history.usual(&observation);
        match &completed {
            Ok(()) => watcher.add_other_guests(&mut observation),
            Err(error) => {
                observation.evidence.others.clear();
                observation.unchecked.push(format!("other stacks' guests ({error})").into());
            }
        }
        reports.push(judge::judge(&observation, observation.observed_at, watcher.settings.rules()));
    }
    reports.retain(|report| !report.verdict.has_ended() && narrowing.takes_name(&report.stack));
    reports.sort_by_cached_key(Report::rank);
    let is_narrow = !sees_all && !watcher.settings.cloud.single_project && !narrowing.is_own_project(&watcher);
    Ok((reports, is_narrow.then(|| watcher.how_to_see_all())))
}

enum Read {
    Observed(Arc<Observation>),
    Failed(Box<Report>),
    /// It has been deleted since it was listed, or is nested and part of another stack's action.
    NeedsNoReport,
}

async fn read(watcher: &Watcher, row: &Listed) -> Read {
    let walk = async {
        if row.parent.is_some() && !watcher.is_watched_operation(row).await? {
            return Ok(None);
        }
        watcher.walk_unless_abandoned(row, None, Depth::Evidence).await.map(Some)
    };
    let why = match if_found(walk.await) {
        Ok(Some(read)) => return read.map_or(Read::NeedsNoReport, |read| Read::Observed(read.observation)),
        Ok(None) => {
            let now = watcher.heat().stack_by_id(&row.stack.id).await;
            if now.is_ok_and(|row| row.is_none_or(|row| row.deleted_at.is_some())) {
                return Read::NeedsNoReport;
            }
            "Heat lists it, but answers 404".to_owned()
        }
        Err(error) => error.message,
    };
    let (profile, run) = watcher.outline(row);
    let mut report = judge::unread(&profile, &run, watcher.now(), watcher.settings.rules());
    report.note_unreadable(&why);
    Read::Failed(Box::new(report))
}

/// Counts on standard error once a sweep has become long: in place on a terminal, else a line now and then.
struct ProgressLine {
    done: usize,
    total: usize,
    next_at: Instant,
    is_on_screen: bool,
}

impl ProgressLine {
    const QUIET_FOR: Duration = Duration::from_secs(2);

    fn new(total: usize) -> Self {
        Self { done: 0, total, next_at: Instant::now() + Self::QUIET_FOR, is_on_screen: false }
    }

    fn step(&mut self) {
        self.done += 1;
        let mut stderr = std::io::stderr();
        let line = format!("read {} of {} stacks", self.done, self.total);
        if self.done == self.total {
            let _ = write!(stderr, "{}", if self.is_on_screen { "\r\x1b[K" } else { "" });
        } else if Instant::now() >= self.next_at {
            self.is_on_screen = stderr.is_terminal();
            let _ = if self.is_on_screen { write!(stderr, "\r{line}") } else { writeln!(stderr, "{line}") };
            self.next_at = Instant::now() + Duration::from_millis(if self.is_on_screen { 100 } else { 5000 });
        }
    }
}
