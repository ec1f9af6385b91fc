//! Who may read what. Reports hold every tenant's stack names.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use openssl::sha::sha256;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tokio_native_tls::TlsAcceptor;

use crate::cloud::http::read_key_pair;
use crate::files;
use crate::outputs::web::Site;
use crate::settings;

#[derive(Default)]
pub struct Access {
    pub tls: Option<TlsAcceptor>,
    /// Each accepted scheme, with the hash of its credential: equal lengths compare in constant time.
    accepted: Vec<(&'static str, [u8; 32])>,
}

impl Access {
    pub fn load(web: &settings::Web) -> Result<Self> {
        let mut accepted = Vec::new();
        if let (Some(username), Some(file)) = (&web.username, &web.password_file) {
            let pair = format!("{username}:{}", files::read_secret(file)?.expose_secret());
            accepted.push(("basic", sha256(base64::engine::general_purpose::STANDARD.encode(pair).as_bytes())));
        }
        if let Some(file) = &web.bearer_token_file {
            accepted.push(("bearer", sha256(files::read_secret(file)?.expose_secret().trim().as_bytes())));
        }
        let tls = web
            .tls_cert_file
            .as_ref()
            .zip(web.tls_key_file.as_ref())
            .map(|(cert, key)| acceptor(cert, key))
            .transpose()?;
        Ok(Self { tls, accepted })
    }

    /// Whether anything but /metrics and the health routes is served.
    pub fn serves_reports(&self, web: &settings::Web) -> bool {
        !self.accepted.is_empty() || web.public_reports || web.listen.ip().to_canonical().is_loopback()
    }

    fn admits(&self, authorization: &str) -> bool {
        let (scheme, credential) = authorization.split_once(' ').unwrap_or_default();
        let given = sha256(credential.trim().as_bytes());
        let fits =
            |(known, hash): &(&str, [u8; 32])| scheme.eq_ignore_ascii_case(known) && bool::from(hash.ct_eq(&given));
        self.accepted.is_empty() || self.accepted.iter().any(fits)
    }
}

fn acceptor(cert_file: &Path, key_file: &Path) -> Result<TlsAcceptor> {
    let (chain, key) = read_key_pair(cert_file, key_file)?;
    let unusable = || format!("cannot use {}; give a PEM certificate", cert_file.display());
    let public = openssl::x509::X509::from_pem(&chain).and_then(|cert| cert.public_key()).with_context(unusable)?;
    let belongs = openssl::pkey::PKey::private_key_from_pem(&key).is_ok_and(|key| public.public_eq(&key));
    ensure!(belongs, "{} is not the key of {}; give the pair", key_file.display(), cert_file.display());
    let identity = native_tls::Identity::from_pkcs8(&chain, &key).with_context(unusable)?;
    let acceptor =
        native_tls::TlsAcceptor::builder(identity).min_protocol_version(Some(native_tls::Protocol::Tlsv12)).build();
    Ok(acceptor.with_context(unusable)?.into())
}

fn header_of(request: &Request, name: header::HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub async fn authenticate(State(site): State<Site>, request: Request, next: Next) -> Response {
    let setup = site.setup();
    if setup.access.admits(header_of(&request, header::AUTHORIZATION)) {
        return next.run(request).await;
    }
    let challenge = if setup.settings.web.username.is_some() { "Basic realm=\"heat-watchdog\"" } else { "Bearer" };
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)], "authentication is required\n").into_response()
}

pub async fn guard_reports(State(site): State<Site>, request: Request, next: Next) -> Response {
    let setup = site.setup();
    let (access, web) = (&setup.access, &setup.settings.web);
    let refusal = if !access.serves_reports(web) {
        "reports are not served on this address without authentication; set web.username or web.bearer_token_file, \
         or web.public_reports = true\n"
    } else if access.accepted.is_empty() && !web.public_reports && !is_our_name(header_of(&request, header::HOST), web)
    {
        "reports are not served under this host name; set web.external_url to it\n"
    } else {
        return next.run(request).await;
    };
    (StatusCode::FORBIDDEN, refusal).into_response()
}

/// Any other name may be a web site that has pointed its own DNS at loopback, to read us through a browser.
fn is_our_name(host: &str, web: &settings::Web) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name).to_lowercase();
    name.is_empty()
        || name == "localhost"
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || web.external_url.as_ref().is_some_and(|external| external.url().host_str() == Some(&name))
}
