//! Finds a stack or cluster from what a ticket holds, among those that are watched or on record.

use std::collections::HashSet;

use axum::http::StatusCode;
use maud::{Markup, html};

use super::filter::Filter;
use super::frame::{Frame, Page};
use super::{health, incidents, overview};
use crate::model::search::{Query, Subject};
use crate::model::snapshot::Entry;
use crate::model::wording::count;
use crate::outputs::history::Incident;

const MAX_LISTED: usize = 100;

#[derive(Clone, Copy)]
enum Known<'a> {
    Watched(&'a Entry),
    Recorded(&'a Incident),
}

/// The best matches, or failing any, the near misses. Each stack is here once.
pub struct Found<'a> {
    known: Vec<Known<'a>>,
    is_guess: bool,
}

impl<'a> Known<'a> {
    fn id(self) -> &'a str {
        match self {
            Self::Watched(entry) => &entry.report.stack.id,
            Self::Recorded(incident) => &incident.report.stack.id,
        }
    }

    fn subject(self) -> Subject<'a> {
        match self {
            Self::Watched(entry) => Subject::of(&entry.report, entry.observation.as_deref()),
            Self::Recorded(incident) => Subject::of(&incident.report, None),
        }
    }
}

impl<'a> Found<'a> {
    /// The error says what to give instead.
    pub fn search(frame: &'a Frame, given: &str) -> Result<Self, String> {
        let query = Query::parse(given)?;
        let all = || {
            let recorded = frame.incidents.iter().map(|incident| Known::Recorded(incident));
            frame.snapshot.entries().map(Known::Watched).chain(recorded)
        };
        let with_subject = |known: Known<'a>| (known.subject(), known);
        let matches: Vec<Known> = each_once(query.matches(all().map(with_subject))).collect();
        if !matches.is_empty() {
            return Ok(Self { known: matches, is_guess: false });
        }
        Ok(Self { known: query.near_misses(each_once(all()).map(with_subject)), is_guess: true })
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn list(&self, frame: &Frame) -> Markup {
        let (mut watched, mut recorded) = (Vec::new(), Vec::new());
        for &known in self.known.iter().take(MAX_LISTED) {
            match known {
                Known::Watched(entry) => watched.push(entry),
                Known::Recorded(incident) => recorded.push(incident),
            }
        }
        html! {
            section #found {
                @if self.is_guess {
                    h2 { "Nothing matches. Did you mean:" }
                } @else {
                    h2 { "Found " (count(self.known.len(), "result")) }
                }
                @if !watched.is_empty() { (overview::table(frame, &watched)) }
                @if !recorded.is_empty() { h3 { "From the record" } (incidents::table(frame, &recorded)) }
                @if self.known.len() > MAX_LISTED {
                    p.muted { "These are the first " (MAX_LISTED) ". Give more of the name." }
                }
            }
        }
    }
}

fn each_once<'a>(all: impl IntoIterator<Item = Known<'a>>) -> impl Iterator<Item = Known<'a>> {
    let mut seen = HashSet::new();
    all.into_iter().filter(move |known| seen.insert(known.id()))
}

/// `/stacks/TEXT`, where the text is not an id that is known.
pub fn page(frame: &Frame, given: &str) -> Result<Page, String> {
    let found = Found::search(frame, given).map_err(|advice| format!("To find a stack, {advice}."))?;
    if let ([only], false) = (found.known.as_slice(), found.is_guess) {
        return Ok(Page::redirect(frame.stack_link(only.id())));
    }
    let (status, title) = if !found.is_guess {
        (StatusCode::OK, "Search".to_owned())
    } else if health::sees_everything(frame) {
        (StatusCode::NOT_FOUND, format!("No such {} is being watched", frame.noun()))
    } else {
        (StatusCode::NOT_FOUND, "Cannot tell".to_owned())
    };
    let main = html! {
        .heading { h1 { (title) } (Filter::default().form(overview::FILTER_HINT, Some(&frame.root))) }
        @if found.is_guess { p { (why_not_found(frame)) } }
        @if !found.is_empty() { (found.list(frame)) }
    };
    Ok(Page { status, ..Page::new(title, main) })
}

pub fn why_not_found(frame: &Frame) -> Markup {
    html! {
        @if health::sees_everything(frame) {
            "The page knows what is running, what has just ended, and past incidents. "
        } @else {
            "The watchdog cannot see everything now, so it may be running. "
        }
        "To ask the cloud itself, give the same text to " code { "heat-watchdog explain" } "."
    }
}
