//! Finds AWS credentials and signs requests. reqsign does both, with our HTTP client and the system's OpenSSL.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context as _, anyhow};
use bytes::Bytes;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, ProvideCredential, Result, SignRequest,
};

use crate::cloud::detached::detached;
use crate::files::{self, MIB};

pub struct Signer {
    context: Context,
    credential: Credential,
}

impl Signer {
    /// Looks where the `aws` command does, but asks EC2's metadata service only when told to.
    pub async fn find(client: &reqwest::Client, metadata_service: bool) -> anyhow::Result<Self> {
        let host = Host(client.clone());
        let context = Context::new()
            .with_env(OsEnv)
            .with_crypto(OpenSsl)
            .with_file_read(host.clone())
            .with_http_send(host.clone())
            .with_command_execute(host);
        let chain = DefaultCredentialProvider::builder();
        let chain = if metadata_service { chain } else { chain.no_imds() };
        // Only the kind of an error is shown, since its text may quote a credentials file.
        let found = chain.build().provide_credential(&context).await.map_err(|error| {
            anyhow!("the AWS profile gave no credentials ({:?}); try `aws sts get-caller-identity`", error.kind())
        })?;
        let credential = found.context(
            "no AWS credentials found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or on EC2 \
             balancers.aws_metadata_service",
        )?;
        Ok(Self { context, credential })
    }

    pub async fn sign(&self, request: http::Request<String>, region: &str) -> anyhow::Result<http::Request<String>> {
        let (mut head, body) = request.into_parts();
        // Without this reqsign leaves the body unsigned, which only S3 accepts.
        let digest = reqsign_core::hash::hex_sha256(&OpenSsl, body.as_bytes())?;
        head.headers.insert("x-amz-content-sha256", digest.parse()?);
        let signer = RequestSigner::new("elasticloadbalancing", region);
        let signed = signer.sign_request(&self.context, &mut head, Some(&self.credential), None).await;
        signed.map_err(|_| anyhow!("the AWS credentials hold a character that no request can carry"))?;
        Ok(http::Request::from_parts(head, body))
    }
}

/// Files, programs and HTTP, for the credential sources that need them.
#[derive(Clone, Debug)]
struct Host(reqwest::Client);

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let path = PathBuf::from(path);
        let read = move || {
            // reqsign tells a file that is absent from one that is broken by the kind of the error.
            std::fs::metadata(&path)?;
            files::read_text(&path, 4 * MIB).map(String::into_bytes).map_err(unexpected)
        };
        detached(read).await.map_err(unexpected)?
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let request = request.try_into().map_err(unexpected)?;
        let (status, body) = super::exchange(&self.0, request).await.map_err(unexpected)?;
        http::Response::builder().status(status).body(body.into()).map_err(unexpected)
    }
}

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::null());
        let output = detached(move || command.output()).await.map_err(unexpected)??;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

#[derive(Debug)]
struct OpenSsl;

impl CryptoProvider for OpenSsl {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(openssl::sha::sha1(input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(openssl::sha::sha256(input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        hmac(MessageDigest::sha1(), key, input)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        hmac(MessageDigest::sha256(), key, input)
    }
}

fn hmac<const LENGTH: usize>(digest: MessageDigest, key: &[u8], input: &[u8]) -> Result<[u8; LENGTH]> {
    let mut code = [0; LENGTH];
    let key = PKey::hmac(key).map_err(unexpected)?;
    let signer = openssl::sign::Signer::new(digest, &key);
    signer.and_then(|mut signer| signer.sign_oneshot(&mut code, input)).map_err(unexpected)?;
    Ok(code)
}

fn unexpected(error: impl std::fmt::Display) -> Error {
    Error::unexpected(error.to_string())
}
