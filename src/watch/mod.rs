//! Turns one request to read into an observation: what to fetch, and what can be kept from the last time.

pub mod clusters;
pub mod pools;
pub mod stacks;
