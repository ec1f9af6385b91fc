//! One stack's or cluster's report, as `explain` prints it.

use super::{BOLD, DIM, Screen, cause, style_of};
use crate::model::report::{Blocker, Report, Verdict, family_size};
use crate::model::wording;
use crate::text::{Text, shell_word};

const MAX_SHOWN: usize = 20;

pub fn report(report: &Report, screen: Screen) -> String {
    let mut out = String::new();
    heading(&mut out, report, screen);
    let stack = &report.stack;
    let cluster = wording::origin(stack);
    let root = stack.root_id.as_ref().map(|id| format!("nested in root stack {id}"));
    let place = [
        Some(format!("project {}", stack.project())).filter(|_| !(stack.is_cluster() && stack.project_id.is_empty())),
        Some(stack.region.to_string()),
        Some(format!("{} {}", stack.noun(), stack.id)),
    ];
    let place: Vec<String> = place.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    for line in [place.join(" · ")].into_iter().chain(root).chain(cluster) {
        screen.wrap(&mut out, "", "  ", &screen.paint(DIM, &line));
    }
    out.push('\n');
    for line in wording::background(report) {
        screen.wrap(&mut out, "", "  ", &line);
    }
    tree(&mut out, report, screen);
    screen.wrap(&mut out, "", "", &wording::consequences(report));
    if !report.causes.is_empty() || !report.unchecked.is_empty() || !report.next.is_empty() {
        out.push('\n');
    }
    for each in &report.causes {
        cause::write(&mut out, each, screen);
    }
    if report.causes.is_empty() && report.verdict.is_stuck() {
        out.push_str("No cause found.\n");
    }
    next_steps(&mut out, report, screen);
    if !report.unchecked.is_empty() {
        screen.wrap(&mut out, "", "  ", &format!("Not checked: {}.", gaps(report).join(", ")));
    }
    out
}

fn next_steps(out: &mut String, report: &Report, screen: Screen) {
    for step in report.further_steps() {
        screen.wrap(out, &screen.paint(BOLD, "Next      "), cause::INDENT, &step.why);
        screen.command(out, cause::INDENT, &step.command);
    }
}

/// What the settings leave off is the same for every stack, so it is said in a few words.
fn gaps(report: &Report) -> Vec<String> {
    const OFF: [(&str, &str); 3] = [
        ("(evidence.console is off)", "console"),
        ("access log (none configured)", "access_logs"),
        ("(evidence.probe is off)", "probe"),
    ];
    let setting = |gap: &Text| OFF.iter().find(|(ending, _)| gap.ends_with(ending)).map(|(_, setting)| *setting);
    let off: Vec<&str> = report.unchecked.iter().filter_map(setting).collect();
    let off = (!off.is_empty()).then(|| format!("{} (off under [evidence])", off.join(", ")));
    report.unchecked.iter().filter(|gap| setting(gap).is_none()).map(ToString::to_string).chain(off).collect()
}

/// For `explain` alone. `lines` are the guest's own, already redacted.
pub fn script_output(path: &str, lines: &[Text], screen: Screen) -> String {
    let mut out = "\n".to_owned();
    screen.wrap(
        &mut out,
        "",
        "  ",
        &screen.paint(BOLD, &format!("The end of the standard error of {path}, redacted:")),
    );
    lines.iter().for_each(|line| screen.wrap(&mut out, "| ", "|   ", line));
    if lines.is_empty() {
        out.push_str("It is empty.\n");
    }
    out
}

/// The line that stands alone.
pub(super) fn heading(out: &mut String, report: &Report, screen: Screen) {
    let headline = screen.paint(style_of(report.verdict), &wording::headline(report));
    screen.wrap(out, "", "  ", &format!("{}  {headline}", screen.paint(BOLD, report.stack.known_as())));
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
        shown += family_size(&blockers);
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
    if shown < report.blocker_count() {
        let hint = if report.blockers_left_out == 0 { "; --format json lists them all" } else { "" };
        out.push_str(&format!("… and {} more{hint}.\n", report.blocker_count() - shown));
    }
}

/// `margins` go before the node's own line, and before the lines below it.
fn draw(out: &mut String, node: &Node, (own, below): (&str, &str), report: &Report, screen: Screen) {
    let name = match node.blockers[..] {
        [] => node.name.to_owned(),
        [_] => screen.paint(BOLD, node.name),
        [first, ..] => {
            let what = if node.name == "*" { "members" } else { node.name };
            screen.paint(BOLD, &format!("{} of {} {what}", family_size(&node.blockers), first.alike))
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
        let server = first.server.as_ref().map(wording::server);
        let last_error = wording::last_error(first).map(|error| format!("last error: {error}"));
        let own = [longest, Some(wait), server, reason.map(ToString::to_string), last_error].into_iter().flatten();
        // A guest that has reported its own failure got all the way.
        let guest =
            if report.verdict == Verdict::Failed { Vec::new() } else { wording::guest_lines(first, report.as_of()) };
        for line in own.chain(guest.iter().map(|(label, line)| format!("{}: {line}", label.to_lowercase()))) {
            screen.wrap(out, margin, &format!("{margin}  "), &line);
        }
        if let Some(remote) =
            first.remote_stack.as_ref().filter(|_| report.next.is_empty() || report.blockers.len() > 1)
        {
            screen.command(out, &format!("{margin}next: "), &format!("heat-watchdog explain {}", shell_word(remote)));
        }
    }
    for (at, child) in node.children.iter().enumerate() {
        let (corner, line) = if at + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        draw(out, child, (&format!("{below}{corner}"), &format!("{below}{line}")), report, screen);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::judge;
    use crate::model::observation::{Root, recording};
    use crate::settings::Settings;
    use crate::testing::{assert_golden, scenes};

    #[test]
    fn each_recorded_ending_has_a_golden_text() {
        for name in ["rollback-stalled", "rollback-timed-out", "second-failure", "volume-failed"] {
            let path = format!("{}/tests/fixtures/recordings/{name}.json", env!("CARGO_MANIFEST_DIR"));
            let observation = recording::parse(&std::fs::read_to_string(&path).unwrap()).unwrap();
            let judged = judge(&observation, observation.observed_at, Settings::default().rules());
            assert_golden(&format!("tests/golden/recordings/{name}.txt"), &report(&judged, Screen::PLAIN));
        }
    }

    #[test]
    fn a_nested_operation_names_its_root_and_a_bound_says_at_least() {
        let mut observation = scenes::running(vec![scenes::deployment("config", 2)]);
        observation.stack.root = Some(Box::new(Root { id: "root-id".into(), name: "shop".into() }));
        observation.run.root.resources[0].began_earlier = true;
        let printed = report(&scenes::report(&observation, 7), Screen::PLAIN);
        assert!(
            printed.contains("root stack root-id") && printed.contains("no signal for at least 5 min"),
            "{printed}"
        );
    }
}
