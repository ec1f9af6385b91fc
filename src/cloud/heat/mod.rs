//! Heat's API. Only calls without side effects are here: no outputs, no resource show, no deployment show.
//!
//! Every URL is built on our own endpoint. Links give names and ids only, since their hosts and projects are not ours.

mod deployments;
mod engines;
mod events;
mod members;
mod nesting;
mod registry;
mod resources;
mod stacks;
mod templates;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub use self::events::{Event, Properties};
pub use self::members::Placement;
pub use self::registry::Registry;
pub use self::resources::Row;
pub use self::stacks::Listed;
use super::{Cloud, Result, Service};
use crate::model::observation::Branch;
use crate::text::Text;

#[derive(Clone, Copy)]
pub struct Heat<'a>(pub &'a Cloud);

/// Heat needs both parts in a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackRef {
    pub name: Text,
    pub id: Text,
}

impl From<&Branch> for StackRef {
    fn from(branch: &Branch) -> Self {
        Self { name: branch.name.clone(), id: branch.id.clone() }
    }
}

impl Heat<'_> {
    async fn get_in<T: DeserializeOwned>(
        self,
        stack: &StackRef,
        call: &'static str,
        below: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        let path = [&["stacks", &stack.name, &stack.id], below].concat();
        self.0.get(Service::Heat, call, &path, query).await
    }
}

#[derive(Deserialize)]
struct Link {
    href: String,
    rel: String,
}

/// The project and stack in the link with this relation: `…/PROJECT/stacks/NAME/ID`.
fn linked_stack<'a>(links: &'a [Link], rel: &str) -> Option<(&'a str, StackRef)> {
    let mut segments = links.iter().find(|link| link.rel == rel)?.href.rsplit('/');
    let (id, name) = (segments.next()?, segments.next()?);
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
    Some((segments.nth(1)?, StackRef { name: Text::new(name), id: id.into() }))
}

/// Reads a field that tenants control: a value of another type is as good as none.
fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(deserializer)?).unwrap_or_default())
}
