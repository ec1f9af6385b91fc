//! What to post to one Alertmanager, given what fires here and what it lists. Nothing here does I/O.
//!
//! Several daemons post the same alerts, and the last post wins. So a daemon that knows less than the others must
//! neither resolve what they raise nor raise again what they resolve.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::firing::{Alert, Name, Subject, Topic, recent_failures};
use super::{message, own};
use crate::model::report::{Report, Verdict};
use crate::outputs::View;
use crate::settings::alerts::{CLUSTER_LABELS, OWN_LABELS};
use crate::time::Time;

/// Enough whole polls for every stack to have been asked again, the quiet ones too.
const POLLS_TO_BE_SURE: u64 = 5;
/// Tells our alerts from Prometheus's, and says whether the last daemon to post one could see.
const STATE: &str = "watchdog_state";
const CONFIRMED: &str = "confirmed";
const UNCONFIRMED: &str = "unconfirmed";

pub type Labels = BTreeMap<String, String>;

/// An alert in Alertmanager's API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Posted {
    pub labels: Labels,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    pub starts_at: Time,
    pub ends_at: Time,
    #[serde(rename = "generatorURL", skip_serializing_if = "Option::is_none")]
    pub generator_url: Option<String>,
}

/// All that one round of posting goes by.
pub struct Round<'a> {
    view: View<'a>,
    instance: &'a str,
    sure: BTreeMap<Labels, Alert<'a>>,
    unsure: Vec<Labels>,
    /// These end now, with words that say why.
    excluded: BTreeMap<Labels, Alert<'a>>,
}

/// What to do with an alert that does not surely fire here.
#[derive(PartialEq)]
enum Decision {
    /// Heat, or the sweep, shows that it is over.
    Resolve,
    /// We cannot tell, so it must not expire.
    Keep,
    /// Post nothing: the stack still waits, and another daemon may rightly call that a stall. It expires unless renewed.
    Leave,
}

/// A moment, as counted by polls and by sweeps.
#[derive(Clone, Copy)]
struct Checkpoint {
    good_polls: u64,
    /// By Heat's clock, like a sweep's.
    time: Time,
}

#[derive(Default)]
pub struct Ledger {
    /// What this daemon has raised and not yet resolved.
    raised: BTreeMap<Labels, Posted>,
    /// Since when Alertmanager has not listed each of those.
    missed: BTreeMap<Labels, Checkpoint>,
    /// Since when it has listed each alert that this daemon did not raise.
    heard: BTreeMap<Labels, Checkpoint>,
}

impl<'a> Round<'a> {
    pub fn new(view: View<'a>, alerts: Vec<Alert<'a>>, instance: &'a str) -> Self {
        let mut round = Self { view, instance, sure: BTreeMap::new(), unsure: Vec::new(), excluded: BTreeMap::new() };
        for alert in alerts {
            let labels = round.labels(&alert);
            if matches!(alert.topic, Topic::Stack(incident) if incident.is_excluded) {
                round.excluded.insert(labels, alert);
            } else if alert.is_sure {
                round.sure.insert(labels, alert);
            } else {
                round.unsure.push(labels);
            }
        }
        round.unsure.sort();
        round
    }

    fn labels(&self, alert: &Alert) -> Labels {
        // A daemon that cannot log in may not know its region.
        let is_blindness = matches!(alert.name, Name::HeatWatchdogBlind | Name::HeatWatchdogCannotSeeClusters);
        let region = self.view.region().filter(|_| !is_blindness).unwrap_or_default();
        let own = [("alertname", alert.name.into()), ("severity", alert.severity.into()), ("region", region)]
            .into_iter()
            .chain(alert.identity())
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        self.view.settings.alerts.labels.clone().into_iter().chain(own).collect()
    }

    fn mark(&self) -> Checkpoint {
        let health = &self.view.snapshot.health;
        Checkpoint { good_polls: health.polls - health.failed_polls, time: self.view.cloud_now() }
    }

    fn has_read_since(&self, alert: &Posted, mark: Checkpoint) -> bool {
        match alert.subject() {
            Some(Subject::Stack | Subject::Cloud) => self.mark().good_polls >= mark.good_polls + POLLS_TO_BE_SURE,
            Some(Subject::Cluster) => self.view.findings.is_some_and(|findings| findings.observed_at > mark.time),
            Some(Subject::ClusterAction | Subject::Magnum) => {
                let clusters = &self.view.snapshot.clusters;
                let is_newer = |report: &Report| report.stack.id == alert.id() && report.observed_at > mark.time;
                clusters.health.last_success > Some(self.on_host(mark.time)) || clusters.reports().any(is_newer)
            }
            Some(Subject::Watchdog) | None => true,
        }
    }

    /// A daemon with our region and our fixed labels posted it.
    fn is_of_our_kind(&self, alert: &Posted) -> bool {
        let is_of_cluster = alert.subject() == Some(Subject::ClusterAction);
        let is_fixed = |(name, _): &(&String, &String)| {
            !(OWN_LABELS.contains(&name.as_str()) || (is_of_cluster && CLUSTER_LABELS.contains(&name.as_str())))
        };
        let fixed = alert.labels.iter().filter(is_fixed);
        let in_region = self.view.region().is_none_or(|region| region == alert.label("region"));
        let is_watched = match alert.subject() {
            Some(Subject::Stack | Subject::Cloud) => in_region && self.view.snapshot.health.watches_heat,
            Some(Subject::Cluster) => in_region && self.view.settings.watches_balancers,
            Some(Subject::ClusterAction | Subject::Magnum) => {
                in_region && self.view.snapshot.clusters.health.is_watched
            }
            Some(Subject::Watchdog) => alert.label("instance") == self.instance,
            None => false,
        };
        is_watched
            && alert.annotations.contains_key(STATE)
            && fixed.eq(self.view.settings.alerts.labels.iter().filter(is_fixed))
    }

    /// Two resends have gone by without a daemon renewing it.
    fn is_unattended(&self, alert: &Posted) -> bool {
        let settings = &self.view.settings.alerts;
        alert.ends_at + 2 * settings.resend_interval.0 < self.view.now + settings.lifetime.0
    }

    fn decide(&self, alert: &Posted) -> Decision {
        let view = &self.view;
        if self.unsure.binary_search(&alert.labels).is_ok() {
            return Decision::Keep;
        }
        let can_tell = match alert.subject() {
            _ if self.excluded.contains_key(&alert.labels) => true,
            Some(Subject::Stack) if view.stacks.sees(&alert.id()) => return self.decide_by_report(alert),
            Some(Subject::Stack) => false,
            Some(Subject::ClusterAction | Subject::Magnum) if !view.snapshot.clusters.health.is_watched => true,
            // With one source unread, even a cluster that another shows may be judged on half of the facts.
            Some(Subject::ClusterAction | Subject::Magnum)
                if !view.managed.has_whole_list || view.region().is_none() =>
            {
                false
            }
            Some(Subject::ClusterAction) if view.managed.sees(&alert.id()) => return self.decide_by_report(alert),
            Some(Subject::ClusterAction) => false,
            Some(Subject::Magnum) => true,
            Some(Subject::Cloud) => view.has_tried_every_stack() && !view.may_hide_cloud_alert(),
            Some(Subject::Cluster) if view.findings.is_none() => !view.settings.watches_balancers,
            Some(Subject::Cluster) => {
                view.region().is_some() && view.clusters.sees(&(alert.label("namespace"), alert.label("cluster")))
            }
            Some(Subject::Watchdog) => alert.name().is_some_and(|name| own::is_over(name, view)),
            None => return Decision::Leave,
        };
        if can_tell { Decision::Resolve } else { Decision::Keep }
    }

    /// For a stack or a cluster that can be seen.
    fn decide_by_report(&self, alert: &Posted) -> Decision {
        let Some(report) = self.view.snapshot.find(alert.id()).map(|entry| &*entry.report) else {
            return Decision::Resolve;
        };
        let action = alert.label("action");
        let still_waits = match alert.annotations.get("blocker") {
            Some(path) => report.blockers.iter().any(|blocker| blocker.path.as_str() == path),
            None => report.idle_since.is_some(),
        };
        let is_running = !report.verdict.has_ended() && <&str>::from(report.stack.action) == action;
        // The evidence that made it stall early may have gone with a restart.
        let has_failed_since = recent_failures(report, &self.view)
            .any(|failure| <&str>::from(failure.action) == action && alert.starts_at <= self.on_host(failure.ended_at));
        if report.verdict == Verdict::Abandoned {
            Decision::Resolve
        } else if is_running && still_waits {
            Decision::Leave
        } else if has_failed_since {
            Decision::Keep
        } else {
            Decision::Resolve
        }
    }

    fn on_host(&self, time: Time) -> Time {
        Time::from_unix(time.unix() - self.view.snapshot.health.clock_skew_seconds)
    }

    fn raise(&self, labels: &Labels, alert: &Alert, starts_at: Time) -> Posted {
        let mut annotations = message::annotations(alert, &self.view);
        annotations.insert(STATE.to_owned(), CONFIRMED.to_owned());
        let (generator_url, ends_at) = (annotations.get("page_url").cloned(), self.expiry());
        Posted { labels: labels.clone(), annotations, starts_at: starts_at.min(self.view.now), ends_at, generator_url }
    }

    fn renew(&self, alert: &Posted) -> Posted {
        let mut alert = Posted { ends_at: self.expiry(), ..alert.clone() };
        alert.annotations.insert(STATE.to_owned(), UNCONFIRMED.to_owned());
        alert
    }

    fn resolve(&self, alert: &Posted) -> Posted {
        let last = match self.excluded.get(&alert.labels) {
            Some(excluded) => self.raise(&alert.labels, excluded, alert.starts_at),
            None => alert.clone(),
        };
        Posted { starts_at: alert.starts_at.min(self.view.now), ends_at: self.view.now, ..last }
    }

    fn expiry(&self) -> Time {
        self.view.now + self.view.settings.alerts.lifetime.0
    }
}

impl Posted {
    fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }

    /// Of the stack or the cluster that it is about.
    fn id(&self) -> &str {
        self.label(if self.subject() == Some(Subject::ClusterAction) { "cluster_id" } else { "stack_id" })
    }

    fn name(&self) -> Option<Name> {
        self.label("alertname").parse().ok()
    }

    fn subject(&self) -> Option<Subject> {
        self.name().map(Name::subject)
    }

    fn is_unconfirmed(&self) -> bool {
        self.annotations.get(STATE).is_some_and(|state| state == UNCONFIRMED)
    }
}

impl Ledger {
    /// Something has begun or ended, which should not wait for the next resend.
    pub fn has_news(&self, round: &Round) -> bool {
        round.sure.iter().any(|(labels, alert)| !alert.only_continues && !self.raised.contains_key(labels))
            || self
                .raised
                .values()
                .any(|ours| !round.sure.contains_key(&ours.labels) && round.decide(ours) == Decision::Resolve)
    }

    /// The alerts to post. `listed` is None if Alertmanager could not be asked.
    pub fn plan(&mut self, round: &Round, listed: Option<&[Posted]>) -> Vec<Posted> {
        let active: BTreeMap<&Labels, &Posted> = listed
            .into_iter()
            .flatten()
            .filter(|alert| self.raised.contains_key(&alert.labels) || round.is_of_our_kind(alert))
            .map(|alert| (&alert.labels, alert))
            .collect();
        if listed.is_some() {
            let since = |marks: &BTreeMap<Labels, Checkpoint>, labels: &Labels| {
                (labels.clone(), marks.get(labels).copied().unwrap_or_else(|| round.mark()))
            };
            let missed = self.raised.keys().filter(|labels| !active.contains_key(labels));
            self.missed = missed.map(|labels| since(&self.missed, labels)).collect();
            let heard = active.keys().filter(|labels| !self.raised.contains_key(**labels));
            self.heard = heard.map(|labels| since(&self.heard, labels)).collect();
        }

        let mut posts = Vec::new();
        for (labels, alert) in &round.sure {
            let ours = self.raised.get(labels);
            // Either Alertmanager has restarted, or another daemon has seen the end first. A new read will tell.
            let is_in_doubt =
                ours.zip(self.missed.get(labels)).is_some_and(|(ours, mark)| !round.has_read_since(ours, *mark));
            let known = ours.or(active.get(labels).copied());
            if !is_in_doubt && (known.is_some() || !alert.only_continues) {
                posts.push(round.raise(labels, alert, known.map_or(round.view.now, |known| known.starts_at)));
            }
        }
        self.raised.retain(|labels, ours| round.sure.contains_key(labels) || round.decide(ours) != Decision::Leave);
        let ended = self.raised.values().filter(|ours| !round.sure.contains_key(&ours.labels));
        posts.extend(ended.filter(|ours| round.decide(ours) == Decision::Resolve).map(|ours| round.resolve(ours)));
        for (&labels, &alert) in active.iter().filter(|(labels, _)| !round.sure.contains_key(**labels)) {
            let is_unattended = round.is_unattended(alert);
            let is_heard_long = self.heard.get(labels).is_some_and(|mark| round.has_read_since(alert, *mark));
            match round.decide(self.raised.get(labels).unwrap_or(alert)) {
                Decision::Keep if is_unattended => posts.push(round.renew(alert)),
                Decision::Resolve if is_heard_long && (is_unattended || alert.is_unconfirmed()) => {
                    posts.push(round.resolve(alert));
                }
                _ => {}
            }
        }
        posts
    }

    /// Alertmanager has taken these, which were planned at `now`. What it has not taken is planned again.
    pub fn record(&mut self, posts: &[Posted], now: Time) {
        for alert in posts.iter().filter(|alert| alert.ends_at <= now || !alert.is_unconfirmed()) {
            self.missed.remove(&alert.labels);
            self.heard.remove(&alert.labels);
            if alert.ends_at <= now {
                self.raised.remove(&alert.labels);
            } else {
                self.raised.insert(alert.labels.clone(), alert.clone());
            }
        }
    }
}
