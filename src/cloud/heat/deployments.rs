//! Deployments, their configs and resource metadata. These replies are full of secrets; only hosts come out.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;

use super::events::addressable;
use super::raw::{FromRaw, Kept, Raw};
use super::{Heat, StackRef};
use crate::cloud::{Result, Service};
use crate::model::observation::{Agent, Callback, CallbackRoute, Deployment, Origin};
use crate::model::reason::tells_of_signal;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;

const MAX_SIGNALS_NAMED: usize = 200;
const MAX_NAMING_BYTES: usize = 512;

/// A resource's metadata: a handle's signals, or a server's instructions to its agent.
pub struct Metadata {
    successes: u32,
    /// The guests' own text in the successful signals. It may be secret, and serves only to tell who sent them.
    signal_texts: Vec<String>,
    agent: Agent,
}

impl FromRaw for Metadata {
    fn from_raw(reply: Raw) -> Self {
        let [metadata] = reply.pick(["metadata"]);
        let mut read = Self { successes: 0, signal_texts: Vec::new(), agent: Agent::NotConfigured };
        metadata.each_field(|name, value| {
            // Heat writes this section only for a server whose `user_data_format` is SOFTWARE_CONFIG.
            if name == "os-collect-config" {
                read.agent = Agent::Polls(polling(value).unwrap_or_default());
            }
            let statuses = value.pick(["status", "Status"]);
            if !statuses.iter().any(|status| status.text().as_deref() == Some("SUCCESS")) {
                return;
            }
            read.successes += 1;
            if read.signal_texts.len() < MAX_SIGNALS_NAMED {
                let said = value.pick(["reason", "Reason", "data", "Data"]).map(|part| part.text().unwrap_or_default());
                let short = said.iter().map(|text| &**text).chain([name]).filter(|text| text.len() <= MAX_NAMING_BYTES);
                read.signal_texts.push(short.collect::<Vec<_>>().join(" "));
            }
        });
        read
    }
}

impl Metadata {
    pub fn successes(&self) -> u32 {
        self.successes
    }

    /// Some successful signal has this name or id as a word, or as a host name before its domain.
    pub fn has_signal_naming(&self, name: &str) -> bool {
        let is_boundary = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '.');
        let mut words = self.signal_texts.iter().flat_map(|text| text.split(is_boundary));
        !name.is_empty() && words.any(|word| word == name || word.split('.').next() == Some(name))
    }

    pub fn agent(&self) -> Agent {
        self.agent.clone()
    }
}

/// Stands for an access key, so that the key itself need not be kept.
pub fn digest(access_key: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    access_key.hash(&mut hasher);
    hasher.finish()
}

fn callback(source: &str, url: Raw) -> Option<Callback> {
    Some(Callback { source: Text::shared(source), origin: Origin::of(&url.text()?)? })
}

/// None if no region is given at all. A null one is empty.
fn region(given: Option<Raw>) -> Option<Text> {
    given.map(|region| Text::shared(&region.text().unwrap_or_default()))
}

fn polling(config: Raw) -> Option<CallbackRoute> {
    let known = [
        ("heat", "POLL_SERVER_HEAT", "auth_url"),
        ("cfn", "POLL_SERVER_CFN", "metadata_url"),
        ("request", "POLL_TEMP_URL", "metadata_url"),
        ("zaqar", "ZAQAR_MESSAGE", "auth_url"),
    ];
    // When the transport changes, the old collector's section stays, full of nulls. Only this list drops it.
    let [in_use] = config.pick(["collectors"]);
    let in_use = in_use.first_texts(20, str::to_owned);
    known.into_iter().find_map(|(collector, transport, key)| {
        let [given] = config.pick([collector]);
        if !given.is_object() || !(in_use.is_empty() || in_use.iter().any(|name| name == collector)) {
            return None;
        }
        let (mut url, mut region_name) = (Raw::default(), None);
        given.each_field(|name, value| {
            if name == key {
                url = value;
            } else if name == "region_name" {
                region_name = Some(value);
            }
        });
        Some(CallbackRoute {
            transport: Text::shared(transport),
            callbacks: callback(&format!("the agent's {key}"), url).into_iter().collect(),
            uses_catalog: collector == "heat",
            region: region(region_name),
            config_group: None,
            access_key: given.pick(["access_key_id"])[0].text().map(|key| digest(&key)),
        })
    })
}

impl FromRaw for CallbackRoute {
    /// From a deployment's derived config.
    fn from_raw(config: Raw) -> Self {
        const WANTED: [&str; 4] =
            ["deploy_signal_transport", "deploy_signal_id", "deploy_auth_url", "deploy_region_name"];
        let mut values = [None; WANTED.len()];
        let [inputs, group] = config.pick(["inputs", "group"]);
        inputs.each_item(|input| {
            let [name, value] = input.pick(["name", "value"]);
            if let Some(at) = name.text().and_then(|name| WANTED.iter().position(|&wanted| wanted == name)) {
                values[at].get_or_insert(value);
            }
        });
        let [transport, signal_url, auth_url, region_name] = values;
        let transport = transport.and_then(Raw::text).unwrap_or_default();
        let urls = [("deploy_signal_id", signal_url), ("deploy_auth_url", auth_url)];
        Self {
            transport: Text::shared(&transport),
            callbacks: urls.into_iter().filter_map(|(name, url)| callback(name, url?)).collect(),
            uses_catalog: transport == "HEAT_SIGNAL",
            region: region(region_name),
            config_group: group.text().map(|group| Text::shared(&Text::reason(&group))),
            access_key: None,
        }
    }
}

impl Heat<'_> {
    /// Always the list: showing one deployment can consume its guest's signal.
    pub async fn deployments(self, server_id: &str) -> Result<Vec<Deployment>> {
        #[derive(Deserialize)]
        struct List {
            software_deployments: Vec<Record>,
        }
        #[derive(Deserialize)]
        struct Record {
            id: Text,
            config_id: Text,
            status: Option<Status>,
            status_reason: Option<String>,
            creation_time: Time,
            updated_time: Option<Time>,
        }
        let list: List = self
            .0
            .get(Service::Heat, "deployment_list", &["software_deployments"], &[("server_id", server_id)])
            .await?;
        let deployment = |record: Record| {
            let reason = record.status_reason.unwrap_or_default();
            Deployment {
                id: record.id,
                config_id: record.config_id,
                status: record.status.unwrap_or_default(),
                answered: tells_of_signal(&reason),
                changed_at: record.updated_time.unwrap_or(record.creation_time),
            }
        };
        Ok(list.software_deployments.into_iter().map(deployment).collect())
    }

    /// How the deployment with this derived config is to signal.
    pub async fn way_back(self, config_id: &str) -> Result<CallbackRoute> {
        #[derive(Deserialize)]
        struct Show {
            software_config: Kept<CallbackRoute>,
        }
        let show: Show = self.0.get(Service::Heat, "config_show", &["software_configs", config_id], &[]).await?;
        Ok(show.software_config.0)
    }

    pub async fn metadata(self, stack: &StackRef, resource_name: &str) -> Result<Metadata> {
        let path = ["resources", addressable(resource_name)?, "metadata"];
        Ok(self.get_in::<Kept<Metadata>>(stack, "resource_metadata", &path, &[]).await?.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cloud::heat::raw::kept;

    #[test]
    fn a_changed_transport_is_read_from_the_list_of_collectors() {
        let metadata: Metadata = kept(json!({"metadata": {"os-collect-config": {
            "heat": {"auth_url": null, "region_name": null},
            "cfn": {"metadata_url": "http://cfn:8000/v1/"},
            "collectors": ["ec2", "cfn", "local"],
        }}}));
        let Agent::Polls(route) = metadata.agent() else { panic!("the agent polls") };
        assert_eq!((route.transport.as_str(), route.callbacks[0].origin.port), ("POLL_SERVER_CFN", 8000));
    }

    #[test]
    fn a_signal_names_a_server_only_by_a_whole_word() {
        let signals = json!({
            "web-1.novalocal": {"status": "SUCCESS"},
            "2": {"status": "SUCCESS", "reason": "web-20 is up"},
            "web-3": {"status": "FAILURE"},
        });
        let metadata = kept::<Metadata>(json!({"metadata": signals}));
        let named = ["web-1", "web-20", "web-2", "web-3", ""].map(|name| metadata.has_signal_naming(name));
        assert_eq!(named, [true, true, false, false, false]);
    }

    #[test]
    fn only_successful_signals_count() {
        let signals = json!({"1": {"status": "SUCCESS"}, "2": {"Status": "SUCCESS"}, "3": {"status": "FAILURE"}, "4": ["SUCCESS"]});
        assert_eq!(kept::<Metadata>(json!({"metadata": signals})).successes(), 2);
    }
}
