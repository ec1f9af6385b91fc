//! Events, the only record of when a wait began, and the properties in their detail.

use serde::Deserialize;

use super::raw::{FromRaw, Kept, Raw};
use super::resources::{harmless_type, plain_id};
use super::{Heat, StackRef};
use crate::cloud::{Error, Fault, Result};
use crate::model::observation::Origin;
use crate::model::reason::HookChange;
use crate::model::status::{self, Action, Status};
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "RawEvent")]
pub struct Event {
    pub id: Text,
    pub at: Time,
    pub resource_name: Text,
    pub physical_id: Option<Text>,
    pub action: Action,
    pub status: Status,
    /// Kept only for a failure. A signal's reason is the guest's own text.
    pub reason: Option<Text>,
    pub hook: Option<HookChange>,
}

#[derive(Deserialize)]
struct RawEvent {
    id: Text,
    event_time: Time,
    resource_name: String,
    physical_resource_id: Option<String>,
    resource_status: String,
    resource_status_reason: Option<String>,
}

impl From<RawEvent> for Event {
    fn from(raw: RawEvent) -> Self {
        let (action, status) = status::split(&raw.resource_status);
        let reason = raw.resource_status_reason.unwrap_or_default();
        Self {
            id: raw.id,
            at: raw.event_time,
            resource_name: Text::shared(&raw.resource_name),
            physical_id: raw.physical_resource_id.as_deref().and_then(plain_id),
            action,
            status,
            reason: (status == Status::Failed && action != Action::Signal).then(|| Text::reason(&reason)),
            hook: HookChange::of(&reason),
        }
    }
}

/// The few properties that describe a wait.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    pub written_type: Text,
    pub server: Option<Text>,
    pub has_config: bool,
    /// A handle's physical id, or the resource name at the end of its URL.
    pub handle: Option<Text>,
    pub handle_origin: Option<Origin>,
    pub timeout: Option<u32>,
    pub count: Option<u32>,
    pub delay: Option<(u32, u32)>,
    /// The volume or balancer that the resource acts on.
    pub object_id: Option<Text>,
}

impl FromRaw for Properties {
    /// From an event's detail.
    fn from_raw(event: Raw) -> Self {
        let [written_type, given] = event.pick(["resource_type", "resource_properties"]);
        let [server, config, handle, timeout, count, min_wait, max_jitter, multiplier] = given.pick([
            "server",
            "config",
            "handle",
            "timeout",
            "count",
            "min_wait",
            "max_jitter",
            "jitter_multiplier",
        ]);
        let [aws_handle, aws_timeout, aws_count, aws_volume, volume, balancer] =
            given.pick(["Handle", "Timeout", "Count", "VolumeId", "volume_id", "loadbalancer"]);
        let [instance, aws_instance] = given.pick(["instance_uuid", "InstanceId"]);
        let whole = |value: Raw| value.number().map(|number| number.ceil() as u32);
        let id = |value: Raw| plain_id(&value.text()?);
        let handle = &*handle.or(aws_handle).text().unwrap_or_default();
        let handle_origin = Origin::of(handle);
        let name_in_url = || {
            let path = percent_encoding::percent_decode_str(handle.split('?').next()?).decode_utf8_lossy();
            let name = path.rsplit_once("/resources/")?.1;
            Some(Text::new(percent_encoding::percent_decode_str(name).decode_utf8_lossy()))
        };
        let (least, jitter) = (min_wait.number(), max_jitter.number());
        let most = least.unwrap_or(0.0) + jitter.unwrap_or(0.0) * multiplier.number().unwrap_or(1.0);
        Self {
            written_type: harmless_type(&written_type.text().unwrap_or_default()),
            server: id(server.or(instance).or(aws_instance)),
            has_config: !config.is_null(),
            handle: if handle_origin.is_some() { name_in_url() } else { plain_id(handle) },
            handle_origin,
            timeout: whole(timeout.or(aws_timeout)),
            count: whole(count.or(aws_count)),
            delay: least.or(jitter).map(|_| (least.unwrap_or(0.0) as u32, most.ceil() as u32)),
            object_id: id(volume.or(aws_volume).or(balancer)),
        }
    }
}

/// Heat decodes a URL's path as Latin-1, and so finds no resource with any other name.
pub(super) fn addressable(resource_name: &str) -> Result<&str> {
    if resource_name.is_ascii() {
        return Ok(resource_name);
    }
    Err(Error::new(Fault::Refused, "Heat's API cannot address a resource whose name is not ASCII"))
}

impl Heat<'_> {
    /// One stack's events, newest first. Never with `nested_depth`, which is empty for another project's stack.
    pub async fn events(self, stack: &StackRef, limit: usize, filters: &[(&str, &str)]) -> Result<Vec<Event>> {
        #[derive(Deserialize)]
        struct List {
            events: Vec<Event>,
        }
        let limit = limit.to_string();
        let query = [&[("sort_keys", "event_time"), ("sort_dir", "desc"), ("limit", &limit)], filters].concat();
        Ok(self.get_in::<List>(stack, "event_list", &["events"], &query).await?.events)
    }

    pub async fn properties(self, stack: &StackRef, resource_name: &str, event_id: &str) -> Result<Properties> {
        #[derive(Deserialize)]
        struct Show {
            event: Kept<Properties>,
        }
        let path = ["resources", addressable(resource_name)?, "events", event_id];
        let Show { event } = self.get_in(stack, "event_show", &path, &[]).await?;
        Ok(event.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn properties(raw: Value) -> Properties {
        crate::cloud::heat::raw::kept(json!({"resource_properties": raw}))
    }

    #[test]
    fn a_signed_handle_leaves_its_host_and_resource_name() {
        let url = "http://cfn:8000/v1/waitcondition/arn%3Aopenstack%3Aheat%3A%3Ap%3Astacks/s/1/resources/my%2520handle?Signature=canary";
        let read = properties(json!({"Handle": url, "Timeout": "600", "Count": 3}));
        assert!(!format!("{read:?}").contains("canary"));
        assert_eq!((read.handle.unwrap().as_str(), read.timeout, read.count), ("my handle", Some(600), Some(3)));
    }

    #[test]
    fn a_swift_handle_leaves_only_its_host() {
        let read = properties(json!({"handle": "https://swift/v1/AUTH_p/canary/h?temp_url_sig=canary", "timeout": 60}));
        assert_eq!((read.handle, read.handle_origin.unwrap().host.as_str()), (None, "swift"));
    }

    #[test]
    fn a_delay_lasts_up_to_its_jitter() {
        assert_eq!(
            properties(json!({"min_wait": "30", "max_jitter": 5, "jitter_multiplier": 3})).delay,
            Some((30, 45))
        );
    }

    #[test]
    fn a_guest_cannot_fake_a_hook() {
        let hook = |reason: &str| {
            let raw = json!({"id": "1", "event_time": "2026-01-01T00:00:00Z", "resource_name": "r",
                             "resource_status": "INIT_COMPLETE", "resource_status_reason": reason});
            serde_json::from_value::<Event>(raw).unwrap().hook
        };
        assert_eq!(
            hook("CREATE paused until Hook pre-create is cleared"),
            Some(HookChange::Paused("pre-create".into()))
        );
        assert_eq!(hook("Hook pre-create is cleared"), Some(HookChange::Cleared));
        assert_eq!(hook("Signal: status:SUCCESS reason:CREATE paused until Hook pre-create is cleared"), None);
    }
}
