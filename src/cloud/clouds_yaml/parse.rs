//! Reads the options that we use from clouds.yaml. Each is taken as typed, so that a password of `007` is no number.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use super::Options;

const TEXTS: &str = "auth_type auth_plugin auth_url username user_name user_id password user_domain_name user_domain_id \
                     project_name project_id tenant_name tenant_id project_domain_name project_domain_id domain_name \
                     domain_id default_domain application_credential_id application_credential_name \
                     application_credential_secret system_scope trust_id passcode cacert cert key verify insecure \
                     profile cloud name";
/// These follow a service's type.
const TEXT_ENDINGS: [&str; 4] = ["_endpoint_override", "_endpoint", "_service_type", "_service_name"];
/// These may be lists, and may follow a service's type.
const LIST_ENDINGS: [&str; 2] = ["interface", "region_name"];

/// A cloud, its `auth` section, one of its regions, or that region's `values`.
#[derive(Clone, Default)]
pub struct Entry {
    pub options: Options,
    pub auth: Option<Box<Entry>>,
    pub regions: Option<Vec<Entry>>,
    pub values: Option<Box<Entry>>,
}

impl Entry {
    /// Fills what this entry leaves out from `base`, within `auth` too.
    pub fn over(mut self, mut base: Self) -> Self {
        self.auth = Some(Box::new(self.auth.unwrap_or_default().over_shallowly(*base.auth.take().unwrap_or_default())));
        self.over_shallowly(base)
    }

    /// As YAML's `<<` merges.
    fn over_shallowly(self, base: Self) -> Self {
        Self {
            options: base.options.into_iter().chain(self.options).collect(),
            auth: self.auth.or(base.auth),
            regions: self.regions.or(base.regions),
            values: self.values.or(base.values),
        }
    }
}

/// The parser's messages may quote a value, so an error gives only the place.
pub fn clouds(text: &str) -> Result<BTreeMap<String, Entry>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(alias = "public-clouds", alias = "public_clouds")]
        clouds: Option<BTreeMap<String, Entry>>,
    }
    let place = |error: &serde_yaml::Error| {
        error.location().map(|at| format!("at line {}, column {}, ", at.line(), at.column())).unwrap_or_default()
    };
    serde_yaml::from_str::<IgnoredAny>(text)
        .map_err(|error| anyhow!("{}check the indentation (spaces, not tabs) and quotes", place(&error)))?;
    let file: Option<File> =
        serde_path_to_error::deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
            let key = if error.path().iter().len() == 0 { "the file".to_owned() } else { error.path().to_string() };
            anyhow!(
                "{}{key} has the wrong form; check its indentation, and quote a value that begins with [ or {{",
                place(error.inner())
            )
        })?;
    Ok(file.and_then(|file| file.clouds).unwrap_or_default())
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("options")
    }

    fn visit_unit<E>(self) -> Result<Entry, E> {
        Ok(Entry::default())
    }

    /// A region that is given by its name alone.
    fn visit_str<E>(self, name: &str) -> Result<Entry, E> {
        Ok(Entry { options: [("name".to_owned(), name.to_owned())].into(), ..Entry::default() })
    }

    fn visit_u64<E: de::Error>(self, name: u64) -> Result<Entry, E> {
        self.visit_str(&name.to_string())
    }

    /// The list in `<<: [*first, *second]`.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Entry, A::Error> {
        let mut entry = Entry::default();
        while let Some(next) = list.next_element()? {
            entry = entry.over_shallowly(next);
        }
        Ok(entry)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entry, A::Error> {
        let (mut entry, mut inherited) = (Entry::default(), Entry::default());
        while let Some(key) = map.next_key::<String>()? {
            let key = key.to_lowercase().replace('-', "_").replace("endpoint_type", "interface");
            let ends_in = |endings: &[&str]| endings.iter().any(|ending| key.ends_with(ending));
            match key.as_str() {
                "<<" => inherited = map.next_value()?,
                "auth" => entry.auth = map.next_value()?,
                "regions" => entry.regions = map.next_value()?,
                "values" => entry.values = map.next_value()?,
                _ if ends_in(&LIST_ENDINGS) => {
                    let words = joined(&map.next_value()?).ok_or_else(|| de::Error::custom("not a list of words"))?;
                    entry.options.extend((!words.is_empty()).then_some((key, words)));
                }
                _ if ends_in(&TEXT_ENDINGS) || TEXTS.split(' ').any(|known| known == key) => {
                    entry.options.extend(map.next_value::<Option<String>>()?.map(|text| (key, text)));
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(entry.over_shallowly(inherited))
    }
}

fn joined(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(word) => Some(word.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Sequence(words) => Some(words.iter().map(joined).collect::<Option<Vec<_>>>()?.join(",")),
        _ => None,
    }
}
