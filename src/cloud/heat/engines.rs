//! Heat's engines.

use std::time::Duration;

use serde::Deserialize;

use super::Heat;
use crate::cloud::{Call, Result, Service};
use crate::model::observation::Engines;
use crate::time::Time;

impl Heat<'_> {
    /// Only an admin may ask. With no engine, the answer comes after Heat's RPC timeout, so allow for it.
    pub async fn engines(self, timeout: Option<Duration>) -> Result<Engines> {
        #[derive(Deserialize)]
        struct Services {
            services: Vec<Engine>,
        }
        #[derive(Deserialize)]
        struct Engine {
            status: Option<String>,
            created_at: Option<Time>,
        }
        let call = Call { timeout, ..Call::new(Service::Heat, "services", &["services"], &[]) };
        let Services { mut services } = self.0.fetch(call).await?;
        services.retain(|engine| engine.status.as_deref() == Some("up"));
        let up = u32::try_from(services.len()).unwrap_or(u32::MAX);
        Ok(Engines { up, oldest_start: services.iter().filter_map(|engine| engine.created_at).min() })
    }
}
