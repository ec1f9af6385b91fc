//! HTTP as every client of ours speaks it: bounded in time and size, with no redirect and no proxy.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Response, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

pub use super::error::{Error, Fault, Result};
use crate::files::{self, MIB};

pub const MAX_BODY_BYTES: u64 = 32 * MIB;
const LARGE_BODY_BYTES: usize = 2 * MIB as usize;
/// glibc keeps freed blocks of up to 32 MiB for reuse, but gives a larger one straight back. Unused pages cost nothing.
const LARGE_BLOCK_BYTES: usize = 33 * MIB as usize;

/// Large replies are taken in two at a time, however many requests are in flight.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// Trusted beside the system's own CAs.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    /// None if the key is in `cert_file`.
    pub key_file: Option<PathBuf>,
    pub insecure: bool,
}

fn builder(timeout: Duration) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("heat-watchdog/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout)
        // A redirect or a proxy would take our token to a host that nobody configured.
        .redirect(redirect::Policy::none())
        .no_proxy()
        // Shorter than Apache's keep-alive, so that we do not send on a connection that it is closing.
        .pool_idle_timeout(Duration::from_secs(4))
}

/// Trusts what a stock image trusts: Mozilla's CAs, and none of this host's. It must never be given a secret.
pub fn public_client(timeout: Duration) -> reqwest::Result<Client> {
    let mut builder = builder(timeout).tls_built_in_root_certs(false);
    for ca in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        builder = builder.add_root_certificate(Certificate::from_der(ca)?);
    }
    builder.build()
}

pub fn client(tls: &Tls, timeout: Duration) -> anyhow::Result<Client> {
    let mut builder = builder(timeout).danger_accept_invalid_certs(tls.insecure);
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
    let mut bytes = Vec::with_capacity(LARGE_BODY_BYTES.min(announced as usize));
    let mut turn = None;
    while let Some(chunk) = response.chunk().await.map_err(|error| Error::of_transport(peer, &error))? {
        if (bytes.len() + chunk.len()) as u64 > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if bytes.len() + chunk.len() > LARGE_BODY_BYTES && turn.is_none() {
            turn = Some(LARGE_BODIES.acquire().await);
            bytes = in_large_block(&bytes);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn in_large_block(bytes: &[u8]) -> Vec<u8> {
    let mut block = Vec::with_capacity(LARGE_BLOCK_BYTES);
    block.extend_from_slice(bytes);
    block
}

/// The parser's own message is dropped, because it quotes the value that it choked on.
pub fn parse<T: DeserializeOwned>(peer: &str, body: &[u8]) -> Result<T> {
    serde_json::from_slice(&strict(body)).map_err(|error| {
        let what = match error.classify() {
            serde_json::error::Category::Eof => "JSON that is cut off",
            serde_json::error::Category::Data => "JSON of an unexpected shape",
            _ => "something that is not JSON",
        };
        Error::new(Fault::Malformed, format!("{peer} sent {what}"))
    })
}

/// Python writes NaN, Infinity and lone surrogates, which JSON forbids. They become null and U+FFFD.
fn strict(body: &[u8]) -> Cow<'_, [u8]> {
    let may_be_loose = |text: &str| ["NaN", "Infinity", "\\ud"].iter().any(|mark| text.contains(mark));
    if !str::from_utf8(body).is_ok_and(may_be_loose) {
        return body.into();
    }
    let (mut mended, mut copied) = (Vec::new(), 0);
    let (mut at, mut in_string) = (0, false);
    while at < body.len() {
        let (length, instead) = match (in_string, &body[at..]) {
            (_, [b'"', ..]) => {
                in_string = !in_string;
                (1, None)
            }
            (true, rest @ [b'\\', ..]) => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, None),
                (Some(0xd800..=0xdfff), _) => (6, Some("\\ufffd")),
                _ => (2, None),
            },
            (false, rest @ [b'N' | b'I' | b'-', ..]) => {
                let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word.as_bytes()));
                word.map_or((1, None), |word| (word.len(), Some("null")))
            }
            _ => (1, None),
        };
        if let Some(instead) = instead {
            if copied == 0 && body.len() > LARGE_BODY_BYTES {
                mended = in_large_block(&[]);
            }
            mended.extend_from_slice(&body[copied..at]);
            mended.extend_from_slice(instead.as_bytes());
            copied = at + length;
        }
        at += length;
    }
    if copied == 0 {
        return body.into();
    }
    mended.extend_from_slice(&body[copied..]);
    mended.into()
}

/// The value of the `\uXXXX` that `json` begins with.
fn code_unit(json: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(json.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_python_writes_is_read() {
        let written = br#"[NaN, -Infinity, Infinity, -1, "NaN \" Infinity", {"\udc00": "\ud83d\ud83d\ude00\\ud83d"}]"#;
        let read = json!([null, null, null, -1, "NaN \" Infinity", {"\u{fffd}": "\u{fffd}\u{1f600}\\ud83d"}]);
        assert_eq!(parse::<Value>("Heat", written).unwrap(), read);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_code_units_are_read_as_a_lossy_decoder_would(
            units in prop::collection::vec(prop_oneof![0xd7fe..0xe002_u16, 0..128_u16], 0..20),
        ) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let written = format!("[\"{escaped}\", NaN]");
            let read = parse::<Value>("Heat", written.as_bytes()).unwrap();
            prop_assert_eq!(read, json!([String::from_utf16_lossy(&units), null]));
            // A reply can be cut off anywhere.
            for end in 0..written.len() {
                prop_assert!(parse::<Value>("Heat", &written.as_bytes()[..end]).is_err());
            }
        }
    }
}
