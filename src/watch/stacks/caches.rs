//! What many stacks share, read once and kept for a while: project names, subnets, probes, engines and logs.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::access_log::{AccessLogs, Request};
use super::guests::SharedReads;
use super::others::Sightings;
use super::{Gaps, Watcher};
use crate::cloud::{Fault, Token};
use crate::model::observation::{AgentCalls, Engines, Origin, Probe};
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;

const NAME_LIFE: Duration = Duration::from_secs(3600);
const NAME_RETRY: Duration = Duration::from_secs(300);

pub struct Caches {
    project_names: Cache<Text, Option<Text>>,
    pub(super) guests: SharedReads,
    probes: Cache<Origin, Option<Probe>>,
    private_cas: Cache<Origin, bool>,
    pub(super) sightings: Mutex<Sightings>,
    engines: Mutex<Option<Engines>>,
    /// Until then Magnum is not asked whose a stack is.
    pub(super) magnum_rests_until: Mutex<Option<Instant>>,
    logs: Option<Arc<Mutex<AccessLogs>>>,
}

pub struct Cache<K, V>(Mutex<HashMap<K, (Instant, V)>>);

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn fresh(&self, key: &K) -> Option<V> {
        self.0.lock().get(key).filter(|(expiry, _)| Instant::now() < *expiry).map(|(_, value)| value.clone())
    }

    /// Fresh or not.
    pub fn last(&self, key: &K) -> Option<V> {
        self.0.lock().get(key).map(|(_, value)| value.clone())
    }

    pub fn keep(&self, key: K, value: V, life: Duration) -> V {
        let mut entries = self.0.lock();
        if entries.len() == entries.capacity() {
            // An expired name is still the best that we have while Keystone is down.
            entries.retain(|_, (expiry, _)| expiry.elapsed() < NAME_LIFE);
            let kept = entries.len();
            entries.reserve(kept);
        }
        entries.insert(key, (Instant::now() + life, value.clone()));
        value
    }
}

impl Caches {
    pub fn new(settings: &Settings) -> Self {
        let paths = &settings.evidence.access_logs;
        Self {
            project_names: Cache::new(),
            guests: SharedReads::new(),
            probes: Cache::new(),
            private_cas: Cache::new(),
            sightings: Mutex::default(),
            engines: Mutex::default(),
            magnum_rests_until: Mutex::default(),
            logs: (!paths.is_empty()).then(|| Arc::new(Mutex::new(AccessLogs::new(paths)))),
        }
    }

    pub fn known_project_name(&self, id: &Text) -> Option<Text> {
        self.project_names.last(id)?
    }

    pub fn engines(&self) -> Option<Engines> {
        *self.engines.lock()
    }

    pub fn set_engines(&self, engines: Engines) {
        *self.engines.lock() = Some(engines);
    }
}

impl Watcher {
    /// None if Keystone will not say, as under an application credential with no rule for it.
    pub async fn project_name(&self, id: &Text) -> Option<Text> {
        let names = &self.caches.project_names;
        if let Some(name) = names.fresh(id) {
            return name;
        }
        let own =
            self.cloud.current_token().filter(|token| token.project_id == *id).map(|token| token.project_name.clone());
        let name = match own {
            Some(own) => Ok(own),
            None => self.cloud.project_name(id).await,
        };
        match name {
            Ok(name) => names.keep(id.clone(), Some(name), NAME_LIFE),
            Err(error) => {
                self.cloud.counters.went_on_without("project_name", format_args!("cannot name project {id}: {error}"));
                names.keep(id.clone(), self.caches.known_project_name(id), NAME_RETRY)
            }
        }
    }

    /// Half the interval, so that a stack's next round of evidence never meets its own last answer.
    pub(super) fn evidence_life(&self) -> Duration {
        self.settings.evidence.interval.0 / 2
    }

    /// Probes Heat's public endpoint, and the catalog's entries that guests were given. A stack's own URLs only pick
    /// among the catalog's, and are never contacted.
    pub async fn probe(&self, token: &Token, given: &[Origin]) -> Vec<Probe> {
        let mut failed: Vec<Probe> = Vec::new();
        for endpoint in token.catalog.iter() {
            let is_heat = endpoint.service == "orchestration"
                && endpoint.interface == "public"
                && endpoint.region == token.region;
            let origin = &endpoint.origin;
            if !(is_heat || given.contains(origin)) || failed.iter().any(|probe| probe.origin == *origin) {
                continue;
            }
            let probe = match self.caches.probes.fresh(origin) {
                Some(known) => known,
                None => {
                    let probe = self.cloud.probe(origin).await.err().map(|error| Probe {
                        origin: origin.clone(),
                        is_tls_fault: error.fault == Fault::Tls,
                        detail: error.message.into(),
                    });
                    self.caches.probes.keep(origin.clone(), probe, self.evidence_life())
                }
            };
            failed.extend(probe);
        }
        failed
    }

    /// Of the catalog's entries that guests were given, those that work but that a stock image would not trust.
    pub async fn private_cas(&self, token: &Token, given: &[Origin], failed: &[Probe]) -> Vec<Origin> {
        let mut private = Vec::new();
        for origin in token.catalog.iter().map(|endpoint| &endpoint.origin) {
            let has_failed = failed.iter().any(|probe| probe.origin == *origin);
            if !origin.tls || !given.contains(origin) || has_failed || private.contains(origin) {
                continue;
            }
            let cache = &self.caches.private_cas;
            let is_private = match cache.fresh(origin) {
                Some(known) => known,
                None => cache.keep(origin.clone(), self.cloud.has_private_ca(origin).await, self.evidence_life()),
            };
            private.extend(is_private.then(|| origin.clone()));
        }
        private
    }

    /// Reads what the access logs have gained, and returns why any could not be read.
    pub async fn follow_logs(&self) -> Vec<String> {
        let Some(logs) = self.caches.logs.clone() else { return Vec::new() };
        tokio::task::spawn_blocking(move || logs.lock().catch_up()).await.unwrap_or_default()
    }

    /// `poll` is None for an agent that asks neither of Heat's APIs, or whose set-up is not known.
    pub(super) async fn agent_calls(&self, poll: Option<Request>, gaps: &mut Gaps) -> Option<AgentCalls> {
        const WHAT: &str = "heat-api's access log";
        const EVER_CALLED: &str = "whether the agent ever called";
        let Some(logs) = &self.caches.logs else {
            gaps.add(WHAT, "none configured");
            return None;
        };
        let Some(poll) = poll else {
            gaps.add(WHAT, "it shows only the polls of this stack's POLL_SERVER_HEAT and POLL_SERVER_CFN servers");
            return None;
        };
        let faults = self.follow_logs().await;
        faults.iter().for_each(|fault| gaps.add(WHAT, fault));
        let logs = logs.lock();
        let (mut calls, would_show) = (logs.calls(&poll, self.cloud.clock.skew().unwrap_or(0)), logs.would_show(&poll));
        let is_complete = self.settings.evidence.access_logs_complete;
        calls.covered_from.take_if(|_| !is_complete || !would_show || !faults.is_empty());
        if !would_show {
            let service = if matches!(poll, Request::CfnPoll(_)) { "heat-api-cfn" } else { "heat-api" };
            gaps.add(EVER_CALLED, format_args!("these logs show the URL of no request to {service}"));
        } else if !calls.shows_any() && !is_complete {
            gaps.add(EVER_CALLED, "no poll is in these logs, but other API nodes may have it");
        }
        Some(calls)
    }

    /// The last signal to this resource, if it got an error.
    pub(super) async fn refused_signal(&self, stack_id: &Text, resource_name: &Text) -> Option<(Time, u16)> {
        let logs = self.caches.logs.as_ref()?;
        // The poll loop, or the look at the agent's calls, reports a log that cannot be read.
        self.follow_logs().await;
        let request = Request::Signal(stack_id.clone(), resource_name.clone());
        let calls = logs.lock().calls(&request, self.cloud.clock.skew().unwrap_or(0));
        // Heat's own log has the same request as accepted, a moment before a proxy's has its error.
        calls.refused.filter(|&(at, _)| Some(at) >= calls.last)
    }
}
