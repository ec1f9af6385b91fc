//! What the guests of different stacks show together: who has fallen silent on an endpoint or image, and who got through.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{Depth, Watcher, each};
use crate::cloud::Result;
use crate::cloud::heat::Listed;
use crate::model::observation::{Mark, Observation, OtherGuests, SILENT_AFTER, SILENT_PROJECTS};
use crate::text::Text;
use crate::time::Time;

/// Of one mark. The judge needs only a few.
const MAX_PROJECTS: usize = 16;
/// A mark that no stack has had for this long is dropped.
const KEPT_FOR: Duration = Duration::from_secs(3600);
/// For a command: how many running stacks, each of another project, and how many completed ones it reads.
const RUNNING_READ: usize = 6;
const COMPLETED_READ: usize = 5;

#[derive(Default)]
pub struct Sightings {
    by_mark: HashMap<Mark, OfMark>,
    /// The last answer from a guest whose marks are not known. It may have had any.
    unmarked_answer: Option<Time>,
}

#[derive(Default)]
struct OfMark {
    /// The newest silence of each project.
    silences: HashMap<Text, Silence>,
    /// The last answer, and the id of its stack.
    answer: Option<(Time, Text)>,
    seen_at: Time,
}

struct Silence {
    stack_id: Text,
    since: Time,
    /// Unless it is seen again, it counts until then.
    until: Time,
}

impl Sightings {
    fn note(&mut self, observation: &mut Observation, now: Time, life: Duration) {
        let (answered_at, silences) = look_at(observation, now);
        if observation.evidence.marks.is_empty() {
            self.unmarked_answer = self.unmarked_answer.max(answered_at);
        }
        if self.by_mark.len() == self.by_mark.capacity() {
            self.by_mark.retain(|_, known| now.since(known.seen_at) < KEPT_FOR);
            self.by_mark.reserve(self.by_mark.len());
        }
        let stack = &observation.stack;
        for mark in &observation.evidence.marks {
            let known = self.by_mark.entry(mark.clone()).or_default();
            known.seen_at = now;
            known.answer = known.answer.take().max(answered_at.map(|at| (at, stack.id.clone())));
            known.silences.retain(|_, silence| silence.stack_id != stack.id && now < silence.until);
            if let Some(&since) = silences.get(mark)
                && known.silences.get(&stack.project_id).is_none_or(|other| other.since < since)
            {
                let silence = Silence { stack_id: stack.id.clone(), since, until: now + life };
                known.silences.insert(stack.project_id.clone(), silence);
            }
            if known.silences.len() > MAX_PROJECTS {
                let oldest = known.silences.values().map(|silence| silence.since).min();
                let project = known.silences.iter().find(|(_, silence)| Some(silence.since) == oldest);
                project.map(|(id, _)| id.clone()).and_then(|id| known.silences.remove(&id));
            }
        }
    }

    fn of(&self, mark: &Mark, stack_id: &Text, now: Time) -> Option<OtherGuests> {
        let known = self.by_mark.get(mark)?;
        let last_answer = known.answer.as_ref().map(|(at, _)| *at).max(self.unmarked_answer);
        let is_unbroken = |silence: &&Silence| now < silence.until && Some(silence.since) > last_answer;
        Some(OtherGuests {
            mark: mark.clone(),
            silent_projects: known.silences.values().filter(is_unbroken).count() as u32,
            answered_at: known.answer.as_ref().filter(|(_, id)| id != stack_id).map(|(at, _)| *at),
        })
    }
}

/// Adds its guests' marks to the observation. Returns its last answer, and since when each mark's guests are silent.
fn look_at(observation: &mut Observation, now: Time) -> (Option<Time>, HashMap<Mark, Time>) {
    const MAX_MARKS: usize = 8;
    let Observation { run, stack, evidence, .. } = observation;
    let (mut answered_at, mut silences) = (None, HashMap::new());
    run.root.visit(&mut |place| {
        let resource = place.resource;
        if resource.was_answered() {
            // The events of a finished nested stack may not have been read.
            let mut ends = [resource].into_iter().chain(place.ancestors.iter().rev().copied());
            answered_at = answered_at.max(ends.find_map(|it| it.ended_at));
        }
        let Some(wait) = resource.wait.as_deref().filter(|_| resource.kind().waits_on_guest()) else { return };
        let Some(guest) = wait.server_id.as_ref().and_then(|id| evidence.guests.get(id)) else { return };
        answered_at = answered_at.max(guest.calls.and_then(|calls| calls.last));
        let is_active = guest.nova.as_ref().is_some_and(|server| server.status == "ACTIVE");
        let is_silent = is_active && guest.is_silent() && wait.signals_received.unwrap_or(0) == 0;
        let since =
            resource.began_at.filter(|&since| is_silent && run.is_running() && now.since(since) >= SILENT_AFTER);
        for mark in guest.marks(wait, &evidence.catalog, &stack.region) {
            silences.extend(since.filter(|_| !resource.is_complete()).map(|since| (mark.clone(), since)));
            if evidence.marks.len() < MAX_MARKS && !evidence.marks.contains(&mark) {
                evidence.marks.push(mark);
            }
        }
    });
    (answered_at, silences)
}

impl Watcher {
    pub(super) fn note_guests(&self, observation: &mut Observation) {
        let life = 3 * self.settings.evidence.interval.0.max(self.settings.poll.interval.0);
        self.caches.sightings.lock().note(observation, self.now(), life);
    }

    /// From the stacks that this watcher has read so far.
    pub fn add_other_guests(&self, observation: &mut Observation) {
        let (sightings, evidence) = (self.caches.sightings.lock(), &mut observation.evidence);
        let known = evidence.marks.iter().filter_map(|mark| sightings.of(mark, &observation.stack.id, self.now()));
        evidence.others =
            known.filter(|others| others.silent_projects >= SILENT_PROJECTS || others.answered_at.is_some()).collect();
    }

    /// For a command about one stack: reads the newest running stack of a few other projects.
    pub async fn read_running_others(&self, own: &Listed) -> Result<()> {
        let mut rows: Vec<Listed> = self.list_running().await?.roots.into_iter().map(|top| top.row).collect();
        rows.sort_by_key(|row| (self.now().since(row.started_at) < SILENT_AFTER, std::cmp::Reverse(row.started_at)));
        let mut projects = HashSet::from([own.project_id.clone()]);
        rows.retain(|row| projects.insert(row.project_id.clone()));
        rows.truncate(RUNNING_READ);
        let reads = rows.iter().map(|row| self.walk_unless_abandoned(row, None, Depth::Evidence)).collect();
        // A stack that cannot be read is one witness fewer.
        each(reads).await;
        Ok(())
    }

    /// For a command, which has not watched stacks complete. One of the newest may have had an answer meanwhile.
    pub async fn read_completed_others_if_silent(&self) -> Result<()> {
        if self.caches.sightings.lock().by_mark.values().all(|known| known.silences.len() < SILENT_PROJECTS as usize) {
            return Ok(());
        }
        let newest =
            [("status", "COMPLETE"), ("action", "CREATE"), ("sort_keys", "creation_time"), ("sort_dir", "desc")];
        let rows = self.heat().first_stacks(&newest, COMPLETED_READ).await?;
        for read in each(rows.iter().map(|row| self.walk(row, None, Depth::Evidence)).collect()).await {
            read?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::observation::{Guest, NovaServer, Resource};
    use crate::testing::scenes::*;

    const LIFE: Duration = Duration::from_secs(600);

    fn waiting_in(project: &str, began: u64) -> Observation {
        let mut observation = running(vec![deployment("config", began)]);
        (observation.stack.id, observation.stack.project_id) = (project.into(), project.into());
        let nova = NovaServer { status: "ACTIVE".into(), image: Some("image".into()), ..NovaServer::default() };
        observation.evidence.guests.insert("vm".into(), Box::new(Guest { nova: Some(nova), ..Guest::default() }));
        observation
    }

    fn answer(observation: &mut Observation, minute: u64) {
        let done = resource("config", DEPLOYMENT, "CREATE_COMPLETE", 0);
        observation.run.root.resources = vec![Resource { ended_at: Some(at(minute)), ..done }];
    }

    #[test]
    fn a_silence_counts_until_some_guest_with_that_mark_answers() {
        let mut sightings = Sightings::default();
        let mut stacks =
            [("a", 1), ("b", 3), ("c", 5), ("young", 18)].map(|(project, began)| waiting_in(project, began));
        stacks.iter_mut().for_each(|stack| sightings.note(stack, at(20), LIFE));
        let seen = |sightings: &Sightings, minute| {
            let others = sightings.of(&Mark::Image("image".into()), &"a".into(), at(minute)).unwrap();
            (others.silent_projects, others.answered_at)
        };
        assert_eq!((seen(&sightings, 20), seen(&sightings, 31)), ((3, None), (0, None)));

        let mut unwatched = running(Vec::new());
        answer(&mut unwatched, 2);
        sightings.note(&mut unwatched, at(20), LIFE);
        assert_eq!(seen(&sightings, 20), (2, None));

        answer(&mut stacks[3], 21);
        sightings.note(&mut stacks[3], at(21), LIFE);
        assert_eq!(seen(&sightings, 21), (0, Some(at(21))));
    }
}
