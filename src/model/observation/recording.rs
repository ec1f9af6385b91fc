//! What was read of a stack or a cluster, in a file, as `explain --save` writes it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::Observation;
use crate::files::{self, MIB};
use crate::model::cluster::Cluster;
use crate::model::versioned;

/// A stack's recording keeps the first version, so that every release can read it.
const OF_STACK: u64 = 1;
const OF_CLUSTER: u64 = 2;
const MAX_BYTES: u64 = 64 * MIB;
const ADVICE: &str = "make a recording with `explain STACK --save FILE`";

pub enum Recorded {
    Stack(Box<Observation>),
    Cluster(Box<Cluster>),
}

#[derive(Serialize, Deserialize)]
struct Recording<O, C> {
    #[serde(skip_deserializing)]
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<O>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<C>,
}

fn write(path: &Path, recording: &Recording<&Observation, &Cluster>) -> Result<()> {
    let mut json = serde_json::to_vec_pretty(recording)?;
    json.push(b'\n');
    files::replace(path, &json)
}

pub fn save(path: &Path, observation: &Observation) -> Result<()> {
    write(path, &Recording { version: OF_STACK, observation: Some(observation), cluster: None })
}

pub fn save_cluster(path: &Path, cluster: &Cluster) -> Result<()> {
    write(path, &Recording { version: OF_CLUSTER, observation: None, cluster: Some(cluster) })
}

pub fn load(path: &Path) -> Result<Recorded> {
    parse_any(&files::read_text(path, MAX_BYTES)?).with_context(|| format!("cannot use {}", path.display()))
}

pub fn parse_any(json: &str) -> Result<Recorded> {
    let recording: Recording<_, _> =
        versioned::parse(json.as_bytes(), OF_CLUSTER).map_err(|why| why.with_advice(ADVICE))?;
    let recorded = recording.observation.map(Recorded::Stack).or(recording.cluster.map(Recorded::Cluster));
    recorded.with_context(|| format!("it is damaged, and holds no stack or cluster; {ADVICE}"))
}

pub fn parse(json: &str) -> Result<Observation> {
    match parse_any(json)? {
        Recorded::Stack(observation) => Ok(*observation),
        Recorded::Cluster(_) => bail!("it is a cluster's recording"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_version_is_refused_before_its_content_is_read() {
        let error = parse(r#"{"version": 3, "observation": 7}"#).unwrap_err().to_string();
        assert!(error.contains("version 3") && error.contains("upgrade"), "{error}");
    }

    #[test]
    fn a_report_is_not_taken_for_a_recording() {
        assert!(parse(r#"{"schema": 1}"#).unwrap_err().to_string().contains("--save"));
    }
}
