//! Octavia's balancers, pools and members.
//!
//! Everything is asked for by id. A list would silently narrow to our own project where rights are lacking.

use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Cloud, Error, Fault, Result, Service, if_found};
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

    /// Fails if there is no such balancer.
    pub async fn provisioning_status(self, id: &str) -> Result<Text> {
        let mut reply = self.0.get(Service::Octavia, "balancer_show", &["lbaas", "loadbalancers", id], &[]).await?;
        take::<Value>(&mut reply, "loadbalancer").and_then(|mut found| take(&mut found, "provisioning_status"))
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
