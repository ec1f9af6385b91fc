//! Finds the credential: in our settings, in clouds.yaml, or in `OS_*`, as the `openstack` command does.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::clouds_yaml::{self, Options, Wanted};
use super::http::Tls;
use super::service::Service;
use crate::files;
use crate::settings::{self, values::HttpUrl};

const OWN_SOURCE: &str = "the [cloud] settings";

pub struct Credentials {
    /// Where they were found, for `check`.
    pub source: String,
    /// Ends in `/v3`.
    pub auth_url: HttpUrl,
    /// The body of the login request.
    pub login: SecretString,
    pub tls: Tls,
    /// In the order of `Service::ALL`.
    choices: Vec<Choice>,
}

/// Which of the catalog's endpoints to take for one service.
pub struct Choice {
    /// The preferred one first. Neither list is empty.
    pub types: Vec<String>,
    pub interfaces: Vec<String>,
    pub name: Option<String>,
    pub region: Option<String>,
    /// Used in place of the catalog's.
    pub url: Option<HttpUrl>,
}

impl Credentials {
    pub fn choice(&self, service: Service) -> &Choice {
        &self.choices[service as usize]
    }

    /// Heat's region, if one is given.
    pub fn region(&self) -> Option<&str> {
        self.choice(Service::Heat).region.as_deref()
    }
}

/// Reads every file afresh, so that a rotated secret is picked up.
pub fn find(cloud: &settings::Cloud) -> Result<Credentials> {
    ensure!(
        cloud.is_configured(),
        "no OpenStack credential; source an openrc file, pass --os-cloud NAME, or fill in [cloud] in {}",
        settings::load::DEFAULT_FILE
    );
    let own = own_options(cloud)?;
    let name = cloud.name.as_deref().or(cloud.variable("OS_CLOUD").filter(|_| cloud.auth_url.is_none()));
    let (source, options) = if name.is_some() || cloud.clouds_file.is_some() {
        from_clouds_yaml(cloud, name, own)?
    } else if cloud.auth_url.is_some() {
        (OWN_SOURCE.to_owned(), own)
    } else {
        ("the OS_* variables".to_owned(), from_variables(cloud).chain(own).collect())
    };
    interpret(&options, source.clone()).context(source)
}

/// Neither the entry's secret nor the one in `[cloud]` may be sent to the other's Keystone.
fn from_clouds_yaml(cloud: &settings::Cloud, name: Option<&str>, own: Options) -> Result<(String, Options)> {
    let is_other_login = cloud.name.is_some() && cloud.auth_url.is_some();
    let own = if is_other_login { Options::new() } else { own };
    let (source, entry) = clouds_yaml::entry(Wanted {
        name,
        region: own.get("region_name").map(String::as_str).or(cloud.variable("OS_REGION_NAME")),
        file: cloud.clouds_file.clone().or(cloud.variable("OS_CLIENT_CONFIG_FILE").map(PathBuf::from)),
        secure_file: cloud.variable("OS_CLIENT_SECURE_FILE").map(PathBuf::from),
    })?;
    if let Some(ours) = Reader(&own).auth_url()?
        && Reader(&entry)
            .auth_url()
            .context(source.clone())?
            .is_some_and(|theirs| theirs.to_string() != ours.to_string())
    {
        ensure!(
            own.contains_key("password") || own.contains_key("application_credential_secret"),
            "cloud.auth_url is not the auth_url of {source}, whose secret is not sent elsewhere; remove cloud.auth_url, \
             or give a whole login under [cloud]"
        );
        return Ok((OWN_SOURCE.to_owned(), own));
    }
    // The variables that the `openstack` command lets fill in for a named cloud.
    let fills_in = |key: &String| ["password", "interface", "cacert"].contains(&key.as_str());
    Ok((source, from_variables(cloud).filter(|(key, _)| fills_in(key)).chain(entry).chain(own).collect()))
}

fn from_variables(cloud: &settings::Cloud) -> impl Iterator<Item = (String, String)> {
    // An openrc file saved on Windows leaves a carriage return on every value.
    cloud
        .variables
        .iter()
        .map(|(name, value)| (name["OS_".len()..].to_lowercase(), value.trim_end_matches('\r').to_owned()))
}

fn own_options(cloud: &settings::Cloud) -> Result<Options> {
    let secret = |inline: &Option<SecretString>, file: &Option<PathBuf>| -> Result<Option<String>> {
        let secret = file.as_deref().map(files::read_secret).transpose()?.or_else(|| inline.clone());
        Ok(secret.map(|secret| secret.expose_secret().to_owned()))
    };
    let url = |url: &Option<HttpUrl>| url.as_ref().map(ToString::to_string);
    let credential_secret = secret(&cloud.application_credential_secret, &cloud.application_credential_secret_file)?;
    let options = [
        ("auth_type", cloud.auth_type.clone()),
        ("auth_url", url(&cloud.auth_url)),
        ("username", cloud.username.clone()),
        ("user_id", cloud.user_id.clone()),
        ("password", secret(&cloud.password, &cloud.password_file)?),
        ("user_domain_name", cloud.user_domain_name.clone()),
        ("user_domain_id", cloud.user_domain_id.clone()),
        ("project_name", cloud.project_name.clone()),
        ("project_id", cloud.project_id.clone()),
        ("project_domain_name", cloud.project_domain_name.clone()),
        ("project_domain_id", cloud.project_domain_id.clone()),
        ("application_credential_id", cloud.application_credential_id.clone()),
        ("application_credential_name", cloud.application_credential_name.clone()),
        ("application_credential_secret", credential_secret),
        ("region_name", cloud.region_name.clone()),
        ("interface", cloud.interface.clone()),
        ("cacert", cloud.cacert.clone()),
        ("cert", cloud.cert.clone()),
        ("key", cloud.key.clone()),
        ("insecure", cloud.insecure.map(|insecure| insecure.to_string())),
        ("orchestration_endpoint_override", url(&cloud.endpoints.orchestration)),
        ("compute_endpoint_override", url(&cloud.endpoints.compute)),
        ("network_endpoint_override", url(&cloud.endpoints.network)),
        ("block_storage_endpoint_override", url(&cloud.endpoints.volume)),
        ("load_balancer_endpoint_override", url(&cloud.endpoints.load_balancer)),
    ];
    Ok(options.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
}

struct Reader<'a>(&'a Options);

impl Reader<'_> {
    /// The first of these that is set.
    fn get(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().filter_map(|key| self.0.get(*key)).map(|value| value.trim()).find(|value| !value.is_empty())
    }

    /// Not trimmed: a space may be part of it.
    fn secret(&self, key: &str) -> Result<&String> {
        self.0.get(key).filter(|secret| !secret.is_empty()).ok_or_else(|| missing(key))
    }

    fn switch(&self, key: &str) -> Result<Option<bool>> {
        let word = |value: &str| match value.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => bail!("{key} is {value:?}; write true or false"),
        };
        self.get(&[key]).map(word).transpose()
    }

    fn url(&self, key: &str) -> Result<Option<HttpUrl>> {
        self.get(&[key]).map(|url| url.parse().map_err(|why| anyhow!("{key}: {why}"))).transpose()
    }

    fn auth_url(&self) -> Result<Option<HttpUrl>> {
        let Some(given) = self.url("auth_url")?.map(|url| url.to_string()) else { return Ok(None) };
        ensure!(!given.ends_with("/v2.0"), "auth_url is for Keystone v2.0, which is not supported; end it in /v3");
        format!("{}/v3", given.trim_end_matches("/v3")).parse().map(Some).map_err(|why| anyhow!("auth_url: {why}"))
    }

    /// An option for one service, such as `orchestration_interface`, wins over the one for all.
    fn choice(&self, service: Service) -> Result<Choice> {
        let own_key = |options: &[&str]| {
            let keys = options
                .iter()
                .flat_map(|option| service.option_prefixes().iter().map(move |prefix| format!("{prefix}_{option}")));
            keys.into_iter().find(|key| self.get(&[key]).is_some())
        };
        let own = |options: &[&str]| own_key(options).and_then(|key| self.get(&[&key]));
        let spellings = ["interface", "endpoint_type"];
        let listed = own(&spellings).or(self.get(&spellings)).unwrap_or("public").to_lowercase();
        let interfaces: Vec<_> = listed.split(',').map(|name| name.trim().trim_end_matches("url").to_owned()).collect();
        if let Some(other) = interfaces.iter().find(|name| !["public", "internal", "admin"].contains(&name.as_str())) {
            let key = own_key(&spellings).unwrap_or_else(|| "interface".to_owned());
            bail!("{key} is {other:?}; use public, internal or admin");
        }
        let own_type = own(&["service_type"]);
        let url_key = own_key(&["endpoint_override", "endpoint"]);
        let url = url_key.map(|key| self.url(&key)).transpose()?.flatten();
        Ok(Choice {
            types: own_type.iter().chain(service.catalog_types()).map(|&kind| kind.to_owned()).collect(),
            interfaces,
            name: own(&["service_name"]).map(str::to_owned),
            region: own(&["region_name"]).or(self.get(&["region_name"])).map(str::to_owned),
            url,
        })
    }

    /// A user or a project, by id, or by name within its domain.
    fn named(&self, what: &str, ids: &[&str], names: &[&str]) -> Result<Value> {
        if let Some(id) = self.get(ids) {
            return Ok(json!({ "id": id }));
        }
        let name = self.get(names).ok_or_else(|| missing(names[0]))?;
        let domain = [&format!("{what}_domain"), "domain", "default_domain"].into_iter().find_map(|prefix| {
            let by = |field: &str| self.get(&[&format!("{prefix}_{field}")]).map(|value| json!({ field: value }));
            by("id").or_else(|| by("name"))
        });
        let domain = domain.unwrap_or_else(|| json!({ "id": self.get(&["default_domain"]).unwrap_or("default") }));
        Ok(json!({ "name": name, "domain": domain }))
    }

    fn user(&self) -> Result<Value> {
        self.named("user", &["user_id"], &["username", "user_name"])
    }

    fn password_login(&self) -> Result<Value> {
        let mut user = self.user()?;
        user["password"] = self.secret("password")?.as_str().into();
        let project = self.named("project", &["project_id", "tenant_id"], &["project_name", "tenant_name"])?;
        Ok(
            json!({ "identity": { "methods": ["password"], "password": { "user": user } }, "scope": { "project": project } }),
        )
    }

    /// Keystone refuses a scope here: the credential has its own.
    fn application_login(&self) -> Result<Value> {
        let mut credential =
            match (self.get(&["application_credential_id"]), self.get(&["application_credential_name"])) {
                (Some(id), _) => json!({ "id": id }),
                (None, Some(name)) => json!({ "name": name, "user": self.user()? }),
                (None, None) => return Err(missing("application_credential_id")),
            };
        credential["secret"] = self.secret("application_credential_secret")?.as_str().into();
        Ok(json!({ "identity": { "methods": ["application_credential"], "application_credential": credential } }))
    }

    fn login(&self) -> Result<Value> {
        for key in ["system_scope", "trust_id", "passcode"] {
            ensure!(self.get(&[key]).is_none(), "{key} is not supported; remove it, and log in to a project");
        }
        let is_application = self.get(&["application_credential_id", "application_credential_name"]).is_some();
        match self.get(&["auth_type", "auth_plugin"]).map(str::to_lowercase).as_deref() {
            Some("v3applicationcredential" | "applicationcredential" | "application_credential") => {
                self.application_login()
            }
            None if is_application => self.application_login(),
            None | Some("password" | "v3password") => self.password_login(),
            Some(other) => bail!("auth_type {other:?} is not supported; use password or v3applicationcredential"),
        }
    }
}

fn missing(key: &str) -> anyhow::Error {
    anyhow!("{key} is missing; set it (as a variable, OS_{})", key.to_uppercase())
}

fn interpret(options: &Options, source: String) -> Result<Credentials> {
    let read = Reader(options);
    let login = json!({ "auth": read.login()? }).to_string().into();
    let auth_url = read.auth_url()?.ok_or_else(|| missing("auth_url"))?;
    let choices = Service::ALL.into_iter().map(|service| read.choice(service)).collect::<Result<_>>()?;
    let path = |key| read.get(&[key]).map(expand_home);
    let tls = Tls {
        ca_file: path("cacert"),
        cert_file: path("cert"),
        key_file: path("key"),
        insecure: read.switch("insecure")?.or(read.switch("verify")?.map(|verify| !verify)).unwrap_or(false),
    };
    Ok(Credentials { source, auth_url, login, tls, choices })
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_environment(pairs: &str) -> Result<Credentials, String> {
        let pairs = pairs.split(' ').filter_map(|pair| pair.split_once('='));
        let variables = pairs.map(|(name, value)| (format!("OS_{name}"), value.to_owned())).collect();
        find(&settings::Cloud { variables, ..Default::default() }).map_err(|error| format!("{error:#}"))
    }

    fn auth(credentials: &Credentials) -> Value {
        serde_json::from_str::<Value>(credentials.login.expose_secret()).unwrap()["auth"].take()
    }

    const PASSWORD: &str = "AUTH_URL=http://k:5000/ USERNAME=u PASSWORD=p\r PROJECT_NAME=x";

    #[test]
    fn domains_go_by_id_or_name() {
        let found =
            from_environment(&format!("{PASSWORD} USER_DOMAIN_ID=d PROJECT_DOMAIN_NAME=E INTERFACE=internalURL"));
        let found = found.unwrap();
        assert_eq!(
            (found.auth_url.to_string().as_str(), found.choice(Service::Heat).interfaces[0].as_str()),
            ("http://k:5000/v3", "internal")
        );
        let auth = auth(&found);
        assert_eq!(auth["identity"]["password"]["user"], json!({"name": "u", "domain": {"id": "d"}, "password": "p"}));
        assert_eq!(auth["scope"]["project"], json!({"name": "x", "domain": {"name": "E"}}));
    }

    #[test]
    fn an_application_credential_is_sent_with_no_scope() {
        let pairs = "AUTH_URL=http://k/v3 APPLICATION_CREDENTIAL_ID=i APPLICATION_CREDENTIAL_SECRET=s PROJECT_NAME=x";
        let expected =
            json!({"methods": ["application_credential"], "application_credential": {"id": "i", "secret": "s"}});
        assert_eq!(auth(&from_environment(pairs).unwrap()), json!({ "identity": expected }));
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (extra, named) in [("AUTH_TYPE=v3oidcpassword", "v3oidcpassword"), ("SYSTEM_SCOPE=all", "system_scope")] {
            assert!(from_environment(&format!("{PASSWORD} {extra}")).err().unwrap().contains(named));
        }
        assert!(from_environment("AUTH_URL=http://k USERNAME=u").err().unwrap().contains("OS_PASSWORD"));
    }

    #[test]
    fn clouds_yaml_is_merged_with_secure_yaml_and_never_gets_another_logins_secret() {
        let folder = tempfile::tempdir().unwrap();
        let clouds = "\u{feff}clouds:\r\n  My.Cloud:\r\n    verify: \"False\"\r\n    region-name: R\r\n    auth:\r\n      \
                      auth_url: http://k/v3/\r\n      username: u\r\n      project_id: 0012e4\r\n";
        std::fs::write(folder.path().join("clouds.yaml"), clouds).unwrap();
        std::fs::write(folder.path().join("secure.yaml"), "clouds: {My.Cloud: {auth: {password: 007}}}").unwrap();
        let cloud = settings::Cloud {
            name: Some("My.Cloud".to_owned()),
            clouds_file: Some(folder.path().join("clouds.yaml")),
            auth_url: "http://elsewhere".parse().ok(),
            password: Some("for elsewhere".into()),
            ..Default::default()
        };
        let found = find(&cloud).unwrap();
        assert_eq!((found.tls.insecure, found.region()), (true, Some("R")));
        assert_eq!(auth(&found)["identity"]["password"]["user"]["password"], "007");
        assert_eq!(auth(&found)["scope"]["project"]["id"], "0012e4");
    }

    fn from_file(text: &str, cloud: settings::Cloud) -> Result<Credentials, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("clouds.yaml"), text).unwrap();
        find(&settings::Cloud { clouds_file: Some(folder.path().join("clouds.yaml")), ..cloud })
            .map_err(|error| format!("{error:#}"))
    }

    const ENTRY: &str =
        "clouds:\n  c:\n    auth: {auth_url: 'http://k', user_id: u, password: canary, project_id: p}\n";

    #[test]
    fn the_secret_in_clouds_yaml_is_not_sent_to_the_auth_url_in_the_settings() {
        let with_url = |url: &str| settings::Cloud { auth_url: url.parse().ok(), ..Default::default() };
        assert!(from_file(ENTRY, with_url("http://elsewhere")).err().unwrap().contains("cloud.auth_url is not"));
        assert!(from_file(ENTRY, with_url("http://k/v3/")).is_ok());
        let whole = settings::Cloud {
            application_credential_id: Some("i".to_owned()),
            application_credential_secret: Some("own".into()),
            ..with_url("http://elsewhere")
        };
        let with_type = format!("{ENTRY}    auth_type: password\n");
        assert!(!from_file(&with_type, whole).unwrap().login.expose_secret().contains("canary"));
    }

    #[test]
    fn what_cannot_be_read_in_clouds_yaml_is_refused_by_name_and_not_quoted() {
        for (text, named) in [
            (format!("{ENTRY}    password: [canary]\n"), "clouds.c.password has the wrong form"),
            (format!("{ENTRY}    compute_interface: [public, private]\n"), "compute_interface is \"private\""),
            (format!("{ENTRY}    compute_endpoint: http://{{password}}\n"), "compute_endpoint has a {placeholder}"),
            (format!("{ENTRY}\tpassword: canary\n"), "line 4"),
            ("clouds: {c: {profile: ovh, auth: {password: canary}}}".to_owned(), "profile \"ovh\""),
        ] {
            let error = from_file(&text, settings::Cloud::default()).err().unwrap();
            assert!(error.contains(named) && !error.contains("canary"), "{error}");
        }
    }
}
