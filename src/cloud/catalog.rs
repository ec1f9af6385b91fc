//! Picks each service's endpoint from a token's catalog.

use serde::Deserialize;
use url::Url;

use super::credentials::Credentials;
use super::{Error, Fault, Result, Service};
use crate::model::observation::{Endpoint, Origin};
use crate::text::Text;

const FOR_GUESTS: [&str; 6] =
    ["identity", "orchestration", "cloudformation", "object-store", "messaging", "container-infra"];

#[derive(Deserialize)]
pub struct RawService {
    r#type: Option<Text>,
    name: Option<Text>,
    endpoints: Option<Vec<RawEndpoint>>,
}

#[derive(Deserialize)]
struct RawEndpoint {
    interface: Option<Text>,
    region_id: Option<Text>,
    region: Option<Text>,
    url: Option<String>,
}

struct Entry {
    endpoint: Endpoint,
    service_name: Option<Text>,
    url: String,
}

pub struct Catalog<'a> {
    entries: Vec<Entry>,
    credentials: &'a Credentials,
}

impl<'a> Catalog<'a> {
    pub fn new(services: Vec<RawService>, credentials: &'a Credentials) -> Self {
        let mut entries = Vec::new();
        for service in services {
            for raw in service.endpoints.unwrap_or_default() {
                let url = raw.url.unwrap_or_default();
                let Some(origin) = Origin::of(&url) else { continue };
                let endpoint = Endpoint {
                    service: service.r#type.clone().unwrap_or_default(),
                    interface: raw.interface.unwrap_or_default(),
                    region: raw.region_id.or(raw.region).unwrap_or_default(),
                    origin,
                };
                entries.push(Entry { endpoint, service_name: service.name.clone(), url });
            }
        }
        Self { entries, credentials }
    }

    /// The service's entries in every region, the preferred type and interface first.
    fn entries_of(&self, service: Service) -> Vec<&Entry> {
        let choice = self.credentials.choice(service);
        let mut found = Vec::new();
        for kind in &choice.types {
            for interface in &choice.interfaces {
                found.extend(self.entries.iter().filter(|entry| {
                    entry.endpoint.service == kind.as_str()
                        && entry.endpoint.interface == interface.as_str()
                        && choice.name.as_deref().is_none_or(|name| entry.service_name.as_deref() == Some(name))
                }));
            }
        }
        found
    }

    /// The regions that have a Heat, in the catalog's order.
    pub fn regions(&self) -> Vec<Text> {
        let mut regions = Vec::new();
        for entry in self.entries_of(Service::Heat) {
            if !regions.contains(&entry.endpoint.region) {
                regions.push(entry.endpoint.region.clone());
            }
        }
        regions
    }

    /// Where guests may be sent, in every region and interface.
    pub fn for_guests(&self) -> impl Iterator<Item = Endpoint> {
        let endpoints = self.entries.iter().map(|entry| &entry.endpoint);
        endpoints.filter(|endpoint| FOR_GUESTS.contains(&endpoint.service.as_str())).cloned()
    }

    /// The type under which the service is listed, which access rules go by.
    pub fn service_type(&self, service: Service) -> Text {
        let listed = self.entries_of(service).first().map(|entry| entry.endpoint.service.clone());
        listed.unwrap_or_else(|| Text::new(&self.credentials.choice(service).types[0]))
    }

    /// A service with no region of its own must come from Heat's.
    pub fn root(&self, service: Service, heats_region: Option<&str>, project_id: &str) -> Result<Url> {
        let choice = self.credentials.choice(service);
        let region = choice.region.as_deref().or(heats_region);
        let is_there = |entry: &&Entry| region.is_none_or(|region| entry.endpoint.region == region);
        let url = match &choice.url {
            _ if service == Service::Keystone => Some(self.credentials.auth_url.to_string()),
            Some(url) => Some(url.to_string()),
            None => self.entries_of(service).into_iter().find(is_there).map(|entry| entry.url.clone()),
        };
        url.and_then(|url| Url::parse(&service.root(&url, project_id)).ok()).ok_or_else(|| {
            let mut message =
                format!("the catalog has no {} {} endpoint", choice.interfaces.join(" or "), choice.types[0]);
            message.extend(choice.name.as_ref().map(|name| format!(" named {name}")));
            message.extend(region.map(|region| format!(" in region {region}")));
            if service == Service::Heat {
                message.push_str("; check region_name and interface");
                let regions = self.regions();
                if !regions.is_empty() {
                    message.push_str(&format!(" (Heat is in {})", regions.join(", ")));
                }
            }
            Error::new(Fault::NoEndpoint, message)
        })
    }
}
