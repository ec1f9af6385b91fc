//! A stack's `resource_registry`, which says what an aliased type really is.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::resources::harmless_type;
use super::{Heat, StackRef, lenient};
use crate::cloud::Result;
use crate::text::Text;

/// Longer chains are taken for loops.
const MAX_CHAIN: usize = 16;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Value>")]
pub struct Registry {
    /// Sorted, which puts a glob before the exact names that it covers.
    aliases: Box<[(Text, Text)]>,
    /// Entries for single resources, by a pattern of their name. They nest as the stacks do.
    resources: Box<[(Text, Registry)]>,
}

impl From<BTreeMap<String, Value>> for Registry {
    fn from(entries: BTreeMap<String, Value>) -> Self {
        let (mut aliases, mut resources) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            match value {
                Value::String(target) if key != "hooks" => aliases.push((harmless_type(&key), harmless_type(&target))),
                Value::Object(inner) => {
                    let inner = Self::from(inner.into_iter().collect::<BTreeMap<_, _>>());
                    if key == "resources" {
                        resources.extend(inner.resources)
                    } else {
                        resources.push((key.into(), inner))
                    }
                }
                _ => {}
            }
        }
        Self { aliases: aliases.into(), resources: resources.into() }
    }
}

impl Registry {
    /// The real type of the resource at `path`, if it is not the written one.
    pub fn resolve(&self, path: &[&str], written: &str) -> Option<Text> {
        let mut real: Option<Text> = None;
        for _ in 0..MAX_CHAIN {
            let current = real.as_deref().unwrap_or(written);
            match self.for_resource(path, current).or_else(|| self.alias(current)) {
                Some(next) if next != current => real = Some(next),
                _ => break,
            }
        }
        real
    }

    fn for_resource(&self, path: &[&str], name: &str) -> Option<Text> {
        let Some((first, rest)) = path.split_first() else { return self.alias(name) };
        let mut matching = self.resources.iter().filter(|(pattern, _)| WildMatch::new(pattern).matches(first));
        matching.find_map(|(_, inner)| inner.for_resource(rest, name))
    }

    /// An exact name wins, then the longest glob.
    fn alias(&self, name: &str) -> Option<Text> {
        self.aliases.iter().rev().find_map(|(key, target)| match key.strip_suffix('*') {
            None => (key == &name).then(|| target.clone()),
            // Heat skips a glob for the very name that it maps to.
            Some(_) if target == &name => None,
            Some(prefix) => {
                let rest = name.strip_prefix(prefix)?;
                Some(
                    target
                        .strip_suffix('*')
                        .map_or_else(|| target.clone(), |stem| Text::shared(&format!("{stem}{rest}"))),
                )
            }
        })
    }
}

impl Heat<'_> {
    pub async fn registry(self, stack: &StackRef) -> Result<Registry> {
        #[derive(Deserialize)]
        struct Environment {
            #[serde(default, deserialize_with = "lenient")]
            resource_registry: Registry,
        }
        Ok(self.get_in::<Environment>(stack, "environment", &["environment"], &[]).await?.resource_registry)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn names_globs_chains_and_single_resources_resolve() {
        let registry: Registry = serde_json::from_value(json!({
            "My::*": "OS::Heat::*", "My::Step": "Site::Step", "Site::Step": "My::SoftwareDeployment",
            "resources": {"group": {"*": {"My::Step": "OS::Heat::None", "hooks": "pre-create"}}},
        }))
        .unwrap();
        assert_eq!(registry.resolve(&["a"], "My::Delay").unwrap(), "OS::Heat::Delay");
        assert_eq!(registry.resolve(&["a"], "My::Step").unwrap(), "OS::Heat::SoftwareDeployment");
        assert_eq!(registry.resolve(&["group", "0"], "My::Step").unwrap(), "OS::Heat::None");
        assert_eq!(registry.resolve(&["a"], "OS::Nova::Server"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_chain_of_aliases_is_followed_to_its_end_or_the_limit(length in 1..40_usize, is_loop: bool) {
            let next = |step: usize| if is_loop { (step + 1) % (length + 1) } else { (step + 1).min(length) };
            let entries: BTreeMap<_, _> = (0..=length).map(|step| (format!("T{step}"), format!("T{}", next(step)))).collect();
            let registry: Registry = serde_json::from_value(json!(entries)).unwrap();
            let end = (0..MAX_CHAIN).fold(0, |step, _| next(step));
            prop_assert_eq!(registry.resolve(&["x"], "T0"), Some(format!("T{end}").into()));
        }
    }
}
