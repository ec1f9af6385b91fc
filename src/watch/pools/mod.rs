//! Reads who should be in each load balancer's pool and who is: from Heat's finished stacks, and from Cluster API.

mod check;
#[cfg(feature = "cluster-api")]
mod cluster_api;
mod heat_stacks;
mod octavia;

pub use self::check::check;
pub use self::heat_stacks::Walks;
use crate::cloud::Cloud;
use crate::model::survey::Survey;
use crate::settings::Settings;
use crate::time::Time;

/// One sweep of every configured source.
pub async fn sweep(settings: &Settings, cloud: Option<&Cloud>, walks: &mut Walks) -> Survey {
    let mut survey = Survey::new(cloud.map_or_else(Time::now, |cloud| cloud.clock.now()));
    if settings.balancers.heat {
        walks.survey(settings, cloud, &mut survey).await;
    }
    #[cfg(feature = "cluster-api")]
    if settings.balancers.reads_kubernetes() {
        cluster_api::survey(settings, cloud, &mut survey).await;
    }
    survey
}
