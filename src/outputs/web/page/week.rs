//! The totals of the last seven days, above the list of incidents. Each leads to its incidents.

use std::time::Duration;

use maud::{Markup, html};

use super::frame::Frame;
use super::{filter, words};
use crate::model::wording::count;
use crate::outputs::history::{Incident, Summary};

const WEEK: Duration = Duration::from_secs(7 * 86_400);
const MAX_LINES: usize = 6;

struct Total {
    label: String,
    /// The filter's word for it.
    word: String,
    incidents: usize,
    remark: Option<String>,
}

/// `incidents` are those that the filter keeps, so that one project can have its own week.
pub fn section(frame: &Frame, incidents: &[&Incident], is_filtered: bool) -> Markup {
    let week = Summary::of(incidents.iter().copied().filter(|incident| frame.now.since(incident.noticed_at) <= WEEK));
    let outcomes = week.outcomes.iter().map(|total| Total {
        label: total.outcome.to_string().replace('_', " "),
        word: format!("outcome:{}", total.outcome),
        incidents: total.incidents,
        remark: None,
    });
    let causes = week.causes.iter().map(|total| Total {
        label: total.cause.map_or("no cause found", Into::into).to_owned(),
        word: format!("cause:{}", words::cause_name(total.cause)),
        incidents: total.incidents,
        remark: (total.projects > 1).then(|| format!("in {}", count(total.projects, "project"))),
    });
    let projects = week.projects.iter().map(|total| {
        // Projects of different domains can share a name.
        let is_ambiguous = week.projects.iter().filter(|other| other.project == total.project).count() > 1;
        let name = if is_ambiguous && !total.project_id.is_empty() { &total.project_id } else { &total.project };
        Total {
            label: if *name == total.project {
                name.to_string()
            } else {
                format!("{} ({:.8})", total.project, name.as_str())
            },
            word: words::for_project(&total.project_id, name),
            incidents: total.incidents,
            remark: (total.failures > 0).then(|| format!("{} failed", total.failures)),
        }
    });
    html! {
        section #week.card {
            h2 { (count(week.incidents, "incident")) " in the last 7 days" @if is_filtered { ", with this filter" } }
            @if week.warning.failures > 0 { p #warning { (week.warning.sentences().join(" ")) } }
            @if week.incidents > 0 {
                .totals {
                    (list("outcome", outcomes.collect()))
                    (list("cause", causes.collect()))
                    (list("project", projects.collect()))
                }
            }
        }
    }
}

fn list(by: &str, totals: Vec<Total>) -> Markup {
    let (listed, rest) = totals.split_at(totals.len().min(MAX_LINES));
    html! {
        div id={ "by-" (by) } {
            h3 { "By " (by) }
            ul {
                @for total in listed {
                    li {
                        b { (total.incidents) } " "
                        span {
                            a href=(filter::link_to_word("", total.word.clone())) { bdi { (total.label) } }
                            @if let Some(remark) = &total.remark { " " span.muted { "· " (remark) } }
                        }
                    }
                }
                @if !rest.is_empty() {
                    li {
                        b { (rest.iter().map(|total| total.incidents).sum::<usize>()) } " "
                        span.muted { "of " (count(rest.len(), &format!("other {by}"))) }
                    }
                }
            }
        }
    }
}
