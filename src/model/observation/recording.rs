//! An observation in a file, as `explain --save` writes it.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Observation;
use crate::files::{self, MIB};
use crate::model::versioned;

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 64 * MIB;

#[derive(Serialize, Deserialize)]
struct Recording<T> {
    #[serde(skip_deserializing)]
    version: u64,
    observation: T,
}

pub fn save(path: &Path, observation: &Observation) -> Result<()> {
    let mut json = serde_json::to_vec_pretty(&Recording { version: VERSION, observation })?;
    json.push(b'\n');
    files::replace(path, &json)
}

pub fn load(path: &Path) -> Result<Observation> {
    parse(&files::read_text(path, MAX_BYTES)?).with_context(|| format!("cannot use {}", path.display()))
}

pub fn parse(json: &str) -> Result<Observation> {
    let recording: Recording<Observation> = versioned::parse(json.as_bytes(), VERSION)
        .map_err(|why| why.with_advice("make a recording with `explain STACK --save FILE`"))?;
    Ok(recording.observation)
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
