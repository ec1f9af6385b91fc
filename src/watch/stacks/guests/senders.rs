//! Which servers were given a wait condition's handle. Heat's `required_by` is all that shows it.

use crate::model::dependencies::Dependencies;
use crate::model::observation::{Branch, Resource};
use crate::model::report::Kind;
use crate::model::status::Action;
use crate::watch::stacks::sample::Located;

/// What a handle's text passed through on its way.
#[derive(Default)]
pub struct Chain<'a> {
    /// Those that hold the text as it was given out: the nearest first.
    pub holders: Vec<Located<'a>>,
    pub servers: Vec<Located<'a>>,
}

pub fn is_handle(resource: &Resource) -> bool {
    resource.real_type().ends_with("Handle")
}

pub fn is_config(resource: &Resource) -> bool {
    ["Config", "MultipartMime", "SoftwareComponent"].iter().any(|end| resource.real_type().ends_with(end))
}

fn is_server(resource: &Resource) -> bool {
    resource.kind() == Kind::Server || resource.real_type().ends_with("::DeployedServer")
}

pub fn follow<'a>(root: &'a Branch, (home, handle): Located<'a>) -> Chain<'a> {
    let mut chain = Chain::default();
    chain.follow_in(home, handle);
    let mut inner = home;
    // A nested stack may hand it up, as an output.
    while chain.servers.is_empty()
        && let Some((parent, container)) = parent_of(root, inner)
    {
        chain.follow_in(parent, container);
        inner = parent;
    }
    chain.servers.sort_by_key(|(branch, server)| (&branch.id, &server.name));
    chain.servers.dedup_by_key(|(branch, server)| (&branch.id, &server.name));
    chain
}

fn parent_of<'a>(root: &'a Branch, inner: &Branch) -> Option<Located<'a>> {
    let mut found = None;
    root.visit(&mut |place| {
        if place.resource.nested.as_ref().is_some_and(|nested| nested.id == inner.id) {
            found = Some((place.branch, place.resource));
        }
    });
    found
}

impl<'a> Chain<'a> {
    /// `required_by` holds each `depends_on` too, so only what can carry text is followed.
    fn follow_in(&mut self, branch: &'a Branch, first: &Resource) {
        let Dependencies { before, after } = Dependencies::of(branch, Action::Create);
        let mut is_seen = vec![false; branch.resources.len()];
        let mut carriers: Vec<usize> =
            branch.resources.iter().position(|it| it.name == first.name).into_iter().collect();
        while let Some(carrier) = carriers.pop() {
            for &at in after[carrier].iter().filter(|&&at| !std::mem::replace(&mut is_seen[at], true)) {
                let user = &branch.resources[at];
                let carries_on = if let Some(nested) = &user.nested {
                    !self.add_all_in(nested)
                } else if user.kind() == Kind::SoftwareDeployment {
                    let needed = before[at].iter().map(|&at| (branch, &branch.resources[at]));
                    self.servers.extend(needed.filter(|(_, resource)| is_server(resource)));
                    false
                } else {
                    self.add((branch, user));
                    is_config(user)
                        || ["::Value", "LaunchConfiguration"].iter().any(|end| user.real_type().ends_with(end))
                };
                carriers.extend(carries_on.then_some(at));
            }
        }
    }

    fn add(&mut self, (branch, resource): Located<'a>) {
        self.holders.extend((is_config(resource) || is_server(resource)).then_some((branch, resource)));
        self.servers.extend(is_server(resource).then_some((branch, resource)));
    }

    /// Returns whether it has any server. One that has none may only build a config.
    fn add_all_in(&mut self, nested: &'a Branch) -> bool {
        let known = self.servers.len();
        nested.visit(&mut |place| self.add((place.branch, place.resource)));
        self.servers.len() > known
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scenes::*;

    fn made(name: &str, written_type: &str, users: &[&str]) -> Resource {
        before(resource(name, written_type, "CREATE_COMPLETE", 0), users)
    }

    fn server(name: &str) -> Resource {
        made(name, "OS::Nova::Server", &[])
    }

    fn senders(resources: Vec<Resource>) -> Vec<String> {
        let root = branch("id", resources);
        let mut handle = None;
        root.visit(&mut |place| {
            handle = handle.or(is_handle(place.resource).then_some((place.branch, place.resource)))
        });
        follow(&root, handle.unwrap()).servers.iter().map(|(_, server)| server.name.to_string()).collect()
    }

    #[test]
    fn a_handle_is_followed_through_configs_nested_stacks_and_groups() {
        let handle = |users| made("handle", "OS::Heat::WaitConditionHandle", users);
        let mime = vec![
            handle(&["script", "ready"]),
            made("script", "OS::Heat::SoftwareConfig", &["parts"]),
            made("parts", "OS::Heat::MultipartMime", &["vm"]),
            made("ready", "OS::Heat::WaitCondition", &["later"]),
            server("vm"),
            server("later"),
        ];
        assert_eq!(senders(mime), ["vm"]);
        let members = ["a", "b"].map(|name| container(name, "node.yaml", vec![server(name)])).into();
        assert_eq!(
            senders(vec![handle(&["nodes"]), container("nodes", "OS::Heat::ResourceGroup", members)]),
            ["a", "b"]
        );
        let maker = before(container("maker", "handle.yaml", vec![handle(&[])]), &["vm"]);
        assert_eq!(senders(vec![maker, server("vm"), server("other")]), ["vm"]);
        let deployed = vec![handle(&["step"]), made("step", DEPLOYMENT, &[]), before(server("vm"), &["step"])];
        assert_eq!(senders(deployed), ["vm"]);
        assert_eq!(senders(vec![handle(&["port"]), made("port", "OS::Neutron::Port", &["vm"]), server("vm")]), [""; 0]);
    }
}
