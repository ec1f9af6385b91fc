//! `explain`: one stack or cluster, from the cloud, from a recording, or from the history once it is gone.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::clusters::{self, Meant};
use super::{Format, find};
use crate::cloud::heat::Listed;
use crate::judge::judge;
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::cluster::Cluster;
use crate::model::observation::Observation;
use crate::model::observation::recording::{self, Recorded};
use crate::model::report::{Kind, Report};
use crate::model::tenant::TenantReport;
use crate::outputs::{guest_check, terminal};
use crate::settings::Settings;
use crate::text::Text;
use crate::watch::stacks::{Depth, Watcher};

#[derive(clap::Args)]
pub struct Args {
    /// A stack's or Magnum cluster's name or id, the start of one, a pattern, a server's name or id, a deployment's
    /// id, or lines of a log; with - or nothing, it is read from standard input
    #[arg(conflicts_with = "from")]
    stack: Option<String>,
    /// Also write a recording, which holds no secret
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    save: Option<PathBuf>,
    /// Explain a recording, offline
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Print a shell script that tests the way back to Heat from inside the guest
    #[arg(long)]
    guest_check: bool,
    /// Leave out hosts, engines, other projects and commands that only an admin may run
    #[arg(long, conflicts_with = "guest_check")]
    for_tenant: bool,
    /// Where the daemon keeps its history and the usual times
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<String>,
}

pub async fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let print = |report: &Report| print_report(report, args.for_tenant, format).map(|()| 0);
    ensure!(
        !args.guest_check || format == Format::Text,
        "--guest-check prints a shell script; leave out --format json"
    );
    if let Some(path) = &args.from {
        let observation = match recording::load(path)? {
            Recorded::Stack(observation) => observation,
            Recorded::Cluster(cluster) => return explain_cluster(&cluster, &args, &settings, format),
        };
        let report = judge(&observation, observation.observed_at, settings.rules());
        return if args.guest_check { print_guest_check(&observation, &report) } else { print(&report) };
    }
    let query = find::query(args.stack.as_deref())?;
    let history = super::history_if_any(&settings);
    let settings = Arc::new(settings);
    if find::has_only_kubernetes(&settings) {
        return match find::exactly(&query, None, &settings).await? {
            Meant::Cluster(cluster) => explain_cluster(&cluster, &args, &settings, format),
            _ => bail!(find::NO_SUCH_CLUSTER),
        };
    }
    let mut watcher = super::watcher(settings.clone())?;
    watcher.reads_traffic_twice = !args.guest_check;
    let (found, engines) = tokio::join!(find::exactly(&query, Some(&watcher), &settings), watcher.engines(None));
    if let Err(error) = engines {
        tracing::debug!("the engines go unchecked: {error}");
    }
    let mut rows = match found? {
        Meant::Cluster(cluster) => return explain_cluster(&cluster, &args, &settings, format),
        Meant::Stacks(rows) => rows,
        Meant::Nothing(doubt) => {
            if let Some(doubt) = doubt {
                terminal::remark(&format!("Clusters could not be searched: {doubt}"));
            }
            Vec::new()
        }
    };
    // Only a search that could have found the stack shows that it is gone.
    let sees_all =
        !rows.is_empty() || watcher.settings.cloud.single_project || find::or_no_heat(watcher.sees_all().await, true)?;
    let mut given = query.name.iter().chain(&query.ids).chain(&query.logged_names);
    if sees_all
        && rows.iter().all(|row| row.deleted_at.is_some())
        && args.save.is_none()
        && !args.guest_check
        && let Some(report) = given.find_map(|given| history.last_report(given))
    {
        terminal::remark(&format!(
            "The {} is gone{}. This is its last report in the history, of {}.",
            report.stack.noun(),
            if report.stack.is_cluster() { "" } else { " from Heat" },
            report.observed_at
        ));
        return print(&report);
    }
    if rows.is_empty() {
        rows = match find::loosely(&watcher, &query, sees_all).await? {
            Meant::Cluster(cluster) => return explain_cluster(&cluster, &args, &settings, format),
            Meant::Stacks(rows) if !rows.is_empty() => rows,
            _ => bail!("it was deleted while it was being read"),
        };
    }
    let depth = if args.save.is_some() { Depth::Timeline } else { Depth::Evidence };
    let mut all: Vec<(Report, Observation, &Listed)> = Vec::new();
    for row in &rows {
        let mut observation = Arc::unwrap_or_clone(watcher.walk(row, None, depth).await?.observation);
        observation.usual = history.usual(&observation);
        all.push((judge(&observation, observation.observed_at, watcher.settings.rules()), observation, row));
    }
    all.sort_by_cached_key(|(report, ..)| report.rank());
    let (mut worst, mut observation, row) = all.swap_remove(0);
    if args.guest_check {
        print_guest_check(&observation, &worst)?;
    } else {
        if is_silence_unexplained(&worst, &observation) {
            watcher.reads_traffic_twice = false;
            worst = beside_other_stacks(&watcher, row, &mut observation).await;
        }
        if args.for_tenant {
            print(&worst)?;
        } else {
            print_with_script_output(&watcher, worst, &observation, format).await?;
        }
    }
    if let Some(path) = &args.save {
        recording::save(path, &observation)?;
    }
    if rows.len() > 1 {
        terminal::remark(&format!(
            "That is the worst of its {} stacks:\n{}",
            rows.len(),
            find::candidates(&watcher, &rows).await
        ));
    }
    Ok(0)
}

fn explain_cluster(cluster: &Cluster, args: &Args, settings: &Settings, format: Format) -> Result<u8> {
    let report = clusters::report(cluster, settings);
    ensure!(!args.guest_check, "the nodes of {} do not call Heat; leave out --guest-check", report.stack.name);
    print_report(&report, args.for_tenant, format)?;
    if let Some(path) = &args.save {
        recording::save_cluster(path, cluster)?;
    }
    Ok(0)
}

fn print_report(report: &Report, for_tenant: bool, format: Format) -> Result<()> {
    if for_tenant {
        let report = TenantReport::from(report);
        format.print(&report, |_| terminal::for_tenant(&report))
    } else {
        format.print(report, |screen| terminal::report(report, screen))
    }
}

pub async fn print_with_script_output(
    watcher: &Watcher,
    mut report: Report,
    observation: &Observation,
    format: Format,
) -> Result<()> {
    let script_output = script_output(watcher, &mut report, observation).await;
    let shown = Explained { report: &report, script_output };
    format.print(&shown, |screen| {
        let outputs = shown.script_output.iter().map(|it| terminal::script_output(&it.path, &it.stderr, screen));
        [terminal::report(&report, screen)].into_iter().chain(outputs).collect()
    })
}

fn print_guest_check(observation: &Observation, report: &Report) -> Result<u8> {
    let Some(script) = guest_check::script(observation, report) else {
        bail!("nothing in {} waits on a guest; leave out --guest-check to see its state", report.stack.name);
    };
    terminal::print(&script).map(|()| 0)
}

/// Only then is it worth reading other stacks.
fn is_silence_unexplained(report: &Report, observation: &Observation) -> bool {
    let leaves_doubt = |cause: &Cause| cause.confidence == Confidence::Likely || cause.id == CauseId::AgentNeverCalled;
    let has_silent_guest = observation.evidence.guests.values().any(|guest| guest.is_silent());
    let waits_on_guest = report.primary_blocker().is_some_and(|blocker| blocker.kind.waits_on_guest());
    report.verdict.is_stuck() && waits_on_guest && has_silent_guest && report.causes.iter().all(leaves_doubt)
}

async fn beside_other_stacks(watcher: &Watcher, row: &Listed, observation: &mut Observation) -> Report {
    let read = async {
        watcher.read_running_others(row).await?;
        watcher.read_completed_others_if_silent().await
    };
    match read.await {
        Ok(()) => watcher.add_other_guests(observation),
        Err(error) => observation.unchecked.push(format!("other stacks' guests ({error})").into()),
    }
    judge(observation, observation.observed_at, watcher.settings.rules())
}

/// A report with what only `explain` may show. No report holds it, so it can reach no other output.
#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    script_output: Vec<ScriptOutput>,
}

#[derive(Serialize)]
struct ScriptOutput {
    path: Text,
    stderr: Vec<Text>,
}

async fn script_output(watcher: &Watcher, report: &mut Report, observation: &Observation) -> Vec<ScriptOutput> {
    const MAX_SCRIPTS: usize = 3;
    let Some(failed) = report.causes.iter().find(|cause| cause.id == CauseId::ScriptFailed) else { return Vec::new() };
    let mut deployments = Vec::new();
    observation.reported_run().root.visit(&mut |place| {
        let resource = place.resource;
        let server_id = resource.wait.as_ref().and_then(|wait| wait.server_id.as_ref());
        if resource.kind() == Kind::SoftwareDeployment && failed.blockers.contains(&place.path()) {
            deployments.extend(server_id.zip(resource.physical_id.as_ref()).map(|ids| (place.path(), ids)));
        }
    });
    let mut outputs = Vec::new();
    for (path, (server_id, id)) in deployments.into_iter().take(MAX_SCRIPTS) {
        if !watcher.settings.evidence.script_output {
            report.unchecked.push("what the script printed (evidence.script_output is off)".into());
            break;
        }
        match watcher.heat().script_output(server_id, id).await {
            Ok(stderr) => outputs.push(ScriptOutput { path, stderr }),
            Err(error) => report.unchecked.push(format!("what the script printed ({error})").into()),
        }
    }
    outputs
}
