//! Whether Glance has an image.

use serde::Deserialize;

use super::{Cloud, Result, Service, if_found};
use crate::model::cluster::Image;
use crate::text::Text;

#[derive(Deserialize)]
struct Shown {
    status: Text,
}

pub async fn has_active(cloud: &Cloud, image: &Image) -> Result<bool> {
    #[derive(Deserialize)]
    struct List {
        images: Vec<Shown>,
    }
    let found = match image {
        Image::Id(id) => {
            Vec::from_iter(if_found(cloud.get(Service::Glance, "image_show", &["images", id], &[]).await)?)
        }
        Image::Name(name) => {
            // Without `visibility`, other projects' community images are left out.
            let query = [("name", name.as_str()), ("visibility", "all")];
            cloud.get::<List>(Service::Glance, "image_list", &["images"], &query).await?.images
        }
    };
    Ok(found.iter().any(|image| image.status == "active"))
}
