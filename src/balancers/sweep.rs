//! One sweep of every configured source.

use super::stacks::Walks;
use super::survey::Survey;
use crate::cloud::Cloud;
use crate::settings::Settings;
use crate::time::Time;

pub async fn sweep_once(settings: &Settings, cloud: Option<&Cloud>) -> Survey {
    sweep(settings, cloud, &mut Walks::default()).await
}

pub async fn sweep(settings: &Settings, cloud: Option<&Cloud>, walks: &mut Walks) -> Survey {
    let mut survey = Survey::new(cloud.map_or_else(Time::now, |cloud| cloud.clock.now()));
    if settings.balancers.heat {
        walks.survey(settings, cloud, &mut survey).await;
    }
    #[cfg(feature = "cluster-api")]
    if settings.balancers.reads_kubernetes() {
        super::cluster_api::survey(settings, cloud, &mut survey).await;
    }
    survey
}
