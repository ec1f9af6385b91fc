//! The command line.

mod allowances;
mod balancers;
mod check;
mod clusters;
mod demo;
mod explain;
mod find;
mod history;
mod logging;
#[cfg(test)]
mod manuals;
mod narrowing;
mod preflight;
mod status;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};
use serde::Serialize;
use tracing::Level;

use crate::cloud::{CallCounters, Cloud};
use crate::daemon;
use crate::outputs::history::History;
use crate::outputs::terminal::{self, Screen};
use crate::settings::Settings;
use crate::settings::load::Sources;
use crate::watch::stacks::Watcher;

/// Nagios's UNKNOWN. Every error exits with it.
pub const CANNOT_TELL: u8 = 3;

/// Names what blocks each OpenStack Heat stack, and why, long before it times out
#[derive(Parser)]
#[command(name = "heat-watchdog", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Settings file [default: /etc/heat-watchdog/heat-watchdog.toml]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    /// Log in with this entry of clouds.yaml
    #[arg(long, global = true, value_name = "NAME", display_order = 101)]
    os_cloud: Option<String>,
    /// Read this region of the cloud
    #[arg(long, global = true, value_name = "NAME", display_order = 102)]
    os_region_name: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch Heat, serve metrics and the status page, and send alerts
    Run(RunArgs),
    /// List every running stack, worst first
    ///
    /// Exits as a Nagios plugin does: 0 fine, 1 stalled, 2 at risk or overdue, 3 cannot tell.
    Status(Printing<narrowing::Narrowing>),
    /// Say what one stack waits for, or waited for, and why
    Explain(Printing<explain::Args>),
    /// Follow one stack or cluster to its end, and explain how it ended
    ///
    /// Exits 0 if it completed, 1 on giving up early, 2 if it failed or timed out, 3 if it cannot tell.
    Wait(Printing<wait::Args>),
    /// Say whether a guest would get back to Heat, before there is one
    ///
    /// Exits 0 if nothing stands in its way, 1 on any finding, 3 if it cannot tell.
    Preflight(Printing<preflight::Args>),
    /// Test the settings, the login, the rights and each optional source
    Check(Printing<check::Args>),
    /// Find control-plane nodes that are in no load balancer, and stuck machines
    ///
    /// Exits 0 if all is well, 2 on any finding, 3 if it cannot tell.
    Balancers(Printing<balancers::Args>),
    /// List past incidents
    History(Printing<history::Args>),
    /// Suggest allowances from the usual times, as a file for conf.d
    Allowances(Printing<allowances::Args>),
    /// Show a recorded case, with no cloud needed
    Demo(Printing<demo::Args>),
}

#[derive(Args)]
struct RunArgs {
    /// Address for /metrics, the API and the page [default: 127.0.0.1:18004]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<String>,
    /// Time between polls [default: 30s]
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<String>,
    /// Where to keep the history and the usual times
    #[arg(long, value_name = "DIR")]
    state_dir: Option<String>,
    /// Post alerts to this Alertmanager; repeat for each peer
    #[arg(long, value_name = "URL")]
    alertmanager: Vec<String>,
}

#[derive(Args)]
struct Output {
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text, display_order = 99)]
    format: Format,
}

#[derive(Args)]
struct Printing<T: Args> {
    #[command(flatten)]
    args: T,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints a result, as JSON or as the text that `text` gives.
    pub fn print(self, result: &impl Serialize, text: impl FnOnce(Screen) -> String) -> Result<()> {
        terminal::print(&match self {
            Self::Json => serde_json::to_string_pretty(result)? + "\n",
            Self::Text => text(Screen::of_stdout()),
        })
    }
}

pub fn main() -> ExitCode {
    // Otherwise the first hash registers OpenSSL's clean-up at exit, which frees its locks under running threads.
    openssl::init();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { CANNOT_TELL } else { 0 });
        }
    };
    let is_daemon = matches!(cli.command, Command::Run(_));
    logging::start(if is_daemon || matches!(cli.command, Command::Demo(_)) { Level::INFO } else { Level::WARN });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(cli.dispatch());
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        if is_daemon {
            tracing::error!("{error:#}")
        } else {
            terminal::remark(&format!("heat-watchdog: {error:#}"))
        }
        CANNOT_TELL
    }))
}

impl Cli {
    fn sources(&self) -> Sources {
        let list = |urls: &Vec<String>| (!urls.is_empty()).then(|| urls.clone().into());
        let text = |value: &Option<String>| value.clone().map(Into::into);
        let mut flags: Vec<(_, _, Option<config::Value>)> = vec![
            ("--os-cloud", "cloud.name", text(&self.os_cloud)),
            ("--os-region-name", "cloud.region_name", text(&self.os_region_name)),
        ];
        match &self.command {
            Command::Run(run) => flags.extend([
                ("--listen", "web.listen", text(&run.listen)),
                ("--poll-interval", "poll.interval", text(&run.poll_interval)),
                ("--state-dir", "state.dir", text(&run.state_dir)),
                ("--alertmanager", "alerts.alertmanagers", list(&run.alertmanager)),
            ]),
            Command::Check(check) => {
                flags.push(("--alertmanager", "alerts.alertmanagers", list(&check.args.alertmanager)))
            }
            Command::Explain(explain) => flags.push(("--state-dir", "state.dir", text(&explain.args.state_dir))),
            Command::Wait(wait) => flags.push(("--poll-interval", "poll.interval", text(&wait.args.poll_interval))),
            Command::Demo(demo) => flags.push(("--listen", "web.listen", text(&demo.args.listen))),
            _ => {}
        }
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        // As a variable too, since a named cloud may ignore the keys under [cloud].
        let region = self.os_region_name.clone().map(|region| ("OS_REGION_NAME".to_owned(), region));
        Sources {
            file: self.config.clone(),
            skips_default_file: false,
            variables: variables.chain(region).collect(),
            flags: flags.into_iter().filter_map(|(flag, key, value)| Some((flag, key, value?))).collect(),
        }
    }

    async fn dispatch(self) -> Result<u8> {
        let sources = self.sources();
        match self.command {
            Command::Run(_) => daemon::run(sources.clone(), sources.load()?).await,
            Command::Status(it) => status::run(it.args, sources.load(), it.output.format).await,
            Command::Explain(it) => explain::run(it.args, sources.load()?, it.output.format).await,
            Command::Wait(it) => wait::run(it.args, sources.load()?, it.output.format).await,
            Command::Preflight(it) => preflight::run(it.args, sources.load()?, it.output.format).await,
            Command::Check(it) => check::run(it.args, sources.load(), it.output.format).await,
            Command::Balancers(it) => balancers::run(it.args, sources.load()?, it.output.format).await,
            Command::History(it) => history::run(it.args, sources.load()?, it.output.format),
            Command::Allowances(it) => allowances::run(it.args, sources.load()?, it.output.format),
            Command::Demo(it) => demo::run(it.args, sources, it.output.format).await,
        }
    }
}

fn watcher(settings: Arc<Settings>) -> Result<Watcher> {
    Ok(Watcher::new(Arc::new(Cloud::new(&settings, CallCounters::default())?), settings))
}

/// For a command that can do without it.
fn history_if_any(settings: &Settings) -> History {
    History::read_if_any(&settings.for_outputs()).unwrap_or_else(|error| {
        terminal::remark(&format!("The history is not used: {error:#}"));
        History::default()
    })
}
