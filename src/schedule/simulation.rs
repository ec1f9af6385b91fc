//! Runs the scheduler for thousands of steps against random stacks, failures and delays.
//!
//! `SEEDS=500 cargo test --lib simulation` tries more clouds than the usual run does.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::tests::limits;
use super::*;
use crate::model::report::{Outlook, Verdict};
use crate::testing::scenes::at;

const STEPS: u64 = 3000;
/// A step is 5 s, so this is the default interval.
const STEPS_PER_POLL: u64 = 6;
/// A verdict may be this many polls old before the lag must say so: the rest of a quiet stack, and the poll it is in.
const GRACE_POLLS: u64 = 5;

/// A stack as the cloud has it.
struct Real {
    row: Row,
    ended_at: Option<Time>,
    is_purged: bool,
    /// Every read of it fails.
    is_broken: bool,
    /// It is nested, and part of its parent's action.
    is_part: bool,
    /// The poll in which it was first listed or last read.
    known_in: Option<u64>,
    /// The scheduler has been told that it ended, is gone, or needs no report.
    is_accounted_for: bool,
    /// The start of the last action whose end has been read.
    end_read_of: Option<Time>,
}

/// How badly this cloud behaves. Each figure is a chance in a hundred.
struct Weather {
    births: u8,
    failures: u8,
    outages: u8,
    longest_read: u64,
}

struct Simulation {
    rng: Rng,
    weather: Weather,
    scheduler: Scheduler,
    concurrency: usize,
    cloud: BTreeMap<Text, Real>,
    step: u64,
    /// Each read, and the step at which it ends.
    under_way: Vec<(u64, ReadRequest)>,
    /// For each project that could have had an urgent read, the projects that have had one instead.
    passed_over_for: BTreeMap<Text, BTreeSet<Text>>,
    was_shown: BTreeSet<Text>,
    quick_endings_checked: u64,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let concurrency = rng.usize(1..=6);
        let weather = Weather {
            births: rng.u8(1..12),
            failures: rng.u8(0..20),
            outages: rng.u8(0..15),
            longest_read: rng.u64(0..12),
        };
        Self {
            rng,
            weather,
            scheduler: Scheduler::new(limits(concurrency)),
            concurrency,
            cloud: BTreeMap::new(),
            step: 0,
            under_way: Vec::new(),
            passed_over_for: BTreeMap::new(),
            was_shown: BTreeSet::new(),
            quick_endings_checked: 0,
        }
    }

    fn now(&self) -> Now {
        let uptime = Duration::from_secs(5 * self.step);
        Now { cloud: at(0) + uptime, uptime }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(0..100) < percent
    }

    fn take_step(&mut self) {
        self.step += 1;
        self.change_the_cloud();
        if self.step.is_multiple_of(STEPS_PER_POLL) {
            self.poll();
        }
        // A few quick reads fit in one step.
        for _ in 0..4 {
            self.start_reads();
            for (_, request) in self.under_way.extract_if(.., |(end, _)| *end <= self.step).collect::<Vec<_>>() {
                self.end_read(request);
            }
        }
    }

    fn change_the_cloud(&mut self) {
        let now = self.now().cloud;
        if self.chance(self.weather.births) {
            // One project has most of the stacks.
            let project_id = if self.chance(60) { "hog".into() } else { self.rng.u8(0..4).to_string().into() };
            let is_nested = self.chance(10);
            let row = Row { id: self.step.to_string().into(), project_id, started_at: now, fingerprint: 0, is_nested };
            let (is_broken, is_part) = (self.chance(3), is_nested && self.chance(50));
            let real = Real {
                row,
                // Some end before any poll can list them.
                ended_at: self.chance(25).then_some(now),
                is_purged: false,
                is_broken,
                is_part,
                known_in: None,
                is_accounted_for: false,
                end_read_of: None,
            };
            self.cloud.insert(real.row.id.clone(), real);
        }
        let index = self.rng.usize(..=self.cloud.len());
        let dice = self.rng.u8(0..100);
        let Some(real) = self.cloud.values_mut().nth(index).filter(|real| !real.is_purged) else { return };
        match (real.ended_at, dice) {
            (None, ..40) => real.row.fingerprint += 1,
            (None, ..70) => real.ended_at = Some(now),
            (Some(_), ..2) => {
                real.row.fingerprint += 1;
                real.row.started_at = now;
                real.ended_at = (dice == 0).then_some(now);
                real.known_in = None;
            }
            (Some(_), ..10) => real.is_purged = true,
            _ => {}
        }
    }

    fn poll(&mut self) {
        let is_outage = self.chance(self.weather.outages);
        if is_outage && self.chance(50) {
            self.scheduler.list_failed();
            return self.passed_over_for.clear();
        }
        // With too narrow a credential, Heat lists one project.
        let is_listed = |real: &Real| real.ended_at.is_none() && (!is_outage || real.row.project_id == "0");
        let mut rows = Vec::new();
        for real in self.cloud.values_mut().filter(|real| is_listed(real)) {
            real.known_in.get_or_insert(self.scheduler.poll + 1);
            real.is_accounted_for &= real.is_part;
            rows.push(real.row.clone());
        }
        let now = self.now();
        self.scheduler.listed(rows, !is_outage, now);
        if is_outage {
            // The daemon is blind, and says so. Lateness counts from the end of that.
            self.cloud.values_mut().for_each(|real| real.known_in = None);
            return self.passed_over_for.clear();
        }
        self.check_that_each_is_judged_or_late();
        self.check_that_nothing_ends_without_the_clouds_word();
        self.check_that_what_is_kept_is_bounded();
        self.check_that_no_ending_is_passed_over();
    }

    fn start_reads(&mut self) {
        loop {
            let could_go = self.projects_that_could_go();
            let Some(request) = self.scheduler.next_read() else {
                let is_full = self.under_way.len() == self.concurrency;
                return assert!(could_go.is_empty() || is_full, "a place is free while {could_go:?} wait");
            };
            if let ReadRequest::Stack(id, kind) = &request {
                let is_twice = |(_, other): &(u64, ReadRequest)| matches!(other, ReadRequest::Stack(of, _) if of == id);
                assert!(!self.under_way.iter().any(is_twice), "{id} is read twice at once");
                if self.scheduler.stacks[id].reading.is_some_and(|reading| reading.need.is_urgent()) {
                    self.check_that_no_project_waits_behind_another(self.cloud[id].row.project_id.clone(), could_go);
                } else {
                    assert!(
                        *kind != ReadKind::FillTimeline || could_go.is_empty(),
                        "a timeline went before {could_go:?}"
                    );
                }
            }
            self.under_way.push((self.step + self.rng.u64(..=self.weather.longest_read), request));
            assert!(self.under_way.len() <= self.concurrency);
        }
    }

    fn projects_that_could_go(&self) -> BTreeSet<Text> {
        let reads_of = |project: &Text| {
            let is_its = |id: &Text| self.cloud[id].row.project_id == *project;
            self.under_way.iter().filter(|(_, read)| matches!(read, ReadRequest::Stack(id, _) if is_its(id))).count()
        };
        let waiting = self.scheduler.queue.waiting().filter(|claim| claim.need.is_urgent());
        let mut projects: BTreeSet<Text> = waiting.map(|claim| claim.project_id.clone()).collect();
        projects.retain(|project| reads_of(project) < (self.concurrency - 1).max(1));
        projects
    }

    fn end_read(&mut self, request: ReadRequest) {
        let (now, has_failed) = (self.now(), self.chance(self.weather.failures));
        if let ReadRequest::QuickEndings(list, since) = request {
            let is_in_it =
                |real: &&Real| real.ended_at.is_some() && real.list() == list && real.row.started_at >= since;
            let rows = self.cloud.values().filter(is_in_it).map(|real| real.row.clone()).collect();
            return self.scheduler.quick_endings_listed(list, (!has_failed).then_some(rows), now);
        }
        let ReadRequest::Stack(id, kind) = request else {
            let is_recent = |real: &&Real| real.ended_at.is_some_and(|end| now.cloud.since(end) < limits(1).failed_for);
            let rows = self.cloud.values().filter(is_recent).map(|real| real.row.clone()).collect();
            return self.scheduler.ended_stacks_listed((!has_failed).then_some(rows), now);
        };
        let has_more_timeline = self.chance(50);
        let real = self.cloud.get_mut(&id).unwrap();
        let outcome = if has_failed || (real.is_broken && real.ended_at.is_none()) {
            Outcome::Failed
        } else if real.is_purged {
            Outcome::Gone
        } else if real.is_part {
            Outcome::OfNoInterest
        } else if real.is_broken {
            Outcome::Partial(real.summary(now.cloud, Some(Lack::Tree)))
        } else if kind == ReadKind::WalkForVerdict {
            Outcome::Changed(real.summary(now.cloud, Some(Lack::Evidence)))
        } else {
            Outcome::Unchanged(real.summary(now.cloud, has_more_timeline.then_some(Lack::Timeline)))
        };
        if kind != ReadKind::FillTimeline {
            real.known_in = Some(self.scheduler.poll);
            if !matches!(outcome, Outcome::Failed) {
                real.is_accounted_for = real.is_part || real.ended_at.is_some();
                real.end_read_of = real.ended_at.map(|_| real.row.started_at);
            }
        }
        // A timeline is filled in the tree that is already known, so it never brings news of an ending.
        let is_new_end = real.ended_at.is_some() && real.end_read_of != Some(real.row.started_at);
        let is_news_by_timeline =
            kind == ReadKind::FillTimeline && (is_new_end || real.ended_at.is_some() != real.is_accounted_for);
        self.scheduler.read_ended(&id, if is_news_by_timeline { Outcome::Failed } else { outcome }, now);
    }

    fn check_that_each_is_judged_or_late(&self) {
        let lag_in_polls = self.scheduler.lag(self.now()).as_secs() / (5 * STEPS_PER_POLL);
        for (id, real) in self.cloud.iter().filter(|(_, real)| real.ended_at.is_none() && !real.is_part) {
            let stack = &self.scheduler.stacks[id];
            let age = self.scheduler.poll - real.known_in.unwrap();
            assert!(age <= GRACE_POLLS + lag_in_polls, "{id} is {age} polls old, and the lag is {lag_in_polls}");
            let is_current = stack.standing(self.scheduler.poll) == Standing::Current;
            assert!(!is_current || age <= GRACE_POLLS, "{id} is {age} polls old, and counts as current");
            assert!(!is_current || !real.is_broken, "{id} cannot be read, and counts as current");
        }
    }

    /// An alert resolves when its stack is neither reported nor held in doubt, or has a current report of its end.
    fn check_that_nothing_ends_without_the_clouds_word(&mut self) {
        let standings: BTreeMap<&Text, Standing> = self.scheduler.standings().collect();
        for id in &self.was_shown {
            let real = &self.cloud[id];
            let is_dropped = standings.get(id).is_none_or(|standing| *standing == Standing::Hidden);
            let reads_as_ended = real.ended_at.is_some() && standings.get(id) == Some(&Standing::Current);
            assert!(!(is_dropped || reads_as_ended) || real.is_accounted_for, "{id} has ended without Heat's word");
        }
        let shown =
            standings.into_iter().filter(|(_, standing)| matches!(standing, Standing::Current | Standing::Stale));
        self.was_shown = shown.map(|(id, _)| id.clone()).collect();
    }

    /// Once its list has covered the start of an action that has ended, that end has been read or is owed a read.
    fn check_that_no_ending_is_passed_over(&mut self) {
        let now = self.now().cloud;
        for (id, real) in self.cloud.iter().filter(|(_, real)| real.ended_at.is_some() && !real.is_part) {
            let began = real.row.started_at;
            let is_news = now.since(began) < limits(1).failed_for;
            if is_news && !real.is_purged && began < self.scheduler.quick.covered_until(real.list()) {
                let state = self.scheduler.stacks.get(id).map(|stack| stack.state);
                let is_owed = matches!(state, Some(State::ToScreen { .. } | State::Left(_)));
                assert!(real.end_read_of == Some(began) || is_owed, "the end of {id} was passed over: {state:?}");
                self.quick_endings_checked += u64::from(real.ended_at == Some(began));
            }
        }
    }

    fn check_that_what_is_kept_is_bounded(&self) {
        let now = self.now().cloud;
        for (id, stack) in &self.scheduler.stacks {
            // Once as a recent ending, once while it waits to be screened, and once as screened.
            let is_news = self.cloud[id].ended_at.is_none_or(|end| now.since(end) < 4 * limits(1).failed_for);
            let is_owed_a_read = stack.reading.is_some() || matches!(stack.state, State::Left(_));
            let was_just_read = self.cloud[id].known_in.is_none_or(|poll| self.scheduler.poll - poll <= 62);
            assert!(is_news || is_owed_a_read || was_just_read, "{id} is kept for no reason: {:?}", stack.state);
        }
        let waiting: Vec<&Text> = self.scheduler.queue.waiting().map(|claim| &claim.id).collect();
        assert_eq!(waiting.len(), waiting.iter().collect::<BTreeSet<_>>().len(), "a stack waits twice");
    }

    fn check_that_no_project_waits_behind_another(&mut self, served: Text, could_go: BTreeSet<Text>) {
        self.passed_over_for.retain(|project, _| could_go.contains(project) && *project != served);
        for project in could_go.into_iter().filter(|project| *project != served) {
            let is_first_time = self.passed_over_for.entry(project.clone()).or_default().insert(served.clone());
            assert!(is_first_time, "project {served} has had two turns while {project} waited");
        }
    }
}

impl Real {
    /// The list that shows its ending.
    fn list(&self) -> List {
        match (self.row.is_nested, self.row.fingerprint) {
            (true, _) => List::Nested,
            (false, 0) => List::Created,
            (false, _) => List::Changed,
        }
    }

    fn summary(&self, now: Time, lacks: Option<Lack>) -> Summary {
        let stalled_at = Some(self.row.started_at + Duration::from_secs(900));
        let outlook = Outlook { stalled_at, ..Outlook::default() };
        Summary {
            verdict: if self.ended_at.is_some() { Verdict::Completed } else { outlook.verdict_at(now) },
            outlook,
            observed_at: now,
            listed_start: self.row.started_at,
            ended_at: self.ended_at,
            nearest_deadline: Some(self.row.started_at + Duration::from_secs(3600)),
            is_settled: true,
            lacks,
        }
    }
}

#[test]
fn the_promises_hold_for_any_seed() {
    let seeds = std::env::var("SEEDS").map_or(6, |count| count.parse().unwrap());
    let mut quick_endings_checked = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        (0..STEPS).for_each(|_| simulation.take_step());
        quick_endings_checked += simulation.quick_endings_checked;

        // Once the cloud is calm and every stack has ended, nothing is left.
        simulation.weather = Weather { births: 0, failures: 0, outages: 0, longest_read: 0 };
        for _ in 0..STEPS / 2 {
            let now = simulation.now().cloud;
            for real in simulation.cloud.values_mut() {
                real.ended_at.get_or_insert(now);
                real.is_purged = true;
            }
            simulation.take_step();
        }
        let scheduler = &simulation.scheduler;
        assert_eq!((scheduler.stacks.len(), scheduler.has_caught_up(), scheduler.is_poll_done()), (0, true, true));
    }
    assert!(quick_endings_checked > 0);
}
