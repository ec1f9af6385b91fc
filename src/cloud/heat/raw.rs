//! Reads the parts of a reply that tenants shape, in place. A tree of JSON values can take 70 times the reply's size.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// No name, address or number that we look for is longer.
const MAX_TEXT_BYTES: usize = 64 * 1024;

/// A JSON value that is still a slice of its reply. One of the wrong type is as good as none.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] &'a RawValue);

impl Default for Raw<'_> {
    fn default() -> Self {
        Self(RawValue::NULL)
    }
}

impl<'a> Raw<'a> {
    pub fn is_null(self) -> bool {
        self.0.get() == "null"
    }

    pub fn is_object(self) -> bool {
        self.0.get().starts_with('{')
    }

    /// As it was sent, with its quotes and escapes.
    pub fn json(self) -> &'a str {
        self.0.get()
    }

    /// This value, unless it is null.
    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let json = Some(self.0.get()).filter(|json| json.len() <= MAX_TEXT_BYTES)?;
        let inner = json.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
    }

    /// A finite number that is not negative. Templates give numbers as strings too.
    pub fn number(self) -> Option<f64> {
        let number: f64 = self.text().as_deref().unwrap_or(self.0.get()).trim().parse().ok()?;
        (number.is_finite() && number >= 0.0).then_some(number)
    }

    /// These fields of an object, in one pass. A missing one is null.
    pub fn pick<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let mut found = [Self::default(); N];
        self.each_field(|name, value| {
            if let Some(at) = names.iter().position(|&wanted| wanted == name) {
                found[at] = value;
            }
        });
        found
    }

    pub fn each_field(self, mut visit: impl FnMut(&str, Self)) {
        if self.is_object() {
            self.each(|name, value| visit(&name.text().unwrap_or_default(), value));
        }
    }

    pub fn each_item(self, mut visit: impl FnMut(Self)) {
        if self.0.get().starts_with('[') {
            self.each(|_, item| visit(item));
        }
    }

    /// The first `most` strings of a list.
    pub fn first_texts<T>(self, most: usize, convert: impl Fn(&str) -> T) -> Vec<T> {
        let mut kept = Vec::new();
        self.each_item(|item| {
            if kept.len() < most {
                kept.extend(item.text().map(|text| convert(&text)));
            }
        });
        kept
    }

    fn each(self, visit: impl FnMut(Self, Self)) {
        // This cannot fail: the slice was checked when it was cut from the reply.
        let _ = self.0.deserialize_any(Each(visit));
    }
}

/// Hands on each name and value of an object, or each item of a list.
struct Each<F>(F);

impl<'a, F: FnMut(Raw<'a>, Raw<'a>)> Visitor<'a> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
        while let Some((name, value)) = fields.next_entry()? {
            self.0(name, value);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.0(Raw::default(), item);
        }
        Ok(())
    }
}

/// What is kept of a raw value. As a field of a reply, it is wrapped in [`Kept`].
pub trait FromRaw {
    fn from_raw(raw: Raw) -> Self;
}

#[derive(Default)]
pub struct Kept<T>(pub T);

impl<'de, T: FromRaw> Deserialize<'de> for Kept<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Raw::deserialize(deserializer).map(|raw| Self(T::from_raw(raw)))
    }
}

#[cfg(test)]
pub fn kept<T: FromRaw>(json: impl ToString) -> T {
    serde_json::from_str::<Kept<T>>(&json.to_string()).unwrap().0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_values_hide_nothing_beside_them() {
        let (deep, huge) = ("[".repeat(5000) + &"]".repeat(5000), "9".repeat(400));
        let json = format!(
            r#"{{"deep": {deep}, "huge": {huge}, "n\u0061me": "a\"b", "count": " 3", "list": ["x", 1, "y", "z"]}}"#
        );
        let raw: Raw = serde_json::from_str(&json).unwrap();
        let [deep, huge, name, count, list, absent] = raw.pick(["deep", "huge", "name", "count", "list", "absent"]);
        assert_eq!((deep.text(), huge.number(), count.number()), (None, None, Some(3.0)));
        assert_eq!(name.text().unwrap(), "a\"b");
        assert_eq!(list.first_texts(2, str::to_owned), ["x", "y"]);
        assert!(absent.is_null() && list.pick(["x"])[0].is_null());
    }
}
