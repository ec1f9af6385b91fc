//! The address that a native wait condition's handle gave out. It stands beside a token, and only its host comes out.

use serde::Deserialize;

use super::events::addressable;
use super::raw::{FromRaw, Kept, Raw};
use super::{Heat, StackRef};
use crate::cloud::{Result, Service};
use crate::model::observation::Origin;
use crate::text::Text;

const MAX_URLS: usize = 20;

/// The signal URLs in a text: for each, the id of the handle's stack and the origin.
struct SignalUrls(Vec<(Text, Origin)>);

impl FromRaw for SignalUrls {
    fn from_raw(raw: Raw) -> Self {
        let words = raw.json().split([' ', '"', '\'', '\\', '=']).filter(|word| word.contains("/signal"));
        let urls = words.filter_map(|word| {
            let (stack, _) = word.rsplit_once("/resources/")?;
            Some((Text::new(stack.rsplit('/').next()?), Origin::of(&word[word.find("http")?..])?))
        });
        Self(urls.take(MAX_URLS).collect())
    }
}

impl SignalUrls {
    fn of_stack(self, id: &Text) -> Option<Origin> {
        self.0.into_iter().find(|(stack_id, _)| stack_id == id).map(|(_, origin)| origin)
    }
}

impl Heat<'_> {
    /// `home` is the id of the handle's stack.
    pub async fn handle_address_in_config(self, config_id: &str, home: &Text) -> Result<Option<Origin>> {
        #[derive(Deserialize)]
        struct Show {
            software_config: Kept<SignalUrls>,
        }
        let show: Show = self.0.get(Service::Heat, "config_show", &["software_configs", config_id], &[]).await?;
        Ok(show.software_config.0.of_stack(home))
    }

    pub async fn handle_address_in_properties(
        self,
        stack: &StackRef,
        resource_name: &str,
        home: &Text,
    ) -> Result<Option<Origin>> {
        #[derive(Deserialize)]
        struct Show {
            event: Kept<SignalUrls>,
        }
        let events = self.events(stack, 1, &[("resource_name", addressable(resource_name)?)]).await?;
        let Some(newest) = events.first() else { return Ok(None) };
        let show: Show =
            self.get_in(stack, "event_show", &["resources", resource_name, "events", &newest.id], &[]).await?;
        Ok(show.event.0.of_stack(home))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cloud::heat::raw::kept;

    #[test]
    fn only_the_host_of_the_right_stacks_handle_comes_out() {
        let script = "curl https://mirror/signal\nurl=http://other/v1/p/stacks/n/elsewhere/resources/h/signal\n\
                      curl -H 'X-Auth-Token: canary' http://inner:8004/v1/p/stacks/n/home/resources/h/signal --data x";
        let address = |home: &str| kept::<SignalUrls>(json!({"config": script})).of_stack(&home.into());
        assert_eq!(address("home").unwrap().to_string(), "http://inner:8004");
        assert_eq!(address("third"), None);
    }
}
