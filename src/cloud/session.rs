//! The one way to an OpenStack service: through the `openstack` crate's session, within the budget.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openstack::session::Session;
use parking_lot::Mutex;
use reqwest::{Client, Method};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use url::Url;

use super::clock::parse_http_date;
use super::engine_gate::{EngineGate, Question};
use super::keystone::{Keystone, Token};
use super::rights::LIST_REFUSED_BY_POLICY;
use super::throttle::{Paused, Throttle};
use super::{CallCounters, Clock, Error, Fault, NOBODYS_ID, Result, Service, credentials, http};
use crate::settings::Settings;
use crate::text::Text;

/// How long a service other than Heat is left alone once it has hung, so that evidence cannot hold up verdicts.
const REST_AFTER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a 401 is not blamed on the token, once a new token has got one too.
const DISTRUST: Duration = Duration::from_secs(30);
const DISTRUST_OTHERS: Duration = Duration::from_secs(3600);
/// For a request that heat-api answers by itself.
const API_TIMEOUT: Duration = Duration::from_secs(5);
const WHY_HEAT_API_HANGS: &str = "check heat-api, and also heat-engine, the message broker (RabbitMQ) and Keystone, \
    since its threads can all be waiting for them";
/// For the one request that is left with heat-api while no engine answers.
const ENGINE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct Cloud {
    pub clock: Clock,
    pub counters: CallCounters,
    /// Where the credential was found.
    pub source: String,
    pub configured_region: Option<Text>,
    pub(super) client: Client,
    /// Trusts only public CAs, and carries no credential. Made when a probe first needs it.
    pub(super) public_client: OnceLock<Option<Client>>,
    keystone: Keystone,
    /// A session caches its endpoints, so each token gets a new one.
    session: Mutex<Option<(Arc<Token>, Session)>>,
    lanes: [Lane; Service::ALL.len()],
    engine_gate: EngineGate,
}

struct Lane {
    throttle: Throttle,
    /// Until then a 401 means a missing access rule, which a new login would not mend.
    refuses_until: Mutex<Option<Instant>>,
}

/// One read-only request.
pub struct Call<'a> {
    pub service: Service,
    /// Its label in `api_requests_total`.
    pub name: &'static str,
    /// Segments below the service's versioned root, not yet percent-encoded.
    pub path: &'a [&'a str],
    pub query: &'a [(&'a str, &'a str)],
    /// Makes it a POST, as Nova's console log needs.
    pub body: Option<serde_json::Value>,
    pub timeout: Option<Duration>,
    /// The value of the `OpenStack-API-Version` header.
    pub microversion: Option<&'static str>,
    /// One compute host answers it, so a hang says nothing of the service.
    pub is_for_one_host: bool,
    /// Replaces our own project, in which Heat's root ends.
    pub project: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn new(service: Service, name: &'static str, path: &'a [&'a str], query: &'a [(&'a str, &'a str)]) -> Self {
        Self {
            service,
            name,
            path,
            query,
            body: None,
            timeout: None,
            microversion: None,
            is_for_one_host: false,
            project: None,
        }
    }

    fn method(&self) -> Method {
        if self.body.is_some() { Method::POST } else { Method::GET }
    }
}

impl Cloud {
    /// Checks the credential's form, and contacts nothing.
    pub fn new(settings: &Settings, counters: CallCounters) -> anyhow::Result<Self> {
        let found = credentials::find(&settings.cloud)?;
        let poll = &settings.poll;
        let client = http::client(&found.tls, poll.request_timeout.0)?;
        let lane = |_| Lane {
            throttle: Throttle::new(poll.requests_per_second.0, poll.concurrency.0),
            refuses_until: Mutex::default(),
        };
        Ok(Self {
            clock: Clock::default(),
            keystone: Keystone::new(settings.cloud.clone(), client.clone(), counters.clone()),
            counters,
            configured_region: found.region().map(Text::new),
            source: found.source,
            client,
            public_client: OnceLock::new(),
            session: Mutex::default(),
            lanes: Service::ALL.map(lane),
            engine_gate: EngineGate::default(),
        })
    }

    /// For a reload: stays in the region that `old` has been reading, and refuses settings that name another.
    pub fn keep_region_of(&self, old: &Self) -> Result<()> {
        self.keystone.keep_region_of(&old.keystone, self.configured_region.as_deref())
    }

    /// Logs in if need be.
    pub async fn token(&self) -> Result<Arc<Token>> {
        self.keystone.token().await
    }

    /// A token holds the roles that its user had at login, so a new grant needs a new one.
    pub fn forget_token(&self) {
        if let Some(token) = self.current_token() {
            self.keystone.forget(&token);
        }
    }

    pub fn current_token(&self) -> Option<Arc<Token>> {
        self.keystone.current()
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        service: Service,
        name: &'static str,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        self.fetch(Call::new(service, name, path, query)).await
    }

    pub async fn fetch<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T> {
        let body = Box::pin(self.send_with_one_new_login(&call)).await?;
        let parsed = http::parse(&call.service.to_string(), &body);
        self.counters.count(call.name, &parsed);
        parsed
    }

    async fn send_with_one_new_login(&self, call: &Call<'_>) -> Result<Vec<u8>> {
        // Such a segment would lead to another call, perhaps one with side effects.
        if call.path.iter().any(|segment| matches!(*segment, "" | "." | "..") || segment.contains('/')) {
            return Err(Error::new(Fault::Refused, "its name cannot be put in a URL"));
        }
        let refuses_until = &self.lanes[call.service as usize].refuses_until;
        let is_unauthorized =
            |outcome: &Result<_>| outcome.as_ref().is_err_and(|error| error.fault == Fault::Unauthorized);
        let token = self.token().await?;
        let first = self.send(call, &token).await;
        if first.is_ok() && call.service == Service::Heat {
            *refuses_until.lock() = None;
        }
        if !is_unauthorized(&first) || refuses_until.lock().is_some_and(|until| Instant::now() < until) {
            return first;
        }
        self.keystone.forget(&token);
        let second = self.send(call, &self.token().await?).await;
        if is_unauthorized(&second) {
            let distrust = if call.service == Service::Heat { DISTRUST } else { DISTRUST_OTHERS };
            *refuses_until.lock() = Some(Instant::now() + distrust);
        }
        second
    }

    async fn session(&self, token: &Arc<Token>) -> Result<Session, openstack::Error> {
        if let Some((_, session)) = self.session.lock().as_ref().filter(|(owner, _)| Arc::ptr_eq(owner, token)) {
            return Ok(session.clone());
        }
        let session = Session::new_with_client(self.client.clone(), self.keystone.clone()).await?;
        *self.session.lock() = Some((token.clone(), session.clone()));
        Ok(session)
    }

    /// The session finds the URL and signs the request, but does not send it: its own `send` turns a timeout, a refused
    /// certificate and a dead host into one kind of error, whose text quotes the whole URL.
    async fn signed(&self, call: &Call<'_>, token: &Arc<Token>) -> Result<reqwest::RequestBuilder, openstack::Error> {
        let session = self.session(token).await?;
        let mut url = session.get_endpoint(call.service, call.path).await?;
        if let Some(project) = call.project {
            let mut segments: Vec<&str> = url.path().split('/').collect();
            let place = segments.len().saturating_sub(call.path.len() + 1);
            segments[place] = project;
            url.set_path(&segments.join("/"));
        }
        let mut request =
            self.client.request(call.method(), url).query(call.query).header("Accept", "application/json");
        if let Some(body) = &call.body {
            request = request.json(body);
        }
        if let Some(version) = call.microversion {
            request = request.header("OpenStack-API-Version", version);
        }
        if let Some(timeout) = call.timeout {
            request = request.timeout(timeout);
        }
        session.auth_type().authenticate(&self.client, request).await
    }

    async fn send(&self, call: &Call<'_>, token: &Arc<Token>) -> Result<Vec<u8>> {
        let peer = format!("{} at {}", call.service, token.root(call.service)?.origin().ascii_serialization());
        let throttle = &self.lanes[call.service as usize].throttle;
        let is_heat = call.service == Service::Heat;
        let no_engine = || {
            let advice = "check heat-engine and the message broker (RabbitMQ), then Heat's database";
            Error::new(Fault::NoEngine, format!("{peer} answers, but no heat-engine answers it; {advice}"))
        };
        let root = token.root(call.service)?;
        let is_silent = |doubt| self.engine_gate.is_silent(doubt, || self.question(&peer, root, token));
        if is_heat && is_silent(false).await {
            return Err(no_engine());
        }
        let _turn = throttle.turn().await.map_err(|Paused| {
            Error::new(Fault::Throttled, format!("{peer} is overloaded, and is being left alone for a while"))
        })?;
        // The engines may have fallen silent while this call waited for its turn.
        if is_heat && is_silent(false).await {
            return Err(no_engine());
        }
        let request = self.signed(call, token).await.map_err(|error| Error::new(Fault::Login, error.to_string()))?;
        let started = Instant::now();
        let mut outcome = self.exchange(call.service, &peer, request).await;
        tracing::trace!("{} took {} ms", call.name, started.elapsed().as_millis());
        if !call.is_for_one_host {
            throttle.note(started.elapsed(), outcome.as_ref().is_err_and(Error::is_outage));
        }
        match &mut outcome {
            Ok(_) if is_heat => self.engine_gate.open(),
            Err(error) if is_heat && matches!(error.fault, Fault::Timeout | Fault::NoEngine) => {
                if is_silent(true).await {
                    *error = no_engine();
                } else if error.fault == Fault::Timeout && self.engine_gate.is_api_hung() {
                    error.message = format!("{error}; {WHY_HEAT_API_HANGS}");
                } else if error.fault == Fault::NoEngine {
                    // An engine is there, and only this request was too much for it.
                    error.fault = Fault::Timeout;
                }
            }
            Err(error) if error.fault == Fault::Unauthorized => {
                let why = token.why_unauthorized(call.service, call.method().as_str(), call.path);
                error.message = format!("{error}; {why}");
            }
            _ => {}
        }
        if let Err(error) = &outcome {
            tracing::debug!("{}: {error}", call.name);
            self.counters.count(call.name, &outcome);
            if error.fault == Fault::Timeout && !is_heat && !call.is_for_one_host {
                throttle.pause(REST_AFTER_TIMEOUT);
            }
        }
        outcome
    }

    /// Both are lists of stacks, which every credential may ask for. heat-api refuses the first by itself, but only
    /// after it has had the token checked, so a Keystone that hangs is not taken for a silent engine.
    fn question(&self, peer: &str, root: &Url, token: &Token) -> Question<impl Future<Output = Result<()>> + use<>> {
        let ask = |name: &'static str, limit: &str, timeout| {
            let request = self.client.get(format!("{root}/stacks")).query(&[("id", NOBODYS_ID), ("limit", limit)]);
            let request = token.sign(request.header("Accept", "application/json").timeout(timeout));
            let (peer, counters) = (peer.to_owned(), self.counters.clone());
            async move {
                let outcome = match request.send().await {
                    Ok(response) if response.status().is_success() => http::body(&peer, response).await.map(drop),
                    Ok(response) => Err(heats_refusal(&peer, response).await),
                    Err(error) => Err(Error::of_transport(&peer, &error)),
                };
                counters.count(name, &outcome);
                outcome
            }
        };
        Question { api: ask("api_check", "-1", API_TIMEOUT), engine: ask("engine_check", "1", ENGINE_TIMEOUT) }
    }

    async fn exchange(&self, service: Service, peer: &str, request: reqwest::RequestBuilder) -> Result<Vec<u8>> {
        let started = Instant::now();
        let response = request.send().await.map_err(|error| Error::of_transport(peer, &error).with_tls_advice())?;
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        let status = response.status();
        if status.is_success() {
            if let Some(date) = header("Date")
                && service == Service::Heat
            {
                self.clock.set(date, started.elapsed());
            }
            return http::body(peer, response).await;
        }
        if let Some(after) = header("Retry-After") {
            let now = header("Date").and_then(parse_http_date).unwrap_or_else(|| self.clock.now());
            let length = after.trim().parse().ok().map(Duration::from_secs);
            let length = length.or_else(|| Some(parse_http_date(after)?.since(now)));
            self.lanes[service as usize].throttle.pause(length.unwrap_or_default());
        }
        Err(if service == Service::Heat { heats_refusal(peer, response).await } else { Error::of_status(peer, status) })
    }
}

/// Tells apart the replies whose status alone says too little. Their bodies are searched, and never quoted.
async fn heats_refusal(peer: &str, response: reqwest::Response) -> Error {
    let error = Error::of_status(peer, response.status());
    let status = response.status().as_u16();
    let body = match status {
        403 | 500 | 503 => http::body(peer, response).await.unwrap_or_default(),
        _ => Vec::new(),
    };
    let says = |phrase: &str| String::from_utf8_lossy(&body).contains(phrase);
    match status {
        403 if says("not authorized to use stacks:index") => {
            Error::new(Fault::Forbidden, format!("{error}{LIST_REFUSED_BY_POLICY}"))
        }
        500 | 503
            if ["MessagingTimeout", "MessageDeliveryFailure", "All heat engines are down"].into_iter().any(says) =>
        {
            Error::new(Fault::NoEngine, format!("{peer} got no answer to this request from its engine"))
        }
        // A proxy has given up waiting for heat-api.
        504 => Error { fault: Fault::Timeout, ..error },
        _ => error,
    }
}
