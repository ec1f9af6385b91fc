//! Holds back calls to Heat while no engine answers heat-api.
//!
//! heat-api passes each call to an engine through the broker, and gives it a thread until the answer comes: for 60 s
//! with no engine, and for as long as the broker is down. Hanging up does not free the thread. So once a call has gone
//! unanswered, one trivial question is asked in place of all others, and is waited for to its end.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::{Fault, Result};

/// How long an engine has to answer the trivial question, before it counts as silent.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same, when it was silent before.
const PATIENCE_AGAIN: Duration = Duration::from_secs(2);
/// The wait for the next question, after heat-api itself has given up on one.
const REST: Duration = Duration::from_secs(1);
/// The waits after each question that a proxy or we gave up on, and that may still hold a thread.
const RESTS_AFTER_ABANDONING: [u64; 5] = [15, 30, 60, 120, 300];

#[derive(Clone, Default)]
pub struct EngineGate(watch::Sender<State>);

#[derive(Clone, Copy, Default)]
struct State {
    phase: Phase,
    /// The number of the question whose answer still matters.
    question: u64,
    abandoned: usize,
    is_api_hung: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Open,
    /// A question is out, and calls wait for what it shows.
    Doubted,
    /// Calls fail at once. The time of the next question is None while one is out.
    Silent(Option<Instant>),
}

/// Two requests that have not been sent yet.
pub struct Question<F> {
    /// One that heat-api answers by itself.
    pub api: F,
    /// One that costs an engine nothing.
    pub engine: F,
}

impl EngineGate {
    /// Whether no engine answers. With `doubt`, or when the next question is due, that is found out afresh.
    pub async fn is_silent<F>(&self, doubt: bool, question: impl FnOnce() -> Question<F>) -> bool
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let state = *self.0.borrow();
        let patience = match state.phase {
            Phase::Open if doubt => Some(PATIENCE),
            Phase::Silent(Some(due)) if due <= Instant::now() => Some(PATIENCE_AGAIN),
            _ => None,
        };
        if let Some(patience) = patience {
            let number = state.question + 1;
            self.0.send_replace(State { phase: Phase::Doubted, question: number, ..state });
            tokio::spawn(self.clone().ask(number, patience, question()));
        }
        let mut states = self.0.subscribe();
        states.wait_for(|state| state.phase != Phase::Doubted).await.is_ok_and(|state| state.phase != Phase::Open)
    }

    /// heat-api did not answer its part of the last question in time, so nothing is known of the engines.
    pub fn is_api_hung(&self) -> bool {
        self.0.borrow().is_api_hung
    }

    /// An engine has answered some call.
    pub fn open(&self) {
        self.0.send_modify(|state| *state = State { question: state.question + 1, ..State::default() });
    }

    async fn ask<F: Future<Output = Result<()>>>(self, number: u64, patience: Duration, question: Question<F>) {
        let fault = |outcome: Result<()>| outcome.err().map(|error| error.fault);
        let abandoned = self.0.borrow().abandoned;
        let apis_fault = fault(question.api.await);
        let decide = |phase, abandoned| {
            self.0.send_modify(|state| {
                if state.question == number {
                    state.phase = phase;
                    state.abandoned = abandoned;
                    state.is_api_hung = apis_fault == Some(Fault::Timeout);
                }
            });
        };
        if !matches!(apis_fault, None | Some(Fault::Refused | Fault::NoEngine)) {
            // heat-api itself is in trouble, and each call's own error says so best.
            return decide(Phase::Open, abandoned);
        }
        let mut engine = std::pin::pin!(question.engine);
        let answer = match timeout(patience, &mut engine).await {
            Ok(answer) => answer,
            Err(_) => {
                decide(Phase::Silent(None), abandoned);
                engine.await
            }
        };
        match fault(answer) {
            Some(Fault::NoEngine) => decide(Phase::Silent(Some(Instant::now() + REST)), 0),
            Some(Fault::Timeout) => {
                let rest = Duration::from_secs(RESTS_AFTER_ABANDONING[abandoned.min(RESTS_AFTER_ABANDONING.len() - 1)]);
                decide(Phase::Silent(Some(Instant::now() + rest)), abandoned + 1);
            }
            _ => decide(Phase::Open, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::time::sleep;

    use super::*;
    use crate::cloud::Error;

    /// After how many seconds, and with what fault.
    type Answer = (u64, Option<Fault>);
    const API_ANSWERS: Answer = (0, Some(Fault::Refused));

    #[derive(Default)]
    struct Heat {
        gate: EngineGate,
        questions: Cell<usize>,
    }

    impl Heat {
        async fn is_silent(&self, doubt: bool, api: Answer, engine: Answer) -> bool {
            let reply = |(seconds, fault): Answer| async move {
                sleep(Duration::from_secs(seconds)).await;
                fault.map_or(Ok(()), |fault| Err(Error::new(fault, "")))
            };
            let question = || {
                self.questions.set(self.questions.get() + 1);
                Question { api: reply(api), engine: reply(engine) }
            };
            self.gate.is_silent(doubt, question).await
        }

        /// Calls once a second for an hour, and returns how many questions that cost.
        async fn questions_in_an_outage(&self, engine: Answer) -> usize {
            let end = Instant::now() + Duration::from_secs(3600);
            while Instant::now() < end {
                assert!(self.is_silent(true, API_ANSWERS, engine).await);
                sleep(Duration::from_secs(1)).await;
            }
            self.questions.get()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn neither_one_slow_stack_nor_a_hung_api_is_blamed_on_the_engine() {
        let heat = Heat::default();
        assert!(!heat.is_silent(false, API_ANSWERS, (60, None)).await);
        assert_eq!(heat.questions.get(), 0);
        assert!(!heat.is_silent(true, API_ANSWERS, (9, None)).await);
        assert!(!heat.gate.is_api_hung());
        assert!(!heat.is_silent(true, (5, Some(Fault::Timeout)), (60, Some(Fault::NoEngine))).await);
        assert!(heat.gate.is_api_hung());
    }

    #[tokio::test(start_paused = true)]
    async fn one_question_is_out_at_a_time_and_abandoned_ones_become_rare() {
        assert_eq!(Heat::default().questions_in_an_outage((4000, None)).await, 1);
        assert!((55..=60).contains(&Heat::default().questions_in_an_outage((60, Some(Fault::NoEngine))).await));
        assert!((10..=14).contains(&Heat::default().questions_in_an_outage((60, Some(Fault::Timeout))).await));
    }

    #[tokio::test(start_paused = true)]
    async fn calls_go_on_as_soon_as_the_question_is_answered() {
        let heat = Heat::default();
        assert!(heat.is_silent(true, API_ANSWERS, (40, None)).await);
        sleep(Duration::from_secs(31)).await;
        assert!(!heat.is_silent(false, API_ANSWERS, (40, None)).await);
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_to_any_call_outweighs_an_unanswered_question() {
        let heat = Heat::default();
        assert!(heat.is_silent(true, API_ANSWERS, (60, Some(Fault::NoEngine))).await);
        heat.gate.open();
        sleep(Duration::from_secs(100)).await;
        assert!(!heat.is_silent(false, API_ANSWERS, (60, Some(Fault::NoEngine))).await);
    }
}
