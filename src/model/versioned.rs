//! Reads every stored format. The version is read first, so that a newer file is never called damaged.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it has the newer version {found}, and this release reads up to {ours}; upgrade heat-watchdog")]
    Newer { found: u64, ours: u64 },
    #[error("its version is not one that heat-watchdog ever wrote")]
    UnknownVersion,
    /// The parser's own message is left out, since it quotes the file.
    #[error("it is damaged at line {line}, column {column}")]
    Damaged { line: usize, column: usize },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Version {
    Number(u64),
    Quoted(String),
    Other(IgnoredAny),
}

/// Reads a file of version 1 to `ours`.
pub fn parse<T: DeserializeOwned>(json: &[u8], ours: u64) -> Result<T, Unusable> {
    #[derive(Deserialize)]
    struct Head {
        /// A survey has its version under this name.
        #[serde(alias = "survey")]
        version: Option<Version>,
    }
    let damaged = |error: serde_json::Error| Unusable::Damaged { line: error.line(), column: error.column() };
    let found = match serde_json::from_slice::<Head>(json).map_err(damaged)?.version {
        Some(Version::Number(number)) => Some(number),
        Some(Version::Quoted(text)) => text.trim().parse().ok(),
        Some(Version::Other(_)) | None => None,
    };
    match found {
        None | Some(0) => Err(Unusable::UnknownVersion),
        Some(found) if found > ours => Err(Unusable::Newer { found, ours }),
        Some(_) => serde_json::from_slice(json).map_err(damaged),
    }
}

impl Unusable {
    /// Adds how to get a sound file, unless an upgrade is what is needed.
    pub fn with_advice(self, advice: &str) -> anyhow::Error {
        match self {
            Self::Newer { .. } => self.into(),
            Self::UnknownVersion | Self::Damaged { .. } => anyhow::anyhow!("{self}; {advice}"),
        }
    }
}
