//! The order of reads when the budget cannot cover them all. Projects take turns, and verdicts come first.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::stack::Need;
use crate::text::Text;
use crate::time::Time;

/// A stack that has waited this many polls goes before its project's others, so that none waits for ever.
const PATIENCE: u64 = 20;
/// While stacks wait to be confirmed, one read in this many goes to evidence or catching up.
const SIDE_TURN: u64 = 4;
/// While verdicts are wanted it is one in this many, and only for a project that wants none.
const SIDE_TURN_BESIDE_VERDICTS: u64 = 16;
/// With more verdicts wanted than this, or with some left over from the last poll, there is a backlog.
const BACKLOG: usize = 32;
/// In a backlog, evidence is left for later if one project wants more verdicts than this, or as many projects want one.
const CROWD: usize = 8;

/// Declared most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Someone can still act, before this deadline.
    Ahead(Time),
    /// Its deadline has passed, or it has none.
    Past,
}

#[derive(Clone, Debug)]
pub(super) struct Claim {
    /// Empty, like `project_id`, for a list of ended stacks.
    pub id: Text,
    pub project_id: Text,
    pub need: Need,
    pub urgency: Urgency,
    pub polls_waited: u64,
}

#[derive(Default)]
pub(super) struct Queue {
    urgent: Rotation,
    /// Evidence and catching up.
    side: Rotation,
    timelines: Rotation,
    /// How many verdicts and endings each project is waiting for. None has 0.
    verdicts_wanted: HashMap<Text, usize>,
    all_verdicts_wanted: usize,
    under_way: Vec<Claim>,
    /// Urgent reads since the last side read.
    since_side_read: u64,
}

/// Each project's claims in order, and the projects in the order of their next turns.
#[derive(Default)]
struct Rotation {
    claims: HashMap<Text, VecDeque<Claim>>,
    turns: VecDeque<Text>,
}

impl Claim {
    pub fn for_list(need: Need) -> Self {
        let (id, project_id) = Default::default();
        Self { id, project_id, need, urgency: Urgency::Past, polls_waited: 0 }
    }
}

impl Queue {
    /// Replaces what is waiting. A project that was waiting for its turn keeps its place.
    pub fn refill(&mut self, mut claims: Vec<Claim>) {
        // The id only makes the order the same every time.
        claims.sort_unstable_by(|a, b| {
            let rank = |claim: &Claim| (Reverse(claim.polls_waited / PATIENCE), claim.need, claim.urgency);
            rank(a).cmp(&rank(b)).then_with(|| a.id.cmp(&b.id))
        });
        self.verdicts_wanted.clear();
        self.all_verdicts_wanted = 0;
        for rotation in [&mut self.urgent, &mut self.side, &mut self.timelines] {
            rotation.claims.values_mut().for_each(VecDeque::clear);
        }
        self.extend(claims);
        for rotation in [&mut self.urgent, &mut self.side, &mut self.timelines] {
            rotation.claims.retain(|_, claims| !claims.is_empty());
            rotation.turns.retain(|project| rotation.claims.contains_key(project));
        }
    }

    /// Each goes behind its project's other claims.
    pub fn extend(&mut self, claims: impl IntoIterator<Item = Claim>) {
        for claim in claims {
            if claim.need <= Need::Verdict {
                *self.verdicts_wanted.entry(claim.project_id.clone()).or_default() += 1;
                self.all_verdicts_wanted += 1;
            }
            match claim.need {
                Need::Timeline => self.timelines.push(claim),
                need if need.is_urgent() => self.urgent.push(claim),
                _ => self.side.push(claim),
            }
        }
    }

    /// The next read to start, and whether so many want a verdict that it should be quick.
    pub fn take(&mut self, concurrency: usize) -> Option<(Claim, bool)> {
        if self.under_way.len() >= concurrency {
            return None;
        }
        let claim = self.take_next(concurrency)?;
        let of_project = self.verdicts_wanted.get(&claim.project_id).copied().unwrap_or(0);
        let is_backlog = self.all_verdicts_wanted > BACKLOG || claim.polls_waited > 0;
        let is_crowded = is_backlog && of_project.max(self.verdicts_wanted.len()) > CROWD;
        if claim.need <= Need::Verdict {
            self.all_verdicts_wanted -= 1;
            match of_project {
                0 | 1 => self.verdicts_wanted.remove(&claim.project_id),
                more => self.verdicts_wanted.insert(claim.project_id.clone(), more - 1),
            };
        }
        self.since_side_read = if claim.need.is_urgent() { self.since_side_read + 1 } else { 0 };
        self.under_way.push(claim.clone());
        Some((claim, is_crowded))
    }

    fn take_next(&mut self, concurrency: usize) -> Option<Claim> {
        let Self { urgent, side, timelines, verdicts_wanted, under_way, since_side_read, .. } = self;
        // One place is always left for the other projects, however slow this one's stacks are.
        let has_room = |project: &Text| {
            under_way.iter().filter(|claim| claim.project_id == *project).count() < (concurrency - 1).max(1)
        };
        let side_has_room = under_way.iter().filter(|claim| !claim.need.is_urgent()).count() < (concurrency / 2).max(1);
        let mut take_side =
            || side.take(|project| side_has_room && has_room(project) && !verdicts_wanted.contains_key(project));
        let side_turn = if verdicts_wanted.is_empty() { SIDE_TURN } else { SIDE_TURN_BESIDE_VERDICTS };
        let out_of_turn = if *since_side_read + 1 >= side_turn { take_side() } else { None };
        let claim = out_of_turn.or_else(|| urgent.take(has_room)).or_else(take_side);
        claim.or_else(|| timelines.take(|_| under_way.is_empty()))
    }

    pub fn ended(&mut self, id: &Text) {
        if let Some(at) = self.under_way.iter().position(|claim| claim.id == *id) {
            self.under_way.swap_remove(at);
        }
    }

    pub fn has_only_timelines(&self) -> bool {
        let is_idle = self.under_way.iter().all(|claim| claim.need == Need::Timeline);
        is_idle && self.urgent.turns.is_empty() && self.side.turns.is_empty()
    }

    #[cfg(test)]
    pub fn waiting(&self) -> impl Iterator<Item = &Claim> {
        [&self.urgent, &self.side, &self.timelines].into_iter().flat_map(|rotation| rotation.claims.values().flatten())
    }
}

impl Rotation {
    fn push(&mut self, claim: Claim) {
        let claims = self.claims.entry(claim.project_id.clone()).or_insert_with(|| {
            self.turns.push_back(claim.project_id.clone());
            VecDeque::new()
        });
        claims.push_back(claim);
    }

    /// The first claim of the first project that `may_go`, which then goes to the back.
    fn take(&mut self, may_go: impl Fn(&Text) -> bool) -> Option<Claim> {
        let project = self.turns.remove(self.turns.iter().position(may_go)?)?;
        let claims = self.claims.get_mut(&project)?;
        let claim = claims.pop_front();
        if claims.is_empty() {
            self.claims.remove(&project);
        } else {
            self.turns.push_back(project);
        }
        claim
    }
}
