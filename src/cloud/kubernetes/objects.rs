//! The few fields that we read of Cluster API's objects. One struct takes both v1beta1 and v1beta2.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::time::Time;

#[derive(Debug, Deserialize)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

pub type Cluster = Object<ClusterSpec, ClusterStatus>;
pub type Machine = Object<MachineSpec, MachineStatus>;
/// An AWSCluster or an OpenStackCluster.
pub type ProviderCluster = Object<ProviderClusterSpec, ProviderClusterStatus>;
/// An AWSMachine or an OpenStackMachine.
pub type ProviderMachine = Object<ProviderMachineSpec, ProviderMachineStatus>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub owner_references: Vec<Reference>,
    pub creation_timestamp: Time,
    pub deletion_timestamp: Option<Time>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "cluster.x-k8s.io/paused")]
    pub paused: Option<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ConditionList {
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub paused: bool,
    pub control_plane_ref: Option<Reference>,
    pub infrastructure_ref: Reference,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterStatus {
    pub conditions: Vec<Condition>,
    /// Where v1beta1 keeps the newer conditions.
    pub v1beta2: ConditionList,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub cluster_name: String,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub infrastructure_ref: Reference,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub phase: Option<String>,
    /// When the phase last changed.
    pub last_updated: Option<Time>,
    pub addresses: Vec<Address>,
    pub conditions: Vec<Condition>,
    /// Where v1beta1 keeps the newer conditions.
    pub v1beta2: ConditionList,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderClusterSpec {
    pub identity_ref: Identity,
    pub control_plane_endpoint: Endpoint,
    // AWS
    pub region: String,
    pub control_plane_load_balancer: Option<AwsBalancerSpec>,
    pub secondary_control_plane_load_balancer: Option<AwsBalancerSpec>,
    // OpenStack, v1beta1
    pub api_server_load_balancer: Option<OctaviaSpec>,
    // OpenStack, v1beta2
    pub api_server: ApiServer,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub kind: String,
    pub name: String,
    pub region: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub port: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsBalancerSpec {
    pub name: Option<String>,
    pub scheme: Option<String>,
    pub load_balancer_type: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServer {
    pub managed_load_balancer: Option<OctaviaSpec>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OctaviaSpec {
    pub enabled: Option<bool>,
    /// Wider than a port, so that one cluster's slip cannot make the whole list unreadable.
    pub additional_ports: Vec<i64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderClusterStatus {
    pub ready: bool,
    pub initialization: Initialization,
    pub conditions: Vec<Condition>,
    // AWS
    pub network_status: AwsNetworkStatus,
    // OpenStack
    #[serde(alias = "apiServerManagedLoadBalancer")]
    pub api_server_load_balancer: OctaviaStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Initialization {
    pub provisioned: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AwsNetworkStatus {
    #[serde(rename = "apiServerElb")]
    pub primary: AwsBalancerStatus,
    #[serde(rename = "secondaryAPIServerELB")]
    pub secondary: AwsBalancerStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AwsBalancerStatus {
    pub name: Option<String>,
    pub arn: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct OctaviaStatus {
    pub id: Option<String>,
    pub name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProviderMachineSpec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    /// AWS
    #[serde(rename = "instanceID")]
    pub instance_id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderMachineStatus {
    /// OpenStack
    #[serde(rename = "instanceID")]
    pub instance_id: Option<String>,
    pub instance_state: Option<String>,
    pub addresses: Vec<Address>,
    pub conditions: Vec<Condition>,
}
