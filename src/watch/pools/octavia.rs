//! From Octavia's objects to the survey's.

use crate::cloud::Result;
use crate::cloud::octavia::{self, Octavia};
use crate::model::survey::{Balancer, Member, MemberHealth, Pool};
use crate::text::Text;

/// Without its pools.
pub fn balancer(found: &octavia::LoadBalancer) -> Balancer {
    Balancer {
        name: name_or_id(found.name.as_ref(), &found.id),
        id: Some(found.id.clone()),
        not_active: Some(found.provisioning_status.clone()).filter(|status| *status != "ACTIVE"),
        ..Balancer::default()
    }
}

/// Reads its members.
pub async fn pool(octavia: Octavia<'_>, found: &octavia::Pool) -> Result<Pool> {
    Ok(Pool {
        name: name_or_id(found.name.as_ref(), &found.id),
        id: found.id.clone(),
        members: octavia.members_of(&found.id).await?.into_iter().map(member).collect(),
        ..Pool::default()
    })
}

fn name_or_id(name: Option<&Text>, id: &Text) -> Text {
    name.filter(|name| !name.is_empty()).unwrap_or(id).clone()
}

fn member(found: octavia::Member) -> Member {
    let (health, status) = match (found.provisioning_status.as_str(), found.operating_status.as_str()) {
        _ if !found.admin_state_up => (MemberHealth::Resting, "disabled"),
        ("PENDING_DELETE", _) => (MemberHealth::Resting, "PENDING_DELETE"),
        ("ERROR", _) => (MemberHealth::Unhealthy, "not provisioned (ERROR)"),
        (_, status @ "ERROR") => (MemberHealth::Unhealthy, status),
        (_, status @ ("ONLINE" | "DEGRADED")) => (MemberHealth::Healthy, status),
        ("ACTIVE", status @ ("OFFLINE" | "DRAINING")) => (MemberHealth::Resting, status),
        (_, status) => (MemberHealth::Unknown, status),
    };
    Member {
        status: status.into(),
        id: found.id,
        name: found.name.unwrap_or_default(),
        address: Some(found.address),
        port: Some(found.protocol_port),
        health,
        created_at: found.created_at,
    }
}
