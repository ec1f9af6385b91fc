//! Shared by the unit tests.

pub mod scenes;

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};

use crate::model::findings::Findings;
use crate::model::survey::Survey;
use crate::settings::Balancers;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(18004), cases: 128, failure_persistence: None, ..Config::default() }
}

/// The silent success, as `demo balancers` shows it.
pub fn demo_findings() -> Findings {
    let survey = Survey::parse(include_str!("../../src/cli/demo/silent-success.json")).unwrap();
    crate::judge::pools::compare(&survey, Balancers::default().rules())
}

/// Compares with a committed file, given from the top of the project. `UPDATE_GOLDEN=1` rewrites it.
pub fn assert_golden(path: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap_or_default();
    pretty_assertions::assert_str_eq!(
        expected,
        actual,
        "{} differs; if that is meant, run UPDATE_GOLDEN=1 cargo test --lib",
        path.display()
    );
}

/// `actual` has every field and item of `stored`, and may have more fields.
#[track_caller]
pub fn assert_holds(actual: &serde_json::Value, stored: &serde_json::Value) {
    use serde_json::Value::{Array, Object};
    match (actual, stored) {
        (Object(_), Object(fields)) => fields.iter().for_each(|(name, field)| assert_holds(&actual[name], field)),
        (Array(ours), Array(items)) if ours.len() == items.len() => {
            ours.iter().zip(items).for_each(|(ours, item)| assert_holds(ours, item))
        }
        _ => assert_eq!(actual, stored),
    }
}
