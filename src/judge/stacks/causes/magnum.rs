//! Can Magnum's own scripts work with this cluster's labels?

use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::Likely;
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{HyperkubeSource, Labels};
use crate::model::report::Kind;

/// Only `likely`: an image of the site's own may make up for a label. One deployment that has worked clears them.
pub(super) fn misconfigured(about: &BlockerContext) -> Option<Cause> {
    let stack = &about.context.observation.stack;
    let is_in_doubt = about.waiting.kind == Kind::SoftwareDeployment && !about.context.has_deployed;
    let labels = stack.parameters.labels.as_deref().filter(|_| is_in_doubt)?;
    of_labels(labels, openstack("coe cluster show -c labels", stack.cluster_uuid.as_ref()?))
}

pub(super) fn of_labels(labels: &Labels, next: String) -> Option<Cause> {
    let (summary, other_label) = conflict(labels)?;
    let evidence = vec![format!("kube_tag is {}", labels.kube_tag), other_label];
    Some(cause(CauseId::MagnumMisconfigured, Likely, summary.to_owned(), evidence, next))
}

fn conflict(labels: &Labels) -> Option<(&'static str, String)> {
    let kubernetes = version(&labels.kube_tag)?;
    let containerd = labels.containerd_version.as_ref().filter(|_| labels.container_runtime == "containerd");
    let old_containerd = containerd.filter(|given| version(given).is_some_and(|given| given < (1, 6)));
    match (labels.hyperkube_source, old_containerd) {
        (Some(HyperkubeSource::Kubernetes), _) if kubernetes >= (1, 19) => Some((
            "Kubernetes publishes no hyperkube image from 1.19 on, so the nodes cannot pull theirs.",
            "hyperkube_prefix is Kubernetes' own registry".to_owned(),
        )),
        (Some(HyperkubeSource::Rancher), _) if !labels.kube_tag.contains("-rancher") => Some((
            "Rancher's hyperkube images have tags such as v1.23.3-rancher1, so the nodes cannot pull this one.",
            "hyperkube_prefix is docker.io/rancher/".to_owned(),
        )),
        _ if kubernetes >= (1, 24) && labels.container_runtime == "host-docker" => Some((
            "Kubernetes 1.24 and later cannot use Docker, so the kubelet never starts. It needs containerd.",
            "container_runtime is host-docker".to_owned(),
        )),
        (_, Some(containerd)) if kubernetes >= (1, 26) => Some((
            "Kubernetes 1.26 and later need containerd 1.6 or later, so the kubelet never starts.",
            format!("containerd_version is {containerd}"),
        )),
        _ => None,
    }
}

/// The first two numbers of `v1.26.8-rancher1`.
fn version(tag: &str) -> Option<(u32, u32)> {
    let mut numbers = tag.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
