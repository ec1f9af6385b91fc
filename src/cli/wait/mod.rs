//! `wait`: follows a stack or a cluster to its end, for a pipeline.

mod followed;
mod outcome;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use tokio::time::{Instant, sleep_until, timeout_at};

use self::followed::{Followed, Sources};
use self::outcome::{COMPLETED, FAILED, FailOn, GAVE_UP, Outcome};
use super::Format;
use crate::cloud::{self, Fault};
use crate::model::report::Report;
use crate::model::search::Query;
use crate::model::wording::span;
use crate::outputs::terminal::{self, Progress};
use crate::settings::Settings;
use crate::settings::values::Span;

/// The pauses double from this up to `poll.interval`, so that a quick stack is not kept waiting.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const REDRAW_EVERY: Duration = Duration::from_secs(1);
/// How long the last look may take, once `--timeout` has run out.
const LAST_LOOK: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The whole name or the id of a stack or a Magnum cluster
    stack: String,
    /// Give up as soon as it has this verdict, or a worse one
    #[arg(long, value_enum, ignore_case = true, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    /// Give up after this long, such as 20m
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span<1000>>,
    /// Time between polls [default: 30s]
    #[arg(long, value_name = "DURATION")]
    pub poll_interval: Option<String>,
}

struct Wait {
    args: Args,
    query: Query,
    sources: Sources,
    /// Empty until they have been found.
    followed: Vec<Followed>,
    progress: Progress,
    polls: u32,
    /// Since when the cloud cannot be read, and why.
    outage: Option<(Instant, String)>,
}

pub async fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let query = Query::parse(&args.stack).map_err(Error::msg)?;
    let (sources, progress) = (Sources::new(Arc::new(settings))?, Progress::on_stderr());
    let mut wait = Wait { args, query, sources, followed: Vec::new(), progress, polls: 0, outage: None };
    let ended = wait.until_the_end().await;
    wait.progress.clear();
    let (at, outcome) = ended?;
    wait.followed.swap_remove(at).explain(&wait.sources, format).await?;
    if let Some(why) = &outcome.why {
        terminal::remark(why);
    }
    Ok(outcome.status)
}

impl Wait {
    /// Also returns which of the followed decided it.
    async fn until_the_end(&mut self) -> Result<(usize, Outcome)> {
        let (began, interval) = (Instant::now(), self.sources.watcher.settings.poll.interval.0);
        let limit = self.args.timeout.map(|timeout| began + timeout.0);
        let mut pause = FIRST_PAUSE.min(interval);
        loop {
            let polled = match limit {
                Some(limit) => timeout_at(limit + LAST_LOOK, self.poll()).await.unwrap_or_else(|_| {
                    Err(cloud::Error::new(Fault::Timeout, "the cloud did not answer in time").into())
                }),
                None => self.poll().await,
            };
            self.take(polled)?;
            self.show();
            let is_time_up = limit.is_some_and(|limit| Instant::now() >= limit);
            // Heat may not have begun what was asked of it a moment ago, so one look at a stack at rest is not enough.
            if let Some(ended) = self.outcome().filter(|_| self.polls > 1 || is_time_up) {
                return Ok(ended);
            } else if is_time_up {
                return self.give_up(began.elapsed());
            }
            let next = limit.into_iter().fold(Instant::now() + pause, Instant::min);
            while Instant::now() < next {
                sleep_until(next.min(Instant::now() + REDRAW_EVERY)).await;
                self.show();
            }
            pause = interval.min(pause * 2);
        }
    }

    async fn poll(&mut self) -> Result<()> {
        if self.followed.is_empty() {
            self.followed = self.sources.find(&self.query).await?;
        }
        for each in &mut self.followed {
            each.poll(&self.sources, self.polls == 1).await?;
        }
        self.polls += 1;
        Ok(())
    }

    /// Outlives a failed poll, unless it is the first and waiting will not mend it.
    fn take(&mut self, polled: Result<()>) -> Result<()> {
        let Err(error) = polled else {
            self.outage = None;
            return Ok(());
        };
        let may_pass = error.downcast_ref::<cloud::Error>().is_some_and(|it| it.is_outage() && it.fault != Fault::Tls);
        if self.polls == 0 && !may_pass {
            return Err(error);
        }
        let patience = self.sources.watcher.settings.poll.max_lag.0;
        let since = self.outage.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        if since.elapsed() >= patience {
            bail!("cannot tell, after trying for {} (poll.max_lag): {error:#}", span(patience));
        }
        self.outage = Some((since, format!("{error:#}")));
        Ok(())
    }

    fn show(&mut self) {
        let reports: Vec<Report> = self.followed.iter().filter_map(Followed::report).cloned().collect();
        let patience = span(self.sources.watcher.settings.poll.max_lag.0);
        let trouble = self.outage.as_ref().map(|(_, why)| format!("{why}; trying again for up to {patience}"));
        self.progress.show(&reports, trouble.as_deref(), self.sources.watcher.now());
    }

    /// One that has not completed decides at once. Otherwise all must have completed.
    fn outcome(&self) -> Option<(usize, Outcome)> {
        if self.outage.is_some() {
            return None;
        }
        let outcomes: Vec<Option<Outcome>> = self.followed.iter().map(|it| it.outcome(self.args.fail_on)).collect();
        let have_all_ended = outcomes.iter().all(Option::is_some);
        let ended = outcomes.into_iter().enumerate().filter_map(|(at, outcome)| Some((at, outcome?)));
        let worst = ended.max_by_key(|(_, outcome)| outcome.status);
        worst.filter(|(_, outcome)| have_all_ended || outcome.status != COMPLETED)
    }

    fn give_up(&self, waited: Duration) -> Result<(usize, Outcome)> {
        if let Some((_, why)) = &self.outage {
            bail!("cannot tell, and --timeout has run out: {why}");
        }
        let running = self.followed.iter().enumerate().filter(|(_, it)| it.outcome(None).is_none());
        let at = running.min_by_key(|(_, it)| it.report().map(Report::rank)).map_or(0, |(at, _)| at);
        let status = if self.followed[at].is_lost() { FAILED } else { GAVE_UP };
        Ok((at, Outcome { status, why: Some(format!("Gave up after {}, as --timeout asks.", span(waited))) }))
    }
}
