//! The alerts that a daemon posts on itself. On the other path, heat-watchdog-health.rules.yml raises them.

use std::time::Duration;

use super::firing::{Alert, Name, Severity, Topic};
use crate::model::snapshot::{Behind, Health};
use crate::model::wording;
use crate::outputs::View;
use crate::settings::Alerts;
use crate::time::Time;

/// Blindness to some stacks, or to a source of balancers, is told after this many times `blind_after`.
const PATIENCE_WITH_GAPS: u32 = 5;

#[derive(Default)]
pub struct OwnAlerts {
    /// Since when the daemon has been wholly or partly blind, and whether it has said so.
    blind: Option<(Time, bool)>,
    behind_since: Option<Time>,
}

impl OwnAlerts {
    pub fn firing<'a>(&mut self, view: &View, instance: &'a str) -> Vec<Alert<'a>> {
        let behind = self.behind(&view.snapshot.health, &view.settings.alerts, view.now);
        let topics = [
            (Name::HeatWatchdogBlind, self.blind(view, instance)),
            (Name::HeatWatchdogBehind, behind.map(|how| Topic::Behind { instance, how })),
            (Name::HeatWatchdogCannotSeeClusters, cannot_see_clusters(view, instance)),
        ];
        // Never critical: a daemon that is well posts nothing, so none can tell that it is the last.
        topics.into_iter().filter_map(|(name, topic)| Some(Alert::new(name, Severity::Warning, topic?, true))).collect()
    }

    /// How the daemon is behind, once that has lasted long enough to be told.
    pub fn behind(&mut self, health: &Health, settings: &Alerts, now: Time) -> Option<Behind> {
        let how = health.behind();
        self.behind_since = how.map(|_| self.behind_since.unwrap_or(now));
        how.filter(|_| self.behind_since.is_some_and(|since| now.since(since) >= settings.blind_after.0))
    }

    fn blind<'a>(&mut self, view: &View, instance: &'a str) -> Option<Topic<'a>> {
        let Some((reason, detail, patience)) = blindness(view) else {
            self.blind = None;
            return None;
        };
        let (since, is_told) = self.blind.get_or_insert((view.now, false));
        let since = view.snapshot.health.blind.as_ref().map_or(*since, |blind| blind.since);
        *is_told |= view.now.since(since) >= patience;
        is_told.then_some(Topic::Blind { instance, reason, detail })
    }
}

fn cannot_see_clusters<'a>(view: &View, instance: &'a str) -> Option<Topic<'a>> {
    let blind = view.snapshot.clusters.health.blind.as_ref()?;
    let has_lasted = view.now.since(blind.since) >= view.settings.alerts.blind_after.0;
    has_lasted.then(|| Topic::CannotSeeClusters { instance, detail: blind.detail.to_string() })
}

/// The daemon has shown that this alert on itself is over. One that has only just started has not.
pub fn is_over(name: Name, view: &View) -> bool {
    let health = &view.snapshot.health;
    if name == Name::HeatWatchdogBehind {
        health.behind().is_none() && (view.has_tried_every_stack() || !health.watches_heat)
    } else if name == Name::HeatWatchdogCannotSeeClusters {
        let clusters = &view.snapshot.clusters.health;
        !clusters.is_watched || (clusters.blind.is_none() && clusters.last_success.is_some())
    } else {
        health.ready && blindness(view).is_none()
    }
}

/// What the daemon cannot see: a reason, its detail, and how long it may last before anyone is told.
fn blindness(view: &View) -> Option<(&'static str, String, Duration)> {
    let (health, patience) = (&view.snapshot.health, view.settings.alerts.blind_after.0);
    if let Some(blind) = &health.blind {
        return Some((blind.reason.into(), blind.detail.to_string(), patience));
    }
    if view.cannot_read_widely() {
        let detail = format!("{} cannot be read", wording::count(health.unreadable as usize, "stack"));
        return Some(("stacks", detail, PATIENCE_WITH_GAPS * patience));
    }
    let (source, _) = view.findings?.sources.iter().find(|(_, was_read)| !**was_read)?;
    Some(("balancers", format!("The sweep of load balancers cannot read {source}"), PATIENCE_WITH_GAPS * patience))
}
