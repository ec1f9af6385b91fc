//! What a ticket holds of a stack or cluster, and which one that means.

use wildmatch::WildMatch;

use super::observation::Observation;
use super::report::Report;
use crate::text::{Text, is_uuid};

pub const MAX_PASTED_BYTES: usize = 1 << 20;
/// Of the ids in a pasted text, and of the names.
pub const MAX_PICKED: usize = 50;
const MAX_NAME_CHARS: usize = 255;
/// Fewer digits would be the start of some id by chance.
const SHORT_ID_FROM: usize = 6;
const MAX_NEAR_MISSES: usize = 3;
/// A suggestion has at most this share of its letters wrong.
const NEAR: f64 = 0.3;

/// A name, the start of a name or of an id, a pattern, an id, or a pasted piece of a log.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// All of it, if it is one line that is short enough for a name.
    pub name: Option<Text>,
    /// The UUIDs in it, in lower case and without those of requests.
    pub ids: Vec<Text>,
    /// The names of stacks, where it has them as heat-engine logs them.
    pub logged_names: Vec<Text>,
    /// It held more than [`MAX_PICKED`] ids or names, and the first were kept.
    pub is_cut: bool,
}

/// What one stack or cluster can be found by.
#[derive(Default)]
pub struct Subject<'a> {
    /// Its own, its cluster's, and those of the stacks above and below it.
    ids: Vec<&'a str>,
    /// Its own and its cluster's.
    names: Vec<&'a str>,
    /// The ids of its resources, and the names of its servers and nested stacks.
    parts: Vec<&'a str>,
}

/// How a query fits a subject. Declared best first, so that no tenant's choice of a name can hide another's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Id,
    Name,
    Part,
    Loose,
}

impl<'a> Subject<'a> {
    pub fn new(id: &'a str, name: &'a str) -> Self {
        Self { ids: vec![id], names: vec![name], parts: Vec::new() }
    }

    /// Without the observation, only the servers that it waits for are known.
    pub fn of(report: &'a Report, observation: Option<&'a Observation>) -> Self {
        let stack = &report.stack;
        let mut subject = Self::new(&stack.id, &stack.name);
        subject.ids.extend(stack.cluster_uuid.iter().chain(&stack.root_id).map(Text::as_str));
        subject.names.extend(stack.cluster_name.iter().chain(&stack.object_name).map(Text::as_str));
        for server in report.blockers.iter().filter_map(|blocker| blocker.server.as_ref()) {
            subject.parts.extend(server.name.iter().chain([&server.id]).map(Text::as_str));
        }
        let Some(observation) = observation else { return subject };
        for (id, guest) in &observation.evidence.guests {
            subject.parts.extend(guest.nova.iter().map(|nova| &nova.name).chain([id]).map(Text::as_str));
        }
        observation.reported_run().root.visit(&mut |place| {
            subject.parts.extend(place.resource.physical_id.as_deref());
            if let Some(nested) = &place.resource.nested {
                subject.ids.push(&nested.id);
                subject.parts.push(&nested.name);
            }
        });
        subject
    }
}

impl Query {
    /// The error says what to give instead. It never quotes the text, since a log may hold a secret.
    pub fn parse(given: &str) -> Result<Self, String> {
        if given.len() > MAX_PASTED_BYTES {
            return Err(format!(
                "the text is over {} MiB; give only the lines about the stack",
                MAX_PASTED_BYTES >> 20
            ));
        }
        let given = given.trim();
        let is_name = (1..=MAX_NAME_CHARS).contains(&given.chars().count()) && !given.contains('\n');
        let (ids, has_more_ids) = first_distinct(uuids(given).map(str::to_lowercase));
        let (logged_names, has_more_names) = first_distinct(logged_names(given).map(str::to_owned));
        if !is_name && ids.is_empty() && logged_names.is_empty() {
            return Err(format!(
                "give a stack's name or id, of 1 to {MAX_NAME_CHARS} characters, or lines of a log that hold its id"
            ));
        }
        // Words around an id or a logged name make a line of a log.
        let is_log = given.contains(char::is_whitespace) && !(ids.is_empty() && logged_names.is_empty());
        let name = (is_name && !is_log).then(|| given.into());
        Ok(Self { name, ids, logged_names, is_cut: has_more_ids || has_more_names })
    }

    pub fn is_pattern(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name.contains(['*', '?']))
    }

    /// The candidates that fit best, in their order. One that fits exactly leaves out those that only start so.
    pub fn matches<'a, T>(&self, candidates: impl IntoIterator<Item = (Subject<'a>, T)>) -> Vec<T> {
        let fitting: Vec<(Fit, T)> =
            candidates.into_iter().filter_map(|(subject, item)| Some((self.fit(&subject)?, item))).collect();
        let best = fitting.iter().map(|(fit, _)| *fit).min();
        fitting.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, item)| item).collect()
    }

    /// A few candidates whose names hold the query or differ by a slip of the hand, the nearest first.
    pub fn near_misses<'a, T>(&self, candidates: impl IntoIterator<Item = (Subject<'a>, T)>) -> Vec<T> {
        let Some(name) = &self.name else { return Vec::new() };
        let wanted = name.replace(['*', '?'], "").to_lowercase();
        let distance = |subject: &Subject| {
            // Only a whole id is compared with ids, to catch a digit that was lost in copying.
            let ids = subject.ids.first().filter(|_| wanted.len() >= 32);
            subject.names.iter().chain(ids).map(|known| distance(&wanted, &known.to_lowercase())).fold(1.0, f64::min)
        };
        let mut near: Vec<(f64, T)> =
            candidates.into_iter().map(|(subject, item)| (distance(&subject), item)).collect();
        near.retain(|(distance, _)| *distance <= NEAR);
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        near.into_iter().take(MAX_NEAR_MISSES).map(|(_, item)| item).collect()
    }

    fn fit(&self, subject: &Subject) -> Option<Fit> {
        let has = |known: &[&str], wanted: &Text| known.contains(&wanted.as_str());
        if self.ids.iter().chain(&self.name).any(|id| has(&subject.ids, id)) {
            return Some(Fit::Id);
        }
        let mut names = self.name.iter().chain(&self.logged_names);
        if names.clone().any(|name| has(&subject.names, name)) {
            Some(Fit::Name)
        } else if self.ids.iter().any(|id| has(&subject.parts, id)) || names.any(|name| has(&subject.parts, name)) {
            Some(Fit::Part)
        } else {
            self.fits_loosely(subject).then_some(Fit::Loose)
        }
    }

    fn fits_loosely(&self, subject: &Subject) -> bool {
        let Some(wanted) = self.name.as_ref().map(|name| name.to_lowercase()) else { return false };
        let is_short_id = wanted.len() >= SHORT_ID_FROM && wanted.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        subject.names.iter().any(|name| starts_or_matches(&wanted, name))
            || (is_short_id
                && subject.ids.iter().chain(&subject.parts).any(|id| is_uuid(id) && id.starts_with(&wanted)))
    }
}

/// `wanted` is a pattern if it has `*` or `?`, and else the start of the name. Letter case is ignored.
pub fn starts_or_matches(wanted: &str, name: &str) -> bool {
    let (wanted, name) = (wanted.to_lowercase(), name.to_lowercase());
    if wanted.contains(['*', '?']) { WildMatch::new(&wanted).matches(&name) } else { name.starts_with(&wanted) }
}

/// From 0 to 1. Magnum adds to each name, so the start of `known` counts too.
fn distance(wanted: &str, known: &str) -> f64 {
    const TELLING_FROM: usize = 4;
    let length = wanted.chars().count();
    // The name of a server that is gone still begins with its stack's.
    let is_of_server = wanted.strip_prefix(known).is_some_and(|rest| rest.starts_with('-'));
    if is_of_server || (length >= TELLING_FROM && known.contains(wanted)) {
        return 0.0;
    }
    let start: String = known.chars().take(length).collect();
    let edits = |known: &str| strsim::osa_distance(wanted, known) as f64 / length.max(TELLING_FROM) as f64;
    let of_whole = if known.chars().count().abs_diff(length) <= length / 2 { edits(known) } else { 1.0 };
    if length >= TELLING_FROM { of_whole.min(edits(&start) + 0.01) } else { of_whole }
}

fn uuids(text: &str) -> impl Iterator<Item = &str> {
    let has_form = |id: &&str| is_uuid(id) && id.match_indices('-').map(|(at, _)| at).eq([8, 13, 18, 23]);
    let starts = text.match_indices('-').filter_map(|(at, _)| at.checked_sub(8));
    starts.filter_map(move |at| text.get(at..at + 36).filter(has_form).filter(|_| !text[..at].ends_with("req-")))
}

/// heat-engine writes `Stack "NAME" [ID]`, and `Stack CREATE FAILED (NAME): reason` with no id at all.
fn logged_names(text: &str) -> impl Iterator<Item = &str> {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.split("Stack ").skip(1).filter_map(move |rest| {
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_uppercase() || matches!(c, ' ' | '_'));
        let (name, _) = rest.strip_prefix(['"', '('])?.split_once(['"', ')'])?;
        ((1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_of_name)).then_some(name)
    })
}

/// Also says whether there were more.
fn first_distinct(all: impl Iterator<Item = String>) -> (Vec<Text>, bool) {
    let mut kept: Vec<Text> = Vec::new();
    for one in all.map(Text::from) {
        if !kept.contains(&one) {
            if kept.len() == MAX_PICKED {
                return (kept, true);
            }
            kept.push(one);
        }
    }
    (kept, false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::observation::recording;
    use crate::testing::scenes;

    const WEB: &str = "a1b2c3d4-0000-4000-8000-000000000001";
    const SHOP: &str = "0f9e8d7c-0000-4000-8000-000000000002";
    const STACKS: [(&str, &str); 4] = [
        (WEB, "web"),
        ("2", "web-old"),
        (SHOP, "Shop-prod-x7k2mfq3ab4c"),
        ("4", "a1b2c3d4-0000-4000-8000-000000000001"),
    ];

    fn candidates() -> impl Iterator<Item = (Subject<'static>, &'static str)> {
        STACKS.into_iter().map(|(id, name)| (Subject::new(id, name), id))
    }

    fn found(given: &str) -> Vec<&'static str> {
        Query::parse(given).unwrap().matches(candidates())
    }

    #[test]
    fn an_id_beats_a_name_and_a_name_beats_its_start() {
        assert_eq!(found(&WEB.to_uppercase()), [WEB]);
        assert_eq!(found(" web\n"), [WEB]);
        assert_eq!(found("we"), [WEB, "2"]);
        assert_eq!(found("shop"), [SHOP]);
        assert_eq!(found("*-OLD"), ["2"]);
        assert_eq!(found("0f9e8d7c"), [SHOP]);
        assert!(found("0f9e").is_empty() && found("prod").is_empty());
    }

    #[test]
    fn a_log_gives_its_ids_and_names_but_not_its_requests() {
        let log = format!(
            "INFO heat.engine.resource [None req-{WEB} demo] creating Server \"vm\" Stack \"shop-kube_masters-x\" [{SHOP}]\n\
             INFO heat.engine.stack [req-{WEB}] Stack CREATE IN_PROGRESS (web-old): Stack CREATE started ({SHOP} again)"
        );
        let query = Query::parse(&log).unwrap();
        assert_eq!(query.ids, [SHOP]);
        assert_eq!(query.logged_names, ["shop-kube_masters-x", "web-old"]);
        assert_eq!(found(&log), [SHOP]);
        assert_eq!(found("Stack CREATE FAILED (web-old): Timed out"), ["2"]);
        assert_eq!(found(&format!("https://horizon/project/stacks/stack/{SHOP}/")), [SHOP]);
    }

    #[test]
    fn what_is_too_long_or_holds_nothing_is_refused_unquoted() {
        for given in [String::new(), "canary\ncanary".to_owned(), "canary".repeat(50), WEB.repeat(30_000)] {
            let refusal = Query::parse(&given).unwrap_err();
            assert!(refusal.contains("give") && !refusal.contains("canary"));
        }
        let many: String = (0..60).map(|n| format!("{n:08x}{} ", &WEB[8..])).collect();
        let query = Query::parse(&many).unwrap();
        assert_eq!((query.ids.len(), query.is_cut), (MAX_PICKED, true));
    }

    #[test]
    fn a_slip_of_the_hand_is_suggested_and_a_stranger_is_not() {
        let near = |given: &str| Query::parse(given).unwrap().near_misses(candidates());
        assert_eq!(near("wbe"), [WEB]);
        assert_eq!(near("shpo-prod"), [SHOP]);
        assert_eq!(near("prod"), [SHOP]);
        assert_eq!(near("shop-prod-x7k2mfq3ab4c-master-0"), [SHOP]);
        assert_eq!(near(&SHOP[1..])[0], SHOP);
        assert!(near("database").is_empty() && near("x").is_empty());
    }

    #[test]
    fn a_stack_is_found_by_its_server_its_deployment_and_its_nested_stacks() {
        let observation = recording::parse(include_str!("../../tests/fixtures/recording-1.json")).unwrap();
        let report = scenes::report(&observation, 0);
        let server = report.blockers[0].server.clone().unwrap();
        let nested = observation.run.root.branches()[2];
        let deployment = &observation.evidence.guests[&server.id].deployments[0].id;
        for given in [&server.id, &server.name.unwrap(), deployment, &nested.id, &nested.name] {
            let subject = Subject::of(&report, Some(&observation));
            assert_eq!(Query::parse(given).unwrap().matches([(subject, ())]).len(), 1, "{given}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_id_is_picked_from_between_any_words(before in "[^q]{0,40}", after in "\\PC{0,40}") {
            let query = Query::parse(&format!("{before} {SHOP} {after}")).unwrap();
            prop_assert_eq!(query.matches(candidates()), [SHOP]);
        }
    }
}
