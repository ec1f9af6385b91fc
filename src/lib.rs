//! Names what blocks each OpenStack Heat stack, and why. The command line is the interface: see the README.

mod alerts;
mod balancers;
mod board;
mod cli;
mod cloud;
mod daemon;
mod files;
mod history;
mod judge;
mod lock;
mod logging;
mod metrics;
mod observation;
mod report;
mod settings;
mod snapshot;
mod state;
mod terminal;
#[cfg(test)]
mod testing;
mod text;
mod time;
mod timeline;
mod watch;
mod web;
mod wording;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
