//! The first step of each poll: the list of running stacks, and whether we can believe it.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::cloud::heat::Listed;
use crate::cloud::{Error, Fault, Result, Token};
use crate::model::snapshot::BlindReason;
use crate::watch::stacks::Watcher;
use crate::watch::stacks::listing::Running;

const ENGINES_EVERY_POLLS: u64 = 10;
/// Longer than Heat's default RPC timeout, after which it says that no engine is left.
const ENGINES_TIMEOUT: Duration = Duration::from_secs(75);
/// While our rights are too narrow, a new token is tried this often, in case they have been granted.
const NEW_TOKEN_EVERY: Duration = Duration::from_secs(20);

/// What is known of our view of Heat, from poll to poll.
#[derive(Default)]
pub struct Lookout {
    pub sees_all: Option<bool>,
    pub engines_up: Option<u32>,
    pub has_caught_up: bool,
    /// The token with which `sees_all` was found, and when.
    proven_with: Option<(Arc<Token>, Instant)>,
    had_rows: bool,
    polls_until_engines: u64,
    /// Ends in true if Heat says that no engine is left.
    diagnosis: Option<JoinHandle<bool>>,
    has_no_engine: bool,
}

#[derive(Default)]
pub struct View {
    /// None if Heat could not be listed.
    pub running: Option<Vec<Running>>,
    /// Stacks that failed while we were not looking.
    pub missed: Vec<Listed>,
    /// If set, a stack's absence from `running` proves nothing.
    pub fault: Option<(BlindReason, String)>,
}

impl Lookout {
    pub async fn look(mut self, watcher: Arc<Watcher>) -> (Self, View) {
        watcher.follow_logs().await;
        let view = match self.list(&watcher).await {
            Ok(view) => view,
            Err(error) => View { fault: Some(self.diagnose(&watcher, error).await), ..View::default() },
        };
        // A stack may begin and fail within an outage.
        self.has_caught_up &= view.fault.is_none();
        (self, view)
    }

    async fn list(&mut self, watcher: &Watcher) -> Result<View> {
        let is_narrow = |sees_all| sees_all == Some(false) && !watcher.settings.cloud.single_project;
        if is_narrow(self.sees_all) && self.proven_with.as_ref().is_some_and(|(_, at)| at.elapsed() > NEW_TOKEN_EVERY) {
            watcher.cloud.forget_token();
        }
        let survey = watcher.list_running().await?;
        let token = watcher.cloud.token().await?;
        let is_new_token = self.proven_with.as_ref().is_none_or(|(old, _)| !Arc::ptr_eq(old, &token));
        // A list that has just become empty is what losing our rights would look like.
        if survey.sees_all.is_none() && (is_new_token || self.had_rows || is_narrow(self.sees_all)) {
            self.sees_all = Some(watcher.sees_all().await?);
        }
        self.sees_all = survey.sees_all.or(self.sees_all);
        self.had_rows = survey.sees_all.is_some();
        if is_new_token {
            self.proven_with = Some((token, Instant::now()));
        }
        self.has_no_engine = false;
        self.diagnosis.take().inspect(|diagnosis| diagnosis.abort());
        self.count_engines(watcher, is_new_token).await;
        let mut view = View { running: Some(survey.roots), ..View::default() };
        if is_narrow(self.sees_all) {
            view.fault = Some((BlindReason::Rights, watcher.how_to_see_all()));
        } else if self.engines_up == Some(0) {
            view.fault = Some((BlindReason::NoEngine, "no heat-engine reports in; start one".to_owned()));
        } else if !self.has_caught_up {
            let missed = watcher.recently_failed().await;
            view.missed = missed.inspect(|_| self.has_caught_up = true).unwrap_or_default();
        }
        Ok(view)
    }

    /// An idle cloud is not asked again: its list is answered by an engine, which is proof enough.
    async fn count_engines(&mut self, watcher: &Watcher, is_new_token: bool) {
        self.polls_until_engines = self.polls_until_engines.saturating_sub(1);
        let is_due = is_new_token || self.engines_up == Some(0) || (self.had_rows && self.polls_until_engines == 0);
        if is_due && self.sees_all == Some(true) {
            self.polls_until_engines = ENGINES_EVERY_POLLS;
            self.engines_up = watcher.engines(None).await.ok().map(|engines| engines.up);
        }
    }

    async fn diagnose(&mut self, watcher: &Arc<Watcher>, error: Error) -> (BlindReason, String) {
        self.polls_until_engines = 0;
        if let Some(done) = self.diagnosis.take_if(|diagnosis| diagnosis.is_finished()) {
            self.has_no_engine = done.await.unwrap_or(false);
        }
        let may_be_engines = matches!(error.fault, Fault::Timeout | Fault::Server | Fault::NoEngine);
        if may_be_engines && self.diagnosis.is_none() {
            let watcher = watcher.clone();
            self.diagnosis = Some(tokio::spawn(async move {
                let engines = watcher.engines(Some(ENGINES_TIMEOUT)).await;
                engines.map_or_else(|error| error.fault == Fault::NoEngine, |engines| engines.up == 0)
            }));
        }
        match error.fault {
            _ if may_be_engines && (self.has_no_engine || error.fault == Fault::NoEngine) => {
                self.engines_up = Some(0);
                (BlindReason::NoEngine, "no heat-engine is running; start one".to_owned())
            }
            Fault::Login => (BlindReason::Login, error.message),
            Fault::Unauthorized | Fault::Forbidden => (BlindReason::Rights, error.message),
            _ => (BlindReason::Api, error.message),
        }
    }
}
