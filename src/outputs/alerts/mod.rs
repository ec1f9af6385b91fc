//! Alerts. `firing` decides what fires, and feeds both paths: series for Prometheus's rules, and posts to Alertmanager.

mod check;
mod failing;
mod firing;
mod ledger;
mod message;
mod own;
mod peer;
mod posting;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_clusters;
mod widespread;

pub use self::check::check;
pub use self::firing::{Alert, Subject, Topic, firing, is_alerting};
pub use self::message::{BEHIND_REASONS, behind_reason, facts};
pub use self::peer::Peers;
pub use self::posting::Posting;
pub use self::posting::post_forever;
