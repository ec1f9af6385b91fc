//! Deployments, their configs and resource metadata. These replies are full of secrets; only hosts come out.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::events::addressable;
use super::{Heat, StackRef, lenient};
use crate::cloud::{Result, Service};
use crate::model::observation::{Agent, Callback, CallbackRoute, Deployment, Origin};
use crate::model::reason::tells_of_signal;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;

/// A resource's metadata: a handle's signals, or a server's instructions to its agent.
#[derive(Default, Deserialize)]
pub struct Metadata {
    #[serde(default, deserialize_with = "lenient")]
    metadata: BTreeMap<String, Value>,
}

fn callback(source: &str, url: &Value) -> Option<Callback> {
    Some(Callback { source: Text::shared(source), origin: Origin::of(url.as_str()?)? })
}

fn region(value: Option<&Value>) -> Option<Text> {
    value.map(|region| Text::shared(region.as_str().unwrap_or_default()))
}

impl Metadata {
    pub fn successes(&self) -> u32 {
        let succeeded = |signal: &&Value| signal["status"] == "SUCCESS" || signal["Status"] == "SUCCESS";
        u32::try_from(self.metadata.values().filter(succeeded).count()).unwrap_or(u32::MAX)
    }

    /// Heat writes this section only for a server whose `user_data_format` is SOFTWARE_CONFIG.
    pub fn agent(&self) -> Agent {
        let Some(collectors) = self.metadata.get("os-collect-config") else { return Agent::NotConfigured };
        let known = [
            ("heat", "POLL_SERVER_HEAT", "auth_url"),
            ("cfn", "POLL_SERVER_CFN", "metadata_url"),
            ("request", "POLL_TEMP_URL", "metadata_url"),
            ("zaqar", "ZAQAR_MESSAGE", "auth_url"),
        ];
        let way = known.into_iter().find_map(|(collector, transport, key)| {
            let given = collectors.get(collector).filter(|given| given.is_object())?;
            Some(CallbackRoute {
                transport: Text::shared(transport),
                callbacks: callback(&format!("the agent's {key}"), &given[key]).into_iter().collect(),
                uses_catalog: collector == "heat",
                region: region(given.get("region_name")),
            })
        });
        Agent::Polls(way.unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct Input {
    name: String,
    #[serde(default)]
    value: Value,
}

fn way_back(inputs: &[Input]) -> CallbackRoute {
    let input = |name: &str| inputs.iter().find(|input| input.name == name).map(|input| &input.value);
    let transport = input("deploy_signal_transport").and_then(Value::as_str).unwrap_or_default();
    let urls = ["deploy_signal_id", "deploy_auth_url"];
    CallbackRoute {
        transport: Text::shared(transport),
        callbacks: urls.into_iter().filter_map(|name| callback(name, input(name)?)).collect(),
        uses_catalog: transport == "HEAT_SIGNAL",
        region: region(input("deploy_region_name")),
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
            software_config: Config,
        }
        #[derive(Deserialize)]
        struct Config {
            inputs: Option<Vec<Input>>,
        }
        let show: Show = self.0.get(Service::Heat, "config_show", &["software_configs", config_id], &[]).await?;
        Ok(way_back(&show.software_config.inputs.unwrap_or_default()))
    }

    pub async fn metadata(self, stack: &StackRef, resource_name: &str) -> Result<Metadata> {
        self.get_in(stack, "resource_metadata", &["resources", addressable(resource_name)?, "metadata"], &[]).await
    }
}
