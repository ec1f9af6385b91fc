use std::sync::Arc;

use super::*;
use crate::cloud::{CallCounters, Limit};
use crate::model::cause::{Cause, CauseId, Confidence};
use crate::model::findings::Findings;
use crate::model::observation::Observation;
use crate::model::preflight::{Preflight, Target};
use crate::model::report::Driver;
use crate::model::snapshot::{ClusterHealth, Clusters, Entry, Health, Snapshot};
use crate::settings::Settings;
use crate::testing::scenes::*;
use crate::testing::{assert_golden, demo_findings};

fn entry(id: &str, mut observation: Observation, minutes: u64) -> Entry {
    observation.stack.id = id.into();
    Entry { report: Arc::new(report(&observation, minutes)), ..Entry::default() }
}

fn cluster(id: &str, began: u64) -> Entry {
    let mut entry = entry(id, running(vec![deployment("workers/0", began)]), 20);
    let report = Arc::make_mut(&mut entry.report);
    (report.stack.driver, report.stack.namespace) = (Some(Driver::MagnumCapiHelm), Some("magnum-p".into()));
    report.causes = vec![Cause::new(CauseId::QuotaExceeded, Confidence::Observed, "")];
    entry
}

fn waiting_since(minutes: u64) -> Observation {
    running(vec![deployment("say \"hi\" \\ é", minutes)])
}

fn scrape_of(stacks: Vec<Entry>, settings: &Settings) -> String {
    scrape_with(stacks, None, &Counters::new().unwrap(), settings)
}

fn scrape_with(stacks: Vec<Entry>, findings: Option<&Findings>, counters: &Counters, settings: &Settings) -> String {
    let calls = CallCounters::default();
    calls.register(&counters.registry).unwrap();
    calls.count("stack_list", &Ok(()));
    calls.cut(Limit::Depth);
    counters.wait_duration.with_label_values(&["server"]).observe(45.0);
    let health = Health {
        watches_heat: true,
        ready: true,
        has_caught_up: true,
        region: "RegionOne".into(),
        last_poll_success: Some(at(20)),
        all_projects_visible: Some(true),
        engines_up: Some(4),
        token_expires_at: Some(at(80)),
        ..Health::default()
    };
    let (entries, stacks): (Vec<_>, _) = stacks.into_iter().partition(|entry| entry.report.stack.is_cluster());
    let (mut snapshot, mut text) = (Snapshot { health, stacks, ..Snapshot::default() }, String::new());
    if !entries.is_empty() {
        let (last_success, conductors_up) = (Some(at(20)), Some(2));
        let health =
            ClusterHealth { is_watched: true, has_whole_list: true, last_success, conductors_up, ..Default::default() };
        snapshot.clusters = Arc::new(Clusters { health, entries });
        let findings = vec![Cause::new(CauseId::CallbackUnresolvable, Confidence::Likely, ""); 2];
        let targets = vec![Target { id: "t".into(), name: "k8s \"new\"".into(), findings, ..Target::default() }];
        snapshot.templates = Some(Arc::new(Preflight { checked_at: at(10), targets, ..Preflight::default() }));
    }
    let settings = settings.for_outputs();
    let view = View::new(&snapshot, findings, &settings, at(20));
    scrape(&view, counters.registry.gather(), |piece| text.push_str(&piece));
    text
}

fn whole_scrape() -> String {
    let mut lost = waiting_since(0);
    lost.evidence.engines =
        Some(crate::model::observation::Engines { oldest_start: Some(at(1)), ..Default::default() });
    let stacks = vec![
        entry("stalled", lost, 20),
        entry("moving", waiting_since(19), 20),
        entry("abandoned", waiting_since(0), 9000),
        cluster("cluster", 0),
    ];
    scrape_of(stacks, &Settings::default())
}

#[test]
fn the_whole_scrape() {
    assert_golden("tests/golden/scrape.txt", &whole_scrape().replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn the_series_of_a_sweep() {
    let mut text = String::new();
    let mut send = |piece: String| text.push_str(&piece);
    let mut out = Exposition::new(&mut send);
    pools::write(&mut out, &demo_findings(), "RegionOne");
    out.finish();
    assert_golden("tests/golden/silent-success.prom", &text);
}

#[test]
fn every_metric_is_in_the_manual() {
    let manual = ["metrics", "alerts", "balancers"]
        .map(|page| {
            std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap_or_default()
        })
        .concat();
    let counters = Counters::new().unwrap();
    counters.sweeps.with_label_values(&["ok"]);
    counters.deliveries.with_label_values(&["peer", "ok"]);
    let mut findings = demo_findings();
    findings.findings[0].no_healthy_member = true;
    let stale = Entry { is_stale: true, ..entry("stale", waiting_since(0), 20) };
    let scrapes = whole_scrape() + &scrape_with(vec![stale], Some(&findings), &counters, &Settings::default());
    for line in scrapes.lines().filter_map(|line| line.strip_prefix("# TYPE heat_watchdog_")) {
        let name = line.split(' ').next().unwrap().trim_start_matches("balancer_");
        assert!(
            manual.contains(&format!("`{name}`")) || manual.contains(&format!("heat_watchdog_{name}")),
            "the manual lacks {name}"
        );
    }
}

#[test]
fn the_limit_on_series_never_drops_a_stack_that_is_alerting() {
    let stacks = [("a", 0), ("b", 0), ("c", 19)].map(|(id, began)| entry(id, waiting_since(began), 20));
    let text = scrape_of(stacks.into(), &settings("metrics.max_stacks = 1"));
    let has = |id| {
        text.lines()
            .any(|line| line.starts_with("heat_watchdog_stack_verdict") && line.contains(&format!("stack_id=\"{id}\"")))
    };
    assert_eq!(["a", "b", "c"].map(has), [true, true, false]);
    assert!(text.contains("heat_watchdog_stacks_without_series 1\n"));
}

#[test]
fn clusters_have_the_same_limit_and_no_series_unless_they_are_watched() {
    let clusters = [("a", 19), ("b", 0), ("c", 19)].map(|(id, began)| cluster(id, began));
    let text = scrape_of(clusters.into(), &settings("metrics.max_stacks = 1"));
    let verdicts: Vec<_> = text.lines().filter(|line| line.starts_with("heat_watchdog_cluster_verdict")).collect();
    assert!(verdicts.len() == 1 && verdicts[0].contains("cluster_id=\"b\""), "{verdicts:?}");
    assert!(text.contains("heat_watchdog_clusters_without_series 2\n"));
    assert!(!scrape_of(Vec::new(), &Settings::default()).contains("heat_watchdog_cluster"));
}

#[test]
fn a_scrape_of_many_pieces_has_each_series_once() {
    let stacks = (0..500).map(|number| entry(&format!("stack-{number}"), waiting_since(0), 20)).collect();
    let text = scrape_of(stacks, &Settings::default());
    assert!(text.len() > 300_000);
    assert_eq!(text.lines().collect::<std::collections::HashSet<_>>().len(), text.lines().count());
    assert_eq!(text.lines().filter(|line| line.starts_with("heat_watchdog_stack_verdict{")).count(), 500);
}
