//! Load-balancer membership and stuck Cluster API machines.
//!
//! `stacks` and `cluster_api` read a [`Survey`], `compare` turns it into [`Findings`], and the rest renders those.

mod causes;
mod check;
#[cfg(feature = "cluster-api")]
mod cluster_api;
mod compare;
mod daemon;
mod findings;
mod metrics;
mod octavia;
mod settings;
mod sources;
mod stacks;
mod survey;
mod sweep;
pub mod terminal;

pub use self::check::check;
pub use self::compare::compare;
pub use self::daemon::watch_forever;
pub use self::findings::{Cause, Finding, FindingId, Findings, Source};
pub use self::metrics::metrics;
pub use self::settings::Settings;
pub use self::survey::Survey;
pub use self::sweep::sweep_once;
pub use self::terminal::text;

/// The silent success, from a bundled survey, through the real comparison.
pub fn demo() -> Findings {
    let survey = Survey::parse(include_str!("../cli/demo/silent-success.json")).expect("a test reads it");
    compare(&survey, Settings::default().patience())
}
