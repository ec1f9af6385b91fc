//! Our own Keystone v3 login. The `openstack` crate's cannot replace a revoked token, and prints its password.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use http::HeaderValue;
use openstack::auth::AuthType;
use openstack::{EndpointFilters, ErrorKind};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use super::access_rules::AccessRule;
use super::catalog::{Catalog, RawService};
use super::credentials::{self, Credentials};
use super::{CallCounters, Error, Fault, Result, Service, http as wire};
use crate::model::observation::Endpoint;
use crate::settings;
use crate::text::Text;
use crate::time::Time;

const RENEW_AT_SHARE_OF_LIFE: f64 = 0.75;
/// Waits after each refusal in a row. Wrong passwords can lock the account.
const WAITS_AFTER_REFUSAL: [u64; 5] = [10, 30, 120, 600, 1800];
const WAIT_AFTER_OUTAGE: Duration = Duration::from_secs(1);

pub struct Token {
    header: HeaderValue,
    renew_at: Instant,
    dies_at: Instant,
    pub expires_at: Time,
    pub user: Text,
    pub project_id: Text,
    pub project_name: Text,
    pub roles: Vec<Text>,
    /// False only if Keystone names an admin project, and this is another.
    pub is_admin_project: bool,
    pub(super) access_rules: Option<Vec<AccessRule>>,
    /// The region in which Heat was found.
    pub region: Text,
    /// The other regions that have a Heat.
    pub other_regions: Vec<Text>,
    /// Where guests may be sent, in every region and interface.
    pub catalog: Arc<[Endpoint]>,
    roots: Vec<Result<Url>>,
    service_types: Vec<Text>,
}

impl Token {
    pub(super) fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        request.header("X-Auth-Token", self.header.clone())
    }

    pub fn root(&self, service: Service) -> Result<&Url> {
        self.roots[service as usize].as_ref().map_err(Clone::clone)
    }

    /// The cloud has no Heat. A mistyped region or interface also leaves none, but then no other service either.
    pub fn is_without_heat(&self) -> bool {
        let has = |service| self.root(service).is_ok();
        !has(Service::Heat) && (has(Service::Magnum) || has(Service::Nova))
    }

    pub(super) fn service_type(&self, service: Service) -> &str {
        &self.service_types[service as usize]
    }

    /// Names the regions that are not read, if there are any.
    pub fn regions_left_out(&self) -> Option<String> {
        let others = self.other_regions.join(", ");
        (!others.is_empty()).then(|| format!("only region {} is read, and Heat is also in {others}", self.region))
    }
}

/// For a cloud with several regions, when none is given.
pub const CHOOSE_A_REGION: &str = "choose with --os-region-name or cloud.region_name, and run a daemon for each";

#[derive(Clone)]
pub struct Keystone(Arc<Shared>);

struct Shared {
    settings: settings::Cloud,
    client: Client,
    counters: CallCounters,
    token: Mutex<Option<Arc<Token>>>,
    /// Where Heat was first found. In another region, every stack would seem to have gone.
    region: OnceLock<Text>,
    /// Held during a login, so that all tasks share one.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Failure {
    error: Error,
    retry_at: Instant,
    refusals: usize,
    /// A different one may be tried at once.
    login: SecretString,
}

impl Keystone {
    pub fn new(settings: settings::Cloud, client: Client, counters: CallCounters) -> Self {
        Self(Arc::new(Shared {
            settings,
            client,
            counters,
            token: Mutex::default(),
            region: OnceLock::new(),
            last_failure: Default::default(),
        }))
    }

    /// Stays in the region that `old` has been reading.
    pub fn keep_region_of(&self, old: &Self, configured: Option<&str>) -> Result<()> {
        if let Some(region) = old.0.region.get() {
            self.0.region.get_or_init(|| region.clone());
        }
        self.refuse_another_region(configured)
    }

    fn refuse_another_region(&self, configured: Option<&str>) -> Result<()> {
        match self.0.region.get().zip(configured) {
            Some((kept, new)) if *kept != new => Err(Error::new(
                Fault::Login,
                format!(
                    "the region is now set to {new}, but changes only at a restart; restart, or set it back to {kept}"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn settle_in_region(&self, token: &Token, is_configured: bool) {
        let is_found = token.root(Service::Heat).is_ok() && !token.region.is_empty();
        if is_found && self.0.region.set(token.region.clone()).is_ok() {
            match token.regions_left_out() {
                Some(left_out) if is_configured => tracing::info!("{left_out}"),
                Some(left_out) => tracing::warn!("{left_out}; {CHOOSE_A_REGION}"),
                None => {}
            }
        }
    }

    pub fn current(&self) -> Option<Arc<Token>> {
        self.0.token.lock().clone()
    }

    /// Drops a token that a service refused, unless another task has replaced it already.
    pub fn forget(&self, refused: &Arc<Token>) {
        self.0.token.lock().take_if(|token| Arc::ptr_eq(token, refused));
    }

    pub async fn token(&self) -> Result<Arc<Token>> {
        let fresh = || self.current().filter(|token| Instant::now() < token.renew_at);
        let alive = || self.current().filter(|token| Instant::now() < token.dies_at);
        if let Some(token) = fresh() {
            return Ok(token);
        }
        let mut last_failure = match (self.0.last_failure.try_lock(), alive()) {
            (Ok(guard), _) => guard,
            (Err(_), Some(token)) => return Ok(token),
            (Err(_), None) => self.0.last_failure.lock().await,
        };
        match fresh() {
            Some(token) => Ok(token),
            None => self.renew(&mut last_failure).await.or_else(|error| alive().ok_or(error)),
        }
    }

    async fn renew(&self, last_failure: &mut Option<Failure>) -> Result<Arc<Token>> {
        let credentials =
            credentials::find(&self.0.settings).map_err(|error| Error::new(Fault::Login, format!("{error:#}")))?;
        self.refuse_another_region(credentials.region())?;
        last_failure.take_if(|failure| failure.login.expose_secret() != credentials.login.expose_secret());
        if let Some(failure) = last_failure.as_ref().filter(|failure| Instant::now() < failure.retry_at) {
            return Err(failure.error.clone());
        }
        let outcome = self.log_in(&credentials).await;
        self.0.counters.count("login", &outcome);
        match outcome {
            Ok(token) => {
                tracing::debug!("logged in as {} in project {}", token.user, token.project_name);
                *last_failure = None;
                self.settle_in_region(&token, credentials.region().is_some());
                Ok(self.0.token.lock().insert(Arc::new(token)).clone())
            }
            Err(error) => {
                let refusals = last_failure.as_ref().map_or(0, |failure| failure.refusals);
                let is_refusal = !error.is_outage() && error.fault != Fault::Malformed;
                let wait = Duration::from_secs(WAITS_AFTER_REFUSAL[refusals.min(WAITS_AFTER_REFUSAL.len() - 1)]);
                let error = Error::new(Fault::Login, error.message);
                *last_failure = Some(Failure {
                    error: error.clone(),
                    retry_at: Instant::now() + if is_refusal { wait } else { WAIT_AFTER_OUTAGE },
                    refusals: refusals + usize::from(is_refusal),
                    login: credentials.login,
                });
                Err(error)
            }
        }
    }

    async fn log_in(&self, credentials: &Credentials) -> Result<Token> {
        let peer = format!("Keystone at {}", credentials.auth_url);
        let request = self.0.client.post(credentials.auth_url.with(&["auth", "tokens"]));
        let request =
            request.header("Content-Type", "application/json").body(credentials.login.expose_secret().to_owned());
        let response = request.send().await.map_err(|error| Error::of_transport(&peer, &error).with_tls_advice())?;
        let mut error = Error::of_status(&peer, response.status());
        match response.status().as_u16() {
            200..300 => {}
            401 | 404 => {
                error.message = format!(
                    "{peer} refused the login ({}); check the secret, user, project and auth_url in {}",
                    response.status(),
                    credentials.source
                );
                return Err(error);
            }
            _ => return Err(error),
        }
        let header = response.headers().get("X-Subject-Token").cloned();
        let mut header =
            header.ok_or_else(|| Error::new(Fault::Malformed, format!("{peer} sent no token; check auth_url")))?;
        header.set_sensitive(true);
        let Reply { token } = wire::parse(&peer, &wire::body(&peer, response).await?)?;
        token.complete(header, credentials, self.0.region.get())
    }
}

#[derive(Deserialize)]
struct Reply {
    token: Body,
}

#[derive(Deserialize)]
struct Body {
    expires_at: Time,
    issued_at: Option<Time>,
    user: Option<Named>,
    project: Option<Named>,
    roles: Option<Vec<Named>>,
    is_admin_project: Option<bool>,
    application_credential: Option<ApplicationCredential>,
    catalog: Option<Vec<RawService>>,
}

#[derive(Deserialize)]
struct ApplicationCredential {
    access_rules: Option<Vec<AccessRule>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    id: Text,
    name: Text,
}

impl Body {
    fn complete(self, header: HeaderValue, credentials: &Credentials, kept_region: Option<&Text>) -> Result<Token> {
        let project =
            self.project.ok_or_else(|| Error::new(Fault::Refused, "the token has no project; set project_name"))?;
        let catalog = Catalog::new(self.catalog.unwrap_or_default(), credentials);
        let mut regions = catalog.regions();
        let region = credentials.region().map(Text::new).or(kept_region.or(regions.first()).cloned());
        regions.retain(|other| Some(other) != region.as_ref());
        // Counted on Keystone's own clock, so that skew does not matter.
        let life = self.expires_at.since(self.issued_at.unwrap_or_else(Time::now)).max(Duration::from_secs(1));
        Ok(Token {
            header,
            renew_at: Instant::now() + life.mul_f64(RENEW_AT_SHARE_OF_LIFE),
            dies_at: Instant::now() + life,
            expires_at: self.expires_at,
            user: self.user.unwrap_or_default().name,
            roles: self.roles.unwrap_or_default().into_iter().map(|role| role.name).collect(),
            is_admin_project: self.is_admin_project.unwrap_or(true),
            access_rules: self.application_credential.and_then(|credential| credential.access_rules),
            catalog: catalog.for_guests().collect(),
            roots: Service::ALL.map(|service| catalog.root(service, region.as_deref(), &project.id)).into(),
            service_types: Service::ALL.map(|service| catalog.service_type(service)).into(),
            region: region.unwrap_or_default(),
            other_regions: regions,
            project_id: project.id,
            project_name: project.name,
        })
    }
}

impl std::fmt::Debug for Keystone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Keystone")
    }
}

impl From<Error> for openstack::Error {
    fn from(error: Error) -> Self {
        let kind = if error.fault == Fault::NoEndpoint {
            ErrorKind::EndpointNotFound
        } else {
            ErrorKind::AuthenticationFailed
        };
        Self::new(kind, error.message)
    }
}

#[async_trait]
impl AuthType for Keystone {
    async fn authenticate(&self, _: &Client, request: RequestBuilder) -> Result<RequestBuilder, openstack::Error> {
        Ok(self.token().await?.sign(request))
    }

    /// The region and interface were applied at login, so the session's filters are not used.
    async fn get_endpoint(&self, _: &Client, service_type: &str, _: &EndpointFilters) -> Result<Url, openstack::Error> {
        let service = Service::ALL.into_iter().find(|service| service.catalog_types().contains(&service_type));
        let service = service.ok_or_else(|| Error::new(Fault::NoEndpoint, format!("{service_type} is not read")))?;
        Ok(self.token().await?.root(service)?.clone())
    }

    async fn refresh(&self, _: &Client) -> Result<(), openstack::Error> {
        Ok(self.token().await.map(drop)?)
    }
}
