//! Typed, read-only clients for the services that only this part reads. They decide nothing.

#[cfg(feature = "cluster-api")]
pub mod aws;
#[cfg(feature = "cluster-api")]
mod detached;
#[cfg(feature = "cluster-api")]
pub mod kubernetes;
pub mod octavia;
