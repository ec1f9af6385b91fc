//! Typed, read-only clients. They parse only the fields that are needed, so secrets stop here.

mod access_rules;
#[cfg(feature = "cluster-api")]
pub mod aws;
mod catalog;
pub mod cinder;
mod clock;
mod clouds_yaml;
mod cluster_servers;
pub mod cluster_templates;
mod counters;
mod credentials;
#[cfg(feature = "cluster-api")]
mod detached;
mod engine_gate;
mod error;
pub mod glance;
pub mod heat;
pub mod http;
mod keystone;
#[cfg(feature = "cluster-api")]
pub mod kubernetes;
pub mod magnum;
pub mod neutron;
pub mod nova;
pub mod octavia;
mod probe;
mod projects;
mod rights;
mod service;
mod session;
mod throttle;
mod users;

pub use self::clock::Clock;
pub use self::counters::{CallCounters, Limit};
pub use self::error::{Error, Fault, Result, if_found};
pub use self::keystone::{CHOOSE_A_REGION, Token};
pub use self::service::Service;
pub use self::session::{Call, Cloud};

/// No stack, server, subnet, volume or balancer has it, so asking for it proves only that the service answers us.
pub const NOBODYS_ID: &str = "00000000-0000-4000-8000-000000000000";
