//! How long each step takes when it succeeds, learned from completed stacks.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::store::Stored;
use crate::model::observation::{Run, UsualTimes};
use crate::model::report::{Kind, Verdict};
use crate::model::snapshot::Snapshot;
use crate::settings::MAX_SAMPLES;
use crate::text::Text;
use crate::time::Time;

const MAX_STEPS: usize = 20_000;
const MAX_STEPS_OF_ONE_SHAPE: usize = 2000;
/// A suggested allowance is the largest of these three.
const TIMES_THE_USUAL: u32 = 3;
const TIMES_THE_LONGEST: f64 = 1.5;
const LEAST_MINUTES: u32 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usual {
    /// By action and shape, such as `CREATE 5f0c…`.
    shapes: BTreeMap<Text, Arc<Shape>>,
    #[serde(skip)]
    min_samples: usize,
    #[serde(skip)]
    medians: BTreeMap<Text, Arc<UsualTimes>>,
    /// The completed actions in the snapshot that have been learned from.
    #[serde(skip)]
    learned: HashSet<(Text, Time)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Shape {
    learned_at: Time,
    steps: BTreeMap<Text, Step>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Step {
    /// None for a container.
    kind: Option<Kind>,
    /// One for each stack, oldest first.
    seconds: Vec<u32>,
}

#[derive(Serialize)]
pub struct Suggestion {
    pub path: Text,
    pub kind: Kind,
    pub samples: usize,
    pub usual_seconds: u32,
    pub longest_seconds: u32,
    pub wait_minutes: u32,
}

impl Stored for Usual {
    const VERSION: u64 = 1;

    fn shrink(&mut self) {
        let oldest = self.shapes.iter().min_by_key(|(_, shape)| shape.learned_at).map(|(key, _)| key.clone());
        if let Some(key) = oldest {
            self.shapes.remove(&key);
            self.medians.remove(&key);
        }
    }
}

fn key(run: &Run) -> Text {
    format!("{} {}", run.action, run.root.shape()).into()
}

fn median(seconds: &[u32]) -> u32 {
    let mut sorted = seconds.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() / 2).copied().unwrap_or(0)
}

impl Usual {
    pub fn set_min_samples(&mut self, min_samples: usize) {
        if std::mem::replace(&mut self.min_samples, min_samples) != min_samples {
            self.medians.clear();
        }
    }

    pub fn times(&mut self, run: &Run) -> Option<Arc<UsualTimes>> {
        let key = (!self.shapes.is_empty()).then(|| key(run))?;
        let steps = self.shapes.get(&key)?.steps.iter().filter(|(_, step)| step.seconds.len() >= self.min_samples);
        let times = self.medians.entry(key).or_insert_with(|| {
            Arc::new(UsualTimes { steps: steps.map(|(path, step)| (path.clone(), median(&step.seconds))).collect() })
        });
        (!times.steps.is_empty()).then(|| times.clone())
    }

    /// Returns whether anything was learned.
    pub fn take(&mut self, snapshot: &Snapshot) -> bool {
        let mut present = HashSet::new();
        let mut has_learned = false;
        for entry in snapshot.stacks.iter().filter(|entry| entry.report.verdict == Verdict::Completed) {
            let is_whole = |run: &&Run| run.root.branches().iter().all(|branch| branch.events.is_some());
            let Some(run) = entry.observation.as_ref().map(|observation| &observation.run).filter(is_whole) else {
                continue;
            };
            let action = (entry.report.stack.id.clone(), run.started_at);
            has_learned |= !self.learned.contains(&action) && self.learn(run);
            present.insert(action);
        }
        self.learned = present;
        has_learned
    }

    fn learn(&mut self, run: &Run) -> bool {
        let mut taken: BTreeMap<Text, Step> = BTreeMap::new();
        run.root.visit(&mut |place| {
            let resource = place.resource;
            // Such a name would match other paths in a suggested allowance.
            let is_wild = place.ancestors.iter().chain([&resource]).any(|each| each.name.contains(['*', '?']));
            if let (Some(began), Some(ended)) = (resource.began_at, resource.ended_at)
                && began >= run.started_at
                && resource.is_complete()
                && !is_wild
            {
                let step = taken.entry(place.step()).or_default();
                step.kind = (!resource.is_container()).then(|| resource.kind());
                step.seconds.push(u32::try_from(ended.since(began).as_secs()).unwrap_or(u32::MAX));
            }
        });
        if taken.is_empty() {
            return false;
        }
        let key = key(run);
        self.medians.remove(&key);
        let shape = Arc::make_mut(self.shapes.entry(key).or_default());
        shape.learned_at = run.ended_at.unwrap_or(run.started_at);
        for (path, members) in taken {
            if shape.steps.len() < MAX_STEPS_OF_ONE_SHAPE || shape.steps.contains_key(&path) {
                let step = shape.steps.entry(path).or_default();
                step.kind = members.kind;
                // Forty workers of one cluster are one sample, not forty.
                step.seconds.push(median(&members.seconds));
                step.seconds.drain(..step.seconds.len().saturating_sub(MAX_SAMPLES));
            }
        }
        while self.shapes.values().map(|shape| shape.steps.len()).sum::<usize>() > MAX_STEPS {
            self.shrink();
        }
        true
    }

    /// One for each step that waits for a signal or takes a minute. Where shapes share a path, the slowest decides.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let mut best: BTreeMap<(&Text, Kind), Suggestion> = BTreeMap::new();
        for (path, step) in self.shapes.values().flat_map(|shape| &shape.steps) {
            let (usual_seconds, longest_seconds) =
                (median(&step.seconds), step.seconds.iter().copied().max().unwrap_or(0));
            let is_worth_a_rule = |kind: &Kind| match kind {
                Kind::SoftwareDeployment | Kind::WaitCondition => true,
                Kind::Delay | Kind::Hook => false,
                _ => usual_seconds >= 60,
            };
            let Some(kind) = step.kind.filter(is_worth_a_rule).filter(|_| step.seconds.len() >= self.min_samples)
            else {
                continue;
            };
            let seconds = usual_seconds
                .saturating_mul(TIMES_THE_USUAL)
                .max((f64::from(longest_seconds) * TIMES_THE_LONGEST) as u32);
            let wait_minutes = seconds.div_ceil(60).max(LEAST_MINUTES);
            if best.get(&(path, kind)).is_none_or(|known| known.wait_minutes < wait_minutes) {
                let samples = step.seconds.len();
                best.insert(
                    (path, kind),
                    Suggestion { path: path.clone(), kind, samples, usual_seconds, longest_seconds, wait_minutes },
                );
            }
        }
        best.into_values().collect()
    }
}
