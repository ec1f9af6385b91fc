//! What only a stack's template tells: how long its groups pause between batches.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Heat, StackRef};
use crate::cloud::Result;
use crate::model::observation::Pause;
use crate::model::status::Action;
use crate::text::Text;

/// No length of time and no parameter's name is longer.
const MAX_WORD: usize = 255;

/// A part of a template, which a tenant may have written in any form. Only what `T` names is kept of a map.
#[derive(Default)]
enum Part<T> {
    #[default]
    Absent,
    Word(Box<str>),
    Map(Box<T>),
    Other,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Part<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyPart(PhantomData))
    }
}

struct AnyPart<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AnyPart<T> {
    type Value = Part<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<Part<T>, E> {
        Ok(Part::Absent)
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Part<T>, E> {
        Ok(Part::Other)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Part<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Part<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Part<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Part<T>, E> {
        Ok(if word.len() <= MAX_WORD { Part::Word(word.into()) } else { Part::Other })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Part<T>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Part::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Part<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|fields| Part::Map(Box::new(fields)))
    }
}

/// Each name has its CloudFormation spelling as an alias.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(alias = "Resources")]
    resources: HashMap<Box<str>, Definition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    #[serde(alias = "UpdatePolicy")]
    update_policy: Part<Policy>,
    /// OS::Heat::AutoScalingGroup has its policy here.
    #[serde(alias = "Properties")]
    properties: Part<Properties>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Properties {
    rolling_updates: Part<Policy>,
}

/// An update policy, or one of its sections. A function may stand in for either.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    batch_create: Part<Policy>,
    #[serde(alias = "RollingUpdate", alias = "AutoScalingRollingUpdate")]
    rolling_update: Part<Policy>,
    #[serde(alias = "PauseTime")]
    pause_time: Part<Reference>,
    #[serde(alias = "get_param", alias = "get_attr", alias = "if", alias = "yaql", alias = "map_merge")]
    #[serde(alias = "map_replace", alias = "Ref", alias = "Fn::If", alias = "Fn::FindInMap", alias = "Fn::Select")]
    #[serde(alias = "resource_facade", alias = "Fn::ResourceFacade")]
    function: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(alias = "Ref")]
    get_param: Part<IgnoredAny>,
}

/// A pause, as the template gives it.
#[derive(Debug, PartialEq)]
enum Length<'a> {
    Seconds(u32),
    Parameter(&'a str),
    Unknown,
}

impl Part<Policy> {
    fn length<'a>(&'a self, inside: impl FnOnce(&'a Policy) -> Length<'a>) -> Length<'a> {
        match self {
            Part::Absent => Length::Seconds(0),
            Part::Map(policy) if policy.function.is_none() => inside(policy),
            _ => Length::Unknown,
        }
    }
}

impl Policy {
    fn pause(&self) -> Length<'_> {
        match &self.pause_time {
            Part::Absent => Length::Seconds(0),
            Part::Word(word) => seconds(word).map_or(Length::Unknown, Length::Seconds),
            Part::Map(reference) => match &reference.get_param {
                Part::Word(name) => Length::Parameter(name),
                _ => Length::Unknown,
            },
            Part::Other => Length::Unknown,
        }
    }
}

impl Template {
    fn pause(&self, group: &str, action: Action) -> Length<'_> {
        let Some(definition) = self.resources.get(group) else { return Length::Unknown };
        if action == Action::Create {
            return definition.update_policy.length(|policy| policy.batch_create.length(Policy::pause));
        }
        match &definition.properties {
            Part::Map(properties) if !matches!(properties.rolling_updates, Part::Absent) => {
                properties.rolling_updates.length(Policy::pause)
            }
            _ => definition.update_policy.length(|policy| policy.rolling_update.length(Policy::pause)),
        }
    }
}

/// A number of seconds, or the AWS groups' `PT1M30S`.
fn seconds(word: &str) -> Option<u32> {
    let word = word.trim();
    let iso = || Some(word.parse::<jiff::SignedDuration>().ok()?.as_secs_f64());
    let number = word.parse::<f64>().ok().or_else(iso)?;
    number.is_finite().then(|| number.ceil() as u32)
}

impl Heat<'_> {
    /// The pause of each of these groups of one stack, in that action of the group.
    pub async fn pauses(self, stack: &StackRef, groups: &[(Text, Action)]) -> Result<Vec<Pause>> {
        let template: Template = self.get_in(stack, "stack_template", &["template"], &[]).await?;
        let lengths: Vec<Length> = groups.iter().map(|(name, action)| template.pause(name, *action)).collect();
        let mut parameters = HashMap::new();
        if lengths.iter().any(|length| matches!(length, Length::Parameter(_))) {
            parameters = self.parameter_words(stack).await?;
        }
        let resolve = |length: Length| match length {
            Length::Seconds(seconds) => Some(seconds),
            // A hidden parameter reads as asterisks.
            Length::Parameter(name) => match parameters.get(name)? {
                Part::Word(word) => seconds(word),
                _ => None,
            },
            Length::Unknown => None,
        };
        Ok(lengths.into_iter().map(|length| Pause { seconds: resolve(length) }).collect())
    }

    async fn parameter_words(self, stack: &StackRef) -> Result<HashMap<Box<str>, Part<IgnoredAny>>> {
        #[derive(Deserialize)]
        struct Show {
            stack: Body,
        }
        #[derive(Deserialize)]
        struct Body {
            parameters: HashMap<Box<str>, Part<IgnoredAny>>,
        }
        // Resolving outputs would call other services and write to Heat's database.
        let show: Show = self.get_in(stack, "stack_show", &[], &[("resolve_outputs", "false")]).await?;
        Ok(show.stack.parameters)
    }
}

#[cfg(test)]
mod tests {
    use super::Length::*;
    use super::*;

    #[test]
    fn each_form_of_policy_gives_its_pause() {
        let both = r#"{"update_policy": {"batch_create": {"pause_time": 5}, "rolling_update": {"pause_time": "7.5"}}}"#;
        for (definition, action, length) in [
            (both, Action::Create, Seconds(5)),
            (both, Action::Update, Seconds(8)),
            (r#"{"properties": {"rolling_updates": {"pause_time": 9}}}"#, Action::Update, Seconds(9)),
            (r#"{"properties": {"rolling_updates": {"pause_time": 9}}}"#, Action::Create, Seconds(0)),
            (r#"{"UpdatePolicy": {"RollingUpdate": {"PauseTime": "PT1M30S"}}}"#, Action::Update, Seconds(90)),
            (
                r#"{"update_policy": {"AutoScalingRollingUpdate": {"PauseTime": {"Ref": "p"}}}}"#,
                Action::Update,
                Parameter("p"),
            ),
            (
                r#"{"update_policy": {"rolling_update": {"pause_time": {"get_param": "p"}}}}"#,
                Action::Update,
                Parameter("p"),
            ),
            (
                r#"{"update_policy": {"rolling_update": {"pause_time": {"get_param": ["p", 0]}}}}"#,
                Action::Update,
                Unknown,
            ),
            (r#"{"update_policy": {"rolling_update": {"pause_time": {"if": ["c", 1, 2]}}}}"#, Action::Update, Unknown),
            (r#"{"update_policy": {"rolling_update": {"get_param": "p"}}}"#, Action::Update, Unknown),
            (r#"{"update_policy": {"if": ["c", {}, {}]}}"#, Action::Create, Unknown),
            (r#"{"update_policy": {"rolling_update": {"max_batch_size": 1}}}"#, Action::Update, Seconds(0)),
            (r#"{"update_policy": null, "properties": [true]}"#, Action::Update, Seconds(0)),
        ] {
            let template: Template =
                serde_json::from_str(&format!(r#"{{"resources": {{"g": {definition}}}}}"#)).unwrap();
            assert_eq!(template.pause("g", action), length, "{definition}");
            assert_eq!(template.pause("another", action), Unknown);
        }
    }

    #[test]
    fn what_is_no_length_of_time_is_not_taken_for_one() {
        assert_eq!(["******", "nan", "inf", "", "-3"].map(seconds), [None, None, None, None, Some(0)]);
    }
}
