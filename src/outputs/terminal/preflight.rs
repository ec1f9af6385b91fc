//! The findings of `preflight`.

use super::{BAD, BOLD, DIM, DOUBTFUL, GOOD, Screen, cause};
use crate::model::preflight::{Preflight, Target, TargetKind};
use crate::model::wording::count;
use crate::text::Text;

pub fn preflight(preflight: &Preflight, screen: Screen) -> String {
    let mut out = String::new();
    // The worst go last, where a terminal leaves them in view.
    let mut targets: Vec<&Target> = preflight.targets.iter().collect();
    targets.sort_by_key(|target| (!target.findings.is_empty(), !target.unchecked.is_empty()));
    for each in targets {
        out.push_str(if out.is_empty() { "" } else { "\n" });
        target(&mut out, each, screen);
    }
    gaps(&mut out, &preflight.unchecked, screen);
    if preflight.targets.len() > 1 {
        let faulty = preflight.targets.iter().filter(|target| !target.findings.is_empty()).count();
        out.push_str(&format!("\nFindings in {faulty} of {}.\n", count(preflight.targets.len(), "template")));
    }
    out
}

fn target(out: &mut String, target: &Target, screen: Screen) {
    let (noun, note) = match target.kind {
        TargetKind::Network => ("A guest with", ""),
        TargetKind::Subnet => ("A guest on subnet", ""),
        TargetKind::HeatTemplate => ("Template", ""),
        TargetKind::ClusterApiTemplate => ("Template", ", and not Heat: Cluster API builds it"),
    };
    let result = if !target.findings.is_empty() {
        screen.paint(BAD, &count(target.findings.len(), "finding"))
    } else if !target.unchecked.is_empty() {
        screen.paint(DOUBTFUL, "cannot tell")
    } else {
        screen.paint(GOOD, "no finding")
    };
    screen.wrap(out, "", "  ", &format!("{noun} {}: {result}", screen.paint(BOLD, &target.name)));
    let calls = (!target.calls.is_empty()).then(|| format!("calls {}{note}", target.calls.join(", ")));
    for line in [Some(target.id.to_string()).filter(|id| !id.is_empty()), calls].into_iter().flatten() {
        screen.wrap(out, "", "  ", &screen.paint(DIM, &line));
    }
    target.findings.iter().for_each(|finding| cause::write(out, finding, screen));
    gaps(out, &target.unchecked, screen);
}

fn gaps(out: &mut String, unchecked: &[Text], screen: Screen) {
    if !unchecked.is_empty() {
        screen.wrap(out, "", "  ", &format!("Not checked: {}.", unchecked.join(", ")));
    }
}
