//! `demo`: recordings made on a real Heat and a real Magnum, judged by the real code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;

use super::Format;
use crate::daemon;
use crate::judge::{clusters, judge, pools};
use crate::model::cluster::Cluster;
use crate::model::findings::Findings;
use crate::model::observation::Observation;
use crate::model::observation::recording::{self, Recorded};
use crate::model::report::Report;
use crate::model::snapshot::{ClusterHealth, Clusters, Entry, Health, Snapshot};
use crate::model::survey::Survey;
use crate::outputs::history::History;
use crate::outputs::{Feed, terminal, web};
use crate::settings::Balancers;
use crate::settings::Settings;
use crate::settings::load::Sources;
use crate::time::Time;

/// Each recording, and how many minutes after it was made it is judged. Nothing moves in a stack that waits.
pub(super) const RECORDINGS: [(&str, u64); 6] = [
    (include_str!("demo/silent-hang.json"), 17),
    (include_str!("demo/wait-condition.json"), 42),
    (include_str!("demo/hook.json"), 6),
    (include_str!("demo/healthy.json"), 1),
    (include_str!("demo/timed-out.json"), 3),
    (include_str!("demo/completed.json"), 9),
];

#[derive(clap::Args)]
pub struct Args {
    /// The case to show
    #[arg(value_enum, default_value_t = Case::Hang)]
    case: Case,
    /// Also serve the page, the API and /metrics, with several recorded stacks
    #[arg(long)]
    serve: bool,
    /// Address to serve on [default: 127.0.0.1:18004]
    #[arg(long, value_name = "ADDRESS:PORT", requires = "serve")]
    pub listen: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Case {
    /// A Magnum cluster that waits for a signal that never comes
    Hang,
    /// A Cluster API cluster whose workers' servers Nova will not make
    Cluster,
    /// A control-plane machine that is in no load balancer
    Balancers,
}

pub(super) fn replay((json, minutes): (&str, u64)) -> Result<(Observation, Time)> {
    let observation = recording::parse(json)?;
    let time = observation.observed_at + Duration::from_secs(minutes * 60);
    Ok((observation, time))
}

pub(super) fn silent_hang(settings: &Settings) -> Result<Report> {
    replay(RECORDINGS[0]).map(|(observation, time)| judge(&observation, time, settings.rules()))
}

/// With the time at which it is judged.
pub(super) fn stuck_cluster() -> Result<(Cluster, Time)> {
    let Recorded::Cluster(cluster) = recording::parse_any(include_str!("demo/cluster.json"))? else {
        bail!("the demo's recording is not of a cluster");
    };
    let time = cluster.observed_at + Duration::from_secs(23 * 60);
    Ok((*cluster, time))
}

fn silent_success() -> Result<Findings> {
    let survey = Survey::parse(include_str!("demo/silent-success.json"))?;
    Ok(pools::compare(&survey, Balancers::default().rules()))
}

pub async fn run(args: Args, mut sources: Sources, format: Format) -> Result<u8> {
    // The demo works for anyone, and shows the same everywhere, unless it is given settings.
    sources.skips_default_file = true;
    let settings = sources.load()?;
    match args.case {
        Case::Hang => {
            let report = silent_hang(&settings)?;
            format.print(&report, |screen| terminal::report(&report, screen))?;
        }
        Case::Cluster => {
            let (cluster, time) = stuck_cluster()?;
            let report = clusters::judge(&cluster, time, settings.rules());
            format.print(&report, |screen| terminal::report(&report, screen))?;
        }
        Case::Balancers => {
            let findings = silent_success()?;
            format.print(&findings, |screen| terminal::findings(&findings, screen))?;
        }
    }
    if args.serve {
        serve(settings).await?;
    }
    Ok(0)
}

async fn serve(settings: Settings) -> Result<()> {
    let stop = daemon::stop_signal()?;
    let mut stacks =
        RECORDINGS.into_iter().map(|recording| as_of_now(recording, &settings)).collect::<Result<Vec<_>>>()?;
    stacks.sort_by_cached_key(|entry| entry.report.rank());
    let health = Health {
        watches_heat: true,
        is_demo: true,
        ready: true,
        has_caught_up: true,
        region: stacks[0].report.stack.region.clone(),
        last_poll_success: Some(Time::now()),
        ..Health::default()
    };
    let clusters = Arc::new(clusters_as_of_now(&settings)?);
    let snapshot = Arc::new(Snapshot { health, stacks, clusters, ..Snapshot::default() });
    let settings = Arc::new(settings.for_outputs());
    let history = Arc::new(History::of_demo(&snapshot, &settings));
    let serving = web::Serving { access: web::Access::load(&settings.web)?, settings };
    let feed =
        Feed { snapshots: watch::channel(snapshot).1, sweeps: watch::channel(Some(Arc::new(silent_success()?))).1 };
    let registry = prometheus::Registry::new();
    web::start(web::Site { setups: watch::channel(Arc::new(serving)).1, feed, history, registry })?;
    stop.await;
    Ok(())
}

/// Moves a recording in time, so that the page shows it as happening now.
fn moved<T: Serialize + DeserializeOwned>((recorded, time): (T, Time), now: Time) -> Result<T> {
    fn shift(value: &mut Value, seconds: i64) {
        match value {
            Value::String(text) if text.ends_with('Z') => {
                if let Ok(time) = text.parse::<Time>() {
                    *text = Time::from_unix(time.unix() + seconds).to_string();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| shift(item, seconds)),
            Value::Object(fields) => fields.values_mut().for_each(|field| shift(field, seconds)),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(recorded)?;
    shift(&mut value, now.unix() - time.unix());
    Ok(serde_json::from_str(&value.to_string())?)
}

fn clusters_as_of_now(settings: &Settings) -> Result<Clusters> {
    let now = Time::now();
    let cluster = moved(stuck_cluster()?, now)?;
    let report = clusters::judge(&cluster, now, settings.rules());
    let observation = Some(Arc::new(clusters::timeline(&cluster, &report)));
    let health =
        ClusterHealth { is_watched: true, has_whole_list: true, last_success: Some(now), ..ClusterHealth::default() };
    Ok(Clusters { health, entries: vec![Entry { report: Arc::new(report), observation, ..Entry::default() }] })
}

fn as_of_now(recording: (&str, u64), settings: &Settings) -> Result<Entry> {
    let now = Time::now();
    let observation = moved(replay(recording)?, now)?;
    Ok(Entry {
        report: Arc::new(judge(&observation, now, settings.rules())),
        observation: Some(Arc::new(observation)),
        ..Entry::default()
    })
}
