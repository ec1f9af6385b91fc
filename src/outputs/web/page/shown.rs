//! The report that a stack's page is about, and whether it tells of the present or the past.

use maud::Markup;

use super::frame::Frame;
use super::parts;
use crate::model::report::Report;
use crate::outputs::history::Incident;
use crate::time::Time;

pub struct Shown<'a> {
    pub frame: &'a Frame,
    pub report: &'a Report,
    /// Set when the report comes from the history. Its verdict is then what the stack was, not what became of it.
    pub record: Option<&'a Incident>,
}

impl Shown<'_> {
    pub fn is_past(&self) -> bool {
        self.record.is_some() || self.report.verdict.has_ended()
    }

    pub fn tense(&self, present: &'static str, past: &'static str) -> &'static str {
        if self.is_past() { past } else { present }
    }

    /// A record may be read, or pasted into a ticket, on any later day.
    pub fn clock(&self, time: Time) -> Markup {
        if self.record.is_some() { parts::date(time) } else { parts::clock(time, self.frame.now) }
    }

    /// Who gives a resource's reason.
    pub fn says(&self) -> &'static str {
        if self.report.stack.is_cluster() { "It says" } else { "Heat says" }
    }
}
