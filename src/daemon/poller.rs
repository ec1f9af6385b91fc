//! The poll loop. It never waits on the cloud itself, so it keeps turning, and says so to systemd, through any outage.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::Reading;
use super::looks::{Errand, Look, Sight};
use super::sight::{Lookout, View};
use super::systemd;
use super::tracked::Context;
use super::tracker::Tracker;
use crate::cloud::Result;
use crate::model::snapshot::{Blind, BlindReason, Health, Snapshot};
use crate::outputs::history::History;
use crate::outputs::metrics::Counters;
use crate::time::Time;
use crate::watch::stacks::Watcher;

const JITTER: f64 = 0.1;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// However short the interval, a poll's looks get this long before the next list is fetched.
const LEAST_TIME_FOR_LOOKS: Duration = Duration::from_secs(2);
/// During a long poll, publishing takes at most this share of the time.
const REST_PER_PUBLISH: u32 = 200;

pub struct Poller {
    setups: watch::Receiver<Arc<Reading>>,
    history: Arc<History>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    counters: Counters,
    watcher: Option<Arc<Watcher>>,
    tracker: Tracker,
    health: Health,
    /// None while a list is being fetched.
    lookout: Option<Lookout>,
    listing: JoinSet<(Lookout, View)>,
    looks: JoinSet<(Look, Result<Sight>)>,
    urgent_looks: usize,
    next_poll: Instant,
    poll_began: Instant,
    /// Set from when a poll's list has come until its looks are done: when they must give way to the next poll.
    looks_until: Option<Instant>,
    has_news: bool,
    next_publish: Instant,
}

impl Poller {
    pub fn new(
        setups: watch::Receiver<Arc<Reading>>,
        snapshots: watch::Sender<Arc<Snapshot>>,
        history: Arc<History>,
        counters: Counters,
    ) -> Self {
        let now = Instant::now();
        Self {
            setups,
            history,
            snapshots,
            counters,
            watcher: None,
            tracker: Tracker::default(),
            health: Health::default(),
            lookout: None,
            listing: JoinSet::new(),
            looks: JoinSet::new(),
            urgent_looks: 0,
            next_poll: now,
            poll_began: now,
            looks_until: None,
            has_news: false,
            next_publish: now,
        }
    }

    pub async fn run(mut self) {
        let mut setup = self.setups.clone();
        let period = sd_notify::watchdog_enabled().map_or(HEARTBEAT, |limit| HEARTBEAT.min(limit / 3));
        let mut heartbeat = interval(period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.take_setup();
        loop {
            let due = self.looks_until.map_or(self.next_poll, |until| until.max(self.next_poll));
            tokio::select! {
                () = sleep_until(due), if self.lookout.is_some() && self.watcher.is_some() => self.begin_poll(),
                Some(Ok((lookout, view))) = self.listing.join_next() => self.take_view(lookout, view),
                Some(Ok((look, sight))) = self.looks.join_next() => self.take_sight(look, sight),
                Ok(()) = setup.changed() => self.take_setup(),
                _ = heartbeat.tick() => self.beat(),
            }
            self.start_looks();
            if self.urgent_looks == 0 && !self.tracker.has_urgent_work() {
                self.end_poll();
            }
        }
    }

    fn take_setup(&mut self) {
        let setup = self.setups.borrow().clone();
        self.watcher = setup.cloud.clone().map(|cloud| Arc::new(Watcher::new(cloud, setup.settings.clone())));
        // Dropping the set cancels a list that is being fetched with the old credential.
        (self.listing, self.lookout) = (JoinSet::new(), Some(Lookout::default()));
        self.tracker.halt();
        self.tracker.judge_again(&setup.settings);
        self.next_poll = Instant::now();
        self.health.poll_interval_seconds = setup.settings.poll.interval.0.as_secs_f64();
        self.health.max_lag_seconds = setup.settings.poll.max_lag.0.as_secs();
        if self.watcher.is_none() {
            self.tracker = Tracker::default();
            self.health = Health { ready: true, has_caught_up: true, ..Health::default() };
        }
        self.health.watches_heat = self.watcher.is_some();
        self.publish();
    }

    fn begin_poll(&mut self) {
        self.end_poll();
        let (Some(watcher), Some(lookout)) = (&self.watcher, self.lookout.take()) else { return };
        // Daemons that started together must not stay in step.
        let jitter = 1.0 + JITTER * (2.0 * fastrand::f64() - 1.0);
        self.poll_began = Instant::now();
        self.next_poll = self.poll_began + watcher.settings.poll.interval.0.mul_f64(jitter);
        self.listing.spawn(lookout.look(watcher.clone()));
    }

    fn take_view(&mut self, lookout: Lookout, view: View) {
        let Some(watcher) = self.watcher.clone() else { return };
        (self.health.all_projects_visible, self.health.engines_up) = (lookout.sees_all, lookout.engines_up);
        self.health.has_caught_up = lookout.has_caught_up;
        self.lookout = Some(lookout);
        match view.running {
            Some(running) => self.tracker.take_list(running, view.missed, view.fault.is_none(), &watcher),
            None => self.tracker.halt(),
        }
        self.set_blind(view.fault);
        // Listing gets at most half of the time, however many stacks there are.
        self.looks_until = Some(Instant::now() + LEAST_TIME_FOR_LOOKS.max(self.poll_began.elapsed()));
        self.has_news = true;
    }

    fn set_blind(&mut self, fault: Option<(BlindReason, String)>) {
        let before = self.health.blind.take();
        match (&before, &fault) {
            (Some(old), Some((reason, _))) if old.reason == *reason => {}
            (_, Some((reason, detail))) => tracing::error!(reason = <&str>::from(reason), "blind ({reason}): {detail}"),
            (Some(_), None) => tracing::info!("Heat can be seen again"),
            (None, None) => {}
        }
        let since = before.map_or_else(Time::now, |old| old.since);
        self.health.blind = fault.map(|(reason, detail)| Blind { reason, detail: detail.into(), since });
        self.health.ready &= self.health.blind.is_none();
        if self.health.blind.is_none() {
            self.health.last_poll_success = Some(Time::now());
        }
    }

    fn start_looks(&mut self) {
        let Some(watcher) = &self.watcher else { return };
        while self.looks.len() < watcher.settings.poll.concurrency.0
            && let Some(look) = self.tracker.next_look(self.looks.is_empty())
        {
            self.urgent_looks += usize::from(look.errand != Errand::FillTimeline);
            self.looks.spawn(look.take(watcher.clone()));
        }
    }

    fn take_sight(&mut self, look: Look, sight: Result<Sight>) {
        self.urgent_looks -= usize::from(look.errand != Errand::FillTimeline);
        let Some(watcher) = &self.watcher else { return };
        let context = Context { watcher, memory: &self.history, counters: &self.counters };
        self.tracker.take_sight(look, sight, self.health.blind.is_none(), &context);
        self.has_news = true;
    }

    fn end_poll(&mut self) {
        if self.looks_until.take().is_none() {
            return;
        }
        let is_ok = self.health.blind.is_none();
        self.health.ready = is_ok;
        self.health.polls += 1;
        self.health.failed_polls += u64::from(!is_ok);
        self.publish();
        self.counters.poll_duration.observe(self.poll_began.elapsed().as_secs_f64());
        self.counters.polls.with_label_values(&[if is_ok { "ok" } else { "failed" }]).inc();
    }

    fn beat(&mut self) {
        self.health.pulse.beat(std::time::Instant::now());
        if self.has_news && Instant::now() >= self.next_publish {
            self.publish();
        }
        systemd::alive(&self.snapshots.borrow(), self.counters.reload_success.get() == 0);
    }

    fn publish(&mut self) {
        let began = Instant::now();
        if let Some(cloud) = self.watcher.as_ref().map(|watcher| &watcher.cloud) {
            let token = cloud.current_token();
            self.health.token_expires_at = token.as_ref().map(|token| token.expires_at);
            let region = token.map(|token| token.region.clone()).or_else(|| cloud.configured_region.clone());
            self.health.region = region.unwrap_or_else(|| self.health.region.clone());
            self.health.clock_skew_seconds = cloud.clock.skew().unwrap_or(self.health.clock_skew_seconds);
        }
        (self.health.unreadable, self.health.lag_seconds) = (self.tracker.unreadable(), self.tracker.lag().as_secs());
        self.snapshots.send_replace(Arc::new(Snapshot {
            health: self.health.clone(),
            stacks: self.tracker.entries(),
            undecided: Vec::new(),
        }));
        (self.has_news, self.next_publish) = (false, began + began.elapsed() * REST_PER_PUBLISH);
    }
}
