//! What is known of one server and the guest inside it.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CallbackRoute, Endpoint, Mark, Port, Subnet, Wait};
use crate::model::cause::CauseId;
use crate::model::status::Status;
use crate::text::Text;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guest {
    /// The name of its resource, if it is in this tree.
    pub resource_name: Option<Text>,
    pub nova: Option<NovaServer>,
    /// Heat made it in Nova, and Nova no longer has it.
    pub is_gone: bool,
    pub host_down: Option<HostDown>,
    pub agent: Option<Agent>,
    pub deployments: Vec<Deployment>,
    /// The transport of the last signal that came back from it.
    pub answered_by: Option<Text>,
    /// The config from which `answered_by` was read.
    #[serde(skip)]
    pub answered_config_id: Option<Text>,
    pub ports: Vec<Port>,
    pub subnets: Vec<Arc<Subnet>>,
    /// Callback addresses inside its subnets that a port there really holds.
    pub neighbours: Vec<IpAddr>,
    /// Those that nothing holds. None in the first recordings, where that is true of every other address.
    pub vacant: Option<Vec<IpAddr>>,
    /// The known phrases in its console's latest boot.
    pub console: Vec<ConsolePhrase>,
    pub boot: BootSigns,
    pub calls: Option<AgentCalls>,
    pub traffic: Option<Traffic>,
    /// A wait condition that it alone can have completed, by name, and when.
    pub signalled: Option<(Text, Option<Time>)>,
}

/// What the console's latest boot shows to have worked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BootSigns {
    pub has_booted: bool,
    pub has_metadata: bool,
}

/// The counters of all of a guest's interfaces together. A hard reboot or a migration sets them back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub at: Time,
    pub interfaces: usize,
    pub received_bytes: u64,
    pub sent_packets: u64,
    /// Since the read before this one.
    pub bytes_per_second: Option<u64>,
}

impl Traffic {
    /// DHCP, metadata and a network's broadcasts stay well below this.
    const BOOTS_WORTH: u64 = 16 << 20;

    pub fn is_more_than_a_boots(&self) -> bool {
        self.received_bytes > Self::BOOTS_WORTH
    }

    pub fn after(self, before: Option<Self>) -> Self {
        let Some(before) = before else { return self };
        let gained = self.received_bytes.checked_sub(before.received_bytes);
        let rate = gained.map(|bytes| bytes.checked_div(self.at.since(before.at).as_secs()));
        Self { bytes_per_second: rate.and_then(|rate| rate.or(before.bytes_per_second)), ..self }
    }
}

impl Guest {
    /// The newest deployment that it has answered, in any action.
    pub fn last_answer(&self) -> Option<&Deployment> {
        self.deployments.iter().filter(|record| record.answered).max_by_key(|record| record.changed_at)
    }

    pub fn polling(&self) -> Option<&CallbackRoute> {
        match &self.agent {
            Some(Agent::Polls(way)) => Some(way),
            _ => None,
        }
    }

    /// Nothing is known to have come from it, ever.
    pub fn is_silent(&self) -> bool {
        self.last_answer().is_none() && self.signalled.is_none() && !self.calls.is_some_and(|calls| calls.shows_any())
    }

    /// The endpoint by which it is to signal, and its image.
    pub fn marks(&self, wait: &Wait, catalog: &[Endpoint], region: &Text) -> Vec<Mark> {
        let endpoint = wait.way_back.as_ref().and_then(|way| {
            let heat = way.heat_endpoints(catalog, region).first().map(|heat| &heat.origin);
            heat.or(way.callbacks.first().map(|callback| &callback.origin)).cloned()
        });
        let image = self.nova.as_ref().and_then(|nova| nova.image.clone());
        endpoint.map(Mark::Endpoint).into_iter().chain(image.map(Mark::Image)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NovaServer {
    pub name: Text,
    pub status: Text,
    pub task: Option<Text>,
    pub host: Option<Text>,
    pub fault: Option<Text>,
    pub last_action: Option<(Text, Time)>,
    /// None if it boots from a volume.
    pub image: Option<Text>,
    /// Read only for a server that Heat is trying to change.
    pub is_locked: bool,
}

/// Nova counts the compute service of the server's host as down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostDown {
    pub last_report: Option<Time>,
    /// It is one of several hosts, and all are down. That points at the broker or nova-conductor instead.
    pub are_all_down: bool,
}

/// Whether Heat set the server up to fetch deployments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    NotConfigured,
    Polls(CallbackRoute),
}

/// Heat's record of one deployment on a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: Text,
    pub config_id: Text,
    pub status: Status,
    /// A signal came back, of success or failure.
    pub answered: bool,
    /// When the wait began or, once answered, ended.
    pub changed_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsolePhrase {
    pub cause: CauseId,
    /// The signature's own words, never the console's.
    pub phrase: Text,
}

/// What the access logs show of an agent's polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentCalls {
    /// The last poll that Heat answered.
    pub last: Option<Time>,
    pub before_last: Option<Time>,
    /// Set if the logs cover every API node: the time from which they do.
    pub covered_from: Option<Time>,
    /// The last poll that got an error, and its HTTP status.
    pub refused: Option<(Time, u16)>,
    /// Some poll's line had no time or no status that could be read.
    pub has_unreadable: bool,
}

impl AgentCalls {
    pub fn shows_any(&self) -> bool {
        self.last.is_some() || self.refused.is_some() || self.has_unreadable
    }
}
