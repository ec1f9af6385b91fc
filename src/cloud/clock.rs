//! Heat's clock. Deadlines are in its time, so a skewed or jumping clock on this host changes no verdict.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::time::Time;

/// A `Date` header is cut to the second, and is a moment old on arrival.
const TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Clock {
    anchor: Mutex<Option<(Time, Instant)>>,
}

impl Clock {
    /// This host's time until Heat has answered once.
    pub fn now(&self) -> Time {
        self.anchor.lock().map_or_else(Time::now, |(time, at)| time + at.elapsed())
    }

    /// Heat's clock less this host's, in seconds, once Heat has answered.
    pub fn skew(&self) -> Option<i64> {
        let skew = self.anchor.lock().map(|(time, at)| (time + at.elapsed()).unix() - Time::now().unix())?;
        Some(if skew.unsigned_abs() > TOLERANCE.as_secs() { skew } else { 0 })
    }

    /// Takes the `Date` header of a reply that took `latency` to come.
    pub fn set(&self, header: &str, latency: Duration) {
        let Some(stated) = parse_http_date(header) else { return };
        let mut anchor = self.anchor.lock();
        let agrees = |(time, at): (Time, Instant)| {
            let ours = time + at.elapsed();
            stated <= ours && ours.since(stated) <= TOLERANCE + latency
        };
        if !anchor.is_some_and(agrees) {
            *anchor = Some((stated, Instant::now()));
        }
    }
}

pub fn parse_http_date(header: &str) -> Option<Time> {
    let timestamp = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(header).ok()?;
    Some(Time::from_unix(timestamp.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_runs_on_from_heats_date_and_ignores_a_slow_replys() {
        let clock = Clock::default();
        clock.set("Sat, 31 Jan 2026 16:00:00 GMT", Duration::ZERO);
        tokio::time::advance(Duration::from_secs(90)).await;
        clock.set("Sat, 31 Jan 2026 16:01:20 GMT", Duration::from_secs(10));
        clock.set("yesterday", Duration::ZERO);
        assert_eq!(clock.now().to_string(), "2026-01-31T16:01:30Z");
        clock.set("Sat, 31 Jan 2026 15:00:00 GMT", Duration::ZERO);
        assert_eq!(clock.now().to_string(), "2026-01-31T15:00:00Z");
    }
}
