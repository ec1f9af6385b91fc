//! What `wait` shows on standard error: a few lines redrawn on a terminal, else one line for each change.

use std::io::{IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};

use super::report::heading;
use super::{DOUBTFUL, Screen};
use crate::model::report::Report;
use crate::model::wording;
use crate::text::Text;
use crate::time::Time;

pub struct Progress {
    /// None in a log.
    terminal: Option<Screen>,
    lines_drawn: usize,
    /// What has been logged of each report, without its times.
    states: Vec<String>,
    was_in_trouble: bool,
}

impl Progress {
    pub fn on_stderr() -> Self {
        let can_redraw = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let colour = AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
        let terminal = can_redraw.then_some(Screen { colour, ..Screen::PLAIN });
        Self { terminal, lines_drawn: 0, states: Vec::new(), was_in_trouble: false }
    }

    /// `trouble` is why the cloud cannot be read just now.
    pub fn show(&mut self, reports: &[Report], trouble: Option<&str>, now: Time) {
        match self.terminal {
            Some(screen) => self.draw(&block(reports, trouble, now, screen)),
            None => self.log(reports, trouble, now),
        }
    }

    pub fn clear(&mut self) {
        if self.lines_drawn > 0 {
            self.draw("");
        }
    }

    fn draw(&mut self, block: &str) {
        let up = if self.lines_drawn > 0 { format!("\x1b[{}A", self.lines_drawn) } else { String::new() };
        // A line that a narrow terminal wrapped would spoil the count, so wrapping is off while these are written.
        let _ = std::io::stderr().write_all(format!("{up}\r\x1b[J\x1b[?7l{block}\x1b[?7h").as_bytes());
        self.lines_drawn = block.lines().count();
    }

    fn log(&mut self, reports: &[Report], trouble: Option<&str>, now: Time) {
        let say = |line: &str| super::remark(&format!("{} {}", now.format("%H:%M:%S"), Text::new(line)));
        match (trouble, std::mem::replace(&mut self.was_in_trouble, trouble.is_some())) {
            (Some(trouble), false) => say(trouble),
            (None, true) => say("the cloud answers again"),
            _ => {}
        }
        let states: Vec<String> = reports.iter().map(state).collect();
        for (report, _) in reports.iter().zip(&states).filter(|(_, state)| !self.states.contains(state)) {
            let headline = format!("{} {}", report.stack.known_as(), wording::headline(report));
            say(&[vec![headline], details(report)].concat().join("; "));
        }
        self.states = states;
    }
}

/// All that counts as a change.
fn state(report: &Report) -> String {
    let (stack, cause) = (&report.stack, report.causes.first().map(|cause| cause.id));
    let blocker = report.primary_blocker().map(|it| (&it.path, it.signals, it.attempts, report.blocker_count()));
    format!("{:?}", (&stack.id, stack.action, stack.started_at, report.verdict, report.progress, blocker, cause))
}

fn details(report: &Report) -> Vec<String> {
    let progress = Some(report.progress).filter(|progress| progress.total > 0).map(wording::progress);
    let cause = report.causes.first().map(|cause| format!("{}: {}", cause.confidence, cause.summary));
    let blocker = match report.primary_blocker() {
        Some(_) => wording::blocked_by(report).map(|blocker| format!("at {blocker}")),
        // For a moment between two steps nothing runs, which is no news.
        None => wording::blocked_by(report).filter(|_| report.verdict.is_stuck()),
    };
    [progress, blocker, cause].into_iter().flatten().collect()
}

fn block(reports: &[Report], trouble: Option<&str>, now: Time, screen: Screen) -> String {
    const MAX_SHOWN: usize = 3;
    let mut out = String::new();
    for report in reports.iter().take(MAX_SHOWN) {
        // The times run on between two polls, but not while nothing can be read.
        let report = Report { observed_at: if trouble.is_some() { report.observed_at } else { now }, ..report.clone() };
        heading(&mut out, &report, screen);
        details(&report).iter().for_each(|line| screen.wrap(&mut out, "  ", "    ", line));
    }
    if let Some(trouble) = trouble {
        screen.wrap(&mut out, "", "  ", &screen.paint(DOUBTFUL, &Text::new(trouble)));
    }
    out
}
