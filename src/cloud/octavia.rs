//! Octavia's balancers, pools and members.
//!
//! Everything is asked for by id. A list would silently narrow to our own project where rights are lacking.

use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;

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

#[derive(Deserialize)]
struct Shown<T> {
    #[serde(rename = "loadbalancer", alias = "pool")]
    item: T,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(rename = "loadbalancers", alias = "pools", alias = "members")]
    items: Vec<T>,
    #[serde(rename = "loadbalancers_links", alias = "pools_links", alias = "members_links")]
    links: Option<Vec<PageLink>>,
}

#[derive(Deserialize)]
struct PageLink {
    rel: Text,
}

impl Octavia<'_> {
    pub async fn balancer(self, id: &str) -> Result<Option<LoadBalancer>> {
        self.show("balancer_show", "loadbalancer", id).await
    }

    /// Fails if there is no such balancer.
    pub async fn provisioning_status(self, id: &str) -> Result<Text> {
        #[derive(Deserialize)]
        struct State {
            provisioning_status: Text,
        }
        let shown: Shown<State> =
            self.0.get(Service::Octavia, "balancer_show", &["lbaas", "loadbalancers", id], &[]).await?;
        Ok(shown.item.provisioning_status)
    }

    /// A list that is sure to be empty.
    pub async fn answers(self) -> Result<()> {
        let nil = "00000000-0000-0000-0000-000000000000";
        self.list("balancer_list", &["lbaas", "loadbalancers"], &[("id", nil)], |found: &Link| &found.id)
            .await
            .map(drop)
    }

    pub async fn pool(self, id: &str) -> Result<Option<Pool>> {
        self.show("pool_show", "pool", id).await
    }

    /// With those that have no listener, which the balancer's status tree leaves out.
    pub async fn pools_of(self, balancer: &str) -> Result<Vec<Pool>> {
        self.list("pool_list", &["lbaas", "pools"], &[("loadbalancer_id", balancer)], |pool: &Pool| &pool.id).await
    }

    pub async fn members_of(self, pool: &str) -> Result<Vec<Member>> {
        self.list("member_list", &["lbaas", "pools", pool, "members"], &[], |member: &Member| &member.id).await
    }

    async fn show<T: DeserializeOwned>(self, call: &'static str, kind: &str, id: &str) -> Result<Option<T>> {
        let plural = format!("{kind}s");
        let Some(Shown { item }) = if_found(self.0.get(Service::Octavia, call, &["lbaas", &plural, id], &[]).await)?
        else {
            // A wrong endpoint gives 404 too, but for a list as well.
            self.answers().await?;
            return Ok(None);
        };
        Ok(Some(item))
    }

    /// A link says only that there is more. Its URL is not followed.
    async fn list<T: DeserializeOwned>(
        self,
        call: &'static str,
        path: &[&str],
        filters: &[(&str, &str)],
        id_of: fn(&T) -> &Text,
    ) -> Result<Vec<T>> {
        let plural = path.last().copied().unwrap_or_default();
        let (mut all, mut marker) = (Vec::new(), None::<Text>);
        for _ in 0..MAX_PAGES {
            let query: Vec<_> = filters.iter().copied().chain(marker.as_deref().map(|id| ("marker", id))).collect();
            let page: Page<T> = self.0.get(Service::Octavia, call, path, &query).await?;
            let has_more = page.links.iter().flatten().any(|link| link.rel == "next");
            marker = page.items.last().map(id_of).cloned();
            all.extend(page.items);
            if !has_more || marker.is_none() {
                return Ok(all);
            }
        }
        Err(Error::new(Fault::TooLarge, format!("Octavia lists over {MAX_PAGES} pages of {plural}")))
    }
}
