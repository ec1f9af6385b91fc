//! What Heat asked Octavia for when it made a pool member.

use std::net::IpAddr;

use serde::Deserialize;

use super::raw::{FromRaw, Kept, Raw};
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

impl FromRaw for Option<Placement> {
    /// From an event's detail.
    fn from_raw(event: Raw) -> Self {
        let [given] = event.pick(["resource_properties"]);
        let [pool, address, port] = given.pick(["pool", "address", "protocol_port"]);
        Some(Placement {
            pool: Text::new(pool.text()?),
            address: address.text().and_then(|address| address.parse().ok()),
            port: port.number().and_then(|port| u16::try_from(port as u64).ok()),
            created_at: None,
        })
    }
}

impl Heat<'_> {
    /// Only a resource's events hold its properties, and Heat purges old ones.
    pub async fn member_placement(self, stack: &StackRef, resource: &str, id: &str) -> Result<Option<Placement>> {
        #[derive(Deserialize)]
        struct Show {
            event: Kept<Option<Placement>>,
        }
        let events = self.events(stack, 100, &[("resource_name", resource)]).await?;
        let Some(first) = events.iter().rfind(|event| event.physical_id.as_deref() == Some(id)) else {
            return Ok(None);
        };
        let path = ["resources", resource, "events", &first.id];
        let shown: Option<Show> = if_found(self.get_in(stack, "event_show", &path, &[]).await)?;
        Ok(shown.and_then(|show| show.event.0).map(|given| Placement { created_at: Some(first.at), ..given }))
    }
}
