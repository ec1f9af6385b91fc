//! How far a guest got on its way to answering Heat.

use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: CheckpointId,
    pub state: State,
    /// An unknown one may have some too: a figure that proves nothing by itself.
    pub evidence: Option<Text>,
    /// When it was last seen to hold, where the evidence has a time.
    pub at: Option<Time>,
}

/// Declared in the order in which a guest passes them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointId {
    ServerRunning,
    Booted,
    OnNetwork,
    ReachedHeat,
    AgentPolled,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Passed,
    Failed,
    /// Silence proves nothing.
    Unknown,
}
