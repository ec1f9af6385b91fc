//! Listing and showing stacks.

use std::collections::HashSet;
use std::net::IpAddr;

use serde::{Deserialize, Deserializer};

use super::raw::{FromRaw, Kept, Raw};
use super::{Heat, StackRef, linked_stacks};
use crate::cloud::{Error, Fault, Limit, Result, Service};
use crate::model::observation::{Callback, Labels, Origin, Parameters};
use crate::model::status::{self, Action, Status};
use crate::text::{Text, is_uuid};
use crate::time::Time;

const PAGE: usize = 1000;
/// Where only the newest few rows are likely to be wanted.
const SHORT_PAGE: usize = 10;
const MAX_LISTED: usize = 500_000;
const MAX_TAGS: usize = 50;

/// A row of the stack list.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub stack: StackRef,
    pub project_id: Text,
    /// Heat shows `project` to an admin alone, so this proves that every project is visible.
    pub seen_as_admin: bool,
    /// The project in which Heat makes the users of the stack's guests.
    pub guest_project_id: Option<Text>,
    pub parent: Option<Text>,
    pub action: Action,
    pub status: Status,
    /// Kept only for a failure.
    pub reason: Option<Text>,
    /// The start of the current action.
    pub started_at: Time,
    /// False until an action follows the first. Heat then sorts it after all that have been updated.
    pub is_updated: bool,
    pub created_at: Time,
    pub deleted_at: Option<Time>,
    pub tags: Vec<Text>,
}

#[derive(Deserialize)]
struct RawStack<'a> {
    id: Text,
    stack_name: Text,
    stack_status: String,
    stack_status_reason: Option<String>,
    creation_time: Time,
    updated_time: Option<Time>,
    deletion_time: Option<Time>,
    project: Option<String>,
    stack_user_project_id: Option<Text>,
    parent: Option<Text>,
    #[serde(default, borrow)]
    tags: Raw<'a>,
    #[serde(default, borrow)]
    links: Raw<'a>,
}

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawStack::deserialize(deserializer).map(Self::from)
    }
}

impl From<RawStack<'_>> for Listed {
    fn from(raw: RawStack) -> Self {
        let (action, status) = status::split(&raw.stack_status);
        let owner = raw.project.as_deref().map(Text::shared).or_else(|| {
            let [own] = linked_stacks(raw.links, ["self"]);
            Some(own?.0)
        });
        Self {
            stack: StackRef { name: raw.stack_name, id: raw.id },
            project_id: owner.unwrap_or_default(),
            seen_as_admin: raw.project.is_some(),
            guest_project_id: raw.stack_user_project_id,
            parent: raw.parent.filter(|parent| !parent.is_empty()),
            action,
            status,
            reason: raw.stack_status_reason.filter(|_| status == Status::Failed).map(|reason| Text::reason(&reason)),
            started_at: raw.updated_time.unwrap_or(raw.creation_time),
            is_updated: raw.updated_time.is_some(),
            created_at: raw.creation_time,
            deleted_at: raw.deletion_time,
            tags: raw.tags.first_texts(MAX_TAGS, |tag| Text::new(tag)),
        }
    }
}

/// What only a stack's show tells.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub timeout_mins: Option<u32>,
    pub cluster_uuid: Option<Text>,
    pub parameters: Parameters,
}

#[derive(Deserialize)]
struct Show {
    stack: ShowBody,
}

#[derive(Deserialize)]
struct ShowBody {
    timeout_mins: Option<u32>,
    #[serde(default)]
    parameters: Kept<Given>,
}

const PARAMETERS: [&str; 18] = [
    "auth_url",
    "cluster_uuid",
    "container_infra_prefix",
    "container_runtime",
    "containerd_tarball_url",
    "containerd_version",
    "dns_nameserver",
    "fixed_network",
    "fixed_network_cidr",
    "fixed_subnet",
    "fixed_subnet_cidr",
    "http_proxy",
    "https_proxy",
    "hyperkube_prefix",
    "kube_tag",
    "magnum_url",
    "no_proxy",
    "verify_ca",
];

/// The values of [`PARAMETERS`].
#[derive(Default)]
struct Given(Vec<String>);

impl FromRaw for Given {
    fn from_raw(raw: Raw) -> Self {
        Self(raw.pick(PARAMETERS).map(|value| value.text().unwrap_or_default().into_owned()).into())
    }
}

impl ShowBody {
    fn parameter(&self, name: &str) -> &str {
        let Kept(Given(values)) = &self.parameters;
        debug_assert!(PARAMETERS.contains(&name));
        PARAMETERS.iter().zip(values).find(|(known, _)| **known == name).map_or("", |(_, value)| value.trim())
    }

    /// Heat writes a list parameter with commas, or as Python would.
    fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        let items = self.parameter(name).split(',').map(|item| item.trim_matches([' ', '[', ']', '\'', '"']));
        items.filter(|item| !item.is_empty()).take(100)
    }

    fn labels(&self) -> Option<Box<Labels>> {
        is_uuid(self.parameter("cluster_uuid")).then(|| Box::new(Labels::read(|name| self.parameter(name))))
    }

    fn shown(&self) -> Shown {
        let callback = |name: &&str| {
            Some(Callback {
                source: Text::shared(&format!("parameter {name}")),
                origin: Origin::of(self.parameter(name))?,
            })
        };
        let makes_subnet = self.parameter("fixed_network").is_empty() && self.parameter("fixed_subnet").is_empty();
        let subnet =
            ["fixed_subnet_cidr", "fixed_network_cidr"].iter().find_map(|name| self.parameter(name).parse().ok());
        let has_proxy = !(self.parameter("http_proxy").is_empty() && self.parameter("https_proxy").is_empty());
        let resolvers = self.items("dns_nameserver").filter_map(|item| item.parse::<IpAddr>().ok());
        Shown {
            timeout_mins: self.timeout_mins.filter(|&minutes| minutes > 0),
            cluster_uuid: Some(self.parameter("cluster_uuid"))
                .filter(|uuid| is_uuid(uuid))
                .map(|uuid| uuid.to_lowercase().into()),
            parameters: Parameters {
                callbacks: ["auth_url", "magnum_url"].iter().filter_map(callback).collect(),
                // On an existing subnet Magnum uses neither of these two.
                resolvers: resolvers.filter(|_| makes_subnet).collect(),
                subnet: if makes_subnet { subnet } else { None },
                has_proxy,
                labels: self.labels(),
                no_proxy: self
                    .items("no_proxy")
                    .filter(|item| has_proxy && !item.contains('@'))
                    .map(Text::new)
                    .collect(),
            },
        }
    }
}

#[derive(Deserialize)]
struct Page {
    stacks: Vec<Listed>,
}

impl Heat<'_> {
    /// The first `limit` stacks that match, hidden ones too.
    pub async fn first_stacks(self, filters: &[(&str, &str)], limit: usize) -> Result<Vec<Listed>> {
        self.pages(filters, limit, PAGE, |_| true).await
    }

    /// The same, up to the first row that is not wanted. It begins with a short page.
    pub async fn stacks_while(
        self,
        filters: &[(&str, &str)],
        limit: usize,
        is_wanted: impl Fn(&Listed) -> bool,
    ) -> Result<Vec<Listed>> {
        self.pages(filters, limit, SHORT_PAGE, is_wanted).await
    }

    async fn pages(
        self,
        filters: &[(&str, &str)],
        limit: usize,
        mut page_size: usize,
        is_wanted: impl Fn(&Listed) -> bool,
    ) -> Result<Vec<Listed>> {
        let (mut all, mut seen) = (Vec::<Listed>::new(), HashSet::new());
        while all.len() < limit {
            let asked = page_size.min(limit - all.len());
            let page = match self.page_of_stacks(filters, asked, all.last()).await {
                // One row can hold megabytes of tags, so a few of one tenant's could hide everybody's.
                Err(error) if error.fault == Fault::TooLarge && asked > 1 => {
                    self.0.counters.cut(Limit::ListPage);
                    page_size = (asked / 8).max(1);
                    continue;
                }
                page => page?,
            };
            let (has_more, known) = (page.len() >= asked && page.iter().all(&is_wanted), all.len());
            all.extend(page.into_iter().take_while(&is_wanted).filter(|row| seen.insert(row.stack.id.clone())));
            if !has_more {
                break;
            }
            // Heat silently starts again when the marker's stack has just been deleted.
            if all.len() == known {
                return Err(Error::new(Fault::Malformed, "Heat sent the same page of stacks twice"));
            }
            page_size = PAGE.min(page_size * 2);
        }
        Ok(all)
    }

    async fn page_of_stacks(
        self,
        filters: &[(&str, &str)],
        size: usize,
        after: Option<&Listed>,
    ) -> Result<Vec<Listed>> {
        let size = size.to_string();
        let mut query = filters.to_vec();
        query.extend(after.map(|row| ("marker", row.stack.id.as_str())));
        query.extend([("show_hidden", "true"), ("limit", &size)]);
        Ok(self.0.get::<Page>(Service::Heat, "stack_list", &["stacks"], &query).await?.stacks)
    }

    /// Every stack that matches, or an error: a part of the list would read as recovery for the rest.
    pub async fn stacks(self, filters: &[(&str, &str)]) -> Result<Vec<Listed>> {
        let all = self.first_stacks(filters, MAX_LISTED + 1).await?;
        if all.len() > MAX_LISTED {
            return Err(Error::new(Fault::TooLarge, format!("Heat lists over {MAX_LISTED} stacks")));
        }
        Ok(all)
    }

    /// Root or nested, deleted or not. The list is used because a lookup by id answers with a redirect.
    pub async fn stack_by_id(self, id: &str) -> Result<Option<Listed>> {
        let rows = self.first_stacks(&[("id", id), ("show_nested", "true"), ("show_deleted", "true")], 1).await?;
        Ok(rows.into_iter().find(|row| row.stack.id == id))
    }

    pub async fn show(self, stack: &StackRef) -> Result<Shown> {
        // Resolving outputs would call other services and write to Heat's database.
        Ok(self.get_in::<Show>(stack, "stack_show", &[], &[("resolve_outputs", "false")]).await?.stack.shown())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shown(parameters: Value) -> Shown {
        serde_json::from_str::<ShowBody>(&json!({"timeout_mins": 0, "parameters": parameters}).to_string())
            .unwrap()
            .shown()
    }

    #[test]
    fn only_harmless_parts_of_parameters_are_kept() {
        let shown = shown(json!({
            "auth_url": "http://me:canary@controller:5000/canary", "dns_nameserver": "['8.8.8.8', '1.1.1.1']",
            "http_proxy": "http://me:canary@proxy", "cluster_uuid": "canary", "fixed_subnet_cidr": "10.0.0.0/24", "n": 5,
        }));
        assert!(!format!("{shown:?}").contains("canary"));
        let Parameters { callbacks, resolvers, subnet, has_proxy, .. } = shown.parameters;
        assert_eq!((callbacks.len(), resolvers.len(), subnet.is_some(), has_proxy), (1, 2, true, true));
        assert_eq!(shown.timeout_mins, None);
    }

    #[test]
    fn an_existing_network_voids_magnums_subnet_and_resolver() {
        let given = json!({"fixed_network": "n", "fixed_subnet_cidr": "10.0.0.0/24", "dns_nameserver": "8.8.8.8"});
        assert_eq!(shown(given).parameters, Parameters::default());
    }
}
