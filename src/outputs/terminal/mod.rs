//! Text for a terminal.

mod cause;
mod findings;
mod preflight;
mod progress;
mod report;
mod status;
mod tenant;

use std::io::Write;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

pub use self::findings::findings;
pub use self::preflight::preflight;
pub use self::progress::Progress;
pub use self::report::{report, script_output};
pub use self::status::{status, tally};
pub use self::tenant::for_tenant;
use crate::model::report::Verdict;

const WIDTH: usize = 80;

#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub colour: bool,
}

impl Screen {
    pub const PLAIN: Self = Self { width: WIDTH, colour: false };

    pub fn of_stdout() -> Self {
        Self { colour: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never, ..Self::PLAIN }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    /// Appends `text` wrapped at spaces, after `first` on its first line and `rest` on the others.
    pub fn wrap(self, out: &mut String, first: &str, rest: &str, text: &str) {
        let options = textwrap::Options::new(self.width).initial_indent(first).subsequent_indent(rest);
        for line in textwrap::wrap(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) {
            out.extend([line.trim_end(), "\n"]);
        }
    }

    /// Appends a shell command that can still be pasted: it breaks only between plain words, with a backslash.
    pub fn command(self, out: &mut String, label: &str, command: &str) {
        if display_width(label) + display_width(command) <= self.width || command.contains(['\'', '"', '\\']) {
            return out.extend([label, command, "\n"]);
        }
        let indent = " ".repeat(display_width(label) + 2);
        let options =
            textwrap::Options::new(self.width - 2).initial_indent(label).subsequent_indent(&indent).break_words(false);
        let lines = textwrap::wrap(command, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
        out.extend([&*lines.join(" \\\n"), "\n"]);
    }
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Overdue | Verdict::AtRisk | Verdict::TimedOut | Verdict::Failed => BAD,
        Verdict::Stalled | Verdict::Unknown => DOUBTFUL,
        Verdict::Progressing | Verdict::Completed => GOOD,
        Verdict::Abandoned => DIM,
    }
}

/// Writes a result. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the result: {error}")
        }
        _ => Ok(()),
    }
}

/// A remark on standard error, which may be closed too.
pub fn remark(text: &str) {
    let lines: Vec<String> = text.lines().map(|line| crate::text::Text::new(line).to_string()).collect();
    let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}
