//! Whether a guest that does not exist yet would get back to Heat. Its JSON is a public contract.

use serde::Serialize;

use super::cause::Cause;
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Preflight {
    pub schema: u32,
    pub checked_at: Time,
    pub targets: Vec<Target>,
    /// What could not be read, with the reason. With any, a lack of findings proves nothing.
    pub unchecked: Vec<Text>,
}

/// One cluster template, subnet, or resolver and range.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Target {
    /// Empty for a resolver and range.
    pub id: Text,
    pub name: Text,
    pub findings: Vec<Cause>,
    pub unchecked: Vec<Text>,
}
