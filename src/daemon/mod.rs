//! The daemon: starts its tasks, reloads on SIGHUP, and stops on SIGTERM.

mod journal;
mod looks;
mod poller;
mod sight;
mod systemd;
mod tracked;
mod tracker;

use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::poller::Poller;
use crate::board::Board;
use crate::cloud::Cloud;
use crate::metrics::Meters;
use crate::settings::Settings;
use crate::settings::load::Sources;
use crate::snapshot::{Health, Snapshot};
use crate::{alerts, balancers, history, web};

/// Not 3, which the unit takes for a configuration error and does not restart after: the address may yet come up.
const CANNOT_LISTEN: u8 = 1;

/// The settings with every file that they name read and checked. A reload takes all of it or none.
pub struct Setup {
    pub settings: Arc<Settings>,
    /// None when only Kubernetes and AWS are watched.
    pub cloud: Option<Arc<Cloud>>,
    pub access: web::Access,
    pub peers: alerts::Peers,
}

impl Setup {
    pub fn new(settings: Settings, meters: &Meters) -> Result<Self> {
        Ok(Self {
            cloud: settings
                .needs_openstack()
                .then(|| Cloud::new(&settings, meters.cloud.clone()).map(Arc::new))
                .transpose()?,
            access: web::Access::load(&settings.web)?,
            peers: alerts::Peers::new(&settings.alerts)?,
            settings: Arc::new(settings),
        })
    }
}

pub async fn run(sources: Sources, settings: Settings) -> Result<u8> {
    // Before anything slow: until it is caught, SIGHUP kills.
    let (mut hangup, stop) = (signal(SignalKind::hangup())?, stop_signal()?);
    let meters = Meters::new()?;
    meters.registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    let setup = Arc::new(Setup::new(settings, &meters)?);
    let health = Health { watches_heat: setup.cloud.is_some(), ..Health::default() };
    let (snapshots, snapshot) = watch::channel(Arc::new(Snapshot { health, stacks: Vec::new() }));
    let (sweeps, findings) = watch::channel(None);
    let memory = Arc::new(history::Memory::open(&setup.settings));
    let (setups, setup) = watch::channel(setup);
    let board = Board { setup, snapshot, findings, memory, registry: meters.registry.clone() };
    if let Err(error) = web::start(board.clone()) {
        tracing::error!("{error:#}");
        return Ok(CANNOT_LISTEN);
    }
    tokio::spawn(Poller::new(board.clone(), snapshots, meters.clone()).run());
    tokio::spawn(alerts::post_forever(board.clone()));
    tokio::spawn(history::keep_forever(board.clone()));
    tokio::spawn(balancers::watch_forever(board.setup.clone(), sweeps, board.registry.clone()));
    // Ready does not wait for Keystone: an outage there must not fail the unit's start.
    systemd::ready();
    let reload_forever = async {
        while hangup.recv().await.is_some() {
            systemd::reloading();
            let outcome = reload(&sources, &board.setup(), &meters).map(|setup| setups.send_replace(Arc::new(setup)));
            match &outcome {
                Ok(_) => tracing::info!("reloaded the settings"),
                Err(error) => tracing::error!("reload refused, so the old settings stay in force: {error:#}"),
            }
            meters.reload_success.set(outcome.is_ok().into());
            systemd::ready();
        }
    };
    tokio::select! {
        () = stop => {}
        () = reload_forever => {}
    }
    systemd::stopping();
    history::keep(&board);
    tracing::info!("stopped");
    Ok(0)
}

/// Ends at SIGTERM or SIGINT.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn reload(sources: &Sources, old: &Setup, meters: &Meters) -> Result<Setup> {
    let mut settings = sources.load()?;
    let old = &old.settings;
    if (settings.web.listen, &settings.state.dir) != (old.web.listen, &old.state.dir) {
        tracing::warn!("web.listen and state.dir change only at a restart");
    }
    // The access rules must go by the address that is really bound.
    settings.web.listen = old.web.listen;
    settings.state.dir.clone_from(&old.state.dir);
    Setup::new(settings, meters)
}
