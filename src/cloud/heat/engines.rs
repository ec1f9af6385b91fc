//! Heat's engines.

use std::time::Duration;

use serde::Deserialize;

use super::Heat;
use crate::cloud::{Call, Result, Service};
use crate::model::observation::{Death, Engines};
use crate::time::Time;

/// One worker process.
#[derive(Deserialize)]
struct Engine {
    /// `up` until it has missed two reports.
    status: Option<String>,
    created_at: Option<Time>,
    updated_at: Option<Time>,
    report_interval: Option<u32>,
}

impl Engine {
    fn death(&self) -> Option<Death> {
        let started_at = self.created_at.filter(|_| self.status.as_deref() == Some("down"))?;
        let last_report_at = self.updated_at.unwrap_or(started_at);
        let dead_by = last_report_at + Duration::from_secs(self.report_interval?.into());
        Some(Death { started_at, last_report_at, dead_by })
    }
}

fn summary(rows: &[Engine]) -> Engines {
    let up = || rows.iter().filter(|engine| engine.status.as_deref() == Some("up"));
    let mut deaths: Vec<Death> = rows.iter().filter_map(Engine::death).collect();
    deaths.sort_by_key(|death| std::cmp::Reverse(death.last_report_at));
    deaths.dedup_by(|earlier, later| {
        let is_same_death = later.last_report_at <= earlier.dead_by;
        if is_same_death {
            later.started_at = later.started_at.min(earlier.started_at);
        }
        is_same_death
    });
    Engines {
        up: u32::try_from(up().count()).unwrap_or(u32::MAX),
        oldest_start: up().filter_map(|engine| engine.created_at).min(),
        deaths: std::array::from_fn(|at| deaths.get(at).copied()),
    }
}

impl Heat<'_> {
    /// Only an admin may ask. With no engine, the answer comes after Heat's RPC timeout, so allow for it.
    pub async fn engines(self, timeout: Option<Duration>) -> Result<Engines> {
        #[derive(Deserialize)]
        struct Services {
            services: Vec<Engine>,
        }
        let call = Call { timeout, ..Call::new(Service::Heat, "services", &["services"], &[]) };
        Ok(summary(&self.0.fetch::<Services>(call).await?.services))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workers_of_one_crash_are_one_death() {
        let time = Time::from_unix;
        let row = |status: &str, started, reported| Engine {
            status: Some(status.into()),
            created_at: Some(time(started)),
            updated_at: Some(time(reported)),
            report_interval: Some(60),
        };
        let rows = [row("down", 0, 100), row("down", 200, 900), row("up", 950, 2000), row("down", 210, 930)];
        let death = |started, reported| {
            Some(Death { started_at: time(started), last_report_at: time(reported), dead_by: time(reported + 60) })
        };
        let deaths = [death(200, 930), death(0, 100), None, None];
        assert_eq!(summary(&rows), Engines { up: 1, oldest_start: Some(time(950)), deaths });
    }
}
