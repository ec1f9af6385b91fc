//! The `[balancers]` settings.

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

impl Settings {
    pub fn validate(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
