//! The scale that the bars share.

use std::time::Duration;

use crate::time::Time;

/// The page's grid has as many columns.
const DIVISIONS: u32 = 4;
/// Seconds between two ticks.
const ROUND_STEPS: [u64; 21] =
    [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 2700, 3600, 5400, 7200, 14_400, 21_600];
const HALF_DAY: u64 = 43_200;
/// A deadline that would squeeze all that has happened into less than this part of the width is left off the scale.
const LEAST_PART: u32 = 6;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub start: Time,
    /// The last read, or the end of the action.
    pub now: Time,
    pub deadline: Option<Time>,
    pub is_running: bool,
    step: Duration,
}

impl Axis {
    pub(super) fn new(start: Time, now: Time, deadline: Option<Time>, is_running: bool) -> Self {
        let elapsed = now.since(start);
        let allowed = deadline.map(|deadline| deadline.since(start)).filter(|allowed| *allowed <= elapsed * LEAST_PART);
        // Heat acts on a timeout a moment late, which is no reason for a coarser scale.
        let length = allowed.filter(|allowed| elapsed <= *allowed + *allowed / 100).unwrap_or(elapsed);
        let least = length.as_secs().div_ceil(DIVISIONS.into());
        let step = ROUND_STEPS.into_iter().find(|step| *step >= least).unwrap_or(least.next_multiple_of(HALF_DAY));
        Self { start, now, deadline, is_running, step: Duration::from_secs(step) }
    }

    /// From 0 to 100.
    pub fn percent(&self, time: Time) -> f64 {
        (100.0 * time.since(self.start).div_duration_f64(self.step * DIVISIONS)).min(100.0)
    }

    pub fn covers(&self, time: Time) -> bool {
        time.since(self.start) <= self.step * DIVISIONS
    }

    /// How long after the start each tick is.
    pub fn ticks(&self) -> impl Iterator<Item = Duration> {
        (0..=DIVISIONS).map(|number| self.step * number)
    }
}
