//! The balancers, pools and members among a stack's resources. This is all that is remembered of a walk.

use std::collections::{HashMap, HashSet};

use crate::cloud::Result;
use crate::cloud::heat::{Heat, Placement, Registry, Row, StackRef};
use crate::model::status::{Action, Status};
use crate::text::Text;

/// Magnum's pools, each with the name of the resource that puts a master into it.
const MAGNUM_POOLS: [(&str, &str); 2] = [("api_lb/pool", "api_pool_member"), ("etcd_lb/pool", "etcd_pool_member")];
/// Types in these families are not worth a call to see whether they are aliases of a balancer's parts.
const PLAIN_FAMILIES: [&str; 6] =
    ["OS::Heat::", "OS::Nova::", "OS::Neutron::", "OS::Cinder::", "OS::Keystone::", "AWS::"];

#[derive(Debug, Default)]
pub struct Layout {
    pub balancers: Vec<Made>,
    pub pools: Vec<Made>,
    pub members: Vec<MemberResource>,
    pub masters: Vec<Master>,
    pub magnum_cluster: Option<Text>,
}

/// A resource and the id of what it made.
#[derive(Debug)]
pub struct Made {
    pub path: Text,
    pub id: Text,
}

#[derive(Debug)]
pub struct MemberResource {
    pub made: Made,
    /// The stack that holds it, and its name there.
    pub stack: StackRef,
    pub name: Text,
    /// The one pool that it depends on in that stack.
    pub sibling_pool: Option<Text>,
    /// Once Octavia or Heat's events have told.
    pub placement: Option<Placement>,
}

/// A master of a Magnum cluster.
#[derive(Debug)]
pub struct Master {
    /// Its server's.
    pub name: Text,
    pub server_id: Text,
    /// The nested stack that holds the server and its members.
    pub stack_id: Text,
    pub pools: Vec<Text>,
}

/// A row with its path and its real type.
struct Resource<'a> {
    row: &'a Row,
    path: Vec<&'a str>,
    real_type: Text,
}

/// None if the stack has nothing to do with a balancer.
pub async fn walk(heat: Heat<'_>, root: &StackRef) -> Result<Option<Layout>> {
    let rows = heat.resources(root).await?;
    let is_plain = |written: &str| {
        PLAIN_FAMILIES.iter().any(|family| written.starts_with(family)) && !written.contains("::LBaaS::")
    };
    if rows.iter().all(|row| row.nested.is_some() || is_plain(&row.resource.written_type)) {
        return Ok(None);
    }
    let mut layout = Layout::of(root, &rows, &heat.registry(root).await?);
    if layout.balancers.is_empty() && layout.pools.is_empty() && layout.members.is_empty() {
        return Ok(None);
    }
    layout.magnum_cluster = heat.show(root).await?.cluster_uuid;
    Ok(Some(layout))
}

impl Layout {
    fn of(root: &StackRef, rows: &[Row], registry: &Registry) -> Self {
        let containers: HashMap<&Text, &Row> =
            rows.iter().filter_map(|row| Some((&row.nested.as_ref()?.id, row))).collect();
        let resource = |row| {
            let upwards = std::iter::successors(Some(row), |row: &&Row| containers.get(&row.stack.id).copied());
            // No tree is deeper than it has containers, whatever the links say.
            let mut path: Vec<&str> =
                upwards.take(containers.len() + 1).map(|row| row.resource.name.as_str()).collect();
            path.reverse();
            let written = &row.resource.written_type;
            Resource { row, real_type: registry.resolve(&path, written).unwrap_or_else(|| written.clone()), path }
        };
        let all: Vec<Resource> = rows.iter().map(resource).collect();
        let parts = |part| all.iter().filter(move |resource| resource.is(part));
        // By stack id and resource name: the pools beside it that it depends on.
        let mut needed: HashMap<(&Text, &Text), Vec<&Row>> = HashMap::new();
        for pool in parts("Pool") {
            for name in &pool.row.resource.required_by {
                needed.entry((&pool.row.stack.id, name)).or_default().push(pool.row);
            }
        }
        let member = |resource: &Resource| {
            let (stack, name) = (&resource.row.stack, &resource.row.resource.name);
            let sibling_pool = match needed.get(&(&stack.id, name)).map(Vec::as_slice) {
                Some([pool]) => pool.resource.physical_id.clone(),
                _ => None,
            };
            Some(MemberResource {
                made: resource.made()?,
                stack: stack.clone(),
                name: name.clone(),
                sibling_pool,
                placement: None,
            })
        };
        let pools: Vec<Made> = parts("Pool").filter_map(Resource::made).collect();
        let left_out: HashSet<&[&str]> =
            all.iter().filter(|resource| resource.real_type == "OS::Heat::None").map(|it| &it.path[..]).collect();
        Self {
            balancers: parts("LoadBalancer").filter_map(Resource::made).collect(),
            members: parts("PoolMember").filter_map(member).collect(),
            masters: all.iter().filter_map(|resource| master(root, resource, &left_out, &pools)).collect(),
            pools,
            magnum_cluster: None,
        }
    }
}

fn master(root: &StackRef, server: &Resource, left_out: &HashSet<&[&str]>, pools: &[Made]) -> Option<Master> {
    let ["kube_masters", index, "kube-master" | "kube-master-bfv"] = server.path[..] else { return None };
    let joins = MAGNUM_POOLS.iter().filter(|(_, member)| !left_out.contains(&["kube_masters", index, member][..]));
    Some(Master {
        name: format!("{}-master-{index}", root.name).into(),
        server_id: server.made()?.id,
        stack_id: server.row.stack.id.clone(),
        pools: joins.filter_map(|(path, _)| Some(pools.iter().find(|pool| pool.path == *path)?.id.clone())).collect(),
    })
}

impl Resource<'_> {
    /// Heat's own environment maps the old Neutron names to Octavia.
    fn is(&self, part: &str) -> bool {
        ["OS::Octavia::", "OS::Neutron::LBaaS::"].iter().any(|family| self.real_type.strip_prefix(family) == Some(part))
    }

    /// A failed check or update leaves it in place. A failed create never made it.
    fn made(&self) -> Option<Made> {
        let resource = &self.row.resource;
        let exists = match resource.action {
            Action::Init | Action::Delete => false,
            Action::Create => resource.status == Status::Complete,
            _ => true,
        };
        Some(Made { path: self.path.join("/").into(), id: resource.physical_id.clone().filter(|_| exists)? })
    }
}
