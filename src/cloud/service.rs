//! The OpenStack services that we read.

use openstack::session::ServiceType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Service {
    Keystone,
    Heat,
    Nova,
    Neutron,
    Cinder,
    Octavia,
    Glance,
    Magnum,
}

impl Service {
    pub const ALL: [Self; 8] = [
        Self::Keystone,
        Self::Heat,
        Self::Nova,
        Self::Neutron,
        Self::Cinder,
        Self::Octavia,
        Self::Glance,
        Self::Magnum,
    ];

    /// The names that it goes by in a catalog, the preferred one first.
    pub fn catalog_types(self) -> &'static [&'static str] {
        match self {
            Self::Keystone => &["identity"],
            Self::Heat => &["orchestration"],
            Self::Nova => &["compute"],
            Self::Neutron => &["network"],
            Self::Cinder => &["block-storage", "volumev3"],
            Self::Octavia => &["load-balancer"],
            Self::Glance => &["image"],
            Self::Magnum => &["container-infra", "container-infrastructure-management"],
        }
    }

    /// The words with which its own options begin in clouds.yaml.
    pub fn option_prefixes(self) -> &'static [&'static str] {
        match self {
            Self::Cinder => &["block_storage", "volumev3", "volumev2", "volume", "block_store"],
            Self::Octavia => &["load_balancer"],
            Self::Magnum => &["container_infrastructure_management", "container_infra"],
            _ => self.catalog_types(),
        }
    }

    /// Adds the version or project that a catalog entry or an override may leave out.
    pub fn root(self, endpoint: &str, project_id: &str) -> String {
        let endpoint = ["%(tenant_id)s", "%(project_id)s", "$(tenant_id)s", "$(project_id)s"]
            .iter()
            .fold(endpoint.trim_end_matches('/').to_owned(), |url, placeholder| url.replace(placeholder, project_id));
        let is_version = |segment: &str| {
            segment.strip_prefix('v').is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
        };
        let has_version = endpoint.split('/').skip(3).any(is_version);
        match self {
            Self::Heat if endpoint.ends_with("/v1") => format!("{endpoint}/{project_id}"),
            _ if has_version => endpoint,
            Self::Keystone => format!("{endpoint}/v3"),
            Self::Heat => format!("{endpoint}/v1/{project_id}"),
            Self::Nova => format!("{endpoint}/v2.1"),
            Self::Neutron => format!("{endpoint}/v2.0"),
            Self::Cinder => format!("{endpoint}/v3/{project_id}"),
            Self::Octavia | Self::Glance => format!("{endpoint}/v2"),
            Self::Magnum => format!("{endpoint}/v1"),
        }
    }
}

impl ServiceType for Service {
    fn catalog_type(&self) -> &'static str {
        self.catalog_types()[0]
    }

    /// Discovery would replace Heat's URL with one that lacks the project id.
    fn version_discovery_supported(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heats_root_always_ends_in_our_project() {
        for endpoint in ["http://v1:8004/heat", "http://v1:8004/heat/v1/", "http://v1:8004/heat/v1/%(tenant_id)s"] {
            assert_eq!(Service::Heat.root(endpoint, "p"), "http://v1:8004/heat/v1/p");
        }
        assert_eq!(Service::Neutron.root("http://n/v2.0/", "p"), Service::Neutron.root("http://n", "p"));
    }
}
