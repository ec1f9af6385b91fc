//! The evidence about a wait condition: its signals, who is to send them, and to what address.

use std::collections::BTreeMap;

use super::EvidenceReader;
use super::senders::{self, Chain};
use crate::cloud::heat::Metadata;
use crate::cloud::if_found;
use crate::model::observation::{Branch, Callback, CallbackRoute, Guest, Wait};
use crate::model::report::{Kind, Sender};
use crate::text::Text;
use crate::time::Time;
use crate::watch::stacks::Gaps;
use crate::watch::stacks::sample::Located;

const MAX_SENDERS: usize = 20;
/// For the daemon, which reads them again and again.
const MAX_SENDERS_SAMPLED: usize = 5;
const MAX_HOLDERS_READ: usize = 3;
const MAX_HANDLES_FOLLOWED: usize = 20;

impl<'a> EvidenceReader<'a> {
    /// Returns the handle's signals, for [`match_signals`].
    pub(super) async fn read_condition(
        &self,
        branch: &'a Branch,
        wait: &mut Wait,
        gaps: &mut Gaps,
    ) -> Option<Metadata> {
        const WHAT: &str = "the signals so far";
        let by_name = |name: &Text| Some((branch, branch.resources.iter().find(|other| other.name == *name)?));
        let by_id = |id: &Text| self.by_physical_id.get(id).copied();
        let Some((home, handle)) = wait.handle.as_ref().and_then(|handle| by_id(handle).or_else(|| by_name(handle)))
        else {
            gaps.add(WHAT, "they are kept in Swift, or in another stack");
            return None;
        };
        let chain = senders::follow(&self.observation.run.root, (home, handle));
        let most = if self.watcher.takes_samples { MAX_SENDERS_SAMPLED } else { MAX_SENDERS };
        let ids = chain.servers.iter().filter_map(|(_, server)| server.physical_id.clone());
        wait.senders = ids.take(most).map(|id| Sender { id, name: None, signalled: None }).collect();
        wait.sender_count = chain.servers.len() as u32;
        if chain.servers.len() > most {
            gaps.add("the other senders", format_args!("only {most} of {} are looked into", chain.servers.len()));
        }
        if handle.real_type().contains("Swift") {
            gaps.add(WHAT, "they are kept in Swift, or in another stack");
            return None;
        }
        // The search is made once for each wait, even if it finds nothing.
        if wait.way_back.is_none() && !wait.senders.is_empty() {
            wait.way_back = self.native_address(&chain, home, gaps).await;
        }
        wait.signal_refused = self.watcher.refused_signal(&home.id, &handle.name).await;
        let metadata = gaps.take(WHAT, self.watcher.heat().metadata(&home.into(), &handle.name).await);
        wait.signals_received = metadata.as_ref().map(Metadata::successes).or(wait.signals_received);
        if wait.signals_received.unwrap_or(0) == 0 {
            self.note_unknown_address(wait, gaps);
        }
        metadata
    }

    /// None if Heat could not be asked.
    async fn native_address(&self, chain: &Chain<'a>, home: &Branch, gaps: &mut Gaps) -> Option<CallbackRoute> {
        let heat = self.watcher.heat();
        for (branch, holder) in chain.holders.iter().take(MAX_HOLDERS_READ) {
            let read = match &holder.physical_id {
                Some(id) if senders::is_config(holder) => heat.handle_address_in_config(id, &home.id).await,
                _ => heat.handle_address_in_properties(&(*branch).into(), &holder.name, &home.id).await,
            };
            let is_outage = read.as_ref().is_err_and(|error| error.is_outage());
            if let Some(origin) = gaps.take("the handle's address", if_found(read)).flatten().flatten() {
                let callbacks = vec![Callback { source: Text::shared("Heat's address in the handle"), origin }];
                return Some(CallbackRoute { callbacks, ..CallbackRoute::default() });
            } else if is_outage {
                return None;
            }
        }
        Some(CallbackRoute::of_native_handle())
    }

    fn note_unknown_address(&self, wait: &Wait, gaps: &mut Gaps) {
        let (Some(way), Some(token)) = (&wait.way_back, self.watcher.cloud.current_token()) else { return };
        if let [public, internal] = way.heat_endpoints(&token.catalog, &self.observation.stack.region)[..] {
            let (public, internal) = (&public.origin, &internal.origin);
            let why = format!("heat.conf's [clients_heat] endpoint_type makes it {public} or {internal}");
            gaps.add("the handle's address", why);
        }
    }

    /// A complete wait condition, beside this server or in the root, whose handle no other server was given.
    pub(super) fn condition_completed_by(&self, (home, server): Located<'a>) -> Option<(Text, Option<Time>)> {
        let root = &self.observation.run.root;
        let homes = [home].into_iter().chain(Some(root).filter(|root| root.id != home.id));
        let all = homes.flat_map(|branch| branch.resources.iter().map(move |resource| (branch, resource)));
        let mut handles = all.filter(|(_, resource)| senders::is_handle(resource)).take(MAX_HANDLES_FOLLOWED);
        handles.find_map(|(branch, handle)| {
            let mut users = branch.resources.iter().filter(|user| handle.required_by.contains(&user.name));
            let done = users.find(|user| user.kind() == Kind::WaitCondition && user.is_complete())?;
            // A server that has been replaced since is not the one that signalled.
            let is_of_this_server = done.ended_at.is_none() || server.began_at <= done.ended_at;
            let is_only_sender = || {
                matches!(senders::follow(root, (branch, handle)).servers[..], [(_, only)] if std::ptr::eq(only, server))
            };
            (is_of_this_server && is_only_sender()).then(|| (done.name.clone(), done.ended_at))
        })
    }
}

/// Says which senders have signalled, as far as the signals tell, and picks the server to name.
pub fn match_signals(wait: &mut Wait, signals: Option<&Metadata>, guests: &BTreeMap<Text, Guest>) {
    let nova = |sender: &Sender| guests.get(&sender.id)?.nova.as_ref();
    for sender in &mut wait.senders {
        sender.name = nova(sender).map(|server| server.name.clone());
    }
    if let Some(signals) = signals {
        let is_named = |sender: &Sender| {
            let is_unique = |name: &&Text| wait.senders.iter().filter(|it| it.name.as_ref() == Some(name)).count() == 1;
            let names = sender.name.as_ref().filter(is_unique).into_iter().chain([&sender.id]);
            names.into_iter().any(|name| signals.has_signal_naming(name))
        };
        let is_alone = wait.sender_count == 1 && signals.successes() > 0;
        let named: Vec<bool> = wait.senders.iter().map(|sender| is_alone || is_named(sender)).collect();
        let are_all_named = named.iter().filter(|&&is_named| is_named).count() as u32 >= signals.successes();
        for (sender, is_named) in wait.senders.iter_mut().zip(named) {
            sender.signalled = (is_named || are_all_named).then_some(is_named);
        }
    }
    let is_active = |sender: &Sender| nova(sender).is_some_and(|server| server.status == "ACTIVE");
    let suspect = wait.senders.iter().min_by_key(|sender| (sender.signalled == Some(true), is_active(sender)));
    wait.server_id = suspect.map(|sender| sender.id.clone()).or(wait.server_id.take());
}
