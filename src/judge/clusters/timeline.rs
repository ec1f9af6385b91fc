//! A cluster's parts as a tree of resources, so that the page can draw it as it draws a stack.

use std::collections::HashMap;

use super::machines::joined_at;
use super::objects::{ADDONS, INFRASTRUCTURE, infrastructure_ready_at, is_deployed};
use crate::model::cluster::{Cluster, Object, Objects};
use crate::model::observation::{Branch, EventsRead, Observation, Profile, Resource, Run};
use crate::model::report::Report;
use crate::model::status::{Action, Status};
use crate::text::Text;
use crate::time::Time;

/// A line of the timeline. Its path has one or two names.
struct Line {
    path: Text,
    resource: Resource,
}

pub fn timeline(cluster: &Cluster, report: &Report) -> Observation {
    let stack = &report.stack;
    let mut lines = cluster.objects().map(|objects| lines(objects, stack.action)).unwrap_or_default();
    let places: HashMap<Text, usize> = lines.iter().enumerate().map(|(at, line)| (line.path.clone(), at)).collect();
    for blocker in &report.blockers {
        let resource = Resource {
            written_type: blocker.written_type.clone(),
            action: stack.action,
            status: Status::InProgress,
            began_at: Some(blocker.since),
            physical_id: blocker.server.as_ref().map(|server| server.id.clone()),
            ..Resource::default()
        };
        match places.get(&blocker.path) {
            Some(&at) => lines[at].resource = resource,
            None => lines.push(Line { path: blocker.path.clone(), resource }),
        }
    }
    let run = Run {
        action: stack.action,
        status: stack.status,
        reason: stack.reason.clone(),
        started_at: stack.started_at,
        ended_at: stack.ended_at,
        root: tree(lines, stack.action),
    };
    let profile = Profile { id: stack.id.clone(), name: stack.name.clone(), ..Profile::default() };
    Observation { observed_at: report.observed_at, stack: profile, run, ..Observation::default() }
}

/// What is not done reads as not started, until a blocker takes its place.
fn lines(objects: &Objects, action: Action) -> Vec<Line> {
    let line = |folder: &str, object: &Object, is_done: bool, ended_at: Option<Time>| Line {
        path: Text::new(format!("{folder}/{}", object.name)),
        resource: Resource {
            written_type: Text::shared(object.kind.into()),
            action: if is_done && action != Action::Delete { Action::Create } else { Action::Init },
            status: Status::Complete,
            began_at: ended_at.map(|_| object.created_at),
            ended_at,
            ..Resource::default()
        },
    };
    let (provider, ready_at) = (objects.infrastructure.as_ref(), infrastructure_ready_at(objects));
    let mut lines = vec![line(INFRASTRUCTURE, provider.unwrap_or(&objects.cluster), ready_at.is_some(), ready_at)];
    for group in &objects.groups {
        for machine in &group.machines {
            let joined_at = joined_at(&machine.machine);
            lines.push(line(&group.name, &machine.machine, joined_at.is_some(), joined_at));
        }
    }
    lines.extend(objects.addons.iter().map(|addon| {
        let is_done = is_deployed(addon);
        line(ADDONS, addon, is_done, addon.changed_at.filter(|_| is_done))
    }));
    lines
}

fn branch(resources: Vec<Resource>) -> Branch {
    Branch { events: Some(EventsRead::default()), resources, ..Branch::default() }
}

fn tree(lines: Vec<Line>, action: Action) -> Branch {
    let mut tops: Vec<Resource> = Vec::new();
    for Line { path, resource } in lines {
        let (folder, name) = path.split_once('/').map_or((&*path, None), |(folder, name)| (folder, Some(name)));
        let at = tops.iter().position(|top| top.name == folder).unwrap_or_else(|| {
            tops.push(Resource { name: folder.into(), action: Action::Init, ..Resource::default() });
            tops.len() - 1
        });
        let top = &mut tops[at];
        match name {
            None => *top = Resource { name: folder.into(), nested: top.nested.take(), ..resource },
            Some(name) => {
                // Its members then fold into one line, as a stack's do.
                top.real_type = Some(Text::shared("OS::Heat::ResourceGroup"));
                let members = &mut top.nested.get_or_insert_with(|| Box::new(branch(Vec::new()))).resources;
                members.push(Resource { name: name.into(), ..resource });
            }
        }
    }
    for top in tops.iter_mut().filter(|top| top.status != Status::InProgress) {
        let members = top.nested.as_ref().map_or(&[][..], |nested| &nested.resources);
        let is_done = members.iter().all(Resource::is_complete);
        top.action = if members.iter().any(Resource::has_started) { action } else { Action::Init };
        top.status = if is_done || top.action == Action::Init { Status::Complete } else { Status::InProgress };
        top.began_at = members.iter().filter_map(|member| member.began_at).min();
        top.ended_at = members.iter().filter_map(|member| member.ended_at).max().filter(|_| is_done);
    }
    branch(tops)
}
