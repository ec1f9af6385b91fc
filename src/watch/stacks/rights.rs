//! Whether the credential is shown every project.

use super::Watcher;
use crate::cloud::{Fault, Result};

const GRANT: &str = "this credential sees only its own project; grant it the admin role on that project, or set \
                         cloud.single_project = true if one project is all that is meant";

impl Watcher {
    /// What to grant, for a credential that is not shown every project.
    pub fn how_to_see_all(&self) -> String {
        GRANT.to_owned()
    }

    /// Whether Heat shows us every project. It tells a lesser credential nothing: its list is just shorter.
    pub async fn sees_all(&self) -> Result<bool> {
        if let Some(row) = self.heat().first_stacks(&[("show_deleted", "true")], 1).await?.first() {
            return Ok(row.seen_as_admin);
        }
        // With no stack to go by, the list of engines is the one call that takes the same rights.
        match self.engines(None).await {
            Err(error) if error.fault == Fault::Forbidden => Ok(false),
            other => other.map(|_| true),
        }
    }
}
