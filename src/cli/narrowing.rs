//! `status --project` and `--name`.

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;

use crate::cloud::heat::Listed;
use crate::cloud::{Cloud, Fault, if_found};
use crate::model::report::{Report, Stack};
use crate::model::search::starts_or_matches;
use crate::model::wording::count;
use crate::outputs::terminal;
use crate::settings::values::Pattern;
use crate::text::Text;
use crate::watch::stacks::Watcher;

#[derive(clap::Args)]
pub struct Narrowing {
    /// Only this project's: its whole name, its id, or a pattern with * and ?; repeat for more
    #[arg(long, value_name = "PROJECT", value_parser = NonEmptyStringValueParser::new())]
    project: Vec<String>,
    /// Only those whose name starts so, or matches this pattern; repeat for more
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    name: Vec<String>,
}

impl Narrowing {
    /// The rows that are worth reading. A nested stack's name is known only once it has been read.
    pub async fn rows<'a>(&self, watcher: &Watcher, all: impl Iterator<Item = &'a Listed>) -> Result<Vec<&'a Listed>> {
        let (mut kept, mut left_out) = (Vec::new(), 0);
        for row in all {
            let may_have_name = row.parent.is_some() || self.takes_one_of([&row.stack.name]);
            if may_have_name && self.takes_project(watcher, &row.project_id).await? {
                kept.push(row);
            } else {
                left_out += usize::from(row.parent.is_none());
            }
        }
        // A mistyped name must not pass for a quiet cloud.
        if kept.is_empty() && left_out > 0 {
            terminal::remark(&format!("--project and --name leave out {}.", count(left_out, "running stack")));
        }
        Ok(kept)
    }

    /// The error for a project that Keystone is sure it does not have, which would otherwise be "OK" for ever.
    pub async fn unknown_project(&self, cloud: &Cloud, reports: &[Report]) -> Option<String> {
        for given in self.project.iter().filter(|given| !given.contains(['*', '?'])) {
            let is_given = |name: &Text| name.eq_ignore_ascii_case(given);
            if reports.iter().any(|report| is_given(&report.stack.project_id) || is_given(report.stack.project())) {
                continue;
            }
            match has_project(cloud, given).await {
                Ok(true) => {}
                Ok(false) => return Some(format!("Keystone has no project {given:?}; give its whole name, or its id")),
                Err(error) => tracing::debug!("cannot tell whether project {given:?} exists: {error}"),
            }
        }
        None
    }

    pub fn takes_cluster(&self, cluster: &Stack) -> bool {
        let is_its_project = |given: &String| {
            let pattern = Pattern::new(&given.to_lowercase());
            [&cluster.project_id, cluster.project()].iter().any(|name| pattern.matches(&name.to_lowercase()))
        };
        self.takes_name(cluster) && (self.project.is_empty() || self.project.iter().any(is_its_project))
    }

    pub fn takes_name(&self, stack: &Stack) -> bool {
        self.takes_one_of([&stack.name, stack.known_as()])
    }

    /// Only the credential's own project is asked for, so it need not see the others.
    pub fn is_own_project(&self, watcher: &Watcher) -> bool {
        let Some(token) = watcher.cloud.current_token() else { return false };
        let is_own = |given: &String| token.project_id == given.as_str() || token.project_name == given.as_str();
        !self.project.is_empty() && self.project.iter().all(is_own)
    }

    fn takes_one_of<const N: usize>(&self, names: [&Text; N]) -> bool {
        self.name.is_empty() || self.name.iter().any(|given| names.iter().any(|name| starts_or_matches(given, name)))
    }

    async fn takes_project(&self, watcher: &Watcher, id: &Text) -> Result<bool> {
        let patterns = || self.project.iter().map(|given| Pattern::new(&given.to_lowercase()));
        if self.project.is_empty() || self.project.iter().any(|given| id.eq_ignore_ascii_case(given)) {
            return Ok(true);
        } else if id.is_empty() || patterns().all(|pattern| pattern.is_id()) {
            return Ok(false);
        }
        let Some(name) = watcher.project_name(id).await else {
            // Keystone cannot name a deleted project either, and its stacks may run for ever.
            match watcher.cloud.project_name(id).await {
                Err(error) if error.fault != Fault::NotFound => {
                    bail!("cannot read the name of project {id}: {error}; give --project an id")
                }
                _ => return Ok(false),
            }
        };
        Ok(patterns().any(|pattern| pattern.matches(&name.to_lowercase())))
    }
}

/// By its id, or else by its name, which may look like an id.
async fn has_project(cloud: &Cloud, given: &str) -> crate::cloud::Result<bool> {
    if Pattern::new(given).is_id() && if_found(cloud.project_name(&given.to_lowercase()).await)?.is_some() {
        return Ok(true);
    }
    cloud.has_project_named(given).await
}
