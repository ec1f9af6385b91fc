use super::*;
use crate::model::cluster::ObjectKind::*;
use crate::model::cluster::{
    Condition, Controller, EndedStack, Group, ListedServer, Machine, NodeGroup, Object, ObjectKind, Objects, Record,
    Replicas, Warning,
};
use crate::model::observation::NovaServer;
use crate::model::report::Kind;
use crate::settings::Settings;

type Read = crate::model::cluster::Cluster;

fn at(minute: i64) -> Time {
    Time::from_unix(1_800_000_000 + minute * 60)
}

fn condition(name: &str, is_true: bool, minute: i64) -> Condition {
    Condition { name: name.into(), is_true, since: at(minute), ..Condition::default() }
}

fn object(kind: ObjectKind, name: &str, minute: i64) -> Object {
    Object { kind, name: name.into(), created_at: at(minute), ..Object::default() }
}

/// Its server is up, and it has no node yet.
fn booting(name: &str, minute: i64) -> Machine {
    let machine = Object { has_bootstrap: true, is_provisioned: true, ..object(ObjectKind::Machine, name, minute) };
    Machine { machine, parts: Vec::new() }
}

fn node(name: &str, minute: i64) -> Machine {
    let conditions = [condition("NodeHealthy", true, minute + 3)].into();
    Machine { machine: Object { has_node: true, conditions, ..booting(name, minute).machine }, parts: Vec::new() }
}

fn group(name: &str, kind: ObjectKind, machines: Vec<Machine>) -> Group {
    let replicas = Some(Replicas { desired: machines.len() as u32, ..Replicas::default() });
    let owner = Some(Object { replicas, phase: Some("Running".into()), ..object(kind, name, 0) });
    Group { name: name.into(), is_control_plane: kind == KubeadmControlPlane, owner, machines, ..Group::default() }
}

/// The infrastructure was ready after 3 min, the control plane after 6 and both workers after 9.
fn finished() -> Objects {
    let conditions = [condition("InfrastructureReady", true, 3), condition("ControlPlaneInitialized", true, 6)].into();
    Objects {
        namespace: "magnum-p".into(),
        cluster: Object { conditions, ..object(Cluster, "web-x7c2jr5wn3ub", 0) },
        infrastructure: Some(Object { is_provisioned: true, ..object(OpenStackCluster, "web", 0) }),
        groups: vec![
            group("control-plane", KubeadmControlPlane, vec![node("cp", 3)]),
            group("workers", MachineDeployment, vec![node("a", 6), node("b", 6)]),
        ],
        ..Objects::default()
    }
}

fn record(action: Action, status: Status) -> Record {
    let stack_id = Some("web-x7c2jr5wn3ub".into());
    let (created_at, updated_at, master_count, node_count) = (at(0), at(0), 1, 2);
    Record { action, status, stack_id, created_at, updated_at, master_count, node_count, ..Record::default() }
}

fn creating() -> Option<Record> {
    Some(record(Action::Create, Status::InProgress))
}

fn read(below: Below, record: Option<Record>, minute: i64) -> Read {
    let record = record.map(|record| Record { read_at: at(minute), ..record });
    Read { observed_at: at(minute), record, below, ..Read::default() }
}

fn with(objects: &Objects, record: Option<Record>, minute: i64) -> Read {
    read(Below::Objects(Box::new(objects.clone())), record, minute)
}

/// Every report of trouble must say what to do next.
fn judged(cluster: &Read) -> Report {
    let report = judge(cluster, cluster.observed_at, Settings::default().rules());
    assert_eq!(report.next.is_empty(), !report.verdict.is_stuck() && report.verdict != Verdict::Failed, "{report:?}");
    report
}

fn gist(cluster: &Read) -> (Verdict, Vec<String>, Vec<CauseId>) {
    let report = judged(cluster);
    let paths = report.blockers.iter().map(|blocker| blocker.path.to_string()).collect();
    (report.verdict, paths, report.causes.iter().map(|cause| cause.id).collect())
}

fn paths(paths: &[&str]) -> Vec<String> {
    paths.iter().map(|&path| path.to_owned()).collect()
}

#[test]
fn a_cluster_is_overdue_and_never_at_risk() {
    let mut objects = finished();
    objects.groups[1].machines[1] = booting("b", 6);
    let verdicts = [20, 22, 59, 60].map(|minute| judged(&with(&objects, creating(), minute)).verdict);
    assert_eq!(verdicts, [Verdict::Progressing, Verdict::Stalled, Verdict::Stalled, Verdict::Overdue]);
}

#[test]
fn a_replaced_machine_does_not_restart_the_clock_even_while_it_is_deleted_or_gone() {
    let mut objects = finished();
    objects.cluster.conditions = [condition("InfrastructureReady", true, 3)].into();
    objects.groups = vec![group("control-plane", KubeadmControlPlane, vec![booting("third", 44)])];
    let replaced = (Verdict::Stalled, paths(&["control-plane/third"]), vec![CauseId::MachineReplacedRepeatedly]);
    assert_eq!(gist(&with(&objects, creating(), 45)), replaced);
    objects.groups[0].machines[0].machine.deleted_at = Some(at(54));
    assert_eq!(gist(&with(&objects, creating(), 55)), replaced);
    objects.groups[0].machines.clear();
    assert_eq!(judged(&with(&objects, creating(), 56)).blockers[0].since, at(3));
}

#[test]
fn each_control_plane_machine_that_joins_is_progress() {
    let mut objects = finished();
    objects.groups[0] =
        group("control-plane", KubeadmControlPlane, vec![node("1", 3), node("2", 15), booting("3", 19)]);
    objects.groups[0].owner.as_mut().unwrap().conditions = [condition("ScalingUp", true, 3)].into();
    assert_eq!(gist(&with(&objects, creating(), 30)), (Verdict::Progressing, paths(&["control-plane/3"]), vec![]));
}

#[test]
fn a_worker_that_never_joins_is_seen_although_magnum_calls_the_cluster_complete() {
    let mut objects = finished();
    objects.groups[1].machines[1] = booting("b", 500);
    let report = judged(&with(&objects, Some(record(Action::Create, Status::Complete)), 520));
    assert_eq!(
        (report.verdict, report.stack.action, report.stack.started_at),
        (Verdict::Stalled, Action::Update, at(500))
    );
}

#[test]
fn a_node_that_fell_sick_long_ago_is_no_action_and_does_not_date_a_resize() {
    let mut objects = finished();
    objects.groups[1].machines[0].machine.conditions = [condition("NodeHealthy", false, 1000)].into();
    objects.groups[1].owner.as_mut().unwrap().conditions = [condition("MachinesReady", false, 1000)].into();
    assert_eq!(judged(&with(&objects, None, 9000)).verdict, Verdict::Completed);
    objects.groups[1].machines[1] = booting("new", 9000);
    assert_eq!(gist(&with(&objects, None, 9005)), (Verdict::Progressing, paths(&["workers/new"]), vec![]));
}

#[test]
fn an_old_failure_message_is_not_the_present_state() {
    let mut objects = finished();
    objects.cluster.phase = Some("Failed".into());
    objects.cluster.failure = Some("the load balancer is PENDING_UPDATE".into());
    objects.infrastructure.as_mut().unwrap().failure = objects.cluster.failure.clone();
    assert_eq!(gist(&with(&objects, None, 100)), (Verdict::Completed, vec![], vec![]));
    objects.groups[1].machines[1] = booting("b", 80);
    assert_eq!(gist(&with(&objects, None, 100)), (Verdict::Stalled, paths(&["workers/b"]), vec![]));
}

#[test]
fn an_addon_holds_the_nodes_only_while_none_is_healthy() {
    let mut objects = finished();
    objects.addons =
        vec![Object { has_bootstrap: true, phase: Some("Installing".into()), ..object(HelmRelease, "cni", 0) }];
    let addon = (Verdict::Stalled, paths(&["addons/cni"]), vec![CauseId::AddonNotReady]);
    assert_eq!(gist(&with(&objects, creating(), 30)), addon);
    objects.groups[1].machines = vec![booting("a", 6), booting("b", 6)];
    assert_eq!(gist(&with(&objects, creating(), 30)), (Verdict::Stalled, paths(&["workers/a", "workers/b"]), vec![]));
    objects.groups[0].machines = vec![booting("cp", 3)];
    assert_eq!(gist(&with(&objects, creating(), 30)), addon);
}

#[test]
fn magnum_is_blamed_only_on_a_record_that_is_newer_than_its_allowance_and_with_every_kind_read() {
    let mut cluster = with(&finished(), creating(), 15);
    assert_eq!(gist(&cluster), (Verdict::Stalled, paths(&["magnum"]), vec![CauseId::MagnumNotSyncing]));
    cluster.record.as_mut().unwrap().read_at = at(12);
    assert_eq!(gist(&cluster), (Verdict::Progressing, paths(&["magnum"]), vec![]));
    let partial = Objects { is_partial: true, ..finished() };
    assert_eq!(gist(&with(&partial, creating(), 61)), (Verdict::Overdue, paths(&["magnum"]), vec![]));
}

#[test]
fn magnum_is_the_blocker_after_an_ended_stack_and_for_a_group_that_it_left() {
    let ended = Below::EndedStack(EndedStack { ended_at: at(40), ..EndedStack::default() });
    assert_eq!(judged(&read(ended.clone(), creating(), 44)).verdict, Verdict::Progressing);
    assert_eq!(
        gist(&read(ended, creating(), 46)),
        (Verdict::Stalled, paths(&["magnum"]), vec![CauseId::MagnumNotSyncing])
    );
    let left =
        NodeGroup { name: "gpu".into(), action: Action::Update, status: Status::InProgress, ..NodeGroup::default() };
    let record = Record { groups: vec![left], ..record(Action::Update, Status::Complete) };
    assert_eq!(judged(&with(&finished(), Some(record), 30)).blockers[0].path, "magnum/gpu");
}

#[test]
fn magnums_time_begins_only_when_the_last_addon_is_deployed_or_the_cluster_has_gone() {
    let addon = Object { phase: Some("Deployed".into()), changed_at: Some(at(21)), ..object(HelmRelease, "cni", 0) };
    let objects = Objects { addons: vec![addon], ..finished() };
    assert_eq!(judged(&with(&objects, creating(), 22)).verdict, Verdict::Progressing);
    let deleting = Record { objects_seen_at: Some(at(21)), ..record(Action::Delete, Status::InProgress) };
    let verdicts = [22, 27].map(|minute| judged(&read(Below::NoObjects, Some(deleting.clone()), minute)).verdict);
    assert_eq!(verdicts, [Verdict::Progressing, Verdict::Stalled]);
}

#[test]
fn a_deletion_is_blamed_on_what_failed_since_it_began() {
    let mut objects = Objects { groups: Vec::new(), ..finished() };
    objects.cluster.deleted_at = Some(at(100));
    let id = "0b6f3a52-5d0e-4c57-9d5c-0a4c1f6b7e21";
    let message = format!("Failed to delete security group a with id {id}: 409: SecurityGroupInUse").into();
    let provider = objects.infrastructure.as_mut().unwrap();
    provider.deleted_at = Some(at(102));
    provider.warning = Some(Box::new(Warning { message, last_at: at(110), ..Warning::default() }));
    let report = judged(&with(&objects, None, 120));
    assert_eq!((report.stack.action, report.causes[0].id), (Action::Delete, CauseId::CloudObjectInUse));
    assert_eq!(report.next[0].command.as_str(), format!("openstack port list --long --security-group {id}"));
    objects.infrastructure.as_mut().unwrap().warning.as_mut().unwrap().last_at = at(90);
    assert_eq!(judged(&with(&objects, None, 120)).causes, []);
}

#[test]
fn a_lapsed_lease_counts_only_for_the_controller_that_should_act() {
    let mut objects = finished();
    objects.groups[1].machines[1] = booting("b", 6);
    let mut cluster = with(&objects, None, 30);
    cluster.evidence.leases = [(Controller::Provider, 900), (Controller::Core, 5)].into();
    assert_eq!(gist(&cluster).2, []);
    cluster.evidence.leases.insert(Controller::Core, 900);
    assert_eq!(gist(&cluster).2, [CauseId::ControllerDown]);
}

#[test]
fn with_only_nova_the_servers_show_the_stage() {
    let server = |minute, status: &str| ListedServer {
        created_at: at(minute),
        nova: NovaServer { name: "s".into(), status: status.into(), ..NovaServer::default() },
        ..ListedServer::default()
    };
    let stage = |servers: &[ListedServer]| {
        let report = judged(&read(Below::Servers(servers.to_vec()), creating(), 40));
        (report.verdict, report.blockers[0].kind)
    };
    assert_eq!(stage(&[]), (Verdict::Stalled, Kind::Infrastructure));
    assert_eq!(stage(&[server(39, "ACTIVE")]), (Verdict::Stalled, Kind::ControlPlane));
    assert_eq!(stage(&[server(3, "ACTIVE"), server(7, "ERROR")]), (Verdict::Stalled, Kind::Machine));
    assert_eq!(stage(&[server(3, "ACTIVE"), server(7, "ACTIVE")]), (Verdict::Progressing, Kind::Magnum));
}

#[test]
fn a_report_has_cluster_in_place_of_stack_and_reads_back() {
    let report = judged(&with(&finished(), creating(), 30));
    let json = serde_json::to_value(&report).unwrap();
    assert!(json.get("stack").is_none());
    assert_eq!((&json["source"], &json["cluster"]["driver"]), (&"cluster_api".into(), &"magnum-capi-helm".into()));
    assert_eq!(serde_json::from_str::<Report>(&json.to_string()).unwrap(), report);
}

#[test]
fn an_action_keeps_its_start_as_its_steps_end_and_ends_when_it_is_seen_to() {
    let mut objects = finished();
    objects.groups[1].machines = vec![booting("a", 500), booting("b", 510)];
    let first = judged(&with(&objects, None, 520));
    objects.groups[1].machines[0] = node("a", 500);
    let mut second = judged(&with(&objects, None, 521));
    remember(&mut second, &first);
    let mut last = judged(&with(&finished(), None, 530));
    remember(&mut last, &second);
    assert_eq!(
        (last.stack.action, last.stack.started_at, last.stack.ended_at),
        (Action::Update, at(500), Some(at(530)))
    );
}

#[test]
fn every_blocker_is_a_running_line_of_the_timeline() {
    let mut objects = finished();
    objects.groups[1].machines[1] = booting("b", 6);
    for cluster in [with(&objects, creating(), 30), with(&finished(), creating(), 30)] {
        let (report, mut running) = (judged(&cluster), Vec::new());
        timeline(&cluster, &report).run.root.visit(&mut |place| {
            let is_running_leaf = place.resource.status == Status::InProgress && place.resource.nested.is_none();
            running.extend(is_running_leaf.then(|| place.path()));
        });
        assert_eq!(running, [report.blockers[0].path.clone()]);
    }
}
