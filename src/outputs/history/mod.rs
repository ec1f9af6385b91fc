//! Past incidents and usual times, kept in the state directory. They inform reports, and never set a verdict.

mod failures;
mod incidents;
mod room;
mod store;
mod summary;
mod tenants;
#[cfg(test)]
mod tests;
mod usual;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch::Receiver;
use tokio::time::Instant;

pub use self::failures::{failures, was_called_off};
use self::incidents::Incidents;
pub use self::incidents::{Incident, Outcome};
use self::store::Store;
pub use self::summary::Summary;
pub use self::tenants::{owner, tenant};
pub use self::usual::Suggestion;
use self::usual::Usual;
use crate::files;
use crate::model::observation::{Observation, UsualTimes};
use crate::model::report::Report;
use crate::model::snapshot::Snapshot;
use crate::model::wording;
use crate::settings::OutputSettings;
use crate::text::Text;
use crate::time::Time;

const PACKAGED_DIR: &str = "/var/lib/heat-watchdog";
const INCIDENTS_FILE: &str = "incidents.json";
const USUAL_FILE: &str = "usual.json";
/// Keeping the history takes at most this share of the time.
const REST_PER_ROUND: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct History {
    incidents: Store<Incidents>,
    usual: Store<Usual>,
    /// Held while saving, so that an older state cannot land on a newer one.
    saving: Mutex<()>,
}

/// The setting, else systemd's directory, else the package's if it is there.
pub fn state_dir(settings: &OutputSettings) -> Option<PathBuf> {
    let systemds = || std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?).next();
    settings
        .state_dir
        .clone()
        .or_else(systemds)
        .or_else(|| Some(PathBuf::from(PACKAGED_DIR)).filter(|dir| dir.is_dir()))
}

impl History {
    /// For the daemon. It never fails: a fault is logged, and the daemon goes on.
    pub fn open(settings: &OutputSettings) -> Self {
        let Some(dir) = state_dir(settings) else {
            tracing::info!("no state directory, so the history will be lost at a restart; pass --state-dir to keep it");
            return Self::default();
        };
        if let Err(error) = std::fs::create_dir_all(&dir) {
            tracing::warn!("cannot create the state directory {}: {error}", dir.display());
        }
        files::remove_drafts(&dir);
        let history = Self::of(Store::open(dir.join(INCIDENTS_FILE)), Store::open(dir.join(USUAL_FILE)), settings);
        let open = history.open_stacks().len();
        if open > 0 {
            tracing::info!("the history has yet to learn the end of {}", wording::count(open, "stack"));
        }
        history
    }

    /// For a command that is about the history. It changes nothing on disk.
    pub fn try_read(dir: &Path, settings: &OutputSettings) -> Result<Self> {
        Ok(Self::of(Store::read(&dir.join(INCIDENTS_FILE))?, Store::read(&dir.join(USUAL_FILE))?, settings))
    }

    /// For a command that can do without the history. It fails only for a directory that was asked for by name: anyone
    /// may run a command, but only root and the service can read the package's.
    pub fn read_if_any(settings: &OutputSettings) -> Result<Self> {
        match state_dir(settings).map(|dir| Self::try_read(&dir, settings)) {
            Some(read) if read.is_ok() || settings.state_dir.is_some() => read,
            _ => Ok(Self::default()),
        }
    }

    fn of(incidents: Store<Incidents>, usual: Store<Usual>, settings: &OutputSettings) -> Self {
        usual.value().set_min_samples(settings.history.min_samples.0);
        Self { incidents, usual, saving: Mutex::default() }
    }

    pub fn of_demo(snapshot: &Snapshot, settings: &OutputSettings) -> Self {
        let history = Self::default();
        history.take(snapshot, settings);
        history
    }

    pub fn usual(&self, observation: &Observation) -> Option<Arc<UsualTimes>> {
        self.usual.value().times(observation.reported_run())
    }

    pub fn suggestions(&self) -> Vec<Suggestion> {
        self.usual.value().suggestions()
    }

    /// Newest first.
    pub fn incidents(&self) -> Vec<Arc<Incident>> {
        self.incidents.value().incidents.iter().rev().cloned().collect()
    }

    pub fn summary(&self, picks: impl Fn(&Incident) -> bool) -> Summary {
        Summary::of(self.incidents().iter().map(|incident| &**incident).filter(|incident| picks(incident)))
    }

    /// The reports of the incidents whose actions were still running when last seen, the newest first.
    pub fn live_reports(&self) -> Vec<Arc<Report>> {
        self.reports_of(Incident::is_live)
    }

    /// The reports of the incidents that have failed since then.
    pub fn failures_since(&self, time: Time) -> Vec<Arc<Report>> {
        self.reports_of(|incident| incident.has_failed() && incident.ended_at >= Some(time))
    }

    fn reports_of(&self, picks: impl Fn(&Incident) -> bool) -> Vec<Arc<Report>> {
        let all = self.incidents.value();
        all.incidents.iter().rev().filter(|incident| picks(incident)).map(|incident| incident.report.clone()).collect()
    }

    /// The id and project id of each stack that Heat is to be asked about. It knows nothing of clusters.
    pub fn open_stacks(&self) -> Vec<(Text, Text)> {
        let reports = self.live_reports();
        let stacks = reports.iter().map(|report| &report.stack).filter(|stack| !stack.is_cluster());
        let ids: BTreeSet<_> = stacks.map(|stack| (stack.id.clone(), stack.project_id.clone())).collect();
        ids.into_iter().collect()
    }

    /// By a stack's id or name, or a Magnum cluster's.
    pub fn last_report(&self, given: &str) -> Option<Report> {
        let incidents = self.incidents();
        incidents.iter().find(|incident| incident.is_of(given)).map(|incident| Report::clone(&incident.report))
    }

    fn take(&self, snapshot: &Snapshot, settings: &OutputSettings) {
        self.incidents.change(|incidents| incidents.take(snapshot, &settings.history));
        self.usual.change(|usual| {
            usual.set_min_samples(settings.history.min_samples.0);
            usual.take(snapshot)
        });
    }

    /// Learns from a snapshot, and saves what is unsaved.
    pub fn keep(&self, snapshot: &Snapshot, settings: &OutputSettings) {
        self.take(snapshot, settings);
        let _saving = self.saving.lock();
        self.incidents.save();
        self.usual.save();
    }
}

/// Learns from each snapshot. The disk is used off the poll's thread, so a slow one delays nothing.
pub async fn keep_forever(
    history: Arc<History>,
    mut snapshots: Receiver<Arc<Snapshot>>,
    settings: Receiver<Arc<OutputSettings>>,
) {
    while snapshots.changed().await.is_ok() {
        let began = Instant::now();
        let (history, snapshot, settings) = (history.clone(), snapshots.borrow().clone(), settings.borrow().clone());
        if let Err(error) = tokio::task::spawn_blocking(move || history.keep(&snapshot, &settings)).await {
            tracing::error!("cannot keep the history: {error}");
        }
        tokio::time::sleep((began.elapsed() * REST_PER_ROUND).min(LONGEST_REST)).await;
    }
}
