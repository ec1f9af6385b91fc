//! Typed, read-only clients. They parse only the fields that are needed, so secrets stop here.

mod clock;
mod clouds_yaml;
pub mod credentials;
mod error;
pub mod heat;
pub mod http;
mod keystone;
mod meter;
pub mod neutron;
pub mod nova;
mod others;
mod service;
mod session;
mod throttle;

pub use self::clock::Clock;
pub use self::error::{Error, Fault, Result, if_found};
pub use self::keystone::Token;
pub use self::meter::{Limit, Meter};
pub use self::service::Service;
pub use self::session::{Call, Cloud};
