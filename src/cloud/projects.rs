//! Keystone's names of projects.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Cloud, Result, Service};
use crate::text::Text;

impl Cloud {
    pub async fn project_name(&self, id: &str) -> Result<Text> {
        #[derive(Deserialize)]
        struct Show {
            project: Project,
        }
        #[derive(Deserialize)]
        struct Project {
            name: Text,
        }
        Ok(self.get::<Show>(Service::Keystone, "project_show", &["projects", id], &[]).await?.project.name)
    }

    /// In any domain.
    pub async fn has_project_named(&self, name: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct List {
            projects: Vec<IgnoredAny>,
        }
        let list: List = self.get(Service::Keystone, "project_list", &["projects"], &[("name", name)]).await?;
        Ok(!list.projects.is_empty())
    }
}
