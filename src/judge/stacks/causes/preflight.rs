//! The rules for the way back, applied to a guest that does not exist yet.

use super::callbacks::{self, Surroundings};
use super::{MAX_EVIDENCE, magnum, openstack, traffic};
use crate::model::cause::Cause;
use crate::model::observation::{Callback, Origin};
use crate::model::preflight::{PlannedGuest, Preflight, Prospects, Target, TargetKind};
use crate::model::report::SCHEMA;
use crate::text::Text;

/// A service's type in the catalog, and its name.
type Service = (&'static str, &'static str);

const KEYSTONE: Service = ("identity", "Keystone");
const HEAT: Service = ("orchestration", "Heat");
const CFN: Service = ("cloudformation", "heat-api-cfn");
const MAGNUM: Service = ("container-infra", "Magnum");
const PUBLIC_ENDPOINT: &str = "public endpoint";

pub fn preflight(prospects: &Prospects) -> Preflight {
    Preflight {
        schema: SCHEMA,
        checked_at: prospects.read_at,
        targets: prospects.guests.iter().map(|guest| target(guest, prospects)).collect(),
        unchecked: prospects.unchecked.clone(),
    }
}

fn services(kind: TargetKind) -> &'static [Service] {
    match kind {
        TargetKind::Network | TargetKind::Subnet => &[KEYSTONE, HEAT, CFN],
        TargetKind::HeatTemplate => &[KEYSTONE, HEAT, MAGNUM],
        // Its cloud controller logs in, and no node is ready until it has.
        TargetKind::ClusterApiTemplate => &[KEYSTONE],
    }
}

fn target(guest: &PlannedGuest, prospects: &Prospects) -> Target {
    let PlannedGuest { kind, id, name, unchecked, .. } = guest.clone();
    let mut target = Target { kind, id, name, unchecked, ..Target::default() };
    for &(service, called) in services(kind) {
        let Some(origin) = public_origin(service, prospects) else {
            // Many clouds do without heat-api-cfn.
            if service != CFN.0 {
                let gap = format!("{called} (the catalog has no public endpoint for it in {})", prospects.region);
                target.unchecked.push(gap.into());
            }
            continue;
        };
        target.calls.push(format!("{called} at {origin}").into());
        let callback = Callback { source: format!("{called}'s {PUBLIC_ENDPOINT}").into(), origin };
        let probed = callbacks::failed_probe(&prospects.probes, &callback);
        for cause in faults(guest, &callback, service).into_iter().chain(probed) {
            add(&mut target.findings, cause, &callback);
        }
    }
    let labels = guest.parameters.labels.as_ref();
    target.findings.extend(labels.and_then(|labels| magnum::of_labels(labels, show_template(guest, "labels"))));
    target.findings.sort_by_key(|cause| cause.id);
    target
}

fn public_origin(service: &str, prospects: &Prospects) -> Option<Origin> {
    let mut public = prospects.catalog.iter().filter(|it| it.service == service && it.interface == "public");
    let in_region = public.clone().find(|endpoint| endpoint.region == prospects.region);
    // Regions often share one Keystone.
    in_region.or_else(|| public.next().filter(|_| service == KEYSTONE.0)).map(|endpoint| endpoint.origin.clone())
}

fn faults(guest: &PlannedGuest, callback: &Callback, service: &str) -> Vec<Cause> {
    let (placed, parameters) = (guest.placed.as_ref(), &guest.parameters);
    let list_endpoints = openstack("endpoint list --service", service);
    let (resolvers_from, range_from, show_resolvers) = match guest.kind {
        TargetKind::Network | TargetKind::Subnet => ("the guest uses", "the guest's range", list_endpoints.clone()),
        TargetKind::HeatTemplate | TargetKind::ClusterApiTemplate => (
            "the template's dns_nameserver is",
            "the label fixed_subnet_cidr, or its default,",
            show_template(guest, "dns_nameserver"),
        ),
    };
    let around = Surroundings { guest: placed, parameters, resolvers_from, range_from, show_resolvers };
    let mut faults = around.faults(callback, &list_endpoints);
    if callbacks::is_called_directly(parameters, callback) {
        faults.extend(placed.and_then(|placed| traffic::blocked_on(placed.subnets.first()?, callback)));
    }
    faults
}

fn show_template(guest: &PlannedGuest, field: &str) -> String {
    openstack(&format!("coe cluster template show -c {field}"), &guest.id)
}

/// One finding for each id, which names every endpoint that it is about.
fn add(findings: &mut Vec<Cause>, cause: Cause, callback: &Callback) {
    match findings.iter_mut().find(|known| known.id == cause.id) {
        Some(known) if known.evidence.len() < MAX_EVIDENCE => {
            let last = known.evidence.iter().rposition(|line| line.contains(PUBLIC_ENDPOINT));
            known.evidence.insert(last.map_or(0, |at| at + 1), Text::from(callbacks::given(callback)));
        }
        Some(_) => {}
        None => findings.push(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cause::CauseId::{self, *};
    use crate::model::observation::{Endpoint, Exit, Guest, Labels, Router, Subnet};

    const REFERENCE: [&str; 3] = ["http://controller:5000", "http://10.0.0.10:8004", "http://10.0.0.10:9511"];
    const SOUND: [&str; 3] = ["https://id.example.com", "https://heat.example.com", "https://magnum.example.com"];

    fn judged(urls: &[&str], guest: PlannedGuest) -> Target {
        let endpoint = |((service, _), url): (Service, &&str)| Endpoint {
            service: service.into(),
            interface: "public".into(),
            region: "RegionOne".into(),
            origin: Origin::of(url).unwrap(),
        };
        let catalog = [KEYSTONE, HEAT, MAGNUM].into_iter().zip(urls).map(endpoint).collect();
        target(&guest, &Prospects { region: "RegionOne".into(), catalog, ..Prospects::default() })
    }

    fn ids(target: &Target) -> Vec<CauseId> {
        target.findings.iter().map(|cause| cause.id).collect()
    }

    fn template(kind: TargetKind) -> PlannedGuest {
        PlannedGuest { kind, ..PlannedGuest::with_magnums_defaults() }
    }

    #[test]
    fn the_reference_cloud_has_both_faults_and_a_sound_one_has_none() {
        let reference = judged(&REFERENCE, template(TargetKind::HeatTemplate));
        assert_eq!(ids(&reference), [CallbackUnresolvable, CallbackInsideGuestSubnet]);
        let sources: Vec<_> = reference.findings[1].evidence.iter().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(sources, ["Heat's", "Magnum's", "the"]);
        let sound = judged(&SOUND, template(TargetKind::HeatTemplate));
        assert_eq!((ids(&sound), sound.unchecked.len(), sound.calls.len()), (vec![], 0, 3));
    }

    #[test]
    fn cluster_api_needs_keystone_and_not_heat() {
        assert_eq!(ids(&judged(&REFERENCE, template(TargetKind::ClusterApiTemplate))), [CallbackUnresolvable]);
        assert_eq!(ids(&judged(&[SOUND[0], REFERENCE[1]], template(TargetKind::ClusterApiTemplate))), []);
    }

    #[test]
    fn a_proxy_clears_the_addresses_but_not_the_labels() {
        let mut guest = template(TargetKind::HeatTemplate);
        let labels =
            Labels { kube_tag: "v1.26.8".into(), container_runtime: "host-docker".into(), ..Labels::default() };
        (guest.parameters.has_proxy, guest.parameters.labels) = (true, Some(Box::new(labels)));
        assert_eq!(ids(&judged(&REFERENCE, guest)), [MagnumMisconfigured]);
    }

    #[test]
    fn a_subnet_needs_a_router_that_is_switched_on() {
        let on = |subnet: Subnet| {
            let placed = Some(Guest { subnets: vec![subnet.into()], ..Guest::default() });
            ids(&judged(&SOUND, PlannedGuest { kind: TargetKind::Subnet, placed, ..PlannedGuest::default() }))
        };
        let router = Some(Router { is_disabled: true, ..Router::default() });
        assert_eq!(on(Subnet::default()), []);
        assert_eq!(on(Subnet { exit: Exit::NoRouter, ..Subnet::default() }), [NoRouteOut]);
        assert_eq!(on(Subnet { router, ..Subnet::default() }), [GuestTrafficBlocked]);
    }

    #[test]
    fn a_heat_with_no_public_endpoint_is_unchecked_and_not_fine() {
        let target = judged(&SOUND[..1], PlannedGuest::with_magnums_defaults());
        assert_eq!(target.unchecked, ["Heat (the catalog has no public endpoint for it in RegionOne)"]);
    }
}
