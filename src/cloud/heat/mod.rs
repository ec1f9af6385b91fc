//! Heat's API. Only calls without side effects are here: no outputs, no resource show, no deployment show.
//!
//! Every URL is built on our own endpoint. Links give names and ids only, since their hosts and projects are not ours.

mod deployments;
mod engines;
mod events;
mod handles;
mod members;
mod nesting;
mod raw;
mod registry;
mod resources;
mod script_output;
mod stacks;
mod templates;

use serde::de::DeserializeOwned;

pub use self::deployments::{Metadata, digest};
pub use self::events::{Event, Properties};
pub use self::members::Placement;
use self::raw::Raw;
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

/// The project and stack in the link with each relation: `…/PROJECT/stacks/NAME/ID`.
fn linked_stacks<const N: usize>(links: Raw, relations: [&str; N]) -> [Option<(Text, StackRef)>; N] {
    let parts = |href: &str| {
        let mut segments = href.rsplit('/');
        let (id, name) = (segments.next()?, segments.next()?);
        let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        Some((Text::shared(segments.nth(1)?), StackRef { name: Text::new(name), id: id.into() }))
    };
    let mut found = [const { None }; N];
    links.each_item(|link| {
        let [rel, href] = link.pick(["rel", "href"]).map(|field| field.text().unwrap_or_default());
        if let Some(at) = relations.iter().position(|&wanted| wanted == rel).filter(|&at| found[at].is_none()) {
            found[at] = parts(&href);
        }
    });
    found
}
