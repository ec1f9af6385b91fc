//! Nova's view of a server. From microversion 2.3 its show gives an admin the server's user data, so that is asked
//! for only where nothing else will do.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Call, Cloud, Result, Service};
use crate::model::observation::{HostDown, NovaServer, Traffic};
use crate::text::Text;
use crate::time::Time;

const CONSOLE_LINES: u32 = 1000;
const DIAGNOSTICS_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn server(cloud: &Cloud, id: &str) -> Result<NovaServer> {
    Ok(server_with_addresses(cloud, id).await?.0)
}

pub async fn server_with_addresses(cloud: &Cloud, id: &str) -> Result<(NovaServer, Vec<IpAddr>)> {
    #[derive(Deserialize)]
    struct Show {
        server: Server,
    }
    #[derive(Deserialize)]
    struct Server {
        name: Text,
        status: Text,
        #[serde(rename = "OS-EXT-STS:task_state")]
        task: Option<Text>,
        #[serde(rename = "OS-EXT-SRV-ATTR:host")]
        host: Option<Text>,
        fault: Option<Fault>,
        image: Option<Image>,
        #[serde(default)]
        addresses: BTreeMap<String, Vec<Address>>,
    }
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Image {
        Named {
            id: Text,
        },
        /// An empty string, for a server that boots from a volume.
        None(IgnoredAny),
    }
    #[derive(Deserialize)]
    struct Address {
        addr: IpAddr,
    }
    #[derive(Deserialize)]
    struct Fault {
        message: Option<String>,
    }
    let Show { server } = cloud.get(Service::Nova, "server_show", &["servers", id], &[]).await?;
    let fault = server.fault.and_then(|fault| fault.message).map(|message| Text::reason(&message));
    let addresses = server.addresses.into_values().flatten().map(|address| address.addr).collect();
    let Server { name, status, task, host, image, .. } = server;
    let image = if let Some(Image::Named { id }) = image { Some(Text::shared(&id)) } else { None };
    Ok((NovaServer { name, status, task, host, fault, image, ..NovaServer::default() }, addresses))
}

/// A server, and whose it is.
#[derive(Deserialize)]
pub struct Owned {
    pub id: Text,
    pub name: Text,
    #[serde(rename = "tenant_id")]
    pub project_id: Text,
}

pub async fn owned_server(cloud: &Cloud, id: &str) -> Result<Owned> {
    #[derive(Deserialize)]
    struct Show {
        server: Owned,
    }
    Ok(cloud.get::<Show>(Service::Nova, "server_show", &["servers", id], &[]).await?.server)
}

/// In every project that the credential may see.
pub async fn servers_named(cloud: &Cloud, name: &str) -> Result<Vec<Owned>> {
    // Nova takes a regular expression, in its database's dialect. A dot is safe in all of them.
    let plain: String = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '.' }).collect();
    let mut servers = first_servers(cloud, &[("name", &format!("^{plain}$")), ("limit", "20")]).await?;
    servers.retain(|server| server.name == name);
    Ok(servers)
}

pub async fn first_servers(cloud: &Cloud, filters: &[(&str, &str)]) -> Result<Vec<Owned>> {
    #[derive(Deserialize)]
    struct List {
        servers: Vec<Owned>,
    }
    let of_all = [filters, &[("all_tenants", "1")]].concat();
    let list = |query| cloud.get::<List>(Service::Nova, "server_list", &["servers", "detail"], query);
    let listed = match list(&of_all).await {
        Err(error) if error.fault == super::Fault::Forbidden => list(filters).await,
        other => other,
    };
    Ok(listed?.servers)
}

pub async fn is_locked(cloud: &Cloud, id: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Show {
        server: Server,
    }
    #[derive(Deserialize)]
    struct Server {
        #[serde(default)]
        locked: bool,
    }
    let path = ["servers", id];
    let call = Call { microversion: Some("compute 2.9"), ..Call::new(Service::Nova, "server_lock", &path, &[]) };
    Ok(cloud.fetch::<Show>(call).await?.server.locked)
}

/// None if no interface has counters, as with SR-IOV. Only for an admin.
pub async fn traffic(cloud: &Cloud, id: &str) -> Result<Option<Traffic>> {
    #[derive(Deserialize)]
    struct Diagnostics {
        #[serde(default)]
        nic_details: Vec<Nic>,
    }
    #[derive(Deserialize)]
    struct Nic {
        rx_octets: Option<u64>,
        tx_packets: Option<u64>,
    }
    let path = ["servers", id, "diagnostics"];
    let call = Call {
        microversion: Some("compute 2.48"),
        timeout: Some(DIAGNOSTICS_TIMEOUT),
        is_for_one_host: true,
        ..Call::new(Service::Nova, "server_diagnostics", &path, &[])
    };
    let Diagnostics { nic_details } = cloud.fetch(call).await?;
    let mut traffic = Traffic { at: cloud.clock.now(), ..Traffic::default() };
    for (received, sent) in nic_details.iter().filter_map(|nic| nic.rx_octets.zip(nic.tx_packets)) {
        traffic.interfaces += 1;
        traffic.received_bytes = traffic.received_bytes.saturating_add(received);
        traffic.sent_packets = traffic.sent_packets.saturating_add(sent);
    }
    Ok(Some(traffic).filter(|traffic| traffic.interfaces > 0))
}

/// Which compute hosts are down, by name. Only for an admin. A server's `host_status` would need a microversion, and
/// says MAINTENANCE of a disabled host whether or not it is up.
pub async fn hosts_down(cloud: &Cloud) -> Result<BTreeMap<Text, HostDown>> {
    let query = [("binary", "nova-compute")];
    Ok(cloud.get::<Services>(Service::Nova, "compute_service_list", &["os-services"], &query).await?.down())
}

#[derive(Deserialize)]
struct Services {
    services: Vec<ComputeService>,
}

#[derive(Deserialize)]
struct ComputeService {
    host: Text,
    state: Text,
    updated_at: Option<Time>,
}

impl Services {
    fn down(self) -> BTreeMap<Text, HostDown> {
        let is_down = |service: &ComputeService| service.state == "down";
        let are_all_down = self.services.len() > 1 && self.services.iter().all(is_down);
        let down = self.services.into_iter().filter(is_down);
        down.map(|service| (service.host, HostDown { last_report: service.updated_at, are_all_down })).collect()
    }
}

/// The last thing that was done to the server, such as `stop`, and when.
pub async fn last_action(cloud: &Cloud, id: &str) -> Result<Option<(Text, Time)>> {
    #[derive(Deserialize)]
    struct List {
        #[serde(rename = "instanceActions", default)]
        actions: Vec<Action>,
    }
    #[derive(Deserialize)]
    struct Action {
        action: Text,
        start_time: Time,
    }
    let list: List = cloud.get(Service::Nova, "server_actions", &["servers", id, "os-instance-actions"], &[]).await?;
    Ok(list
        .actions
        .into_iter()
        .min_by_key(|done| std::cmp::Reverse(done.start_time))
        .map(|done| (done.action, done.start_time)))
}

/// The end of the console log, raw. It may hold secrets, and must not be kept or shown.
pub async fn console(cloud: &Cloud, id: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Console {
        output: Option<String>,
    }
    let body = Some(serde_json::json!({ "os-getConsoleOutput": { "length": CONSOLE_LINES } }));
    let path = ["servers", id, "action"];
    let console: Console = cloud.fetch(Call { body, ..Call::new(Service::Nova, "server_console", &path, &[]) }).await?;
    Ok(console.output.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_host_down_is_told_from_all_of_them() {
        let down = |states: &[&str]| {
            let service = |(at, state)| json!({"host": format!("h{at}"), "state": state, "status": "disabled"});
            let services: Vec<_> = states.iter().enumerate().map(service).collect();
            let down = serde_json::from_value::<Services>(json!({ "services": services })).unwrap().down();
            down.into_iter().map(|(host, down)| (host.to_string(), down.are_all_down)).collect::<Vec<_>>()
        };
        assert_eq!(down(&["up", "down"]), [("h1".to_owned(), false)]);
        assert_eq!(down(&["down"]), [("h0".to_owned(), false)]);
        assert_eq!(down(&["down", "down"]), [("h0".to_owned(), true), ("h1".to_owned(), true)]);
    }
}
