//! Magnum's clusters. Their labels and `discovery_url` hold secrets, and are never parsed.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Call, Cloud, Error, Fault, Result, Service};
use crate::model::cluster::{NodeGroup, Record};
use crate::model::status::{self, Status};
use crate::text::Text;
use crate::time::Time;

/// Node groups need 1.9, and 1.13 drops `stack_id`.
const MICROVERSION: &str = "container-infra 1.9";
const PAGE: &str = "500";
const MAX_PAGES: usize = 100;
/// A request each, so a tenant's many groups are not all timed.
const MAX_GROUPS_TIMED: usize = 5;

#[derive(Clone, Copy)]
pub struct Magnum<'a>(pub &'a Cloud);

#[derive(Deserialize)]
struct RawCluster {
    uuid: Text,
    name: Option<Text>,
    project_id: Option<Text>,
    user_id: Option<Text>,
    stack_id: Option<Text>,
    status: Option<String>,
    status_reason: Option<String>,
    created_at: Time,
    updated_at: Option<Time>,
    create_timeout: Option<u32>,
    master_count: Option<u32>,
    node_count: Option<u32>,
}

#[derive(Deserialize)]
struct RawGroup {
    uuid: Text,
    name: Text,
    role: Option<Text>,
    stack_id: Option<Text>,
    status: Option<String>,
    created_at: Option<Time>,
    updated_at: Option<Time>,
}

impl Magnum<'_> {
    async fn get<T: DeserializeOwned>(self, name: &'static str, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.0.fetch(Call { microversion: Some(MICROVERSION), ..Call::new(Service::Magnum, name, path, query) }).await
    }

    fn record(raw: RawCluster, read_at: Time) -> Record {
        let (action, status) = status::split(raw.status.as_deref().unwrap_or_default());
        let reason = raw.status_reason.filter(|_| status == Status::Failed);
        Record {
            read_at,
            name: raw.name.unwrap_or_else(|| raw.uuid.clone()),
            uuid: raw.uuid,
            project_id: raw.project_id.unwrap_or_default(),
            user_id: raw.user_id.unwrap_or_default(),
            stack_id: raw.stack_id.filter(|id| !id.is_empty()),
            action,
            status,
            reason: reason.map(|reason| Text::reason(&reason)),
            created_at: raw.created_at,
            updated_at: raw.updated_at.unwrap_or(raw.created_at),
            timeout_mins: raw.create_timeout.filter(|&minutes| minutes > 0),
            master_count: raw.master_count.unwrap_or(1),
            node_count: raw.node_count.unwrap_or_default(),
            groups: Vec::new(),
            objects_seen_at: None,
        }
    }

    /// Every cluster that the credential sees. Each costs Magnum five queries.
    pub async fn clusters(self) -> Result<Vec<Record>> {
        #[derive(Deserialize)]
        struct Page {
            clusters: Vec<RawCluster>,
            /// Only its presence counts: it names whatever host Magnum thinks it has.
            next: Option<serde::de::IgnoredAny>,
        }
        let (mut records, read_at) = (Vec::<Record>::new(), self.0.clock.now());
        for _ in 0..MAX_PAGES {
            let marker = records.last().map(|last| ("marker", last.uuid.as_str()));
            let query: Vec<_> = [("limit", PAGE)].into_iter().chain(marker).collect();
            let page: Page = self.get("cluster_list", &["clusters", "detail"], &query).await?;
            let is_last = page.next.is_none() || page.clusters.is_empty();
            records.extend(page.clusters.into_iter().map(|raw| Self::record(raw, read_at)));
            if is_last {
                return Ok(records);
            }
        }
        Err(Error::new(Fault::TooLarge, format!("Magnum lists over {MAX_PAGES} pages of clusters")))
    }

    pub async fn answers(self) -> Result<()> {
        self.get::<serde::de::IgnoredAny>("cluster_list", &["clusters"], &[("limit", "1")]).await.map(drop)
    }

    /// By its UUID or its name. Magnum refuses a name that several clusters have.
    pub async fn cluster(self, name_or_uuid: &str) -> Result<Record> {
        let read_at = self.0.clock.now();
        Ok(Self::record(self.get("cluster_show", &["clusters", name_or_uuid], &[]).await?, read_at))
    }

    pub async fn node_groups(self, uuid: &str) -> Result<Vec<NodeGroup>> {
        #[derive(Deserialize)]
        struct List {
            nodegroups: Vec<RawGroup>,
        }
        let list: List = self.get("nodegroup_list", &["clusters", uuid, "nodegroups"], &[]).await?;
        let (mut groups, mut timed) = (Vec::new(), 0);
        for mut raw in list.nodegroups {
            let is_running = |raw: &RawGroup| raw.status.as_ref().is_some_and(|it| it.ends_with("_IN_PROGRESS"));
            if is_running(&raw) && timed < MAX_GROUPS_TIMED {
                timed += 1;
                let id = raw.uuid.clone();
                raw = super::if_found(self.get("nodegroup_show", &["clusters", uuid, "nodegroups", &id], &[]).await)?
                    .unwrap_or(raw);
            }
            let (action, status) = status::split(raw.status.as_deref().unwrap_or_default());
            groups.push(NodeGroup {
                name: raw.name,
                is_master: raw.role.is_some_and(|role| role == "master"),
                stack_id: raw.stack_id,
                action,
                status,
                changed_at: raw.updated_at.or(raw.created_at),
            });
        }
        Ok(groups)
    }

    /// Only an admin may ask, so an answer also shows that every project's clusters are listed.
    pub async fn conductors_up(self) -> Result<u32> {
        #[derive(Deserialize)]
        struct List {
            mservices: Vec<Conductor>,
        }
        #[derive(Deserialize)]
        struct Conductor {
            state: Text,
        }
        let list: List = self.get("magnum_service_list", &["mservices"], &[]).await?;
        Ok(list.mservices.iter().map(|conductor| u32::from(conductor.state == "up")).sum())
    }
}
