//! Cuts the lists of a report whose JSON would be too large, and says what it left out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use serde::{Serialize, Serializer};

use crate::model::report::Report;

pub const MAX_REPORT_BYTES: usize = 2 << 20;
const MAX_LIST_BYTES: usize = 48 << 20;
/// An ordinary report fits, however many stacks there are.
const LEAST_SHARE_BYTES: usize = 8 << 10;
/// How many blockers and causes are kept, and how many paths in each `holds_up`. The first that fits is used.
const STEPS: [(usize, usize); 5] = [(2000, 10), (1000, 3), (200, 3), (20, 3), (1, 1)];

#[derive(Serialize)]
pub struct Fitted<'a> {
    #[serde(flatten)]
    report: Cow<'a, Report>,
    /// How many items were left out of each list.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    cut: BTreeMap<&'static str, usize>,
}

impl<'a> Fitted<'a> {
    pub fn within(report: &'a Report, max_bytes: usize) -> Self {
        let mut fitted = Self::whole(report);
        for (items, paths) in STEPS {
            if size(&fitted, max_bytes) <= max_bytes {
                break;
            }
            fitted = Self::whole(report);
            fitted.keep(items, paths);
        }
        fitted
    }

    fn whole(report: &'a Report) -> Self {
        Self { report: Cow::Borrowed(report), cut: BTreeMap::new() }
    }

    fn keep(&mut self, items: usize, paths: usize) {
        let (report, cut) = (self.report.to_mut(), &mut self.cut);
        // The blocker that the alerts name need not be among the longest waits.
        let primary = report.primary_blocker();
        let at = report.blockers.iter().position(|blocker| primary.is_some_and(|it| std::ptr::eq(it, blocker)));
        if let Some(at) = at.filter(|&at| at >= items) {
            report.blockers.swap(items - 1, at);
        }
        shorten(&mut report.blockers, items, "blockers", cut);
        shorten(&mut report.causes, items, "causes", cut);
        for blocker in &mut report.blockers {
            shorten(&mut blocker.holds_up, paths, "blockers.holds_up", cut);
        }
        for cause in &mut report.causes {
            shorten(&mut cause.blockers, items, "causes.blockers", cut);
        }
        if let Some(blocker) = report.setback.as_mut().and_then(|setback| setback.blocker.as_mut()) {
            shorten(&mut blocker.holds_up, paths, "setback.blocker.holds_up", cut);
        }
    }
}

/// Reports that are cut one at a time, as they are written.
pub struct FittedList<'a> {
    /// Each with its size.
    reports: Vec<(&'a Report, usize)>,
    share: usize,
}

impl<'a> FittedList<'a> {
    /// Lists that go into one reply. The largest reports are cut first, so that one tenant's do not crowd out the rest.
    pub fn sharing<const N: usize>(lists: [Vec<&'a Report>; N]) -> [Self; N] {
        let sized = |report: &'a Report| (report, size(report, MAX_REPORT_BYTES));
        let lists = lists.map(|list| list.into_iter().map(sized).collect::<Vec<_>>());
        let share = share(&lists.iter().flatten().map(|&(_, size)| size).collect::<Vec<_>>());
        lists.map(|reports| Self { reports, share })
    }
}

impl Serialize for FittedList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.reports.iter().map(|&(report, size)| {
            if size <= self.share { Fitted::whole(report) } else { Fitted::within(report, self.share) }
        }))
    }
}

fn shorten<T>(list: &mut Vec<T>, most: usize, name: &'static str, cut: &mut BTreeMap<&'static str, usize>) {
    if list.len() > most {
        *cut.entry(name).or_default() += list.len() - most;
        list.truncate(most);
    }
}

/// The most that one report may take of a list.
fn share(sizes: &[usize]) -> usize {
    let mut share = MAX_REPORT_BYTES;
    while share > LEAST_SHARE_BYTES && sizes.iter().map(|&size| size.min(share)).sum::<usize>() > MAX_LIST_BYTES {
        share /= 2;
    }
    share
}

/// The length of the JSON, counted only until it passes `limit`.
fn size(value: &impl Serialize, limit: usize) -> usize {
    struct Counter {
        bytes: usize,
        limit: usize,
    }
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.bytes += bytes.len();
            if self.bytes > self.limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes.len()) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter { bytes: 0, limit };
    let _ = serde_json::to_writer(&mut counter, value);
    counter.bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::report::Blocker;
    use crate::text::Text;
    use crate::time::Time;

    fn report(blockers: usize) -> Report {
        let holds_up = vec![Text::new("x".repeat(100)); 20];
        let blocker =
            |n: usize| Blocker { path: n.to_string().into(), holds_up: holds_up.clone(), ..Blocker::default() };
        Report { blockers: (0..blockers).map(blocker).collect(), ..Report::default() }
    }

    #[test]
    fn a_report_that_fits_is_unchanged() {
        let report = report(3);
        let fitted = Fitted::within(&report, MAX_REPORT_BYTES);
        assert_eq!(serde_json::to_string(&fitted).unwrap(), serde_json::to_string(&report).unwrap());
    }

    #[test]
    fn a_cut_report_counts_what_it_lacks_and_keeps_the_stalled_blocker() {
        let mut report = report(100);
        report.blockers[77].stalls_at = Some(Time::default());
        let fitted = Fitted::within(&report, 30_000);
        assert!(serde_json::to_string(&fitted).unwrap().len() <= 30_000);
        assert_eq!((fitted.report.blockers.len(), fitted.cut["blockers"]), (20, 80));
        assert_eq!(fitted.cut["blockers.holds_up"], 20 * 17);
        assert_eq!(fitted.report.primary_blocker().unwrap().path, "77");
    }

    #[test]
    fn huge_reports_give_way_before_ordinary_ones() {
        assert_eq!(share(&[4000; 10_000]), MAX_REPORT_BYTES);
        assert_eq!(share(&[[4000; 1000], [MAX_REPORT_BYTES; 1000]].concat()), 32 << 10);
    }
}
