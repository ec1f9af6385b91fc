//! A stack's resources and their nested stacks.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};

use super::{Period, Wait};
use crate::model::reason::Ending;
use crate::model::report::Kind;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// One stack of the tree, the root or a nested one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub id: Text,
    pub name: Text,
    /// None until this stack's events have been read. Its resources have no times before that.
    pub events: Option<EventsRead>,
    pub resources: Vec<Resource>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventsRead {
    pub newest_id: Option<Text>,
    pub newest_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub name: Text,
    #[serde(rename = "type")]
    pub written_type: Text,
    /// The type after `resource_registry` has been applied, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub real_type: Option<Text>,
    pub action: Action,
    pub status: Status,
    /// Kept only for a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub physical_id: Option<Text>,
    #[serde(default, skip_serializing_if = "<[Text]>::is_empty")]
    pub required_by: Box<[Text]>,
    /// From events: the times on a resource's own row do not move when a wait begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_at: Option<Time>,
    /// The event that began its wait was purged or not read, so `began_at` is only the latest that it can be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub began_earlier: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// The event whose detail holds the resource's properties. Kept only while it may be a blocker.
    #[serde(skip)]
    pub began_event: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<Box<Hook>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<Wait>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tries: Option<Box<Tries>>,
    /// For a group, once its template has been read in this action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nested: Option<Box<Branch>>,
}

/// A pause that has not been cleared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub name: Text,
    pub since: Time,
}

/// A creation that has failed in this action, and has not succeeded since.
///
/// After some errors Heat deletes the resource, waits a little and creates it again. All that is one wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tries {
    /// How many have begun.
    pub count: u32,
    pub last_error: Text,
    /// The time of their newest event.
    pub moved_at: Time,
}

/// How long a group waits between two batches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Zero if it does not wait. None if its template does not give a plain value.
    pub seconds: Option<u32>,
}

impl Resource {
    pub fn real_type(&self) -> &str {
        self.real_type.as_ref().unwrap_or(&self.written_type)
    }

    /// By its type, or failing that by its properties, since aliases in the operator's global environment are hidden.
    pub fn kind(&self) -> Kind {
        match self.real_type() {
            "OS::Heat::SoftwareDeployment" | "OS::Heat::StructuredDeployment" => Kind::SoftwareDeployment,
            "OS::Heat::WaitCondition" | "AWS::CloudFormation::WaitCondition" | "OS::Heat::SwiftSignal" => {
                Kind::WaitCondition
            }
            "OS::Heat::Delay" => Kind::Delay,
            "OS::Heat::Stack" => Kind::RemoteStack,
            "OS::Nova::Server" | "AWS::EC2::Instance" => Kind::Server,
            "OS::Cinder::Volume"
            | "OS::Cinder::VolumeAttachment"
            | "AWS::EC2::Volume"
            | "AWS::EC2::VolumeAttachment" => Kind::Volume,
            other if other.starts_with("OS::Octavia::") || other.starts_with("OS::Neutron::LBaaS::") => {
                Kind::LoadBalancer
            }
            _ => self.wait.as_ref().and_then(|wait| wait.looks_like).unwrap_or_default(),
        }
    }

    /// Its nested stack holds copies of one thing, named by index or by server.
    pub fn is_group(&self) -> bool {
        let real = self.real_type();
        real.ends_with("Deployments")
            || ["ResourceGroup", "DeploymentGroup", "ScalingGroup", "InstanceGroup"]
                .iter()
                .any(|end| real.ends_with(end))
    }

    /// It has a nested stack, or is about to.
    pub fn is_container(&self) -> bool {
        let real = self.real_type();
        self.nested.is_some()
            || self.is_group()
            || real.contains("://")
            || [".yaml", ".template", "::ResourceChain"].iter().any(|end| real.ends_with(end))
    }

    /// It is a running group that has members, and none of them runs: it may be between two batches.
    pub fn is_idle_group(&self, period: Period) -> bool {
        let may_batch = self.status == Status::InProgress && matches!(self.action, Action::Create | Action::Update);
        let is_idle = |nested: &Branch| {
            nested.resources.iter().any(Resource::is_complete)
                && !nested.resources.iter().any(|member| period.is_held_by(member))
        };
        may_batch
            && period.status == Status::InProgress
            && self.is_group()
            && self.nested.as_deref().is_some_and(is_idle)
    }

    /// None unless it has failed.
    pub fn ending(&self) -> Option<Ending> {
        (self.status == Status::Failed).then(|| Ending::of(self.reason.as_deref().unwrap_or_default()))
    }

    /// It has failed, and not because something else stopped it.
    pub fn failed_by_itself(&self) -> bool {
        self.ending().is_some_and(|ending| ending != Ending::CutOff)
    }

    /// It is a deployment or a wait condition that its guests have answered.
    pub fn was_answered(&self) -> bool {
        // A deployment that is not for this action completes without ever getting an id.
        let had_work = self.physical_id.is_some() || self.kind() == Kind::WaitCondition;
        self.is_complete() && self.kind().waits_on_guest() && had_work
    }

    pub fn has_started(&self) -> bool {
        self.action != Action::Init
    }

    pub fn is_complete(&self) -> bool {
        self.has_started() && self.status == Status::Complete && self.hook.is_none()
    }
}

/// A resource, and where in the tree it is.
#[derive(Clone, Copy)]
pub struct Place<'tree, 'path> {
    pub resource: &'tree Resource,
    pub branch: &'tree Branch,
    /// The containers above it, outermost first.
    pub ancestors: &'path [&'tree Resource],
}

impl Place<'_, '_> {
    /// Such as `kube_masters/0/master_config_deployment`.
    pub fn path(&self) -> Text {
        path(self.ancestors, &self.resource.name)
    }

    /// The path with each group member's name as `*`, which like siblings and like stacks share.
    pub fn step(&self) -> Text {
        let mut in_group = false;
        let names = self.ancestors.iter().chain([&self.resource]).map(|resource| {
            if std::mem::replace(&mut in_group, resource.is_group()) { "*" } else { resource.name.as_str() }
        });
        Text::shared(&names.collect::<Vec<_>>().join("/"))
    }
}

pub fn path(ancestors: &[&Resource], name: &Text) -> Text {
    if ancestors.is_empty() {
        return name.clone();
    }
    let names = ancestors.iter().map(|container| container.name.as_str()).chain([name.as_str()]);
    Text::shared(&names.collect::<Vec<_>>().join("/"))
}

impl Branch {
    /// Visits every resource, each container before what it holds.
    pub fn visit<'tree>(&'tree self, visitor: &mut impl FnMut(Place<'tree, '_>)) {
        self.visit_below(&mut Vec::new(), visitor);
    }

    fn visit_below<'tree>(
        &'tree self,
        ancestors: &mut Vec<&'tree Resource>,
        visitor: &mut impl FnMut(Place<'tree, '_>),
    ) {
        for resource in &self.resources {
            visitor(Place { resource, branch: self, ancestors });
            if let Some(nested) = &resource.nested {
                ancestors.push(resource);
                nested.visit_below(ancestors, visitor);
                ancestors.pop();
            }
        }
    }

    /// This stack and every one below it.
    pub fn branches(&self) -> Vec<&Branch> {
        let mut found = vec![self];
        self.visit(&mut |place| found.extend(place.resource.nested.as_deref()));
        found
    }

    /// The time of the newest event here or below.
    pub fn newest_event_at(&self) -> Option<Time> {
        self.branches().into_iter().filter_map(|branch| branch.events.as_ref()?.newest_at).max()
    }

    pub fn change_each(&mut self, change: &mut impl FnMut(&mut Branch)) {
        change(self);
        for nested in self.resources.iter_mut().filter_map(|resource| resource.nested.as_deref_mut()) {
            nested.change_each(change);
        }
    }

    /// Names the template, whatever its parameters: stacks of one shape teach us about each other.
    pub fn shape(&self) -> Text {
        // A nested template's type is a path, of which only the file's name is the same everywhere.
        let parts = |resource: &'_ Resource| {
            [resource.name.clone(), resource.written_type.rsplit('/').next().unwrap_or_default().into()]
        };
        let mut names: Vec<[Text; 2]> = self.resources.iter().map(parts).collect();
        names.sort_unstable();
        // FNV-1a, because shapes are stored and the standard hasher may change between Rust releases.
        let mut hasher = fnv::FnvHasher::default();
        for name in names.iter().flatten() {
            hasher.write(name.as_bytes());
            hasher.write_u8(0);
        }
        Text::shared(&format!("{:016x}", hasher.finish()))
    }
}
