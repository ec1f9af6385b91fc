//! Deployments, their configs and resource metadata. These replies are full of secrets; only hosts come out.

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

/// A resource's metadata: a handle's signals, or a server's instructions to its agent.
pub struct Metadata {
    successes: u32,
    agent: Agent,
}

impl FromRaw for Metadata {
    fn from_raw(reply: Raw) -> Self {
        let [metadata] = reply.pick(["metadata"]);
        let mut read = Self { successes: 0, agent: Agent::NotConfigured };
        metadata.each_field(|name, value| {
            // Heat writes this section only for a server whose `user_data_format` is SOFTWARE_CONFIG.
            if name == "os-collect-config" {
                read.agent = Agent::Polls(polling(value).unwrap_or_default());
            }
            let statuses = value.pick(["status", "Status"]);
            read.successes += u32::from(statuses.iter().any(|status| status.text().as_deref() == Some("SUCCESS")));
        });
        read
    }
}

impl Metadata {
    pub fn successes(&self) -> u32 {
        self.successes
    }

    pub fn agent(&self) -> Agent {
        self.agent.clone()
    }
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
        })
    })
}

impl FromRaw for CallbackRoute {
    /// From a deployment's derived config.
    fn from_raw(config: Raw) -> Self {
        const WANTED: [&str; 4] =
            ["deploy_signal_transport", "deploy_signal_id", "deploy_auth_url", "deploy_region_name"];
        let mut values = [None; WANTED.len()];
        let [inputs] = config.pick(["inputs"]);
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
    fn only_successful_signals_count() {
        let signals = json!({"1": {"status": "SUCCESS"}, "2": {"Status": "SUCCESS"}, "3": {"status": "FAILURE"}, "4": ["SUCCESS"]});
        assert_eq!(kept::<Metadata>(json!({"metadata": signals})).successes(), 2);
    }
}
