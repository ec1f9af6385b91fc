//! Instants in whole seconds, which is all that Heat records.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The end of the year 9998, which every formatter can still write.
const LATEST: i64 = 253_370_764_799;

/// Written as RFC 3339 in UTC. Arithmetic saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    #[cfg(test)]
    pub const EPOCH: Self = Self(0);

    pub fn from_unix(seconds: i64) -> Self {
        Self(seconds.clamp(0, LATEST))
    }

    /// This host's clock. Stacks are judged by Heat's: see `cloud::Clock`.
    pub fn now() -> Self {
        Self::from_unix(Timestamp::now().as_second())
    }

    pub fn unix(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_secs((self.0 - earlier.0).max(0).unsigned_abs())
    }

    /// In UTC, by a `strftime` pattern.
    pub fn format(self, pattern: &str) -> String {
        self.timestamp().strftime(pattern).to_string()
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0).unwrap_or(Timestamp::MAX)
    }
}

fn whole_seconds(span: Duration) -> i64 {
    i64::try_from(span.as_secs()).unwrap_or(LATEST).min(LATEST)
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, span: Duration) -> Self {
        Self::from_unix(self.0 + whole_seconds(span))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, span: Duration) -> Self {
        Self::from_unix(self.0 - whole_seconds(span))
    }
}

impl FromStr for Time {
    type Err = &'static str;

    /// Some OpenStack replies leave the zone out, and mean UTC.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>()
            .or_else(|_| text.parse::<civil::DateTime>().and_then(|civil| TimeZone::UTC.to_timestamp(civil)))
            .map(|timestamp| Self::from_unix(timestamp.as_second()))
            .map_err(|_| "expected a time such as 2026-01-31T16:31:00Z")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_each_form_that_openstack_writes() {
        for text in ["2026-01-31T16:31:00Z", "2026-01-31T16:31:00.000123", "2026-01-31T17:31:00+01:00"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2026-01-31T16:31:00Z");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_sum_can_be_written_and_read(start: i64, span: u64) {
            let time = Time::from_unix(start) + Duration::from_secs(span);
            prop_assert_eq!(time.to_string().parse(), Ok(time));
        }
    }
}
