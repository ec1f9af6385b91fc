//! Lists Cluster API's objects. It makes only discovery and list calls, and never reads a Secret.

pub mod clusters;
pub mod objects;
mod stream;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::detached::detached;

const GROUPS: [&str; 2] = ["cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"];
/// The preferred one last.
const VERSIONS: [&str; 2] = ["v1beta1", "v1beta2"];
const PAGE_SIZE: usize = 250;
const MAX_PAGES: usize = 400;
const MAX_REPLY_BYTES: usize = 32 << 20;
const MAX_KUBECONFIG_BYTES: u64 = 4 << 20;

/// How to reach the management cluster.
#[derive(Clone, Debug)]
pub enum Access {
    Kubeconfig { path: PathBuf, context: Option<String> },
    InCluster,
}

pub struct Kubernetes {
    client: kube::Client,
    timeout: Duration,
    /// Group and version for each kind. It differs by kind: the providers share a group and move at their own pace.
    served: BTreeMap<String, Served>,
}

struct Served {
    /// Such as `/apis/cluster.x-k8s.io/v1beta2`.
    root: String,
    plural: String,
}

/// The credentials are good, and may not list this.
#[derive(Debug, thiserror::Error)]
#[error("forbidden (403); grant `list` as the shipped rbac.yaml does")]
pub struct Forbidden;

impl Kubernetes {
    /// Reads the credentials afresh, and finds out which versions the server has.
    pub async fn connect(access: &Access, timeout: Duration) -> Result<Self> {
        let access = access.clone();
        // A kubeconfig may name a login program, which kube runs and waits for.
        let client = tokio::time::timeout(timeout, detached(move || client(&access)))
            .await
            .map_err(|_| anyhow!("the kubeconfig's login program did not finish in {timeout:?}"))???;
        let mut kubernetes = Self { client, timeout, served: BTreeMap::new() };
        kubernetes.discover(&GROUPS, &VERSIONS).await?;
        ensure!(
            kubernetes.served.contains_key("Machine"),
            "the server has no Cluster API Machines in v1beta1 or v1beta2; name the management cluster"
        );
        Ok(kubernetes)
    }

    /// All objects of a kind in these namespaces, or in all if none is given.
    pub async fn list<T: DeserializeOwned>(&self, kind: &str, namespaces: &[String]) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for path in self.paths(kind, namespaces)? {
            items.extend(self.pages(&path).await.with_context(|| format!("listing {}s", kind.to_lowercase()))?);
        }
        Ok(items)
    }

    fn paths(&self, kind: &str, namespaces: &[String]) -> Result<Vec<String>> {
        let Served { root, plural } =
            self.served.get(kind).with_context(|| format!("the server has no kind {kind}"))?;
        Ok(paths(root, plural, namespaces))
    }

    /// Of `versions`, the last that serves a kind is used.
    async fn discover(&mut self, groups: &[&str], versions: &[&str]) -> Result<()> {
        #[derive(Deserialize)]
        struct Resources {
            resources: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            kind: String,
            name: String,
        }
        for group in groups {
            for version in versions {
                let root = format!("/apis/{group}/{version}");
                let found: Option<Resources> = self.get(&root).await?;
                for Resource { kind, name } in found.into_iter().flat_map(|list| list.resources) {
                    // Anything else is a subresource, such as `machines/status`.
                    if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                        self.served.insert(kind, Served { root: root.clone(), plural: name });
                    }
                }
            }
        }
        Ok(())
    }

    async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            items: Vec<T>,
            metadata: Cursor,
        }
        #[derive(Deserialize)]
        struct Cursor {
            #[serde(default, rename = "continue")]
            next: String,
        }
        let (mut items, mut cursor) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let cursor_in_url: String = url::form_urlencoded::byte_serialize(cursor.as_bytes()).collect();
            let page: Option<Page<T>> = self.get(&format!("{path}?limit={PAGE_SIZE}&continue={cursor_in_url}")).await?;
            let page = page.context("the server no longer has that kind")?;
            items.extend(page.items);
            cursor = page.metadata.next;
            if cursor.is_empty() {
                return Ok(items);
            }
        }
        bail!("there are more than {}; set balancers.namespaces", PAGE_SIZE * MAX_PAGES)
    }

    /// None for a 404. Not kube's own `request`, which has no limit on size and logs a body that it cannot parse.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let request = http::Request::get(path).body(Vec::new().into())?;
        let exchange = async {
            let (head, body) = self.client.send(request).await.map_err(describe)?.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| anyhow!(error));
            anyhow::Ok((head.status, body.context("reading the reply")?.to_bytes()))
        };
        let (status, body) = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| anyhow!("no answer in {:?}", self.timeout))??;
        match status {
            StatusCode::OK => {
                let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&body));
                parsed.map(Some).map_err(|error| anyhow!("the reply is not as expected at {}", error.path()))
            }
            StatusCode::NOT_FOUND => Ok(None),
            status => Err(refusal(status)),
        }
    }
}

/// One path for each namespace, or one for all if none is given.
fn paths(root: &str, plural: &str, namespaces: &[String]) -> Vec<String> {
    if namespaces.is_empty() {
        return vec![format!("{root}/{plural}")];
    }
    namespaces.iter().map(|name| format!("{root}/namespaces/{name}/{plural}")).collect()
}

fn refusal(status: StatusCode) -> anyhow::Error {
    match status {
        StatusCode::UNAUTHORIZED => anyhow!("the server refused the credentials (401); they may have expired"),
        StatusCode::FORBIDDEN => Forbidden.into(),
        status => anyhow!("the server answered {status}"),
    }
}

fn client(access: &Access) -> Result<kube::Client> {
    let mut config = match access {
        Access::InCluster => kube::Config::incluster().context("in_cluster is set, but this is no pod")?,
        Access::Kubeconfig { path, context } => {
            from_file(path, context.clone()).with_context(|| format!("kubeconfig {}", path.display()))?
        }
    };
    // The next sweep is the retry.
    config.default_retry = false;
    if let Some(program) = &mut config.auth_info.exec {
        program.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    kube::Client::try_from(config).map_err(describe)
}

fn from_file(path: &Path, context: Option<String>) -> Result<kube::Config> {
    let file = std::fs::metadata(path)?;
    ensure!(file.is_file(), "not a regular file");
    ensure!(file.len() <= MAX_KUBECONFIG_BYTES, "larger than {} MiB", MAX_KUBECONFIG_BYTES >> 20);
    let kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser's own message quotes the lines around the fault, which may hold a token.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => anyhow!("not a valid kubeconfig, at line {}", location.line()),
            None => anyhow!("not a valid kubeconfig"),
        },
        KubeconfigError::ReadConfig(error, _) => error.into(),
        other => anyhow!("{other}"),
    })?;
    let names: Vec<String> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let loading = kube::Config::from_custom_kubeconfig(kubeconfig, &options);
    tokio::runtime::Handle::current().block_on(loading).map_err(|error| match error {
        _ if names.is_empty() => anyhow!("it has no context"),
        KubeconfigError::CurrentContextNotSet | KubeconfigError::LoadContext(_) => {
            anyhow!("no such context; set `context` in the settings, or --context, to one of: {}", names.join(", "))
        }
        other => anyhow!("{other}"),
    })
}

fn describe(error: kube::Error) -> anyhow::Error {
    let chain = || std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    // These quote what the login program printed, which may be a token.
    if chain().any(|error| error.is::<kube::client::AuthError>()) {
        return anyhow!("the kubeconfig's token file or login program gave no credentials; try it with kubectl");
    }
    let root = chain().last().map(ToString::to_string).unwrap_or_default();
    anyhow!("cannot reach the server: {root}")
}
