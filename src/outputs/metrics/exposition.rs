//! Writes gauges in Prometheus's text format.
//!
//! The `prometheus` crate would allocate every label of every series, which is most of a scrape at a thousand stacks.

use std::fmt::{Display, Write};

/// The text is handed on in pieces of about this size, so that what a client has read can be freed.
const PIECE_BYTES: usize = 60 * 1024;

pub struct Exposition<'a> {
    text: String,
    send: &'a mut dyn FnMut(String),
    name: &'static str,
    /// Written before the first series, so that an empty family leaves nothing.
    help: Option<&'static str>,
}

/// Labels that many series share, escaped once.
pub fn labels(pairs: &[(&str, &str)]) -> String {
    let mut text = String::with_capacity(256);
    append(&mut text, pairs, false);
    text
}

fn append(text: &mut String, pairs: &[(&str, &str)], mut follows: bool) {
    for (name, value) in pairs {
        text.extend([if std::mem::replace(&mut follows, true) { "," } else { "" }, name, "=\""]);
        if value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
            text.push_str(&value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        } else {
            text.push_str(value);
        }
        text.push('"');
    }
}

fn new_piece() -> String {
    String::with_capacity(PIECE_BYTES + 4096)
}

impl<'a> Exposition<'a> {
    pub fn new(send: &'a mut dyn FnMut(String)) -> Self {
        Self { text: new_piece(), send, name: "", help: None }
    }

    /// Begins a family. `name` goes after `heat_watchdog_`.
    pub fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Self {
        self.name = name;
        self.help = Some(help);
        self
    }

    /// One series of the current family. `shared` comes from [`labels`].
    pub fn series(&mut self, shared: &str, more: &[(&str, &str)], value: impl Display) {
        let (text, name) = (&mut self.text, self.name);
        if let Some(help) = self.help.take() {
            text.extend(["# HELP heat_watchdog_", name, " ", help, "\n# TYPE heat_watchdog_", name, " gauge\n"]);
        }
        text.extend(["heat_watchdog_", name]);
        if !(shared.is_empty() && more.is_empty()) {
            text.extend(["{", shared]);
            append(text, more, !shared.is_empty());
            text.push('}');
        }
        let _ = writeln!(text, " {value}");
        if text.len() >= PIECE_BYTES {
            (self.send)(std::mem::replace(text, new_piece()));
        }
    }

    /// The family's only series, if there is a value.
    pub fn value(&mut self, value: Option<impl Display>) {
        if let Some(value) = value {
            self.series("", &[], value);
        }
    }

    pub fn finish(self) {
        (self.send)(self.text);
    }
}
