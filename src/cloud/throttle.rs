//! The request budget for one service: a rate, a number at once, and less of both while it struggles.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

/// A reply slower than this means that the service is busy.
const SLOW_REPLY: Duration = Duration::from_secs(2);
const MAX_SLOWDOWN: f64 = 16.0;
const MAX_PAUSE: Duration = Duration::from_secs(15 * 60);
/// A longer pause fails the request instead, so that the daemon can say that it is blind.
const MAX_WAIT_FOR_PAUSE: Duration = Duration::from_secs(3);

/// The service is being left alone for longer than a request should wait.
#[derive(Debug)]
pub struct Paused;

pub struct Throttle {
    slots: Semaphore,
    gap: Duration,
    pace: Mutex<Pace>,
}

struct Pace {
    /// When the requests let through so far have all been paid for.
    paid_until: Instant,
    paused_until: Instant,
    slowdown: f64,
}

impl Throttle {
    pub fn new(per_second: usize, at_once: usize) -> Self {
        let now = Instant::now();
        Self {
            slots: Semaphore::new(at_once),
            gap: Duration::from_secs_f64(1.0 / per_second as f64),
            pace: Mutex::new(Pace { paid_until: now, paused_until: now, slowdown: 1.0 }),
        }
    }

    /// Waits for a turn, which lasts as long as the permit.
    pub async fn turn(&self) -> Result<Option<SemaphorePermit<'_>>, Paused> {
        let permit = self.slots.acquire().await.ok();
        let start = {
            let mut pace = self.pace.lock();
            // A second's worth may go in one burst, but not to a service that struggles.
            let burst = if pace.slowdown > 1.0 { Duration::ZERO } else { Duration::from_secs(1) - self.gap };
            let due = pace.paid_until.max(Instant::now());
            if pace.paused_until <= Instant::now() + MAX_WAIT_FOR_PAUSE {
                pace.paid_until = due + self.gap.mul_f64(pace.slowdown);
            }
            due.checked_sub(burst).unwrap_or(due)
        };
        loop {
            let paused_until = self.pace.lock().paused_until;
            let now = Instant::now();
            if paused_until > now + MAX_WAIT_FOR_PAUSE {
                return Err(Paused);
            }
            let go = start.max(paused_until);
            if go <= now {
                return Ok(permit);
            }
            sleep_until(go).await;
        }
    }

    pub fn note(&self, latency: Duration, is_outage: bool) {
        let mut pace = self.pace.lock();
        let factor = if is_outage || latency > SLOW_REPLY { 2.0 } else { 0.8 };
        pace.slowdown = (pace.slowdown * factor).clamp(1.0, MAX_SLOWDOWN);
    }

    pub fn pause(&self, length: Duration) {
        let mut pace = self.pace.lock();
        pace.paused_until = pace.paused_until.max(Instant::now() + length.min(MAX_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn millis_for(throttle: &Throttle, requests: usize) -> u128 {
        let start = Instant::now();
        for _ in 0..requests {
            drop(throttle.turn().await.unwrap());
        }
        start.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn one_seconds_worth_goes_at_once_and_the_rest_at_the_rate() {
        let throttle = Throttle::new(10, 4);
        assert_eq!(millis_for(&throttle, 10).await, 0);
        assert_eq!(millis_for(&throttle, 20).await, 2000);
    }

    #[tokio::test(start_paused = true)]
    async fn slow_replies_slow_us_and_quick_ones_undo_it() {
        let throttle = Throttle::new(10, 4);
        throttle.note(Duration::from_secs(5), false);
        throttle.note(Duration::ZERO, true);
        assert_eq!(millis_for(&throttle, 11).await, 4000);
        (0..10).for_each(|_| throttle.note(Duration::ZERO, false));
        assert_eq!(millis_for(&throttle, 6).await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_short_pause_is_waited_out_and_a_long_one_reported() {
        let throttle = Throttle::new(10, 4);
        throttle.pause(Duration::from_secs(2));
        assert_eq!(millis_for(&throttle, 1).await, 2000);
        throttle.pause(Duration::from_secs(86_400));
        assert!(throttle.turn().await.is_err());
        tokio::time::advance(MAX_PAUSE).await;
        assert_eq!(millis_for(&throttle, 1).await, 0);
    }
}
