//! Reads each blocker's properties, once for each wait.

use std::collections::HashMap;

use super::{Watcher, each};
use crate::cloud::heat::{Properties, StackRef};
use crate::cloud::{Limit, Result};
use crate::model::observation::{Callback, CallbackRoute, Resource, Run, Wait};
use crate::model::report::Kind;
use crate::text::Text;

/// For one walk, the longest waits first.
pub const MAX_DETAILS: usize = 200;

impl Watcher {
    pub(super) async fn add_details(&self, run: &mut Run) -> Result<()> {
        let mut wanted = Vec::new();
        run.root.visit(&mut |place| {
            let resource = place.resource;
            // A server's properties hold its user data, and nothing that we need.
            if resource.wait.is_none() && !resource.is_container() && resource.kind() != Kind::Server {
                let event = resource.began_event.clone();
                wanted.extend(
                    event.map(|event| (resource.began_at, StackRef::from(place.branch), resource.name.clone(), event)),
                );
            }
        });
        if wanted.len() > MAX_DETAILS {
            wanted.sort_by_key(|(began_at, ..)| *began_at);
            wanted.truncate(MAX_DETAILS);
            self.cloud.counters.cut(Limit::Details);
        }
        let reads = wanted.iter().map(|(_, stack, name, event)| self.heat().properties(stack, name, event)).collect();
        let mut found: HashMap<&Text, Properties> = HashMap::new();
        for ((.., event), read) in wanted.iter().zip(each(reads).await) {
            match read {
                Ok(properties) => drop(found.insert(event, properties)),
                // A wait condition's timeout bears on the verdict, so a passing fault must not leave it out.
                Err(error) if error.is_outage() => return Err(error),
                Err(_) => {}
            }
        }
        run.root.change_each(&mut |branch| {
            for resource in &mut branch.resources {
                if let Some(properties) = resource.began_event.as_ref().and_then(|event| found.remove(event)) {
                    resource.wait = Some(Box::new(wait(resource, properties)));
                }
            }
        });
        Ok(())
    }
}

pub fn wait(resource: &Resource, properties: Properties) -> Wait {
    let has_handle = properties.handle.is_some() || properties.handle_origin.is_some();
    let looks_like = match properties {
        Properties { server: Some(_), has_config: true, .. } => Some(Kind::SoftwareDeployment),
        Properties { timeout: Some(_), .. } if has_handle => Some(Kind::WaitCondition),
        Properties { delay: Some(_), .. } => Some(Kind::Delay),
        _ => None,
    };
    let wait = Wait { looks_like, ..Wait::default() };
    match Some(resource.kind()).filter(|&kind| kind != Kind::Other).or(looks_like) {
        Some(Kind::SoftwareDeployment) => Wait { server_id: properties.server, ..wait },
        Some(Kind::WaitCondition) => Wait {
            timeout_seconds: properties.timeout,
            signals_expected: properties.count.or(Some(1)),
            handle: properties.handle,
            way_back: properties.handle_origin.map(|origin| CallbackRoute {
                callbacks: vec![Callback { source: Text::shared("the handle's URL"), origin }],
                ..CallbackRoute::default()
            }),
            ..wait
        },
        Some(Kind::Delay) => Wait { delay_seconds: properties.delay.or(Some((0, 0))), ..wait },
        Some(Kind::RemoteStack) => {
            Wait { timeout_seconds: properties.timeout.map(|minutes| minutes.saturating_mul(60)), ..wait }
        }
        _ => Wait { object_id: properties.object_id, ..wait },
    }
}
