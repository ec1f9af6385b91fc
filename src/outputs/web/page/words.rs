//! Whether a row has the words that were typed into the filter.

use std::collections::BTreeSet;

use crate::model::cause::CauseId;
use crate::model::report::{Report, Verdict};
use crate::outputs::history::tenant;

/// A word such as `project:team-a` asks for exactly that value.
const FIELDS: [&str; 3] = ["project", "cause", "outcome"];
/// The shortest start of an id that is taken for one.
const LEAST_ID_CHARS: usize = 4;

/// In lower case. A row must have them all.
pub struct Words(BTreeSet<String>);

impl Words {
    pub fn new(typed: &str) -> Self {
        Self(typed.split_whitespace().map(str::to_lowercase).collect())
    }

    /// Some word names a field, so the words are not a name or a pasted log.
    pub fn name_a_field(&self) -> bool {
        self.0.iter().any(|word| field(word).is_some())
    }

    /// `fields` are the row's values of [`FIELDS`].
    pub fn are_in<'a>(&self, fields: &[(&str, &str)], texts: impl Iterator<Item = &'a str>) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let all = texts.collect::<Vec<_>>().join("\n").to_lowercase();
        self.0.iter().all(|word| match field(word) {
            Some((_, "")) => true,
            Some((key, wanted)) => fields.iter().any(|&(name, value)| name == key && value.to_lowercase() == wanted),
            None => has_word(&all, word),
        })
    }

    /// `states` are the words for the row's verdict or outcome. `fields` need not have its project.
    pub fn describe(&self, report: &Report, states: &str, fields: &[(&str, &str)]) -> bool {
        let stack = &report.stack;
        let optional =
            [&stack.project_name, &stack.cluster_uuid, &stack.cluster_name, &stack.namespace, &stack.object_name];
        let own = [&stack.name, &stack.id, &stack.project_id].into_iter().chain(&stack.tags).chain(&stack.reason);
        let blockers = report.blockers.iter().flat_map(|blocker| {
            let server =
                blocker.server.iter().flat_map(|server| server.name.iter().chain(&server.host).chain([&server.id]));
            server.chain([&blocker.path])
        });
        let texts = own.chain(optional.into_iter().flatten()).chain(blockers).map(|text| text.as_str());
        let causes = report.causes.iter().flat_map(|cause| [cause.id.into(), cause.summary.as_str()]);
        let (id, name) = project_of(report);
        let fields = [fields, &[("project", id), ("project", name)]].concat();
        self.are_in(&fields, texts.chain(causes).chain([states, stack.action.into()]))
    }
}

fn field(word: &str) -> Option<(&str, &str)> {
    word.split_once(':').filter(|(key, _)| FIELDS.contains(key))
}

/// Its id, and what to call it. A cluster with no Magnum above it has only a namespace.
pub fn project_of(report: &Report) -> (&str, &str) {
    (tenant(&report.stack), report.stack.project())
}

/// As the value of `cause:`.
pub fn cause_name(cause: Option<CauseId>) -> &'static str {
    cause.map_or("none", Into::into)
}

/// The word that keeps exactly this project.
pub fn for_project(id: &str, name: &str) -> String {
    format!("project:{}", if name.contains(char::is_whitespace) { id } else { name })
}

/// A stack answers to the milder verdicts too, so that asking for trouble never hides worse trouble.
pub fn for_verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Overdue => "overdue at_risk stalled stuck",
        Verdict::AtRisk => "at_risk stalled stuck",
        Verdict::Stalled => "stalled stuck",
        Verdict::TimedOut => "timed_out failed",
        other => other.into(),
    }
}

/// A word may be part of a longer one, but a number is whole: `team-1` is not in `team-10`.
fn has_word(text: &str, word: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let may_be_id = word.len() >= LEAST_ID_CHARS && word.chars().take(8).all(|c| c.is_ascii_hexdigit());
    text.match_indices(word).any(|(at, _)| {
        let cuts_start = word.starts_with(is_digit) && text[..at].ends_with(is_digit);
        let cuts_end = word.ends_with(is_digit) && text[at + word.len()..].starts_with(is_digit);
        may_be_id || !(cuts_start || cuts_end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_whole_unless_it_is_in_an_id() {
        let text = "team-10 10.0.0.12 deb-21 1b3fc034-1f98";
        assert_eq!(["team-", "team-10", "10.0.0.12", "1b3fc0"].map(|word| has_word(text, word)), [true; 4]);
        assert_eq!(["team-1", "10.0.0.1", "0.0.0.12", "deb-2"].map(|word| has_word(text, word)), [false; 4]);
    }
}
