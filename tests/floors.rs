//! Holds the crate's imports to its floors: each top-level module uses only those on lower floors.

use std::fs;
use std::path::{Path, PathBuf};

/// The lowest first. docs/development/architecture.md says what each is for.
const FLOORS: [&[&str]; 7] = [
    &["files", "text", "time"],
    &["model"],
    &["settings"],
    &["cloud", "judge", "schedule"],
    &["outputs", "watch"],
    &["daemon"],
    &["cli"],
];
/// What would let the judge or the scheduler do I/O, read a clock or see a credential.
const IMPURE: [&str; 9] =
    ["tokio", "reqwest", "std::fs", "std::env", "tracing", "Instant", "Time::now", "crate::files", "Settings"];

fn floor(module: &str) -> Option<usize> {
    FLOORS.iter().position(|rooms| rooms.contains(&module))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let name = path.file_name().unwrap().to_string_lossy();
    let is_test = ["tests.rs", "tests_of_", "simulation.rs", "manuals.rs"].iter().any(|start| name.starts_with(start));
    if path.extension().is_some_and(|end| end == "rs") && !is_test { vec![path.to_owned()] } else { Vec::new() }
}

/// What is wrong with one file, given from src/. Its unit tests may use anything.
fn faults(file: &str, code: &str) -> Vec<String> {
    let module = file.split(['/', '.']).next().unwrap();
    let Some(own_floor) = floor(module) else { return vec![format!("{file} is on no floor")] };
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut faults = Vec::new();
    for path in code.split("crate::").skip(1) {
        // `crate::{a, b}` gives an empty name, and so is refused: it would hide its modules from this test.
        let used = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
        let calls_cloud = module == "outputs" && used == "cloud" && !path.starts_with("cloud::http");
        if used != module && (floor(used).is_none_or(|used| used >= own_floor) || calls_cloud) {
            faults.push(format!("{file} uses crate::{}", path.lines().next().unwrap_or_default()));
        }
    }
    let depth = file.trim_end_matches("/mod.rs").split('/').count();
    if code.contains(&"super::".repeat(depth)) {
        faults.push(format!("{file} leaves its module through super::"));
    }
    let forbidden: &[&str] = match module {
        "judge" | "schedule" => &IMPURE,
        "outputs" => &["settings::Settings", "settings::Cloud"],
        _ => &[],
    };
    faults.extend(forbidden.iter().filter(|word| code.contains(**word)).map(|word| format!("{file} uses {word}")));
    faults
}

#[test]
fn imports_go_only_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut all = Vec::new();
    for path in sources(&root) {
        let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if !matches!(file, "lib.rs" | "main.rs") {
            all.extend(faults(file, &fs::read_to_string(&path).unwrap()));
        }
    }
    assert_eq!(all, [""; 0]);
}

#[test]
fn each_kind_of_wrong_import_is_caught() {
    for (file, code) in [
        ("model/report.rs", "use crate::judge::judge;"),
        ("judge/timing.rs", "use crate::cloud::Cloud;"),
        ("judge/timing.rs", "let now = Time::now();"),
        ("outputs/view.rs", "use crate::cloud::Cloud;"),
        ("watch/mod.rs", "use crate::{daemon, text};"),
        ("watch/stacks/walk.rs", "use super::super::super::daemon;"),
        ("board.rs", ""),
    ] {
        assert_eq!(faults(file, code).len(), 1, "{file}: {code}");
    }
}

#[test]
fn the_architecture_page_names_every_module() {
    let page = include_str!("../docs/development/architecture.md");
    for module in FLOORS.concat() {
        assert!(page.contains(&format!("`{module}`")), "{module}");
    }
}
