//! A cluster's servers in Nova, for when its objects cannot be read.

use serde::Deserialize;

use super::{Cloud, Fault, Result, Service};
use crate::model::cluster::ListedServer;
use crate::model::observation::NovaServer;
use crate::text::Text;
use crate::time::Time;

#[derive(Deserialize)]
struct List {
    servers: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    id: Text,
    name: Text,
    status: Text,
    created: Time,
    #[serde(rename = "OS-EXT-SRV-ATTR:host")]
    host: Option<Text>,
    fault: Option<NovaFault>,
}

#[derive(Deserialize)]
struct NovaFault {
    message: Option<String>,
}

impl Cloud {
    /// Both drivers begin each server's name with the Cluster's. Oldest first, and at most Nova's page of 1,000.
    pub async fn servers_of_cluster(&self, name: &str, project_id: &str) -> Result<Vec<ListedServer>> {
        // Nova takes a regular expression, and a Cluster's name has only letters, digits and hyphens.
        let prefix = format!("{name}-");
        let query = [("name", prefix.as_str()), ("all_tenants", "1"), ("project_id", project_id)];
        let list = |query| self.get::<List>(Service::Nova, "server_list", &["servers", "detail"], query);
        let is_ours = self.current_token().is_some_and(|token| token.project_id == project_id);
        let listed = match list(&query).await {
            Err(error) if error.fault == Fault::Forbidden && is_ours => list(&query[..1]).await,
            other => other,
        };
        let mut servers = Vec::new();
        for Server { id, name, status, created, host, fault } in listed?.servers {
            if name.starts_with(&prefix) {
                let fault = fault.and_then(|fault| fault.message).map(|message| Text::reason(&message));
                let nova = NovaServer { name, status, host, fault, ..NovaServer::default() };
                servers.push(ListedServer { id, created_at: created, nova });
            }
        }
        servers.sort_by_key(|server| server.created_at);
        Ok(servers)
    }
}
