//! What Heat says of its engines.

use serde::{Deserialize, Serialize};

use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Engines {
    pub up: u32,
    /// When the longest-running of them started.
    pub oldest_start: Option<Time>,
    /// The latest deaths, newest first. An engine that stops gracefully finishes its work, and leaves no trace here.
    #[serde(default)]
    pub deaths: [Option<Death>; 4],
}

/// Engines that stopped reporting at about the same time, as the workers of one host do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Death {
    /// When the first of them started.
    pub started_at: Time,
    pub last_report_at: Time,
    /// When the next report was due.
    pub dead_by: Time,
}
