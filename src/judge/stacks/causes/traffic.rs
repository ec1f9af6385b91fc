//! Does Neutron let the guest's traffic out? One way that may work is enough to clear it.

use super::callbacks::{given, subnets};
use super::{BlockerContext, cause, openstack};
use crate::model::cause::Confidence::{Likely, Observed};
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::{Callback, EgressRule, Exit, Origin, Port, Subnet};

/// What stops the traffic on one way out.
struct Block {
    /// An `admin_state_up` that is false. Everything else is inferred.
    is_disabled: bool,
    why: String,
    evidence: String,
    next: String,
}

/// The guest may get there without its subnet's gateway.
pub(super) fn may_skip_gateway(subnet: &Subnet, origin: &Origin) -> bool {
    match origin.address() {
        Some(address) => subnet.host_routes.iter().chain([&subnet.cidr]).any(|range| range.contains(&address)),
        None => subnet.is_provider || !subnet.host_routes.is_empty(),
    }
}

/// It may be on another of the router's subnets. A name can stand for any address.
pub(super) fn may_be_behind_router(subnet: &Subnet, origin: &Origin) -> bool {
    let mut others = subnet.router.iter().flat_map(|router| &router.other_subnets);
    others.any(|range| origin.address().is_none_or(|address| range.contains(&address)))
}

pub(super) fn blocked(about: &BlockerContext, callback: &Callback) -> Option<Cause> {
    on_every_way(about, callback, true)
}

/// Counts only what is switched off.
pub(super) fn disabled(about: &BlockerContext, callback: &Callback) -> Option<Cause> {
    on_every_way(about, callback, false)
}

/// This holds wherever the guest is to call, and through a proxy too.
pub(super) fn all_ports_disabled(about: &BlockerContext) -> Option<Cause> {
    let blocks: Option<Vec<Block>> = about.guest?.ports.iter().map(disabled_port).collect();
    as_cause(about, blocks?, None)
}

/// For a guest that does not exist yet, and so has no port to look at.
pub(super) fn blocked_on(subnet: &Subnet, callback: &Callback) -> Option<Cause> {
    let block = disabled_router(subnet, &callback.origin).filter(|_| leads_to(subnet, &callback.origin))?;
    let summary = format!("No traffic gets out of subnet {}: {}.", subnet.cidr, block.why);
    Some(cause(CauseId::GuestTrafficBlocked, Observed, summary, vec![block.evidence, given(callback)], block.next))
}

fn on_every_way(about: &BlockerContext, callback: &Callback, may_infer: bool) -> Option<Cause> {
    let origin = &callback.origin;
    let mut blocks = Vec::new();
    for port in &about.guest?.ports {
        for subnet in subnets(about).filter(|subnet| port.subnet_ids.contains(&subnet.id) && leads_to(subnet, origin)) {
            let inferred = || {
                let block = down_port(about, port).or_else(|| no_egress(port, subnet, origin));
                block.or_else(|| no_snat(port, subnet, origin)).filter(|_| may_infer)
            };
            blocks.push(disabled_port(port).or_else(|| disabled_router(subnet, origin)).or_else(inferred)?);
        }
    }
    as_cause(about, blocks, Some(callback))
}

fn as_cause(about: &BlockerContext, blocks: Vec<Block>, callback: Option<&Callback>) -> Option<Cause> {
    let first = blocks.first()?;
    // Neutron shows the present, which may differ from when the action ended.
    let is_certain = about.context.run.is_running() && blocks.iter().all(|block| block.is_disabled);
    let summary = format!("The traffic of server {} cannot get out: {}.", about.server_name(), first.why);
    let mut evidence: Vec<String> = blocks.iter().map(|block| block.evidence.clone()).collect();
    evidence.dedup();
    evidence.truncate(super::MAX_EVIDENCE - 1);
    evidence.extend(callback.map(given));
    let confidence = if is_certain { Observed } else { Likely };
    Some(cause(CauseId::GuestTrafficBlocked, confidence, summary, evidence, first.next.clone()))
}

fn leads_to(subnet: &Subnet, origin: &Origin) -> bool {
    let is_same_family = origin.address().is_none_or(|address| address.is_ipv4() == subnet.cidr.addr().is_ipv4());
    is_same_family
        && (subnet.exit == Exit::Open || may_skip_gateway(subnet, origin) || may_be_behind_router(subnet, origin))
}

fn disabled_port(port: &Port) -> Option<Block> {
    port.is_disabled.then(|| Block {
        is_disabled: true,
        why: "its port is disabled".into(),
        evidence: format!("port {} has admin_state_up false", port.id),
        next: openstack("port show", &port.id),
    })
}

fn disabled_router(subnet: &Subnet, origin: &Origin) -> Option<Block> {
    let router = subnet.router.as_ref().filter(|_| !may_skip_gateway(subnet, origin))?;
    let (why, noun, id) = if router.is_disabled {
        ("its router is disabled", "router", &router.id)
    } else {
        ("its router's port is disabled", "port", router.disabled_port.as_ref()?)
    };
    let evidence = format!("{noun} {id} has admin_state_up false");
    Some(Block { is_disabled: true, why: why.into(), evidence, next: openstack(&format!("{noun} show"), id) })
}

fn down_port(about: &BlockerContext, port: &Port) -> Option<Block> {
    let guest = about.guest?;
    // The port of a server that is not running is down as a result.
    let is_running = guest.nova.as_ref().is_some_and(|nova| nova.status == "ACTIVE" && nova.task.is_none());
    (port.is_down && is_running && guest.host_down.is_none()).then(|| Block {
        is_disabled: false,
        why: "its port is down".into(),
        evidence: format!("port {} is DOWN, though the server is ACTIVE", port.id),
        next: openstack("port show", &port.id),
    })
}

fn no_egress(port: &Port, subnet: &Subnet, origin: &Origin) -> Option<Block> {
    let groups = port.security_groups.as_ref()?;
    let lets_out = |rule: &EgressRule| {
        (rule.ports.0..=rule.ports.1).contains(&origin.port)
            && rule.to.addr().is_ipv4() == subnet.cidr.addr().is_ipv4()
            && origin.address().is_none_or(|address| rule.to.contains(&address))
    };
    if groups.iter().flat_map(|group| &group.egress).any(lets_out) {
        return None;
    }
    let ids: Vec<&str> = groups.iter().map(|group| group.id.as_str()).collect();
    let (evidence, next) = match ids.first() {
        Some(first) => (
            format!("port {} has only these security groups: {}", port.id, ids.join(", ")),
            openstack("security group rule list --egress", first),
        ),
        None => {
            (format!("port {} has port security on, and no security group", port.id), openstack("port show", &port.id))
        }
    };
    let why = format!("no security group rule lets it reach {origin}");
    Some(Block { is_disabled: false, why, evidence, next })
}

fn no_snat(port: &Port, subnet: &Subnet, origin: &Origin) -> Option<Block> {
    let router = subnet.router.as_ref().filter(|router| router.lacks_snat)?;
    let must_go_outside = !may_skip_gateway(subnet, origin) && !may_be_behind_router(subnet, origin);
    (must_go_outside && port.has_floating_ip == Some(false)).then(|| Block {
        is_disabled: false,
        why: "its router has SNAT off, and it has no floating IP".into(),
        evidence: format!("router {} has enable_snat false, and {} is a private range", router.id, subnet.cidr),
        next: openstack("router show", &router.id),
    })
}
