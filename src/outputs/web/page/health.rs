//! How far the page can be trusted: the watchdog's own state, and the banners that explain it.

use std::time::Duration;

use maud::{Markup, html};

use super::frame::Frame;
use super::parts::{self, Tone};
use crate::model::snapshot::{Blind, ClusterHealth, Entry};
use crate::model::wording::{count, span};
use crate::time::Time;

/// Beyond three poll intervals, data older than this is called late.
const LATE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Demo,
    Blind,
    Starting,
    Late,
    /// Some clusters may be missing from the list.
    Partial,
    Watching,
}

impl State {
    pub fn of(frame: &Frame) -> Self {
        let (health, clusters) = (&frame.snapshot.health, &frame.snapshot.clusters.health);
        let lacks_source = !frame.has_list() && frame.findings.as_ref().is_some_and(|found| !found.is_complete());
        if health.is_demo {
            Self::Demo
        } else if health.blind.is_some() || clusters.blind.is_some() || lacks_source {
            Self::Blind
        } else if data_age(frame).is_none() {
            Self::Starting
        } else if is_late(frame) {
            Self::Late
        } else if clusters.is_watched && !clusters.has_whole_list {
            Self::Partial
        } else {
            Self::Watching
        }
    }

    /// For the browser's tab, which may be all that is in sight.
    pub fn title_prefix(self) -> &'static str {
        match self {
            Self::Blind => "BLIND · ",
            Self::Late => "LATE · ",
            _ => "",
        }
    }

    fn look(self) -> (Tone, &'static str) {
        match self {
            Self::Demo => (Tone::Quiet, "Demo"),
            Self::Blind => (Tone::Bad, "Blind"),
            Self::Starting => (Tone::Unknown, "Starting"),
            Self::Late => (Tone::Warning, "Late"),
            Self::Partial => (Tone::Warning, "Partial"),
            Self::Watching => (Tone::Good, "Watching"),
        }
    }
}

/// The report is what was last seen, and may no longer be true.
pub fn is_out_of_date(frame: &Frame, entry: &Entry) -> bool {
    entry.is_stale || (!entry.report.stack.is_cluster() && frame.snapshot.health.blind.is_some())
}

/// What the snapshot lacks is not running.
pub fn sees_everything(frame: &Frame) -> bool {
    let (health, clusters) = (&frame.snapshot.health, &frame.snapshot.clusters.health);
    (!health.watches_heat || (health.sees_heat() && health.has_caught_up))
        && (!clusters.is_watched || (clusters.has_whole_list && clusters.blind.is_none()))
}

fn data_age(frame: &Frame) -> Option<Duration> {
    let (health, clusters) = (&frame.snapshot.health, &frame.snapshot.clusters.health);
    let read_at = if health.watches_heat {
        health.last_poll_success
    } else if clusters.is_watched {
        clusters.last_success
    } else {
        frame.findings.as_ref().map(|findings| findings.observed_at)
    };
    read_at.map(|time| Time::now().since(time))
}

fn is_late(frame: &Frame) -> bool {
    let health = &frame.snapshot.health;
    let limit = LATE.as_secs_f64() + 3.0 * health.poll_interval_seconds;
    let age = data_age(frame).unwrap_or_default().as_secs().max(health.lag_seconds);
    health.behind().is_some() || (health.watches_heat && !health.is_demo && age as f64 > limit)
}

pub fn badge(frame: &Frame) -> Markup {
    let health = &frame.snapshot.health;
    let (tone, word) = State::of(frame).look();
    html! {
        (parts::badge(tone, word))
        span.muted {
            @if !health.region.is_empty() { span.region { (health.region) " · " } }
            @match data_age(frame) {
                _ if health.is_demo => "recorded stacks",
                Some(age) => { "data " (span(age)) " old" },
                None => "no data yet",
            }
        }
    }
}

pub fn warnings(frame: &Frame) -> Markup {
    let health = &frame.snapshot.health;
    html! {
        @if let Some(blind) = &health.blind {
            (blindness(&format!("The watchdog is blind: {}.", blind.reason.meaning()), "Stacks", blind))
        } @else if is_late(frame) {
            (parts::banner(Tone::Warning, html! {
                strong { "The watchdog is behind." }
                " Heat answers slowly, or there are more stacks than "
                code { "poll.requests_per_second" } " allows for."
            }))
        }
        @if health.blind.is_none() && health.unreadable > 0 {
            (parts::banner(Tone::Warning, html! {
                (count(health.unreadable as usize, "stack")) " could not be read. Each keeps its last verdict."
            }))
        }
        @if health.blind.is_none() && health.all_projects_visible == Some(false) {
            (parts::banner(Tone::Unknown, html! { "Only one project's stacks are visible to this credential." }))
        }
        (cluster_warnings(&frame.snapshot.clusters.health))
    }
}

fn cluster_warnings(clusters: &ClusterHealth) -> Markup {
    html! {
        @if let Some(blind) = &clusters.blind {
            (blindness("The watchdog cannot see clusters.", "Clusters", blind))
        } @else if clusters.is_watched && !clusters.has_whole_list {
            (parts::banner(Tone::Unknown, html! { "Not every cluster has been read, so some may be missing here." }))
        }
        @if clusters.conductors_up == Some(0) {
            (parts::banner(Tone::Bad, html! {
                strong { "No magnum-conductor is up." } " No cluster's status changes until one is started."
            }))
        }
    }
}

fn blindness(sentence: &str, things: &str, blind: &Blind) -> Markup {
    let words = html! {
        strong { (sentence) }
        " This began " (span(Time::now().since(blind.since))) " ago. " (things) " may have changed, or be missing here."
        span.detail { (blind.detail) }
    };
    parts::banner(Tone::Bad, words)
}
