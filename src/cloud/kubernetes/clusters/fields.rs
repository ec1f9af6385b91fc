//! The named fields of any Cluster API object, in v1beta1 or v1beta2. Kubeadm's specs, topology variables and Helm's
//! values hold secrets, and no field here reaches into them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cloud::kubernetes::objects::{self, ConditionList, Reference};
use crate::model::cluster::{Condition, Image, Object, ObjectKind, Replicas};
use crate::text::{Text, is_uuid};
use crate::time::Time;

const MAX_CONDITIONS: usize = 32;
const MAX_FINALIZERS: usize = 8;

/// An object, with what ties it to others.
#[derive(Clone, Debug, Default)]
pub struct Linked {
    pub object: Object,
    pub namespace: Text,
    pub uid: Text,
    /// The name of the Cluster that it says it is part of.
    pub cluster: Option<Text>,
    /// magnum-cluster-api's label: on a Cluster, or in a ClusterResourceSet's selector.
    pub magnum_uuid: Option<Text>,
    pub is_control_plane: bool,
    /// The name of a Machine's or a MachineSet's MachineDeployment.
    pub deployment: Option<Text>,
    /// What Magnum calls a MachineDeployment's group.
    pub node_group: Option<Text>,
    /// The names of the objects that its spec refers to.
    pub infrastructure: Option<Text>,
    pub control_plane: Option<Text>,
    pub bootstrap: Option<Text>,
    /// How many control-plane machines were given up on before this one.
    pub given_up: u32,
    /// Only its metadata could be read.
    pub is_unreadable: bool,
}

#[derive(Deserialize)]
struct Raw<Spec, Status> {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Text,
    namespace: String,
    uid: Text,
    generation: u64,
    labels: BTreeMap<String, String>,
    annotations: Annotations,
    finalizers: Vec<String>,
    creation_timestamp: Time,
    deletion_timestamp: Option<Time>,
    managed_fields: Vec<Writer>,
}

#[derive(Deserialize)]
struct Writer {
    time: Option<Time>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "cluster.x-k8s.io/paused")]
    paused: Option<IgnoredAny>,
    #[serde(rename = "controlplane.cluster.x-k8s.io/remediation-for")]
    remediation_for: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    paused: bool,
    cluster_name: Option<String>,
    replicas: Option<u32>,
    infrastructure_ref: Option<Reference>,
    control_plane_ref: Option<Reference>,
    bootstrap: Option<Bootstrap>,
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    image: Option<ImageSpec>,
    cluster_selector: Selector,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Bootstrap {
    OfAddon(bool),
    OfMachine { config_ref: Option<Reference>, data_secret_name: Option<IgnoredAny> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageSpec {
    id: Option<Text>,
    filter: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<u64>,
    phase: Option<String>,
    failure_message: Option<String>,
    conditions: Vec<objects::Condition>,
    replicas: Option<u32>,
    node_ref: Option<IgnoredAny>,
    #[serde(rename = "instanceID")]
    instance_id: Option<Text>,
    // v1beta1
    ready: bool,
    initialized: bool,
    infrastructure_ready: bool,
    bootstrap_ready: bool,
    updated_replicas: Option<u32>,
    v1beta2: ConditionList,
    // v1beta2
    initialization: Initialization,
    up_to_date_replicas: Option<u32>,
    deprecated: Deprecated,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Initialization {
    provisioned: bool,
    infrastructure_provisioned: bool,
    control_plane_initialized: bool,
    data_secret_created: bool,
    bootstrap_data_secret_created: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Deprecated {
    v1beta1: OldStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OldStatus {
    conditions: Vec<objects::Condition>,
    failure_message: Option<String>,
}

/// One odd object must not spoil the list, so its metadata alone is kept if the rest is not as expected.
pub(super) fn read(kind: ObjectKind, json: &str) -> Option<Linked> {
    if let Ok(Raw { metadata, spec, status }) = serde_json::from_str(json) {
        return Some(linked(kind, metadata, spec, status));
    }
    let raw: Raw<IgnoredAny, IgnoredAny> = serde_json::from_str(json).ok()?;
    Some(Linked { is_unreadable: true, ..linked(kind, raw.metadata, Spec::default(), None) })
}

fn linked(kind: ObjectKind, metadata: Metadata, spec: Spec, status: Option<Status>) -> Linked {
    let label = |names: &[&str]| names.iter().find_map(|name| metadata.labels.get(*name)).map(|it| Text::shared(it));
    let name_of = |reference: &Option<Reference>| reference.as_ref().map(|reference| Text::new(&reference.name));
    let uuid = metadata.labels.get("cluster-uuid").or(spec.cluster_selector.match_labels.get("cluster-uuid"));
    let cluster = ["cluster.x-k8s.io/cluster-name", "addons.stackhpc.com/cluster", "capi.stackhpc.com/cluster"];
    Linked {
        namespace: Text::shared(&metadata.namespace),
        uid: metadata.uid.clone(),
        cluster: spec.cluster_name.as_deref().map(Text::shared).or_else(|| label(&cluster)),
        magnum_uuid: uuid.filter(|uuid| is_uuid(uuid)).map(Text::new),
        is_control_plane: metadata.labels.contains_key("cluster.x-k8s.io/control-plane"),
        deployment: label(&["cluster.x-k8s.io/deployment-name"]),
        node_group: label(&["topology.cluster.x-k8s.io/deployment-name", "capi.stackhpc.com/node-group"]),
        infrastructure: name_of(&spec.infrastructure_ref),
        control_plane: name_of(&spec.control_plane_ref),
        bootstrap: match &spec.bootstrap {
            Some(Bootstrap::OfMachine { config_ref, .. }) => name_of(config_ref),
            _ => None,
        },
        given_up: metadata.annotations.remediation_for.as_deref().map_or(0, given_up),
        is_unreadable: false,
        object: object(kind, metadata, spec, status),
    }
}

/// The annotation counts from 0 for the first replacement.
fn given_up(annotation: &str) -> u32 {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Remediation {
        retry_count: u32,
    }
    serde_json::from_str::<Remediation>(annotation).map_or(1, |it| it.retry_count.saturating_add(1))
}

fn object(kind: ObjectKind, metadata: Metadata, spec: Spec, status: Option<Status>) -> Object {
    let is_unanswered =
        status.as_ref().is_none_or(|status| status.observed_generation.is_some_and(|seen| seen < metadata.generation));
    let status = status.unwrap_or_default();
    let (new, old) = (&status.initialization, &status.deprecated.v1beta1);
    let is_provisioned = match kind {
        ObjectKind::Cluster | ObjectKind::Machine => status.infrastructure_ready || new.infrastructure_provisioned,
        ObjectKind::KubeadmControlPlane => status.ready || status.initialized || new.control_plane_initialized,
        _ => status.ready || new.provisioned || new.data_secret_created,
    };
    let is_given_bootstrap = matches!(
        spec.bootstrap,
        Some(Bootstrap::OfAddon(true) | Bootstrap::OfMachine { data_secret_name: Some(_), .. })
    );
    let provider_id = spec.provider_id.as_deref().filter(|id| id.starts_with("openstack:"));
    let by_name = |image: ImageSpec| Some(Image::Name(image.filter.filter(|it| !it.name.is_empty())?.name.into()));
    Object {
        kind,
        name: metadata.name,
        created_at: metadata.creation_timestamp,
        deleted_at: metadata.deletion_timestamp,
        changed_at: metadata.managed_fields.iter().filter_map(|writer| writer.time).max(),
        finalizers: metadata.finalizers.iter().take(MAX_FINALIZERS).map(|name| Text::shared(name)).collect(),
        is_paused: spec.paused || metadata.annotations.paused.is_some(),
        was_changed: metadata.generation > 1,
        is_unanswered,
        is_provisioned,
        phase: status.phase.as_deref().map(Text::shared),
        failure: status.failure_message.as_ref().or(old.failure_message.as_ref()).map(|text| message(text)),
        conditions: conditions(&status, metadata.creation_timestamp),
        warning: None,
        replicas: spec.replicas.map(|desired| Replicas {
            desired,
            current: status.replicas,
            updated: status.up_to_date_replicas.or(status.updated_replicas),
        }),
        has_bootstrap: is_given_bootstrap || status.bootstrap_ready || new.bootstrap_data_secret_created,
        has_node: status.node_ref.is_some(),
        server_id: status.instance_id.or_else(|| provider_id?.rsplit('/').next().map(Text::new)),
        image: spec.image.and_then(|image| image.id.clone().map(Image::Id).or_else(|| by_name(image))),
    }
}

/// Both generations of conditions. Where they share a name, the served version's own stands.
fn conditions(status: &Status, created_at: Time) -> Box<[Condition]> {
    let mut kept: Vec<Condition> = Vec::new();
    let all = status.conditions.iter().chain(&status.v1beta2.conditions).chain(&status.deprecated.v1beta1.conditions);
    for raw in all {
        if kept.len() < MAX_CONDITIONS && kept.iter().all(|known| known.name != raw.name.as_str()) {
            let mut condition = Condition {
                name: Text::shared(&raw.name),
                is_true: raw.status == "True",
                since: raw.last_transition_time.unwrap_or(created_at),
                ..Condition::default()
            };
            if condition.is_notable() {
                (condition.reason, condition.message) = (Text::shared(&raw.reason), message(&raw.message));
            }
            kept.push(condition);
        }
    }
    kept.into()
}

/// A controller's message without what hides its point, and without a rejected value, which may be a secret.
pub(super) fn message(raw: &str) -> Text {
    const QUOTING: [&str; 2] = ["Invalid value:", "Unsupported value:"];
    let quoted_from = QUOTING.iter().filter_map(|mark| Some(raw.find(mark)? + mark.len())).min();
    let raw = quoted_from.map_or_else(|| raw.to_owned(), |end| format!("{} …", &raw[..end]));
    // Gophercloud puts a sentence with the whole URL before the service's own words.
    let gist = raw.split_once("Expected HTTP response code").and_then(|(before, rest)| {
        Some(format!("{before}{}", rest.split_once(", but got ")?.1.replacen(" instead", "", 1)))
    });
    Text::shared(&Text::reason(&gist.unwrap_or(raw)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_a_machine_read_alike() {
        let metadata = r#""metadata": {"name": "m", "creationTimestamp": "2026-01-01T00:00:00Z"}"#;
        let healthy = r#"[{"type": "NodeHealthy", "status": "True"}]"#;
        let old = format!(
            r#"{{{metadata}, "status": {{"infrastructureReady": true, "bootstrapReady": true, "nodeRef": {{}},
            "failureMessage": "old", "conditions": {healthy}}}}}"#
        );
        let new = format!(
            r#"{{{metadata}, "status": {{"initialization": {{"infrastructureProvisioned": true,
            "bootstrapDataSecretCreated": true}}, "nodeRef": {{}}, "conditions": {healthy},
            "deprecated": {{"v1beta1": {{"failureMessage": "old", "conditions": {healthy}}}}}}}}}"#
        );
        let [old, new] = [old, new].map(|json| read(ObjectKind::Machine, &json).unwrap().object);
        assert!(old.is_provisioned && old.has_bootstrap && old.has_node);
        assert_eq!(old, new);
    }

    #[test]
    fn an_odd_object_keeps_its_name_and_says_that_it_is_unreadable() {
        let odd = read(ObjectKind::Machine, r#"{"metadata": {"name": "m"}, "spec": {"replicas": -1}}"#).unwrap();
        assert!(odd.is_unreadable && odd.object.name == "m");
    }

    #[test]
    fn a_message_keeps_the_services_own_words_and_no_rejected_value() {
        let refusal = "Failed to create network n: Expected HTTP response code [201 202] when accessing \
                       [POST https://cloud:9696/v2.0/networks], but got 409 instead: Quota exceeded";
        assert_eq!(message(refusal), "Failed to create network n: 409: Quota exceeded");
        assert_eq!(
            message(r#"variables[cloudsYaml]: Invalid value: "canary""#),
            "variables[cloudsYaml]: Invalid value: …"
        );
    }
}
