//! HTTP as every client of ours speaks it: bounded in time and size, with no redirect and no proxy.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Certificate, Client, Identity, Response, redirect};
use serde::de::DeserializeOwned;

pub use super::error::{Error, Fault, Result};
use crate::files::{self, MIB};

pub const MAX_BODY_BYTES: u64 = 32 * MIB;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// Trusted beside the system's own CAs.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    /// None if the key is in `cert_file`.
    pub key_file: Option<PathBuf>,
    pub insecure: bool,
}

pub fn client(tls: &Tls, timeout: Duration) -> anyhow::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("heat-watchdog/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout)
        // A redirect or a proxy would take our token to a host that nobody configured.
        .redirect(redirect::Policy::none())
        .no_proxy()
        // Shorter than Apache's keep-alive, so that we do not send on a connection that it is closing.
        .pool_idle_timeout(Duration::from_secs(4))
        .danger_accept_invalid_certs(tls.insecure);
    if let Some(path) = &tls.ca_file {
        let bundle = Certificate::from_pem_bundle(files::read_text(path, 4 * MIB)?.as_bytes()).unwrap_or_default();
        ensure!(!bundle.is_empty(), "{} holds no certificate; give a PEM file", path.display());
        builder = bundle.into_iter().fold(builder, |builder, ca| builder.add_root_certificate(ca));
    }
    if let Some(cert_file) = &tls.cert_file {
        let (chain, key) = read_key_pair(cert_file, tls.key_file.as_ref().unwrap_or(cert_file))?;
        let identity = Identity::from_pkcs8_pem(&chain, &key);
        builder = builder.identity(identity.with_context(|| format!("cannot use {}", cert_file.display()))?);
    }
    builder.build().context("cannot set up TLS; check that the client certificate and its key belong together")
}

/// A certificate chain and its key in PEM. The key comes out as PKCS #8, the one form that native-tls takes.
pub fn read_key_pair(cert_file: &Path, key_file: &Path) -> anyhow::Result<(Vec<u8>, Vec<u8>)> {
    let chain = files::read_text(cert_file, MIB)?;
    ensure!(chain.contains("BEGIN CERTIFICATE"), "{} holds no certificate; give a PEM file", cert_file.display());
    // With no passphrase given, OpenSSL would ask for one on the terminal.
    let key = openssl::pkey::PKey::private_key_from_pem_passphrase(files::read_text(key_file, MIB)?.as_bytes(), b"")
        .and_then(|key| key.private_key_to_pem_pkcs8())
        .map_err(|_| anyhow!("{} holds no usable key; give a PEM key with no passphrase", key_file.display()))?;
    Ok((chain.into_bytes(), key))
}

pub async fn body(peer: &str, mut response: Response) -> Result<Vec<u8>> {
    let too_large = || Error::new(Fault::TooLarge, format!("{peer} sent over {} MiB", MAX_BODY_BYTES / MIB));
    let announced = response.content_length().unwrap_or(0);
    if announced > MAX_BODY_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(usize::try_from(announced).unwrap_or(0));
    while let Some(chunk) = response.chunk().await.map_err(|error| Error::of_transport(peer, &error))? {
        if (bytes.len() + chunk.len()) as u64 > MAX_BODY_BYTES {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The parser's own message is dropped, because it quotes the value that it choked on.
pub fn parse<T: DeserializeOwned>(peer: &str, body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let what = match error.classify() {
            serde_json::error::Category::Eof => "JSON that is cut off",
            serde_json::error::Category::Data => "JSON of an unexpected shape",
            _ => "something that is not JSON",
        };
        Error::new(Fault::Malformed, format!("{peer} sent {what}"))
    })
}
