//! Types of setting that check themselves, and read what people really type.

use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use url::Url;
use wildmatch::WildMatch;

const MAX_LIST_ITEMS: usize = 10_000;
const MAX_SPAN: Duration = Duration::from_secs(3660 * 86_400);

/// A duration with its unit, of at least `MIN_MS` milliseconds and at most ten years.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span<const MIN_MS: u64 = 0>(pub Duration);

impl<const MIN_MS: u64> Span<MIN_MS> {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }
}

impl<const MIN_MS: u64> std::str::FromStr for Span<MIN_MS> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // In lower case "5M" is five minutes, as meant, and not five months.
        let span = humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
            format!("{text:?} is not a duration; write it with a unit, such as \"30s\", \"5m\" or \"2h\"")
        })?;
        let least = Duration::from_millis(MIN_MS);
        if span < least || span > MAX_SPAN {
            return Err(format!("{text:?} is out of range; use {} to 10 years", humantime::format_duration(least)));
        }
        Ok(Self(span))
    }
}

impl<'de, const MIN_MS: u64> Deserialize<'de> for Span<MIN_MS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(Error::custom)
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count<const MIN: usize, const MAX: usize>(pub usize);

impl<'de, const MIN: usize, const MAX: usize> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let count = text.trim().parse().ok().filter(|count| (MIN..=MAX).contains(count));
        count
            .map(Self)
            .ok_or_else(|| Error::custom(format!("{text:?} will not do; use a whole number from {MIN} to {MAX}")))
    }
}

/// A part of a whole, written as `0.25`, `"1/4"` or `"25%"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share(pub f64);

impl Share {
    /// Rounded to the second, so that a third of an hour is 20 minutes.
    pub fn of(self, whole: Duration) -> Duration {
        Duration::from_secs_f64((whole.as_secs_f64() * self.0).round())
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = |part: &str| part.trim().parse::<f64>().ok();
        let share = match (text.split_once('/'), text.trim().strip_suffix('%')) {
            (Some((part, whole)), _) => number(part).zip(number(whole)).map(|(part, whole)| part / whole),
            (_, Some(percent)) => number(percent).map(|percent| percent / 100.0),
            _ => number(&text),
        };
        share.filter(|share| (0.0..=1.0).contains(share)).map(Self).ok_or_else(|| {
            Error::custom(format!("{text:?} is not a share; write one from 0 to 1, such as 0.25, \"1/4\" or \"25%\""))
        })
    }
}

/// An array, or one string with commas, which is all that an environment variable can hold.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = config::Value::deserialize(deserializer)?;
        let items = match value.kind {
            config::ValueKind::Array(items) => items,
            config::ValueKind::String(text) => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
            }
            _ => vec![value],
        };
        if items.len() > MAX_LIST_ITEMS {
            return Err(Error::custom(format!("the list is over the limit of {MAX_LIST_ITEMS} items; shorten it")));
        }
        items.into_iter().map(T::deserialize).collect::<Result<_, _>>().map(Self).map_err(Error::custom)
    }
}

/// A name in which `*` stands for any run of characters and `?` for one.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern(WildMatch);

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        Self(WildMatch::new(pattern))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// It has the form of a Keystone id.
    pub fn is_id(&self) -> bool {
        let chars = self.0.pattern_chars();
        chars.len() >= 32 && chars.iter().all(|c| c.is_ascii_hexdigit() || *c == '-')
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|pattern| Self::new(&pattern))
    }
}

/// An http or https address with no credentials, query or trailing slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpUrl(Url);

impl HttpUrl {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// This address with more path segments, each of them percent-encoded.
    pub fn with(&self, segments: &[&str]) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }
}

impl std::str::FromStr for HttpUrl {
    type Err = &'static str;

    /// The errors do not quote the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text.trim().trim_end_matches('/')).ok();
        let url = url
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
            .ok_or("it is not an http or https URL; write it like http://host:port")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err("the URL holds credentials or a query; give only the scheme, host, port and path");
        }
        Ok(Self(url))
    }
}

impl Display for HttpUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl<'de> Deserialize<'de> for HttpUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(Error::custom)
    }
}

/// One of an enum's snake_case names, in any letter case and with hyphens if need be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Word<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?.trim().to_lowercase().replace('-', "_");
        T::deserialize(word.into_deserializer()).map(Self)
    }
}
