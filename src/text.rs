//! Text from outside, made safe to show once, where it enters.

mod output;
mod urls;

use std::borrow::{Borrow, Cow};
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use arcstr::ArcStr;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::output::redacted_tail;

/// Room for the longest path that Heat allows: six names of 255 characters.
const MAX_CHARS: usize = 2000;
const MAX_REASON_CHARS: usize = 300;

/// One bounded line with no control characters. Cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(ArcStr);

impl Text {
    pub fn new(raw: impl AsRef<str>) -> Self {
        Self(ArcStr::from(&*printable(raw.as_ref(), MAX_CHARS)))
    }

    /// For words that many stacks repeat, such as resource names and types: all share one copy.
    pub fn shared(raw: &str) -> Self {
        static POOL: LazyLock<Mutex<HashSet<Text>>> = LazyLock::new(Mutex::default);
        let clean = printable(raw, MAX_CHARS);
        let mut pool = POOL.lock();
        if let Some(known) = pool.get(&*clean) {
            return known.clone();
        }
        if pool.len() == pool.capacity() {
            pool.retain(|text| ArcStr::strong_count(&text.0).is_some_and(|owners| owners > 1));
            // Leaves room for as many again, so that the sweeps cost a constant for each word.
            let kept = pool.len();
            pool.reserve(kept);
        }
        let text = Self(ArcStr::from(&*clean));
        pool.insert(text.clone());
        text
    }

    /// For free text, such as a status reason. A URL in it may be signed, so only its host is kept.
    pub fn reason(raw: &str) -> Self {
        let words = raw.split_whitespace().take(MAX_REASON_CHARS).collect::<Vec<_>>();
        Self(ArcStr::from(&*printable(&urls::without_secrets(&words), MAX_REASON_CHARS)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Cuts `text` to `max` characters, the last of them an ellipsis.
pub fn shorten(text: &str, max: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max) {
        None => text.into(),
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect::<String>().into(),
    }
}

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    // Only a NUL cannot be quoted.
    shlex::try_quote(text).unwrap_or(Cow::Borrowed("''"))
}

/// A shell command in which each word stays one word, whoever wrote it.
pub fn shell_command(words: &[&str]) -> Text {
    Text::shared(&words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
}

pub fn is_uuid(text: &str) -> bool {
    text.len() == 36 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// Controls, and the invisible marks that reorder or break a line.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Escapes rather than drops, so that two names which differ still do.
fn printable(raw: &str, max: usize) -> Cow<'_, str> {
    if !raw.contains(is_unprintable) {
        return shorten(raw, max);
    }
    let mut escaped = String::new();
    for c in raw.chars().take(max + 1) {
        if is_unprintable(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    shorten(&escaped, max).into_owned().into()
}

impl Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        Self::new(raw)
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        Self::new(raw)
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_stay_visible_text() {
        assert_eq!(Text::new("a\x1b[2J\nb\u{202e}é \"%"), "a\\u{1b}[2J\\nb\\u{202e}é \"%");
    }

    #[test]
    fn a_reason_keeps_only_the_host_of_a_url() {
        let reason = "POST\nhttps://me:pw@heat:8000/v1/signal?Signature=abc failed, url: /v1/x?temp_url_sig=d why?";
        assert_eq!(Text::reason(reason), "POST https://heat:8000/… failed, url: /… why?");
    }

    #[test]
    fn shared_words_are_one_copy() {
        assert!(ArcStr::ptr_eq(&Text::shared("kube_masters").0, &Text::shared("kube_masters").0));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_becomes_one_stable_bounded_line(raw in prop::collection::vec(any::<char>(), 0..2500)) {
            let raw = String::from_iter(raw);
            for text in [Text::new(&raw), Text::reason(&raw)] {
                prop_assert!(!text.contains(is_unprintable) && text.chars().count() <= MAX_CHARS);
                prop_assert_eq!(&Text::new(&text), &text);
                prop_assert_eq!(shlex::split(&shell_word(&text)), Some(vec![text.to_string()]));
            }
        }
    }
}
