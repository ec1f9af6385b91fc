//! The settings that decide which stacks are watched, and their verdicts.

use serde::Deserialize;

use super::values::{List, Pattern, Share, Span, Word};
use crate::model::observation::Identity;
use crate::model::report::Kind;

/// All that the judge is given of the settings.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub stacks: &'a Stacks,
    pub verdict: &'a Thresholds,
    pub allowances: &'a [Allowance],
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stacks {
    /// Heat's `stack_action_timeout`, which no API shows.
    pub default_timeout: Span<1000>,
    pub include: Selector,
    pub exclude: Selector,
    pub important: Important,
}

impl Default for Stacks {
    fn default() -> Self {
        Self {
            default_timeout: Span::minutes(60),
            include: Selector::default(),
            exclude: Selector::default(),
            important: Important::default(),
        }
    }
}

/// Picks the stacks that match any one of its patterns.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    pub projects: List<Pattern>,
    pub names: List<Pattern>,
    pub tags: List<Pattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Important {
    pub projects: List<Pattern>,
    pub names: List<Pattern>,
    pub tags: List<Pattern>,
    pub magnum: bool,
    pub all: bool,
}

fn matches_project(pattern: &Pattern, stack: Identity) -> bool {
    pattern.matches(stack.project_id) || stack.project_name.is_some_and(|name| pattern.matches(name))
}

fn matches_tag(pattern: &Pattern, stack: Identity) -> bool {
    stack.tags.iter().any(|tag| pattern.matches(tag))
}

fn matches_any(projects: &[Pattern], names: &[Pattern], tags: &[Pattern], stack: Identity) -> bool {
    projects.iter().any(|pattern| matches_project(pattern, stack))
        || names.iter().any(|pattern| pattern.matches(stack.name))
        || tags.iter().any(|pattern| matches_tag(pattern, stack))
}

impl Stacks {
    pub fn watches(&self, stack: Identity) -> bool {
        let picks = |selector: &Selector| matches_any(&selector.projects, &selector.names, &selector.tags, stack);
        let include = &self.include;
        let takes_all = include.projects.is_empty() && include.names.is_empty() && include.tags.is_empty();
        // Without the project's name we cannot tell that it is not the one meant, and must not go silently blind.
        let may_be_meant = stack.project_name.is_none() && include.projects.iter().any(|pattern| !pattern.is_id());
        (takes_all || picks(include) || may_be_meant) && !picks(&self.exclude)
    }

    pub fn filters_by_project(&self) -> bool {
        !(self.include.projects.is_empty() && self.exclude.projects.is_empty())
    }

    /// Some project is given by name, which takes Keystone's help.
    pub fn names_projects(&self) -> bool {
        let lists = [&self.include.projects, &self.exclude.projects, &self.important.projects];
        lists.iter().any(|list| list.iter().any(|pattern| !pattern.is_id()))
    }

    pub fn is_important(&self, stack: Identity) -> bool {
        let Important { projects, names, tags, magnum, all } = &self.important;
        *all || (*magnum && stack.is_magnum) || matches_any(projects, names, tags, stack)
    }
}

/// The numbers behind the verdicts.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub allowance_share: Share,
    pub allowance_max: Span,
    pub condition_share: Share,
    pub at_risk_share: Share,
    pub last_call_share: Share,
    pub overdue_after: Span,
    pub overdue_share: Share,
    pub abandoned_after: Span,
    pub dead_guest_allowance: Span,
    pub callback_share: Share,
    pub failed_for: Span,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            allowance_share: Share(0.25),
            allowance_max: Span::minutes(30),
            condition_share: Share(0.5),
            at_risk_share: Share(1.0 / 3.0),
            last_call_share: Share(0.1),
            overdue_after: Span::minutes(2),
            overdue_share: Share(0.25),
            abandoned_after: Span::minutes(24 * 60),
            dead_guest_allowance: Span::minutes(2),
            callback_share: Share(1.0 / 3.0),
            failed_for: Span::minutes(30),
        }
    }
}

/// How long the waits that match every given field may last. The last rule that matches wins.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    pub kind: Option<Word<Kind>>,
    pub path: Option<Pattern>,
    pub stack: Option<Pattern>,
    pub tag: Option<Pattern>,
    pub project: Option<Pattern>,
    pub wait: Span,
}

impl Allowance {
    /// `blocker` is its kind and path, or None for a stack in which nothing runs.
    pub fn applies(&self, stack: Identity, blocker: Option<(Kind, &str)>) -> bool {
        self.kind.is_none_or(|wanted| blocker.is_some_and(|(kind, _)| kind == wanted.0))
            && self.path.as_ref().is_none_or(|pattern| blocker.is_some_and(|(_, path)| pattern.matches(path)))
            && self.stack.as_ref().is_none_or(|pattern| pattern.matches(stack.name))
            && self.tag.as_ref().is_none_or(|pattern| matches_tag(pattern, stack))
            && self.project.as_ref().is_none_or(|pattern| matches_project(pattern, stack))
    }
}
