//! Heat's words for what a stack or resource is doing.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    /// Not started, whatever the status says.
    Init,
    Create,
    Update,
    Delete,
    Rollback,
    Suspend,
    Resume,
    Adopt,
    Snapshot,
    Restore,
    Check,
    /// Only in events: a guest called in.
    Signal,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    InProgress,
    Complete,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Splits a state such as `CREATE_IN_PROGRESS`. A word from a later Heat is `Unknown`, and spoils nothing else.
pub fn split(state: &str) -> (Action, Status) {
    [("_IN_PROGRESS", Status::InProgress), ("_COMPLETE", Status::Complete), ("_FAILED", Status::Failed)]
        .into_iter()
        .find_map(|(ending, status)| Some((state.strip_suffix(ending)?.parse().unwrap_or_default(), status)))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_action_keeps_its_status() {
        assert_eq!(split("ROLLBACK_IN_PROGRESS"), (Action::Rollback, Status::InProgress));
        assert_eq!(split("LIVE_MIGRATE_FAILED"), (Action::Unknown, Status::Failed));
        assert_eq!(split("CREATE_PONDERING"), (Action::Unknown, Status::Unknown));
    }
}
