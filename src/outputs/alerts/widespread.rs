//! Stalls in many projects at about the same time, and what they have in common.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::firing::StackAlert;
use crate::model::cause::CauseId;
use crate::settings::Alerts;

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
        let mut stalls: Vec<_> = stalled.filter_map(|stall| Some((stall.reached().stalled_at?, stall))).collect();
        stalls.sort_by_key(|(at, _)| *at);
        let mut inside: HashMap<&str, usize> = HashMap::new();
        let (mut first, mut projects, mut widest) = (0, 0, 0..0);
        let (mut last_running, mut is_ongoing) = (None, false);
        for (last, (at, stall)) in stalls.iter().enumerate() {
            *inside.entry(project(stall)).or_default() += 1;
            while at.since(stalls[first].0) > settings.widely_within.0 {
                let leaving = project(&stalls[first].1);
                let left = inside.remove(leaving).unwrap_or(1) - 1;
                if left > 0 {
                    inside.insert(leaving, left);
                }
                first += 1;
            }
            if stall.setback.is_none() {
                last_running = Some(last);
            }
            is_ongoing |= inside.len() >= settings.widely_projects.0 && last_running >= Some(first);
            if inside.len() >= projects {
                projects = inside.len();
                widest = first..last + 1;
            }
        }
        let stalls = || stalls[widest.clone()].iter().map(|(_, stall)| stall);
        (projects >= settings.widely_projects.0).then(|| Self {
            projects,
            is_ongoing,
            cause: shared(stalls(), projects, causes).map(<&str>::from),
            host: shared(stalls(), projects, |stall| stall.blocker()?.server.as_ref()?.host.as_deref()),
            step: shared(stalls(), projects, |stall| Some(stall.blocker()?.step.as_str())),
        })
    }
}

fn project<'a>(stall: &StackAlert<'a>) -> &'a str {
    &stall.report.stack.project_id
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
    stalls: impl Iterator<Item = &'s StackAlert<'a>>,
    projects: usize,
    marks: impl Fn(&StackAlert<'a>) -> Marks,
) -> Option<T> {
    let pairs: HashSet<_> =
        stalls.flat_map(|stall| marks(stall).into_iter().map(|mark| (mark, project(stall)))).collect();
    let mut counts: HashMap<T, usize> = HashMap::new();
    pairs.into_iter().for_each(|(mark, _)| *counts.entry(mark).or_default() += 1);
    let (mark, count) = counts.into_iter().min_by_key(|&(mark, count)| (Reverse(count), mark))?;
    (2 * count > projects).then_some(mark)
}
