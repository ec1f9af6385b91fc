//! One stack's report, as `explain` prints it.

use super::{BOLD, DIM, Screen, cause, style_of};
use crate::model::report::{Blocker, Report};
use crate::model::wording;
use crate::text::{Text, shell_word};

const MAX_SHOWN: usize = 20;

pub fn report(report: &Report, screen: Screen) -> String {
    let mut out = String::new();
    heading(&mut out, report, screen);
    let stack = &report.stack;
    let cluster = stack.cluster_uuid.as_ref().map(|uuid| format!("Magnum cluster {uuid}"));
    let place = [
        Some(format!("project {}", stack.project())),
        Some(stack.region.to_string()),
        Some(format!("stack {}", stack.id)),
    ];
    let place: Vec<String> = place.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    for line in [place.join(" · ")].into_iter().chain(cluster) {
        screen.wrap(&mut out, "", "  ", &screen.paint(DIM, &line));
    }
    out.push('\n');
    for line in wording::background(report) {
        screen.wrap(&mut out, "", "  ", &line);
    }
    tree(&mut out, report, screen);
    screen.wrap(&mut out, "", "", &wording::consequences(report));
    if !report.causes.is_empty() || !report.unchecked.is_empty() || report.verdict.is_stuck() {
        out.push('\n');
    }
    for each in &report.causes {
        cause::write(&mut out, each, screen);
    }
    if report.causes.is_empty() && report.verdict.is_stuck() {
        out.push_str("No cause found.\n");
    }
    if !report.unchecked.is_empty() {
        let gaps: Vec<&str> = report.unchecked.iter().map(Text::as_str).collect();
        screen.wrap(&mut out, "", "  ", &format!("Not checked: {}.", gaps.join(", ")));
    }
    out
}

/// The line that stands alone.
pub(super) fn heading(out: &mut String, report: &Report, screen: Screen) {
    let headline = screen.paint(style_of(report.verdict), &wording::headline(report));
    screen.wrap(out, "", "  ", &format!("{}  {headline}", screen.paint(BOLD, &report.stack.name)));
}

#[derive(Default)]
struct Node<'a> {
    name: &'a str,
    /// The longest wait first.
    blockers: Vec<&'a Blocker>,
    children: Vec<Node<'a>>,
}

fn tree(out: &mut String, report: &Report, screen: Screen) {
    let mut root = Node::default();
    let mut shown = 0;
    for blockers in report.blocker_families().into_iter().take(MAX_SHOWN) {
        let path = if blockers.len() > 1 { &blockers[0].step } else { &blockers[0].path };
        shown += blockers.len();
        let leaf = path.split('/').fold(&mut root, |node, name| {
            let at = node.children.iter().position(|child| child.name == name).unwrap_or_else(|| {
                node.children.push(Node { name, ..Node::default() });
                node.children.len() - 1
            });
            &mut node.children[at]
        });
        leaf.blockers = blockers;
    }
    for top in &root.children {
        draw(out, top, ("", ""), report, screen);
    }
    if shown < report.blockers.len() {
        out.push_str(&format!("… and {} more; --format json lists them all.\n", report.blockers.len() - shown));
    }
}

/// `margins` go before the node's own line, and before the lines below it.
fn draw(out: &mut String, node: &Node, (own, below): (&str, &str), report: &Report, screen: Screen) {
    let name = match node.blockers[..] {
        [] => node.name.to_owned(),
        [_] => screen.paint(BOLD, node.name),
        [first, ..] => {
            let what = if node.name == "*" { "members" } else { node.name };
            screen.paint(BOLD, &format!("{} of {} {what}", node.blockers.len(), first.alike))
        }
    };
    screen.wrap(out, own, below, &name);
    if let Some(first) = node.blockers.first() {
        let margin = if below.is_empty() { "   " } else { below };
        let longest = (node.blockers.len() > 1).then(|| format!("longest: {}", first.path));
        let wait = format!("{}, {}", wording::short_type(&first.written_type), wording::wait(first, report.as_of()));
        let reason = first
            .reason
            .as_ref()
            .filter(|reason| !report.stack.reason.as_ref().is_some_and(|root| root.contains(reason.as_str())));
        for line in [longest, Some(wait), first.server.as_ref().map(wording::server), reason.map(ToString::to_string)]
            .into_iter()
            .flatten()
        {
            screen.wrap(out, margin, &format!("{margin}  "), &line);
        }
        if let Some(remote) = &first.remote_stack {
            screen.command(out, &format!("{margin}next: "), &format!("heat-watchdog explain {}", shell_word(remote)));
        }
    }
    for (at, child) in node.children.iter().enumerate() {
        let (corner, line) = if at + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(out, child, (&format!("{below}{corner}"), &format!("{below}{line}")), report, screen);
    }
}
