//! The flat list of a tree's resources.

use serde::Deserialize;

use super::{Heat, Link, StackRef, linked_stack};
use crate::cloud::Result;
use crate::model::observation::Resource;
use crate::model::status::{self, Status};
use crate::text::Text;

/// A resource, not yet joined to its nested stack or its events.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "RawResource")]
pub struct Row {
    /// The stack that it is in.
    pub stack: StackRef,
    pub nested: Option<StackRef>,
    pub resource: Resource,
}

#[derive(Deserialize)]
struct RawResource {
    resource_name: String,
    resource_type: String,
    resource_status: String,
    resource_status_reason: Option<String>,
    physical_resource_id: Option<String>,
    required_by: Option<Vec<String>>,
    links: Vec<Link>,
}

impl From<RawResource> for Row {
    fn from(raw: RawResource) -> Self {
        let (action, status) = status::split(&raw.resource_status);
        let resource = Resource {
            name: Text::shared(&raw.resource_name),
            written_type: harmless_type(&raw.resource_type),
            action,
            status,
            reason: raw.resource_status_reason.filter(|_| status == Status::Failed).map(|reason| Text::reason(&reason)),
            physical_id: raw.physical_resource_id.as_deref().and_then(plain_id),
            required_by: raw.required_by.unwrap_or_default().iter().map(|name| Text::shared(name)).collect(),
            ..Resource::default()
        };
        let linked = |rel| linked_stack(&raw.links, rel).map(|(_, stack)| stack);
        Self { stack: linked("stack").unwrap_or_default(), nested: linked("nested"), resource }
    }
}

/// An id, unless it is something else, such as the signed URL that some handles have for one.
pub(super) fn plain_id(id: &str) -> Option<Text> {
    (!id.is_empty() && id.len() <= 255 && !id.contains(['/', '?', '='])).then(|| id.into())
}

/// A template's URL may carry credentials or a signature.
pub(super) fn harmless_type(written: &str) -> Text {
    match url::Url::parse(written) {
        Ok(mut url) if url.has_host() => {
            let _ = (url.set_username(""), url.set_password(None));
            url.set_query(None);
            Text::shared(url.as_str())
        }
        _ => Text::shared(written),
    }
}

impl Heat<'_> {
    /// The expensive call: Heat loads every nested template for it.
    pub async fn resources(self, stack: &StackRef) -> Result<Vec<Row>> {
        #[derive(Deserialize)]
        struct List {
            resources: Vec<Row>,
        }
        // Heat caps the depth at its own limit on nesting.
        Ok(self.get_in::<List>(stack, "resource_list", &["resources"], &[("nested_depth", "20")]).await?.resources)
    }
}
