//! Whether the credential is shown every project.

use super::Watcher;
use crate::cloud::Result;

impl Watcher {
    /// What to grant, for a credential that is not shown every project.
    pub fn how_to_see_all(&self) -> String {
        self.cloud.how_to_see_all()
    }

    pub async fn sees_all(&self) -> Result<bool> {
        self.cloud.sees_all_projects().await
    }
}
