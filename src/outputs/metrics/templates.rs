//! The series of the last check of Magnum's public cluster templates.

use std::collections::BTreeMap;

use super::{Exposition, labels};
use crate::model::preflight::Preflight;

pub fn write(out: &mut Exposition, check: &Preflight, region: &str) {
    out.gauge("template_findings", "Why a guest of this public cluster template would not get back to Heat.");
    for template in &check.targets {
        let shared = labels(&[("region", region), ("template_id", &template.id), ("template_name", &template.name)]);
        let mut counts = BTreeMap::new();
        template.findings.iter().for_each(|finding| *counts.entry(finding.id).or_insert(0) += 1);
        for (cause, count) in counts {
            out.series(&shared, &[("cause", cause.into())], count);
        }
    }
    let gaps = check.unchecked.len() + check.targets.iter().map(|template| template.unchecked.len()).sum::<usize>();
    out.gauge("templates_unchecked", "How many things that check could not read.").value(Some(gaps));
    out.gauge(
        "templates_last_check_timestamp_seconds",
        "When the public cluster templates were last read; 0 if never.",
    )
    .value(Some(check.checked_at.unix()));
}
