//! Octavia's balancers, pools and members, and what Heat and Nova know of a member's place.
//!
//! Everything is asked for by id. A list would silently narrow to our own project where rights are lacking.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cloud::heat::{Event, StackRef};
use crate::cloud::{Cloud, Error, Fault, Result, Service, if_found};
use crate::text::Text;
use crate::time::Time;

const MAX_PAGES: usize = 100;

#[derive(Clone, Copy)]
pub struct Octavia<'a>(pub &'a Cloud);

#[derive(Debug, Deserialize)]
pub struct LoadBalancer {
    pub id: Text,
    pub name: Option<Text>,
    pub admin_state_up: bool,
    pub provisioning_status: Text,
}

#[derive(Debug, Deserialize)]
pub struct Pool {
    pub id: Text,
    pub name: Option<Text>,
    pub admin_state_up: bool,
    pub loadbalancers: Vec<Link>,
}

#[derive(Debug, Deserialize)]
pub struct Link {
    pub id: Text,
}

#[derive(Debug, Deserialize)]
pub struct Member {
    pub id: Text,
    pub name: Option<Text>,
    pub address: IpAddr,
    pub protocol_port: u16,
    pub admin_state_up: bool,
    pub provisioning_status: Text,
    pub operating_status: Text,
    pub created_at: Option<Time>,
}

impl Octavia<'_> {
    pub async fn balancer(self, id: &str) -> Result<Option<LoadBalancer>> {
        self.show("balancer_show", "loadbalancer", id).await
    }

    /// A list that is sure to be empty.
    pub async fn answers(self) -> Result<()> {
        let nil = "00000000-0000-0000-0000-000000000000";
        self.list::<Link>("balancer_list", &["lbaas", "loadbalancers"], &[("id", nil)]).await.map(drop)
    }

    pub async fn pool(self, id: &str) -> Result<Option<Pool>> {
        self.show("pool_show", "pool", id).await
    }

    /// With those that have no listener, which the balancer's status tree leaves out.
    pub async fn pools_of(self, balancer: &str) -> Result<Vec<Pool>> {
        self.list("pool_list", &["lbaas", "pools"], &[("loadbalancer_id", balancer)]).await
    }

    pub async fn members_of(self, pool: &str) -> Result<Vec<Member>> {
        self.list("member_list", &["lbaas", "pools", pool, "members"], &[]).await
    }

    async fn show<T: DeserializeOwned>(self, call: &'static str, kind: &str, id: &str) -> Result<Option<T>> {
        let plural = format!("{kind}s");
        let Some(mut reply) = if_found(self.0.get(Service::Octavia, call, &["lbaas", &plural, id], &[]).await)? else {
            // A wrong endpoint gives 404 too, but for a list as well.
            self.answers().await?;
            return Ok(None);
        };
        take(&mut reply, kind).map(Some)
    }

    /// A link says only that there is more. Its URL is not followed.
    async fn list<T: DeserializeOwned>(
        self,
        call: &'static str,
        path: &[&str],
        filters: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let plural = path.last().copied().unwrap_or_default();
        let (mut all, mut marker) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let query: Vec<_> = filters.iter().copied().chain(marker.as_deref().map(|id| ("marker", id))).collect();
            let mut reply: Value = self.0.get(Service::Octavia, call, path, &query).await?;
            let links = reply[format!("{plural}_links")].as_array();
            let has_more = links.is_some_and(|links| links.iter().any(|link| link["rel"] == "next"));
            marker = reply[plural].as_array().and_then(|page| page.last()?["id"].as_str()).map(String::from);
            all.extend(take::<Vec<T>>(&mut reply, plural)?);
            if !has_more || marker.is_none() {
                return Ok(all);
            }
        }
        Err(Error::new(Fault::TooLarge, format!("Octavia lists over {MAX_PAGES} pages of {plural}")))
    }
}

fn take<T: DeserializeOwned>(reply: &mut Value, key: &str) -> Result<T> {
    let unexpected = || Error::new(Fault::Malformed, "Octavia sent JSON of an unexpected shape");
    serde_json::from_value(reply.get_mut(key).ok_or_else(unexpected)?.take()).map_err(|_| unexpected())
}

/// Where a member is, or was meant to be.
#[derive(Clone, Debug)]
pub struct Placement {
    pub pool: Text,
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
    pub created_at: Option<Time>,
}

/// What Heat asked Octavia for. Only a resource's events hold its properties, and Heat purges old ones.
pub async fn placement_in_heat(cloud: &Cloud, stack: &StackRef, resource: &str, id: &str) -> Result<Option<Placement>> {
    #[derive(Deserialize)]
    struct List {
        events: Vec<Event>,
    }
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
    let below = |rest: &[&'static str]| [&["stacks", &stack.name, &stack.id], rest].concat();
    let query = [("resource_name", resource), ("sort_keys", "event_time"), ("sort_dir", "desc"), ("limit", "100")];
    let List { events } = cloud.get(Service::Heat, "event_list", &below(&["events"]), &query).await?;
    let Some(first) = events.iter().rfind(|event| event.physical_id.as_deref() == Some(id)) else { return Ok(None) };
    let path = [below(&["resources"]), vec![resource, "events", &first.id]].concat();
    let shown: Option<Show> = if_found(cloud.get(Service::Heat, "event_show", &path, &[]).await)?;
    let given = shown.and_then(|show| show.event.resource_properties).unwrap_or_default();
    // A template may give the port as a string.
    let port = given.protocol_port.to_string().trim_matches('"').parse().ok();
    let address = given.address.as_str().and_then(|address| address.parse().ok());
    Ok(given.pool.as_str().map(|pool| Placement { pool: pool.into(), address, port, created_at: Some(first.at) }))
}

/// The server behind a member.
pub struct Backend {
    pub status: Text,
    pub addresses: Vec<IpAddr>,
}

pub async fn backend_in_nova(cloud: &Cloud, server_id: &str) -> Result<Option<Backend>> {
    #[derive(Deserialize)]
    struct Show {
        server: Server,
    }
    #[derive(Deserialize)]
    struct Server {
        status: Text,
        #[serde(default)]
        addresses: BTreeMap<String, Vec<Address>>,
    }
    #[derive(Deserialize)]
    struct Address {
        addr: IpAddr,
    }
    let shown = if_found(cloud.get(Service::Nova, "server_show", &["servers", server_id], &[]).await)?;
    Ok(shown.map(|Show { server }| Backend {
        status: server.status,
        addresses: server.addresses.into_values().flatten().map(|address| address.addr).collect(),
    }))
}
