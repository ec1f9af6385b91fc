//! Typed, read-only clients. They parse only the fields that are needed, so secrets stop here.

#[cfg(feature = "cluster-api")]
pub mod aws;
pub mod cinder;
mod clock;
mod clouds_yaml;
mod counters;
mod credentials;
#[cfg(feature = "cluster-api")]
mod detached;
mod error;
pub mod heat;
pub mod http;
mod keystone;
#[cfg(feature = "cluster-api")]
pub mod kubernetes;
pub mod neutron;
pub mod nova;
pub mod octavia;
mod probe;
mod projects;
mod service;
mod session;
mod throttle;

pub use self::clock::Clock;
pub use self::counters::{CallCounters, Limit};
pub use self::error::{Error, Fault, Result, if_found};
pub use self::keystone::Token;
pub use self::service::Service;
pub use self::session::{Call, Cloud};
