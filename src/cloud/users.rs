//! Keystone's word on the user whose application credential a cluster holds.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Cloud, Result, Service, if_found};
use crate::model::cluster::Creator;

impl Cloud {
    pub async fn creator(&self, user_id: &str, project_id: &str) -> Result<Creator> {
        #[derive(Deserialize)]
        struct Show {
            user: User,
        }
        #[derive(Deserialize)]
        struct User {
            enabled: Option<bool>,
        }
        #[derive(Deserialize)]
        struct List {
            role_assignments: Vec<IgnoredAny>,
        }
        let Some(Show { user }) = if_found(self.get(Service::Keystone, "user_show", &["users", user_id], &[]).await)?
        else {
            return Ok(Creator::Deleted);
        };
        if user.enabled == Some(false) {
            return Ok(Creator::Disabled);
        }
        // `effective` adds the roles that come from groups and from parent projects.
        let query = [("user.id", user_id), ("scope.project.id", project_id), ("effective", "true")];
        let list: List = self.get(Service::Keystone, "role_assignment_list", &["role_assignments"], &query).await?;
        Ok(if list.role_assignments.is_empty() { Creator::HasNoRole } else { Creator::HasRoles })
    }
}
