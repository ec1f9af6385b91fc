//! Reads each blocker's properties, once for each wait.

use std::collections::HashMap;

use super::sample::Located;
use super::{Watcher, each};
use crate::cloud::Result;
use crate::cloud::heat::{Properties, StackRef};
use crate::model::observation::{Callback, CallbackRoute, Resource, Run, Wait};
use crate::model::report::Kind;
use crate::text::Text;

impl Watcher {
    /// Reads the properties of these blockers. The result goes to [`add`].
    pub(super) async fn read_details(&self, blockers: &[Located<'_>]) -> Result<HashMap<Text, Properties>> {
        let wanted: Vec<(StackRef, &Text, &Text)> = blockers
            .iter()
            .filter_map(|&(branch, resource)| Some((branch.into(), &resource.name, resource.began_event.as_ref()?)))
            .collect();
        let reads = wanted.iter().map(|(stack, name, event)| self.heat().properties(stack, name, event)).collect();
        let mut by_event = HashMap::new();
        for ((.., event), read) in wanted.iter().zip(each(reads).await) {
            match read {
                Ok(properties) => {
                    by_event.insert(Text::clone(event), properties);
                }
                // A wait condition's timeout bears on the verdict, so a passing fault must not leave it out.
                Err(error) if error.is_outage() => return Err(error),
                // The report says so, under `unchecked`.
                Err(_) => {}
            }
        }
        Ok(by_event)
    }
}

pub fn add(run: &mut Run, mut by_event: HashMap<Text, Properties>) {
    run.root.change_each(&mut |branch| {
        for resource in &mut branch.resources {
            if let Some(properties) = resource.began_event.as_ref().and_then(|event| by_event.remove(event)) {
                resource.wait = Some(Box::new(wait(resource, properties)));
            }
        }
    });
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
        Some(Kind::Volume) => Wait { object_id: properties.object_id, server_id: properties.server, ..wait },
        _ => Wait { object_id: properties.object_id, ..wait },
    }
}
