//! Asks Heat, Nova, Neutron, Glance and Keystone about the clusters that wait, within a budget for each sweep.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::Duration;

use super::ClusterReader;
use crate::cloud::{self, glance, if_found, neutron, nova};
use crate::judge::clusters::{InUse, Questions, questions};
use crate::model::cluster::{Below, Cluster, Creator, EndedStack, Image, ListedServer, Record};
use crate::model::observation::{ConsolePhrase, NovaServer};
use crate::model::report::Driver;
use crate::model::status::Status;
use crate::text::Text;
use crate::watch::stacks::caches::Cache;
use crate::watch::stacks::{Watcher, console};

/// An answer that is still fresh costs nothing, so a backlog is worked off over a few sweeps.
const QUESTIONS_PER_SWEEP: usize = 200;
/// So that one cluster's many machines cannot use up the sweep.
const ASKED_PER_CLUSTER: usize = 3;

/// Each is kept for `evidence.interval`.
pub struct Answers {
    servers: Cache<Text, cloud::Result<Option<NovaServer>>>,
    consoles: Cache<Text, cloud::Result<Vec<ConsolePhrase>>>,
    images: Cache<Image, cloud::Result<bool>>,
    creators: Cache<(Text, Text), cloud::Result<Creator>>,
    ports: Cache<InUse, cloud::Result<Vec<Text>>>,
    /// These two decide a verdict, so they are kept only as long as Magnum's list.
    lists: Cache<Text, cloud::Result<Vec<ListedServer>>>,
    stacks: Cache<Text, cloud::Result<Option<EndedStack>>>,
}

impl Answers {
    pub fn new() -> Self {
        let (servers, consoles, images, ports) = (Cache::new(), Cache::new(), Cache::new(), Cache::new());
        Self { servers, consoles, images, ports, creators: Cache::new(), lists: Cache::new(), stacks: Cache::new() }
    }
}

struct Asking<'a> {
    openstack: &'a Watcher,
    answers: &'a Answers,
    left: usize,
}

impl ClusterReader {
    pub(super) async fn add_evidence(&self, clusters: &mut [Cluster], running_stacks: &HashSet<Text>) {
        let Some(openstack) = &self.openstack else {
            let gap = Text::shared("Nova and Glance (there is no OpenStack credential)");
            return clusters.iter_mut().for_each(|cluster| cluster.unchecked.push(gap.clone()));
        };
        let mut asking = Asking { openstack, answers: &self.answers, left: QUESTIONS_PER_SWEEP };
        // Otherwise the same clusters would come last in every sweep.
        fastrand::shuffle(clusters);
        for cluster in clusters {
            let Some(questions) = questions(cluster) else { continue };
            let record = cluster.record.clone();
            let is_news =
                |record: &Record| cluster.observed_at < record.updated_at + self.settings.verdict.failed_for.0;
            let is_old_failure = record.as_ref().is_some_and(|it| it.status == Status::Failed && !is_news(it));
            if is_old_failure && !self.is_asked_for_one {
                continue;
            }
            match (record, &cluster.below) {
                (Some(record), _) if record.driver() == Driver::Heat => {
                    asking.about_stacks(cluster, &record, running_stacks).await;
                    if super::is_left_to_its_stack(cluster) {
                        continue;
                    }
                }
                (Some(record), Below::NotRead) => asking.about_servers(cluster, &record).await,
                _ => asking.about_objects(cluster, questions).await,
            }
            self.name_project(cluster).await;
        }
    }
}

impl Asking<'_> {
    /// None if it could not be had, which is then noted.
    async fn ask<K: Hash + Eq, V: Clone>(
        &mut self,
        cluster: &mut Cluster,
        what: &str,
        (cache, key, life): (&Cache<K, cloud::Result<V>>, K, Duration),
        read: impl Future<Output = cloud::Result<V>>,
    ) -> Option<V> {
        let mut note = |why: &str, may_be_worse| {
            let gap = Text::shared(&format!("{what} ({why})"));
            cluster.may_be_worse |= may_be_worse;
            if !cluster.unchecked.contains(&gap) {
                cluster.unchecked.push(gap);
            }
        };
        let known = if self.left == 0 { cache.last(&key) } else { cache.fresh(&key) };
        let answer = match known {
            Some(answer) => answer,
            None if self.left == 0 => {
                note("too many clusters wait to look into all at once", true);
                return None;
            }
            None => {
                self.left -= 1;
                cache.keep(key, read.await, life)
            }
        };
        answer.inspect_err(|error| note(&error.message, error.is_outage())).ok()
    }

    async fn about_objects(&mut self, cluster: &mut Cluster, questions: Questions) {
        let (openstack, answers) = (self.openstack, self.answers);
        let (cloud, settings) = (&*openstack.cloud, &openstack.settings.evidence);
        let life = settings.interval.0;
        for id in questions.servers.into_iter().take(ASKED_PER_CLUSTER) {
            let read = async { if_found(nova::server(cloud, &id).await) };
            // A Cluster with no Magnum above it may be in another cloud.
            let Some(Some(server)) = self.ask(cluster, "its servers", (&answers.servers, id.clone(), life), read).await
            else {
                continue;
            };
            let is_active = server.status == "ACTIVE";
            cluster.evidence.servers.insert(id.clone(), server);
            let off = Text::shared("the console log (evidence.console is off)");
            if is_active && settings.console {
                let read = async { Ok(console::scan(&nova::console(cloud, &id).await?, &settings.signature)) };
                let phrases = self.ask(cluster, "the console log", (&answers.consoles, id.clone(), life), read).await;
                cluster.evidence.consoles.extend(phrases.map(|phrases| (id.clone(), phrases)));
            } else if is_active && !cluster.unchecked.contains(&off) {
                cluster.unchecked.push(off);
            }
        }
        for image in questions.images.into_iter().take(ASKED_PER_CLUSTER) {
            let read = glance::has_active(cloud, &image);
            if self.ask(cluster, "its image", (&answers.images, image.clone(), life), read).await == Some(false) {
                cluster.evidence.missing_images.push(image);
            }
        }
        if let Some(in_use) = questions.ports_of {
            let kept = (&answers.ports, in_use.clone(), life);
            let ports = self.ask(cluster, "the ports that remain", kept, ports_of(cloud, &in_use)).await;
            cluster.evidence.ports = ports.unwrap_or_default();
        }
        if questions.about_creator {
            self.about_creator(cluster).await;
        }
    }

    async fn about_creator(&mut self, cluster: &mut Cluster) {
        let Some(Record { user_id, project_id, .. }) = cluster.record.clone() else { return };
        let (openstack, answers) = (self.openstack, self.answers);
        let kept = (&answers.creators, (user_id.clone(), project_id.clone()), openstack.settings.evidence.interval.0);
        let read = openstack.cloud.creator(&user_id, &project_id);
        cluster.evidence.creator = self.ask(cluster, "its creator's roles", kept, read).await;
    }

    async fn about_servers(&mut self, cluster: &mut Cluster, record: &Record) {
        let Some(name) = record.stack_id.as_ref().filter(|_| record.status != Status::Complete) else { return };
        let (openstack, answers) = (self.openstack, self.answers);
        let kept = (&answers.lists, record.uuid.clone(), openstack.settings.clusters.magnum_interval.0);
        let read = openstack.cloud.servers_of_cluster(name, &record.project_id);
        if let Some(servers) = self.ask(cluster, "its servers", kept, read).await {
            cluster.below = Below::Servers(servers);
        }
        if questions(cluster).is_some_and(|questions| questions.about_creator) {
            self.about_creator(cluster).await;
        }
    }

    /// Each extra node group has a stack of its own, and Magnum rightly waits until the last has ended.
    async fn about_stacks(&mut self, cluster: &mut Cluster, record: &Record, running_stacks: &HashSet<Text>) {
        let of_groups = record.groups.iter().filter_map(|group| group.stack_id.as_ref());
        let ids: HashSet<&Text> = of_groups.chain(&record.stack_id).collect();
        if !record.is_running() || record.groups.is_empty() || ids.iter().any(|&id| running_stacks.contains(id)) {
            return;
        }
        let (openstack, answers) = (self.openstack, self.answers);
        let mut last: Option<EndedStack> = None;
        for id in ids {
            let kept = (&answers.stacks, id.clone(), openstack.settings.clusters.magnum_interval.0);
            let Some(Some(ended)) = self.ask(cluster, "its stack", kept, ending(openstack, id)).await else { return };
            last = last.filter(|last| last.ended_at >= ended.ended_at).or(Some(ended));
        }
        cluster.below = last.map_or(Below::NotRead, Below::EndedStack);
    }
}

async fn ports_of(cloud: &cloud::Cloud, in_use: &InUse) -> cloud::Result<Vec<Text>> {
    let ports = neutron::ports(cloud, &[(in_use.filter, &in_use.id)]).await?;
    // Neutron deletes its own with the network.
    let others = ports.iter().filter(|port| !matches!(&*port.device_owner, "network:dhcp" | "network:distributed"));
    let name = |port: &neutron::Port| match &*port.device_owner {
        "" => format!("{} (unattached)", port.id).into(),
        owner => format!("{} ({owner})", port.id).into(),
    };
    Ok(others.map(name).collect())
}

/// None while the stack runs. A stack's row does not say when it ended.
async fn ending(openstack: &Watcher, id: &Text) -> cloud::Result<Option<EndedStack>> {
    let Some(row) = openstack.heat().stack_by_id(id).await? else {
        return Ok(Some(EndedStack { id: id.clone(), state: "gone".into(), ..EndedStack::default() }));
    };
    if !matches!(row.status, Status::Complete | Status::Failed) {
        return Ok(None);
    }
    let ended_at = match row.deleted_at {
        Some(deleted_at) => deleted_at,
        None => openstack.heat().events(&row.stack, 1, &[]).await?.first().map_or(row.started_at, |event| event.at),
    };
    Ok(Some(EndedStack { id: id.clone(), state: format!("{}_{}", row.action, row.status).into(), ended_at }))
}
