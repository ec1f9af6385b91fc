//! Which server a line is about. Members of a group are named 0, 1 and 2, which says nothing to Nova.

use super::Row;
use crate::model::observation::{Evidence, Resource};
use crate::model::report::{Blocker, Kind};
use crate::text::Text;

/// Enough of an id to tell servers apart, and to search for.
const SHORT_ID_CHARS: usize = 8;

/// The server that the resource is or waits for. Only a blocker's server has its name read, so others go by their ids.
pub fn of(resource: &Resource, blocker: Option<&Blocker>, evidence: &Evidence) -> Option<Text> {
    let waited_for = blocker.and_then(|blocker| blocker.server.as_ref());
    let own = resource.physical_id.as_ref().filter(|_| resource.kind() == Kind::Server);
    let id = waited_for.map(|server| &server.id).or(own)?;
    let in_nova = evidence.guests.get(id).and_then(|guest| guest.nova.as_ref()).map(|server| &server.name);
    let name = in_nova.or(waited_for.and_then(|server| server.name.as_ref()));
    let name = name.filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("server"));
    let label = name.cloned().unwrap_or_else(|| id.chars().take(SHORT_ID_CHARS).collect::<String>().into());
    (label != resource.name).then_some(label)
}

/// The server of a nested stack that makes exactly one. `rows` are in the order of its resources.
pub fn only_one_in(container: &Resource, rows: &[Row]) -> Option<Text> {
    let resources = &container.nested.as_ref()?.resources;
    let mut servers = rows.iter().zip(resources).filter(|(_, resource)| resource.kind() == Kind::Server);
    let (first, _) = servers.next()?;
    first.server.clone().filter(|_| servers.next().is_none())
}
