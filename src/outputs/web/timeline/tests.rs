use proptest::prelude::*;

use super::*;
use crate::judge::judge;
use crate::model::observation::{EventsRead, Profile};
use crate::settings::Settings;

const START: i64 = 1_800_000_000;

fn at(seconds: i64) -> Time {
    Time::from_unix(START + seconds)
}

fn waiting(name: &str, began: i64) -> Resource {
    Resource {
        name: name.into(),
        written_type: "OS::Heat::SoftwareDeployment".into(),
        action: Action::Create,
        status: Status::InProgress,
        began_at: Some(at(began)),
        ..Resource::default()
    }
}

fn done(name: &str, began: i64, ended: i64, required_by: &[&str]) -> Resource {
    let required_by = required_by.iter().map(|&name| name.into()).collect();
    Resource { status: Status::Complete, ended_at: Some(at(ended)), required_by, ..waiting(name, began) }
}

fn branch(resources: Vec<Resource>) -> Branch {
    Branch { events: Some(EventsRead::default()), resources, ..Branch::default() }
}

fn nest(name: &str, written_type: &str, resources: Vec<Resource>) -> Resource {
    Resource { written_type: written_type.into(), nested: Some(Box::new(branch(resources))), ..waiting(name, 0) }
}

fn running(action: Action, resources: Vec<Resource>) -> Observation {
    let run = Run { action, status: Status::InProgress, started_at: at(0), root: branch(resources), ..Run::default() };
    Observation { stack: Profile { timeout_mins: Some(60), ..Profile::default() }, run, ..Observation::default() }
}

fn after(seconds: i64, observation: &Observation) -> Timeline {
    lay_out(observation, &judge(observation, at(seconds), Settings::default().rules()))
}

fn all(rows: &[Row]) -> Vec<&Row> {
    rows.iter().flat_map(|row| [row].into_iter().chain(all(&row.children))).collect()
}

fn critical(timeline: &Timeline) -> Vec<&str> {
    all(&timeline.rows).into_iter().filter(|row| row.is_critical).map(|row| row.path.as_str()).collect()
}

fn lines(rows: &[Row]) -> Vec<(&str, RowState)> {
    rows.iter().map(|row| (row.name.as_str(), row.state)).collect()
}

#[test]
fn the_critical_path_goes_back_from_the_blocker_by_what_ended_last() {
    let node = vec![done("port", 60, 70, &["deploy"]), done("server", 60, 200, &["deploy"]), waiting("deploy", 200)];
    let resources = vec![
        done("keys", 0, 5, &["node"]),
        done("network", 0, 60, &["node"]),
        done("slow_but_unneeded", 0, 900, &[]),
        Resource { began_at: Some(at(60)), ..nest("node", "node.yaml", node) },
    ];
    let timeline = after(1200, &running(Action::Create, resources));
    assert_eq!(critical(&timeline), ["network", "node", "node/server", "node/deploy"]);
    let node = timeline.rows.last().unwrap();
    assert_eq!((node.state, node.is_open), (RowState::Stalled, true));
    assert_eq!(node.children[2].span, Some(Bar { from: at(200), to: at(1200) }));
}

#[test]
fn within_one_second_the_dependencies_give_the_order() {
    let resources = vec![done("a", 0, 0, &["c"]), done("b", 0, 0, &["a", "c"]), waiting("c", 0)];
    assert_eq!(critical(&after(60, &running(Action::Create, resources))), ["b", "a", "c"]);
}

#[test]
fn a_delete_works_through_the_dependencies_backwards() {
    let deleting = |resource| Resource { action: Action::Delete, ..resource };
    let port = Resource { required_by: ["server".into()].into(), ..waiting("port", 30) };
    let resources = vec![done("network", -90, -80, &["port"]), deleting(port), deleting(done("server", 0, 30, &[]))];
    let timeline = after(60, &running(Action::Delete, resources));
    assert_eq!(critical(&timeline), ["server", "port"]);
    assert_eq!(lines(&timeline.rows)[2], ("network", RowState::NotStarted));
}

#[test]
fn an_update_draws_nothing_for_what_it_has_not_touched() {
    let timeline = after(60, &running(Action::Update, vec![done("old", -90, -80, &["new"]), waiting("new", 0)]));
    assert_eq!(lines(&timeline.rows), [("new", RowState::Running), ("old", RowState::Unchanged)]);
    assert_eq!((timeline.rows[1].span, critical(&timeline)), (None, vec!["new"]));
}

#[test]
fn a_new_member_whose_first_event_was_missed_gets_its_times_from_what_it_holds() {
    let member = |name, inner| nest(name, "node.yaml", vec![inner]);
    let ended = Resource { status: Status::Complete, began_at: None, ..member("2", done("boot", 10, 40, &[])) };
    let late = Resource { began_at: Some(at(50)), ..member("3", waiting("boot", 12)) };
    let unknown = Resource { status: Status::Complete, began_at: None, ..waiting("0", 0) };
    let unread = Branch { events: None, ..branch(vec![unknown, ended.clone(), late]) };
    let read = branch(vec![Resource { ended_at: Some(at(41)), ..ended }]);
    let members = |nested: Branch| {
        let group = Resource { nested: Some(Box::new(nested)), ..nest("nodes", "OS::Heat::ResourceGroup", vec![]) };
        let timeline = after(60, &running(Action::Update, vec![group]));
        timeline.rows[0].children.iter().map(|row| (row.state, row.span)).collect::<Vec<_>>()
    };
    let bar = |from, to| Some(Bar { from: at(from), to: at(to) });
    assert_eq!(
        members(unread),
        [(RowState::Done, bar(10, 40)), (RowState::Running, bar(12, 60)), (RowState::Unread, None)]
    );
    assert_eq!(members(read), [(RowState::Done, bar(10, 41))]);
}

#[test]
fn members_fold_only_with_those_that_wait_for_the_same_thing() {
    let member = |n: i64| nest(&n.to_string(), "node.yaml", vec![waiting(if n == 7 { "boot" } else { "deploy" }, n)]);
    let group = nest("nodes", "OS::Heat::ResourceGroup", (0..40).map(member).collect());
    let timeline = after(120, &running(Action::Create, vec![group]));
    let shown: Vec<_> = timeline.rows[0].children.iter().map(|row| (row.name.as_str(), row.is_open)).collect();
    assert_eq!(shown, [("0", true), ("7", true), ("38 members at deploy", false)]);
    assert_eq!(
        lines(&timeline.rows[0].children[2].children)[..2],
        [("1", RowState::Running), ("2", RowState::Running)]
    );
}

#[test]
fn numbered_siblings_and_quick_finished_ones_fold() {
    let mut resources: Vec<_> = (0..1000).map(|n| waiting(&format!("web_{n}"), 100)).collect();
    resources.extend(["a", "b", "c"].map(|name| done(name, 0, 1, &[])));
    resources.push(done("volume", 0, 90, &[]));
    let timeline = after(120, &running(Action::Create, resources));
    let names: Vec<_> = timeline.rows.iter().map(|row| row.name.as_str()).collect();
    assert_eq!(names, ["3 finished", "volume", "web_0", "999 × web_*"]);
}

#[test]
fn a_timeout_cuts_off_what_was_waiting_and_a_failure_names_its_culprit() {
    let failed = |name, reason: &str| Resource {
        status: Status::Failed,
        reason: Some(reason.into()),
        ended_at: Some(at(100)),
        ..waiting(name, 0)
    };
    let resources = vec![failed("bad", "exit 1"), failed("other", "CREATE aborted"), waiting("slow", 0)];
    let mut observation = running(Action::Create, resources);
    (observation.run.status, observation.run.ended_at) = (Status::Failed, Some(at(100)));
    let timeline = after(500, &observation);
    assert_eq!(
        lines(&timeline.rows),
        [("bad", RowState::Failed), ("other", RowState::CutOff), ("slow", RowState::CutOff)]
    );
    assert_eq!((timeline.axis.now, timeline.axis.is_running), (at(100), false));
}

#[test]
fn a_huge_tree_is_pruned_but_keeps_its_critical_path() {
    let member = |n: i64| {
        let parts = (0..20).map(|part| done(&format!("part_{part}"), 0, 1, &[]));
        nest(&n.to_string(), "node.yaml", parts.chain([waiting("deploy", (n - 500).abs())]).collect())
    };
    let group = nest("nodes", "OS::Heat::ResourceGroup", (0..1000).map(member).collect());
    let timeline = after(600, &running(Action::Create, vec![group]));
    assert_eq!(all(&timeline.rows).len(), fold::MAX_ROWS);
    assert!(all(&timeline.rows).iter().any(|row| row.left_out > 0));
    assert_eq!(critical(&timeline), ["nodes", "nodes/500", "nodes/500/deploy"]);
}

#[test]
fn the_deadline_is_on_the_scale_unless_it_would_squeeze_the_bars() {
    let axis = |elapsed| Axis::new(at(0), at(elapsed), Some(at(3600)), true);
    assert_eq!((axis(900).percent(at(900)), axis(900).percent(at(3600))), (25.0, 100.0));
    assert_eq!((axis(60).percent(at(60)), axis(60).covers(at(3600))), (100.0, false));
    assert_eq!(axis(3602).percent(at(3600)), 100.0);
    assert_eq!(axis(7200).percent(at(3600)), 50.0);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_times_and_cycles_give_each_resource_one_row_inside_the_axis(
        drawn in prop::collection::vec((-50..200_i64, prop::option::of(-50..200_i64), 0..60_usize), 0..60),
        now in -10..150_i64,
    ) {
        let name = |n: usize| format!("{}{}", ["a", "b_", "c"][n % 3], "x1".repeat(n / 3 % 7) + &n.to_string());
        let resources = drawn.iter().enumerate().map(|(n, &(began, ended, dependent))| match ended {
            Some(ended) => done(&name(n), began, ended, &[&name(dependent)]),
            None => waiting(&name(n), began),
        });
        let timeline = after(now, &running(Action::Create, resources.collect()));
        let rows = all(&timeline.rows);
        prop_assert_eq!(rows.iter().filter(|row| row.folded.is_none()).count(), drawn.len());
        prop_assert_eq!(timeline.rows.iter().map(|row| row.folded.unwrap_or(1)).sum::<usize>(), drawn.len());
        for Bar { from, to } in rows.iter().filter_map(|row| row.span) {
            prop_assert!(timeline.axis.start <= from && from <= to && timeline.axis.covers(to));
        }
    }
}
