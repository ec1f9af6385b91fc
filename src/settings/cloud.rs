//! The `[cloud]` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::SecretString;
use serde::Deserialize;

use super::values::HttpUrl;

/// Named as in clouds.yaml.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cloud {
    pub name: Option<String>,
    pub clouds_file: Option<PathBuf>,
    pub auth_type: Option<String>,
    pub auth_url: Option<HttpUrl>,
    pub username: Option<String>,
    pub user_id: Option<String>,
    pub password: Option<SecretString>,
    pub password_file: Option<PathBuf>,
    pub user_domain_name: Option<String>,
    pub user_domain_id: Option<String>,
    pub project_name: Option<String>,
    pub project_id: Option<String>,
    pub project_domain_name: Option<String>,
    pub project_domain_id: Option<String>,
    pub application_credential_id: Option<String>,
    pub application_credential_name: Option<String>,
    pub application_credential_secret: Option<SecretString>,
    pub application_credential_secret_file: Option<PathBuf>,
    pub region_name: Option<String>,
    pub interface: Option<String>,
    pub cacert: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
    pub insecure: Option<bool>,
    pub single_project: bool,
    pub endpoints: Endpoints,
    /// The process's `OS_*` variables.
    #[serde(skip)]
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoints {
    pub orchestration: Option<HttpUrl>,
    pub compute: Option<HttpUrl>,
    pub network: Option<HttpUrl>,
    pub volume: Option<HttpUrl>,
    pub load_balancer: Option<HttpUrl>,
}

impl Cloud {
    /// Some source names a cloud, whether or not the rest is right.
    pub fn is_configured(&self) -> bool {
        self.auth_url.is_some()
            || self.name.is_some()
            || self.clouds_file.is_some()
            || self.variable("OS_CLOUD").or(self.variable("OS_AUTH_URL")).is_some()
    }

    /// None if it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
