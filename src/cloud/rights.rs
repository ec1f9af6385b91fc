//! Whether the credential is shown every project. Heat tells a lesser one nothing: its list is just shorter.

use serde::de::IgnoredAny;

use super::{Call, Cloud, Fault, NOBODYS_ID, Result, Service, Token};

const NOBODYS_PROJECT: &str = "00000000000000000000000000000000";
/// Ends the error for a list that Heat's policy has refused.
pub const LIST_REFUSED_BY_POLICY: &str = "; its policy stacks:index needs the reader role on the credential's project";

impl Cloud {
    /// Heat lets a credential ask under another project's URL by the same test by which it lists every project for it.
    /// So this is proof even on a cloud with no stacks, and under any policy. The token's roles are not.
    pub async fn sees_all_projects(&self) -> Result<bool> {
        let list = Call::new(Service::Heat, "stack_list", &["stacks"], &[("id", NOBODYS_ID), ("limit", "1")]);
        match self.fetch::<IgnoredAny>(Call { project: Some(NOBODYS_PROJECT), ..list }).await {
            // The policy is asked only once that test is passed. Heat 16's new defaults then refuse the other project.
            Err(error) if error.fault == Fault::Forbidden => Ok(error.message.ends_with(LIST_REFUSED_BY_POLICY)),
            other => other.map(|_| true),
        }
    }

    /// What to grant, for a credential that is not shown every project.
    pub fn how_to_see_all(&self) -> String {
        let fix = self.current_token().map_or_else(|| "grant it the admin role".to_owned(), |token| fix(&token));
        format!(
            "this credential sees only its own project; if that is all that is meant, set cloud.single_project = true \
             (HEAT_WATCHDOG_CLOUD__SINGLE_PROJECT=true); otherwise {fix}"
        )
    }
}

fn fix(token: &Token) -> String {
    let project = &token.project_name;
    if !token.is_admin_project {
        format!(
            "Heat needs the admin role on Keystone's admin project ([resource] admin_project_name in keystone.conf), \
             and project {project} is not that one; make the credential there"
        )
    } else if token.roles.iter().any(|role| role.eq_ignore_ascii_case("admin")) {
        format!(
            "the admin role on project {project} is not enough; grant what context_is_admin in Heat's policy asks for"
        )
    } else {
        format!("grant it the admin role on project {project} (an application credential must then be made again)")
    }
}
