//! Decides what to read next. It is told what happened and the time, and does no I/O.
//!
//! Each list of running stacks begins a poll: every stack is asked what it needs (`stack`), and the needs are put in
//! order (`queue`). The daemon then takes reads with [`Scheduler::next_read`], and reports how each went.

mod queue;
mod quick;
#[cfg(test)]
mod simulation;
mod stack;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

use self::queue::{Claim, Queue};
pub use self::quick::List;
use self::quick::QuickLists;
pub use self::stack::{Lack, Standing, Summary};
use self::stack::{Need, Stack, State, polls_to_back_off};
use crate::text::Text;
use crate::time::Time;

/// After this many polls, stacks that are still to be screened no longer keep the daemon from having caught up.
const POLLS_TO_CATCH_UP: u64 = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// By Heat's clock, which may jump.
    pub cloud: Time,
    /// Since the daemon started.
    pub uptime: Duration,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// How many reads may be under way together.
    pub concurrency: usize,
    /// How long an ended stack is kept.
    pub failed_for: Duration,
    /// Stands in for the timeout of a stack that has not been read.
    pub default_timeout: Duration,
}

/// A stack in one of Heat's lists.
#[derive(Clone, Debug)]
pub struct Row {
    pub id: Text,
    pub project_id: Text,
    pub started_at: Time,
    /// Changes when it, or a stack that runs below it, begins or ends an action.
    pub fingerprint: u64,
    /// It has a parent that is not running. Only a read can tell whether it acts alone.
    pub is_nested: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReadRequest {
    /// List the stacks that may have failed while the daemon was not looking.
    EndedStacks,
    /// List the stacks that have begun an action since this time and ended it, perhaps between two polls.
    QuickEndings(List, Time),
    Stack(Text, ReadKind),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadKind {
    /// Read the tree and the evidence.
    Walk,
    /// Read only what a verdict takes, since many others are waiting for theirs.
    WalkForVerdict,
    /// Ask whether anything has happened, and walk only if so.
    Listen,
    /// Find out how it ended.
    Conclude,
    /// Ask whether it failed lately, and walk only if so.
    Screen,
    /// Read the events of some of its finished parts, for the timeline and the usual times.
    FillTimeline,
}

/// How a read of one stack went.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Changed(Summary),
    Unchanged(Summary),
    /// Only a part of what was asked for could be read.
    Partial(Summary),
    /// It needs no report: it is not watched, is part of another stack's action, or ended long ago.
    OfNoInterest,
    /// Heat has no record of it.
    Gone,
    Failed,
}

/// Whether the stacks that ended unseen have been listed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CatchUp {
    /// Not since the start or the last outage. The list is asked for from this poll on.
    Due {
        from_poll: u64,
        failures: u32,
    },
    /// The list is on its way. An outage meanwhile makes it due again.
    Asked {
        failures: u32,
        covers_until: Time,
    },
    Listed {
        in_poll: u64,
    },
}

pub struct Scheduler {
    limits: Limits,
    stacks: HashMap<Text, Stack>,
    queue: Queue,
    catch_up: CatchUp,
    quick: QuickLists,
    /// When the poll began.
    listed_at: Now,
    /// Counts only polls that got a list.
    poll: u64,
    /// The last list held every running stack, so Heat's word that one does not exist can be believed.
    is_list_whole: bool,
}

impl Scheduler {
    pub fn new(limits: Limits) -> Self {
        let catch_up = CatchUp::Due { from_poll: 0, failures: 0 };
        let (stacks, queue, quick, listed_at) = Default::default();
        Self { limits, stacks, queue, catch_up, quick, listed_at, poll: 0, is_list_whole: false }
    }

    /// After a reload. What was of no interest under the old settings may be now.
    pub fn reconfigure(&mut self, limits: Limits) {
        self.limits = limits;
        self.stacks.retain(|_, stack| stack.reading.is_some() || !matches!(stack.state, State::Ignored { .. }));
        self.list_failed();
    }

    /// For a stack that was running when the daemon last stopped. Unless it still is, Heat is asked how it ended.
    pub fn ask_about(&mut self, id: Text, project_id: Text) {
        self.stacks.entry(id).or_insert_with(|| Stack::new(project_id, State::Left(None), false));
    }

    /// After a reload: the same read, judged by the new rules.
    pub fn judged_again(&mut self, id: &str, summary: Summary) {
        if let Some(stack) = self.stacks.get_mut(id) {
            stack.replace_summary(summary);
        }
    }

    pub fn keeps(&self, id: &str) -> bool {
        self.stacks.contains_key(id)
    }

    pub fn is_unreadable(&self, id: &str) -> bool {
        self.stacks.get(id).is_some_and(|stack| stack.failures > 0)
    }

    pub fn forget(&mut self, id: &str) {
        self.stacks.remove(id);
    }

    /// Every running stack is asked again at the next poll, since what it is judged by has changed.
    pub fn ask_all_again(&mut self) {
        self.stacks.values_mut().for_each(|stack| stack.is_wanted = true);
    }

    /// Begins a poll. Unless the list `is_whole`, the stacks that it lacks are left as they are. Returns the stacks that
    /// are no longer kept.
    pub fn listed(&mut self, running: Vec<Row>, is_whole: bool, now: Now) -> Vec<Text> {
        if is_whole {
            self.quick.running_stacks_listed(now.cloud);
        } else {
            self.list_failed();
        }
        self.poll += 1;
        self.listed_at = now;
        self.is_list_whole = is_whole;
        for row in running {
            let new = || Stack::new(row.project_id.clone(), State::Unread, !row.is_nested);
            self.stacks.entry(row.id.clone()).or_insert_with(new).listed(&row, self.poll);
        }
        let (poll, limits) = (self.poll, self.limits);
        let mut claims = Vec::new();
        let mut forgotten = Vec::new();
        self.stacks.retain(|id, stack| {
            if !stack.is_listed_in(poll) {
                if !is_whole {
                    return true;
                }
                stack.left_the_list();
                if stack.reading.is_none() && stack.has_expired(poll, now, limits) {
                    forgotten.push(id.clone());
                    return false;
                }
            }
            claims.extend(stack.claim(id, poll, now, limits));
            true
        });
        if is_whole && matches!(self.catch_up, CatchUp::Due { from_poll, .. } if from_poll <= poll) {
            claims.push(Claim::for_list(Need::EndedStacks));
        } else if is_whole && let Some(list) = self.quick.due(poll, now, limits.failed_for) {
            claims.push(Claim::for_list(Need::QuickEndings(list)));
        }
        self.queue.refill(claims);
        forgotten
    }

    /// Nothing more is started until the next list. A stack may begin and fail meanwhile, so there is catching up to do.
    pub fn list_failed(&mut self) {
        self.queue.refill(Vec::new());
        self.is_list_whole = false;
        self.catch_up = CatchUp::Due { from_poll: 0, failures: 0 };
        self.stacks.values_mut().for_each(|stack| stack.is_unconfirmed = true);
    }

    /// None if nothing is to be started until a read ends or a poll begins.
    pub fn next_read(&mut self) -> Option<ReadRequest> {
        let (claim, is_crowded) = self.queue.take(self.limits.concurrency)?;
        let kind = match claim.need {
            Need::EndedStacks => {
                if let CatchUp::Due { failures, .. } = self.catch_up {
                    self.catch_up = CatchUp::Asked { failures, covers_until: self.quick.horizon() };
                }
                return Some(ReadRequest::EndedStacks);
            }
            Need::QuickEndings(list) => {
                let since = self.quick.ask(list, self.poll, self.listed_at, self.limits.failed_for);
                return Some(ReadRequest::QuickEndings(list, since));
            }
            Need::Verdict if is_crowded => ReadKind::WalkForVerdict,
            Need::Verdict | Need::Evidence => ReadKind::Walk,
            Need::Ending | Need::EndingAgain => ReadKind::Conclude,
            Need::Confirmation => ReadKind::Listen,
            Need::Screening => ReadKind::Screen,
            Need::Timeline => ReadKind::FillTimeline,
        };
        if let Some(stack) = self.stacks.get_mut(&claim.id) {
            stack.begin_read(claim.need);
        }
        Some(ReadRequest::Stack(claim.id, kind))
    }

    /// Takes the answer to [`ReadRequest::EndedStacks`]: None if Heat gave none.
    pub fn ended_stacks_listed(&mut self, rows: Option<Vec<Row>>, now: Now) {
        self.queue.ended(&Text::default());
        let CatchUp::Asked { failures, covers_until } = self.catch_up else { return };
        let Some(rows) = rows else {
            self.catch_up = CatchUp::Due { from_poll: self.poll + polls_to_back_off(failures), failures: failures + 1 };
            return;
        };
        self.catch_up = CatchUp::Listed { in_poll: self.poll };
        self.quick.caught_up(covers_until, self.poll, now);
        self.screen(rows, true, now);
    }

    /// Takes the answer to [`ReadRequest::QuickEndings`]: None if Heat gave none.
    pub fn quick_endings_listed(&mut self, list: List, rows: Option<Vec<Row>>, now: Now) {
        self.queue.ended(&Text::default());
        // With too narrow a credential, Heat leaves out the other projects and says nothing.
        self.quick.answered(list, rows.is_some() && self.is_list_whole);
        self.screen(rows.unwrap_or_default(), false, now);
    }

    fn screen(&mut self, rows: Vec<Row>, is_catching_up: bool, now: Now) {
        for row in rows {
            let stack = self.stacks.entry(row.id.clone()).or_insert_with(|| {
                let not_screened = State::Screened { fingerprint: !row.fingerprint, at: now.cloud };
                Stack::new(row.project_id.clone(), not_screened, false)
            });
            // One that was known to have ended may already be in the queue, so it waits for the next poll.
            let is_news = stack.may_have_failed(&row, is_catching_up, now);
            if is_news && self.is_list_whole && matches!(stack.state, State::ToScreen { .. }) {
                self.queue.extend(stack.claim(&row.id, self.poll, now, self.limits));
            }
        }
    }

    /// Takes the end of a read. Returns whether the stack is still kept.
    pub fn read_ended(&mut self, id: &Text, outcome: Outcome, now: Now) -> bool {
        self.queue.ended(id);
        let Some(stack) = self.stacks.get_mut(id) else { return false };
        let Some(reading) = stack.reading.take() else { return true };
        // Losing our rights in mid-read looks the same, so a whole list must have lacked the stack first.
        let was_missed = matches!(reading.need, Need::Ending | Need::EndingAgain | Need::Screening);
        if matches!(outcome, Outcome::Gone) && was_missed && self.is_list_whole && !stack.is_listed_in(self.poll) {
            self.stacks.remove(id);
            return false;
        }
        stack.take(reading, outcome, self.poll, now, self.limits);
        // Evidence need not wait for the next poll, nor may a verdict that became due while the timeline was read.
        let claim = match (reading.need, stack.need(self.poll, now.cloud)) {
            (Need::Verdict, Some(Need::Evidence)) | (Need::Timeline, Some(Need::Verdict | Need::Ending)) => {
                stack.claim(id, self.poll, now, self.limits)
            }
            _ => None,
        };
        if self.is_list_whole || stack.is_listed_in(self.poll) && !stack.is_unconfirmed {
            self.queue.extend(claim);
        }
        true
    }

    /// The poll has done all that it set out to, but perhaps for timelines.
    pub fn is_poll_done(&self) -> bool {
        self.queue.has_only_timelines()
    }

    pub fn standings(&self) -> impl Iterator<Item = (&Text, Standing)> {
        self.stacks.iter().map(|(id, stack)| (id, stack.standing(self.poll)))
    }

    /// Until then, a stack's absence proves nothing.
    pub fn has_caught_up(&self) -> bool {
        let CatchUp::Listed { in_poll } = self.catch_up else { return false };
        self.poll >= in_poll + POLLS_TO_CATCH_UP || !self.stacks.values().any(Stack::awaits_first_screening)
    }

    /// How many stacks' last read failed.
    pub fn unreadable(&self) -> usize {
        self.stacks.values().filter(|stack| stack.failures > 0 && stack.standing(self.poll) != Standing::Hidden).count()
    }

    /// How late the latest verdict is. It counts only reads that an earlier poll could not finish.
    pub fn lag(&self, now: Now) -> Duration {
        let left_over = self.stacks.values().filter_map(|stack| stack.due).filter(|due| due.poll < self.poll);
        left_over.map(|due| now.uptime.saturating_sub(due.uptime)).max().unwrap_or_default()
    }
}
