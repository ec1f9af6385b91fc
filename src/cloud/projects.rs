//! Keystone's names of projects.

use serde::Deserialize;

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
}
