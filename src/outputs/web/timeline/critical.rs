//! The chain of resources that has set a stack's length.

use std::collections::HashSet;

use super::Row;
use crate::model::dependencies::Dependencies;
use crate::model::observation::Branch;
use crate::model::status::Action;

/// Indexes into `rows`, which are in the order of the branch's resources. It goes back from the `primary` blocker, or
/// else from what ended last, each time to the dependency that ended last.
pub fn path(rows: &[Row], branch: &Branch, primary: Option<&str>, action: Action) -> Vec<usize> {
    let needs = Dependencies::of(branch, action).before;
    let leads_to_primary = |row: &Row| {
        let rest = primary.and_then(|primary| primary.strip_prefix(row.path.as_str()));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut next = rows.iter().position(leads_to_primary).or_else(|| last_to_end(0..rows.len(), rows, &needs));
    let (mut chain, mut seen) = (Vec::new(), HashSet::new());
    while let Some(at) = next.filter(|&at| seen.insert(at)) {
        chain.push(at);
        next = last_to_end(needs[at].iter().copied().filter(|&need| !rows[need].state.holds()), rows, &needs);
    }
    chain
}

fn last_to_end(among: impl Iterator<Item = usize>, rows: &[Row], needs: &[Vec<usize>]) -> Option<usize> {
    let mut ends: Vec<_> = among.filter_map(|at| Some((at, (rows[at].state.holds(), rows[at].span?.to)))).collect();
    let last = ends.iter().map(|(_, end)| *end).max()?;
    ends.retain(|(_, end)| *end == last);
    // Heat's times are whole seconds. Of two that end in the same one, the one that needs the other ended later.
    let needed: HashSet<usize> = ends.iter().flat_map(|(at, _)| needs[*at].iter().copied()).collect();
    ends.into_iter().map(|(at, _)| at).min_by_key(|at| (needed.contains(at), rows[*at].span.map(|span| span.from), *at))
}
