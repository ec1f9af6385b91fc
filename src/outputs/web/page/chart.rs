//! The tree of resources, each with its bar in time. Bars are SVG, whose sizes need no inline style.

use maud::{Markup, html};

use super::parts::{self, Tone, percent};
use crate::model::wording;
use crate::outputs::web::timeline::{Axis, Row, RowState, Timeline};

/// The style sheet indents this far.
const MAX_DEPTH: usize = 8;
/// In percent, so that a step of no length can be seen.
const LEAST_WIDTH: f64 = 0.6;

pub fn section(timeline: &Timeline) -> Markup {
    let axis = &timeline.axis;
    html! {
        section #timeline {
            .heading {
                h2 { "Timeline of the " (timeline.action) }
                button #unfold type="button" { "Unfold all" }
            }
            .card.chart {
                (scale(axis))
                (rows(&timeline.rows, 0, 0, axis))
            }
            p.legend {
                span {
                    span.critical-mark aria-hidden="true" { "◆" } " critical path: the steps that have set the length"
                }
                span {
                    i.sample.now {} @if axis.is_running { "now, " } @else { "end, " } (parts::clock(axis.now, axis.now))
                }
                @if let Some(deadline) = axis.deadline {
                    span {
                        i.sample.deadline {} "deadline, " (parts::clock(deadline, axis.now))
                        @if !axis.covers(deadline) { ", off the scale" }
                    }
                }
                @if has_usual(&timeline.rows) { span { i.sample.usual {} "usual length" } }
            }
            @if timeline.lacks_times {
                p #lacks-times.muted {
                    "Some finished steps have no bar yet. Their times are read when Heat's request budget has room."
                }
            }
        }
    }
}

fn has_usual(rows: &[Row]) -> bool {
    rows.iter().any(|row| (row.usual.is_some() && row.span.is_some()) || has_usual(&row.children))
}

fn look(state: RowState) -> (Tone, &'static str) {
    match state {
        RowState::Failed => (Tone::Ended, "failed"),
        RowState::CutOff => (Tone::Bad, "cut off"),
        RowState::Stalled => (Tone::Warning, "stalled"),
        RowState::Paused => (Tone::Paused, "paused"),
        RowState::Running => (Tone::Busy, "running"),
        RowState::Done => (Tone::Good, "done"),
        RowState::Unread => (Tone::Quiet, "not read yet"),
        RowState::NotStarted => (Tone::Quiet, "not started"),
        RowState::Unchanged => (Tone::Quiet, "unchanged"),
    }
}

fn scale(axis: &Axis) -> Markup {
    let anchor = |x: f64| match x {
        ..8.0 => "start",
        92.0.. => "end",
        _ => "middle",
    };
    let now = axis.percent(axis.now);
    let deadline = axis.deadline.map(|at| (axis.percent(at), if axis.covers(at) { "deadline" } else { "deadline →" }));
    let is_near = |x: f64| (x - now).abs() < 25.0;
    let now_word = if axis.is_running { "now" } else { "end" };
    html! {
        .line.scale aria-hidden="true" {
            span.what { "Resource" }
            svg {
                @match deadline {
                    // Two labels this close would overlap, so they share one.
                    Some((x, word)) if is_near(x) => text.mark x=(percent(x.max(now))) y="13" text-anchor="end" {
                        @if now <= x { (now_word) " · " }
                        tspan.deadline { (word) }
                        @if now > x { " · " (now_word) }
                    },
                    _ => {
                        text.mark x=(percent(now)) y="13" text-anchor=(anchor(now)) { (now_word) }
                        @if let Some((x, word)) = deadline {
                            text.mark.deadline x=(percent(x)) y="13" text-anchor=(anchor(x)) { (word) }
                        }
                    },
                }
                @for tick in axis.ticks() {
                    @let x = axis.percent(axis.start + tick);
                    text x=(percent(x)) y="30" text-anchor=(anchor(x)) {
                        @if tick.is_zero() { (axis.start.format("%H:%M")) } @else { "+" (wording::span(tick)) }
                    }
                }
            }
            span.state { "State" }
        }
    }
}

fn rows(rows: &[Row], left_out: usize, depth: usize, axis: &Axis) -> Markup {
    html! {
        ul {
            @for row in rows {
                // Only siblings need differ, and keys that repeat from member to member compress well.
                li data-key=(parts::key(row.path.rsplit('/').next())) {
                    @if row.children.is_empty() && row.left_out == 0 {
                        div class=(classes(row, depth)) { (line(row, axis)) }
                    } @else {
                        details open[row.is_open] {
                            summary class=(classes(row, depth)) { (line(row, axis)) }
                            (self::rows(&row.children, row.left_out, depth + 1, axis))
                        }
                    }
                }
            }
            @if left_out > 0 {
                li {
                    div class={ "line depth-" (depth.min(MAX_DEPTH)) } {
                        span.what.muted { (left_out) " more, left out for size" }
                    }
                }
            }
        }
    }
}

fn classes(row: &Row, depth: usize) -> String {
    let marks = [
        (row.is_critical, " critical"),
        (row.folded.is_some(), " fold"),
        (row.state.holds(), " holds"),
        (row.state.holds() && row.children.is_empty(), " blocks"),
    ];
    let marks: String = marks.into_iter().filter_map(|(is_set, class)| is_set.then_some(class)).collect();
    format!("line depth-{} {}{marks}", depth.min(MAX_DEPTH), look(row.state).0)
}

fn line(row: &Row, axis: &Axis) -> Markup {
    let word = look(row.state).1;
    html! {
        span.what title=[row.folded.is_none().then_some(&row.path)] {
            (parts::icon())
            span.words {
                bdi.name { (parts::breakable(&row.name)) }
                @if row.is_critical { " " span.critical-mark role="img" aria-label="on the critical path" { "◆" } }
                @if !row.written_type.is_empty() { " " span.type { (wording::short_type(&row.written_type)) } }
                @if let Some(server) = &row.server { " " span.server { "· " bdi { (server) } } }
                @if let Some(reason) = &row.reason { span.reason { (reason) } }
            }
        }
        (bar(row, axis))
        span.state {
            (word)
            @if let Some(length) = row.length() { " " b { @if row.folded.is_some() { "≤ " } (wording::span(length)) } }
            @if let Some(usual) = row.usual.filter(|_| row.state.holds()) {
                span.usually { "usually " (wording::span(usual)) }
            }
        }
    }
}

fn bar(row: &Row, axis: &Axis) -> Markup {
    let rule = |class: &str, x: f64| html! { line class=(class) x1=(percent(x)) x2=(percent(x)) y2="100%" {} };
    html! {
        span.track aria-hidden="true" {
            svg {
                @if let Some(span) = row.span {
                    @let from = axis.percent(span.from).min(100.0 - LEAST_WIDTH);
                    rect.bar x=(percent(from)) width=(percent((axis.percent(span.to) - from).max(LEAST_WIDTH))) {
                        title { (span.from.format("%H:%M:%S")) " to " (span.to.format("%H:%M:%S UTC")) }
                    }
                    @if let Some(usual) = row.usual {
                        rect.usual x=(percent(from))
                            width=(percent((axis.percent(span.from + usual) - from).max(0.0))) {}
                    }
                }
                @for deadline in [row.deadline, axis.deadline].into_iter().flatten().filter(|&at| axis.covers(at)) {
                    (rule("deadline", axis.percent(deadline)))
                }
                (rule("now", axis.percent(axis.now)))
            }
        }
    }
}
