use super::ReadKind::*;
use super::*;
use crate::model::report::{Outlook, Verdict};
use crate::testing::scenes::at;

pub(super) fn limits(concurrency: usize) -> Limits {
    Limits { concurrency, failed_for: Duration::from_secs(1800), default_timeout: Duration::from_secs(3600) }
}

/// The id's first letter is its project.
fn row(id: &str) -> Row {
    Row { id: id.into(), project_id: id[..1].into(), started_at: at(0), fingerprint: 1, is_nested: false }
}

fn rows(ids: &[&str]) -> Vec<Row> {
    ids.iter().map(|id| row(id)).collect()
}

fn crowd(project: &str, count: usize) -> Vec<Row> {
    (0..count).map(|number| row(&format!("{project}{number:03}"))).collect()
}

/// It stalls at minute 15.
fn running(observed: u64, lacks: Option<Lack>) -> Summary {
    let outlook = Outlook { stalled_at: Some(at(15)), ..Outlook::default() };
    let (verdict, observed_at) = (outlook.verdict_at(at(observed)), at(observed));
    Summary { verdict, outlook, observed_at, listed_start: at(0), is_settled: true, lacks, ..Summary::default() }
}

fn ended(minute: u64) -> Summary {
    Summary { verdict: Verdict::Completed, ended_at: Some(at(minute)), ..running(minute, None) }
}

/// A scheduler whose polls are a minute apart.
struct Bench {
    scheduler: Scheduler,
    minute: u64,
    ended_stacks: Option<Vec<Row>>,
    ended_lists: usize,
    quick_endings: Option<Vec<Row>>,
    /// Each with its minute, and how far back it went.
    quick_lists: Vec<(u64, List, Time)>,
}

impl Bench {
    fn new(concurrency: usize) -> Self {
        Self {
            scheduler: Scheduler::new(limits(concurrency)),
            minute: 0,
            ended_stacks: Some(Vec::new()),
            ended_lists: 0,
            quick_endings: Some(Vec::new()),
            quick_lists: Vec::new(),
        }
    }

    fn now(&self) -> Now {
        Now { cloud: at(self.minute), uptime: Duration::from_secs(60 * self.minute) }
    }

    fn list(&mut self, rows: &[Row]) {
        self.minute += 1;
        self.scheduler.listed(rows.to_vec(), true, self.now());
    }

    /// Makes up to `most` reads, one after another, and returns them.
    fn serve(&mut self, most: usize, answer: impl Fn(&str, ReadKind, u64) -> Outcome) -> Vec<(String, ReadKind)> {
        let mut reads = Vec::new();
        while reads.len() < most {
            match self.scheduler.next_read() {
                Some(ReadRequest::Stack(id, kind)) => {
                    self.scheduler.read_ended(&id, answer(&id, kind, self.minute), self.now());
                    reads.push((id.to_string(), kind));
                }
                Some(ReadRequest::EndedStacks) => {
                    self.ended_lists += 1;
                    self.scheduler.ended_stacks_listed(self.ended_stacks.clone(), self.now());
                }
                Some(ReadRequest::QuickEndings(list, since)) => {
                    self.quick_lists.push((self.minute, list, since));
                    self.scheduler.quick_endings_listed(list, self.quick_endings.clone(), self.now());
                }
                None => break,
            }
        }
        reads
    }

    /// The kind of read that one stack gets in each of so many polls.
    fn polls(
        &mut self,
        count: usize,
        rows: &[Row],
        answer: impl Fn(&str, ReadKind, u64) -> Outcome,
    ) -> Vec<Option<ReadKind>> {
        let poll = |_| {
            self.list(rows);
            self.serve(100, &answer).first().map(|(_, kind)| *kind)
        };
        (0..count).map(poll).collect()
    }

    fn standing(&self, id: &str) -> Option<Standing> {
        self.scheduler.standings().find(|(known, _)| **known == id).map(|(_, standing)| standing)
    }
}

fn sound(_: &str, kind: ReadKind, minute: u64) -> Outcome {
    match kind {
        WalkForVerdict => Outcome::Changed(running(minute, Some(Lack::Evidence))),
        Listen => Outcome::Unchanged(running(minute, None)),
        Conclude => Outcome::Changed(ended(minute)),
        Screen => Outcome::OfNoInterest,
        Walk | FillTimeline => Outcome::Changed(running(minute, None)),
    }
}

#[test]
fn a_quiet_stack_is_asked_every_third_poll_and_walked_before_its_verdict_gets_worse() {
    let reads = Bench::new(4).polls(15, &rows(&["a"]), sound);
    let listen = Some(Listen);
    assert_eq!(reads[..9], [Some(Walk), listen, listen, None, None, listen, None, None, listen]);
    assert_eq!(reads[14], Some(Walk));
}

#[test]
fn a_stack_that_leaves_the_list_is_stale_until_heat_says_how_it_ended() {
    let mut bench = Bench::new(4);
    bench.polls(2, &rows(&["a"]), sound);
    bench.polls(100, &[], |_, _, _| Outcome::Failed);
    assert_eq!((bench.standing("a"), bench.scheduler.unreadable()), (Some(Standing::Stale), 1));
    bench.polls(4, &[], sound);
    assert_eq!((bench.standing("a"), bench.scheduler.unreadable()), (Some(Standing::Current), 0));
    bench.polls(31, &[], sound);
    assert_eq!(bench.standing("a"), None);
}

#[test]
fn only_a_whole_list_lets_a_stack_be_gone() {
    let mut bench = Bench::new(4);
    bench.polls(3, &rows(&["a"]), |_, _, _| Outcome::Gone);
    bench.scheduler.listed(Vec::new(), false, bench.now());
    assert_eq!((bench.serve(9, sound).len(), bench.standing("a")), (0, Some(Standing::Stale)));
    bench.polls(4, &[], |_, _, _| Outcome::Gone);
    assert_eq!(bench.standing("a"), None);
}

#[test]
fn projects_take_turns_and_the_nearest_deadline_ahead_goes_first() {
    let mut bench = Bench::new(1);
    bench.minute = 100;
    let started = |id, minute| Row { started_at: at(minute), ..row(id) };
    bench.list(&[started("a-past", 0), started("a2", 60), started("a1", 50), started("b9", 90)]);
    let order: Vec<String> = bench.serve(4, sound).into_iter().map(|(id, _)| id).collect();
    assert_eq!(order, ["a1", "b9", "a2", "a-past"]);
}

#[test]
fn one_project_never_takes_every_place() {
    let mut bench = Bench::new(4);
    bench.polls(1, &[], sound);
    bench.list(&crowd("a", 9));
    assert_eq!(std::iter::from_fn(|| bench.scheduler.next_read()).count(), 3);
    bench.list(&[crowd("a", 9), rows(&["b"])].concat());
    assert_eq!(bench.scheduler.next_read(), Some(ReadRequest::Stack("b".into(), Walk)));
}

#[test]
fn a_crowd_gets_every_verdict_before_any_evidence_and_a_bystander_gets_both_at_once() {
    let mut bench = Bench::new(4);
    bench.list(&[crowd("a", 50), rows(&["b"])].concat());
    let reads = bench.serve(1000, sound);
    assert_eq!(reads[1], ("b".to_owned(), Walk));
    let first_reads: std::collections::HashSet<_> = reads[..51].iter().map(|(id, _)| id).collect();
    let quick = reads.iter().filter(|(_, kind)| *kind == WalkForVerdict).count();
    assert_eq!((first_reads.len(), quick, reads.len()), (51, 18, 51 + 18));
}

#[test]
fn a_few_dozen_stacks_are_walked_once_unless_a_poll_has_left_them_over() {
    let mut bench = Bench::new(4);
    bench.list(&crowd("a", 30));
    assert!(bench.serve(10, sound).iter().all(|(_, kind)| *kind == Walk));
    bench.list(&crowd("a", 30));
    assert!(bench.serve(10, sound).iter().all(|(_, kind)| *kind == WalkForVerdict));
}

#[test]
fn old_failures_wait_for_verdicts_and_are_screened_once_across_outages() {
    let mut bench = Bench::new(1);
    bench.ended_stacks = Some(crowd("o", 200));
    let running = crowd("a", 5);
    bench.list(&running);
    assert!(bench.serve(5, sound).iter().all(|(_, kind)| *kind == Walk));
    assert_eq!(bench.serve(10, sound).len(), 10);
    assert_eq!((bench.scheduler.has_caught_up(), bench.standing("o199")), (false, Some(Standing::Undecided)));
    assert_eq!((bench.serve(1000, sound).len(), bench.scheduler.has_caught_up()), (190, true));

    bench.scheduler.list_failed();
    assert!(!bench.scheduler.has_caught_up());
    bench.list(&running);
    assert!(bench.serve(1000, sound).iter().all(|(_, kind)| *kind == Listen));
    assert_eq!((bench.scheduler.has_caught_up(), bench.ended_lists), (true, 2));
}

#[test]
fn an_old_stack_that_cannot_be_screened_backs_off_and_holds_back_only_itself() {
    let mut bench = Bench::new(4);
    bench.ended_stacks = Some(rows(&["o"]));
    let tries = bench.polls(16, &[], |_, _, _| Outcome::Failed).into_iter().flatten().count();
    assert_eq!((tries, bench.scheduler.has_caught_up(), bench.standing("o")), (5, true, Some(Standing::Undecided)));
    bench.polls(16, &[], |_, _, _| Outcome::Failed);
    assert_eq!(bench.standing("o"), None);
}

#[test]
fn a_list_of_ended_stacks_that_fails_backs_off() {
    let mut bench = Bench::new(4);
    bench.ended_stacks = None;
    bench.polls(16, &[], sound);
    assert_eq!((bench.ended_lists, bench.scheduler.has_caught_up()), (5, false));
}

#[test]
fn a_timeline_that_fails_backs_off_and_leaves_the_verdict_current() {
    let mut bench = Bench::new(4);
    bench.minute = 20;
    let reads = bench.polls(100, &rows(&["a"]), |_, kind, minute| match kind {
        FillTimeline => Outcome::Partial(running(minute, Some(Lack::Timeline))),
        _ => Outcome::Unchanged(running(minute, Some(Lack::Timeline))),
    });
    let count = |kind| reads.iter().filter(|read| **read == Some(kind)).count();
    assert!((1..=7).contains(&count(FillTimeline)) && count(Listen) >= 33, "{reads:?}");
    assert_eq!(bench.standing("a"), Some(Standing::Current));
}

#[test]
fn a_verdict_that_becomes_due_during_a_timeline_follows_it_at_once() {
    let mut bench = Bench::new(4);
    let summary = running(1, Some(Lack::Timeline));
    bench.polls(3, &rows(&["a"]), |_, _, _| Outcome::Unchanged(summary));
    bench.list(&rows(&["a"]));
    assert_eq!(bench.scheduler.next_read(), Some(ReadRequest::Stack("a".into(), FillTimeline)));
    bench.list(&[Row { fingerprint: 2, ..row("a") }]);
    bench.scheduler.read_ended(&"a".into(), Outcome::Unchanged(summary), bench.now());
    assert_eq!(bench.scheduler.next_read(), Some(ReadRequest::Stack("a".into(), Walk)));
}

#[test]
fn lag_counts_a_read_that_is_waiting_or_hangs_but_not_one_that_fails() {
    let mut bench = Bench::new(4);
    bench.list(&rows(&["a"]));
    bench.scheduler.next_read();
    (0..6).for_each(|_| bench.list(&rows(&["a"])));
    assert_eq!(bench.scheduler.lag(bench.now()).as_secs(), 360);
    bench.scheduler.read_ended(&"a".into(), Outcome::Failed, bench.now());
    bench.polls(20, &rows(&["a"]), |_, _, _| Outcome::Failed);
    assert_eq!(bench.scheduler.lag(bench.now()), Duration::ZERO);
}

#[test]
fn a_nested_stack_is_shown_only_once_it_is_known_to_act_alone() {
    let mut bench = Bench::new(4);
    let nested = [Row { is_nested: true, ..row("a") }];
    bench.list(&nested);
    assert_eq!(bench.standing("a"), Some(Standing::Undecided));
    let tries = bench.polls(40, &nested, |_, _, _| Outcome::OfNoInterest).into_iter().flatten().count();
    assert_eq!((tries, bench.standing("a")), (5, Some(Standing::Hidden)));
    bench.polls(1, &[Row { fingerprint: 2, ..nested[0].clone() }], sound);
    assert_eq!(bench.standing("a"), Some(Standing::Current));
}

#[test]
fn a_stack_that_ended_long_ago_while_the_daemon_was_down_is_asked_for_and_shown_for_a_while() {
    let mut bench = Bench::new(4);
    bench.minute = 500;
    bench.scheduler.ask_about("a".into(), "a".into());
    assert_eq!(bench.standing("a"), Some(Standing::Undecided));
    assert_eq!(bench.polls(1, &[], |_, _, _| Outcome::Changed(ended(9))), [Some(Conclude)]);
    bench.scheduler.listed(Vec::new(), true, bench.now());
    assert_eq!(bench.standing("a"), Some(Standing::Current));
    bench.polls(1, &[], sound);
    assert_eq!(bench.standing("a"), None);
}

#[test]
fn a_poll_gets_at_most_one_list_of_quick_endings_and_one_that_failed_is_made_up_for() {
    let mut bench = Bench::new(4);
    bench.scheduler.limits.failed_for = Duration::from_secs(7200);
    bench.polls(12, &[], sound);
    bench.quick_endings = None;
    bench.polls(2, &[], sound);
    bench.quick_endings = Some(Vec::new());
    bench.polls(106, &[], sound);
    let lists = &bench.quick_lists;
    assert!((40..=50).contains(&lists.len()) && lists.windows(2).all(|pair| pair[0].0 < pair[1].0), "{lists:?}");
    let created =
        lists.iter().filter(|(_, list, _)| *list == List::Created).map(|(minute, _, since)| (*minute, *since));
    assert_eq!(created.take(4).collect::<Vec<_>>(), [(7, at(0)), (14, at(5)), (20, at(5)), (26, at(18))]);
}

#[test]
fn a_quick_ending_waits_for_verdicts_is_screened_once_and_puts_nothing_in_doubt() {
    let mut bench = Bench::new(1);
    bench.polls(6, &[], sound);
    bench.quick_endings = Some(crowd("q", 50));
    bench.list(&crowd("a", 5));
    assert!(bench.serve(5, sound).iter().all(|(_, kind)| *kind == Walk));
    assert_eq!(bench.serve(1, sound), [("q000".to_owned(), Screen)]);
    assert_eq!((bench.scheduler.has_caught_up(), bench.standing("q049")), (true, Some(Standing::Hidden)));
    assert_eq!(bench.serve(1000, sound).len(), 49);
    assert!(!bench.polls(12, &[], sound).contains(&Some(Screen)));
}
