//! Preflight: can each configured source be read?

use std::sync::Arc;

use crate::cloud::Cloud;
use crate::cloud::octavia::Octavia;
#[cfg(feature = "cluster-api")]
use crate::model::findings::Source;
use crate::settings::Settings;

/// For each source in use, what was seen or why it cannot be read. It walks no stack.
pub async fn check(settings: &Settings, cloud: Option<&Arc<Cloud>>) -> Vec<(&'static str, Result<String, String>)> {
    let (mut lines, cloud) = (Vec::new(), cloud.map(Arc::as_ref));
    if settings.balancers.heat {
        let outcome = match cloud {
            Some(cloud) => Octavia(cloud).answers().await.map_err(|error| error.to_string()),
            None => Err("balancers.heat needs an OpenStack credential".into()),
        };
        lines.push(("pools", outcome.map(|()| "Octavia answers".into())));
    }
    #[cfg(feature = "cluster-api")]
    if settings.balancers.reads_kubernetes() {
        let mut survey = crate::model::survey::Survey::new(crate::time::Time::now());
        super::cluster_api::survey(settings, cloud, &mut survey).await;
        for source in &survey.sources {
            let failure = survey.gaps.iter().find(|gap| gap.failed == Some(*source));
            let seen = || match source {
                Source::Kubernetes => {
                    format!("it lists {}", crate::model::wording::count(survey.clusters.len(), "cluster"))
                }
                _ => "the clusters' balancers can be read".into(),
            };
            lines.push((source.into(), failure.map_or_else(|| Ok(seen()), |gap| Err(gap.reason.to_string()))));
        }
    }
    lines
}
