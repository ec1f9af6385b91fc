//! Magnum's public cluster templates whose clusters would hang, found before anyone uses them.

use maud::{Markup, html};

use super::frame::Frame;
use super::parts::{self, Tone};
use crate::model::preflight::{Preflight, Target};
use crate::model::wording::count;
use crate::text::{Text, shell_command};

const MAX_SHOWN: usize = 20;

fn faulty(check: &Preflight) -> Vec<&Target> {
    check.targets.iter().filter(|target| !target.findings.is_empty()).collect()
}

/// One line above the list, since the findings come after what is stuck now.
pub fn mention(frame: &Frame) -> Markup {
    let faulty = frame.snapshot.templates.as_deref().map_or(0, |check| faulty(check).len());
    html! {
        @if faulty > 0 {
            (parts::banner(Tone::Warning, html! {
                "Clusters made from " (count(faulty, "public Magnum template")) " are likely to hang. "
                a href="#templates" { "See why" }
            }))
        }
    }
}

pub fn section(frame: &Frame) -> Markup {
    let Some(check) = frame.snapshot.templates.as_deref() else { return html! {} };
    let (faulty, gaps) = (faulty(check), gaps(check));
    html! {
        @if !check.targets.is_empty() || !gaps.is_empty() {
            section #templates {
                h2 { "Magnum's public templates" }
                @if !check.targets.is_empty() {
                    p.muted {
                        "Checked " (count(check.targets.len(), "template"))
                        " at " (parts::clock(check.checked_at, frame.now))
                        @match faulty.len() {
                            0 if gaps.is_empty() => ", with no finding.",
                            0 => ". There is no finding, but not everything could be checked.",
                            faulty => { ", with findings in " (faulty) "." },
                        }
                    }
                }
                @for target in faulty.iter().take(MAX_SHOWN) { (template(target)) }
                @if faulty.len() > MAX_SHOWN {
                    (parts::command("All of them", &shell_command(&["heat-watchdog", "preflight"])))
                }
                (parts::unchecked(&gaps))
            }
        }
    }
}

fn gaps(check: &Preflight) -> Vec<Text> {
    let of_targets = check
        .targets
        .iter()
        .flat_map(|target| target.unchecked.iter().map(|gap| Text::from(format!("{}: {gap}", target.name))));
    check.unchecked.iter().cloned().chain(of_targets).collect()
}

fn template(target: &Target) -> Markup {
    html! {
        article.card.cluster.warning data-key=(parts::key(&target.id)) {
            .title { h3 { bdi { (target.name) } } code.muted { (target.id) } }
            @for finding in &target.findings { .group { .cause { (parts::cause(finding, None)) } } }
        }
    }
}
