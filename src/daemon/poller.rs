//! The poll loop. It never waits on the cloud itself, so it keeps turning, and says so to systemd, through any outage.

mod excluded;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use self::excluded::{Excluded, is_watched};
use super::known::Context;
use super::lister::{ListResult, Lister};
use super::reads::{Read, ReadResult};
use super::tracker::Tracker;
use super::{Reading, systemd};
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::model::observation::Engines;
use crate::model::snapshot::{Blind, BlindReason, Health, Snapshot};
use crate::outputs::history::History;
use crate::outputs::metrics::Counters;
use crate::schedule::{List, ReadRequest};
use crate::time::Time;
use crate::watch::stacks::Watcher;

const JITTER: f64 = 0.1;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// However short the interval, a poll's reads get this long before the next list is fetched.
const LEAST_TIME_FOR_READS: Duration = Duration::from_secs(2);
/// During a long poll, publishing takes at most this share of the time.
const REST_PER_PUBLISH: u32 = 200;

pub struct Poller {
    setups: watch::Receiver<Arc<Reading>>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    history: Arc<History>,
    counters: Counters,
    /// Stacks are read on this other thread, so that no reply, however large, holds up the loop.
    reader: Handle,
    /// None when only load balancers are watched.
    watcher: Option<Arc<Watcher>>,
    tracker: Tracker,
    excluded: Excluded,
    health: Health,
    engines: Option<Engines>,
    /// A Heat that leaves the catalog after this is an outage.
    has_seen_heat: bool,
    phase: Phase,
    listing: JoinSet<(Lister, ListResult)>,
    reads: JoinSet<Answer>,
    poll_began: Instant,
    next_poll: Instant,
    has_news: bool,
    next_publish: Instant,
}

enum Phase {
    /// The list of running stacks is being fetched.
    Listing,
    /// The list has come. Its reads go on until they are done, or else until this time and the next poll.
    Reading(Lister, Instant),
    /// The poll has ended and been counted.
    Resting(Lister),
}

enum Answer {
    EndedStacks(Result<Vec<Listed>>),
    QuickEndings(List, Result<Vec<Listed>>),
    Stack(Box<(Read, Result<ReadResult>)>),
}

impl Poller {
    pub fn new(
        setups: watch::Receiver<Arc<Reading>>,
        snapshots: watch::Sender<Arc<Snapshot>>,
        history: Arc<History>,
        counters: Counters,
        reader: Handle,
    ) -> Self {
        let now = Instant::now();
        let mut tracker = Tracker::new(&setups.borrow().settings);
        for (id, project_id) in history.open_stacks() {
            tracker.scheduler.ask_about(id, project_id);
        }
        let health = snapshots.borrow().health.clone();
        Self {
            setups,
            snapshots,
            history,
            counters,
            reader,
            watcher: None,
            tracker,
            excluded: Excluded::default(),
            health,
            engines: None,
            has_seen_heat: false,
            phase: Phase::Resting(Lister::default()),
            listing: JoinSet::new(),
            reads: JoinSet::new(),
            poll_began: now,
            next_poll: now,
            has_news: false,
            next_publish: now,
        }
    }

    pub async fn run(mut self) {
        let period = sd_notify::watchdog_enabled().map_or(HEARTBEAT, |limit| HEARTBEAT.min(limit / 3));
        let mut heartbeat = interval(period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.take_setup();
        loop {
            let due = match self.phase {
                Phase::Listing => None,
                Phase::Reading(_, until) => Some(until.max(self.next_poll)),
                Phase::Resting(_) => Some(self.next_poll),
            };
            tokio::select! {
                () = sleep_until(due.unwrap_or(self.next_poll)), if due.is_some() && self.watcher.is_some() => self.begin_poll(),
                Some(Ok((lister, listed))) = self.listing.join_next() => self.take_list(lister, listed),
                Some(Ok(answer)) = self.reads.join_next() => self.take_answer(answer),
                Ok(()) = self.setups.changed() => self.take_setup(),
                _ = heartbeat.tick() => self.beat(),
            }
            self.start_reads();
            if self.tracker.scheduler.is_poll_done() {
                self.end_poll();
            }
        }
    }

    fn take_setup(&mut self) {
        let setup = self.setups.borrow_and_update().clone();
        let settings = &setup.settings;
        self.watcher = setup.cloud.clone().map(|cloud| Arc::new(Watcher::for_daemon(cloud, settings.clone())));
        // Dropping the set cancels a list that is being fetched with the old credential.
        self.listing = JoinSet::new();
        self.phase = Phase::Resting(Lister::default());
        self.next_poll = Instant::now();
        self.tracker.reconfigure(settings);
        let last = self.snapshots.borrow().clone();
        self.excluded.reconfigure(settings, &last, &self.history.live_reports());
        self.health.poll_interval_seconds = settings.poll.interval.0.as_secs_f64();
        self.health.max_lag_seconds = settings.poll.max_lag.0.as_secs();
        if self.watcher.is_none() {
            self.reads = JoinSet::new();
            self.tracker = Tracker::new(settings);
            self.health =
                Health { ready: true, has_caught_up: true, pulse: self.health.pulse.clone(), ..Health::default() };
        }
        self.health.watches_heat = self.watcher.is_some();
        self.publish();
    }

    fn begin_poll(&mut self) {
        self.end_poll();
        let Some(watcher) = self.watcher.clone() else { return };
        let Phase::Resting(mut lister) = std::mem::replace(&mut self.phase, Phase::Listing) else { return };
        // Daemons that started together must not stay in step.
        let jitter = 1.0 + JITTER * (2.0 * fastrand::f64() - 1.0);
        self.poll_began = Instant::now();
        self.next_poll = self.poll_began + watcher.settings.poll.interval.0.mul_f64(jitter);
        self.listing.spawn(async move {
            let listed = lister.list(&watcher).await;
            (lister, listed)
        });
    }

    fn take_list(&mut self, lister: Lister, listed: ListResult) {
        let Some(watcher) = &self.watcher else { return };
        self.health.all_projects_visible = lister.sees_all;
        self.health.engines_up = lister.engines.map(|engines| engines.up);
        if lister.engines.is_some() && lister.engines != self.engines {
            self.engines = lister.engines;
            self.tracker.scheduler.ask_all_again();
        }
        self.has_seen_heat |= listed.running.is_some();
        let watches_heat = self.has_seen_heat || !lister.lacks_heat;
        if std::mem::replace(&mut self.health.watches_heat, watches_heat) && !watches_heat {
            tracing::info!("the catalog has no Heat, so no stacks are watched");
        }
        match listed.running {
            Some(running) => self.tracker.take_list(running, listed.fault.is_none(), watcher),
            None => self.tracker.scheduler.list_failed(),
        }
        self.set_blind(listed.fault.filter(|_| watches_heat));
        // Listing gets at most half of the time, however many stacks there are.
        self.phase = Phase::Reading(lister, Instant::now() + LEAST_TIME_FOR_READS.max(self.poll_began.elapsed()));
        self.has_news = true;
    }

    fn set_blind(&mut self, fault: Option<(BlindReason, String)>) {
        let before = self.health.blind.take();
        let Some((reason, detail)) = fault else {
            if before.is_some() {
                tracing::info!("Heat can be seen again");
            }
            self.health.last_poll_success = Some(Time::now());
            return;
        };
        if before.as_ref().is_none_or(|old| old.reason != reason) {
            tracing::error!(reason = <&str>::from(reason), "blind ({reason}): {detail}");
        }
        let since = before.map_or_else(Time::now, |old| old.since);
        self.health.blind = Some(Blind { reason, detail: detail.into(), since });
        self.health.ready = false;
    }

    fn start_reads(&mut self) {
        let Some(watcher) = &self.watcher else { return };
        while let Some(request) = self.tracker.scheduler.next_read() {
            let watcher = watcher.clone();
            match request {
                ReadRequest::EndedStacks => {
                    self.reads.spawn_on(async move { Answer::EndedStacks(watcher.list_ended().await) }, &self.reader)
                }
                ReadRequest::QuickEndings(list, since) => {
                    let answer = async move {
                        let listed = match list {
                            List::Created => watcher.list_created_since(since).await,
                            List::Changed => watcher.list_changed_since(since).await,
                            List::Nested => watcher.list_nested_failures_since(since).await,
                        };
                        Answer::QuickEndings(list, listed)
                    };
                    self.reads.spawn_on(answer, &self.reader)
                }
                ReadRequest::Stack(id, kind) => {
                    let read = self.tracker.read_of(id, kind);
                    let answer = async move {
                        let result = Box::pin(read.make(&watcher)).await;
                        Answer::Stack(Box::new((read, result)))
                    };
                    self.reads.spawn_on(answer, &self.reader)
                }
            };
        }
    }

    fn take_answer(&mut self, answer: Answer) {
        let Some(watcher) = &self.watcher else { return };
        match answer {
            Answer::EndedStacks(listed) => self.tracker.take_ended_list(listed, watcher),
            Answer::QuickEndings(list, listed) => self.tracker.take_quick_list(list, listed, watcher),
            Answer::Stack(answer) => {
                let (read, result) = *answer;
                let context = Context { watcher, history: &self.history, counters: &self.counters };
                self.tracker.take_result(read, result, &context);
            }
        }
        self.has_news = true;
    }

    fn end_poll(&mut self) {
        let Phase::Reading(lister, _) = &mut self.phase else { return };
        self.phase = Phase::Resting(std::mem::take(lister));
        let is_ok = self.health.blind.is_none();
        self.health.ready = is_ok;
        self.health.polls += 1;
        self.health.failed_polls += u64::from(!is_ok);
        self.publish();
        self.counters.poll_duration.observe(self.poll_began.elapsed().as_secs_f64());
        self.counters.polls.with_label_values(&[if is_ok { "ok" } else { "failed" }]).inc();
    }

    fn beat(&mut self) {
        self.health.pulse.beat(Instant::now().into_std());
        // The lag grows with no news at all while a read or a list hangs.
        let may_be_lagging = !matches!(self.phase, Phase::Resting(_));
        if (self.has_news || may_be_lagging) && Instant::now() >= self.next_publish {
            self.publish();
        }
        systemd::alive(&self.snapshots.borrow(), self.counters.reload_success.get() == 0);
    }

    /// How late the latest verdict is. A list that has not come by the time of the next makes every verdict late.
    fn lag(&self, watcher: &Watcher) -> Duration {
        let of_reads = self.tracker.scheduler.lag(self.tracker.now(watcher));
        if matches!(self.phase, Phase::Listing) { of_reads.max(self.next_poll.elapsed()) } else { of_reads }
    }

    fn publish(&mut self) {
        let began = Instant::now();
        let was_behind = self.health.behind().is_some();
        if let Some(watcher) = &self.watcher {
            let (cloud, scheduler) = (&watcher.cloud, &self.tracker.scheduler);
            let token = cloud.current_token();
            self.health.token_expires_at = token.as_ref().map(|token| token.expires_at);
            if let Some(region) = token.map(|token| token.region.clone()).or_else(|| cloud.configured_region.clone()) {
                self.health.region = region;
            }
            self.health.clock_skew_seconds = cloud.clock.skew().unwrap_or(self.health.clock_skew_seconds);
            self.health.has_caught_up = scheduler.has_caught_up() || !self.health.watches_heat;
            self.health.unreadable = u32::try_from(scheduler.unreadable()).unwrap_or(u32::MAX);
            self.health.lag_seconds = self.lag(watcher).as_secs();
        }
        match (was_behind, self.health.behind()) {
            (false, Some(_)) => tracing::warn!("behind: some verdicts are {} s late", self.health.lag_seconds),
            (true, None) => tracing::info!("no longer behind"),
            _ => {}
        }
        let (stacks, undecided) = self.tracker.entries();
        let settings = self.setups.borrow().settings.clone();
        let mut past_failures = self.history.failures_since(self.health.cloud_now() - settings.alerts.widely_within.0);
        past_failures.retain(|report| is_watched(&report.stack, &settings));
        // Other tasks publish the rest of the snapshot.
        self.snapshots.send_modify(|old| {
            let (health, clusters, templates) = (self.health.clone(), old.clusters.clone(), old.templates.clone());
            let new = Snapshot { health, stacks, undecided, clusters, templates, past_failures, excluded: Vec::new() };
            *old = Arc::new(Snapshot { excluded: self.excluded.reports(&new), ..new });
        });
        self.has_news = false;
        self.next_publish = began + began.elapsed() * REST_PER_PUBLISH;
    }
}
