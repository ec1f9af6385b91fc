//! A client of Alertmanager's API v2.

use anyhow::ensure;
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::firing::Name;
use super::ledger::Posted;
use crate::cloud::http::{self, Error, Fault, Result, Tls};
use crate::files;
use crate::settings::Alerts;
use crate::settings::values::HttpUrl;
use crate::text::Text;

/// Every configured Alertmanager, once each.
#[derive(Default)]
pub struct Peers(pub(super) Vec<Peer>);

pub struct Peer {
    pub url: HttpUrl,
    client: Client,
    login: Login,
}

#[derive(Clone)]
enum Login {
    None,
    Basic(String, SecretString),
    Bearer(SecretString),
}

impl Peers {
    pub fn new(settings: &Alerts) -> anyhow::Result<Self> {
        if settings.alertmanagers.is_empty() {
            return Ok(Self::default());
        }
        let (ca_file, cert_file, key_file) = (settings.cacert.clone(), settings.cert.clone(), settings.key.clone());
        let client = http::client(&Tls { ca_file, cert_file, key_file, insecure: false }, settings.request_timeout.0)?;
        let login = match (&settings.username, &settings.password_file, &settings.bearer_token_file) {
            (Some(user), Some(file), _) => Login::Basic(user.clone(), files::read_secret(file)?),
            (.., Some(file)) => {
                let token = SecretString::from(files::read_secret(file)?.expose_secret().trim());
                let is_token = token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic());
                ensure!(is_token, "{} must hold the token alone, without the word Bearer", file.display());
                Login::Bearer(token)
            }
            _ => Login::None,
        };
        let mut peers: Vec<Peer> = Vec::new();
        for url in settings.alertmanagers.iter() {
            if peers.iter().all(|peer| peer.url != *url) {
                peers.push(Peer { url: url.clone(), client: client.clone(), login: login.clone() });
            }
        }
        Ok(Self(peers))
    }
}

impl Peer {
    pub async fn version(&self) -> Result<Text> {
        #[derive(Deserialize)]
        struct Status {
            #[serde(rename = "versionInfo")]
            build: Build,
        }
        #[derive(Deserialize)]
        struct Build {
            version: Text,
        }
        let body = self.send(self.client.get(self.url.with(&["api", "v2", "status"]))).await?;
        http::parse(&self.name(), &body).map(|status: Status| status.build.version)
    }

    /// Those with our names that have not ended, the silenced and the inhibited too.
    pub async fn active(&self) -> Result<Vec<Posted>> {
        let names: Vec<&str> = Name::iter().map(Into::into).collect();
        let filter = [("filter", format!("alertname=~\"{}\"", names.join("|")))];
        let body = self.send(self.client.get(self.url.with(&["api", "v2", "alerts"])).query(&filter)).await?;
        http::parse(&self.name(), &body)
    }

    pub async fn post(&self, alerts: &[Posted]) -> Result<()> {
        self.send(self.client.post(self.url.with(&["api", "v2", "alerts"])).json(alerts)).await.map(drop)
    }

    fn name(&self) -> String {
        format!("Alertmanager at {}", self.url)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let request = match &self.login {
            Login::None => request,
            Login::Basic(user, password) => request.basic_auth(user, Some(password.expose_secret())),
            Login::Bearer(token) => request.bearer_auth(token.expose_secret()),
        };
        let name = self.name();
        let response = request.send().await.map_err(|error| {
            let mut error = Error::of_transport(&name, &error);
            if error.fault == Fault::Tls {
                error.message.push_str("; check alerts.cacert, alerts.cert and alerts.key");
            }
            error
        })?;
        let status = response.status();
        let refusal = |fault, advice| Err(Error::new(fault, format!("{name} answered {status}; {advice}")));
        if status.is_success() {
            return http::body(&name, response).await;
        }
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                refusal(Fault::Unauthorized, "check alerts.username and password_file, or bearer_token_file")
            }
            StatusCode::NOT_FOUND => refusal(Fault::NotFound, "give its base URL, without /api/v2"),
            _ => Err(Error::of_status(&name, status)),
        }
    }
}
