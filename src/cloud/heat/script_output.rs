//! The end of what a failed script wrote to its standard error. Only `explain` asks for it.

use serde::Deserialize;

use super::Heat;
use super::raw::{FromRaw, Kept, Raw};
use crate::cloud::{Result, Service};
use crate::text::{Text, redacted_tail};

const LINES: usize = 15;

struct Record {
    id: Text,
    stderr: Vec<Text>,
}

impl FromRaw for Record {
    fn from_raw(record: Raw) -> Self {
        let [id, status, outputs] = record.pick(["id", "status", "output_values"]);
        let [stderr] = outputs.pick(["deploy_stderr"]);
        let has_failed = status.text().as_deref() == Some("FAILED");
        let whole: Option<String> = has_failed.then(|| serde_json::from_str(stderr.json()).ok()).flatten();
        Self { id: Text::new(id.text().unwrap_or_default()), stderr: redacted_tail(&whole.unwrap_or_default(), LINES) }
    }
}

impl Heat<'_> {
    pub async fn script_output(self, server_id: &str, deployment_id: &Text) -> Result<Vec<Text>> {
        #[derive(Deserialize)]
        struct List {
            software_deployments: Vec<Kept<Record>>,
        }
        let query = [("server_id", server_id)];
        let list: List = self.0.get(Service::Heat, "deployment_list", &["software_deployments"], &query).await?;
        let wanted = list.software_deployments.into_iter().find(|Kept(record)| record.id == *deployment_id);
        Ok(wanted.map(|Kept(record)| record.stderr).unwrap_or_default())
    }
}
