//! Can the guest reach the addresses that it was given? Judged from its network, never from ours.

use std::net::IpAddr;

use super::{BlockerContext, cause, openstack, traffic};
use crate::model::cause::Confidence::Likely;
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{Callback, CallbackRoute, Endpoint, Exit, Guest, Origin, Parameters, Probe, Subnet};
use crate::text::{Text, shell_word};

/// A site's own resolver may have a public address too, so only the well-known services count.
#[rustfmt::skip]
const PUBLIC_RESOLVERS: [&str; 24] = [
    "8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "149.112.112.112", "208.67.222.222", "208.67.220.220",
    "4.2.2.1", "4.2.2.2", "64.6.64.6", "94.140.14.14", "77.88.8.8", "77.88.8.1", "114.114.114.114", "223.5.5.5",
    "223.6.6.6", "119.29.29.29", "2001:4860:4860::8888", "2001:4860:4860::8844", "2606:4700:4700::1111",
    "2606:4700:4700::1001", "2620:fe::fe", "2620:119:35::35",
];
const PRIVATE_ENDINGS: [&str; 9] =
    ["local", "localdomain", "internal", "lan", "home", "corp", "intranet", "svc", "arpa"];

/// What the rules about addresses need to know of a guest, which may not exist yet.
pub(super) struct Surroundings<'a> {
    pub guest: Option<&'a Guest>,
    /// They stand in for a subnet that is not known.
    pub parameters: &'a Parameters,
    /// The words that go before the parameters' resolvers, and before their range, in the evidence.
    pub resolvers_from: &'a str,
    pub range_from: &'a str,
    /// The command that shows those resolvers.
    pub show_resolvers: String,
}

impl<'a> Surroundings<'a> {
    fn of(about: &BlockerContext<'a>) -> Self {
        let stack = &about.context.observation.stack;
        Self {
            guest: about.guest,
            parameters: &stack.parameters,
            resolvers_from: "parameter dns_nameserver is",
            range_from: "parameter fixed_subnet_cidr",
            show_resolvers: openstack("stack show --no-resolve-outputs -c parameters", &stack.id),
        }
    }

    fn subnets(&self) -> impl Iterator<Item = &'a Subnet> + Clone + use<'a> {
        subnets_of(self.guest)
    }

    pub fn faults(&self, callback: &Callback, list_endpoints: &str) -> Vec<Cause> {
        let mut causes = vec![loopback(callback, list_endpoints)];
        if is_called_directly(self.parameters, callback) {
            causes.extend([
                unresolvable(self, callback),
                inside_subnet(self, callback, list_endpoints),
                no_route(self, callback),
            ]);
        }
        causes.into_iter().flatten().collect()
    }
}

pub(super) fn causes(about: &BlockerContext) -> Vec<Cause> {
    let catalog = &about.context.observation.evidence.catalog;
    let ways = unproven_ways(about);
    let mut causes: Vec<Cause> = ways.iter().filter_map(|way| region_missing(way, catalog)).collect();
    if !about.context.has_deployed && about.last_answer().is_none() && !about.has_polled() {
        let parameters = &about.context.observation.stack.parameters;
        causes.extend(parameters.callbacks.iter().flat_map(|callback| faults(about, callback)));
    }
    for way in ways {
        causes.extend(on_route(about, way, |callback| faults(about, callback)));
    }
    // What is switched off now stops the signal, whatever got through before.
    if about.context.run.is_running() && !causes.iter().any(|cause| cause.id == CauseId::GuestTrafficBlocked) {
        causes.extend(traffic::all_ports_disabled(about).or_else(|| disabled_on_signals_route(about)));
    }
    causes
}

/// No poll could have come, so a log without one says nothing more of the agent.
pub(super) fn stops_polls(about: &BlockerContext, fault: &Cause) -> bool {
    let polling = about.guest.and_then(Guest::polling).filter(|way| !way.uses_catalog);
    let mut polled_urls = polling.into_iter().flat_map(|way| &way.callbacks).map(given);
    fault.id == CauseId::CallbackServiceDown || polled_urls.any(|url| fault.evidence.iter().any(|line| **line == url))
}

fn faults(about: &BlockerContext, callback: &Callback) -> Vec<Cause> {
    let (around, probes) = (Surroundings::of(about), &about.context.observation.evidence.probes);
    let mut causes = around.faults(callback, &list_endpoints(about, callback));
    causes.extend(internal_endpoint(about, callback));
    causes.extend(failed_probe(probes, callback).or_else(|| private_ca(about, callback)));
    if is_called_directly(around.parameters, callback) {
        causes.extend(traffic::blocked(about, callback));
    }
    causes
}

fn disabled_on_signals_route(about: &BlockerContext) -> Option<Cause> {
    let parameters = &about.context.observation.stack.parameters;
    let judge = |callback: &Callback| {
        traffic::disabled(about, callback).filter(|_| is_called_directly(parameters, callback)).into_iter().collect()
    };
    on_route(about, about.wait?.way_back.as_ref()?, judge).into_iter().next()
}

/// Judges each address of a route. Where it may lead to either of Heat's endpoints, a cause must hold for both.
fn on_route(about: &BlockerContext, way: &CallbackRoute, judge: impl Fn(&Callback) -> Vec<Cause>) -> Vec<Cause> {
    let observation = about.context.observation;
    let heats = way.heat_endpoints(&observation.evidence.catalog, &observation.stack.region);
    let mut of_each = heats.into_iter().map(|heat| {
        judge(&Callback { source: format!("Heat's {} endpoint", heat.interface).into(), origin: heat.origin.clone() })
    });
    let mut of_heat = of_each.next().unwrap_or_default();
    for others in of_each {
        of_heat.retain(|cause| others.iter().any(|other| other.id == cause.id));
    }
    way.callbacks.iter().flat_map(&judge).chain(of_heat).collect()
}

/// How the guest is to poll and to signal, less each way by which something has already come back.
fn unproven_ways<'a>(about: &BlockerContext<'a>) -> Vec<&'a CallbackRoute> {
    let answered_by = about.last_answer().and(about.guest).and_then(|guest| guest.answered_by.as_ref());
    let has_polled = about.has_polled();
    let has_signals = about.wait.and_then(|wait| wait.signals_received).is_some_and(|received| received > 0);
    let polling = about.guest.and_then(Guest::polling);
    let is_where_it_polls = |way: &CallbackRoute| match polling.filter(|polling| !polling.uses_catalog) {
        Some(polling) => {
            let is_polled = |given: &Callback| polling.callbacks.iter().any(|polled| polled.origin == given.origin);
            !way.uses_catalog && way.callbacks.iter().all(is_polled)
        }
        None => way.uses_catalog,
    };
    let signal = about
        .wait
        .and_then(|wait| wait.way_back.as_ref())
        .filter(|way| !(has_signals || answered_by == Some(&way.transport) || (has_polled && is_where_it_polls(way))));
    let poll = polling.filter(|_| about.last_answer().is_none() && !has_polled && !has_signals);
    poll.into_iter().chain(signal).collect()
}

fn public_heat(catalog: &[Endpoint]) -> impl Iterator<Item = &Endpoint> {
    catalog.iter().filter(|endpoint| endpoint.service == "orchestration" && endpoint.interface == "public")
}

/// The catalog's name for the service that an address belongs to.
fn service_of<'a>(about: &BlockerContext<'a>, callback: &Callback) -> Option<&'a str> {
    let source = callback.source.as_str();
    if source.starts_with("Heat's") {
        return Some("orchestration");
    } else if source.ends_with("auth_url") {
        return Some("identity");
    } else if source.ends_with("magnum_url") {
        return Some("container-infra");
    }
    // What is left is a signed URL, of heat-api-cfn or of Swift.
    let poll = about.guest.and_then(Guest::polling);
    let mut ways = about.wait.and_then(|wait| wait.way_back.as_ref()).into_iter().chain(poll);
    let transport = &ways.find(|way| way.callbacks.contains(callback))?.transport;
    let written = about.waiting.resource.real_type();
    if transport.contains("CFN") || written == "AWS::CloudFormation::WaitCondition" {
        Some("cloudformation")
    } else if transport.contains("TEMP_URL") || written == "OS::Heat::SwiftSignal" {
        Some("object-store")
    } else {
        None
    }
}

fn list_endpoints(about: &BlockerContext, callback: &Callback) -> String {
    match service_of(about, callback) {
        Some(service) => openstack("endpoint list --service", service),
        None => "openstack endpoint list".to_owned(),
    }
}

pub(super) fn is_called_directly(parameters: &Parameters, callback: &Callback) -> bool {
    !is_loopback(&callback.origin) && !goes_by_proxy(parameters, &callback.origin)
}

pub(super) fn given(callback: &Callback) -> String {
    format!("{} is {}", callback.source, callback.origin)
}

pub(super) fn subnets<'a>(about: &BlockerContext<'a>) -> impl Iterator<Item = &'a Subnet> + Clone {
    subnets_of(about.guest)
}

fn subnets_of(guest: Option<&Guest>) -> impl Iterator<Item = &Subnet> + Clone {
    guest.into_iter().flat_map(|guest| &guest.subnets).map(|subnet| &**subnet)
}

fn is_loopback(origin: &Origin) -> bool {
    let name = origin.host.trim_end_matches('.');
    let by_name = matches!(name, "localhost" | "localhost.localdomain") || name.ends_with(".localhost");
    origin.address().map_or(by_name, |address| address.to_canonical().is_loopback() || address.is_unspecified())
}

fn goes_by_proxy(parameters: &Parameters, origin: &Origin) -> bool {
    let is_exempt = |entry: &Text| {
        let domain = entry.trim_start_matches(['*', '.']).to_lowercase();
        let in_range =
            entry.parse::<ipnet::IpNet>().is_ok_and(|range| origin.address().is_some_and(|ip| range.contains(&ip)));
        *entry == "*" || origin.host == &*domain || origin.host.ends_with(&format!(".{domain}")) || in_range
    };
    parameters.has_proxy && !parameters.no_proxy.iter().any(is_exempt)
}

fn loopback(callback: &Callback, list_endpoints: &str) -> Option<Cause> {
    is_loopback(&callback.origin).then(|| {
        let summary =
            format!("The guest was told to call {}, which inside the guest is the guest itself.", callback.origin.host);
        cause(CauseId::CallbackLoopback, Likely, summary, vec![given(callback)], list_endpoints.to_owned())
    })
}

fn unresolvable(around: &Surroundings, callback: &Callback) -> Option<Cause> {
    let name = callback.origin.host.trim_end_matches('.');
    let is_private = name.rsplit_once('.').is_none_or(|(_, ending)| PRIVATE_ENDINGS.contains(&ending));
    if callback.origin.address().is_some() || !is_private {
        return None;
    }
    let (resolvers, source, next): (Vec<IpAddr>, _, _) = match around.subnets().next() {
        // A subnet that names no resolver hands out Neutron's own, which may know the name.
        Some(_) if around.subnets().any(|subnet| subnet.resolvers.is_empty()) => return None,
        Some(first) => (
            around.subnets().flat_map(|subnet| subnet.resolvers.iter().copied()).collect(),
            format!("subnet {} hands out", first.id),
            openstack("subnet show", &first.id),
        ),
        None => (around.parameters.resolvers.clone(), around.resolvers_from.to_owned(), around.show_resolvers.clone()),
    };
    let resolvers: Vec<String> = resolvers.iter().map(ToString::to_string).collect();
    let list = resolvers.join(", ");
    let why = match resolvers.len() {
        0 => return None,
        1 => format!("its only resolver, {list}, is public"),
        _ => format!("its resolvers, {list}, are all public"),
    };
    resolvers.iter().all(|resolver| PUBLIC_RESOLVERS.contains(&resolver.as_str())).then(|| {
        let summary = format!("The guest cannot resolve \"{name}\": {why}.");
        cause(CauseId::CallbackUnresolvable, Likely, summary, vec![given(callback), format!("{source} {list}")], next)
    })
}

fn inside_subnet(around: &Surroundings, callback: &Callback, list_endpoints: &str) -> Option<Cause> {
    let address = callback.origin.address()?;
    let (cidr, source) = if around.subnets().next().is_some() {
        let mut holding = around.subnets().filter(|subnet| subnet.cidr.contains(&address));
        let subnet = holding.clone().next()?;
        // Only a route more specific than the subnet itself wins over it.
        let mut routes = around.subnets().flat_map(|subnet| &subnet.host_routes);
        let is_routed = routes.any(|route| route.contains(&address) && route.prefix_len() > subnet.cidr.prefix_len());
        let guest = around.guest?;
        let is_vacant = guest.vacant.as_ref().is_none_or(|vacant| vacant.contains(&address));
        if is_routed || holding.any(|subnet| subnet.is_provider) || guest.neighbours.contains(&address) || !is_vacant {
            return None;
        }
        (subnet.cidr, format!("subnet {} is {}, and no port on it holds {address}", subnet.id, subnet.cidr))
    } else {
        let cidr = around.parameters.subnet.filter(|cidr| cidr.contains(&address))?;
        (cidr, format!("{} is {cidr}", around.range_from))
    };
    let summary =
        format!("{address} lies inside the guest's own subnet {cidr}, so it never uses its router to get there.");
    Some(cause(
        CauseId::CallbackInsideGuestSubnet,
        Likely,
        summary,
        vec![given(callback), source],
        list_endpoints.to_owned(),
    ))
}

fn no_route(around: &Surroundings, callback: &Callback) -> Option<Cause> {
    let may_reach = |subnet: &Subnet| {
        subnet.exit == Exit::Open
            || traffic::may_skip_gateway(subnet, &callback.origin)
            || traffic::may_be_behind_router(subnet, &callback.origin)
    };
    let subnet = around.subnets().next().filter(|_| !around.subnets().any(may_reach))?;
    let (why, next) = match &subnet.exit {
        Exit::ClosedRouter(router) => ("its router has no external gateway", openstack("router show", router)),
        Exit::NoGateway => ("it has no gateway", openstack("subnet show", &subnet.id)),
        Exit::NoRouter | Exit::Open => {
            ("no router is attached to it", openstack("port list --network", &subnet.network_id))
        }
    };
    let summary = format!("Nothing leads out of the guest's subnet {}: {why}.", subnet.cidr);
    Some(cause(CauseId::NoRouteOut, Likely, summary, vec![given(callback)], next))
}

fn internal_endpoint(about: &BlockerContext, callback: &Callback) -> Option<Cause> {
    let catalog = &about.context.observation.evidence.catalog;
    let matching = catalog.iter().filter(|endpoint| endpoint.origin == callback.origin);
    if matching.clone().any(|endpoint| endpoint.interface == "public") {
        return None;
    }
    // Several services may share a host and port.
    let service = service_of(about, callback);
    let inner = matching.min_by_key(|endpoint| Some(endpoint.service.as_str()) != service)?;
    let public = catalog.iter().find(|public| {
        public.interface == "public" && (&public.service, &public.region) == (&inner.service, &inner.region)
    })?;
    let summary = format!(
        "The guest was given the {} {} endpoint, which guests can rarely reach.",
        inner.interface, inner.service
    );
    let evidence = vec![given(callback), format!("the public endpoint is {}", public.origin)];
    Some(cause(
        CauseId::CallbackInternalEndpoint,
        Likely,
        summary,
        evidence,
        openstack("endpoint list --service", &inner.service),
    ))
}

fn region_missing(way: &CallbackRoute, catalog: &[Endpoint]) -> Option<Cause> {
    let region = way.region.as_ref().filter(|_| way.uses_catalog)?;
    let mut regions: Vec<&str> = public_heat(catalog).map(|endpoint| endpoint.region.as_str()).collect();
    regions.sort_unstable();
    regions.dedup();
    // Heat names no region by default, and an agent then takes the first endpoint that it finds.
    let has_no_choice = region.is_empty() && regions.len() == 1;
    if regions.is_empty() || regions.contains(&region.as_str()) || has_no_choice {
        return None;
    }
    let summary = match region.as_str() {
        "" => "The guest may call another region's Heat: heat.conf lacks region_name_for_services.".to_owned(),
        _ => format!("The guest was told to find Heat in region \"{region}\", which has no public Heat endpoint."),
    };
    let evidence = vec![format!("Heat has public endpoints in: {}", regions.join(", "))];
    let next = openstack("endpoint list --service", "orchestration");
    Some(cause(CauseId::CallbackRegionMissing, Likely, summary, evidence, next))
}

/// Only `likely`: the probe shows what this host sees, and the guest's path and trust may differ.
pub(super) fn failed_probe(probes: &[Probe], callback: &Callback) -> Option<Cause> {
    let probe = probes.iter().find(|probe| probe.origin == callback.origin)?;
    let (id, what) = match probe.is_tls_fault {
        true => (CauseId::CallbackTls, "fails its TLS check from here"),
        false => (CauseId::CallbackServiceDown, "is down, as seen from here"),
    };
    let summary = format!("{}, which the guest must call, {what}.", probe.origin);
    let next = format!("curl -v {}", shell_word(&format!("{}/", probe.origin)));
    Some(cause(id, Likely, summary, vec![probe.detail.to_string(), given(callback)], next))
}

/// Magnum hides `openstack_ca`, so a cluster that was given the CA looks the same. One guest that got through clears it.
fn private_ca(about: &BlockerContext, callback: &Callback) -> Option<Cause> {
    let (observation, origin) = (about.context.observation, &callback.origin);
    let verifies = observation.stack.parameters.labels.as_ref().is_some_and(|labels| labels.verifies_ca);
    let is_trusted = about.context.has_deployed || about.blocker.others_answered_at.is_some();
    (verifies && !is_trusted && observation.evidence.private_cas.contains(origin)).then(|| {
        let summary =
            format!("{origin} has a certificate from a private CA, which the guest trusts only if it was given it.");
        let evidence = vec!["no public CA vouches for it, and parameter verify_ca is true".to_owned(), given(callback)];
        cause(CauseId::CallbackTls, Likely, summary, evidence, format!("curl -v {}", shell_word(&format!("{origin}/"))))
    })
}
