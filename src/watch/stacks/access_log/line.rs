//! Reads one line of an access log.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::Deserialize;

use crate::cloud::heat::digest;
use crate::text::Text;
use crate::time::Time;

/// A day covers a log that is written in another time zone.
const CLOCKS_DIFFER_BY: i64 = 86_400;

/// What a guest asked of Heat.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// A poll of heat-api: the agent's project, its server's stack id and its server's resource name.
    Poll(Text, Text, Text),
    /// A poll of heat-api-cfn, by the digest of its access key. Its stack's name would not do: projects share names.
    CfnPoll(u64),
    /// A signal to either: the stack's id and the resource's name.
    Signal(Text, Text),
}

/// A log proves that no poll came only if it would have shown one.
#[derive(Clone, Copy, Default)]
pub struct Shows {
    pub heat_api: bool,
    /// With their queries, which heat-api-cfn's own log leaves out.
    pub cfn_requests: bool,
}

impl Shows {
    pub fn note(&mut self, line: &str) {
        self.heat_api = self.heat_api || line.split("/v1/").skip(1).any(is_of_stacks);
        self.cfn_requests = self.cfn_requests || line.contains("Action=") && line.contains("AWSAccessKeyId=");
    }
}

fn is_of_stacks(path: &str) -> bool {
    path.split_once('/').is_some_and(|(_project, rest)| rest.starts_with("stacks"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Answered(Time),
    /// With the HTTP status.
    Refused(Time, u16),
    /// The line has no time or no status in a known format.
    Unreadable,
}

/// A line of oslo.log's JSON format, or of `journalctl -o json`.
#[derive(Deserialize)]
struct Record {
    #[serde(alias = "MESSAGE")]
    message: String,
    created: Option<f64>,
    #[serde(rename = "__REALTIME_TIMESTAMP")]
    microseconds: Option<String>,
}

pub fn request(line: &str) -> Option<(Request, Outcome)> {
    if !["/metadata", "DescribeStackResource", "/signal", "/waitcondition"].iter().any(|mark| line.contains(mark)) {
        return None;
    }
    let record = serde_json::from_str::<Record>(line).ok();
    let message = record.as_ref().map_or(line, |record| &record.message);
    let (at, method) =
        ["GET ", "POST ", "PUT "].iter().filter_map(|method| Some((message.find(method)?, *method))).min()?;
    let (before, request) = (&message[..at], &message[at + method.len()..]);
    let (target, after) = request.split_at(request.find([' ', '"', '\r', '\n']).unwrap_or(request.len()));
    let request = identify(method == "GET ", target)?;
    let status = if before.ends_with("Processing request: ") {
        // Heat logs no status. It writes this once the token has passed, and at debug level once more before that.
        if after.starts_with(" Accept:") {
            return None;
        }
        Some(200)
    } else {
        status(before, after)
    };
    let outcome = match (time(line), status) {
        (Some(at), Some(200..300)) => Outcome::Answered(at),
        (Some(at), Some(status)) => Outcome::Refused(at, status),
        _ => Outcome::Unreadable,
    };
    Some((request, outcome))
}

fn identify(is_get: bool, target: &str) -> Option<Request> {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let value = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    if value("Action") == Some("DescribeStackResource") {
        return Some(Request::CfnPoll(digest(value("AWSAccessKeyId")?)));
    }
    // Clients encode the slash between a stack's name and id, and those of an ARN.
    let path = decoded(path);
    let mut segments = path.rsplit('/');
    match [(); 7].map(|()| segments.next().unwrap_or_default()) {
        ["metadata", server, "resources", stack, _, "stacks", project] if is_get => {
            Some(Request::Poll(project.into(), stack.into(), server.into()))
        }
        ["signal", resource, "resources", stack, _, "stacks", _] if !is_get => {
            Some(Request::Signal(stack.into(), resource.into()))
        }
        [resource, "resources", stack, _, arn, "signal" | "waitcondition", _] if !is_get && arn.starts_with("arn:") => {
            Some(Request::Signal(
                stack.into(),
                Text::new(percent_encoding::percent_decode_str(resource).decode_utf8_lossy()),
            ))
        }
        _ => None,
    }
}

/// From what stands before and after the request's method and path.
fn status(before: &str, after: &str) -> Option<u16> {
    let code = |word: &str| word.trim_end_matches(')').parse().ok().filter(|code| (100..600).contains(code));
    // Apache and eventlet have `HTTP/1.1" 200` or `HTTP/1.1" status: 200`, and uWSGI has `(HTTP/1.1 200)`.
    let later = after.split_once("HTTP/").map(|(_, rest)| rest.split_whitespace().skip(1));
    let after_version = later.and_then(|mut words| code(words.find(|word| *word != "status:")?));
    // HAProxy has it earlier, after its five timers.
    let is_timers = |word: &&str| word.split('/').filter(|timer| timer.parse::<i64>().is_ok()).count() == 5;
    after_version.or_else(|| code(before.split_whitespace().skip_while(|word| !is_timers(word)).nth(1)?))
}

/// Reads oslo.log's `2026-01-31 16:31:00.123` or its JSON, Apache's `[31/Jan/2026:16:31:00 +0100]`, HAProxy's
/// `[31/Jan/2026:16:31:00.123]`, uWSGI's `[Sat Jan 31 16:31:00 2026]`, or the journal's JSON, ISO or `Jan 31 16:31:00`.
/// A time with no zone is this host's.
pub fn time(line: &str) -> Option<Time> {
    let local = |civil: DateTime| TimeZone::system().to_timestamp(civil).ok();
    let bracketed = |text: &str| {
        let zoned = strtime::parse("%d/%b/%Y:%H:%M:%S %z", text).and_then(|parsed| parsed.to_timestamp());
        let haproxy = || DateTime::strptime("%d/%b/%Y:%H:%M:%S", text.get(..20)?).ok();
        let uwsgi = || DateTime::strptime("%a %b %e %H:%M:%S %Y", text).ok();
        zoned.ok().or_else(|| local(haproxy().or_else(uwsgi)?))
    };
    let leading = || line.split(' ').next()?.parse().ok().or_else(|| local(line.get(..19)?.parse().ok()?));
    let yearless = || {
        let now = ZonedDateTime::now();
        let in_year =
            |year| local(DateTime::strptime("%Y %b %e %H:%M:%S", format!("{year} {}", line.get(..15)?)).ok()?);
        let is_past = |time: &Timestamp| time.as_second() <= now.timestamp().as_second() + CLOCKS_DIFFER_BY;
        in_year(now.year()).filter(is_past).or_else(|| in_year(now.year() - 1))
    };
    let timestamp = match serde_json::from_str::<Record>(line) {
        Ok(Record { created: Some(seconds), .. }) => Timestamp::from_second(seconds as i64).ok()?,
        Ok(record) => Timestamp::from_microsecond(record.microseconds?.parse().ok()?).ok()?,
        Err(_) => {
            let mut brackets = line.split('[').skip(1);
            brackets.find_map(|rest| bracketed(rest.split_once(']')?.0)).or_else(leading).or_else(yearless)?
        }
    };
    Some(Time::from_unix(timestamp.as_second()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const APACHE: &str = "10.0.0.5 - - [03/Jan/2026:17:31:00 +0100] \"GET /heat-api{path} HTTP/1.1\" {status} 512\n";
    const HAPROXY: &str = "Jan  3 16:31:00 c haproxy[9]: 10.0.0.5:4 [03/Jan/2026:16:31:00.123] heat~ heat/c 0/0/-1/20/21 \
                           {status} 512 - - ---- 1/1/0/0/0 0/0 \"GET https://h{path} HTTP/2.0\"\n";
    const UWSGI: &str = "[pid: 7|app: 0|req: 639/636] 10.0.0.5 () {28 vars in 750 bytes} [Sat Jan  3 16:31:00 2026] \
                         GET {path} => generated 221 bytes in 350 msecs (HTTP/1.1 {status}) 4 headers in 159 bytes\n";
    const EVENTLET: &str = "2026-01-03 16:31:00.123 7 INFO eventlet.wsgi.server [req-1 - -] 10.0.0.5 \
                            \"GET {path}?a=b HTTP/1.1\" status: {status}  len: 512 time: 0.1\n";
    const OSLO: &str = "2026-01-03 16:31:00.123 7 INFO heat.common.wsgi [req-1 - -] Processing request: GET {path}\r\n";
    const JSON: &str =
        r#"{"message": "Processing request: GET {path}", "name": "heat.common.wsgi", "created": 1767457860.5}"#;
    const RSYSLOG: &str = "2026-01-03T17:31:00.123+01:00 c heat-api[7]: Processing request: GET {path}\n";

    fn outcome(format: &str, status: u16) -> Option<Outcome> {
        let line = format.replace("{path}", "/v1/p/stacks/n/s/resources/a%20b/metadata");
        let (poller, outcome) = request(&line.replace("{status}", &status.to_string()))?;
        assert_eq!(poller, Request::Poll("p".into(), "s".into(), "a b".into()));
        Some(outcome)
    }

    fn in_zone(zone: TimeZone) -> Time {
        Time::from_unix(zone.to_timestamp("2026-01-03T16:31:00".parse().unwrap()).unwrap().as_second())
    }

    #[test]
    fn each_servers_format_gives_the_time_and_the_status() {
        let (utc, local) = (in_zone(TimeZone::UTC), in_zone(TimeZone::system()));
        for (format, at) in [(APACHE, utc), (HAPROXY, local), (UWSGI, local), (EVENTLET, local)] {
            assert_eq!(outcome(format, 200), Some(Outcome::Answered(at)), "{format}");
            for status in [401, 403, 503] {
                assert_eq!(outcome(format, status), Some(Outcome::Refused(at, status)), "{format}");
            }
        }
        for (format, at) in [(OSLO, local), (JSON, utc), (RSYSLOG, utc)] {
            assert_eq!(outcome(format, 0), Some(Outcome::Answered(at)), "{format}");
        }
    }

    #[test]
    fn the_journals_formats_give_the_time() {
        let json = r#"{"__REALTIME_TIMESTAMP": "1767457860500000", "MESSAGE": "Processing request: GET {path}"}"#;
        let iso = "2026-01-03T17:31:00+0100 c uwsgi[7]: Processing request: GET {path}";
        for format in [json, iso] {
            assert_eq!(outcome(format, 0), Some(Outcome::Answered(in_zone(TimeZone::UTC))), "{format}");
        }
        for days_ago in [0, 300] {
            let then = ZonedDateTime::now() - jiff::Span::new().days(days_ago);
            let read = time(&format!("{} c uwsgi[7]: text", then.strftime("%b %e %H:%M:%S"))).unwrap();
            // The hour before summer time ends comes twice.
            assert!(read.unix().abs_diff(then.timestamp().as_second()) <= 3600, "{days_ago}");
        }
    }

    #[test]
    fn polls_and_signals_of_both_apis_are_told_apart() {
        let signal = Some(Request::Signal("s".into(), "a b".into()));
        let arn = "arn%3Aopenstack%3Aheat%3A%3Ap%3Astacks";
        for (is_get, target, expected) in [
            (true, "/v1/?Action=DescribeStackResource&AWSAccessKeyId=k".into(), Some(Request::CfnPoll(digest("k")))),
            (false, "/v1/p/stacks/n%2Fs/resources/a%20b/signal".into(), signal.clone()),
            (false, format!("/v1/signal/{arn}/n/s/resources/a%2520b?Signature=x"), signal.clone()),
            (false, format!("/v1/waitcondition/{arn}%2Fn%2Fs%2Fresources%2Fa%2520b"), signal),
            (true, "/v1/p/stacks/n/s/resources/a/signal".into(), None),
            (false, "/v1/p/stacks/n/s/resources/a/metadata".into(), None),
        ] {
            assert_eq!(identify(is_get, &target), expected, "{target}");
        }
    }

    #[test]
    fn heats_debug_line_comes_before_the_token_is_checked_and_is_no_poll() {
        assert_eq!(outcome(&OSLO.replace("{path}", "{path} Accept: application/json"), 0), None);
    }

    #[test]
    fn a_poll_without_a_time_or_a_status_is_unreadable() {
        for format in ["[1/3/26 4:31 pm] \"GET {path} HTTP/1.1\" 200", "[03/Jan/2026:17:31:00 +0100] GET {path}"] {
            assert_eq!(outcome(format, 0), Some(Outcome::Unreadable), "{format}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_poll_is_found_whatever_surrounds_it(before in "[^G\\[]{0,40}", after in "\\PC{0,40}") {
            let found = outcome(&format!("{before}{APACHE}{after}"), 200);
            prop_assert_eq!(found, Some(Outcome::Answered(in_zone(TimeZone::UTC))));
        }
    }
}
