//! Tests whether an endpoint that guests are given is up.

use std::time::Duration;

use super::{Cloud, Error, Fault, Result, http};
use crate::model::observation::Origin;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

impl Cloud {
    /// Asks a catalog endpoint for its root, with no token. Any answer but a 5xx shows that it is up.
    pub async fn probe(&self, origin: &Origin) -> Result<()> {
        let peer = origin.to_string();
        let outcome = match self.client.get(format!("{peer}/")).timeout(PROBE_TIMEOUT).send().await {
            Ok(response) if response.status().is_server_error() => Err(Error::of_status(&peer, response.status())),
            Ok(_) => Ok(()),
            Err(error) => Err(Error::of_transport(&peer, &error)),
        };
        self.counters.count("probe", &outcome);
        outcome
    }

    /// For an endpoint that is up: a client that knows only public CAs refuses its certificate.
    pub async fn has_private_ca(&self, origin: &Origin) -> bool {
        let make = || {
            let made = http::public_client(PROBE_TIMEOUT);
            made.inspect_err(|error| self.counters.went_on_without("probe", format_args!("no public CAs: {error}")))
                .ok()
        };
        let Some(client) = self.public_client.get_or_init(make) else { return false };
        let peer = origin.to_string();
        let outcome = client.get(format!("{peer}/")).send().await;
        outcome.is_err_and(|error| Error::of_transport(&peer, &error).fault == Fault::Tls)
    }
}
