//! Puts siblings that tell one story on one line, and bounds the size of the whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::{Bar, Row, RowState};
use crate::model::observation::Branch;
use crate::model::wording;
use crate::text::Text;

const FOLD_FROM: usize = 3;
/// Of the finished siblings off the critical path, this many of the longest keep their own line, unless quick.
const MAX_FINISHED_SHOWN: usize = 4;
const QUICK: Duration = Duration::from_secs(10);
pub const MAX_SIBLINGS_SHOWN: usize = 30;
pub const MAX_ROWS: usize = 2500;

/// `rows` are in the order of the branch's resources. The critical path is never folded.
pub fn siblings(mut rows: Vec<Row>, branch: &Branch, in_group: bool) -> Vec<Row> {
    for (row, resource) in rows.iter_mut().zip(&branch.resources) {
        if let Some(nested) = &resource.nested {
            row.children = siblings(std::mem::take(&mut row.children), nested, resource.is_group());
            row.is_open = row.state.holds();
        }
    }
    let (mut shown, others): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(|row| row.is_critical);
    let (mut holding, mut at_rest): (Vec<Row>, Vec<Row>) =
        alike(others, in_group).into_iter().partition(|row| row.state.holds());

    holding.sort_by_key(|row| (row.state, row.span.map(|span| span.from)));
    let surplus = holding.split_off(holding.len().min(MAX_SIBLINGS_SHOWN));
    shown.extend(holding);
    shown.extend(gather(surplus, "more", |count| format!("{count} more")));

    at_rest.sort_by_key(|row| Reverse(row.length()));
    let is_slow = |row: &&Row| row.length().is_some_and(|length| length > QUICK);
    let slow = at_rest.iter().take(MAX_FINISHED_SHOWN).take_while(is_slow).count();
    shown.extend(at_rest.drain(..slow));
    for (state, what) in [
        (RowState::Done, "finished"),
        (RowState::Unread, "not read yet"),
        (RowState::NotStarted, "not started"),
        (RowState::Unchanged, "unchanged"),
    ] {
        let same = at_rest.extract_if(.., |row| row.state == state).collect();
        shown.extend(gather(same, what, |count| format!("{count} {what}")));
    }
    put_in_order(&mut shown);
    shown
}

/// Folds the members of a group, or siblings whose names differ only in numbers, if they wait for the same things.
fn alike(rows: Vec<Row>, in_group: bool) -> Vec<Row> {
    let mut families: BTreeMap<_, Vec<Row>> = BTreeMap::new();
    for row in rows {
        let pattern = if in_group { "*".to_owned() } else { without_numbers(&row.name) };
        let mut waits = BTreeSet::new();
        collect_waits(&row.children, &mut waits);
        families.entry((pattern, row.written_type.clone(), row.state, waits)).or_default().push(row);
    }
    let fold =
        |((pattern, written_type, state, waits), family): ((String, Text, RowState, BTreeSet<Text>), Vec<Row>)| {
            let key = format!("{pattern} {written_type} {state:?} {waits:?}");
            gather(family, &key, |count| match waits.first().filter(|_| waits.len() == 1) {
                Some(wait) if in_group => format!("{count} members at {wait}"),
                _ if in_group => wording::count(count, "member"),
                _ => format!("{count} × {pattern}"),
            })
        };
    families.into_iter().flat_map(fold).collect()
}

fn without_numbers(name: &str) -> String {
    let mut pattern: Vec<char> = name.chars().map(|c| if c.is_ascii_digit() { '*' } else { c }).collect();
    pattern.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    pattern.into_iter().collect()
}

fn collect_waits(rows: &[Row], names: &mut BTreeSet<Text>) {
    for row in rows.iter().filter(|row| row.state.holds()) {
        if row.children.is_empty() {
            names.insert(row.name.clone());
        }
        collect_waits(&row.children, names);
    }
}

/// One row that holds `rows`, or `rows` as they are if they are too few. `key` tells it from its siblings.
fn gather(mut rows: Vec<Row>, key: &str, name: impl FnOnce(usize) -> String) -> Vec<Row> {
    if rows.len() < FOLD_FROM {
        return rows;
    }
    put_in_order(&mut rows);
    rows.iter_mut().for_each(|row| row.is_open = false);
    let count = rows.iter().map(|row| row.folded.unwrap_or(1)).sum();
    let spans = rows.iter().filter_map(|row| row.span);
    let first = &rows[0];
    let parent = first.path.rsplit_once('/').map_or("", |(parent, _)| parent);
    let is_one_type = rows.iter().all(|row| row.written_type == first.written_type);
    vec![Row {
        path: format!("{parent}/ {}", key.replace('/', " ")).into(),
        name: name(count).into(),
        written_type: if is_one_type { first.written_type.clone() } else { Text::default() },
        state: rows.iter().map(|row| row.state).min().unwrap_or_default(),
        span: spans.reduce(Bar::joined),
        folded: Some(count),
        children: rows,
        ..Row::default()
    }]
}

/// As they began. Within one second, what ended first began first; and member 2 comes before member 10.
fn put_in_order(rows: &mut [Row]) {
    rows.sort_by_cached_key(|row| {
        let times = row.span.map(|span| (span.from, span.to));
        (
            row.state > RowState::Done,
            times,
            row.state,
            row.folded.is_some(),
            row.turn,
            row.name.parse::<u64>().ok(),
            row.name.clone(),
        )
    });
}

/// Keeps about [`MAX_ROWS`]: the critical path, then what is open, then what is closed from the top down.
pub fn prune(rows: &mut [Row]) {
    fn enqueue<'a>(queue: &mut VecDeque<&'a mut Row>, rows: &'a mut [Row]) {
        let (critical, others): (Vec<_>, Vec<_>) = rows.iter_mut().partition(|row| row.is_critical);
        for row in others.into_iter().chain(critical) {
            if row.is_open { queue.push_front(row) } else { queue.push_back(row) }
        }
    }
    let mut room = MAX_ROWS.saturating_sub(rows.len());
    let mut queue = VecDeque::new();
    enqueue(&mut queue, rows);
    while let Some(row) = queue.pop_front() {
        row.left_out = row.children.len().saturating_sub(room);
        row.children.truncate(room);
        room -= row.children.len();
        enqueue(&mut queue, &mut row.children);
    }
}
