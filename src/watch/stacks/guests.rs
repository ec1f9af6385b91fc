//! Gathers the evidence about what a stack waits for. A read that fails keeps its last value, and is noted.

mod conditions;
mod inside;
mod network;
mod replaced;
mod senders;
mod shared;
mod subnets;

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

pub(super) use self::shared::SharedReads;
use super::access_log::Request;
use super::sample::Located;
use super::{Gaps, Watcher, each};
use crate::cloud::heat::{Listed, Metadata, StackRef};
use crate::cloud::octavia::Octavia;
use crate::cloud::{Result, cinder, if_found, neutron, nova};
use crate::model::observation::{
    Branch, CallbackRoute, Deployment, Guest, NovaServer, Observation, Origin, Resource, Wait,
};
use crate::model::report::Kind;
use crate::model::status::Status;
use crate::text::Text;

/// What the stack waits for from one server.
#[derive(Clone, Copy, Default)]
struct Awaited {
    deploys: bool,
    /// Any signal, a deployment's or a wait condition's.
    signals: bool,
    /// Nova is to attach a volume to it, or detach one.
    attachment: bool,
}

/// What is known when the evidence is gathered.
struct EvidenceReader<'a> {
    watcher: &'a Watcher,
    observation: &'a Observation,
    row: &'a Listed,
    by_physical_id: HashMap<&'a Text, Located<'a>>,
    /// False when Heat's events show that none of its records has changed.
    reread_heat: bool,
}

impl Watcher {
    pub(super) async fn add_evidence(
        &self,
        observation: &mut Observation,
        row: &Listed,
        reread_heat: bool,
        gaps: &mut Gaps,
    ) {
        Box::pin(self.add_replaced_deployments(observation, reread_heat, gaps)).await;
        let run = &observation.run;
        let blockers = self.waits_to_look_into(run, gaps);
        let mut by_physical_id = HashMap::new();
        run.root.visit(&mut |place| {
            if let Some(id) = &place.resource.physical_id {
                by_physical_id.insert(id, (place.branch, place.resource));
            }
        });
        if blockers.is_empty() {
            // A rolled-back stack's guests are gone, and what we last knew of them still explains its failure.
            if observation.earlier.is_none() {
                observation.evidence.guests.clear();
            }
            self.note_guests(observation);
            return;
        }
        let reader = EvidenceReader { watcher: self, observation, row, by_physical_id, reread_heat };
        let (mut waits, guests) = reader.gather(&blockers, gaps).await;
        let is_for_signals = blockers.iter().any(|(_, resource)| resource.kind().waits_on_guest());
        let mut origins = origins(observation, waits.values(), guests.values());
        observation.run.root.change_each(&mut |branch| {
            for resource in &mut branch.resources {
                if let Some(wait) = waits.remove(&(branch.id.clone(), resource.name.clone())) {
                    resource.wait = Some(Box::new(wait));
                }
            }
        });
        let evidence = &mut observation.evidence;
        evidence.guests.retain(|_, _| observation.earlier.is_some());
        evidence.guests.extend(guests.into_iter().map(|(id, guest)| (id, Box::new(guest))));
        if let Some(token) = self.cloud.current_token()
            && is_for_signals
        {
            evidence.catalog = token.catalog.clone();
            if self.settings.evidence.probe {
                evidence.probes = self.probe(&token, &origins).await;
                let heats = token.catalog.iter().filter(|it| it.service == "orchestration" && it.interface == "public");
                origins.extend(heats.filter(|heat| heat.region == token.region).map(|heat| heat.origin.clone()));
                evidence.private_cas = self.private_cas(&token, &origins, &evidence.probes).await;
                if !observation.stack.parameters.labels.as_ref().is_some_and(|labels| labels.verifies_ca) {
                    for origin in &evidence.private_cas {
                        gaps.add(&format!("whether the guest trusts {origin}"), "its certificate is from a private CA");
                    }
                }
            } else {
                gaps.add("Heat's and Keystone's public endpoints", "evidence.probe is off");
            }
        }
        self.note_guests(observation);
        self.add_other_guests(observation);
    }
}

/// Every address that the stack's guests were given.
fn origins<'a>(
    observation: &Observation,
    waits: impl Iterator<Item = &'a Wait>,
    guests: impl Iterator<Item = &'a Guest>,
) -> Vec<Origin> {
    let polls = guests.filter_map(Guest::polling);
    let given = waits.filter_map(|wait| wait.way_back.as_ref()).chain(polls).flat_map(|way| &way.callbacks);
    given
        .map(|callback| callback.origin.clone())
        .chain(observation.stack.parameters.callbacks.iter().map(|callback| callback.origin.clone()))
        .collect()
}

impl<'a> EvidenceReader<'a> {
    /// Returns the waits by stack id and resource name, and the guests by server id.
    async fn gather(
        &self,
        blockers: &[Located<'a>],
        gaps: &mut Gaps,
    ) -> (HashMap<(Text, Text), Wait>, BTreeMap<Text, Guest>) {
        let (mut waits, mut signals) = (Vec::new(), Vec::new());
        for (wait, its_signals, more) in each(blockers.iter().map(|&found| self.wait(found)).collect()).await {
            waits.push(wait);
            signals.push(its_signals);
            gaps.join(more);
        }
        let mut servers: BTreeMap<Text, Awaited> = BTreeMap::new();
        for ((_, resource), wait) in blockers.iter().zip(&waits) {
            let id = if resource.kind() == Kind::Server { &resource.physical_id } else { &wait.server_id };
            for id in id.iter().chain(wait.senders.iter().map(|sender| &sender.id)) {
                let awaited = servers.entry(id.clone()).or_default();
                awaited.deploys |= resource.kind() == Kind::SoftwareDeployment;
                awaited.signals |= resource.kind().waits_on_guest();
                awaited.attachment |= resource.kind() == Kind::Volume;
            }
        }
        let mut guests = BTreeMap::new();
        let reads = servers.iter().map(|(id, &awaited)| self.guest(id, awaited)).collect();
        for (id, (guest, more)) in servers.keys().zip(each(reads).await) {
            guests.insert(id.clone(), guest);
            gaps.join(more);
        }
        for (wait, signals) in waits.iter_mut().zip(signals) {
            conditions::match_signals(wait, signals.as_ref(), &guests);
        }
        let reads =
            blockers.iter().zip(&waits).map(|(&(_, resource), wait)| self.way_back(resource, wait, &guests)).collect();
        for (way, wait) in each(reads).await.into_iter().zip(&mut waits) {
            wait.way_back = gaps.take("how the guest is to signal", way).flatten().or(wait.way_back.take());
        }
        let mut addresses = origins(self.observation, waits.iter(), guests.values());
        addresses.extend(
            self.watcher
                .cloud
                .current_token()
                .iter()
                .flat_map(|token| token.catalog.iter())
                .map(|endpoint| endpoint.origin.clone()),
        );
        let mut addresses: Vec<IpAddr> = addresses.iter().filter_map(Origin::address).collect();
        addresses.sort_unstable();
        addresses.dedup();
        for guest in guests.values_mut() {
            self.find_neighbours(guest, &addresses, gaps).await;
        }
        let keys = blockers.iter().map(|(branch, resource)| (branch.id.clone(), resource.name.clone()));
        (keys.zip(waits).filter(|(_, wait)| *wait != Wait::default()).collect(), guests)
    }

    async fn wait(&self, (branch, resource): Located<'a>) -> (Wait, Option<Metadata>, Gaps) {
        let mut gaps = Gaps::default();
        let cloud = &self.watcher.cloud;
        let mut wait = resource.wait.as_deref().cloned().unwrap_or_default();
        if resource.wait.is_none() && (resource.kind().waits_on_guest() || resource.kind() == Kind::Delay) {
            let why = if resource.name.is_ascii() {
                "Heat did not show its event"
            } else {
                "Heat cannot address a name that is not ASCII"
            };
            gaps.add(&format!("the properties of {}", resource.name), why);
        }
        let own_id = resource.physical_id.as_ref();
        let mut signals = None;
        let object = match resource.kind() {
            Kind::WaitCondition => {
                signals = Box::pin(self.read_condition(branch, &mut wait, &mut gaps)).await;
                None
            }
            Kind::SoftwareDeployment => {
                if wait.server_id.is_none() {
                    wait.server_id = self.server_by_record(branch, own_id, &mut gaps).await;
                }
                wait.signal_refused = self.watcher.refused_signal(&branch.id, &resource.name).await;
                None
            }
            Kind::Other => match neutron::collection_of(resource.real_type()).zip(own_id) {
                Some((collection, id)) => {
                    gaps.take("its state in Neutron", neutron::status(cloud, collection, id).await).flatten()
                }
                None => None,
            },
            Kind::Volume => match wait.object_id.as_ref().or(own_id) {
                Some(id) => gaps.take("the volume", cinder::volume_status(cloud, id).await),
                None => None,
            },
            Kind::LoadBalancer => {
                // A listener, pool or member waits for its balancer to leave PENDING.
                let is_balancer = |other: &&Resource| other.real_type().ends_with("::LoadBalancer");
                let balancer = Some(resource)
                    .filter(is_balancer)
                    .or_else(|| the_only(branch.resources.iter().filter(is_balancer)));
                wait.object_id = balancer.and_then(|balancer| balancer.physical_id.clone()).or(wait.object_id);
                match &wait.object_id {
                    Some(id) => gaps.take("the load balancer", Octavia(cloud).provisioning_status(id).await),
                    None => None,
                }
            }
            _ => None,
        };
        wait.object_status = object.or(wait.object_status);
        (wait, signals, gaps)
    }

    /// For a deployment whose event cannot be read: the server beside it that has its record.
    async fn server_by_record(&self, branch: &Branch, record_id: Option<&Text>, gaps: &mut Gaps) -> Option<Text> {
        let record_id = record_id?;
        let servers = branch.resources.iter().filter(|other| other.real_type().ends_with("Server"));
        for id in servers.filter_map(|server| server.physical_id.as_ref()).take(10).collect::<Vec<_>>() {
            let records = gaps.take("the server's deployments", self.watcher.heat().deployments(id).await)?;
            if records.iter().any(|record| record.id == *record_id) {
                return Some(id.clone());
            }
        }
        None
    }

    async fn way_back(
        &self,
        resource: &Resource,
        wait: &Wait,
        guests: &BTreeMap<Text, Guest>,
    ) -> Result<Option<CallbackRoute>> {
        let records = wait.server_id.as_ref().and_then(|id| guests.get(id)).map_or(&[][..], |guest| &guest.deployments);
        match records.iter().find(|record| Some(&record.id) == resource.physical_id.as_ref()) {
            Some(record) if wait.way_back.is_none() => if_found(self.watcher.heat().way_back(&record.config_id).await),
            _ => Ok(None),
        }
    }

    async fn guest(&self, id: &Text, awaited: Awaited) -> (Guest, Gaps) {
        let (heat, Awaited { deploys, signals, .. }) = (self.watcher.heat(), awaited);
        let mut gaps = Gaps::default();
        let nothing = Guest::default();
        let known = self.observation.evidence.guests.get(id).map_or(&nothing, |known| known);
        let mut guest = known.clone();
        let home = self.by_physical_id.get(id).copied();
        let ask_nova = home.is_none_or(|(_, server)| server.real_type() != "OS::Heat::DeployedServer");
        let metadata_of =
            home.filter(|(_, server)| deploys && known.agent.is_none() && server.real_type().ends_with("Server"));
        let (_, records, metadata, network) = tokio::join!(
            when(ask_nova, Box::pin(self.ask_nova(id, awaited, &mut guest, &mut gaps))),
            when(deploys && (self.reread_heat || known.deployments.is_empty()), heat.deployments(id)),
            async { Some(heat.metadata(&StackRef::from(metadata_of?.0), &metadata_of?.1.name).await) },
            when(signals && ask_nova, Box::pin(self.network(id, known))),
        );
        guest.resource_name = home.map(|(_, server)| server.name.clone());
        if let Some(metadata) = metadata.and_then(|read| gaps.take("the agent's set-up", read)) {
            guest.agent = Some(metadata.agent());
        }
        if let Some((network, more)) = network {
            gaps.join(more);
            if let Some((ports, subnets)) = network {
                if subnets.is_empty() && guest.nova.is_some() {
                    gaps.add(network::WHAT, "Neutron shows no address for it");
                }
                guest.ports = ports;
                guest.subnets = subnets;
            }
        }
        if let Some(records) = records.and_then(|read| gaps.take("the server's deployments", read)) {
            let last_id = last_answer(&records).map(|answer| answer.id.clone());
            guest.deployments = records
                .into_iter()
                .filter(|record| {
                    record.status != Status::Complete
                        || Some(&record.id) == last_id.as_ref()
                        || record.changed_at >= self.observation.run.started_at
                })
                .collect();
        }
        self.find_last_transport(&mut guest, &mut gaps).await;
        if signals {
            guest.signalled = home.and_then(|home| self.condition_completed_by(home));
        }
        if deploys {
            guest.calls = self.watcher.agent_calls(self.poll_of(&guest, home), &mut gaps).await.or(guest.calls);
            self.note_uncounted_polls(&guest, &mut gaps);
        }
        (guest, gaps)
    }

    /// The server, its host, and the signs of life inside it.
    async fn ask_nova(&self, id: &Text, awaited: Awaited, guest: &mut Guest, gaps: &mut Gaps) {
        let cloud = &self.watcher.cloud;
        if let Some(server) = gaps.take("the server", if_found(nova::server(cloud, id).await)) {
            let is_novas = self.by_physical_id.get(id).is_some_and(|(_, server)| server.kind() == Kind::Server);
            guest.is_gone = server.is_none() && (guest.is_gone || guest.nova.is_some() || is_novas);
            // Its last action is another read, and stands until that has been made again.
            let before = guest.nova.take();
            guest.nova = server.map(|server| NovaServer {
                last_action: before
                    .filter(|before| before.status == server.status)
                    .and_then(|before| before.last_action),
                ..server
            });
        }
        if let Some(server) = guest.nova.as_mut().filter(|_| awaited.attachment) {
            server.is_locked = gaps.take("the server's lock", nova::is_locked(cloud, id).await).unwrap_or(false);
        }
        self.look_at_host(guest, gaps).await;
        if awaited.signals {
            self.look_inside(id, guest, gaps).await;
        }
    }

    /// How the access log knows this guest's agent.
    fn poll_of(&self, guest: &Guest, home: Option<Located>) -> Option<Request> {
        let (way, (branch, server)) = (guest.polling()?, home?);
        if way.uses_catalog {
            Some(Request::Poll(self.row.guest_project_id.clone()?, branch.id.clone(), server.name.clone()))
        } else {
            way.access_key.map(Request::CfnPoll)
        }
    }

    async fn find_last_transport(&self, guest: &mut Guest, gaps: &mut Gaps) {
        let Some(config_id) = guest.last_answer().map(|answer| answer.config_id.clone()) else { return };
        if guest.answered_config_id.as_ref() == Some(&config_id) {
            return;
        }
        // Heat deletes a config when its deployment is updated, and asking again would not bring it back.
        let read = if_found(self.watcher.heat().way_back(&config_id).await);
        if let Some(way) = gaps.take("how the guest last signalled", read) {
            guest.answered_by = way.map(|way| way.transport);
            guest.answered_config_id = Some(config_id);
        }
    }

    fn note_uncounted_polls(&self, guest: &Guest, gaps: &mut Gaps) {
        let Some(calls) = guest.calls else { return };
        if calls.has_unreadable {
            gaps.add("the agent's polls", "the access log gives their time or status in an unknown format");
        }
        if let Some((at, status)) = calls.refused
            && at >= self.observation.run.started_at
            && Some(at) > calls.last
        {
            gaps.add("why the agent's last poll failed", format_args!("the access log shows status {status}"));
        }
    }

    async fn look_at_host(&self, guest: &mut Guest, gaps: &mut Gaps) {
        const WHAT: &str = "the compute host";
        let Some(host) = guest.nova.as_ref().and_then(|server| server.host.as_ref()) else {
            // A server that runs is on some host.
            if guest.nova.as_ref().is_some_and(|server| server.status == "ACTIVE") {
                gaps.add(WHAT, "Nova shows it only to an admin");
            }
            guest.host_down = None;
            return;
        };
        if let Some(down) = gaps.take(WHAT, self.watcher.hosts_down().await) {
            guest.host_down = down.get(host).copied();
        }
        if guest.host_down.is_some_and(|down| down.are_all_down) {
            gaps.add(WHAT, "Nova counts every one as down; check nova-conductor and the message broker");
        }
    }
}

fn last_answer(records: &[Deployment]) -> Option<&Deployment> {
    records.iter().filter(|record| record.answered).max_by_key(|record| record.changed_at)
}

async fn when<F: Future>(is_wanted: bool, read: F) -> Option<F::Output> {
    if is_wanted { Some(read.await) } else { None }
}

fn the_only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
