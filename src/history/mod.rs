//! Past incidents and usual times, kept in the state directory.

use std::sync::Arc;

use crate::board::Board;
use crate::observation::{Observation, UsualTimes};
use crate::report::Report;
use crate::snapshot::Snapshot;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

pub struct Memory {}

impl Memory {
    /// For the daemon. It never fails: a fault is logged, and the daemon goes on.
    pub fn open(_: &crate::settings::Settings) -> Self {
        Self {}
    }

    /// For a command, which changes nothing.
    pub fn read(_: &crate::settings::Settings) -> Self {
        Self {}
    }

    pub fn of_demo(_: &Snapshot, _: &crate::settings::Settings) -> Self {
        Self {}
    }

    pub fn usual(&self, _: &Observation) -> Option<Arc<UsualTimes>> {
        None
    }

    /// By a stack's id or name, or a Magnum cluster's UUID.
    pub fn last_report(&self, _: &str) -> Option<Report> {
        None
    }

    /// Saves what is unsaved, before the daemon stops.
    pub fn flush(&self) {}
}

pub async fn keep_forever(_: Board) {}
