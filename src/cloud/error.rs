//! Why a call failed, in words that never quote a reply's body or a URL's path.

use std::error::Error as _;

use strum::IntoStaticStr;

/// A closed set, fit for a metric label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// No token could be had.
    Login,
    NoEndpoint,
    Connection,
    Tls,
    Timeout,
    Unauthorized,
    Forbidden,
    NotFound,
    Throttled,
    Redirect,
    /// Any other 4xx, or a request that we would not send.
    Refused,
    Server,
    /// heat-api answers, but no engine answers it.
    NoEngine,
    TooLarge,
    Malformed,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub fault: Fault,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }

    /// `peer` names the other side, such as `Heat at http://heat:8004`.
    pub fn of_transport(peer: &str, error: &reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::new(Fault::Timeout, format!("{peer} did not answer in time"));
        }
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        // The outermost message holds the whole URL, so only the innermost is used.
        let root = causes.clone().last().map_or_else(|| "the request failed".to_owned(), ToString::to_string);
        match causes.clone().find(|cause| cause.is::<native_tls::Error>()).map(ToString::to_string) {
            Some(tls) => {
                // OpenSSL puts the reason that a certificate failed in brackets, after its codes.
                let reason =
                    tls.strip_suffix(')').and_then(|text| text.rsplit_once(" (")).map_or(&*tls, |(_, why)| why);
                Self::new(Fault::Tls, format!("TLS with {peer} failed: {reason}"))
            }
            None => Self::new(Fault::Connection, format!("cannot reach {peer}: {root}")),
        }
    }

    pub fn of_status(peer: &str, status: http::StatusCode) -> Self {
        let (fault, note) = match status.as_u16() {
            300..=399 => (Fault::Redirect, ", which is never followed; configure the address that it leads to"),
            401 => (Fault::Unauthorized, ""),
            403 => (Fault::Forbidden, ""),
            404 => (Fault::NotFound, ""),
            429 => (Fault::Throttled, ""),
            500.. => (Fault::Server, ""),
            _ => (Fault::Refused, ""),
        };
        Self::new(fault, format!("{peer} answered {status}{note}"))
    }

    /// Adds what to check for an OpenStack endpoint whose certificate was refused.
    pub fn with_tls_advice(mut self) -> Self {
        if self.fault == Fault::Tls {
            self.message.push_str("; check cacert, cert and key");
        }
        self
    }

    /// The service is down or overloaded, as opposed to refusing this one request.
    pub fn is_outage(&self) -> bool {
        matches!(
            self.fault,
            Fault::Connection | Fault::Tls | Fault::Timeout | Fault::Throttled | Fault::Server | Fault::NoEngine
        )
    }
}

/// Turns a 404 into None.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.fault == Fault::NotFound => Ok(None),
        other => other.map(Some),
    }
}
