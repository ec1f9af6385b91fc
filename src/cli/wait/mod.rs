//! `wait`: follows a stack or a cluster to its end, for a pipeline.

mod cluster;
mod followed;
mod outcome;
mod stack;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use tokio::time::{Instant, sleep_until, timeout_at};

use self::followed::Followed;
use self::outcome::{Ending, FailOn};
use super::{Format, explain};
use crate::cloud::{self, Fault};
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
    followed: Followed,
    progress: Progress,
    /// Those that succeeded.
    polls: u32,
    /// Since when the cloud cannot be read, and why.
    outage: Option<(Instant, String)>,
}

pub async fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let query = Query::parse(&args.stack).map_err(Error::msg)?;
    let (followed, progress) = (Followed::new(query, Arc::new(settings))?, Progress::on_stderr());
    let mut wait = Wait { args, followed, progress, polls: 0, outage: None };
    let ending = wait.until_the_end().await;
    wait.progress.clear();
    let Ending { outcome, report, observation } = ending?;
    match (report, observation.zip(wait.followed.watcher)) {
        (Some(report), Some((observation, watcher))) => {
            explain::print_with_script_output(&watcher, report, &observation, format).await?;
        }
        (Some(report), None) => format.print(&report, |screen| terminal::report(&report, screen))?,
        (None, _) => {}
    }
    if let Some(why) = &outcome.why {
        terminal::remark(why);
    }
    Ok(outcome.status)
}

impl Wait {
    async fn until_the_end(&mut self) -> Result<Ending> {
        let interval = self.followed.settings.poll.interval.0;
        let limit = self.args.timeout.map(|timeout| Instant::now() + timeout.0);
        let mut pause = FIRST_PAUSE.min(interval);
        loop {
            let poll = self.followed.poll(self.polls == 1);
            let polled = match limit {
                Some(limit) => timeout_at(limit + LAST_LOOK, poll).await.unwrap_or_else(|_| {
                    Err(cloud::Error::new(Fault::Timeout, "the cloud did not answer in time").into())
                }),
                None => poll.await,
            };
            self.take(polled)?;
            self.show();
            let is_time_up = limit.is_some_and(|limit| Instant::now() >= limit);
            // Heat may not have begun what was asked of it a moment ago, so one look at a stack at rest is not enough.
            let may_end = self.outage.is_none() && (self.polls > 1 || is_time_up);
            if let Some(ending) = self.followed.ending(self.args.fail_on).filter(|_| may_end) {
                return Ok(ending);
            } else if is_time_up {
                let why = self.outage.as_ref().map_or("it has not been read", |(_, why)| why);
                let ending = self.followed.given_up().filter(|_| may_end);
                return ending.with_context(|| format!("cannot tell, and --timeout has run out: {why}"));
            }
            let next = limit.into_iter().fold(Instant::now() + pause, Instant::min);
            while Instant::now() < next {
                sleep_until(next.min(Instant::now() + REDRAW_EVERY)).await;
                self.show();
            }
            pause = interval.min(pause * 2);
        }
    }

    /// Outlives a failed poll, unless it is the first and waiting will not mend it.
    fn take(&mut self, polled: Result<()>) -> Result<()> {
        let Err(error) = polled else {
            (self.outage, self.polls) = (None, self.polls + 1);
            return Ok(());
        };
        let may_pass = error.downcast_ref::<cloud::Error>().is_some_and(|it| it.is_outage() && it.fault != Fault::Tls);
        if self.polls == 0 && !may_pass {
            return Err(error);
        }
        let patience = self.followed.settings.poll.max_lag.0;
        let since = self.outage.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        if since.elapsed() >= patience {
            bail!("cannot tell, after trying for {} (poll.max_lag): {error:#}", span(patience));
        }
        self.outage = Some((since, format!("{error:#}")));
        Ok(())
    }

    fn show(&mut self) {
        let patience = span(self.followed.settings.poll.max_lag.0);
        let trouble = self.outage.as_ref().map(|(_, why)| format!("{why}; trying again for up to {patience}"));
        self.progress.show(&self.followed.reports(), trouble.as_deref(), self.followed.now());
    }
}
