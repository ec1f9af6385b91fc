//! Follows heat-api's, Apache's or HAProxy's logs for the polls of guests' agents, across rotation.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, fmt::strtime};

use crate::files::MIB;
use crate::model::observation::AgentCalls;
use crate::text::Text;
use crate::time::Time;

/// Of a backlog, only the end is read.
const MAX_BACKLOG: u64 = 64 * MIB;
const MAX_LINE: u64 = 16 * 1024;
const MAX_AGENTS: usize = 50_000;
const HEAD_BYTES: usize = 256;

/// The agent's project, its server's stack id and its server's resource name.
type Poller = (Text, Text, Text);

pub struct AccessLogs {
    logs: Vec<Log>,
    /// The last poll and the one before it.
    polls: HashMap<Poller, (Time, Option<Time>)>,
    /// When polls were last dropped for want of room.
    forgot_at: Option<Time>,
}

#[derive(Default)]
struct Log {
    path: PathBuf,
    file: Option<File>,
    offset: u64,
    /// The file's first bytes, which change when it is truncated and written again.
    head: Vec<u8>,
    /// From when we have read every line.
    covered_from: Option<Time>,
}

impl AccessLogs {
    pub fn new(paths: &[PathBuf]) -> Self {
        let logs = paths.iter().map(|path| Log { path: path.clone(), ..Log::default() }).collect();
        Self { logs, polls: HashMap::new(), forgot_at: None }
    }

    /// Returns why any log could not be read.
    pub fn catch_up(&mut self) -> Vec<String> {
        let polls = &mut self.polls;
        let mut note = |poller: Poller, at: Time| {
            let (last, before) = polls.entry(poller).or_insert((at, None));
            // One poll can be in two logs, a proxy's and Heat's.
            if at > *last {
                (*last, *before) = (at, Some(*last));
            }
        };
        let mut faults = Vec::new();
        for log in &mut self.logs {
            if let Err(error) = log.catch_up(&mut note) {
                log.covered_from = None;
                faults.push(format!("cannot read {}: {error}", log.path.display()));
            }
        }
        if self.polls.len() > MAX_AGENTS {
            let mut times: Vec<Time> = self.polls.values().map(|(last, _)| *last).collect();
            let middle = *times.select_nth_unstable(MAX_AGENTS / 2).1;
            self.polls.retain(|_, (last, _)| *last > middle);
            self.forgot_at = Some(middle);
        }
        faults
    }

    /// With the times moved by `skew` seconds, to Heat's clock.
    pub fn calls(&self, (project, stack, server): (&Text, &Text, &Text), skew: i64) -> AgentCalls {
        let to_heat = |time: Time| Time::from_unix(time.unix() + skew);
        let polls = self.polls.get(&(project.clone(), stack.clone(), server.clone()));
        let starts: Option<Vec<Time>> = self.logs.iter().map(|log| log.covered_from).collect();
        AgentCalls {
            last: polls.map(|(last, _)| to_heat(*last)),
            before_last: polls.and_then(|(_, before)| before.map(to_heat)),
            covered_from: starts.and_then(|starts| starts.into_iter().chain(self.forgot_at).max()).map(to_heat),
        }
    }
}

/// For `check`: the log can be opened and is a plain file.
pub fn check(path: &Path) -> io::Result<()> {
    open(path).map(drop)
}

/// Opening a pipe would block for ever.
fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a plain file")) }
}

impl Log {
    fn catch_up(&mut self, note: &mut impl FnMut(Poller, Time)) -> io::Result<()> {
        if let Some(file) = self.file.take() {
            self.read_on(&file, note)?;
            if self.path.metadata().is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino())) {
                self.file = Some(file);
                return Ok(());
            }
        }
        // It has been rotated, and the old file has been read to its end.
        let file = open(&self.path)?;
        (self.offset, self.head) = (0, Vec::new());
        self.read_on(&file, note)?;
        self.file = Some(file);
        Ok(())
    }

    fn read_on(&mut self, file: &File, note: &mut impl FnMut(Poller, Time)) -> io::Result<()> {
        let length = file.metadata()?.len();
        let mut head = vec![0; HEAD_BYTES];
        let read = file.read_at(&mut head, 0)?;
        head.truncate(read);
        if length < self.offset || !head.starts_with(&self.head) {
            // Lines written just before the truncation were never read.
            (self.offset, self.covered_from) = (0, None);
        }
        self.head = head;
        if length - self.offset > MAX_BACKLOG {
            (self.offset, self.covered_from) = (length - MAX_BACKLOG, None);
        }
        let mut reader = BufReader::new(file);
        reader.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while self.offset < length {
            line.clear();
            let read = reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? as u64;
            if !line.ends_with(b"\n") && read < MAX_LINE {
                break;
            }
            self.offset += read;
            let line = String::from_utf8_lossy(&line);
            self.covered_from = self.covered_from.or_else(|| time_of(&line));
            if let Some(poller) = poller_of(&line) {
                note(poller, time_of(&line).unwrap_or_else(Time::now));
            }
        }
        self.covered_from.get_or_insert_with(Time::now);
        Ok(())
    }
}

/// Finds `GET …/v1/PROJECT/stacks/NAME/ID/resources/SERVER/metadata`.
fn poller_of(line: &str) -> Option<Poller> {
    let path = line.split_once("GET ")?.1;
    let path = &path[..path.find("/metadata")?];
    let mut segments = path.rsplit('/');
    let [server, "resources", stack, _, "stacks", project] = [(); 6].map(|()| segments.next().unwrap_or_default())
    else {
        return None;
    };
    let server = percent_encoding::percent_decode_str(server).decode_utf8_lossy();
    Some((project.into(), stack.into(), Text::new(server)))
}

/// Reads oslo.log's `2026-01-31 16:31:00.123`, Apache's `[31/Jan/2026:16:31:00 +0100]` or HAProxy's
/// `[31/Jan/2026:16:31:00.123]`. A time with no zone is this host's.
fn time_of(line: &str) -> Option<Time> {
    let local = |civil: DateTime| TimeZone::system().to_timestamp(civil).ok();
    let oslo = || local(line.get(..19)?.parse().ok()?);
    let bracketed = |text: &str| {
        let zoned = strtime::parse("%d/%b/%Y:%H:%M:%S %z", text).and_then(|parsed| parsed.to_timestamp());
        zoned.ok().or_else(|| local(DateTime::strptime("%d/%b/%Y:%H:%M:%S", text.get(..20)?).ok()?))
    };
    let timestamp: Timestamp =
        line.split('[').skip(1).find_map(|rest| bracketed(rest.split_once(']')?.0)).or_else(oslo)?;
    Some(Time::from_unix(timestamp.as_second()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    fn apache(second: u32, server: &str) -> String {
        format!(
            "10.0.0.5 - - [31/Jan/2026:17:00:{second:02} +0100] \"GET /heat-api/v1/p/stacks/n/s/resources/{server}/metadata HTTP/1.1\" 200\n"
        )
    }

    fn calls(logs: &mut AccessLogs, server: &str) -> (Option<String>, Option<String>) {
        assert_eq!(logs.catch_up(), [""; 0]);
        let calls = logs.calls((&"p".into(), &"s".into(), &server.into()), 0);
        (calls.last.map(|time| time.format("%H:%M:%S")), calls.covered_from.map(|time| time.format("%H:%M:%S")))
    }

    #[test]
    fn each_servers_format_gives_a_poller_and_a_time() {
        for line in [
            "2026-01-31 16:31:00.123 7 INFO heat.common.wsgi [req-1 - -] Processing request: GET /v1/p/stacks/n/s/resources/a%20b/metadata",
            "Jan 31 16:31:00 c haproxy[9]: 10.0.0.5:4 [31/Jan/2026:16:31:00.123] heat heat/c 200 \"GET https://h/v1/p/stacks/n/s/resources/a%20b/metadata HTTP/2.0\"",
            &apache(0, "a%20b"),
        ] {
            assert_eq!(poller_of(line), Some(("p".into(), "s".into(), "a b".into())));
            assert!(time_of(line).is_some(), "{line}");
        }
    }

    #[test]
    fn a_rename_keeps_the_coverage_and_a_truncation_restarts_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("access.log");
        fs::write(&path, apache(1, "a")).unwrap();
        let mut logs = AccessLogs::new(std::slice::from_ref(&path));
        assert_eq!(calls(&mut logs, "b"), (None, Some("16:00:01".into())));

        File::options().append(true).open(&path).unwrap().write_all(apache(2, "b").as_bytes()).unwrap();
        fs::rename(&path, folder.path().join("access.log.1")).unwrap();
        fs::write(&path, apache(3, "c")).unwrap();
        assert_eq!(calls(&mut logs, "b"), (Some("16:00:02".into()), Some("16:00:01".into())));

        fs::write(&path, apache(9, "d")).unwrap();
        assert_eq!(calls(&mut logs, "d"), (Some("16:00:09".into()), Some("16:00:09".into())));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_poll_is_found_whatever_surrounds_it(before in "[^G\\[]{0,40}", after in "\\PC{0,40}") {
            let line = format!("{before}{}{after}", apache(5, "x"));
            prop_assert_eq!(poller_of(&line).unwrap().2, "x");
            prop_assert_eq!(time_of(&line).unwrap().format("%T"), "16:00:05");
        }
    }
}
