//! From what was read to what is said of it. Nothing here does I/O or reads a clock.

pub mod clusters;
pub mod pools;
mod stacks;
pub mod timing;

pub use self::stacks::{is_abandoned, judge, preflight, remember, unread};
