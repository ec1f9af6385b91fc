//! Follows the access logs of Heat's APIs for guests' polls and signals, across rotation.

mod line;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::line::Request;
use self::line::{Outcome, Shows};
use crate::files::MIB;
use crate::model::observation::AgentCalls;
use crate::time::Time;

/// Of a backlog, only the end is read.
const MAX_BACKLOG: u64 = 64 * MIB;
const MAX_LINE: u64 = 16 * 1024;
const MAX_AGENTS: usize = 50_000;
/// One request can be in two logs, a proxy's and Heat's, at times that differ by this much.
const SAME_REQUEST_WITHIN: Duration = Duration::from_secs(2);
const HEAD_BYTES: usize = 256;

pub struct AccessLogs {
    logs: Vec<Log>,
    polls: HashMap<Request, Polls>,
    /// When polls were last dropped for want of room.
    forgot_at: Option<Time>,
}

#[derive(Default)]
struct Polls {
    calls: AgentCalls,
    /// Only says which agents to forget first.
    seen_at: Time,
}

impl Polls {
    fn note(&mut self, outcome: Outcome) {
        let calls = &mut self.calls;
        let at = match outcome {
            Outcome::Answered(at) => {
                if calls.last.is_none_or(|last| at.since(last) > SAME_REQUEST_WITHIN) {
                    calls.before_last = calls.last;
                }
                calls.last = calls.last.max(Some(at));
                at
            }
            Outcome::Refused(at, status) => {
                calls.refused = calls.refused.max(Some((at, status)));
                at
            }
            Outcome::Unreadable => {
                calls.has_unreadable = true;
                Time::now()
            }
        };
        self.seen_at = self.seen_at.max(at);
    }
}

#[derive(Default)]
struct Log {
    path: PathBuf,
    file: Option<File>,
    offset: u64,
    /// `offset` is inside a line, whose rest says nothing by itself.
    is_mid_line: bool,
    /// The file's first bytes, which change when it is truncated and written again.
    head: Vec<u8>,
    /// From when we have read every line.
    covered_from: Option<Time>,
    shows: Shows,
}

impl AccessLogs {
    pub fn new(paths: &[PathBuf]) -> Self {
        let logs = paths.iter().map(|path| Log { path: path.clone(), ..Log::default() }).collect();
        Self { logs, polls: HashMap::new(), forgot_at: None }
    }

    /// Returns why any log could not be read.
    pub fn catch_up(&mut self) -> Vec<String> {
        let polls = &mut self.polls;
        let mut note = |poller, outcome| polls.entry(poller).or_default().note(outcome);
        let mut faults = Vec::new();
        for log in &mut self.logs {
            if let Err(error) = log.catch_up(&mut note) {
                log.covered_from = None;
                faults.push(format!("cannot read {}: {error}", log.path.display()));
            }
        }
        if self.polls.len() > MAX_AGENTS {
            let mut times: Vec<Time> = self.polls.values().map(|polls| polls.seen_at).collect();
            let middle = *times.select_nth_unstable(MAX_AGENTS / 2).1;
            self.polls.retain(|_, polls| polls.seen_at > middle);
            self.forgot_at = Some(middle);
        }
        faults
    }

    /// Some log has requests of the kind that this poll would be.
    pub fn would_show(&self, poll: &Request) -> bool {
        let is_cfn = matches!(poll, Request::CfnPoll(_));
        self.logs.iter().any(|log| if is_cfn { log.shows.cfn_requests } else { log.shows.heat_api })
    }

    /// With the times moved by `skew` seconds, to Heat's clock.
    pub fn calls(&self, request: &Request, skew: i64) -> AgentCalls {
        let to_heat = |time: Time| Time::from_unix(time.unix() + skew);
        let polls = self.polls.get(request);
        let calls = polls.map(|polls| polls.calls).unwrap_or_default();
        let starts: Option<Vec<Time>> = self.logs.iter().map(|log| log.covered_from).collect();
        AgentCalls {
            last: calls.last.map(to_heat),
            before_last: calls.before_last.map(to_heat),
            refused: calls.refused.map(|(at, status)| (to_heat(at), status)),
            has_unreadable: calls.has_unreadable,
            covered_from: starts.and_then(|starts| starts.into_iter().chain(self.forgot_at).max()).map(to_heat),
        }
    }
}

/// For `check`: the log is a plain file that can be opened, and if it has polls, they can be read.
pub fn check(path: &Path) -> io::Result<()> {
    let (mut polls, mut unreadable) = (0, 0);
    Log { path: path.to_owned(), ..Log::default() }.catch_up(&mut |_, outcome| {
        polls += 1;
        unreadable += u64::from(outcome == Outcome::Unreadable);
    })?;
    if polls > 0 && unreadable == polls {
        let why = "its polls have no time or status in a known format; list a log in the default format of heat-api, \
                   uWSGI, Apache or HAProxy";
        return Err(io::Error::new(io::ErrorKind::InvalidData, why));
    }
    Ok(())
}

/// Opening a pipe would block for ever.
fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a plain file")) }
}

impl Log {
    fn catch_up(&mut self, note: &mut impl FnMut(Request, Outcome)) -> io::Result<()> {
        if let Some(file) = self.file.take() {
            self.read_on(&file, note)?;
            if self.path.metadata().is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino())) {
                self.file = Some(file);
                return Ok(());
            }
        }
        // It has been rotated, and the old file has been read to its end.
        let file = open(&self.path)?;
        self.offset = 0;
        self.is_mid_line = false;
        self.head = Vec::new();
        self.read_on(&file, note)?;
        self.file = Some(file);
        Ok(())
    }

    fn read_on(&mut self, file: &File, note: &mut impl FnMut(Request, Outcome)) -> io::Result<()> {
        let length = file.metadata()?.len();
        let mut head = vec![0; HEAD_BYTES];
        let read = file.read_at(&mut head, 0)?;
        head.truncate(read);
        if length < self.offset || !head.starts_with(&self.head) {
            // Lines written just before the truncation were never read.
            self.offset = 0;
            self.is_mid_line = false;
            self.covered_from = None;
        }
        self.head = head;
        if length - self.offset > MAX_BACKLOG {
            self.offset = length - MAX_BACKLOG;
            self.is_mid_line = true;
            self.covered_from = None;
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
            if std::mem::replace(&mut self.is_mid_line, !line.ends_with(b"\n")) {
                continue;
            }
            let line = String::from_utf8_lossy(&line);
            self.covered_from = self.covered_from.or_else(|| line::time(&line));
            self.shows.note(&line);
            if let Some((poller, outcome)) = line::request(&line) {
                note(poller, outcome);
            }
        }
        self.covered_from.get_or_insert_with(Time::now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    fn apache(second: u32, server: &str) -> String {
        format!(
            "10.0.0.5 - - [31/Jan/2026:17:00:{second:02} +0100] \"GET /heat-api/v1/p/stacks/n/s/resources/{server}/metadata HTTP/1.1\" 200\n"
        )
    }

    fn poll(server: &str) -> Request {
        Request::Poll("p".into(), "s".into(), server.into())
    }

    #[test]
    fn a_log_speaks_only_for_the_service_whose_requests_it_shows() {
        let cfn = "GET /v1/?Action=DescribeStackResource&AWSAccessKeyId=k HTTP/1.1\n";
        let tcp_mode =
            "haproxy[2]: 10.0.0.5:4 [31/Jan/2026:17:00:00.120] heat heat/node1 1/0/90 512 -- 1/1/0/0/0 0/0\n";
        for (text, expected) in [(&*apache(1, "b"), [true, false]), (cfn, [false, true]), (tcp_mode, [false, false])] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, text).unwrap();
            let mut logs = AccessLogs::new(&[file.path().to_owned()]);
            assert_eq!(logs.catch_up(), [""; 0]);
            assert_eq!([poll("a"), Request::CfnPoll(1)].map(|poll| logs.would_show(&poll)), expected, "{text}");
        }
    }

    #[test]
    fn one_poll_in_two_logs_is_one_poll() {
        assert_eq!(read(&(apache(1, "a") + &apache(2, "a"))).0.before_last, None);
        assert!(read(&(apache(1, "a") + &apache(31, "a"))).0.before_last.is_some());
    }

    fn calls(logs: &mut AccessLogs, server: &str) -> (Option<String>, Option<String>) {
        assert_eq!(logs.catch_up(), [""; 0]);
        let calls = logs.calls(&poll(server), 0);
        (calls.last.map(|time| time.format("%H:%M:%S")), calls.covered_from.map(|time| time.format("%H:%M:%S")))
    }

    /// What a log with this text shows of server `a`, and whether `check` passes it.
    fn read(text: &str) -> (AgentCalls, bool) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut logs = AccessLogs::new(&[file.path().to_owned()]);
        assert_eq!(logs.catch_up(), [""; 0]);
        (logs.calls(&poll("a"), 0), check(file.path()).is_ok())
    }

    #[test]
    fn a_refused_poll_is_kept_apart_from_the_answered_ones() {
        let (calls, is_ok) = read(&(apache(1, "a") + &apache(2, "a").replace(" 200", " 403")));
        let (at, status) = calls.refused.unwrap();
        assert_eq!((calls.last.unwrap().format("%S"), calls.before_last), ("01".into(), None));
        assert_eq!((at.format("%S"), status, is_ok), ("02".into(), 403, true));
    }

    #[test]
    fn a_poll_with_no_time_is_never_now_and_fails_the_check() {
        let undated = "\"GET /v1/p/stacks/n/s/resources/a/metadata HTTP/1.1\" 200\n";
        let (calls, is_ok) = read(undated);
        assert_eq!((calls.last, calls.has_unreadable, is_ok), (None, true, false));
        for passes in ["", "starting\n", &(apache(1, "b") + undated)] {
            assert!(read(passes).1, "{passes}");
        }
    }

    #[test]
    fn the_rest_of_an_overlong_line_is_not_a_line() {
        let (calls, _) = read(&("x".repeat(MAX_LINE as usize) + &apache(1, "a") + &apache(9, "a")));
        assert_eq!((calls.last.unwrap().format("%S"), calls.before_last), ("09".into(), None));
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
}
