//! `allowances`: what the daemon has learned, as settings that an operator can give to every controller alike.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Format;
use crate::model::report::SCHEMA;
use crate::model::wording::{count, span};
use crate::outputs::history::Suggestion;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Where the daemon keeps the usual times
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let suggestions = super::history::open(args.state_dir, &settings)?.suggestions();
    format.print(&json!({ "schema": SCHEMA, "allowances": suggestions }), |_| {
        if suggestions.is_empty() {
            return format!(
                "# Nothing to suggest: no step has succeeded {} yet.\n",
                count(settings.history.min_samples.0, "time")
            );
        }
        let heading = "# Read these, then save them in /etc/heat-watchdog/conf.d/ on every controller.\n".to_owned();
        suggestions.iter().map(rule).fold(heading, |all, rule| all + &rule)
    })?;
    Ok(0)
}

fn rule(suggestion: &Suggestion) -> String {
    let Suggestion { path, kind, samples, wait_minutes, .. } = suggestion;
    let [usual, longest] =
        [suggestion.usual_seconds, suggestion.longest_seconds].map(|seconds| span(Duration::from_secs(seconds.into())));
    // With no control characters in it, a JSON string is a TOML string too.
    let path = json!(path);
    format!(
        "\n# Usually {usual} and at most {longest}, in {}.\n[[allowance]]\nkind = \"{kind}\"\npath = {path}\nwait = \"{wait_minutes}m\"\n",
        count(*samples, "stack")
    )
}
