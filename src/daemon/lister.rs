//! The first step of each poll: the list of running stacks, and whether we can believe it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::cloud::{Error, Fault, Result, Token};
use crate::model::observation::Engines;
use crate::model::snapshot::BlindReason;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::listing::RunningStacks;

/// Often enough that a stack which has lost its engine is stalled within 2 min.
const ENGINES_EVERY_POLLS: u64 = 2;
/// While our rights are too narrow, a new token is tried this often, in case they have been granted.
const NEW_TOKEN_EVERY: Duration = Duration::from_secs(20);

/// What is known of our view of Heat, from poll to poll.
#[derive(Default)]
pub struct Lister {
    pub sees_all: Option<bool>,
    pub engines: Option<Engines>,
    /// The token with which `sees_all` was found, and when.
    proven_with: Option<(Arc<Token>, Instant)>,
    had_rows: bool,
    polls_until_engines: u64,
    /// The cloud builds its clusters without Heat, and has none.
    pub lacks_heat: bool,
}

pub struct ListResult {
    /// None if Heat could not be listed.
    pub running: Option<RunningStacks>,
    /// If set, a stack's absence from `running` proves nothing.
    pub fault: Option<(BlindReason, String)>,
}

impl Lister {
    pub async fn list(&mut self, watcher: &Watcher) -> ListResult {
        for fault in watcher.follow_logs().await {
            watcher.cloud.counters.went_on_without("access_log", fault);
        }
        let listed = self.try_list(watcher).await;
        self.lacks_heat = match listed.as_ref().map_err(|error| error.fault) {
            Err(Fault::NoEndpoint) => can_do_without_heat(watcher),
            // With no catalog, nothing new is known.
            Err(Fault::Login) => self.lacks_heat,
            _ => false,
        };
        match listed {
            Ok(running) => ListResult { running: Some(running), fault: self.doubt(watcher) },
            Err(error) => ListResult { running: None, fault: Some(self.explain(error)) },
        }
    }

    fn is_narrow(&self, watcher: &Watcher) -> bool {
        self.sees_all == Some(false) && !watcher.settings.cloud.single_project
    }

    async fn try_list(&mut self, watcher: &Watcher) -> Result<RunningStacks> {
        if self.is_narrow(watcher) && self.proven_with.as_ref().is_some_and(|(_, at)| at.elapsed() > NEW_TOKEN_EVERY) {
            watcher.cloud.forget_token();
        }
        let running = watcher.list_running().await?;
        let token = watcher.cloud.token().await?;
        let is_new_token = self.proven_with.as_ref().is_none_or(|(old, _)| !Arc::ptr_eq(old, &token));
        // A list that has just become empty is what losing our rights would look like.
        if running.sees_all.is_none() && (is_new_token || self.had_rows || self.is_narrow(watcher)) {
            self.sees_all = Some(watcher.sees_all().await?);
        }
        self.sees_all = running.sees_all.or(self.sees_all);
        self.had_rows = running.sees_all.is_some();
        if is_new_token {
            self.proven_with = Some((token, Instant::now()));
        }
        self.count_engines(watcher, is_new_token).await;
        Ok(running)
    }

    fn has_no_engine(&self) -> bool {
        self.engines.is_some_and(|engines| engines.up == 0)
    }

    /// An idle cloud is not asked again: its list is answered by an engine, which is proof enough.
    async fn count_engines(&mut self, watcher: &Watcher, is_new_token: bool) {
        self.polls_until_engines = self.polls_until_engines.saturating_sub(1);
        if self.sees_all != Some(true) {
            self.engines = None;
        } else if is_new_token || self.has_no_engine() || (self.had_rows && self.polls_until_engines == 0) {
            self.polls_until_engines = ENGINES_EVERY_POLLS;
            let engines = watcher.engines(None).await;
            if let Err(error) = &engines {
                watcher.cloud.counters.went_on_without("engines", format_args!("cannot count the engines: {error}"));
            }
            self.engines = engines.ok();
        }
    }

    /// Why a list that Heat did give cannot be believed.
    fn doubt(&self, watcher: &Watcher) -> Option<(BlindReason, String)> {
        if self.is_narrow(watcher) {
            Some((BlindReason::Rights, watcher.how_to_see_all()))
        } else if self.has_no_engine() {
            Some((BlindReason::NoEngine, "no heat-engine reports in; start one".to_owned()))
        } else {
            None
        }
    }

    fn explain(&mut self, error: Error) -> (BlindReason, String) {
        self.polls_until_engines = 0;
        let reason = match error.fault {
            Fault::NoEngine => {
                self.engines = Some(Engines::default());
                BlindReason::NoEngine
            }
            Fault::Login => BlindReason::Login,
            Fault::Unauthorized | Fault::Forbidden => BlindReason::Rights,
            _ => BlindReason::Api,
        };
        (reason, error.message)
    }
}

fn can_do_without_heat(watcher: &Watcher) -> bool {
    watcher.settings.clusters.enabled && watcher.cloud.current_token().is_some_and(|token| token.is_without_heat())
}
