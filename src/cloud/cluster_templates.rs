//! Magnum's cluster templates. Their labels and proxies hold secrets, so only the named ones are parsed.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Cloud, Result, Service};
use crate::model::observation::{Labels, Parameters};
use crate::model::preflight::{MAGNUMS_RANGE, MAGNUMS_RESOLVER};
use crate::text::Text;

const PAGE: usize = 100;
/// An admin is shown every project's templates, the oldest first.
pub const MAX_LISTED: usize = 10_000;
const MAX_ITEMS: usize = 100;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "RawTemplate")]
pub struct Template {
    pub id: Text,
    pub name: Text,
    /// Every project is offered it.
    pub is_on_offer: bool,
    pub uses_heat: bool,
    /// The name or id of an existing network, and of a subnet, for its clusters.
    pub network: Option<Text>,
    pub subnet: Option<Text>,
    /// What its clusters get, with Magnum's defaults filled in.
    pub parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawTemplate {
    uuid: Text,
    name: Option<Text>,
    public: Option<bool>,
    hidden: Option<bool>,
    driver: Option<String>,
    cluster_distro: Option<String>,
    dns_nameserver: Option<String>,
    fixed_network: Option<Text>,
    fixed_subnet: Option<Text>,
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
    labels: Option<RawLabels>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawLabels {
    fixed_subnet_cidr: Option<Label>,
    kube_tag: Option<Label>,
    container_runtime: Option<Label>,
    containerd_version: Option<Label>,
    containerd_tarball_url: Option<Label>,
    container_infra_prefix: Option<Label>,
    hyperkube_prefix: Option<Label>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Text(String),
    Other(IgnoredAny),
}

impl RawLabels {
    /// The defaults are those of the Heat driver in Magnum 18 to 22.
    fn value(&self, name: &str) -> &str {
        let (label, default) = match name {
            "fixed_subnet_cidr" => (&self.fixed_subnet_cidr, ""),
            "kube_tag" => (&self.kube_tag, "v1.23.3-rancher1"),
            "container_runtime" => (&self.container_runtime, "host-docker"),
            "containerd_version" => (&self.containerd_version, "1.4.4"),
            "containerd_tarball_url" => (&self.containerd_tarball_url, ""),
            "container_infra_prefix" => (&self.container_infra_prefix, ""),
            "hyperkube_prefix" => (&self.hyperkube_prefix, "docker.io/rancher/"),
            _ => return "",
        };
        match label {
            Some(Label::Text(text)) => text.trim(),
            Some(Label::Other(_)) => "",
            None => default,
        }
    }
}

fn items(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty()).take(MAX_ITEMS)
}

impl From<RawTemplate> for Template {
    fn from(raw: RawTemplate) -> Self {
        // Magnum picks a driver by the image's distribution, unless the image names one.
        let chooser = [&raw.driver, &raw.cluster_distro].into_iter().flatten().find(|word| !word.is_empty());
        let uses_heat = chooser.is_some_and(|word| word.contains("coreos") || word.contains("atomic"));
        let (network, subnet) =
            (raw.fixed_network.filter(|it| !it.is_empty()), raw.fixed_subnet.filter(|it| !it.is_empty()));
        let labels = raw.labels.unwrap_or_default();
        let has_proxy = items(&raw.http_proxy).chain(items(&raw.https_proxy)).next().is_some();
        let mut parameters = Parameters {
            has_proxy,
            no_proxy: items(&raw.no_proxy).filter(|item| has_proxy && !item.contains('@')).map(Text::new).collect(),
            labels: uses_heat.then(|| Box::new(Labels::read(|name| labels.value(name)))),
            ..Parameters::default()
        };
        // On an existing network Magnum uses neither the resolver nor the range.
        if network.is_none() && subnet.is_none() {
            parameters.resolvers = items(&raw.dns_nameserver).filter_map(|item| item.parse().ok()).collect();
            if uses_heat && items(&raw.dns_nameserver).next().is_none() {
                parameters.resolvers.push(MAGNUMS_RESOLVER);
            }
            parameters.subnet = match labels.value("fixed_subnet_cidr") {
                "" => Some(MAGNUMS_RANGE),
                given => given.parse().ok(),
            };
        }
        let is_on_offer = raw.public == Some(true) && raw.hidden != Some(true);
        let name = raw.name.unwrap_or_else(|| raw.uuid.clone());
        Self { id: raw.uuid, name, is_on_offer, uses_heat, network, subnet, parameters }
    }
}

pub async fn show(cloud: &Cloud, id: &str) -> Result<Template> {
    cloud.get(Service::Magnum, "template_show", &["clustertemplates", id], &[]).await
}

/// Those that `is_wanted`, and whether the list was cut at [`MAX_LISTED`].
pub async fn list(cloud: &Cloud, is_wanted: impl Fn(&Template) -> bool) -> Result<(Vec<Template>, bool)> {
    #[derive(Deserialize)]
    struct Page {
        clustertemplates: Vec<Template>,
        /// Never followed. It only shows that there are more.
        next: Option<IgnoredAny>,
    }
    let (mut wanted, mut marker, limit) = (Vec::new(), None::<Text>, PAGE.to_string());
    for _ in 0..MAX_LISTED / PAGE {
        let query: Vec<_> =
            [("limit", limit.as_str())].into_iter().chain(marker.as_deref().map(|id| ("marker", id))).collect();
        let page: Page = cloud.get(Service::Magnum, "template_list", &["clustertemplates"], &query).await?;
        marker = page.next.and(page.clustertemplates.last()).map(|last| last.id.clone());
        wanted.extend(page.clustertemplates.into_iter().filter(&is_wanted));
        if marker.is_none() {
            return Ok((wanted, false));
        }
    }
    Ok((wanted, true))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(template: Value) -> Template {
        serde_json::from_value(template).unwrap()
    }

    #[test]
    fn no_secret_is_kept_and_an_odd_label_spoils_nothing() {
        let template = parsed(json!({
            "uuid": "id", "name": null, "driver": null, "cluster_distro": "fedora-coreos", "dns_nameserver": null,
            "https_proxy": "http://me:canary@proxy", "no_proxy": "me:canary@host, 10.0.0.10",
            "labels": {"grafana_admin_passwd": "canary", "containerd_tarball_url": "https://canary", "kube_tag": 1.5},
        }));
        assert!(template.uses_heat && !format!("{template:?}").contains("canary"));
        let Parameters { resolvers, subnet, no_proxy, .. } = template.parameters;
        assert_eq!(
            (resolvers, subnet, no_proxy),
            (vec![MAGNUMS_RESOLVER], Some(MAGNUMS_RANGE), vec!["10.0.0.10".into()])
        );
    }

    #[test]
    fn the_driver_outranks_the_distribution() {
        let uses_heat = |driver: Value, distro| parsed(json!({"driver": driver, "cluster_distro": distro})).uses_heat;
        assert!(uses_heat("k8s_fedora_coreos_v1".into(), "ubuntu") && uses_heat("".into(), "fedora-coreos"));
        assert!(!uses_heat("k8s_capi_helm_v1".into(), "fedora-coreos") && !uses_heat(Value::Null, "ubuntu"));
    }
}
