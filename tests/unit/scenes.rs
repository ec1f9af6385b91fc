//! Small observations to judge. Times are minutes after the action began.

use std::time::Duration;

use crate::judge::judge;
use crate::model::observation::{Branch, EventsRead, Observation, Profile, Resource, Run, Wait};
use crate::model::report::Report;
use crate::model::status::{self, Action, Status};
use crate::settings::Settings;
use crate::time::Time;

pub const DEPLOYMENT: &str = "OS::Heat::SoftwareDeployment";

pub fn at(minutes: u64) -> Time {
    Time::from_unix(1_769_875_200) + Duration::from_secs(minutes * 60)
}

/// `state` is Heat's, such as `CREATE_IN_PROGRESS`.
pub fn resource(name: &str, written_type: &str, state: &str, began: u64) -> Resource {
    let (action, status) = status::split(state);
    let began_at = (action != Action::Init).then(|| at(began));
    let physical_id = began_at.map(|_| format!("{name}-id").into());
    Resource {
        name: name.into(),
        written_type: written_type.into(),
        action,
        status,
        began_at,
        physical_id,
        ..Resource::default()
    }
}

pub fn waiting(name: &str, written_type: &str, began: u64, wait: Wait) -> Resource {
    Resource { wait: Some(Box::new(wait)), ..resource(name, written_type, "CREATE_IN_PROGRESS", began) }
}

/// A deployment that waits on the server with id `vm`.
pub fn deployment(name: &str, began: u64) -> Resource {
    waiting(name, DEPLOYMENT, began, Wait { server_id: Some("vm".into()), ..Wait::default() })
}

pub fn branch(id: &str, resources: Vec<Resource>) -> Branch {
    Branch { id: id.into(), name: id.into(), events: Some(EventsRead::default()), resources }
}

pub fn container(name: &str, written_type: &str, inside: Vec<Resource>) -> Resource {
    Resource { nested: Some(Box::new(branch(name, inside))), ..resource(name, written_type, "CREATE_IN_PROGRESS", 0) }
}

pub fn before(resource: Resource, dependents: &[&str]) -> Resource {
    Resource { required_by: dependents.iter().map(|&name| name.into()).collect(), ..resource }
}

/// A CREATE in progress, with an hour to do it in.
pub fn running(resources: Vec<Resource>) -> Observation {
    let stack = Profile {
        id: "id".into(),
        name: "web".into(),
        project_id: "p".into(),
        region: "RegionOne".into(),
        timeout_mins: Some(60),
        ..Profile::default()
    };
    let run = Run {
        action: Action::Create,
        status: Status::InProgress,
        started_at: at(0),
        root: branch("id", resources),
        ..Run::default()
    };
    Observation { stack, run, ..Observation::default() }
}

pub fn failed(mut observation: Observation, minutes: u64, reason: &str) -> Observation {
    let run = &mut observation.run;
    (run.status, run.ended_at, run.reason) = (Status::Failed, Some(at(minutes)), Some(reason.into()));
    observation
}

/// The next action, begun when the last one failed.
pub fn then(mut observation: Observation, action: Action, status: Status) -> Observation {
    let started_at = observation.run.ended_at.unwrap();
    let ended_at = (status != Status::InProgress).then_some(started_at);
    let next = Run { action, status, started_at, ended_at, root: branch("id", vec![]), reason: None };
    observation.earlier = Some(Box::new(std::mem::replace(&mut observation.run, next)));
    observation
}

pub fn report(observation: &Observation, minutes: u64) -> Report {
    judge(observation, at(minutes), Settings::default().rules())
}

pub fn settings(toml: &str) -> Settings {
    let file = config::File::from_str(toml, config::FileFormat::Toml);
    config::Config::builder().add_source(file).build().unwrap().try_deserialize().unwrap()
}
