//! Names what blocks each OpenStack Heat stack, and why. The command line is the interface: see the README.
#![allow(dead_code, unused_imports)]

mod alerts;
mod balancers;
mod cloud;
mod files;
mod history;
mod judge;
mod lock;
mod observation;
mod report;
mod settings;
mod snapshot;
mod state;
#[cfg(test)]
mod testing;
mod text;
mod time;
mod watch;
mod wording;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(3)
}
