//! One cause, of a stack or of a finding.

use super::{BOLD, DIM, Screen};
use crate::model::cause::{Cause, Confidence};
use crate::model::wording;
use crate::text::Text;

pub const INDENT: &str = "          ";
const MAX_EVIDENCE_SHOWN: usize = 3;

pub fn write(out: &mut String, cause: &Cause, screen: Screen) {
    let label = match cause.confidence {
        Confidence::Observed => "Observed  ",
        Confidence::Likely => "Likely    ",
    };
    screen.wrap(out, &screen.paint(BOLD, label), INDENT, &cause.summary);
    let evidence: Vec<&str> = cause.evidence.iter().take(MAX_EVIDENCE_SHOWN).map(Text::as_str).collect();
    let colon = if evidence.is_empty() { "" } else { ": " };
    screen.wrap(out, INDENT, INDENT, &screen.paint(DIM, &format!("{}{colon}{}", cause.id, evidence.join("; "))));
    if cause.mend.is_none() {
        screen.wrap(out, &format!("{INDENT}fix: "), &format!("{INDENT}     "), wording::fix(cause.id));
    }
    for (label, command) in [("next", &cause.next), ("mend", &cause.mend)] {
        if let Some(command) = command {
            screen.command(out, &format!("{INDENT}{label}: "), command);
        }
    }
}
