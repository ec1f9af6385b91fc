//! `check`: tests the watchdog's own set-up. It goes on after a failure, so that one run shows all that is wrong.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::clusters::{self, Checked};
use super::{CANNOT_TELL, Format};
use crate::cloud::octavia::Octavia;
use crate::cloud::{
    self, CHOOSE_A_REGION, CallCounters, Cloud, Fault, NOBODYS_ID, Service, Token, cinder, if_found, neutron, nova,
};
use crate::judge;
use crate::model::cause::CauseId;
use crate::model::preflight::{PlannedGuest, Prospects};
use crate::model::report::SCHEMA;
use crate::model::wording::count;
use crate::outputs::terminal::{BAD, DOUBTFUL, GOOD, Screen};
use crate::outputs::{alerts, web};
use crate::settings::Settings;
use crate::text::Text;
use crate::watch::pools;
use crate::watch::stacks::{Watcher, check_access_log};

const SKEW_WORTH_MENDING: u64 = 30;
/// Without the access rules for these, no stack can be judged.
const VITAL_PATHS: [&str; 4] = ["/**/stacks", "/**/stacks/*/*", "/**/stacks/*/*/events", "/**/stacks/*/*/resources"];

#[derive(clap::Args)]
pub struct Args {
    /// Test this Alertmanager in place of the configured ones; repeat for each peer
    #[arg(long, value_name = "URL")]
    pub alertmanager: Vec<String>,
    /// Send a test alert to each Alertmanager, to try the route to a phone
    #[arg(long)]
    send_test_alert: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Grade {
    Ok,
    /// The watchdog works, but says less.
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Line {
    name: &'static str,
    result: Grade,
    detail: Text,
}

#[derive(Serialize)]
struct Checks {
    schema: u32,
    ok: bool,
    checks: Vec<Line>,
}

impl Checks {
    fn add(&mut self, name: &'static str, result: Grade, detail: impl Into<Text>) {
        self.ok &= result != Grade::Failed;
        self.checks.push(Line { name, result, detail: detail.into() });
    }

    /// Records the outcome, and returns its value.
    fn must<T, E: std::fmt::Display>(
        &mut self,
        name: &'static str,
        outcome: Result<T, E>,
        say: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match &outcome {
            Ok(value) => self.add(name, Grade::Ok, say(value)),
            Err(error) => self.add(name, Grade::Failed, format!("{error:#}")),
        }
        outcome.ok()
    }

    fn text(&self, screen: Screen) -> String {
        let mut out = String::new();
        for line in &self.checks {
            let grade = match line.result {
                Grade::Ok => screen.paint(GOOD, "ok    "),
                Grade::Warning => screen.paint(DOUBTFUL, "warn  "),
                Grade::Failed => screen.paint(BAD, "FAIL  "),
            };
            screen.wrap(&mut out, &format!("{grade}{:16}", line.name), &" ".repeat(22), &line.detail);
        }
        out
    }
}

pub async fn run(args: Args, settings: Result<Settings>, format: Format) -> Result<u8> {
    let mut checks = Checks { schema: SCHEMA, ok: true, checks: Vec::new() };
    if let Some(settings) = checks.must("settings", settings, files_read).map(Arc::new) {
        let cloud = if settings.needs_openstack() { openstack(&mut checks, &settings).await } else { None };
        local(&mut checks, &settings);
        for line in clusters::check(cloud.as_ref(), &settings).await {
            match line {
                Checked::Fine(detail) => checks.add("clusters", Grade::Ok, detail),
                Checked::Lesser(detail) => checks.add("clusters", Grade::Warning, detail),
                Checked::Broken(detail) => checks.add("clusters", Grade::Failed, detail),
            }
        }
        let lines = alerts::check(&settings.for_outputs(), args.send_test_alert)
            .await
            .into_iter()
            .chain(pools::check(&settings, cloud.as_ref()).await);
        for (name, outcome) in lines {
            checks.must(name, outcome, String::clone);
        }
    }
    format.print(&checks, |screen| checks.text(screen))?;
    Ok(if checks.ok { 0 } else { CANNOT_TELL })
}

fn files_read(settings: &Settings) -> String {
    let files: Vec<_> = settings.files.iter().map(|file| file.display().to_string()).collect();
    if files.is_empty() { "no file, so the defaults".to_owned() } else { files.join(", ") }
}

async fn openstack(checks: &mut Checks, settings: &Arc<Settings>) -> Option<Arc<Cloud>> {
    let cloud =
        Arc::new(checks.must("credential", Cloud::new(settings, CallCounters::default()), |cloud| {
            format!("from {}", cloud.source)
        })?);
    let token = checks.must("login", cloud.token().await, |token| {
        let roles: Vec<&str> = token.roles.iter().map(Text::as_str).collect();
        format!("{} in project {}, with roles {}", token.user, token.project_name, roles.join(", "))
    })?;
    let endpoint =
        |url: &&url::Url| format!("Heat at {} in region {}", url.origin().ascii_serialization(), token.region);
    if settings.clusters.enabled && token.is_without_heat() {
        checks.add("catalog", Grade::Warning, "it has no Heat in this region, so only clusters are watched");
    } else if checks.must("catalog", token.root(Service::Heat), endpoint).is_some() {
        match token.regions_left_out() {
            Some(left_out) if cloud.configured_region.is_some() => checks.add("regions", Grade::Ok, left_out),
            Some(left_out) => checks.add("regions", Grade::Warning, format!("{left_out}; {CHOOSE_A_REGION}")),
            None => {}
        }
        access_rules(checks, &token);
        public_endpoints(checks, &token);
        let watcher = Watcher::new(cloud.clone(), settings.clone());
        heat(checks, &watcher).await;
        evidence(checks, &watcher, &token).await;
    }
    Some(cloud)
}

/// Covers the calls that cannot be tried without a stack that needs them.
fn access_rules(checks: &mut Checks, token: &Token) {
    let Some(lacking) = token.lacking_rules() else { return };
    if lacking.is_empty() {
        return checks.add("access rules", Grade::Ok, "allow every GET that the watchdog makes");
    }
    let is_vital = lacking.iter().any(|rule| VITAL_PATHS.contains(&rule.path.as_str()));
    let calls: Vec<_> =
        lacking.iter().map(|rule| format!("{} {} ({})", rule.method, rule.path, rule.service)).collect();
    let detail =
        format!("do not allow {}; make the credential again with the shipped access-rules.json", calls.join(", "));
    checks.add("access rules", if is_vital { Grade::Failed } else { Grade::Warning }, detail);
}

/// Nothing is contacted: these are the addresses that guests get, and this host's view of them says little.
fn public_endpoints(checks: &mut Checks, token: &Token) {
    const NAME: &str = "guests";
    let guests = vec![PlannedGuest::with_magnums_defaults()];
    let prospects =
        Prospects { region: token.region.clone(), catalog: token.catalog.clone(), guests, ..Prospects::default() };
    for target in judge::preflight(&prospects).targets {
        for finding in &target.findings {
            let whom =
                if finding.id == CauseId::CallbackLoopback { "no guest" } else { "no guest with Magnum's defaults" };
            let evidence = finding.evidence.first().map_or("", Text::as_str);
            let detail =
                format!("{evidence}, which {whom} could use. {} See `heat-watchdog preflight`.", finding.summary);
            checks.add(NAME, Grade::Warning, detail);
        }
        if !target.unchecked.is_empty() {
            checks.add(NAME, Grade::Warning, format!("cannot tell whether they reach {}", target.unchecked.join(", ")));
        } else if target.findings.is_empty() {
            checks.add(NAME, Grade::Ok, "could use the public endpoints of Keystone and Heat");
        }
    }
}

async fn heat(checks: &mut Checks, watcher: &Watcher) {
    if checks
        .must("heat", watcher.list_running().await, |survey| {
            format!("{} running", count(survey.roots.len(), "watched stack"))
        })
        .is_none()
    {
        return;
    }
    match watcher.sees_all().await {
        Ok(true) => checks.add("projects", Grade::Ok, "all are visible"),
        Ok(false) if watcher.settings.cloud.single_project => {
            checks.add("projects", Grade::Ok, "one, as cloud.single_project says")
        }
        Ok(false) => checks.add("projects", Grade::Failed, watcher.how_to_see_all()),
        Err(error) => checks.add("projects", Grade::Failed, error.message),
    }
    match watcher.engines(None).await {
        Ok(engines) if engines.up == 0 => checks.add("engines", Grade::Failed, "no heat-engine reports in; start one"),
        Ok(engines) => checks.add("engines", Grade::Ok, format!("{} up", engines.up)),
        Err(error) => checks.add("engines", Grade::Warning, format!("cannot be counted: {error}")),
    }
    match watcher.cloud.clock.skew() {
        None => checks.add("clock", Grade::Warning, "Heat sends no Date header, so this host's clock is used"),
        Some(skew) if skew.unsigned_abs() < SKEW_WORTH_MENDING => checks.add("clock", Grade::Ok, "agrees with Heat's"),
        Some(skew) => {
            let side = if skew > 0 { "behind" } else { "ahead of" };
            checks.add(
                "clock",
                Grade::Warning,
                format!("{} s {side} Heat's, which verdicts go by; check NTP", skew.abs()),
            );
        }
    }
}

/// A real one if there is any, because only for that does Nova call Neutron with our token.
async fn show_a_server(cloud: &Cloud) -> cloud::Result<()> {
    let first = if_found(nova::first_servers(cloud, &[("limit", "1")]).await)?.into_iter().flatten().next();
    if_found(nova::server(cloud, first.as_ref().map_or(NOBODYS_ID, |server| &server.id)).await).map(drop)
}

async fn evidence(checks: &mut Checks, watcher: &Watcher, token: &Token) {
    let (cloud, settings) = (&watcher.cloud, &watcher.settings);
    let asked = [
        ("nova", "servers", show_a_server(cloud).await),
        ("neutron", "guests' networks", neutron::ports(cloud, &[("device_id", NOBODYS_ID)]).await.map(drop)),
        ("cinder", "volumes", if_found(cinder::volume_status(cloud, NOBODYS_ID).await).map(drop)),
        ("octavia", "load balancers", if_found(Octavia(cloud).provisioning_status(NOBODYS_ID).await).map(drop)),
    ];
    for (name, what, outcome) in asked {
        match outcome {
            Ok(()) => checks.add(name, Grade::Ok, "answers"),
            Err(error) if error.fault == Fault::NoEndpoint => {
                checks.add(name, Grade::Ok, format!("not in the catalog, so {what} go unchecked"))
            }
            Err(error) => checks.add(name, Grade::Warning, format!("{what} go unchecked: {error}")),
        }
    }
    if settings.evidence.console {
        let refusal = if_found(nova::console(cloud, NOBODYS_ID).await)
            .map_err(|error| format!("evidence.console is on, but {error}; or switch it off"));
        checks.must("console", refusal, |_| "Nova takes the request".to_owned());
    }
    match cloud.project_name(&token.project_id).await {
        Ok(_) => checks.add("project names", Grade::Ok, "can be read"),
        Err(error) if settings.stacks.names_projects() => {
            checks.add(
                "project names",
                Grade::Failed,
                format!("[stacks] gives projects by name, but {error}; or give ids"),
            );
        }
        Err(error) => checks.add("project names", Grade::Warning, format!("ids are shown instead: {error}")),
    }
    if settings.evidence.probe {
        let failed = watcher.probe(token, &[]).await;
        match failed.first() {
            None => checks.add("probe", Grade::Ok, "Heat's public endpoint answers"),
            Some(probe) => checks.add("probe", Grade::Warning, probe.detail.clone()),
        }
    }
}

fn local(checks: &mut Checks, settings: &Settings) {
    for path in settings.evidence.access_logs.iter() {
        let opened = check_access_log(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
        checks.must("access log", opened, |()| path.display().to_string());
    }
    let web = &settings.web;
    checks.must("listener", web::Access::load(web), |access| {
        let serves =
            if access.serves_reports(web) { "" } else { ", /metrics and health only: no authentication is set" };
        format!("{}://{}{serves}", if access.tls.is_some() { "https" } else { "http" }, web.listen)
    });
}
