//! The phrases that the terminal, the log, alerts and the page share, so that all say the same thing.

pub mod findings;
mod fixes;
mod guests;

use std::time::Duration;

pub use self::fixes::fix;
pub use self::guests::guest_lines;
use crate::model::reason::Ending;
use crate::model::report::{
    Blocker, Driver, Kind, MAX_HELD_UP, MAX_HELD_UP_BY_THE_REST, Progress, Report, Server, Stack, Verdict,
};
use crate::text::Text;
use crate::time::Time;

/// Such as `45 s`, `17 min`, `2 h 5 min` or `3 days`.
pub fn span(length: Duration) -> String {
    let seconds = length.as_secs();
    match (seconds / 86_400, seconds / 3600, seconds / 60) {
        (2.., ..) => format!("{} days", seconds / 86_400),
        (_, hours @ 2.., minutes) if minutes % 60 == 0 => format!("{hours} h"),
        (_, hours @ 2.., minutes) => format!("{hours} h {} min", minutes % 60),
        (_, _, minutes @ 2..) => format!("{minutes} min"),
        _ => format!("{seconds} s"),
    }
}

/// The time of day in UTC, with the date unless it is near `now`.
pub fn clock(time: Time, now: Time) -> String {
    let is_near = time.unix().abs_diff(now.unix()) < 12 * 3600;
    time.format(if is_near { "%H:%M UTC" } else { "%Y-%m-%d %H:%M UTC" })
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `at risk`.
pub fn verdict(verdict: Verdict) -> String {
    verdict.to_string().replace('_', " ")
}

/// Such as `times out in 41 min`.
pub fn time_left(report: &Report, now: Time) -> String {
    match (report.nearest_deadline(), report.stack.deadline) {
        (_, Some(deadline)) if deadline <= now => format!("{} past its deadline", span(now.since(deadline))),
        (Some(own), _) if own <= now => format!("{} past its wait's own timeout", span(now.since(own))),
        (Some(deadline), _) if report.stack.is_cluster() => format!("due in {}", span(deadline.since(now))),
        (Some(deadline), _) => format!("times out in {}", span(deadline.since(now))),
        (None, _) => "with no timeout".to_owned(),
    }
}

/// The state in one line, such as `CREATE stalled, times out in 41 min (16:31 UTC)`.
pub fn headline(report: &Report) -> String {
    let (stack, now) = (&report.stack, report.observed_at);
    let state = format!("{} {}", stack.action, verdict(report.verdict));
    if report.verdict == Verdict::Unknown {
        return format!("{state}: listed, but not read yet");
    }
    if report.verdict.has_ended() {
        return match (&report.setback, stack.is_rolled_back()) {
            (Some(first), true) => {
                let took = span(first.ended_at.since(first.started_at));
                format!("{} {} after {took} and was rolled back", first.action, verdict(first.verdict))
            }
            (None, true) => "rolled back".to_owned(),
            (_, false) => {
                let end = stack.ended_at.unwrap_or(now);
                format!("{state} after {} ({})", span(end.since(stack.started_at)), clock(end, now))
            }
        };
    }
    let deadline = stack.deadline.filter(|&deadline| deadline <= now).or(report.nearest_deadline());
    let assumed = if stack.deadline_assumed && deadline == stack.deadline { ", assumed" } else { "" };
    let when = deadline.map(|deadline| format!(" ({}{assumed})", clock(deadline, now))).unwrap_or_default();
    format!("{state}, {}{when}", time_left(report, now))
}

/// What a cluster is made of, or whose a stack is, such as `built by magnum-capi-helm as Cluster magnum-1/web-x7c2`.
pub fn origin(stack: &Stack) -> Option<String> {
    let namespace = stack.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let object = stack.object_name.as_ref().map(|name| format!("Cluster {namespace}{name}"));
    match (stack.driver, object) {
        (None, _) => {
            let named = stack.cluster_name.as_ref().map(|_| format!("stack {} of ", stack.name)).unwrap_or_default();
            Some(format!("{named}Magnum cluster {}", stack.cluster_uuid.as_ref()?))
        }
        (Some(Driver::ClusterApi), object) => object,
        (Some(Driver::Unknown), _) => None,
        (Some(driver), Some(object)) => Some(format!("built by {driver} as {object}")),
        (Some(_), None) => Some("built by Heat".to_owned()),
    }
}

/// The last part of a type's name, such as `SoftwareDeployment` or `kubemaster.yaml`.
pub fn short_type(written: &str) -> &str {
    written.rsplit([':', '/']).next().unwrap_or(written)
}

/// What a blocker waits for and for how long, such as `no signal for 17 min (usually 4 min)`.
pub fn wait(blocker: &Blocker, now: Time) -> String {
    let at_least = if blocker.began_earlier { "at least " } else { "" };
    let end = blocker.failed_at.map_or(now, |failed_at| failed_at.min(now));
    let long = format!("{at_least}{}", span(end.since(blocker.since)));
    let ending = blocker.reason.as_deref().map(Ending::of);
    let mut what = if let Some(hook) = &blocker.hook {
        format!("paused by a {hook} hook for {long}")
    } else if let Some(what) = &blocker.waits_for {
        format!("waiting {long} for {what}")
    } else if matches!(ending, Some(Ending::Error | Ending::TimedOut)) {
        format!("failed after {long}")
    } else if let Some(signals) = blocker.signals {
        format!("{} of {} signals after {long}", signals.received, signals.expected)
    } else if let Some(seconds) = blocker.pause_seconds {
        format!("between batches for {long}, with a pause_time of {}", span(Duration::from_secs(seconds.into())))
    } else {
        match (blocker.kind, ending) {
            (Kind::SoftwareDeployment, _) => format!("no signal for {long}"),
            (_, Some(Ending::CutOff)) => format!("cut off after {long}"),
            (_, Some(_)) => format!("timed out after {long}"),
            (Kind::WaitCondition, None) => format!("waiting for signals for {long}"),
            (Kind::Delay, None) => format!("delaying for {long} so far"),
            (_, None) => format!("in progress for {long}"),
        }
    };
    if let Some(attempts) = blocker.attempts {
        what.push_str(&format!(", {}", count(attempts as usize, "attempt")));
    }
    match blocker.usual_seconds {
        Some(usual) => format!("{what} (usually {})", span(Duration::from_secs(usual.into()))),
        None => what,
    }
}

/// What the stack waits for, such as `kube_masters/0/master_config_deployment, no signal for 17 min`.
pub fn blocked_by(report: &Report) -> Option<String> {
    let Some(primary) = report.primary_blocker() else {
        let quiet = span(report.as_of().since(report.idle_since?));
        return Some(format!("nothing is running, and the last event was {quiet} ago"));
    };
    let others = match report.blocker_count() - 1 {
        0 => String::new(),
        more => format!(" (and {more} more)"),
    };
    Some(format!("{}{others}, {}", primary.path, wait(primary, report.as_of())))
}

/// Such as `server web-0, ACTIVE on compute-0`.
pub fn server(server: &Server) -> String {
    let status = server.status.as_ref().map(|status| format!(", {status}")).unwrap_or_default();
    let host = server.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    format!("server {}{status}{host}", server_name(server))
}

/// What to put after the word "server". A name that only repeats the word gives way to the id.
pub fn server_name(server: &Server) -> &Text {
    server.name.as_ref().filter(|name| !name.eq_ignore_ascii_case("server")).unwrap_or(&server.id)
}

/// Why the last try failed, unless the blocker's reason says the same.
pub fn last_error(blocker: &Blocker) -> Option<&Text> {
    blocker.last_error.as_ref().filter(|&error| blocker.reason.as_ref() != Some(error))
}

/// Such as `kube_cluster_deploy, kube_minions and 4 more`.
pub fn held_up(paths: &[Text]) -> Option<String> {
    let at_least = if paths.len() >= MAX_HELD_UP || paths.len() == MAX_HELD_UP_BY_THE_REST { "at least " } else { "" };
    match paths {
        [] => None,
        [only] => Some(only.to_string()),
        [first, second] => Some(format!("{first} and {second}")),
        [first, second, rest @ ..] => Some(format!("{first}, {second} and {at_least}{} more", rest.len())),
    }
}

pub fn progress(progress: Progress) -> String {
    format!("{} of {} complete", progress.complete, count(progress.total as usize, "resource"))
}

/// What to know before reading the blockers.
pub fn background(report: &Report) -> Vec<String> {
    let stack = &report.stack;
    let mut lines = Vec::new();
    let failures = report.earlier_setback.iter().chain(&report.setback);
    let mut earlier = failures.filter(|first| first.action != stack.action || first.started_at != stack.started_at);
    // After a finished rollback the whole report is about that failure.
    if let Some(first) = earlier.next().filter(|_| !stack.is_rolled_back()) {
        let at = first.blocker.as_ref().map(|blocker| format!(", waiting for {}", blocker.path)).unwrap_or_default();
        let when = clock(first.ended_at, report.observed_at);
        lines.push(format!("Before this, its {} {} at {when}{at}.", first.action, verdict(first.verdict)));
    }
    let speaker = if stack.is_cluster() { "Magnum" } else { "Heat" };
    let reason = stack.reason.as_ref().filter(|reason| !reason.is_empty());
    lines.extend(reason.map(|reason| format!("{speaker} says: {reason}")));
    if let Some(since) = report.idle_since {
        lines
            .push(format!("Nothing is running, and the last event was {} ago.", span(report.observed_at.since(since))));
    }
    if stack.is_cluster() && report.verdict == Verdict::Overdue {
        lines.push("Nothing enforces a cluster's deadline, so it waits until this is mended.".to_owned());
    } else if !stack.is_cluster() && stack.deadline_assumed && stack.deadline.is_some() && !report.verdict.has_ended() {
        lines.push("The stack has no timeout_mins, so its deadline is assumed from stacks.default_timeout.".to_owned());
    }
    lines
}

/// What is held up, and how far the stack has come.
pub fn consequences(report: &Report) -> String {
    let held = report.primary_blocker().and_then(|primary| held_up(&primary.holds_up));
    let verb = if report.verdict.has_ended() { "Held" } else { "Holds" };
    let finish =
        report.estimated_finish.map(|at| format!("At the usual pace it ends at {}.", clock(at, report.observed_at)));
    let done =
        Some(report.progress).filter(|progress| progress.total > 0).map(|counts| format!("{}.", progress(counts)));
    [held.map(|paths| format!("{verb} up {paths}.")), done, finish].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_takes_the_unit_that_reads_best() {
        let spans = [0, 119, 120, 7199, 7200, 7500, 172_800].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(spans, ["0 s", "119 s", "2 min", "119 min", "2 h", "2 h 5 min", "2 days"]);
    }
}
