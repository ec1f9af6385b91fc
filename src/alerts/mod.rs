//! Alerts. `firing` decides what fires, and feeds both paths: series for Prometheus's rules, and posts to Alertmanager.

mod check;
mod firing;
mod ledger;
mod message;
mod peer;
mod posting;
mod series;
mod settings;
mod spread;
#[cfg(test)]
mod tests;
mod view;

pub use self::check::check;
pub use self::peer::Peers;
pub use self::posting::post_forever;
pub use self::series::write_series;
pub use self::settings::Settings;
pub use self::view::View;
