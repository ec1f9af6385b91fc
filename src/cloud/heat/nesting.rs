//! Where a nested stack sits in its parent.
