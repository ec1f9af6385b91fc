//! What kind of error did a resource fail with, or does Heat keep retrying after?

use super::{BlockerContext, RunContext, cause, openstack};
use crate::model::cause::Confidence::Observed;
use crate::model::cause::{Cause, CauseId};
use crate::model::observation::Resource;
use crate::model::reason::{self, class_of_error};
use crate::model::report::Kind;
use crate::model::status::Status;

pub(super) fn causes(about: &BlockerContext) -> Option<Cause> {
    let resource = about.waiting.resource;
    let fault = about
        .guest
        .filter(|_| about.waiting.kind == Kind::Server)
        .and_then(|guest| guest.nova.as_ref()?.fault.as_ref());
    let mut errors = resource.reason.iter().chain(&about.blocker.last_error).chain(fault);
    script_failed(about).or_else(|| errors.find_map(|error| about.context.classify(error)))
}

pub fn list_failures(stack_id: &str) -> String {
    openstack("stack failures list --long", stack_id)
}

fn script_failed(about: &BlockerContext) -> Option<Cause> {
    let resource = about.waiting.resource;
    let said = resource.reason.as_ref().filter(|said| reason::tells_of_guests_failure(said))?;
    let on = about.server_id.map(|_| format!(" on {}", about.server_name())).unwrap_or_default();
    let summary = match about.waiting.kind {
        Kind::WaitCondition => "A guest's script signalled a failure.".to_owned(),
        Kind::SoftwareDeployment => {
            let is_its_config = |other: &&Resource| {
                other.required_by.contains(&resource.name)
                    && ["Config", "Component"].iter().any(|end| other.real_type().ends_with(end))
            };
            let script = &about.waiting.branch.resources.iter().find(is_its_config).unwrap_or(resource).name;
            let how = reason::exit_status(said)
                .map_or("reported an error".into(), |code| format!("exited with status {code}"));
            format!("The script {script}{on} {how}.")
        }
        _ => return None,
    };
    let evidence = vec![format!("the guest's own signal failed {}", about.waiting.path)];
    Some(cause(CauseId::ScriptFailed, Observed, summary, evidence, list_failures(&about.context.observation.stack.id)))
}

impl RunContext<'_> {
    /// For an action that failed with no resource to show for it.
    pub fn cause_of_own_reason(&self) -> Option<Cause> {
        self.classify(self.run.reason.as_ref().filter(|_| self.run.status == Status::Failed)?)
    }

    fn classify(&self, error: &str) -> Option<Cause> {
        let (id, project) = (class_of_error(error)?, &self.observation.stack.project_id);
        let (summary, next) = match id {
            CauseId::QuotaExceeded => ("The project has used up a quota.", openstack("quota show --usage", project)),
            CauseId::NoValidHost => {
                ("Nova found no compute host for the server.", "openstack hypervisor list --long".to_owned())
            }
            _ => ("The image does not exist, or the project cannot use it.", "openstack image list --long".to_owned()),
        };
        Some(cause(id, Observed, summary.to_owned(), vec![error.to_owned()], next))
    }
}
