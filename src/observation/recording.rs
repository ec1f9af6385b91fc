//! Versioned JSON files: an observation saved by `explain --save`, and anything stored the same way.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Observation;
use crate::files::{self, MIB};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 * MIB;

#[derive(Serialize, Deserialize)]
struct Recording<T> {
    version: serde_json::Value,
    observation: T,
}

pub fn save(path: &Path, observation: &Observation) -> Result<()> {
    let mut json = serde_json::to_vec_pretty(&Recording { version: VERSION.into(), observation })?;
    json.push(b'\n');
    files::replace(path, &json)
}

pub fn load(path: &Path) -> Result<Observation> {
    parse(&files::read_text(path, MAX_BYTES)?).with_context(|| format!("cannot use {}", path.display()))
}

pub fn parse(json: &str) -> Result<Observation> {
    let head: Recording<serde::de::IgnoredAny> = from_json(json)?;
    match head.version.as_u64().or_else(|| head.version.as_str()?.trim().parse().ok()) {
        Some(version) if version == u64::from(VERSION) => Ok(from_json::<Recording<_>>(json)?.observation),
        Some(version) if version > u64::from(VERSION) => {
            bail!("it is a version {version} recording and this release reads up to {VERSION}; upgrade heat-watchdog")
        }
        _ => bail!("its version is not one that heat-watchdog ever wrote; make a new one with `explain --save`"),
    }
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| anyhow!("it is not a whole recording ({error}); make one with `explain STACK --save FILE`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_version_is_refused_before_its_content_is_read() {
        let error = parse(r#"{"version": 2, "observation": 7}"#).unwrap_err().to_string();
        assert!(error.contains("version 2") && error.contains("upgrade"), "{error}");
    }

    #[test]
    fn a_report_is_not_taken_for_a_recording() {
        assert!(parse(r#"{"schema": 1}"#).unwrap_err().to_string().contains("--save"));
    }
}
