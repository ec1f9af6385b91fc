//! What to read next.

pub mod order;
