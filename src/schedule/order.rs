//! The order in which stacks are looked at when the budget cannot cover them all.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::text::Text;
use crate::time::Time;

/// Declared most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Someone can still act, before this deadline.
    Ahead(Time),
    /// Its deadline has passed, or it has none.
    Past,
    /// It can wait until nothing else does.
    Spare,
}

pub struct Claim {
    pub stack_id: Text,
    pub project_id: Text,
    pub urgency: Urgency,
    /// How many polls it has waited for its turn.
    pub waited: u64,
}

/// A stack that has waited this many polls goes before those that have not, so that none waits for ever.
const PATIENCE: u64 = 20;

/// Takes the projects in turn, so that none starves the others, and each one's nearest deadline first.
/// `turns` says when each project was last served, so that the rotation goes on from poll to poll.
pub fn order(mut claims: Vec<Claim>, turns: &HashMap<Text, u64>) -> VecDeque<Claim> {
    claims.sort_by_key(|claim| {
        (claim.urgency == Urgency::Spare, std::cmp::Reverse(claim.waited / PATIENCE), claim.urgency)
    });
    let mut taken: BTreeMap<(bool, Text), usize> = BTreeMap::new();
    let place = |claim: Claim| {
        let is_spare = claim.urgency == Urgency::Spare;
        let round = taken.entry((is_spare, claim.project_id.clone())).or_default();
        *round += 1;
        let starved = if claim.waited > 0 { turns.get(&claim.project_id).copied().unwrap_or(0) } else { u64::MAX };
        ((is_spare, *round, starved), claim)
    };
    let mut placed: Vec<_> = claims.into_iter().map(place).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, claim)| claim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order_of(claims: &[(&str, Urgency, u64)], turns: &[(&str, u64)]) -> Vec<String> {
        let claim = |&(id, urgency, waited): &(&str, Urgency, u64)| Claim {
            stack_id: id.into(),
            project_id: id[..1].into(),
            urgency,
            waited,
        };
        let turns = turns.iter().map(|&(project, turn)| (project.into(), turn)).collect();
        order(claims.iter().map(claim).collect(), &turns).into_iter().map(|claim| claim.stack_id.to_string()).collect()
    }

    fn ahead(seconds: i64) -> Urgency {
        Urgency::Ahead(Time::from_unix(seconds))
    }

    #[test]
    fn projects_take_turns_and_the_nearest_deadline_ahead_goes_first() {
        let claims = [
            ("a-spare", Urgency::Spare, 0),
            ("a-past", Urgency::Past, 0),
            ("a2", ahead(2), 0),
            ("a1", ahead(1), 0),
            ("b9", ahead(9), 0),
        ];
        assert_eq!(order_of(&claims, &[]), ["a1", "b9", "a2", "a-past", "a-spare"]);
    }

    #[test]
    fn neither_a_project_nor_a_stack_waits_for_ever() {
        assert_eq!(order_of(&[("a1", ahead(1), 1), ("b9", ahead(9), 1)], &[("a", 7), ("b", 3)]), ["b9", "a1"]);
        assert_eq!(order_of(&[("a1", ahead(1), 0), ("a-past", Urgency::Past, PATIENCE)], &[]), ["a-past", "a1"]);
    }
}
