//! Checks Magnum's public cluster templates now and then, in a task of its own so that no fault here reaches the stacks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::Reading;
use crate::cloud::{Error, Fault, Service};
use crate::judge;
use crate::model::preflight::{Preflight, Prospects};
use crate::model::report::SCHEMA;
use crate::model::snapshot::Snapshot;
use crate::watch::stacks::Watcher;

/// 15 min, by default. Templates and the catalog rarely change.
const POLLS_BETWEEN: u32 = 30;
const POLLS_AFTER_OUTAGE: u32 = 4;
const LOGIN_LOOKED_FOR_EVERY: Duration = Duration::from_secs(1);
const MAX_LOG_LINES: usize = 20;

type Snapshots = watch::Sender<Arc<Snapshot>>;

/// A reload starts a new check at once.
pub async fn check_forever(mut setup: watch::Receiver<Arc<Reading>>, snapshots: Snapshots) {
    loop {
        let current = setup.borrow_and_update().clone();
        tokio::select! {
            () = keep_checking(&current, &snapshots) => {}
            Ok(()) = setup.changed() => {}
        }
    }
}

async fn keep_checking(setup: &Reading, snapshots: &Snapshots) {
    let Some(cloud) = &setup.cloud else {
        publish(snapshots, None);
        return std::future::pending().await;
    };
    let interval = setup.settings.poll.interval.0;
    loop {
        // The poll loop logs in, and says so if it cannot.
        let Some(token) = cloud.current_token() else {
            sleep(interval.min(LOGIN_LOOKED_FOR_EVERY)).await;
            continue;
        };
        let mut polls = POLLS_BETWEEN;
        let earlier = snapshots.borrow().templates.clone().unwrap_or_default();
        let checked = match token.root(Service::Magnum) {
            Ok(_) => Some(Watcher::new(cloud.clone(), setup.settings.clone()).public_templates().await),
            Err(_) => None,
        };
        let checked = checked.map(|read| match read {
            Ok(prospects) => judged(&prospects, &earlier),
            Err(error) => {
                if error.is_outage() || error.fault == Fault::Login {
                    polls = POLLS_AFTER_OUTAGE;
                }
                unread(&earlier, &error)
            }
        });
        if let Some(checked) = &checked {
            log_changes(&earlier, checked);
        }
        publish(snapshots, checked);
        sleep(interval * polls).await;
    }
}

/// A failed read is no recovery, so the last findings stand, with their date.
fn unread(earlier: &Preflight, error: &Error) -> Preflight {
    Preflight { schema: SCHEMA, unchecked: vec![format!("Magnum's templates ({error})").into()], ..earlier.clone() }
}

/// The same goes for one template whose subnet could not be read.
fn judged(prospects: &Prospects, earlier: &Preflight) -> Preflight {
    let mut checked = judge::preflight(prospects);
    for (target, _) in checked.targets.iter_mut().zip(&prospects.guests).filter(|(_, guest)| guest.met_outage) {
        let before = earlier.targets.iter().filter(|before| before.id == target.id);
        for finding in before.flat_map(|before| &before.findings) {
            if target.findings.iter().all(|known| known.id != finding.id) {
                target.findings.push(finding.clone());
            }
        }
    }
    checked
}

fn publish(snapshots: &Snapshots, checked: Option<Preflight>) {
    if checked.is_some() || snapshots.borrow().templates.is_some() {
        snapshots.send_modify(|snapshot| Arc::make_mut(snapshot).templates = checked.map(Arc::new));
    }
}

fn log_changes(earlier: &Preflight, now: &Preflight) {
    let sentences = |checked: &Preflight| -> BTreeSet<String> {
        let findings = checked.targets.iter().flat_map(|it| it.findings.iter().map(move |finding| (it, finding)));
        findings.map(|(it, finding)| format!("cluster template {} ({}): {}", it.name, it.id, finding.summary)).collect()
    };
    let (before, after) = (sentences(earlier), sentences(now));
    for sentence in after.difference(&before).take(MAX_LOG_LINES) {
        tracing::warn!("{sentence}");
    }
    for sentence in before.difference(&after).take(MAX_LOG_LINES) {
        tracing::info!("no longer so of {sentence}");
    }
    for gap in now.unchecked.iter().filter(|gap| !earlier.unchecked.contains(gap)) {
        tracing::info!("not checked: {gap}");
    }
}
