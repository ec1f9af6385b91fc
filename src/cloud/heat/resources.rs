//! The flat list of a tree's resources.

use serde::{Deserialize, Deserializer};

use super::raw::Raw;
use super::{Heat, StackRef, linked_stacks};
use crate::cloud::{Limit, Result};
use crate::model::observation::Resource;
use crate::model::status::{self, Status};
use crate::text::Text;

/// Five times the resources that Heat allows in a stack by default.
const MAX_DEPENDENTS: usize = 5000;

/// A resource, not yet joined to its nested stack or its events.
#[derive(Clone, Debug)]
pub struct Row {
    /// The stack that it is in.
    pub stack: StackRef,
    pub nested: Option<StackRef>,
    pub resource: Resource,
}

#[derive(Deserialize)]
struct RawResource<'a> {
    resource_name: String,
    resource_type: String,
    resource_status: String,
    resource_status_reason: Option<String>,
    physical_resource_id: Option<String>,
    #[serde(default, borrow)]
    required_by: Raw<'a>,
    #[serde(borrow)]
    links: Raw<'a>,
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawResource::deserialize(deserializer).map(Self::from)
    }
}

impl From<RawResource<'_>> for Row {
    fn from(raw: RawResource) -> Self {
        let (action, status) = status::split(&raw.resource_status);
        let resource = Resource {
            name: Text::shared(&raw.resource_name),
            written_type: harmless_type(&raw.resource_type),
            action,
            status,
            reason: raw.resource_status_reason.filter(|_| status == Status::Failed).map(|reason| Text::reason(&reason)),
            physical_id: raw.physical_resource_id.as_deref().and_then(plain_id),
            required_by: raw.required_by.first_texts(MAX_DEPENDENTS, Text::shared).into(),
            ..Resource::default()
        };
        let [stack, nested] = linked_stacks(raw.links, ["stack", "nested"]).map(|link| Some(link?.1));
        Self { stack: stack.unwrap_or_default(), nested, resource }
    }
}

/// An id, unless it is something else, such as the signed URL that some handles have for one.
pub(super) fn plain_id(id: &str) -> Option<Text> {
    (!id.is_empty() && id.len() <= 255 && !id.contains(['/', '?', '='])).then(|| id.into())
}

/// A template's URL may carry credentials or a signature.
pub(super) fn harmless_type(written: &str) -> Text {
    let Some((scheme, rest)) = written.split_once("://").filter(|(scheme, _)| *scheme != "file") else {
        return Text::shared(written);
    };
    match url::Url::parse(written) {
        // A password with a slash in it would pass for a port and a path.
        Ok(url) if url.username().is_empty() && rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':')) => {
            Text::shared(&format!("{scheme}://…"))
        }
        Ok(mut url) if url.has_host() => {
            let _ = (url.set_username(""), url.set_password(None));
            url.set_query(None);
            url.set_fragment(None);
            Text::shared(url.as_str())
        }
        _ => Text::reason(written),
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
        let List { resources } = self.get_in(stack, "resource_list", &["resources"], &[("nested_depth", "20")]).await?;
        if resources.iter().any(|row| row.resource.required_by.len() == MAX_DEPENDENTS) {
            self.0.counters.cut(Limit::Dependents);
        }
        Ok(resources)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_url_loses_its_secrets() {
        for (written, kept) in [
            ("https://me:canary@host/t.yaml?sig=canary#canary", "https://host/t.yaml"),
            ("https://me:canary/x@host/t.yaml", "https://…"),
            ("https://me:123/canary@host/t.yaml", "https://…"),
            ("file:///home/me@site/t.yaml", "file:///home/me@site/t.yaml"),
            ("OS::Heat::None", "OS::Heat::None"),
        ] {
            assert_eq!(harmless_type(written), kept);
        }
    }
}
