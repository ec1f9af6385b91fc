//! Surveys the finished Heat stacks that have pools in Octavia. Each stack is walked once for each of its updates.

mod failures;
mod layout;
mod pools;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use self::failures::Failures;
use self::layout::Layout;
use crate::cloud::heat::{Heat, Listed};
use crate::cloud::{Cloud, Error, Fault, Result, Service};
use crate::judge::pools::of_balancers;
use crate::model::findings::{Scope, Source};
use crate::model::observation::Identity;
use crate::model::status::{Action, Status};
use crate::model::survey::{Gap, Survey};
use crate::settings::Settings;
use crate::text::Text;
use crate::time::Time;

const BEING_CHANGED: &str = "Stacks that are being changed are compared once they have finished.";

/// What the walks of earlier sweeps found, by stack id.
#[derive(Default)]
pub struct Walks {
    known: HashMap<Text, Walk>,
    failed_walks: Failures,
    failed_surveys: Failures,
    /// How long one sweep may spend on new walks, at half speed. None walks them all at once.
    pub budget: Option<Duration>,
}

struct Walk {
    version: Version,
    layout: Option<Box<Layout>>,
}

/// Changes with every action on a stack.
type Version = (Action, Status, Time);

fn version(stack: &Listed) -> Version {
    (stack.action, stack.status, stack.started_at)
}

fn scope(stack: &Listed) -> Scope {
    Scope::cluster(Source::Heat, &stack.project_id, &stack.stack.name)
}

fn failed(source: Source, stack: &Listed, error: &Error) -> Gap {
    Gap::failed(source, scope(stack), format!("Stack {}: {error}.", stack.stack.name))
}

fn not_tried(source: Source, stack: &Listed, error: &Error) -> Gap {
    let reason =
        format!("Stack {}: not read, since others of its project have just failed: {error}.", stack.stack.name);
    Gap::failed(source, scope(stack), reason)
}

/// It has been built, and is meant to be serving. A failed update or check leaves a stack so.
fn is_in_service(stack: &Listed) -> bool {
    match stack.action {
        Action::Init | Action::Delete | Action::Suspend => false,
        Action::Create => stack.status == Status::Complete,
        _ => true,
    }
}

impl Walks {
    pub async fn survey(&mut self, settings: &Settings, cloud: Option<&Cloud>, survey: &mut Survey) {
        survey.sources.extend([Source::Heat, Source::Octavia]);
        let outcome = match cloud {
            Some(cloud) => self.read(settings, cloud, survey).await,
            None => Err((Source::Heat, Error::new(Fault::Login, "there are no OpenStack credentials"))),
        };
        if let Err((source, error)) = outcome {
            survey.gaps.push(Gap::failed(source, Scope::whole(Source::Heat), format!("Heat's stacks: {error}.")));
        }
    }

    async fn read(&mut self, settings: &Settings, cloud: &Cloud, survey: &mut Survey) -> Result<(), pools::Failure> {
        let in_heat = |error| (Source::Heat, error);
        cloud.token().await.map_err(in_heat)?.root(Service::Octavia).map_err(|error| (Source::Octavia, error))?;
        let mut stacks = watched_stacks(settings, cloud, survey).await.map_err(in_heat)?;
        let listed: HashSet<&Text> = stacks.iter().map(|stack| &stack.stack.id).collect();
        self.known.retain(|id, _| listed.contains(id));
        for stack in stacks.extract_if(.., |stack| stack.status == Status::InProgress) {
            if self.known.get(&stack.stack.id).is_none_or(|walk| walk.layout.is_some()) {
                survey.gaps.push(Gap::for_now(scope(&stack), BEING_CHANGED));
            }
        }
        if let Err(error) = self.walk_changed(cloud, &stacks, survey).await {
            survey.gaps.push(Gap::failed(Source::Heat, Scope::whole(Source::Heat), format!("Heat's stacks: {error}.")));
        }

        let mut failing_source = Source::Octavia;
        for stack in self.failed_surveys.order(stacks.iter()) {
            let walk = self.known.get_mut(&stack.stack.id).filter(|walk| walk.version == version(stack));
            let Some(layout) = walk.and_then(|walk| walk.layout.as_mut()) else { continue };
            if let Some(error) = self.failed_surveys.project_is_failing(stack) {
                survey.gaps.push(not_tried(failing_source, stack, error));
                continue;
            }
            match survey_one(settings, cloud, stack, layout, survey).await {
                Ok(()) => self.failed_surveys.succeeded(stack),
                Err((source, error)) => {
                    failing_source = source;
                    self.failed_surveys.failed(stack, &error).map_err(|error| (source, error))?;
                    survey.gaps.push(failed(source, stack, &error));
                }
            }
        }
        Ok(())
    }

    /// One at a time, so that a stack which is being watched never queues behind more than one walk.
    async fn walk_changed(&mut self, cloud: &Cloud, stacks: &[Listed], survey: &mut Survey) -> Result<()> {
        let is_known =
            |stack: &Listed| self.known.get(&stack.stack.id).is_some_and(|walk| walk.version == version(stack));
        let changed = self.failed_walks.order(stacks.iter().filter(|stack| !is_known(stack)));
        let began = Instant::now();
        for (done, stack) in changed.iter().enumerate() {
            if let Some(error) = self.failed_walks.backing_off(stack) {
                survey.gaps.push(failed(Source::Heat, stack, error));
                continue;
            }
            if let Some(error) = self.failed_walks.project_is_failing(stack) {
                survey.gaps.push(not_tried(Source::Heat, stack, error));
                continue;
            }
            if self.budget.is_some_and(|budget| began.elapsed() > budget) {
                let reason = format!("{} finished stacks have not been walked yet.", changed.len() - done);
                survey.gaps.push(Gap::for_now(Scope::whole(Source::Heat), reason));
                break;
            }
            let started = Instant::now();
            match layout::walk(Heat(cloud), &stack.stack).await {
                Ok(layout) => {
                    self.failed_walks.succeeded(stack);
                    let walk = Walk { version: version(stack), layout: layout.map(Box::new) };
                    self.known.insert(stack.stack.id.clone(), walk);
                }
                Err(error) if error.fault == Fault::NotFound => {
                    survey.gaps.push(Gap::for_now(scope(stack), BEING_CHANGED))
                }
                Err(error) => {
                    self.failed_walks.failed(stack, &error)?;
                    survey.gaps.push(failed(Source::Heat, stack, &error));
                }
            }
            if self.budget.is_some() {
                tokio::time::sleep(started.elapsed()).await;
            }
        }
        Ok(())
    }
}

async fn survey_one(
    settings: &Settings,
    cloud: &Cloud,
    stack: &Listed,
    layout: &mut Layout,
    survey: &mut Survey,
) -> Result<(), pools::Failure> {
    let (cluster, gaps) = pools::survey(cloud, stack, layout).await?;
    // An update or a delete that has begun since the list was read would explain any finding.
    if !of_balancers(&cluster, survey.observed_at, settings.balancers.rules()).is_empty() {
        let now = Heat(cloud).stack_by_id(&stack.stack.id).await.map_err(|error| (Source::Heat, error))?;
        if now.is_none_or(|now| version(&now) != version(stack)) {
            survey.gaps.push(Gap::for_now(scope(stack), BEING_CHANGED));
            return Ok(());
        }
    }
    survey.clusters.push(cluster);
    survey.gaps.extend(gaps);
    Ok(())
}

async fn watched_stacks(settings: &Settings, cloud: &Cloud, survey: &mut Survey) -> Result<Vec<Listed>> {
    let stacks = Heat(cloud).stacks(&[]).await?;
    // Heat narrows the list without a word.
    let sees_enough = settings.cloud.single_project
        || match stacks.first() {
            Some(row) => row.seen_as_admin,
            None => cloud.sees_all_projects().await?,
        };
    if !sees_enough {
        let reason = format!("Other projects' stacks: {}.", cloud.how_to_see_all());
        survey.gaps.push(Gap::failed(Source::Heat, Scope::whole(Source::Heat), reason));
    }
    let mut project_names: HashMap<Text, Option<Text>> = HashMap::new();
    let mut watched = Vec::new();
    for stack in stacks.into_iter().filter(is_in_service) {
        if settings.stacks.names_projects() && !project_names.contains_key(&stack.project_id) {
            project_names.insert(stack.project_id.clone(), cloud.project_name(&stack.project_id).await.ok());
        }
        let identity = Identity {
            name: &stack.stack.name,
            project_id: &stack.project_id,
            project_name: project_names.get(&stack.project_id).and_then(Option::as_deref),
            tags: &stack.tags,
            is_magnum: false,
        };
        if settings.stacks.watches(identity) && !settings.balancers.ignores(&stack.project_id, &stack.stack.name) {
            watched.push(stack);
        }
    }
    Ok(watched)
}
