//! The causes and checkpoints that rest on how far a guest got, on other guests, and on how a resource failed.

use super::tests::*;
use crate::model::cause::CauseId::*;
use crate::model::cause::Confidence;
use crate::model::checkpoint::State;
use crate::model::observation::*;
use crate::model::report::{Sender, Verdict};
use crate::model::status::{Action, Status};
use crate::testing::scenes::*;

/// At minute 20, so that a silence is long enough to count.
fn late_ids(observation: &Observation) -> Vec<crate::model::cause::CauseId> {
    report(observation, 20).causes.iter().map(|cause| cause.id).collect()
}

fn changed(changes: &[Change]) -> Observation {
    let mut observation = sound();
    changes.iter().for_each(|change| change(&mut observation));
    observation
}

fn traffic(sent_packets: u64, mebibytes: u64, bytes_per_second: Option<u64>) -> impl Fn(&mut Observation) {
    let traffic =
        Traffic { at: at(20), interfaces: 1, received_bytes: mebibytes << 20, sent_packets, bytes_per_second };
    move |o| guest(o).traffic = Some(traffic)
}

fn fails(reason: &str) -> impl Fn(&mut Observation) {
    move |o| {
        let resource = &mut o.run.root.resources[0];
        (resource.status, resource.ended_at, resource.reason) = (Status::Failed, Some(at(4)), Some(reason.into()));
        *o = failed(o.clone(), 4, reason);
    }
}

fn labels(observation: &mut Observation) -> &mut Labels {
    observation.stack.cluster_uuid = Some("uuid".into());
    observation.stack.parameters.labels.get_or_insert_default()
}

#[test]
fn checkpoints_pass_on_evidence_fail_on_evidence_and_are_otherwise_unknown() {
    let states = |changes: &[Change]| -> String {
        let letter = |state| match state {
            State::Passed => '+',
            State::Failed => '-',
            State::Unknown => '?',
        };
        report(&changed(changes), 20).blockers[0].checkpoints.iter().map(|it| letter(it.state)).collect()
    };
    let logs_cover: Change =
        &|o| guest(o).calls = Some(AgentCalls { covered_from: Some(at(0)), ..AgentCalls::default() });
    assert_eq!(states(&[&|o| o.evidence.guests.clear()]), "?????");
    assert_eq!(states(&[]), "+????");
    assert_eq!(states(&[&traffic(0, 0, None)]), "+?-??");
    assert_eq!(states(&[&traffic(600, 2, None)]), "++???");
    assert_eq!(states(&[&traffic(600, 200, None)]), "+++??");
    assert_eq!(states(&[&|o| guest(o).signalled = Some(("ready".into(), None)), logs_cover]), "++++-");
    assert_eq!(states(&[&answered, &|o| o.run.started_at = at(2)]), "++++?");
    assert_eq!(states(&[&has_polled]), "+++++");
    assert_eq!(states(&[&answered, &|o| nova(o).status = "SHUTOFF".into()]), "-++++");
}

#[test]
fn a_cause_of_the_silence_goes_before_the_silence() {
    let silent: Change = &|o| guest(o).calls = Some(AgentCalls { covered_from: Some(at(0)), ..AgentCalls::default() });
    assert_eq!(ids(&changed(&[silent, &|o| calls(o, "http://controller")])), [CallbackUnresolvable, AgentNeverCalled]);
    let polls_itself: Change = &|o| {
        let callbacks = vec![Callback { source: "metadata_url".into(), origin: origin("http://localhost:8000") }];
        guest(o).agent = Some(Agent::Polls(CallbackRoute { callbacks, ..CallbackRoute::default() }));
    };
    assert_eq!(ids(&changed(&[silent, polls_itself])), [CallbackLoopback]);
    assert_eq!(ids(&changed(&[silent, &|o| o.stack.timeout_mins = Some(3)])), [HeatLostWork]);
}

#[test]
fn agent_idle() {
    let polls: Change =
        &|o| guest(o).calls = Some(AgentCalls { last: Some(at(5)), before_last: Some(at(4)), ..AgentCalls::default() });
    let once: Change = &|o| guest(o).calls.as_mut().unwrap().before_last = None;
    check(AgentIdle, polls, &[once, &has_polled, &|o| wait(o).signal_refused = Some((at(3), 503))]);
}

#[test]
fn signal_refused() {
    let of_earlier_wait: Change = &|o| wait(o).signal_refused = Some((at(1), 503));
    let since_answered: Change = &|o| guest(o).deployments[0] = record("config-id", true, 5);
    check(SignalRefused, &|o| wait(o).signal_refused = Some((at(3), 503)), &[of_earlier_wait, since_answered]);
}

#[test]
fn a_poll_that_gets_a_server_error_shows_the_service_down() {
    let refused =
        |status| move |o: &mut Observation| guest(o).calls.get_or_insert_default().refused = Some((at(3), status));
    check(
        CallbackServiceDown,
        &refused(503),
        &[&refused(403), &|o| guest(o).calls.as_mut().unwrap().last = Some(at(4))],
    );
}

#[test]
fn a_guests_counters_show_a_download_or_a_guest_that_never_spoke() {
    let old_server: Change = &|o| o.run.action = Action::Update;
    let case = traffic(600, 200, Some(1 << 20));
    check(GuestStillDownloading, &case, &[&traffic(600, 200, Some(900)), &traffic(600, 2, Some(1 << 20)), old_server]);
    let mute = traffic(0, 0, None);
    assert_eq!(late_ids(&changed(&[&mute])), [GuestBootFailed]);
    assert_eq!(late_ids(&changed(&[&mute, &|o| guest(o).boot.has_booted = true])), [GuestNetworkFailed]);
    assert_eq!(report(&changed(&[&mute]), 20).blockers[0].stalls_at, Some(at(17)), "a guess shortens no allowance");
    let uncounted_port: Change = &|o| guest(o).ports.push(Port::default());
    for near_miss in [old_server, uncounted_port, &|o| guest(o).traffic.as_mut().unwrap().at = at(3)] {
        assert_eq!(late_ids(&changed(&[&mute, near_miss])), []);
    }
}

#[test]
fn no_guest_gets_through() {
    let others = |silent_projects, answered_at| {
        let mark = Mark::Endpoint(origin("https://api.example.com:8004"));
        move |o: &mut Observation| {
            o.evidence.others = vec![OtherGuests { mark: mark.clone(), silent_projects, answered_at }]
        }
    };
    assert_eq!(late_ids(&changed(&[&others(3, None)])), [NoGuestGetsThrough]);
    assert_eq!(ids(&changed(&[&others(3, None)])), [], "this one has only just begun");
    assert_eq!(late_ids(&changed(&[&others(2, None)])), []);
    assert_eq!(late_ids(&changed(&[&others(3, None), &has_polled])), [ScriptRunning]);
    let heard = |minute| report(&changed(&[&others(0, Some(at(minute)))]), 20).blockers[0].others_answered_at;
    assert_eq!((heard(19), heard(1)), (Some(at(19)), None));
}

#[test]
fn magnum_misconfigured() {
    let given = |tag: &'static str, runtime: &'static str, containerd: &'static str, source| {
        move |o: &mut Observation| {
            let containerd_version = Some(containerd.into());
            *labels(o) = Labels {
                kube_tag: tag.into(),
                container_runtime: runtime.into(),
                containerd_version,
                hyperkube_source: source,
                verifies_ca: false,
            };
        }
    };
    let (rancher, upstream) = (Some(HyperkubeSource::Rancher), Some(HyperkubeSource::Kubernetes));
    let has_worked: Change = &|o| o.run.root.resources.push(resource("earlier", DEPLOYMENT, "CREATE_COMPLETE", 0));
    for (case, near_miss) in [
        (given("v1.24.1-rancher1", "host-docker", "", rancher), given("v1.23.3-rancher1", "host-docker", "", rancher)),
        (given("v1.26.8", "containerd", "1.4.4", None), given("v1.26.8", "containerd", "1.6.20", None)),
        (given("v1.21.1", "host-docker", "", rancher), given("v1.21.1", "host-docker", "", None)),
        (given("v1.19.1", "host-docker", "", upstream), given("v1.18.2", "host-docker", "", upstream)),
    ] {
        check(MagnumMisconfigured, &case, &[&near_miss, has_worked]);
    }
}

#[test]
fn a_private_ca_is_suspected_until_some_guest_gets_through() {
    let case: Change = &|o| {
        labels(o).verifies_ca = true;
        o.evidence.private_cas.push(origin("https://api.example.com:5000"));
    };
    let another_answered: Change = &|o| {
        let mark = Mark::Endpoint(origin("https://api.example.com:8004"));
        o.evidence.others = vec![OtherGuests { mark, silent_projects: 0, answered_at: Some(at(4)) }];
    };
    check(CallbackTls, case, &[&|o| labels(o).verifies_ca = false, &has_polled, another_answered]);
}

#[test]
fn a_failure_has_its_class() {
    let exited =
        "Error: Deployment to server failed: deploy_status_code : Deployment exited with non-zero status code: 7";
    check(ScriptFailed, &fails(exited), &[&fails("Timed out")]);
    let named: Change = &|o| {
        o.run
            .root
            .resources
            .push(before(resource("install", "OS::Heat::SoftwareConfig", "CREATE_COMPLETE", 0), &["config"]));
    };
    let summary = report(&changed(&[named, &fails(exited)]), 5).causes.remove(0).summary;
    assert_eq!(summary, "The script install on vm exited with status 7.");
    for (id, reason) in [
        (QuotaExceeded, "Quota exceeded for cores"),
        (NoValidHost, "No valid host was found"),
        (ImageMissing, "The Image (x) could not be found."),
    ] {
        check(id, &fails(reason), &[&fails(&format!("Deployment to server failed: errors : {reason}"))]);
        let tries = Tries { count: 2, last_error: reason.into(), moved_at: at(4) };
        check(id, &|o| o.run.root.resources[0].tries = Some(Box::new(tries.clone())), &[]);
    }
}

#[test]
fn earlier_action_running() {
    let update = |minute| move |o: &mut Observation| (o.run.action, o.run.started_at) = (Action::Update, at(minute));
    check(EarlierActionRunning, &update(3), &[&update(2), &|o| o.run.action = Action::Create]);
}

#[test]
fn a_server_that_is_locked_or_broken_holds_up_its_volume() {
    let attachment: Change = &|o| becomes(o, "OS::Cinder::VolumeAttachment");
    let locked: Change = &|o| {
        attachment(o);
        nova(o).is_locked = true;
    };
    check(ServerLocked, locked, &[&|o| nova(o).is_locked = false, &|o| becomes(o, DEPLOYMENT)]);
    assert_eq!(ids(&changed(&[attachment, &|o| nova(o).status = "ERROR".into()])), [ServerNotRunning]);
    assert_eq!(ids(&changed(&[attachment, &|o| nova(o).status = "SHUTOFF".into()])), []);
}

#[test]
fn any_services_object_can_stay_pending() {
    let said = |written_type: &'static str, status: Option<&'static str>, minute| {
        let observation =
            changed(&[&|o| becomes(o, written_type), &|o| wait(o).object_status = status.map(Into::into)]);
        report(&observation, minute).causes.first().map(|cause| (cause.id, cause.confidence))
    };
    assert_eq!(said("OS::Neutron::VPNService", Some("PENDING_CREATE"), 2), Some((ServiceSlow, Confidence::Observed)));
    assert_eq!(said("OS::Neutron::VPNService", Some("ACTIVE"), 9), None);
    assert_eq!(said("OS::Trove::Instance", None, 9), Some((ServiceSlow, Confidence::Likely)));
    assert_eq!((said("OS::Trove::Instance", None, 3), said("OS::Heat::TestResource", None, 9)), (None, None));
}

#[test]
fn a_timeout_is_too_short_if_the_stack_still_moves_at_its_end() {
    let is_too_short = |done_at, began, timed_out: bool| {
        let done = Resource { ended_at: Some(at(done_at)), ..resource("first", DEPLOYMENT, "CREATE_COMPLETE", 0) };
        let last = resource("last", DEPLOYMENT, "INIT_COMPLETE", 0);
        let mut observation = running(vec![done, before(deployment("second", began), &["last"]), last]);
        if timed_out {
            observation = failed(observation, 60, "Timed out");
        }
        report(&observation, 58).causes.iter().any(|cause| cause.id == TimeoutTooShort)
    };
    assert!(is_too_short(50, 50, false) && is_too_short(56, 56, true));
    assert!(!is_too_short(40, 40, false) && !is_too_short(50, 50, true));
    assert!(!is_too_short(56, 5, false), "one wait has been stuck all along");
    assert!(is_too_short(63, 5, true), "a signal came after the timeout");
}

#[test]
fn one_of_several_senders_is_surely_at_fault_only_if_its_signal_is_known_to_be_missing() {
    let said = |signalled, expected| {
        let observation = changed(&[&|o| {
            becomes(o, "OS::Heat::WaitCondition");
            nova(o).status = "SHUTOFF".into();
            let sender = |id: &str, signalled| Sender { id: id.into(), name: None, signalled };
            (wait(o).senders, wait(o).sender_count) = (vec![sender("other", None), sender("vm", signalled)], 2);
            wait(o).signals_expected = Some(expected);
        }]);
        report(&observation, 5).causes.first().map(|cause| cause.confidence)
    };
    assert_eq!(said(Some(false), 2), Some(Confidence::Observed));
    assert_eq!([said(None, 2), said(Some(false), 1)], [Some(Confidence::Likely); 2]);
    assert_eq!(said(Some(true), 2), None);
}

#[test]
fn no_report_of_trouble_is_a_dead_end() {
    let idle = running(vec![resource("done", DEPLOYMENT, "CREATE_COMPLETE", 0)]);
    for (observation, minute) in [(sound(), 20), (sound(), 3000), (changed(&[&fails("odd")]), 5), (idle, 30)] {
        let report = report(&observation, minute);
        assert_ne!(report.verdict, Verdict::Progressing);
        let step = report.first_step().unwrap();
        assert_eq!(step.command.ends_with(" vm"), !report.blockers.is_empty(), "{step:?}");
    }
    assert_eq!(report(&sound(), 5).next, []);
}
