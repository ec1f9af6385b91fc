//! Plain data that every other part shares: what was read, what is said of it, and how far it can be trusted.

pub mod cause;
pub mod checkpoint;
pub mod cluster;
pub mod coverage;
pub mod dependencies;
pub mod findings;
pub mod observation;
pub mod preflight;
pub mod reason;
pub mod report;
pub mod search;
pub mod snapshot;
pub mod status;
pub mod survey;
pub mod tenant;
pub mod versioned;
pub mod wording;
