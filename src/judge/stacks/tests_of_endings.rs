//! Failures that follow failures, and how a failed resource reads.

use super::*;
use crate::model::observation::{Resource, recording};
use crate::model::report::Verdict::*;
use crate::settings::Settings;
use crate::testing::scenes::*;

fn recorded(name: &str) -> Report {
    let path = format!("{}/tests/fixtures/recordings/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let observation = recording::parse(&std::fs::read_to_string(&path).unwrap()).unwrap();
    judge(&observation, observation.observed_at, Settings::default().rules())
}

#[test]
fn a_rollback_that_stalls_and_times_out_keeps_what_it_reached() {
    let (stalled, ended) = (recorded("rollback-stalled"), recorded("rollback-timed-out"));
    assert_eq!((stalled.verdict, ended.verdict), (AtRisk, TimedOut));
    let setback = ended.setback.unwrap();
    assert_eq!((setback.action, setback.verdict, setback.reached), (Action::Rollback, TimedOut, stalled.reached()));
    assert_eq!(ended.earlier_setback, stalled.setback);
}

#[test]
fn a_rollbacks_stall_is_remembered_when_its_evidence_has_gone() {
    let mut rollback = then(failed(running(vec![]), 1, "Error"), Action::Rollback, Status::InProgress);
    rollback.run.root.resources.push(deployment("undo", 2));
    let mut before = judge(&rollback, at(5), settings("allowance = [{wait = '1m'}]").rules());
    let ended = failed(rollback, 6, "Error");
    assert_eq!(report(&ended, 7).setback.unwrap().action, Action::Create);
    for minute in [7, 8] {
        let mut after = report(&ended, minute);
        remember(&mut after, &before);
        let setback = after.setback.as_ref().unwrap();
        assert_eq!((setback.action, setback.reached.stalled_at), (Action::Rollback, Some(at(3))));
        assert_eq!(after.earlier_setback.as_ref().unwrap().action, Action::Create);
        before = after;
    }
}

#[test]
fn a_failed_resource_never_reads_as_running() {
    for written_type in ["OS::Nova::Server", "OS::Heat::Delay", "OS::Heat::WaitCondition", "node.yaml"] {
        for (reason, words) in [
            (Some("ResourceInError: Build of instance 1 aborted: no volume"), "failed after 3 min"),
            (Some("ConnectTimeout: request timed out"), "failed after 3 min"),
            (Some("resources.a: Timed out"), "failed after 3 min"),
            (None, "failed after 3 min"),
            (Some("WaitConditionTimeout: resources.a: 0 of 1 received"), "timed out after 3 min"),
            (Some("CREATE aborted"), "cut off after 4 min"),
        ] {
            let (reason, ended_at) = (reason.map(Text::new), Some(at(3)));
            let broken = Resource { reason, ended_at, ..resource("a", written_type, "CREATE_FAILED", 0) };
            let report = report(&failed(running(vec![broken]), 4, "Resource CREATE failed"), 9);
            assert_eq!(wording::wait(&report.blockers[0], report.as_of()), words, "{written_type}");
        }
    }
}

#[test]
fn a_server_named_server_is_called_by_its_id() {
    let called = |name: &str| wording::server(&Server { id: "1".into(), name: Some(name.into()), ..Server::default() });
    assert_eq!([called("server"), called("web")], ["server 1", "server web"]);
}
