//! What Heat says of its engines.

use serde::{Deserialize, Serialize};

use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Engines {
    pub up: u32,
    /// When the longest-running of them started.
    pub oldest_start: Option<Time>,
}
