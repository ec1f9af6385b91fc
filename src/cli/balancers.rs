//! `heat-watchdog balancers`: one sweep of load-balancer membership.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{CANNOT_TELL, Format};
use crate::cloud::{CallCounters, Cloud};
use crate::files::{self, MIB};
use crate::judge::pools::compare;
use crate::model::survey::Survey;
use crate::outputs::terminal;
use crate::settings::Settings;
use crate::watch::pools::{self, Walks};

const MAX_SURVEY_BYTES: u64 = 64 * MIB;

#[derive(clap::Args)]
pub struct Args {
    /// Read this Cluster API management cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use this context of the kubeconfig, and not its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Compare finished Heat stacks with Octavia [default: unless Kubernetes is read]
    #[arg(long)]
    heat: bool,
    /// Also write what was read to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare a file that --save wrote, and contact nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "context", "heat", "save"])]
    from: Option<PathBuf>,
}

pub async fn run(args: Args, mut settings: Settings, format: Format) -> Result<u8> {
    let survey = match &args.from {
        Some(path) => Survey::parse(&files::read_text(path, MAX_SURVEY_BYTES)?)
            .with_context(|| format!("cannot use {}", path.display()))?,
        None => sweep(&args, &mut settings).await?,
    };
    let findings = compare(&survey, settings.balancers.rules());
    format.print(&findings, |screen| terminal::findings(&findings, screen))?;
    if let Some(path) = &args.save {
        files::replace(path, &serde_json::to_vec(&survey)?)?;
    }
    Ok(match (findings.findings.is_empty(), findings.is_complete()) {
        (false, _) => 2,
        (true, false) => CANNOT_TELL,
        (true, true) => 0,
    })
}

async fn sweep(args: &Args, settings: &mut Settings) -> Result<Survey> {
    let has_credential = settings.cloud.is_configured();
    let ours = &mut settings.balancers;
    if let Some(path) = &args.kubeconfig {
        // A configured context belongs to the configured file.
        ours.kubeconfig = Some(path.clone());
        ours.context = None;
        ours.in_cluster = false;
    }
    ours.context = args.context.clone().or(ours.context.take());
    ours.validate()?;
    ensure!(args.context.is_none() || ours.kubeconfig.is_some(), "--context needs --kubeconfig FILE");
    ensure!(
        ours.is_on() || args.heat || has_credential,
        "nothing to compare; pass --kubeconfig FILE for Cluster API, or give an OpenStack credential for Heat's stacks"
    );
    ours.heat |= args.heat || !ours.reads_kubernetes();
    let cloud = (has_credential || ours.heat).then(|| Cloud::new(settings, CallCounters::default())).transpose()?;
    Ok(pools::sweep(settings, cloud.as_ref(), &mut Walks::default()).await)
}
