//! Alerts, as series for Prometheus's rules and posted to Alertmanager.

use crate::balancers::Findings;
use crate::board::Board;
use crate::metrics::Exposition;
use crate::settings::values::{HttpUrl, List};
use crate::snapshot::Snapshot;

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub alertmanagers: List<HttpUrl>,
}

impl Settings {
    pub fn validate(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Peers {}

impl Peers {
    pub fn new(_: &Settings) -> anyhow::Result<Self> {
        Ok(Self {})
    }
}

pub async fn post_forever(_: Board) {}

pub async fn check(
    _: &crate::settings::Settings,
    _send_test_alert: bool,
) -> Vec<(&'static str, Result<String, String>)> {
    Vec::new()
}

pub fn write_series(_: &mut Exposition, _: &Snapshot, _: Option<&Findings>, _: &crate::settings::Settings) {}
