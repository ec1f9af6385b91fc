//! Reads what a guest would be given before there is one: the catalog, a subnet, Magnum's templates.

use std::net::IpAddr;

use super::{Gaps, Watcher};
use crate::cloud::cluster_templates::{self, MAX_LISTED, Template};
use crate::cloud::{Error, Fault, Result, if_found, neutron};
use crate::model::observation::{Guest, Origin};
use crate::model::preflight::{PlannedGuest, Prospects, TargetKind};
use crate::model::search::{Query, Subject};
use crate::text::{Text, is_uuid};

/// Each becomes a series, and may cost requests to Neutron.
const MAX_PUBLIC: usize = 200;

impl Watcher {
    /// Adds the catalog that these guests would be given.
    pub async fn prospects(&self, guests: Vec<PlannedGuest>) -> Result<Prospects> {
        let token = self.cloud.token().await?;
        let mut probes = Vec::new();
        if self.settings.evidence.probe {
            let public = token.catalog.iter().filter(|it| it.interface == "public" && it.region == token.region);
            probes = self.probe(&token, &public.map(|it| it.origin.clone()).collect::<Vec<Origin>>()).await;
        }
        let (region, catalog) = (token.region.clone(), token.catalog.clone());
        Ok(Prospects { read_at: self.now(), region, catalog, probes, guests, unchecked: Vec::new() })
    }

    pub async fn public_templates(&self) -> Result<Prospects> {
        let (templates, is_cut) = cluster_templates::list(&self.cloud, |template| template.is_on_offer).await?;
        let mut gaps = Gaps::default();
        if is_cut || templates.len() > MAX_PUBLIC {
            gaps.add(
                "the newest templates",
                format_args!("there are over {MAX_PUBLIC} public ones, or {MAX_LISTED} in all"),
            );
        }
        let mut guests = Vec::new();
        for template in templates.into_iter().take(MAX_PUBLIC) {
            guests.push(self.guest_of(template).await);
        }
        Ok(Prospects { unchecked: gaps.sentences, ..self.prospects(guests).await? })
    }

    /// By the template's name or id.
    pub async fn guest_of_template(&self, given: &str) -> Result<PlannedGuest> {
        if is_uuid(given)
            && let Some(template) = if_found(cluster_templates::show(&self.cloud, &given.to_lowercase()).await)?
        {
            return Ok(self.guest_of(template).await);
        }
        let (all, _) = cluster_templates::list(&self.cloud, |_| true).await?;
        let named: Vec<&Template> = all.iter().filter(|template| template.name == given).collect();
        if let [only] = named[..] {
            return Ok(self.guest_of(only.clone()).await);
        }
        let candidates = all.iter().map(|it| (Subject::new(&it.id, &it.name), format!("{:?}", it.name)));
        let near = Query::parse(given).map(|query| query.near_misses(candidates)).unwrap_or_default();
        let advice = match near.first() {
            Some(name) => format!("did you mean {name}?"),
            None => "`openstack coe cluster template list` lists them".to_owned(),
        };
        Err(not_one("cluster template", given, named.iter().map(|template| template.id.clone()).collect(), &advice))
    }

    /// By the subnet's name or id.
    pub async fn guest_on_subnet(&self, given: &str) -> Result<PlannedGuest> {
        let mut gaps = Gaps::default();
        let placed = self.place(given, &mut gaps).await?;
        let subnet = &placed.subnets[0];
        Ok(PlannedGuest {
            kind: TargetKind::Subnet,
            id: subnet.id.clone(),
            name: subnet.cidr.to_string().into(),
            placed: Some(placed),
            unchecked: gaps.sentences,
            ..PlannedGuest::default()
        })
    }

    async fn guest_of(&self, template: Template) -> PlannedGuest {
        let Template { id, name, uses_heat, network, subnet, parameters, .. } = template;
        let (mut gaps, mut placed) = (Gaps::default(), None);
        if let Some(subnet) = subnet {
            let read = self.place(&subnet, &mut gaps).await;
            placed = gaps.take("its fixed_subnet", read);
        } else if network.is_some() {
            gaps.add("its network", "it has a fixed_network and no fixed_subnet; try `preflight --subnet`");
        } else if parameters.subnet.is_none() {
            gaps.add("its range", "the label fixed_subnet_cidr is not a range such as 10.0.0.0/24");
        }
        let kind = if uses_heat { TargetKind::HeatTemplate } else { TargetKind::ClusterApiTemplate };
        PlannedGuest { kind, id, name, parameters, placed, unchecked: gaps.sentences, met_outage: gaps.has_outage }
    }

    async fn place(&self, given: &str, gaps: &mut Gaps) -> Result<Guest> {
        let missing = |ids| not_one("subnet", given, ids, "`openstack subnet list` lists them");
        let ids = if is_uuid(given) {
            vec![given.to_lowercase().into()]
        } else {
            neutron::subnets_named(&self.cloud, given).await?
        };
        let [id] = &ids[..] else { return Err(missing(ids)) };
        let token = self.cloud.token().await?;
        let public = token.catalog.iter().filter(|endpoint| endpoint.interface == "public");
        let mut addresses: Vec<IpAddr> = public.filter_map(|endpoint| endpoint.origin.address()).collect();
        addresses.sort_unstable();
        addresses.dedup();
        if_found(self.imagine_guest_on(id, &addresses, gaps).await)?.ok_or_else(|| missing(Vec::new()))
    }
}

/// For a name that nothing has, or that all of `ids` have.
fn not_one(noun: &str, given: &str, ids: Vec<Text>, advice: &str) -> Error {
    const MAX_SHOWN: usize = 10;
    let message = match ids.len() {
        0 => format!("found no {noun} {given:?}; {advice}"),
        count => {
            format!("{count} {noun}s are named {given:?}; give an id: {}", ids[..count.min(MAX_SHOWN)].join(", "))
        }
    };
    Error::new(Fault::NotFound, message)
}
