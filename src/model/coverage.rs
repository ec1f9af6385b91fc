//! What could and could not be seen. Alerts, metrics and the history ask this before they take silence for good news.

use std::collections::BTreeSet;

/// `Key` names one stack or one cluster.
#[derive(Default)]
pub struct Coverage<Key> {
    /// Everything of this kind has been listed, so what is not listed does not exist.
    pub has_whole_list: bool,
    /// These are listed, but what we know of them may be out of date.
    pub unseen: BTreeSet<Key>,
    /// These were read although the list is not whole.
    pub seen_anyway: BTreeSet<Key>,
}

impl<Key: Ord> Coverage<Key> {
    /// Whether having nothing against it means that it is fine.
    pub fn sees(&self, key: &Key) -> bool {
        !self.unseen.contains(key) && (self.has_whole_list || self.seen_anyway.contains(key))
    }
}
