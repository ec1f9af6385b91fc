//! The Events of Cluster API's objects, which alone report many of the provider's failures.

use serde::Deserialize;

use super::fields::message;
use crate::model::cluster::ObjectKind;
use crate::text::Text;
use crate::time::Time;

/// The provider warns of these and goes on.
const HARMLESS: [&str; 5] = [
    "octaviaflavornotfound",
    "octaviaprovidernotfound",
    "skippedcreatemonitor",
    "failedipaddressvalidation",
    "duplicateservernames",
];

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub namespace: Text,
    pub kind: ObjectKind,
    pub name: Text,
    pub uid: Text,
    pub is_failure: bool,
    /// The provider changes its case, as in `Failedcreatenetwork`.
    pub reason: Text,
    /// Kept only for a failure.
    pub message: Text,
    pub count: u32,
    pub last_at: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Raw {
    metadata: Metadata,
    involved_object: Involved,
    #[serde(default, rename = "type")]
    level: String,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    message: String,
    count: Option<u32>,
    last_timestamp: Option<Time>,
    // The newer events API fills these in their place.
    event_time: Option<Time>,
    series: Option<Series>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    creation_timestamp: Time,
}

#[derive(Deserialize)]
struct Involved {
    kind: ObjectKind,
    name: Text,
    #[serde(default)]
    uid: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Series {
    count: u32,
    last_observed_time: Time,
}

/// None for an Event of any other kind of object.
pub(super) fn read(json: &str) -> Option<Event> {
    let raw: Raw = serde_json::from_str(json).ok()?;
    let reason = raw.reason.to_lowercase();
    // A volume's failure is reported as a Normal Event.
    let is_failure = (raw.level == "Warning" || reason.starts_with("failed")) && !HARMLESS.contains(&reason.as_str());
    let last_at = raw.series.as_ref().map(|series| series.last_observed_time).or(raw.last_timestamp).or(raw.event_time);
    Some(Event {
        namespace: Text::shared(&raw.metadata.namespace),
        kind: raw.involved_object.kind,
        name: raw.involved_object.name,
        uid: raw.involved_object.uid,
        is_failure,
        reason: Text::shared(&raw.reason),
        message: if is_failure { message(&raw.message) } else { Text::default() },
        count: raw.series.map(|series| series.count).or(raw.count).unwrap_or(1),
        last_at: last_at.unwrap_or(raw.metadata.creation_timestamp),
    })
}
