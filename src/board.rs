//! What the daemon's tasks share. Each value has one writer, and every output only reads.

use std::sync::Arc;

use prometheus::Registry;
use tokio::sync::watch::Receiver;

use crate::balancers::Findings;
use crate::daemon::Setup;
use crate::history;
use crate::snapshot::Snapshot;

#[derive(Clone)]
pub struct Board {
    /// Replaced by a reload.
    pub setup: Receiver<Arc<Setup>>,
    pub snapshot: Receiver<Arc<Snapshot>>,
    /// None until a sweep of the load balancers has ended.
    pub findings: Receiver<Option<Arc<Findings>>>,
    pub memory: Arc<history::Memory>,
    pub registry: Registry,
}

impl Board {
    pub fn setup(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    pub fn findings(&self) -> Option<Arc<Findings>> {
        self.findings.borrow().clone()
    }
}
