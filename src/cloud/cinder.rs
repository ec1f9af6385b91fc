//! Cinder's view of a volume.

use serde::Deserialize;

use super::{Cloud, Result, Service};
use crate::text::Text;

pub async fn volume_status(cloud: &Cloud, id: &str) -> Result<Text> {
    #[derive(Deserialize)]
    struct Show {
        volume: Volume,
    }
    #[derive(Deserialize)]
    struct Volume {
        status: Text,
    }
    Ok(cloud.get::<Show>(Service::Cinder, "volume_show", &["volumes", id], &[]).await?.volume.status)
}
