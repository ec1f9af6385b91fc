//! The single calls that we make to Keystone's projects, Cinder and Octavia, and the probe of an endpoint.

use std::time::Duration;

use serde::Deserialize;

use super::{Cloud, Error, Result, Service};
use crate::observation::Origin;
use crate::text::Text;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

impl Cloud {
    pub async fn project_name(&self, id: &str) -> Result<Text> {
        #[derive(Deserialize)]
        struct Show {
            project: Project,
        }
        #[derive(Deserialize)]
        struct Project {
            name: Text,
        }
        Ok(self.get::<Show>(Service::Keystone, "project_show", &["projects", id], &[]).await?.project.name)
    }

    pub async fn volume_status(&self, id: &str) -> Result<Text> {
        #[derive(Deserialize)]
        struct Show {
            volume: Volume,
        }
        #[derive(Deserialize)]
        struct Volume {
            status: Text,
        }
        Ok(self.get::<Show>(Service::Cinder, "volume_show", &["volumes", id], &[]).await?.volume.status)
    }

    pub async fn balancer_status(&self, id: &str) -> Result<Text> {
        #[derive(Deserialize)]
        struct Show {
            loadbalancer: Balancer,
        }
        #[derive(Deserialize)]
        struct Balancer {
            provisioning_status: Text,
        }
        let show: Show = self.get(Service::Octavia, "balancer_show", &["lbaas", "loadbalancers", id], &[]).await?;
        Ok(show.loadbalancer.provisioning_status)
    }

    /// Asks a catalog endpoint for its root, with no token. Any answer but a 5xx shows that it is up.
    pub async fn probe(&self, origin: &Origin) -> Result<()> {
        let peer = origin.to_string();
        let outcome = match self.client.get(format!("{peer}/")).timeout(PROBE_TIMEOUT).send().await {
            Ok(response) if response.status().is_server_error() => Err(Error::of_status(&peer, response.status())),
            Ok(_) => Ok(()),
            Err(error) => Err(Error::of_transport(&peer, &error)),
        };
        self.meter.count("probe", &outcome);
        outcome
    }
}
