//! Renders and keeps reports. No output calls the cloud, and none is given its credential.

pub mod alerts;
pub mod guest_check;
pub mod history;
pub mod metrics;
pub mod terminal;
mod view;
pub mod web;

pub use self::view::{Feed, View};
