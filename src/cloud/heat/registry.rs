//! A stack's `resource_registry`, which says what an aliased type really is.

use serde::Deserialize;
use wildmatch::WildMatch;

use super::raw::{FromRaw, Kept, Raw};
use super::resources::harmless_type;
use super::{Heat, StackRef};
use crate::cloud::{Limit, Result};
use crate::text::Text;

/// Longer chains are taken for loops.
const MAX_CHAIN: usize = 16;
const MAX_DEPTH: usize = 10;
/// Every resource is held against every wildcard, so there is far less room for those.
const ROOM: Room =
    Room { entries: 2000, bytes: 256 * 1024, globs: 100, patterns: 32, pattern_bytes: 256, is_short: false };

#[derive(Clone, Debug, Default)]
pub struct Registry {
    top: Scope,
    /// Some entries were left out, so a type that does not resolve may still be an alias.
    pub is_cut: bool,
}

/// The entries for a whole stack, or for one resource. They nest as the stacks do. Each list is sorted.
#[derive(Clone, Debug, Default)]
struct Scope {
    aliases: Vec<(Text, Text)>,
    /// By the prefix before the `*`.
    globs: Vec<(Text, Text)>,
    named: Vec<(Text, Scope)>,
    patterns: Vec<(WildMatch, Scope)>,
}

/// What may still be kept.
struct Room {
    entries: usize,
    bytes: usize,
    globs: usize,
    patterns: usize,
    pattern_bytes: usize,
    is_short: bool,
}

impl Room {
    fn take(&mut self, bytes: usize, is_glob: bool, is_pattern: bool) -> bool {
        let after = || {
            Some(Self {
                entries: self.entries.checked_sub(1)?,
                bytes: self.bytes.checked_sub(bytes)?,
                globs: self.globs.checked_sub(is_glob.into())?,
                patterns: self.patterns.checked_sub(is_pattern.into())?,
                pattern_bytes: self.pattern_bytes.checked_sub(if is_pattern { bytes } else { 0 })?,
                is_short: self.is_short,
            })
        };
        let Some(after) = after() else {
            self.is_short = true;
            return false;
        };
        *self = after;
        true
    }
}

impl FromRaw for Registry {
    fn from_raw(raw: Raw) -> Self {
        let mut room = ROOM;
        Self { top: Scope::read(raw, 0, &mut room), is_cut: room.is_short }
    }
}

impl Registry {
    /// The real type of the resource at `path`, if it is not the written one.
    pub fn resolve(&self, path: &[&str], written: &str) -> Option<Text> {
        let mut scopes = Vec::new();
        self.top.find(path, &mut scopes);
        let mut real: Option<Text> = None;
        for _ in 0..MAX_CHAIN {
            let current = real.as_deref().unwrap_or(written);
            match scopes.iter().find_map(|scope| scope.alias(current)).or_else(|| self.top.alias(current)) {
                Some(next) if next != current => real = Some(next),
                _ => break,
            }
        }
        real
    }
}

impl Scope {
    fn read(raw: Raw, depth: usize, room: &mut Room) -> Self {
        let mut scope = Self::default();
        raw.each_field(|key, value| {
            if value.is_object() {
                scope.add_resource(key, value, depth, room);
            } else if let Some(target) = value.text()
                && !matches!(key, "hooks" | "restricted_actions")
            {
                let prefix = key.strip_suffix('*');
                if room.take(key.len() + target.len(), prefix.is_some(), false) {
                    let list = if prefix.is_some() { &mut scope.globs } else { &mut scope.aliases };
                    list.push((harmless_type(prefix.unwrap_or(key)), harmless_type(&target)));
                }
            }
        });
        scope.aliases.sort();
        scope.globs.sort();
        scope.named.sort_by(|a, b| a.0.cmp(&b.0));
        scope.patterns.sort_by_cached_key(|(pattern, _)| pattern.to_string());
        scope
    }

    fn add_resource(&mut self, key: &str, value: Raw, depth: usize, room: &mut Room) {
        if depth == MAX_DEPTH {
            room.is_short = true;
            return;
        }
        let inner = Self::read(value, depth + 1, room);
        if key == "resources" {
            self.named.extend(inner.named);
            self.patterns.extend(inner.patterns);
            return;
        }
        // Most such entries hold only hooks.
        let is_empty =
            inner.aliases.is_empty() && inner.globs.is_empty() && inner.named.is_empty() && inner.patterns.is_empty();
        let is_pattern = key.contains(['*', '?']);
        if is_empty || !room.take(key.len(), false, is_pattern) {
            return;
        }
        if is_pattern {
            self.patterns.push((WildMatch::new(key), inner));
        } else {
            self.named.push((key.into(), inner));
        }
    }

    /// Adds the scopes for the resource at `path`, those that name it exactly first.
    fn find<'a>(&'a self, path: &[&str], found: &mut Vec<&'a Self>) {
        let Some((first, rest)) = path.split_first() else { return found.push(self) };
        let matching = self.patterns.iter().filter(|(pattern, _)| pattern.matches(first)).map(|(_, inner)| inner);
        for inner in look_up(&self.named, first).into_iter().chain(matching) {
            inner.find(rest, found);
        }
    }

    /// An exact name wins, then the longest glob.
    fn alias(&self, name: &str) -> Option<Text> {
        look_up(&self.aliases, name).cloned().or_else(|| {
            // Heat skips a glob for the very name that it maps to.
            self.globs.iter().rev().filter(|(_, target)| target != &name).find_map(|(prefix, target)| {
                let rest = name.strip_prefix(prefix.as_str())?;
                let joined = target.strip_suffix('*').map(|stem| Text::shared(&format!("{stem}{rest}")));
                Some(joined.unwrap_or_else(|| target.clone()))
            })
        })
    }
}

fn look_up<'a, T>(sorted: &'a [(Text, T)], name: &str) -> Option<&'a T> {
    sorted.binary_search_by(|(key, _)| key.as_str().cmp(name)).ok().map(|at| &sorted[at].1)
}

impl Heat<'_> {
    pub async fn registry(self, stack: &StackRef) -> Result<Registry> {
        #[derive(Deserialize)]
        struct Environment {
            #[serde(default)]
            resource_registry: Kept<Registry>,
        }
        let Environment { resource_registry: Kept(registry) } =
            self.get_in(stack, "environment", &["environment"], &[]).await?;
        if registry.is_cut {
            self.0.counters.cut(Limit::Registry);
        }
        Ok(registry)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::cloud::heat::raw::kept;

    fn many(count: usize, entry: impl Fn(usize) -> (String, Value)) -> Value {
        Value::Object((0..count).map(entry).collect())
    }

    #[test]
    fn entries_that_hold_only_hooks_take_no_room() {
        let hooks = many(5000, |n| (format!("*a{n}"), json!({"hooks": "pre-create", "restricted_actions": "update"})));
        let registry: Registry = kept(json!({"resources": hooks, "z": "OS::Heat::None"}));
        assert!(!registry.is_cut && registry.top.patterns.is_empty());
        assert_eq!(registry.resolve(&["a1"], "z").unwrap(), "OS::Heat::None");
    }

    #[test]
    fn each_kind_of_entry_is_cut_at_its_limit() {
        let alias = || json!({"A": "B"});
        let cut = |entries: Value| Some(kept::<Registry>(entries)).filter(|registry| registry.is_cut).unwrap().top;
        assert_eq!(cut(many(2001, |n| (format!("T{n}"), json!("B")))).aliases.len(), 2000);
        assert_eq!(cut(many(300, |n| (format!("{n:01023}"), json!("B")))).aliases.len(), 256);
        assert_eq!(cut(many(101, |n| (format!("T{n}*"), json!("B")))).globs.len(), 100);
        assert_eq!(cut(json!({"resources": many(33, |n| (format!("*{n}"), alias()))})).patterns.len(), 32);
        assert_eq!(cut(json!({"resources": many(3, |n| (format!("*{n:0120}"), alias()))})).patterns.len(), 2);
        assert!(cut((0..=MAX_DEPTH).fold(alias(), |inner, _| json!({"r": inner}))).named.is_empty());
    }

    #[test]
    fn names_globs_chains_and_single_resources_resolve() {
        let registry: Registry = kept(json!({
            "My::*": "OS::Heat::*", "My::Step": "Site::Step", "Site::Step": "My::SoftwareDeployment",
            "resources": {"group": {"*": {"My::Step": "OS::Heat::None", "hooks": "pre-create"}}},
        }));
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
            let registry: Registry = kept(json!(entries));
            let end = (0..MAX_CHAIN).fold(0, |step, _| next(step));
            prop_assert_eq!(registry.resolve(&["x"], "T0"), Some(format!("T{end}").into()));
        }
    }
}
