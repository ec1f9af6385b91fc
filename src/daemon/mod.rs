//! The daemon: starts its tasks, reloads on SIGHUP, and stops on SIGTERM.

mod changes;
mod clusters;
mod known;
mod lister;
mod poller;
mod reads;
mod sweeper;
mod systemd;
mod templates;
mod tracker;

use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::poller::Poller;
use crate::cloud::{CallCounters, Cloud};
use crate::model::snapshot::{Health, Snapshot};
use crate::outputs::history::{self, History};
use crate::outputs::metrics::Counters;
use crate::outputs::{Feed, alerts, web};
use crate::settings::load::Sources;
use crate::settings::{OutputSettings, Settings};

/// Not 3, which the unit takes for a configuration error and does not restart after: the address may yet come up.
const CANNOT_LISTEN: u8 = 1;

/// What the tasks that read the cloud are given.
struct Reading {
    settings: Arc<Settings>,
    /// None when only Kubernetes and AWS are watched.
    cloud: Option<Arc<Cloud>>,
}

/// The settings with every file that they name read and checked, in one part for each kind of task.
struct Setup {
    reading: Arc<Reading>,
    serving: Arc<web::Serving>,
    posting: Arc<alerts::Posting>,
    outputs: Arc<OutputSettings>,
}

impl Setup {
    fn new(settings: Settings, calls: &CallCounters) -> Result<Self> {
        let outputs = Arc::new(settings.for_outputs());
        let cloud = if settings.needs_openstack() { Some(Cloud::new(&settings, calls.clone())?) } else { None };
        let access = web::Access::load(&settings.web)?;
        let peers = alerts::Peers::new(&settings.alerts)?;
        Ok(Self {
            reading: Arc::new(Reading { settings: Arc::new(settings), cloud: cloud.map(Arc::new) }),
            serving: Arc::new(web::Serving { access, settings: outputs.clone() }),
            posting: Arc::new(alerts::Posting { peers, settings: outputs.clone() }),
            outputs,
        })
    }
}

pub async fn run(sources: Sources, settings: Settings) -> Result<u8> {
    // Before anything slow: until it is caught, SIGHUP kills.
    let mut hangup = signal(SignalKind::hangup())?;
    let stop = stop_signal()?;
    let counters = Counters::new()?;
    let calls = CallCounters::default();
    calls.register(&counters.registry)?;
    counters.registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;

    let setup = Setup::new(settings, &calls)?;
    let history = Arc::new(History::open(&setup.outputs));
    let health = Health { watches_heat: setup.reading.cloud.is_some(), ..Health::default() };
    let clusters = clusters::before_any_sweep(&setup.reading.settings);
    let snapshots = watch::Sender::new(Arc::new(Snapshot { health, clusters, ..Snapshot::default() }));
    let sweeps = watch::Sender::new(None);
    let feed = Feed { snapshots: snapshots.subscribe(), sweeps: sweeps.subscribe() };
    let reading = watch::Sender::new(setup.reading);
    let serving = watch::Sender::new(setup.serving);
    let posting = watch::Sender::new(setup.posting);
    let outputs = watch::Sender::new(setup.outputs);

    let registry = counters.registry.clone();
    let site = web::Site { setups: serving.subscribe(), feed: feed.clone(), history: history.clone(), registry };
    if let Err(error) = web::start(site) {
        tracing::error!("{error:#}");
        return Ok(CANNOT_LISTEN);
    }
    // With a thread each, no reply can hold up the poll loop, and neither can hold up the posting of alerts.
    let reader = runtime_thread("read")?;
    reader.spawn(sweeper::sweep_forever(reading.subscribe(), sweeps, counters.sweeps.clone()));
    reader.spawn(templates::check_forever(reading.subscribe(), snapshots.clone()));
    runtime_thread("clusters")?.spawn(clusters::sweep_forever(reading.subscribe(), snapshots.clone()));
    let poller = Poller::new(reading.subscribe(), snapshots, history.clone(), counters.clone(), reader);
    runtime_thread("poll")?.spawn(poller.run());
    tokio::spawn(alerts::post_forever(posting.subscribe(), feed.clone(), counters.deliveries.clone()));
    tokio::spawn(history::keep_forever(history.clone(), feed.snapshots.clone(), outputs.subscribe()));
    // Ready does not wait for Keystone: an outage there must not fail the unit's start.
    systemd::ready();

    let reload_forever = async {
        while hangup.recv().await.is_some() {
            systemd::reloading();
            let old = reading.borrow().clone();
            // A reload takes all of the new settings or none.
            let reloaded = reload(&sources, &old, &calls);
            let is_ok = reloaded.is_ok();
            match reloaded {
                Ok(setup) => {
                    reading.send_replace(setup.reading);
                    serving.send_replace(setup.serving);
                    posting.send_replace(setup.posting);
                    outputs.send_replace(setup.outputs);
                    tracing::info!("reloaded the settings");
                }
                Err(error) => tracing::error!("reload refused, so the old settings stay in force: {error:#}"),
            }
            counters.reload_success.set(is_ok.into());
            systemd::ready();
        }
    };
    tokio::select! {
        () = stop => {}
        () = reload_forever => {}
    }
    systemd::stopping();
    history.keep(&feed.snapshot(), &outputs.borrow());
    tracing::info!("stopped");
    Ok(0)
}

/// A runtime that runs on a thread of its own until the process ends.
fn runtime_thread(name: &str) -> Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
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

fn reload(sources: &Sources, running: &Reading, calls: &CallCounters) -> Result<Setup> {
    let old = &running.settings;
    let mut settings = sources.load()?;
    if (settings.web.listen, &settings.state.dir) != (old.web.listen, &old.state.dir) {
        tracing::warn!("web.listen and state.dir change only at a restart");
    }
    // The access rules must go by the address that is really bound.
    settings.web.listen = old.web.listen;
    settings.state.dir.clone_from(&old.state.dir);
    let setup = Setup::new(settings, calls)?;
    if let (Some(new), Some(old)) = (&setup.reading.cloud, &running.cloud) {
        new.keep_region_of(old)?;
    }
    Ok(setup)
}
