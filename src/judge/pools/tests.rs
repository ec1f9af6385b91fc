use proptest::prelude::*;

use super::*;
use crate::model::findings::{Scope, Source};
use crate::model::survey::{Belongs, Gap, MachineProgress};
use crate::outputs::terminal::{Screen, findings as text};
use crate::settings::Balancers;
use crate::testing::{assert_golden, demo_findings, seeded};

const MINUTE: Duration = Duration::from_secs(60);

fn now() -> Time {
    "2026-01-31T16:00:00Z".parse().unwrap()
}

fn master(number: usize) -> Machine {
    let ids = vec![format!("i-{number}").into()];
    Machine { name: format!("master-{number}").into(), belongs: Belongs::Everywhere, ids, ..Machine::default() }
}

fn member(number: usize, health: MemberHealth) -> Member {
    Member { id: format!("i-{number}").into(), health, ..Member::default() }
}

fn survey(machines: Vec<Machine>, members: Vec<Member>) -> Survey {
    let pools = vec![Pool { name: "api".into(), members, ..Pool::default() }];
    let balancers = vec![Balancer { name: "lb".into(), pools, ..Balancer::default() }];
    let mut survey = Survey::new(now());
    survey.clusters.push(Cluster { machines, balancers, ..Cluster::new(Source::Kubernetes, "team", "demo") });
    survey
}

fn judged(survey: &Survey) -> Findings {
    compare(survey, Balancers::default().rules())
}

fn ids(machines: Vec<Machine>, members: Vec<Member>) -> Vec<FindingId> {
    judged(&survey(machines, members)).findings.iter().map(|finding| finding.id).collect()
}

#[test]
fn grace_ends_after_five_minutes_and_a_time_ahead_counts_as_now() {
    let after = |since| ids(vec![Machine { since, ..master(0) }], Vec::new());
    assert_eq!(after(now() + MINUTE), []);
    assert_eq!(after(now() - 5 * MINUTE + Duration::from_secs(1)), []);
    assert_eq!(after(now() - 5 * MINUTE), [FindingId::MemberMissing]);
}

#[test]
fn a_booting_machine_may_be_unhealthy_but_not_absent_and_is_stuck_after_fifteen_minutes() {
    let in_phase = |phase: &str, minutes: u32| {
        let progress = Some(MachineProgress { phase: phase.into(), since: now() - minutes * MINUTE, condition: None });
        vec![Machine { progress, ..master(0) }]
    };
    let unhealthy = || vec![member(0, MemberHealth::Unhealthy)];
    assert_eq!(ids(in_phase("Provisioned", 14), Vec::new()), [FindingId::MemberMissing]);
    assert_eq!(ids(in_phase("Provisioned", 14), unhealthy()), []);
    assert_eq!(ids(in_phase("Provisioned", 15), unhealthy()), [FindingId::MachineStuck]);
    assert_eq!(ids(in_phase("Running", 4), unhealthy()), []);
    assert_eq!(ids(in_phase("Running", 5), unhealthy()), [FindingId::MemberUnhealthy]);
    assert_eq!(ids(in_phase("Updating", 60), vec![member(0, MemberHealth::Healthy)]), []);
}

#[test]
fn a_stranger_is_stale_only_once_it_is_old_and_in_a_pool_that_our_machines_fill() {
    let stranger =
        |created_at| vec![member(0, MemberHealth::Healthy), Member { created_at, ..member(9, MemberHealth::Healthy) }];
    assert_eq!(ids(vec![master(0)], stranger(None)), [FindingId::MemberStale]);
    assert_eq!(ids(vec![master(0)], stranger(Some(now() - MINUTE))), []);
    assert_eq!(ids(vec![Machine { belongs: Belongs::Nowhere, ..master(1) }], stranger(None)), []);
}

#[test]
fn a_finding_has_a_command_of_its_own_only_if_no_cause_has_one() {
    let mut survey = survey(vec![master(0), master(1)], vec![member(1, MemberHealth::Unhealthy)]);
    survey.clusters[0].balancers[0].pools[0].id = "pool-id".into();
    let result = judged(&survey);
    let commands: Vec<_> = result.findings.iter().map(|finding| (finding.id, finding.next.as_deref())).collect();
    let list = "openstack loadbalancer member list pool-id";
    assert_eq!(commands, [(FindingId::MemberMissing, Some(list)), (FindingId::MemberUnhealthy, None)]);
    assert!(text(&result, Screen::PLAIN).contains(&format!("next: {list}")));
}

#[test]
fn an_unmonitored_stranger_does_not_count_as_a_healthy_member() {
    let is_dark = |members| judged(&survey(vec![master(0), master(1)], members)).findings[0].no_healthy_member;
    assert!(!is_dark(vec![member(0, MemberHealth::Unknown)]));
    assert!(is_dark(vec![member(9, MemberHealth::Unknown)]));
    assert!(is_dark(vec![member(0, MemberHealth::Resting)]));
}

#[test]
fn a_gap_keeps_just_the_findings_that_it_hides() {
    let earlier = judged(&survey(vec![master(0)], Vec::new()));
    let kept = |scope: Scope| {
        let mut later = Survey::new(now() + MINUTE);
        later.gaps.push(Gap::failed(Source::Aws, scope, "down"));
        let mut later = judged(&later);
        later.keep_unseen(&earlier);
        assert!(!later.is_complete());
        later.findings == earlier.findings
    };
    let cluster = |name| Scope::cluster(Source::Kubernetes, "team", name);
    assert!(kept(Scope::whole(Source::Kubernetes)) && !kept(Scope::whole(Source::Heat)));
    assert!(kept(cluster("demo")) && !kept(cluster("other")));
    assert!(kept(Scope { balancer: Some("lb".into()), ..cluster("demo") }));
    assert!(!kept(Scope { balancer: Some("other".into()), ..cluster("demo") }));
}

#[test]
fn a_source_that_was_read_in_part_resolves_the_clusters_that_were_compared() {
    let earlier = judged(&survey(vec![master(0)], Vec::new()));
    let mut later = survey(vec![master(0)], vec![member(0, MemberHealth::Healthy)]);
    later.gaps.push(Gap::for_now(Scope::whole(Source::Kubernetes), "some are left"));
    let mut later = judged(&later);
    later.keep_unseen(&earlier);
    assert_eq!(later.findings, []);
    assert!(later.coverage().sees(&("team", "demo")) && !later.coverage().sees(&("team", "other")));
}

#[test]
fn a_machine_that_shows_no_address_is_known_by_its_members_name() {
    let machine = Machine { infrastructure_name: Some("cp-0".into()), ..master(0) };
    assert_eq!(ids(vec![machine], vec![Member { name: "api-cp-0".into(), ..member(9, MemberHealth::Healthy) }]), []);
}

#[test]
fn a_name_stays_one_word_of_a_suggested_command() {
    let name = "a; reboot $(id)";
    let machine = Machine { name: name.into(), unlabelled_role: Some("its label".into()), ..master(0) };
    let mend = judged(&survey(vec![machine], Vec::new())).findings[0].causes[0].mend.clone().unwrap();
    assert_eq!(shlex::split(&mend).unwrap()[5..], [name, "cluster.x-k8s.io/control-plane="]);
}

#[test]
fn the_demo_reads_the_same_in_every_output() {
    let findings = demo_findings();
    assert_golden("tests/golden/silent-success.txt", &text(&findings, Screen::PLAIN));
    assert_golden("tests/golden/silent-success.json", &(serde_json::to_string_pretty(&findings).unwrap() + "\n"));
}

#[test]
fn a_survey_of_version_1_is_still_read_and_a_later_one_is_refused() {
    let stored = include_str!("../../../tests/fixtures/survey-v1.json");
    assert_golden("tests/golden/survey-v1.txt", &text(&judged(&Survey::parse(stored).unwrap()), Screen::PLAIN));
    assert!(Survey::parse(r#"{"survey": 2}"#).unwrap_err().to_string().contains("version 2"));
    assert!(Survey::parse(&stored[..stored.len() / 2]).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_findings_are_the_differences_of_the_two_sets(
        expected in prop::collection::btree_set(0..8_usize, 1..8),
        present in prop::collection::btree_set(0..8_usize, 0..8),
    ) {
        let machines = expected.iter().map(|n| master(*n)).collect();
        let members = present.iter().map(|n| member(*n, MemberHealth::Healthy)).collect();
        let found: Vec<_> = (judged(&survey(machines, members)).findings.into_iter())
            .map(|finding| (finding.id, finding.machine.or(finding.member).unwrap().to_string()))
            .collect();
        let missing = expected.difference(&present).map(|n| (FindingId::MemberMissing, format!("master-{n}")));
        let stale = present.difference(&expected).map(|n| (FindingId::MemberStale, format!("i-{n}")));
        prop_assert_eq!(found, missing.chain(stale).collect::<Vec<_>>());
    }
}
