//! What only a stack's template tells: how long its groups pause between batches.

use std::collections::HashMap;

use serde::Deserialize;

use super::raw::{FromRaw, Kept, Raw};
use super::{Heat, StackRef};
use crate::cloud::Result;
use crate::model::observation::Pause;
use crate::model::status::Action;
use crate::text::Text;

/// The sections of an update policy. The first is for a creation.
const SECTIONS: [&str; 4] = ["batch_create", "rolling_update", "RollingUpdate", "AutoScalingRollingUpdate"];
const SETTINGS: [&str; 6] =
    ["pause_time", "max_batch_size", "min_in_service", "PauseTime", "MaxBatchSize", "MinInstancesInService"];

/// A pause, as the template gives it.
#[derive(Clone, Debug, PartialEq)]
enum Length {
    Seconds(u32),
    Parameter(Box<str>),
    Unknown,
}

/// The pause in a creation and in an update, of each resource that has one.
struct Template(HashMap<Box<str>, [Length; 2]>);

impl FromRaw for Template {
    fn from_raw(template: Raw) -> Self {
        let mut pauses = HashMap::new();
        either(template, ["resources", "Resources"]).each_field(|name, definition| {
            let lengths = lengths(definition);
            if lengths.iter().any(|length| *length != Length::Seconds(0)) {
                pauses.insert(name.into(), lengths);
            }
        });
        Self(pauses)
    }
}

impl Template {
    fn pause(&self, group: &str, action: Action) -> Length {
        let Some([create, update]) = self.0.get(group) else { return Length::Seconds(0) };
        if action == Action::Create { create.clone() } else { update.clone() }
    }
}

/// A field by Heat's name or by CloudFormation's.
fn either<'a>(object: Raw<'a>, names: [&str; 2]) -> Raw<'a> {
    let [native, aws] = object.pick(names);
    native.or(aws)
}

/// It is absent, or has only these fields. Anything else is a function, whose value only Heat knows.
fn is_plain(object: Raw, fields: &[&str]) -> bool {
    let mut is_plain = object.is_null() || object.is_object();
    object.each_field(|name, _| is_plain &= fields.contains(&name));
    is_plain
}

fn lengths(definition: Raw) -> [Length; 2] {
    let policy = either(definition, ["update_policy", "UpdatePolicy"]);
    if !is_plain(policy, &SECTIONS) {
        return [Length::Unknown, Length::Unknown];
    }
    let [create, updates @ ..] = policy.pick(SECTIONS);
    // OS::Heat::AutoScalingGroup has its policy among its properties.
    let [property] = either(definition, ["properties", "Properties"]).pick(["rolling_updates"]);
    [create, updates.into_iter().fold(property, Raw::or)].map(length)
}

fn length(section: Raw) -> Length {
    let given = either(section, ["pause_time", "PauseTime"]);
    if !is_plain(section, &SETTINGS) {
        Length::Unknown
    } else if given.is_null() {
        Length::Seconds(0)
    } else if let Some(name) = either(given, ["get_param", "Ref"]).text() {
        Length::Parameter(name.into())
    } else {
        seconds(given).map_or(Length::Unknown, Length::Seconds)
    }
}

/// The parameters that could be a length of time. A hidden one reads as asterisks, so it is not among them.
#[derive(Default)]
struct Lengths(HashMap<Box<str>, u32>);

impl FromRaw for Lengths {
    fn from_raw(parameters: Raw) -> Self {
        let mut lengths = HashMap::new();
        parameters.each_field(|name, value| lengths.extend(seconds(value).map(|seconds| (name.into(), seconds))));
        Self(lengths)
    }
}

/// A number of seconds, or the AWS groups' `PT1M30S`.
fn seconds(value: Raw) -> Option<u32> {
    let iso = || Some(value.text()?.trim().parse::<jiff::SignedDuration>().ok()?.as_secs_f64());
    value.number().or_else(iso).map(|seconds| seconds.ceil() as u32)
}

impl Heat<'_> {
    /// The pause of each of these groups of one stack, in that action of the group.
    pub async fn pauses(self, stack: &StackRef, groups: &[(Text, Action)]) -> Result<Vec<Pause>> {
        let Kept::<Template>(template) = self.get_in(stack, "stack_template", &["template"], &[]).await?;
        let lengths: Vec<Length> = groups.iter().map(|(name, action)| template.pause(name, *action)).collect();
        let mut parameters = Lengths::default();
        if lengths.iter().any(|length| matches!(length, Length::Parameter(_))) {
            parameters = self.parameter_lengths(stack).await?;
        }
        let resolve = |length: Length| match length {
            Length::Seconds(seconds) => Some(seconds),
            Length::Parameter(name) => parameters.0.get(&name).copied(),
            Length::Unknown => None,
        };
        Ok(lengths.into_iter().map(|length| Pause { seconds: resolve(length) }).collect())
    }

    async fn parameter_lengths(self, stack: &StackRef) -> Result<Lengths> {
        #[derive(Deserialize)]
        struct Show {
            stack: Body,
        }
        #[derive(Deserialize)]
        struct Body {
            parameters: Kept<Lengths>,
        }
        // Resolving outputs would call other services and write to Heat's database.
        let show: Show = self.get_in(stack, "stack_show", &[], &[("resolve_outputs", "false")]).await?;
        Ok(show.stack.parameters.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Length::*;
    use super::*;
    use crate::cloud::heat::raw::kept;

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
                Parameter("p".into()),
            ),
            (
                r#"{"update_policy": {"rolling_update": {"pause_time": {"get_param": "p"}}}}"#,
                Action::Update,
                Parameter("p".into()),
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
            let template: Template = kept(format!(r#"{{"resources": {{"g": {definition}}}}}"#));
            assert_eq!(template.pause("g", action), length, "{definition}");
        }
    }

    #[test]
    fn what_is_no_length_of_time_is_not_taken_for_one() {
        let Lengths(lengths) = kept(r#"{"a": "******", "b": "nan", "c": "inf", "d": "", "e": "-3", "f": "30"}"#);
        assert_eq!(lengths, HashMap::from([("f".into(), 30)]));
    }
}
