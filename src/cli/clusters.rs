//! The clusters' part in `explain`, `status` and `check`.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use crate::cloud::heat::Listed;
use crate::cloud::magnum::Magnum;
use crate::cloud::{Cloud, Fault};
use crate::judge::clusters::judge;
use crate::model::cluster::Cluster;
use crate::model::report::{Driver, Report};
use crate::model::search::Query;
use crate::model::wording::count;
use crate::settings::Settings;
use crate::text::Text;
use crate::watch::clusters::{ClusterReader, Found};
use crate::watch::stacks::Watcher;

/// Of the ids in a pasted log.
const MAX_IDS_TRIED: usize = 5;
const MAX_LISTED: usize = 20;

/// What a name or an id leads to among the clusters.
pub enum Meant {
    /// With why a source could not be asked, if one could not.
    Nothing(Option<String>),
    Cluster(Box<Cluster>),
    /// Heat builds it, with these stacks.
    Stacks(Vec<Listed>),
}

pub async fn find(query: &Query, watcher: Option<&Watcher>, settings: &Arc<Settings>) -> Result<Meant> {
    let mut reader = ClusterReader::new(watcher.map(|watcher| watcher.cloud.clone()), settings.clone());
    let ids = query.ids.iter().filter(|&id| query.name.as_ref() != Some(id)).take(MAX_IDS_TRIED);
    for given in query.name.iter().filter(|_| !query.is_pattern()).chain(ids) {
        match (reader.find(given).await, watcher) {
            (Found::Cluster(cluster), _) => return Ok(Meant::Cluster(cluster)),
            (Found::Namesakes(clusters), _) => return Err(choose(given, &clusters, settings)),
            (Found::Stacks(ids), Some(watcher)) => {
                let mut rows = Vec::new();
                for id in ids {
                    rows.extend(watcher.heat().stack_by_id(&id).await?);
                }
                return Ok(Meant::Stacks(rows));
            }
            (Found::Nothing(Some(doubt)), _) => return Ok(Meant::Nothing(Some(doubt))),
            _ => {}
        }
    }
    Ok(Meant::Nothing(None))
}

fn choose(given: &str, clusters: &[Cluster], settings: &Settings) -> anyhow::Error {
    let line = |cluster: &Cluster| {
        let stack = report(cluster, settings).stack;
        format!("  {}  {}_{}  {}, project {}", stack.id, stack.action, stack.status, stack.name, stack.project())
    };
    let lines: Vec<String> = clusters.iter().take(MAX_LISTED).map(line).collect();
    anyhow!("{} clusters are named {given:?}; give one of these ids:\n{}", clusters.len(), lines.join("\n"))
}

pub fn report(cluster: &Cluster, settings: &Settings) -> Report {
    judge(cluster, cluster.observed_at, settings.rules())
}

/// The clusters that run, worst first, and why they may not be all.
pub async fn running(
    cloud: Option<Arc<Cloud>>,
    settings: &Arc<Settings>,
    running_stacks: &HashSet<Text>,
) -> (Vec<Report>, Option<String>) {
    if !settings.clusters.enabled {
        return (Vec::new(), None);
    }
    let sweep = ClusterReader::new(cloud, settings.clone()).sweep(running_stacks).await;
    let mut reports: Vec<Report> = sweep.clusters.iter().map(|cluster| report(cluster, settings)).collect();
    reports.retain(|report| !report.verdict.has_ended());
    reports.sort_by_cached_key(Report::rank);
    (reports, sweep.fault.map(|(_, detail)| format!("cannot see every cluster: {detail}")))
}

/// How one of `check`'s lines came out.
pub enum Checked {
    Fine(String),
    Lesser(String),
    Broken(String),
}

pub async fn check(cloud: Option<&Arc<Cloud>>, settings: &Arc<Settings>) -> Vec<Checked> {
    if !settings.clusters.enabled {
        let Some(cloud) = cloud else { return Vec::new() };
        return unwatched(cloud).await.into_iter().collect();
    }
    let mut reader = ClusterReader::new(cloud.cloned(), settings.clone());
    reader.reads_every_kind = true;
    let sweep = reader.sweep(&HashSet::new()).await;
    let seen = count(sweep.seen, "cluster");
    let mut lines = vec![match sweep.fault {
        Some((_, detail)) => Checked::Broken(detail),
        None => Checked::Fine(format!("{seen} seen")),
    }];
    if sweep.conductors_up == Some(0) {
        lines.push(Checked::Broken("no magnum-conductor reports in; start one".into()));
    }
    if settings.management().is_none() {
        let detail = "with no clusters.kubeconfig, a Cluster API cluster is judged only by Magnum's record and Nova";
        lines.push(Checked::Lesser(detail.into()));
    }
    lines.extend(sweep.unchecked.iter().map(|gap| Checked::Lesser(format!("not checked: {gap}"))));
    lines
}

/// They have no stack, so a daemon that watches only Heat says nothing of them.
async fn unwatched(cloud: &Cloud) -> Option<Checked> {
    let records = match Magnum(cloud).clusters().await {
        Ok(records) => records,
        Err(error) if error.fault == Fault::NoEndpoint => return None,
        Err(error) => return Some(Checked::Lesser(format!("stacks go without their clusters' names: {error}"))),
    };
    let unwatched = records.iter().filter(|record| !matches!(record.driver(), Driver::Heat | Driver::Unknown)).count();
    Some(match unwatched {
        0 => Checked::Fine("Magnum answers, and Heat builds all its clusters".into()),
        _ => Checked::Lesser(format!(
            "Cluster API builds {} of Magnum's, which go unwatched; set clusters.enabled",
            count(unwatched, "cluster")
        )),
    })
}
