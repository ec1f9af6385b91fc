//! Names what blocks each OpenStack Heat stack, and why. The command line is the interface: see the README.

mod cli;
mod cloud;
mod daemon;
mod files;
mod judge;
mod model;
mod outputs;
mod schedule;
mod settings;
#[cfg(test)]
#[path = "../tests/unit/mod.rs"]
mod testing;
mod text;
mod time;
mod watch;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
