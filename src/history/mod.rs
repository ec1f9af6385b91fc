//! Past incidents and usual times, kept in the state directory. They inform reports, and never set a verdict.

mod incidents;
mod store;
#[cfg(test)]
mod tests;
mod usual;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use tokio::time::Instant;

use self::incidents::Incidents;
pub use self::incidents::{Incident, Outcome};
use self::store::Store;
pub use self::usual::Suggestion;
use self::usual::Usual;
use crate::board::Board;
use crate::lock::lock;
use crate::observation::{Observation, UsualTimes};
use crate::report::Report;
use crate::settings::values::{Count, Span};
use crate::snapshot::Snapshot;
use crate::{settings, terminal};

const PACKAGED_DIR: &str = "/var/lib/heat-watchdog";
const INCIDENTS_FILE: &str = "incidents.json";
const USUAL_FILE: &str = "usual.json";
/// Keeping the history takes at most this share of the time.
const REST_PER_ROUND: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub max_age: Span,
    pub max_incidents: Count<1, 10_000>,
    pub min_samples: Count<1, { usual::MAX_SAMPLES }>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_age: Span::minutes(90 * 24 * 60), max_incidents: Count(1000), min_samples: Count(3) }
    }
}

#[derive(Default)]
pub struct Memory {
    incidents: Store<Incidents>,
    usual: Store<Usual>,
    /// Held while saving, so that an older state cannot land on a newer one.
    saving: Mutex<()>,
}

/// The setting, else systemd's directory, else the package's if it is there.
pub fn state_dir(settings: &settings::Settings) -> Option<PathBuf> {
    let systemds = || std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?).next();
    settings
        .state
        .dir
        .clone()
        .or_else(systemds)
        .or_else(|| Some(PathBuf::from(PACKAGED_DIR)).filter(|dir| dir.is_dir()))
}

impl Memory {
    /// For the daemon. It never fails: a fault is logged, and the daemon goes on.
    pub fn open(settings: &settings::Settings) -> Self {
        let Some(dir) = state_dir(settings) else {
            tracing::info!("no state directory, so the history will be lost at a restart; pass --state-dir to keep it");
            return Self::default();
        };
        if let Err(error) = std::fs::create_dir_all(&dir) {
            tracing::warn!("cannot create the state directory {}: {error}", dir.display());
        }
        Self::of(Store::open(dir.join(INCIDENTS_FILE)), Store::open(dir.join(USUAL_FILE)), settings)
    }

    /// For a command that is about the history. It changes nothing on disk.
    pub fn try_read(dir: &Path, settings: &settings::Settings) -> Result<Self> {
        Ok(Self::of(Store::read(&dir.join(INCIDENTS_FILE))?, Store::read(&dir.join(USUAL_FILE))?, settings))
    }

    /// For a command that can do without the history.
    pub fn read(settings: &settings::Settings) -> Self {
        let read = state_dir(settings).map(|dir| Self::try_read(&dir, settings)).transpose();
        // Anyone may run a command, but only root and the service can read the package's directory.
        let remark = |error: &anyhow::Error| {
            settings.state.dir.iter().for_each(|_| terminal::remark(&format!("The history is not used: {error:#}")))
        };
        read.inspect_err(remark).ok().flatten().unwrap_or_default()
    }

    fn of(incidents: Store<Incidents>, usual: Store<Usual>, settings: &settings::Settings) -> Self {
        usual.look().set_min_samples(settings.history.min_samples.0);
        Self { incidents, usual, saving: Mutex::default() }
    }

    pub fn of_demo(snapshot: &Snapshot, settings: &settings::Settings) -> Self {
        let memory = Self::default();
        memory.take(snapshot, settings);
        memory
    }

    pub fn usual(&self, observation: &Observation) -> Option<Arc<UsualTimes>> {
        self.usual.look().times(observation.telling_run())
    }

    pub fn suggestions(&self) -> Vec<Suggestion> {
        self.usual.look().suggestions()
    }

    /// Newest first.
    pub fn incidents(&self) -> Vec<Arc<Incident>> {
        self.incidents.look().incidents.iter().rev().cloned().collect()
    }

    /// By a stack's id or name, or a Magnum cluster's UUID.
    pub fn last_report(&self, given: &str) -> Option<Report> {
        let incidents = self.incidents();
        incidents.iter().find(|incident| incident.is_of(given)).map(|incident| Report::clone(&incident.report))
    }

    fn take(&self, snapshot: &Snapshot, settings: &settings::Settings) {
        self.incidents.change(|incidents| incidents.take(snapshot, &settings.history));
        self.usual.change(|usual| {
            usual.set_min_samples(settings.history.min_samples.0);
            usual.take(snapshot)
        });
    }

    /// Saves what is unsaved.
    fn flush(&self) {
        let _saving = lock(&self.saving);
        self.incidents.save();
        self.usual.save();
    }
}

/// Learns from each snapshot. The disk is used off the poll's thread, so a slow one delays nothing.
pub async fn keep_forever(mut board: Board) {
    while board.snapshot.changed().await.is_ok() {
        let (began, board) = (Instant::now(), board.clone());
        let _ = tokio::task::spawn_blocking(move || keep(&board)).await;
        tokio::time::sleep((began.elapsed() * REST_PER_ROUND).min(LONGEST_REST)).await;
    }
}

/// Learns from the latest snapshot, and saves.
pub fn keep(board: &Board) {
    board.memory.take(&board.snapshot(), &board.setup().settings);
    board.memory.flush();
}
