//! For each cause, a case where it must appear and the near misses where it must not.

use std::sync::Arc;

use crate::model::cause::CauseId::{self, *};
use crate::model::observation::*;
use crate::model::status::{Action, Status};
use crate::testing::scenes::*;

pub(super) type Change<'a> = &'a dyn Fn(&mut Observation);

pub(super) fn origin(url: &str) -> Origin {
    Origin::of(url).unwrap()
}

pub(super) fn record(id: &str, answered: bool, minutes: u64) -> Deployment {
    let status = if answered { Status::Complete } else { Status::InProgress };
    Deployment { id: id.into(), config_id: "c".into(), status, answered, changed_at: at(minutes) }
}

/// A deployment that has waited from minute 2 on a sound guest, with no cause to be found.
pub(super) fn sound() -> Observation {
    let mut observation = running(vec![deployment("config", 2)]);
    let endpoint = |interface: &str, url| Endpoint {
        service: "orchestration".into(),
        interface: interface.into(),
        region: "RegionOne".into(),
        origin: origin(url),
    };
    observation.evidence.catalog =
        [endpoint("public", "https://api.example.com:8004"), endpoint("internal", "http://192.0.2.9:8004")].into();
    let subnet = Subnet {
        id: "s".into(),
        cidr: "10.0.0.0/24".parse().unwrap(),
        resolvers: vec!["8.8.8.8".parse().unwrap()],
        ..Subnet::default()
    };
    let guest = Guest {
        nova: Some(NovaServer { name: "vm".into(), status: "ACTIVE".into(), ..NovaServer::default() }),
        deployments: vec![record("config-id", false, 2)],
        subnets: vec![Arc::new(subnet)],
        ports: vec![Port { id: "port".into(), subnet_ids: vec!["s".into()], ..Port::default() }],
        ..Guest::default()
    };
    observation.evidence.guests.insert("vm".into(), Box::new(guest));
    calls(&mut observation, "https://api.example.com:5000");
    observation
}

pub(super) fn guest(observation: &mut Observation) -> &mut Guest {
    observation.evidence.guests.get_mut("vm").unwrap()
}

fn subnet(observation: &mut Observation) -> &mut Subnet {
    Arc::make_mut(&mut guest(observation).subnets[0])
}

fn port(observation: &mut Observation) -> &mut Port {
    &mut guest(observation).ports[0]
}

fn router(observation: &mut Observation) -> &mut Router {
    subnet(observation).router.get_or_insert_default()
}

/// Its only security group lets TCP out to this range, on these ports.
fn lets_out(observation: &mut Observation, to: &str, ports: (u16, u16)) {
    let group = SecurityGroup { id: "g".into(), egress: vec![EgressRule { to: to.parse().unwrap(), ports }] };
    port(observation).security_groups = Some(vec![Arc::new(group)]);
}

/// Keystone and Heat are both at this address.
fn all_at(observation: &mut Observation, url: &str) {
    calls(observation, url);
    Arc::make_mut(&mut observation.evidence.catalog)[0].origin = origin(url);
}

pub(super) fn has_polled(observation: &mut Observation) {
    guest(observation).calls = Some(AgentCalls { last: Some(at(3)), ..AgentCalls::default() });
}

pub(super) fn nova(observation: &mut Observation) -> &mut NovaServer {
    guest(observation).nova.as_mut().unwrap()
}

pub(super) fn wait(observation: &mut Observation) -> &mut Wait {
    observation.run.root.resources[0].wait.as_mut().unwrap()
}

pub(super) fn calls(observation: &mut Observation, url: &str) {
    let callbacks = vec![Callback { source: "deploy_auth_url".into(), origin: origin(url) }];
    wait(observation).way_back = Some(CallbackRoute {
        transport: "HEAT_SIGNAL".into(),
        callbacks,
        uses_catalog: true,
        region: Some("RegionOne".into()),
        ..CallbackRoute::default()
    });
}

pub(super) fn answered(observation: &mut Observation) {
    guest(observation).deployments.push(record("first", true, 1));
    guest(observation).answered_by = Some("HEAT_SIGNAL".into());
}

fn proxied(observation: &mut Observation) {
    observation.stack.parameters.has_proxy = true;
}

pub(super) fn becomes(observation: &mut Observation, written_type: &str) {
    observation.run.root.resources[0].written_type = written_type.into();
}

pub(super) fn ids(observation: &Observation) -> Vec<CauseId> {
    report(observation, 5).causes.iter().map(|cause| cause.id).collect()
}

#[track_caller]
pub(super) fn check(id: CauseId, case: Change, near_misses: &[Change]) {
    let mut observation = sound();
    assert_eq!(ids(&observation), []);
    case(&mut observation);
    assert_eq!(ids(&observation), [id]);
    for (index, near_miss) in near_misses.iter().enumerate() {
        let mut missed = observation.clone();
        near_miss(&mut missed);
        assert!(!ids(&missed).contains(&id), "near miss {index} still gives {id}");
    }
}

#[test]
fn callback_unresolvable() {
    let own_resolver: Change = &|o| subnet(o).resolvers.push("10.0.0.2".parse().unwrap());
    check(
        CallbackUnresolvable,
        &|o| calls(o, "http://controller:5000"),
        &[own_resolver, &|o| subnet(o).resolvers.clear(), &proxied, &answered],
    );
    let exempt: Change = &|o| {
        calls(o, "http://keystone.internal");
        proxied(o);
        o.stack.parameters.no_proxy = vec![".internal".into()];
    };
    check(CallbackUnresolvable, exempt, &[]);
}

#[test]
fn callback_inside_guest_subnet() {
    let near_misses: [Change; 6] = [
        &|o| guest(o).vacant = Some(Vec::new()),
        &|o| guest(o).neighbours.push("10.0.0.10".parse().unwrap()),
        &|o| subnet(o).host_routes.push("10.0.0.10/32".parse().unwrap()),
        &|o| subnet(o).is_provider = true,
        &proxied,
        &answered,
    ];
    check(CallbackInsideGuestSubnet, &|o| calls(o, "http://10.0.0.10:5000"), &near_misses);
}

#[test]
fn a_signal_by_another_transport_proves_nothing() {
    let mut observation = sound();
    calls(&mut observation, "http://localhost:8000");
    answered(&mut observation);
    guest(&mut observation).answered_by = Some("TEMP_URL_SIGNAL".into());
    assert!(ids(&observation).contains(&CallbackLoopback));
}

#[test]
fn callback_loopback() {
    for url in ["http://127.0.0.1:8000", "http://[::1]", "http://localhost", "http://0.0.0.0"] {
        check(CallbackLoopback, &|o| calls(o, url), &[&answered, &|o| calls(o, "http://localhost.example.com")]);
    }
}

#[test]
fn callback_internal_endpoint() {
    let one_for_both: Change = &|o| Arc::make_mut(&mut o.evidence.catalog)[0].origin = origin("http://192.0.2.9:8004");
    check(CallbackInternalEndpoint, &|o| calls(o, "http://192.0.2.9:8004/v1"), &[one_for_both, &answered]);
}

#[test]
fn callback_region_missing() {
    let given = |region: &'static str| {
        move |o: &mut Observation| wait(o).way_back.as_mut().unwrap().region = Some(region.into())
    };
    let signed_url: Change = &|o| wait(o).way_back.as_mut().unwrap().uses_catalog = false;
    check(CallbackRegionMissing, &given("Elsewhere"), &[signed_url, &answered, &given("")]);
    let none_of_two: Change = &|o| {
        given("")(o);
        let second = &mut Arc::make_mut(&mut o.evidence.catalog)[1];
        (second.interface, second.region) = ("public".into(), "RegionTwo".into());
    };
    let one_region: Change = &|o| Arc::make_mut(&mut o.evidence.catalog)[1].region = "RegionOne".into();
    check(CallbackRegionMissing, none_of_two, &[signed_url, &answered, one_region]);
}

#[test]
fn a_native_handle_has_only_the_faults_that_both_of_heats_endpoints_have() {
    let mut observation = sound();
    becomes(&mut observation, "OS::Heat::WaitCondition");
    wait(&mut observation).way_back = Some(CallbackRoute::of_native_handle());
    let with = |public: &str, internal: &str| {
        let mut observation = observation.clone();
        let catalog = Arc::make_mut(&mut observation.evidence.catalog);
        (catalog[0].origin, catalog[1].origin) = (origin(public), origin(internal));
        ids(&observation)
    };
    assert_eq!(with("http://10.0.0.10", "http://192.0.2.9"), []);
    assert_eq!(with("http://192.0.2.9", "http://10.0.0.10"), []);
    assert_eq!(with("http://10.0.0.10", "http://10.0.0.10"), [CallbackInsideGuestSubnet]);
    assert_eq!(with("http://10.0.0.10", "http://10.0.0.11"), [CallbackInsideGuestSubnet]);
}

#[test]
fn the_next_command_lists_the_endpoints_of_the_addresss_own_service() {
    for (source, transport, ending) in [
        ("deploy_auth_url", "HEAT_SIGNAL", "--service identity"),
        ("parameter magnum_url", "", "--service container-infra"),
        ("deploy_signal_id", "CFN_SIGNAL", "--service cloudformation"),
        ("deploy_signal_id", "TEMP_URL_SIGNAL", "--service object-store"),
        ("the handle's URL", "", "endpoint list"),
    ] {
        let mut observation = sound();
        let callbacks = vec![Callback { source: source.into(), origin: origin("http://10.0.0.10") }];
        wait(&mut observation).way_back =
            Some(CallbackRoute { transport: transport.into(), callbacks, ..CallbackRoute::default() });
        let next = report(&observation, 5).causes.remove(0).next.unwrap();
        assert!(next.ends_with(ending), "{source}: {next}");
    }
}

#[test]
fn a_closed_router_still_leads_to_its_other_subnets() {
    let case: Change = &|o| {
        all_at(o, "http://192.0.2.1");
        subnet(o).exit = Exit::ClosedRouter("r".into());
        router(o).other_subnets = vec!["172.16.0.0/24".parse().unwrap()];
    };
    check(NoRouteOut, case, &[&|o| all_at(o, "http://172.16.0.5"), &|o| all_at(o, "https://api.example.com")]);
}

fn second_port(observation: &mut Observation) {
    let guest = guest(observation);
    guest.ports.push(Port { subnet_ids: vec!["other".into()], ..Port::default() });
    guest.subnets.push(Arc::new(Subnet {
        id: "other".into(),
        cidr: "10.1.0.0/24".parse().unwrap(),
        ..Subnet::default()
    }));
}

#[test]
fn what_is_disabled_blocks_traffic_whatever_got_through_before() {
    let cases: [Change; 3] = [&|o| port(o).is_disabled = true, &|o| router(o).is_disabled = true, &|o| {
        router(o).disabled_port = Some("p".into())
    }];
    for case in cases {
        check(GuestTrafficBlocked, case, &[&second_port]);
        let mut observation = sound();
        case(&mut observation);
        answered(&mut observation);
        assert_eq!(ids(&observation)[0], GuestTrafficBlocked);
        assert!(!ids(&failed(observation, 4, "Timed out")).contains(&GuestTrafficBlocked));
    }
    let routed: Change = &|o| subnet(o).host_routes.push("0.0.0.0/0".parse().unwrap());
    check(GuestTrafficBlocked, cases[1], &[routed, &proxied, &|o| all_at(o, "http://10.0.0.10")]);
    check(GuestTrafficBlocked, &|o| (port(o).is_disabled, wait(o).way_back) = (true, None), &[&second_port]);
}

#[test]
fn a_port_that_is_down_blocks_traffic_only_on_a_running_server() {
    let near_misses: [Change; 5] = [
        &|o| nova(o).status = "SHUTOFF".into(),
        &|o| nova(o).task = Some("migrating".into()),
        &host_dies,
        &answered,
        &second_port,
    ];
    check(GuestTrafficBlocked, &|o| port(o).is_down = true, &near_misses);
}

#[test]
fn without_snat_traffic_needs_a_floating_ip() {
    let near_misses: [Change; 4] = [
        &|o| port(o).has_floating_ip = Some(true),
        &|o| port(o).has_floating_ip = None,
        &|o| router(o).other_subnets.push("10.1.0.0/24".parse().unwrap()),
        &answered,
    ];
    check(
        GuestTrafficBlocked,
        &|o| (router(o).lacks_snat, port(o).has_floating_ip) = (true, Some(false)),
        &near_misses,
    );
}

#[test]
fn traffic_needs_an_egress_rule_for_its_family_address_and_port() {
    let open: Change = &|o| lets_out(o, "192.0.2.0/24", (5000, 8004));
    let near_misses = [open, &|o| port(o).security_groups = None, &second_port, &answered, &has_polled, &proxied];
    check(GuestTrafficBlocked, &|o| port(o).security_groups = Some(Vec::new()), &near_misses);
    check(GuestTrafficBlocked, &|o| lets_out(o, "::/0", (0, 65535)), &near_misses);
    check(GuestTrafficBlocked, &|o| lets_out(o, "0.0.0.0/0", (5000, 8003)), &near_misses);
    let elsewhere: Change = &|o| {
        open(o);
        all_at(o, "http://198.51.100.1:5000");
    };
    check(GuestTrafficBlocked, elsewhere, &[&|o| all_at(o, "http://192.0.2.1:5000")]);
}

fn host_dies(observation: &mut Observation) {
    nova(observation).host = Some("compute-0".into());
    guest(observation).host_down = Some(HostDown { last_report: Some(at(1)), are_all_down: false });
}

#[test]
fn compute_host_down() {
    let all_down: Change = &|o| guest(o).host_down.as_mut().unwrap().are_all_down = true;
    let ended_first: Change = &|o| {
        guest(o).host_down.as_mut().unwrap().last_report = Some(at(4));
        *o = failed(o.clone(), 4, "Timed out");
    };
    check(ComputeHostDown, &host_dies, &[all_down, ended_first, &has_polled]);
    let building: Change = &|o| {
        host_dies(o);
        becomes(o, "OS::Nova::Server");
        o.run.root.resources[0].physical_id = Some("vm".into());
    };
    check(ComputeHostDown, building, &[all_down, ended_first]);
}

#[test]
fn no_route_out() {
    let second_nic: Change = &|o| guest(o).subnets.push(Arc::default());
    for exit in [Exit::NoGateway, Exit::NoRouter, Exit::ClosedRouter("r".into())] {
        check(NoRouteOut, &|o| subnet(o).exit = exit.clone(), &[second_nic, &proxied, &answered]);
    }
}

#[test]
fn callback_service_down_and_tls() {
    for (id, is_tls_fault) in [(CallbackServiceDown, false), (CallbackTls, true)] {
        let probe = Probe { origin: origin("https://api.example.com:8004"), is_tls_fault, detail: "why".into() };
        let unused: Change = &|o| o.evidence.probes[0].origin = origin("https://api.example.com:8000");
        check(id, &|o| o.evidence.probes.push(probe.clone()), &[unused, &answered]);
    }
}

#[test]
fn server_not_running() {
    let starting: Change = &|o| nova(o).task = Some("powering-on".into());
    for status in ["SHUTOFF", "RESCUE"] {
        check(ServerNotRunning, &|o| nova(o).status = status.into(), &[starting, &|o| guest(o).nova = None]);
    }
    let ended: Change = &|o| *o = failed(o.clone(), 4, "Timed out");
    check(ServerNotRunning, &|o| guest(o).is_gone = true, &[ended]);
    let stopped: Change = &|o| (nova(o).status, nova(o).last_action) = ("SHUTOFF".into(), Some(("stop".into(), at(5))));
    check(ServerNotRunning, stopped, &[ended]);
}

#[test]
fn agent_not_configured() {
    check(
        AgentNotConfigured,
        &|o| guest(o).agent = Some(Agent::NotConfigured),
        &[&answered, &|o| becomes(o, "OS::Heat::WaitCondition")],
    );
}

#[test]
fn the_console() {
    let shows =
        |cause| move |o: &mut Observation| guest(o).console.push(ConsolePhrase { cause, phrase: "words".into() });
    check(GuestBootFailed, &shows(GuestBootFailed), &[&|o| guest(o).console.clear()]);
    for id in [GuestNetworkFailed, GuestScriptFailed] {
        check(id, &shows(id), &[&answered, &|o| o.run.action = Action::Update]);
    }
}

#[test]
fn agent_never_called() {
    let logged = |last, covered_from| {
        move |o: &mut Observation| guest(o).calls = Some(AgentCalls { last, covered_from, ..AgentCalls::default() })
    };
    check(
        AgentNeverCalled,
        &logged(None, Some(at(0))),
        &[
            &logged(None, None),
            &logged(None, Some(at(3))),
            &logged(Some(at(1)), Some(at(0))),
            &|o| guest(o).calls.as_mut().unwrap().refused = Some((at(3), 401)),
            &|o| guest(o).calls.as_mut().unwrap().has_unreadable = true,
        ],
    );
}

#[test]
fn script_running() {
    check(ScriptRunning, &answered, &[&|o| o.run.started_at = at(2), &|o| nova(o).status = "SHUTOFF".into()]);
    let polled = |last, before_last| {
        move |o: &mut Observation| {
            guest(o).calls = Some(AgentCalls { last: Some(at(last)), before_last, ..AgentCalls::default() })
        }
    };
    check(ScriptRunning, &polled(3, None), &[&polled(1, None), &polled(5, Some(at(4)))]);
}

#[test]
fn queued_behind() {
    let both_wait: Change = &|o| guest(o).deployments.push(record("other", false, 2));
    let mut observation = sound();
    both_wait(&mut observation);
    assert_eq!(ids(&observation), [], "nothing shows that the agent lives");
    has_polled(&mut observation);
    assert_eq!(ids(&observation), [QueuedBehind, ScriptRunning], "either may be the one that runs");
    let later: Change = &|o| {
        has_polled(o);
        guest(o).deployments.push(record("other", false, 0));
    };
    check(QueuedBehind, later, &[&|o| guest(o).deployments[1].changed_at = at(4)]);
}

#[test]
fn signals_partial() {
    let one_of_three: Change = &|o| {
        becomes(o, "OS::Heat::WaitCondition");
        (wait(o).signals_received, wait(o).signals_expected) = (Some(1), Some(3));
    };
    check(
        SignalsPartial,
        one_of_three,
        &[&|o| wait(o).signals_received = Some(0), &|o| wait(o).signals_received = None],
    );
}

#[test]
fn hook_waiting() {
    let paused: Change =
        &|o| o.run.root.resources[0].hook = Some(Box::new(Hook { name: "pre-update".into(), since: at(1) }));
    check(HookWaiting, paused, &[&|o| o.run.started_at = at(2)]);
}

#[test]
fn service_slow() {
    for (written_type, busy, done) in [
        ("OS::Cinder::Volume", "restoring-backup", "error_restoring"),
        ("OS::Cinder::Volume", "backing-up", "in-use"),
        ("OS::Cinder::Volume", "creating", "available"),
        ("OS::Octavia::Pool", "PENDING_UPDATE", "ACTIVE"),
    ] {
        let case: Change = &|o| {
            becomes(o, written_type);
            wait(o).object_status = Some(busy.into());
        };
        check(ServiceSlow, case, &[&|o| wait(o).object_status = Some(done.into())]);
    }
    let building: Change = &|o| {
        becomes(o, "OS::Nova::Server");
        o.run.root.resources[0].physical_id = Some("vm".into());
        nova(o).status = "BUILD".into();
    };
    check(ServiceSlow, building, &[&|o| nova(o).status = "ACTIVE".into()]);
    let said_after = |reason: &str, task: &str| {
        let mut observation = sound();
        building(&mut observation);
        nova(&mut observation).task = Some(task.into());
        let server = &mut observation.run.root.resources[0];
        (server.status, server.ended_at, server.reason) = (Status::Failed, Some(at(4)), Some(reason.into()));
        let causes = report(&failed(observation, 4, reason), 5).causes;
        causes.first().map(|cause| cause.summary.split(',').next().unwrap().to_owned())
    };
    assert_eq!(said_after("Unauthorized: resources.config: (HTTP 401)", "spawning"), None);
    assert_eq!(said_after("CREATE aborted", "spawning").unwrap(), "Heat was waiting for Nova");
    assert_eq!(said_after("CREATE aborted", "deleting"), None);
}

#[test]
fn heat_lost_work() {
    let signalled = |minutes| move |o: &mut Observation| guest(o).deployments[0] = record("config-id", true, minutes);
    check(HeatLostWork, &signalled(3), &[&signalled(5)]);
    let engines = |minutes| {
        move |o: &mut Observation| {
            o.evidence.engines = Some(Engines { oldest_start: Some(at(minutes)), ..Default::default() })
        }
    };
    check(HeatLostWork, &engines(3), &[&engines(1)]);
    check(HeatLostWork, &|o| o.stack.timeout_mins = Some(3), &[&|o| o.stack.timeout_mins = Some(5)]);
}

#[test]
fn timeout_too_short() {
    let delay = |seconds| {
        move |o: &mut Observation| {
            becomes(o, "OS::Heat::Delay");
            wait(o).delay_seconds = Some((seconds, seconds));
        }
    };
    check(TimeoutTooShort, &delay(3600), &[&delay(3400)]);
}

#[test]
fn magnums_parameters_alone_give_the_reference_causes_until_a_deployment_succeeds() {
    let mut observation = running(vec![deployment("config", 2)]);
    let callbacks = ["http://controller:5000/v3", "http://10.0.0.10:9511/v1"]
        .map(|url| Callback { source: "parameter".into(), origin: origin(url) });
    let (resolvers, subnet) = (vec!["8.8.8.8".parse().unwrap()], "10.0.0.0/24".parse().ok());
    observation.stack.parameters =
        Parameters { callbacks: callbacks.into(), resolvers, subnet, ..Parameters::default() };
    assert_eq!(ids(&observation), [CallbackUnresolvable, CallbackInsideGuestSubnet]);
    let mut polled = observation.clone();
    polled.evidence.guests.insert("vm".into(), Box::default());
    guest(&mut polled).calls = Some(AgentCalls { refused: Some((at(3), 403)), ..AgentCalls::default() });
    assert_eq!(ids(&polled), [CallbackUnresolvable, CallbackInsideGuestSubnet]);
    has_polled(&mut polled);
    assert_eq!(ids(&polled), [ScriptRunning]);
    observation.run.root.resources.push(resource("earlier", DEPLOYMENT, "CREATE_COMPLETE", 0));
    assert_eq!(ids(&observation), []);
}

#[test]
fn only_a_dead_guest_or_two_faults_on_the_way_back_shorten_the_allowance() {
    let allowed = |change: Change| {
        let mut observation = sound();
        change(&mut observation);
        report(&observation, 5).blockers[0].stalls_at.unwrap().since(at(2)).as_secs() / 60
    };
    assert_eq!(allowed(&|o| calls(o, "http://controller")), 15);
    assert_eq!(allowed(&|o| guest(o).agent = Some(Agent::NotConfigured)), 15);
    assert_eq!(allowed(&|o| nova(o).status = "ERROR".into()), 2);
    let two: Change = &|o| {
        calls(o, "http://controller");
        subnet(o).exit = Exit::NoRouter;
    };
    assert_eq!(allowed(two), 5);
    assert_eq!(allowed(&|o| nova(o).status = "RESCUE".into()), 2);
    assert_eq!(allowed(&host_dies), 15);
    assert_eq!(allowed(&|o| port(o).is_disabled = true), 15);
    let blocked_too: Change = &|o| {
        calls(o, "http://controller");
        port(o).is_disabled = true;
    };
    assert_eq!(allowed(blocked_too), 5);
}

#[test]
fn a_tenants_server_id_stays_one_argument() {
    for id in ["$(reboot); 'x'", "--os-cloud=other"] {
        let words = shlex::split(&super::openstack("server show", id)).unwrap();
        assert_eq!((words.last().unwrap().as_str(), words[3] == "--"), (id, id.starts_with('-')));
    }
}

#[test]
fn every_cause_is_in_the_manual() {
    let page = |name| std::fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (of_stacks, of_pools) = (page("causes"), page("balancers"));
    for id in <CauseId as strum::IntoEnumIterator>::iter() {
        let is_described = of_stacks.contains(&format!("### {id}\n")) || of_pools.contains(&format!("| `{id}` |"));
        assert!(is_described, "the manual lacks {id}");
    }
}
