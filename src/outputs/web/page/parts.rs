//! Small pieces that several pages show.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use maud::{Markup, html};
use strum::Display;

use crate::model::cause::{Cause, Confidence};
use crate::model::report::{Report, Verdict};
use crate::model::wording;
use crate::text::Text;
use crate::time::Time;

/// The name of a CSS class, which gives a colour and a shape.
#[derive(Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Bad,
    Ended,
    Warning,
    Paused,
    Busy,
    Good,
    Unknown,
    Quiet,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Overdue | Verdict::AtRisk => Self::Bad,
            Verdict::Stalled => Self::Warning,
            Verdict::TimedOut | Verdict::Failed => Self::Ended,
            Verdict::Unknown => Self::Unknown,
            Verdict::Progressing => Self::Busy,
            Verdict::Completed => Self::Good,
            Verdict::Abandoned => Self::Quiet,
        }
    }
}

pub fn icon() -> Markup {
    html! { i.icon aria-hidden="true" {} }
}

pub fn badge(tone: Tone, word: &str) -> Markup {
    html! { span.badge.(tone) { (icon()) (word) } }
}

pub fn verdict(verdict: Verdict) -> Markup {
    badge(verdict.into(), &wording::verdict(verdict))
}

pub fn banner(tone: Tone, words: Markup) -> Markup {
    html! { .banner.(tone) { (icon()) p { (words) } } }
}

/// In place of a list that has nothing in it.
pub fn empty(tone: Tone, heading: &str, words: &str) -> Markup {
    html! { .empty.(tone) { (icon()) h2 { (heading) } p { (words) } } }
}

/// By this the script knows an element again after a refresh.
pub fn key(identity: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

pub fn clock(time: Time, now: Time) -> Markup {
    html! { time datetime=(time) title=(time) { (wording::clock(time, now)) } }
}

pub fn date(time: Time) -> Markup {
    html! { time datetime=(time) { (time.format("%Y-%m-%d %H:%M UTC")) } }
}

pub fn percent(number: f64) -> String {
    format!("{number:.2}%")
}

/// A name that wraps between its words.
pub fn breakable(name: &str) -> Markup {
    html! { @for part in name.split_inclusive(['/', '_']) { (part) wbr; } }
}

pub fn path(path: &str) -> Markup {
    html! { code.path { (breakable(path)) } }
}

pub fn command(label: &str, command: &str) -> Markup {
    html! {
        .command {
            span.label { (label) }
            code { (command) }
            button.copy type="button" { "Copy" }
        }
    }
}

pub fn confidence(confidence: Confidence) -> Markup {
    html! { span.confidence.(confidence) { (confidence) } }
}

/// What to do comes before the evidence, so that a phone shows it without scrolling. `concerns` names the blockers that
/// it is about, where that is not all of them.
pub fn cause(cause: &Cause, concerns: Option<String>) -> Markup {
    html! {
        p.summary { (confidence(cause.confidence)) " " strong { (cause.summary) } }
        p.fix { strong { "Fix: " } (wording::fix(cause.id)) }
        @if let Some(next) = &cause.next { (command("Next", next)) }
        @if let Some(mend) = &cause.mend { (command("Mend (makes a change)", mend)) }
        @if !cause.evidence.is_empty() {
            ul.evidence aria-label="Evidence" { @for fact in &cause.evidence { li { (fact) } } }
        }
        p.concerns { @if let Some(paths) = concerns { "Concerns " (paths) ". " } code { (cause.id) } }
    }
}

pub fn unchecked(gaps: &[Text]) -> Markup {
    const MAX_UNFOLDED: usize = 3;
    const MAX_SHOWN: usize = 50;
    html! {
        @if !gaps.is_empty() {
            details.unchecked open[gaps.len() <= MAX_UNFOLDED] {
                summary { "Not checked (" (gaps.len()) ")" }
                ul {
                    @for gap in gaps.iter().take(MAX_SHOWN) { li { (gap) } }
                    @if gaps.len() > MAX_SHOWN { li { "and " (gaps.len() - MAX_SHOWN) " more" } }
                }
            }
        }
    }
}

/// A bar that is filled by `share`, from 0 to 1. The words beside it say of what.
pub fn meter(share: f64) -> Markup {
    html! {
        svg.meter aria-hidden="true" { rect width=(percent((100.0 * share).clamp(1.0, 100.0))) height="100%" {} }
    }
}

/// How long the action has run, and how long the deadline that counts allows it.
fn used_and_allowed(report: &Report) -> (Duration, Option<Duration>) {
    let stack = &report.stack;
    let used = stack.ended_at.unwrap_or(report.observed_at).since(stack.started_at);
    let is_open = stack.ended_at.is_none() && stack.deadline.is_none_or(|deadline| deadline > report.observed_at);
    let deadline = if is_open { report.nearest_deadline() } else { stack.deadline };
    (used, deadline.map(|deadline| deadline.since(stack.started_at)).filter(|allowed| !allowed.is_zero()))
}

/// Such as `17 min of 60 min`.
pub fn time_used(report: &Report) -> String {
    let stack = &report.stack;
    let (used, allowed) = used_and_allowed(report);
    let Some(allowed) = allowed else { return wording::span(used) };
    let is_assumed = stack.deadline_assumed && stack.deadline == Some(stack.started_at + allowed);
    format!("{} of {}{}", wording::span(used), wording::span(allowed), if is_assumed { " (assumed)" } else { "" })
}

/// The same as a clock's face, which cannot be taken for a bar of progress.
pub fn time_dial(report: &Report) -> Markup {
    let (used, Some(allowed)) = used_and_allowed(report) else { return html! {} };
    let share = (100.0 * used.div_duration_f64(allowed)).min(100.0);
    html! {
        svg.dial viewBox="-8 -8 16 16" aria-hidden="true" {
            circle.face r="7" {}
            circle.gone r="3.5" pathLength="100" stroke-dasharray=(format!("{share:.0} 100")) {}
        }
    }
}
