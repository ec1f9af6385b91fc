//! What Heat asked Octavia for when it made a pool member.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;

use super::{Heat, StackRef};
use crate::cloud::{Result, if_found};
use crate::text::Text;
use crate::time::Time;

/// Where a member is, or was meant to be.
#[derive(Clone, Debug)]
pub struct Placement {
    pub pool: Text,
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
    pub created_at: Option<Time>,
}

impl Heat<'_> {
    /// Only a resource's events hold its properties, and Heat purges old ones.
    pub async fn member_placement(self, stack: &StackRef, resource: &str, id: &str) -> Result<Option<Placement>> {
        #[derive(Deserialize)]
        struct Show {
            event: Detail,
        }
        #[derive(Deserialize)]
        struct Detail {
            resource_properties: Option<Properties>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Properties {
            pool: Value,
            address: Value,
            protocol_port: Value,
        }
        let events = self.events(stack, 100, &[("resource_name", resource)]).await?;
        let Some(first) = events.iter().rfind(|event| event.physical_id.as_deref() == Some(id)) else {
            return Ok(None);
        };
        let path = ["resources", resource, "events", &first.id];
        let shown: Option<Show> = if_found(self.get_in(stack, "event_show", &path, &[]).await)?;
        let given = shown.and_then(|show| show.event.resource_properties).unwrap_or_default();
        // A template may give the port as a string.
        let port = given.protocol_port.to_string().trim_matches('"').parse().ok();
        let address = given.address.as_str().and_then(|address| address.parse().ok());
        Ok(given.pool.as_str().map(|pool| Placement { pool: pool.into(), address, port, created_at: Some(first.at) }))
    }
}
