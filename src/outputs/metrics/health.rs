//! The watchdog's own state.

use strum::IntoEnumIterator;

use super::Exposition;
use crate::model::snapshot::{Behind, BlindReason};
use crate::outputs::View;
use crate::outputs::alerts::{BEHIND_REASONS, behind_reason};
use crate::time::Time;

pub fn write(out: &mut Exposition, view: &View) {
    let health = &view.snapshot.health;
    let behind = health.behind();
    let is_ready = health.ready && !matches!(behind, Some(Behind::Stopped(_)));
    out.gauge("build_info", "The running release.").series("", &[("version", env!("CARGO_PKG_VERSION"))], 1);
    out.gauge("ready", "1 if the last poll saw all that it should.").value(Some(u8::from(is_ready)));
    if !health.watches_heat {
        return;
    }
    out.gauge("blind", "1 for the reason that Heat cannot be seen.");
    for reason in BlindReason::iter() {
        out.series(
            "",
            &[("reason", reason.into())],
            u8::from(health.blind.as_ref().is_some_and(|blind| blind.reason == reason)),
        );
    }
    out.gauge("behind", "1 for the reason that verdicts are not up to date.");
    for reason in BEHIND_REASONS {
        let labels = [("region", health.region.as_str()), ("reason", reason)];
        out.series("", &labels, u8::from(behind.map(behind_reason) == Some(reason)));
    }
    out.gauge("last_poll_success_timestamp_seconds", "When Heat last listed its running stacks; 0 if never.")
        .value(Some(health.last_poll_success.map_or(0, Time::unix)));
    out.gauge("all_projects_visible", "1 if the credential sees every project.")
        .value(health.all_projects_visible.map(u8::from));
    out.gauge("engines_up", "Heat engine workers that were up when last asked.").value(health.engines_up);
    out.gauge("stacks_unreadable", "Stacks whose last look failed.").value(Some(health.unreadable));
    out.gauge("stacks_unreadable_widely", "1 if those stacks are more than one tenant's.")
        .value(Some(u8::from(view.cannot_read_widely())));
    out.gauge("lag_seconds", "How long the most delayed stack has waited for its turn.")
        .value(Some(health.lag_seconds));
    out.gauge("clock_skew_seconds", "Heat's clock less this host's.").value(Some(health.clock_skew_seconds));
    out.gauge("token_expiry_timestamp_seconds", "When the Keystone token expires.")
        .value(health.token_expires_at.map(Time::unix));
}

pub fn write_of_clusters(out: &mut Exposition, view: &View) {
    let health = &view.snapshot.clusters.health;
    out.gauge("clusters_visible", "1 if the last sweep of clusters read every source.")
        .value(Some(u8::from(view.managed.has_whole_list)));
    out.gauge("clusters_blind", "1 while a source of clusters cannot be read.")
        .value(Some(u8::from(health.blind.is_some())));
    out.gauge("clusters_last_success_timestamp_seconds", "When a sweep of clusters last succeeded; 0 if never.")
        .value(Some(health.last_success.map_or(0, Time::unix)));
    out.gauge("magnum_conductors_up", "Magnum's conductors that were up when last asked.").value(health.conductors_up);
}
