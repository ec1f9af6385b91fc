//! Stalls in many projects at about the same time, and what they have in common.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::firing::StackAlert;
use crate::model::cause::CauseId;
use crate::settings::Alerts;
use crate::time::Time;

#[derive(Debug, PartialEq)]
pub struct WidespreadStall<'a> {
    pub projects: usize,
    /// Some stack that stalled together with enough others has not failed yet.
    pub is_ongoing: bool,
    /// Each of these is shared by more than half of the projects.
    pub cause: Option<&'static str>,
    pub host: Option<&'a str>,
    pub step: Option<&'a str>,
}

impl<'a> WidespreadStall<'a> {
    /// The window may lie anywhere in the past, so that the alert lasts for as long as its stalls do.
    pub fn among(stalled: impl Iterator<Item = StackAlert<'a>>, settings: &Alerts) -> Option<Self> {
        let mut stalls: Vec<_> = stalled.filter_map(Stall::of).collect();
        stalls.sort_by_key(|stall| stall.at);
        let mut inside: HashMap<&str, usize> = HashMap::new();
        let (mut first, mut projects, mut widest) = (0, 0, 0..0);
        let (mut last_running, mut is_ongoing) = (None, false);
        for (last, stall) in stalls.iter().enumerate() {
            *inside.entry(stall.project).or_default() += 1;
            while stall.at.since(stalls[first].at) > settings.widely_within.0 {
                let leaving = stalls[first].project;
                let left = inside.remove(leaving).unwrap_or(1) - 1;
                if left > 0 {
                    inside.insert(leaving, left);
                }
                first += 1;
            }
            if stall.is_running {
                last_running = Some(last);
            }
            is_ongoing |= inside.len() >= settings.widely_projects.0 && last_running >= Some(first);
            if inside.len() >= projects {
                projects = inside.len();
                widest = first..last + 1;
            }
        }
        let stalls = &stalls[widest];
        (projects >= settings.widely_projects.0).then(|| Self {
            projects,
            is_ongoing,
            cause: shared(stalls, projects, |stall| stall.causes.iter().copied()).map(<&str>::from),
            host: shared(stalls, projects, |stall| stall.host),
            step: shared(stalls, projects, |stall| stall.step),
        })
    }
}

/// What is compared of one stalled stack.
struct Stall<'a> {
    at: Time,
    project: &'a str,
    is_running: bool,
    causes: Vec<CauseId>,
    host: Option<&'a str>,
    step: Option<&'a str>,
}

impl<'a> Stall<'a> {
    fn of(stall: StackAlert<'a>) -> Option<Self> {
        let blocker = stall.blocker();
        Some(Self {
            at: stall.reached().stalled_at?,
            project: &stall.report.stack.project_id,
            is_running: stall.setback.is_none(),
            causes: causes(&stall),
            host: blocker.and_then(|blocker| blocker.server.as_ref()?.host.as_deref()),
            step: blocker.map(|blocker| blocker.step.as_str()),
        })
    }
}

/// Not only the first, since a tenant's own trouble may hide the one that all have.
fn causes(stall: &StackAlert) -> Vec<CauseId> {
    match stall.setback {
        Some(setback) => setback.cause.into_iter().collect(),
        None => stall.report.causes.iter().map(|cause| cause.id).collect(),
    }
}

/// The mark that most projects have, if more than half do.
fn shared<'s, 'a: 's, T: Ord + Hash + Copy, Marks: IntoIterator<Item = T>>(
    stalls: &'s [Stall<'a>],
    projects: usize,
    marks: impl Fn(&'s Stall<'a>) -> Marks,
) -> Option<T> {
    let pairs: HashSet<_> =
        stalls.iter().flat_map(|stall| marks(stall).into_iter().map(|mark| (mark, stall.project))).collect();
    let mut counts: HashMap<T, usize> = HashMap::new();
    pairs.into_iter().for_each(|(mark, _)| *counts.entry(mark).or_default() += 1);
    let (mark, count) = counts.into_iter().min_by_key(|&(mark, count)| (Reverse(count), mark))?;
    (2 * count > projects).then_some(mark)
}
