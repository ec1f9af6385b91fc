//! Where a nested stack sits in its parent.

use serde::Deserialize;

use super::{Heat, Row, StackRef};
use crate::cloud::Result;
use crate::text::Text;

impl Heat<'_> {
    /// The name of the parent's resource that holds this nested stack. None once that has been replaced or deleted.
    pub async fn holder_name(self, parent: &StackRef, nested_id: &Text) -> Result<Option<Text>> {
        #[derive(Deserialize)]
        struct List {
            resources: Vec<Row>,
        }
        let query = [("physical_resource_id", nested_id.as_str())];
        let List { resources } = self.get_in(parent, "resource_list", &["resources"], &query).await?;
        let holder = resources.into_iter().find(|row| row.resource.physical_id.as_ref() == Some(nested_id));
        Ok(holder.map(|row| row.resource.name))
    }
}
